"""Lists the copied rows, for `--save-copies` and `clean`.

Dropping rows that match real people by chance would leave gaps that show who is real. So a
comparison's matches are listed where nearly all of them are copies.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from samedist.core.arrays import Array
from samedist.core.thresholds import DROPPABLE_CHANCE_SHARE, FEWEST_MATCHES
from samedist.score.copies.equal import EqualRows, EqualSearch
from samedist.score.copies.exact import Matches
from samedist.score.copies.identifiers import Checked
from samedist.score.copies.real_rows import EVERY_COLUMN, RealRows
from samedist.score.family import Batch

SCHEMA = pa.schema({"row": pa.int64(), "original_row": pa.int64(), "kind": pa.string()})


class Listing:
    """One candidate's copied rows. A row is listed once, with the first match that it has."""

    def __init__(self) -> None:
        self._found = [(np.empty(0, np.int64), np.empty(0, np.int64), "")]

    def add(self, rows: Array, original_rows: Array, kind: str, of_holdout: bool = False) -> None:
        found = (np.full(len(rows), -1), "holdout") if of_holdout else (original_rows, kind)
        self._found.append((rows, *found))

    def add_checked(self, found: list[Checked], of_holdout: bool) -> bool:
        """Add the rows with real keys or texts, and tell whether those can be told from chance."""
        reused = [column.reuse for column in found if column.reuse]
        whole = [(real.rows, real.original_rows, "exact") for c in found for real in c.values]
        for rows, sources, kind in whole + [(r.rows, r.original_rows, "text") for r in reused]:
            self.add(rows, sources, kind, of_holdout)
        return all(reuse.chance < DROPPABLE_CHANCE_SHARE * reuse.share for reuse in reused)

    @property
    def rows(self) -> Array:
        return np.concatenate([rows for rows, _, _ in self._found])

    def table(self) -> pa.Table:
        rows, original_rows, kinds = zip(*self._found, strict=True)
        listed, firsts = np.unique(self.rows, return_index=True)
        kind = np.repeat(kinds, list(map(len, rows)))[firsts]
        sources = np.concatenate(original_rows)[firsts]
        return pa.table([listed, pa.array(sources, mask=sources < 0), kind], schema=SCHEMA)


def add_equal_rows(
    batch: Batch, search: EqualSearch, found: list[EqualRows], listings: list[Listing]
) -> set[int]:
    """List the equal rows, and return the candidates whose copies lie among chance matches."""
    sides = [(search.original(batch), [equal.original for equal in found], False)]
    if holdout := search.holdout(batch):
        sides.append((holdout, [equal.holdout for equal in found], True))
    for real, matches, of_holdout in sides:
        for left_out, by_candidate in _places(batch, real.table, matches):
            first_rows = real.table.first_rows(left_out)
            kind = "exact" if left_out == EVERY_COLUMN else "partial"
            for i, places in by_candidate.items():
                rows = np.flatnonzero(places >= 0)
                listings[i].add(rows, first_rows[places[rows]], kind, of_holdout)
    return {
        i
        for i, equal in enumerate(found)
        for side in (equal.original, equal.holdout)
        if not all(matches.can_be_dropped(side[0]) for matches in _listed(side))
    }


def _listed(found: list[Matches]) -> list[Matches]:
    """Choose those that can be dropped, and else the narrowest kind that explains the copies."""
    if not found:
        return []
    exact = found[0]
    # A few further matches in all columns but one are chance, in a table with no twins too.
    telling = [m for m in found if m is exact or m.rows - exact.rows >= FEWEST_MATCHES]
    chosen = [matches for matches in telling if matches.can_be_dropped(exact)]
    strongest = max(found, key=lambda matches: matches.excess)
    explained = max((exact, *chosen), key=lambda matches: matches.excess)
    if exact.excess and exact not in chosen:
        chosen.append(exact)
    if strongest.adds_copies_to(explained):
        chosen.append(strongest)
    return chosen


def _places(
    batch: Batch, table: RealRows, found: list[list[Matches]]
) -> Iterator[tuple[int, dict[int, Array]]]:
    """Yield each comparison that is listed, the exact one first, with its candidates' places."""
    assert batch.encoded
    wanted = defaultdict[int, list[int]](list)
    for i, comparisons in enumerate(found):
        for matches in _listed(comparisons):
            wanted[matches.left_out].append(i)
    for left_out in (j for j in (EVERY_COLUMN, *table.columns) if j in wanted):
        places = table.places(batch.workspace, batch.encoded, left_out)
        yield left_out, {i: places[i] for i in wanted[left_out]}
