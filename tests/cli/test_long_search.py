"""A search of every row shows its progress, and the linear kinds of copy do not wait for it."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import contextmanager, suppress

import numpy as np
import pytest

import samedist
from samedist.api import run as running
from samedist.api import watching
from samedist.cli import progress
from samedist.count.cpu.backend import CpuBackend
from samedist.count.cuda.backend import CudaBackend
from samedist.options.settings import Request, Settings
from samedist.score import catalogue
from samedist.score.copies import near
from tests.helpers import ENVIRONMENT, comparable, run, write_csv

ROWS = 1200
FIRST_LOOK = "Before the search for near copies"


@pytest.fixture
def files(tmp_path, random, monkeypatch):
    monkeypatch.setattr(watching, "LONG_SEARCH_ROWS", ROWS)
    tables = dict(
        zip(("real", "holdout", "fresh", "leaky"), random.normal(size=(4, 5, ROWS)), strict=True)
    )
    tables["leaky"][:, :120] = tables["real"][:, :120]
    tables["redrawn"] = np.vstack([tables["real"][:4], tables["fresh"][4:]])
    return {
        name: write_csv(tmp_path / f"{name}.csv", dict(zip("abcde", table, strict=True)))
        for name, table in tables.items()
    }


@pytest.fixture
def interrupted(monkeypatch):
    """Ctrl-C comes as soon as a search of every row begins."""

    def stop(self, rows):
        raise KeyboardInterrupt

    monkeypatch.setattr(progress.Bars, "_search", stop)


def test_a_search_reports_each_step_and_its_steps_change_nothing(device, random, monkeypatch):
    original, *candidates = random.normal(size=(3, 150, 4))
    candidates[0][:30] = original[:30]
    options = {"copy_sample": "all", "metrics": "ks,copied", "device": device}
    whole, searches = samedist.compare(original, candidates, **options), []

    @contextmanager
    def search(rows):
        searches.append((rows, steps := []))
        yield steps.append

    monkeypatch.setattr(near, "FEWEST_A_STEP", 1)
    for backend in (CpuBackend, CudaBackend):
        monkeypatch.setattr(backend, "gaps_a_step", 70 * original.size)
    settings, request = catalogue.resolved(Settings().updated(options)), Request()
    reference = running.PreparedReference.of(original, settings, request)
    for _ in range(2):
        onlooker = watching.Onlooker(search)
        found = running.run("compare", reference, candidates, settings, request, onlooker=onlooker)
        assert comparable(samedist.Result(found.record, [])) == comparable(whole)
    # Chance is measured once, and exact copies need no search.
    (first, _), (second, steps) = searches
    assert all(rows == sum(steps) for rows, steps in searches)
    assert 300 <= first - second <= 300 + near.REAL_CLOSE_ROWS and 270 <= second < 350
    assert len(steps) >= 3


def test_a_terminal_sees_the_time_left_within_one_candidate(files):
    script = """
from samedist.cli import main, progress
from samedist.count.cpu.backend import CpuBackend
from samedist.score.copies import near
progress.DELAY_SECONDS, CpuBackend.gaps_a_step, near.FEWEST_A_STEP = 0, 1, 360
show = progress.Bars._show
progress.Bars._show = lambda bars, *state: (show(bars, *state), bars._bars.refresh())
main()
"""
    arguments = ["compare", files["real"], files["fresh"], "--copy-sample=all", "--device=cpu"]
    (ours, theirs), shown = pty.openpty(), b""
    environment = ENVIRONMENT | {"TERM": "xterm", "NO_COLOR": "1", "COLUMNS": "100"}
    with subprocess.Popen(
        [sys.executable, "-c", script, *arguments], env=environment, stdout=theirs, stderr=theirs
    ) as process:
        os.close(theirs)
        with suppress(OSError):  # how a terminal says that it was closed
            while more := os.read(ours, 1 << 16):
                shown += more
    os.close(ours)
    shares = re.findall(r"Searching for near copies.*?(\d+)% \d:\d\d:\d\d", shown.decode())
    assert process.returncode == 0 and len(set(shares) - {"0", "100"}) >= 3


@pytest.mark.parametrize("command", ["compare", "bootstrap"])
def test_an_interrupt_keeps_every_candidates_exact_copies(command, files, interrupted):
    tables = (files[name] for name in ("real", "fresh", "leaky", "redrawn"))
    options = ("--holdout", files["holdout"], "--copy-sample", "all", "--format", "json")
    done = run(command, *tables, *options)
    result = json.loads(done.stdout)
    assert (done.exit_code, result["complete"], result["candidates"]) == (130, False, [])
    total, leaky, redrawn = result["messages"][-3:]
    assert total.endswith("in 2 of 3 candidates.") and leaky.startswith("leaky: 10% of its rows")
    assert redrawn.startswith(
        "redrawn: 100% of its rows equal a rare real row in every column but e"
    )
    assert done.stderr.splitlines()[:3] == [total, leaky, redrawn]


def test_clean_tells_exact_copies_first_and_refuses_without_a_search(files, interrupted, tmp_path):
    done = run("clean", files["real"], files["leaky"], "-o", tmp_path / "out.csv")
    assert done.exit_code == 130 and "\n10% of its rows are exact copies" in done.stderr
    done = run("clean", files["real"], files["redrawn"], "-o", tmp_path / "out.csv")
    assert done.exit_code == 1 and "cannot be told" in done.stderr and "but e" in done.stderr
    assert not (tmp_path / "out.csv").exists()


def test_a_first_look_changes_no_result_and_only_a_long_search_has_one(files, monkeypatch):
    arguments = ("compare", files["real"], files["leaky"], "--format", "json")
    looked = run(*arguments, "--copy-sample", "all")
    assert FIRST_LOOK in looked.stderr and FIRST_LOOK not in run(*arguments).stderr
    monkeypatch.setattr(watching, "LONG_SEARCH_ROWS", ROWS + 1)
    plain = run(*arguments, "--copy-sample", "all")
    assert FIRST_LOOK not in plain.stderr and looked.stdout == plain.stdout


def test_a_piped_candidate_outlasts_the_first_look(files):
    script = "from samedist import cli; from samedist.api import watching\n"
    script += f"watching.LONG_SEARCH_ROWS = {ROWS}; cli.main()"
    arguments = ["compare", files["real"], "-", "--copy-sample=all", "--format=json"]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        input=files["leaky"].read_text(),
        capture_output=True,
        text=True,
        env=ENVIRONMENT,
    )
    assert FIRST_LOOK in done.stderr
    assert json.loads(done.stdout)["candidates"][0]["exact_copies"] == 0.1


def test_an_audit_of_everyone_tells_exact_copies_first(files):
    options = ("--holdout", files["holdout"], "--metrics", "all,membership", "--attacks", "all")
    done = run("audit", files["real"], files["leaky"], *options)
    assert done.stderr.startswith(FIRST_LOOK) and "the worst risk" in done.stdout
