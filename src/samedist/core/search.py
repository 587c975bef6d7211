"""Binary searches of many sorted segments at once, with a few NumPy calls for each halving."""

import numpy as np

from samedist.core.arrays import Array


def count_under(ascending: Array, segments: Array, bounds: Array, strictly: bool = False) -> Array:
    """Count the values at or under `bounds` in rows `segments`. Those two broadcast."""
    size = ascending.shape[1]
    flat = ascending.reshape(-1)
    is_under = np.less if strictly else np.less_equal
    starts = segments * size
    places = np.empty(np.broadcast_shapes(starts.shape, bounds.shape), np.intp)
    places[...] = starts
    while size > 1:
        half = size // 2
        places += is_under(flat[half - 1 :].take(places), bounds) * half
        size -= half
    places += is_under(flat.take(places), bounds)
    places -= starts
    return places


def as_rows(values: Array) -> Array:
    """Return one row for all if the values are equal, so that less is computed, or else them."""
    return values[:1] if values.min() == values.max() else values
