"""What columns are taken for, and which spellings are the same value."""

import json
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import samedist
from samedist.read.columns import labels
from tests import plain
from tests.helpers import assert_close, cells

INSTANTS = np.array(
    ["1969-12-31T23:59:59.5", "2020-02-29T09:00", "2024-07-01T12:34:56.789012"], "M8[us]"
)
MOMENT = datetime(2020, 1, 1, 9, tzinfo=UTC)
# Each group's columns are the same data.
EQUAL = {
    "float32": [
        [0.1, 0.1, 0.1, 0.7],
        np.float32([0.1, 0.1, 0.1, 0.7]),
        ["0.1", ".1", "1e-1", "0.70"],
        [Decimal("0.10")] * 3 + [Decimal("0.70")],
    ],
    "time units": [
        INSTANTS,
        INSTANTS.astype("M8[ns]"),
        INSTANTS.astype(str),
        INSTANTS.tolist(),
        pa.array(INSTANTS).cast(pa.timestamp("ns", "Asia/Tokyo")),
        [f"{t}000Z" for t in INSTANTS],
    ],
    "offsets": [
        ["2020-01-01T12:00+03:00", "2020-01-01T06:00-03:00"],
        ["2020-01-01T09:00Z"] * 2,
        ["2020-01-01 09:00", "1 Jan 2020 2:30 pm +0530"],
        [MOMENT, MOMENT.astimezone(timezone(timedelta(hours=-7)))],
    ],
    "times of day": [
        ["12:00+03:00", "06:00-03:00"],
        ["09:00Z", "09:00Z"],
        pa.array([32400] * 2, pa.time32("s")),
    ],
    "days": [
        [date(1, 1, 1), date(9999, 12, 31)],
        ["0001-01-01", "9999-12-31"],
        np.array(["0001-01-01", "9999-12-31"], "M8[D]"),
        ["1 January 0001", "Dec 31, 9999"],
    ],
    "dates among datetimes": [
        [date(2020, 1, 1), datetime(2020, 1, 2, 12)],
        ["2020-01-01", "2020-01-02 12:00"],
    ],
    "booleans": [
        [True, False, None],
        [1, 0, None],
        [1.0, 0.0, np.nan],
        ["true", "FALSE", "NA"],
        ["1", "0", ""],
        np.ma.array([True, False, True], mask=[0, 0, 1]),
    ],
    "whole numbers": [
        [1, 2],
        ["1", "2"],
        ["1.0", "2e0"],
        [1, "2"],
        np.uint8([1, 2]),
        np.float16([1, 2]),
        np.array([1, 2], ">i4"),
        pa.array([1, 2]).dictionary_encode(),
        range(1, 3),
        [b"1", b"2"],
    ],
    "labels": [
        ["é", "b", None],
        ["e\u0301", " b ", ""],
        ["É", "B", np.nan],
        np.array(["é", "b", ""]),
        pa.array(["é", "b", None], pa.string_view()),
        pa.array(["é", "b", None]).dictionary_encode(),
    ],
    "durations": [
        np.array([60, 120], "m8[s]"),
        np.array([1, 2], "m8[m]"),
        [timedelta(minutes=k) for k in (1, 2)],
    ],
}


def column(original, candidate, **options):
    return cells(samedist.compare({"x": original}, {"x": candidate}, **options))["x"]


def kind(values, name="x", **options):
    reference = samedist.Reference({name: values, "other": [1.5] * len(values)}, **options)
    return reference.skipped[0]["reason"] if reference.skipped else reference.columns[0]["kind"]


@pytest.mark.exhaustive(sample=4)
@pytest.mark.parametrize("group", EQUAL)
def test_the_same_data_scores_zero_however_it_is_stored(group):
    for original in EQUAL[group]:
        for candidate in EQUAL[group]:
            found = column(original, candidate)
            assert (found["distance"], found["tv"], found["median_tree"] or 0) == (0, 0, 0), (
                original,
                candidate,
            )


@pytest.mark.parametrize("group", ["float32", "booleans", "whole numbers"])
def test_declared_labels_score_zero_however_they_are_stored(group):
    for original in EQUAL[group]:
        for candidate in EQUAL[group]:
            assert column(original, candidate, categorical="x")["tv"] == 0, (original, candidate)


def test_instants_as_labels_do_not_depend_on_their_unit():
    for candidate in (INSTANTS.astype("M8[ns]"), INSTANTS.astype(str)):
        assert column(INSTANTS, candidate, categorical="x")["tv"] == 0


def test_dates_become_days_since_the_earliest_without_losing_digits():
    start = np.datetime64("2024-01-01T00:00:00.999999999", "ns")
    moments = start + np.arange(6).astype("m8[ns]")
    assert column(moments[:4], moments[2:])["ks_exact"] == 0.5
    wide = np.array(["1680-01-01", "2260-01-01"], "M8[ns]")
    days = float((date(2260, 1, 1) - date(1680, 1, 1)).days)
    assert_close(column(wide, wide[1:]), plain.score([0.0, days], [days]))


def test_na_and_none_among_text_are_labels():
    reference = samedist.Reference({"x": ["NA", "EU", "None"]})
    assert reference.columns[0]["bins"] == 3
    assert cells(reference.compare({"x": ["NA", "NA", "NA"]}))["x"]["m"] == 3


def test_na_labels_against_empty_cells_need_an_answer():
    for pair in ((["NA", "EU"], [None, "EU"]), (["", "EU"], ["NA", "EU"])):
        with pytest.raises(samedist.InputError, match="--missing NA"):
            column(*pair)
        assert column(*pair, missing="NA")["distance"] == 0
        assert column(*pair, missing="")["distance"] == 0.5


def test_na_labels_beside_empty_cells_are_only_pointed_out():
    result = samedist.compare({"x": ["NA", "EU", None]}, {"x": ["EU", "EU", None]})
    assert "--missing NA" in result.messages[0] and result["tv"][0, 0] == 0.5


def test_leading_zeros_make_labels():
    assert kind(["0311", "1200"]) == "categorical"
    assert column(["0311", "311"], ["311", "311"])["tv"] == 0.5
    for pair in (([12, 311], ["12", "0311"]), (["12", "0311"], [12, 311])):
        with pytest.raises(samedist.InputError, match=r"row 2.*leading zeros.*--numeric.*--cat"):
            column(*pair)
        assert column(*pair, categorical="x")["tv"] == 0.5
        assert column(*pair, numeric="x")["distance"] == 0


def test_letter_case_is_forgiven_only_where_it_is_unambiguous():
    assert column(["Yes", "No"], ["YES", "no"])["outside"] == 0
    assert column(["ab", "AB"], ["Ab", "ab"])["outside"] == 0.5


def test_large_whole_numbers_stay_distinct_as_labels():
    assert column([2**60, 2**60 + 1], [2**60, 2**60], categorical="x")["tv"] == 0.5


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("id", [3, 1, 2], "identifier"),
        ("Customer ID", ["3", "1", "2"], "identifier"),
        ("userId", [3.0, 1.0, 2.0], "identifier"),
        ("Unnamed: 0", [0, 1, 2], "identifier"),
        *((name, [3, 1, 2], "identifier") for name in ("rownames", "rowid", "uid", "No", "index")),
        ("No", ["001", "002"], "identifier"),
        ("No", [3, 1, 1], "numeric"),
        ("index", [3.5, 1, 2], "numeric"),
        ("x", ["01234", "90210", "10115"], "categorical"),
        ("x", ["01", "1", "2"], "categorical"),
        ("x", ["5 mg", "10 mg", "placebo"], "categorical"),
        ("x", ["1 year", "2 years", "10+ years"], "categorical"),
        ("x", ["<1", "1-2", ">2"], "categorical"),
        ("x", ["1st", "2nd", "3rd"], "categorical"),
        ("x", ["50:50", "70:30", "40:60"], "categorical"),
        ("x", [20200723, 20200745], "numeric"),
        ("x", ["20,200,723", "20,200,724"], "numeric"),
        (
            "x",
            [f"{i} {street}" for i in range(20) for street in ("Elm", "Oak", "Ash")],
            "identifier",
        ),
        ("shop_id", [3, 1, 1], "numeric"),
        ("paid", [3, 1, 2], "numeric"),
        ("x", [f"u{i}" for i in range(50)], "identifier"),
        ("x", [f"u{i}" for i in range(49)], "categorical"),
        ("x", [f"u{i % 80}" for i in range(100)], "categorical"),
        ("x", [f"u{i % 81}" for i in range(100)], "identifier"),
        ("x", ["a@example.org", "b@example.org", "a@example.org"], "identifier"),
        ("x", ["a@example.org", "b@example.org"] * 9, "identifier"),
        (
            "ssn",
            [123456789, 223456789, 323456789, 423456789, 523456789] + [623456789] * 2,
            "identifier",
        ),
        ("phone calls", [3, 1, 2], "numeric"),
        ("x", [f"{i}.5" for i in range(60)], "numeric"),
        ("x", [f"{1950 + i}-03-04" for i in range(60)], "datetime"),
        # So many that a draw of rows is tried first.
        ("x", np.arange(5000).astype("M8[D]").astype(str).tolist(), "datetime"),
        ("x", [f"{i},000.5" for i in range(1, 1000)] + [f"{i}.25" for i in range(4000)], "numeric"),
        ("x", [f"{i // 60}:{i % 60:02}:00" for i in range(5000)], "numeric"),
        ("x", [f"seen {i} times" for i in range(5000)], "identifier"),
        ("x", ["10.0.0.1", "10.0.0.2"], "categorical"),
        ("x", ["May", "June"], "categorical"),
        ("x", [True, False], "categorical"),
        ("x", [None, None], "no values"),
        ("x", ["NA", ""], "no values"),
        ("x", [np.inf, -np.inf, np.nan], "only infinities"),
        ("x", pa.array([[1], [2]]), "values of type list<item: int64> cannot be compared"),
    ],
)
def test_inference(name, values, expected):
    assert kind(values, name) == expected


def test_a_table_with_nothing_to_compare_says_why():
    with pytest.raises(samedist.InputError, match=r"no column left.*'id' \(identifier\)"):
        samedist.Reference({"id": [1, 2]})


def test_a_candidate_of_the_wrong_kind_is_named():
    for original, candidate in (
        ([1, 2], INSTANTS),
        (INSTANTS, [43000, 43001]),
        ([1, 2], pa.array([[1]])),
    ):
        with pytest.raises(samedist.InputError, match=r"Candidate 0.*column 'x'"):
            column(original, candidate)


@pytest.mark.parametrize("original", [[1.5, 2], ["a", "b"], INSTANTS])
def test_a_column_of_nan_is_empty_whatever_the_kind(original):
    assert column(original, np.full(3, np.nan))["m"] == 0


def test_too_many_labels_are_refused(monkeypatch):
    monkeypatch.setattr(labels, "MAX_LABELS", 3)
    with pytest.raises(samedist.InputError, match="4 distinct labels; the limit is 3"):
        column(["a"], list("abcd"))


@pytest.mark.parametrize(
    "nest",
    [
        lambda c: {"columns": c},
        lambda c: {"tables": {"t": {"columns": c}, "u": {"columns": {"z": {}}}}},
    ],
)
def test_options_override_metadata_which_overrides_inference(nest, folder):
    described = {
        "a": {"sdtype": "categorical"},
        "b": {"sdtype": "categorical"},
        "id": {"sdtype": "numerical"},
        "day": {"sdtype": "datetime", "datetime_format": "%d/%m/%Y"},
        "key": {"sdtype": "id"},
        "mail": {"sdtype": "email"},
        "town": {"sdtype": "city", "pii": False},
    }
    (folder / "m.json").write_text(
        json.dumps({"METADATA_SPEC_VERSION": "SINGLE_TABLE_V1", **nest(described)})
    )
    table = {name: [1, 2] for name in described} | {"day": ["01/02/2020"] * 2, "town": ["x", "y"]}
    table["mail"] = ["a@example.org", "b@example.org"]
    result = samedist.compare(
        table, {**table, "day": ["2020-02-01"] * 2}, metadata="m.json", numeric="B"
    )
    assert [c["kind"] for c in result.columns] == [
        "categorical",
        "numeric",
        "numeric",
        "datetime",
        "categorical",
    ]
    assert result.skipped == [
        {"name": "key", "reason": "identifier"},
        {"name": "mail", "reason": "personal data"},
    ]
    assert result.distance[0] == 0


@pytest.mark.parametrize(
    "content", ["{", "[]", '{"columns": {"x": 3}}', '{"columns": {"y": {"sdtype": "id"}}}']
)
def test_unusable_metadata_is_refused(content, folder):
    (folder / "m.json").write_text(content)
    with pytest.raises(samedist.InputError, match=r"m\.json"):
        samedist.Reference({"x": [1]}, metadata="m.json")


def test_a_misspelt_column_gets_a_suggestion():
    with pytest.raises(samedist.InputError, match="Did you mean 'income'"):
        samedist.compare(*[{"income": [1], "age": [2]}] * 2, ignore="incom")
    with pytest.raises(samedist.InputError, match="both --ignore and --numeric"):
        samedist.Reference({"income": [1], "age": [2]}, ignore="age", numeric="age")
