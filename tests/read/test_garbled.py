"""Numbers and dates that a generator has garbled."""

import numpy as np
import pytest

import samedist
from samedist.code.grids.blocks import Block
from samedist.code.preparing import prepare_original
from samedist.code.samples import Reader
from samedist.core.memory import Budget
from samedist.options.settings import Settings
from samedist.read.tables.gpu_arrays import Intake
from samedist.read.tables.sources import Source
from tests.helpers import cells, write_csv

# A sound cell, and the forms in which it is garbled.
COLUMNS = {
    "numbers": ("{}.5", ["6-{}", "{}..2", "1,{}", "about {}"]),
    "prices": ("${}", ["$6-{}"]),
    "durations": ("{}:10:00", ["{}:99:00"]),
    "dates": ("{}-07-23", ["{}-13-45", "{}-07-", "{}-07-23 25:61", "{}\n07"]),
}


def columns(name, rows=1000, garbled=40):
    """The original lacks a value in just the cells that the candidate garbles."""
    sound, forms = COLUMNS[name]
    rest = [sound.format(1900 + i % 100) for i in range(rows - garbled)]
    wrong = [forms[i % len(forms)].format(1900 + i) for i in range(garbled)]
    return {"x": [None] * garbled + rest}, {"x": wrong + rest}


@pytest.mark.parametrize("name", COLUMNS)
def test_garbled_cells_are_wrong_values_and_not_missing_ones(name, device):
    result = samedist.compare(*columns(name), device=device)
    found = cells(result)["x"]
    assert found["m"] == 1000 and found["differs"]
    for metric in ("outside", "ks_exact", "missing", "distance"):
        assert found[metric] == pytest.approx(0.04)
    assert "40 cells are garbled, the first in row 1" in result.findings()[0]["text"]
    with pytest.raises(AssertionError, match="40 cells are garbled"):
        result.check(max=1)


@pytest.mark.parametrize("working", [10**9, 48 * 50_000])
def test_a_sample_counts_them_however_it_is_read(working, folder):
    real, fake = columns("numbers", 50_000, 300)
    real["y"] = fake["y"] = np.arange(50_000.0)
    path = folder / write_csv("fake.csv", {"X": fake["x"], "y": fake["y"]})
    original = prepare_original(Source(0, "real", "real", real), Settings(), Intake(None), None)
    reader = Reader(original, Settings(), Budget(working, working), None)
    (sample,) = reader.read(Source(1, "fake", "fake.csv", path))
    assert isinstance(sample.content, Block) == (working == 10**9)
    for _ in range(2):
        values = sample.block(range(1)).values()
    assert [(finding.columns, finding.rows) for finding in sample.findings] == [(("x",), 300)]
    assert np.isposinf(values[0, :300]).all() and np.isfinite(values[0, 300:]).all()


@pytest.mark.parametrize("name", COLUMNS)
def test_real_tables_with_them_are_refused(name):
    real, fake = columns(name)
    with pytest.raises(samedist.InputError, match="The original, row"):
        samedist.Reference(fake)
    with pytest.raises(samedist.InputError, match="The holdout, row"):
        samedist.compare(real, real, holdout=fake)


def test_a_few_words_are_refused_and_the_advice_works():
    words, numbers = ["?", "-", "n.a.", "unknown", "tbd"], list(map(str, range(100)))
    real, fake = {"x": [None] * 10 + numbers}, {"x": words * 2 + numbers}
    with pytest.raises(samedist.InputError, match="name it with --missing"):
        samedist.compare(real, fake)
    assert samedist.compare(real, fake, missing=words).distance[0] == 0


@pytest.mark.parametrize("filler", ["NA", "1"])
def test_a_column_that_is_mostly_unreadable_is_refused(filler):
    wrong = [f"6-{i}" for i in range(40)]
    with pytest.raises(samedist.InputError, match="'6-0' is not a number"):
        samedist.compare(
            {"x": [1, 2]}, {"x": wrong + ["1"] + [filler] * (39 if filler == "1" else 99)}
        )


def test_what_is_only_ambiguous_is_not_garbled():
    days = [f"{day:02}/01/2020" for day in range(2, 12)] + ["2020-01-01"] * 50
    with pytest.raises(samedist.InputError, match="day/month or month/day"):
        samedist.compare({"x": ["2020-01-02"]}, {"x": days})


def test_bootstrap_and_the_report_take_them(folder):
    result = samedist.bootstrap(*columns("numbers", garbled=100), replicates=100)
    assert cells(result)["x"]["ks_perm_p"] < 0.05
    result.save("r.html"), result.save("r.json")
