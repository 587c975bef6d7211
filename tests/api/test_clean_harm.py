"""`clean` does no harm: it refuses what it cannot check, leaves no gaps and biases nothing."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import samedist
from devtools.copy_cases import people, rows_of, together
from devtools.deals import answers
from tests.helpers import run, write_csv

GATE = {"fail_on_different": True, "tolerance": 0.02}


@pytest.fixture
def clean(folder):
    def command(real, candidate, *options):
        files = write_csv("real.csv", real), write_csv("c.csv", candidate)
        done = run("clean", *files, "-o", "out.csv", *options)
        assert Path("out.csv").exists() == (done.exit_code == 0)
        return done

    return command


def first(table, rows):
    return rows_of(table, np.arange(rows))


def measures(random, rows):
    return dict(zip("abcd", random.normal(size=(4, rows)).round(3), strict=True))


def test_what_could_not_be_checked_is_refused(clean, random):
    real = people(random, 300)
    renamed = {f"{name}_new" if k < 4 else name: real[name] for k, name in enumerate(real)}
    lacking = {name: values for name, values in people(random, 300).items() if name != "age"}
    for candidate, options, message in (
        (renamed, (), "no value in 'age', 'income', 'height', 'children'"),
        (lacking, ("--rule", "age >= 18"), "The rule 'age >= 18' could not be checked"),
        (people(random, 300) | {"source": real["income"]}, (), "give --ignore source"),
    ):
        done = clean(real, candidate, *options)
        assert done.exit_code == 2 and message in done.stderr


def test_a_table_whose_copies_cannot_be_told_needs_a_holdout(clean, random):
    real, holdout, fresh = (answers(random, 2000, 10, 2) for _ in range(3))
    done = clean(real, fresh)
    assert done.exit_code == 1 and "Give --holdout" in done.stderr
    assert "Dropped 0 of" in clean(real, fresh, "--holdout", write_csv("h.csv", holdout)).stdout


def survey(random, rows):
    """Now and then, fresh rows equal a real one in all columns but the weight."""
    return answers(random, rows, 6, 9) | {"weight": random.integers(0, 10**6, rows)}


def matched(table, candidate):
    def rows(of):
        return list(zip(*(of[name].tolist() for name in of if name != "weight"), strict=True))

    has = set(rows(candidate))
    return sum(row in has for row in rows(table))


@pytest.mark.parametrize("has_holdout", [False, True])
def test_the_original_keeps_as_many_partial_matches_as_the_holdout(has_holdout, random):
    real, holdout, fresh = (survey(random, rows) for rows in (4000, 4000, 9000))
    options = {"holdout": holdout} if has_holdout else {}
    kept = samedist.clean(real, together(first(real, 1000), fresh), **options)
    assert len(kept["weight"]) == 9000
    ours, theirs = matched(real, kept), matched(holdout, kept)
    assert theirs > 40 and stats.binomtest(ours, ours + theirs).pvalue > 0.01


def test_copies_among_many_chance_matches_are_refused(clean, random):
    real, fresh = answers(random, 6000), answers(random, 5000)
    done = clean(real, together(first(real, 1000), fresh))
    assert done.exit_code == 1 and "gaps that show who is real" in done.stderr
    assert "are exact copies of a rare real row" in done.stderr


def test_the_gaps_of_another_cleaner_are_told(random):
    real, holdout, fresh = (answers(random, 6000) for _ in range(3))
    known = set(zip(*real.values(), strict=True))
    rest = rows_of(fresh, [row not in known for row in zip(*fresh.values(), strict=True)])
    result = samedist.compare(real, [rest], holdout=holdout)
    assert "missing_matches" in [finding["kind"] for finding in result.findings()]
    assert result["copied"][0] == 0


def test_the_holdouts_rows_are_not_laundered(clean, random):
    real, holdout, fresh = (people(random, 500) for _ in range(3))
    done = clean(
        real, together(fresh, first(holdout, 50)), "--holdout", write_csv("h.csv", holdout)
    )
    assert done.exit_code == 1 and "saw the holdout" in done.stderr


def earners(random, step, rows=2000):
    pay = np.where(random.random(rows) < 0.45, step * (random.lognormal(8, 1, rows) // step), 0)
    return measures(random, rows) | {"pay": pay}


@pytest.mark.parametrize(("step", "given"), [(10, 1), (100, 5), (1, 0.25)])
def test_a_rule_of_form_is_mended_by_rounding(step, given, clean, random):
    real, made = earners(random, step), earners(random, given)
    kept = samedist.clean(real, made)
    assert kept["pay"].tolist() == (np.rint(made["pay"] / step) * step).tolist()
    assert kept["a"].tolist() == made["a"].tolist()
    said = clean(real, made).stdout
    assert f"Rounded {np.count_nonzero(made['pay'] % step):,} values, as pay is a" in said
    assert "Dropped 0 of" in said and "Cleaning moves " in said


def test_rows_that_rounding_turns_into_copies_are_dropped(random):
    real, fresh = (people(random, 1500) for _ in "ab")
    mixed = together(first(real, 100), fresh)
    mixed |= {name: mixed[name] + random.uniform(-0.4, 0.4, 1600) for name in ("age", "income")}
    assert samedist.clean(real, mixed)["income"].tolist() == fresh["income"].tolist()


def test_dropping_over_half_or_biasing_a_column_is_refused_with_its_evidence(clean, random):
    real, fresh = (measures(random, 2000) for _ in "ab")
    half, biased = (clean(real, fresh, "--rule", rule) for rule in ("b > 0.5", "b > -1"))
    count = np.count_nonzero(fresh["b"] <= 0.5)
    assert f"would drop {count:,} of the 2,000 rows" in half.stderr
    assert "would bias 'b'" in biased.stderr
    for done in (half, biased):
        assert done.exit_code == 1 and "against 'b > " in done.stderr and "cop" not in done.stderr
    assert clean(real, fresh, "--rule", "b > -2.6").exit_code == 0


def test_the_column_that_moved_most_is_told_with_its_distances(clean, random):
    real, fresh = (measures(random, 2000) for _ in "ab")
    fresh["c"][:300] = 9
    said = clean(real, fresh, "--rule", "c < 9").stdout
    before, after = (stats.ks_2samp(real["c"], fresh["c"][k:]).statistic for k in (0, 300))
    *_, old, _, new = said.strip(".\n").split()
    assert "Cleaning moves 'c' most" in said
    assert [float(old), float(new)] == pytest.approx([before, after], abs=0.005)


def test_a_table_that_passes_the_gate_passes_it_cleaned(clean, random):
    """Without its few impossible rows, it would be under the floor."""

    def stays(rows):
        start = random.integers(0, 1000, rows)
        return measures(random, rows) | {
            "start": start,
            "end": start + random.integers(1, 99, rows),
        }

    real, made = stays(4000), stays(2000)
    made["end"][:20] = made["start"][:20] - 1
    assert samedist.compare(real, [made], **GATE)["broken_rows"][0] == 0.01
    assert "Kept the rows that break a learned rule" in clean(real, made).stdout
    samedist.compare(real, ["out.csv"]).check(**GATE)
    assert len(samedist.clean(real, together(made, stays(100)))["end"]) == 2080


def test_nor_is_it_written_if_it_could_only_pass_with_real_rows(clean, random):
    """Among coarse columns, two real rows are too few to tell from chance."""
    real, fresh = (answers(random, rows, 14, 9) for rows in (4000, 1998))
    done = clean(real, together(first(real, 2), fresh))
    assert done.exit_code == 1 and "passes the gate as it is" in done.stderr
    assert "1,998 rows" in done.stderr and "copied: 2 exact" in done.stderr
