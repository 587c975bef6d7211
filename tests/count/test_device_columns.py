"""An original that is on the GPU is prepared there."""

import numpy as np
import pytest

import samedist
from devtools.decisions import related
from samedist.code.roles import groupings
from samedist.count import usable_device
from tests.count.test_columns import spy
from tests.helpers import SHAPES, assert_close, column, comparable

PLAIN_SHAPES = [shape for shape in SHAPES if shape != "huge"]


def table(random, rows):
    return np.column_stack([column(random, shape, rows, 0.1) for shape in PLAIN_SHAPES])


@pytest.mark.parametrize("dtypes", ["dd", "df", "fd"])
def test_an_original_on_the_device_gives_the_hosts_results(dtypes, random, gpu, monkeypatch):
    original, candidates = table(random, 130).astype(dtypes[0]), table(random, 90).astype(dtypes[1])
    options = {"replicates": 16, "metrics": "median_tree,ks_exact,relation"}
    on_host, on_device = samedist.Reference(original, **options), gpu.upload(original)
    assert usable_device() is gpu  # so that its self-test is over
    launches = spy(monkeypatch, gpu, "launch")
    reference = samedist.Reference(on_device, **options)
    on_device[...] = 0  # the user's array is theirs to change
    assert launches and reference.columns == on_host.columns
    expected = comparable(on_host.bootstrap(candidates, device="cpu"))
    assert_close(comparable(reference.bootstrap(gpu.upload(candidates))), expected)
    assert_close(comparable(reference.bootstrap(candidates, device="cpu")), expected)
    # It has now left the GPU, which a run on NumPy no longer needs.
    monkeypatch.setattr(gpu, "download", None)
    assert reference.compare(candidates, device="cpu").complete


@pytest.mark.parametrize("odd", [np.nan, np.inf, 20_200_723.0])
def test_an_original_that_needs_reading_goes_through_the_host(odd, random, gpu):
    original = random.normal(size=(60, 2))
    original[:, 1] = odd
    reference, expected = samedist.Reference(gpu.upload(original)), samedist.Reference(original)
    assert (reference.columns, reference.skipped) == (expected.columns, expected.skipped)


def test_an_original_on_the_device_makes_no_trip_through_the_host(random, emulator):
    original, candidate = map(emulator.upload, random.normal(size=(2, 24_000, 3)))
    emulator.uploads.clear()
    samedist.bootstrap(original, candidate, replicates=16, metrics="per_column,relation")
    assert sum(emulator.uploads) + sum(emulator.downloads) < original.memory.nbytes / 5


def test_naming_every_column_s_bands_takes_no_launch_for_each(random, emulator):
    def run(columns):
        original = related(random, 600, columns, 0.9)
        candidate = random.permuted(related(random, 600, columns), axis=0)
        options, before = {"metrics": "relation", "detail": False}, len(emulator.launches)
        result = samedist.compare(emulator.upload(original), candidate, **options)
        on_host = samedist.compare(original, candidate, device="cpu", **options)
        assert result["combination"].tolist() == on_host["combination"].tolist()
        assert all(result["combination"][0])
        return len(emulator.launches) - before

    assert usable_device() is emulator
    assert run(15) == run(3)


def visits(random, rows, measures):
    """Draw a table of an id, a label, a date, a number with empty cells, and other numbers."""
    ids = np.arange(rows) // 4
    values = random.normal(size=(rows, measures)) + random.normal(size=(rows, measures))[ids]
    values[random.random(values.shape) < 0.05] = np.nan
    labels = random.integers(3, size=rows)
    values[labels == 2, 0] = np.nan
    dates = 20_200_101 + 100 * random.integers(12, size=rows) + random.integers(28, size=rows)
    return np.column_stack([ids, labels, dates, values])


OPTIONS = [
    {"ignore": [0, 2], "categorical": 1},
    {"ignore": 0, "datetime": 2},
    {"entity": 0, "ignore": 2},
    {"ignore": [0, 2], "within": 1},
    {"entity": 0, "categorical": 1, "datetime": 2, "within": 1},
]


@pytest.mark.parametrize("options", OPTIONS, ids="+".join)
def test_columns_that_need_reading_give_the_hosts_results(options, random, gpu):
    original, candidate = visits(random, 200, 2), visits(random, 150, 2)
    candidate[:, 3] *= 3
    expected = comparable(samedist.compare(original, candidate, device="cpu", **options))
    reference = samedist.Reference(gpu.upload(original), **options)
    assert_close(comparable(reference.compare(gpu.upload(candidate))), expected)
    assert_close(comparable(reference.compare(candidate, device="cpu")), expected)


@pytest.mark.exhaustive(sample=2)
@pytest.mark.parametrize("options", OPTIONS, ids="+".join)
def test_only_the_columns_that_need_reading_leave_the_device(options, emulator, monkeypatch):
    monkeypatch.setattr(groupings, "_ROWS_OF_OTHERS", 256)

    def downloaded(rows, measures):
        original, candidate = (visits(np.random.default_rng(k), rows, measures) for k in (0, 1))
        for table in (original, candidate):  # or the date is a time, whose steps the host makes
            table[:, 2] = table[::4, 2].repeat(4)
        metrics = "ks,coherence" if "entity" in options else "ks"
        emulator.downloads.clear()
        tables = map(emulator.upload, (original, candidate))
        samedist.compare(*tables, metrics=metrics, detail=False, **options)
        return sum(emulator.downloads)

    # A further column costs its bins and some probed rows, however long it is.
    short, long = (downloaded(rows, 3) - downloaded(rows, 1) for rows in (3000, 6000))
    assert long - short < 2 * 3000 * 8 / 10


@pytest.mark.parametrize("metrics", ["per_column", "relation"])
def test_launches_do_not_grow_with_the_plotted_columns(metrics, emulator):
    def launches(columns):
        random = np.random.default_rng(0)
        original = related(random, 300, columns, 0.9).round()
        candidate = random.permuted(original, axis=0)
        emulator.launches.clear()
        result = samedist.compare(emulator.upload(original), candidate, metrics=metrics)
        assert len(result._record.detail.original) == columns
        return len(emulator.launches)

    assert launches(4) == launches(12)
