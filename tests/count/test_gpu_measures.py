"""Every path of the CUDA backend gives the measures that plain counting does."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.grids import Grids, categorical_grid, numeric_grid
from samedist.core.noise import round_to_float32
from samedist.count.cpu.backend import CpuBackend
from samedist.count.cuda.backend import CudaBackend
from samedist.count.cuda.lookup import as_stored
from samedist.score import catalogue
from tests.helpers import SHAPES, column

BINNED = ("ks", "tv", "hellinger", "outside")
PATHS = {
    "histogram": BINNED,
    "selection": (*BINNED, "median_tree"),
    "sort": (*BINNED, "median_tree", "ks_exact"),
}


def panel_of(columns, labels=(), is_float32=False, depth=5):
    ascending = [np.sort(values[~np.isnan(values)]) for values in columns]
    grids = [
        categorical_grid(values, depth)
        if j in labels
        else numeric_grid(values, "auto", depth, is_float32)
        for j, values in enumerate(ascending)
    ]
    return Panel(Grids.of(grids, list(columns)))


def measured(backend, stack, panel, metrics, with_curves=True):
    block = Block(stack, (stack.dtype == np.float32,) * stack.shape[2])
    return backend.measure([block], panel, metrics, with_curves)


def slack(values):
    return np.minimum(np.abs(values) * 1e-12, 0.25)


def of_numbers(x, y, binned):
    n, m = len(x), len(y)
    places = np.arange(m)
    up_to = (x <= (y + slack(y))[:, None]).sum(axis=1)
    below = (x < (y - slack(y))[:, None]).sum(axis=1)
    gaps = np.maximum((places + 1) * n - up_to * m, below * m - places * n)
    return {
        "below_original": (y < x[0] - slack(x[0])).sum(),
        "above_original": (y > x[-1] + slack(x[-1])).sum(),
        "below_candidate": below[0],
        "above_candidate": n - up_to[-1],
        "ks_exact": max(binned, gaps.max()),
    }


def of_labels(x, y):
    original, candidate = Counter(x), Counter(y)
    new = [count for label, count in candidate.items() if label not in original]
    lost = [count for label, count in original.items() if label not in candidate]
    return {
        "new_labels": len(new),
        "new_label": max(new, default=0),
        "lost": sum(lost),
        "lost_label": max(lost, default=0),
        "labels_once": list(candidate.values()).count(1),
        "labels_twice": list(candidate.values()).count(2),
    }


def check(gpu, stack, panel, metrics):
    found = measured(CudaBackend(gpu), stack, panel, metrics)
    expected = measured(CpuBackend(1), stack.copy(), panel, metrics)
    for ours, theirs in zip(found.curves, expected.curves, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    for i, (j, grid) in product(range(len(stack)), enumerate(panel.grids)):
        values = stack[i, :, j].astype(float)
        values = np.sort(values[~np.isnan(values)])
        values = round_to_float32(values) if grid.is_float32 else values
        ours = {name: array[i, j].item() for name, array in found.by_name.items()}
        assert ours["count"] == len(values)
        if not len(values):
            continue
        if grid.categorical:
            plain = of_labels(grid.ascending, values)
        else:
            plain = of_numbers(grid.ascending, values, ours["ks"])
            if "ks_exact" not in metrics:
                del plain["ks_exact"]
        assert {name: ours[name] for name in plain} == plain, (i, j)
        for metric in map(catalogue.metrics().get, ("distance", *metrics)):
            if not grid.categorical or "categorical" in metric.kinds:
                for name in (measure.name for measure in metric.measures):
                    theirs = expected.by_name[name][i, j]
                    assert ours[name] == pytest.approx(theirs, 1e-12, 1e-12, True), (name, i, j)


@pytest.mark.exhaustive(sample=9)
@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("stored", ["float64", "float32", "against float32"])
def test_every_shape_against_every_other(path, stored, random, gpu):
    originals = [column(random, shape, 300, 0.1) for shape in SHAPES]
    stack = np.array(
        [
            [column(random, shape, 450, 0.1) for shape in np.roll(SHAPES, shift)]
            for shift in range(len(SHAPES))
        ]
    )
    stack[0, :, :100] = [random.choice(values, 100) for values in originals]
    stack[1, 2], stack[2, :, 3:], stack[3, :, ::7] = np.nan, np.nan, -np.nan
    with np.errstate(over="ignore"):
        stack = stack.astype(np.float32 if stored == "float32" else float)
    if is_float32 := stored == "against float32":
        originals = [round_to_float32(values) for values in originals]
    panel = panel_of(originals, labels=[2], is_float32=is_float32)
    check(gpu, np.ascontiguousarray(stack.transpose(0, 2, 1)), panel, PATHS[path])
    check(gpu, stack[:2].transpose(0, 2, 1), panel, PATHS[path])


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("candidates", [1, 40])
def test_noise_is_no_difference_but_integers_differ(path, candidates, random, gpu):
    thirds, large = random.integers(1, 30, (2, 70)) / [[3], [1]] + [[0], [2.0**52]]
    rounded = np.array([float(f"{value:.15g}") for value in thirds])
    table = np.column_stack([rounded, large + 30, thirds * (1 + 3e-12), thirds * (1 - 3e-12)])
    stack = np.tile(table, (candidates, 2, 1))
    panel = panel_of([thirds, large, thirds, thirds])
    check(gpu, stack, panel, PATHS[path])
    found = measured(CudaBackend(gpu), stack, panel, PATHS[path]).by_name
    assert (found["above_original"][0] > 0).tolist() == [False, True, True, False]
    assert (found["below_candidate"][0] > 0).tolist() == [False, True, True, False]
    assert found["above_original"][0, 1] == 140


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("labels", [(0, 1, 2), (0, 2)])
def test_new_lost_and_rare_labels(path, labels, random, gpu):
    originals = random.integers(0, [[4], [90], [400]], (3, 300)).astype(float)
    stack = random.integers(1, [9, 170, 900], (3, 333, 3)) / 2
    check(gpu, stack, panel_of(originals, labels), PATHS[path])


@pytest.mark.exhaustive(sample=12)
@pytest.mark.parametrize("columns", [1, 2, 3, 5, 9, 16, 17, 35])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_number_of_columns_shares_out_a_warp(columns, dtype, random, gpu):
    scales = 10.0 ** random.integers(-3, 4, columns)
    panel = panel_of((random.normal(size=(60, columns)) * scales).T)
    stack = (random.normal(size=(1, 2500, columns)) * scales).astype(dtype)
    check(gpu, stack, panel, PATHS["selection"])


@pytest.mark.parametrize("depth", [1, 3, 7])
def test_selection_at_any_depth_and_count(depth, random, emulator, small_tiles):
    stack = random.normal(size=(70, 130, 1))
    for count, values in enumerate(stack):
        values[2 * count - count % 3 :] = np.nan
    check(emulator, stack, panel_of(random.normal(size=(1, 200)), depth=depth), PATHS["selection"])
    assert "select_ranks" in emulator.kernels_run


def test_counts_past_16_bits_and_gaps_past_32(random, gpu):
    panel = panel_of(random.normal(size=(2, 40_000)))
    stack = np.broadcast_to(np.array([9.0, 0.1]), (1, 140_000, 2)).copy()
    for metrics in PATHS.values():
        found = measured(CudaBackend(gpu), stack, panel, metrics).by_name
        assert found["count"].tolist() == [[140_000, 140_000]]
        assert found["above_original"].tolist() == [[140_000, 0]]
        assert found["below_candidate"][0, 0] == 40_000
        assert found["ks"][0, 0] == 140_000 * 40_000
    assert found["ks_exact"][0, 1] >= found["ks"][0, 1] > 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_stored_bounds_are_the_last_values_that_count(dtype, random):
    largest = float(np.finfo(np.float32).max)
    special = [
        0,
        5e-324,
        2.0**-150,
        2.0**-149,
        1,
        1 + 2.0**-23,
        largest,
        2.0**128 - 2.0**103,
        1e300,
    ]
    sizes = np.concatenate([special, 10 ** random.uniform(-50, 40, 2000)])
    sizes = np.concatenate([sizes, np.nextafter(sizes, 0), np.nextafter(sizes, np.inf)])
    bounds = np.concatenate([sizes, -sizes, [-np.inf]])[None]
    last = as_stored(bounds, np.dtype(dtype), np.array([True]))
    assert last.dtype == dtype and not np.signbit(last[last == 0]).any()
    with np.errstate(over="ignore"):
        following = np.nextafter(last, dtype(np.inf))
    assert (round_to_float32(last) <= bounds).all() and (round_to_float32(following) > bounds).all()
