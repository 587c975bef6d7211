"""Every form that tables and candidates may take."""

import gzip
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import samedist
from tests.helpers import cells, comparable, mixed_table, run, run_json, write_csv

pd = pytest.importorskip("pandas")


def polars():
    return pytest.importorskip("polars")


def every_form(columns, name):
    table = pa.table({k: pa.array(v, from_pandas=True) for k, v in columns.items()})
    frame = table.to_pandas()
    parquet.write_table(table, f"{name}.parquet", row_group_size=7)
    feather.write_feather(table, f"{name}.feather", chunksize=7)
    frame.to_csv(f"{name}.tsv", sep="\t")
    frame.to_csv(f"{name}.csv.gz", sep=";", decimal=",", index=False)
    frame.set_index(frame.index[::-1].astype(str)).to_parquet(f"{name}.pandas.parquet")
    texts = {
        k: np.array([c or "" for c in v]) if isinstance(v, list) else v for k, v in columns.items()
    }
    np.save(f"{name}.npy", np.rec.fromarrays(list(texts.values()), names=list(texts)))
    suffixes = ("parquet", "feather", "tsv", "csv.gz", "pandas.parquet", "npy")
    with np.errstate(invalid="ignore"):  # pandas tries huge floats as integers
        nullable = [frame.convert_dtypes(), frame.convert_dtypes(dtype_backend="pyarrow")]
    return [
        write_csv(f"{name}.csv", columns),
        *(f"{name}.{suffix}" for suffix in suffixes),
        columns,
        table,
        table.select(table.column_names[::-1]),
        table.to_batches()[0],
        frame,
        *nullable,
        frame.astype("category"),
        frame.astype(object),
        polars().from_arrow(table),
    ]


@pytest.mark.exhaustive(sample=1)
@pytest.mark.parametrize("seed", range(4))
def test_every_form_gives_the_same_result(seed, folder):
    random = np.random.default_rng(seed)

    def table():
        columns = mixed_table(random, rows := int(random.integers(20, 120)))
        columns["wide"] = random.normal(size=rows) * 10.0 ** random.integers(-200, 200)
        columns["moment"] = random.integers(0, 10**15, rows).astype("M8[us]")
        return columns

    originals, candidates = every_form(table(), "original"), every_form(table(), "candidate")
    expected = cells(samedist.compare(originals[0], candidates[0]))
    for original in originals:
        assert cells(samedist.compare(original, candidates[0])) == expected
    for limit in (None, "10kB"):
        result = samedist.compare(originals[0], candidates, memory_limit=limit)
        assert [cells(result, name) for name in result.names] == [expected] * len(candidates)


def test_frames_with_decimal_zoned_and_odd_types():
    moments = pd.to_datetime(["2020-01-01 09:00", None, "2020-06-01 09:00"], utc=True)
    plain = {
        "d": [1.1, None, 2.25],
        "t": moments.tz_localize(None),
        "m": ["1", "a", None],
        "e": list("aba"),
    }
    frame = pd.DataFrame(
        {"d": [Decimal("1.10"), None, Decimal("2.25")], "t": moments.tz_convert("America/Lima"),
         "m": [1, "a", pd.NA], "e": pd.Categorical(list("aba"), ["z", "b", "a"])}
    )  # fmt: skip
    pl = polars()
    other = pl.from_pandas(frame.assign(m=plain["m"])).with_columns(
        pl.col("e").cast(pl.String).cast(pl.Enum(["b", "a"]))
    )
    assert not samedist.compare(plain, [frame, other]).distance.any()
    assert not samedist.compare(other, [frame, plain]).distance.any()
    binned = pd.DataFrame({"x": pd.cut([1, 5, 9], [0, 4, 10])})
    assert samedist.compare(binned, {"x": ["(0, 4]", "(4, 10]", "(4, 10]"]}).distance[0] == 0


def test_an_index_is_not_data_unless_the_original_has_that_column():
    frame = pd.DataFrame({"k": [7, 7, 9], "j": list("abc"), "x": [1.5, 2.5, 3.5]})
    result = samedist.compare(
        frame.set_index(["k", "j"]), frame[["x"]].set_axis([(1, 2), "a", None])
    )
    assert result.column_names == ["x"] and result.distance[0] == 0
    assert [skip["reason"] for skip in result.skipped] == ["index", "index"]
    assert samedist.compare(frame, frame.set_index("k")).distance[0] == 0


def test_forms_of_candidates(random, folder):
    original, stack = random.normal(size=(30, 2)), random.normal(size=(3, 20, 2))
    np.save("stack.npy", stack)
    expected = samedist.compare(original, stack)
    assert expected.names == ["0", "1", "2"] and expected.column_names == ["0", "1"]
    for candidates in (
        list(stack),
        tuple(stack.tolist()),
        iter(stack),
        dict(enumerate(stack)),
        [pd.DataFrame(table, columns=["a", "b"]) for table in stack],
        np.asfortranarray(stack),
        np.repeat(stack, 2, axis=2)[:, ::-1, ::2],
        stack.astype(">f8"),
        stack.astype(object),
        np.ma.array(stack),
        "stack.npy",
    ):
        assert comparable(samedist.compare(original, candidates)) == comparable(expected)
    assert cells(samedist.compare(original.tolist(), stack[0].tolist())) == cells(expected, "0")


def test_against_a_1d_original(random):
    original, samples = random.normal(size=30), random.normal(size=(3, 20))
    expected = samedist.compare(original, samples[:, :, None])["ks_exact"]
    for candidates in (
        samples,
        list(samples),
        samples.tolist(),
        dict(zip("abc", samples, strict=True)),
        map(pd.Series, samples),
    ):
        np.testing.assert_array_equal(samedist.compare(original, candidates)["ks_exact"], expected)
    assert samedist.compare(pd.Series(original), samples[0].tolist())["ks_exact"] == expected[0]
    assert samedist.compare(["a", "b"], ["a", "c"])["tv"] == 0.5


def test_an_iterator_is_consumed_lazily_and_may_reuse_its_buffer(random):
    stack, taken, ahead = random.normal(size=(200, 500, 2)), [], []

    def tables():
        buffer = np.empty((500, 2))
        for table in stack:
            buffer[:] = table
            taken.append(1)
            yield buffer

    options = {
        "memory_limit": "200kB",
        "jobs": 2,
        "progress": lambda done, _: ahead.append(len(taken) - done),
    }
    result = samedist.compare(stack[0], tables(), device="cpu", **options)
    np.testing.assert_array_equal(result["ks"], samedist.compare(stack[0], stack)["ks"])
    assert max(ahead) < 20


@pytest.mark.parametrize(
    ("original", "candidates", "message"),
    [
        (np.ones((3, 2)), np.ones((3, 3)), "must match in number"),
        ({"a": [1], "b": [2]}, np.ones((2, 3, 1)), "must match in number"),
        ({"a": [1]}, {"b": [1]}, "none of the compared columns"),
        ({"a": [1, 2], "b": [1]}, [], "has 1 values, but the first has 2"),
        (np.ones((2, 2, 2)), [], "must be one table"),
        (np.ones(3), np.ones((1, 1, 1, 1)), "4 dimensions"),
        (np.ones(3), np.ones(0), "no rows"),
        (np.ones(3), [], "no candidate"),
        (np.ones(3), np.ones((0, 3)), "no candidate"),
        (np.ones(3), 7, "not tables"),
        (None, [], "not a table"),
        ({}, [], "no columns"),
        (np.ones(3), np.ones(3) * 1j, "column '0'"),
    ],
)
def test_bad_input(original, candidates, message):
    with pytest.raises(samedist.InputError, match=message):
        samedist.compare(original, candidates)


def test_bad_binary_files(folder):
    table = pa.table({"x": np.arange(100.0)})
    parquet.write_table(table, "good.parquet")
    feather.write_feather(table, "good.feather")
    np.save("good.npy", np.arange(100.0))
    np.save("pickle.npy", np.array([{}], object))
    (folder / "header.npy").write_bytes((folder / "good.npy").read_bytes().replace(b"}", b"("))
    (folder / "book.xlsx").write_bytes(b"PK")
    (folder / "packed.csv").write_bytes(gzip.compress(b"x\n1\n"))
    for suffix in ("parquet", "feather", "npy"):
        (folder / f"cut.{suffix}").write_bytes((folder / f"good.{suffix}").read_bytes()[:-20])
    for name in (
        "cut.parquet",
        "cut.feather",
        "cut.npy",
        "header.npy",
        "pickle.npy",
        "book.xlsx",
        "packed.csv",
        "gone.csv",
    ):
        for pair in ((name, "good.parquet"), ("good.parquet", name)):
            with pytest.raises(samedist.InputError, match=name):
                samedist.compare(*pair)


def test_folders_globs_and_names(folder):
    for name in (
        "d/original.csv",
        "d/a.csv",
        "d/a.tsv",
        "d/b.v2.csv",
        "e/c.csv",
        "f/c.csv",
        "d/.hidden.csv",
    ):
        write_csv(name, {"x": [1, 2]})
    (folder / "d/notes.md").touch()
    (folder / "e/parts.parquet").mkdir()
    for part in "01":
        parquet.write_table(pa.table({"x": [int(part) + 1]}), f"e/parts.parquet/{part}.parquet")
    result = samedist.compare("d/original.csv", ["d", "*/c.csv", "e", "d/a.*"])
    assert result.names == ["a.csv", "a.tsv", "b.v2", "e/c", "f/c", "parts"]
    assert not result.distance.any() and "notes.md" in result.messages[0]
    assert samedist.compare("d/a.csv", ["d/a.csv"] * 3).names == ["a", "a#2", "a#3"]
    with pytest.raises(samedist.InputError, match="holds no table"):
        samedist.compare("d/a.csv", "nothing*")


@pytest.mark.parametrize("limit", [None, "20kB", "6kB"])
def test_group_by(limit, random, folder):
    original, groups = mixed_table(random, 50), {name: mixed_table(random, 40) for name in "ba3"}
    frame = pd.concat([pd.DataFrame(t).assign(run=name) for name, t in groups.items()]).sort_index(
        kind="stable"
    )
    frame.to_csv("one.csv", index=False)
    frame.to_parquet("two.parquet")
    expected = samedist.compare(original, groups)
    result = samedist.compare(original, "one.csv", group_by="run", memory_limit=limit)
    assert comparable(result) == comparable(expected)
    several = samedist.compare(
        original, ["one.csv", "two.parquet"], group_by="run", memory_limit=limit
    )
    assert several.names == [f"{file}/{name}" for file in ("one", "two") for name in groups]
    np.testing.assert_array_equal(several.distance, np.tile(expected.distance, 2))


def test_groups_are_named_by_spelling(folder):
    write_csv("g.csv", {"x": [1, 2, 1, 9], "g": ["1.1", "1.1", "1.10", "1.10"]})
    result = samedist.compare({"x": [1, 2]}, "g.csv", group_by="g")
    assert dict(zip(result.names, result.distance, strict=True)) == {"1.1": 0, "1.10": 0.5}


def test_a_long_string_view_in_a_group_costs_only_that_group():
    table = pa.table({"x": pa.array(["a", "b" * 100_001], pa.string_view()), "g": ["ok", "long"]})
    with pytest.warns(UserWarning, match="row 2, column 'x': the cell is over the limit"):
        assert samedist.compare({"x": ["a"]}, table, group_by="g").ranking == ["ok"]


def test_a_bad_group_costs_only_itself(folder):
    write_csv("o.csv", {"x": [1, 2]})
    write_csv("g.csv", {"x": ["1", "2", "oops"], "g": list("aab")})
    good, bad = run_json("compare", "o.csv", "g.csv", "--group-by", "g")["candidates"]
    assert good["distance"] == 0 and "row 3 (line 4)" in bad["error"]
    write_csv("g.csv", {"x": [1, 2], "g": ["a", None]})
    assert "names no group" in run("compare", "o.csv", "g.csv", "--group-by", "g").stderr


def test_one_unreadable_candidate_among_100_costs_only_its_row(random, folder):
    for i in range(101):
        write_csv(f"all/{i}.csv", {"x": random.normal(size=20)})
    (folder / "all/42.csv").write_bytes(b"\x00\xff")
    done = run("compare", "all/0.csv", "all", "--max", 1, "-o", "r.json")
    assert done.exit_code == 2 and "42: all/42.csv is not utf-8" in done.stderr
    saved = samedist.Result.load("r.json")
    assert list(saved.errors) == ["42"] and len(saved.ranking) == 99 == saved["passed"].sum()
    with pytest.warns(UserWarning, match="Could not read 42"):
        assert np.isnan(samedist.compare("all/0.csv", "all")["ks"]).sum() == 1
