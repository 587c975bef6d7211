"""Launches the kernels in kernels/by_unit.cu."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.levels import CELLS
from samedist.code.unit_rows import LabelHolders, UnitRows
from samedist.core.arrays import Array, DeviceArray, ceil_div
from samedist.count.by_unit import STEP_SUMS, Steps, UnitCounts
from samedist.count.cuda.launch import WARP, Launcher, Segments, plain_segments, typed
from samedist.count.cuda.sort import sort_columns, sort_segments
from samedist.count.cuda.transfer import batch_segments
from samedist.count.encoded import Encoded

# A column's steps are summed in so many parts at most, each by a warp for every cell.
MOST_PARTS = 64


class _DeviceUnits(NamedTuple):
    """The kernels' UNITS_PARAMETERS."""

    order: DeviceArray
    starts: DeviceArray
    spans: DeviceArray
    most: int  # in a column, rounded up to full warps


@dataclass(frozen=True)
class CudaUnitOps:
    """The CUDA side of `UnitOps`."""

    gpu: Launcher

    def count(self, block: Block, panel: Panel, units: UnitRows, limits: Array) -> UnitCounts:
        device = self.gpu.device
        segments = batch_segments(device, [block], panel)
        placed = self._placed(units)
        counts = device.full((segments.columns, 2 + limits[0].size), 0, np.uint32)
        self.gpu.per_thread(
            typed("count_units", segments.values),
            segments.columns * placed.most,
            *segments.arguments,
            *placed,
            device.upload(limits),
            limits.shape[1],
            counts,
        )
        labels = self.holders(segments, units, np.flatnonzero(panel.grids.categorical))
        found = device.download(counts).astype(np.int64)
        return UnitCounts(found[:, 0], found[:, 1], found[:, 2:].reshape(limits.shape), labels)

    def holders(self, segments: Segments, units: UnitRows, columns: Array) -> LabelHolders:
        """Count the holders of the labels in some columns of one table."""
        if not len(columns):
            return LabelHolders.joined([])
        gpu = self.gpu
        device = gpu.device
        placed = self._placed(units)
        chosen = device.upload(columns)
        ascending = sort_columns(gpu, segments, chosen)
        shape = ascending.shape
        keys = device.full(shape, np.nan, np.float64)
        gpu.per_thread(
            typed("key_labels_by_unit", ascending),
            len(columns) * placed.most,
            *segments.arguments,
            *placed,
            chosen,
            len(columns),
            ascending,
            keys,
        )
        keys = sort_segments(gpu, plain_segments(device, keys))
        holders = device.full(shape, 0, np.uint32)
        count = device.full((1,), 0, np.uint32)
        cells = len(columns) * segments.rows
        gpu.per_thread("count_holders", cells, keys, *shape, holders, count)

        # A kernel takes no empty array.
        labels = int(device.download(count)[0])
        listed = device.empty((labels + 1, len(LabelHolders._fields)), np.float64)
        kernel = typed("list_holders", ascending)
        gpu.per_thread(kernel, cells, ascending, *shape, holders, chosen, count, listed)
        found = device.download(listed)[:labels].T
        places, rows, units_of_label = found[[0, 2, 3]].astype(np.int64)
        return LabelHolders(places, found[1], rows, units_of_label)

    def steps(
        self, encoded: Encoded, table: int, units: UnitRows, weights: Array, in_order: bool
    ) -> Steps:
        return self._steps(encoded.cells[table], units, weights, in_order)

    def moments(self, segments: Segments, cuts: Array, units: UnitRows) -> tuple[Array, Array]:
        """Do the work of `DeviceColumns.unit_moments`."""
        device = self.gpu.device
        cells = device.empty((segments.columns, segments.rows), np.uint8)
        kernel = typed("cut_cells", segments.values)
        arguments = (*segments.arguments, device.upload(cuts), cells)
        self.gpu.per_thread(kernel, segments.columns * segments.rows, *arguments)
        steps = self._steps(cells, units, np.ones(len(units.starts)), in_order=False)
        return steps.rows, steps.counts + steps.rows[:, None] * np.eye(CELLS)

    def least_finite(self, segments: Segments, units: UnitRows) -> Array:
        """Do the work of `DeviceColumns.least_finite`."""
        placed = self._placed(units)
        least = self.gpu.device.empty((segments.columns, placed.most), np.float64)
        kernel = typed("find_least_finite", segments.values)
        arguments = (*segments.arguments, *placed, least)
        self.gpu.per_thread(kernel, segments.columns * placed.most, *arguments)
        return self.gpu.device.download(least)[:, : units.most]

    def _steps(self, cells: DeviceArray, units: UnitRows, weights: Array, in_order: bool) -> Steps:
        device = self.gpu.device
        parts = min(ceil_div(units.most, self.gpu.tuning.searched_rows), MOST_PARTS)
        sums = device.empty((len(cells), parts, CELLS, STEP_SUMS), np.float64)
        self.gpu.per_warp(
            "sum_steps",
            len(cells) * parts * CELLS,
            cells,
            *cells.shape,
            *self._placed(units),
            device.upload(weights),
            int(in_order),
            parts,
            sums,
        )
        return Steps.of(device.download(sums).sum(axis=1))

    def _placed(self, units: UnitRows) -> _DeviceUnits:
        # A kernel takes no empty array, and a table may have no row in these groups.
        order = np.append(units.order, np.uint32(0))
        upload = self.gpu.device.upload
        most = WARP * ceil_div(units.most, WARP)
        return _DeviceUnits(upload(order), upload(units.starts), upload(units.spans), most)
