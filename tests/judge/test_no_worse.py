"""`--no-worse-than`: a gate against an earlier release."""

import json

import numpy as np
import pytest

import samedist
from devtools.decisions import related
from devtools.releases import GENERATORS, is_called_worse
from samedist.explain.changes import changes_of
from tests.helpers import run, run_json, write_csv

ROWS = 2000


def people(random, rows=ROWS, shift=0.4):
    """A faulty generator's table, or with no `shift` a real one."""
    a, b, c = related(random, rows, 3, 0.5).T
    group = random.choice(["x", "y", "z"], rows, p=[0.5, 0.42, 0.08])
    return {"a": a + shift, "b": b, "c": c, "group": group}


def only(table, rows):
    return {name: values[rows] for name, values in table.items()}


def failures(result):
    return {(f["kind"], f["column"], f["metric"]) for f in result.gate["failures"]}


@pytest.fixture
def tables(random):
    return people(random, shift=0), people(random), people(random)


@pytest.fixture
def files(tables, folder):
    real, last, new = tables
    worse = new | {"a": new["a"] - 0.4, "b": new["b"] + 0.35}
    for name, table in {"real": real, "last": last, "same": new, "worse": worse}.items():
        write_csv(f"{name}.csv", table)
    run("compare", "real.csv", "last.csv", "-o", "last.json")


@pytest.mark.parametrize("last", ["last.csv", "last.json"])
@pytest.mark.parametrize("command", [["compare"], ["bootstrap", "--replicates", 20]])
def test_a_better_score_does_not_hide_a_worse_column(command, last, files):
    found = run_json(*command, "real.csv", "same.csv", "worse.csv", "--no-worse-than", last)
    candidates = {candidate["name"]: candidate for candidate in found["candidates"]}
    assert candidates["same"]["passed"] and not candidates["worse"]["passed"]
    [failure] = found["gate"]["failures"]
    before = samedist.Result.load("last.json")["distance"][0, 1]
    assert (failure["kind"], failure["column"], failure["before"]) == ("worse", "b", before)
    assert failure["value"] == candidates["worse"]["columns"]["b"]["distance"]
    assert f"rose from {before:.4f} to {failure['value']:.4f}" in failure["message"]


def test_a_saved_result_is_gated_without_the_data(files, folder):
    run("compare", "real.csv", "worse.csv", "-o", "plain.json")
    assert run("report", "plain.json", "--no-worse-than", "last.json").exit_code == 1
    done = run("report", "plain.json", "--no-worse-than", "last.csv")
    assert done.exit_code == 2 and "-o last.json" in done.stderr

    run("compare", "real.csv", "worse.csv", "--no-worse-than", "last.csv", "-o", "gated.json")
    assert samedist.Result.load("gated.json").to_dict() == json.loads(
        (folder / "gated.json").read_text()
    )
    assert run("report", "gated.json", "--no-worse-than", "last.csv").exit_code == 1
    assert run("report", "gated.json", "--tolerance", 0.01).exit_code == 1
    assert run("report", "gated.json", "--tolerance", 0.2).exit_code == 0
    first, *others = changes_of(samedist.Result.load(folder / "gated.json")._record, "worse")
    assert (first.what, first.fails) == ("b: distance", True)
    assert {change.what for change in others if not change.fails} == {
        *("a: distance", "c: distance", "group: distance", "copied")
    }


def test_python_takes_a_table_or_a_result(tables):
    real, last, new = tables
    earlier = samedist.compare(real, last)
    worse = new | {"b": new["b"] + 0.4}
    for given in (last, earlier):
        result = samedist.compare(real, [new, worse], no_worse_than=given)
        assert result["passed"].tolist() == [1, 0]
    samedist.compare(real, new).check(no_worse_than=earlier)
    with pytest.raises(AssertionError, match="column 'b': worse than"):
        samedist.compare(real, worse).check(no_worse_than=earlier)


def test_what_is_no_single_release_is_refused(files, folder):
    run("compare", "real.csv", "last.csv", "same.csv", "-o", "two.json")
    saved = json.loads((folder / "last.json").read_text())
    (folder / "stopped.json").write_text(json.dumps(saved | {"complete": False}))
    problems = {"two.json": "2 candidates", "stopped.json": "incomplete", "gone.csv": "gone.csv"}
    for last, problem in problems.items():
        done = run("compare", "real.csv", "same.csv", "--no-worse-than", last)
        assert done.exit_code == 2 and problem in done.stderr
    done = run("compare", "real.csv", "same.csv", "--no-worse-than", "last.json", "-o", "last.json")
    assert done.exit_code == 2 and "one of the inputs" in done.stderr


def test_a_column_that_the_release_lacks_must_not_differ(tables):
    real, last, new = tables
    for column, expected in (("a", {("differs", "a", "p")}), ("b", set())):
        lacking = {name: values for name, values in last.items() if name != column}
        assert failures(samedist.compare(real, new, no_worse_than=lacking)) == expected


def test_a_tiny_release_excuses_nothing(tables):
    real, last, new = tables
    result = samedist.compare(real, new, no_worse_than=only(last, slice(10)))
    assert failures(result) == {("differs", "a", "p")}


def test_it_has_the_rules_of_every_gate(tables):
    real, _, new = tables
    copier = {name: np.concatenate([new[name][300:], real[name][:300]]) for name in real}
    candidates = {"copier": copier, "extra": new | {"d": new["a"]}, "few": only(new, slice(60))}
    result = samedist.compare(real, candidates, no_worse_than=copier)
    assert [(f["candidate"], f["metric"]) for f in result.gate["failures"]] == [
        (name, {"copier": "copied", "extra": "unchecked_column", "few": "rows"}[name])
        for name in result.ranking
    ]


def test_more_copies_are_worse_even_within_their_limit(tables):
    real, last, new = tables

    def copying(table, rows):
        return {name: np.concatenate([table[name][rows:], real[name][:rows]]) for name in real}

    candidates = [copying(new, 100), copying(new, 300)]
    result = samedist.compare(real, candidates, no_worse_than=copying(last, 100), max="copied=1")
    assert result["passed"].tolist() == [1, 0]
    assert failures(result) == {("worse", None, "copied")}


def test_an_old_fault_does_not_hide_a_new_one(random):
    def unrelated():
        return related(random, ROWS, 3, 0.0)

    real = related(random, ROWS, 3, 0.95)
    result = samedist.compare(real, unrelated() + np.array([0.4, 0, 0]), no_worse_than=unrelated())
    assert failures(result) == {("worse", "0", "ks")}


def test_new_wild_values_are_worse(tables):
    real, last, new = tables
    new["c"][:40] = 999
    result = samedist.compare(real, new, no_worse_than=last, tolerance=0.02)
    assert failures(result) == {("worse", "c", "outside")}


def test_a_subgroup_that_got_worse_or_scarce_fails(tables):
    real, last, new = tables
    is_small = new["group"] == "z"
    candidates = {
        "same": new,
        "worse": new | {"b": new["b"] + 1.2 * is_small},
        "scarce": only(new, ~is_small | (np.cumsum(is_small) <= 20)),
    }
    result = samedist.compare(real, candidates, within="group", no_worse_than=last, tolerance=0.03)
    found = {(f["candidate"], f["column"], f.get("subgroup")) for f in result.gate["failures"]}
    assert found == {("worse", "b", "z"), ("scarce", None, None), ("scarce", "group", None)}

    without_subgroups = samedist.compare(real, last)
    result = samedist.compare(real, new, within="group", no_worse_than=without_subgroups)
    assert failures(result) == {("differs", "a", "p")}
    assert all(failure["subgroup"] for failure in result.gate["failures"])


def test_no_measure_is_said_to_rise_that_fell(tables):
    real, last, new = tables
    emptied = new | {"a": np.where(new["group"] == "z", np.nan, new["a"])}
    result = samedist.compare(real, emptied, within="group", no_worse_than=last)
    worse = [f for f in result.gate["failures"] if f["kind"] == "worse"]
    assert worse and all(f["value"] > f["before"] for f in worse)


def test_a_risk_that_rose_fails_even_within_its_limit(random):
    real, holdout, last, new = random.normal(size=(4, 600, 6))
    leaky = real + random.normal(size=real.shape) * 0.2
    limits = {"copied": 1, "membership": 1, "inference": 1, "linkability": 1, "singling_out": 1}
    options = {"holdout": holdout, "metrics": "membership", "max": limits}
    result = samedist.audit(real, [new, leaky], no_worse_than=last, **options)
    assert result["passed"].tolist() == [1, 0]
    assert ("worse", None, "membership") in failures(result)
    again = real + random.normal(size=real.shape) * 0.2
    assert samedist.audit(real, again, no_worse_than=leaky, **options).gate["passed"]


def test_a_pass_says_how_much_it_could_have_missed(tables):
    real, last, new = tables
    gate = samedist.compare(real, new, no_worse_than=last).gate
    before = gate["baseline"]["whole"]["columns"]["a"]["distance"]
    # The one-sided bound for two tables of 2,000 at 0.05 / 4, and 0.84 standard errors.
    margin = (np.sqrt(np.log(80) / 2) + 0.42) / np.sqrt(ROWS / 2)
    assert gate["could_miss"] == pytest.approx(before + margin)


@pytest.mark.exhaustive(sample=2)
@pytest.mark.parametrize("generator", GENERATORS)
def test_draws_of_one_generator_pass_and_a_worse_column_fails(generator):
    sizes = ((2000, 2000), (500, 2000), (2000, 500))
    assert sum(is_called_worse(generator, *s, seed) for s in sizes for seed in range(4)) <= 1
    assert is_called_worse(generator, 2000, 2000, seed=0, worsening=0.15)


def test_a_rule_that_was_broken_just_under_notice_is_not_worse(random):
    def dated(rows, swapped):
        start = random.integers(0, 1000, rows)
        end = start + random.integers(0, 500, rows)
        return {"start": start, "end": np.where(np.arange(rows) < swapped, start - 1, end)}

    real, last = dated(ROWS, 0), dated(ROWS, 4)
    assert not samedist.compare(real, last)["broken"].any()
    result = samedist.compare(real, [dated(ROWS, 16), dated(ROWS, 80)], no_worse_than=last)
    assert result["broken"].all() and result["passed"].tolist() == [1, 0]


def claims(random, rare=0.025, cap=np.inf, empty=0.03, rich=0.25):
    """A table with a rare label, a tail, empty cells and a small group of high earners."""
    group = random.choice(["most", "few"], 4000, p=[0.92, 0.08])
    return {
        "kind": random.choice(["a", "b", "rare"], 4000, p=[0.6 - rare, 0.4, rare]),
        "amount": random.normal(size=4000).clip(max=cap),
        "age": np.where(random.random(4000) < empty, np.nan, random.normal(size=4000)),
        "group": group,
        "rich": random.random(4000) < np.where(group == "few", rich, 0.25),
    }


@pytest.mark.parametrize(
    ("fault", "column", "measure", "words"),
    [
        ({"rare": 0}, "kind", "lost_share", "0% of its values are 'rare'"),
        ({"rare": 0.001}, "kind", "doubled_share", "are 'rare'"),
        ({"cap": 2}, "amount", "lost_share", "above all of this table's"),
        ({"empty": 0}, "age", "doubled_share", "0% of its cells are empty"),
        ({"rich": 0}, "group", "combination_gap", "in no row here"),
    ],
)
def test_a_fault_of_a_few_percent_is_worse_only_if_it_is_new(fault, column, measure, words, random):
    real, good, faulty, again = (claims(random, **given) for given in ({}, {}, fault, fault))
    result = samedist.compare(real, [claims(random), again], no_worse_than=good)
    assert result["passed"].tolist() == [1, 0]
    [failure] = (f for f in result.gate["failures"] if f["column"] == column)
    assert failure["metric"] == measure and words in failure["message"]
    assert samedist.compare(real, again, no_worse_than=faulty).gate["passed"]
