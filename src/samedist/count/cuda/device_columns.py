"""An original that is sorted on the GPU, and stays there. See device_columns.cu and grids.cu."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from samedist.code.grids.blocks import Block
from samedist.code.grids.gathering import Gathering
from samedist.code.grids.sorted_columns import BinPlan, Bins, HostColumns, Tails
from samedist.code.grids.trees import greatest_depth
from samedist.code.unit_rows import LabelHolders, UnitRows
from samedist.core.arrays import Array, DeviceArray, ceil_div, on_gpu
from samedist.core.device import Device
from samedist.count.cuda import trees
from samedist.count.cuda.by_unit import CudaUnitOps
from samedist.count.cuda.gathering import gathered
from samedist.count.cuda.launch import Launcher, Segments, plain_segments, typed, unrounded_segments
from samedist.count.cuda.sort import sort_segments

# It is kept twice, and sorting takes as much again. Half of the memory stays for the candidates.
BYTES_PER_VALUE = 2 * 4 * 8
# A column's powers are summed in parts of at least so many rows.
PART_ROWS = 2048
MOST_PARTS = 256


def sort_if_it_fits(gpu: Launcher, table: DeviceArray) -> "CudaColumns | None":
    rows, columns = table.shape
    if rows * columns * BYTES_PER_VALUE > gpu.device.free_bytes():
        return None
    try:
        return CudaColumns.sorted_from(gpu, table)
    except MemoryError:
        return None
    finally:
        gpu.device.release()


@dataclass(frozen=True, eq=False)
class CudaColumns:
    gpu: Launcher
    in_row_order: DeviceArray
    ascending: DeviceArray
    counts: Array

    @classmethod
    def sorted_from(cls, gpu: Launcher, table: DeviceArray) -> "CudaColumns":
        """Copy and sort an array [row, column], which the user may go on to change."""
        device = gpu.device
        rows, columns = table.shape
        dtype = np.float32 if table.dtype.char in "ef" else np.float64
        with device.lasting():
            in_row_order, ascending = (device.empty((columns, rows), dtype) for _ in range(2))
        in_row_order[...] = table.transpose(1, 0)
        ascending[...] = sort_segments(gpu, plain_segments(device, in_row_order))
        return cls._counted(gpu, in_row_order, ascending)

    @classmethod
    def of_lines(cls, gpu: Launcher, lines: Array | DeviceArray) -> "CudaColumns":
        """Sort floats [column, row] for one run, during which they must not change."""
        lines = lines if on_gpu(lines) else gpu.device.upload(lines)
        return cls._counted(gpu, lines, sort_segments(gpu, plain_segments(gpu.device, lines)))

    @classmethod
    def _counted(
        cls, gpu: Launcher, in_row_order: DeviceArray, ascending: DeviceArray
    ) -> "CudaColumns":
        columns, rows = ascending.shape
        found = cls(gpu, in_row_order, ascending, np.full(columns, rows))
        # The download also waits for the copies, which other streams will read.
        return replace(found, counts=found.count(np.full((columns, 1), np.inf))[:, 0])

    @property
    def device(self) -> Device:
        return self.gpu.device

    def only(self, chosen: Array | slice) -> "CudaColumns":
        counts = self.counts[chosen]
        if isinstance(chosen, slice):
            return CudaColumns(self.gpu, self.in_row_order[chosen], self.ascending[chosen], counts)
        places = np.arange(len(self.counts))[chosen].tolist()
        with self.device.lasting():
            return CudaColumns(self.gpu, self.in_row_order[places], self.ascending[places], counts)

    def remade(self, gathering: Gathering, replacements: dict[int, Array]) -> "CudaColumns":
        table = Block(self._segments.values, (False,) * len(self.counts))
        made = gathered(self.gpu, table, gathering).source[0]
        for j, values in replacements.items():
            made[:, j] = self.device.upload(values.astype(np.float64, copy=False))
        columns = self.sorted_from(self.gpu, made)
        if empty := np.flatnonzero(columns.counts == 0).tolist():
            columns.in_row_order[empty, 0] = 0
            columns.ascending[empty, 0] = 0
        return replace(columns, counts=columns.counts.clip(min=1))

    def column(self, j: int) -> "CudaSortedValues":
        return CudaSortedValues(self, j)

    def to_host(self, in_row_order: bool = True) -> HostColumns:
        def download(array: DeviceArray) -> Array:
            return self.device.download(array).astype(np.float64, order="C", copy=False)

        unsorted = download(self.in_row_order) if in_row_order else None
        return HostColumns.of_sorted(download(self.ascending), unsorted)

    def bins(self, plan: BinPlan) -> tuple[Bins, Array]:
        device = self.device
        columns, rows = self.ascending.shape
        shape = (columns, int(plan.bins.max()) + 2)
        terms = np.column_stack([plan.finite, plan.lo, plan.hi, plan.bins, plan.by_count])
        plans = device.upload(terms)
        sizes = device.empty((columns,), np.uint32)
        with device.lasting():
            edges = device.empty(shape, np.float64)
            cumulative = device.empty(shape, np.uint32)
            kernel = typed("cut_bins", self.ascending)
            self.gpu.per_warp(
                kernel, columns, self.ascending, rows, plans, *shape, edges, cumulative, sizes
            )
            depths = device.upload(np.minimum(plan.depth, greatest_depth(self.counts)))
            found = trees.of_sorted(self.gpu, self.ascending, cumulative, depths, plan.depth)
        return Bins(edges, cumulative, found.medians), device.download(sizes).astype(np.int64)

    def tails(self, numbers: Array, shares: Array) -> Tails:
        device = self.device
        columns, rows = self.ascending.shape
        cuts = 2 * len(shares)
        with device.lasting():
            bounds = device.empty((columns, 2 + cuts), np.float64)
            counts = device.full((columns, cuts + 1), 0, np.uint32)
            self.gpu.per_thread(
                typed("cut_tails", self.ascending),
                columns * (2 + cuts),
                self.ascending,
                rows,
                device.upload(numbers),
                columns,
                device.upload(np.append(shares, 0.0)),  # a kernel takes no empty array
                len(shares),
                bounds,
                counts,
            )
        return Tails(bounds, counts)

    def unit_moments(self, cuts: Array, units: UnitRows) -> tuple[Array, Array]:
        return CudaUnitOps(self.gpu).moments(self._segments, cuts, units)

    def label_holders(self, units: UnitRows) -> LabelHolders:
        return CudaUnitOps(self.gpu).holders(self._segments, units, np.arange(len(self.counts)))

    def least_finite(self, units: UnitRows) -> Array:
        return CudaUnitOps(self.gpu).least_finite(self._segments, units)

    @property
    def _segments(self) -> Segments:
        return unrounded_segments(self.device, self.in_row_order.transpose(1, 0)[None])

    def take(self, ranks: Array) -> Array:
        ranks = np.minimum(ranks, self.counts[:, None] - 1)
        return self._ask("take_sorted", np.maximum(ranks, 0, out=ranks), np.float64)

    def count(self, bounds: Array, strictly: bool = False) -> Array:
        return self._ask(
            "count_sorted", bounds.astype(np.float64, copy=False), np.int64, int(strictly)
        )

    def power_sums(self, ranks: Array, scales: Array, centres: Array) -> Array:
        columns, rows = self.ascending.shape
        parts = min(ceil_div(rows, PART_ROWS), MOST_PARTS)
        sums = self.device.empty((columns, parts, 3), np.float64)
        total = columns * parts
        terms = self.device.upload(np.column_stack([ranks, scales, centres]))
        kernel = typed("power_sums", self.ascending)
        self.gpu.per_warp(kernel, total, self.ascending, rows, terms, parts, total, sums)
        return self.device.download(sums).sum(axis=1)

    def _ask(self, kernel: str, queries: Array, dtype: DTypeLike, *flags: int) -> Array:
        if not queries.size:
            return np.empty(queries.shape, dtype)
        answers = self.device.empty(queries.shape, dtype)
        self.gpu.per_thread(
            typed(kernel, self.ascending),
            queries.size,
            self.ascending,
            self.ascending.shape[1],
            self.device.upload(queries),
            queries.shape[1],
            queries.size,
            *flags,
            answers,
        )
        return self.device.download(answers)


@dataclass(frozen=True, eq=False)
class CudaSortedValues:
    """One column. Only `__array__` downloads it."""

    columns: CudaColumns
    j: int

    def __len__(self) -> int:
        return int(self.columns.counts[self.j])

    def __getitem__(self, ranks: Array) -> Array:
        alone = self.columns.only(slice(self.j, self.j + 1))
        return alone.take(np.reshape(ranks, (1, -1)) % len(self)).reshape(np.shape(ranks))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        values = self.columns.device.download(self.columns.ascending[self.j, : len(self)])
        return values.astype(dtype or np.float64, copy=False)
