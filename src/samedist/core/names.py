"""Matches column names, forgiving letter case, Unicode form and how words are joined."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from samedist.core.errors import InputError, quoted, suggestion

# R turns the spaces in a name into periods, and databases turn them into underscores.
_BETWEEN_WORDS = re.compile(r"(?<=[^\W_])(?:[\s_]+(?=[^\W_])|\.(?=[^\W\d_]))")


@lru_cache(4096)  # every file repeats the names
def fold(name: str) -> str:
    bare = unicodedata.normalize("NFC", name).strip(" \t\r\n\xa0\ufeff\u200b").casefold()
    return bare if bare.isalnum() else _BETWEEN_WORDS.sub(" ", bare)


class Names:
    """A table's column names, to look up by how a user or another table spells them."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = [name.strip() for name in names]
        self._alike: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            self._alike[fold(name)].append(position)

    def alike(self, name: str) -> list[int]:
        return self._alike.get(fold(name), [])

    def find(self, name: str) -> int | None:
        """Return the position of an exact match, or else of the only near one."""
        alike = self.alike(name)
        exact = [position for position in alike if self._names[position] == name.strip()]
        if exact:
            return exact[0]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str, option: str, table: str) -> int:
        if (position := self.find(name)) is None:
            raise InputError(
                f"{table} has no column {quoted(name)}, which {option} names."
                + suggestion(name, self._names)
            )
        return position
