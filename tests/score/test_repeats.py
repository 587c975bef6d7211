"""Rows that repeat each other far beyond the original's rate."""

import numpy as np
import pytest

import samedist
from samedist.count.cpu.rows.ops import CpuRowOps

GATE = {"fail_on_different": True, "tolerance": 0.02}
POPULATIONS = {
    "all different": lambda random, rows: random.normal(size=(rows, 3)),
    "four flags": lambda random, rows: random.integers(0, 2, (rows, 4)),
    "answers": lambda random, rows: random.integers(0, 5, (rows, 5)),
    "few twins": lambda random, rows: random.integers(0, 30, (rows, 3)),
    "long tail": lambda random, rows: random.zipf(1.8, (rows, 3)),
    "mostly zero": lambda random, rows: (
        random.random((rows, 6)) * (random.random((rows, 6)) < 0.05)
    ),
}


def test_distinct_rows_are_counted_in_tables_of_any_sizes(random, device):
    original, few = (POPULATIONS["answers"](random, rows) for rows in (500, 300))
    repeating = [random.choice(few, rows) for rows in (400, 700)]
    candidates = [few, *repeating, few[:3], few[:1]]
    result = samedist.compare(original, candidates, metrics="repeated", device=device)
    counts = [len(np.unique(table, axis=0)) for table in repeating]
    np.testing.assert_array_equal(result["distinct_rows"], [np.nan, *counts, np.nan, np.nan])


@pytest.mark.parametrize("rows", [300, 5000, 80_000])
def test_barely_too_many_repeats_are_found_wherever_they_stand(rows, random):
    fresh, extra = random.normal(size=(rows, 2)), rows // 8
    twice = np.concatenate([fresh, fresh[:extra]])
    candidates = [
        twice,
        random.permutation(twice),
        twice[twice[:, 0].argsort()],
        np.concatenate([fresh, fresh[[0] * extra]]),
        random.normal(size=(2 * rows, 2)),
    ]
    result = samedist.compare(random.normal(size=(rows, 2)), candidates, metrics="repeated")
    np.testing.assert_array_equal(result["distinct_rows"], [*[rows] * 4, np.nan])


def test_varied_candidates_are_not_counted_row_by_row(random, monkeypatch):
    reference = samedist.Reference(random.normal(size=(900, 3)), metrics="repeated", device="cpu")
    candidates = [random.normal(size=(rows, 3)) for rows in (700, 900, 1200)]
    reference.compare(candidates[0])
    monkeypatch.delattr(CpuRowOps, "multiplicities")
    assert reference.compare(candidates)["repeated"].tolist() == [0, 0, 0]


@pytest.mark.parametrize("rows", [60, 400, 3000])
@pytest.mark.parametrize("name", POPULATIONS)
def test_fresh_rows_are_not_accused(name, rows, random):
    draw = POPULATIONS[name]
    for _ in range(4):
        candidates = [draw(random, int(rows * ratio)) for ratio in (0.1, 0.5, 1, 1, 3, 20)]
        result = samedist.compare(draw(random, rows), candidates, metrics="repeated", detail=False)
        assert not result["repeated"].any()


@pytest.mark.parametrize("name", [name for name in POPULATIONS if name != "four flags"])
@pytest.mark.parametrize("times", [2, 4, 25])
def test_repeats_are_a_finding_and_count_once(name, times, random):
    draw = POPULATIONS[name]
    candidate = np.tile(draw(random, 3000 // times), (times, 1))
    distinct = len(np.unique(candidate, axis=0))
    result = samedist.compare(draw(random, 4000), candidate, metrics="repeated", **GATE)
    (finding,) = (f for f in result.findings() if f["kind"] == "repeated_rows")
    assert finding["rows"] == 3000 - distinct
    (failure,) = (f for f in result.gate["failures"] if f["kind"] == "too_few_rows")
    assert (failure["value"], failure["limit"]) == (distinct, 2000)
    assert f"--min rows={distinct}" in failure["cause"]


def test_enough_distinct_rows_pass_with_the_finding_unless_it_is_limited(random):
    candidate = np.tile(random.normal(size=(500, 3)), (2, 1))
    result = samedist.compare(random.normal(size=(1000, 3)), candidate, tolerance=0.05)
    result.check(fail_on_different=True)
    assert "500 of its 1,000 rows repeat" in str(result) and result["repeated"][0] == 0.5
    with pytest.raises(AssertionError, match=r"repeated 0\.5 is over the limit 0\.1"):
        result.check(max="repeated=0.1")


def test_new_identifiers_do_not_hide_repeats(random):
    def table(values, first):
        keys = [f"K-{first + i:06}" for i in range(len(values))]
        return {"order_id": keys, "net": values[:, 0], "weight": values[:, 1]}

    original, few = random.normal(size=(1000, 2)), random.normal(size=(100, 2))
    result = samedist.compare(table(original, 0), table(np.tile(few, (10, 1)), 5000))
    assert result["distinct_rows"][0] == 100 and result["too_few_rows"][0] == 1


@pytest.mark.parametrize("varies", [0, 1])
def test_entities_that_repeat_under_new_names_count_once(varies, random):
    def table(people, times, first):
        sizes = random.integers(2, 15, people)
        values = np.repeat(random.normal(size=(people, 2)), sizes, axis=0)
        values = np.tile(values + varies * random.normal(size=values.shape), (times, 1))
        who = first + np.repeat(np.arange(people * times), np.tile(sizes, times))
        return {"who": who, "x": values[:, 0], "y": values[:, 1]}

    candidates = [table(160, 1, 1000), table(900, 1, 2000), table(60, 5, 3000)]
    result = samedist.compare(table(300, 1, 0), candidates, entity="who", **GATE)
    assert (result["repeated"] > 0).tolist() == [False, False, True]
    (failure,) = (f for f in result.gate["failures"] if f["limit"] == 150)
    assert failure["candidate"] == "2" and 50 <= failure["value"] <= 75


def test_blurred_repeats_of_a_few_rows_are_tested_as_so_many_rows(random):
    """So they make no test blind, though they are not counted once."""
    real = random.normal(size=(4000, 8))
    made = np.repeat(random.normal(size=(100, 8)), 40, axis=0) + random.normal(0, 0.01, (4000, 8))
    result = samedist.compare(real, made, fail_on_different=True, tolerance=0.02)
    assert result["differs"].all() and not result.gate["passed"]
