"""The CPU's side of `UnitOps`: the twin of kernels/by_unit.cu."""

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.levels import CELLS
from samedist.code.unit_rows import LabelHolders, UnitRows
from samedist.core.arrays import Array, as_slice, ceil_div, spans
from samedist.core.compiled import Workers, compiled
from samedist.core.concurrency import run_all
from samedist.core.hashing import GOLDEN
from samedist.core.noise import greatest_equal
from samedist.count.by_unit import STEP_SUMS, Steps, UnitCounts
from samedist.count.cpu.scratch import Scratch
from samedist.count.cpu.segments import copy_segments
from samedist.count.encoded import Encoded

TASK_VALUES = 1 << 20
# Columns of fewer rows are not worth a thread each.
THREADED_ROWS = 1 << 14


class CpuUnitOps:
    def __init__(self, workers: Workers, scratch: Scratch) -> None:
        self._workers = workers
        self._scratch = scratch

    def count(self, block: Block, panel: Panel, units: UnitRows, limits: Array) -> UnitCounts:
        grids = panel.grids
        with_value = np.empty(len(grids), np.int64)
        varying = np.empty(len(grids), np.int64)
        at_ends = np.empty(limits.shape, np.int64)
        find_extremes = self._workers.choose(_extremes, len(grids) * block.rows)
        find_holders = self._workers.choose(_holders, int(grids.categorical.sum()) * block.rows)

        def of_columns(span: range) -> LabelHolders:
            some = as_slice(span)
            values = copy_segments([block], span, range(1), self._scratch, grids.traits.is_float32)
            values = values[:, 0]
            lows, highs = find_extremes(values, units.only(some))
            with_value[some] = (~np.isnan(lows)).sum(axis=1)
            varying[some] = (highs > greatest_equal(lows)).sum(axis=1)
            for k in range(limits.shape[1]):
                at_ends[some, k, 0] = (lows <= limits[some, k, :1]).sum(axis=1)
                at_ends[some, k, 1] = (highs >= limits[some, k, 1:]).sum(axis=1)
            chosen = np.flatnonzero(grids.categorical[some])
            if not len(chosen):
                return LabelHolders.joined([])
            holders = find_holders(values[chosen], units.only(span.start + chosen))
            return holders._replace(columns=span.start + chosen[holders.columns])

        tasks = spans(range(len(grids)), ceil_div(TASK_VALUES, block.rows))
        labels = run_all(of_columns, tasks, self._workers.threads)
        return UnitCounts(with_value, varying, at_ends, LabelHolders.joined(labels))

    def steps(
        self, encoded: Encoded, table: int, units: UnitRows, weights: Array, in_order: bool
    ) -> Steps:
        columns = len(units.spans)
        rows = units.rows
        sums = np.zeros((columns, CELLS, STEP_SUMS))
        add_steps = self._workers.choose(_add_steps, columns * rows)

        def of_column(j: int) -> None:
            first, stop = units.spans[j]
            cells = encoded.cells[table, j, :rows]
            starts = units.starts[first : stop + 1]
            add_steps(cells, units.order, starts, weights[first:stop], in_order, sums[j])

        threads = self._workers.threads if rows >= THREADED_ROWS else 1
        run_all(of_column, list(range(columns)), threads)
        return Steps.of(sums)


def _extremes_plainly(values: Array, units: UnitRows) -> tuple[Array, Array]:
    slots = units.slots.ravel()
    lows, highs = np.full((2, len(values), units.most + 1), np.nan, values.dtype)
    np.fmin.at(lows.ravel(), slots, values.ravel())
    np.fmax.at(highs.ravel(), slots, values.ravel())
    return lows[:, 1:], highs[:, 1:]


@compiled(_extremes_plainly, nanoseconds=10)
def _extremes(values: Array, units: UnitRows) -> tuple[Array, Array]:
    """Return each unit's least and greatest value as [column, unit], or NaN if it has none."""
    most = (units.spans[:, 1] - units.spans[:, 0]).max()
    lows = np.full((len(values), most), np.nan)
    highs = np.full((len(values), most), np.nan)
    for j, line in enumerate(values):
        first, stop = units.spans[j]
        for unit in range(first, stop):
            low = np.inf
            high = -np.inf
            for i in range(units.starts[unit], units.starts[unit + 1]):
                value = line[units.order[np.uint64(i)]]
                low = value if value < low else low
                high = value if value > high else high
            if low <= high:
                lows[j, unit - first] = low
                highs[j, unit - first] = high
    return lows, highs


@compiled(LabelHolders.of, nanoseconds=30)
def _holders(values: Array, units: UnitRows) -> LabelHolders:
    """Count each label's rows and units, finding it in an open hash table."""
    columns = np.empty(values.size, np.int64)
    labels = np.empty(values.size)
    rows = np.zeros(values.size, np.int64)
    holders = np.zeros(values.size, np.int64)
    last_holders = np.empty(values.size, np.int64)
    bits = int(np.log2(values.shape[1])) + 2
    entries = np.full(1 << bits, -1)
    count = 0
    for j, line in enumerate(values):
        first_entry = count  # the slots that hold an earlier column's are free again
        for unit in range(units.spans[j, 0], units.spans[j, 1]):
            for i in range(units.starts[unit], units.starts[unit + 1]):
                label = np.float64(line[units.order[np.uint64(i)]]) + 0.0
                if np.isnan(label):
                    continue
                key = np.float64(label).view(np.uint64)
                slot = np.int64((key ^ key >> np.uint64(32)) * GOLDEN >> np.uint64(64 - bits))
                while entries[slot] >= first_entry and labels[entries[slot]] != label:
                    slot = (slot + 1) & (len(entries) - 1)
                if entries[slot] < first_entry:
                    entries[slot] = count
                    columns[count] = j
                    labels[count] = label
                    last_holders[count] = -1
                    count += 1
                entry = np.uint64(entries[slot])
                rows[entry] += 1
                holders[entry] += last_holders[entry] != unit
                last_holders[entry] = unit
    return LabelHolders(
        columns[:count].copy(),
        labels[:count].copy(),
        rows[:count].copy(),
        holders[:count].copy(),
    )


def _add_steps_plainly(
    cells: Array, order: Array, starts: Array, weights: Array, in_order: bool, sums: Array
) -> None:
    cells = cells[order[starts[0] : starts[-1]]]
    sizes = np.diff(starts)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    counts = np.bincount(owners * CELLS + cells, minlength=len(sizes) * CELLS).reshape(-1, CELLS)
    rows = weights @ counts
    if in_order:
        is_step = owners[1:] == owners[:-1]
        step_weights = weights[owners[1:]] * is_step
        steps = np.bincount(cells[:-1] * CELLS + cells[1:], step_weights, CELLS * CELLS)
        stays = np.bincount(owners[1:], step_weights * (cells[1:] == cells[:-1]), len(sizes))
    else:
        steps = (counts.T * weights) @ counts - np.diag(rows)
        stays = weights * (counts * (counts - 1)).sum(axis=1)
    sums[:, :CELLS] = steps.reshape(CELLS, CELLS)
    sums[:, CELLS] = rows
    sums[0, CELLS + 1 :] = stays @ stays, stays @ sizes


@compiled(_add_steps_plainly, nanoseconds=12)
def _add_steps(
    cells: Array, order: Array, starts: Array, weights: Array, in_order: bool, sums: Array
) -> None:
    """Add one column's sums, as `Steps.of` takes them."""
    counts = np.empty(CELLS)
    for unit, weight in enumerate(weights):
        counts[:] = 0
        stays = 0.0
        previous = CELLS
        for i in range(starts[unit], starts[unit + 1]):
            cell = cells[order[np.uint64(i)]]
            counts[cell] += 1
            if in_order and previous < CELLS:
                sums[previous, cell] += weight
                stays += weight * (cell == previous)
            previous = cell
        for cell in range(CELLS):
            weighted = weight * counts[cell]
            sums[cell, CELLS] += weighted
            if not in_order:
                stays += weighted * (counts[cell] - 1)
                for other in range(CELLS):
                    sums[cell, other] += weighted * (counts[other] - (other == cell))
        sums[0, CELLS + 1] += stays * stays
        sums[0, CELLS + 2] += stays * (starts[unit + 1] - starts[unit])
