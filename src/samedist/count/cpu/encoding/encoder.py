"""Turns values into cells, levels and row hashes, a tile of many columns at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.levels import codings
from samedist.core.arrays import Array, as_slice, ceil_div, spans
from samedist.core.compiled import Workers
from samedist.core.concurrency import run_all
from samedist.count.cpu.encoding import storage
from samedist.count.cpu.encoding.codes import code
from samedist.count.cpu.scratch import Scratch
from samedist.count.cpu.segments import copy_segments
from samedist.count.encoded import BatchShape, Encoded

# Each call on a tile must be worth handing over the GIL.
TILE_VALUES = 1 << 18
# Under a small memory limit, tiles shrink.
TILE_BYTES_PER_VALUE = 128
# A tile spans this many columns if it can, so that a row-major table is read in full lines.
TILE_COLUMNS = 32


class Strip(NamedTuple):
    """Some rows of some candidates, in every column. No two share a row, and so a hash."""

    blocks: list[Block]
    candidates: range
    first_row: int


class CpuEncoder:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    def blank(self, shape: BatchShape) -> Encoded:
        return storage.blank(shape)

    def staged(self, blocks: list[Block], panel: Panel) -> list[Block]:
        return blocks

    def encode(self, blocks: list[Block], panel: Panel, span: range, into: Encoded) -> None:
        threads = storage.within_room(self._workers, into.shape).threads
        tile = min(TILE_VALUES, max(TILE_VALUES // 4, into.shape.room // TILE_BYTES_PER_VALUE))
        rows = sum(block.candidates * block.rows for block in blocks)
        height = max(1, min(tile // min(len(span), TILE_COLUMNS), ceil_div(rows, threads)))
        if rows * len(span) <= tile:
            height = rows
        coder = _Coder(panel, span, into, tile, self._workers.choose(code, rows * len(span)))
        run_all(coder.code, list(_strips(blocks, height)), threads)


def _strips(blocks: list[Block], height: int) -> Iterator[Strip]:
    at_once = max(1, height // max(block.rows for block in blocks))
    first = 0
    waiting = list[Block]()
    start = 0
    for block in blocks:
        for some in spans(range(block.candidates), at_once):
            if waiting and first + len(some) - start > at_once:
                yield from _cut(waiting, range(start, first), height)
                waiting = []
                start = first
            is_entire = len(some) == block.candidates
            waiting.append(
                block if is_entire else replace(block, source=block.source[as_slice(some)])
            )
            first += len(some)
    yield from _cut(waiting, range(start, first), height)


def _cut(blocks: list[Block], candidates: range, height: int) -> Iterator[Strip]:
    block = blocks[0]
    if block.rows <= height:
        yield Strip(blocks, candidates, 0)
        return
    for rows in spans(range(block.rows), ceil_div(block.rows, ceil_div(block.rows, height))):
        piece = replace(block, source=block.source[:, as_slice(rows)])
        yield Strip([piece], candidates, rows.start)


class _Coder:
    def __init__(
        self, panel: Panel, span: range, into: Encoded, tile: int, code: Callable[..., None]
    ) -> None:
        self._codings = codings(panel)
        self._is_float32 = panel.grids.traits.is_float32
        self._span = span
        self._into = into
        self._tile = tile
        self._code = code
        salts = into.shape.salts[as_slice(span)] if into.shape.for_rows else np.full(len(span), -1)
        self._columns = np.column_stack([np.arange(len(span)), self._codings.starts, salts])
        self._for_values = Scratch()

    def code(self, strip: Strip) -> None:
        into = self._into
        count = len(strip.candidates)
        height = max(block.rows for block in strip.blocks)
        tables = as_slice(strip.candidates)
        rows = slice(strip.first_row, strip.first_row + height)
        hashes = np.zeros(count * height, np.uint64)
        for columns in spans(range(len(self._span)), max(1, self._tile // len(hashes))):
            values = self._read(strip, columns)
            cells, levels = np.empty((2, *values.shape), np.uint8)
            self._code(values, self._codings, self._columns[as_slice(columns)], cells, levels)
            stored = [(into.cells, cells), (into.levels, levels)]
            if into.shape.for_rows:
                hashes += values.view(np.uint64).sum(axis=0)
            if into.shape.hashed_columns:
                stored.append((into.cell_hashes, values.view(np.uint64)))
            some = as_slice(self._span[as_slice(columns)])
            for array, codes in stored:
                array[tables, some, rows] = codes.reshape(-1, count, height).swapaxes(0, 1)
        if into.shape.for_rows:
            into.hashes[tables, rows] += hashes.reshape(count, height)

    def _read(self, strip: Strip, columns: range) -> Array:
        """Read float64 [column, value], as the values are compared. It may be overwritten."""
        tables = range(len(strip.candidates))
        values = copy_segments(strip.blocks, columns, tables, self._for_values, self._is_float32)
        return values.reshape(len(columns), -1).astype(np.float64, copy=False)
