"""`--policy`: options in a TOML file, for the commands and for Python."""

import hashlib
import json
import re
from pathlib import Path

import pytest

import samedist
from tests.helpers import run, run_json, write_csv

POLICY = """
holdout = "data/holdout.csv"
ignore = ["note"]
rule = "a > -100"
fail-on-different = true
tolerance = 0.05
risk-tolerance = 0.01
min = ["utility=-1", "rows=100"]
target = "a"
replicates = 20
sizes = [50]
"""
TABLES = ("real.csv", "new.csv")


def write_policy(text, path="rules/policy.toml"):
    Path(path).write_text(text)
    return path


@pytest.fixture(autouse=True)
def files(random, folder):
    for name in (*TABLES, "rules/data/holdout.csv"):
        a, b, note = random.normal(size=(3, 300))
        write_csv(name, {"a": a, "b": b + 0.2 * (name == "new.csv"), "note": note})


@pytest.mark.parametrize("command", ["compare", "bootstrap", "power", "audit"])
def test_a_policy_gives_what_its_options_would(command):
    typed = ["--holdout", "rules/data/holdout.csv", "--ignore", "note", "--rule", "a > -100"]
    typed += ["--fail-on-different", "--tolerance", 0.05, "--risk-tolerance", 0.01]
    typed += {
        "compare": [],
        "bootstrap": ["--replicates", 20],
        "power": ["--replicates", 20, "--sizes", 50],
        "audit": ["--target", "a", "--min", "utility=-1"],
    }[command]
    expected = run_json(command, *TABLES, *typed, "--min", "rows=100")
    expected["policy"] = {
        "name": "policy.toml",
        "sha256": hashlib.sha256(POLICY.encode()).hexdigest(),
    }
    assert expected["options"] == {"ignore": ["note"], "rule": ["a > -100"]}
    assert run_json(command, *TABLES, "--policy", write_policy(POLICY)) == expected
    assert getattr(samedist, command)(*TABLES, policy="rules/policy.toml").to_dict() == expected


def test_clean_and_report_take_their_own_keys(folder):
    policy = write_policy('rule = "a > -2"\nmax = 0.001\nalpha = 0.5\noutput = "out.json"')
    done = run("clean", *TABLES, "--policy", policy, "-o", "clean.csv")
    assert done.exit_code == 0 and "a > -2" in done.stdout
    assert run("compare", *TABLES, "--rule", "a > -2", "-o", "plain.json").exit_code == 0
    assert run("report", "plain.json", "--policy", policy).exit_code == 1
    saved = json.loads((folder / "rules/out.json").read_text())
    assert (saved["settings"]["alpha"], saved["policy"]["name"]) == (0.05, "policy.toml")
    with pytest.raises(AssertionError, match=r"over the limit 0\.001"):
        samedist.Result.load("plain.json").check(policy=policy)


@pytest.mark.parametrize("key", ['rule = "a > 0"', 'within = "b"', 'holdout = "data/holdout.csv"'])
def test_a_saved_result_passes_no_policy_whose_checks_it_lacks(key):
    run("compare", *TABLES, "-o", "plain.json")
    policy = write_policy(f"max = 1\n{key}")
    done = run("report", "plain.json", "--policy", policy)
    assert done.exit_code == 2 and f"made without --{key.split()[0]}" in done.stderr
    with pytest.raises(samedist.InputError, match="made without"):
        samedist.Result.load("plain.json").check(policy=policy)


def test_power_passes_over_a_policys_subgroups():
    policy = write_policy('within = "b"\nreplicates = 20')
    assert run("power", *TABLES, "--policy", policy).exit_code == 0
    assert samedist.power(*TABLES, policy=policy).study


def test_an_option_overrides_its_key():
    policy = write_policy('max = ["0.001", "ks=0.001"]\nalpha = 0.01\nformat = "json"')
    found = json.loads(run("compare", *TABLES, "--policy", policy, "--max", 0.9).stdout)
    assert (found["gate"]["max"], found["settings"]["alpha"]) == (["distance=0.9"], 0.01)
    reference = samedist.Reference("real.csv", policy=policy, alpha=0.2)
    assert reference.compare("new.csv").settings["alpha"] == 0.2
    assert reference.compare("new.csv", alpha=0.3).settings["alpha"] == 0.3
    assert not reference.compare("new.csv").gate["passed"]
    assert reference.compare("new.csv", max=None).gate is None
    assert reference.compare("new.csv", policy=None).gate is None


def test_no_detail_holds_in_python_too():
    assert samedist.compare(*TABLES, policy=write_policy("no-detail = true")).detail is None


def test_a_file_of_an_encoding_starts_from_the_policy(folder):
    text = (folder / "rules/data/holdout.csv").read_text().replace("note", "né")
    (folder / "rules/data/holdout.csv").write_text(text, "cp1252")
    keys = 'holdout = "data/holdout.csv"\nencoding = "data/holdout.csv=cp1252"\nmetrics = "ks"'
    result = samedist.compare(*TABLES, policy=write_policy(keys))
    assert result.holdout["m"].tolist() == [300, 300, 0]
    assert result.to_dict()["options"] == {"encoding": ["holdout.csv=cp1252"]}


def test_nothing_is_read_unless_it_is_named():
    for name in ("policy.toml", "samedist.toml", "pyproject.toml"):
        write_policy("max = 0", name)
    assert "gate" not in run_json("compare", *TABLES)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("tolerence = 0.1", "no option 'tolerence'. Did you mean 'tolerance'"),
        ("fail_on_different = true", "Did you mean 'fail-on-different'"),
        ('fail-on-different = "false"', "must be true or false"),
        ("max = true", "must be a number"),
        ("holdout = 3", "must be a path"),
        ('target = ["a", "b"]', "target must be"),
        ("tolerance = 2", "from 0 to under 1"),
        ("attacks = 1", "--attacks must be"),
        ("[compare]\ntolerance = 0.1", "no option 'compare'"),
        ('policy = "other.toml"', "no option 'policy'"),
        ("tolerance = ", "cannot be read as a TOML policy"),
    ],
)
def test_a_bad_policy_is_refused_by_name(text, problem):
    done = run("compare", *TABLES, "--policy", write_policy(text))
    assert done.exit_code == 2 and problem in done.stderr and "policy.toml" in done.stderr
    with pytest.raises(samedist.InputError, match=problem):
        samedist.compare(*TABLES, policy="rules/policy.toml")


def test_the_demos_policy_works_also_with_its_comments_taken_off(folder):
    run("demo", "demo")
    path = folder / "demo/policy.toml"
    path.write_text(edited := re.sub(r"^# (?=[a-z-]+ = )", "", path.read_text(), flags=re.M))
    tables = ("demo/original.csv", "demo/candidates/faithful_2.csv")
    found = run_json("audit", *tables, "--policy", path, "--attacks", 500)
    assert found["gate"]["passed"] and found["gate"]["baseline"]["name"] == "faithful_1"
    assert run("demo", "demo").exit_code == 0 and path.read_text() == edited
