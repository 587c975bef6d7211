"""A dry run of the code that only a GPU machine runs, so that no GPU time goes on a typo."""

import os
import re
import subprocess
import sys
import sysconfig
import tomllib

import pytest

import samedist
from devtools.bare_python import bare_python
from samedist.count.cuda import device, probe
from tests import workload
from tests.helpers import ENVIRONMENT, ROOT, assert_close, comparable

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the scripts are for Linux")

SCRIPT = ROOT / "scripts" / "gpu-check"
PACKAGES, STEPS = (
    re.search(rf"^{name}=\((.*)\)$", SCRIPT.read_text(), re.MULTILINE)[1].split()
    for name in ("packages", "steps")
)
SAMPLE = "test_trees or test_device.py or awkward_numbers or full_sizes"
# Like the real tool, it fails on an API error unless told not to report those.
MOCK_SANITIZER = """#!/usr/bin/env bash
api_errors=explicit on_error=0
while [[ $1 == --* ]]; do
  case $1 in
    --report-api-errors) api_errors=$2 ;;
    --error-exitcode) on_error=$2 ;;
    --tool) ;;
    *) exit 255 ;;
  esac
  shift 2
done
echo "========= COMPUTE-SANITIZER"
"""
AGREES = 'echo "The kernels agree with NumPy."'
API_ERROR = '[ $api_errors = no ] || { echo "Program hit CUDA_ERROR_NOT_FOUND"; exit $on_error; }'


@pytest.fixture
def gpu_check(tmp_path):
    """Runs the script, and returns it with each step's verdict."""

    def run(python, *steps, sanitizer='exec "$@"', **variables):
        mock = tmp_path / "compute-sanitizer"
        mock.write_text(MOCK_SANITIZER + sanitizer)
        mock.chmod(0o755)
        environment = {k: v for k, v in ENVIRONMENT.items() if not k.startswith("PYTEST_")} | {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "PYTHON": str(python),
            "SAMEDIST_DRY_RUN": "1",
            "XDG_CACHE_HOME": str(tmp_path),
        }
        command = [SCRIPT, tmp_path, *steps]
        done = subprocess.run(command, env=environment | variables, capture_output=True, text=True)
        summary = (tmp_path / "summary.md").read_text()
        return done, dict(re.findall(r"^## (\S+): (.*) \(\d+ s\)$", summary, re.MULTILINE))

    return run


@pytest.fixture
def python(emulator, tmp_path):
    """It has the packages that the script states and no other, and a stand-in GPU."""
    return bare_python(tmp_path / "python", PACKAGES)


def test_every_step_passes_with_only_the_stated_packages(python, gpu_check, exhaustive):
    done, verdicts = gpu_check(python, PYTEST_ADDOPTS="" if exhaustive else f"-k '{SAMPLE}'")
    assert (done.returncode, verdicts) == (0, dict.fromkeys(STEPS, "passed")), done.stdout
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > (400 if exhaustive else 5)
    assert "not measured" not in done.stdout


@pytest.mark.exhaustive
def test_no_gpu_test_is_lost_with_a_module_that_skips_itself(python, gpu_check, tmp_path):
    def selected(**variables):
        gpu_check(python, "tests", PYTEST_ADDOPTS="--collect-only", **variables)
        return {line for line in (tmp_path / "tests.log").read_text().splitlines() if "::" in line}

    assert selected() == selected(PYTHONPATH=sysconfig.get_path("purelib")) != set()


def test_a_missing_package_or_step_is_named_before_anything_runs(gpu_check, tmp_path):
    python = bare_python(tmp_path / "python", set(PACKAGES) - {"cupy", "scipy"})
    done, verdicts = gpu_check(python)
    assert (done.returncode, verdicts) == (2, {}) and done.stderr.endswith(": cupy scipy\n")
    done, verdicts = gpu_check(python, "test")
    assert (done.returncode, verdicts) == (2, {}) and "no step 'test'" in done.stderr


def test_the_time_limits_add_up_to_under_eight_minutes(gpu_check, tmp_path):
    """No step takes any time here, so each is given all that is left until its deadline."""
    (tmp_path / "timeout").write_text('#!/bin/sh\necho "against NumPy: $1 $2 $3"\n')
    (tmp_path / "timeout").chmod(0o755)
    done, verdicts = gpu_check("true", SAMEDIST_DRY_RUN="")
    given = re.findall(r"--signal=INT --kill-after=(\d+) (\d+)", done.stdout)
    ends = [int(grace) + int(limit) for grace, limit in given]
    assert list(verdicts) == STEPS and len(ends) == len(STEPS)
    assert ends == sorted(set(ends)) and 7 * 60 < ends[-1] < 8 * 60


def test_without_a_gpu_nothing_is_checked(gpu_check):
    done, verdicts = gpu_check("true")
    assert (done.returncode, list(verdicts)) == (2, ["doctor"])


@pytest.mark.parametrize(
    ("sanitizer", "verdict"),
    [
        (f"{AGREES}; {API_ERROR}", "passed"),
        ('echo "========= Error: Device not supported. Please refer to"; exit 1', "skipped"),
        (f'{AGREES}; echo "========= Invalid __global__ write"; exit $on_error', "FAILED"),
        ('echo "its results differ from NumPy\'s"; exit 1', "FAILED"),
        ('echo "========= ERROR SUMMARY: 0 errors"', "FAILED"),
    ],
    ids=["API error", "unsupported device", "bad access", "wrong results", "nothing ran"],
)
def test_what_the_sanitizer_says_decides_its_steps(sanitizer, verdict, gpu_check):
    done, verdicts = gpu_check("true", "memcheck", "racecheck", sanitizer=sanitizer)
    assert [found.startswith(verdict) for found in verdicts.values()] == [True, True], verdicts
    assert done.returncode == (verdict == "FAILED")


def test_the_cupy_seam_runs(cupy, small_tiles, random, monkeypatch):
    monkeypatch.setattr(device, "UPLOAD_BYTES", 1000)
    tables = random.normal(size=(9, 100, 3))
    result = samedist.compare(tables[0], tables[1:], memory_limit="200kB")
    assert isinstance(probe.gpu_status().device, device.CupyDevice) and result.device == "gpu"
    assert_close(
        comparable(result), comparable(samedist.compare(tables[0], tables[1:], device="cpu"))
    )


def test_the_sanitizers_workload_runs_outside_the_pool(cupy, monkeypatch):
    monkeypatch.setattr(cupy.pool, "free_all_blocks", int)
    assert workload.on_the_gpu() == ""
    assert cupy.unpooled and not cupy.pool.cached


def test_the_benchmark_of_host_time_runs():
    command, environment = [sys.executable, "-m", "benchmarks", "host"], {"SAMEDIST_DRY_RUN": "1"}
    table = subprocess.check_output(command, env=ENVIRONMENT | environment, text=True)
    assert len(re.findall(r"\d+ launches", table)) == 3


@pytest.mark.parametrize(
    ("given", "extras"),
    [("", "test,nvrtc"), ("cuda13", "test,cuda13,nvrtc"), ("dask,cuda12", "test,dask,cuda12")],
)
def test_the_scripts_install_nvrtc_13_unless_cupy_is_for_cuda_12(given, extras):
    command = ["bash", "-c", "source scripts/environment.sh; with_compiler test"]
    environment = {**os.environ, "SAMEDIST_EXTRAS": given}
    assert subprocess.check_output(command, cwd=ROOT, env=environment, text=True) == f"{extras}\n"


def test_the_extras_bring_cudas_libraries_and_only_one_brings_nvrtc_13():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = {name: " ".join(needs) for name, needs in project["optional-dependencies"].items()}
    assert all(f"cupy-{name}x[ctk]>=14.2" in extras[name] for name in ("cuda12", "cuda13"))
    assert [name for name in extras if "nvrtc" in extras[name]] == ["nvrtc"]
