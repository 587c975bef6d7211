"""The tables that kernels/lookup.cu finds bins in, and their place in shared memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from samedist.core.arrays import Array, DeviceArray, ceil_div
from samedist.core.noise import just_under, round_to_float32
from samedist.count.cuda.launch import SHARED_BYTES, WARP, Launcher, Segments, typed

LOADS_IN_FLIGHT = 8
BANK_ROW_BYTES = 128
CELL_MAP_WORDS = 6
FEWEST_CELLS = 16
CELLS_PER_BOUND = 4
# A tile's counts have 16 bits, and its last loads are filled out.
MOST_TILE_ROWS = 15 << 12


def as_stored(bounds: Array, dtype: np.dtype, is_float32: Array) -> Array:
    """Return [column, bound]: the greatest `dtype` that is compared as at most each bound."""
    with np.errstate(over="ignore"):
        nearest = bounds.astype(np.float32)
        under = np.where(nearest > bounds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        over = np.nextafter(under, np.float32(np.inf))
    if dtype == np.float32:
        return under + np.float32(0)  # never -0
    halfway = np.clip(np.stack([under, over], dtype=np.float64), -(2.0**128), 2.0**128).mean(axis=0)
    last = np.where(round_to_float32(halfway) <= bounds, halfway, just_under(halfway))
    return np.where(is_float32[:, None] & np.isfinite(nearest), last, bounds) + 0.0


def as_tables(bounds: Array) -> Array:
    """Return each row's distinct bounds, ascending, filled out with NaN to an even width."""
    tables = np.sort(np.pad(bounds, ((0, 0), (0, 2)), constant_values=np.nan))
    tables[:, 1:][tables[:, 1:] == tables[:, :-1]] = np.nan
    tables.sort()
    return tables[:, : table_width(int((~np.isnan(tables)).sum(axis=1).max()))]


def table_width(bounds: int) -> int:
    return bounds // 2 * 2 + 2


@dataclass(frozen=True)
class LookupLayout:
    """How many copies of a table a block holds, and how many columns share them out."""

    itemsize: int
    width: int
    cells: int
    slots: int
    group: int

    @classmethod
    def of(cls, segments: Segments, width: int) -> "LookupLayout":
        """Give every lane a slot, unless so many would not fit, or would outweigh the values."""
        itemsize = segments.values.dtype.itemsize
        slots = WARP
        adjacent = segments.columns if segments.row_major else 1
        while slots > 1:
            size = _shared_bytes(itemsize, width, max(FEWEST_CELLS, width // 8), slots)
            outweighs = slots >= 2 * adjacent and size > segments.rows * adjacent * itemsize
            if size <= SHARED_BYTES and not outweighs:
                break
            slots //= 2
        spare = SHARED_BYTES - _shared_bytes(itemsize, width, 0, slots)
        cells = min(CELLS_PER_BOUND * width, spare // (4 * slots) * 2)
        group = _best_group(adjacent, _key_slots(itemsize, slots))
        return cls(itemsize, width, cells, slots, group)

    @property
    def shared_bytes(self) -> int:
        return _shared_bytes(self.itemsize, self.width, self.cells, self.slots)


def _key_slots(itemsize: int, slots: int) -> int:
    return min(slots, BANK_ROW_BYTES // itemsize)


def _shared_bytes(itemsize: int, width: int, cells: int, slots: int) -> int:
    return width * itemsize * _key_slots(itemsize, slots) + 2 * (width + cells) * slots


def _best_group(columns: int, slots: int) -> int:
    """Return the widest group among those that leave the fewest lanes idle."""

    def cost(group: int) -> float:
        full, rest = divmod(columns, group)
        return full / (slots // group) + (1 / (slots // rest) if rest else 0)

    widest = min(columns, slots)
    return min(range(widest, widest // 2, -1), key=cost)


@dataclass(frozen=True)
class Lookup:
    """Tables [column or segment, bound] on the device, with the cells that lead into them."""

    bounds: DeviceArray
    maps: DeviceArray
    starts: DeviceArray
    layout: LookupLayout

    @classmethod
    def of(cls, gpu: Launcher, segments: Segments, bounds: DeviceArray) -> "Lookup":
        tables, width = bounds.shape
        layout = LookupLayout.of(segments, width)
        maps = gpu.device.empty((tables, CELL_MAP_WORDS), np.uint32)
        starts = gpu.device.empty((tables, layout.cells), np.uint16)
        shape = (tables, width, layout.cells)
        gpu.per_warp(typed("build_lookup", bounds), tables, bounds, *shape, maps, starts)
        return cls(bounds, maps, starts, layout)

    def launch(self, gpu: Launcher, kernel: str, segments: Segments, *rest: Any) -> None:
        """Launch a kernel that visits every value of the segments, with its bin."""
        layout = self.layout
        tuning = gpu.tuning
        group = layout.group
        most_rows = min(ceil_div(tuning.histogram_tile_values, group), MOST_TILE_ROWS)
        tile_rows = min(segments.rows, most_rows)
        gpu.device.launch(
            typed(kernel, segments.values),
            segments.tiles(group, tile_rows),
            min(tuning.threads, WARP * ceil_div(tile_rows * group, WARP * LOADS_IN_FLIGHT)),
            layout.shared_bytes,
            *segments.arguments,
            *(self.bounds, self.maps, self.starts, *self.bounds.shape),
            *(layout.cells, layout.slots, group, tile_rows),
            *rest,
        )
