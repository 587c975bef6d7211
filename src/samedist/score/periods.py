"""Tests the period that one series covers, which varies far less than its values do."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from samedist.code.original import Original
from samedist.core.arrays import Array
from samedist.results.findings import ColumnTest, Finding
from samedist.score.columns import ks_p_value


@dataclass(frozen=True)
class OtherPeriod:
    column: str
    gap: float  # between the shares of the rows up to some time


def other_periods(
    original: Original, by_column: dict[str, Array], alpha: float
) -> Iterator[tuple[int, Finding]]:
    """Yield each candidate whose times differ beyond chance, with a finding."""
    time = original.time
    if not time or time.place is None or not (effect := time.period_effect):
        return
    name = time.column.name
    gaps, n, m = (by_column[field][:, time.place] for field in ("ks", "n", "m"))
    p = ks_p_value(gaps, n / effect, m.clip(min=1) / effect)
    for i in np.flatnonzero(p <= alpha / len(original.columns)).tolist():
        test = ColumnTest(float(p[i]), float(gaps[i]))
        evidence = OtherPeriod(name, test.size)
        yield i, Finding("shape", "distance", columns=(name,), test=test, evidence=evidence)
