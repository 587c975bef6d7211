"""The four risks see leaks, spare fresh rows, and never pass what they could not judge."""

from functools import partial

import numpy as np
import pytest

import samedist
from devtools.audit_cases import (
    LEAKS,
    OPTIONS,
    POPULATIONS,
    RISKS,
    RISKS_ALONE,
    copying,
    drawn_from,
    innocent_trial,
    size_of,
)
from devtools.copy_cases import addresses, people, rows_of, together
from devtools.panels import visits
from tests.helpers import assert_close, comparable

# No limit on the columns, or on copies.
ONLY_RISKS = ["1", "copied=1"]


@pytest.fixture(scope="module")
def tables():
    random = np.random.default_rng(1)
    return people(random, 800), people(random, 400), people(random, 800)


def audited(original, candidates, holdout, **options):
    return samedist.audit(original, candidates, holdout=holdout, **RISKS_ALONE | options)


def found_in(result, i=0):
    return {name for name, best in RISKS.items() if result[f"{name}_bound"][i] > best}


def failing(result, **gate):
    try:
        result.check(**gate)
    except AssertionError as error:
        return str(error)
    return ""


@pytest.fixture(scope="module")
def copies(tables):
    real, holdout, fresh = tables
    return audited(real, {str(s): copying(s, real, fresh) for s in (0, 0.2, 0.5, 1)}, holdout)


def test_every_risk_rises_with_the_share_that_is_copied(copies):
    for name, best in RISKS.items():
        assert (np.diff(copies[name]) > 0).all() and copies[name][-1] > 0.95
        assert copies[f"{name}_low"][0] == best < copies[f"{name}_low"][1]
        assert (copies[f"{name}_low"] <= copies[name]).all()
        assert (copies[name] <= copies[f"{name}_high"]).all()
    assert copies["membership"] == pytest.approx([0.5, 0.6, 0.75, 1], abs=0.04)
    assert copies["membership_picked_out"] == pytest.approx([0.01, 0.2, 0.5, 1], abs=0.04)
    assert copies.findings("0") == []


def test_a_risk_fails_every_gate_unless_a_limit_or_the_tolerance_allows_it(copies):
    told = failing(copies, max=ONLY_RISKS)
    assert "\n0:" not in told and all(f"\n0.2: {name} " in told for name in RISKS)
    assert "\n0.2: membership" in failing(copies, max=ONLY_RISKS, tolerance=0.3)
    told = failing(copies, max=ONLY_RISKS, risk_tolerance=0.3)
    assert "\n0.2:" not in told and "\n0.5: membership 0.7" in told and "risk tolerance" in told
    told = failing(copies, max=[*ONLY_RISKS, *(f"{name}=0.9" for name in RISKS)])
    assert "\n0.5:" not in told and "\n1: inference 1 is over the limit 0.9" in told


HOLES = "fresh rows, less those near real ones"


@pytest.mark.exhaustive
def test_the_holes_that_a_filter_leaves_are_found_now_and_then():
    def trial(random):
        real = people(random, 2000)
        return audited(real, LEAKS[HOLES][0](random, real, 2000), people(random, 2000))

    results = [trial(np.random.default_rng(seed)) for seed in range(6)]
    found = [result for result in results if found_in(result)]
    assert len(found) >= 2 and all(found_in(result) == {"membership"} for result in found)
    assert all(result["membership_clue"][0].startswith("the absence of rows") for result in found)
    # One trial's standard error is 0.009, so the six together leave no doubt.
    assert np.mean([result["membership"][0] for result in results]) > 0.52


@pytest.mark.exhaustive(sample=3)
@pytest.mark.parametrize("name", [name for name in LEAKS if name != HOLES])
def test_a_leak_that_tries_to_hide_is_found(name, random):
    (make, seeing), real = LEAKS[name], people(random, 2000)
    result = audited(real, make(random, real, 2000), people(random, 1000))
    assert found_in(result) >= set(seeing)


def test_reused_values_are_named_and_only_their_column(tables, random):
    real, holdout, fresh = tables
    result = audited(real, fresh | {"income": random.permutation(real["income"])}, holdout)
    assert found_in(result) == {"membership", "singling_out"}
    assert all("exact values of income" in finding["text"] for finding in result.findings())


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", POPULATIONS)
def test_fresh_rows_are_seldom_accused(name):
    draw, options = partial(drawn_from, name), OPTIONS.get(name, {}) | {"metrics": "membership"}
    trials = [innocent_trial(draw, (240, 120, 240), seed, **options) for seed in range(40)]
    *coverages, alarms = np.nan_to_num(np.array(trials, float), nan=1).mean(axis=0)
    assert min(coverages) >= 0.9 and alarms <= 0.1


@pytest.mark.parametrize("name", ["rare labels", "skewed, 30% empty"])
def test_swapping_the_real_tables_only_turns_the_attack_around(name, random):
    """Were they coded by the original alone, the holdout's rows would stand out."""
    first, second, fresh = drawn_from(name, random, (300, 300, 900))
    results = [
        audited(ours, fresh, theirs, **OPTIONS.get(name, {}))
        for ours, theirs in ((first, second), (second, first))
    ]
    assert not any(map(found_in, results))
    assert results[0]["membership"] == pytest.approx(results[1]["membership"], abs=0.04)


def test_a_secret_narrows_the_inference(tables):
    real, holdout, fresh = tables
    leaky = real | {"region": fresh["region"]}
    results = [audited(real, leaky, holdout, secret=s) for s in ("Region", ["region", "sex"])]
    assert "inference" not in found_in(results[0]) and results[0]["inference_high"][0] < 0.1
    assert results[1]["inferred_column"][0] == "sex" and results[1]["inference"][0] > 0.9


def test_a_secret_that_anyone_can_guess_is_not_called_safe(tables):
    real, holdout, fresh = (table | {"title": table["sex"] == "f"} for table in tables)
    columns = ("sex", "title", "age", "plan")
    real, holdout, fresh = ({name: t[name] for name in columns} for t in (real, holdout, fresh))
    every = audited(real, fresh, holdout)
    assert every["unjudged_secrets"][0] == ("sex", "title") and every["inference_high"][0] < 0.5
    asked = audited(real, fresh, holdout, secret=["age", "sex"])
    assert np.isnan(asked["inference"][0]) and "attack on sex nearly always" in failing(
        asked, max=1
    )
    assert not failing(asked, max=["1", "inference=1"])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda real, holdout: rows_of(holdout, slice(99)), "holdout is too small to tell"),
        (lambda real, holdout: real, "holdout overlaps the original"),
        (lambda real, holdout: together(holdout, rows_of(real, slice(30))), "holdout overlaps"),
    ],
)
def test_a_bad_holdout_is_said_to_be_so_and_passes_nothing(make, cause, tables):
    real, holdout, fresh = tables
    result = audited(real, fresh, make(real, holdout), metrics="per_column,membership")
    assert all(np.isnan(result[name][0]) for name in RISKS) and cause in result.messages[0]
    assert failing(result, max=1).count(cause) == 1
    assert "could not be judged" in result._repr_html_()


@pytest.mark.parametrize("leaked", ["rows", "keys"])
def test_a_candidate_with_the_holdouts_people_is_not_measured(leaked, tables, random):
    real, holdout, fresh = (t | {"email": addresses(random, size_of(t), 1)} for t in tables)
    mixed = together(rows_of(holdout, slice(40)), rows_of(fresh, slice(40, None)))
    mixed = (
        mixed | {"email": fresh["email"]} if leaked == "rows" else fresh | {"email": mixed["email"]}
    )
    metrics = "membership,detection,utility"
    candidates = {"mixed": mixed, "fresh": fresh}
    result = audited(real, candidates, holdout, metrics=metrics, target="plan", attacks=100)
    for name in (*RISKS, "detection", "utility"):
        assert np.isnan(result[name]).tolist() == [True, False]
    told = failing(result, max=ONLY_RISKS)
    assert "its risks cannot be measured" in told and "\nfresh:" not in told


def test_a_holdout_of_another_population_or_with_fewer_columns_is_told(tables):
    real, holdout, fresh = tables
    older = audited(real, fresh, holdout | {"age": holdout["age"] + 8}, attacks=100)
    assert "The holdout differs from the original in age" in str(older)
    with pytest.raises(samedist.InputError, match="lacks the column 'age'"):
        audited(real, fresh, {name: holdout[name] for name in list(holdout)[1:]})


def test_one_column_has_only_two_risks(random):
    real, holdout, fresh = random.normal(size=(3, 300))
    result = audited(real, {"copy": real, "fresh": fresh}, holdout)
    assert (found_in(result, 0), found_in(result, 1)) == ({"membership", "singling_out"}, set())
    assert "\nfresh:" not in failing(result, max=1)


def test_float32_hides_no_copy_and_feigns_none(random):
    real, holdout, fresh = random.normal(size=(3, 300, 4))
    narrow = {"copy": real.astype(np.float32), "fresh": fresh.astype(np.float32)}
    for result in (audited(real, narrow, holdout), audited(real, narrow, holdout.astype("f"))):
        assert (result["membership"][0], result["singling_out"][0]) == (1, 1)
        assert not found_in(result, 1)


def test_with_an_entity_people_are_attacked(random):
    real, holdout, fresh = (visits(random, 150, first_id=k * 10**6) for k in range(3))
    redrawn = fresh | {name: real[name] for name in ("age", "height", "sex", "town")}
    result = audited(real, {"fresh": fresh, "redrawn": redrawn}, holdout)
    assert not found_in(result, 0) and {"membership", "linkability"} <= found_in(result, 1)
    # As wide as for 150 people, and not for 900 rows.
    assert result["membership_high"][0] - result["membership"][0] > 0.04


def test_with_an_entity_the_holdout_is_judged_by_its_people(random):
    real, holdout, fresh = (visits(random, n, first_id=n * 10**6) for n in (150, 60, 151))
    assert (
        "needs 100 entities in each real table, and it has 60"
        in audited(real, fresh, holdout).messages[-1]
    )
    is_late = np.arange(900) % 6 > 3
    result = audited(rows_of(real, ~is_late), fresh, rows_of(real, is_late))
    assert "150 of its 150 values of patient_id are the original's" in result.messages[-1]


def test_arrays_on_the_gpu_are_attacked_there(random, gpu):
    real, holdout, fresh = random.normal(size=(3, 150, 4)).round(2)
    stack = np.stack([fresh, np.vstack([real[:70], fresh[70:]])])
    result = audited(gpu.upload(real), gpu.upload(stack), gpu.upload(holdout))
    assert result.device == "gpu" and found_in(result, 1) == set(RISKS)
    assert_close(comparable(result), comparable(audited(real, stack, holdout, device="cpu")))


def test_launches_do_not_grow_and_a_candidate_is_downloaded_once(random, emulator):
    def traffic(rows, columns):
        real, holdout, candidate = (random.normal(size=(n, columns)) for n in (300, 300, rows))
        reference = samedist.Reference(real, holdout=holdout, copy_sample=20, **RISKS_ALONE)
        reference.compare(on_device := emulator.upload(candidate), metrics="copied")
        del emulator.launches[:], emulator.downloads[:]
        reference.audit(on_device, attacks=100)
        return len(emulator.launches), sum(emulator.downloads)

    small, wide, long = traffic(1000, 4), traffic(1000, 12), traffic(1500, 12)
    assert small[0] == wide[0] == long[0]
    # A row's number, hash, values and levels, and a little for the few that are close.
    assert long[1] - wide[1] <= 500 * (16 + 9 * 12 + 12)
