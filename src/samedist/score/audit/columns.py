"""Finds the columns that an audit's options name."""

import shlex

from samedist.code.original import Original
from samedist.core.errors import InputError, quoted
from samedist.core.names import Names
from samedist.options.settings import Settings


def position_of(name: str, original: Original, option: str) -> int:
    """Return the place of a compared column. Raises InputError."""
    names = Names([column.name for column in original.columns[: original.row_columns]])
    skipped = original.skipped
    if names.find(name) is None and (j := Names([s.name for s in skipped]).find(name)) is not None:
        raise InputError(
            f"{option} {shlex.quote(name)} names a column that is not compared "
            f"({skipped[j].reason}). Name one that is."
        )
    return names.require(name, option, original.name)


def require_named(original: Original, settings: Settings) -> None:
    """Refuse a known column, a secret or a target that cannot be one."""
    known = {position_of(name, original, "--known") for name in settings.known}
    for name in settings.secret:
        if position_of(name, original, "--secret") in known:
            raise InputError(f"{quoted(name)} cannot be both --known and --secret. Leave one out.")
    named = [("--secret", name) for name in settings.secret]
    if settings.target is not None:
        named.append(("--target", settings.target))
    for option, name in named:
        grid = original.grid(position_of(name, original, option))
        if original.row_columns < 2:
            raise InputError(f"{option} needs another column to predict {quoted(name)} from.")
        if option == "--target" and grid.extremes[0] == grid.extremes[1]:
            raise InputError(
                f"--target {quoted(name)} has one value, so there is nothing to predict."
            )
