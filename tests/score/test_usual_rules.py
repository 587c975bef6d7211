"""Totals, due days and steps: the rules that people declare most often are learned."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import samedist
from devtools.panels import visits
from devtools.rule_cases import budgeted, letters, one_hot, shares
from samedist.score.rules import real_rows
from tests.helpers import run, write_csv

ROWS = 1000
RULES_ONLY = {"metrics": "broken", "detail": False, "device": "cpu"}


def learned(table, kind, **options):
    result = samedist.compare(table, table, **RULES_ONLY, **options)
    return [rule for rule in result.checked_rules if rule["kind"] == kind]


def names(table, kind, **options):
    return [rule["rule"] for rule in learned(table, kind, **options)]


def totals_of(result):
    """The columns and the total of each rule that has a number on its right."""
    found = ((re.search(r" = (-?[\d.]+)$", r["rule"]), r["columns"]) for r in result.checked_rules)
    return sorted((sorted(columns), total[1]) for total, columns in found if total)


def changed(table, change):
    return {name: change(values) for name, values in table.items()}


def group(random, count=5, name="is"):
    return one_hot(name, random.integers(0, count, ROWS), count)


def beside_noise(random, table):
    first = next(iter(table.values()))
    return table | {
        f"x{k}": first * k + 10.0 ** (k - 4) * random.normal(size=ROWS) for k in range(9)
    }


def dirty(random, table):
    name = next(iter(table))
    return table | {name: np.where(np.arange(ROWS) < 5, [1e12] * ROWS, table[name])}


def holed(random, table):
    return changed(table, lambda values: np.where(random.random(ROWS) < 0.08, np.nan, values))


def partly_empty(random, table):
    is_empty = random.random(ROWS) < 0.4
    return changed(table, lambda values: np.where(is_empty, np.nan, values))


def with_its_number(random, table):
    return table | {"number": np.argmax(list(table.values()), axis=0)}


def with_other_flags(random, table):
    """One flag lies within two members, and one is unrelated."""
    first, second, *_ = table.values()
    coins = random.integers(0, 2, (2, ROWS))
    return table | {"within": (first + second) * coins[0], "coin": coins[1]}


def with_other_sums(random, table):
    first, second, *_ = table.values()
    return table | {"twice": 2 * first, "gap": first - second}


def as_it_is(random, table):
    return table


def each(change):
    return lambda random, table: changed(table, change)


def centred(random):
    scores = random.normal(size=(3, ROWS))
    return dict(zip("abc", scores - scores.mean(axis=0), strict=True))


def hours(random):
    return dict(zip("abcd", random.multinomial(24, [0.4, 0.3, 0.2, 0.1], ROWS).T, strict=True))


# The columns that add up, what else befalls the table, and their total.
TOTALS = {
    "one-hot": (group, beside_noise, "1"),
    "two flags": (lambda r: group(r, 2), as_it_is, "1"),
    "forty flags": (lambda r: group(r, 40), as_it_is, "1"),
    "true and false": (group, each(lambda v: v.astype(bool)), "1"),
    "flags with holes": (group, holed, "1"),
    "flags and their number": (lambda r: group(r, 12), with_its_number, "1"),
    "flags among flags": (group, with_other_flags, "1"),
    "shares": (lambda r: shares(r, ROWS, 4), beside_noise, "100"),
    "twenty shares": (lambda r: shares(r, ROWS, 20), as_it_is, "100"),
    "fractions as float32": (lambda r: shares(r, ROWS, 6, 1), each(np.float32), "1"),
    "six digits": (lambda r: shares(r, ROWS, 6), each(lambda v: [f"{x:g}" for x in v]), "100"),
    "each rounded": (lambda r: shares(r, ROWS, 12), each(lambda v: v.round(1)), "100"),
    "whole percents": (lambda r: shares(r, ROWS, 6), each(np.round), "100"),
    "wild rows": (lambda r: shares(r, ROWS, 6), dirty, "100"),
    "shares with holes": (lambda r: shares(r, ROWS, 6), holed, "100"),
    "rows with no shares": (lambda r: shares(r, ROWS, 12), partly_empty, "100"),
    "shares in other sums": (lambda r: shares(r, ROWS, 6), with_other_sums, "100"),
    "an odd total": (lambda r: shares(r, ROWS, 3, 1234.56), as_it_is, "1234.56"),
    "hours of a day": (hours, as_it_is, "24"),
    "centred scores": (centred, as_it_is, "0"),
}


@pytest.mark.parametrize("name", TOTALS)
def test_a_total_is_found_whole_and_fresh_rows_keep_it(name, random):
    make, befall, total = TOTALS[name]
    members = make(random)
    result = samedist.compare(befall(random, members), befall(random, make(random)), **RULES_ONLY)
    assert totals_of(result) == [(sorted(members), total)]
    assert result["broken_rows"] == 0


def test_columns_that_only_nearly_add_up_have_no_total(random):
    noisy = changed(shares(random, ROWS, 4), lambda v: v + random.normal(0, 0.1, ROWS))
    without_first = dict(list(group(random).items())[1:])
    assert names(noisy | without_first, "sum") == []


def test_related_groups_are_kept_apart_in_any_order_of_columns(random):
    codes = random.integers(0, 6, ROWS)
    linked = np.where(random.random(ROWS) < 0.8, codes % 3, random.integers(0, 3, ROWS))
    groups = [one_hot("a", codes, 6), one_hot("b", linked, 3), group(random, 9, "c")]
    table = groups[0] | groups[1] | groups[2]
    for order in (list(table), random.permutation(list(table)).tolist()):
        shuffled = {name: table[name] for name in order}
        result = samedist.compare(shuffled, shuffled, **RULES_ONLY)
        assert totals_of(result) == [(list(columns), "1") for columns in groups]
    assert "c00 + c01 + … + c08 (9 columns) = 1" in names(table, "sum")


def test_a_flag_that_two_groups_have_alike_goes_with_its_own_name(random):
    job = random.integers(0, 4, ROWS)
    employer = np.where(job == 0, 0, random.integers(1, 4, ROWS))
    groups = [one_hot("employer_", employer, 4), one_hot("job_", job, 4)]
    result = samedist.compare(*[groups[0] | groups[1]] * 2, **RULES_ONLY)
    assert totals_of(result) == [(list(columns), "1") for columns in groups]


def test_regions_and_their_countries_are_two_groups(random):
    country = random.integers(0, 12, ROWS)
    table = one_hot("country", country, 12) | one_hot("region", country // 4, 3)
    table = changed(table, lambda values: values.astype(bool))
    found = totals_of(samedist.compare(table, table, **RULES_ONLY))
    assert found == [(list(table)[:12], "1"), (list(table)[12:], "1")]


def test_a_label_too_rare_for_the_sample_is_still_in_its_group(random, monkeypatch, device):
    monkeypatch.setattr(real_rows, "SAMPLE_ROWS", 300)
    codes = np.append(random.integers(0, 4, 5994), [4, 4, 5, 5, 6, 6])
    table = one_hot("is", codes, 7) | {"other": (np.arange(6000) == 9).astype(int)}
    candidate = table | {"is00": np.zeros(6000, int)}
    result = samedist.compare(table, candidate, **RULES_ONLY | {"device": device})
    (rule,) = (rule for rule in result.checked_rules if rule["kind"] == "sum")
    assert rule["columns"] == list(table)[:7]
    assert result["broken_rows"] == np.mean(codes == 0)


def test_an_original_on_the_gpu_gives_the_same_group(random, monkeypatch, gpu):
    monkeypatch.setattr(real_rows, "SAMPLE_ROWS", 100)
    table = np.eye(6)[np.append(random.integers(0, 4, 1997), [4, 5, 5])]
    result = samedist.compare(gpu.upload(table), table[:50], metrics="broken", detail=False)
    assert totals_of(result) == [(list("012345"), "1")]


def test_labels_that_the_original_never_drew_are_chance(random):
    original, fresh = (one_hot("is", random.integers(0, 100, n), 100) for n in (130, 3000))
    result = samedist.compare(original, fresh, **RULES_ONLY)
    (rule,) = (rule for rule in result.checked_rules if rule["kind"] == "sum")
    drawn_once = sum(values.sum() == 1 for values in original.values())
    assert 130 * rule["chance"] == pytest.approx(drawn_once, abs=2.5)  # counts are rounded
    assert result["broken_rows"] == 0


def test_one_persons_total_is_not_told(random):
    table = visits(random, 40, 60)
    first = np.where(table["patient_id"] == table["patient_id"][0], random.random(2400), np.nan)
    table |= {"paid": 7431 * first, "owed": 7431 * (1 - first)}
    assert names(table, "sum", entity="patient_id") == []


def test_a_timestamp_may_be_on_its_due_day_but_not_after_it(random):
    late = letters(random, ROWS, late=100)
    late["sent"] = late["sent"].astype("M8[ms]")
    late["sent"][:2] = late["due"][:2] + np.timedelta64(1, "D")
    late["sent"][100:110] = late["due"][100:110] + np.timedelta64(86_399_999, "ms")
    result = samedist.compare(letters(random, ROWS), [late, letters(random, ROWS)], **RULES_ONLY)
    assert result.rules(0).values.tolist() == [["sent is never after the day of due", 100, 0]]
    assert result.rules(1).empty


def test_a_timestamp_that_is_never_on_the_day_is_held_to_the_instant(random):
    table = letters(random, ROWS)
    table["sent"] -= np.timedelta64(1, "D")
    assert names(table, "order") == ["due is never before sent"]


def test_a_day_that_is_a_timestamps_own_is_held_from_both_sides(random):
    sent = letters(random, ROWS)["sent"]
    assert sorted(names({"day": sent.astype("M8[D]"), "sent": sent}, "order")) == [
        "sent is never after the day of day",
        "sent is never before day",
    ]


STEPS = {"2": 2, "25": 25, "250": 250, "1000": 1000, "0.25": 0.25, "0.05": 0.05, "2.5": 2.5}


@pytest.mark.parametrize("name", [*STEPS, "1/3", "1/60"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_any_step_is_found_despite_a_few_exceptions(name, dtype, random):
    step = STEPS.get(name) or 1 / int(name[2:])
    original, fresh = (step * random.integers(-500, 2000, (2, ROWS))).astype(dtype)
    original[:5] += step * 0.37
    off = fresh + dtype(step / 2) * (np.arange(ROWS) < 300)
    result = samedist.compare({"x": original}, [{"x": off}, {"x": fresh}], **RULES_ONLY)
    assert result.rules(0).values.tolist() == [[f"x is a multiple of {name}", 300, 5]]
    assert result.rules(1).empty


FORMS = {
    "heaped": (lambda r: np.where(r.random(ROWS) < 0.95, 100, 25) * r.integers(1, 99, ROWS), "25"),
    "a few halves": (lambda r: r.integers(1, 9, ROWS) + (r.random(ROWS) < 0.04) / 2, "0.5"),
    "far apart": (lambda r: 250 * r.integers(0, 10**9, ROWS), "250"),
    "mostly zero": (lambda r: 15 * r.integers(1, 40, ROWS) * (r.random(ROWS) < 0.05), "15"),
    "three values": (lambda r: r.choice([25, 50, 75], ROWS), "25"),
    "one value": (lambda r: np.full(ROWS, 1375), "5"),
    "one person's value": (lambda r: np.where(np.arange(ROWS), 2750, 1375), "10"),
    "a quarter percent": (lambda r: r.integers(1, 40, ROWS) / 400, "0.0025"),
    "converted": (
        lambda r: (r.integers(500, 1200, ROWS) * 0.09072).round(5) + r.integers(0, 2, ROWS) * 0.4,
        None,
    ),
    "cents": (lambda r: r.lognormal(size=ROWS).round(2), None),
    "widened float32": (lambda r: r.uniform(2**20, 2**21, ROWS).astype("f4").astype("f8"), None),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_step_needs_evidence_and_is_more_than_a_way_to_store_numbers(name, random):
    make, step = FORMS[name]
    expected = [f"x is a multiple of {step}"] if step else []
    assert names({"x": make(random)}, "form", numeric="x") == expected


def faulty(random):
    """Rows 0 to 59 are late, 60 to 119 have no flag, 120 to 179 miss 100, and some are off step."""
    table = budgeted(random, ROWS, labels=8) | letters(random, ROWS, late=60)
    for name in table:
        if name.startswith("is"):
            table[name][60:120] = 0
    table["share00"][120:180] += 1
    return table, table | {
        "grant": table["grant"] + 5 * (np.arange(ROWS) % 2),
        "hours": (table["hours"] + 0.1).round(2),
    }


def test_each_kind_is_told_and_listed_on_every_device(random, device, folder):
    original = budgeted(random, ROWS, labels=8)
    options = {"metrics": "broken", "device": device, "save_broken": "rows.parquet"}
    result = samedist.compare(original, faulty(random)[1], **options)
    told = [f["text"].partition(";")[0] for f in result.findings() if f["kind"] == "rule"]
    assert {
        "1,000 rows have hours not a multiple of 0.25",
        "500 rows have grant not a multiple of 25",
        "60 rows have sent after the day of due",
        "60 rows have share00 + share01 + share02 + share03 + share04 not equal to 100",
    } < set(told)
    listed = parquet.read_table("rows.parquet").to_pylist()
    assert [row["row"] for row in listed if row["rule"].endswith("= 1")] == list(range(60, 120))


@pytest.mark.parametrize("form", ["csv", "arrow"])
def test_clean_rounds_to_each_step_and_drops_the_impossible_rows(form, random, folder):
    original = budgeted(random, ROWS, labels=8)
    in_step, candidate = faulty(random)
    if form == "csv":
        done = run(
            "clean",
            write_csv("real.csv", original),
            write_csv("made.csv", candidate),
            "-o",
            "out.csv",
        )
        assert "Rounded 500 values, as grant is a multiple of 25." in done.output
        cleaned = csv.read_csv(Path("out.csv"))
    else:
        cleaned = samedist.clean(original, pa.table(candidate))
    for name in ("grant", "hours", "share01"):
        assert cleaned[name].to_pylist() == in_step[name][180:].tolist()


def test_clean_writes_a_step_with_no_noise_and_counts_only_what_it_rounded(random, folder):
    steps = random.integers(1, 400, (2, 2, ROWS))
    original = {"price": steps[0, 0] / 20, "size": steps[0, 1] * 2.5}
    sizes = 5 * (steps[1, 1] // 2) + np.select([np.arange(ROWS) < 40, np.arange(ROWS) < 70], [2, 1])
    candidate = pa.table({"price": steps[1, 0] / 20 + 0.01, "size": sizes})
    parquet.write_table(candidate, "made.parquet")
    done = run("clean", write_csv("real.csv", original), "made.parquet", "-o", "out.parquet")
    assert "Rounded 30 values, as size is a multiple of 2.5." in done.output
    assert (
        parquet.read_table("out.parquet")["price"].to_pylist() == (steps[1, 0, 40:] / 20).tolist()
    )


def test_equal_populations_rarely_break_one(random, exhaustive):
    alarms = []
    for _ in range(200 if exhaustive else 5):
        original, *candidates = (budgeted(random, rows) for rows in (200, 200, 2000, 20))
        alarms += list(samedist.compare(original, candidates, **RULES_ONLY)["broken_rows"] > 0)
    assert np.mean(alarms) <= 0.01


def test_rules_that_are_each_broken_within_the_tolerance_count_together(random):
    def stays(rows, broken):
        table = {}
        for k in range(8):
            start = random.integers(0, 1000, rows)
            end = start + random.integers(1, 99, rows)
            if k < broken:
                end[60 * k : 60 * k + 60] -= 100
            table |= {f"start {k}": start, f"end {k}": end}
        return table

    real = stays(4000, 0)
    gate = {"fail_on_different": True, "tolerance": 0.02}
    made = stays(4000, 8)
    result = samedist.compare(real, {"many": made, "one": stays(4000, 1)}, **gate)
    (failure,) = result.gate["failures"]
    assert (failure["candidate"], failure["metric"]) == ("many", "broken_rows")
    assert failure["value"] == pytest.approx(0.12) and "it breaks 8 rules" in failure["message"]
    result.check(**gate, max="broken_rows=0.2")
    samedist.compare(real, samedist.clean(real, made), **gate).check()
