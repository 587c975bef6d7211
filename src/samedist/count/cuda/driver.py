"""What the NVIDIA driver says of itself and its GPUs. Asking CuPy would cost its import."""

import ctypes
import os
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

_CAPABILITY_MAJOR = 75
_CAPABILITY_MINOR = 76
_BUILD = Path("/proc/driver/nvidia/version")


class Driver(NamedTuple):
    version: int  # of CUDA, as 12040 for 12.4; 0 without a driver
    capabilities: tuple[int, ...]  # of each GPU, as 70 for sm_70
    build: str = ""  # where Linux tells it


@cache
def find_driver() -> Driver:
    try:
        cuda = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Driver(0, ())

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        getattr(cuda, function)(ctypes.byref(answer), *arguments)
        return answer.value

    count = ask("cuDeviceGetCount") if cuda.cuInit(0) == 0 else 0
    capabilities = tuple(
        10 * ask("cuDeviceGetAttribute", _CAPABILITY_MAJOR, gpu)
        + ask("cuDeviceGetAttribute", _CAPABILITY_MINOR, gpu)
        for gpu in (ask("cuDeviceGet", ordinal) for ordinal in range(count))
    )
    build = _BUILD.read_text("latin-1") if os.access(_BUILD, os.R_OK) else ""
    return Driver(ask("cuDriverGetVersion"), capabilities, build)


def dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"
