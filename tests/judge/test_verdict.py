"""One p and one verdict for each column, the same in every output."""

import json
import math
import re

import numpy as np
import pytest
from scipy import stats

import samedist
from samedist.judge.ranking import t_bound, ties
from tests import plain
from tests.helpers import SHAPES, assert_close, cells, column, run, run_json, write_csv


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize("tolerance", [0, 0.3])
@pytest.mark.parametrize("metrics", ["per_column", "ks", "median_tree"])
def test_runs_and_p_against_plain(tolerance, metrics, random, device):
    def table(rows, scale, first):
        numbers = {shape: (column(random, shape, rows, 0.1) / scale).tolist() for shape in SHAPES}
        return numbers | {"word": [f"w{k}" for k in first + random.geometric(0.3, rows)]}

    original = table(300, 1, 0)
    candidates = [table(250, 1, 0), table(400, 3, 1), table(2, 1, -3)]
    result = samedist.compare(
        original, candidates, device=device, metrics=metrics, tolerance=tolerance
    )
    for name, candidate in zip(result.names, candidates, strict=True):
        found = cells(result, name)
        for key, own in found.items():
            expected = plain.runs(original[key], candidate[key], key == "word")
            for name in ("below_candidate", "above_candidate", "lost_label"):
                if expected.get(name, 5) < 5:  # too few real people to tell of
                    expected[name] = 0
            assert_close(own, expected)
            assert own["p"] == pytest.approx(plain.p_value(own, tolerance), rel=1e-9, abs=1e-300)
        ascending = sorted(own["p"] for own in found.values())
        held = [p > 0.05 / (len(found) - k) for k, p in enumerate(ascending)]
        assert sum(own["differs"] for own in found.values()) == [*held, True].index(True)


def prices(random):
    return {
        "price": random.lognormal(7, 1, 4000).round(2),
        "cut": random.permutation(["Fair"] * 106 + ["Good"] * 1894 + ["Ideal"] * 2000),
    }


@pytest.mark.parametrize(
    ("name", "change", "reason", "sentence"),
    [
        (
            "price",
            lambda v: v * np.where(np.arange(4000) % 100, 1, 1000),
            "range",
            r"price: it has \d\d values above all of the original's",
        ),
        (
            "price",
            lambda v: np.where(v < np.quantile(v, 0.02), v / 1000, v),
            "range",
            "price: it has 80 values below all of the original's",
        ),
        (
            "price",
            lambda v: np.minimum(v, np.quantile(v, 0.99)),
            "range",
            r"price: the original has about \d\d values above all of this table's",
        ),
        (
            "cut",
            lambda v: np.where(v == "Fair", "Good", v),
            "labels",
            "cut: 0% of its values are 'Fair', against about 2.6% in the original",
        ),
        (
            "cut",
            lambda v: np.where(np.arange(4000) % 100, v, "??"),
            "labels",
            "cut: it has a label that the original lacks, in 40 rows",
        ),
        (
            "price",
            lambda v: np.where(np.arange(4000) % 10, v, np.nan),
            "missing",
            "price: 10% of its cells are empty, against 0% in the original",
        ),
        ("price", lambda v: v * 1.2, "shape", "price: its distribution differs"),
    ],
)
def test_a_difference_is_told_with_or_without_a_gate(
    name, change, reason, sentence, random, device, folder
):
    original, candidate = (prices(np.random.default_rng(seed)) for seed in (1, 2))
    candidate[name] = change(candidate[name])
    files = write_csv("o.csv", original), write_csv("c.csv", candidate)
    for gate, status in (
        ([], 0),
        (["--max", 0.2], 0),
        (["--fail-on-different", "--tolerance", 0.02], 1),
    ):
        done = run("compare", *files, *gate, "--device", device, "-o", "r.json")
        assert done.exit_code == status and re.search(sentence, words(done.stdout))
        found = json.loads((folder / "r.json").read_text())["candidates"][0]["columns"]
        assert {key: own["reason"] for key, own in found.items() if own["differs"]} == {
            name: reason
        }
        if device != "cpu":
            break
        assert cells(samedist.Result.load("r.json")) == found


def test_many_rare_labels_cannot_hide_invented_or_lost_ones(random, device):
    original = 2 * random.integers(0, 10_000, 20_000)
    candidates = {
        "true": 2 * random.integers(0, 10_000, 1000),
        "invented": 2 * random.integers(0, 10_000, 1000) + 1,
        "fifty": 400 * random.integers(0, 50, 1000),
    }
    result = samedist.compare(
        original, candidates, categorical="0", device=device, fail_on_different=True
    )
    assert result.distance[0] < 0.05 and result.distance[1] == pytest.approx(0.85, abs=0.01)
    assert result.distance[2] > 0.85 and result["passed"].tolist() == [1, 0, 0]


def test_a_test_does_not_pass_what_it_cannot_see(random, device):
    original = random.normal(size=2000)
    candidates = [np.full(2, 1e9), original[:49], original[:50]]
    result = samedist.compare(original, candidates, device=device, fail_on_different=True)
    assert result["passed"].tolist() == [0, 0, 1] and result["differs"][:, 0].tolist() == [1, 0, 0]
    assert "49 rows are too few: a pass needs 50" in result.gate["failures"][0]["message"]
    samedist.compare(original[:40], original[40:60]).check(fail_on_different=True)


@pytest.mark.parametrize("limit", ["word:ks_exact=0.01", "zeros:median_tree=0.1", "x:copied=0.1"])
def test_a_limit_that_names_a_column_is_never_dropped(limit, random, folder):
    table = {
        "x": random.normal(size=100),
        "word": ["a", "b"] * 50,
        "zeros": [0] * 95 + [1, 2, 3, 4, 5],
    }
    files = write_csv("o.csv", table), write_csv("c.csv", table)
    run("compare", *files, "-o", "r.json")
    for command in (["compare", *files], ["report", "r.json"]):
        done = run(*command, "--max", limit, "--max", "copied=1")
        assert done.exit_code == 2 and limit in done.stderr
    advice = re.search(r"(?:Use|Write) (\S+)\.$", done.stderr)[1]
    assert run("compare", *files, "--max", advice).exit_code == 1  # now judged, as a copy


@pytest.mark.parametrize("metrics", [None, "ks"])
@pytest.mark.parametrize(
    "change",
    [
        lambda v: float(f"{v:.15g}"),
        lambda v: v * 1.8 / 1.8,
        lambda v: v * (1 + 9e-13),
        lambda v: v * (1 - 9e-13),
    ],
)
def test_floating_point_noise_is_no_difference(change, metrics, random, device):
    original = np.column_stack(
        [
            random.integers(-1, 3, 600) / 3,
            random.choice([0.3, 0.1 + 0.2, 0.7, 0.9], 600),
            random.geometric(0.2, 600) ** 3 / 7,
            random.integers(0, 21, 600) * 0.1,
            random.normal(size=600),
        ]
    )
    noisy = np.vectorize(change)(original)
    for pair in ((original, noisy), (noisy, original)):
        result = samedist.compare(*pair, device=device, metrics=metrics)
        assert not result["distance"].any() and not result["differs"].any()
        assert not result["above_original"].any() and not result["below_candidate"].any()


def test_a_tenth_and_a_fifth_make_three_tenths(device):
    for pair in (([0.3] * 60, [0.1 + 0.2] * 60), ([0.1 + 0.2] * 60, [0.3] * 60)):
        result = samedist.bootstrap(*pair, replicates=20, device=device)
        assert (result.distance[0], result["outside"][0, 0], result["p_value"][0]) == (0, 0, 1)


@pytest.mark.parametrize("start", [10**13, 1_700_000_000_000_000_000])
def test_whole_numbers_are_never_equal(start, device):
    first = start + np.arange(100)
    result = samedist.compare({"t": first}, [{"t": first + 100}, {"t": first}], device=device)
    assert result.distance.tolist() == [1, 0]


def test_every_output_of_a_bootstrap_gives_the_same_verdict(random, folder):
    def table(noise):
        columns = {f"c{j}": random.normal(size=1000) for j in range(9)}
        return columns | {"count": random.poisson(3, 1000) + noise * random.normal(size=1000)}

    files = [
        write_csv(f"{name}.csv", table(noise))
        for name, noise in zip("oab", (0, 1e-6, 0), strict=True)
    ]
    options = ["--replicates", 100, "--fail-on-different", "-o", "r.json", "-o", "r.xml"]
    done = run("bootstrap", *files, *options)
    noisy = next(c for c in run_json("report", "r.json")["candidates"] if c["name"] == "a")
    assert [name for name, own in noisy["columns"].items() if own["differs"]] == ["count"]
    assert noisy["p_value"] < 0.001 and not noisy["passed"]
    assert re.search(r"a .* 1/10 +0\.000 .* FAIL", done.stdout)
    assert "a: 1 of 10 columns differs: count" in done.stdout
    assert f"p = {noisy['columns']['count']['p']:.2g}" in done.stderr
    assert re.search(r"count .* 0\.000 +differs", run("report", "r.json", "--show", "a").stdout)
    assert (folder / "r.xml").read_text().count("<failure") == 1


def test_an_absent_column_counts_and_is_named(random, folder):
    table = {name: random.normal(size=100) for name in ("a", "gone")}
    files = (
        write_csv("o.csv", table),
        write_csv("c.csv", {"a": table["a"]}),
        write_csv("d.csv", table),
    )
    text = run("compare", *files).stdout
    assert re.search(r"c .* 1/2 ", text) and "gone: could not be scored" in text


def test_a_tolerance_suits_any_size_and_a_pass_says_what_it_could_miss(random, folder):
    gate = ["--fail-on-different", "--tolerance", 0.02]
    for rows, shift, blind in ((172, 0, 22), (1_000_000, 0.02, 3)):
        np.save("o.npy", random.normal(size=rows))
        np.save("c.npy", random.normal(shift, size=rows))
        done = run("compare", "o.npy", "c.npy", *gate, "-o", "r.json")
        assert done.exit_code == 0 and f"up to {blind} rows in 100" in done.stderr
    assert run("report", "r.json", "--tolerance", 0).exit_code == 1
    result = samedist.Result.load("r.json")
    with pytest.raises(AssertionError, match="differs"):
        result.check(tolerance=0)
    result.check()


def test_what_a_pass_could_miss_is_caught_four_times_in_five(random):
    distance = 0.21  # as the pass above says, at 172 rows
    shift = 2 * stats.norm.ppf(0.5 + distance / 2)
    result = samedist.compare(
        random.normal(size=(172, 300)),
        random.normal(shift, size=(172, 300)),
        metrics="ks_exact",
        tolerance=0.02,
    )
    assert (result["p"] <= 0.05).mean() >= 0.8


def test_a_limit_that_chance_exceeds_says_so(random):
    original = random.normal(size=172)
    for shift, is_said in ((0, True), (2, False)):
        result = samedist.compare(original, random.normal(shift, size=172), max=0.02)
        assert ("chance alone often exceeds" in result.gate["failures"][0]["message"]) == is_said


@pytest.mark.parametrize(("rows", "is_scaled"), [(200, True), (900, False), (3000, True)])
def test_a_holdout_of_another_size_is_scaled(rows, is_scaled, random):
    holdout = random.normal(size=rows)
    result = samedist.compare(random.normal(size=2000), random.normal(size=1000), holdout=holdout)
    scaled = result.to_dict()["holdout"]["distance"] * math.sqrt(
        (1 / 2000 + 1 / 1000) / (1 / 2000 + 1 / rows)
    )
    assert (
        f"Scaled to the candidates' 1,000 rows, it would be {scaled:.4f}" in words(str(result))
    ) == is_scaled


def test_the_terminal_explains_only_those_that_differ(random):
    candidates = {f"good{k}": random.normal(size=500) for k in range(8)}
    text = str(
        samedist.compare(random.normal(size=500), candidates | {"bad": random.normal(1, size=500)})
    )
    assert "no column differs" not in text
    assert "\nbad: 1 of 1 column differs" in text


def test_ties_allow_for_the_leaders_luck(random):
    """Equal candidates whose replicates have just the spread of their observed scores."""
    kept = {count: [] for count in (2, 20)}
    for count, shares in kept.items():
        for _ in range(300):
            observed = random.normal(size=count)
            shares.append(
                ties(observed[:, None] + random.normal(size=(count, 400)), observed, 0.95)[1]
            )
    assert np.mean(kept[20]) >= 0.93 and 0.02 < 1 - np.all(kept[2], axis=1).mean() <= 0.08


@pytest.mark.parametrize("freedom", [1, 2, 5, 30, 5000])
def test_t_bounds_against_scipy(freedom):
    for confidence in (0.5, 0.95, 0.999):
        expected = stats.t.ppf((1 + confidence) / 2, freedom)
        assert t_bound(confidence, freedom) == pytest.approx(expected, rel=1e-7)


def test_runs_of_a_generator_are_summed_up(random):
    shifts = {"far/1": 1, "far/2": 1, "far/3": 1, "near/only": 0, "alone": 0}
    candidates = {name: random.normal(shift, size=300) for name, shift in shifts.items()}
    result = samedist.compare(random.normal(size=300), candidates)
    far = result["score"][:3]
    low, high = stats.t.interval(0.95, 2, far.mean(), stats.sem(far))
    expected = [
        {"name": "near", "runs": 1, "score": float(result["score"][3]), "score_low": None},
        {
            "name": "far",
            "runs": 3,
            "score": float(far.mean()),
            "score_low": float(low),
            "score_high": float(high),
        },
    ]
    assert_close(result.to_dict()["generators"], expected, 1e-7)
    assert f"far 3 {far.mean():.4f} {low:.3f}-{high:.3f}" in words(str(result))
