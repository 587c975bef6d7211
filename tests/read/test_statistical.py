"""Files of Stata, SPSS and SAS."""

import gzip
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import samedist
from samedist.options.settings import Settings
from samedist.read.tables.files import open_file
from tests.helpers import cells, run

pd = pytest.importorskip("pandas")
pyreadstat = pytest.importorskip("pyreadstat")
pytestmark = pytest.mark.usefixtures("folder")

SUFFIXES = ["dta", "sav", "zsav", "sas7bdat", "xpt"]
TOWNS = {1: "Zürich", 2: "Łódź", 3: "東京"}


def survey(random, rows=120):
    def holed(values):
        return pd.Series(values).mask(random.random(rows) < 0.15)

    seconds = pd.to_timedelta(random.integers(0, 10**7, rows), "s")
    return pd.DataFrame(
        {
            "size": random.normal(size=rows).round(6),
            "income": holed(random.integers(100, 9000, rows)),
            "town": holed(random.choice(list(TOWNS.values()), rows)),
            "day": holed((pd.Timestamp("1959-11-01") + seconds).date),
            "seen": holed(pd.Timestamp("2021-01-01") + random.permutation(seconds)),
        }
    )


def write(frame, path, **options):
    """Write a table with no coding."""
    suffix = Path(path).suffix[1:]
    function = {"zsav": "sav", "xpt": "xport"}.get(suffix, suffix)
    options |= {"compress": True} if suffix == "zsav" else {}
    getattr(pyreadstat, f"write_{function}")(frame, path, **options)
    return path


def write_coded(frame, path):
    """Write a survey with value labels and declared missing values, if the format has them."""
    if path.endswith(("xpt", "sas7bdat")):
        return write(frame, path)
    coded = frame.assign(town=frame["town"].map({town: code for code, town in TOWNS.items()}))
    if path.endswith("dta"):
        coded["income"] = coded["income"].astype(object).fillna("a")
        labels = {"town": TOWNS, "income": {"a": "refused"}}
        missing = {"missing_user_values": {"income": ["a"]}}
    else:
        coded = coded.fillna({"income": -9, "town": 9})
        labels = {"town": {**TOWNS, 9: "unknown"}, "income": {-9: "refused"}}
        missing = {"missing_ranges": {"income": [{"lo": -9, "hi": -1}], "town": [9]}}
    return write(coded, path, variable_value_labels=labels, **missing)


def as_csv(frame, path):
    frame.to_csv(path, index=False)
    return path


def column(path):
    return open_file(Path(path), path, Settings(), 1 << 26).column(0)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_gives_what_its_csv_gives(suffix, random):
    real, fake = survey(random), survey(random)
    expected = cells(samedist.compare(as_csv(real, "real.csv"), as_csv(fake, "fake.csv")))
    assert cells(samedist.compare(write_coded(real, f"real.{suffix}"), "fake.csv")) == expected
    made = Path(write_coded(fake, f"made.{suffix}"))
    Path(f"{made}.gz").write_bytes(gzip.compress(made.read_bytes()))
    for candidate in (made, f"{made}.gz"):
        assert cells(samedist.compare("real.csv", candidate)) == expected
    assert "made" in samedist.compare("real.csv", ".").names


def test_stata_as_pandas_writes_it(random):
    frame = survey(random).astype({"size": "float32", "town": "category", "day": "M8[s]"})
    frame["month"] = frame["seen"].dt.to_period("M").dt.start_time
    frame["quarter"] = frame["seen"].dt.to_period("Q").dt.start_time
    dates = {"day": "td", "seen": "tc", "month": "tm", "quarter": "tq"}
    frame.to_stata("t.dta", convert_dates=dates, write_index=False, version=118)
    for pair in (("t.dta", as_csv(frame, "t.csv")), ("t.csv", "t.dta")):
        assert samedist.compare(*pair, metrics="per_column")["distance"].max() == 0


@pytest.mark.parametrize(
    ("suffix", "display", "number", "expected"),
    [
        ("dta", "%tdDD/NN/CCYY", 21915, "2020-01-01"),
        ("dta", "%-td", -1, "1959-12-31"),
        ("dta", "%th", 121, "2020-07-01"),
        ("dta", "%tcCCYY-NN-DD_HH:MM", 1893456000123, "2020-01-01 00:00:00.123000"),
        ("dta", "%tcHH:MM:SS", 3_600_000, "01:00:00"),
        ("dta", "%9.0g", 21915, "21915.0"),
        ("sav", "EDATE10", 13797216000, "2020-01-01"),
        ("sav", "DATETIME23.3", 13797216000.123, "2020-01-01 00:00:00.123000"),
        ("sav", "TIME8", 112200, "1 day, 7:10:00"),
        ("xpt", "MONYY7.", 21915, "2020-01-01"),
        ("xpt", "E8601DT19.", 1893456001, "2020-01-01 00:00:01"),
        ("xpt", "TIME8.", 3600, "01:00:00"),
        ("xpt", "DOLLAR8.", 3600, "3600.0"),
    ],
)
def test_a_display_format_tells_what_a_number_is(suffix, display, number, expected):
    frame = pd.DataFrame({"x": [np.nan, number]})
    found = column(write(frame, f"t.{suffix}", variable_format={"x": display}))
    assert list(map(str, found.to_pylist())) == ["None", expected]


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_a_value_without_a_label_stays(suffix):
    frame = pd.DataFrame({"x": [1, 2, 3, None]})
    write(frame, f"t.{suffix}", variable_value_labels={"x": {1: "low", 3: "high"}})
    assert column(f"t.{suffix}").to_pylist() == ["low", "2", "high", None]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_truncated_file_gets_one_line(suffix, random):
    whole = Path(write_coded(survey(random, 500), name := f"whole.{suffix}")).read_bytes()
    for size in (5, 160, *np.linspace(301, len(whole) - 9, 12, dtype=int) | 1):
        Path(f"cut.{suffix}").write_bytes(whole[:size])
        done = run("compare", f"cut.{suffix}", name)
        assert done.exit_code == 2 and len(done.stderr.splitlines()) == 1, (size, len(whole))
        assert f"cut.{suffix}" in done.stderr


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_that_was_cut_at_a_record_inside_a_row_is_refused(version, random):
    frame = pd.DataFrame(random.normal(size=(200, 7)), columns=list("abcdefg"))
    whole = Path(write(frame, "t.xpt", file_format_version=version)).read_bytes()
    samedist.Reference("t.xpt")
    for records in range(1, 7):  # rows of 56 bytes end with a record only at every seventh
        Path("t.xpt").write_bytes(whole[: -80 * records])
        with pytest.raises(samedist.InputError, match="truncated"):
            samedist.Reference("t.xpt")


def test_an_old_stata_file_that_was_cut_in_its_labels_gets_a_note():
    pd.DataFrame({"x": pd.Categorical(["low", "high"] * 9)}).to_stata("t.dta", version=114)
    assert "lacks" not in run("compare", "t.dta", "t.dta").stderr
    Path("t.dta").write_bytes(Path("t.dta").read_bytes()[:-5])
    assert "lacks the value labels of 'x'" in run("compare", "t.dta", "t.dta").stderr


def test_a_transport_file_of_two_data_sets_is_refused(random):
    one = Path(write(survey(random), "t.xpt")).read_bytes()
    Path("t.xpt").write_bytes(one + one[240:])
    with pytest.raises(samedist.InputError, match="holds several data sets"):
        samedist.Reference("t.xpt")


def test_the_advice_on_an_encoding_works():
    one = Path(write(pd.DataFrame({"town": ["Zurich", "Bern"]}), "t.xpt")).read_bytes()
    Path("t.xpt").write_bytes(one.replace(b"Zurich", "Zürich".encode("cp1252")))
    as_csv(pd.DataFrame({"town": ["Zürich", "Bern"]}), "t.csv")
    advice = re.search("--encoding .*", run("compare", "t.csv", "t.xpt").stderr)[0]
    options = ("--max", 0, "--metrics", "per_column", *shlex.split(advice))
    assert run("compare", "t.csv", "t.xpt", *options).exit_code == 0


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_clean_writes_every_cell_and_says_how(suffix, output, random):
    real, fresh = survey(random, 300), survey(random, 300)
    made = write_coded(pd.concat([real.dropna()[:20], fresh], ignore_index=True), f"made.{suffix}")
    done = run("clean", as_csv(real, "real.csv"), made, "-o", output)
    assert done.exit_code == 0 and "Value labels are written in place" in done.stderr
    found = pd.read_csv(output) if output == "out.csv" else pd.read_parquet(output)
    types = {"day": "M8[us]", "seen": "M8[us]"}
    pd.testing.assert_frame_equal(found.astype(types), fresh.astype(types), check_exact=True)


@pytest.mark.parametrize("suffix", ["sav", "zsav", "dta"])
def test_clean_keeps_codes_and_missing_values_in_the_files_own_format(suffix, random):
    real, fresh = (survey(random, 300).assign(pay=random.normal(5e4, 9e3, 300)) for _ in "ab")
    real["pay"] = real["pay"].round(-1)
    made = write_coded(pd.concat([real.dropna()[:20], fresh], ignore_index=True), f"made.{suffix}")
    done = run("clean", as_csv(real, "real.csv"), made, "-o", f"out.{suffix}")
    assert done.exit_code == 0 and "Value labels" not in done.stderr
    read = pyreadstat.read_dta if suffix == "dta" else pyreadstat.read_sav
    (given, before), (found, after) = (read(p, user_missing=True) for p in (made, f"out.{suffix}"))
    expected = given[20:].reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected.assign(pay=expected["pay"].round(-1)))
    assert {-9, "a"} & set(found["income"])
    for name in ("variable_value_labels", "missing_ranges", "missing_user_values"):
        assert getattr(after, name) == getattr(before, name)
    assert run("clean", "real.csv", made, "-o", "out.xpt").exit_code == 2


def test_the_extra_is_named(random, monkeypatch):
    write(survey(random), "t.sav")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(samedist.InputError, match=r"stats extra\. Run: pip install pyreadstat"):
        samedist.Reference("t.sav")
