"""Large working arrays that are used over and over, which spares their page faults."""

import math
import threading

import numpy as np
from numpy.typing import DTypeLike

from samedist.core.arrays import Array

CACHE_LINE = 64


class Scratch(threading.local):
    """A buffer for each thread. An array lasts until that thread asks for the next."""

    def __init__(self) -> None:
        self._bytes = np.empty(0, np.uint8)

    def array(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size > len(self._bytes):
            self._bytes = aligned(0)  # let go of the old before taking the new
            self._bytes = aligned(size)
        return self._bytes[:size].view(dtype).reshape(shape)


def aligned(size: int) -> Array:
    """Allocate bytes that start on a cache line."""
    memory = np.empty(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size]


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    memory = aligned(math.prod(shape) * np.dtype(dtype).itemsize)
    memory[...] = 0
    return memory.view(dtype).reshape(shape)
