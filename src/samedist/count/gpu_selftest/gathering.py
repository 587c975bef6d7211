"""Self-tests of the kernel behind `Backend.gather`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from samedist.code.grids.gathering import Gathering, GroupRows
from samedist.count.base import Backend, with_columns
from samedist.count.gpu_selftest.base import Outputs, SelfTest, block_of, tables

ROWS = 70


def cases() -> Iterator[SelfTest]:
    for dtype in ("float64", "float32"):
        yield SelfTest(f"gathering, {dtype}", partial(_gather, dtype))


def _gather(dtype: str, backend: Backend) -> Outputs:
    block = block_of(tables(11, 2, ROWS).astype(dtype))
    # Each table backwards, in two groups.
    order = np.arange(2 * ROWS).reshape(2, -1)[:, ::-1].ravel()
    rows = GroupRows(order, np.array([[0, 30], [70, 75]]), np.array([[30, 40], [0, 65]]), 65)
    origins = np.array([[0, 0.1], [2, 0]])
    gathering = Gathering.side_by_side(rows, np.array([3, 0]), origins, origins == 2)
    made = {
        "side by side": backend.gather(block, gathering).source,
        "replaced": with_columns(backend, block, {1: np.arange(ROWS) / 3}).source,
    }
    return {name: backend.to_host(v) for name, v in made.items()}
