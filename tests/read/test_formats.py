"""Formats, compression, pipes and folders."""

import bz2
import gzip
import json
import lzma
import os
import shutil
import subprocess
import threading
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import dataset, feather, parquet

import samedist
from samedist.read.tables import stored
from tests.helpers import COMMAND, ENVIRONMENT, cells, mixed_table, run, write_csv

PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.fixture
def table(random, folder):
    columns = mixed_table(random, 60)
    write_csv("clean.csv", columns)
    return pa.table({name: pa.array(cells, from_pandas=True) for name, cells in columns.items()})


def assert_like_the_clean_file(path, **options):
    expected = cells(samedist.compare("clean.csv", "clean.csv"))
    assert cells(samedist.compare("clean.csv", path, **options)) == expected
    found = cells(samedist.compare(path, "clean.csv", **options))
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize("packing", PACKERS)
def test_compression(packing, table):
    packed, name = PACKERS[packing](Path("clean.csv").read_bytes()), f"odd.csv.{packing}"
    Path(name).write_bytes(packed)
    assert_like_the_clean_file(name)
    assert samedist.compare("clean.csv", ".").names == ["odd"]
    Path(name).write_bytes(packed[:-20])
    with pytest.raises(samedist.InputError, match=f"{name} cannot be read"):
        samedist.Reference(name)


@pytest.mark.parametrize("member", ["clean.csv", "t.parquet"])
def test_a_zip_of_one_table(member, table, monkeypatch):
    monkeypatch.setattr(stored, "_HELD_BYTES", 100)
    parquet.write_table(table, "t.parquet")
    with zipfile.ZipFile("odd.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(member, f"data/{member}")
        archive.writestr(f"__MACOSX/data/._{member}", "")
        archive.writestr("README.txt", "")
    assert_like_the_clean_file("odd.zip")
    with zipfile.ZipFile("odd.zip", "a") as archive:
        archive.write("clean.csv", "second.csv")
    with pytest.raises(samedist.InputError, match=r"holds 2 tables.*Unpack"):
        samedist.Reference("odd.zip")


def test_json_lines(table):
    frame = table.to_pandas().assign(day=table["day"].cast(pa.string()))
    for name in ("odd.jsonl", "odd.ndjson.gz", "odd.json"):
        frame.round(9).to_json(name, orient="records", lines=True)
        frame.round(9).to_csv("clean.csv", index=False)
        assert_like_the_clean_file(name)
    for indent in (None, 2):
        frame.round(9).to_json("odd.json", orient="records", indent=indent)
        assert_like_the_clean_file("odd.json")


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_json_that_is_not_rows_is_refused_and_the_advice_works(orient, indent, table):
    frame = table.to_pandas(date_as_object=False).round({"size": 9})
    frame.to_csv("clean.csv", index=False)
    frame.to_json("odd.json", orient=orient, indent=indent, date_format="iso")
    for files in (("clean.csv", "odd.json"), ("odd.json", "clean.csv")):
        done = run("compare", *files)
        assert done.exit_code == 2
        assert "to_json(orient='records', lines=True, date_format='iso')" in done.stderr
    frame.to_json("odd.json", orient="records", lines=True, date_format="iso")
    assert_like_the_clean_file("odd.json")


def test_a_nested_cell_in_a_compared_column_is_not_taken_for_missing(folder):
    Path("odd.jsonl").write_text('{"x": 1}\n{"x": [2]}\n')
    with pytest.raises(samedist.InputError, match="column 'x': values of type list"):
        samedist.compare({"x": [1, 2]}, "odd.jsonl")


def test_only_a_json_document_may_have_a_very_long_line(folder):
    content = json.dumps([{"x": k % 7, "text": "a" * 5000} for k in range(1000)])
    Path("a.json").write_text(content), Path("a.jsonl").write_text(content)
    assert samedist.compare("a.json", "a.json")["m"][0, 0] == 1000
    with pytest.raises(samedist.InputError, match=r"line 1 is over .* one whole object on each"):
        samedist.Reference("a.jsonl")
    Path("a.jsonl").write_text("\n".join(map(json.dumps, json.loads(content))))
    assert samedist.compare("a.json", "a.jsonl").distance[0] == 0


@pytest.mark.parametrize("limit", [None, "8kB"])
def test_an_arrow_stream(limit, table):
    for name in ("odd.arrow", "odd.arrows"):
        with pa.ipc.new_stream(name, table.schema) as writer:
            writer.write_table(table, max_chunksize=25)
        assert_like_the_clean_file(name, memory_limit=limit)


def test_polars_integers_of_128_bits():
    pl = pytest.importorskip("polars")
    columns = {"small": [1, 2, None], "large": [10**25, 10**25 + 1, 5]}
    wide = pl.DataFrame(columns, schema={"small": pl.Int128, "large": pl.UInt128})
    expected = cells(samedist.compare(columns, columns))
    assert cells(samedist.compare(wide, columns)) == expected
    assert cells(samedist.compare(columns, wide)) == expected
    nested = wide.with_columns(pair=pl.concat_list("small"))
    with pytest.raises(samedist.InputError, match="column 'pair'"):
        samedist.Reference(nested)
    assert cells(samedist.compare(nested, columns, ignore="pair")) == expected


def test_json_lines_as_python_writes_them(folder):
    Path("odd.jsonl").write_text('{"x": NaN, "n": [1]}\n\n{"x": 1.5}\n{"y": true, "x": "NA"}\n')
    result = samedist.compare("odd.jsonl", {"x": [None, 1.5, None], "y": [None, None, True]})
    assert result.column_names == ["x", "y"] and result.distance[0] == 0


@pytest.mark.parametrize(("suffix", "form"), [("arff", "ARFF"), ("rds", "R data")])
def test_a_format_that_is_not_read_is_named(suffix, form, folder):
    Path(f"odd.{suffix}").write_bytes(b"\x00\xff")
    with pytest.raises(samedist.InputError, match=f"{form} file.*CSV or Parquet"):
        samedist.Reference(f"odd.{suffix}")


@pytest.mark.parametrize("files", [("-", "clean.csv"), ("clean.csv", "-")])
def test_standard_input(files, table):
    done = subprocess.run(
        [
            *COMMAND,
            "bootstrap",
            *files,
            "--metrics",
            "per_column",
            "--max",
            "0",
            "--replicates",
            "16",
            "--device",
            "cpu",
        ],
        input=Path("clean.csv").read_bytes(),
        env=ENVIRONMENT,
        capture_output=True,
    )
    assert done.returncode == 0 and b"stdin" in done.stdout, done.stderr


def test_a_pipe_is_read_once_and_its_errors_name_the_line(folder):
    os.mkfifo("pipe")
    writer = threading.Thread(target=Path("pipe").write_text, args=("x\n1\n\n2\nold\n",))
    writer.start()
    done = run("compare", write_csv("a.csv", {"x": [1, 2]}), "pipe")
    writer.join()
    assert "pipe, row 3 (line 5), column 'x': 'old'" in done.stderr


def test_int96_keeps_far_dates_and_nanoseconds(folder):
    far = np.array(["0001-01-01", "2020-01-01", "9999-12-31", "9999-12-31"], "M8[us]")
    fine = np.array([1, 2, 3, 4], "M8[ns]")
    table = pa.table({"pair": [{"a": 1, "b": [2]}] * 4, "far": far, "fine": fine})
    parquet.write_table(table, "odd.parquet", use_deprecated_int96_timestamps=True)
    clean = table.drop_columns("pair")
    write_csv("far.csv", {"far": far})
    assert samedist.compare("far.csv", "odd.parquet").distance[0] == 0
    for limit in (None, 400):
        assert samedist.compare("odd.parquet", clean, memory_limit=limit).distance[0] == 0
        assert samedist.compare(clean, "odd.parquet", memory_limit=limit).distance[0] == 0


def write_parts(table, folder, name="part-{}.parquet"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, part in enumerate((table[:25], table[:0], table[25:])):
        path = Path(folder, name.format(number))
        if ".csv" in name:
            write_csv(path, dict(zip(part.column_names, part.columns, strict=True)))
        else:
            parquet.write_table(part, path)


@pytest.mark.parametrize("limit", [None, "8kB"])
def test_a_folder_of_parts_is_one_table_whatever_its_name(limit, table):
    write_parts(table, "arrow")
    write_parts(table, "v1.2", "part.{}.parquet")
    write_parts(table, "text", "part-0000{}-c000.csv")
    write_parts(table, "marked", "{}_0.parquet")
    Path("marked/_SUCCESS").touch()
    dataset.write_dataset(
        table, "hive", format="parquet", partitioning=["label", "flag"], partitioning_flavor="hive"
    )
    for flag in (True, False):
        write_parts(table.filter(dataset.field("flag") == flag), f"both/flag={flag}")
    names = ["arrow", "both", "hive", "marked", "text", "v1.2"]
    for name in names:
        assert_like_the_clean_file(name, memory_limit=limit)
    assert samedist.compare("clean.csv", ".").names == names
    assert samedist.compare("clean.csv", "**/*").names == names


@pytest.mark.parametrize(
    ("form", "log", "data"),
    [
        ("Iceberg", "metadata/00001-5f2c.metadata.json", "data"),
        ("Iceberg", "metadata/v2.metadata.json", "data/flag=True"),
        ("Delta", "_delta_log/00000.json", "flag=True"),
        ("Hudi", ".hoodie/hoodie.properties", ""),
    ],
)
def test_a_lake_table_is_refused_at_any_of_its_folders(form, log, data, table):
    write_parts(table, f"lake/t/{data}", "00000-{}-5f2c.parquet")
    Path("lake/t", log).parent.mkdir()
    Path("lake/t", log).write_text("{}")
    inner = Path("lake/t", data)
    for given in ("lake", "lake/t", inner, inner.parent):
        done = run("compare", "clean.csv", given)
        assert done.exit_code == 2 and f"{form} table" in done.stderr
    with pytest.raises(samedist.InputError, match=f"{form} table.*Export it as Parquet"):
        samedist.Reference(inner)
    parquet.write_table(table, "exported.parquet")
    assert_like_the_clean_file("exported.parquet")


@pytest.mark.parametrize("root", ["t", "run=1", "run=1/fold=2"])
@pytest.mark.parametrize("partition", ["", "flag=True"])
@pytest.mark.parametrize(
    ("marker", "cause"),
    [
        ("_delta_log/0.json", "a Delta table"),
        (".hoodie/hoodie.properties", "a Hudi table"),
        ("metadata/v2.metadata.json", "an Iceberg table"),
        ("_spark_metadata/0", "'_spark_metadata'"),
        ("_started_42", "'_started_42'"),
        ("_committed_42", "'_committed_42'"),
        ("_temporary/0/task/log", "a job that failed"),
    ],
)
def test_stale_rows_are_refused_however_they_are_given(marker, cause, partition, root, table):
    inner = Path("out", root, partition)
    write_parts(table, inner)
    Path("out", root, marker).parent.mkdir(parents=True, exist_ok=True)
    Path("out", root, marker).touch()
    for given in ("out", f"out/{root}", inner, "out/**/*.parquet", inner / "part-0.parquet"):
        with pytest.raises(samedist.InputError, match=f"belongs to .*{cause}"):
            samedist.compare("clean.csv", given)
    with pytest.raises(samedist.InputError, match=cause):
        samedist.Reference(inner / "part-0.parquet")


def test_a_finished_job_is_read_once_its_leftovers_are_deleted(table):
    write_parts(table, "out"), write_parts(table, "out/_temporary/0")
    with pytest.raises(samedist.InputError, match="delete _temporary"):
        samedist.compare("clean.csv", "out/_temporary/0/*")
    shutil.rmtree("out/_temporary")
    assert_like_the_clean_file("out")


def test_a_marker_spoils_no_other_table(table):
    Path("_temporary").mkdir()
    write_parts(table, "out")
    assert_like_the_clean_file("out")


@pytest.mark.parametrize("index", [False, True])
def test_the_folder_that_dask_writes(index, table):
    frame = table.to_pandas()
    Path("made").mkdir()
    for number in range(12):
        frame[5 * number :][:5].to_csv(f"made/{number:02}.part", index=index)
    assert_like_the_clean_file("made")
    assert samedist.compare("clean.csv", ".").names == ["made"]


@pytest.mark.parametrize("url", ["s3://bucket/t.parquet", "https://u:secret@a.invalid/t.csv?x=1"])
def test_a_url_is_told_from_a_missing_file(url, table):
    for files in ((url, "clean.csv"), ("clean.csv", url), ("clean.csv",) * 2 + ("--holdout", url)):
        done = run("compare", *files)
        assert done.exit_code == 2 and "is a URL" in done.stderr and "secret" not in done.stderr


class Stream:
    """Offers nothing but the interface, and can be read once."""

    def __init__(self, table):
        self._batches = pa.RecordBatchReader.from_batches(table.schema, table.to_batches())

    def __arrow_c_stream__(self, requested_schema=None):
        return self._batches.__arrow_c_stream__(requested_schema)


def as_dataset(table):
    parquet.write_table(table, "stored.parquet")
    return dataset.dataset("stored.parquet")


UNREAD = {
    "stream": Stream,
    "reader": lambda table: table.to_reader(),
    "relation": lambda table: pytest.importorskip("duckdb").from_arrow(table),
    "lazy": lambda table: pytest.importorskip("polars").from_arrow(table).lazy(),
    "dataset": as_dataset,
}


@pytest.mark.parametrize("kind", UNREAD)
def test_streams_queries_and_datasets(kind, table):
    made = partial(UNREAD[kind], table)
    expected = cells(samedist.compare(table, table))
    assert cells(samedist.compare(made(), table)) == expected
    for candidates in (made(), [made(), made()], {"a": made()}, iter([made()])):
        assert cells(samedist.compare(table, candidates)) == expected
    assert samedist.bootstrap(table, [made(), made()], replicates=8).distance.tolist() == [0, 0]
    assert not samedist.compare(table, table, holdout=made()).errors


@pytest.mark.parametrize("kind", UNREAD)
def test_cleaning_them_keeps_every_cell(kind, random, folder):
    real, fresh = (pa.table({name: random.normal(size=300) for name in "abcd"}) for _ in "ab")
    found = samedist.clean(real, UNREAD[kind](pa.concat_tables([real[:20], fresh])))
    assert (found.collect().to_arrow() if kind == "lazy" else found).equals(fresh)


def test_a_query_that_shuffles_is_cleaned_as_it_was_checked(random):
    pl = pytest.importorskip("polars")
    real, fresh = (pl.DataFrame({name: random.normal(size=300) for name in "abcd"}) for _ in "ab")
    query = pl.concat([real[:20], fresh]).lazy()
    query = query.map_batches(lambda frame: frame[random.permutation(len(frame))])
    assert samedist.clean(real, query).collect().sort("a").equals(fresh.sort("a"))


def test_a_query_that_fails_gets_one_line():
    pl = pytest.importorskip("polars")
    with pytest.raises(samedist.InputError, match="The original cannot be read as a table"):
        samedist.Reference(pl.LazyFrame({"x": [1]}).select("y"))


def test_sdv_metadata_beside_a_data_folder_is_no_lake_table(table):
    write_parts(table, "data")
    Path("metadata").mkdir(), Path("metadata/visits.metadata.json").write_text("{}")
    assert_like_the_clean_file("data")


def test_a_bad_folder_of_parts_fails_the_gate(folder):
    write_csv("real.csv", {"x": [1, 2]}), write_csv("c/good.csv", {"x": [1, 2]})
    write_parts(pa.table({"x": [9] * 30}), "c/bad")
    assert run("compare", "real.csv", "c", "--max", 0.1).exit_code == 1
    Path("c/failed/_temporary").mkdir(parents=True)
    assert "c/failed belongs to a job that failed" in run("compare", "real.csv", "c").stderr


def test_parts_that_disagree(folder):
    write_csv("t/part-0.csv", {"x": [1, 2]})
    parquet.write_table(pa.table({"x": [2.5]}), "t/part-1.parquet")
    assert samedist.compare({"x": [1, 2, 2.5]}, "t").distance[0] == 0
    write_csv("t/part-2.csv", {"x": ["3", "old"]})
    with pytest.raises(samedist.InputError, match=r"row 2 \(line 3\) of t/part-2.csv"):
        samedist.Reference("t")
    write_csv("t/part-2.csv", {"y": [3]})
    with pytest.raises(samedist.InputError, match="only one has the column 'x'"):
        samedist.Reference("t")


def test_other_subfolders_hold_candidates(folder):
    for name in ("c/top.csv", "c/gan/1.csv", "c/gan/2.csv", "c/vae/big/3.csv", "c/.git/4.csv"):
        write_csv(name, {"x": [1, 2]})
    names = ["gan/1", "gan/2", "top", "vae/big/3"]
    assert samedist.compare({"x": [1]}, "c/*").names == names
    Path("c/gan/loop").symlink_to("..")
    assert samedist.compare({"x": [1]}, "c").names == names


@pytest.mark.parametrize("write", [parquet.write_table, feather.write_feather])
def test_a_wide_file_is_not_opened_for_every_column(write, random, folder, monkeypatch):
    table = pa.table({f"c{j}": random.normal(size=50) for j in range(300)})
    name = "wide.parquet" if write is parquet.write_table else "wide.feather"
    write(table, name)
    opened, real_open = [], stored.Stored.open
    monkeypatch.setattr(stored.Stored, "open", lambda file: opened.append(1) or real_open(file))
    options = {"memory_limit": "400kB", "metrics": "ks,ks_exact"}
    assert cells(samedist.compare(name, name, **options)) == cells(
        samedist.compare(table, table, metrics="ks,ks_exact")
    )
    assert len(opened) <= (2 if write is parquet.write_table else 20)
