"""Every command and function on every kind of column and input, beside plain numbers."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import samedist
from benchmarks.process import run_command
from benchmarks.report import best_of, print_table, seconds
from devtools.dry_run import sized

SMALL, LARGE = sized((2_000, 50_000), (400, 500))
ROUNDS = sized((8, 3), (1, 1))
COLUMNS = 12
ROWS_AN_ENTITY = 5
MOST_RATIO = 3
WORDS = np.array([f"kind {k:02}" for k in range(24)])
# The options of each kind of table. Time and an entity add derived columns.
KINDS = {
    "numbers": {},
    "labels": {},
    "dates": {},
    "missing": {},
    "text": {},
    "entity": {"entity": "person"},
    "within": {"within": "region"},
    "time": {"entity": "person", "time": "day"},
}
FUNCTIONS = {
    "bootstrap": {"replicates": sized(200, 8)},
    "power": {"replicates": sized(200, 8)},
    "audit": {"metrics": "all,membership"},
    "clean": {},
}


def table(kind, rows, seed):
    """Return related columns, of which half are of the kind, with the columns that it names."""
    random = np.random.default_rng(seed)
    values = random.gamma(4, 25, (COLUMNS, rows)) + random.gamma(2, 25, rows)
    columns = {f"x{j}": column.round(2) for j, column in enumerate(values)}
    for name in list(columns)[: COLUMNS // 2]:
        column = columns[name]
        if kind == "labels":
            columns[name] = WORDS[(column // 15).astype(int) % len(WORDS)]
        elif kind == "dates":
            columns[name] = np.datetime64("2015-01-01") + (column * 10).astype(int)
        elif kind == "missing":
            columns[name] = pa.array(column, mask=random.random(rows) < 0.2)
    if kind == "text":
        words = random.integers(26**3, 26**3 + 3000, (rows, 8)).astype(str)
        columns["x0"] = [f"w{' w'.join(row)}" for row in words]
    if kind in ("entity", "time"):
        people = seed * rows + np.arange(rows) // ROWS_AN_ENTITY
        columns["person"] = np.char.add("P", people.astype(str))
    if kind == "time":
        columns["day"] = np.datetime64("2015-01-01") + random.integers(0, 3000, rows)
    if kind == "within":
        columns["region"] = WORDS[random.integers(0, 5, rows)]
    return pa.table(columns)


def saved(tables, folder, suffix):
    paths = [Path(folder) / f"{k}{suffix}" for k in range(len(tables))]
    for each, path in zip(tables, paths, strict=True):
        (csv.write_csv if suffix == ".csv" else parquet.write_table)(each, path)
    return paths


def database(rows, seed):
    """Return parents and their children, with as many cells in all as one table has."""
    random = np.random.default_rng(seed)
    numbers = table("numbers", rows, seed)
    parents = numbers.slice(0, rows // 4)
    ids = seed * rows + np.arange(len(parents))
    children = numbers.slice(len(parents))
    return {
        "parents": parents.append_column("id", [ids]),
        "children": children.append_column("parent", [random.choice(ids, len(children))]),
    }


def inputs(source, tables, folder):
    if source == "frames":
        return [each.to_pandas(date_as_object=False) for each in tables]
    return saved(tables, folder, f".{source.lower()}")


def compare_call(source, kind, rows, folder):
    tables = [table(kind, rows, seed) for seed in range(4)]
    if source == "arrays":
        if kind not in ("numbers", "missing"):
            return None
        tables = [np.column_stack([c.to_numpy() for c in each.columns]) for each in tables]
    else:
        tables = inputs(source, tables, folder)
    return partial(samedist.compare, tables[0], tables[1:], device="cpu", **KINDS[kind])


def related_call(source, rows, folder):
    if source == "arrays":
        return None
    databases = [database(rows, seed) for seed in range(4)]
    for k, tables in enumerate(databases):
        (own := Path(folder) / f"{source}{k}").mkdir(exist_ok=True)
        tables.update(zip(tables, inputs(source, list(tables.values()), own), strict=True))
    candidates = dict(zip("abc", databases[1:], strict=True))
    link = "children.parent=parents.id"
    return partial(samedist.related, databases[0], candidates, link=link, device="cpu")


def function_call(name, kind, rows, folder):
    if (name, kind) == ("power", "within"):
        return None
    original, candidate, holdout = saved(
        [table(kind, rows, s) for s in range(3)], folder, ".parquet"
    )
    options = FUNCTIONS[name] | KINDS[kind] | ({"holdout": holdout} if name == "audit" else {})
    return partial(getattr(samedist, name), original, candidate, device="cpu", **options)


def ratios(calls, rounds):
    """Give the time on numbers, and each other as a multiple of it.

    The calls take turns, so that a slow spell of the machine flatters no ratio.
    """
    times = [[call and best_of(call, 1) for call in calls] for _ in range(rounds)]
    plain, *others = (own[0] and min(own) for own in zip(*times, strict=True))

    def ratio(taken):
        text = f"{taken / plain:.1f}×"
        return f"**{text}**" if taken > MOST_RATIO * plain else text

    return [seconds(plain), *("" if taken is None else ratio(taken) for taken in others)]


def function_rows(parent):
    folder = partial(tempfile.mkdtemp, dir=parent)
    for rows, rounds in zip((SMALL, LARGE), ROUNDS, strict=True):
        for source in ("CSV", "Parquet", "frames", "arrays"):
            calls = [compare_call(source, kind, rows, folder()) for kind in KINDS]
            calls.append(related_call(source, rows, folder()))
            yield f"`compare`, {source}", f"{rows:,}", *ratios(calls, rounds)
        for name in FUNCTIONS:
            calls = [function_call(name, kind, rows, folder()) for kind in KINDS]
            yield f"`{name}`", f"{rows:,}", *ratios([*calls, None], rounds)


def command_times(rows, folder):
    original, candidate, holdout = saved(
        [table("labels", rows, s) for s in range(3)], folder, ".csv"
    )
    out = Path(folder)
    commands = {
        "compare": (original, candidate, "-o", out / "result.json"),
        "bootstrap": (original, candidate, "--replicates", FUNCTIONS["bootstrap"]["replicates"]),
        "power": (original, candidate, "--replicates", FUNCTIONS["power"]["replicates"]),
        "audit": (original, candidate, "--holdout", holdout),
        "clean": (original, candidate, "-o", out / f"cleaned{rows}.csv"),
        "report": (out / "result.json", "-o", out / "report.html"),
    }
    return {name: run_command(name, *arguments)[0] for name, arguments in commands.items()}


def main():
    with tempfile.TemporaryDirectory() as folder:
        print_table(("Python", "rows", *KINDS, "related"), function_rows(folder))
        small, large = (command_times(rows, folder) for rows in (SMALL, LARGE))
    rows = ((f"`{name}`", seconds(small[name]), seconds(large[name])) for name in small)
    print_table(("command, on CSV with labels", f"{SMALL:,} rows", f"{LARGE:,} rows"), rows)
