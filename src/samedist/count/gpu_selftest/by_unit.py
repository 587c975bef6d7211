"""Self-tests of the kernels behind `UnitOps`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from samedist.code.unit_rows import UnitRows
from samedist.count.base import Backend
from samedist.count.gpu_selftest.base import COLUMNS, Outputs, SelfTest, block_of, panel_of, tables
from samedist.count.gpu_selftest.encoded import coded

ROWS = 300
UNITS = 130


def cases() -> Iterator[SelfTest]:
    for dtype in ("float64", "float32"):
        yield SelfTest(f"units, {dtype}", partial(_count, dtype))


def _count(dtype: str, backend: Backend) -> Outputs:
    original, candidate = tables(12, 2, ROWS)
    ids = np.random.default_rng(12).integers(UNITS, size=(2, ROWS)).repeat(COLUMNS // 2, axis=0)
    # The last columns are of a shorter group.
    ids[COLUMNS // 2 :, -50:] = -1
    candidate[ids.T < 0] = np.nan
    units = UnitRows.of(ids)
    panel = panel_of(original)
    block = block_of(candidate[None].astype(dtype))

    limits = np.tile([[1.0, 2.0], [np.nan, -np.inf]], (COLUMNS, 1, 1))
    counts = backend.units.count(block, panel, units, limits)
    found = {
        "with a value": counts.with_value,
        "varying": counts.varying,
        "at the ends": counts.at_ends,
        "holders": np.array(counts.labels)[:, counts.labels.labels.argsort()],
    }
    encoded = coded(backend, [block_of(block.source[:, :40]), block], panel)
    weights = 1 / np.diff(units.starts)
    for in_order in (False, True):
        steps = backend.units.steps(encoded, 1, units, weights, in_order)
        found |= {f"{name}, {in_order=}": sums for name, sums in steps._asdict().items()}
    return found
