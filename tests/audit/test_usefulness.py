"""The detector, utility and the coefficients."""

from functools import partial

import numpy as np
import pytest
from scipy import optimize, special, stats

import samedist
from devtools.audit_cases import drawn_from, innocent_trial, swapped, with_parity
from devtools.copy_cases import people, rows_of
from devtools.panels import visits
from samedist.score.audit import frames
from tests.helpers import run


def audited(metric, original, candidates, holdout, **options):
    return samedist.audit(
        original, candidates, holdout=holdout, metrics=metric, detail=False, **options
    )


def linear(random, rows, slopes=(2, -1, 0.5)):
    x, group = random.normal(size=(2, rows)), random.choice(list("abc"), rows, p=[0.6, 0.39, 0.01])
    signal = slopes[0] * x[0] + slopes[1] * x[1] + slopes[2] * (group == "b")
    return {"x": 100 + 10 * x[0], "z": x[1], "group": group, "y": signal + random.normal(size=rows)}


def test_a_flag_that_is_no_longer_the_xor_of_two_is_detected_and_named(random):
    real, holdout, *candidates = (
        with_parity(random, people(random, 1500), is_kept) for is_kept in (1, 1, 1, 0)
    )
    result = audited("relation,detection", real, candidates, holdout)
    assert not result["differs"].any()
    assert result["detection_low"][0] < 0.5 < result["detection_high"][0]
    assert result["detection"][1] > 0.7 and result["detected_columns"][0] == ()
    assert set(result["detected_columns"][1]) == {"left", "right", "either"}
    assert "can tell its rows from real ones, by" in result.findings(1)[0]["text"]


def test_the_xor_is_also_found_among_flags_alone(random):
    flags = (with_parity(random, {"n": np.zeros(600)}, is_kept) for is_kept in (1, 1, 0))
    real, holdout, candidate = ({k: v for k, v in table.items() if k != "n"} for table in flags)
    assert audited("detection", real, candidate, holdout)["detection"][0] > 0.7


def test_the_detector_does_not_just_know_rows_or_people_again(random):
    real, holdout, fresh = (people(random, 400) for _ in range(3))
    repeated = rows_of(fresh, np.arange(2000) // 5)
    panels = [visits(random, 150, first_id=k * 10**6) for k in range(3)]
    for tables in ((real, repeated, holdout), panels):
        result = audited("detection", *tables)
        assert result["detection"][0] < 0.6
        assert result["detection_high"][0] - result["detection_low"][0] > 0.1


@pytest.mark.exhaustive
def test_fresh_rows_are_seldom_detected():
    draw = partial(drawn_from, "people")
    trials = [innocent_trial(draw, (200, 100, 200), s, metrics="detection") for s in range(100)]
    assert np.mean(trials, axis=0)[0] >= 0.9


def test_utility_is_near_the_best_possible_and_ranks_and_gates(random):
    real, holdout, fresh = (linear(random, 1500) for _ in range(3))
    candidates = {"shuffled": swapped(random, fresh, 1), "fresh": fresh}
    result = audited(
        "utility", real, candidates, holdout, target="y", rank_by="utility", min="utility=0.7"
    )
    best = 1 - 1 / holdout["y"].var()
    assert best - 0.05 < result["utility"][1] < best and result["utility"][0] < 0.05
    assert result["original_utility"] == pytest.approx(result["utility"][1], abs=0.02)
    assert result["utility_measure"][0] == "R²" and result.ranking == ["fresh", "shuffled"]
    (failure,) = result.gate["failures"]
    assert (failure["kind"], failure["candidate"]) == ("under_limit", "shuffled")
    assert "is under the limit 0.7" in failure["message"] and "higher is better" in str(result)


def test_the_utility_of_classes_is_an_auc(random):
    real, holdout, fresh = (linear(random, 1000) for _ in range(3))
    signal = 0.2 * holdout["x"] - holdout["z"] + 0.5 * (holdout["group"] == "b")
    high, low = signal[holdout["y"] > 0], signal[holdout["y"] <= 0]
    best = stats.mannwhitneyu(high, low).statistic / (len(high) * len(low))
    for classes in (lambda y: (y > 0) * 5.0, lambda y: np.where(y > 0, "yes", "no")):
        ours, theirs, other = (t | {"y": classes(t["y"])} for t in (real, holdout, fresh))
        candidates = [other, other | {"y": classes(np.ones(1000))}, other | {"y": [None] * 1000}]
        result = audited("utility", ours, candidates, theirs, target="y")
        assert best - 0.03 < result["utility"][0] < best and result["utility"][1] == 0.5
        assert np.isnan(result["utility"][2]) and result["utility_measure"][0] == "AUC"
    three = (t | {"y": np.digitize(t["y"], [-1, 1])} for t in (real, fresh, holdout))
    assert 0.8 < audited("utility", *three, target="y", categorical="y")["utility"][0] < best


def test_a_long_table_is_sampled_by_whole_people(random, monkeypatch):
    monkeypatch.setattr(frames, "MOST_ROWS", 400)
    tables = [visits(random, 200, first_id=k * 10**6) for k in range(3)]
    seen, make = [], frames._frame
    monkeypatch.setattr(frames, "_frame", lambda *given: seen.append(make(*given)) or seen[-1])
    assert audited("utility", *tables, target="smokes")["utility"][0] > 0.8
    assert [set(np.bincount(frame.people)) for frame in seen] == [{6}] * 3
    assert all(390 <= len(frame) <= 400 for frame in seen)


def design_of(table):
    return np.column_stack(
        [np.ones(len(table["x"])), table["x"], table["z"], table["group"] == "b"]
    )


def test_linear_coefficients_equal_least_squares_and_changes_are_named(random):
    real, holdout, flipped = (
        linear(random, 900),
        linear(random, 100),
        linear(random, 900, (2, 1, 0)),
    )
    result = audited("coefficients", real, {"flipped": flipped, "copy": real}, holdout, target="y")
    found = result.coefficients("flipped")
    assert found["term"].tolist() == ["x", "z", "group = b"]  # and no rare label
    for table, (value, high) in (
        (real, ("original", "original_high")),
        (flipped, ("value", "high")),
    ):
        x, y = design_of(table), table["y"]
        solver = np.linalg.pinv(x)
        variances = solver**2 @ (y - x @ solver @ y) ** 2 * 900 / (900 - 4)
        assert found[value].tolist() == pytest.approx((solver @ y)[1:])
        half = stats.norm.isf(0.025) * np.sqrt(variances[1:])
        assert (found[high] - found[value]).tolist() == pytest.approx(half)
    assert found["change"].isna().tolist() == [True, False, False] and found["change"][1] == "sign"
    assert found["overlap"][1] == 0 and result["coefficient_overlap"][1] == pytest.approx(1)
    assert result["changed_coefficients"].tolist() == [("z", "group = b"), ()]
    assert any("z (sign)" in finding["text"] for finding in result.findings("flipped"))


def test_logistic_coefficients_are_the_likeliest_and_survive_awkward_columns(random):
    def table(rows):
        found = linear(random, rows, (0.8, -0.5, 0.5))
        is_sure = random.random(rows) < 0.05
        extra = {"twice": 2 * found["z"], "sure": np.where(is_sure, "yes", "no")}
        return found | extra | {"y": (found["y"] > 0) | is_sure}

    real, holdout, fresh = table(900), table(100), table(900)
    candidates = {"fresh": fresh, "no b": fresh | {"group": ["a"] * 900}}
    result = audited("coefficients", real, candidates, holdout, target="y")
    x, sign = design_of(real) - [0, 100, 0, 0], np.where(real["y"], 1, -1)
    best = optimize.minimize(lambda b: -special.log_expit(sign * (x @ b)).sum(), np.zeros(4)).x
    assert result.coefficients("fresh")["original"].tolist() == pytest.approx(best[1:], abs=1e-4)
    assert result.coefficients("no b")["change"].tolist()[-1] == "lost"
    assert any("cannot be fitted: group = b" in f["text"] for f in result.findings("no b"))


def test_a_target_that_other_columns_determine_has_no_coefficients(random):
    tables = [(t := linear(random, 300)) | {"y": t["z"] > 0} for _ in range(3)]
    tables = [{name: table[name] for name in ("z", "y")} for table in tables]
    result = audited("coefficients", *tables, target="y")
    assert np.isnan(result["coefficient_overlap"][0]) and "determine it" in result.messages[0]
    assert result.coefficients().empty


def test_one_persons_rows_do_not_narrow_a_coefficients_interval(random):
    tables = [visits(random, 150, first_id=k * 10**6) for k in range(3)]
    widths = []
    for options in ({}, {"ignore": "patient_id"}):
        found = audited("coefficients", *tables, target="pressure", **options).coefficients()
        widths.append((found["high"] - found["low"])[found["term"] == "age"].item())
    assert widths[0] > 1.4 * widths[1]


def test_utility_is_given_for_each_subgroup_and_a_harmed_one_is_named(random, folder):
    def table(sign):
        found, group = linear(random, 1500), random.choice(list("abc"), 1500, p=[0.8, 0.1, 0.1])
        return found | {"group": group, "y": np.where(group == "c", sign, 1) * found["y"]}

    real, holdout = table(1), table(1)
    holdout["group"][(holdout["group"] == "b") & (np.arange(1500) > 30)] = "new"
    candidates = {"fresh": table(1), "harmed": table(-1), "empty": table(1) | {"y": [None] * 1500}}
    result = audited("utility", real, candidates, holdout, target="y", within="group")
    entries = {entry["name"]: entry["subgroups"] for entry in result.to_dict()["candidates"]}
    fresh, harmed = ({g["name"]: g for g in entries[name]} for name in ("fresh", "harmed"))
    best = 1 - 1 / holdout["y"][holdout["group"] == "a"].var()
    assert best - 0.05 < fresh["a"]["utility"] < best and fresh["b"]["utility"] is None
    assert harmed["c"]["utility_high"] < 0.3 and harmed["c"]["original_utility"] > 0.7
    assert all(group["utility"] is None for group in entries["empty"])
    named = [
        [f["subgroups"] for f in result.findings(n) if f["kind"] == "subgroup_utility"]
        for n in candidates
    ]
    assert named[0] == [] and named[1][0][0] == "c"
    assert (
        result.subgroups("harmed").groupby("subgroup")["utility"].first()["c"]
        == harmed["c"]["utility"]
    )
    result.save("r.json")
    shown = run("report", "r.json", "--show", "harmed", "-o", "r.html").stdout
    assert "Where group is c, a model" in shown and f"{harmed['a']['utility']:.3f}" in shown
    assert "Subgroups of harmed" in (folder / "r.html").read_text()
