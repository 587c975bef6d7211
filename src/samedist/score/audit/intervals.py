"""Estimates from two groups of people, each able to give its limits at any level."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.results.metrics import Metric

_HALVINGS = 24


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def fields_of(metric: Metric, found: Interval) -> dict[str, Any]:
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
        (n, m), (ours, theirs) = map(np.sum, counts), (np.cumsum(c) - c / 2 for c in counts)
        value = float(counts[0] @ theirs / (n * m))
        ranks = (ours + theirs)[places] / (n + m) - 0.5
        by_chance = ranks @ ranks * (n + m) / ((n + m - 1) * n * m)
        by_chance *= design_effect(ranks * np.where(is_marked, 1 / n, -1 / m), people)
        influence = np.where(
            is_marked, (theirs[places] / m - value) / n, (1 - ours[places] / n - value) / m
        )
        return cls(value, math.sqrt(by_chance), standard_error(influence, people))

    def limits(self, z: float) -> tuple[float, float]:
        """Return Wilson's limits, which stay honest at 0, ½ and 1, for the larger error."""
        auc, spread = self.value, self.value * (1 - self.value)
        k = z * z * max(4 * self.chance_error**2, self.error**2 / spread if spread else 0)
        middle, half = auc + k / 2, math.sqrt(k * spread + k * k / 4)
        return min(auc, max(0, (middle - half) / (1 + k))), max(
            auc, min(1, (middle + half) / (1 + k))
        )

    def interval(self, confidence: float) -> Interval:
        return Interval(self.value, *self.limits(z_of((1 - confidence) / 2)))


def standard_error(influence: Array, people: Array | None) -> float:
    """Return that of a sum of centred terms. One person's terms count as one."""
    sums = influence if people is None else np.bincount(people, influence)
    return math.sqrt(np.square(sums).sum())


def design_effect(influence: Array, people: Array | None) -> float:
    """Return how many times the variance of independent terms theirs is, and at least 1."""
    alone = standard_error(influence, None)
    return max(1.0, (standard_error(influence, people) / alone) ** 2) if alone else 1.0


def r_squared(truth: Array, predicted: Array, people: Array | None, confidence: float) -> Interval:
    """Return R², with the delta method's interval on the logarithm of what it leaves."""
    errors, spreads = (truth - predicted) ** 2, (truth - truth.mean()) ** 2
    left = errors.sum() / spreads.sum()
    influence = errors / errors.sum() - spreads / spreads.sum() if left else 0 * errors
    factor = math.exp(z_of((1 - confidence) / 2) * standard_error(influence, people))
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
        n, h = self.seen_people, self.unseen_people
        rate = (self.seen * n + self.unseen * h + 1) / (n + h + 2)
        return self.scale * math.sqrt(rate / (1 - rate) * (1 / n + 1 / h))

    def limits(self, z: float) -> tuple[float, float]:
        """Invert the likelihood-ratio test of the ratio of failures.

        Half a failure is moved against each limit, without which few failures would mislead.
        """
        n, h = self.seen_people, self.unseen_people
        ours, theirs = n * (1 - self.seen), h * (1 - self.unseen)
        largest = _largest_ratio(min(ours + 0.5, n), n, max(theirs - 0.5, 0), h, z)
        least = 1 / _largest_ratio(min(theirs + 0.5, h), h, max(ours - 0.5, 0), n, z)
        return self.scale * (1 - largest), self.scale * (1 - least)


def _largest_ratio(x: float, n: float, y: float, m: float, z: float) -> float:
    """Return the upper limit of the ratio of two shares, seen as x in n and y in m."""

    def is_plausible(angle: float) -> bool:
        ratio = math.tan(angle)
        a, b = (n + m) * ratio, ratio * (n + y) + x + m
        likeliest = 2 * (x + y) / (b + math.sqrt(max(b * b - 4 * a * (x + y), 0)))
        return _deviance(x, n, ratio * likeliest) + _deviance(y, m, likeliest) <= z * z

    return math.tan(_last_where(is_plausible, math.atan2(x / n, y / m), math.pi / 2))


def _deviance(count: float, total: float, share: float) -> float:
    return _term(count, total * share) + _term(total - count, total * (1 - share))


def _term(count: float, expected: float) -> float:
    return 2 * count * math.log(count / max(expected, 1e-300)) if count > 0 else 0.0


def _last_where(holds: Callable[[float], bool], low: float, high: float) -> float:
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
