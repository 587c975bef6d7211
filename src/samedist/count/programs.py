"""Divides checks among programs whose columns fit in memory together, and reads their marks."""

from collections.abc import Iterable

import numpy as np

from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.count.base import Backend
from samedist.count.batch import CodedBatch
from samedist.count.expressions import Check
from samedist.count.rules import Breaches, Program, Tables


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


def units_breaking(
    backend: Backend, breaches: Breaches, wanted: Array, units: list[Units]
) -> Array:
    """Count the units that break each `wanted` [table, check], and give 0 for the others."""
    counts = np.where(wanted, breaches.rows, 0)
    if units[0].are_rows or not counts.any():  # so the marks can stay where they are
        return counts
    marks = backend.to_host(breaches.marks)
    for i, k in np.argwhere(counts).tolist():
        counts[i, k] = units[i].count_among(marked_rows(marks[i, k]))
    return counts


def marked_rows(marks: Array) -> Array:
    """Return the rows whose bits are set."""
    return np.flatnonzero(np.unpackbits(marks.view(np.uint8), bitorder="little").view(bool))


def are_met(checks: list[Check], batch: CodedBatch) -> Array:
    """Tell for each [check, candidate] whether any row meets the check's condition."""
    found = np.empty((len(checks), len(batch.rows)), bool)
    held = range(batch.width) if batch.staged else ()
    for places, program in programs(checks, batch.width, held):
        blocks = batch.blocks(program.columns)
        tables = Tables(blocks, batch.rows.astype(np.int64), blocks[0].is_float32)
        found[places] = batch.workspace.backend.rules.check(program, tables).rows.T > 0
    return found
