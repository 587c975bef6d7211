"""What users are told about their GPU."""

import sys

import pytest

from samedist.count.cuda import installing, probe
from samedist.count.cuda.driver import Driver
from samedist.count.gpu_selftest import all_cases
from tests.helpers import mixed_table, run, write_csv

INSTALL_12, INSTALL_13 = (f'pip install "cupy-cuda{major}x[ctk]>=14.2.0"' for major in (12, 13))


@pytest.fixture
def files(random, folder):
    return [write_csv(f"{name}.csv", mixed_table(random, 120)) for name in "oa"]


@pytest.fixture
def machine(monkeypatch):
    def build(version, capabilities, *packages):
        monkeypatch.setattr(probe, "find_driver", lambda: Driver(version, capabilities))
        monkeypatch.setattr(installing, "installed_cupy", lambda: dict.fromkeys(packages, "14"))
        monkeypatch.setitem(sys.modules, "cupy", None)

    return build


def test_a_gpu_without_cupy_says_what_to_install(machine, files):
    machine(12040, (80,))
    done = run("compare", *files)
    assert (
        done.exit_code == 0 and "on the CPU" in done.stdout and done.stderr.count(INSTALL_12) == 1
    )
    done = run("compare", *files, "--device", "gpu")
    assert done.exit_code == 2 and INSTALL_12 in done.stderr
    done = run("doctor")
    assert done.exit_code == 1 and "CUDA 12.4" in done.stdout and INSTALL_12 in done.stdout


@pytest.mark.parametrize(
    ("facts", "advice"),
    [
        ((13000, (90,)), f"Run: {INSTALL_13}"),
        ((13000, (75,)), f"Run: {INSTALL_13}"),
        ((13000, (70,)), f"Run: {INSTALL_12}"),
        ((13000, (90, 70)), f"Run: {INSTALL_12}"),
        ((13000, (90,), "cupy-cuda12x"), f"Run: {INSTALL_12}"),
        ((13000, (70,), "cupy-cuda13x"), f"Run: pip uninstall -y cupy-cuda13x && {INSTALL_12}"),
        ((12040, (90,), "cupy-cuda13x"), f"Run: pip uninstall -y cupy-cuda13x && {INSTALL_12}"),
        (
            (13000, (90,), "cupy-cuda12x", "cupy-cuda13x"),
            f"Run: pip uninstall -y cupy-cuda12x cupy-cuda13x && {INSTALL_13}",
        ),
        ((12040, (90,), "cupy"), "for CUDA 12, with conda or whatever installed this one."),
        ((11080, (80,)), "the driver is older than CUDA 12. Update it."),
        ((11040, (37,)), "the GPU is too old for CUDA 12."),
    ],
)
def test_advice_suits_the_card_and_leaves_one_cupy(facts, advice, machine):
    machine(*facts)
    assert probe.gpu_status().problem.endswith(advice)


@pytest.mark.parametrize("version", ["14.0.1", "13.6.0", "9.6.0"])
def test_an_old_cupy_is_not_used(version, cupy, files, monkeypatch):
    monkeypatch.setattr(installing, "installed_cupy", lambda: {"cupy-cuda12x": version})
    cupy.__version__ = version
    done = run("compare", *files)
    assert done.exit_code == 0 and f"CuPy {version} is too old. Run: {INSTALL_12}" in done.stderr


def test_a_full_gpu_is_no_reason_to_install(cupy):
    def full(**_):
        raise RuntimeError("CUDA_ERROR_OUT_OF_MEMORY: out of memory")

    cupy.RawModule = full
    assert probe.gpu_status().problem == "its memory is full."


def test_no_gpu_is_no_news(machine, files):
    machine(0, ())
    assert run("compare", *files).stderr == ""
    assert "no NVIDIA driver" in run("compare", *files, "--device", "gpu").stderr
    assert run("doctor").exit_code == 0


def test_doctor_checks_afresh_and_runs_follow_its_verdict(gpu, files, monkeypatch):
    download = gpu.download
    with monkeypatch.context() as patch:
        patch.setattr(gpu, "download", lambda a: download(a) * (1.001 if len(a.shape) == 3 else 1))
        done = run("doctor")
    assert done.exit_code == 1 and "WRONG" in done.stdout and "will run on NumPy" in done.stdout
    refused = run("compare", *files, "--device", "gpu")
    done = run("doctor")
    assert done.exit_code == 0 and done.stdout.count(" ok\n") == len(all_cases())
    assert (refused.exit_code, run("compare", *files, "--device", "gpu").exit_code) == (2, 0)
