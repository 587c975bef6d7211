"""Divides checks among programs whose columns fit in memory together."""

from collections.abc import Iterable

import numpy as np

from samedist.core.arrays import Array
from samedist.count.expressions import Check
from samedist.count.rules import Program, Tables
from samedist.score.family import Batch


def programs(
    checks: list[Check], width: int, held: Iterable[int] = ()
) -> list[tuple[list[int], Program]]:
    """Return programs of about `width` columns, each with the places of its checks.

    Each takes the `held` columns too, so that a table which is at hand can be read as it lies.
    """
    groups: list[tuple[list[int], set[int]]] = []
    for k in sorted(range(len(checks)), key=lambda k: sorted(checks[k].columns)):
        if not groups or len(groups[-1][1]) + len(set(checks[k].columns) - groups[-1][1]) > width:
            groups.append(([], set(held)))
        groups[-1][0].append(k)
        groups[-1][1].update(checks[k].columns)
    return [(some, Program([checks[k] for k in some], sorted(used))) for some, used in groups]


def are_met(checks: list[Check], batch: Batch) -> Array:
    """Tell for each [check, candidate] whether any row meets the check's condition."""
    found, held = np.empty((len(checks), len(batch.rows)), bool), range(batch.width)
    for places, program in programs(checks, batch.width, held if batch.staged else ()):
        blocks = batch.blocks(program.columns)
        tables = Tables(blocks, batch.rows.astype(np.int64), blocks[0].is_float32)
        found[places] = batch.workspace.backend.rules.check(program, tables).rows.T > 0
    return found
