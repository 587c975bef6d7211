"""Runs the examples in the README and the docs, a page at a time, and checks what they show.

With `--refresh-docs`, output that has changed is written to its page instead of failing.
"""

import pytest

pytest.importorskip("pandas")

import io
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

import numpy as np

from devtools.databases import faults, shop
from devtools.panels import visits
from samedist.cli.demo import write_demo
from tests.examples import BLOCK, Example, examples, is_shown, refreshed
from tests.helpers import ENVIRONMENT, PAGES, ROOT, write_csv

PATIENTS, VISITS = 300, 6


def write_visits():
    for seed, (name, trend) in enumerate({"visits.csv": 3, "synthetic_visits.csv": -3}.items()):
        table = visits(np.random.default_rng(seed), PATIENTS, VISITS, first_id=5000 * seed)
        rise = trend * np.tile(np.arange(VISITS) - (VISITS - 1) / 2, PATIENTS)
        table["pressure"] = (table["pressure"] + rise).round(1)
        write_csv(name, {c: table[c] for c in ("patient_id", "age", "sex", "seen", "pressure")})


def write_shops():
    real = shop(0, 500)
    made = faults(real, shop(1, 500), "users", "orders", "user_id")["wrong parents"]
    for folder, database in {"shop": real, "synthetic_shop": made}.items():
        for name in ("users", "orders"):
            write_csv(f"{folder}/{name}.csv", database[name])


def write_files(text):
    """Write the demo's tables, those that the docs describe, and any policy on the page."""
    write_demo(Path())
    write_visits()
    write_shops()
    for _, language, code in BLOCK.findall(text):
        if language == "toml":
            Path("policy.toml").write_text(code)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def run_shell(script, environment):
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
    status, output = run_shell(functions + script, ENVIRONMENT | {"COLUMNS": "100"})
    fails = example.code.endswith("# exits with 1") or "fails the gate" in (example.shown or "")
    assert status == int(fails) and "Error: " not in output, f"{example.code}\n{output}"
    return output


def run_python(example, namespace):
    mode = "single" if example.language == "pycon" else "exec"
    with redirect_stdout(io.StringIO()) as output:
        exec(compile(example.code, "<example>", mode), namespace)
    for name in re.findall(r"^def (test_\w+)", example.code, re.MULTILINE):
        namespace[name]()
    return output.getvalue()


@pytest.mark.parametrize("page", [p for p in PAGES if list(examples((ROOT / p).read_text()))])
def test_a_pages_examples_give_what_it_shows(page, folder, request):
    text = (ROOT / page).read_text()
    write_files(text)
    namespace, stale = {}, []
    for example in examples(text):
        is_shell = example.language in ("sh", "console")
        output = run_commands(example) if is_shell else run_python(example, namespace)
        if example.shown is not None and not is_shown(example.shown, output):
            stale.append((example, output))
    for example, output in reversed(stale):
        advice = f"If this output of {example.code} is right, give --refresh-docs:\n{output}"
        assert request.config.getoption("--refresh-docs"), advice
        rest = text[example.start + len(example.shown) :]
        text = text[: example.start] + refreshed(example.shown, output) + rest
        (ROOT / page).write_text(text)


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
    text = "```sh\nscripts/test\na &\nb\nc\n```\n```console\n$ d\nits output\n```\n"
    text += "```python\nMetric(\n```"
    assert list(examples(text)) == [
        Example("sh", "a &\nb"),
        Example("sh", "c"),
        Example("console", "d\n", "its output\n", text.index("its output")),
    ]
    for unknown in ("```bash\nsamedist demo\n```", "```\n$ samedist demo\n```"):
        with pytest.raises(AssertionError):
            list(examples(unknown))


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [
        ("a differs.\n…\nage  0.0284  8 rows\n", True),
        ("…\nb passes.\n…\n", True),
        ("a differs.\n…\nage 0.0383 8 rows\n", False),
        ("a differs.\n…\nage 0.0283 9 rows\n", False),
        ("a is alike.\n…\n", False),
        ("a differs.\n", False),
        ("", False),
    ],
)
def test_stale_output_is_noticed_and_can_be_refreshed(shown, is_right):
    output = "a differs.\nb passes.\nage 0.0283 8 rows\n"
    assert is_shown(shown, output) == is_right
    assert is_shown(refreshed(shown, output), output)
