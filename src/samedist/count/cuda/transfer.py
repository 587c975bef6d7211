"""Puts a batch, and the original's columns, on the device."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.sorted_columns import DeviceColumns
from samedist.core.arrays import Array, DeviceArray, on_gpu
from samedist.core.device import Device
from samedist.count.cuda.launch import Launcher, Segments
from samedist.count.cuda.lookup import as_stored, as_tables


class DevicePanel:
    """A panel on the device. Each part is uploaded when first needed, and kept."""

    def __init__(self, device: Device, panel: Panel) -> None:
        self._device = device
        self._panel = panel
        self._grids = panel.grids

    def is_float32(self) -> DeviceArray:
        return self._kept("is_float32", lambda: [self._grids.traits.is_float32.astype(np.uint8)])[0]

    def bounds(self, with_plot_edges: bool) -> DeviceArray:
        def make() -> list[Array | DeviceArray]:
            if not self._grids.device_columns:
                return [bounds_of(self._panel, with_plot_edges)]
            parts = [self._panel.placed_tails.bounds, self._grids.placed.edges]
            if with_plot_edges:
                parts.insert(1, self._device.upload(self._panel.plot_edges))
            offsets = np.cumsum([0, *(part.shape[1] for part in parts)]).tolist()
            bounds = self._device.empty((len(self._grids), offsets[-1]), np.float64)
            for part, (start, stop) in zip(parts, pairwise(offsets), strict=True):
                bounds[:, start:stop] = part
            return [bounds]

        return self._kept(("bounds", with_plot_edges), make)[0]

    def stored_bounds(self, with_plot_edges: bool, dtype: np.dtype) -> list[DeviceArray]:
        """Return the bounds for values of this type that are read unrounded, and tables of them."""

        def make() -> list[Array]:
            is_float32 = self._grids.traits.is_float32
            bounds = as_stored(bounds_of(self._panel, with_plot_edges), dtype, is_float32)
            return [bounds, as_tables(bounds)]

        return self._kept(("stored bounds", with_plot_edges, dtype), make)

    def bins(self) -> list[DeviceArray]:
        """Return the counts [column, edge], and each column's edges: 0 for a categorical one."""

        def make() -> list[Array]:
            cumulative = self._grids.placed.cumulative
            traits = self._grids.traits
            edges = traits.edge_counts * ~traits.categorical
            return [cumulative.astype(np.uint32, copy=False), edges]

        return self._kept("bins", make)

    def shares(self) -> list[DeviceArray]:
        """Return the tails' counts, with a spare cut so that there is one, and `clear_g`."""

        def make() -> list[Array]:
            counts = self._panel.placed_tails.counts
            if not on_gpu(counts):
                counts = np.pad(counts, ((0, 0), (0, 1))).astype(np.uint32)
            return [counts, self._panel.clear_g]

        return self._kept("shares", make)

    def depths(self) -> DeviceArray:
        return self._kept("depths", lambda: [self._grids.depths])[0]

    def trees(self) -> DeviceArray:
        return self._kept("trees", lambda: [self._grids.placed.trees])[0]

    def numbers(self, gpu: Launcher) -> list[DeviceArray]:
        """Return the sorted numbers in one float64 array, and each column's start and count."""
        if columns := self._grids.device_columns:
            return self._panel.cached((self._device, "numbers"), lambda: _numbers_of(gpu, columns))

        def make() -> list[Array]:
            are_numbers = ~self._grids.categorical
            ascending = self._grids.host_columns.only(are_numbers).ascending
            starts = (np.cumsum(are_numbers) - are_numbers) * ascending.shape[1] * are_numbers
            return [ascending, np.column_stack([starts, self._grids.counts * are_numbers])]

        return self._kept("numbers", make)

    def labels(self) -> list[DeviceArray]:
        """Return all labels' codes and running counts, each column's start, and those columns."""

        def make() -> list[Array]:
            runs = self._grids.labels
            columns = np.flatnonzero(self._grids.categorical)
            starts = np.append(runs.starts[columns], len(runs.values))
            return [runs.values, runs.up_to, starts, columns]

        return self._kept("labels", make)

    def _kept(self, part: object, make: Callable[[], list[Array]]) -> list[DeviceArray]:
        def upload() -> list[DeviceArray]:
            with self._device.lasting():
                return [a if on_gpu(a) else self._device.upload(a) for a in make()]

        return self._panel.cached((self._device, part), upload)


def _numbers_of(gpu: Launcher, device_columns: DeviceColumns) -> list[DeviceArray]:
    device = gpu.device
    ascending = device_columns.ascending
    columns, rows = ascending.shape
    with device.lasting():
        if ascending.dtype == np.float32:
            # CuPy's own cast would flush subnormals to zero.
            stored = ascending
            ascending = device.empty((columns, rows), np.float64)
            gpu.per_thread("widen_values", columns * rows, stored, columns * rows, ascending)
        spans = np.column_stack([np.arange(columns) * rows, device_columns.counts]).astype(np.int64)
        return [ascending, device.upload(spans)]


def bounds_of(panel: Panel, with_plot_edges: bool) -> Array:
    """Return [column, bound]: all at or under which values are counted.

    First come the bounds of the panel's tails, then any plot edges, and last the grid's edges.
    NaN is a bound under every value.
    """
    plot_edges = [panel.plot_edges] if with_plot_edges else []
    return np.hstack([panel.tails.bounds, *plot_edges, panel.edges])


def batch_segments(device: Device, blocks: list[Block], panel: Panel) -> Segments:
    return Segments(batch_values(device, blocks), DevicePanel(device, panel).is_float32())


def batch_values(device: Device, blocks: list[Block]) -> DeviceArray:
    """Put a batch on the device. One block is used as it lies; several are padded with NaN."""
    if len(blocks) == 1:
        values = blocks[0].values()
    else:
        candidates = sum(block.candidates for block in blocks)
        shape = (candidates, len(blocks[0].is_float32), max(block.rows for block in blocks))
        full = device.full if blocks[0].on_gpu else np.full
        values = full(shape, np.nan, blocks[0].dtype).transpose(0, 2, 1)
        first = 0
        for block in blocks:
            values[first : first + block.candidates, : block.rows] = block.values()
            first += block.candidates
    if not blocks[0].on_gpu:
        by_column = values.transpose(0, 2, 1)
        if by_column.flags.c_contiguous:
            return device.upload(by_column).transpose(0, 2, 1)
        return device.upload(values)
    return values
