"""Regresses each of a sample's columns on all the others, to find those that may add up."""

import numpy as np

from samedist.code.grids.grid import finite_part
from samedist.core.arrays import Array
from samedist.score.rules.quantity import origin_days
from samedist.score.rules.real_rows import Sampled

# A column of which the others leave more variance than this unexplained is in no sum.
UNEXPLAINED = 0.7
# A constant, such as a fee, correlates with nothing. It ranks as a partial correlation of this.
CONSTANT_RANK = 0.1
# A value counts in a mean as at most so many times its column's range from the median.
WILD = 3
# Keeps the correlations invertible where columns add up exactly.
RIDGE = 1e-10
PERCENTILES = np.array([0, 1, 50, 99, 100])


class Regression:
    """One inverse of the correlations gives every column's regression."""

    def __init__(self, columns: list[Sampled], in_logs: bool = False) -> None:
        """`columns` are at least two. With `in_logs`, a product becomes a sum."""
        self.columns = columns
        self.in_logs = in_logs
        values = np.array([column.absolute for column in columns])
        if in_logs:
            np.log(np.abs(values, out=values), out=values)
        values[np.isinf(values)] = np.nan
        self.values = values  # [column, row]

        count, size = values.shape
        least, low, median, high, greatest = _quantiles(columns, in_logs)
        ranges = np.where(high > low, high - low, greatest - least)
        scaled = values - median[:, None]
        scaled /= ranges[:, None]
        gram = _gram(scaled)
        norms = np.sqrt(gram.diagonal())
        norms = np.where(norms > 0, norms, 1)
        self.spreads = ranges * norms  # in proportion to the standard deviations
        self.correlations = gram / norms / norms[:, None]
        np.fill_diagonal(self.correlations, 1 + RIDGE)
        self._precision = np.linalg.inv(self.correlations)
        self._scales = np.sqrt(np.abs(self._precision.diagonal()))
        self._is_fee = (least == greatest) & (least != 0)
        # The columns that the others predict.
        self.predicted = np.flatnonzero(
            self._scales**-2 * size < UNEXPLAINED * max(size - count, 1)
        )

    def partial_correlations(self) -> Array:
        """Return their sizes, as [predicted column, column]."""
        return (
            np.abs(self._precision[self.predicted])
            / self._scales
            / self._scales[self.predicted, None]
        )

    def slopes(self) -> Array:
        """Return [predicted column, column], in the columns' own units. Its own is −1."""
        in_spreads = (
            self._precision[self.predicted] / self._precision.diagonal()[self.predicted, None]
        )
        return -in_spreads * self.spreads[self.predicted, None] / self.spreads

    def with_partners(self, most: int) -> list[Array]:
        """List each predicted column, followed by those that do most to predict it."""
        strengths = self.partial_correlations()
        strengths[:, self._is_fee] = CONSTANT_RANK
        strengths[np.arange(len(strengths)), self.predicted] = np.inf
        chosen = np.argsort(-strengths, kind="stable")[:, : 1 + most]
        chosen[:, 1:].sort()
        return list(chosen)


def _quantiles(columns: list[Sampled], in_logs: bool) -> Array:
    """Return [percentile, column], of the values that are finite in a regression."""
    found = np.full((len(columns), len(PERCENTILES)), np.nan)
    for of_column, column in zip(found, columns, strict=True):
        values = finite_part(column.ascending)
        if in_logs:
            values = np.sort(np.abs(values)) if len(values) and values[0] < 0 else values
            values = values[values.searchsorted(0, "right") :]
        if len(values):
            of_column[:] = values[(len(values) - 1) * PERCENTILES // 100]
    return np.log(found.T) if in_logs else found.T + [origin_days(c.column) for c in columns]


def _gram(scaled: Array) -> Array:
    """Return the centred products of the lines of `scaled`, which is overwritten."""
    is_empty = ~np.isfinite(scaled)
    if is_empty.any():  # a mean stands in, as means keep every sum
        scaled[is_empty] = 0
        means = scaled.clip(-WILD, WILD).sum(axis=1) / (~is_empty).sum(axis=1).clip(min=1)
        scaled += is_empty * means[:, None]
    # No row weighs much, however wild it is. Scaling a row keeps its sum.
    weights = 1 / np.maximum(scaled.max(axis=0), -scaled.min(axis=0)).clip(min=1)
    scaled *= weights
    scaled -= np.outer(scaled @ weights / (weights @ weights), weights)
    return scaled @ scaled.T
