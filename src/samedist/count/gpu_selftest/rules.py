"""Self-tests of the kernels behind `RuleOps`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from samedist.core.arrays import Array, ceil_div
from samedist.count.base import Backend
from samedist.count.expressions import FINITE, Check, Expression, Op, cell
from samedist.count.gpu_selftest.base import COLUMNS, LABELS, Outputs, SelfTest, block_of, tables
from samedist.count.rules import Program, Tables

# The second is the shorter, and so is padded.
ROWS = np.array([150, 45])


def cases() -> Iterator[SelfTest]:
    for dtype in ("float64", "float32"):
        values = tables(9, 2, ROWS[0]).astype(dtype)
        values[:, 5:15] = values[:, :1]
        values[:, 20, 0] = np.inf
        yield SelfTest(f"rules, {dtype}", partial(_rules, values))


def _checks() -> list[Check]:
    """Use every operation, in more checks than a warp takes."""
    size, count, signed, label = map(cell, range(COLUMNS))
    noise = sum((Expression(Op.NOISE, number=j) for j in (0, 2)), start=Expression(Op.CONSTANT))
    third = (size / 3).apply(Op.ROUND) * 3
    conditions = [
        (size / 7 * 7 - size).apply(Op.EXCEEDS, noise.apply(Op.LEAST, FINITE)),
        (size * 1e-7).apply(Op.GREATER, noise),
        abs(size - third - signed).apply(Op.GREATER, 1) & ~signed.apply(Op.MISSING),
        (size + signed + 1).apply(Op.FLOOR).apply(Op.EQUAL, count) | label.apply(Op.MISSING),
        *(size.apply(Op.GREATER, count * (1 / k)) for k in range(1, 15)),
    ]
    steps = signed.step(np.array([-1.0, 0, 1]))
    labels = label.lookup(np.array([1.0, 2, 4]), np.arange(5, dtype=np.uint8))
    cells = steps * 5 + labels
    named = cells.lookup(np.array([0.0, 6, 7, 11]), np.array([0, 2, 3, 0, 1, 0], np.uint8))
    searched = signed.apply(Op.ROUND).lookup(np.array([-1.0, 1]), np.array([2, 0, 1, 3], np.uint8))
    every = tuple(range(COLUMNS))
    return [
        *(Check(condition, every) for condition in conditions),
        Check(named, (2, LABELS), 3),
        Check(searched, (2,), 3),
        Check(cells + 1, (2, LABELS), 25),
    ]


def _rules(values: Array, backend: Backend) -> Outputs:
    ops = backend.rules
    program = Program(_checks(), list(range(COLUMNS)))
    blocks = [block_of(table[None, :rows]) for table, rows in zip(values, ROWS, strict=True)]
    is_float32 = (False, False, True, False)
    found = ops.check(program, Tables(blocks, ROWS, is_float32))
    chosen = np.arange(found.rows.size).reshape(found.rows.shape) % 8
    united, gained = ops.unite(found.marks, chosen == 3, None)
    tallied = ops.tally(program, Tables(blocks[:1], ROWS[:1], is_float32))
    by_column = values[0].T.copy()
    return {
        "counts": np.array(found[:3]),
        "marks": backend.to_host(found.marks).view(np.uint8)[..., : ceil_div(ROWS[0], 8)],
        "united": np.array([gained, ops.unite(found.marks, chosen == 2, united)[1]]),
        "tallies": np.hstack([np.array(tally) for tally in tallied]),
        "sample": values[0, ops.sample([by_column[:1], by_column[1:]], len(values[0]), 40)],
    }
