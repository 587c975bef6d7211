import importlib.util
import os
import shutil
import sys
import zlib
from collections import defaultdict
from contextlib import contextmanager

import numpy as np
import pytest

from devtools.emulator.cupy import StandInCupy
from devtools.emulator.device import EmulatedDevice
from samedist.core.compiled import Loop
from samedist.count.cuda import backend, probe
from samedist.count.gpu_selftest.tunings import SMALL_TILES
from samedist.options.settings import Settings
from tests.helpers import ENVIRONMENT, require

MOST_WORKERS = 8
DEVICES = [
    "numpy",
    "compiled",
    pytest.param("emulator", marks=pytest.mark.emulator),
    pytest.param("emulator-small", marks=pytest.mark.emulator),
    pytest.param("gpu", marks=pytest.mark.gpu),
    pytest.param("gpu-small", marks=pytest.mark.gpu),
]


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="run every case of the slow sweeps")
    parser.addoption("--refresh-docs", action="store_true", help="rewrite the docs' stale output")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    def deselect(unwanted):
        config.hook.pytest_deselected(items=[item for item in items if item in unwanted])
        items[:] = [item for item in items if item not in unwanted]

    if not probe.gpu_status().device and not os.environ.get("SAMEDIST_REQUIRE_GPU"):
        deselect({item for item in items if item.get_closest_marker("gpu")})
    if not config.getoption("--exhaustive"):
        deselect(set(_beyond_the_samples(items)))


def _beyond_the_samples(items):
    """Yield the cases of each sweep but for its sample, which is the same in every run."""
    sweeps = defaultdict(list)
    for item in items:
        if marker := item.get_closest_marker("exhaustive"):
            sweeps[item.function, marker.kwargs.get("sample", 0)].append(item)
    for (_, sample), cases in sweeps.items():
        # Unlike every n-th case, these do not fall in step with one of the parameters.
        yield from sorted(cases, key=lambda case: zlib.crc32(case.name.encode()))[sample:]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return min(Settings().threads, MOST_WORKERS)


def pytest_report_header(config):
    sweeps = "all cases" if config.getoption("--exhaustive") else "samples; --exhaustive runs all"
    return [f"GPU tests: {probe.gpu_status().problem or 'on'}", f"Slow sweeps: {sweeps}"]


@pytest.fixture
def exhaustive(request):
    """Whether a test that sweeps in a loop should try every case."""
    return request.config.getoption("--exhaustive")


@pytest.fixture(autouse=True)
def plain_loops(monkeypatch):
    """So that what a test runs does not depend on the work of earlier ones."""
    monkeypatch.setattr(Loop, "pays", lambda *_: False)


@pytest.fixture
def compiled_loops(plain_loops, monkeypatch):
    require(importlib.util.find_spec("numba"), "Numba is not installed")
    monkeypatch.setattr(Loop, "pays", lambda *_: True)


@pytest.fixture(params=["plain_loops", "compiled_loops"])
def loops(request):
    """One test body serves both spellings of each loop."""
    request.getfixturevalue(request.param)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """So that no test, nor a process that it starts, writes to the user's cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        for environment in (os.environ, ENVIRONMENT):
            patch.setitem(environment, "XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp()))
        yield


@contextmanager
def emulated(*arguments):
    require(sys.platform == "linux" and shutil.which("g++"), "the emulator needs Linux and g++")
    with EmulatedDevice(*arguments).installed() as device:
        yield device


@pytest.fixture
def emulator():
    with emulated() as device:
        yield device


@pytest.fixture
def cupy(emulator):
    """The product's own device code, over a stand-in for CuPy."""
    with StandInCupy(emulator).installed() as stand_in:
        yield stand_in


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(backend, "TUNING", SMALL_TILES)


def _device(request):
    if request.param.endswith("small"):
        request.getfixturevalue("small_tiles")
    if request.param.startswith("emulator"):
        request.getfixturevalue("emulator")
    if request.param == "compiled":
        request.getfixturevalue("compiled_loops")
    return "cpu" if request.param in ("numpy", "compiled") else "gpu"


@pytest.fixture(params=DEVICES)
def device(request):
    """The value for `device=`: one test body serves NumPy, Numba, the emulator and a GPU."""
    return _device(request)


@pytest.fixture(params=DEVICES[2:])
def gpu(request):
    """The emulated or real device behind `device="gpu"`."""
    _device(request)
    return probe.gpu_status().device


@pytest.fixture
def random():
    return np.random.default_rng(20240607)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
