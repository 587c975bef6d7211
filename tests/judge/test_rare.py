"""Differences in few rows: shares, combinations, and candidates too small to judge."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, xlogy
from scipy.stats import chi2_contingency

import samedist
from devtools.decisions import related
from devtools.rare_cases import RARE_CASES, fails, shuffled
from samedist.score.combinations import g_of_odds_ratios
from tests.helpers import cells


@pytest.mark.parametrize("name", RARE_CASES)
def test_a_difference_in_few_rows_is_found(name):
    assert fails(name, 0, 0) == (True, True)
    assert fails(name, RARE_CASES[name][1], 1)[1]


def test_each_kind_of_share_is_counted_and_tested_as_scipy_does(random, device):
    def table(rows, rate):
        is_odd = random.random((4, rows)) < rate
        return {
            "high": random.normal(size=rows) + 3.0 * is_odd[0],
            "low": random.normal(size=rows) - 3.0 * is_odd[1],
            "label": np.where(is_odd[2], "odd", random.choice(["a", "b"], rows)),
            "gaps": np.where(is_odd[3], np.nan, random.normal(size=rows)),
        }

    original, candidate = table(3000, 0.01), table(2500, 0.05)
    found = cells(samedist.compare(original, candidate, metrics="ks", device=device))
    high, low = (round(found[name]["original_share"] * 3000) for name in ("high", "low"))
    counted = {
        ("high", "highest"): lambda values: values > np.sort(original["high"])[-high - 1],
        ("low", "lowest"): lambda values: values < np.sort(original["low"])[low],
        ("label", "label"): lambda values: values == "odd",
        ("gaps", "empty"): np.isnan,
    }
    for (name, kind), marks in counted.items():
        cell, sides = found[name], [marks(side[name]) for side in (original, candidate)]
        counts = [[side.sum(), (~side).sum()] for side in sides]
        g = chi2_contingency(counts, correction=False, lambda_="log-likelihood").statistic
        assert cell["share_of"] == kind and cell["differs"]
        assert [cell["original_share"], cell["share"], cell["share_g"]] == pytest.approx(
            [sides[0].mean(), sides[1].mean(), g]
        )
    assert found["label"]["share_label"] == "odd"


@pytest.mark.parametrize(
    ("before", "after", "differs"),
    [(200, 800, True), (800, 200, True), (2000, 3000, False), (50, 200, False)],
)
def test_under_a_tolerance_only_a_doubling_counts_beyond_its_tenth(before, after, differs):
    tables = [1.0 * (np.arange(100_000) < ones) for ones in (before, after)]
    assert samedist.compare(*tables, metrics="ks")["differs"]
    assert bool(samedist.compare(*tables, metrics="ks", tolerance=0.02)["differs"]) == differs


def test_g_of_odds_ratios_is_a_logistic_model_s_deviance(random):
    design = np.array([[1, t, a, t * a] for t in (0, 1) for a in (0, 1)])[:, :3]
    for counts in random.integers(1, 300, (5, 2, 4)):
        yes, no = counts.reshape(4, 2).T

        def deviance(weights, yes=yes, no=no):
            fitted = (yes + no) * expit(design @ weights)
            return 2 * (xlogy(yes, yes / fitted) + xlogy(no, no / (yes + no - fitted))).sum()

        g = g_of_odds_ratios(*counts[:, :, None].astype(float))
        assert g == pytest.approx(minimize(deviance, np.zeros(3)).fun, abs=1e-5)


def test_a_combination_is_named_with_its_rows(random, device):
    original, candidate = RARE_CASES["a tenth of 8,000 people lose their high earners"][0](random)
    tables = [{name: side[name] for name in ("group", "income")} for side in (original, candidate)]
    cell = cells(samedist.compare(*tables, metrics="relation", device=device))["group"]
    rows = ((original["group"] == "b") & (original["income"] == "high")).sum()
    assert cell["combination"] == "group is b and income is high" and cell["differs"]
    assert cell["combination_rows"] == 0 and abs(cell["combination_original_rows"] - rows) <= 5


def test_a_column_whose_shares_moved_does_not_make_its_partner_differ(random):
    def table(rate):
        flag = random.random(20_000) < rate
        return {"flag": 1.0 * flag, "other": 1.0 * (random.random(20_000) < 0.3)}

    assert samedist.compare(table(0.01), table(0.3))["differs"].tolist() == [[1, 0]]


@pytest.mark.parametrize("tolerance", [None, 0.02, 0.1])
def test_no_shuffled_candidate_passes_at_any_size(tolerance, random):
    sizes = np.geomspace(20, 3000, 30).astype(int)
    original, candidates = related(random, 3000, 6), [shuffled(n, random)[1] for n in sizes]
    options = {"fail_on_different": True, "tolerance": tolerance, "metrics": "relation"}
    assert not samedist.compare(original, candidates, **options)["passed"].any()


@pytest.mark.parametrize("tolerance", [0.02, 0.1])
def test_a_tolerance_does_not_hide_shuffled_columns_in_small_tables(tolerance, random):
    original, candidates = related(random, 500, 6), [shuffled(250, random)[1] for _ in range(20)]
    options = {"fail_on_different": True, "tolerance": tolerance, "metrics": "relation"}
    assert samedist.compare(original, candidates, **options)["passed"].sum() <= 1
