"""Recounts what is said of public tables, and of generators that were published with them."""

import numpy as np
import pytest

import samedist
from samedist.explain import summary
from samedist.explain.entries import entries_of
from tests.write import recount
from tests.write.recount import Tables, public, recount_result

pytestmark = recount.needs_public_data


def recounted(ours, theirs, **options):
    result = samedist.compare(ours, {"made": theirs}, device="cpu", detail=False, **options)
    return result, set(recount_result(result, Tables(ours, theirs, options.get("entity"))))


@pytest.mark.parametrize("within", [None, "gender"])
@pytest.mark.parametrize("name", ["CTGAN_base_2", "avatarized_base_k20_nf5", "synthpop_base"])
def test_aids(name, within):
    ours = public("aids/aids_original_data.csv").drop(columns="pidnum")
    theirs = public(f"aids/aids_{name}.csv")[list(ours)]
    result, made = recounted(ours, theirs, within=within)
    if name.startswith("CTGAN"):
        assert {recount.lost_zeros, recount.ruled_out, recount.combination} <= made
        assert (recount.in_a_subgroup in made) == bool(within)
        assert not any("preanti is 0 " in finding["text"] for finding in result.findings())


@pytest.mark.parametrize(
    ("name", "within"), [("ctgan", None), ("synthpop", None), ("ctgan", "Weekend")]
)
def test_shoppers(name, within):
    ours = public("shoppers/original.csv.gz")
    theirs = public(f"shoppers/candidates/{name}.csv.gz")[:5000]
    _, made = recounted(ours, theirs, within=within)
    assert len(made) > (8 if name == "ctgan" else 0)


def test_the_copies_in_wbcd_are_told_as_those_of_rare_rows():
    ours = public("wbcd/breast_cancer_wisconsin.csv").drop(columns="Sample_code_number")
    draws = public("wbcd/WBCD_base_100times.csv")
    theirs = draws[draws["iter"] == draws["iter"].min()][list(ours)]
    assert recount.copies in recounted(ours, theirs)[1]


def test_the_kinds_of_copy_add_up_to_copied():
    ours = public("adult/original.csv.gz")[:2000]
    fresh = public("adult/fresh.csv.gz")[:2000]
    holdout = public("adult/holdout.csv.gz")[:2000]
    blurred = ours.assign(fnlwgt=ours["fnlwgt"] + 3)
    near = blurred.assign(age=blurred["age"] + 1)

    def mixed(*parts):
        table = fresh.copy()
        for k, part in enumerate(parts):
            table[300 * k : 300 * (k + 1)] = part[300 * k : 300 * (k + 1)]
        return table

    candidates = {
        "fresh": fresh,
        "exact": mixed(ours),
        "partial": mixed(ours, blurred),
        "near": mixed(ours, near, near),
        "held": mixed(ours, holdout),
    }
    result = samedist.compare(ours, candidates, holdout=holdout, metrics="copied", detail=False)
    for entry in entries_of(result._record)[:-1]:
        parts = entry.copy_parts
        assert sum(part.counted for part in parts) == pytest.approx(entry.value("copied"))
        assert all(0 <= part.counted <= part.share for part in parts)
        kinds = {"fresh": 0, "exact": 1}.get(entry.name, 2)
        assert sum(part.counted > 0.05 for part in parts) == kinds


@pytest.mark.parametrize("within", [None, "race"])
def test_adult(within):
    random = np.random.default_rng(0)
    ours = public("adult/original.csv.gz")[:6000]
    theirs = public("adult/fresh.csv.gz")[:4000]
    theirs = theirs.assign(
        age=random.permutation(theirs["age"]) + 0.5,
        sex=random.permutation(theirs["sex"]),
        occupation=theirs["occupation"].mask(theirs.index < 300),
        workclass=theirs["workclass"].replace("State-gov", "Crown"),
        fnlwgt=theirs["fnlwgt"].mask(theirs.index < 80, -5),
    )
    assert len(recounted(ours, theirs, within=within)[1]) > 8


@pytest.mark.parametrize("within", [None, "trt"])
def test_pbcseq(within):
    random = np.random.default_rng(0)
    table = public("pbcseq/pbcseq.csv")
    ours, theirs = table[table["id"] % 2 == 0], table[table["id"] % 2 == 1]
    theirs = theirs.assign(
        bili=(3 * theirs["bili"] - 2).round(1),
        stage=random.permutation(theirs["stage"]),
        age=random.permutation(theirs["age"]),
        platelet=theirs["platelet"].mask(theirs["albumin"] < 3.5),
    )
    theirs = theirs[(theirs["day"] < 900) & (theirs["edema"] < 1)]
    result, made = recounted(ours, theirs, entity="id", within=within)
    assert {recount.share_of_rows, recount.wild_values, recount.lost_values, recount.rule} <= made
    assert "same id. The original has 156, in 1,010 rows." in summary.people(result._record)
