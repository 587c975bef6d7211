"""Launches kernels/selection.cu: median trees of long segments, without sorting them."""

import numpy as np

from samedist.core.arrays import DeviceArray, ceil_div
from samedist.count.cuda.bins import DeviceHistogram, key_type
from samedist.count.cuda.launch import (
    DIGIT_COUNTS_BYTES,
    WARP,
    Launcher,
    Segments,
    plain_segments,
    typed,
)
from samedist.count.cuda.lookup import LOADS_IN_FLIGHT, table_width
from samedist.count.cuda.sort import sort_segments

# Deeper trees want so many bins that much of the segment would be kept.
MAX_DEPTH = 7


def pays(gpu: Launcher, segments: Segments, depth: int) -> bool:
    return segments.rows >= gpu.tuning.selection_rows and depth <= MAX_DEPTH


def segment_tables(gpu: Launcher, segments: Segments, column_tables: DeviceArray) -> DeviceArray:
    """Return [segment, bound]: the column's bounds, and quantiles of the segment itself."""
    device = gpu.device
    dtype = segments.values.dtype
    count = segments.count
    splitters = gpu.tuning.selection_splitters
    size = 1 << (4 * splitters).bit_length()
    sample = device.empty((count, size), dtype)
    kernel = typed("sample_segments", sample)
    gpu.per_thread(kernel, count * size, *segments.arguments, count, size, sample)
    sample = sort_segments(gpu, plain_segments(device, sample))

    width = table_width(column_tables.shape[1] + splitters)
    bounds = device.empty((count, width), dtype)
    gpu.per_thread(
        typed("propose_bounds", sample),
        count * width,
        *(sample, count, size, splitters, column_tables, *column_tables.shape, width, bounds),
    )
    return sort_segments(gpu, plain_segments(device, bounds))


def middle_values(
    gpu: Launcher, segments: Segments, found: DeviceHistogram, depth_limits: DeviceArray, depth: int
) -> DeviceArray:
    """Select [segment, slot, 2] from a histogram on `segment_tables`. Unused slots stay unset."""
    device = gpu.device
    bounds = found.lookup.bounds
    count, width = bounds.shape
    picks = 2 * ((1 << depth) - 1)
    targets = device.empty((count, picks, 2), np.uint32)
    wanted = device.full((count, width), 0, np.uint32)
    cursors = device.empty((count, width), np.uint64)
    total = device.full((1,), 0, np.uint64)
    gpu.per_thread(
        typed("want_bins", bounds),
        count * picks,
        *(bounds, found.cumulative, count, width, depth_limits, segments.columns, depth),
        *(targets, wanted, cursors, total),
    )

    kept_values = int(device.download(total)[0])
    kept = device.empty((max(1, kept_values),), key_type(segments))
    if kept_values:
        found.lookup.launch(gpu, "keep_wanted", segments, wanted, cursors, kept)

    middles = device.empty((count, picks // 2, 2), np.float64)
    piece = ceil_div(segments.rows, gpu.tuning.selection_splitters)
    device.launch(
        typed("select_ranks", bounds),
        count * picks,
        min(gpu.tuning.sort_threads, WARP * ceil_div(piece, WARP * LOADS_IN_FLIGHT)),
        DIGIT_COUNTS_BYTES,
        *(bounds, found.cumulative, width, picks, targets, cursors, kept),
        *(segments.is_float32, segments.columns, middles),
    )
    return middles
