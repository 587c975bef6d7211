from functools import partial

import numpy as np
import pytest

import samedist
from devtools.decisions import related
from devtools.releases import of_unequal_sizes
from tests.helpers import cells


@pytest.fixture
def original(random):
    return {
        "x": random.normal(10, 1, 300),
        "flag": random.integers(0, 2, 300),
        "y": random.normal(size=300),
    }


def test_ties_share_a_rank_and_are_listed_by_name(original):
    worse = {**original, "y": original["y"] + 1}
    result = samedist.compare(
        original, {"w": worse, "b": original, "a": original}, rank_by="distance"
    )
    assert result.names == ["w", "b", "a"]
    assert result["rank"].tolist() == [3, 1, 1]
    assert result.ranking == [c["name"] for c in result.to_dict()["candidates"]] == ["a", "b", "w"]
    assert result["worst_column"].tolist() == ["y", "x", "x"]
    assert result["possible_copy"][1:].tolist() == [1, 1]
    np.testing.assert_allclose(result.distance, result["distance"].mean(axis=1))


def test_an_absent_column_is_unscored(original):
    result = samedist.compare(
        original, {"x": original["x"], "flag": original["flag"]}, rank_by="tv"
    )
    y = cells(result)["y"]
    assert (y["distance"], y["missing"], y["m"], y["ks"], y["ks_differs"]) == (1, 1, 0, None, None)
    assert "--ignore" in y["note"]
    assert result["score"][0] == pytest.approx(1 / 3)


def test_a_single_row_at_the_median_does_not_win_by_median_tree(original):
    one_row = {name: [np.median(values)] for name, values in original.items()}
    flipped = {**original, "flag": np.zeros(300), "x": original["x"] + 1}
    result = samedist.compare(original, [one_row, flipped], rank_by="median_tree")
    assert result["median_tree"][0, 0] == 0 and result["depth"][0, 0] == 1
    assert result["score"].tolist() == [2, pytest.approx(result["median_tree"][1, 0] / 2)]


def test_columns_of_nearly_all_zeros_are_not_judged_by_median_tree():
    columns = {"90": [0] * 90 + [*range(1, 11)], "91": [0] * 91 + [*range(1, 10)]}
    assert [c["judged_by_median_tree"] for c in samedist.Reference(columns).columns] == [
        True,
        False,
    ]


@pytest.mark.parametrize("metric", ["median_tree", "ks_exact"])
def test_ranking_by_a_metric_that_no_column_has_is_an_error(metric):
    with pytest.raises(samedist.InputError, match="applies to no column"):
        samedist.compare({"a": ["x", "y"]}, {"a": ["x"]}, rank_by=metric)


@pytest.mark.parametrize("generator", ["perfect", "no relations"])
def test_size_alone_gives_no_lead_and_the_scores_interval_covers(generator):
    is_real, *covers = np.mean([of_unequal_sizes(generator, seed) for seed in range(5)], axis=0)
    assert is_real == 0 and covers == [1, 1]


def test_a_small_candidate_that_is_worse_is_not_tied(random):
    real, large, small = (related(random, rows, 4) for rows in (2000, 2300, 300))
    result = samedist.bootstrap(real, [large, small + 0.4], holdout=small, replicates=200)
    assert result["tied_for_best"].tolist() == [1, 0]
    assert result["score_low"][0] == result.holdout["score_low"] == 0 < result["score_low"][1]
    assert "Sizes differ" not in str(result)


def test_the_ranking_says_when_sizes_matter(random):
    real, large, equal, small = (related(random, rows, 4) for rows in (2000, 2300, 2300, 300))
    told = " ".join(str(samedist.compare(real, {"large": large, "small": small})).split())
    assert "Sizes differ enough to matter" in told and "small (300 rows)" in told
    assert "Sizes differ" not in str(samedist.compare(real, [large, equal]))


@pytest.mark.parametrize("command", [samedist.compare, partial(samedist.bootstrap, replicates=50)])
def test_a_leader_that_fails_is_not_called_best_in_silence(command, random):
    real, wild, plain = random.normal(size=(3, 4000, 3))
    wild[:30, 1] = 99
    wild[:, 2] += 0.08
    candidates = {"wild": wild, "plain": plain + 0.1}
    result = command(real, candidates, fail_on_different=True, tolerance=0.03)
    assert result.ranking == ["wild", "plain"] and result["passed"].tolist() == [0, 1]
    told = " ".join(str(result).split())
    assert "wild fails the gate. Best of those that pass is plain" in told
    assert "Best is wild" not in told
    assert result["distance"][0].argmax() == 2 and result["worst_column"][0] == "1"
