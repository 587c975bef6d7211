"""Saved results, their tabular forms, and the detail block."""

import csv
import json
import os

import numpy as np
import pyarrow.parquet as pq
import pytest

import samedist
from samedist.results.record import FORMAT_VERSION
from samedist.write import writers
from tests.helpers import FIXTURES, SHAPES, assert_close, column, mixed_table, run, write_csv

RELEASED = sorted(FIXTURES.glob("result_v*.json"))


@pytest.fixture
def result(random):
    return samedist.compare(
        mixed_table(random, 200), [mixed_table(random, 90, shift) for shift in (1, 0)]
    )


def without_retold_words(saved):
    """A finding with a `p` is told anew from its column's fields, in today's words and rounding."""
    for table in (*saved["candidates"], saved.get("holdout") or {}):
        for finding in (finding for finding in table.get("findings") or () if "p" in finding):
            del finding["text"], finding["amounts"]
    return saved


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_every_released_version_opens_whole(path, folder):
    opened, saved = samedist.Result.load(path).to_dict(), json.loads(path.read_text())
    expected = without_retold_words(saved) | {"format_version": FORMAT_VERSION}
    assert_close(opened, expected, tolerance=0)
    (folder / "again.json").write_text(json.dumps(opened))
    assert samedist.Result.load("again.json").to_dict() == opened
    outputs = [f"out{suffix}" for suffix in writers.SUFFIXES]
    done = run("report", path, *(part for name in outputs for part in ("-o", name)))
    assert "against" in done.stdout and all(map(os.path.getsize, outputs))


def test_an_older_result_gains_findings_and_typed_failures():
    result = samedist.Result.load(FIXTURES / "result_v2_compare.json")
    assert [finding["kind"] for finding in result.findings("copier")] == [
        "near_copies",
        "identifiers",
    ]
    kinds = {failure["kind"] for failure in result.gate["failures"]}
    assert kinds == {"over_limit", "differs", "unscored", "unreadable"}


def test_there_is_a_fixture_for_the_current_version(result):
    assert FIXTURES / f"result_v{result.to_dict()['format_version']}_bootstrap.json" in RELEASED


@pytest.mark.exhaustive(sample=6)
@pytest.mark.parametrize("command", ["compare", "bootstrap", "power"])
@pytest.mark.parametrize("rows", [1, 3, 12, 200])
def test_whatever_is_saved_opens_again(command, rows, random, folder):
    original, holdout, whole = ({s: column(random, s, rows, 0.1) for s in SHAPES} for _ in range(3))
    candidates = {
        "a/whole": whole,
        "a/copy": original,
        "one row": {name: values[:1] for name, values in whole.items()},
        "lacking": {"normal": whole["normal"], "dice": np.full(rows, np.nan)},
    }
    options = {} if command == "compare" else {"replicates": 20}
    saved = getattr(samedist, command)(
        original, candidates, holdout=holdout, max=0.1, fail_on_different=True, **options
    )
    saved.save("r.json")
    assert samedist.Result.load("r.json").to_dict() == saved.to_dict()
    assert run("report", "r.json", "-o", "r.html").exit_code == 1


@pytest.mark.parametrize("command", ["compare", "bootstrap", "power"])
@pytest.mark.parametrize("finished", [0, 2])
def test_a_run_that_was_stopped_opens_again(command, finished, random, folder):
    def stop(done, total):
        if done > finished:
            raise KeyboardInterrupt

    original, *candidates = (mixed_table(random, 120) for _ in range(5))
    options = {} if command == "compare" else {"replicates": 20}
    with pytest.raises(samedist.Interrupted) as stopped:
        getattr(samedist, command)(original, candidates, max=1, progress=stop, **options)
    stopped.value.result.save("r.json")
    assert run("report", "r.json", "-o", "r.html").exit_code == 1
    assert "INCOMPLETE" in (folder / "r.html").read_text()
    assert len(stopped.value.result.leaderboard()) == len(stopped.value.result.names)


def test_an_original_with_no_finite_tree_opens_again(random, folder):
    original = np.append(random.normal(size=90), [np.inf] * 10)
    saved = samedist.compare(original, random.normal(size=100))
    assert saved.detail["original"]["0"]["tree"] is None
    saved.save("r.json")
    assert samedist.Result.load("r.json").detail == saved.detail


def test_a_limit_that_format_1_ignored_does_not_stop_the_report(folder):
    saved = json.loads((FIXTURES / "result_v1_compare.json").read_text())
    saved["gate"] = {"max": ["label:ks_exact=0.1"], "fail_on_different": False}
    saved["gate"] |= {"passed": True, "failures": []}
    saved["candidates"] = [own | {"passed": True} for own in saved["candidates"] if own["rows"]]
    (folder / "r.json").write_text(json.dumps(saved))
    assert "the gate" in samedist.Result.load("r.json")._repr_html_()


def test_a_report_shows_and_gates_what_the_run_showed(result, folder):
    result.save("r.json")
    assert run("report", "r.json").stdout.split() == str(result).split()
    assert run("report", "r.json", "--max", 0.3).exit_code == 1
    assert "detail" not in json.loads(
        run("report", "r.json", "--no-detail", "--format", "json").stdout
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": FORMAT_VERSION + 1}, "Upgrade samedist"),
        ({"format_version": None}, "not a samedist result"),
        ({"candidates": [{}]}, "damaged"),
        ({"columns": 3}, "damaged"),
        ({"original": {}}, "damaged"),
        ({"detail": {"original": {"size": {"counts": [1]}}, "candidates": []}}, "damaged"),
    ],
)
def test_a_newer_or_damaged_result_is_refused(change, message, result, folder):
    (folder / "r.json").write_text(json.dumps(result.to_dict() | change))
    done = run("report", "r.json")
    assert done.exit_code == 2 and message in done.stderr


def test_tables_hold_a_row_for_each_candidate_and_column(result, folder):
    for name in ("r.csv", "r.parquet"):
        result.save(name)
    rows = pq.read_table("r.parquet").to_pylist()
    expected = [
        (c, name, found)
        for c in result.to_dict()["candidates"]
        for name, found in c["columns"].items()
    ]
    for row, (candidate, name, found) in zip(rows, expected, strict=True):
        assert found.items() <= row.items()
        assert (row["candidate"], row["column"], row["rank"]) == (
            candidate["name"],
            name,
            candidate["rank"],
        )
        assert row["candidate_distance"] == candidate["distance"]
    with open("r.csv", newline="") as file:
        assert [float(row["ks"]) for row in csv.DictReader(file)] == [row["ks"] for row in rows]
    assert result.to_pandas().shape == (len(rows), len(rows[0]))


def test_a_failed_write_leaves_the_old_file(result, folder, monkeypatch):
    def fail_halfway(result, form, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (folder / "r.json").write_text("old")
    monkeypatch.setattr(writers, "write", fail_halfway)
    with pytest.raises(samedist.InputError, match="No space left"):
        result.save("r.json")
    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [("r.json", "old")]


def test_save_will_not_overwrite_an_input(folder):
    with pytest.raises(samedist.InputError, match="one of the inputs"):
        samedist.compare(write_csv("a.csv", {"x": [1]}), {"x": [1]}).save("./a.csv")


def test_a_result_records_its_version_and_may_have_no_detail(result):
    assert result.version == result.to_dict()["version"] == samedist.__version__
    assert "detail" not in samedist.compare([1, 2], [1, 2], detail=False).to_dict()


def test_a_tiny_original_has_no_detail():
    assert samedist.compare([1.5, 2, 3, 4], [1.5, 2, 3, 4]).detail["original"] == {}


@pytest.mark.parametrize("limit", [None, "100kB"])
def test_detail_is_kept_for_the_best_and_the_worst(limit, random):
    result = samedist.compare(
        random.normal(size=99), random.normal(size=(300, 50)), memory_limit=limit
    )
    by_score = sorted(result.names, key=lambda name: (result.distance[int(name)], name))
    assert [entry["name"] for entry in result.detail["candidates"]] == by_score[:15] + by_score[-5:]
