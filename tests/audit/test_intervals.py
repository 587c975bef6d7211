"""The audit's estimates and limits, against SciPy, statsmodels and exact sums."""

import numpy as np
import pytest
from scipy import optimize, stats

from samedist.score.audit.intervals import Auc, Excess, r_squared


def test_an_auc_and_its_errors_equal_their_definitions(random):
    scores, is_marked = random.integers(0, 6, 90).astype(float), np.arange(90) < 30
    scores[:10] += 1
    ours, theirs = scores[is_marked], scores[~is_marked]
    wins = (ours[:, None] > theirs) + 0.5 * (ours[:, None] == theirs)
    auc = Auc.of(scores, is_marked)
    assert auc.value == pytest.approx(wins.mean())
    delong = wins.mean(axis=1).var() / 30 + wins.mean(axis=0).var() / 60
    assert auc.error**2 == pytest.approx(delong)
    p = stats.mannwhitneyu(ours, theirs, use_continuity=False, method="asymptotic").pvalue
    assert abs(auc.value - 0.5) / auc.chance_error == pytest.approx(stats.norm.isf(p / 2))


def test_repeating_a_persons_scores_adds_no_certainty(random):
    scores, is_marked = random.normal(size=200), np.arange(200) < 100
    people = np.repeat(np.arange(200), 5)
    once, often = Auc.of(scores, is_marked), Auc.of(scores[people], is_marked[people], people)
    assert often.limits(1.96) == pytest.approx(once.limits(1.96), abs=1e-3)


def test_a_perfect_auc_still_has_an_interval():
    low, high = Auc.of(np.arange(20.0), np.arange(20) >= 10).limits(1.96)
    assert 0.7 < low < 0.9 and high == 1


def test_the_limits_of_an_excess_invert_the_likelihood_ratio_test():
    def deviance(risk, ours, theirs):
        def at(share):
            pairs = ((ours, 400, (1 - risk) * share), (theirs, 100, share))
            return sum(2 * n * stats.entropy([k / n, 1 - k / n], [p, 1 - p]) for k, n, p in pairs)

        return optimize.minimize_scalar(at, bounds=(0.3, 0.9), method="bounded").fun

    excess = Excess(0.6, 400, 0.3, 100)
    low, high = excess.limits(2)
    assert excess.value == pytest.approx(3 / 7)
    assert (deviance(low, 160.5, 69.5), deviance(high, 159.5, 70.5)) == pytest.approx((4, 4), 1e-3)


@pytest.mark.parametrize("rate", [0.002, 0.02, 0.5, 0.98, 0.998])
def test_chance_seldom_gives_an_excess_even_where_events_are_few(rate):
    """Far in the tail, and with a small holdout, where a normal interval is ten times off."""
    n, h, tail = 1000, 100, 0.002
    ours, theirs = (
        np.arange(*stats.binom.interval(1 - 1e-6, k, rate) + np.r_[0, 1]) for k in (n, h)
    )
    alarms = 0.0
    for y in theirs:
        for x in ours[::-1]:
            if Excess(x / n, n, y / h, h).limits(stats.norm.isf(tail))[0] <= 0:
                break
            alarms += stats.binom.pmf(x, n, rate) * stats.binom.pmf(y, h, rate)
    assert alarms < 1.2 * tail


def test_the_interval_of_r_squared_covers(random):
    signal, noise = random.normal(size=(2, 400, 300))
    found = [r_squared(s + e, s, None, 0.95) for s, e in zip(signal, noise, strict=True)]
    assert 0.92 < np.mean([low < 0.5 < high for _, low, high in found]) < 0.98
