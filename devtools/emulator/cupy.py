"""A stand-in for CuPy that sends launches to the emulator.

It models what the product leans on: a current device and stream for each thread, a pool with a
limit, and an error that sticks. It shows that our code keeps to that model, not how CuPy acts.
"""

import sys
import threading
import time
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import numpy as np
import pytest

from devtools.emulator.array import EmulatedArray
from samedist.count.cuda import probe
from samedist.count.cuda.driver import Driver

TOTAL_BYTES = 1 << 36
REAL_STATUS = probe.gpu_status


class CUDARuntimeError(RuntimeError):
    pass


class Pool:
    def __init__(self):
        self.limit = self.used = self.cached = 0

    def malloc(self, size):
        self.cached += size  # as it will be, once the array is dropped

    def get_limit(self):
        return self.limit

    def used_bytes(self):
        return self.used

    def free_bytes(self):
        return self.cached

    def total_bytes(self):
        return self.used + self.cached

    def free_all_blocks(self):
        self.cached = 0


class _Thread(threading.local):
    device, stream, allocator = 0, None, None


class StandInCupy:
    __version__, __spec__ = "14.2.0", ModuleSpec("cupy", None)
    linalg = np.linalg

    def __init__(self, emulator):
        self.emulator, self.thread, self.pool = emulator, _Thread(), Pool()
        self.allocator, self.free, self.unpooled = self.pool.malloc, TOTAL_BYTES, 0
        self.uuid, self.opened, self.unfinished = b"card", set(), set()
        self.launches_left = float("inf")
        self.ndarray, self.cuda = _array_type(self), _cuda(self)

    @contextmanager
    def installed(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, "cupy", self)
            patch.setattr(probe, "find_driver", lambda: Driver(13000, (90, 90)))
            patch.setattr(probe, "gpu_status", REAL_STATUS)
            yield self

    def call(self):
        """Any call to CUDA opens the thread's current GPU, and meets an earlier error."""
        self.opened.add(self.thread.device)
        if self.launches_left < 0:
            raise CUDARuntimeError("cudaErrorIllegalAddress: an illegal memory\naccess")

    def __getattr__(self, name):
        return self._on_device(np.array if name == "asarray" else getattr(np, name))

    def _on_device(self, function):
        def on_device(*arguments, **options):
            self.call()
            array = function(*arguments, **options).view(self.ndarray)
            self.cuda.get_allocator()(array.nbytes)
            return array

        return on_device

    @property
    def random(self):
        def default_rng(seed):
            generator = np.random.default_rng(seed)
            return SimpleNamespace(
                random=self._on_device(generator.random),
                standard_normal=self._on_device(generator.standard_normal),
            )

        return SimpleNamespace(default_rng=default_rng)

    def from_dlpack(self, array):
        raise NotImplementedError("CuPy does not support this type.")

    def get_default_memory_pool(self):
        return self.pool

    def RawModule(self, **_):
        def kernel(name):
            def launch(grid, block, arguments, shared_mem):
                self.launches_left -= 1
                self.call()
                given = [
                    EmulatedArray(np.asarray(a)) if type(a) is self.ndarray else a
                    for a in arguments
                ]
                self.emulator.launch(name, *grid, *block, shared_mem, *given)

            return launch

        return SimpleNamespace(get_function=kernel)


def _array_type(cupy):
    class Array(np.ndarray):
        def __array_finalize__(self, parent):
            self.home = getattr(parent, "home", cupy.thread.device)

        def __dlpack_device__(self):
            return 2, self.home

        def __setitem__(self, index, value):
            cupy.unfinished.add(cupy.thread.stream)
            super().__setitem__(index, value)

        def get(self):
            cupy.call()
            return np.array(self)

        def set(self, array):
            self[...] = array

    return Array


def _cuda(cupy):
    thread = cupy.thread

    class Device:
        def __init__(self, number=None):
            self.id = thread.device if number is None else number

        def use(self):
            thread.device = self.id
            cupy.opened.add(self.id)

        def synchronize(self):
            cupy.call()

        @property
        def mem_info(self):
            cupy.call()
            return cupy.free, TOTAL_BYTES

    class Stream:
        def __enter__(self):
            self._before, thread.stream = thread.stream, self
            return self

        def __exit__(self, *_):
            thread.stream = self._before

        def synchronize(self):
            cupy.call()
            cupy.unfinished.discard(self)

    class Event(Stream):
        def record(self):
            self.milliseconds = 1000 * time.perf_counter()

    @contextmanager
    def using_allocator(allocator):
        before, thread.allocator = thread.allocator, allocator
        try:
            yield
        finally:
            thread.allocator = before

    def memory(size):
        if size > cupy.free:
            raise CUDARuntimeError("cudaErrorMemoryAllocation: out of memory")
        cupy.unpooled += size

    return SimpleNamespace(
        Device=Device,
        Stream=Stream,
        Event=Event,
        Memory=memory,
        MemoryPointer=lambda memory, offset: None,
        MemoryPool=Pool,
        using_allocator=using_allocator,
        get_allocator=lambda: thread.allocator or cupy.allocator,
        set_allocator=lambda allocator: setattr(cupy, "allocator", allocator or memory),
        get_current_stream=lambda: thread.stream or Stream(),
        get_elapsed_time=lambda start, end: end.milliseconds - start.milliseconds,
        alloc_pinned_memory=bytearray,
        nvrtc=SimpleNamespace(getVersion=lambda: (13, 0)),
        runtime=SimpleNamespace(
            CUDARuntimeError=CUDARuntimeError,
            getDeviceProperties=lambda _: {
                "name": b"stand-in",
                "uuid": cupy.uuid,
                "totalGlobalMem": TOTAL_BYTES,
            },
            runtimeGetVersion=lambda: 13000,
        ),
    )
