"""The CPU's resampler against tables that are really resampled and sorted."""

import numpy as np
import pytest

import samedist
from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.grids import Grids, categorical_grid
from samedist.core.compiled import Workers
from samedist.count.base import Draw, Frame
from samedist.count.cpu import draws, resampler, weighted_ranks
from tests import plain
from tests.count.test_columns import SHAPES, spy, table
from tests.helpers import comparable

DEPTH = 3


def assert_tally(tally, values, edges, depths, weights):
    by_column = np.split(tally.cumulative, np.cumsum([len(column) + 1 for column in edges]))
    for j, r in np.ndindex(len(edges), weights.shape[1]):
        drawn = np.sort(np.repeat(values[:, j], weights[:-1, r]))
        drawn = drawn[~np.isnan(drawn)]
        assert by_column[j][:, r].tolist() == [*drawn.searchsorted(edges[j], "right"), len(drawn)]
        if not depths[j] or len(drawn) < 2 ** (depths[j] - 1):
            assert np.isnan(tally.trees[j, :, r]).all()
        else:
            step = 2 ** (DEPTH - depths[j])
            expected = plain.tree(drawn.tolist(), depths[j])
            # The plain median halves both middle values even when they are one subnormal.
            np.testing.assert_allclose(tally.trees[j, step - 1 :: step, r], expected, 0, 1e-323)


@pytest.mark.parametrize(
    ("rows", "size", "replace", "replicates"),
    [
        (5, 5, True, 16),
        (64, 64, True, 64),
        (700, 700, True, 48),
        (700, 30, True, 32),
        (127, 3000, True, 16),
        (128, 9, False, 16),
        (700, 350, False, 32),
        (191, 190, False, 96),
    ],
)
def test_tallies_against_resampled_tables(
    rows, size, replace, replicates, random, loops, monkeypatch
):
    monkeypatch.setattr(weighted_ranks, "TILE_BYTES", 10_000)
    monkeypatch.setattr(resampler, "GROUP_BYTES", 5 * resampler.SEARCH_BYTES * 7 * replicates)
    cpu = resampler.CpuResampler(Workers(1))
    values = np.where(np.arange(len(SHAPES)) % 2, table(random, rows), table(random, rows, 0.3))
    edges = [np.unique(column[~np.isnan(column)])[::3] for column in values.T]
    depths = np.resize([3, 3, 0, 2, 3], len(SHAPES))
    panel = Panel(Grids.of([categorical_grid(np.zeros(1), DEPTH)] * len(SHAPES)))
    ordered = cpu.arrange(Block(values[None], (False,) * len(SHAPES)), panel)
    frame = Frame.of(edges, depths)
    weights = cpu.weights(Draw((1, 2), rows, size, replace), range(replicates))
    if replace:
        assert_tally(cpu.tally(ordered, frame, weights), values, edges, depths, weights)
    else:
        left, chosen = cpu.tally_both(ordered, frame, weights)
        assert_tally(chosen, values, edges, depths, weights)
        assert_tally(left, values, edges, depths, 1 - weights)


def test_columns_that_fit_beside_the_chunks_share_their_draws(random, monkeypatch):
    original, candidate = random.normal(size=(2, 10_000, 20))
    options = {"replicates": 16, "metrics": "ks", "device": "cpu", "jobs": 1}
    drawn = spy(monkeypatch, draws, "weights")
    together = samedist.bootstrap(original, candidate, memory_limit="30MB", **options)
    assert len(drawn) == 3
    in_groups = samedist.bootstrap(original, candidate, memory_limit="15MB", **options)
    assert len(drawn) == 3 + 6
    assert comparable(in_groups) == comparable(together)
