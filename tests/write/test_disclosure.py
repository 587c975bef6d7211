"""What a saved result, and its page, give away of the original and of the sender."""

import base64
import itertools
import json
import re
import zlib

import numpy as np
import pytest

import samedist
from samedist.explain.plots.pair_detail import rounded_counts
from tests.helpers import mixed_table, run, write_csv
from tests.write.test_plots import COLUMNS

# It says only whether a column has over two values, and follows from the metric's definition.
FOLLOWS_THE_METRICS = "judged_by_median_tree"


def all_but_metrics(result):
    saved = result.to_dict()
    del saved["candidates"]
    for plots in saved.get("detail", {}).get("candidates", ()):
        for histogram in plots["columns"].values():
            # They are `below_original` and `above_original`, with the candidate's own extremes.
            histogram.pop("below", None), histogram.pop("above", None)
    for column in saved["columns"]:
        del column[FOLLOWS_THE_METRICS]
    return saved


def moved(values, end, amount):
    values = values.copy()
    row = values.argmax() if end > 0 else values.argmin()
    values[row] += np.timedelta64(end * amount, "h") if values.dtype.kind == "M" else end * amount
    return values


@pytest.mark.exhaustive(sample=6)
@pytest.mark.parametrize("rows", [6, 10, 11, 17, 40, 300, 3000])
@pytest.mark.parametrize("detail", [True, False])
def test_moving_an_extreme_row_changes_only_the_metrics(rows, detail, random):
    makers = COLUMNS | {"constant": lambda random, rows: np.ones(rows)}
    numeric = [name for name, make in makers.items() if make(random, 2).dtype.kind != "M"]
    for _ in range(3 if detail else 1):
        original, candidate = (
            {name: make(random, size) for name, make in makers.items()} for size in (rows, 90)
        )
        before, *afters = (
            all_but_metrics(
                samedist.compare(
                    {name: moved(values, end, amount) for name, values in original.items()},
                    candidate,
                    metrics="per_column",
                    numeric=numeric,
                    detail=detail,
                )
            )
            for end, amount in [(1, 0), *itertools.product((1, -1), (3, 400_001))]
        )
        for after in afters:
            assert after == before


@pytest.mark.parametrize("rows", [12, 60, 1000])
@pytest.mark.parametrize("name", ["heavy", "outlier", "instants", "flag", "karnof"])
def test_moving_an_extreme_row_changes_no_plotted_pair(rows, name, random):
    original, candidate = (
        {"x": COLUMNS[name](random, size), "y": random.normal(size=size)} for size in (rows, 200)
    )
    seen = []
    for end, amount in [(1, 0), (1, 400_001), (-1, 400_001)]:
        detail = samedist.compare(
            original | {"x": moved(original["x"], end, amount)}, candidate
        ).detail
        seen.append((detail["bands"], detail["candidates"][0]["relations"]["pairs"]))
    assert seen[0] == seen[1] == seen[2]


def numbers_in(value):
    if isinstance(value, dict | list):
        held = value.values() if isinstance(value, dict) else value
        return {number for own in held for number in numbers_in(own)}
    return {value} if isinstance(value, float) else set()


@pytest.mark.parametrize("rows", [10, 11, 25, 200, 2000])
def test_no_count_is_small_and_no_value_is_one_row_s(rows, random):
    original = {name: make(random, rows) for name, make in COLUMNS.items()}
    original["pay"] = np.round(random.normal(5e6, 1e6, rows)) * (random.random(rows) < 0.12)
    original["far"] = random.integers(0, 30, rows) + original["pay"]
    original["label"] = [f"k{own}" for own in random.zipf(2, rows)]
    result = samedist.compare(
        original, original, numeric=["offset", "pay", "far"], categorical="label"
    )
    detail = result.detail
    for columns in (detail["original"], detail["candidates"][0]["columns"]):
        assert not {count for own in columns.values() for count in own["counts"]} & {1, 2, 3, 4}
    for pair in detail["candidates"][0]["relations"]["pairs"]:
        for table in (pair["original"], pair["candidate"]):
            assert all(own is None or own % 10 == 0 < own for row in table["counts"] for own in row)
    assert not {*original["pay"], *original["far"]} - set(range(30)) & numbers_in(detail)
    for name in ("exponential", "heavy", "outlier"):
        assert not set(original[name]) & numbers_in(result.to_dict())


def test_rare_labels_are_never_named_or_counted(device):
    original = {"who": ["common"] * 91 + ["five"] * 5 + ["SECRET"] * 4, "x": [1.0, 2] * 50}
    candidate = {"who": ["common"] * 20 + ["LEAKED"] * 10, "x": [1.0, 2] * 15}
    result = samedist.compare(original, candidate, device=device)
    assert not re.search("SECRET|LEAKED", json.dumps(result.to_dict()))
    assert result.detail["original"]["who"] == {
        "labels": ["common"],
        "pooled": "five",
        "counts": [91, 9],
    }
    assert result.detail["bands"]["who"] == {"labels": ["common and others", "five"]}


def test_no_extreme_of_the_holdout_is_told_even_in_a_subgroup(random):
    def table(spread):
        return {"site": random.choice(["a", "b"], 400), "pay": random.normal(0, spread, 400)}

    wide = table(9)
    detail = samedist.compare(table(1), wide, holdout=wide, within="site").detail
    real, made = (re.findall(r'"extreme": (\w|-)', json.dumps(t)) for t in detail["candidates"])
    assert real == ["n"] * 6 and len(made) == 6 and "n" not in made


def fitting_tables(counts, shown):
    """Every table with these totals that would be shown the same way, by brute force."""
    seen = np.array([[own or 0 for own in row] for row in shown.counts])
    half = shown.unit // 2
    free = [range(max(0, own - half), own + half) for own in seen[:-1, :-1].ravel()]
    inner = np.array(list(itertools.product(*free))).reshape(-1, *seen[:-1, :-1].shape)
    tables = np.zeros((len(inner), *counts.shape), int)
    tables[:, :-1, :-1] = inner
    tables[:, :-1, -1] = counts.sum(axis=1)[:-1] - inner.sum(axis=2)
    tables[:, -1] = counts.sum(axis=0) - tables.sum(axis=1)
    fits = (tables >= np.maximum(0, seen - half)) & (tables < seen + half)
    return tables[fits.all(axis=(1, 2))]


@pytest.mark.parametrize("shape", [(2, 2), (2, 3), (3, 3)])
def test_a_hidden_cell_cannot_be_worked_out_from_the_totals(shape, random):
    units = []
    for _ in range(150):
        counts = np.where(
            random.random(shape) < 0.4, random.integers(0, 5, shape), random.integers(5, 90, shape)
        )
        if shown := rounded_counts(counts, 10):
            units.append(shown.unit)
            if shown.unit ** counts[1:, 1:].size < 200_000:
                tables = fitting_tables(counts, shown)
                assert (np.ptp(tables, axis=0) > 0)[(counts > 0) & (counts < 5)].all()
    assert units.count(10) > 90 and max(units) > 10


def page_text(path):
    """With the packed data opened, and without Plotly."""
    page = path.read_text()
    packed = re.search(r'id="data">(.*?)<', page)[1]
    return page.partition("<script")[0] + zlib.decompress(base64.b64decode(packed)).decode()


def test_the_page_names_no_folder(folder, random):
    private = folder / "Doe, Jane" / "secret project"
    write_csv(private / "real.csv", mixed_table(random, 60))
    write_csv(private / "made" / "one.csv", mixed_table(random, 60) | {"more": range(60)})
    write_csv(private / "made" / "bad.csv", mixed_table(random, 60) | {"size": ["a/b"] * 60})
    (private / "made" / "notes.txt.bak").write_text("")
    tables = private / "real.csv", private / "made", private / "gone.csv"
    done = run("compare", *tables, "--max", 0.01, "-o", "r.html", "-o", "r.json")
    assert "secret project" in done.stderr
    for text in (page_text(folder / "r.html"), samedist.Result.load("r.json")._repr_html_()):
        assert "gone.csv" in text and "a/b" in text
        assert not re.search(f"secret|Jane|{folder.name}", text)


def test_candidates_named_by_their_paths_lose_the_folders(folder, random):
    names = ["/home/jane/runs/a/1.csv", "/home/jane/runs/b/1.csv"]
    candidates = {name: mixed_table(random, 60, 1) for name in names}
    result = samedist.power(mixed_table(random, 60), candidates, max=0, replicates=20, sizes=[20])
    result.save("r.html")
    text = page_text(folder / "r.html")
    assert "jane" not in text and "a/1.csv" in text and "b/1.csv" in text
    assert result.names == names


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/a/b c/d.csv, line 3, column 'km/h': bad", "d.csv, line 3, column 'km/h': bad"),
        ("/a/x.csv has less than /b/y.csv.", "x.csv has less than y.csv."),
        (r"C:\Users\Jane Doe\x.csv does not exist", "x.csv does not exist"),
        ("No such file: '/a/v1.2/x.csv'", "No such file: 'x.csv'"),
        ("~/data/made: left out a.txt", "made: left out a.txt"),
        ("made/x.csv: 1/2/2020 and 3 / 4", "made/x.csv: 1/2/2020 and 3 / 4"),
    ],
)
def test_only_absolute_paths_are_shortened(text, expected):
    from samedist.write.report.folders import without_folders

    assert without_folders(text) == expected
