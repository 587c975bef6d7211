"""Thresholds and power by sample size, gathered from chunks of replicates."""

from collections.abc import Sequence

import numpy as np

from samedist.core.arrays import TOLERANCE, Array, as_slice
from samedist.core.limits import MAX_SAMPLE_SIZE
from samedist.count.measures import Contrast
from samedist.judge.tail import Tail
from samedist.options.settings import Settings
from samedist.results.column_list import ColumnInfo
from samedist.results.record import StudyRow
from samedist.results.saving import Absent
from samedist.results.scores import to_plain
from samedist.score import catalogue

# By size and metric, an array [column].
BySize = dict[tuple[int, str], Array]

# Unless sizes are given, a study tries the first of these, and the second as far as it can.
SMALL_SIZES = (50, 100, 500)
LARGE_SIZES = (2000, 10_000, 100_000, 1_000_000)


def tested_sizes(settings: Settings, original_size: int) -> tuple[int, ...]:
    """Return the sizes to try. The last is the most that a table like the original can give."""
    if settings.sizes:
        return settings.sizes
    largest = min(original_size // 2, MAX_SAMPLE_SIZE)
    larger = [size for size in LARGE_SIZES if size < largest]
    return tuple(sorted({*SMALL_SIZES, *larger, largest} - {0}))


class ThresholdSummary:
    """The distances between two resamples of the original."""

    def __init__(self, columns: int, sizes: Sequence[int], settings: Settings) -> None:
        self._metrics = catalogue.resampled(settings.metrics)
        self._tails = {
            (size, metric): Tail(columns, settings.replicates, 1 - settings.alpha)
            for size in sizes
            for metric in self._metrics
        }

    def add(self, span: range, size: int, contrast: Contrast) -> None:
        for metric in self._metrics:
            self._tails[size, metric].add(as_slice(span), getattr(contrast, metric))

    def merge(self, other: "ThresholdSummary") -> None:
        for key, tail in self._tails.items():
            tail.merge(other._tails[key])

    def thresholds(self) -> BySize:
        return {key: tail.quantile() for key, tail in self._tails.items()}


class PowerSummary:
    """How often draws from one candidate exceed the thresholds."""

    def __init__(self, thresholds: BySize) -> None:
        self._thresholds = thresholds
        self._defined = {key: np.zeros(len(values)) for key, values in thresholds.items()}
        self._over = {key: np.zeros(len(values)) for key, values in thresholds.items()}

    def add(self, span: range, size: int, contrast: Contrast) -> None:
        columns = as_slice(span)
        for (own_size, metric), thresholds in self._thresholds.items():
            if own_size == size:
                excess = getattr(contrast, metric) - thresholds[columns, None]
                self._defined[size, metric][columns] += (~np.isnan(excess)).sum(axis=1)
                self._over[size, metric][columns] += (excess > TOLERANCE).sum(axis=1)

    def merge(self, other: "PowerSummary") -> None:
        for key in self._thresholds:
            self._defined[key] += other._defined[key]
            self._over[key] += other._over[key]

    def power(self) -> BySize:
        return {
            key: self._over[key] / np.where(defined > 0, defined, np.nan)
            for key, defined in self._defined.items()
        }


def study_rows(
    thresholds: BySize,
    powers: dict[str, BySize],
    holdout: BySize | None,
    columns: Sequence[ColumnInfo],
) -> list[StudyRow]:
    rows = []
    for key, values in thresholds.items():
        size, metric = key
        levels = to_plain(values)
        by_name = {name: to_plain(power[key]) for name, power in powers.items()}
        baseline = to_plain(holdout[key]) if holdout else [Absent.KEY] * len(columns)
        rows += [
            StudyRow(
                size,
                column.name,
                metric,
                levels[j],
                {name: shares[j] for name, shares in by_name.items()},
                baseline[j],
            )
            for j, column in enumerate(columns)
            if column.kind in catalogue.metrics()[metric].kinds
        ]
    return rows
