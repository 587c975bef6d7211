"""Self-tests of the kernels behind `AttackOps`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from samedist.count.attacks import Secrets
from samedist.count.base import Backend
from samedist.count.encoded import Searched
from samedist.count.gaps import CODES, gap_tables
from samedist.count.gpu_selftest.base import Outputs, SelfTest, block_of, panel_of, tables

COLUMNS = 12
ROWS = 300
QUERIES = 37


def cases() -> Iterator[SelfTest]:
    yield SelfTest("attacks", _attacks)
    for dtype in ("float64", "float32"):
        yield SelfTest(f"known values, {dtype}", partial(_known_values, dtype))


def _attacks(backend: Backend) -> Outputs:
    random = np.random.default_rng(9)
    ops = backend.attacks
    place = backend.rows.place
    codes = np.array([3, 4, 20, 63, 64], np.uint8)
    searched, asked = (random.choice(codes, (1, COLUMNS, count)) for count in (ROWS, QUERIES))
    asked[0, 1:, :9] = searched[0, 1:, -9:]
    counts = np.array([np.bincount(column, minlength=CODES) for column in searched[0]])
    gaps = place(gap_tables(counts, np.arange(COLUMNS) % 3 == 0))
    queries = place(asked)
    levels = place(searched)
    least = backend.rows.nearest(queries, Searched(levels, None), gaps, 1).gaps[:, 0]
    secrets = Secrets(np.array([0, 4, 11]), np.array([0, 1, 1]))
    orders = np.array([random.permutation(COLUMNS)[:7] for _ in range(3)])
    people = place((1 + np.arange(ROWS) % 20).astype(np.uint32))
    return {
        "guesses": ops.guess(queries, levels, gaps, secrets, least).astype(np.int64),
        "fitting": np.array(ops.fit(queries, orders, levels, people)),
    }


def _known_values(dtype: str, backend: Backend) -> Outputs:
    original, candidate = tables(10, 2, 90).astype(dtype)
    candidate[:40] = original[:40]
    panel = panel_of(original.astype(np.float64))
    known = [grid.distinct[0][: 50 * (j != 1)] for j, grid in enumerate(panel.grids)]
    return {"held": backend.attacks.find(block_of(candidate[None]), panel, known).astype(np.int64)}
