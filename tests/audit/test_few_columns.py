"""Real values in only a few columns are found and named, as are blurred rows."""

import numpy as np
import pytest

import samedist
from devtools.audit_cases import RISKS, blurred, measurements
from devtools.copy_cases import people, rows_of
from samedist.count.gaps import GAP_PER_DEVIATION, LARGEST_GAP, LinearScale
from tests.audit.test_risks import ONLY_RISKS, audited, failing, found_in
from tests.helpers import assert_close, comparable

BIRTH = ("year", "month", "day", "postcode", "sex")


def residents(random, rows):
    """Seventeen independent columns, none of which has a rare value."""
    known = random.integers([1940, 1, 1, 1000, 0], [2005, 13, 29, 1060, 2], (rows, 5))
    answers = {f"q{k}": random.integers(0, 30, rows) for k in range(12)}
    return dict(zip(BIRTH, known.T, strict=True)) | answers


def with_real(made, real, columns, rows):
    return made | {name: np.append(real[name][:rows], made[name][rows:]) for name in columns}


def named(result, risk="membership"):
    (finding,) = (f for f in result.findings() if f["kind"] == risk)
    assert all(name in finding["text"] for name in finding["columns"])
    return set(finding["columns"])


@pytest.mark.parametrize("seed", range(3))
def test_a_few_copied_columns_are_named(seed):
    real, holdout, made = (residents(np.random.default_rng([seed, k]), 2000) for k in range(3))
    result = audited(real, with_real(made, real, BIRTH, 400), holdout, attacks=500)
    assert {"year", "day", "postcode"} <= named(result) <= set(BIRTH)
    assert named(result, "singling_out") == named(result)
    assert result["membership"][0] == pytest.approx(0.6, abs=0.02)
    assert result["membership_picked_out"][0] == pytest.approx(0.2, abs=0.04)
    assert "their exact values of" in failing(result, max=ONLY_RISKS, tolerance=0.02)
    assert not found_in(audited(real, made, holdout, attacks=500))


@pytest.mark.exhaustive
def test_they_are_found_where_the_candidate_has_every_pair_of_values(random):
    real, holdout, made = (residents(random, rows) for rows in (30_000, 10_000, 30_000))
    result = audited(real, with_real(made, real, BIRTH, 6000), holdout, attacks=1200)
    assert {"year", "month", "day", "postcode"} <= named(result) <= set(BIRTH)


def test_columns_of_many_values_are_matched_exactly_and_with_their_empty_cells(random, device):
    def table(rows):
        born = np.datetime64("1990-01-01") + random.integers(0, 200, rows).astype("m8[D]")
        score = np.where(random.random(rows) < 0.5, np.nan, random.integers(0, 99, rows) / 7)
        town = np.char.add("t", random.integers(0, 150, rows).astype(str))
        return {"born": born, "town": town, "score": score, "other": random.random(rows)}

    real, holdout, made = (table(rows) for rows in (1500, 1500, 1500))
    made = with_real(made, real, ("born", "town", "score"), 300)
    made["score"] = made["score"].astype(np.float32)
    result = audited(real, made, holdout, attacks=100, device=device, known="born")
    assert named(result) == {"born", "town", "score"}
    assert result["membership"][0] == pytest.approx(0.6, abs=0.025)


def test_known_columns_give_the_excess_that_a_plain_join_does(random):
    real, holdout, made = (residents(random, 1500) for _ in range(3))
    made = with_real(made, real, BIRTH, 90)

    def matched(table):
        held = set(zip(*(made[name] for name in BIRTH), strict=True))
        return np.mean([row in held for row in zip(*(table[name] for name in BIRTH), strict=True)])

    result = audited(real, made, holdout, known=BIRTH)
    assert named(result) == set(BIRTH) and result["membership_picked_out"][0] >= matched(real)
    excess = (matched(real) - matched(holdout)) / (1 - matched(holdout))
    assert 0.5 + excess / 4 < result["membership_low"][0] < 0.5 + excess / 2
    assert not found_in(audited(real, residents(random, 1500), holdout, known=BIRTH))


def test_values_that_stand_in_each_of_a_persons_rows_are_still_one_persons(random):
    def in_visits(table, first_id):
        who = np.arange(5 * 500) // 5
        facts = {name: table[name][who] for name in BIRTH}
        return facts | {"id": first_id + who, "pulse": random.integers(60, 90, len(who))}

    real, holdout, made = (residents(random, 500) for _ in range(3))
    made = with_real(made, real, BIRTH, 150)
    real, holdout, made = (in_visits(t, k * 10**6) for k, t in enumerate((real, holdout, made)))
    result = audited(real, made, holdout, entity="id", known=BIRTH)
    assert named(result, "singling_out") <= set(BIRTH) and named(result, "singling_out")
    assert result["singling_out"][0] == pytest.approx(0.3, abs=0.07)


def test_a_secret_is_inferred_from_the_known_columns_alone(random):
    real, holdout, made = (residents(random, 1000) for _ in range(3))
    made = with_real(made, real, (*BIRTH[:3], "q0"), 1000)
    blind, told = (audited(real, made, holdout, secret="q0", known=k) for k in ((), BIRTH[:3]))
    assert blind["inference"][0] < 0.5 and told["inference"][0] > 0.9


def test_known_columns_take_no_attack_away(random):
    real, holdout = people(random, 500), people(random, 300)
    result = audited(real, real, holdout, known="sex")
    assert all(result[name][0] > 0.95 for name in RISKS)


def test_a_known_column_must_exist_and_be_no_secret(random):
    real, holdout = people(random, 200), people(random, 200)
    with pytest.raises(samedist.InputError, match=r"--known.*Did you mean 'age'"):
        audited(real, real, holdout, known="agee")
    with pytest.raises(samedist.InputError, match="both --known and --secret"):
        audited(real, real, holdout, known="age", secret="Age")


def test_neither_order_nor_memory_changes_the_search(random):
    real, holdout, made = (residents(random, rows) for rows in (1000, 1000, 20_000))
    made = with_real(made, real, BIRTH, 500)

    def turned(table):
        return dict(reversed(rows_of(table, slice(None, None, -1)).items()))

    options = {"attacks": 200, "known": "year"}
    usual = audited(real, made, holdout, **options)
    other = audited(turned(real), turned(made), turned(holdout), **options)
    assert [other[name][0] for name in RISKS] == pytest.approx([usual[n][0] for n in RISKS])
    small = audited(real, made, holdout, memory_limit="4MB", **options)
    assert_close(comparable(small), comparable(usual))


@pytest.mark.parametrize("is_skewed", [False, True])
def test_blurred_rows_are_attacked_as_well_as_by_a_plain_search_of_the_values(is_skewed, random):
    real, holdout = (measurements(random, 1000, is_skewed) for _ in range(2))
    made = blurred(random, real, 0.3)

    def guessed(table):
        gaps = sum(np.abs(table[name][:, None] - made[name]) for name in "abcdefgh")
        return np.mean(made["grade"][gaps.argmin(axis=1)] == table["grade"])

    plain = (guessed(real) - guessed(holdout)) / (1 - guessed(holdout))
    assert audited(real, made, holdout, secret="grade")["inference"][0] > plain - 0.07 > 0.5


@pytest.mark.parametrize("scale", [1e-300, 1, 1.7e308])
def test_the_linear_gap_has_no_unit(scale):
    values, levels = np.array([-1, -1, 1, 1, np.inf, np.nan]) * scale, np.array([0, 0, 9, 9, 9, 64])
    gaps = LinearScale.of(values, levels).gaps_to(values, levels)
    assert gaps[0, 9] == gaps[9, 0] == 2 * GAP_PER_DEVIATION and not gaps.diagonal().any()
    assert gaps[0, 64] == gaps.max() == LARGEST_GAP


def test_a_blurred_zero_stays_near_zero_and_a_wild_value_moves_no_level():
    levels = np.array([0, 0, 1, 1])
    scale = LinearScale.of(np.array([0, 0, 1000, 1000.0]), levels)
    gaps = scale.gaps_to(np.array([-1e300, -20, 10, 30]), levels)
    assert gaps[:2, :2].tolist() == [[0, 0], [2 * GAP_PER_DEVIATION] * 2]
