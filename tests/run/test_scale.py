"""Memory limits, running out of GPU memory, and interrupts."""

import json
import re
import signal
import subprocess
import sys
import threading
import tracemalloc

import pytest

import samedist
from samedist.core.concurrency import ordered_map
from samedist.count.cpu.backend import CpuBackend
from samedist.run import batches
from tests.helpers import ENVIRONMENT, assert_close, cells, comparable, mixed_table, run, write_csv


@pytest.mark.parametrize("command", [samedist.compare, samedist.bootstrap, samedist.power])
def test_a_table_over_the_limit_goes_a_few_columns_at_a_time(command, random, folder, monkeypatch):
    def table():
        return {f"{name}{k}": v for k in range(4) for name, v in mixed_table(random, 500).items()}

    files = [write_csv(f"{name}.csv", table()) for name in "oab"]
    expected = comparable(command(files[0], files[1:], replicates=20, device="cpu"))
    widths, measure = [], CpuBackend.measure
    monkeypatch.setattr(
        CpuBackend, "measure", lambda *a: widths.append(len(a[2].grids)) or measure(*a)
    )
    result = command(files[0], files[1:], replicates=20, device="cpu", memory_limit="150kB")
    assert_close(comparable(result), expected)
    assert max(widths) <= 3


def test_a_column_that_cannot_fit_says_what_it_needs(random):
    small, large = random.normal(size=100), random.normal(size=10_000)
    for command, pair in (
        (samedist.compare, (large, small)),
        (samedist.compare, (small, large)),
        (samedist.bootstrap, (small, large[:2000])),
    ):
        with pytest.raises(samedist.InputError, match=r"One column .* needs") as raised:
            command(*pair, memory_limit="100kB", replicates=16)
        needed = re.search(r"needs (\S+)", str(raised.value))[1]
        assert command(*pair, memory_limit=needed, replicates=16).complete


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_does_not_follow_candidates_or_replicates(random):
    reference = samedist.Reference(
        random.normal(size=(20_000, 2)), jobs=1, device="cpu", memory_limit="20MB"
    )
    few, many = (
        peak_bytes(lambda n=n: reference.compare(random.normal(size=(20_000, 2)) for _ in range(n)))
        for n in (30, 300)
    )
    assert many < 1.3 * few
    candidate = random.normal(size=(2000, 2))
    few, many = (
        peak_bytes(lambda n=n: reference.bootstrap(candidate, replicates=n)) for n in (192, 1920)
    )
    assert many < 1.3 * few


@pytest.mark.parametrize("command", [samedist.compare, samedist.bootstrap])
@pytest.mark.parametrize("largest", [100_000, 14_000])
def test_running_out_of_gpu_memory_shrinks_the_work_and_goes_on(command, largest, random, emulator):
    original, stack = (
        random.normal(size=(200, 6)),
        random.normal(size=(7 if command is samedist.compare else 2, 600, 6)),
    )
    # The buffers for whole tables cannot shrink to the smaller size.
    options = {"replicates": 150, "metrics": "per_column" if largest < 100_000 else None}
    expected = comparable(command(original, stack, **options))
    launches, emulator.largest_allocation = len(emulator.launches), largest
    assert_close(comparable(command(original, stack, **options)), expected)
    assert len(emulator.launches) > 2 * launches


def test_a_column_too_large_for_the_gpu_costs_only_its_candidate(random, emulator):
    emulator.largest_allocation = 20_000
    samples = {"small": random.normal(size=100), "large": random.normal(size=5000)}
    with pytest.warns(UserWarning, match="Ran out of memory on a single column"):
        assert samedist.compare(random.normal(size=100), samples).ranking == ["small"]


@pytest.mark.parametrize("command", [samedist.compare, samedist.bootstrap])
def test_an_interrupt_keeps_what_is_finished(command, random, device):
    original, stack, finished = random.normal(size=(200, 2)), random.normal(size=(40, 200, 2)), []

    def stop_after_five(done, total):
        finished.append(int(done))
        if done > 5:
            raise KeyboardInterrupt

    options = {"memory_limit": "60kB", "replicates": 16, "device": device, "max": 1}
    with pytest.raises(samedist.Interrupted) as raised:
        command(original, stack, progress=stop_after_five, **options)
    result = raised.value.result
    assert not result.complete and finished[-2] <= len(result.names) < 40
    whole = command(original, stack[: len(result.names)], **options)
    assert [cells(result, name) for name in result.names] == [
        cells(whole, name) for name in whole.names
    ]
    assert not result["passed"].any()
    with pytest.raises(AssertionError, match="incomplete"):
        result.check(max=1)


@pytest.mark.parametrize("command", [samedist.compare, samedist.bootstrap])
def test_an_interrupt_leaves_no_thread_behind(command, random, device):
    def stop(done, total):
        raise KeyboardInterrupt

    tables, before = list(random.normal(size=(40, 50))), set(threading.enumerate())
    options = {"replicates": 64, "jobs": 2, "device": device, "memory_limit": "60kB"}
    with pytest.raises(samedist.Interrupted) as raised:  # kept, with the frames that it holds
        command(tables[0], tables, progress=stop, **options)
    for thread in set(threading.enumerate()) - before:
        if thread.name.startswith("samedist"):
            thread.join(5)
            assert not thread.is_alive(), raised


def test_abandoned_work_is_not_waited_for():
    """The garbage collector may close a generator on any thread, where a join can deadlock."""
    started, release, finished = threading.Event(), threading.Event(), []

    def work(item):
        if item:
            started.set()
            finished.append(release.wait(5))
        else:
            started.wait(5)

    results = ordered_map(work, range(2), 2)
    next(results)
    results.close()
    assert not finished
    release.set()


def test_slowly_arriving_candidates_are_scored_as_they_come(random, monkeypatch):
    def tables():
        yield from random.normal(size=(3, 50))
        raise KeyboardInterrupt

    monkeypatch.setattr(batches, "LONGEST_WAIT_SECONDS", 0)
    with pytest.raises(samedist.Interrupted) as raised:
        samedist.compare(random.normal(size=50), tables(), device="cpu", jobs=1)
    assert raised.value.result.names == ["0", "1", "2"]


# Says when the third candidate is being scored, and then waits for the signal.
STALLING = """
import signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # which a background job ignores
from samedist.cli import main
from samedist.core.concurrency import ordered_map
from samedist.run.scoring import Scorer
score = Scorer.score
def stalling(self, batch, *more):
    if batch[0].names == ["c2"]:
        print("stalled", flush=True)
        time.sleep(60)
    return score(self, batch, *more)
Scorer.score = stalling
main()
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_writes_an_incomplete_result_that_passes_no_gate(stop, random, folder):
    files = [
        write_csv(f"{name}.csv", mixed_table(random, 60)) for name in ("o", "c0", "c1", "c2", "c3")
    ]
    options = [
        "--device",
        "cpu",
        "--max",
        "1",
        "-o",
        "r.json",
        "-o",
        "r.xml",
        "-o",
        "r.csv",
        "--save-replicates",
        "r.parquet",
    ]
    command = [sys.executable, "-c", STALLING, "bootstrap", *files, *options]
    with subprocess.Popen(
        command, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout.readline() == "stalled\n"
        process.send_signal(stop)
        stdout, stderr = process.communicate(timeout=30)
    assert process.returncode == 130 and "INCOMPLETE" in stdout and "Traceback" not in stderr
    saved = json.loads((folder / "r.json").read_text())
    assert not saved["complete"] and sorted(c["name"] for c in saved["candidates"]) == ["c0", "c1"]
    assert (
        "incomplete" in (folder / "r.xml").read_text()
        and '"complete"' in (folder / "r.csv").read_text()
    )
    assert (folder / "r.parquet").exists() and run("report", "r.json", "--max", 1).exit_code == 1
