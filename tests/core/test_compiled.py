"""When loops are compiled, and that a run gives the same results whether they are or not."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pytest

import samedist
from samedist.core import compiled
from samedist.core.compiled import Loop, Workers
from tests.helpers import ENVIRONMENT

REAL_PAYS = Loop.pays
# A run whose every loop repays compiling, after some statements.
RUN = """
import json, sys
import numpy as np
import samedist
from samedist.core import compiled
{}
compiled.START_SECONDS = compiled.COMPILE_SECONDS = compiled.CACHED_SECONDS = 0
tables = np.random.default_rng(0).normal(size=(2, 300, 3))
result = samedist.compare(*tables, device="cpu", metrics="ks_exact", {})
print(json.dumps([result["ks_exact"].tolist(), sys.modules.get("numba") is not None]))
"""


def in_a_new_process(before="", options="", **variables):
    command = [sys.executable, "-c", RUN.format(before, options)]
    done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT | variables)
    assert (done.returncode, done.stderr) == (0, "")
    found, has_loaded = json.loads(done.stdout)
    tables = np.random.default_rng(0).normal(size=(2, 300, 3))
    assert found == samedist.compare(*tables, device="cpu")["ks_exact"].tolist()
    return has_loaded


@pytest.fixture
def summing(monkeypatch):
    def total(values):
        found = 0.0
        for value in values:
            found += value
        return found

    monkeypatch.setattr(Loop, "pays", REAL_PAYS)
    monkeypatch.setattr(compiled, "PROCESS", type(compiled.PROCESS)())
    return Loop(total, np.sum, nanoseconds=1000)


def test_a_loop_is_compiled_once_numpy_has_spent_as_long_as_that_takes(summing):
    steps = int(0.4e6 * compiled.START_SECONDS)
    chosen = [Workers(1).choose(summing, steps) for _ in range(3)]
    assert chosen == [np.sum, np.sum, summing]
    assert summing(np.arange(5.0)) == 10
    assert Workers(1).choose(summing, 0) is summing
    assert Workers(1, may_compile=False).choose(summing, 10**9) is np.sum


def test_large_work_that_comes_in_pieces_is_compiled_from_the_first(summing):
    Workers(1).expect(compiled.START_SECONDS / 2)
    assert Workers(1).choose(summing, 1) is np.sum
    Workers(1).expect(compiled.START_SECONDS)
    assert Workers(1).choose(summing, 1) is summing


def test_a_long_wait_is_announced(summing, monkeypatch):
    events, announced, real = [], threading.Event(), compiled._compile

    @contextmanager
    def announce():
        events.append("compiling")
        announced.set()
        yield
        events.append("done")

    monkeypatch.setattr(compiled, "UNANNOUNCED_SECONDS", 0)
    # A loop from the cache could be there before anyone waits.
    monkeypatch.setattr(compiled, "_compile", lambda *a: announced.wait(60) and real(*a))
    compiled.PROCESS.announce = announce
    assert summing(np.ones(3)) + summing(np.ones(4)) == 7
    assert events == ["compiling", "done"]


def test_small_work_never_loads_numba():
    code = (
        "import sys, numpy as np, samedist\n"
        "tables = np.random.default_rng(0).normal(size=(4, 2000, 20))\n"
        "samedist.compare(tables[0], tables[1:], device='cpu')\n"
        "samedist.bootstrap(tables[0], tables[1], device='cpu', replicates=100)\n"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], env=ENVIRONMENT).returncode == 0


def test_a_small_memory_limit_never_loads_numba():
    assert not in_a_new_process(options="memory_limit='100MB'")


def test_a_machine_without_numba_gives_the_same():
    assert not in_a_new_process("sys.modules['numba'] = None")
    assert in_a_new_process("compiled.Loop.__call__ = None", NUMBA_DISABLE_JIT="1")


def test_compiled_code_is_cached_and_a_damaged_cache_is_no_error(tmp_path):
    assert in_a_new_process(NUMBA_CACHE_DIR=str(tmp_path))
    never_compile = "import numba; numba.core.compiler.compile_extra = None"
    assert in_a_new_process(never_compile, NUMBA_CACHE_DIR=str(tmp_path))
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(b"damaged")
    assert in_a_new_process(NUMBA_CACHE_DIR=str(tmp_path))


def test_an_unwritable_cache_is_no_error():
    """Numba tries each folder by making a temporary file there."""
    refuse = (
        "import tempfile\n"
        "def refuse(*_, **__): raise PermissionError\n"
        "tempfile.TemporaryFile = refuse"
    )
    assert in_a_new_process(refuse)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_ctrl_c_while_compiling_is_not_lost(summing, monkeypatch):
    real = compiled._compile
    monkeypatch.setattr(
        compiled, "_compile", lambda *a: signal.raise_signal(signal.SIGINT) or real(*a)
    )
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job may ignore it
    try:
        with pytest.raises(KeyboardInterrupt):
            summing(np.ones(3))
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a terminal")
def test_the_bar_says_when_loops_are_compiled(folder, random):
    import pty

    for name in ("a.npy", "b.npy"):
        np.save(name, random.normal(size=(300, 3)))
    code = (
        "from samedist.cli import main, progress\n"
        "from samedist.core import compiled\n"
        "compiled.START_SECONDS = compiled.UNANNOUNCED_SECONDS = progress.DELAY_SECONDS = 0\n"
        "main(['compare', 'a.npy', 'b.npy', '--metrics', 'ks', '--device', 'cpu'])"
    )
    (ours, theirs), shown = pty.openpty(), b""
    environment = ENVIRONMENT | {"NUMBA_CACHE_DIR": str(folder), "TERM": "xterm"}
    command = [sys.executable, "-c", code]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=theirs, env=environment
    ) as run:
        os.close(theirs)
        with suppress(OSError):  # which is how a terminal ends
            while part := os.read(ours, 1 << 16):
                shown += part
    os.close(ours)
    assert run.returncode == 0 and b"Compiling loops" in shown
