"""SQLite and DuckDB files."""

import csv
import datetime
import re
import shlex
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from pyarrow import parquet

import samedist
from samedist.read.tables.databases import ForeignKey, open_database
from tests.helpers import cells, run

duckdb = pytest.importorskip("duckdb")
pytestmark = pytest.mark.usefixtures("folder")

COLUMNS = "size DOUBLE, visits BIGINT, day DATE, town TEXT, weight DOUBLE"


@pytest.fixture(params=[sqlite3, duckdb], ids=["sqlite", "duckdb"])
def engine(request):
    return request.param


def execute(engine, path, *statements):
    with closing(engine.connect(path)) as connection:
        for statement in statements:
            connection.execute(statement)
        connection.commit()
    return path


def people(random, count=80):
    return [
        (
            round(random.normal(), 6),
            None if random.random() < 0.2 else int(random.poisson(3)),
            str(datetime.date(2020, 1, 1) + datetime.timedelta(int(random.integers(400)))),
            random.choice(["Zürich", "Łódź", "東京", None]),
            round(random.normal(70, 9), 4),
        )
        for _ in range(count)
    ]


def stored(engine, path, rows, name="people"):
    name = '"' + name.replace('"', '""') + '"'
    values = ", ".join(map(repr, rows)).replace("None", "NULL")
    return execute(
        engine, path, f"CREATE TABLE {name} ({COLUMNS})", f"INSERT INTO {name} VALUES {values}"
    )


def as_csv(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([re.findall("[a-z]+", COLUMNS), *rows])
    return path


@pytest.mark.parametrize("name", ["people", 'a "b"; c.d', "select"])
def test_a_table_gives_what_its_csv_gives(name, engine, random):
    real, fake = people(random), people(random)
    expected = cells(samedist.compare(as_csv("real.csv", real), as_csv("fake.csv", fake)))
    stored(engine, "real 1%#.db", real, name), stored(engine, "fake.db", fake, name)
    before = {file: file.read_bytes() for file in Path().iterdir()}
    for pair in (("real 1%#.db", "fake.csv"), ("real.csv", "fake.db")):
        assert cells(samedist.compare(*pair)) == expected
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_one_of_several_tables_must_be_named(engine, random):
    real = people(random)
    stored(engine, "all.db", real, "a b"), stored(engine, "all.db", people(random), "other")
    execute(engine, "all.db", 'CREATE VIEW shown AS SELECT * FROM "a b"')
    done = run("compare", as_csv("real.csv", real), "all.db")
    assert done.exit_code == 2 and "'a b', 'other', 'shown'" in done.stderr
    advice = shlex.split(re.search("--table .*", done.stderr)[0])
    done = run("compare", "real.csv", "all.db", *advice)
    assert done.exit_code == 0 and "read 'a b', and not 'other'" in done.stderr
    for table in ("A B", "shown", {"all.db": "a b"}):
        assert samedist.compare("real.csv", "all.db", table=table).distance[0] == 0
    assert samedist.Reference("all.db", table="a b").compare("all.db", table="other").distance[0]
    with pytest.raises(samedist.InputError, match="but not 'none'"):
        samedist.Reference("all.db", table="none")


def test_keys_are_listed(engine):
    execute(
        engine,
        "shop.db",
        "CREATE TABLE Buyers (id INT PRIMARY KEY)",
        "CREATE TABLE shelves (aisle INT, place INT, PRIMARY KEY (place, aisle))",
        "CREATE TABLE sales (buyer INT REFERENCES buyers, p INT, a INT, "
        "FOREIGN KEY (p, a) REFERENCES shelves (place, aisle))",
    )
    with open_database(Path("shop.db"), "shop.db") as database:
        assert database.tables() == ["Buyers", "sales", "shelves"]
        keys = [database.primary_key(table) for table in database.tables()]
        assert keys == [("id",), (), ("place", "aisle")]
        assert sorted(database.foreign_keys("sales")) == [
            ForeignKey(("buyer",), "Buyers", ("id",)),
            ForeignKey(("p", "a"), "shelves", ("place", "aisle")),
        ]
        assert database.foreign_keys("Buyers") == []


def test_a_truncated_file_gets_one_line(engine, random):
    whole = Path(stored(engine, "whole.db", people(random, 400))).read_bytes()
    for size in (10, 100, 8192, len(whole) // 2, len(whole) - 4096, len(whole) - 7):
        Path("cut.db").write_bytes(whole[:size])
        done = run("compare", "whole.db", "cut.db")
        assert done.exit_code == 2 and len(done.stderr.splitlines()) == 1, size
        assert "cut.db" in done.stderr


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_clean_writes_every_cell_and_says_what_it_leaves(output, engine, random):
    real, fresh = people(random, 300), people(random, 300)
    made = stored(engine, "made.db", real[:20] + fresh)
    done = run("clean", as_csv("real.csv", real), made, "-o", output)
    assert done.exit_code == 0 and "Only this table's rows are written" in done.stderr
    if output == "out.csv":
        assert Path(output).read_text() == Path(as_csv("fresh.csv", fresh)).read_text()
    else:
        rows = parquet.read_table(output).to_pylist()
        assert [tuple({**row, "day": str(row["day"])}.values()) for row in rows] == fresh


def test_a_sqlite_column_may_mix_its_types():
    execute(sqlite3, "t.sqlite", "CREATE TABLE t (x)", "INSERT INTO t VALUES (1), (2.5), ('NA')")
    assert samedist.compare({"x": [1, 2.5, None]}, "t.sqlite").distance[0] == 0


def test_duckdb_schemas_and_types():
    execute(
        duckdb,
        "ward.duckdb",
        "CREATE SCHEMA s",
        "CREATE TABLE s.t AS SELECT to_hours(13 * i) AS stay, (i / 4)::DECIMAL(9, 2) AS fee, "
        "TIMESTAMPTZ '2020-01-01 00:00:00+02' + to_hours(i) AS seen FROM range(30) AS r(i)",
        "COPY s.t TO 't.csv'",
    )
    result = samedist.compare("ward.duckdb", "t.csv", table="s.t")
    assert result.column_names == ["stay", "fee", "seen"] and result.distance[0] == 0


def test_a_view_reads_no_other_file():
    Path("other.csv").write_text("x\n1\n2\n")
    execute(duckdb, "v.duckdb", "CREATE VIEW v AS FROM read_csv('other.csv')")
    with pytest.raises(samedist.InputError, match="cannot be read as DuckDB: Permission"):
        samedist.Reference("v.duckdb", table="v")


def test_the_extra_is_named(random, monkeypatch):
    stored(duckdb, "t.duckdb", people(random))
    monkeypatch.setitem(sys.modules, "duckdb", None)
    with pytest.raises(samedist.InputError, match=r"duckdb extra\. Run: pip install duckdb"):
        samedist.Reference("t.duckdb")
