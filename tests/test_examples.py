"""Runs the examples in the README and the docs, a page at a time, on small tables.

An example is a block of `sh` or `python`, a `$ command` in a transcript, or a workflow's
`run: samedist …`. Each is run unless NOT_RUN says why it cannot be. A new one finds its files
in `write_files`, and its variables in `variables`.
"""

import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

import samedist
from devtools.databases import shop
from devtools.panels import visits
from tests.helpers import ENVIRONMENT, ROOT, write_csv

# By how a command, or a block of Python, begins.
NOT_RUN = {
    "scripts/test": "It is what runs this test.",
    "scripts/gpu-check": "It needs a GPU. test_gpu_check.py runs it on a stand-in.",
    "scripts/benchmark": "It installs the peers, and takes many minutes.",
    "pip install": "It installs. test_packaging.py builds the wheel and runs it.",
    "dask cuda worker": "It needs a GPU.",
    "class Holes(Family)": "It is a sketch of tests/score/trial_family.py.",
    "Metric(": "It is one of three edits to the source.",
}
SHOWN_OUTPUT = ("", "text", "json", "xml", "csv", "toml")
ROWS = 1000
PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


class Example(NamedTuple):
    language: str
    code: str
    statuses: tuple[int, ...] = (0,)


def examples(text):
    for _, language, block in BLOCK.findall(text):
        code = textwrap.dedent(block)
        if language == "python":
            yield from [] if code.startswith(tuple(NOT_RUN)) else [Example(language, code)]
            continue
        code, statuses = code.replace("\\\n", " "), (0,)
        if language == "sh":
            commands = code.splitlines()
        elif language == "yaml":
            commands = re.findall(r"\bsamedist [a-z]+ .*", re.sub(r"\n +(?=-[-o])", " ", code))
        else:
            assert language in SHOWN_OUTPUT, f"Nothing runs a block of {language}:\n{code}"
            assert not re.search(r"^(samedist|import|scripts/)", code), (
                f"Name its language:\n{code}"
            )
            # A transcript may be of tables that fail a gate.
            commands, statuses = re.findall(r"^\$ (.*)", code, re.MULTILINE), (0, 1)
        if commands := [line for line in commands if line and not line.startswith(tuple(NOT_RUN))]:
            yield Example("sh", "\n".join(commands), statuses)


def people(seed):
    random = np.random.default_rng(seed)
    age, sex = random.integers(10, 80, ROWS), random.choice(["Female", "Male"], ROWS)
    start = np.datetime64("2020-01-01") + random.integers(0, 900, ROWS).astype("m8[D]")
    return {
        "age": age,
        "sex": sex,
        "race": random.choice(["a", "b", "c"], ROWS),
        "guardian": np.where((age < 18) | (random.random(ROWS) < 0.1), "yes", "no"),
        "start": start,
        "end": start + random.integers(0, 90, ROWS).astype("m8[D]"),
        "income": (500 * age + 4000 * (sex == "Male") + random.normal(20_000, 3000, ROWS)).round(),
    }


def write_files(page):
    """Every candidate is a fresh sample of the original's population, so gates pass."""
    import pandas as pd

    for name in ("real.csv", "data/real.csv"):
        write_csv(name, people(0))
    others = ["holdout", "release", "synthetic", "excel", "build/synthetic", "synthetic/best"]
    others += [
        f"{folder}/{name}" for folder in ("synthetic", "sweep") for name in ("ctgan", "tvae")
    ]
    for seed, name in enumerate(others, 1):
        write_csv(f"{name}.csv", people(seed))
    Path("runs").mkdir()
    tabs = csv.WriteOptions(delimiter="\t")
    csv.write_csv(pa.table(people(20)), "runs/first.tsv", tabs)
    if ".xlsx" in (ROOT / page).read_text():
        pd.DataFrame(people(0)).to_excel("book.xlsx", sheet_name="Patients", index=False)
        pd.DataFrame(people(21)).to_excel("runs/second.xlsx", index=False)
    if ".dta" in (ROOT / page).read_text():
        pd.DataFrame(people(0)).to_stata("survey.dta", write_index=False)
        with closing(sqlite3.connect("clinic.sqlite")) as database:
            pd.DataFrame(people(0)).to_sql("patients", database, index=False)
    if page == "docs/entities.md":
        for seed, name in enumerate(("visits.csv", "synthetic.csv")):
            write_csv(name, visits(np.random.default_rng(seed), 150, first_id=5000 * seed))
    if "samedist related" in (ROOT / page).read_text():
        for seed, folder in enumerate(("real-shop", "synthetic-shop")):
            Path(folder).mkdir()
            for name in ("users", "orders"):
                shop(seed, 500)[name].to_csv(f"{folder}/{name}.csv", index=False)
    blocks = BLOCK.findall((ROOT / "docs/policy.md").read_text())
    Path("policy.toml").write_text(next(code for _, language, code in blocks if language == "toml"))
    samedist.compare("real.csv", "release.csv").save("result.json")


def variables():
    random, (real, holdout, a, b) = np.random.default_rng(0), map(people, range(4))
    return {
        "samedist": samedist,
        "real": real,
        "original": real,
        "holdout": holdout,
        "a": a,
        "b": b,
        "candidates": {"release": a, "other": b},
        "references": random.normal(size=(5, 200)),
        "samples": random.normal(size=(5, 50)),
        **dict(zip(("values", "x", "y"), random.normal(size=(3, 100)), strict=True)),
    }


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def run_shell(script, environment=ENVIRONMENT):
    """Return the status and the output. What it leaves in the background is ended."""
    with open("shell.log", "w+") as log:
        process = subprocess.Popen(
            ["bash", "-ec", script], env=environment, stdout=log, stderr=log, start_new_session=True
        )
        try:
            status = process.wait(timeout=600)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return status, Path("shell.log").read_text()


def run_commands(example):
    # A Dask scheduler gets free ports, and the time to listen that typing the next line gives it.
    port, script = free_port(), example.code.replace(":8787", f":{free_port()}")
    listening = f"until (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null; do kill -0 $!; sleep 0.2; done"
    script = re.sub(
        r"^(dask scheduler)(.*&)$", rf"\1 --port 8786\2 {listening}", script, flags=re.M
    )
    script = re.sub(r"\b8786\b", port, script).replace("scripts/samedist", "samedist")
    functions = "".join(
        f'{name}() {{ "{sys.executable}" -m {name} "$@"; }}\n' for name in ("samedist", "dask")
    )
    status, output = run_shell(functions + script)
    assert status in example.statuses and "Error: " not in output, f"{example.code}\n{output}"


def run_page(page):
    write_files(page)
    namespace = variables()
    for example in examples((ROOT / page).read_text()):
        if example.language == "sh":
            run_commands(example)
            continue
        exec(compile(example.code, page, "exec"), namespace)
        for name in re.findall(r"^def (test_\w+)", example.code, re.MULTILINE):
            namespace[name]()


def test_the_readmes_examples_work(folder):
    run_page("README.md")


@pytest.mark.exhaustive(sample=2)
@pytest.mark.parametrize("page", [p for p in PAGES[1:] if list(examples((ROOT / p).read_text()))])
def test_a_pages_examples_work(page, folder):
    run_page(page)


@pytest.mark.exhaustive
def test_the_readmes_demo_sets_itself_up_in_a_fresh_clone(folder):
    assert re.search(r"^scripts/samedist demo\b", (ROOT / "README.md").read_text(), re.MULTILINE)
    ignored = [line.strip("/") for line in (ROOT / ".gitignore").read_text().split()]
    shutil.copytree(ROOT, "clone", ignore=shutil.ignore_patterns(".git", *ignored))
    environment = ENVIRONMENT | {"PYTHONPATH": "", "PYTHON": sys.executable, "SAMEDIST_EXTRAS": ""}
    environment.pop("XDG_CACHE_HOME")  # so that pip has its cache
    status, output = run_shell("cd clone; scripts/samedist demo", environment)
    assert status == 0 and "Setting up" in output and "candidates against" in output, output


def test_a_block_is_run_or_has_a_reason_not_to_be():
    text = "```sh\nscripts/test\nnew a \\\n b\n```\n```\n$ old\nits output\n```\n"
    text += "```python\nMetric(\n```"
    assert list(examples(text)) == [Example("sh", "new a   b"), Example("sh", "old", (0, 1))]
    for unknown in ("```bash\nsamedist demo\n```", "```\nsamedist demo\n```"):
        with pytest.raises(AssertionError):
            list(examples(unknown))
