"""Finds a real row that shares a row's sketch: the twin of kernels/look_alikes.cu."""

from itertools import product

import numpy as np

from samedist.core.arrays import Array, slices
from samedist.core.compiled import Workers, compiled
from samedist.core.concurrency import run_all
from samedist.count.encoded import Encoded
from samedist.count.sketches import SKETCH_BITS, SKETCH_FACTOR, Sketches, add_step, rows_in

TILE_ROWS = 1 << 14


def look_alikes(encoded: Encoded, sketches: Sketches, real_rows: int, workers: Workers) -> Array:
    candidates, _, pitch = encoded.levels.shape
    found = np.full((candidates, pitch), -1, np.int32)
    used, places = np.unique(sketches.columns, return_inverse=True)
    local = sketches._replace(columns=places.reshape(sketches.columns.shape))
    look_up = workers.choose(_look_up, found.size * places.size)

    def of_tile(tile: tuple[int, slice]) -> None:
        i, rows = tile
        levels = np.ascontiguousarray(encoded.levels[i, used, rows])
        look_up(levels, local, sketches.slot_bits, real_rows, found[i, rows])

    run_all(of_tile, list(product(range(candidates), slices(pitch, TILE_ROWS))), workers.threads)
    return found


def _look_up_plainly(
    levels: Array, sketches: Sketches, bits: int, real_rows: int, found: Array
) -> None:
    hashed = np.zeros((len(sketches.slots), len(found)), np.uint32)
    for columns, shifts in zip(sketches.columns.T, sketches.shifts.T, strict=True):
        add_step(hashed, levels[columns], shifts[:, None])
    for slots, line in zip(sketches.slots[::-1], hashed[::-1], strict=True):
        rows = rows_in(slots, line, bits)
        np.copyto(found, rows.view(np.int32), where=rows < real_rows)


@compiled(_look_up_plainly, nanoseconds=1.5)
def _look_up(levels: Array, sketches: Sketches, bits: int, real_rows: int, found: Array) -> None:
    """Write the real row of each row's first sketch that has one."""
    hashed = np.empty(len(found), np.uint32)
    for k in range(len(sketches.slots) - 1, -1, -1):
        hashed[:] = 0
        for step in range(sketches.columns.shape[1]):
            line = levels[sketches.columns[k, step]]
            shift = sketches.shifts[k, step]
            for row in range(len(found)):
                hashed[row] = np.uint32(hashed[row] + (line[row] >> shift)) * SKETCH_FACTOR
        slots = sketches.slots[k]
        for row in range(len(found)):
            slot = slots[hashed[row] >> np.uint32(SKETCH_BITS - bits)]
            real = np.uint32(slot ^ hashed[row] << np.uint32(bits))
            if real < real_rows:
                found[row] = real
