"""Finds the texts that reuse one real person's words, more often than other real texts do."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.code.identifiers import Keys, Prose
from samedist.code.texts import Sharing
from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.likelihood import CRITICAL_G, g_of_table
from samedist.core.thresholds import SURE_TEXT_FACTOR, SURE_TEXT_RUNS


class Reuse(NamedTuple):
    rows: Array
    original_rows: Array  # by those: the first of the person whose words they have
    share: float
    chance: float


def reuse(known: Prose, keys: Keys, is_real: Array, units: Units, leaks: bool) -> Reuse | None:
    """Test a candidate's column, of whose distinct texts some are real as a whole.

    It `leaks` if those were found to be beyond chance, as keys.
    """
    real = known.runs
    is_new = np.append(~is_real, False)[keys.of_row]
    found = real.shared_by(pc.if_else(pa.array(is_new), keys.text, None), units.of_row)
    if level := _level_beyond_chance(known, found):
        return _from_level(known, found, level, units)
    if not leaks and is_real.any():
        found = real.shared_by(keys.text, units.of_row)
    sure = max(SURE_TEXT_RUNS, SURE_TEXT_FACTOR * int(real.usual.max(initial=0)))
    return _from_level(known, found, sure, units) if (found.scores >= sure).any() else None


def _level_beyond_chance(known: Prose, found: Sharing) -> int | None:
    """Return the number of shared runs that most clearly more units reach than real people do."""
    real = known.runs
    levels = np.unique(found.scores)
    if not len(levels):
        return None
    m = len(found.by_unit)
    n = len(real.usual)
    theirs = m - np.sort(found.by_unit).searchsorted(levels)
    ours = n - np.sort(real.usual).searchsorted(levels)
    # Real people who share a run count twice, and where a join repeats rows, so does every text.
    g = g_of_table(theirs, m - theirs, ours / 2, (n - ours) / 2) / known.people_a_text
    g *= theirs * n > ours * m
    k = int(g.argmax())
    # Each doubling of the levels gives chance one more try.
    critical = CRITICAL_G + 2 * np.log(len(levels).bit_length())
    return int(levels[k]) if g[k] > critical else None


def _from_level(known: Prose, found: Sharing, level: int, units: Units) -> Reuse:
    is_reused = found.scores >= level
    share = float(is_reused.sum() / units.rows)
    chance = float(share * (known.runs.usual >= level).mean() / (found.by_unit >= level).mean())
    first_rows = np.unique(known.units.of_row, return_index=True)[1]
    return Reuse(found.rows[is_reused], first_rows[found.people[is_reused]], share, chance)
