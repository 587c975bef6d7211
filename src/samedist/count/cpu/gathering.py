"""The CPU's side of `Backend.gather`: the twin of kernels/gathering.cu."""

from itertools import product

import numpy as np

from samedist.code.grids.blocks import Block
from samedist.code.grids.gathering import Gathering
from samedist.core.arrays import Array, slices
from samedist.core.compiled import Workers, compiled
from samedist.core.concurrency import run_all

# A thread takes so many values at a time.
TASK_VALUES = 1 << 20
# So many rows of a row-major table stay in cache, while each of their columns is copied.
TILE_ROWS = 256


def gathered(block: Block, gathering: Gathering, workers: Workers) -> Block:
    rows = gathering.rows
    values = block.values()
    lines = np.empty((block.candidates, len(gathering.columns), rows.height))
    order = np.empty(0, np.int64) if rows.order is None else rows.order
    gather = workers.choose(_gather, lines.size)

    def of_some(task: tuple[slice, slice]) -> None:
        tables, places = task
        gather(
            values[tables],
            tables.start * block.rows,
            order,
            rows.starts[tables] + places.start,
            rows.sizes[tables] - places.start,
            gathering.columns,
            gathering.origins,
            lines[tables, :, places],
        )

    height = max(TILE_ROWS, TASK_VALUES // lines.shape[1])
    tasks = product(slices(len(lines), max(1, height // rows.height)), slices(rows.height, height))
    run_all(of_some, list(tasks), workers.threads)
    return Block(lines.transpose(0, 2, 1), gathering.spread(block.is_float32))


def _gather_plainly(
    values: Array,
    first_row: int,
    order: Array,
    starts: Array,
    sizes: Array,
    columns: Array,
    origins: Array,
    lines: Array,
) -> None:
    tables = np.arange(len(lines))[:, None, None]
    places = np.arange(lines.shape[2])
    for column in np.unique(columns):
        made = np.flatnonzero(columns == column)
        rows = starts[:, made, None] + places
        if len(order):
            rows = order.take(rows, mode="clip")
        rows = (rows - first_row - tables * values.shape[1]).clip(0, values.shape[1] - 1)
        found = values[tables, rows, column] - origins[made, None]
        found[places >= sizes[:, made, None]] = np.nan
        lines[:, made] = found


@compiled(_gather_plainly, nanoseconds=10)
def _gather(
    values: Array,
    first_row: int,
    order: Array,
    starts: Array,
    sizes: Array,
    columns: Array,
    origins: Array,
    lines: Array,
) -> None:
    """Fill `lines` [table, column, place]. An empty `order` leaves the rows as they stand."""
    tables, width, height = lines.shape
    for table in range(tables):
        offset = first_row + table * values.shape[1]
        for first in range(0, height, TILE_ROWS):
            stop = min(first + TILE_ROWS, height)
            for k in range(width):
                source = values[table, :, columns[k]]
                line = lines[table, k]
                start = starts[table, k]
                filled = min(max(sizes[table, k], first), stop)
                for place in range(first, filled):
                    row = order[np.uint64(start + place)] if len(order) else start + place
                    line[np.uint64(place)] = source[np.uint64(row - offset)] - origins[k]
                line[filled:stop] = np.nan
