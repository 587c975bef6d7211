"""`copied` where a holdout measures chance, and where only a holdout could."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import stats

import samedist
from devtools import deals
from devtools.copy_cases import INNOCENTS, addresses, people, rows_of, together
from devtools.deals import answers, sparse_days
from devtools.panels import visits
from samedist.score.copies.verbatim import chance_of_minorities


def gated(original, candidate, **options):
    return samedist.compare(original, [candidate], metrics="copied", detail=False, max=1, **options)


def copied(original, candidate, **options):
    return gated(original, candidate, **options)["copied"][0]


def told(result):
    return " ".join(failure["message"] for failure in result.gate["failures"])


def first(table, rows):
    return rows_of(table, np.arange(rows))


def as_tuples(table):
    return list(zip(*(column.tolist() for column in table.values()), strict=True))


@pytest.mark.parametrize("held_out", [1500, 6000])
def test_real_rows_among_many_look_alikes(held_out, random, device):
    real, holdout, fresh = (answers(random, rows) for rows in (6000, held_out, 20_000))
    mixed = together(fresh, first(real, 600))
    assert copied(real, mixed) == 0 == copied(real, fresh, holdout=holdout)
    result = gated(real, mixed, holdout=holdout, device=device)
    assert result["copied"][0] == pytest.approx(600 / 20_600, rel=0.35)
    assert "by how often it matches the holdout's people" in told(result)


def test_a_small_memory_limit_changes_nothing(random):
    real, holdout, fresh = (answers(random, 30_000, 7) for _ in range(3))
    mixed = together(fresh, first(real, 900), first(holdout, 100))
    found = [gated(real, mixed, holdout=holdout, memory_limit=size) for size in ("2GB", "8MB")]
    assert found[0]["copied"][0] > 0 and found[0].findings() == found[1].findings()


def test_the_verdict_is_that_of_a_plain_table_of_two_by_two(random):
    """Only the exact comparison tells these rows apart, and few of them have twins."""
    real, holdout, fresh = (answers(random, rows, 5, 12) for rows in (3000, 3000, 30_000))
    verdicts = []
    for planted in (0, 30, 60, 150, 220):
        mixed = together(fresh, first(real, planted))
        has = set(as_tuples(mixed))
        ours, theirs = (sum(row in has for row in set(as_tuples(t))) for t in (real, holdout))
        counts = [[ours, 3000 - ours], [theirs, 3000 - theirs]]
        g = stats.chi2_contingency(counts, correction=False, lambda_="log-likelihood")[0]
        if not 8 < g < 14:
            verdicts.append(copied(real, mixed, holdout=holdout) > 0)
            assert verdicts[-1] == (ours > theirs and g > 10.83)
    assert set(verdicts) == {False, True}


def test_a_generator_that_favours_common_rows_is_excused(random):
    def draw(rows, noise):
        mood = 1.5 * random.normal(size=(rows, 1))
        return (mood + noise * random.normal(size=(rows, 8))).round().clip(-3, 3)

    real, holdout, typical = draw(4000, 1), draw(4000, 1), draw(4000, 0.65)
    result = gated(real, typical, holdout=holdout)
    assert result["copied"][0] == 0
    assert copied(real, typical) > 0


@pytest.mark.parametrize("change", [{}, {"height": 170.0}])
@pytest.mark.parametrize("of_original", [0, 100])
def test_the_holdouts_rows_fail_though_the_originals_are_there_too(change, of_original, random):
    real, holdout, fresh = (people(random, 1000) for _ in range(3))
    taken = together(first(holdout, 100), first(real, of_original))
    taken |= {name: np.full(100 + of_original, value) for name, value in change.items()}
    result = gated(real, together(taken, first(fresh, 900 - of_original)), holdout=holdout)
    assert result["copied"][0] == pytest.approx(0.1 + of_original / 1000, abs=0.02)
    assert "The holdout is real people too" in told(result)
    assert result["exact_copies_chance"][0] < 0.01


def test_the_holdout_itself_fails_and_its_rows_are_listed(random, folder):
    real, holdout = people(random, 600), people(random, 300)
    assert copied(real, holdout, holdout=holdout, save_copies="copies.parquet") == 1
    assert pq.read_table("copies.parquet").to_pylist() == [
        {"candidate": "0", "row": row, "original_row": None, "kind": "holdout"}
        for row in range(300)
    ]


@pytest.mark.parametrize("source", ["original", "holdout"])
def test_one_real_address_fails(source, random):
    real, holdout, fresh = (people(random, 500) | {"email": addresses(random, 500)} for _ in "abc")
    assert copied(real, fresh, holdout=holdout) == 0
    fresh["email"] = fresh["email"].astype(object)
    fresh["email"][7] = (real if source == "original" else holdout)["email"][3]
    result = gated(real, fresh, holdout=holdout)
    assert result["copied"][0] == 1 / 500
    assert ("the holdout's identifiers" in told(result)) == (source == "holdout")


@pytest.mark.parametrize("filled", [0.005, 0.04, 0.2])
def test_a_sparse_calendar_cannot_hide_its_copy(filled, random):
    real, fresh = (sparse_days(random, 800, filled) for _ in "ab")
    assert copied(real, rows_of(real, random.permutation(800))) > 0.9
    assert not gated(real, first(real, 700)).gate["passed"]
    assert not copied(real, fresh) > 0


@pytest.mark.parametrize("weights", [(5, 6), (1, 9), (20, 40)])
def test_people_whom_a_weight_repeats(weights, random):
    real, holdout, fresh = (people(random, 600) for _ in range(3))
    times = random.integers(*weights, 600)
    weighted = rows_of(real, np.repeat(np.arange(600), times))
    mixed = together(rows_of(real, np.flatnonzero(times > 4)[:150]), first(fresh, 450))
    assert copied(weighted, weighted) == 1
    assert copied(weighted, fresh) == 0 == copied(weighted, fresh, holdout=holdout)
    doubted = gated(weighted, mixed)
    assert np.isnan(doubted["copied"][0]) and "Give --holdout" in told(doubted)
    assert "chance would give" not in str(doubted)
    assert copied(weighted, mixed, holdout=holdout) == pytest.approx(0.25, abs=0.01)


def test_a_holdout_shows_that_repeated_rows_are_a_catalogues(random):
    catalogue = people(random, 300)
    real, holdout, fresh = (rows_of(catalogue, random.integers(0, 300, 3000)) for _ in range(3))
    assert np.isnan(copied(real, fresh)) and copied(real, fresh, holdout=holdout) == 0


@pytest.mark.parametrize(("questions", "choices"), [(10, 2), (3, 10)])
def test_where_chance_matches_most_rows_only_a_holdout_can_pass_a_table(questions, choices, random):
    real, holdout, fresh = (answers(random, 2500, questions, choices) for _ in range(3))
    result = gated(real, fresh)
    assert np.isnan(result["copied"][0]) and "cannot be told from chance" in told(result)
    assert gated(real, fresh, holdout=holdout).gate["passed"]
    assert "fewer than 100 rows" in told(gated(real, fresh, holdout=first(holdout, 20)))
    for part in (real, first(real, 2499), first(real, 1200)):
        assert copied(real, part) == 1 and copied(real, part, holdout=holdout) > 0


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_the_chance_of_being_a_part_is_binomial(share, random):
    sizes = np.append(random.integers(1, 12, 30), 5000)
    expected = stats.binom.cdf(sizes // 2, sizes, share).prod()
    assert chance_of_minorities(sizes, share) == pytest.approx(expected, rel=1e-6, abs=0)


def test_four_flags_are_copied_only_if_their_counts_are(random):
    real, fresh = (answers(random, 2000, 4, 2) for _ in "ab")
    assert (copied(real, fresh), copied(real, real)) == (0, 1)


def test_a_holdout_that_overlaps_the_original_excuses_nothing(random):
    real, fresh = people(random, 1000), people(random, 1000)
    mixed = together(first(real, 200), first(fresh, 800))
    assert copied(real, mixed, holdout=real) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("stores", [60, 400])
def test_an_entity_of_unrelated_rows_hides_no_copies(stores, random):
    real, fresh = (people(random, 4000) for _ in "ab")
    mixed = together(first(real, 400), first(fresh, 3600))
    real, fresh, mixed = (
        table | {"store": 1000 * k + random.integers(0, stores, 4000)}
        for k, table in enumerate((real, fresh, mixed))
    )
    assert copied(real, mixed, entity="store") == pytest.approx(0.1, abs=0.01)
    assert copied(real, fresh, entity="store") == 0


def test_the_holdouts_patients_fail_under_other_ids(random):
    real, holdout, fresh = (visits(random, 200, first_id=k) for k in (0, 1000, 2000))
    taken = first(holdout, 240)
    mixed = together(first(fresh, 960), taken | {"patient_id": taken["patient_id"] + 5000})
    options = {"entity": "patient_id", "holdout": holdout}
    assert copied(real, mixed, **options) == pytest.approx(0.2, abs=0.01)
    assert copied(real, fresh, **options) == 0


@pytest.mark.parametrize("name", ["a daily series", "a day × store × product panel"])
def test_a_holdout_of_the_last_days_accuses_no_calendar(name, random):
    real, fresh = INNOCENTS[name](random)
    days = next(iter(real.values()))
    early = days < np.sort(days)[len(days) * 4 // 5]
    assert copied(rows_of(real, early), rows_of(fresh, early), holdout=rows_of(real, ~early)) == 0


@pytest.mark.parametrize("columns", [2, 3, 6])
def test_rows_that_crowd_at_one_spot_are_no_near_copies(columns, random):
    def huge():
        shape = (1000, columns)
        return 1.7e308 * random.choice([-1, 1], shape) * random.uniform(0.9, 1, shape)

    real = huge()
    for candidate in (huge(), *(shift + random.normal(size=real.shape) for shift in (0, 1.6e308))):
        assert copied(real, candidate) == 0


@pytest.mark.parametrize("name", deals.SIMULATED)
def test_fresh_rows_are_not_accused(name):
    """A corner of `scripts/benchmark copies`."""
    assert [deals.trial(name, share, seed) for share in (0.2, 0.5) for seed in (0, 1)] == [0] * 4
