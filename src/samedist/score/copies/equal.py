"""The search for equal rows in both real tables, and when it can tell nothing."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from samedist.code.grids.blocks import Block
from samedist.code.holdout import Holdout
from samedist.core.arrays import Array, as_slice, spans
from samedist.core.limits import FEWEST_ATTACKED
from samedist.core.thresholds import (
    DOUBTED_REAL_SHARE,
    DOUBTED_REAL_SHARE_IF_BLIND,
    REPEATED_PEOPLE_SHARE,
    REPEATED_PEOPLE_TIMES_FLOOR,
)
from samedist.count.encoded import RARE, Encoded
from samedist.count.workspace import Workspace
from samedist.score.copies.deal import Deal, Tilt
from samedist.score.copies.designs import Design
from samedist.score.copies.exact import ExactSearch, Matches, Yardstick
from samedist.score.copies.floors import chances_of
from samedist.score.copies.real_rows import EVERY_COLUMN, RealRows
from samedist.score.copies.verbatim import are_verbatim
from samedist.score.family import Batch


class EqualRows(NamedTuple):
    """One candidate's matches by comparison, of which the first is on all columns."""

    original: list[Matches]
    holdout: list[Matches]
    is_verbatim: bool  # it is the original or a part of it, though chance would match its rows
    doubted: Matches | None = None  # only a holdout could tell whether these are copies
    doubts_repeats: bool = False  # they are matches of rows that the original repeats


class _HeldOut(NamedTuple):
    original: ExactSearch  # as the holdout shows that its rows are to be counted
    holdout: ExactSearch
    deal: Deal


class EqualSearch:
    """Holds candidates against the original, and against any holdout."""

    def __init__(
        self, workspace: Workspace, encoded: Encoded, on_host: Encoded, design: Design | None
    ) -> None:
        table = RealRows(workspace, on_host, workspace.original.units)
        self.by_row = ExactSearch(table, chances_of(workspace, encoded, table, design))
        is_blind = not self.by_row.would_find_itself()
        self._doubted_share = DOUBTED_REAL_SHARE_IF_BLIND if is_blind else DOUBTED_REAL_SHARE
        self._once: ExactSearch | None = None  # takes equal rows for one person's
        repeated = np.mean(table.distinct(EVERY_COLUMN)[1] > RARE)
        if repeated >= REPEATED_PEOPLE_SHARE:
            once = RealRows(workspace, on_host, table.units, counts_once=True)
            chances = chances_of(workspace, encoded, once, design)
            if REPEATED_PEOPLE_TIMES_FLOOR * chances[EVERY_COLUMN].floor <= repeated:
                self._once = ExactSearch(once, chances)

    def search(self, batch: Batch) -> list[EqualRows]:
        """Find and judge each candidate's equal rows."""
        workspace = batch.workspace
        encoded = batch.encoded
        assert encoded
        is_measured = is_sound(workspace.holdout)
        if held_out := self._held_out(batch):
            ours, theirs = _against_both(workspace, encoded, held_out, is_measured)
        else:
            ours = self.by_row.search(workspace, encoded, None)
            theirs = [[] for _ in ours]
        exact = [found[0] for found in ours]
        is_verbatim = are_verbatim(workspace, encoded, self.original(batch), exact)
        found = list(map(EqualRows, ours, theirs, is_verbatim))
        if is_measured:
            return found
        if not self._once:
            return [self._with_doubts(equal, []) for equal in found]
        return list(map(self._with_doubts, found, self._once.search(workspace, encoded, None)))

    def _with_doubts(self, equal: EqualRows, once: list[Matches]) -> EqualRows:
        """Mark the matches that the original alone can neither excuse nor call copies."""
        if repeats := next((matches for matches in once if matches.excess), None):
            equal = equal._replace(doubted=repeats, doubts_repeats=True)
        elif equal.original[0].share >= self._doubted_share:
            equal = equal._replace(doubted=equal.original[0])
        if not once and not equal.doubted:
            return equal
        unknown = [m if m.excess else m._replace(chance=np.nan) for m in equal.original]
        return equal._replace(original=unknown)

    def original(self, batch: Batch) -> ExactSearch:
        """Return the search of the original, with its rows counted as any holdout shows."""
        held_out = self._held_out(batch)
        return held_out.original if held_out else self.by_row

    def holdout(self, batch: Batch) -> ExactSearch | None:
        held_out = self._held_out(batch)
        return held_out.holdout if held_out else None

    def _held_out(self, batch: Batch) -> _HeldOut | None:
        if not (holdout := batch.workspace.holdout):
            return None
        return holdout.cache.get(self, lambda: self._with_holdout(batch, holdout))

    def _with_holdout(self, batch: Batch, holdout: Holdout) -> _HeldOut:
        workspace = batch.workspace
        ours = self.by_row
        encoded = encoded_holdout(batch, holdout)
        table = RealRows(workspace, workspace.backend.rows.on_host(encoded), holdout.units)
        if self._once and is_sound(holdout) and _repeats_people(ours.table, table):
            ours = self._once
            table = RealRows(workspace, table.on_host, holdout.units, counts_once=True)
        own = chances_of(workspace, encoded, table, None)
        # The holdout has too few of a design's rows to show it, so it takes the original's floor.
        scale = min(1, table.rows / ours.table.rows)
        chances = {
            j: own[j]._replace(
                floor=max(own[j].floor, scale * usual.floor),
                unrelated=max(own[j].unrelated, scale * usual.unrelated),
            )
            for j, usual in ours.chances.items()
            if j in own
        }
        theirs = ExactSearch(table, chances)
        if table.counts_once:
            ours = _with_shared(ours, table)
            theirs = _with_shared(theirs, ours.table)
        return _HeldOut(ours, theirs, Deal(workspace, ours.table, table))


def is_sound(holdout: Holdout | None) -> bool:
    """Tell whether there is a holdout that can show matches to be chance."""
    return holdout is not None and not holdout.overlap and len(holdout.units) >= FEWEST_ATTACKED


def _against_both(
    workspace: Workspace, encoded: Encoded, held_out: _HeldOut, can_excuse: bool
) -> tuple[list[list[Matches]], list[list[Matches]]]:
    """Search each real table, with the other as the measure of chance."""
    original, holdout, deal = held_out
    tilt: Callable[[int], Tilt] = cache(partial(deal.tilt, workspace, encoded))
    for_original = Yardstick(tilt, holdout.chances, can_excuse, is_original=False)
    for_holdout = Yardstick(lambda j: tilt(j).reversed(), original.chances, True, is_original=True)
    return (
        original.search(workspace, encoded, for_original),
        holdout.search(workspace, encoded, for_holdout),
    )


def _repeats_people(original: RealRows, holdout: RealRows) -> bool:
    """Tell whether the original's rows equal one another far more often than other people's."""

    def among_original(table: RealRows) -> Array:
        return original.people_with(table.hashes(EVERY_COLUMN), EVERY_COLUMN)

    return bool(2 * np.mean(among_original(holdout) > 0) < np.mean(among_original(original) > 1))


def _with_shared(search: ExactSearch, other: RealRows) -> ExactSearch:
    """Raise each floor to the share of another real table's rows that this one has."""

    def shared(j: int) -> float:
        return float(np.mean(search.table.people_with(other.hashes(j), j) > 0))

    chances = {j: c._replace(floor=max(c.floor, shared(j))) for j, c in search.chances.items()}
    return replace(search, chances=chances)


def encoded_holdout(batch: Batch, holdout: Holdout) -> Encoded:
    """Code the holdout like the batch's candidates."""
    workspace = batch.workspace
    encoder = workspace.backend.encoder
    original = workspace.original
    assert batch.encoded
    encoded = encoder.blank(replace(batch.encoded.shape, rows=np.array([holdout.rows])))
    width = min(batch.width, max(1, workspace.host.values // holdout.rows))
    for span in spans(range(len(original.columns)), width):
        panel = original.panel(span, batch.is_float32[as_slice(span)])
        values: Array = np.array([holdout.values[j] for j in span], np.float64)
        block = Block(values.T[None], (False,) * len(span))
        encoder.encode(encoder.staged([block], panel), panel, span, encoded)
    return encoded
