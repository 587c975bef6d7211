"""Launch shapes, tuning constants, and the description of segments that kernels take."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from samedist.core.arrays import DeviceArray, ceil_div
from samedist.core.device import Device
from samedist.count.base import MAX_STRETCH
from samedist.count.cuda.source import TYPE_NAMES

WARP = 32
SHARED_BYTES = 48 << 10
# The shared memory of a radix selection.
DIGIT_COUNTS_BYTES = 256 * 4


@dataclass(frozen=True)
class Tuning:
    """Tile and block sizes. Tests shrink them, so that small inputs reach the many-tile paths."""

    threads: int = 256
    sort_threads: int = 512
    histogram_tile_values: int = 1 << 16
    transpose_tile_values: int = 2048
    selection_rows: int = 1 << 15
    selection_splitters: int = 768
    searched_rows: int = 4096  # the fewest that are worth a block
    stretch: int = MAX_STRETCH


@dataclass(frozen=True)
class Launcher:
    device: Device
    tuning: Tuning

    def per_thread(self, kernel: str, count: int, *args: Any) -> None:
        threads = self.tuning.threads
        self.device.launch(kernel, ceil_div(count, threads), threads, 0, *args)

    def per_warp(self, kernel: str, count: int, *args: Any) -> None:
        self.per_thread(kernel, count * WARP, *args)


@dataclass(frozen=True)
class Segments:
    """A device array [candidate, row, column] of any strides."""

    values: DeviceArray
    is_float32: DeviceArray  # by column: round to float32 while reading

    @property
    def rows(self) -> int:
        return int(self.values.shape[1])

    @property
    def columns(self) -> int:
        return int(self.values.shape[2])

    @property
    def count(self) -> int:
        return int(self.values.shape[0]) * self.columns

    @property
    def row_major(self) -> bool:
        return self.columns > 1 and abs(self.values.strides[2]) < abs(self.values.strides[1])

    @property
    def arguments(self) -> tuple[Any, ...]:
        strides = (stride // self.values.dtype.itemsize for stride in self.values.strides)
        return (self.values, *strides, self.rows, self.columns, self.is_float32)

    def tiles(self, group: int, tile_rows: int) -> int:
        return len(self.values) * ceil_div(self.columns, group) * ceil_div(self.rows, tile_rows)


def plain_segments(device: Device, by_segment: DeviceArray) -> Segments:
    """Describe an array [segment, row] to the kernels."""
    return unrounded_segments(device, by_segment[:, :, None])


def unrounded_segments(device: Device, values: DeviceArray) -> Segments:
    """Describe an array [candidate, row, column] that is read as it is."""
    return Segments(values, device.full((values.shape[2],), 0, np.uint8))


def typed(kernel: str, array: DeviceArray) -> str:
    return f"{kernel}<{TYPE_NAMES[array.dtype.name]}>"
