"""Candidates that are counted together, beside the original, and what has been counted of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from samedist.code.coded import CodedOriginal, CodedSample
from samedist.code.grids.bins import MAX_BINS
from samedist.code.grids.blocks import Block, Panel
from samedist.core.arrays import Array, as_slice, offsets_of, spans
from samedist.count.encoded import Encoded
from samedist.count.pair_distances import PairDistances
from samedist.count.plot_counts import ColumnCurves
from samedist.count.workspace import Workspace


class Slab(NamedTuple):
    """Some adjacent columns of a batch, beside the original's."""

    span: range
    blocks: list[Block]
    panel: Panel


@dataclass(eq=False, kw_only=True)
class CodedBatch:
    """Whole tables, or some groups of their rows side by side."""

    workspace: Workspace
    original: CodedOriginal
    samples: Sequence[CodedSample]
    metrics: tuple[str, ...]
    width: int  # how many columns fit in memory at a time
    with_plot_edges: bool = False
    # The rest is filled in as its columns are counted, and scored.
    is_float32: tuple[bool, ...] = ()  # by column: the candidates store it so
    staged: list[Block] | None = None  # all columns, where the backend computes, if they fit
    encoded: Encoded | None = None  # if a metric needs it, and there are several columns
    curves: ColumnCurves = field(default_factory=ColumnCurves)
    pairs: PairDistances | None = None
    by_column: dict[str, Array] = field(default_factory=dict)

    @cached_property
    def rows(self) -> Array:
        """Each candidate's number of rows."""
        samples = self.samples
        return np.repeat([float(s.rows) for s in samples], [len(s.names) for s in samples])

    @property
    def names(self) -> list[str]:
        return [name for sample in self.samples for name in sample.names]

    def locate(self, candidate: int) -> tuple[int, int]:
        """Return the place of a candidate's sample, and its place in that."""
        firsts = offsets_of([sample.names for sample in self.samples])
        k = int(firsts.searchsorted(candidate, "right")) - 1
        return k, candidate - int(firsts[k])

    def only(self, candidates: list[int]) -> "CodedBatch":
        """Return a batch of some candidates, which ascend, with nothing counted yet."""
        by_sample = groupby(map(self.locate, candidates), key=lambda places: places[0])
        return CodedBatch(
            workspace=self.workspace,
            original=self.original,
            samples=[self.samples[k].only([i for _, i in places]) for k, places in by_sample],
            metrics=self.metrics,
            width=self.width,
            with_plot_edges=self.with_plot_edges,
        )

    def slabs(self) -> Iterator[Slab]:
        """Read the columns, `width` at a time. Let go of each slab before taking the next."""

        def slab(span: range) -> Slab:
            blocks = [sample.block(span) for sample in self.samples]
            panel = self.original.panel(span, blocks[0].is_float32, self.with_plot_edges)
            return Slab(span, blocks, panel)

        return map(slab, self._spans())

    def lengths(self, span: range) -> tuple[Array, Array]:
        """Return the original's and the candidates' rows, to broadcast to [candidate, column]."""
        original = self.original
        some = as_slice(span)
        ours = np.array([original.rows]) if original.lengths is None else original.lengths[some]
        theirs = [sample.lengths[:, some] for sample in self.samples if sample.lengths is not None]
        return ours, np.concatenate(theirs) if theirs else self.rows[:, None]

    def _spans(self) -> list[range]:
        """Cut the columns into slabs. More than `width` go into one where they are short."""
        columns = range(len(self.original.columns))
        ours, theirs = self.lengths(columns)
        if ours.size == theirs.shape[1] == 1:
            return spans(columns, self.width)
        sides = np.broadcast_arrays(ours, np.maximum(theirs.max(axis=0), MAX_BINS) * len(theirs))
        room = self.width * sum(side.max() for side in sides)
        found = []
        while columns:
            heights = sum(np.maximum.accumulate(side[columns.start :]) for side in sides)
            fitting = np.count_nonzero(heights * np.arange(1, len(columns) + 1) <= room)
            found.append(columns[:fitting])
            columns = columns[fitting:]
        return found

    def blocks(self, columns: list[int]) -> list[Block]:
        """Read any columns, which ascend. Take about `width` of them at most."""
        if self.staged and len(columns) == len(self.staged[0].is_float32):
            return self.staged
        return self.as_read(columns)

    def as_read(self, columns: list[int]) -> list[Block]:
        """Return one block for each sample, on the host or the GPU, wherever it lies."""
        return [sample.picked(columns) for sample in self.samples]

    def on_host(self, span: range) -> Iterator[Array]:
        """Yield some columns of each candidate as [row, column], for code with no CUDA twin."""
        for sample in self.samples:
            yield from self.values_on_host(sample, span)

    def values_on_host(self, sample: CodedSample, span: range) -> Array:
        return self.workspace.backend.to_host(sample.block(span).values())
