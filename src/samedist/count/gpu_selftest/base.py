"""What a self-test is, and tables to build one from."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.grids import Grids, categorical_grid, numeric_grid
from samedist.core.arrays import Array
from samedist.count.base import Backend

DEPTH = 5
# The last column of `tables` holds the codes of labels.
COLUMNS = 4
LABELS = 3

# Host arrays by name, with only what every backend must agree on.
Outputs: TypeAlias = dict[str, Array]


class SelfTest(NamedTuple):
    name: str
    work: Callable[[Backend], Outputs]

    def run(self, backend: Backend) -> Outputs:
        with backend.stream():
            return self.work(backend)


def tables(seed: int, count: int, rows: int) -> Array:
    """Draw [table, row, column]: skewed, tied and signed numbers, then labels, a tenth missing."""
    random = np.random.default_rng(seed)
    values = random.lognormal(size=(count, rows, COLUMNS))
    values[:, :, [1, LABELS]] = (3 * values[:, :, [1, LABELS]]).round()
    values[:, :, 2] = np.log(values[:, :, 2])
    values[random.random(values.shape) < 0.1] = np.nan
    return values


def panel_of(table: Array) -> Panel:
    """Prepare the first columns of one of `tables`. The signed one counts as stored in float32."""
    columns = list(table.T.copy())
    grids = []
    for j, column in enumerate(columns):
        if j == 2:
            column[:] = column.astype(np.float32)
        ascending = np.sort(column[~np.isnan(column)])
        if j == LABELS:
            grids.append(categorical_grid(ascending, DEPTH))
        else:
            grids.append(numeric_grid(ascending, "auto", DEPTH, is_float32=j == 2))
    return Panel(Grids.of(grids, columns))


def block_of(values: Array) -> Block:
    return Block(values, (values.dtype == np.float32,) * values.shape[2])
