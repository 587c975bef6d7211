"""Rules that are learned: what is found, how it is judged and told, and what it gives away."""

import csv
import json
import re
from collections import Counter
from statistics import multimode
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import stats

import samedist
from devtools.decisions import TABLES
from devtools.panels import uneven, visits
from devtools.rule_cases import FAULTS, broken, lawful
from samedist.score.rules import family, real_rows
from samedist.score.rules.checking import p_values
from tests.helpers import assert_close, comparable, run, write_csv

ROWS = 2000
GATE = {"fail_on_different": True, "tolerance": 0.02}
RULES_ONLY = {"metrics": "broken", "detail": False, "device": "cpu"}
SENTENCES = {
    "swapped dates": "200 rows have discharge before admission",
    "wrong totals": "200 rows have total not equal to fare + tip + tolls",
    "wrong amounts": "200 rows have amount not equal to price × quantity",
    "female husbands": "In 60 rows, relationship is Husband and sex is Female",
    "wrong grades": "rows have a combination of education and education_num that the original",
    "wrong countries": "rows have a combination of city and country that the original rules out",
    "wrong salaries": "100 rows have a combination of placed and salary that the original rules",
    "decimals": "2,000 rows have a fraction in visits",
    "any amount": "1,800 rows have deposit not a multiple of 10",
    "negative": "60 rows have balance below zero",
    "times of day": "2,000 rows have a time of day in discharge",
}


@pytest.fixture(scope="module")
def planted():
    """The original, a candidate for each fault and a fresh one, and each fault's rows."""
    random = np.random.default_rng(1)
    original, faulty = lawful(random, ROWS), {name: broken(random, ROWS, name) for name in FAULTS}
    candidates = {name: table for name, (table, _) in faulty.items()}
    candidates["fresh"] = lawful(random, ROWS)
    return original, candidates, {name: rows for name, (_, rows) in faulty.items()}


def texts(result, kind=None):
    return [rule["rule"] for rule in result.checked_rules if kind in (None, rule["kind"])]


def learned(table, *kinds, **options):
    result = samedist.compare(table, table, **RULES_ONLY, **options)
    return [text for kind in kinds for text in texts(result, kind)]


def rule_named(result, words):
    (rule,) = (rule for rule in result.checked_rules if words in rule["rule"])
    return rule


def judged_rows(original, candidate, rule):
    """A combination judges no label, or one of a few numbers, that under 5 real rows have."""
    rows = set(range(ROWS))
    for name in rule["columns"]:
        if rule["kind"] == "combination" and original[name].dtype.kind != "f":
            counts = Counter(original[name].tolist())
            rows -= {i for i, value in enumerate(candidate[name].tolist()) if counts[value] < 5}
    return rows


def column(result, field, name, candidate=0):
    return result[field][candidate, result.column_names.index(name)]


@pytest.mark.parametrize("source", ["files", "frames"])
@pytest.mark.parametrize("place", ["cpu", pytest.param("gpu", marks=pytest.mark.emulator)])
def test_each_fault_fails_and_is_named_and_listed(source, place, planted, folder, request):
    pd, (original, candidates, rows) = pytest.importorskip("pandas"), planted
    if place == "gpu":
        request.getfixturevalue("emulator")
    if source == "files":
        original = write_csv("real.csv", original)
        candidates = [write_csv(f"made/{name}.csv", table) for name, table in candidates.items()]
    else:
        original, candidates = (
            pd.DataFrame(original),
            {k: pd.DataFrame(t) for k, t in candidates.items()},
        )
    options = {"metrics": "broken", "device": place, "save_broken": "rows.parquet", **GATE}
    result, listed = (
        samedist.compare(original, candidates, **options),
        pd.read_parquet("rows.parquet"),
    )

    assert list(listed.columns) == ["candidate", "row", "rule"] and result.device == place
    for i, name in enumerate(result.names):
        flagged = listed[listed.candidate == name]
        assert result["passed"][i] == (name == "fresh")
        assert result["broken_rows"][i] == flagged.row.nunique() / ROWS
        if name == "fresh":
            assert flagged.empty and result.rules(name).empty and not result["broken"][i].any()
            continue
        causes = [f["cause"] for f in result.gate["failures"] if f["candidate"] == name]
        assert any(SENTENCES[name] in cause for cause in causes), causes
        assert "rule" in result["reason"][i] and FAULTS[name][2] in result.rules(name).rule[0]
        judged = judged_rows(planted[0], planted[1][name], rule_named(result, FAULTS[name][2]))
        assert set(flagged.row) == set(rows[name]) & judged
        assert flagged.row.nunique() > 0.9 * len(rows[name])


def test_the_rules_are_those_of_the_table(planted):
    result = samedist.compare(planted[0], planted[1]["fresh"], **RULES_ONLY)
    assert texts(result, "sum") + texts(result, "product") + texts(result, "order") == [
        "total = fare + tip + tolls",
        "amount = price × quantity",
        "discharge is never before admission",
        "total is at least fare",
        "amount is at least price",
    ]
    assert (
        "if placed is true, salary is never empty; if placed is false, salary is never filled in"
    ) in texts(result)
    assert result.to_dict()["rules"][0] == {
        "rule": "total = fare + tip + tolls",
        "kind": "sum",
        "columns": ["total", "fare", "tip", "tolls"],
        "original_rows": 0,
        "chance": 0.0,
    }


def test_broken_is_the_largest_excess_and_broken_rows_the_union(random):
    def table(swapped, off):
        low = random.normal(size=ROWS)
        high = low + random.exponential(size=ROWS) / 50 * np.where(np.arange(ROWS) < swapped, -1, 1)
        other = random.normal(size=ROWS)
        is_off = (np.arange(ROWS) >= 100) & (np.arange(ROWS) < 100 + off)
        return {"low": low, "high": high, "other": other, "sum": high + other + 0.01 * is_off}

    result = samedist.compare(table(10, 6), table(150, 300), **RULES_ONLY)
    order, total = (150 - 10) / (ROWS - 10), (300 - 6) / (ROWS - 6)
    np.testing.assert_allclose(result["broken"], [[order, total, total, total]])
    np.testing.assert_allclose(result["distance"], result["broken"])
    assert result["broken_rows"] == 400 / ROWS
    assert result.rules().values.tolist() == [
        ["sum = high + other", 300, 5],
        ["high is at least low", 150, 10],
    ]
    assert (
        result.findings()[0]["text"]
        == "300 rows have sum not equal to high + other; the original has about 5."
    )


def test_a_rule_of_form_is_in_the_verdict_but_not_the_distance(planted):
    original, candidate = (
        {"visits": table["visits"]} for table in (planted[0], planted[1]["decimals"])
    )
    result = samedist.compare(original, candidate, **GATE)
    assert (result["broken"], result["rule_distance"], result["reason"]) == (1, 0, "rule")
    assert result.distance == samedist.compare(original, candidate, metrics="per_column").distance
    with pytest.raises(
        AssertionError, match=r"over the limit 0\.5: 2,000 rows have a fraction in visits"
    ):
        result.check(max={"visits:broken": 0.5})
    result.check(max=0.1)


def test_a_sentence_gives_the_cut_where_values_lie_between_the_real_ones(random, device):
    def table():
        level = random.integers(0, 4, 1000)
        return {"level": level * 1.0, "band": np.array(list("abcd"))[level]}

    exact = table()
    exact["band"][np.flatnonzero(exact["level"] == 0)[:50]] = "d"
    blurred = exact | {"level": exact["level"] + 0.01}
    result = samedist.compare(table(), [exact, blurred], metrics="broken", device=device)
    told = [
        next(f["text"] for f in result.findings(i) if "band" in f["text"] and f["kind"] == "rule")
        for i in (0, 1)
    ]
    assert told == [
        f"In 50 rows, band is d and level is {cut} or less; the original has fewer than 5, if any."
        for cut in (2, 2.5)
    ]


def test_a_broken_rule_hides_no_other_difference(random):
    result = samedist.compare(random.integers(0, 999, 500), random.uniform(300, 1200, 500))
    assert result["reason"] == "rule"
    assert [f["kind"] for f in result.findings()] == ["rule", "range", "range", "shape"]


def test_within_the_tolerance_it_is_told_everywhere_and_can_be_judged_anew(planted, folder):
    names = ("sex", "relationship", "fare")
    write_csv("real.csv", {name: planted[0][name] for name in names})
    write_csv("made.csv", {name: planted[1]["female husbands"][name] for name in names})
    outputs = [part for suffix in ("json", "csv", "xml", "html") for part in ("-o", f"r.{suffix}")]
    done = run(
        "compare", "real.csv", "made.csv", "--fail-on-different", "--tolerance", 0.03, *outputs
    )
    sentence = (
        "In 60 rows, relationship is Husband and sex is Female; the original has fewer than 5, "
        "if any."
    )

    assert done.exit_code == 0 and sentence in " ".join(done.stdout.split())
    assert sentence in (page := (folder / "r.html").read_text()) and '<table id="rules"' in page
    assert ">if relationship is " in page
    assert sentence in ElementTree.parse("r.xml").find("testsuite/system-out").text
    with open("r.csv", newline="") as file:
        assert [row["findings"] for row in csv.DictReader(file)] == [sentence, sentence, ""]
    again = run("report", "r.json", "--tolerance", 0.029, "--format", "json")
    anew = run(
        "compare",
        "real.csv",
        "made.csv",
        "--fail-on-different",
        "--tolerance",
        0.029,
        "--format",
        "json",
    )
    assert again.exit_code == 1 and sentence[:-1] in again.stderr
    assert json.loads(again.stdout) == json.loads(anew.stdout)


def test_the_whole_tables_p_value_sees_a_rule(planted):
    original, candidate = (
        {"x": table["deposit"]} for table in (planted[0], planted[1]["any amount"])
    )
    assert samedist.bootstrap(original, candidate, replicates=20)["p_value"] < 1e-9


@pytest.mark.parametrize("fault", FAULTS)
def test_a_rule_survives_a_few_exceptions(fault, planted, random):
    original = lawful(random, ROWS)
    FAULTS[fault][1](original, np.arange(3 if fault == "female husbands" else 8), random)
    result = samedist.compare(original, planted[1][fault], **RULES_ONLY)
    rules = result.rules()
    # Exceptions may change how a combination is named, so the rule is known by what it ties.
    found = rule_named(result, rules.rule[0])
    lawful_rule = rule_named(samedist.compare(*[planted[0]] * 2, **RULES_ONLY), FAULTS[fault][2])
    assert (found["kind"], found["columns"]) == (lawful_rule["kind"], lawful_rule["columns"])
    assert found["kind"] == "combination" or found["rule"] == lawful_rule["rule"]
    assert rules.original_rows[0] <= 10 and rules.rows[0] > 0.6 * len(planted[2][fault])


def _money(random, rows, count):
    return random.lognormal(2, 1, (count, rows)).round(2)


def _holed(random, table, share=0.15):
    return {name: np.where(random.random(len(v)) < share, np.nan, v) for name, v in table.items()}


def _sum_of(random, rows, change=lambda values: values, noise=0):
    """A sum of three, among other columns."""
    a, b, c = random.lognormal(3, 1, (3, rows))
    others = {f"x{k}": a * random.lognormal(size=rows) for k in range(noise)}
    return {k: change(v) for k, v in {"t": a + b + c, "a": a, **others, "b": b, "c": c}.items()}


def _signed(random, rows):
    a, b, c, d, e = _money(random, rows, 5)
    return {"a": a, "b": b, "c": c, "d": d, "e": e, "t": (a + b + c - d - e).round(2)}


def _nested(random, rows):
    a, b, c = _money(random, rows, 3)
    return {"t": a + b + c, "s": a + b, "a": a, "b": b, "c": c}


def _wild(random, rows):
    table = _sum_of(random, rows, noise=20)
    table["t"][:3], table["a"][3:5] = 1e15, np.inf
    return table


def _fee(random, rows):
    table = _sum_of(random, rows, noise=12)
    return table | {"t": table["t"] + 0.5, "fee": np.full(rows, 0.5)}


def _stay(random, rows):
    start, nights = (
        np.datetime64("2020-01-01") + random.integers(0, 900, rows),
        random.integers(1, 9, rows),
    )
    return {"start": start, "nights": nights, "end": start + nights}


def _counts(random, rows):
    adults, children = random.integers(1, 4, rows), random.poisson(0.7, rows)
    return {"adults": adults, "children": children, "people": adults + children}


def _by_weight(random, rows):
    weight, price = _money(random, rows, 2)
    return {"weight": weight, "price": price, "cost": (weight * price).round(2)}


ROUNDED_SUM = "t = a + b + c, rounding aside"
EQUATIONS = {
    "exact": (_sum_of, ["t = a + b + c"]),
    "each rounded": (lambda r, n: _sum_of(r, n, lambda v: v.round(1)), [ROUNDED_SUM]),
    "float32": (lambda r, n: _sum_of(r, n, np.float32), ["t = a + b + c"]),
    "six digits": (lambda r, n: _sum_of(r, n, lambda v: [f"{x:g}" for x in v]), [ROUNDED_SUM]),
    "wide": (lambda r, n: _sum_of(r, n, noise=70), ["t = a + b + c"]),
    "empty cells": (lambda r, n: _holed(r, _sum_of(r, n, noise=12)), ["t = a + b + c"]),
    "wild rows": (_wild, ["t = a + b + c"]),
    "signed": (_signed, ["a = d + e + t − b − c"]),
    "nested": (_nested, ["t = c + s", "s = a + b"]),
    "constant": (_fee, ["t = a + b + c + fee"]),
    "dates": (_stay, ["end = start + nights"]),
    "counts": (_counts, ["people = adults + children"]),
    "product": (_by_weight, ["cost = price × weight, rounding aside"]),
    "nearly": (lambda r, n: _sum_of(r, n, lambda v: v * r.normal(1, 0.001, n)), []),
}


@pytest.mark.parametrize("name", EQUATIONS)
def test_equations_are_found_and_fresh_rows_keep_them(name, random):
    make, expected = EQUATIONS[name]
    result = samedist.compare(make(random, 600), make(random, 600), **RULES_ONLY)
    assert sorted(texts(result, "sum") + texts(result, "product")) == sorted(expected)
    assert result["broken_rows"] == 0


def test_a_table_keeps_its_rules_as_float32_and_with_noise(planted):
    original = {name: v for name, v in planted[0].items() if v.dtype.kind == "f"}
    original["large"] = original["deposit"] * 1e4 + 10
    copies = [
        {name: change(values) for name, values in original.items()}
        for change in (np.float32, lambda values: values / 7 * 7)
    ]
    result = samedist.compare(original, copies, **RULES_ONLY)
    assert {"large is a multiple of 10", "total = fare + tip + tolls"} <= set(texts(result))
    assert not result["broken_rows"].any()


def test_an_order_needs_rows_in_which_it_could_fail(random):
    low = random.normal(size=500)
    is_first = np.arange(500) % 2 == 0
    assert learned({"low": low, "high": low + 99}, "order") == []
    assert (
        learned(
            {"a": np.where(is_first, low, np.nan), "b": np.where(is_first, np.nan, low)}, "order"
        )
        == []
    )
    assert learned({"a": low, "b": low}, "order", "sum") == ["a = b"]


def test_dates_are_ordered_as_instants_whatever_their_unit_and_origin(random):
    start = np.datetime64("1999-12-31T23:59:59.123") + random.integers(0, 10**11, 500)
    end = (start + random.integers(0, 2, 500) * 10**9).astype("M8[us]")
    table = {"start": start, "end": np.append(end[1:], end[0] - np.timedelta64(9999, "D"))}
    table["start"] = np.append(start[1:], np.datetime64("NaT"))
    late = table | {"start": table["start"] + np.timedelta64(50, "ms")}
    result = samedist.compare(table, [table, late], **RULES_ONLY)
    assert result.rules(0).empty
    assert result.rules(1).values.tolist() == [
        ["end is never before start", (start == end)[1:].sum(), 0]
    ]


def test_a_long_original_is_searched_in_a_sample_and_counted_whole(random, monkeypatch):
    monkeypatch.setattr(real_rows, "SAMPLE_ROWS", 1000)

    def table(rows, wrong):
        code = random.integers(0, 1500, rows)
        name = np.where(np.arange(rows) < wrong, (code + 1) % 1500, code)
        low = random.normal(size=rows)
        high = low + np.where(np.arange(rows) < wrong, -1, 1) * random.random(rows)
        return pa.table(
            {"code": code, "name": [f"n{k * 7 % 1500}" for k in name], "low": low, "high": high}
        )

    original, candidate = table(30_000, 17), table(1000, 100)
    result = samedist.compare(original, candidate, categorical="code", **RULES_ONLY)
    assert {"high is at least low": 15}.items() <= {
        r["rule"]: r["original_rows"] for r in result.checked_rules
    }.items()
    assert [rows for _, rows, _ in result.rules().values[:2]] == [100, pytest.approx(99, abs=1)]
    shuffled = original.take(random.permutation(30_000))
    assert (
        samedist.compare(shuffled, candidate, categorical="code", **RULES_ONLY).to_dict()
        == result.to_dict()
    )


def test_a_column_keeps_few_rules(random):
    table = np.cumsum(random.integers(0, 3, (400, 40)), axis=1)
    kinds = [rule["kind"] for rule in samedist.compare(table, table, **RULES_ONLY).checked_rules]
    assert 39 <= kinds.count("order") <= 4 * 40 and 39 <= kinds.count("combination") <= 4 * 40


def test_files_too_large_for_the_memory_limit_give_the_same_rows(planted, folder):
    write_csv("real.csv", planted[0])
    write_csv("made.csv", planted[1]["wrong totals"] | {"sex": planted[1]["fresh"]["sex"]})
    found = [
        samedist.compare(
            "real.csv", "made.csv", memory_limit=limit, save_broken=f"{i}.csv", **RULES_ONLY
        )
        for i, limit in enumerate([None, "300kB"])
    ]
    assert found[0].to_dict() == found[1].to_dict() and len(found[0].rules()) == 2
    assert (folder / "0.csv").read_text() == (folder / "1.csv").read_text()


def test_rules_are_learned_once_for_a_reference(random, monkeypatch):
    calls, learn = [], family.learn
    monkeypatch.setattr(family, "learn", lambda *given: calls.append(1) or learn(*given))
    original, candidate = random.lognormal(size=(2, 100, 3))
    reference = samedist.Reference(original, device="cpu")
    reference.compare([candidate, candidate.astype(np.float32)], rule="`0` > 0")
    assert reference.power(replicates=10, sizes=20).checked_rules and len(calls) == 1


def test_clean_drops_the_broken_rows(planted):
    pd, (original, candidates, rows) = pytest.importorskip("pandas"), planted
    candidate = pd.DataFrame(candidates["swapped dates"])
    assert set(samedist.clean(original, candidate).index) == set(range(ROWS)) - set(
        rows["swapped dates"]
    )


def test_no_sentence_gives_away_a_rare_label_or_an_extreme(random):
    def table(rows):
        size, person = random.lognormal(3, 1, rows), random.integers(0, 100, rows)
        return {
            "size": size,
            "weight": size * random.uniform(1, 1.2, rows),
            "email": np.array([f"SECRET{k}@example.org" for k in range(100)])[person],
            "ward": np.where(
                np.arange(rows) < 4, "SECRET", np.where(person < 50, "north", "south")
            ),
        }

    original, fresh = table(1000), table(1000)
    candidate = {name: random.permutation(values) for name, values in fresh.items()}
    seen = []
    for factor in (1, 1000):
        for name in ("size", "weight"):
            order = np.argsort(original[name])
            original[name][order[:4]] /= factor
            original[name][order[-4:]] *= factor
        result = samedist.compare(original, candidate, categorical="email", **RULES_ONLY)
        seen.append([*texts(result), *(f["text"] for f in result.findings() if "rule" in f)])
        assert "SECRET" not in json.dumps(result.to_dict())
    assert seen[0] == seen[1] and "each email has one ward, rare values aside" in seen[0]
    assert any(
        re.search(r"of them, size is (over \d+|\d+ or less) and weight", text) for text in seen[0]
    )


def test_the_test_is_close_to_fishers_and_never_much_bolder():
    broken_rows, rows = (
        np.array([[1], [3], [12], [20], [40], [25]]),
        np.array([1, 10, 100, 999, 999, 50.0]),
    )
    for chance, taken_as in ((0, 1), (4, 9)):
        found = p_values(broken_rows, rows, np.array([chance]), 1000)[:, 0]
        exact = stats.hypergeom.sf(
            broken_rows[:, 0] - 1, rows + 1000, broken_rows[:, 0] + taken_as, rows
        )
        assert (found > exact / 2).all() and (np.log(found) < 0.6 * np.log(exact)).all()


@pytest.mark.parametrize(
    "make", [TABLES["20 mixed columns, correlation 0.9"], lambda *given: (lawful(*given), ())]
)
def test_equal_populations_rarely_break_a_rule(make, random, exhaustive):
    alarms = []
    for _ in range(200 if exhaustive else 4):
        (original, labels), *others = (make(random, rows) for rows in (300, 300, 1500, 20))
        candidates = [table for table, _ in others]
        result = samedist.compare(original, candidates, categorical=labels, **RULES_ONLY)
        assert len(result.checked_rules) > 20
        alarms += list(result["broken_rows"] > 0)
    assert np.mean(alarms) <= 0.01


def test_a_column_that_never_changes_within_an_entity(random, device, folder):
    original, candidate = visits(random, 120), visits(random, 120, first_id=500)
    original["height"][:2] += 1
    heights = candidate["height"]
    heights[random.random(720) < 0.15] += 0.5
    heights[::7] = np.nan
    usual = [min(multimode(six[~np.isnan(six)].tolist())) for six in heights.reshape(-1, 6)]
    expected = np.flatnonzero(np.abs(heights - np.repeat(usual, 6)) > 0).tolist()
    options = {"metrics": "broken", "device": device, "save_broken": "rows.parquet"}
    result = samedist.compare(original, candidate, **options)

    assert texts(result, "entity") == [
        f"{name} never changes within one patient_id" for name in ("age", "height", "sex", "town")
    ]
    assert [finding["text"] for finding in result.findings() if finding["kind"] == "rule"] == [
        f"{len(expected)} rows have height unlike the rest of the same patient_id; "
        "the original has that in fewer than 5 entities, if any."
    ]
    assert parquet.read_table("rows.parquet")["row"].to_pylist() == expected
    assert result["broken_rows"] == len(expected) / 720


def test_rules_count_entities(random, exhaustive):
    """One person's many rows are no more evidence than one row."""
    original = visits(random, 100, 40)
    candidates = [visits(random, 100, 40, first_id=500) for _ in range(2)]
    candidates[0]["age"][:120], candidates[1]["age"][:1200] = -1, -1
    result = samedist.compare(original, candidates, **RULES_ONLY)
    assert result["broken_rows"].tolist() == [0, 0.3]
    pairs = (
        [visits(random, 100, uneven) for _ in range(2)] for _ in range(300 if exhaustive else 8)
    )
    assert (
        np.mean([samedist.compare(*pair, **RULES_ONLY)["broken_rows"] > 0 for pair in pairs])
        <= 0.01
    )


def _related(random, candidates, rows, columns):
    tables = random.lognormal(size=(candidates, rows, columns))
    tables[..., 1:] = tables[..., 1:] / 9 + tables[..., :1]
    tables[..., -1] = tables[..., 0] + tables[..., 1]
    return tables


def test_the_gpu_checks_in_three_launches_and_downloads_no_row(random, emulator):
    def cost(candidates, rows, columns):
        reference = samedist.Reference(_related(random, 1, 300, columns)[0], detail=False)
        stack = random.permuted(_related(random, candidates, rows, columns), axis=1)
        counts = []
        for metrics in ("broken", "ks", "broken"):
            before = [len(log) for log in (emulator.launches, emulator.uploads, emulator.downloads)]
            result = reference.compare(stack, metrics=metrics)
            traffic = sum(emulator.uploads[before[1] :]), sum(emulator.downloads[before[2] :])
            counts.append([len(emulator.launches) - before[0], *traffic])
        launches, up, down = np.subtract(counts[2], counts[1])
        assert result["broken_rows"].min() > 0.9 and up < stack.nbytes / 20
        assert down == candidates * (12 * len(result.checked_rules) + 4)
        return launches

    assert cost(1, 200, 3) == cost(6, 900, 12) == 3


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_original_on_the_gpu_gives_the_same_rules_from_a_sample(dtype, random, gpu, monkeypatch):
    monkeypatch.setattr(real_rows, "SAMPLE_ROWS", 200)
    original, candidate = _related(random, 2, 3000, 4).astype(dtype)
    original[:9, 0], original[9:99], original[99:140, 2] = -1, original[200], np.nan
    candidate, options = (
        random.permuted(candidate[:200], axis=0),
        {"rule": "`0` > 0.1", "detail": False},
    )
    expected = samedist.compare(original, candidate, metrics="broken", device="cpu", **options)
    reference = samedist.Reference(gpu.upload(original))
    (downloads := getattr(gpu, "downloads", [])).clear()
    result = reference.compare(candidate, metrics="broken", **options)
    assert_close(comparable(result), comparable(expected))
    assert {rule["kind"] for rule in result.checked_rules} >= {"declared", "sum", "combination"}
    assert sum(downloads) < original.nbytes / 2


def test_save_broken_needs_the_metric_and_writes_a_header_for_no_rows(random, folder):
    original, candidate = random.lognormal(size=(2, 100))
    with pytest.raises(samedist.InputError, match="needs broken among --metrics"):
        samedist.compare(original, candidate, metrics="per_column", save_broken="rows.csv")
    samedist.compare(original, candidate, save_broken="rows.parquet")
    assert parquet.read_table("rows.parquet").to_pydict() == {
        "candidate": [],
        "row": [],
        "rule": [],
    }
    assert "rules" not in samedist.compare(original, candidate, metrics="per_column").to_dict()
