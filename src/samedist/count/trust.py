"""A GPU is used only once it has agreed with NumPy on every case of the self-test."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from samedist.core.arrays import TOLERANCE, Array
from samedist.core.device import Device
from samedist.core.errors import one_line
from samedist.core.version import __version__
from samedist.count.cpu.backend import CpuBackend
from samedist.count.cuda.backend import CudaBackend
from samedist.count.cuda.source import OPTIONS, module_source
from samedist.count.gpu_selftest import all_cases
from samedist.count.gpu_selftest.tunings import TUNINGS

# What this process knows of each device: why it is not trusted, or "".
PROBLEMS: WeakKeyDictionary[Device, str] = WeakKeyDictionary()
_ONE_CHECK_AT_A_TIME = threading.RLock()


class Difference(NamedTuple):
    """The largest difference between the GPU's outputs and NumPy's, in one case."""

    size: float
    case: str
    output: str

    @property
    def agrees(self) -> bool:
        return self.size <= TOLERANCE


class SelfTestResult(NamedTuple):
    differences: list[Difference]  # of the cases that ended
    problem: str


def problem_with(device: Device) -> str:
    """Return why the device must not be used, or "". It is tested unless it has been before."""
    with _ONE_CHECK_AT_A_TIME:
        if device in PROBLEMS:
            return PROBLEMS[device]
        with suppress(OSError, RuntimeError):  # a user may have no home folder
            if _pass_file(device).is_file():
                return PROBLEMS.setdefault(device, "")
        return check(device).problem


def check(device: Device) -> SelfTestResult:
    """Run the self-test afresh. Its result replaces any earlier one."""
    differences: list[Difference] = []
    with _ONE_CHECK_AT_A_TIME:
        try:
            differences.extend(_differences(device))
        except MemoryError:  # which says nothing about the next run
            return SelfTestResult(differences, "it has too little free memory to be checked.")
        except Exception as error:
            problem = f"its check against NumPy failed ({one_line(error)})."
        else:
            wrong = [f"{d.output} in '{d.case}'" for d in differences if not d.agrees]
            problem = f"its results differ from NumPy's ({wrong[0]})." if wrong else ""
        _remember(device, problem)
    return SelfTestResult(differences, problem)


def _differences(device: Device) -> Iterator[Difference]:
    with closing(CudaBackend(device)):
        for case in all_cases():
            expected = case.run(CpuBackend(threads=1, may_compile=False))
            runs = [case.run(CudaBackend(device, tuning)) for tuning in TUNINGS]
            yield max(
                Difference(largest_difference(found[name], values), case.name, name)
                for found in runs
                for name, values in expected.items()
            )


def largest_difference(found: Array, expected: Array) -> float:
    """Return the largest difference: relative above 1, and infinite if only one side is finite."""
    if found.shape != expected.shape:
        return np.inf
    differs = (found != expected) & ~(np.isnan(found) & np.isnan(expected))
    ours = found[differs].astype(np.float64)
    theirs = expected[differs]
    with np.errstate(all="ignore"):
        gaps = np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1)
    return float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0))


def _remember(device: Device, problem: str) -> None:
    PROBLEMS[device] = problem
    with suppress(OSError, RuntimeError):  # then the next process checks again
        file = _pass_file(device)
        if problem:
            file.unlink()
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()


def _pass_file(device: Device) -> Path:
    """Return the path that records a pass. Its name hashes all that the results depend on."""
    checked = repr((device.identity, __version__, OPTIONS, module_source()))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "samedist" / f"gpu-passed-{hashlib.sha256(checked.encode()).hexdigest()[:32]}"
