"""Bulk primitives over segments, twice: with NumPy, and with our CUDA kernels.

The CUDA side is imported only once there is a GPU, so that a run without one starts sooner.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from samedist.code.grids.blocks import Block
from samedist.code.grids.gathering import Gathering
from samedist.code.grids.sorted_columns import DeviceColumns
from samedist.core.arrays import Array, DeviceArray
from samedist.core.compiled import LEAST_MEMORY
from samedist.core.device import Device
from samedist.core.errors import InputError
from samedist.count.base import Backend
from samedist.count.cpu.backend import CpuBackend
from samedist.count.cuda import probe

if TYPE_CHECKING:
    from samedist.count.cuda.backend import CudaBackend


def usable_device() -> Device:
    """Return the calling thread's current GPU, once it has passed the self-test."""
    return _for_arrays(_trusted_status())


def present_device() -> Device:
    """Return that GPU untested, to view or download arrays, which runs none of our kernels."""
    return _for_arrays(probe.gpu_status())


def runs_on_gpu(device: str) -> bool:
    return device != "cpu" and _trusted_status().device is not None


def gpu_backend(device: Device) -> "CudaBackend":
    from samedist.count.cuda.backend import CudaBackend

    return CudaBackend(device)


def sort_on_gpu(table: DeviceArray) -> DeviceColumns | None:
    from samedist.count.cuda.device_columns import sort_if_it_fits

    return sort_if_it_fits(gpu_backend(usable_device()).gpu, table)


def line_sorter() -> Callable[[Array | DeviceArray], DeviceColumns]:
    """Return a function that any thread may call to sort [column, row] on this thread's GPU."""
    from samedist.count.cuda.device_columns import CudaColumns

    return partial(CudaColumns.of_lines, gpu_backend(usable_device()).gpu)


def choose_backend(
    device: str, threads: int, memory: int = LEAST_MEMORY
) -> tuple[Backend, list[str]]:
    """Return the backend for `--device`, and what to tell the user about the choice."""
    cpu = CpuBackend(threads, may_compile=memory >= LEAST_MEMORY)
    if device == "cpu":
        return cpu, []
    status = _trusted_status()
    if status.device:
        return gpu_backend(status.device), []
    if device == "gpu":
        raise InputError(f"--device gpu cannot be used: {status.problem}")
    messages = [f"A GPU is present but unusable, so NumPy ran instead: {status.problem}"]
    return cpu, messages if status.present else []


def gather_on_host(backend: Backend, block: Block, gathering: Gathering) -> Block:
    """Gather where a block lies, and bring the new one to the host."""
    if backend.name != "cpu" and not block.on_gpu:
        backend = CpuBackend(threads=1, may_compile=False)
    gathered = backend.gather(block, gathering)
    return replace(gathered, source=backend.to_host(gathered.source))


def _trusted_status() -> probe.GpuStatus:
    status = probe.gpu_status()
    if not status.device:
        return status
    from samedist.count import trust

    if problem := trust.problem_with(status.device):
        return replace(status, device=None, problem=f"{problem} For details, run: samedist doctor")
    return status


def _for_arrays(status: probe.GpuStatus) -> Device:
    if not status.device:
        raise InputError(f"An array is on the GPU, but {status.problem}")
    return status.device
