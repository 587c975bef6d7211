"""A result in Python: its frames, its figures, its holdout and what a notebook shows."""

import re
import subprocess
import sys

import numpy as np
import pytest

import samedist
from tests.helpers import ENVIRONMENT, FIXTURES


def table(random, tie=1.0, rows=400):
    size = random.normal(size=rows)
    cost = tie * size + random.normal(0, 0.3, rows)
    return {"size": size, "cost": cost, "kind": random.choice(["a", "b"], rows)}


@pytest.fixture(scope="module")
def tables():
    random = np.random.default_rng(3)
    return table(random), {"loose": table(random, 0), "tight": table(random)}, table(random)


@pytest.fixture(scope="module")
def result(tables):
    original, candidates, holdout = tables
    with pytest.warns(UserWarning):
        return samedist.compare(
            original, candidates | {"gone": "gone.csv"}, holdout=holdout, fail_on_different=True
        )


def test_the_leaderboard_is_by_rank_and_ends_with_the_holdout(result):
    board = result.leaderboard()
    assert board["candidate"].tolist() == ["tight", "loose", "gone", "holdout"]
    assert board["holdout"].tolist() == [False, False, False, True]
    assert board["rank"][:2].tolist() == [1, 2] and board["passed"][:3].tolist() == [
        True,
        False,
        False,
    ]
    assert board["score"][:2].tolist() == result["score"][[1, 0]].tolist()
    assert board["differing"][:2].tolist() == [0, 2] and "gone.csv" in board["error"][2]
    assert board["distance"][3] == result.holdout.distance


def test_the_holdout_s_numbers_are_those_it_would_have_as_a_candidate(result, tables):
    original, _, holdout = tables
    alone = samedist.compare(original, holdout)
    for name in ("ks", "distance", "relation", "copied", "rows"):
        assert np.array_equal(result.holdout[name], alone[name][0])
    assert result.pairs("holdout").equals(alone.pairs())
    rounded, exact = result.plot("(holdout)", "size").data[1], alone.plot(0, "size").data[1]
    assert rounded.y == pytest.approx(exact.y, abs=5 / 400)
    assert alone.holdout is None and "ks" in result.holdout


def test_in_asks_for_a_field(result):
    assert "ks" in result and "score" in result
    assert "p_value" not in result and 0 not in result
    with pytest.raises(KeyError, match="Did you mean 'ks'"):
        result["kss"]


def test_arrays_can_be_written_to(tables):
    result = samedist.compare(*tables[:2])
    assert all(result[name].flags.writeable for name in result)


def test_pairs_come_once_and_worst_first(result, tables):
    from scipy.stats import spearmanr

    pairs = result.pairs("loose")
    assert list(pairs) == ["first", "second", "distance", "correlation", "original_correlation"]
    assert len(pairs) == 2 and pairs["distance"].is_monotonic_decreasing
    worst, original = pairs.iloc[0], tables[0]
    assert (worst["first"], worst["second"], worst["distance"]) == (
        "size",
        "cost",
        result["relation"][0, 0],
    )
    expected = spearmanr(original["size"], original["cost"]).statistic
    assert worst["original_correlation"] == pytest.approx(expected, abs=0.01)
    assert np.isnan(pairs["correlation"][1]) and result.pairs("gone").empty


def test_a_pair_is_one_figure_however_it_is_named(result):
    assert result.plot("loose", "size", "cost") == result.plot("loose", ("cost", "size"))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["lose", "size"], {}, "Did you mean 'loose'"),
        (["loose", "sise"], {}, "Did you mean 'size'"),
        (["gone", "size"], {}, "could not be read"),
        (["loose", "kind"], {"view": "trees"}, "only 'shares'"),
        (["loose", ["size", "cost", "kind"]], {}, "at most two"),
    ],
)
def test_plot_says_why_it_has_no_figure(arguments, options, message, result):
    with pytest.raises(samedist.InputError, match=message):
        result.plot(*arguments, **options)


def test_without_relations_there_are_no_pairs():
    result = samedist.Result.load(FIXTURES / "result_v1_compare.json")
    assert result.leaderboard()["candidate"].tolist()[: len(result.ranking)] == result.ranking
    with pytest.raises(samedist.InputError, match="needs relation among --metrics"):
        result.pairs()


def test_a_notebook_shows_the_leaderboard_and_the_findings(result):
    shown = result._repr_html_()
    assert "1 of 3 candidates passes the gate: tight." in shown and "<script" not in shown
    assert re.search(
        r"size and cost move together in the original \(rank correlation 0.9\d\)", shown
    )
    assert f"{result['score'][0]:.4f}" in shown


def test_a_notebook_shows_generators_and_only_the_first_candidates(random):
    runs = {f"{name}/{k}": random.normal(size=50) for name in "ab" for k in range(8)}
    result = samedist.compare(random.normal(size=50), runs)
    shown = result._repr_html_()
    assert "6 more" in shown and f"{result.generators[0]['score_high']:.4f}" in shown


def test_a_result_loads_pandas_and_plotly_only_when_asked():
    program = "import sys, samedist; samedist.Result; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], env=ENVIRONMENT, text=True)
    assert {"pandas", "plotly", "jinja2", "numpy"} & set(loaded.split()) == {"numpy"}
