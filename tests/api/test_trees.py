import numpy as np
import pytest

import samedist
from samedist.count.cuda import probe
from tests import plain
from tests.judge.test_metrics import KNOWN


@pytest.fixture
def call(device):
    """Calls a function with its arrays on the device under test."""

    def on_device(function, *arrays, **options):
        if device == "cpu":
            return function(*arrays, **options)
        gpu = probe.gpu_status().device
        return gpu.download(function(*(gpu.upload(np.array(a)) for a in arrays), **options))

    return on_device


@pytest.mark.parametrize(("count", "expected"), KNOWN["trees_of_1_to_k_at_depth_3"].items())
def test_known_trees(count, expected, call):
    assert call(samedist.median_tree, range(1, int(count) + 1), depth=3).tolist() == expected


@pytest.mark.parametrize(("pair", "expected"), KNOWN["article_distances"].items())
def test_distances_of_the_articles_trees(pair, expected, call):
    x, y = (KNOWN["article_trees"][name] for name in pair.split())
    assert call(samedist.relative_distance, x, y) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("rows", "depth"), [(1, 1), (90, 5), (700, 8), (2600, 12)])
def test_trees_along_the_last_axis_against_plain(rows, depth, random, call):
    values = random.normal(size=(2, 3, rows))
    values[0, 1, 1::7] = np.nan
    expected = [[plain.tree(plain.present(row), depth) for row in rows] for rows in values.tolist()]
    assert call(samedist.median_tree, values, depth=depth).tolist() == expected


def test_one_tree_against_many(random, call):
    one, many = random.normal(size=7), random.normal(size=(2, 3, 7))
    many[0, 0, 0] = np.inf
    expected = (
        2
        * np.linalg.norm(many[1] - one, axis=1)
        / (np.linalg.norm(many[1], axis=1) + np.linalg.norm(one))
    )
    distances = call(samedist.relative_distance, many, one)
    np.testing.assert_allclose(distances[1], expected)
    assert np.isnan(distances[0, 0])


def test_too_few_values_is_an_input_error(call):
    with pytest.raises(samedist.InputError, match="needs 16 values, not 15"):
        call(samedist.median_tree, [*range(15), np.nan])


@pytest.mark.parametrize("values", [[], 3, ["a", "b"], [[1, 2], [3]]])
def test_what_is_not_an_array_of_numbers_is_refused(values):
    with pytest.raises(samedist.InputError):
        samedist.median_tree(values, depth=1)


def test_trees_of_different_depths_are_refused(call):
    with pytest.raises(samedist.InputError, match="do not match"):
        call(samedist.relative_distance, [1, 2, 3], [1])
