"""Ranks candidates by their scores, tells which are tied, and sums them up by generator."""

import math
from collections import defaultdict
from functools import cache

import numpy as np

from samedist.core.arrays import TOLERANCE, Array
from samedist.results.record import Generator
from samedist.results.scores import Scores

# Unless the run has a --confidence.
CONFIDENCE = 0.95


def ranks(scores: Scores) -> Array:
    """Return 1 plus the number of candidates with a smaller score, or NaN for one with none."""
    values = scores.by_candidate["score"]
    order = np.argsort(values)
    ascending = values[order]
    found = np.empty(len(values))
    found[order] = 1 + ascending.searchsorted(ascending - TOLERANCE)
    return np.where(np.isnan(values), np.nan, found)


def ties(replicate_scores: Array, observed: Array, confidence: float) -> tuple[Array, Array]:
    """Return `best_share` and `tied_for_best`, from scores [candidate, replicate]."""
    best = replicate_scores <= replicate_scores.min(axis=0) + TOLERANCE
    # The leader was picked as the luckiest, so each is held against the luckiest of those left.
    errors = replicate_scores - replicate_scores.mean(axis=1, keepdims=True)
    behind = observed - observed.min()
    tied = np.ones(len(observed), bool)
    while True:
        luck = np.quantile(errors[tied] - errors[tied].min(axis=0), (1 + confidence) / 2, axis=1)
        stays = behind[tied] <= luck + TOLERANCE
        if stays.all():
            return (best / best.sum(axis=0)).mean(axis=1), tied
        tied[tied] = stays


def generators(scores: Scores, confidence: float | None) -> list[Generator]:
    """Sum up each generator, best first. A run that could not be read is left out."""
    if "/" not in "".join(scores.names):
        return []
    runs = defaultdict(list)
    for name, score in zip(scores.names, scores.by_candidate["score"].tolist(), strict=True):
        if (generator := name.rpartition("/")[0]) and not math.isnan(score):
            runs[generator].append(score)
    found = [_summary(name, sorted(runs[name]), confidence or CONFIDENCE) for name in runs]
    return sorted(found, key=lambda generator: (generator.score, generator.name))


def _summary(name: str, scores: list[float], confidence: float) -> Generator:
    runs = len(scores)
    mean = float(np.mean(scores))
    if runs < 2:
        return Generator(name, runs, mean, None, None)
    half = t_bound(confidence, runs - 1) * float(np.std(scores, ddof=1)) / math.sqrt(runs)
    return Generator(name, runs, mean, max(0.0, mean - half), mean + half)


@cache
def t_bound(confidence: float, freedom: int) -> float:
    """Return the bound that Student's t lies within so often.

    With t = sqrt(freedom) · tan θ, the density of θ is in proportion to cos θ ^ (freedom − 1).
    """
    angles = np.linspace(0, min(math.pi / 2, 12 / math.sqrt(freedom)), 1 << 16)
    density = np.cos(angles) ** (freedom - 1)
    area = np.append(0, np.cumsum(density[1:] + density[:-1]))
    return math.sqrt(freedom) * math.tan(np.interp(confidence * area[-1], area, angles))
