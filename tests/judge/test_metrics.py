"""Every metric against known values, the plain implementation and SciPy, on every device."""

import json

import numpy as np
import pytest
from scipy import stats

import samedist
from tests import plain
from tests.helpers import FIXTURES, SHAPES, assert_close, cells, column, comparable, mixed_table

KNOWN = json.loads((FIXTURES / "known_values.json").read_text())


@pytest.mark.parametrize("name", KNOWN["columns"])
def test_known_values(name, device):
    case = KNOWN["columns"][name]
    result = samedist.compare({"x": case["original"]}, {"x": case["candidate"]}, device=device)
    assert result.columns[0]["kind"] == case["kind"]
    assert result.device == device
    assert_close(cells(result)["x"], case["expect"])


@pytest.mark.exhaustive(sample=8)
@pytest.mark.parametrize("seed", range(8))
def test_numeric_columns_against_plain(seed, device):
    random = np.random.default_rng(seed)
    options = {"depth": [5, 1, 7, 3][seed % 4], "binning": ["auto", "width", "count"][seed % 3]}

    def table(rows):
        return {shape: column(random, shape, rows, 0.3 * (seed % 2)) for shape in SHAPES}

    original = table(int(random.integers(1, 400)))
    candidates = [table(rows) for rows in (1, 3, 40, 63, int(random.integers(257, 1100)))]
    result = samedist.compare(original, candidates, device=device, metrics="per_column", **options)
    for name, candidate in zip(result.names, candidates, strict=True):
        expected = {
            shape: plain.score(original[shape].tolist(), candidate[shape].tolist(), **options)
            for shape in SHAPES
        }
        assert_close(cells(result, name), expected)


@pytest.mark.parametrize("labels", [1, 3, 40, 150])
def test_categorical_columns_against_plain(labels, random, device):
    def table(rows, extra):
        drawn = random.integers(-extra, labels + extra, rows)
        return {
            "word": [None if random.random() < 0.1 else f"w{k}" for k in drawn],
            "code": drawn / 4,
        }

    original, candidates = (
        table(90, 0),
        [table(rows, extra) for rows, extra in ((70, 0), (300, 60), (2, 1))],
    )
    result = samedist.compare(
        original, candidates, categorical=["word", "code"], metrics="per_column", device=device
    )
    for name, candidate in zip(result.names, candidates, strict=True):
        expected = {c: plain.score(list(original[c]), list(candidate[c]), True) for c in original}
        assert_close(cells(result, name), expected)


def test_labels_are_ordered_numbers_by_value_then_text(device):
    original, candidate = ["10", "9", "b", "b", "B"], ["2", "9.5", "a", "100", "c", "b"]
    result = samedist.compare({"x": original}, {"x": candidate}, categorical="x", device=device)
    rank = {label: i for i, label in enumerate(["2", "9", "9.5", "10", "100", "B", "a", "b", "c"])}
    expected = plain.score([rank[v] for v in original], [rank[v] for v in candidate], True)
    assert_close(cells(result)["x"], expected)


@pytest.mark.exhaustive(sample=15)
@pytest.mark.parametrize("rows", [2, 31, 32, 33, 1024, 1025, 4096, 4097, 9001])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_ks_against_scipy(rows, dtype, random, device):
    def table(rows):
        shapes = ("normal", "dice", "zeros")
        return np.column_stack([column(random, shape, rows) for shape in shapes]).astype(dtype)

    original, candidates = table(3000), np.stack([table(rows), table(rows)])
    result = samedist.compare(original, candidates, device=device)
    expected = stats.ks_2samp(
        original[None].astype(float), candidates.astype(float), axis=1, method="asymp"
    )
    np.testing.assert_allclose(result["ks_exact"], expected.statistic, rtol=0, atol=1e-12)
    assert (result["ks_exact"] >= result["ks"]).all()


def test_metrics_are_the_same_alone_in_any_batch_and_in_any_order(random, device):
    reference = samedist.Reference(mixed_table(random, 300), device=device)
    candidates = {
        str(i): mixed_table(random, rows) for i, rows in enumerate((5, 130, 200, 255, 600))
    }
    together = reference.compare(candidates)
    backwards = reference.compare(dict(reversed(candidates.items())), jobs=1)
    cramped = reference.compare(candidates, memory_limit="60kB")
    assert comparable(together) == comparable(backwards) == comparable(cramped)
    for name, candidate in candidates.items():
        assert cells(reference.compare([candidate])) == cells(together, name)


def test_devices_agree_exactly_on_counts_and_trees(random, gpu):
    original, candidates = (
        mixed_table(random, 500),
        [mixed_table(random, 700, 0.2), mixed_table(random, 9)],
    )
    on_cpu, on_gpu = (samedist.compare(original, candidates, device=d) for d in ("cpu", "gpu"))
    for field in ("m", "ks", "ks_exact", "tv", "outside"):
        np.testing.assert_array_equal(on_gpu[field], on_cpu[field])
    assert on_gpu.detail == on_cpu.detail
    assert_close(comparable(on_gpu), comparable(on_cpu))


@pytest.mark.exhaustive(sample=9)
@pytest.mark.parametrize("metrics", [["ks"], ["ks", "median_tree"], ["tv", "hellinger", "outside"]])
@pytest.mark.parametrize("layout", ["row-major", "column-major", "float32"])
def test_fewer_metrics_give_the_same_values(metrics, layout, random, device):
    def table(rows):
        return np.column_stack([column(random, shape, rows, 0.1) for shape in SHAPES[:7] * 4])

    original, candidates = table(400), np.stack([table(700), table(700) + 1000, table(700)])
    candidates[2, 1:, :3] = candidates[2, :, 3] = np.nan
    if layout == "column-major":
        candidates = np.ascontiguousarray(candidates.transpose(0, 2, 1)).transpose(0, 2, 1)
    elif layout == "float32":
        candidates = candidates.astype(np.float32)
    few = samedist.compare(original, candidates, metrics=metrics, device=device)
    every = samedist.compare(original, candidates, device="cpu")
    for metric in metrics:
        np.testing.assert_allclose(few[metric], every[metric], rtol=0, atol=1e-12)
    expected = np.where(every["m"] > 0, np.maximum(every["ks"], every["missing"]), 1)
    np.testing.assert_array_equal(few["distance"], expected)
    assert "ks_exact" not in cells(few)["0"]


@pytest.mark.parametrize("metrics", [None, ["ks", "median_tree"]])
def test_a_column_equals_its_float32_copy(metrics, random, device):
    table = random.lognormal(size=(400, 4)) * [1, 1e30, -1e-3, 1e-41]
    table[:, 0] = random.choice([0.1, 0.1, 0.1, 0.7], 400)
    table[:, 3] = random.integers(1, 50, 400) * 1.1e-42  # float32 subnormals
    single = table.astype(np.float32)
    for original, candidate in ((table, single), (single, table)):
        result = samedist.compare(original, candidate, metrics=metrics, device=device)
        assert not result["distance"].any() and not result["median_tree"].any()


@pytest.mark.parametrize("original", [1 + np.arange(100) * 1e-11, np.array([1.0, 2.0, 1e300])])
def test_a_float32_candidate_is_widened_where_rounding_would_harm_the_original(original, device):
    candidate = np.array([1, 1, 2], np.float32)
    result = samedist.compare(original, candidate, device=device)
    assert_close(cells(result)["0"], plain.score(original.tolist(), candidate.tolist()))


def test_a_huge_value_stays_finite_against_a_float32_original(device):
    result = samedist.compare(np.float32([1, 2, 3]), np.array([1, 2, 1e300]), device=device)
    assert result["median_tree"][0, 0] == pytest.approx(2)


@pytest.mark.parametrize(("spread", "bins"), [(1, 20), (30, 22), (34, 26), (100, 75), (1e6, 200)])
def test_the_number_of_bins_rounds_halves_to_even(spread, bins):
    assert samedist.Reference(np.linspace(0, spread, 500)).columns[0]["bins"] == bins
