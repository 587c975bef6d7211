"""Measures a batch's columns, in tasks of a few columns by a few candidates.

A task is gathered, read and reduced by one thread.
"""

import numpy as np

from samedist.code.grids.bins import GROUPED_BINS
from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.sorted_columns import value_counts
from samedist.core.arrays import Array, by_octave, ceil_div, slices, spans
from samedist.core.compiled import Workers
from samedist.core.search import count_under
from samedist.count.cpu import labels, measures, selection
from samedist.count.cpu.readings import Readings, TaskSegments, Wanted, read
from samedist.count.cpu.scratch import Scratch
from samedist.count.cpu.segments import copy_segments
from samedist.count.cpu.sorting import sort_lines
from samedist.count.measures import Curves, Measures
from samedist.results.column_metrics import MEASURES

# Smaller tasks spend their time in Python, holding the GIL, and larger ones fall out of cache.
TASK_VALUES = 1 << 21
# No task is made smaller than this just to share it among threads.
THREADED_VALUES = 1 << 17
# A task of fewer columns would waste part of each cache line of a row-major table.
LINE_COLUMNS = 10
# A bin, label or median takes about this many times the working memory of a value.
BIN_WEIGHT = 4


class ColumnTasks:
    """A batch, cut into tasks that each fill in a separate part of `found`."""

    def __init__(
        self,
        blocks: list[Block],
        panel: Panel,
        metrics: tuple[str, ...],
        with_curves: bool,
        scratch: Scratch,
        workers: Workers,
    ) -> None:
        self._blocks = blocks
        self._panel = panel
        self._metrics = metrics
        self._scratch = scratch
        self._workers = workers
        self._candidates = sum(block.candidates for block in blocks)
        self._rows = max(block.rows for block in blocks)
        self._depth = panel.depth if "median_tree" in metrics else 0

        shape = (self._candidates, len(panel.grids))
        curves = None
        if with_curves:
            curves = Curves(
                np.empty((*shape, panel.edges.shape[1]), np.int64),
                np.empty((*shape, panel.plot_edges.shape[1]), np.int64),
                np.zeros((*shape, (1 << panel.depth) - 1)),
                np.zeros((*shape, 2)),
            )
        types = {name: np.int64 if m.is_integer else float for name, m in MEASURES.items()}
        self.found = Measures({name: np.zeros(shape, types[name]) for name in types}, curves)

    def tasks(self, threads: int) -> list[tuple[range, range]]:
        columns = len(self._panel.grids)
        candidates = self._candidates
        bins = max(self._panel.edges.shape[1], 1 << self._depth)
        weight = max(self._rows, BIN_WEIGHT * bins)
        shared = max(ceil_div(columns * candidates, threads), THREADED_VALUES // weight)
        segments = min(shared, max(LINE_COLUMNS, TASK_VALUES // weight))
        width = max(segments // candidates, min(segments, LINE_COLUMNS))
        column_spans = _even_spans(columns, width)
        return [
            (some_columns, some)
            for some in _even_spans(candidates, max(1, segments // len(column_spans[0])))
            for some_columns in column_spans
        ]

    def run(self, task: tuple[range, range]) -> None:
        columns, candidates = task
        is_float32 = self._panel.grids.traits.is_float32
        gathered = copy_segments(self._blocks, columns, candidates, self._scratch, is_float32)
        values = gathered.reshape(-1, gathered.shape[2])
        segments = TaskSegments(values, np.arange(len(values)), np.repeat(columns, len(candidates)))
        are_labels = self._panel.grids.categorical[segments.columns]
        if are_labels.any():
            sort_lines(values, np.flatnonzero(are_labels), self._workers)
            self._of_labels(segments.only(are_labels), candidates)
        if not are_labels.all():
            numbers = segments.only(~are_labels)
            edge_counts = self._panel.grids.traits.edge_counts[numbers.columns]
            for alike in by_octave(edge_counts, GROUPED_BINS):
                self._of_numbers(numbers.only(alike), candidates)

    def _of_numbers(self, segments: TaskSegments, candidates: range) -> None:
        panel = self._panel
        workers = self._workers
        edges = int(panel.grids.traits.edge_counts[segments.columns].max()) + 1  # and +inf
        span = slice(segments.columns[0], segments.columns[-1] + 1)
        bounds = [panel.edges[span, :edges], panel.tails.bounds[span]]
        bounds += [panel.plot_edges[span]] if self.found.curves else []
        wanted = Wanted(
            np.hstack(bounds), span.start, edges, self._depth, "ks_exact" in self._metrics
        )
        for some, kept in selection.kept_in_order(segments, wanted, panel, workers):
            readings = read(kept, some.columns, wanted, panel.grids.host_columns, workers)
            self._of_readings(readings, wanted, some, candidates)

    def _of_readings(
        self, readings: Readings, wanted: Wanted, segments: TaskSegments, candidates: range
    ) -> None:
        columns = segments.columns
        grids = self._panel.grids
        curves = self.found.curves
        at_edges = readings.at_bounds[:, : wanted.edges]
        places = _places(segments, candidates)
        found = measures.of_bins(at_edges, columns, grids, self._metrics)
        found |= measures.of_runs(readings, wanted, columns, grids)
        found |= measures.of_tails(readings, wanted, columns, self._panel)
        if wanted.exact_ks:
            found["ks_exact"] = np.maximum(readings.exact_ks, found["ks"])
        if depth := self._depth:
            trees, found["median_tree"] = measures.of_trees(readings, depth, columns, grids)
            if curves:
                curves.trees[places] = trees
        if curves:
            curves.at_edges[places] = readings.counts[:, None]
            curves.at_edges[:, :, : wanted.edges][places] = at_edges
            curves.at_plot_edges[places] = readings.at_bounds[:, -curves.at_plot_edges.shape[2] :]
            curves.extremes[places] = np.where(
                readings.counts[:, None], readings.at_ranks[:, :2], 0
            )
        self._store(found | {"count": readings.counts}, places)

    def _of_labels(self, segments: TaskSegments, candidates: range) -> None:
        panel = self._panel
        curves = self.found.curves
        counts = value_counts(segments.values)
        # Padding makes all as costly as the one with most labels, so only alike ones go together.
        octaves = np.frexp(panel.grids.labels.sizes[segments.columns])[1] // 2 * 2 + 1
        for octave in np.unique(octaves).tolist():
            alike = segments.only(octaves == octave)
            at_once = max(1, TASK_VALUES // BIN_WEIGHT >> octave)
            for some in map(alike.only, slices(len(alike.chosen), at_once)):
                found = labels.of_labels(some, counts[some.chosen], panel)
                self._store(found | {"count": counts[some.chosen]}, _places(some, candidates))
        if curves:
            places = _places(segments, candidates)
            rows = segments.chosen[:, None]
            for out, bounds in zip(curves[:2], (panel.edges, panel.plot_edges), strict=True):
                out[places] = count_under(segments.values, rows, bounds[segments.columns])

    def _store(self, found: dict[str, Array], places: tuple[Array, Array]) -> None:
        flat = places[0] * len(self._panel.grids) + places[1]
        for name, values in found.items():
            self.found.by_name[name].reshape(-1)[flat] = values


def _places(segments: TaskSegments, candidates: range) -> tuple[Array, Array]:
    """Return where the segments are in [candidate, column]."""
    return segments.chosen % len(candidates) + candidates.start, segments.columns


def _even_spans(count: int, most: int) -> list[range]:
    return spans(range(count), ceil_div(count, ceil_div(count, most)))
