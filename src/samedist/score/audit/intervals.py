"""Estimates from two groups of people, each able to give its limits at any level."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from samedist.code.design_effects import design_effect
from samedist.core.arrays import Array
from samedist.core.likelihood import g_of_share
from samedist.results.metrics import Metric

# A limit is searched for in so many rounds, each of which cuts what is left into so many parts.
SEARCH_ROUNDS = 4
SEARCH_PARTS = 64


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def fields_of(metric: Metric, found: Interval) -> dict[str, Any]:
    """Return a value and its interval by the names of a metric's fields."""
    fields = (metric.field, *metric.interval)
    return {field.name: value for field, value in zip(fields, found, strict=True)}


def z_of(tail: float) -> float:
    """Return the normal deviate that chance exceeds so often."""
    return -NormalDist().inv_cdf(tail)


@dataclass(frozen=True)
class Auc:
    """The chance that a marked score is over an unmarked one, with ties as half."""

    value: float
    chance_error: float  # its standard error if the marks were dealt at random
    error: float  # DeLong's

    @classmethod
    def of(cls, scores: Array, is_marked: Array, people: Array | None = None) -> "Auc":
        """Measure it. `people` numbers the scores that may not be independent alike."""
        places = np.unique(scores, return_inverse=True)[1]
        counts = [np.bincount(places, side) for side in (is_marked, ~is_marked)]
        n, m = map(np.sum, counts)
        ours, theirs = (np.cumsum(c) - c / 2 for c in counts)
        value = float(counts[0] @ theirs / (n * m))
        ranks = (ours + theirs)[places] / (n + m) - 0.5
        by_chance = ranks @ ranks * (n + m) / ((n + m - 1) * n * m)
        by_chance *= effect_of_people(ranks * np.where(is_marked, 1 / n, -1 / m), people)
        influence = np.where(
            is_marked, (theirs[places] / m - value) / n, (1 - ours[places] / n - value) / m
        )
        return cls(value, math.sqrt(by_chance), math.sqrt(variance(influence, people)))

    def limits(self, z: float) -> tuple[float, float]:
        """Return Wilson's limits, which stay honest at 0, ½ and 1, for the larger error."""
        auc = self.value
        spread = auc * (1 - auc)
        k = z * z * max(4 * self.chance_error**2, self.error**2 / spread if spread else 0)
        middle = auc + k / 2
        half = math.sqrt(k * spread + k * k / 4)
        low = max(0, (middle - half) / (1 + k))
        high = min(1, (middle + half) / (1 + k))
        return min(auc, low), max(auc, high)

    def interval(self, confidence: float) -> Interval:
        return Interval(self.value, *self.limits(z_of((1 - confidence) / 2)))


def variance(influence: Array, people: Array | None) -> float:
    """Return that of a sum of centred terms. One person's terms count as one."""
    sums = influence if people is None else np.bincount(people, influence)
    return float(np.square(sums).sum())


def effect_of_people(influence: Array, people: Array | None) -> float:
    """Return the design effect of a sum whose terms belong to people."""
    return float(design_effect(variance(influence, people), variance(influence, None)))


def r_squared(truth: Array, predicted: Array, people: Array | None, confidence: float) -> Interval:
    """Return R², with the delta method's interval on the logarithm of what it leaves."""
    errors = (truth - predicted) ** 2
    spreads = (truth - truth.mean()) ** 2
    left = errors.sum() / spreads.sum()
    influence = errors / errors.sum() - spreads / spreads.sum() if left else 0 * errors
    factor = math.exp(z_of((1 - confidence) / 2) * math.sqrt(variance(influence, people)))
    return Interval(1 - left, 1 - left * factor, 1 - left / factor)


@dataclass(frozen=True)
class Advantage:
    """An AUC as a risk from 0 to 1. With a `sign` of −1, low scores are taken for marked."""

    auc: Auc
    sign: int = 1

    @property
    def value(self) -> float:
        return self.sign * (2 * self.auc.value - 1)

    @property
    def chance_error(self) -> float:
        return 2 * self.auc.chance_error

    def limits(self, z: float) -> tuple[float, float]:
        low, high = sorted(self.sign * (2 * limit - 1) for limit in self.auc.limits(z))
        return low, high


@dataclass(frozen=True)
class Excess:
    """`scale` × (seen − unseen) / (1 − unseen), of an attack's success on two groups."""

    seen: float
    seen_people: float
    unseen: float
    unseen_people: float
    scale: float = 1.0

    @property
    def value(self) -> float:
        return self.scale * (self.seen - self.unseen) / (1 - self.unseen) if self.unseen < 1 else 0

    @property
    def chance_error(self) -> float:
        n = self.seen_people
        h = self.unseen_people
        rate = (self.seen * n + self.unseen * h + 1) / (n + h + 2)
        return self.scale * math.sqrt(rate / (1 - rate) * (1 / n + 1 / h))

    def limits(self, z: float) -> tuple[float, float]:
        """Invert the likelihood-ratio test of the ratio of failures.

        Half a failure is moved against each limit, without which few failures would mislead.
        """
        n = self.seen_people
        h = self.unseen_people
        ours = n * (1 - self.seen)
        theirs = h * (1 - self.unseen)
        largest = _largest_ratio(min(ours + 0.5, n), n, max(theirs - 0.5, 0), h, z)
        least = 1 / _largest_ratio(min(theirs + 0.5, h), h, max(ours - 0.5, 0), n, z)
        return self.scale * (1 - largest), self.scale * (1 - least)


def _largest_ratio(x: float, n: float, y: float, m: float, z: float) -> float:
    """Return the upper limit of the ratio of two shares, seen as x in n and y in m."""
    # The ratio is searched for as an angle, which is finite.
    low = math.atan2(x / n, y / m)
    width = math.pi / 2 - low
    for _ in range(SEARCH_ROUNDS):
        width /= SEARCH_PARTS
        ratios = np.tan(low + width * np.arange(1, SEARCH_PARTS))
        # The likeliest second share, at each ratio, is the root of a quadratic.
        a = (n + m) * ratios
        b = ratios * (n + y) + x + m
        likeliest = 2 * (x + y) / (b + np.sqrt(np.maximum(b * b - 4 * a * (x + y), 0)))
        g = g_of_share(x, n, ratios * likeliest) + g_of_share(y, m, likeliest)
        low += width * np.count_nonzero(g <= z * z)
    return math.tan(low)
