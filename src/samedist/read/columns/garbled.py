"""Reads a candidate's column in which a generator has garbled some numbers or dates."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.core.arrays import Array
from samedist.read.columns.cells import ColumnError

# So few spellings are more likely words for a missing value, which --missing can name.
FEW_SPELLINGS = 5
# Beyond every range, so that it counts against the candidate, where NaN might pass for missing.
WRONG_VALUE = np.inf


def read_garbled(
    cells: pa.ChunkedArray, read: Callable[[pa.ChunkedArray], Array]
) -> tuple[Array, Array]:
    """Return the values, with WRONG_VALUE where `read` refuses a cell, and the rows of those.

    The refusal stands if they have few spellings, or if no more cells are readable than not.
    """
    garbled, readable, first_error = np.zeros(len(cells), bool), cells, None
    while True:
        try:
            values = read(readable)
            break
        except ColumnError as error:
            if error.garbled is None:
                raise
            first_error, garbled = first_error or error, garbled | error.garbled
            readable = pc.if_else(pa.array(garbled), pa.scalar(None, cells.type), cells)
            if 2 * garbled.sum() >= len(cells) - cells.null_count:
                raise first_error from None
    rows = np.flatnonzero(garbled)
    if first_error:
        is_few = len(cells.take(rows).unique()) <= FEW_SPELLINGS
        if is_few or len(rows) >= np.count_nonzero(~np.isnan(values)):
            raise first_error
        values = np.where(garbled, WRONG_VALUE, values)
    return values, rows
