"""Each sample against its own reference."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import samedist
from devtools.subgroups import dice_cases, gaussian, long_frame, roll
from samedist import InputError
from samedist.count import usable_device
from samedist.count.cpu.backend import CpuBackend
from tests.count.test_columns import spy
from tests.helpers import SHAPES, assert_close, cells, column, comparable

PLAIN_SHAPES = [shape for shape in SHAPES if shape != "huge"]


def ragged(random, least, most):
    return [column(random, shape, random.integers(least, most), 0.1) for shape in PLAIN_SHAPES]


@pytest.mark.exhaustive(sample=4)
@pytest.mark.parametrize("dtypes", ["dd", "df", "fd"])
def test_each_case_has_the_numbers_of_a_run_on_it_alone(dtypes, random, device):
    references = [case.astype(dtypes[0]) for case in ragged(random, 3, 400)]
    samples = [case.astype(dtypes[1]) for case in ragged(random, 1, 90)]
    found = cells(samedist.paired(references, samples, device=device))
    for j, (reference, sample) in enumerate(zip(references, samples, strict=True)):
        alone = cells(samedist.compare(reference, sample, metrics="per_column", device="cpu"))["0"]
        del alone["differs"], alone["reason"]  # which allow for the number of cases
        assert_close(found[str(j)], alone)


def test_arrays_agree_with_scipy_in_any_memory(random):
    references, samples = random.lognormal(size=(300, 500)), random.lognormal(size=(2, 300, 40))
    result = samedist.paired(references, {"a": samples[0], "b": samples[1]})
    expected = [
        stats.ks_2samp(references, side, axis=1, method="asymp").statistic for side in samples
    ]
    np.testing.assert_allclose(result["ks_exact"], expected, atol=1e-12)
    assert result.names == ["a", "b"] and result.column_names[-1] == "299"
    small = samedist.paired(references, samples, memory_limit="1MB")
    for field in ("ks", "median_tree", "hellinger", "p"):
        assert (small[field] == result[field]).all()


def test_the_true_dice_rank_above_a_gaussian_model_sorted_or_not(random):
    cases = dice_cases(random, 100)
    references = roll(random, cases, 4000)
    models = {"true": roll(random, cases, 200), "gaussian": gaussian(random, references, 200)}
    results = []
    for order in (np.asarray, np.sort):
        ordered = {name: order(samples) for name, samples in models.items()}
        results.append(samedist.paired(order(references), ordered, fail_on_different=True))
        frames = {name: long_frame(samples) for name, samples in ordered.items()}
        within = samedist.compare(
            long_frame(order(references)), frames, within="case", fail_on_different=True
        )
        for result in (results[-1], within):
            assert result.ranking == ["true", "gaussian"] and result["passed"].tolist() == [1, 0]
        np.testing.assert_allclose(within["ks"][:, 1], results[-1]["ks"].mean(axis=1))
    assert results[0].to_dict() == results[1].to_dict()


def test_replicates_are_independent_between_cases_however_they_are_sorted(random):
    references, samples = random.normal(size=(60, 100)), random.normal(size=(60, 60))
    models = {"near": samples, "far": random.normal(0.3, 1, (60, 60))}
    result = samedist.paired(references, models, replicates=100)
    ordered = {name: np.sort(values) for name, values in models.items()}
    assert (
        samedist.paired(np.sort(references), ordered, replicates=100).to_dict() == result.to_dict()
    )
    # No one case could tell them apart, but sixty can.
    assert result.command == "bootstrap" and result["tied_for_best"].tolist() == [1, 0]
    assert (result["ks_low"][0] == 0).mean() > 0.85 and result["p_value"][0] > 0.05


def test_ragged_cases_are_dealt_at_their_own_sizes(random, device):
    references = [random.normal(size=size) for size in (900, 5, 5, 60)]
    samples = [random.normal(size=8), references[1] + 100, references[2] + 100, np.array([])]
    result = samedist.paired(
        references, samples, replicates=1000 if device == "cpu" else 16, device=device
    )
    assert result["missing"].tolist() == [[0, 0, 0, 1]] and result["distance"][0, 3] == 1
    if device == "cpu":  # two of the 252 ways to deal ten values are as extreme
        assert result["ks_perm_p"][0, 1:3] == pytest.approx(2 / 252, abs=0.008)


def test_one_long_case_does_not_pad_all_others(random, monkeypatch):
    references = [random.normal(size=20_000 if j == 500 else 30) for j in range(1000)]
    samples, measured = random.normal(size=(1000, 20)), spy(monkeypatch, CpuBackend, "measure")
    tracemalloc.start()
    samedist.paired(references, samples, memory_limit="20MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6 and len(measured) < 8


def test_launches_and_waits_do_not_grow_with_the_cases(random, emulator, monkeypatch):
    assert usable_device() is emulator  # so that its self-test is over
    counts = []
    for cases in (3, 150):
        sides = [random.lognormal(size=(cases, size)) for size in (70, 20)]
        sides[1][0] += 3  # naming a tail that differs takes launches of its own
        on_device = list(map(emulator.upload, sides))
        with monkeypatch.context() as patch:
            calls = [spy(patch, emulator, name) for name in ("launch", "download", "synchronize")]
            result = samedist.paired(*on_device, device="gpu")
        counts.append(list(map(len, calls)))
        assert_close(comparable(result), comparable(samedist.paired(*sides, device="cpu")))
    assert counts[0] == counts[1]


def test_a_result_keeps_the_plots_of_its_worst_cases(random, tmp_path):
    references, samples = random.normal(size=(150, 200)), random.normal(size=(150, 100))
    samples[140] += 3
    samples[7, :80] = np.nan
    result = samedist.paired(references, samples, holdout=random.normal(size=(150, 100)))
    alone = samedist.compare(references[140], samples[140]).detail
    plotted = result.detail["candidates"][1]["columns"]
    assert len(plotted) == 100 and plotted["140"] == alone["candidates"][0]["columns"]["0"]
    assert result.detail["original"]["140"] == alone["original"]["0"]
    assert "80% off the reference's" in result.findings()[-1]["text"] and "150 cases" in str(result)
    result.save(tmp_path / "result.json")
    for again in (
        samedist.Result.load(tmp_path / "result.json"),
        pickle.loads(pickle.dumps(result)),
    ):
        assert again.to_dict() == result.to_dict()


def test_a_case_with_too_few_values_fails_the_gate(random):
    references = random.normal(size=(2, 200))
    result = samedist.paired(references, [references[0, :100], [0.0]], fail_on_different=True)
    assert [(f["kind"], f["column"]) for f in result.gate["failures"]] == [("too_few_rows", "1")]


@pytest.mark.parametrize(
    ("references", "samples", "options", "message"),
    [
        (np.ones((3, 9)), np.ones((9, 3)), {}, "has 9 cases, and the references have 3"),
        (np.ones(9), np.ones(9), {}, "must be an array .case, value., or a list"),
        ([["a"]], [[1]], {}, "of real numbers"),
        ([], [], {}, "must have a case"),
        (None, None, {}, "must be an array"),
        ([[1.0], [np.nan]], [[1], [2]], {}, "Reference 1 has no value"),
        ([[1.0], []], [[1], [2]], {}, "Reference 1 has no value"),
        ([[2**60, 2**60 + 1]], [[1]], {}, "past 2.53"),
        ([[1, 2]], [[1]], {"metrics": "relation"}, "has no relation"),
        ([[1, 2]], [[1]], {"within": "0"}, "no option 'within'"),
    ],
)
def test_bad_input_is_named(references, samples, options, message):
    with pytest.raises(InputError, match=message):
        samedist.paired(references, samples, **options)
