"""A failure names its criterion, and the least limits that pass, which work when pasted."""

import shlex

import numpy as np
import pytest

import samedist
from devtools.decisions import related
from tests.helpers import run, run_json, write_csv

ROWS = 2000
DIFFERENT = ["--fail-on-different", "--tolerance", "0.02"]
TABLES = ("real.csv", "new.csv")


def table(random, rows=ROWS):
    a, b, c, d, e = related(random, rows, 5, 0.7).T
    start = random.integers(0, 1000, rows)
    return {
        "a b": a,
        **dict(zip("bcde", (b, c, d, e), strict=True)),
        "start": start,
        "end": start + random.integers(0, 500, rows),
        "group": random.choice(["x", "y"], rows, p=[0.8, 0.2]),
    }


def first(columns, rows):
    return {name: values[:rows] for name, values in columns.items()}


def changed(values, rows, new):
    return np.concatenate([np.broadcast_to(new, values.shape)[:rows], values[rows:]])


def shifted(t):
    return t | {"a b": t["a b"] + 0.4}


# By the kind of failure: what is wrong with the candidate, the gate, and the other options.
KINDS = {
    "shape": (shifted, DIFFERENT, []),
    "run": (lambda t: t | {"b": changed(t["b"], 30, 99.0)}, DIFFERENT, []),
    "rule": (lambda t: t | {"end": changed(t["end"], 90, t["start"] - 1)}, DIFFERENT, []),
    "relation": (lambda t: t | {"c": t["c"][::-1]}, DIFFERENT, []),
    "beyond any tolerance": (lambda t: t | {"b": changed(t["b"], 400, 99.0)}, DIFFERENT, []),
    "subgroup": (
        lambda t: t | {"b": t["b"] + 0.5 * (t["group"] == "y")},
        DIFFERENT,
        ["--within", "group"],
    ),
    "too few rows": (lambda t: first(t, 300), DIFFERENT, []),
    "given rows": (lambda t: t, ["--min", "rows=5000"], []),
    "one column's limit": (shifted, ["--max", "0.1"], []),
    "every column's limit": (lambda t: t, ["--max", "0.001", "--max", "b:ks=0.001"], []),
    "a table's limit": (
        lambda t: t | {"end": changed(t["end"], 90, t["start"] - 1)},
        ["--max", "broken_rows=0.01"],
        [],
    ),
    "worse": (shifted, [], ["--no-worse-than", "last.csv"]),
    "several": (lambda t: first(shifted(t), 500), [*DIFFERENT, "--max", "ks=0.1"], []),
}


def suggested(done):
    assert done.exit_code == 1
    last = done.stderr.splitlines()[-1]
    assert "least limits" in last
    return shlex.split(last.rpartition(": ")[2])


def tightened(options):
    """Yield the options with one of the tolerances a step smaller."""
    for k, option in enumerate(options):
        if option.endswith("tolerance"):
            value = float(options[k + 1])
            yield [*options[: k + 1], value - (0.01 if value > 0.1 else 0.001), *options[k + 2 :]]


@pytest.mark.parametrize("kind", KINDS)
def test_the_suggested_limits_pass(kind, random, folder):
    fault, gate, others = KINDS[kind]
    write_csv("real.csv", table(random))
    write_csv("last.csv", table(random))
    write_csv("new.csv", fault(table(random)))
    options = suggested(run("compare", *TABLES, *others, *gate, "-o", "r.json"))
    assert run("compare", *TABLES, *others, *options).exit_code == 0
    assert run("report", "r.json", *options).exit_code == 0
    if "--max" not in gate and "--min" not in gate:  # the stricter of two such limits would hold
        assert run("compare", *TABLES, *others, *gate, *options).exit_code == 0
    if "0.02" not in options:
        assert all(run("report", "r.json", *less).exit_code == 1 for less in tightened(options))


def test_a_relation_that_a_tolerance_would_hide(random, folder):
    for name, correlation in (("real.csv", 0.9), ("new.csv", 0.0)):
        write_csv(name, dict(zip("abc", related(random, 90, 3, correlation).T, strict=True)))
    gate = ("--metrics", "relation", "--fail-on-different", "--tolerance", 0.15)
    done = run("compare", *TABLES, *gate)
    assert "too few to show" in done.stderr
    assert run("compare", *TABLES, *gate, *suggested(done)).exit_code == 0


def test_the_suggested_limits_of_an_audit_pass(random, folder):
    real, holdout = random.normal(size=(2, 800, 6))
    tables = {"real": real, "holdout": holdout, "new": real + 0.5 * random.normal(size=real.shape)}
    for name, values in tables.items():
        write_csv(f"{name}.csv", dict(zip("abcdef", values.T, strict=True)))
    audit = ("audit", *TABLES, "--holdout", "holdout.csv", "--target", "a")
    options = suggested(run(*audit, "--min", "utility=0.9", "-o", "r.json"))
    assert options[0] == "--risk-tolerance" and options[2] == "--min"
    assert run(*audit, *options).exit_code == 0
    assert all(run("report", "r.json", *less).exit_code == 1 for less in tightened(options))


@pytest.mark.parametrize("allowed", [[], ["--max", "copied=0.01"], ["--max", "copied=1"]])
def test_nothing_is_suggested_that_lets_real_people_through(allowed, random, folder):
    real, new = table(random), shifted(table(random))
    write_csv("real.csv", real)
    write_csv("new.csv", {name: changed(new[name], 100, real[name]) for name in real})
    done = run("compare", *TABLES, *DIFFERENT, *allowed)
    assert done.exit_code == 1 and "least limits" not in done.stderr
    assert done.stderr.endswith("could let real people through.\n")


def test_nothing_is_suggested_for_a_declared_rule(random, folder):
    for name in TABLES:
        write_csv(name, table(random))
    done = run("compare", *TABLES, *DIFFERENT, "--rule", "b < 0")
    assert done.exit_code == 1 and "limits" not in done.stderr


@pytest.mark.parametrize(
    ("kind", "criterion"),
    [("run", "counts from 0.2% of the rows"), ("rounding", "a rule counts from 2% of the rows")],
)
def test_a_failure_within_the_tolerance_names_its_criterion(kind, criterion, random):
    real, new = random.integers(0, 1000, (2, 50_000))
    new[:400] = 9999
    if kind == "rounding":
        new = random.integers(0, 1000, 50_000) + 0.25
    result = samedist.compare(real, new, fail_on_different=True, tolerance=0.02)
    [failure] = result.gate["failures"]
    assert result["distance"][0, 0] < 0.02 and criterion in failure["cause"]
    assert "0.2% of the rows" in " ".join(str(result).split()) + result._repr_html_()


def test_a_tolerance_for_fidelity_accepts_no_more_risk_than_its_own_default(random, folder):
    real, holdout = random.normal(size=(2, 800, 6))
    leaky = real + 0.5 * random.normal(size=real.shape)
    options = {"holdout": holdout, "metrics": "membership", "max": "copied=1"}
    result = samedist.audit(real, leaky, tolerance=0.9, **options)
    assert not result.gate["passed"] and result.settings["risk_tolerance"] == 0.02
    assert samedist.audit(real, leaky, tolerance=0.01, **options).settings["risk_tolerance"] == 0.01
    result.check(risk_tolerance=0.9)
    samedist.audit(real, leaky, risk_tolerance=0.9, **options).save("r.json")
    assert run_json("report", "r.json", "--tolerance", 0.01)["gate"]["passed"]
    assert not run_json("report", "r.json", "--risk-tolerance", 0)["gate"]["passed"]
