"""The device, by CuPy. Tests put an emulator in its place."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from queue import LifoQueue
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from samedist.core.arrays import Array, DeviceArray
from samedist.core.errors import InputError
from samedist.count.cuda.source import OPTIONS, kernel_names, module_source

STREAMS = 4
# CuPy stages each upload in a pinned buffer, rounded up to a power of two.
UPLOAD_BYTES = 1 << 25


class CupyDevice:
    def __init__(self, cupy: Any, identity: str) -> None:
        self.identity = identity
        self._library = cupy
        self._device = cupy.cuda.Device()
        self.number = self._device.id
        self._module = cupy.RawModule(
            code=module_source(), options=OPTIONS, name_expressions=kernel_names()
        )
        self._kernels = {name: self._module.get_function(name) for name in kernel_names()}
        # CuPy's own kernels need CUDA's headers. Failing here lets `auto` fall back and say why.
        self.download(self.full((1,), 1.0, np.float64).astype(np.float32))
        # These streams wait for the default one, where users' own work usually runs.
        self._streams: LifoQueue[Any] = LifoQueue()
        for _ in range(STREAMS):
            self._streams.put(cupy.cuda.Stream())

    def _cupy(self) -> Any:
        """Return CuPy, with this GPU current on the calling thread.

        The user's thread has it already. Ours start on GPU 0, and going back would open that one.
        """
        self._device.use()
        return self._library

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        return self._cupy().empty(shape, dtype)

    def full(self, shape: tuple[int, ...], value: float, dtype: DTypeLike) -> DeviceArray:
        return self._cupy().full(shape, value, dtype)

    def upload(self, array: Array) -> DeviceArray:
        cupy = self._cupy()
        flat = np.ascontiguousarray(array).reshape(-1)
        if flat.nbytes <= UPLOAD_BYTES:
            return cupy.asarray(flat).reshape(array.shape)
        out = cupy.empty(flat.shape, flat.dtype)
        step = UPLOAD_BYTES // flat.itemsize
        for start in range(0, len(flat), step):
            out[start : start + step] = cupy.asarray(flat[start : start + step])
        return out.reshape(array.shape)

    def download(self, array: DeviceArray) -> Array:
        self._device.use()
        return array.get()

    def adopt(self, array: Any) -> DeviceArray:
        cupy = self._cupy()
        home = array.__dlpack_device__()[1]
        if home != self._device.id:
            raise InputError(
                f"An array is on GPU {home}, but the current one is GPU {self._device.id}. "
                f"Call samedist inside `with cupy.cuda.Device({home}):`."
            )
        try:
            view = array if isinstance(array, cupy.ndarray) else cupy.from_dlpack(array)
        except (BufferError, NotImplementedError, TypeError) as error:
            raise InputError(f"CuPy cannot view this array: {error}") from None
        self.synchronize()
        return view

    def launch(self, kernel: str, blocks: int, threads: int, shared: int, *args: Any) -> None:
        self._device.use()
        self._kernels[kernel]((blocks,), (threads,), args, shared_mem=shared)

    @contextmanager
    def stream(self) -> Iterator[None]:
        self._device.use()
        stream = self._streams.get()
        try:
            with stream:
                try:
                    yield
                finally:
                    stream.synchronize()
        finally:
            self._streams.put(stream)

    @contextmanager
    def lasting(self) -> Iterator[None]:
        # In the pool, a small array that lasts can pin the entire block that it was cut from.
        # A limit on the pool bounds that loss, and must be kept to.
        cuda = self._cupy().cuda
        pool = self._pool()
        is_unbounded = pool is not None and not pool.get_limit()

        def unpooled(size: int) -> Any:
            try:
                return cuda.MemoryPointer(cuda.Memory(size), 0)
            except cuda.runtime.CUDARuntimeError:
                return pool.malloc(size)  # which makes room, or raises MemoryError

        with cuda.using_allocator(unpooled) if is_unbounded else nullcontext():
            yield
        self.synchronize()

    def synchronize(self) -> None:
        self._cupy().cuda.get_current_stream().synchronize()

    def free_bytes(self) -> int:
        pool = self._pool()
        free, total = self._device.mem_info
        if pool is None:
            # The driver counts all of another pool, such as RMM's, as taken. Only running out
            # shows what is left of it, and then batches shrink.
            return total
        allowed = pool.get_limit() - pool.used_bytes() if pool.get_limit() else total
        return max(0, min(free + pool.free_bytes(), allowed))

    def release(self) -> None:
        if (pool := self._pool()) is not None:
            pool.free_all_blocks()

    def _pool(self) -> Any:
        """Return the CuPy pool that arrays come from, or None if they come from elsewhere."""
        cuda = self._cupy().cuda
        owner = getattr(cuda.get_allocator(), "__self__", None)
        return owner if isinstance(owner, cuda.MemoryPool) else None
