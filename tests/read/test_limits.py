"""The default memory budget under the limits that containers and CI runners set."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from samedist.core import process_limits
from samedist.core.memory import Budget
from tests.helpers import COMMAND, ENVIRONMENT, write_csv

MB = 10**6
CGROUPS = {
    "v2, limited above": {
        "cgroup": "0::/job/step\n",
        "job/step/memory.max": "max\n",
        "job/memory.max": 500 * MB,
        "job/memory.current": 400 * MB,
        "job/memory.stat": f"anon 1\ninactive_file {200 * MB}\nactive_file {100 * MB}\n",
    },
    "v1, in a container": {
        "cgroup": "5:cpu:/\n4:memory:/docker/f00\n0::/\n",
        "memory/memory.limit_in_bytes": 500 * MB,
        "memory/memory.usage_in_bytes": 400 * MB,
        "memory/memory.stat": f"total_inactive_file {300 * MB}\n",
    },
}


@pytest.mark.parametrize("name", CGROUPS)
def test_the_budget_is_what_a_cgroup_leaves(name, folder, monkeypatch):
    for path, content in CGROUPS[name].items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(str(content))
    monkeypatch.setattr(process_limits, "CGROUP_MEMBERSHIP", folder / "cgroup")
    monkeypatch.setattr(process_limits, "CGROUP_ROOT", folder)
    uncached = process_limits._limited_cgroups.__wrapped__
    monkeypatch.setattr(process_limits, "_limited_cgroups", uncached)
    assert Budget.on_host(None) == Budget(200 * MB, 400 * MB)


@pytest.mark.exhaustive(sample=1)
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the address space")
@pytest.mark.parametrize("mebibytes", [290, 600, 1400])
def test_under_an_address_space_limit(mebibytes, random, folder):
    import resource

    write_csv("a.csv", {f"c{j}": random.normal(size=200_000).round(4) for j in range(5)})
    arguments = ("compare", "a.csv", "a.csv")
    done = subprocess.run(
        [*COMMAND, *arguments, "--metrics", "per_column", "--max", "0", "--device", "cpu"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (mebibytes << 20,) * 2),
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    is_refused = done.returncode in (2, 3) and "Traceback" not in done.stderr
    assert done.returncode == 0 or (mebibytes < 600 and is_refused), done.stderr


def sparse_workbook(name, **values):
    book = pytest.importorskip("openpyxl").Workbook()
    for place, value in values.items():
        book.active[place] = value
    book.save(name)


def one_long_line(name):
    Path(name).write_bytes(gzip.compress(b'{"x": "') + gzip.compress(b"a" * 10**7) * 700)


def a_key_for_each_line(name):
    Path(name).write_text("".join(f'{{"k{i}": 1}}\n' for i in range(36_000)))


TABLE = {"A1": "x", "A2": 1, "A3": 2}
# How each is written, and what its error says.
SWELLING = {
    "far.xlsx": (lambda n: sparse_workbook(n, XFA1048570="x", XFA1048571=1, XFA1048572=2), None),
    "near.xlsx": (lambda n: sparse_workbook(n, **TABLE, Z5000=" "), None),
    "space.xlsx": (lambda n: sparse_workbook(n, **TABLE, Z1048576=" "), "stray cell"),
    "corners.xlsx": (lambda n: sparse_workbook(n, **TABLE, XFA1048570=1), "stray cell"),
    "keys.jsonl": (a_key_for_each_line, "the same keys"),
    "line.jsonl.gz": (one_long_line, "one whole object on each line"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the address space")
@pytest.mark.parametrize("name", SWELLING)
def test_a_small_file_that_would_swell_costs_only_itself(name, folder):
    import resource

    write, says = SWELLING[name]
    write(name), write_csv("a.csv", {"x": [1, 2]}), sparse_workbook("mended.xlsx", **TABLE)
    Path("mended.jsonl").write_text('{"x": 1}\n{"x": 2}\n')
    candidates = (name, "mended.xlsx", "mended.jsonl")
    done = subprocess.run(
        [*COMMAND, "compare", "a.csv", *candidates, "--format", "json", "--device", "cpu"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2),
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == (2 if says else 0) and (says or "") in done.stderr, done.stderr
    distances = [candidate.get("distance") for candidate in json.loads(done.stdout)["candidates"]]
    assert distances == [0, 0, None if says else 0]
