"""The product's Device seam, with the kernels on the CPU and a log of all that is asked of it."""

import ctypes
import re
import threading
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from devtools.emulator.array import EmulatedArray
from devtools.emulator.build import KERNELS, library_for
from samedist.count import trust
from samedist.count.cuda import probe
from samedist.count.cuda.source import module_source

GARBAGE = 0xA5
ARRAY_TYPES = {
    "f": {"float32"},
    "d": {"float64"},
    "1": {"uint8"},
    "2": {"uint16"},
    "4": {"uint32"},
    "8": {"int64", "uint64"},
    "w": {"uint8", "uint32"},
}
# These take their first argument with its strides. Any other array must be contiguous.
STRIDED = set(re.findall(r"(\w+)\(\s*SEGMENTS_PARAMETERS", module_source()))
_ONE_LAUNCH_AT_A_TIME = threading.Lock()


class KernelError(Exception):
    pass


class Traffic(NamedTuple):
    """One array's part in one launch. Only a traced build counts the last two."""

    size: int
    bytes: int
    sector_bytes: int


class Launch(NamedTuple):
    kernel: str
    blocks: int
    arrays: list[Traffic]


class EmulatedDevice:
    def __init__(self, mode="plain", skipped_barrier=-1):
        library = library_for(mode)
        self._library, self._numbers = ctypes.CDLL(library), {k: i for i, k in enumerate(KERNELS)}
        self._library.launch.restype = ctypes.c_char_p
        self._seed, self._skipped_barrier = 0, skipped_barrier
        self.identity, self.number = f"emulator {library.name}", 0
        # As an index, garbage could crash a racing kernel before its race is seen.
        self._unset = 0 if mode == "traced" else GARBAGE
        self.largest_allocation, self.releases = 1 << 40, 0
        self.launches, self.uploads, self.downloads, self.waits = [], [], [], 0

    @property
    def kernels_run(self):
        return {launch.kernel.partition("<")[0] for launch in self.launches}

    @contextmanager
    def installed(self, trusted=True):
        """Makes this the GPU that samedist finds. A trusted one skips the check against NumPy."""
        if trusted:
            trust.PROBLEMS[self] = ""
        real, status = probe.gpu_status, probe.GpuStatus(True, self, facts={"GPU": "emulator"})
        probe.gpu_status = lambda: status
        try:
            yield self
        finally:
            probe.gpu_status = real

    def empty(self, shape, dtype):
        memory = np.empty(shape, dtype)
        if memory.nbytes > self.largest_allocation:
            raise MemoryError("out of emulated device memory")
        memory.reshape(-1).view(np.uint8)[:] = self._unset
        return EmulatedArray(memory)

    def full(self, shape, value, dtype):
        array = self.empty(shape, dtype)
        array.memory[...] = value
        return array

    def upload(self, array):
        self.uploads.append(array.nbytes)
        return self.full(array.shape, array, array.dtype)

    def download(self, array):
        self.downloads.append(array.memory.nbytes)
        self.synchronize()
        return array.memory.copy()

    def adopt(self, array):
        self.synchronize()
        return array

    @contextmanager
    def stream(self):
        yield
        self.synchronize()

    lasting = stream

    def synchronize(self):
        self.waits += 1

    def release(self):
        self.releases += 1

    def free_bytes(self):
        return 80 << 30

    def launch(self, kernel, blocks, threads, shared, *arguments):
        number = self._numbers[kernel]
        self._check(kernel, number, arguments)
        assert all(type(size) is int for size in (blocks, threads, shared))
        arrays = [argument.memory for argument in arguments if isinstance(argument, EmulatedArray)]
        buffers = np.zeros((len(arrays), 4), np.uint64)
        buffers[:, :2] = [(low, high - low) for low, high in map(byte_bounds, arrays)]
        words = np.array(
            [a if type(a) is int else a.memory.ctypes.data for a in arguments], np.int64
        )
        with _ONE_LAUNCH_AT_A_TIME:
            self._seed += 1
            failure = self._library.launch(
                self._library[f"entry_{number}"],
                ctypes.c_void_p(words.ctypes.data),
                ctypes.c_void_p(buffers.ctypes.data),
                len(arrays),
                *map(ctypes.c_size_t, (blocks, threads, shared)),
                self._seed,
                self._skipped_barrier,
            )
        if failure:
            raise KernelError(f"{kernel}: {failure.decode()}")
        self.launches.append(
            Launch(kernel, blocks, [Traffic(*row[1:]) for row in buffers.tolist()])
        )

    def _check(self, kernel, number, arguments):
        signature = self._library[f"signature_{number}"]
        signature.restype = ctypes.c_char_p
        name, letters = kernel.partition("<")[0], signature().decode()
        if len(letters) != len(arguments):
            raise KernelError(f"{kernel} takes {len(letters)} arguments, not {len(arguments)}")
        for i, (letter, argument) in enumerate(zip(letters, arguments, strict=True)):
            if letter == "i":
                fits = type(argument) is int
            else:
                # This one kernel adds to byte weights through the words that hold them.
                types = ARRAY_TYPES["w" if name == "draw_with_replacement" else letter]
                fits = isinstance(argument, EmulatedArray) and argument.dtype.name in types
                fits = fits and (argument.memory.flags.c_contiguous or (i == 0 and name in STRIDED))
            if not fits:
                raise KernelError(f"{kernel}: argument {i} does not fit its parameter ({letter})")
