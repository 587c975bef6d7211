"""The means to trust kernels without a GPU: NVRTC, the sanitizer and the race detector."""

import subprocess
import sys
from importlib import metadata

import numpy as np
import pytest

from devtools.emulator.build import sanitizer_environment
from devtools.emulator.device import KernelError
from devtools.nvrtc import compile_kernels, value_loop
from samedist.count import choose_backend
from samedist.count.cuda.source import kernel_names, module_source
from samedist.count.gpu_selftest import all_cases
from tests.conftest import emulated
from tests.helpers import ENVIRONMENT, ROOT, assert_close, require

NVRTC_PACKAGES = ("cuda-bindings", "nvidia-cuda-nvrtc")
BARRIERS = range(module_source().count("__syncthreads();"))
LAUNCH_FAULTY = """
import sys
from devtools.emulator.device import EmulatedDevice
device = EmulatedDevice("sanitized")
device.launch(sys.argv[1], 1, 32, 128, device.full((32,), 0, "uint32"))
"""


def every_kernel(device):
    backend, _ = choose_backend(device, 1)
    return {
        f"{case.name}: {name}": np.where(np.isnan(values), None, values).tolist()
        for case in all_cases()
        for name, values in case.run(backend).items()
    }


@pytest.fixture
def nvrtc():
    installed = all(list(metadata.distributions(name=name)) for name in NVRTC_PACKAGES)
    require(installed, f"NVRTC needs {' and '.join(NVRTC_PACKAGES)}")


@pytest.mark.parametrize(
    "architecture", [pytest.param("sm_80", marks=pytest.mark.exhaustive), "sm_90"]
)
def test_nvrtc_compiles_every_kernel_without_spills(architecture, nvrtc):
    usage = compile_kernels(architecture)
    assert set(usage) == set(kernel_names())
    assert usage["sum_stretches"].widest_load == 16
    assert not {
        name: used for name, used in usage.items() if used.spilled_bytes or used.stack_bytes
    }


@pytest.mark.parametrize("kernel", ["histogram<float>", "histogram<double>"])
def test_binning_uses_few_instructions_and_none_on_float64(kernel, nvrtc):
    loop = value_loop(compile_kernels("sm_90")[kernel].ptx)
    assert (loop.float64, loop.global_loads) == (0, 1)
    assert 0 < loop.search_step < 12 and loop.outside_search < 45


def test_the_host_lists_every_kernel():
    listed = {name.partition("<")[0] for name in kernel_names()}
    assert len(listed) == module_source().count("__global__")


def test_no_kernel_has_a_data_race(small_tiles):
    with emulated("traced") as device:
        assert_close(every_kernel("gpu"), every_kernel("cpu"))
    assert {launch.kernel for launch in device.launches} == set(kernel_names())


def sanitized(*arguments):
    environment = {**sanitizer_environment(), "PYTHONPATH": ENVIRONMENT["PYTHONPATH"]}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_the_sanitizer_passes_every_kernel(emulator):
    done = sanitized("-m", "tests.workload", "emulator")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(f"{len(kernel_names())} kernels ran")


@pytest.mark.parametrize(
    ("kernel", "report"),
    [("write_past_the_array", "heap-buffer-overflow"), ("write_past_shared_memory", "poison")],
)
def test_the_sanitizer_fails_a_kernel_that_goes_out_of_bounds(kernel, report, emulator):
    done = sanitized("-c", LAUNCH_FAULTY, kernel)
    assert done.returncode and "AddressSanitizer" in done.stderr and report in done.stderr


def test_shuffled_threads_expose_a_missing_barrier(emulator):
    out = emulator.full((64,), 0, np.uint32)
    emulator.launch("read_without_barrier", 1, 64, 256, out)
    assert 0 < (emulator.download(out) == 1).sum() < 64


@pytest.mark.exhaustive(sample=3)
@pytest.mark.parametrize("barrier", BARRIERS)
def test_the_race_detector_misses_no_removed_barrier(barrier, small_tiles):
    with emulated("traced", barrier), pytest.raises(KernelError, match="data race"):
        every_kernel("gpu")


def test_the_race_detector_fails_a_missing_atomic():
    with emulated("traced") as device, pytest.raises(KernelError, match="race in global memory"):
        device.launch("count_without_atomic", 2, 32, 0, device.full((1,), 0, np.uint32))


def test_the_emulator_checks_arguments(emulator):
    counts = emulator.full((1, 4), 0, np.uint32)
    for arguments in (
        (counts, 1),
        (counts, 1, 4.0),
        (counts.astype(np.int64), 1, 4),
        (counts[:, ::2], 1, 2),
    ):
        with pytest.raises(KernelError, match="argument"):
            emulator.launch("cumulative_sums", 1, 32, 0, *arguments)
