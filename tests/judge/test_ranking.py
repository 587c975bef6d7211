import numpy as np
import pytest

import samedist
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
