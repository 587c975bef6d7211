"""How a table's size alone moves its distances: up by its noise, and down by their allowances."""

import math
from typing import NamedTuple

import numpy as np

from samedist.core import thresholds
from samedist.core.arrays import Array
from samedist.core.likelihood import effective_size, g_of_table
from samedist.results.record import Terms
from samedist.results.scores import Scores
from samedist.score import catalogue, summary
from samedist.score.columns import LABEL_DISTANCE, independent_values
from samedist.score.within import mean_as_scored


def noise(values: dict[str, Array]) -> Array:
    """Return a little more than the distance that chance gives each column on average."""
    with np.errstate(divide="ignore"):
        found = np.sqrt(sum(1 / size for size in independent_values(values)))
    return np.broadcast_to(np.where(np.isfinite(found), found, 0), values["m"].shape)


class Allowances(NamedTuple):
    """So many times the allowances for chance that the distances of labels and of pairs are net of.

    Those hide more of a real fault in a smaller table.
    """

    of_labels: Array | float = 0.0
    of_pairs: Array | float = 0.0

    @classmethod
    def beside(cls, ratios: Array) -> "Allowances":
        """Return what to add before comparing with a table that has `ratios` times the noise.

        Labels can go either way, as a smaller table also loses more of those that it makes rare.
        """
        return cls(-np.abs(ratios - 1), -(ratios - 1).clip(min=0))


RESTORED = Allowances(1.0, 1.0)
_NONE = Allowances()


def parts(values: dict[str, Array], added: Allowances = _NONE) -> dict[str, Array]:
    """Return the parts of the distance, with some allowances added."""
    found = {name: values[name] for name in summary.distance_parts() if name in values}
    if LABEL_DISTANCE in found and "tv" in values:
        allowance = values["tv"] - found[LABEL_DISTANCE]
        found[LABEL_DISTANCE] = found[LABEL_DISTANCE] + added.of_labels * allowance.clip(min=0)
    for metric in catalogue.metrics().values():
        if metric.g_test and metric.name in found:
            allowance = np.minimum(
                thresholds.LARGEST_PAIR_ALLOWANCE * noise(values),
                thresholds.MOST_HIDDEN_RELATION * found[metric.name],
            )
            found[metric.name] = found[metric.name] + added.of_pairs * allowance
    return found


def largest(of_parts: dict[str, Array]) -> Array:
    return np.fmax.reduce(list(of_parts.values()))


def score_noise(scores: Scores, terms: Terms, rank_by: str) -> Array:
    """Return how much of each candidate's score could be its noise alone."""

    def of_trees(values: dict[str, Array]) -> Array:
        trees = values["median_tree"]
        return np.fmin(trees, values.get("median_tree_high", np.nan) - trees)

    return mean_as_scored(of_trees if rank_by == "median_tree" else noise, scores, terms, rank_by)


def score_change(scores: Scores, terms: Terms, rank_by: str, added: Allowances) -> Array:
    """Return how far each candidate's score moves with some allowances added, by candidate."""

    def change(values: dict[str, Array]) -> Array:
        shape = (-1,) + (1,) * (values["m"].ndim - 1)
        by_candidate = Allowances(*(np.reshape(times, shape) for times in added))
        return largest(parts(values, by_candidate)) - largest(parts(values))

    if summary.column_metric(rank_by) != "distance":
        return np.zeros(len(scores))
    return mean_as_scored(change, scores, terms, rank_by)


def handicaps(scores: Scores, terms: Terms, rank_by: str) -> Array:
    """Return how far each candidate could be behind the leader for their sizes alone.

    A smaller one is noisier. A larger one shows faults that the leader's allowances would hide.
    """
    leader = np.nanargmin(scores.by_candidate["score"])
    noises = score_noise(scores, terms, rank_by)
    ratios = np.divide(noises[leader], noises, out=np.ones(len(noises)), where=noises > 0)
    by_allowances = -score_change(scores, terms, rank_by, Allowances.beside(ratios))
    return (noises - noises[leader]).clip(min=0) + by_allowances


def has_risen(before: Array | float, after: Array, size: Array | float, level: float) -> Array:
    """Mark the shares that are larger beyond chance, by Chernoff's bound for two of one size."""
    first, second = (np.clip(share, 0, 1) * size for share in (before, after))
    g = g_of_table(first, size - first, second, size - second)
    return (second > first) & (g > -2 * math.log(level))


def effective_sizes(values: dict[str, Array], chosen: Array) -> Array:
    sizes = effective_size(values["n"][chosen], values["m"][chosen].clip(min=1))
    return sizes / values["design_effect"][chosen] if "design_effect" in values else sizes
