"""Counts the values of each segment at or under its column's bounds."""

from typing import NamedTuple

import numpy as np

from samedist.core.arrays import DeviceArray
from samedist.count.cuda.launch import Launcher, Segments, typed
from samedist.count.cuda.lookup import Lookup


class Counted(NamedTuple):
    cumulative: DeviceArray  # [segment, bound]; the last bound is +inf
    extremes: DeviceArray  # [segment, 2]: the least and greatest value, if there is one


class DeviceHistogram(NamedTuple):
    lookup: Lookup
    cumulative: DeviceArray  # [segment, bound of the lookup]
    extreme_keys: DeviceArray


def key_type(segments: Segments) -> np.dtype:
    return np.dtype(f"u{segments.values.dtype.itemsize}")


def histogram(gpu: Launcher, segments: Segments, tables: DeviceArray) -> DeviceHistogram:
    lookup = Lookup.of(gpu, segments, tables)
    count = segments.count
    width = lookup.layout.width
    counts = gpu.device.full((count, width), 0, np.uint32)
    extreme_keys = gpu.device.full((count, 2), 0, key_type(segments))
    lookup.launch(gpu, "histogram", segments, counts, extreme_keys)
    gpu.per_warp("cumulative_sums", count, counts, count, width)
    return DeviceHistogram(lookup, counts, extreme_keys)


def counted_in(
    gpu: Launcher, found: DeviceHistogram, segments: Segments, bounds: DeviceArray
) -> Counted:
    """Read a histogram at stored bounds [column, bound], all of which its tables must hold."""
    count = segments.count
    tables = found.lookup.bounds
    cumulative = gpu.device.empty((count, bounds.shape[1]), np.uint32)
    extremes = gpu.device.empty((count, 2), np.float64)
    gpu.per_warp(
        typed("cumulative_of_binned", tables),
        count,
        *(tables, *tables.shape, found.cumulative, found.extreme_keys, count),
        *(bounds, *bounds.shape, segments.is_float32, cumulative, extremes),
    )
    return Counted(cumulative, extremes)


def counted_in_sorted(gpu: Launcher, ascending: DeviceArray, bounds: DeviceArray) -> Counted:
    count, rows = ascending.shape
    cumulative = gpu.device.empty((count, bounds.shape[1]), np.uint32)
    extremes = gpu.device.empty((count, 2), np.float64)
    kernel = typed("cumulative_of_sorted", ascending)
    gpu.per_warp(kernel, count, ascending, count, rows, bounds, *bounds.shape, cumulative, extremes)
    return Counted(cumulative, extremes)
