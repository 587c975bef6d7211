"""Where codes are kept: in memory, or for one table that is too large, in a file."""

import math
import tempfile
import threading
import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from samedist.code.grids.levels import MISSING_CELL, MISSING_LEVEL
from samedist.core.arrays import Array
from samedist.core.compiled import Workers
from samedist.core.disk_list import waiting_on_disk
from samedist.count.encoded import BatchShape, Encoded

# About what one thread works in.
THREAD_BYTES = 8 << 20


class DiskArray:
    """An array of one table in a file. Its indices are [table, columns, a slice of rows].

    It is read and written, not mapped: mapped pages count as resident, and a full disk would
    kill the process on the first touch of one.
    """

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self._lock = threading.Lock()
        with waiting_on_disk():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by the finalizer)
        weakref.finalize(self, self._file.raw.close)

    def __getitem__(self, index: tuple[Any, ...]) -> Array:
        starts, rows = self._lines(index)
        out = np.zeros((*starts.shape, rows), self.dtype)  # as is what was never written
        with self._lock, waiting_on_disk():
            for start, line in zip(starts.flat, out.reshape(starts.size, rows), strict=True):
                self._file.seek(start)
                self._file.readinto(line.data)
        return out

    def __setitem__(self, index: tuple[Any, ...], values: Array) -> None:
        starts, rows = self._lines(index)
        lines = np.ascontiguousarray(values, self.dtype).reshape(starts.size, rows)
        with self._lock, waiting_on_disk():
            for start, line in zip(starts.flat, lines, strict=True):
                self._file.seek(start)
                self._file.write(line.data)
            self._file.flush()

    def _lines(self, index: tuple[Any, ...]) -> tuple[Array, int]:
        """Return where each line starts in the file, and how many values it has."""
        *lines, length = self.shape
        rows = range(length)[index[-1]]
        numbers = np.arange(math.prod(lines)).reshape(lines)[index[:-1]]
        return np.asarray((numbers * length + rows.start) * self.dtype.itemsize), len(rows)


def zeros(shape: tuple[int, ...], dtype: DTypeLike, on_disk: bool) -> Any:
    return DiskArray(shape, dtype) if on_disk else np.zeros(shape, dtype)


def within_room(workers: Workers, shape: BatchShape) -> Workers:
    """Limit the threads, which together may take twice the room for the codes."""
    return workers._replace(threads=min(workers.threads, max(2, 2 * shape.room // THREAD_BYTES)))


def blank(shape: BatchShape) -> Encoded:
    """Allocate codes. Several candidates share a batch only where they fit in memory."""
    candidates = len(shape.rows)
    rows = int(shape.rows.max())
    columns = len(shape.salts)
    on_disk = candidates == 1 and shape.size > shape.room
    for_rows = rows if shape.for_rows else 0
    encoded = Encoded(
        shape,
        shape.rows,
        zeros((candidates, columns, rows), np.uint8, on_disk),
        zeros((candidates, columns, rows), np.uint8, on_disk),
        zeros((candidates, shape.hashed_columns, for_rows), np.uint64, on_disk),
        zeros((candidates, for_rows), np.uint64, on_disk),
    )
    if shape.rows.min() < rows:
        encoded.cells[...] = MISSING_CELL
        encoded.levels[...] = MISSING_LEVEL
    return encoded
