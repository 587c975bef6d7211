"""Ranks candidates by their scores, tells which are tied, and sums them up by generator."""

import math
from collections import defaultdict
from functools import cache
from statistics import NormalDist

import numpy as np

from samedist.core.arrays import TOLERANCE, Array
from samedist.core.thresholds import UNEQUAL_SIZES
from samedist.judge import noise
from samedist.judge.bootstrap import lacks_interval
from samedist.results.record import Generator, Record
from samedist.results.scores import Scores
from samedist.score import catalogue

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


def add_score_intervals(record: Record, scores: Scores, changes: Array) -> None:
    """Bound the scores that endless tables would get, from `changes` [readable one, replicate].

    A score is too high by its noise, and too low by its allowances for chance.
    """
    settings = record.settings
    tail = (1 - (settings.confidence or CONFIDENCE)) / 2
    own = scores.take(np.flatnonzero(scores.readable))
    fields = own.by_candidate
    errors = changes - changes.mean(axis=1, keepdims=True)
    under, over = np.quantile(errors, [tail, 1 - tail], axis=1)
    noises = noise.score_noise(own, record.terms, settings.rank_by)
    hidden = noise.score_change(own, record.terms, settings.rank_by, noise.RESTORED)
    if settings.rank_by == "median_tree":  # its noise may lower it too
        hidden = noises
    of_copies = np.zeros(len(own))
    if settings.rank_by == "score" and "copied" in fields:  # which the replicates leave as it is
        copied = np.nan_to_num(fields["copied"])
        variances = copied * (1 - copied) / np.minimum(fields[record.unit], settings.searched_rows)
        of_copies = NormalDist().inv_cdf(1 - tail) * np.sqrt(variances)
    low = fields["score"] - noises - np.hypot(over, of_copies)
    high = fields["score"] + hidden + np.hypot(under, of_copies)
    is_short = lacks_interval(own.by_column).all(axis=1)
    worst = catalogue.metrics()[settings.rank_by].worst
    for name, ends in (("score_low", low), ("score_high", high)):
        scores.by_candidate[name][scores.readable] = np.where(is_short, np.nan, ends.clip(0, worst))


def add_ties(record: Record, changes: Array) -> None:
    """Tell who is tied for best, from the scores' `changes` [readable candidate, replicate]."""
    readable = record.scores.readable
    scores = record.scores.take(np.flatnonzero(readable))
    observed = scores.by_candidate["score"]
    handicaps = noise.handicaps(scores, record.terms, record.settings.rank_by)
    confidence = record.settings.confidence or CONFIDENCE
    best_share, tied = ties(observed[:, None] + changes, observed, confidence, handicaps)
    record.scores.by_candidate["best_share"][readable] = best_share
    record.scores.by_candidate["tied_for_best"][readable] = tied


def behind_by_size(record: Record) -> Array:
    """Mark the candidates for which size alone could explain half of their gap to the leader."""
    scores = record.scores
    rank_by = record.settings.rank_by
    if scores.readable.sum() < 2 or rank_by not in ("score", "distance", "ks", "ks_exact"):
        return np.zeros(len(scores), bool)
    leader = np.nanargmin(scores.by_candidate["score"])
    ratios = scores.by_candidate[record.unit] / scores.by_candidate[record.unit][leader]
    is_unequal = np.maximum(ratios, 1 / ratios) > 1 + UNEQUAL_SIZES
    if not is_unequal.any():
        return is_unequal
    behind = scores.by_candidate["score"] - scores.by_candidate["score"][leader]
    handicaps = noise.handicaps(scores, record.terms, rank_by)
    return is_unequal & (behind > TOLERANCE) & (2 * handicaps > behind)


def ties(
    replicate_scores: Array, observed: Array, confidence: float, handicaps: Array | float = 0.0
) -> tuple[Array, Array]:
    """Return `best_share` and `tied_for_best`, from scores [candidate, replicate].

    A candidate is not behind by as much as its size alone could explain: its `handicaps`.
    """
    best = replicate_scores <= replicate_scores.min(axis=0) + TOLERANCE
    # The leader was picked as the luckiest, so each is held against the luckiest of those left.
    errors = replicate_scores - replicate_scores.mean(axis=1, keepdims=True)
    behind = observed - observed.min() - handicaps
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
