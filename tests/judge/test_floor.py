"""The floor on rows, and `--min rows=N`."""

import re

import numpy as np
import pytest

import samedist
from tests.helpers import run, run_json, write_csv

GATE = {"fail_on_different": True, "tolerance": 0.02}


def table(random, rows):
    return {
        "dose": random.lognormal(size=rows),
        "pulse": random.normal(size=rows),
        "ward": random.choice(list("abcd"), rows),
    }


def visits(random, people, first, each=6):
    return table(random, people * each) | {"who": np.repeat(first + np.arange(people), each)}


def floors(result):
    failures = result.gate["failures"]
    return [(f["value"], f["limit"]) for f in failures if f["kind"] == "too_few_rows"]


@pytest.mark.parametrize(("rows", "floor"), [(61, 31), (700, 350), (4001, 2000), (9000, 2000)])
def test_it_is_half_the_original_or_2000(rows, floor, random):
    candidates = [table(random, floor - 1), table(random, floor)]
    result = samedist.compare(table(random, rows), candidates, **GATE)
    assert result["passed"].tolist() == [0, 1] and result["too_few_rows"].tolist() == [1, 0]
    assert floors(result) == [(floor - 1, floor)]


def test_it_is_50_where_columns_are_looked_at_alone(random):
    original, candidates = table(random, 5000), [table(random, 49), table(random, 50)]
    by_column = samedist.compare(original, candidates, metrics="per_column", **GATE)
    alone = samedist.compare(original["dose"], [c["dose"] for c in candidates], **GATE)
    assert floors(by_column) == floors(alone) == [(49, 50)]


def test_it_counts_entities_and_its_advice_works(random):
    reference = samedist.Reference(visits(random, 300, 0), entity="who", **GATE)
    few, enough = visits(random, 149, 1000), visits(random, 150, 2000)
    result = reference.compare([few, enough])
    assert floors(result) == [(149, 150)] and result["passed"].tolist() == [0, 1]
    (advice,) = re.findall(r"--min (\S+)", result.gate["failures"][0]["cause"])
    assert advice == "rows=894" and reference.compare(few, min=advice).gate["passed"]


@pytest.mark.parametrize("command", ["compare", "bootstrap", "power"])
def test_min_rows_lowers_or_raises_it(command, random, folder):
    files = write_csv("o.csv", table(random, 800)), write_csv("c.csv", table(random, 120))
    options = ["--fail-on-different", "--tolerance", 0.02]
    options += ["--replicates", 20] * (command != "compare")
    done = run(command, *files, *options)
    assert done.exit_code == 1 and "a pass needs 400" in done.stderr
    assert "give --min rows=120" in done.stderr
    assert run(command, *files, *options, "--min", "rows=120").exit_code == 0
    done = run(command, *files, *options, "--min", "rows=121")
    assert done.exit_code == 1 and "--min rows asks for 121" in done.stderr


def test_a_gate_of_limits_has_a_floor_only_if_one_is_given(random):
    tables = table(random, 800), table(random, 120)
    assert samedist.compare(*tables, max=0.5).gate["passed"]
    assert floors(samedist.compare(*tables, max=0.5, min={"rows": 200})) == [(120, 200)]
    assert floors(samedist.compare(*tables, min={"rows": 200})) == [(120, 200)]


def test_min_rows_alone_keeps_the_rest_of_a_saved_gate(random, folder):
    fresh = table(random, 120)
    candidates = {"fresh": fresh, "shifted": fresh | {"pulse": fresh["pulse"] + 3}}
    result = samedist.compare(table(random, 800), candidates, **GATE)
    result.save("r.json")
    again = run_json("report", "r.json", "--min", "rows=100")
    assert [(c["passed"], c["too_few_rows"]) for c in again["candidates"]] == [
        (True, False),
        (False, False),
    ]
    assert again["gate"]["min"] == ["rows=100"] and again["gate"]["fail_on_different"]
    with pytest.raises(AssertionError, match=r"^The gate failed:\nshifted, column 'pulse'"):
        result.check(min="rows=100")


def test_a_saved_gate_keeps_its_floor_under_another_tolerance(random, folder):
    tables = table(random, 800), table(random, 120)
    samedist.compare(*tables, min="rows=100", **GATE).save("r.json")
    assert run("report", "r.json", "--tolerance", 0.05).exit_code == 0


def test_min_rows_counts_the_values_of_paired_cases(random):
    cases = random.normal(size=(3, 400)), random.normal(size=(3, 30))
    assert floors(samedist.paired(*cases, **GATE)) == [(30, 50)] * 3
    assert samedist.paired(*cases, min="rows=30", **GATE).gate["passed"]


@pytest.mark.parametrize(
    "limit", [{"min": f"rows={n}"} for n in ("-1", "2.5", "inf", "many", "")] + [{"max": "rows=9"}]
)
def test_a_senseless_floor_is_refused(limit):
    with pytest.raises(samedist.InputError, match="--min rows=N, where N is a whole number"):
        samedist.compare([1, 2], [1, 2], **limit)


def test_a_small_candidate_is_marked_in_the_ranking_with_no_gate(random):
    candidates = {"small": table(random, 90), "large": table(random, 600)}
    result = samedist.compare(table(random, 600), candidates, holdout=table(random, 50))
    text = " ".join(str(result).split())
    assert re.findall(r"!\d (\w+)", text) == ["small"] and "!: it has too few rows." in text
    assert "Too few rows to rule out a large fault: small." in text
    assert result._repr_html_().count("(too few)") == 1
    marks = result.leaderboard().set_index("candidate")["too_few_rows"]
    assert marks.dropna().to_dict() == {"small": True, "large": False}
