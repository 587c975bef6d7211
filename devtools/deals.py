"""Deals one population into an original, a holdout and fresh rows, which copy neither."""

import os
from functools import cache, partial
from pathlib import Path

import numpy as np
from pyarrow import csv

import samedist
from devtools.copy_cases import INNOCENTS, people, rows_of
from devtools.decisions import related
from devtools.panels import visits


def answers(random, rows, questions=6, choices=7):
    """So few distinct rows are possible that many fresh ones equal a real one."""
    return {f"q{k}": random.integers(0, choices, rows) for k in range(questions)}


def related_answers(random, rows):
    mood = 1.5 * random.normal(size=rows)
    return {f"q{k}": (mood + random.normal(size=rows)).round().clip(-3, 3) for k in range(8)}


def related_flags(random, rows):
    return {f"q{k}": values > 0.5 for k, values in enumerate(related(random, rows, 12, 0.3).T)}


def names(random, rows):
    """Fresh rows bring labels that the original lacks."""
    return answers(random, rows, 3, 4) | {
        "name": np.char.add("n", random.zipf(1.3, rows).astype(str))
    }


def sparse_days(random, days=2000, filled=0.04):
    amounts = random.lognormal(5, 1, (20, days)).round(2) * (random.random((20, days)) < filled)
    dates = np.datetime64("2015-01-01") + np.arange(days).astype("m8[D]")
    return {f"x{k}": values for k, values in enumerate(amounts)} | {"day": dates}


def patients(random, count, first=0):
    """Each has answers of their own on every visit, so that one match brings several."""
    who = np.repeat(np.arange(count), sizes := random.integers(2, 12, count))
    visit = np.arange(len(who)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return rows_of(answers(random, count, 4), who) | {"visit": visit, "patient_id": first + who}


def dealt(random, table, held_out, entity=None):
    """Split a table's rows, or its entities, into an original and a holdout."""
    rows = len(next(iter(table.values())))
    owners = np.unique(table[entity], return_inverse=True)[1] if entity else np.arange(rows)
    count = owners.max() + 1
    is_held = (random.permutation(count) < held_out * count)[owners]
    return rows_of(table, ~is_held), rows_of(table, is_held)


def _drawn(draw, rows):
    return lambda random: (draw(random, rows), draw(random, rows), None)


def _joined(random):
    real = people(random, 500)
    repeated = rows_of(real, np.repeat(np.arange(500), random.integers(5, 12, 500)))
    return repeated, people(random, 2000), "income"  # which stands in for the person


# Each gives all the real rows, fresh ones, and the column by which the real ones are split.
SIMULATED = {
    "people": _drawn(people, 2000),
    "6 answers of 7 choices": _drawn(answers, 6000),
    "8 related answers": _drawn(related_answers, 3000),
    "12 flags": _drawn(partial(answers, questions=12, choices=2), 2000),
    "12 related flags": _drawn(related_flags, 1000),
    "many rare labels": _drawn(names, 4000),
    "sparse amounts by day": _drawn(sparse_days, 2000),
    "a daily series": lambda random: (*INNOCENTS["a daily series"](random), None),
    "a panel": lambda random: (*INNOCENTS["a day × store × product panel"](random), None),
    "people repeated by a join": _joined,
    "patients with measurements": lambda random: (
        visits(random, 500),
        visits(random, 500, first_id=10_000),
        "patient_id",
    ),
    "patients with 4 answers": lambda random: (
        patients(random, 600),
        patients(random, 600, 10_000),
        "patient_id",
    ),
}

# Each has its file, and the column that names an entity.
PUBLIC = {
    "Adult": ("adult/original.csv.gz", None),
    "shoppers": ("shoppers/original.csv.gz", None),
    "ACTG 175": ("aids/aids_original_data.csv", None),
    "breast cancer": ("wbcd/breast_cancer_wisconsin.csv", None),
    "pbcseq, by patient": ("pbcseq/pbcseq.csv", "id"),
}


@cache
def _public(name):
    path = Path(os.environ["SAMEDIST_TEST_DATA"], PUBLIC[name][0])
    separator = ";" if name == "ACTG 175" else ","
    table = csv.read_csv(path, parse_options=csv.ParseOptions(delimiter=separator))
    keys = ("", "rownames", "pidnum", "Sample_code_number")
    return {k: table[k].to_numpy() for k in table.column_names if k not in keys}


def trial(name, held_out, seed):
    """Return `copied` for fresh rows. Of a public table, they are a third of it."""
    random = np.random.default_rng(seed)
    if name in PUBLIC:
        entity = PUBLIC[name][1]
        real, fresh = dealt(random, _public(name), 1 / 3, entity)
    else:
        real, fresh, entity = SIMULATED[name](random)
    original, holdout = dealt(random, real, held_out, entity)
    options = {"entity": entity} if entity and entity.endswith("id") else {}
    options |= {"holdout": holdout} if held_out else {}
    result = samedist.compare(original, fresh, metrics="copied", detail=False, **options)
    return float(result["copied"][0])
