"""A run that cannot finish says so in one line and with status 3, never as a failed gate."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from tests.helpers import COMMAND, ENVIRONMENT, mixed_table, run_json, write_csv

NO_FULL_DISK = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
BROKEN_OUTPUTS = [pytest.param(">/dev/full", marks=NO_FULL_DISK), ">&-"]
# The device fails for good once it is given the candidate c9.
FAILING_DEVICE = """
from samedist.cli import main
from samedist.run import batches
from samedist.run.scoring import Scorer
from devtools.emulator.cupy import StandInCupy
from devtools.emulator.device import EmulatedDevice
cupy, score = StandInCupy(EmulatedDevice()), Scorer.score
def failing(self, batch, *more):
    if batch[0].names == ["c9"]:
        cupy.launches_left = 2
    return score(self, batch, *more)
Scorer.score, batches.LONGEST_WAIT_SECONDS = failing, -1
with cupy.installed():
    main()
"""


@pytest.fixture
def files(random, folder):
    return [str(write_csv(f"{name}.csv", mixed_table(random, 120))) for name in "oab"]


def shell(arguments, redirection):
    command = shlex.join([*COMMAND, *arguments])
    line = f"set -o pipefail; unset PYTHONUNBUFFERED; {command} {redirection}"
    return subprocess.run(
        ["bash", "-c", line], env=ENVIRONMENT, capture_output=True, text=True, timeout=60
    )


@pytest.mark.exhaustive(sample=2)
@pytest.mark.parametrize("redirection", BROKEN_OUTPUTS)
@pytest.mark.parametrize("form", ["table", "json", "csv"])
def test_a_broken_standard_output_costs_no_file(form, redirection, files, folder):
    done = shell(["compare", *files, "--format", form, "-o", "r.json"], redirection)
    assert done.returncode == 3 and done.stderr.startswith("Error: Standard output")
    assert done.stderr.count("\n") == 1
    saved = json.loads((folder / "r.json").read_text())
    assert saved["complete"] and len(saved["candidates"]) == 2


@pytest.mark.parametrize("redirection", BROKEN_OUTPUTS)
def test_doctor_with_a_broken_standard_output(redirection):
    done = shell(["doctor"], redirection)
    assert done.returncode == 3 and done.stderr.startswith("Error: Standard output")
    assert done.stderr.count("\n") == 1


@NO_FULL_DISK
@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["compare", "--help"]])
def test_help_on_a_full_disk(arguments):
    done = shell(arguments, ">/dev/full")
    assert done.returncode == 3 and done.stderr.count("\n") == 1


@pytest.mark.exhaustive(sample=4)
@pytest.mark.parametrize(
    "redirection", ["2>&1 | head -0", "2>&-", pytest.param("2>/dev/full", marks=NO_FULL_DISK)]
)
@pytest.mark.parametrize(
    ("limit", "status"), [("2", 0), ("0", 1), ("many", 2), ("1 --nonsense", 2)]
)
def test_the_status_stands_when_nobody_listens(limit, status, redirection, files):
    assert shell(["compare", *files, "--max", *limit.split()], redirection).returncode == status


@pytest.mark.parametrize("command", [["compare"], ["bootstrap", "--replicates", "16"]])
def test_a_device_that_fails_midway(command, emulator, random, folder):
    files = [str(write_csv(f"c{i}.csv", mixed_table(random, 60))) for i in range(30)]
    arguments = [*command, *files, "--max", "2", "-o", "r.json"]
    done = subprocess.run(
        [sys.executable, "-c", FAILING_DEVICE, *arguments],
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 3 and "Traceback" not in done.stderr
    assert done.stderr.count("cudaErrorIllegalAddress: an illegal memory access\n") == 1
    saved = json.loads((folder / "r.json").read_text())
    assert not saved["complete"] and 4 <= len(saved["candidates"]) < 29
    expected = {c["name"]: c["score"] for c in run_json("compare", *files)["candidates"]}
    assert all(c["score"] == pytest.approx(expected[c["name"]]) for c in saved["candidates"])
