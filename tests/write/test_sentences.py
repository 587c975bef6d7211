"""Recounts, from the raw tables, each number and band that a sentence states."""

import re
from collections import Counter
from functools import cache

import numpy as np
import pytest

import samedist
from samedist.results.findings import percent, percents
from tests.helpers import run, write_csv
from tests.write.recount import CHECKS, Tables, assert_rounds_to, recount_result, too_few_to_fail

CITIES = ["Oslo", "Lima", "Pune", "Kyiv", "Cork", "Suva"]
# Each is in 3 of the original's rows.
RARE_LABELS = ["SECRET1", "SECRET2"]


def table(random, rows):
    import pandas as pd

    ability, start = random.normal(size=rows), random.integers(0, 900, rows)
    city = random.choice(CITIES, rows, p=[0.4, 0.25, 0.15, 0.12, 0.06, 0.02]).astype(object)
    city[:6] = RARE_LABELS * 3
    fare, tip = random.gamma(3, 9, rows).round(2), random.gamma(2, 2, rows).round(2)
    plan = random.choice(["free", "basic", "gold"], rows, p=[0.5, 0.3, 0.2])
    day = np.datetime64("2020-01-01")
    return pd.DataFrame(
        {
            "score": 50 + 10 * ability,
            "income": np.exp(10 + 0.8 * ability + 0.5 * random.normal(size=rows)),
            "visits": random.poisson(np.exp(1 + 0.4 * ability)).astype(float),
            "flag": (ability + random.normal(size=rows) > 1.4).astype(float),
            "fraud": (random.random(rows) < 0.01).astype(float),
            "weight": np.where(random.random(rows) < 0.1, np.nan, random.normal(70, 9, rows)),
            "city": city,
            "tier": np.where(ability + random.normal(size=rows) > 0.5, "high", "low"),
            "plan": plan,
            "billed": np.where(plan == "free", "no", "yes"),
            "start": day + start.astype("m8[D]"),
            "end": day + (start + random.integers(0, 200, rows)).astype("m8[D]"),
            "fare": fare,
            "tip": tip,
            "total": (fare + tip).round(2),
        }
    )


def faults(random, ours, theirs):
    """Return ways to spoil a candidate, each as its column and new values."""

    def some(share, name, values):
        return name, theirs[name].mask(random.random(len(theirs)) < share, values)

    def shuffled(name):
        return random.permutation(theirs[name].to_numpy())

    score, days = theirs["score"], np.timedelta64(1, "D")
    return [
        ("score", score + random.uniform(-6, 6)),
        ("score", 50 + (score - 50) * random.choice([0.6, 1.5])),
        ("score", 100 - score),
        ("score", score.clip(*ours["score"].quantile([0.03, 0.98]))),
        some(0.03, "score", shuffled("score")),
        some(0.02, "income", -theirs["income"]),
        some(0.03, "income", theirs["income"] * 1000),
        some(0.04, "income", ours["income"].quantile(0.9985)),
        some(0.5, "income", shuffled("income")),
        ("income", shuffled("income")),
        ("visits", theirs["visits"] + 1),
        ("start", theirs["start"].clip(upper=np.datetime64("2022-03-01"))),
        some(0.002, "fare", -500.0),
        some(0.1, "visits", theirs["visits"] + 0.25),
        some(0.2, "flag", 1.0),
        ("flag", shuffled("flag")),
        some(0.03, "fraud", 1.0),
        some(0.2, "weight", np.nan),
        ("weight", theirs["weight"].fillna(70.5)),
        ("weight", theirs["weight"].mask(score > 60)),
        ("city", theirs["city"].replace("Cork", "Oslo")),
        some(0.05, "city", "Suva"),
        ("city", some(0.2, "city", "Cork")[1].replace("Suva", "Oslo")),
        some(0.05, "city", RARE_LABELS[0]),
        some(0.02, "city", random.choice(["Rome", "Rome", "Bern"], len(theirs))),
        some(0.3, "city", "Rome"),
        ("city", theirs["city"].mask(score > 62, "Pune")),
        some(0.2, "tier", "high"),
        ("tier", shuffled("tier")),
        some(0.2, "billed", shuffled("billed")),
        some(0.05, "end", theirs["start"] - 9 * days),
        ("start", theirs["start"] - 150 * days),
        some(0.04, "total", (theirs["total"] + 1).round(2)),
    ]


def with_copies(random, ours, theirs, kind):
    import pandas as pd

    copies = ours.sample(int(len(theirs) * random.uniform(0.1, 0.4)), random_state=random)
    if kind == "partial":
        copies = copies.assign(income=copies["income"] * 1.5)
    if kind == "near":
        copies = copies.assign(income=copies["income"] * 1.001, score=copies["score"] + 0.01)
    return pd.concat([theirs[len(copies) :], copies], ignore_index=True), len(copies)


FAULTS = 33
CASES = range(2 * FAULTS)


@cache
def recounted(case):
    """Plant each fault alone, and then among others. Return the checks that were made."""
    random = np.random.default_rng([26, case])
    ours, theirs = (table(random, int(random.integers(1500, 5000))) for _ in range(2))
    planted, options = (
        faults(random, ours, theirs),
        {"rule": "visits < 11"} if case % 9 == 0 else {},
    )
    assert len(planted) == FAULTS
    for k in [*random.integers(FAULTS, size=3 * (case >= FAULTS)), case % FAULTS]:
        theirs[planted[k][0]] = planted[k][1]
    copies = 0
    if case % 10 == 7:
        theirs, copies = with_copies(random, ours, theirs, ["exact", "partial", "near"][case % 3])
    elif case >= FAULTS and case % 4 == 0:
        options["within"] = "plan"
    options["tolerance"] = 0.02 * (case % 5 == 4)
    result = samedist.compare(ours, theirs, device="cpu", **options)
    made = recount_result(result, Tables(ours, theirs, planted_copies=copies))
    texts = [finding["text"] for finding in result.findings()]
    assert len(set(texts)) == len(texts)
    for text in texts:
        assert "SECRET" not in text
        for name in ("score", "income", "weight"):
            ends = ours[name].dropna().sort_values().to_numpy()[[0, 1, 2, 3, -4, -3, -2, -1]]
            for words in re.findall(
                rf"{name}(?: is|: .* values are) (?!empty|as )[a-z ]*(\d[\d,.]*\d)", text
            ):
                assert ends[3] < float(words.replace(",", "")) < ends[4], text
    return made


@pytest.mark.exhaustive(sample=12)
@pytest.mark.parametrize("case", CASES)
def test_each_number_and_band_of_a_finding_is_true(case):
    recounted(case)


@pytest.mark.exhaustive
def test_every_kind_of_sentence_was_recounted():
    made = Counter(check for case in CASES for check in recounted(case))
    made.update(recounted_people(None))
    assert [check.__name__ for check in CHECKS if not made[check]] == []


def _people(random, count):
    """Visits, with columns that never change within a person and others that do."""
    import pandas as pd

    sizes = random.integers(1, 7, count)
    rows = table(random, int(sizes.sum()))
    who = np.repeat(random.permutation(10**6)[:count], sizes)
    fixed = table(random, count)[["score", "plan", "billed", "flag"]].loc[
        np.repeat(range(count), sizes)
    ]
    varying = rows[["visits", "weight", "tier", "fare", "tip", "total"]]
    return pd.concat([fixed.reset_index(drop=True), varying], axis=1).assign(person=who)


@cache
def recounted_people(within):
    random = np.random.default_rng(37)
    ours, theirs = _people(random, 700), _people(random, 500)
    theirs = theirs.groupby("person").head(3)
    theirs = theirs.assign(
        visits=theirs["visits"] + 1,
        score=theirs["score"] - 12,
        billed=random.permutation(theirs["billed"]),
        weight=theirs["weight"].mask(theirs["fare"] > 30),
        plan=theirs["plan"].replace("gold", "platinum"),
    )
    # The same faults in a table that is said to be real.
    holdout = theirs.assign(person=theirs["person"] + 10**6)
    result = samedist.compare(
        ours,
        {"made": theirs},
        holdout=holdout,
        entity="person",
        within=within,
        metrics="ks,relation,broken,coherence",
    )
    made = recount_result(result, Tables(ours, theirs, entity="person"))
    real = recount_result(result, Tables(ours, holdout, entity="person", is_real=True), "holdout")
    assert set(real) - {too_few_to_fail} == set(made) - {too_few_to_fail}
    return made


@pytest.mark.parametrize("within", [None, "tier"])
def test_findings_about_people_and_about_a_holdout_are_true(within):
    assert len(set(recounted_people(within))) >= 8


def test_ten_impossible_rows_are_told_as_too_few_to_fail(random):
    def prices():
        return {name: random.lognormal(3, 1, 3000) for name in ("price", *"abcdefgh")}

    ours, theirs = prices(), prices()
    theirs["price"][:10] = -500
    result = samedist.compare(ours, theirs, fail_on_different=True)
    [finding] = result.findings()
    assert result.gate["passed"] and (finding["kind"], finding["rows"]) == ("few_broken", 10)
    assert finding["text"] == (
        "10 rows have price below zero; the original has fewer than 5, if any. That is too few to "
        "fail it."
    )
    assert "10 rows have price below zero" in " ".join(str(result).split())


def test_sentences_about_entities_count_entities(random):
    import pandas as pd

    def visits(stays):
        ward = random.integers(3, size=(400, 5))
        ward = np.where(random.random(ward.shape) < stays, ward[:, :1], ward)
        return pd.DataFrame(
            {
                "patient": np.repeat([f"p{n}" for n in random.permutation(10**6)[:400]], 5),
                "day": np.datetime64("2020-01-01") + np.tile(np.arange(5), 400).astype("m8[D]"),
                "ward": np.array(list("abc"))[ward.ravel()],
                "dose": random.normal(size=2000),
            }
        )

    ours, theirs = visits(0.9), visits(0.2)
    theirs.loc[:149, "dose"] += 50
    text = " ".join(f["text"] for f in samedist.compare(ours, theirs, entity="patient").findings())
    assert "dose: it has 30 entities with a value above all of the original's." in text
    shares = re.search(r"ward: .*? less alike .*?: (\S+) agree, against (\S+%)", text).groups()
    for side, told in zip((theirs, ours), shares, strict=True):
        wards = side["ward"].to_numpy().reshape(-1, 5)
        assert_rounds_to((wards[:, 1:] == wards[:, :-1]).mean(), told)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_tail_is_named_by_a_common_value_as_it_was_written(dtype, random):
    ours, theirs = (
        np.where(np.arange(4000) < rows, 0.7, 0.1).astype(dtype) for rows in (400, 1000)
    )
    [finding] = samedist.compare(ours, theirs).findings()
    assert finding["text"].endswith(
        "25% of its values are over 0.1, against about 10% in the original."
    )


def test_a_share_never_rounds_to_all_or_none_or_below_its_part(random):
    shares = np.sort(np.concatenate([10 ** random.uniform(-7, 0, 300), [0, 1]]))
    shares = np.unique(np.concatenate([shares, 1 - shares])).tolist()
    shown = [float(percent(share)[:-1]) for share in shares]
    assert shown == sorted(shown) and shown.count(0) == shown.count(100) == 1
    for pair in random.choice(shares, (500, 2), replace=True).tolist():
        texts = percents(*pair)
        assert len(set(texts)) == len(set(pair))
        for share, text in zip(pair, texts, strict=True):
            assert_rounds_to(share, text)


def test_a_study_s_headline_and_table_agree_with_its_numbers(random, folder):
    def shifted(shift):
        return {"far": random.normal(4 * shift, size=3000), "age": random.normal(shift, size=3000)}

    names = [
        write_csv(f"{name}.csv", shifted(s)) for name, s in zip("oab", (0, 0.4, 0.15), strict=True)
    ]
    options = ["--sizes", "20,100,1000", "--replicates", 200, "--metrics", "ks", "-o", "r.json"]
    text = " ".join(run("power", *names, *options).stdout.split())
    powers = {
        (name, row["column"], row["size"]): power
        for row in samedist.Result.load("r.json").to_dict()["study"]
        for name, power in row["power"].items()
    }

    def needed(name, column):
        size = min((s for s in (20, 100, 1000) if powers[name, column, s] >= 0.8), default=None)
        return size and f"{size:,} ({int(round(100 * powers[name, column, size], 6))}%)"

    assert text.startswith(
        "To show that at least one column differs, 80% of the time, it takes 20 rows of a; "
        "100 rows of b. Other columns need more, such as 1,000 rows for age in b."
    )
    assert [needed(name, "far").split()[0] for name in "ab"] == ["20", "100"]
    for column in ("far", "age"):
        assert f"{column} {needed('b', column)} {needed('a', column)}" in text
    alone = " ".join(run("report", "r.json", "--show", "b").stdout.split())
    power = needed("b", "far").split()[1].strip("()")
    assert f"100 rows of b are enough to show that far differs: they do {power} of" in alone
    assert re.search(rf"far threshold \S+ \S+ \S+ power \S+ {power} ", alone)
