"""The search for equal rows in both real tables, and when it can tell nothing."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from samedist.code.grids.blocks import Block
from samedist.core.arrays import Array, as_slice, spans
from samedist.core.limits import FEWEST_ATTACKED
from samedist.count.encoded import RARE, Encoded
from samedist.count.workspace import Workspace
from samedist.score.copies.deal import Deal, Tilt
from samedist.score.copies.designs import Design
from samedist.score.copies.exact import ExactSearch, Matches, Yardstick
from samedist.score.copies.floors import chances_of
from samedist.score.copies.real_rows import EVERY_COLUMN, RealRows
from samedist.score.copies.verbatim import are_verbatim
from samedist.score.family import Batch

# With no holdout, so large a share of real rows is never put down to chance.
MOSTLY_REAL = 0.8
# Nor is this one, where chance would explain a verbatim copy too.
PARTLY_REAL = 0.1
# A join or a weight may have repeated people if so many distinct rows are not rare, and if that
# share is so many times the floor: unlike a few flags, the columns then tell people apart.
OFTEN_REPEATED, TIMES_THE_FLOOR = 0.1, 10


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
    def __init__(
        self, workspace: Workspace, encoded: Encoded, on_host: Encoded, design: Design | None
    ) -> None:
        entity = workspace.original.entity
        table = RealRows(workspace, on_host, entity.entities if entity else None)
        self._by_row = ExactSearch(table, chances_of(workspace, encoded, table, design))
        self._doubted_share = MOSTLY_REAL if self._by_row.would_find_itself() else PARTLY_REAL
        self._once: ExactSearch | None = None  # takes equal rows for one person's
        repeated = np.mean(table.distinct(EVERY_COLUMN)[1] > RARE)
        if repeated >= OFTEN_REPEATED:
            once = RealRows(workspace, on_host, table.entities, counts_once=True)
            chances = chances_of(workspace, encoded, once, design)
            floor = chances[EVERY_COLUMN].floor
            self._once = ExactSearch(once, chances) if TIMES_THE_FLOOR * floor <= repeated else None

    def search(self, batch: Batch) -> list[EqualRows]:
        workspace, encoded, count = batch.workspace, batch.encoded, len(batch.rows)
        assert encoded
        is_measured = bool(workspace.holdout) and not unsoundness(workspace)
        if held_out := self._held_out(batch):
            ours, theirs = _against_both(workspace, encoded, held_out, is_measured)
        else:
            ours, theirs = self._by_row.search(workspace, encoded, None), [[]] * count
        exact = [found[0] for found in ours]
        is_verbatim = are_verbatim(workspace, encoded, self.original(batch), exact)
        found = list(map(EqualRows, ours, theirs, is_verbatim))
        return found if is_measured else self._with_doubts(workspace, encoded, found)

    def _with_doubts(
        self, workspace: Workspace, encoded: Encoded, found: list[EqualRows]
    ) -> list[EqualRows]:
        """Mark the matches that the original alone can neither excuse nor call copies."""

        def judged(equal: EqualRows, once: list[Matches]) -> EqualRows:
            if repeats := next((matches for matches in once if matches.excess), None):
                equal = equal._replace(doubted=repeats, doubts_repeats=True)
            elif equal.original[0].share >= self._doubted_share:
                equal = equal._replace(doubted=equal.original[0])
            if not once and not equal.doubted:
                return equal
            unknown = [m if m.excess else m._replace(chance=np.nan) for m in equal.original]
            return equal._replace(original=unknown)

        if not self._once:
            return [judged(equal, []) for equal in found]
        return list(map(judged, found, self._once.search(workspace, encoded, None)))

    def original(self, batch: Batch) -> RealRows:
        held_out = self._held_out(batch)
        return (held_out.original if held_out else self._by_row).table

    def holdout(self, batch: Batch) -> RealRows:
        held_out = self._held_out(batch)
        assert held_out
        return held_out.holdout.table

    def _held_out(self, batch: Batch) -> _HeldOut | None:
        if not (holdout := batch.workspace.holdout):
            return None
        return holdout.derived.get(self, lambda: self._with_holdout(batch))

    def _with_holdout(self, batch: Batch) -> _HeldOut:
        workspace, original = batch.workspace, self._by_row
        assert workspace.holdout
        encoded, entities = _encoded_holdout(batch), workspace.holdout.entities
        table = RealRows(workspace, workspace.backend.rows.on_host(encoded), entities)
        if self._once and not unsoundness(workspace) and _repeats_people(original.table, table):
            original = self._once
            table = RealRows(workspace, table.on_host, entities, counts_once=True)
        own, chances = chances_of(workspace, encoded, table, None), {}
        # The holdout has too few of a design's rows to show it, so it takes the original's floor.
        scale = min(1, table.rows / original.table.rows)
        for j, usual in original.chances.items():
            if j in own:
                floor = max(own[j].floor, scale * usual.floor)
                unrelated = max(own[j].unrelated, scale * usual.unrelated)
                chances[j] = own[j]._replace(floor=floor, unrelated=unrelated)
        holdout = ExactSearch(table, chances)
        if table.counts_once:
            original, holdout = _with_shared(original, table), _with_shared(holdout, original.table)
        return _HeldOut(original, holdout, Deal(workspace, original.table, table))


def unsoundness(workspace: Workspace) -> str | None:
    """Say why the holdout cannot show that matches are chance, if that is so."""
    holdout = workspace.holdout
    assert holdout
    if holdout.overlap:
        return holdout.overlap
    if len(holdout.entities or range(holdout.rows)) < FEWEST_ATTACKED:
        return f"it has fewer than {FEWEST_ATTACKED} {'entities' if holdout.entities else 'rows'}"
    return None


def _against_both(
    workspace: Workspace, encoded: Encoded, held_out: _HeldOut, is_sound: bool
) -> tuple[list[list[Matches]], list[list[Matches]]]:
    original, holdout = held_out.original, held_out.holdout
    tilt: Callable[[int], Tilt] = cache(partial(held_out.deal.tilt, workspace, encoded))
    for_original = Yardstick(tilt, holdout.chances, is_sound, is_original=False)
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


def _encoded_holdout(batch: Batch) -> Encoded:
    """Code the holdout like the batch's candidates."""
    workspace, encoder = batch.workspace, batch.workspace.backend.encoder
    original, holdout = workspace.original, workspace.holdout
    assert holdout and batch.encoded
    encoded = encoder.blank(replace(batch.encoded.shape, rows=np.array([holdout.rows])))
    width = min(batch.width, max(1, workspace.host.values // holdout.rows))
    for span in spans(range(len(original.columns)), width):
        panel = original.panel(span, batch.is_float32[as_slice(span)])
        values: Array = np.array([holdout.values[j] for j in span], np.float64)
        block = Block(values.T[None], (False,) * len(span))
        encoder.encode(encoder.staged([block], panel), panel, span, encoded)
    return encoded
