"""All that samedist asks of a GPU."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

from numpy.typing import DTypeLike

from samedist.core.arrays import Array, DeviceArray


class Device(Protocol):
    """A GPU, or a stand-in for one. Any thread may call any method."""

    identity: str  # differs between cards, drivers and compilers
    number: int  # as CUDA counts the GPUs

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray: ...

    def full(self, shape: tuple[int, ...], value: float, dtype: DTypeLike) -> DeviceArray: ...

    def upload(self, array: Array) -> DeviceArray:
        """Return a C-ordered copy on the device, without waiting for it."""

    def download(self, array: DeviceArray) -> Array:
        """Wait for this thread's stream, and return a copy on the host."""

    def adopt(self, array: Any) -> DeviceArray:
        """Return a view of a user's DLPack array, safe to read from any stream."""

    def launch(self, kernel: str, blocks: int, threads: int, shared: int, *args: Any) -> None:
        """Launch a kernel on device arrays, and on Python ints that arrive as `long long`."""

    def stream(self) -> AbstractContextManager[Any]:
        """Give this thread a stream. One stream's copies overlap another's kernels."""

    def lasting(self) -> AbstractContextManager[Any]:
        """Allocate arrays that outlive the run. Any stream may read them after it is left."""

    def synchronize(self) -> None: ...

    def free_bytes(self) -> int: ...

    def release(self) -> None:
        """Give the memory that is kept for reuse back to other libraries in the process."""
