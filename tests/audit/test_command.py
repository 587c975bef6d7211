"""`samedist audit`: its options, its refusals and what it records."""

import csv
import hashlib
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest

import samedist
from devtools.audit_cases import RISKS, RISKS_ALONE, copying
from devtools.copy_cases import addresses, people, rows_of
from tests.helpers import ENVIRONMENT, FIXTURES, ROOT, SHAPES, column, run, write_csv

AUDIT = ("audit", "real.csv", "fresh.csv", "leaky.csv", "--holdout", "holdout.csv")
SAVED = FIXTURES / "result_v3_audit.json"


@pytest.fixture
def tables(random, folder):
    names = ("real", "holdout", "fresh")
    found = {name: people(random, 300) | {"email": addresses(random, 300, 1)} for name in names}
    found["leaky"] = copying(0.5, found["real"], found["fresh"])
    for name, table in found.items():
        write_csv(f"{name}.csv", table)
    return found


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def test_every_output_has_the_measures_and_no_real_row(tables, folder):
    outputs = [part for suffix in ("json", "csv", "xml", "html") for part in ("-o", f"r.{suffix}")]
    done = run(*AUDIT, "--target", "plan", "--min", "utility=0.5", *outputs)
    assert done.exit_code == 1 and "leaky: membership 0.7" in done.stderr
    assert "fresh:" not in done.stderr and "lower bound" in " ".join(done.stdout.split())
    assert max(map(len, done.stdout.splitlines())) <= 80 and "…" not in done.stdout

    saved = json.loads((folder / "r.json").read_text())
    assert (saved["command"], saved["gate"]["min"]) == ("audit", ["utility=0.5"])
    assert [(i["name"], i["rows"], i["sha256"]) for i in saved["inputs"]] == [
        (name, 300, sha256(f"{name}.csv")) for name in ("real", "holdout", "fresh", "leaky")
    ]
    fields = [
        f"{n}{end}" for n in (*RISKS, "detection", "utility") for end in ("", "_low", "_high")
    ]
    assert all(entry[name] >= 0 for entry in saved["candidates"] for name in fields)
    assert saved["holdout"]["membership"] is None
    with open("r.csv", newline="") as file:
        assert set(next(csv.reader(file))) > {*fields, "original_utility"}
    for name, failed in (("inference", [False, True]), ("utility", [False, False])):
        cases = ElementTree.parse("r.xml").findall(f".//testcase[@name='({name})']")
        assert [len(case) > 1 for case in cases] == failed

    page = (folder / "r.html").read_text().partition("<script")[0]
    text = " ".join(
        [done.stdout, done.stderr, page, *(Path(p).read_text() for p in outputs[1:-2:2])]
    )
    assert not any(email in text for email in tables["real"]["email"])
    assert sum(f"{income:.0f}.0" in text for income in tables["real"]["income"]) < 5


def test_a_saved_audit_is_judged_anew_without_the_data():
    def failed(*options):
        done = run("report", SAVED, "--format", "json", *options)
        return {(f["candidate"], f["metric"]) for f in json.loads(done.stdout)["gate"]["failures"]}

    assert {("leaky", name) for name in RISKS} < failed()
    assert {("leaky", name) for name in RISKS} < failed("--tolerance", 0.9)
    assert failed("--risk-tolerance", 0.9) == {("leaky", "copied"), ("gone", None)}
    assert ("fresh", "utility") in failed("--min", "utility=0.99")
    assert ("fresh", "detection") in failed("--max", "detection=0.1")
    assert len(samedist.Result.load(SAVED).coefficients("fresh")) > 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (AUDIT[:3], "audit needs --holdout: real rows that the generator never saw"),
        ((*AUDIT, "--target", "plam"), "Did you mean 'plan'?"),
        ((*AUDIT, "--secret", "email"), "not compared (identifier)"),
        ((*AUDIT, "--min", "utility=0.8"), "needs samedist audit and --target"),
        ((*AUDIT, "--rank-by", "utility"), "needs samedist audit and --target"),
        ((*AUDIT, "--metrics", "utility"), "--metrics utility needs --target"),
        ((*AUDIT, "--min", "0.8"), "must be METRIC=VALUE, where METRIC is"),
        ((*AUDIT, "--max", "utility=0.8"), "Give it to --min"),
        ((*AUDIT, "--attacks", 10), "from 100, or all"),
        (("compare", *AUDIT[1:], "--max", "membership=0.6"), "needs samedist audit"),
        (("compare", *AUDIT[1:], "--metrics", "detection"), "needs samedist audit"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(arguments, message, tables):
    done = run(*arguments)
    assert done.exit_code == 2 and message in done.stderr and not done.stdout


def test_without_the_extra_it_says_how_to_get_it_and_the_advice_works(tables, monkeypatch):
    for name in ("xgboost", "statsmodels"):
        monkeypatch.setitem(sys.modules, name, None)
    done = run(*AUDIT, "--target", "plan")
    assert done.exit_code == 2 and "pip install xgboost" in done.stderr
    advice = done.stderr.partition("For the risks alone, give ")[2].rstrip(".\n").split()
    assert run(*AUDIT, "--target", "plan", *advice).exit_code == 0


@pytest.mark.parametrize(
    ("command", "asked"),
    [("audit", "audit audit,duckdb,stats,dask"), ("demo", "run duckdb,stats,dask")],
)
def test_the_script_installs_the_extra_only_for_an_audit(command, asked, folder):
    (folder / "environment.sh").write_text('environment() { echo "$@"; exit; }')
    (folder / "samedist").write_text((ROOT / "scripts" / "samedist").read_text())
    environment = ENVIRONMENT | {"SAMEDIST_EXTRAS": "dask"}
    assert (
        subprocess.check_output(["bash", "./samedist", command], env=environment, text=True)
        == f"{asked}\n"
    )


def test_a_reference_compares_and_audits_with_any_holdout(tables):
    reference = samedist.Reference("real.csv", holdout="holdout.csv", target="plan", attacks=100)
    assert "membership" not in reference.compare("fresh.csv")
    assert reference.audit("leaky.csv", **RISKS_ALONE)["membership"][0] > 0.7
    stream = pa.table(rows_of(tables["holdout"], slice(50))).to_reader()
    result = reference.audit(tables["leaky"], holdout=stream)
    assert np.isnan(result["utility"][0]) and result["coefficient_overlap"][0] > 0
    assert [(i["role"], i["rows"], bool(i["sha256"])) for i in result.inputs] == [
        ("original", 300, True),
        ("holdout", 50, False),
        ("candidate", 300, False),
    ]


def test_a_file_that_changed_gets_no_hash_and_a_folder_gets_its_parts(tables):
    reference = samedist.Reference("real.csv", holdout="holdout.csv", **RISKS_ALONE)
    write_csv("real.csv", tables["fresh"] | {"more": np.ones(300)})
    parts = [
        write_csv(f"parts/part-{k}.csv", rows_of(tables["fresh"], slice(k, None, 2)))
        for k in (0, 1)
    ]
    result = reference.audit("parts", attacks=100)
    lines = "".join(f"{sha256(part)}  {Path(part).name}\n" for part in parts)
    assert result.inputs[2]["sha256"] == hashlib.sha256(lines.encode()).hexdigest()
    assert result.inputs[0]["sha256"] is None and "real has changed" in result.messages[-1]


@pytest.mark.exhaustive(sample=2)
@pytest.mark.parametrize("target", [shape for shape in SHAPES if shape != "constant"])
def test_awkward_tables_give_a_result_that_opens_again(target, random, folder):
    original, holdout, whole = ({s: column(random, s, 130, 0.1) for s in SHAPES} for _ in range(3))
    candidates = {
        "a/whole": whole,
        "a/copy": original,
        "one row": {name: values[:1] for name, values in whole.items()},
        "one row, often": {name: values[:1].repeat(200) for name, values in whole.items()},
        "lacking": {"normal": whole["normal"], "dice": np.full(130, np.nan)},
    }
    holdout |= {"constant": np.full(130, np.nan)}
    saved = samedist.audit(
        original, candidates, holdout=holdout, target=target, max=1, detail=False
    )
    assert saved["passed"][[1, 4]].tolist() == [0, 0]
    saved.save("r.json")
    assert samedist.Result.load("r.json").to_dict() == saved.to_dict()
    assert run("report", "r.json", "-o", "r.html", "--show", "one row").exit_code == 1
