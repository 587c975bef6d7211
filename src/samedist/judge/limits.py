"""The limits that `--max` and `--min` set."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import InputError, quoted, suggestion
from samedist.core.names import Names
from samedist.options.settings import Limits
from samedist.results.column_list import ColumnInfo
from samedist.results.metrics import Level, Metric
from samedist.score import catalogue, summary

# `--min` takes this beside the metrics.
ROWS = "rows"


@dataclass(frozen=True)
class Limit:
    column: str | None
    metric: str
    value: float

    @classmethod
    def parse(cls, text: str, is_floor: bool = False) -> "Limit":
        target, _, number = text.rpartition("=")
        column, has_column, metric = target.rpartition(":")
        metric = metric.strip() or "distance"
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        if metric == ROWS and not has_column:
            if not (is_floor and value >= 0 and value.is_integer()):
                raise InputError(
                    f"{'--min' if is_floor else '--max'} {quoted(text)}: the fewest rows are set "
                    "with --min rows=N, where N is a whole number."
                )
            return cls(None, ROWS, value)
        declared = catalogue.metrics().get(metric)
        if is_floor and not (declared and declared.higher_is_better and math.isfinite(value)):
            floored = (n for n, m in catalogue.metrics().items() if m.higher_is_better)
            names = " or ".join([ROWS, *floored])
            raise InputError(f"--min {quoted(text)} must be METRIC=VALUE, where METRIC is {names}.")
        if not is_floor and declared and declared.higher_is_better:
            raise InputError(
                f"--max {quoted(text)}: a higher {metric} is better. Give it to --min."
            )
        if not is_floor and not 0 <= value < math.inf:
            raise InputError(
                f"--max {quoted(text)} must be VALUE, METRIC=VALUE or COLUMN:METRIC=VALUE, "
                "with a number that is 0 or more."
            )
        gating = [name for name, declared in catalogue.metrics().items() if declared.gates]
        if metric not in gating:
            hint = suggestion(metric, gating)
            hint = hint or f" For a column, write {metric}:distance={number}."
            raise InputError(f"--max {quoted(text)}: {quoted(metric)} takes no limit.{hint}")
        limit = cls(column if has_column else None, metric, value)
        if has_column and limit.of_table:
            raise InputError(
                f"{limit.option} {quoted(text)}: {metric} is of whole rows. "
                f"Write {metric}={number}."
            )
        return limit

    @property
    def of_table(self) -> bool:
        return catalogue.metrics()[self.metric].level is Level.TABLE

    @property
    def option(self) -> str:
        return option_for(catalogue.metrics()[self.metric])

    def __str__(self) -> str:
        return ("" if self.column is None else f"{self.column}:") + f"{self.metric}={self.value}"


def option_for(metric: Metric) -> str:
    return "--min" if metric.higher_is_better else "--max"


def parse_limits(given: Limits | None, are_floors: bool = False) -> tuple[Limit, ...]:
    if isinstance(given, Mapping):
        given = [f"{target}={value}" for target, value in given.items()]
    elif isinstance(given, str) or not isinstance(given, Iterable):
        given = [] if given is None else [given]
    return tuple(Limit.parse(str(limit), are_floors) for limit in given)


def column_limits(
    limits: Iterable[Limit], columns: Sequence[ColumnInfo], metrics: Iterable[str]
) -> dict[str, Array]:
    """Return each column's limit by metric: infinite where it has none, or is not judged by it.

    A limit that would judge nothing is refused.
    """
    names = Names([column.name for column in columns])
    found: dict[str, Array] = {}
    for limit in sorted(limits, key=lambda limit: (limit.column is not None, -limit.value)):
        catalogue.require_computed(limit.metric, metrics, f"{limit.option} {limit}")
        if limit.of_table:
            continue
        judged = summary.judged_columns(limit.metric, columns)
        by_column = found.setdefault(limit.metric, np.full(len(columns), np.inf))
        if limit.column is None:
            summary.require_judged(limit.metric, columns, "--max")
            by_column[judged] = limit.value
        elif judged[j := names.require(limit.column, "--max", "The comparison")]:
            by_column[j] = limit.value
        else:
            raise InputError(
                f"--max {limit}: {limit.metric} does not apply to column {quoted(limit.column)}. "
                f"{summary.needs(limit.metric)} Use {limit.column}:distance={limit.value}."
            )
    return found
