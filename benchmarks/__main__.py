"""Prints the chosen benchmarks as Markdown. With no argument, those of speed."""

import platform
import sys
from importlib import import_module, metadata

import psutil

from devtools.dry_run import DRY_RUN
from samedist.core.compiled import Loop, has_numba
from samedist.count.cuda import probe
from samedist.options.settings import Settings

SPEED = (
    "cpu",
    "references",
    "files",
    "public",
    "resampling",
    "scaling",
    "grouping",
    "kinds",
    "search",
    "cold",
    "host",
    "gpu",
)
OTHERS = (
    "kernels",
    "memory",
    "rules",
    "calibration",
    "decisions",
    "releases",
    "good_enough",
    "copies",
    "entities",
    "series",
    "subgroups",
    "related",
    "lahman",
    "audit",
    "audit_calibration",
)


def machine():
    try:
        with open("/proc/cpuinfo") as file:
            processor = (
                next(line for line in file if "model name" in line).partition(":")[2].strip()
            )
    except (OSError, StopIteration):
        processor = platform.processor()
    names = (
        "NumPy",
        "Numba",
        "SciPy",
        "PyArrow",
        "SDMetrics",
        "scikit-learn",
        "xgboost-cpu",
        "statsmodels",
        "cupy-cuda13x",
        "cupy-cuda12x",
        "torch",
    )
    versions = [
        f"{name} {found.version}" for name in names for found in metadata.distributions(name=name)
    ]
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{processor}, {Settings().threads} cores, {memory:.0f} GiB; "
        f"GPU: {probe.gpu_status().facts.get('GPU', 'none')}; "
        f"Python {platform.python_version()}, {', '.join(versions)}."
    )


if __name__ == "__main__":
    chosen = SPEED + OTHERS if sys.argv[1:] == ["all"] else sys.argv[1:] or SPEED
    if set(chosen) - {*SPEED, *OTHERS}:
        sys.exit(f"Choose among: all, {', '.join(SPEED + OTHERS)}")
    print(f"{machine()}\n")
    if DRY_RUN:
        print("This is a dry run on tiny workloads. Its figures mean nothing.\n")
    # Times are warm: as in a process that has worked long enough to compile. `cold` has the rest.
    Loop.pays = lambda *_: has_numba()
    for name in chosen:
        print(f"## {name}\n", flush=True)
        import_module(f"benchmarks.{name}").main()
