"""An original that is sorted on the GPU, and stays there. See device_columns.cu and grids.cu."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from samedist.code.grids.sorted_columns import BinPlan, Bins, HostColumns
from samedist.code.grids.trees import greatest_depth
from samedist.core.arrays import Array, DeviceArray, as_slice, ceil_div, on_gpu
from samedist.core.device import Device
from samedist.count.cuda import trees
from samedist.count.cuda.launch import Launcher, plain_segments, typed
from samedist.count.cuda.sort import sort_segments

# It is kept twice, and sorting takes as much again. Half of the memory stays for the candidates.
BYTES_PER_VALUE = 2 * 4 * 8
PART_ROWS, MOST_PARTS = 2048, 256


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
        device, (rows, columns) = gpu.device, table.shape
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

    def part(self, span: range) -> "CudaColumns":
        some = as_slice(span)
        arrays = (self.in_row_order, self.ascending, self.counts)
        return CudaColumns(self.gpu, *(array[some] for array in arrays))

    def column(self, j: int) -> "CudaSortedValues":
        return CudaSortedValues(self, j)

    def to_host(self) -> HostColumns:
        unsorted, ascending = (
            self.device.download(array).astype(np.float64, order="C", copy=False)
            for array in (self.in_row_order, self.ascending)
        )
        return HostColumns.of_sorted(ascending, unsorted)

    def bins(self, plan: BinPlan) -> tuple[Bins, Array]:
        device, (columns, rows) = self.device, self.ascending.shape
        shape = (columns, int(plan.bins.max()) + 2)
        terms = np.column_stack([plan.finite, plan.lo, plan.hi, plan.bins, plan.by_count])
        sizes = device.empty((columns,), np.uint32)
        with device.lasting():
            edges, cumulative = device.empty(shape, np.float64), device.empty(shape, np.uint32)
            self.gpu.per_warp(
                typed("cut_bins", self.ascending),
                columns,
                *(self.ascending, rows, device.upload(terms), *shape, edges, cumulative, sizes),
            )
            depths = device.upload(np.minimum(plan.depth, greatest_depth(self.counts)))
            found = trees.of_sorted(self.gpu, self.ascending, cumulative, depths, plan.depth)
        return Bins(edges, cumulative, found.medians), device.download(sizes).astype(np.int64)

    def take(self, ranks: Array) -> Array:
        return self._ask("take_sorted", np.clip(ranks, 0, self.counts[:, None] - 1), np.float64)

    def count(self, bounds: Array, strictly: bool = False) -> Array:
        return self._ask("count_sorted", bounds.astype(np.float64), np.int64, int(strictly))

    def power_sums(self, ranks: Array, scales: Array, centres: Array) -> Array:
        columns, rows = self.ascending.shape
        parts = min(ceil_div(rows, PART_ROWS), MOST_PARTS)
        sums, total = self.device.empty((columns, parts, 3), np.float64), columns * parts
        terms = self.device.upload(np.column_stack([ranks, scales, centres]))
        kernel = typed("power_sums", self.ascending)
        self.gpu.per_warp(kernel, total, self.ascending, rows, terms, parts, total, sums)
        return self.device.download(sums).sum(axis=1)

    def _ask(self, kernel: str, queries: Array, dtype: DTypeLike, *flags: int) -> Array:
        if not queries.size:
            return np.empty(queries.shape, dtype)
        answers, total = self.device.empty(queries.shape, dtype), queries.size
        self.gpu.per_thread(
            typed(kernel, self.ascending),
            total,
            *(self.ascending, self.ascending.shape[1], self.device.upload(queries)),
            *(queries.shape[1], total, *flags, answers),
        )
        return self.device.download(answers)


@dataclass(frozen=True, eq=False)
class CudaSortedValues:
    """One column. Only `__array__` downloads it."""

    columns: CudaColumns
    j: int

    @cached_property
    def _alone(self) -> CudaColumns:
        return self.columns.part(range(self.j, self.j + 1))

    def __len__(self) -> int:
        return int(self.columns.counts[self.j])

    def __getitem__(self, ranks: Array) -> Array:
        ranks = np.asarray(ranks, np.int64)
        return self._alone.take(ranks.reshape(1, -1) % len(self)).reshape(ranks.shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        values = self.columns.device.download(self.columns.ascending[self.j, : len(self)])
        return values.astype(dtype or np.float64, copy=False)

    def searchsorted(self, bounds: Array, side: Literal["left", "right"] = "left") -> Array:
        counts = self._alone.count(np.reshape(bounds, (1, -1)), side == "left")
        return counts.reshape(np.shape(bounds))
