"""`median_tree` and `relative_distance`, for arrays on the host or the GPU."""

from typing import Any

import numpy as np

from samedist.code.grids.sorted_columns import value_counts
from samedist.code.grids.trees import gap_distance, tree_gap, trees_of_sorted
from samedist.core.arrays import Array, DeviceArray, on_gpu
from samedist.core.errors import InputError
from samedist.count import usable_device
from samedist.count.cuda import trees as cuda_trees
from samedist.count.cuda.backend import CudaBackend
from samedist.count.cuda.bins import counted_in_sorted
from samedist.count.cuda.launch import plain_segments
from samedist.count.cuda.sort import sort_segments
from samedist.options.settings import Settings
from samedist.read.tables.gpu_arrays import Intake


def median_tree(values: Any, depth: int = 5) -> Any:
    """Return the nested medians along the last axis.

    Parameters
    ----------
    values : array
        Numbers, on the host or the GPU. NaN is left out.
    depth : int
        How many levels of medians, from 1 to 12. Each line needs 2^(depth - 1) values.

    Returns
    -------
    array
        The 2^depth - 1 medians of each line, ascending. They are where the values are.

    Examples
    --------
    >>> samedist.median_tree([7, 1, 5, 3, 2, 6, 4], depth=2)
    array([2., 4., 6.])
    """
    depth = Settings().updated({"depth": depth}).depth
    array = _numbers(values, "values")
    segments = array.reshape(-1, array.shape[-1])
    if on_gpu(segments):
        trees, counts = _trees_on_gpu(segments, depth)
    else:
        ascending = np.ascontiguousarray(np.sort(segments))
        counts = value_counts(ascending)
        trees = trees_of_sorted(ascending, counts, np.full(len(counts), depth), depth)
    if counts.min() < 1 << (depth - 1):
        raise InputError(
            f"A tree of depth {depth} needs {1 << (depth - 1)} values, not {counts.min()}."
        )
    return trees.reshape(*array.shape[:-1], -1)


def relative_distance(x: Any, y: Any) -> Any:
    """Return R = 2‖x − y‖ / (‖x‖ + ‖y‖) along the last axis.

    Parameters
    ----------
    x, y : array
        Median trees of one depth. The other axes broadcast; on the GPU, the shorter shape must be
        the end of the longer.

    Returns
    -------
    float or array
        From 0 to 2, or NaN if either tree is not finite.

    Examples
    --------
    >>> samedist.relative_distance([3, 4], [9, 12])
    1.0
    """
    few, many = sorted((_numbers(x, "x"), _numbers(y, "y")), key=lambda array: len(array.shape))
    mismatch = InputError(f"Trees of shapes {few.shape} and {many.shape} do not match.")
    if on_gpu(few) or on_gpu(many):
        if many.shape[-len(few.shape) :] != few.shape:
            raise mismatch
        return _distances_on_gpu(few, many)
    sizes = zip(few.shape[::-1], many.shape[::-1], strict=False)
    if few.shape[-1] != many.shape[-1] or any(a != b and 1 not in (a, b) for a, b in sizes):
        raise mismatch
    distances = gap_distance(tree_gap(few.astype(np.float64), many.astype(np.float64)))
    return distances if distances.ndim else float(distances)


def _numbers(values: Any, name: str) -> Array | DeviceArray:
    if on_gpu(values):
        array = Intake(usable_device).adopt(values)
    else:
        try:
            given = np.asanyarray(values)
            if given.dtype.kind not in "fiubO":
                raise TypeError(f"it holds {given.dtype}")
            array = np.asarray(np.ma.filled(given.astype(np.float64, copy=False), np.nan))
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must be an array of numbers: {error}") from None
    if not array.shape or 0 in array.shape:
        raise InputError(f"{name} must be an array that holds values.")
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def _trees_on_gpu(segments: DeviceArray, depth: int) -> tuple[DeviceArray, Array]:
    device = usable_device()
    gpu = CudaBackend(device).gpu
    ascending = sort_segments(gpu, plain_segments(device, segments))
    counts, _ = counted_in_sorted(gpu, ascending, device.full((1, 1), np.inf, np.float64))
    limit = device.full((1,), depth, np.int64)
    trees = cuda_trees.of_sorted(gpu, ascending, counts, limit, depth).medians
    counts = device.download(counts)
    del ascending
    device.release()
    return trees, counts


def _distances_on_gpu(few: Any, many: Any) -> DeviceArray:
    device = usable_device()
    x, y = (
        (array if on_gpu(array) else device.upload(array))
        .astype(np.float64, order="C", copy=False)
        .reshape(-1, array.shape[-1])
        for array in (few, many)
    )
    out = device.empty((len(y),), np.float64)
    full_trees = cuda_trees.DeviceTrees(y, device.full((len(y),), 1, np.uint32))
    cuda_trees.tree_distances(CudaBackend(device).gpu, x, full_trees, out)
    return out.reshape(many.shape[:-1])
