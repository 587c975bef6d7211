"""Recounts, from the raw tables, each number and band that a sentence states."""

import re
from collections import Counter
from decimal import Decimal
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

import samedist
from samedist.results.findings import percent, percents
from tests.helpers import run, write_csv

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


class Tables(NamedTuple):
    ours: object
    theirs: object
    planted_copies: int = 0

    def values(self, name):
        return self.ours[name].dropna(), self.theirs[name].dropna()


def count(text):
    return 0 if text in ("no", "none", "hardly any") else int(text.replace(",", ""))


def assert_rounds_to(true, text, leeway=0.0):
    """Check a percentage or a decimal to its last digit."""
    digits = text.removesuffix("%")
    scale, half = 100 if "%" in text else 1, 0.5 / 10 ** len(digits.partition(".")[2])
    assert abs(true * scale - float(digits)) <= half + leeway * scale + 1e-9, (true, text)
    if "%" in text and not leeway:
        assert (true in (0, 1)) == (float(digits) in (0, 100)), (true, text)


_COMPARISONS = {
    r"(?:over|after) (.+)": "gt",
    r"(?:under|before) (.+)": "lt",
    r"(?:up to|at most|no later than) (.+)": "le",
    r"(?:from|at least) (.+?)(?: on)?": "ge",
    r"(.+) or (?:more|later)": "ge",
    r"(.+) or (?:less|earlier)": "le",
    r"(.+)": "eq",
}


def band(values, words, widen=0):
    """Mark the values that some words name.

    `widen` moves each end of a rounded band outward, by so many units of its last digit.
    """
    if words in ("empty", "filled in"):
        return values.isna() == (words == "empty")
    if values.dtype.kind not in "fM":
        return values.isin(words.removeprefix("among ").split(", "))
    words, widen = words.replace("about ", ""), widen * ("about" in words)
    if ends := re.fullmatch(r"(?:from |between )?(\d\S*|-\S+) (?:to|and) (\S+)", words):
        words = f"from {ends[1]} but up to {ends[2]}"
    if len(parts := re.split(r", (?=up to)| and | but ", words)) > 1:
        return np.logical_and(*(band(values, f"about {part}", widen) for part in parts))
    form, found = next((f, m) for f in _COMPARISONS if (m := re.fullmatch(f, words)))
    how, text = _COMPARISONS[form], found[1].replace(",", "")
    if values.dtype.kind == "M":
        edge = np.datetime64(text)
        unit = (edge + 1).astype("M8[D]") - edge.astype("M8[D]")
        edge = edge.astype("M8[D]") + unit // 2
    else:
        edge, unit = float(text), 10.0 ** Decimal(text).normalize().as_tuple().exponent
    if how == "eq" and widen:
        return (values - edge).abs() <= unit * widen
    return getattr(values, how)(edge + unit * (widen if how[0] == "l" else -widen))


CHECKS = {}


def checks(pattern):
    def register(check):
        CHECKS[check] = re.compile(pattern.replace("%%", r"([\d.]+%)").replace("##", r"([\d,]+)"))
        return check

    return register


@checks(r"(\w+): %% of its cells are empty, against %% in the original")
def empties(tables, name, share, usual):
    assert_rounds_to(tables.theirs[name].isna().mean(), share)
    assert_rounds_to(tables.ours[name].isna().mean(), usual)


@checks(r"(\w+): it has ## values? (below|above) all of the original's")
def wild_values(tables, name, rows, side):
    ours, theirs = tables.values(name)
    assert count(rows) == (theirs < ours.min() if side == "below" else theirs > ours.max()).sum()


@checks(r"(\w+): it has nothing like the original's (lowest|highest) ## values?")
def lost_values(tables, name, side, rows):
    ours, theirs = tables.values(name)
    assert count(rows) == (ours < theirs.min() if side == "lowest" else ours > theirs.max()).sum()


@checks(r"(\w+): %% of its values are labels that the original lacks")
def new_labels(tables, name, share):
    ours, theirs = tables.values(name)
    assert_rounds_to((~theirs.isin(ours)).mean(), share)


@checks(r"(\w+): it has a label that the original lacks, in ## rows?(?:, and other .* in ##)?")
def new_label(tables, name, rows, others):
    ours, theirs = tables.values(name)
    new = theirs[~theirs.isin(ours)].value_counts()
    assert (count(rows), count(others or "0")) == (new.max(), new.sum() - new.max())


@checks(r"(\w+): it lacks a label that the original has in ## rows?")
def lost_label(tables, name, rows):
    ours, theirs = tables.values(name)
    assert count(rows) == ours[~ours.isin(theirs)].value_counts().max()


@checks(r"(\w+): its distribution differs(?:, by up to %% of the values)?(?:; (.*))?")
def distribution(tables, name, gap, share):
    from scipy.stats import ks_2samp

    sides = (
        side.astype("int64" if side.dtype.kind == "M" else float) for side in tables.values(name)
    )
    assert gap or share
    if gap:
        assert_rounds_to(ks_2samp(*sides, method="asymp").statistic, gap)
    return share and recount(tables, f"{name}: {share}")


@checks(r"(\w+): its labels' shares differ(?:, in at least %% of the values)?(?:; (.*))?")
def labels_shares(tables, name, gap, share):
    ours, theirs = (side.value_counts(normalize=True) for side in tables.values(name))
    moved = ours.sub(theirs, fill_value=0).abs().sum() / 2
    assert share if not gap else moved / 2 < float(gap[:-1]) / 100 <= moved + 0.005
    return share and recount(tables, f"{name}: {share}")


@checks(r"(\w+): %% of its values are (not )?'(.*)', against %% in the original")
def label(tables, name, share, is_not, label, usual):
    for side, told in zip(tables.values(name), (usual, share), strict=True):
        assert_rounds_to(((side == label) != bool(is_not)).mean(), told)


@checks(r"(\w+): %% of its values are one label that is rare in .*, against %% in the original")
def rare_label(tables, name, share, usual):
    label(tables, name, share, None, RARE_LABELS[0], usual)


def _tail(tables, name, share, words, usual):
    ours, theirs = tables.values(name)
    for side, told in ((ours, usual), (theirs, share)):
        true = band(side, words).mean()
        assert_rounds_to(true, told, ("about" in words) * (0.08 * true + 3 / len(side)))


@checks(
    r"(\w+): %% of its values are ((?!.*about)[^'a-z]*(?:over|under|after|before|or) .*), "
    r"against %% in the original"
)
def tail_from_a_common_value(tables, name, share, words, usual):
    _tail(tables, name, share, words, usual)
    value = re.search(r"-?\d[\d,.-]*", words)[0]
    assert band(tables.ours[name], value).sum() >= 5


@checks(r"(\w+): %% of its values are (\w+ about .*), against %% in the original")
def tail_from_a_rounded_value(tables, name, share, words, usual):
    _tail(tables, name, share, words, usual)
    beyond = band(tables.values(name)[0], words)
    assert min(beyond.sum(), (~beyond).sum()) >= 15


@checks(r"(\w+): it has too (many|few) (low|high) values: %% are as \w+ as the original's \w+ %%")
def tail_too_far_out_to_name(tables, name, how, end, share, usual):
    ours, theirs = tables.values(name)
    assert (how == "many") == (float(share[:-1]) > float(usual[:-1]))
    size = round(float(usual[:-1]) / 100 * len(ours))
    ordered = ours.sort_values(ascending=end == "low").to_numpy()
    shares = [(theirs < v if end == "low" else theirs > v).mean() for v in ordered[size - 1 :][:3]]
    assert min(shares) * 0.94 <= float(share[:-1]) / 100 <= max(shares) * 1.06


@checks(
    r"(\w+) and (\w+) go together differently: \1 is (.*) and \2 is (.*) in (no|[\d,]+) rows?"
    r"(?: \(%%\))? here, against (?:about )?([\d,]+|hardly any)(?: \(%%\))? in the original"
    r"(?:\. A column's own distribution may explain this)?"
)
def combination(tables, first, second, down, across, rows, share, usual_rows, usual):
    def inside(side):
        def one(name, words):
            if words == "empty or new":
                return ~side[name].isin(tables.ours[name].dropna())
            if words.endswith(" and others"):
                return None
            return band(side[name], words)

        bands = one(first, down), one(second, across)
        return None if any(b is None for b in bands) else int((bands[0] & bands[1]).sum())

    assert_rounds_to(count(rows) / len(tables.theirs), share or "0%")
    assert_rounds_to(count(usual_rows) / len(tables.ours), usual or "0%")
    assert count(usual_rows) % 10 == 0
    # It must show a difference, or naming it explains nothing.
    assert abs(count(rows) / len(tables.theirs) - count(usual_rows) / len(tables.ours)) > 0.002
    if inside(tables.ours) is not None:
        # A band's ends are rounded, and so are the original's counts.
        assert abs(inside(tables.theirs) - count(rows)) <= 3 + 0.01 * count(rows)
        assert abs(inside(tables.ours) - count(usual_rows)) <= 5 + 3


def _correlations(tables, first, second, ours, theirs, rest):
    for side, told in ((tables.ours, ours), (tables.theirs, theirs)):
        both = side[[first, second]].dropna().rank()
        assert_rounds_to(both.corr().iloc[0, 1], told, 0.03)
    assert abs(float(ours) - float(theirs)) >= 0.19
    return recount(tables, f"{first} and {second} go together differently: {rest}")


@checks(
    r"(\w+) and (\w+) have a rank correlation of (\S+) here, against (\S+) in the original: (.*)"
)
def changed_correlation(tables, first, second, theirs, ours, rest):
    return _correlations(tables, first, second, ours, theirs, rest)


@checks(
    r"(\w+) and (\w+) move (.*) in the original \(rank \w+ (\S+)\), but not here \((\S+)\): (.*)"
)
def lost_correlation(tables, first, second, how, ours, theirs, rest):
    assert (how == "together") == (float(ours) > 0) and abs(float(theirs)) <= 0.1
    return _correlations(tables, first, second, ours, theirs, rest)


def _breaches(side, words, widen):
    if found := re.fullmatch(r"(\w+) below zero", words):
        return side[found[1]] < 0
    if found := re.fullmatch(r"(\w+) (?:before|below) (\w+)", words):
        return side[found[1]] < side[found[2]]
    if found := re.fullmatch(r"a fraction in (\w+)", words):
        return side[found[1]] % 1 > 0
    if found := re.fullmatch(r"(\w+) not equal to (.*)", words):
        return (side[found[1]] - side.eval(found[2].replace("−", "-"))).abs() > 0.005
    first, down, second, across = re.fullmatch(r"(\w+) (.*) with (\w+) (.*)", words).groups()
    return band(side[first], down, widen) & band(side[second], across, widen)


def _assert_breaches(side, words, told):
    least, most = (_breaches(side, words, widen).sum() for widen in (-1, 1))
    assert least <= count(told) <= most


_IN_THE_ORIGINAL = (
    r"(?:, taking each .* as the nearest real value)?; the original has (none|[\d,]+)"
    r"(?:, and fresh real rows would give [\d.]+%)?"
)


@checks(rf"## rows? ha(?:s|ve) (?!a combination)(.*?){_IN_THE_ORIGINAL}")
def rule(tables, rows, words, usual):
    _assert_breaches(tables.theirs, words, rows)
    _assert_breaches(tables.ours, words, usual)


@checks(rf"## rows have a combination of (\w+) and (\w+) .* as (.*) \(## rows?\){_IN_THE_ORIGINAL}")
def ruled_out(tables, rows, first, second, example, example_rows, usual):
    _assert_breaches(tables.theirs, example, example_rows)
    if {first, second} == {"plan", "billed"}:
        wrong = (tables.theirs["plan"] == "free") != (tables.theirs["billed"] == "no")
        assert (count(rows), usual) == (wrong.sum(), "none")


@checks(r"## rows? breaks? the rule '(.*)'; (?:so does the original, in ##|the original keeps it)")
def declared_rule(tables, rows, text, usual):
    assert count(rows) == (~tables.theirs.eval(text)).sum()
    assert count(usual or "0") == (~tables.ours.eval(text)).sum()


def _share_of_equal_rows(tables, columns):
    ours, theirs = (
        side[columns].astype(str).fillna("").agg("|".join, axis=1) for side in tables[:2]
    )
    return theirs.isin(ours).mean()


@checks(r"%% of its rows are exact copies of real rows; fresh real rows would give 0%")
def exact_copies(tables, share):
    assert_rounds_to(_share_of_equal_rows(tables, list(tables.ours)), share)


@checks(r"%% of its rows equal a real row in every column but (\w+); fresh .* give 0%")
def partial_copies(tables, share, name):
    assert_rounds_to(_share_of_equal_rows(tables, [c for c in tables.ours if c != name]), share)


@checks(r"(?:About|Another) %% of its rows are near copies, .* would give %%(?:\. Near copies .*)?")
def near_copies(tables, share, chance):
    planted = tables.planted_copies / len(tables.theirs)
    assert_rounds_to(planted + (1 - planted) * float(chance[:-1]) / 100, share, 0.05)


@checks(r"Where (\w+) is (\w+), (.*?)(?:\. \w+ differs in \d+ more subgroups?)?")
def in_a_subgroup(tables, name, value, rest):
    return recount(Tables(*(side[side[name] == value] for side in tables[:2])), rest)


def recount(tables, text):
    """Check a sentence, and list the checks that took. An unknown kind of sentence fails."""
    matches = [(check, pattern.fullmatch(text)) for check, pattern in CHECKS.items()]
    found = [(check, match) for check, match in matches if match]
    assert len(found) == 1, (text, found)
    [(check, match)] = found
    return [check, *(check(tables, *match.groups()) or [])]


FAULTS = 31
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
    findings = samedist.compare(ours, theirs, device="cpu", **options).findings()
    texts, made = [finding["text"] for finding in findings], []
    assert len(set(texts)) == len(texts)
    for text in texts:
        try:
            made += recount(Tables(ours, theirs, copies), text.removesuffix("."))
        except AssertionError as error:
            raise AssertionError(f"{text}\n{error}") from error
        assert "SECRET" not in text
        for name in ("score", "income", "weight"):
            ends = ours[name].dropna().sort_values().to_numpy()[[0, 1, 2, 3, -4, -3, -2, -1]]
            for words in re.findall(
                rf"{name}(?: is|: .* values are) (?!empty)[a-z ]*(\d[\d,.]*\d)", text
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
    assert [check.__name__ for check in CHECKS if not made[check]] == []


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
    assert "dose: it has values in 30 entities above all of the original's." in text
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
    assert finding["text"].endswith("25% of its values are over 0.1, against 10% in the original.")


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
        assert f"{column} {needed('b', column) or '-'} {needed('a', column)}" in text
    alone = " ".join(run("report", "r.json", "--show", "b").stdout.split())
    power = needed("b", "far").split()[1].strip("()")
    assert f"100 rows of b are enough to show that far differs: they do {power} of" in alone
    assert re.search(rf"far threshold \S+ \S+ \S+ power \S+ {power} ", alone)
