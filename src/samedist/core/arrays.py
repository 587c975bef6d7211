"""Names for the two kinds of array, and how to tell them apart."""

from collections.abc import Iterable, Sized
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# CuPy is optional and untyped.
DeviceArray: TypeAlias = Any

# Metrics this close are equal, for ranks, gates and resampling.
TOLERANCE = 1e-12

_DLPACK_CUDA = 2
_DLPACK_CUDA_MANAGED = 13


def on_gpu(value: Any) -> bool:
    # Arrow arrays have no shape, and their DLPack method raises when they hold nulls.
    is_array = hasattr(value, "shape") and hasattr(value, "__dlpack_device__")
    return is_array and value.__dlpack_device__()[0] in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED)


def offsets_of(parts: Iterable[Sized]) -> Array:
    """Return where each part starts in their concatenation, and where the last one ends."""
    return np.cumsum([0, *map(len, parts)], dtype=np.int64)


def padded(parts: list[Array], width: int, filler: float | None = None) -> Array:
    """Stack the parts as rows of one width, filled out with `filler` or else their last value."""
    rows = np.empty((len(parts), width), parts[0].dtype)
    for row, part in zip(rows, parts, strict=True):
        row[: len(part)] = part
        row[len(part) :] = part[-1] if filler is None else filler
    return rows


def widened(rows: Array, width: int) -> Array:
    """Fill out the last axis to a width, with each row's last value."""
    return rows if rows.shape[-1] == width else rows.take(np.arange(width), axis=-1, mode="clip")


def as_padded(flat: Array, sizes: Array, width: int, filler: Array | float) -> Array:
    """Lay out consecutive parts of one array as rows. `filler` is one value, or [row, 1]."""
    rows = np.empty((len(sizes), width), flat.dtype)
    rows[...] = filler
    rows[np.arange(width) < sizes[:, None]] = flat
    return rows


def ranges_of(starts: Array, sizes: Array) -> Array:
    """Concatenate the ranges that have these starts and sizes."""
    return np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def spans(span: range, size: int) -> list[range]:
    """Cut a range into consecutive pieces of at most `size`."""
    return [span[start : start + size] for start in range(0, len(span), size)]


def as_slice(span: range) -> slice:
    return slice(span.start, span.stop)


def slices(length: int, size: int) -> list[slice]:
    """Cut a length into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def by_octave(sizes: Array, least: int) -> list[Array]:
    """Group the places of sizes that are within a factor of two, so that padding costs little.

    Too few to be worth another round of calls, under `least` in all, stay together.
    """
    if len(sizes) * sizes.max() < least:
        return [np.arange(len(sizes))]
    octaves = np.frexp(sizes)[1]
    return [np.flatnonzero(octaves == octave) for octave in np.unique(octaves)]


def distinct_pairs(firsts: Array, seconds: Array) -> tuple[Array, Array]:
    """Return each distinct pair of whole numbers once, in order. None may be negative."""
    span = int(seconds.max(initial=0)) + 1
    pairs = firsts.astype(np.int64) * span + seconds
    # Equal pairs often stand together, which leaves far fewer to sort.
    pairs = np.sort(pairs[np.diff(pairs, prepend=-1) != 0])
    return np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], span)


def count_distinct(groups: Array, values: Array, size: int) -> Array:
    """Count the distinct values in each of `size` groups, from each item's group and value."""
    return np.bincount(distinct_pairs(groups, values)[0], minlength=size)
