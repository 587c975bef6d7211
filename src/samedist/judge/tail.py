"""An upper quantile over replicates that arrive in chunks, without keeping them all."""

import math

import numpy as np

from samedist.core.arrays import Array


class Tail:
    """For each column, the largest values seen: just enough to interpolate the quantile."""

    def __init__(self, columns: int, replicates: int, level: float) -> None:
        self._level = level
        kept = min(replicates, math.ceil((1 - level) * replicates) + 2)
        self._largest = np.full((columns, kept), -np.inf)
        self._counts = np.zeros(columns, np.int64)

    def add(self, columns: slice | Array, values: Array) -> None:
        """Take in some replicates. NaN, an undefined statistic, is left out."""
        undefined = np.isnan(values)
        self._counts[columns] += values.shape[1] - undefined.sum(axis=1)
        self._keep(columns, np.where(undefined, -np.inf, values))

    def merge(self, other: "Tail") -> None:
        self._counts += other._counts
        self._keep(slice(None), other._largest)

    def quantile(self) -> Array:
        descending = -np.sort(-self._largest, axis=1)
        descending[self._counts == 0] = np.nan
        last = np.maximum(self._counts - 1, 0)
        position = last * self._level
        below = np.floor(position).astype(np.int64)
        columns = np.arange(len(last))
        low = descending[columns, last - below]
        high = descending[columns, np.maximum(last - below - 1, 0)]
        return low + (high - low) * (position - below)

    def _keep(self, columns: slice | Array, values: Array) -> None:
        together = np.concatenate([self._largest[columns], values], axis=1)
        together.partition(values.shape[1], axis=1)
        self._largest[columns] = together[:, values.shape[1] :]
