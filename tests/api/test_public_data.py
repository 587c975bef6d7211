"""Public original and synthetic tables. They belong to others, so these skip without them."""

import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

import samedist
from samedist.core.compiled import Loop
from tests.helpers import ROOT, assert_close, run, run_json

DATA = Path(os.environ.get("SAMEDIST_TEST_DATA", ROOT.parent / "shared" / "data"))
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="SAMEDIST_TEST_DATA names no folder")
AIDS = [DATA / "aids/aids_original_data.csv", DATA / "aids", "--ignore", "pidnum"]
WBCD = [DATA / "wbcd/breast_cancer_wisconsin.csv", DATA / "wbcd/WBCD_base_100times.csv"]
WBCD += ["--ignore", "Sample_code_number", "--group-by", "iter"]
STUDENTS = [DATA / f"students/student_placements_{name}.csv" for name in ("real", "synthetic")]


@pytest.fixture(scope="module")
def expected():
    return json.loads((DATA / "expected.json").read_text())


def by_name(result):
    return {candidate["name"]: candidate for candidate in result["candidates"]}


def test_aids(expected, device):
    result = run_json("compare", *AIDS, "--device", device, "--metrics", "per_column")
    assert result["device"] == device
    assert [name.split("_")[1] for name in by_name(result)] == ["synthpop", "avatarized", "CTGAN"]
    assert_close(by_name(result), expected["aids"])


def test_aids_bootstrap_answers_in_plain_words():
    text = " ".join(run("bootstrap", *AIDS, "--replicates", 200).stdout.split())
    assert "The lead of aids_synthpop_base is real" in text
    assert "columns differ: preanti," in text.partition("aids_CTGAN_base_2: ")[2]
    assert "% of its rows are near copies" in text


@pytest.mark.parametrize("options", [[], ["--metadata", DATA / "students/metadata.json"]])
def test_students_and_the_scores_that_sdmetrics_publishes(expected, options):
    result = run_json("compare", *STUDENTS, *options, "--metrics", "per_column")
    assert_close(by_name(result), expected["students"])
    columns = result["candidates"][0]["columns"]
    ours = {
        n: 1 - (c["tv"] if c["ks_exact"] is None else c["ks_exact"]) for n, c in columns.items()
    }
    assert ours == pytest.approx(expected["sdmetrics_published"], abs=1e-12)


def test_wbcd(expected):
    result = run_json("compare", *WBCD, "--metrics", "per_column")
    assert len(result["candidates"]) == 100
    assert_close(by_name(result), expected["wbcd"])


@pytest.mark.exhaustive(sample=5)
@pytest.mark.parametrize("name", ["aids", "students", "wbcd"])
def test_relations_and_copies(name, device, folder):
    expected = json.loads((DATA / "expected_whole.json").read_text())[name]
    arguments = {"aids": AIDS, "students": STUDENTS, "wbcd": WBCD}[name]
    if name == "wbcd":  # only its first three candidates have values
        lines = arguments[1].read_text().splitlines()
        (folder / "three.csv").write_text("\n".join(lines[: 1 + 3 * 683]))
        arguments = [arguments[0], "three.csv", *arguments[2:]]
    result = run_json("compare", *arguments, "--copy-sample", "all", "--device", device)
    assert_close(by_name(result), expected)


@pytest.fixture(scope="module")
def aids():
    table = csv.read_csv(AIDS[0], parse_options=csv.ParseOptions(delimiter=";"))
    columns = {name: table[name].cast(pa.float64()).to_numpy() for name in table.column_names}
    del columns["pidnum"]
    generators = {path.stem: path for path in (DATA / "aids").glob("*_base*.csv")}
    return samedist.Reference(columns), columns, generators


def test_aids_with_columns_shuffled(aids, random):
    reference, table, generators = aids
    every = {name: random.permutation(values) for name, values in table.items()}
    candidates = {"every": every, "one": table | {"cd420": every["cd420"]}}
    result = reference.compare(candidates | generators)
    assert result.distance[0] > result.distance[2:].max()
    for gate in ({"max": 0.05}, {"fail_on_different": True}):
        failures = reference.compare(candidates, metrics="relation", **gate).gate["failures"]
        assert {failure["candidate"] for failure in failures} == {"every", "one"}
        assert all("cd420" in f["message"] for f in failures if f["candidate"] == "one")


def test_aids_copies_rank_below_synthpop_and_fail(aids, random):
    reference, table, generators = aids
    rows = len(table["age"])
    drawn, order = random.integers(0, rows, rows), random.permutation(rows)
    synthpop = csv.read_csv(generators["aids_synthpop_base"])
    copies = {
        "itself": table,
        "resample": {n: v[drawn] for n, v in table.items()},
        "noise": {n: v + random.normal(0, 0.01 * np.nanstd(v), rows) for n, v in table.items()},
        "half": {
            n: np.append(v[::2], synthpop[n].cast(pa.float64()).to_numpy()[::2])
            for n, v in table.items()
        },
        "float32": {n: table[n][order].astype(np.float32) for n in reversed(table)},
    }
    result = reference.compare(generators | copies, max=0.2)
    assert result.ranking[0] == "aids_synthpop_base"
    copying = {f["candidate"] for f in result.gate["failures"] if f["metric"] == "copied"}
    assert copying == {*copies, "aids_avatarized_base_k20_nf5", "aids_synthpop_base"}
    assert "usually help" in result.findings("aids_synthpop_base")[0]["text"]


def test_shoppers_with_cells_replaced_are_copies_and_fresh_rows_are_not():
    folder = DATA / "shoppers"
    given = [folder / "candidates", folder / "holdout.csv.gz"]
    result = samedist.compare(folder / "original.csv.gz", given, metrics="copied")
    copied = {
        name.rpartition("/")[2]: share
        for name, share in zip(result.names, result["copied"], strict=True)
    }
    assert copied["flip30"] >= 0.4 and copied["flip50"] >= 0.08
    assert not any(copied[name] for name in ("flip90", "mostly", "ctgan", "holdout"))


def test_adult_with_one_column_shuffled_is_named_and_cannot_be_cleaned(random, device):
    real = csv.read_csv(DATA / "adult" / "original.csv.gz")
    leak = real.set_column(
        real.column_names.index("fnlwgt"), "fnlwgt", [random.permutation(real["fnlwgt"])]
    )
    result = samedist.compare(real, leak, metrics="copied", device=device, copy_sample=100)
    assert result["copied"][0] > 0.98
    assert (
        "of its rows equal a rare real row in every column but fnlwgt"
        in result.findings()[0]["text"]
    )
    with pytest.raises(samedist.NotCleanableError):
        samedist.clean(real, leak, device="cpu")


def test_adult_people_with_five_transactions_each(random):
    def transactions(name, ids):
        customers = csv.read_csv(DATA / "adult" / f"{name}.csv.gz")[:2000].append_column(
            "customer_id", [ids]
        )
        table = customers.take(np.repeat(np.arange(2000), 5))
        table = table.append_column("amount", [random.lognormal(3, 1, 10_000).round(2)])
        return table.append_column("shop", [random.choice(list("abcdefgh"), 10_000)])

    ids, others = random.permutation(10**6)[:4000].reshape(2, 2000)
    candidates = [
        transactions(*how) for how in (("original", ids), ("original", others), ("fresh", others))
    ]
    result = samedist.compare(
        transactions("original", ids), candidates, fail_on_different=True, device="cpu"
    )
    assert (result["copied"][:2] > 0.7).all() and result["passed"].tolist() == [0, 0, 1]


def test_halves_of_pbcseq_by_patient_pass(random):
    table = csv.read_csv(DATA / "pbcseq" / "pbcseq.csv")
    ids, passed = table["id"].to_numpy(), []
    for _ in range(10):
        is_first = np.isin(ids, random.permutation(np.unique(ids))[:156])
        halves = table.filter(is_first), table.filter(~is_first)
        passed.append(
            samedist.compare(*halves, fail_on_different=True, device="cpu").gate["passed"]
        )
    assert sum(passed) >= 9


def test_impossible_adults_are_found_and_rank_lower(random):
    fresh = csv.read_csv(DATA / "adult/fresh.csv.gz").to_pandas()
    shuffled, husbands = fresh.copy(), fresh.copy()
    rows = random.permutation(len(fresh))[: len(fresh) // 25]
    for name in fresh:
        shuffled.loc[rows, name] = fresh[name][random.permutation(rows)].to_numpy()
    husbands.loc[fresh.index[fresh.relationship == "Husband"][:240], "sex"] = "Female"
    candidates = {"fresh": fresh, "shuffled": shuffled, "husbands": husbands}
    options = {"fail_on_different": True, "tolerance": 0.02, "device": "cpu"}
    result = samedist.compare(DATA / "adult/original.csv.gz", candidates, **options)
    assert result.ranking[0] == "fresh" and result["passed"].tolist() == [1, 0, 0]
    assert result["broken_rows"][0] == 0 and 0.03 < result["broken_rows"][1] < 0.045
    assert (
        "rows, relationship is Husband and sex is Female;" in result.findings("husbands")[0]["text"]
    )


def test_synthpop_stays_first_on_aids_and_breaks_no_rule():
    best, *others = run_json("compare", *AIDS)["candidates"]
    assert (best["name"], best["broken_rows"]) == ("aids_synthpop_base", 0)
    assert all(candidate["broken_rows"] > 0 for candidate in others)


def test_adult_subgroups_show_what_the_whole_table_hides(random):
    original, fresh = (csv.read_csv(DATA / "adult" / f"{n}.csv.gz") for n in ("original", "fresh"))
    race, sex, income = (fresh[name].to_numpy() for name in ("race", "sex", "income"))
    shuffled = income.copy()
    shuffled[sex == "Female"] = random.permutation(income[sex == "Female"])
    for within, subgroup, incomes in (
        ("race", "Black", np.where(race == "Black", "<=50K", income)),
        ("sex", "Female", shuffled),
    ):
        harmed = fresh.set_column(fresh.column_names.index("income"), "income", [incomes])
        gate = {"fail_on_different": True, "tolerance": 0.02, "device": "cpu"}
        result = samedist.compare(original, [fresh, harmed], within=within, **gate)
        assert result["passed"].tolist() == [1, 0]
        finding = result.findings(1)[0]
        assert finding["subgroups"] == [subgroup] and "income" in finding["columns"]
        assert subgroup in finding["text"] and "income" in finding["text"]


@pytest.mark.exhaustive
def test_every_risk_rises_as_more_of_adult_is_copied():
    real, holdout, fresh = (
        csv.read_csv(DATA / f"adult/{name}.csv.gz") for name in ("original", "holdout", "fresh")
    )
    candidates = [pa.concat_tables([real[:k], fresh[k:]]) for k in (0, 800, 4000, 8000)]
    result = samedist.audit(real, candidates, holdout=holdout, metrics="membership", max=1)
    assert result["passed"].tolist() == [1, 0, 0, 0]
    for name in ("membership", "singling_out", "linkability", "inference"):
        assert (np.diff(result[name]) > 0).all() and result[name][-1] >= 0.95


@pytest.mark.exhaustive(sample=1)
@pytest.mark.parametrize("command", ["compare", "bootstrap", "audit"])
def test_shoppers_get_the_same_from_compiled_loops_as_from_numpy(command, request, monkeypatch):
    folder, ran, call = DATA / "shoppers", set(), Loop.__call__
    original, holdout = folder / "original.csv.gz", folder / "holdout.csv.gz"
    candidates = sorted((folder / "candidates").iterdir())
    options = ["--replicates", 64] if command == "bootstrap" else ["--holdout", holdout]
    arguments = [command, original, *candidates[:2], *options, "--device", "cpu"]
    monkeypatch.setattr(Loop, "__call__", lambda loop, *a: ran.add(loop) or call(loop, *a))
    plain = run_json(*arguments)
    assert not ran
    request.getfixturevalue("compiled_loops")
    assert run_json(*arguments) == plain
    assert len(ran) >= 8
