"""The search for equal rows in both real tables, and when it can tell nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from samedist.backends.encoded import RARE, Encoded
from samedist.core.arrays import Array, as_slice, spans
from samedist.core.limits import FEWEST_ATTACKED
from samedist.metrics.copies.deal import Deal, Tilt
from samedist.metrics.copies.designs import Design
from samedist.metrics.copies.exact import ExactSearch, Matches, Yardstick
from samedist.metrics.copies.floors import HIGHEST_TELLING_FLOOR, chances_of
from samedist.metrics.copies.real_rows import EVERY_COLUMN, RealRows
from samedist.metrics.family import Batch
from samedist.metrics.workspace import Workspace
from samedist.model.blocks import Block

# With no holdout, so large a share of real rows is never put down to chance.
MOSTLY_REAL = 0.8
# Nor is this one, where chance would explain a verbatim copy too.
PARTLY_REAL = 0.1


class EqualRows(NamedTuple):
    """One candidate's matches by comparison, of which the first is on all columns."""

    original: list[Matches]
    holdout: list[Matches]
    is_verbatim: bool  # it is the original, though chance would explain its matches
    is_unjudged: bool  # only a holdout could tell whether they are copies


@dataclass(frozen=True)
class _HeldOut:
    original: ExactSearch  # with what the holdout says of its floors
    holdout: ExactSearch
    deal: Deal


class EqualSearch:
    def __init__(
        self, workspace: Workspace, encoded: Encoded, on_host: Encoded, design: Design | None
    ) -> None:
        entity = workspace.original.entity
        table = RealRows(workspace, on_host, entity.entities if entity else None)
        self.original = ExactSearch(table, chances_of(workspace, encoded, table, design))
        # After a join or weighting, one person's row stands many times. Unlike the rows of a few
        # flags, which are everyone's, those are told apart by their columns.
        if np.median(table.distinct(EVERY_COLUMN)[1]) > RARE:
            table = RealRows(workspace, on_host, table.entities, counts_once=True)
            chances = chances_of(workspace, encoded, table, design)
            if chances[EVERY_COLUMN].floor <= HIGHEST_TELLING_FLOOR:
                self.original = ExactSearch(table, chances)
        table = self.original.table
        self._rare_rows = table.rare_rows()
        self._checksum = (table.hashes(EVERY_COLUMN) >> np.uint64(2)).sum()
        self._doubted_share = MOSTLY_REAL if self.original.would_find_itself() else PARTLY_REAL

    def search(self, batch: Batch) -> list[EqualRows]:
        workspace, encoded = batch.workspace, batch.encoded
        assert encoded
        is_sound = bool(workspace.holdout) and not unsoundness(workspace)
        if held_out := self._held_out(batch):
            ours, theirs = _against_both(workspace, encoded, held_out, is_sound)
        else:
            ours = self.original.search(workspace, encoded, None)
            theirs = [[] for _ in ours]
        is_verbatim = self._are_verbatim(workspace, encoded, [found[0] for found in ours])
        if is_sound:
            return list(map(partial(EqualRows, is_unjudged=False), ours, theirs, is_verbatim))
        return list(map(self._doubted, ours, theirs, is_verbatim))

    def holdout(self, batch: Batch) -> RealRows:
        held_out = self._held_out(batch)
        assert held_out
        return held_out.holdout.table

    def _doubted(self, ours: list[Matches], theirs: list[Matches], is_verbatim: bool) -> EqualRows:
        if not self.original.table.counts_once:
            return EqualRows(ours, theirs, is_verbatim, ours[0].share >= self._doubted_share)
        # Repeated rows may as well be a catalogue's, which every sample repeats.
        is_unjudged = any(matches.excess for matches in (*ours, *theirs))
        ours, theirs = ([m._replace(excess=0.0) for m in found] for found in (ours, theirs))
        return EqualRows(ours, theirs, is_verbatim, is_unjudged)

    def _are_verbatim(
        self, workspace: Workspace, encoded: Encoded, exact: list[Matches]
    ) -> list[bool]:
        rows = encoded.shape.rows
        is_alike = np.array([0 < matches.rows == self._rare_rows for matches in exact])
        is_alike &= rows == self.original.table.rows
        if is_alike.any():
            hashes = workspace.backend.rows.sample(encoded, rows * is_alike).hashes
            is_alike[is_alike] = hashes.reshape(is_alike.sum(), -1).sum(axis=1) == self._checksum
        return is_alike.tolist()

    def _held_out(self, batch: Batch) -> _HeldOut | None:
        if not (holdout := batch.workspace.holdout):
            return None
        return holdout.derived.get(self, lambda: self._with_holdout(batch))

    def _with_holdout(self, batch: Batch) -> _HeldOut:
        workspace, original = batch.workspace, self.original
        assert workspace.holdout
        encoded = _encoded_holdout(batch)
        on_host = workspace.backend.rows.on_host(encoded)
        table = RealRows(workspace, on_host, workspace.holdout.entities, original.table.counts_once)
        own, chances = chances_of(workspace, encoded, table, None), {}
        for j in (j for j in original.chances if j in own):
            # The holdout has too few of a design's rows to show it.
            floor = original.chances[j].floor * min(1, table.rows / original.table.rows)
            chances[j] = own[j]._replace(floor=max(own[j].floor, floor))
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
