"""The order of the terminal's view, and what each stream says."""

import json
import re
import subprocess

import numpy as np
import pytest

import samedist
from tests.helpers import COMMAND, ENVIRONMENT, run, write_csv

COLUMNS = [f"c{j}" for j in range(40)]


def table(seed, shift=0.0, related=True):
    random = np.random.default_rng(seed)
    columns = {name: random.normal(shift, 1, 600) for name in COLUMNS}
    carat, other, noise = random.normal(size=(3, 600))
    return columns | {"carat": carat, "price": np.exp((carat if related else other) + noise / 2)}


@pytest.fixture
def files(folder):
    tables = {"o": table(0), "good": table(1), "far": table(2, 1), "loose": table(3, related=False)}
    return [write_csv(f"{name}.csv", columns) for name, columns in tables.items()]


def words(text):
    return " ".join(text.split())


def test_the_decision_comes_first_and_the_footnotes_last(files):
    done = run("compare", *files, "--fail-on-different")
    lines, text = done.stdout.splitlines(), words(done.stdout)
    assert lines[0] == "1 of 3 candidates passes the gate: good." and len(lines) < 50
    parts = ["could have missed", "# candidate", "loose: 2 of 42", "Ranked by", "asks", "Numeric:"]
    assert sorted(parts, key=text.index) == parts


@pytest.mark.parametrize("gate", [["--fail-on-different"], ["--max", 0.15]])
@pytest.mark.parametrize("form", ["table", "json", "csv"])
def test_standard_error_alone_says_why_the_gate_failed(form, gate, files):
    done = run("compare", *files, *gate, "--format", form)
    lines = done.stderr.splitlines()
    assert done.exit_code == 1 and lines[0] == "The gate failed:" and len(lines) == 8
    assert all("least limits" in line for line in lines[-2:])
    assert done.stderr.count("carat and price move together") == 1
    assert "loose: it fails in 1 more column: price." in lines
    assert "far: it fails in 38 more columns: " in done.stderr and "good" not in done.stderr


@pytest.mark.parametrize("form", ["table", "csv"])
def test_one_stream_tells_each_reason_once(form, files):
    command = [*COMMAND, "compare", *files, "--fail-on-different", "--format", form]
    done = subprocess.run(
        command, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == 1 and "The gate failed" in done.stdout
    told = done.stdout if form == "table" else done.stdout.partition("The gate failed")[2]
    assert words(told).count("carat and price move together") == 1


def test_show_tells_all_of_one_candidate(files):
    assert "There is more: --show far" in run("compare", *files, "-o", "r.json").stdout
    text = words(run("report", "r.json", "--show", "far").stdout)
    findings = samedist.Result.load("r.json").findings("far")
    assert text.startswith("far differs from the original.") and len(findings) >= 40
    assert [text.count(finding["text"]) for finding in findings] == [1] * len(findings)
    assert all(f" {name} 0." in text for name in [*COLUMNS, "carat", "price"])


def test_no_gate_or_tolerance_is_mentioned_where_none_was_set(files):
    for options in ([], ["--show", "far"], ["--rule", "carat < 0"]):
        text = re.sub(r"--[\w-]+ 0\.0\b", "", words(run("compare", *files, *options).stdout))
        assert "gate" not in text and "tolerance" not in text


def test_a_hundred_candidates_fit_a_few_screens_and_share_their_advice(folder, random):
    original = random.normal(size=(300, 3))
    np.save("o.npy", original)
    made = random.normal(1, 1, size=(100, 300, 3))
    made[70:73] = original
    np.save("c.npy", made)
    done = run("compare", "o.npy", "c.npy", "--fail-on-different", "-o", "r.json")
    assert len(done.stdout.splitlines()) < 100 and len(done.stderr.splitlines()) < 38
    assert "exact copies" in words(done.stdout)
    assert words(done.stdout).count("samedist clean drop such rows") == 1
    assert "It failed for 90 more candidates" in done.stderr
    failures = json.loads((folder / "r.json").read_text())["gate"]["failures"]
    assert len({failure["candidate"] for failure in failures}) == 100


def test_what_is_true_of_every_candidate_is_told_once(files):
    write_csv("o.csv", table(0) | {"gone": np.arange(600) % 7})
    assert words(run("compare", *files).stdout).count("gone: could not be scored") == 1


def test_a_limit_that_no_finding_explains_is_told_in_the_table(files):
    write_csv("few.csv", {name: values[:20] for name, values in table(4).items()})
    text = words(run("compare", "o.csv", "few.csv", "--fail-on-different", "--max", 0.1).stdout)
    assert "20 rows are too few" in text and "is over the limit 0.1" in text
    assert text.count("in place of --max") == 1
