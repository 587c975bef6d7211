"""Tells whether leading zeros make codes of a column's integers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.core.arrays import Array
from samedist.read.columns.cells import Distinct, matches

ZEROS_ADVICE = (
    "If 0311 is 311, as where a spreadsheet's format adds the zeros, give the column to --numeric; "
    "if they are two labels, to --categorical."
)
_PADDED = r"0\d+"


def first_code(text: pa.ChunkedArray) -> int | None:
    """Return the first row with leading zeros, if they may matter: `0311` is then not `311`."""
    if not any(map(_any_padded, text.chunks)):
        return None
    distinct = Distinct.of(text)
    padded = matches(distinct.values, _PADDED)
    if not padded.any() or _are_incidental(distinct, padded):
        return None
    return int(np.argmax(distinct.by_row(padded, False)))


def _any_padded(text: pa.Array) -> bool:
    """Look at each cell's first two bytes, which is several times faster than Arrow's functions."""
    _, offsets, data = text.buffers()
    width = np.int64 if pa.types.is_large_string(text.type) else np.int32
    if not data or not len(text):
        return False
    ends: Array = np.frombuffer(offsets, width, len(text) + 1, text.offset * width().itemsize)
    characters = np.frombuffer(data, np.uint8)
    rows = np.flatnonzero(characters.take(ends[:-1], mode="clip") == ord("0"))
    starts = ends[rows]
    return bool((characters[starts[ends[rows + 1] > starts + 1] + 1] >= ord("0")).any())


def _are_incidental(distinct: Distinct, padded: np.ndarray) -> bool:
    """Tell whether the zeros are for looks, as in months, or a rare slip among amounts."""
    values, counts = distinct.values, distinct.counts
    widths, rows = pc.binary_length(values).to_numpy(), int(counts.sum())
    bare = pc.replace_substring_regex(values.filter(padded), r"^0+(\d)", r"\1")
    is_spelled_twice = pc.any(pc.is_in(bare, values)).as_py()
    if (widths[padded] == 2).all() and not is_spelled_twice:
        return True
    strays = int(counts[padded].sum())
    is_rare = 50 * strays <= rows or (strays == 1 and rows > 2 and not is_spelled_twice)
    return is_rare and (widths.min() < widths.max() or (rows >= 50 and 2 * len(values) > rows))
