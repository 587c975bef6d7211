"""Launches the kernels in kernels/trees.cu."""

from typing import Any, NamedTuple

import numpy as np

from samedist.core.arrays import DeviceArray
from samedist.count.cuda.launch import Launcher, typed


class DeviceTrees(NamedTuple):
    medians: DeviceArray  # [segment, slot]
    spacings: DeviceArray  # by segment: how far apart the slots that it fills are


def of_sorted(
    gpu: Launcher, ascending: DeviceArray, cumulative: DeviceArray, limits: DeviceArray, depth: int
) -> DeviceTrees:
    """Return the trees of sorted segments. `limits` is the greatest depth of each column."""
    kernel = typed("median_trees", ascending)
    return _filled(gpu, kernel, cumulative, limits, depth, ascending, ascending.shape[1])


def of_middles(
    gpu: Launcher, middles: DeviceArray, cumulative: DeviceArray, limits: DeviceArray, depth: int
) -> DeviceTrees:
    return _filled(gpu, "trees_of_middles", cumulative, limits, depth, middles)


def _filled(
    gpu: Launcher, kernel: str, counts: DeviceArray, limits: DeviceArray, depth: int, *source: Any
) -> DeviceTrees:
    count, width = counts.shape
    medians = gpu.device.empty((count, (1 << depth) - 1), np.float64)
    trees = DeviceTrees(medians, gpu.device.empty((count,), np.uint32))
    shape = (counts, count, width, limits, len(limits), depth)
    gpu.per_warp(kernel, count, *source, *shape, *trees)
    return trees


def tree_distances(
    gpu: Launcher, originals: DeviceArray, trees: DeviceTrees, out: DeviceArray
) -> None:
    count, slots = trees.medians.shape
    gpu.per_warp("tree_distances", count, originals, len(originals), *trees, count, slots, out)
