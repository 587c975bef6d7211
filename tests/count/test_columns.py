"""The CPU's measures of columns equal a plain search's, in both spellings of the loops."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import samedist
from samedist.core.memory import BYTES_PER_VALUE
from samedist.core.noise import greatest_equal, least_equal
from samedist.count.cpu import columns, selection
from samedist.count.cpu.backend import CpuBackend
from tests import helpers
from tests.helpers import comparable

HARD_SHAPES = {
    "subnormal": lambda normal: np.round(normal * 300) * 5e-324,
    "negative": lambda normal: -np.exp(normal),
    "offset": lambda normal: 1e15 + np.round(normal * 1000),
    "integers": lambda normal: 1e9 + np.round(normal * 3000),
    "two tails": lambda normal: np.sinh(4 * normal),
    "within noise": lambda normal: 1 + normal * 2e-11,
    "near ties": lambda normal: np.round(normal * 9) / 7 * (1 + np.sin(normal * 1e4) * 1e-12),
}
SHAPES = (*helpers.SHAPES, *HARD_SHAPES)
STORAGE = [(0, np.float64), (0.3, np.float64), (0.1, np.float32)]


def column(random, shape, rows, missing=0.0):
    if shape in HARD_SHAPES:
        return HARD_SHAPES[shape](helpers.column(random, "normal", rows, missing) / 40)
    return helpers.column(random, shape, rows, missing)


def table(random, rows, missing=0.0):
    return np.column_stack([column(random, shape, rows, missing) for shape in SHAPES])


def hard_candidates(random, original, rows, missing, dtype):
    copy = original[random.integers(0, len(original), rows)]
    with np.errstate(over="ignore"):
        tables = [
            table(random, rows, missing),
            table(random, rows, missing) + 100,
            -table(random, rows, missing),
            np.roll(table(random, rows, missing), 1, axis=1),
            np.resize(original, copy.shape),
            copy * (1 + random.uniform(-2e-12, 2e-12, copy.shape)),
            np.nextafter(greatest_equal(copy), random.choice([-np.inf, np.inf], copy.shape)),
            least_equal(copy),
            np.where(random.random(copy.shape) < 2 / rows, copy, -np.nan),
            table(random, rows - rows // 5, missing),
        ]
        return [values.astype(dtype) for values in tables]


def spy(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or real(*a, **k))
    return calls


def measured(original, candidates, **options):
    """All that the backend finds in one batch, with the panel and values that it was given."""
    calls, real = [], CpuBackend.measure

    def measure(self, blocks, panel, metrics, _):
        calls.append((real(self, blocks, panel, metrics, True), panel, blocks))
        return calls[-1][0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CpuBackend, "measure", measure)
        samedist.compare(original, candidates, metrics="per_column", device="cpu", **options)
    found, panel, blocks = calls[0]
    tables = [values for block in blocks for values in block.values()]
    assert len(tables) == len(candidates)
    return {**found.by_name, **found.curves._asdict()}, panel, tables


def assert_same(ours, theirs):
    present = theirs["count"] > 0
    np.testing.assert_array_equal(ours["count"], theirs["count"])
    for name in theirs:
        np.testing.assert_array_equal(ours[name][present], theirs[name][present], name)


def thinned_columns(readings):
    return [j for kept, columns, *_ in readings for j in columns[kept.sizes < kept.counts]]


@pytest.mark.exhaustive(sample=6)
@pytest.mark.parametrize(("missing", "dtype"), STORAGE)
@pytest.mark.parametrize(("original_rows", "rows"), [(700, 1000), (1000, 1000), (3, 30_000)])
def test_sorting_against_a_search_for_every_value(
    original_rows, rows, missing, dtype, random, loops
):
    original = table(random, original_rows, missing)
    found, panel, tables = measured(
        original, hard_candidates(random, original, rows, missing, dtype)
    )
    for i, j in zip(*np.nonzero(found["count"]), strict=True):
        x, y = panel.grids[j].ascending, np.sort(tables[i][:, j].astype(float))
        y = y[~np.isnan(y)]
        n, m, ranks = len(x), len(y), np.arange(len(y))
        below, up_to = x.searchsorted(least_equal(y)), x.searchsorted(greatest_equal(y), "right")
        gaps = np.maximum((ranks + 1) * n - up_to * m, below * m - ranks * n)
        expected = {
            "count": m,
            "ks_exact": max(gaps.max(), found["ks"][i, j]),
            "below_original": (y < least_equal(x[0])).sum(),
            "above_original": (y > greatest_equal(x[-1])).sum(),
            "below_candidate": below[0],
            "above_candidate": n - up_to[-1],
        }
        assert {name: found[name][i, j] for name in expected} == expected, (i, SHAPES[j])
        for name, bounds in (("at_edges", panel.edges), ("at_plot_edges", panel.plot_edges)):
            np.testing.assert_array_equal(found[name][i, j], y.searchsorted(bounds[j], "right"))


@pytest.mark.exhaustive(sample=2)
@pytest.mark.parametrize(("missing", "dtype"), STORAGE)
@pytest.mark.parametrize("crowded", [10**9, selection.CROWDED_TIMES_SHARE])
def test_selection_finds_what_sorting_does(crowded, missing, dtype, random, request, monkeypatch):
    original = table(random, 12_000, missing)
    candidates = hard_candidates(random, original, 16_000, missing, dtype)
    plain = measured(original, candidates)[0]
    request.getfixturevalue("compiled_loops")
    monkeypatch.setattr(selection, "CROWDED_TIMES_SHARE", crowded)
    readings = spy(monkeypatch, columns, "read")
    assert_same(measured(original, candidates)[0], plain)
    assert len(thinned_columns(readings)) > 20


@pytest.mark.parametrize("shape", ["normal", "lognormal", "integers"])
@pytest.mark.parametrize("shift", [0, 10])
def test_selection_sorts_few_of_the_values(shape, shift, random, compiled_loops, monkeypatch):
    readings = spy(monkeypatch, columns, "read")
    original, candidate = (column(random, shape, rows, 0.1) for rows in (70_000, 100_000))
    result = samedist.compare(original, candidate + shift, device="cpu")
    expected = stats.ks_2samp(original, candidate + shift, nan_policy="omit").statistic
    assert result["ks_exact"][0, 0] == pytest.approx(expected, abs=1e-12)
    ((kept, *_),) = readings
    assert 0 < kept.sizes.sum() < len(candidate) / 3


def test_tasks_of_any_size_find_the_same(random, monkeypatch):
    def labelled(values):
        codes = random.integers(0, [3, 40, 700], (len(values), 3)) + random.integers(0, 3)
        return np.column_stack([values, codes])[:, order]

    order, original = random.permutation(len(SHAPES) + 3), table(random, 300, 0.1)
    candidates = [labelled(t) for t in hard_candidates(random, original, 250, 0.1, np.float64)]
    labels = [str(j) for j in np.flatnonzero(order >= len(SHAPES))]
    original = labelled(original)
    tasks = spy(monkeypatch, columns.ColumnTasks, "run")
    together = measured(original, candidates, categorical=labels, jobs=1)[0]
    assert len(tasks) == 1
    monkeypatch.setattr(columns, "TASK_VALUES", 1)
    monkeypatch.setattr(columns, "LINE_COLUMNS", 1)
    assert_same(measured(original, candidates, categorical=labels)[0], together)
    assert len(tasks) == 1 + together["count"].size


def test_measures_of_rare_labels_against_counting(random):
    def codes(rows, extra):
        drawn = random.integers(-extra, np.array([2, 9, 12, 150]) + extra, (rows, 4))
        return np.where(random.random(drawn.shape) < 0.1, np.nan, drawn)

    original, candidates = codes(200, 0), [codes(40 + 5 * extra, extra) for extra in range(5)]
    found, panel, tables = measured(original, candidates, categorical=list("0123"))
    for i, j in np.ndindex(found["count"].shape):
        x = Counter(panel.grids[j].ascending.tolist())
        y = Counter(code for code in tables[i][:, j].tolist() if code == code)
        new, lost = [y[k] for k in y if k not in x], [x[k] for k in x if k not in y]
        expected = {
            "new_labels": len(new),
            "new_label": max(new, default=0),
            "lost": sum(lost),
            "lost_label": max(lost, default=0),
            "labels_once": list(y.values()).count(1),
            "labels_twice": list(y.values()).count(2),
            "label_spread": sum((c * ((x + y).total() - c)) ** 0.5 for c in (x + y).values()),
        }
        assert {name: found[name][i, j] for name in expected} == pytest.approx(expected)


def test_long_labels_and_ties_are_sorted_beside_selected_columns(
    random, compiled_loops, monkeypatch
):
    def mixed(rows):
        shapes = ("normal", "dice", "lognormal", "dice")
        return np.column_stack([column(random, shape, rows, 0.1) for shape in shapes])

    original, candidates = mixed(9000), [mixed(40_000), mixed(33_000)]
    readings = spy(monkeypatch, columns, "read")
    tuned = measured(original, candidates, categorical="1")[0]
    assert sorted(thinned_columns(readings)) == [0, 0, 2, 2]
    monkeypatch.setattr(selection, "LONG_ROWS", 10**9)
    assert_same(tuned, measured(original, candidates, categorical="1")[0])


@pytest.mark.parametrize("shape", ["lognormal", "dice"])
def test_a_copy_of_the_original_stays_within_the_memory_budget(shape, random, monkeypatch):
    peaks, real = [], CpuBackend.measure

    def measure(*arguments):
        tracemalloc.start()
        found = real(*arguments)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        return found

    monkeypatch.setattr(CpuBackend, "measure", measure)
    values = column(random, shape, 1_000_000)
    assert samedist.compare(values, values, metrics="ks_exact", device="cpu")["ks_exact"] == 0
    assert values.nbytes < peaks[0] <= len(values) * BYTES_PER_VALUE - values.nbytes


def test_a_row_major_table_is_gathered_in_tiles(random):
    original, values = random.normal(size=(500, 30)), random.normal(size=(40_001, 30))
    by_column = samedist.compare(original, np.asfortranarray(values), device="cpu")
    assert comparable(samedist.compare(original, values, device="cpu")) == comparable(by_column)


@pytest.mark.parametrize(("candidates", "rows"), [(1, 5000), (400, 60)])
def test_noise_is_no_difference_to_exact_ks(candidates, rows, random, loops):
    original = random.permutation(np.repeat([-2 / 7, 1 / 3, 0.1 + 0.2, 2.0**53], rows // 4))
    noisy = np.array([float(f"{value:.15g}") if value < 9 else value for value in original])
    samples = np.tile(noisy, (candidates, 1))[:, :, None]
    result = samedist.compare(original[:, None], samples, device="cpu")
    np.testing.assert_array_equal(result["ks_exact"], result["ks"])
    samples[samples > 9] -= 1
    assert (samedist.compare(original[:, None], samples, device="cpu")["ks_exact"] == 0.25).all()
