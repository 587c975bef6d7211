"""Copies part of a batch into [column, candidate, row], so that each segment is contiguous."""

from dataclasses import replace

import numpy as np

from samedist.code.grids.blocks import Block
from samedist.core.arrays import Array, as_slice, slices
from samedist.core.noise import round_to_float32
from samedist.count.cpu.scratch import Scratch

# A row-major table is transposed in tiles that stay in cache.
TILE_VALUES = 1 << 18
MIN_TILE_ROWS = 128


def copy_segments(
    blocks: list[Block],
    columns: range,
    candidates: range,
    scratch: Scratch,
    is_float32: Array | None = None,
) -> Array:
    """Copy some segments into scratch memory. Shorter ones end in NaN, which sorts last.

    `is_float32` marks, among all the blocks' columns, those to round as the original is stored.
    """
    pieces = []
    first = 0
    for block in blocks:
        start = max(candidates.start - first, 0)
        stop = candidates.stop - first
        if start < block.candidates and stop > 0:
            pieces.append(replace(block, source=block.source[start:stop]).columns(columns))
        first += block.candidates
    rows = max(piece.rows for piece in pieces)
    segments = scratch.array((len(columns), len(candidates), rows), blocks[0].dtype)
    first = 0
    for piece in pieces:
        out = segments[:, first : first + piece.candidates]
        out[:, :, piece.rows :] = np.nan
        _transpose(piece.values(), out[:, :, : piece.rows])
        first += piece.candidates
    if is_float32 is not None and segments.dtype != np.float32:
        for column in np.flatnonzero(is_float32[as_slice(columns)]):
            segments[column] = round_to_float32(segments[column])
    return segments


def _transpose(values: Array, out: Array) -> None:
    _, rows, columns = values.shape
    row_major = columns > 1 and abs(values.strides[2]) < abs(values.strides[1])
    if not row_major or values.size <= TILE_VALUES:
        out[...] = values.transpose(2, 0, 1)
        return
    height = max(TILE_VALUES // columns, MIN_TILE_ROWS)
    for group in slices(len(values), max(1, height // rows)):
        for tile in slices(rows, height):
            out[:, group, tile] = values[group, tile].transpose(2, 0, 1)
