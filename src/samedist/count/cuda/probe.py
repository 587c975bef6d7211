"""Finds out whether a GPU can run the kernels and, if not, what is missing."""

import threading
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from numpy.lib import NumpyVersion

from samedist.core.device import Device
from samedist.count.cuda.device import CupyDevice
from samedist.count.cuda.driver import Driver, dotted, find_driver
from samedist.count.cuda.installing import OLDEST_CUPY, OLDEST_GPU, advice

# A Dask worker's threads must share one device, and so its streams and its check.
_ONE_START_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class GpuStatus:
    present: bool
    device: Device | None = None
    problem: str = ""
    facts: dict[str, str] = field(default_factory=dict)


def gpu_status() -> GpuStatus:
    driver = find_driver()
    if not driver.version:
        return GpuStatus(False, problem="no NVIDIA driver was found.")
    facts = {"Driver": f"CUDA {dotted(driver.version)}"}
    if not driver.capabilities:
        return GpuStatus(False, problem="the NVIDIA driver sees no GPU.", facts=facts)
    if max(driver.capabilities) < OLDEST_GPU[12]:
        return GpuStatus(True, problem="the GPU is too old for CUDA 12.", facts=facts)
    if driver.version < 12000:
        return GpuStatus(True, problem="the driver is older than CUDA 12. Update it.", facts=facts)
    try:
        import cupy

        if NumpyVersion(cupy.__version__) >= OLDEST_CUPY:
            with _ONE_START_AT_A_TIME:
                return _start(cupy, cupy.cuda.Device().id, driver)
        problem = f"CuPy {cupy.__version__} is too old. {advice(driver)}"
    except Exception as error:  # CuPy's failures to load or compile share no base class.
        problem = _explained(error, driver)
    return GpuStatus(True, problem=problem, facts=facts)


def _explained(error: Exception, driver: Driver) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
        return f"CuPy is not installed. {advice(driver)}"
    cause = " ".join(str(error).split())[:300]
    if isinstance(error, MemoryError) or "out of memory" in cause:
        return "its memory is full."
    return f"CuPy cannot run the kernels ({cause}). {advice(driver)}"


@cache
def _start(cupy: Any, device_id: int, driver: Driver) -> GpuStatus:
    properties = cupy.cuda.runtime.getDeviceProperties(device_id)
    facts = {
        "GPU": f"{properties['name'].decode()}, {properties['totalGlobalMem'] / 2**30:.0f} GiB",
        "Driver": f"CUDA {dotted(driver.version)}",
        "CUDA runtime": dotted(cupy.cuda.runtime.runtimeGetVersion()),
        "NVRTC": ".".join(map(str, cupy.cuda.nvrtc.getVersion())),
    }
    # CuPy reads the 16 bytes of the UUID as a C string, and so may run past them.
    identity = repr((properties["uuid"][:16], facts, driver.build, cupy.__version__))
    return GpuStatus(True, CupyDevice(cupy, identity), facts=facts)
