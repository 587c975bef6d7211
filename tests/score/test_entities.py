"""Tables with several rows for each person: the person is the unit."""

import json
from collections import Counter
from itertools import pairwise, permutations

import numpy as np
import pyarrow.parquet as pq
import pytest

import samedist
from devtools.copy_cases import addresses, people, rows_of
from devtools.panels import uneven, visits
from tests import plain_whole
from tests.helpers import assert_close, cells, comparable, run, write_csv

GATE = {"fail_on_different": True, "tolerance": 0.02}


def transactions(random, customers, ids):
    table = rows_of(customers | {"customer_id": ids}, np.repeat(np.arange(len(ids)), 5))
    rows = 5 * len(ids)
    spent = {"amount": random.lognormal(3, 1, rows).round(2), "items": random.poisson(3, rows)}
    return table | spent | {"shop": random.choice(list("abcdefgh"), rows)}


def test_real_customers_fail_with_their_ids_or_without_and_others_pass(random, device):
    real, (ids, new_ids) = people(random, 300), random.permutation(10**6)[:600].reshape(2, 300)
    candidates = {
        "kept": transactions(random, real, ids),
        "replaced": transactions(random, real, new_ids),
        "honest": transactions(random, people(random, 300), new_ids),
    }
    options = {"device": device, "copy_sample": 300, **GATE}
    result = samedist.compare(transactions(random, real, ids), candidates, **options)
    assert result.entity == result.to_dict()["entity"] == "customer_id"
    assert (result["copied"][:2] > 0.7).all() and result["passed"].tolist() == [0, 0, 1]
    assert result.ranking[0] == "honest" and "--categorical customer_id" in result.messages[0]
    assert [list(names) for names in result["copied_identifiers"]] == [["customer_id"], [], []]


def renamed(table, name, values=None):
    table = dict(table)
    ids = table.pop("patient_id")
    return {name: ids if values is None else values[ids]} | table


def test_how_the_entity_is_found(random):
    table, emails = visits(random, 60), addresses(random, 60, 1)

    def entity(table, **options):
        return samedist.compare(table, table, metrics="ks", **options).entity

    assert entity(table) == "patient_id" and entity(table, categorical="patient_id") is None
    assert entity(visits(random, 19)) is None and entity(visits(random, 19), entity="patient_id")
    assert entity(renamed(table, "contact", emails)) == "contact"
    assert entity(table | {"ward_id": table["patient_id"] % 50}) == "patient_id"
    assert entity(table | {"visit_id": np.arange(360)}) == "patient_id"
    for described in ({"sequence_key": "p"}, {}):
        metadata = {"columns": {"p": {"sdtype": "id"}}} | described
        assert entity(renamed(table, "p"), metadata=metadata) == "p"
    with pytest.raises(samedist.InputError, match="Did you mean 'patient_id'"):
        entity(table, entity="patient")
    with pytest.raises(samedist.InputError, match="both --entity and --ignore"):
        entity(table, entity="age", ignore="age")


def test_a_structure_that_suggests_an_entity_refuses_a_gate_and_the_advice_works(random, folder):
    for name in ("real", "fresh"):
        write_csv(f"{name}.csv", renamed(visits(random, 150), "p"))
    files = ("real.csv", "fresh.csv")
    noted = run("compare", *files, "-o", "r.json")
    assert noted.exit_code == 0 and "--entity p; if not, give --categorical p or" in noted.stderr
    for refused in (run("compare", *files, "--max", 1), run("report", "r.json", "--max", 1)):
        assert refused.exit_code == 2 and "--entity p" in refused.stderr
    assert run("compare", *files, "--entity", "p", "--fail-on-different").exit_code == 0
    for option in ("--categorical", "--numeric"):
        assert run("compare", *files, option, "p", "--max", 1, "--max", "copied=1").exit_code == 0


def test_tables_of_single_people_and_their_duplicates_are_not_ambiguous(random):
    real = people(random, 1000)
    for table in (real, rows_of(real, np.arange(3000) % 1000)):
        assert not samedist.compare(table, real, metrics="ks", max=1).messages


def test_visits_dealt_to_the_wrong_patients_differ_and_are_told(random, device):
    fresh = visits(random, 200)
    dealt = fresh | {"patient_id": random.permutation(fresh["patient_id"])}
    result = samedist.compare(visits(random, 200), [fresh, dealt], device=device, **GATE)
    assert result["passed"].tolist() == [1, 0]
    found = {f["columns"][0]: f["text"] for f in result.findings(1) if f["kind"] == "coherence"}
    assert {"height", "pressure"} <= set(found) and "noise" not in found
    assert "less alike than in the original" in found["height"]
    assert "dealt to the wrong patient_id" in found["height"]


def test_the_order_in_time_counts(random):
    def drifting(is_ordered):
        table = visits(random, 300)
        steps = np.tile(np.arange(6), (300, 1))
        steps = steps if is_ordered else random.permuted(steps, axis=1)
        return table | {"weight": steps.ravel() + 0.1 * random.normal(size=1800)}

    result = samedist.compare(drifting(True), drifting(False), metrics="coherence")
    assert cells(result)["weight"]["reason"] == "coherence"
    timeless = samedist.compare(drifting(True), drifting(False), metrics="coherence", ignore="seen")
    assert not cells(timeless)["weight"]["differs"]


@pytest.mark.parametrize("in_time", [True, False])
def test_agreement_and_design_effects_against_plain(in_time, random):
    tables = [visits(random, 60, uneven) for _ in range(2)]
    found = cells(samedist.compare(*tables, ignore=() if in_time else "seen"))["pressure"]
    original = tables[0]["pressure"].tolist()
    for table, field in zip(tables, ("original_agreement", "agreement"), strict=True):
        bands, steps = plain_whole.cells(original, table["pressure"].tolist()), Counter()
        for person in range(60):
            rows = np.flatnonzero(table["patient_id"] == person).tolist()
            for a, b in pairwise(rows) if in_time else permutations(rows, 2):
                steps[bands[a] == bands[b]] += 1 if in_time else 1 / (len(rows) - 1)
        assert found[field] == pytest.approx(steps[True] / steps.total())
    bands, effects = np.array(plain_whole.cells(original, original)), []
    for hits in (test for k in range(8) for test in (bands == k, bands <= min(k, 6))):
        sums = np.bincount(tables[0]["patient_id"], hits - hits.mean())
        effects.append((sums**2).sum() / (len(hits) * hits.var()))
    assert found["design_effect"] == pytest.approx(max(effects)) and found["n_entities"] == 60


def test_rows_for_each_entity_are_a_column_and_a_candidate_needs_entities(random):
    real, fresh = visits(random, 200), visits(random, 200)
    lacking = {name: values for name, values in fresh.items() if name != "patient_id"}
    few = visits(random, 30, 6)
    result = samedist.compare(real, [visits(random, 400, 3), lacking, few], **GATE)
    assert cells(result, "0")["rows per patient_id"]["distance"] == 1
    assert not result["passed"].any() and result["entities"].tolist() == [400, 1200, 30]
    causes = [failure["message"] for failure in result.gate["failures"]]
    assert causes[0].startswith("2: 30 entities are too few: a pass needs 100,")
    assert any("1, column 'rows per patient_id': could not be scored" in cause for cause in causes)


def test_a_run_counts_entities(random):
    real, fresh = visits(random, 100, 50), visits(random, 100, 50)
    one, many = (
        fresh | {"noise": fresh["noise"] + 99 * wild}
        for wild in (np.arange(5000) < 50, np.arange(5000) % 100 == 0)
    )
    result = samedist.compare(real, [one, many], metrics="ks")
    j = result.column_names.index("noise")
    assert result["above_original"][0, j] < 5 and result["differs"][:, j].tolist() == [0, 1]
    assert "noise: it has 51 entities with a value above" in str(result.findings(1))


def test_the_order_of_rows_changes_nothing(random):
    tables = [visits(random, 80, uneven) for _ in range(2)]
    tables[1]["seen"] = tables[1]["seen"].astype("M8[Y]").astype("M8[D]")  # so that times tie
    shuffled = [rows_of(table, random.permutation(len(table["age"]))) for table in tables]
    assert_close(
        comparable(samedist.compare(*shuffled)), comparable(samedist.compare(*tables)), 1e-9
    )


@pytest.mark.parametrize("sizes", [3, uneven])
def test_one_seed_gives_the_same_replicates_of_whole_entities(sizes, random, gpu, folder):
    tables, found = [visits(random, 60, sizes) for _ in range(2)], []
    for device in ("cpu", "gpu"):
        options = {"replicates": 32, "device": device, "save_replicates": f"{device}.parquet"}
        found.append(comparable(samedist.bootstrap(*tables, **options)))
    assert_close(*found, 1e-9)
    order = [(name, "ascending") for name in ("kind", "column", "replicate")]
    ours, theirs = (
        pq.read_table(f"{d}.parquet").sort_by(order).to_pydict() for d in ("cpu", "gpu")
    )
    assert_close(theirs, ours, 1e-9)
    if sizes == 3:  # whole entities always have as many rows, and as many steps between them
        are_steps = [name.startswith(("gap in", "step in")) for name in ours["column"]]
        assert set(zip(are_steps, ours["m"], strict=True)) == {(False, 180), (True, 120)}
    else:
        assert len(set(ours["m"])) > 10


def test_dask_gives_the_same_replicates(random):
    distributed = pytest.importorskip("distributed")
    tables = [visits(random, 60, uneven) for _ in range(2)]
    options = {
        "processes": False,
        "n_workers": 2,
        "dashboard_address": None,
        "protocol": "inproc://",
    }
    with distributed.Client(threads_per_worker=1, **options) as client:
        found = samedist.bootstrap(*tables, replicates=64, client=client)
    assert_close(comparable(found), comparable(samedist.bootstrap(*tables, replicates=64)), 1e-9)


def test_power_counts_entities(random):
    result = samedist.power(
        visits(random, 200), visits(random, 200), sizes=[50, 150], replicates=200
    )
    study = {(row["size"], row["column"]): row for row in result.study if row["metric"] == "ks"}
    assert study[50, "height"]["threshold"] > 1.8 * study[50, "noise"]["threshold"]
    assert study[150, "noise"]["power"] == {"0": None} and "50 entities" in " ".join(
        str(result).split()
    )


@pytest.mark.parametrize("options", [[], ["--categorical", "email"], ["--entity", "height"]])
def test_no_output_holds_an_address(options, random, folder):
    emails = addresses(random, 300, 1)
    for name in ("real", "fresh"):
        write_csv(f"{name}.csv", renamed(visits(random, 300), "email", emails))
    outputs = [part for suffix in ("json", "csv", "xml") for part in ("-o", f"r.{suffix}")]
    done = run("compare", "real.csv", "fresh.csv", *outputs, *options)
    texts = [done.stdout, done.stderr, *(path.read_text() for path in folder.glob("r.*"))]
    assert done.exit_code == 0 and len(texts) == 5 and "@" not in "".join(texts)


def test_a_plot_shows_nothing_of_fewer_than_five_entities(random):
    real = visits(random, 300, uneven)
    detail = json.loads(json.dumps(samedist.compare(real, visits(random, 300, uneven)).detail))
    for name in ("height", "pressure", "town"):
        shown, values = detail["original"][name], real[name]
        if name == "town":
            groups = [values == label for label in shown["labels"]]
        else:
            bins = np.searchsorted(shown["edges"], values)
            groups = [bins == k for k in np.unique(bins)]
        assert len(groups) > 1 and min(len(set(real["patient_id"][rows])) for rows in groups) >= 5


def test_a_name_that_goes_with_the_entity_is_an_identifier(random):
    names = np.array([f"name {k:x} x" for k in random.permutation(10**6)[:400]])
    real, fresh = visits(random, 200), visits(random, 200)
    candidates = [fresh | {"name": names[fresh["patient_id"] + first]} for first in (200, 0)]
    result = samedist.compare(real | {"name": names[real["patient_id"]]}, candidates)
    assert result["copied"].tolist() == [0, 1] and "name" not in result.column_names
