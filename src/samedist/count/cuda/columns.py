"""The measures of each column of a batch, by the cheapest path that gives them all."""

from typing import NamedTuple

import numpy as np

from samedist.code.grids.blocks import Panel
from samedist.core.arrays import DeviceArray, ceil_div
from samedist.count.cuda import bins, selection, trees
from samedist.count.cuda.launch import WARP, Launcher, Segments, typed
from samedist.count.cuda.measure_buffer import MeasureBuffer
from samedist.count.cuda.sort import sort_columns, sort_segments
from samedist.count.cuda.transfer import DevicePanel
from samedist.count.measures import Curves, Measures


class _Scanned(NamedTuple):
    """What sorting or binning makes of the values."""

    counted: bins.Counted
    trees: trees.DeviceTrees | None
    ascending: DeviceArray | None


def measure_columns(
    gpu: Launcher, segments: Segments, panel: Panel, metrics: tuple[str, ...], with_curves: bool
) -> Measures:
    device = gpu.device
    original = DevicePanel(device, panel)
    count = segments.count
    rows = segments.rows
    columns = segments.columns
    candidates = count // columns
    label_columns = int(panel.grids.categorical.sum())
    has_numbers = label_columns < columns
    wants_exact = has_numbers and "ks_exact" in metrics
    depth = panel.depth if has_numbers and "median_tree" in metrics else 0

    if wants_exact or not has_numbers or (depth and not selection.pays(gpu, segments, depth)):
        scanned = _by_sorting(gpu, segments, original, depth, with_curves)
    else:
        scanned = _in_place(gpu, segments, original, depth, with_curves)
    cumulative, extremes = scanned.counted
    width = cumulative.shape[1]

    # To count what lies beyond a segment, the original goes up or the extremes come down.
    is_small = panel.grids.counts.max() <= 2 * candidates
    has_original = wants_exact or bool(is_small) or panel.grids.device_columns is not None
    buffer = MeasureBuffer(device, panel, metrics, (candidates, columns), rows, has_original)
    tails, clear_g = original.shares()
    if has_numbers:
        expected, edge_counts = original.bins()
        counts = (cumulative, count, width)
        grids = (expected, edge_counts, *expected.shape, tails, tails.shape[1] - 1, clear_g)
        gpu.per_warp("measure_bins", count, *counts, *grids, *buffer.arguments)
        # A kernel takes no null pointer, so arrays of the same types stand in.
        numbers = original.numbers(gpu) if has_original else (extremes, edge_counts)
        ranges = (extremes, edge_counts, columns, *numbers)
        gpu.per_thread("measure_ranges", count, *counts, *ranges, *buffer.arguments)
    if wants_exact:
        gpu.per_warp(
            typed("exact_ks", scanned.ascending),
            count * ceil_div(rows, WARP * WARP),
            *(scanned.ascending, count, rows, cumulative, width, *original.numbers(gpu), columns),
            *buffer.arguments,
        )
    if scanned.trees:
        trees.tree_distances(gpu, original.trees(), scanned.trees, buffer.reals("median_tree"))
    if label_columns:
        labels = original.labels()
        codes = scanned.ascending
        if codes is None:
            codes = sort_columns(gpu, segments, labels[-1])
        gpu.per_warp(
            typed("measure_labels", codes),
            candidates * label_columns,
            *(codes, len(codes) // candidates, rows, *labels, label_columns, candidates, columns),
            clear_g,
            *buffer.arguments,
        )
    return Measures(buffer.download(), _curves(gpu, scanned, panel) if with_curves else None)


def _by_sorting(
    gpu: Launcher, segments: Segments, original: DevicePanel, depth: int, with_plot_edges: bool
) -> _Scanned:
    ascending = sort_segments(gpu, segments)
    counted = bins.counted_in_sorted(gpu, ascending, original.bounds(with_plot_edges))
    found = None
    if depth:
        found = trees.of_sorted(gpu, ascending, counted.cumulative, original.depths(), depth)
    return _Scanned(counted, found, ascending)


def _in_place(
    gpu: Launcher, segments: Segments, original: DevicePanel, depth: int, with_plot_edges: bool
) -> _Scanned:
    bounds, tables = original.stored_bounds(with_plot_edges, segments.values.dtype)
    if depth:
        tables = selection.segment_tables(gpu, segments, tables)
    histogram = bins.histogram(gpu, segments, tables)
    counted = bins.counted_in(gpu, histogram, segments, bounds)
    if not depth:
        return _Scanned(counted, None, None)
    depths = original.depths()
    middles = selection.middle_values(gpu, segments, histogram, depths, depth)
    found = trees.of_middles(gpu, middles, counted.cumulative, depths, depth)
    return _Scanned(counted, found, None)


def _curves(gpu: Launcher, scanned: _Scanned, panel: Panel) -> Curves:
    counts = gpu.device.download(scanned.counted.cumulative).astype(np.int64)
    counts = counts.reshape(-1, len(panel.grids), counts.shape[1])
    shape = (*counts.shape[:2], (1 << panel.depth) - 1)
    medians = gpu.device.download(scanned.trees.medians) if scanned.trees else np.zeros(shape)
    first_edge = counts.shape[2] - panel.grids.width
    at_plot_edges = counts[..., panel.placed_tails.bounds.shape[1] : first_edge]
    has_numbers = (counts[..., -1:] > 0) & ~panel.grids.categorical[:, None]
    extremes = np.where(
        has_numbers, gpu.device.download(scanned.counted.extremes).reshape(*shape[:2], 2), 0
    )
    return Curves(counts[..., first_edge:], at_plot_edges, medians.reshape(shape), extremes)
