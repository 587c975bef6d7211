"""Finds the rows that are close to a real row by its sketch: the twin of kernels/close_rows.cu."""

from itertools import product

import numpy as np

from samedist.core.arrays import Array, slices
from samedist.core.compiled import Workers, compiled
from samedist.core.concurrency import run_all
from samedist.core.disk_list import DiskList
from samedist.count.encoded import CloseRows, Encoded, SketchIndex
from samedist.count.gaps import gaps_between
from samedist.count.sketches import (
    SKETCH_BITS,
    SKETCH_FACTOR,
    Sketches,
    add_step,
    rows_in,
    slot_bits,
)

TILE_ROWS = 1 << 14


def close_rows(encoded: Encoded, index: SketchIndex, workers: Workers) -> CloseRows:
    look_alikes = _look_alikes(encoded, index.sketches, int(index.real.shape.rows[0]), workers)
    candidates, rows = np.divmod(np.flatnonzero(look_alikes >= 0), look_alikes.shape[1])
    gaps = gaps_between(
        index.gaps,
        encoded.levels_in(index.columns, candidates, rows),
        index.real.levels_in(index.columns, np.zeros_like(rows), look_alikes[candidates, rows]),
    )
    is_close = (gaps < index.close_under) & (rows < encoded.shape.rows[candidates])
    candidates, rows = candidates[is_close], rows[is_close]
    hashes = encoded.hashes[:, :][candidates, rows] >> np.uint64(2)
    return CloseRows(candidates, rows, gaps[is_close], hashes)


def _look_alikes(encoded: Encoded, sketches: Sketches, real_rows: int, workers: Workers) -> Array:
    """Return [candidate, row]: the real row of its first sketch that has one, or -1."""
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
