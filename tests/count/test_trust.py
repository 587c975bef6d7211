"""A GPU is used only once it has agreed with NumPy."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import samedist
from devtools.emulator.cupy import StandInCupy
from devtools.emulator.device import EmulatedDevice
from samedist.count import choose_backend, trust
from samedist.count.cuda import probe
from samedist.count.cuda.driver import Driver
from samedist.count.cuda.source import kernel_names, module_source
from tests.helpers import ROOT, assert_close, comparable, mixed_table, run, run_json, write_csv

AIDS = Path(os.environ.get("SAMEDIST_TEST_DATA", ROOT.parent / "shared" / "data")) / "aids"


class WrongDevice(EmulatedDevice):
    """One of its kernels is off by a part in a billion."""

    def launch(self, kernel, *arguments):
        super().launch(kernel, *arguments)
        if kernel == "tree_distances":
            arguments[-1].memory *= 1 + 1e-9


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "samedist"


@pytest.fixture
def files(random, folder):
    return [write_csv(f"{name}.csv", mixed_table(random, 120)) for name in "oab"]


@pytest.fixture
def wrong(emulator):
    with WrongDevice().installed(trusted=False) as device:
        yield device


def is_checked(device):
    """As in a new process."""
    assert trust.problem_with(device) == ""
    return bool(device.launches)


def test_the_check_launches_every_kernel(emulator):
    assert trust.check(emulator).problem == ""
    assert {launch.kernel for launch in emulator.launches} == set(kernel_names())


def test_with_a_wrong_kernel_auto_gives_numpys_results_and_gpu_refuses(wrong, files, cache):
    done = run("compare", *files, "--format", "json")
    assert done.exit_code == 0 and "NumPy ran instead: its results differ" in done.stderr
    result, checked = json.loads(done.stdout), len(wrong.launches)
    assert result["device"] == "cpu"
    assert result["candidates"] == run_json("compare", *files, "--device", "cpu")["candidates"]
    done = run("bootstrap", *files, "--device", "gpu")
    assert done.exit_code == 2 and "cannot be used: its results differ" in done.stderr
    assert len(wrong.launches) == checked and not cache.exists()


@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_arrays_on_a_wrong_gpu_are_scored_by_numpy(device, wrong, random):
    original, stack = random.normal(size=(90, 2)), random.normal(size=(3, 200, 2))
    result = samedist.compare(wrong.upload(original), wrong.upload(stack), device=device)
    expected = comparable(samedist.compare(original, stack, device="cpu"))
    assert result.device == "cpu" and comparable(result)["candidates"] == expected["candidates"]
    assert bool(wrong.launches) == (device == "auto")


def test_no_wrong_kernel_makes_a_tree(wrong, random):
    with pytest.raises(samedist.InputError, match="results differ"):
        samedist.median_tree(wrong.upload(random.normal(size=50)))


def test_an_error_in_the_check_counts_as_a_mismatch(cupy, files):
    cupy.launches_left = 20
    done = run("compare", *files)
    assert done.exit_code == 0 and "on the CPU" in done.stdout
    assert "check against NumPy failed (CUDARuntimeError: cudaErrorIllegalAddress" in done.stderr


def test_a_full_gpu_is_checked_again_once_it_has_room(emulator):
    device = EmulatedDevice()
    device.largest_allocation = 100
    assert "too little free memory" in trust.problem_with(device)
    device.largest_allocation = 1 << 30
    assert trust.problem_with(device) == ""


def test_a_pass_is_remembered_until_the_kernels_change_or_a_check_fails(emulator, monkeypatch):
    assert [is_checked(EmulatedDevice()) for _ in range(2)] == [True, False]
    monkeypatch.setattr(trust, "module_source", lambda: module_source() + "\n")
    assert is_checked(EmulatedDevice())
    monkeypatch.setattr(emulator, "launch", None)
    assert trust.check(emulator).problem and is_checked(EmulatedDevice())


def test_a_pass_holds_for_one_card_driver_and_cupy(emulator):
    def identity(driver=(13000, (90,), "580.65"), **changes):
        cupy = StandInCupy(emulator)
        vars(cupy).update(changes)
        with cupy.installed(), pytest.MonkeyPatch.context() as patch:
            patch.setattr(probe, "find_driver", lambda: Driver(*driver))
            return probe.gpu_status().device.identity

    others = [
        identity(uuid=b"other"),
        identity(__version__="14.3.0"),
        identity((13010, (90,), "580.65")),
        identity((13000, (90,), "580.82")),
    ]
    assert len({identity(), identity(), *others}) == 5
    first, second = EmulatedDevice(), EmulatedDevice()
    first.identity, second.identity = others[:2]
    assert is_checked(first) and is_checked(second)


def test_an_unwritable_cache_only_means_checking_again(emulator, cache):
    cache.parent.write_text("a file, where the folder should be")
    assert is_checked(EmulatedDevice()) and is_checked(EmulatedDevice())


def test_threads_share_one_check(emulator):
    trust.check(emulator)
    device = EmulatedDevice()
    device.identity = "another"
    with device.installed(trusted=False), ThreadPoolExecutor(3) as pool:
        assert {b.name for b, _ in pool.map(choose_backend, ["auto"] * 3, [1] * 3)} == {"gpu"}
    assert len(device.launches) == len(emulator.launches)


@pytest.mark.parametrize("found", [[1, np.nan, 1e308], [1, 2, np.inf], [np.nan] * 3, [1, np.nan]])
def test_what_is_not_a_number_must_match_too(found):
    expected = np.array([1, np.nan, np.inf])
    assert trust.largest_difference(expected, expected) == 0
    assert trust.largest_difference(np.array(found), expected) == np.inf


@pytest.mark.skipif(not AIDS.is_dir(), reason="SAMEDIST_TEST_DATA names no folder")
@pytest.mark.parametrize("command", [["compare"], ["bootstrap", "--replicates", 32]])
@pytest.mark.parametrize("place", ["emulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_real_tables_get_numpys_values_behind_the_check(command, place, cache, request):
    if place == "emulator":
        request.getfixturevalue("emulator")
    trust.PROBLEMS.clear()
    arguments = [*command, AIDS / "aids_original_data.csv", AIDS, "--ignore", "pidnum"]
    result, expected = run_json(*arguments), run_json(*arguments, "--device", "cpu")
    assert (result.pop("device"), expected.pop("device")) == ("gpu", "cpu")
    assert len(list(cache.iterdir())) == 1 and len(result["candidates"]) == 3
    assert_close(result, expected)
