"""Says what device is there, and checks it against NumPy."""

import platform
from collections.abc import Iterator
from importlib import metadata

from samedist.cli.streams import print_lines
from samedist.core.version import __version__
from samedist.count import trust
from samedist.count.cuda import probe
from samedist.count.cuda.installing import installed_cupy


def run_doctor() -> int:
    """Print the diagnosis, and return the exit status: 1 if samedist will not use a present GPU."""
    status = probe.gpu_status()
    print_lines(*(f"{name:<14}{value}" for name, value in _versions(status)), "")
    problem = status.problem
    if status.device:
        print_lines("The GPU against NumPy, largest difference:")
        differences, problem = trust.check(status.device)
        for found in differences:
            outcome = "ok" if found.agrees else f"WRONG: {found.output}"
            print_lines(f"  {found.case:<32}{found.size:<10.1e}{outcome}")
    print_lines(
        f"samedist will run on NumPy: {problem}" if problem else "samedist will run on the GPU."
    )
    if not status.present:
        print_lines("With an NVIDIA GPU and its driver, run this again to see what to install.")
    return int(status.present and bool(problem))


def _versions(status: probe.GpuStatus) -> Iterator[tuple[str, str]]:
    yield "samedist", __version__
    yield "Python", platform.python_version()
    for name, package in {"NumPy": "numpy", "PyArrow": "pyarrow", "Dask": "distributed"}.items():
        yield name, next((d.version for d in metadata.distributions(name=package)), "not installed")
    builds = [f"{version} ({package})" for package, version in installed_cupy().items()]
    yield "CuPy", ", ".join(builds) or "not installed"
    yield from ({"GPU": "none usable", "Driver": "none"} | status.facts).items()
