"""The rows that `clean` gives back hold the cells that were given, in every format."""

import codecs
import csv
import datetime
import json
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

import samedist
from samedist.options.settings import Settings
from samedist.read.table import Stack
from samedist.read.tables.files import open_file
from samedist.read.tables.frames import open_object, table_of
from samedist.write.cleaned import as_given, save_rows, with_values
from samedist.write.cleaned.typed import compared_columns, values_of

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.usefixtures("folder")

ROWS = 60
KEPT = np.flatnonzero(np.arange(ROWS) % 3)
AWKWARD = [
    "a\rb",
    "c\r\nd",
    "e\nf",
    'say "g"',
    "h,i",
    "j;k",
    "l\tm",
    " n ",
    "é€",
    "=1+1",
    "#o",
    "p",
]


def prepared(given, **options):
    return samedist.Reference(given, **options)._reference.original, Settings().updated(options)


def rewritten(given, output, **options):
    """Write two rows in three of a file, which is its own original."""
    original, settings = prepared(given, **options)
    table = open_file(Path(given), given, settings, 1 << 26)
    save_rows(table.take(KEPT), Path(output), original, settings)
    return output


def typed_frame(random):
    def holed(values, dtype=None):
        return pd.Series(values, dtype=dtype).mask(random.random(ROWS) < 0.2)

    ticks = random.integers(-(10**15), 10**15, ROWS)
    return pd.DataFrame(
        {
            "count": random.integers(-99, 99, ROWS),
            "nullable": holed(random.integers(0, 99, ROWS), "Int64"),
            "large": holed(2**62 + random.integers(0, 9, ROWS), "Int64"),
            "real": holed(random.normal(size=ROWS) * 10.0 ** random.integers(-30, 30, ROWS)),
            "whole": random.integers(0, 9, ROWS).astype(float),
            "narrow": random.normal(size=ROWS).astype(np.float32),
            "flag": holed(random.random(ROWS) < 0.5, "boolean"),
            "note": holed(random.choice(AWKWARD, ROWS), "str"),
            "size": pd.Categorical(random.choice(["S", "L"], ROWS), ["S", "M", "L"], ordered=True),
            "at": holed(pd.to_datetime(ticks * 999)),
            "zoned": pd.to_datetime(ticks * 1000, utc=True).tz_convert("Europe/Paris"),
            "span": holed(pd.to_timedelta(ticks)),
            "seconds": pd.to_timedelta(ticks // 10**9, "s").as_unit("s"),
        }
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["parquet", "feather"])
def test_typed_files_keep_their_types_and_their_index(form, seed):
    frame = typed_frame(np.random.default_rng(seed)).set_axis(np.arange(ROWS) ** 2)
    frame["period"] = pd.period_range("2020-01", periods=ROWS, freq="M")
    write = pq.write_table if form == "parquet" else feather.write_feather
    write(pa.table(frame), f"t.{form}")
    found = pd.read_parquet(rewritten(f"t.{form}", "out.parquet"))
    pd.testing.assert_frame_equal(found, frame.iloc[KEPT], check_exact=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("output", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
def test_typed_cells_read_back_from_text(output, separator, seed):
    frame = typed_frame(np.random.default_rng(seed))
    frame.to_parquet("t.parquet")
    exact = {"large": "Int64", "nullable": "Int64", "flag": "boolean", "narrow": "float32"}
    exact["size"] = frame["size"].dtype
    rewritten("t.parquet", output)
    found = pd.read_csv(output, sep=separator, dtype=exact)
    found["at"] = pd.to_datetime(found["at"])
    found["zoned"] = pd.to_datetime(found["zoned"], utc=True).dt.tz_convert("Europe/Paris")
    found["span"] = pd.to_timedelta(found["span"])
    found["seconds"] = pd.to_timedelta(found["seconds"]).dt.as_unit("s")
    expected = frame.iloc[KEPT].reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert samedist.compare(expected, output, metrics="per_column")["distance"].max() < 1e-9


@pytest.mark.parametrize("seed", range(40))
def test_text_keeps_its_cells_names_separator_and_encoding(seed):
    random = np.random.default_rng(seed)
    encoding = str(random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    separator, width = str(random.choice(list(",;|\t"))), random.integers(0, 4)
    pools = [AWKWARD, ["007", "012", "", "100"], ["1.50", "2e3", "NA", "-0"], ["TRUE", "FALSE"]]
    names = ["x", "y", *random.choice(["u", "u", "", "Unnamed: 3", "a\rb", " v", "w,;"], width)]
    columns = [random.choice(pools[random.integers(4)], ROWS) for _ in range(width + 1)]
    rows = [list(map(str, row)) for row in zip(random.normal(size=ROWS), *columns, strict=True)]
    with open("t.csv", "w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL).writerows([names, *rows])
    output = "out.tsv" if separator == "\t" else "out.csv"
    options = {"encoding": encoding} if encoding == "cp1252" else {}
    rewritten("t.csv", output, separator=separator, header=True, **options)
    with open(output, encoding=encoding, newline="") as file:
        assert list(csv.reader(file, delimiter=separator)) == [names, *(rows[i] for i in KEPT)]
    assert Path(output).read_bytes().startswith(codecs.BOM_UTF8) == (encoding == "utf-8-sig")


def test_a_file_named_csv_has_no_tabs_and_one_column_loses_no_row():
    Path("t.tsv").write_text("a\tb\n" + "".join(f"{k % 7}\tx,y\n" for k in range(ROWS)))
    assert Path(rewritten("t.tsv", "out.csv")).read_text().startswith('a,b\n1,"x,y"\n')
    pd.DataFrame({"a": [1.5, None, 2.5, None] * (ROWS // 4)}).to_parquet("t.parquet")
    assert len(pd.read_csv(rewritten("t.parquet", "out.csv"))) == len(KEPT)


def test_text_gets_the_types_that_it_stands_for():
    day, moment = datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3, 4, 5)
    columns = {
        "count": (["1", "NA", "-3", "?"], [1, None, -3, None]),
        "comma": (["1,5", "1.234,25", "", "2"], [1.5, 1234.25, None, 2.0]),
        "coded": (["-99", "5", "6", "7"], [-99, 5, 6, 7]),
        "flag": (["True", "False"] * 2, [True, False] * 2),
        "day": (["2020-01-02", "", "2020-01-02", ""], [day, None] * 2),
        "moment": (["2020-01-02 03:04:05"] * 4, [moment] * 4),
        "zip": (["01234", "12345"] * 2, None),
        "price": (["5 €", "6 €"] * 2, None),
        "answer": (["yes", "no"] * 2, None),
        "country": (["NA", "DE"] * 2, None),
        "account": ([str(10**20 + k) for k in range(4)], None),
    }
    text = pd.DataFrame({name: cells * (ROWS // 4) for name, (cells, _) in columns.items()})
    text.to_csv("t.csv", sep=";", index=False)
    found = pq.read_table(rewritten("t.csv", "out.parquet", missing=["?", "-99"]))
    for name, (cells, values) in columns.items():
        expected = [(values or cells)[row % 4] for row in KEPT]
        assert list(map(repr, found[name].to_pylist())) == list(map(repr, expected)), name


@pytest.mark.parametrize("form", ["csv", "jsonl", "xlsx"])
def test_numbers_in_any_text_become_numbers(form, random):
    frame = pd.DataFrame({"a": random.integers(0, 9, ROWS), "b": random.normal(size=ROWS).round(6)})
    {
        "csv": lambda name: frame.to_csv(name, index=False),
        "jsonl": lambda name: frame.to_json(name, orient="records", lines=True),
        "xlsx": lambda name: frame.to_excel(name, index=False),
    }[form](f"t.{form}")
    found = pd.read_parquet(rewritten(f"t.{form}", "out.parquet"))
    pd.testing.assert_frame_equal(found, frame.iloc[KEPT].reset_index(drop=True), check_exact=True)


def test_keys_are_spelled_and_those_of_dropped_rows_are_gone(random):
    keys = [uuid.UUID(bytes=random.bytes(16)) for _ in range(ROWS)]
    mails = [f"{key.hex}@example.org" for key in keys]
    table = pa.table({"x": random.normal(size=ROWS), "email": pa.array(mails).dictionary_encode()})
    pq.write_table(table, "t.parquet")
    (found,) = pq.read_table(rewritten("t.parquet", "out.parquet"))["email"].chunks
    assert found.dictionary.to_pylist() == found.to_pylist() == [mails[row] for row in KEPT]
    assert len(returned(table.to_pandas())["email"].cat.categories) == len(KEPT)
    table = table.append_column("key", pa.array([key.bytes for key in keys], pa.uuid()))
    pq.write_table(table, "t.parquet")
    found = pd.read_csv(rewritten("t.parquet", "out.csv"))["key"]
    assert found.tolist() == [str(keys[row]) for row in KEPT]


def test_what_cannot_be_written_is_refused(random):
    frame = pd.DataFrame({"x": random.normal(size=ROWS), "tags": [[1, 2]] * ROWS})
    Path("t.jsonl").write_text("\n".join(map(json.dumps, frame.to_dict("records"))))
    with pytest.raises(samedist.InputError, match="Save it as Parquet first"):
        rewritten("t.jsonl", "out.parquet")
    for odd in (frame["tags"], pd.period_range("2020-01", periods=ROWS, freq="M")):
        frame.assign(tags=odd).to_parquet("t.parquet")
        with pytest.raises(samedist.InputError, match=r"'tags'\. Write \.parquet"):
            rewritten("t.parquet", "out.csv")
    assert not list(Path().glob("out.*"))


def opened(given):
    table = open_object(given, "t")
    return table_of(table.values[0], None, "t", table.flat) if isinstance(table, Stack) else table


def rounded(given, step, real=None):
    """Round the first column. Return the table, and what else `as_given` takes."""
    (original, settings), table = prepared(given if real is None else real), opened(given)
    column = compared_columns(table, original)[0]
    values = values_of(table, 0, column, settings)
    if column.kind == "datetime":
        values = np.floor(values + column.origin_days) - column.origin_days
    else:
        values = step * np.rint(values / step)
    return with_values(table, 0, column, values, settings), original, settings


def returned(given):
    table, *rest = rounded(given, 10)
    return as_given(given, table.take(KEPT), KEPT, [0], *rest)


def moments(*texts):
    return pa.array(texts).cast(pa.timestamp("ns"))


@pytest.mark.parametrize(
    ("cells", "step", "expected"),
    [
        (
            ["12", "20.0", "NA", "-3", "1.7e2", "8.123456"],
            10,
            ["10", "20.0", "NA", "0", "1.7e2", "10"],
        ),
        (["$1,234.50", "$7.25", "-$996.00"], 10, ["$1,230.00", "$10.00", "-$1000.00"]),
        (["12,4 kg", "1.234,6 kg", "3 kg"], 1, ["12,0 kg", "1.235,0 kg", "3 kg"]),
        (["0.31", "0.149"], 0.05, ["0.30", "0.15"]),
        (pa.array([12, None, 127], pa.int8()), 10, [10, None, 127]),
        (pa.array([1.25, 2.75], pa.float32()), 1, [1, 3]),
        (pa.array([Decimal("12.34"), None]), 1, [Decimal("12.00"), None]),
        (pa.array([1400, 2600], pa.duration("ms")), 1, pa.array([1000, 3000], pa.duration("ms"))),
        (["1:02:03.4", "31:00:00"], 1, ["1:02:03.4", "31:00:00"]),
        (["2020-01-02 03:04:05", "2021-01-01"], 1, ["2020-01-02 00:00:00", "2021-01-01"]),
        (["13/01/2020 3:04 PM", "14/01/2020"], 1, ["13/01/2020 12:00 AM", "14/01/2020"]),
        (moments("1960-01-02 03:04", "2020-01-01"), 1, moments("1960-01-02", "2020-01-01")),
    ],
)
def test_a_mended_cell_keeps_its_type_or_its_spelling(cells, step, expected):
    cells = pa.array(cells)
    found = rounded(pa.table({"x": cells}), step)[0].column(0)
    assert found.equals(pa.chunked_array([pa.array(expected, cells.type)]))


def test_a_cell_is_mended_in_its_own_unit():
    table = rounded({"x": ["1.26 hours", "2 hours"]}, 1, {"x": ["5 minutes", "7 minutes"]})[0]
    assert table.column(0).to_pylist() == ["1.26666666666667 hours", "2 hours"]


def _polars(frame):
    return pytest.importorskip("polars").from_pandas(frame)


KINDS = {
    "pandas": lambda frame: frame.set_axis(np.arange(len(frame)) * 0),
    "nullable": lambda frame: frame.astype("Int64"),
    "arrow in pandas": lambda frame: frame.astype("float32[pyarrow]"),
    "series": lambda frame: frame["x"],
    "polars": _polars,
    "lazy": lambda frame: _polars(frame).lazy(),
    "arrow": lambda frame: pa.table(frame.to_dict("list")),
    "batch": lambda frame: pa.record_batch(frame.to_dict("list")),
    "lists": lambda frame: frame.to_dict("list"),
    "arrays": lambda frame: {name: frame[name].to_numpy() for name in frame},
    "matrix": lambda frame: frame.to_numpy(),
    "records": lambda frame: frame.to_records(index=False),
    "rows": lambda frame: frame.to_numpy().tolist(),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_mended_frame_comes_back_as_its_own_kind(kind, random):
    def seen(table):
        table = opened(table)
        return str([(table.column(j).type, table.column(j).to_pylist()) for j in range(width)])

    width = 1 if kind == "series" else 2
    frame = pd.DataFrame(random.integers(0, 999, (ROWS, 2)), columns=["x", "y"]).astype(float)
    frame.loc[4, "x"] = np.nan
    before = seen(given := KINDS[kind](frame))
    table, *rest = rounded(given, 10)
    found = as_given(given, table.take(KEPT), KEPT, [0], *rest)
    expected = KINDS[kind](frame.assign(x=frame["x"].round(-1)).iloc[KEPT])
    assert type(found) is type(given) and seen(found) == seen(expected) and seen(given) == before
