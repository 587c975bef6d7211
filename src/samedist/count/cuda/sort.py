"""Launches the segmented sort in kernels/sort.cu."""

from typing import Any

import numpy as np

from samedist.core.arrays import DeviceArray, ceil_div
from samedist.count.cuda.launch import WARP, Launcher, Segments, plain_segments, typed

VALUES_A_THREAD = 8
SECTOR_BYTES = 32


def sort_segments(gpu: Launcher, segments: Segments) -> DeviceArray:
    """Return [segment, row], ascending, with NaN last."""
    device = gpu.device
    dtype = segments.values.dtype
    count = segments.count
    rows = segments.rows
    span = max(VALUES_A_THREAD, 1 << (rows - 1).bit_length())
    threads = gpu.tuning.sort_threads
    if span < threads * VALUES_A_THREAD:
        threads = max(WARP, threads // 2)
    tile = threads * VALUES_A_THREAD
    span = min(span, tile)
    tiles = ceil_div(count, tile // span) * ceil_div(rows, span)
    shape = (tiles, threads, (tile + threads) * dtype.itemsize)

    spare = None
    if segments.row_major and tile // span * dtype.itemsize < SECTOR_BYTES:
        spare = _copied(gpu, "transpose", segments, segments.columns)
        segments = plain_segments(device, spare)
    runs = device.empty((count, rows), dtype)
    bits = (span.bit_length() - 1, (tile // span).bit_length() - 1)
    device.launch(typed("sort_tiles", runs), *shape, *segments.arguments, count, *bits, runs)
    if rows <= tile:
        return runs

    merged = device.empty((count, rows), dtype) if spare is None else spare
    splits = device.empty((tiles,), np.uint32)
    run = tile
    while run < rows:
        kernel = typed("find_merge_splits", runs)
        gpu.per_thread(kernel, tiles, runs, tiles, tile, rows, run, splits)
        device.launch(typed("merge_runs", runs), *shape, runs, splits, rows, run, merged)
        runs, merged = merged, runs
        run *= 2
    return runs


def sort_columns(gpu: Launcher, segments: Segments, chosen: DeviceArray) -> DeviceArray:
    """Return [candidate × chosen column, row], ascending, with NaN last."""
    picked = len(chosen)
    copy = _copied(gpu, "gather_columns", segments, picked, chosen, picked)
    return sort_segments(gpu, plain_segments(gpu.device, copy))


def _copied(
    gpu: Launcher, kernel: str, segments: Segments, columns: int, *choice: Any
) -> DeviceArray:
    candidates = len(segments.values)
    rows = segments.rows
    out = gpu.device.empty((candidates * columns, rows), segments.values.dtype)
    group = ceil_div(columns, ceil_div(columns, WARP)) if segments.row_major else 1
    tile_rows = WARP * ceil_div(gpu.tuning.transpose_tile_values, group * WARP)
    gpu.device.launch(
        typed(kernel, out),
        candidates * ceil_div(columns, group) * ceil_div(rows, tile_rows),
        gpu.tuning.threads,
        group * (tile_rows + 1) * out.dtype.itemsize,
        *segments.arguments,
        *(*choice, group, tile_rows, out),
    )
    return out
