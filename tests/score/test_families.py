"""What every family of metrics must do, and what a new one gets by being registered."""

import csv
import json
from xml.etree import ElementTree

import numpy as np
import pytest

import samedist
from samedist.count.pair_distances import OriginalPairs
from samedist.count.workspace import Needs
from samedist.results.metrics import Level
from samedist.score import catalogue
from tests.helpers import assert_close, run, write_csv
from tests.related import awkward, stacked, taken
from tests.score.trial_family import Holes

FAMILIES = [*catalogue.FAMILIES, Holes()]
LABELS = {"categorical": ["kind", "word"]}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(catalogue, "FAMILIES", FAMILIES)


# Those that fit models are slow.
@pytest.fixture(
    params=[pytest.param(f, marks=[pytest.mark.exhaustive] * bool(f.libraries)) for f in FAMILIES],
    ids=lambda family: family.name,
)
def family(request):
    for library in request.param.libraries:
        pytest.importorskip(library)
    return request.param


def grouped(table, is_alike):
    """With four rows to a person: of like values, or as they come."""
    rows = np.argsort(np.argsort(table["wild"])) if is_alike else np.arange(len(table["wild"]))
    return table | {"person_id": (rows // 4 * 37 % 107).tolist()}


@pytest.fixture
def tables(family):
    """The original, and candidates of several sizes that give every family something to find."""
    random = np.random.default_rng(5)
    original = awkward(random, 400)
    holed = awkward(random, 300) | {"size": [None, 0.5] * 150}
    candidates = {
        "fresh": awkward(random, 300),
        "unrelated": awkward(random, 420, mixing=1.0),
        "copying": stacked(taken(original, range(150)), awkward(random, 150)),
        "holed": holed,
        "short": awkward(random, 7),
    }
    if family.name == "repeated":
        candidates["repeating"] = stacked(*[candidates["fresh"]] * 2)
    if family.name != "coherence":
        return original, candidates
    return grouped(original, True), {n: grouped(t, n == "fresh") for n, t in candidates.items()}


def command(family):
    """The name of what runs the family, and the options that it needs."""
    options = {"metrics": family.name, **LABELS}
    if Needs.HOLDOUT not in family.needs:
        return "compare", options
    holdout = awkward(np.random.default_rng(6), 150)
    return "audit", options | {"holdout": holdout, "target": "size", "attacks": 100}


def result_of(family, original, candidates, **given):
    name, options = command(family)
    return getattr(samedist, name)(original, candidates, **{"device": "cpu", **options, **given})


def scored(family, original, candidates, **options):
    """By candidate: its findings, and all that the family declares."""
    found = {}
    for entry in result_of(family, original, candidates, **options).to_dict()["candidates"]:
        found[entry["name"]] = {"findings": sorted(f["text"] for f in entry["findings"])}
        for metric in family.metrics:
            for name in (field.name for field in metric.fields):
                by_column = {column: cell.get(name) for column, cell in entry["columns"].items()}
                found[entry["name"]][name] = (
                    entry[name] if metric.level is Level.TABLE else by_column
                )
    return found


def test_it_finds_something_and_keeps_to_its_range(family, tables):
    result, metric = result_of(family, *tables), family.metrics[0]
    least, most = min(0, metric.worst), max(metric.best, metric.worst)
    assert least <= np.nanmin(result[metric.name]) < np.nanmax(result[metric.name]) <= most
    assert any(f["metric"] == metric.name for name in result.names for f in result.findings(name))


def test_alone_equals_batched(family, tables):
    original, candidates = tables
    together = scored(family, original, candidates)
    for name, table in candidates.items():
        assert_close(scored(family, original, {name: table})[name], together[name])


def test_the_order_of_candidates_rows_and_their_columns_changes_nothing(family, tables, random):
    def reordered(table):
        return taken(table, random.permutation(len(table["size"])))

    original, candidates = tables
    others = {name: dict(reversed(reordered(candidates[name]).items())) for name in candidates}
    found = scored(family, reordered(original), dict(reversed(others.items())))
    assert_close(found, scored(family, *tables))


def test_a_tiny_memory_limit_changes_nothing(family, tables):
    assert_close(scored(family, *tables, memory_limit="40kB"), scored(family, *tables))


def test_every_backend_agrees(family, tables, gpu):
    assert_close(scored(family, *tables, device="gpu"), scored(family, *tables))


def test_dask_agrees(family, tables):
    distributed = pytest.importorskip("distributed")
    options = {
        "processes": False,
        "n_workers": 2,
        "dashboard_address": None,
        "protocol": "inproc://",
    }
    with distributed.Client(threads_per_worker=1, **options) as client:
        assert_close(scored(family, *tables, client=client), scored(family, *tables))


def test_it_is_fitted_once(family, tables, monkeypatch):
    # Relations are scored from counts alone, of which the original's are kept.
    owner, fitting = (
        (OriginalPairs, "__init__") if family.name == "relation" else (type(family), "fit")
    )
    fits, fit = [], getattr(owner, fitting)
    monkeypatch.setattr(owner, fitting, lambda *given: fits.append(1) or fit(*given))
    name, options = command(family)
    reference = samedist.Reference(tables[0], device="cpu", **options)
    first, second = (getattr(reference, name)(tables[1]).to_dict() for _ in range(2))
    # What is fitted to a holdout lasts for one run.
    assert len(fits) == (2 if name == "audit" else 1) and first == second


def test_a_limit_is_judged_and_a_saved_result_keeps_it_all(family, tables, folder):
    result, name = result_of(family, *tables), family.name
    result.save("r.json")
    loaded = samedist.Result.load("r.json")
    assert loaded.to_dict() == result.to_dict()
    with pytest.raises(AssertionError, match=f"{name} .* is (over|under) the limit"):
        if family.metrics[0].higher_is_better:
            loaded.check(min={name: np.nanmax(result[name])})
        else:
            loaded.check(max={name: 0.9 * np.nanmax(result[name])})


def test_a_new_metric_ranks_gates_and_is_in_every_output(random, folder):
    table = {name: random.normal(size=200) for name in "abc"}
    write_csv("real.csv", table)
    write_csv("whole.csv", {name: random.normal(size=200) for name in "abc"})
    write_csv(
        "holed.csv", {name: random.normal(size=200) for name in "ab"} | {"c": [None, 0.1] * 100}
    )
    outputs = [part for suffix in ("json", "csv", "xml", "html") for part in ("-o", f"r.{suffix}")]
    gate = ("--rank-by", "holes", "--max", "holes=0.1")
    done = run("compare", "real.csv", "holed.csv", "whole.csv", *gate, *outputs)
    sentence = "100 rows have an empty cell."

    assert done.exit_code == 1 and "holed: holes 0.5 is over the limit 0.1" in done.stderr
    assert "holes" in done.stdout and "0.5000" in done.stdout and sentence in done.stdout
    first, second = json.loads((folder / "r.json").read_text())["candidates"]
    assert (first["name"], first["passed"], first["holes"]) == ("whole", True, 0)
    assert (second["score"], second["holed_rows"], second["passed"]) == (0.5, 100, False)
    assert second["findings"][0]["text"] == sentence
    with open("r.csv", newline="") as file:
        last = list(csv.DictReader(file))[-1]
    assert (last["holes"], last["holed_rows"]) == ("0.5", "100") and sentence in last["findings"]
    cases = ElementTree.parse("r.xml").findall(".//testcase[@name='(holes)']")
    assert [case.find("failure") is not None for case in cases] == [False, True]
    assert cases[0].find("skipped") is None
    page = (folder / "r.html").read_text()
    assert '<table id="holes"' in page and "Rows with holes" in page and sentence in page


def test_a_limit_that_could_not_be_judged_is_never_green(random, folder):
    """No metric of whole rows applies to a single column, and a null value meets no limit."""
    write_csv("real.csv", {"x": (values := random.normal(size=200))})
    write_csv("copy.csv", {"x": values})
    done = run("compare", "real.csv", "copy.csv", "--max", "copied=0", "-o", "r.xml")
    assert done.exit_code == 1 and "copied could not be measured" in done.stderr
    root = ElementTree.parse("r.xml").getroot()
    assert root.find(".//testcase[@name='(copied)']/failure") is not None
    assert root.find(".//testcase[@name='x']/skipped") is not None and "skipped" not in root.attrib
    assert run("compare", "real.csv", "copy.csv", "--max", "copied=1").exit_code == 0

    assert run("compare", "real.csv", "copy.csv", "--max", 0.1, "-o", "r.xml").exit_code == 0
    assert ElementTree.parse("r.xml").find(".//testcase[@name='(copied)']/skipped") is not None


def test_a_verbatim_copy_of_two_columns_does_not_pass(random):
    table = random.normal(size=(500, 2))
    with pytest.raises(AssertionError, match="copied"):
        samedist.compare(table, table).check(max={"copied": 0})
