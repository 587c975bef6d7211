"""Finds a real row that shares a row's sketch: the twin of kernels/look_alikes.cu."""

from itertools import product

import numpy as np

from samedist.core.arrays import Array, slices
from samedist.core.compiled import Workers, compiled
from samedist.core.concurrency import run_all
from samedist.core.disk_list import DiskList
from samedist.count.encoded import Encoded
from samedist.count.sketches import (
    SKETCH_BITS,
    SKETCH_FACTOR,
    Sketches,
    add_step,
    rows_in,
    slot_bits,
)

TILE_ROWS = 1 << 14


def look_alikes(encoded: Encoded, sketches: Sketches, real_rows: int, workers: Workers) -> Array:
    found = np.full(encoded.levels.shape[::2], -1, np.int32)
    if isinstance(sketches.slots, DiskList):
        for k in reversed(range(len(sketches.slots))):
            one = Sketches(sketches.columns[[k]], sketches.shifts[[k]], sketches.slots[k][None])
            _overwrite(found, encoded, one, real_rows, workers)
    else:
        _overwrite(found, encoded, sketches, real_rows, workers)
    return found


def _overwrite(
    found: Array, encoded: Encoded, sketches: Sketches, real_rows: int, workers: Workers
) -> None:
    used, places = np.unique(sketches.columns, return_inverse=True)
    local = places.reshape(sketches.columns.shape), sketches.shifts, np.asarray(sketches.slots)
    look_up = workers.choose(_look_up, found.size * places.size)

    def of_tile(tile: tuple[int, slice]) -> None:
        i, rows = tile
        levels = np.ascontiguousarray(encoded.levels[i, used, rows])
        look_up(levels, *local, slot_bits(sketches.slots), real_rows, found[i, rows])

    tiles = product(range(len(found)), slices(found.shape[1], TILE_ROWS))
    run_all(of_tile, list(tiles), workers.threads)


def _look_up_plainly(
    levels: Array,
    columns: Array,
    shifts: Array,
    slots: Array,
    bits: int,
    real_rows: int,
    found: Array,
) -> None:
    hashed = np.zeros((len(slots), len(found)), np.uint32)
    for step in range(columns.shape[1]):
        add_step(hashed, levels[columns[:, step]], shifts[:, step, None])
    for table, line in zip(slots[::-1], hashed[::-1], strict=True):
        rows = rows_in(table, line, bits)
        np.copyto(found, rows.view(np.int32), where=rows < real_rows)


@compiled(_look_up_plainly, nanoseconds=1.5)
def _look_up(
    levels: Array,
    columns: Array,
    shifts: Array,
    slots: Array,
    bits: int,
    real_rows: int,
    found: Array,
) -> None:
    """Write the real row of each row's first sketch that has one."""
    hashed = np.empty(len(found), np.uint32)
    for k in range(len(slots) - 1, -1, -1):
        hashed[:] = 0
        for step in range(columns.shape[1]):
            line = levels[columns[k, step]]
            shift = shifts[k, step]
            for row in range(len(found)):
                hashed[row] = np.uint32(hashed[row] + (line[row] >> shift)) * SKETCH_FACTOR
        table = slots[k]
        for row in range(len(found)):
            slot = table[hashed[row] >> np.uint32(SKETCH_BITS - bits)]
            real = np.uint32(slot ^ hashed[row] << np.uint32(bits))
            if real < real_rows:
                found[row] = real
