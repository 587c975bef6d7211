"""Describes the tails whose shares are tested, by the value at which each is cut."""

import math
from typing import NamedTuple

import numpy as np

from samedist.code.grids.blocks import Panel
from samedist.code.grids.plot_edges import as_days
from samedist.core.arrays import Array
from samedist.core.noise import just_under, without_noise
from samedist.results.bands import TailCut
from samedist.results.column_metrics import LOST_VALUES

# A cut at a rare value is named only if so many times the fewest rows that a result shows lie
# beyond it. It is rounded, which may move this share of them.
FAR_FROM_THE_END, MOVED_BY_ROUNDING = 4, 0.05


class _Cuts(NamedTuple):
    """Arrays [column, cut], in the order of `Tails`."""

    values: Array  # the first that is outside the tail; NaN where it must not be named
    is_exact: Array


def tail_cuts(panel: Panel, columns: Array, places: Array, is_high: Array) -> Array:
    """Describe one side of each of some cuts, or give None where it may not be told."""
    cuts, traits = panel.cached(_Cuts, lambda: _cuts(panel)), panel.grids.traits
    shape = (*cuts.values.shape, 2)
    keys = np.ravel_multi_index((columns, places, is_high.astype(np.intp)), shape)
    keys, index = np.unique(keys, return_inverse=True)
    j, places, sides = np.unravel_index(keys, shape)
    values, is_exact = cuts.values[j, places], cuts.is_exact[j, places]
    holds_value = is_exact & (sides != (2 * places >= shape[1]))
    is_short = is_exact & traits.is_float32[j]
    values[is_short] = values[is_short].astype(np.float32).astype(str).astype(float)
    of_dates = np.isfinite(traits.origin_days[j])
    by_key = (by_cut.tolist() for by_cut in (values, is_exact, holds_value, sides, of_dates))
    names = [TailCut(*cut) if math.isfinite(cut[0]) else None for cut in zip(*by_key, strict=True)]
    return np.array(names, object)[index]


def _cuts(panel: Panel) -> _Cuts:
    grids, under = panel.grids, panel.tails.counts
    is_high = 2 * np.arange(under.shape[1]) >= under.shape[1]
    sizes, inward = np.where(is_high, grids.counts[:, None] - under, under), 1 - 2 * is_high
    fewest = grids.traits.fewest_beyond[:, None]
    ranks = [under - is_high + inward * rows for rows in (0, fewest - 1, sizes)]
    values, next_few, inner = np.hsplit(grids.columns.take(np.hstack(ranks).clip(min=0)), 3)
    is_common = (values == next_few) & (np.abs(values) < 1e15)
    origins = grids.traits.origin_days[:, None]
    with np.errstate(all="ignore"):
        steps = 10 ** np.floor(np.log10(np.abs(inner - values) / 20) + 1e-6)
        values = np.where(np.isnan(origins), values, as_days(values, origins))
        # Outward, so that a heap of values that were clipped at the cut stays out of the tail.
        rounded = inward * np.floor(inward * values / steps + 1e-9) * steps
        moved = np.abs(grids.columns.count(rounded - np.nan_to_num(origins)) - under)
    is_told = sizes >= FAR_FROM_THE_END * fewest
    is_told &= moved <= MOVED_BY_ROUNDING * sizes + fewest // 2
    return _Cuts(np.select([is_common, is_told], [values, rounded], np.nan), is_common)


def lost_values(panel: Panel, runs: dict[str, Array]) -> dict[str, Array]:
    """Name the original's values beyond each end of a candidate's range, if they are all one.

    Several people must share it. `runs` count rows, as arrays [candidate, column].
    """
    found = {}
    for end, (run, field) in enumerate(LOST_VALUES.items()):
        if runs[run].max(initial=0) >= panel.grids.fewest_rows:
            values, rows = panel.cached(_Ends, lambda: _ends(panel))
            if not np.isnan(values[:, end]).all():
                found[field] = np.where(runs[run] == rows[:, end], values[:, end], np.nan)
    return found


class _Ends(NamedTuple):
    """Arrays [column, end]: the lowest and the highest value, and the rows that have each."""

    values: Array  # NaN where it must not be named
    rows: Array


def _ends(panel: Panel) -> _Ends:
    grids = panel.grids
    traits = grids.traits
    lowest, highest = traits.extremes.T
    under = grids.columns.count(np.column_stack([lowest, just_under(highest)]))
    rows = np.column_stack([under[:, 0], grids.counts - under[:, 1]])
    is_told = (rows >= traits.fewest_beyond[:, None]) & np.isfinite(traits.extremes)
    values = np.where(is_told & ~grids.categorical[:, None], traits.extremes, np.nan)
    for j, end in np.argwhere(~np.isnan(values)).tolist():
        if np.isnan(traits.origin_days[j]):
            values[j, end] = without_noise(float(values[j, end]), traits.is_float32[j])
        else:
            values[j, end] = as_days(values[j, end], traits.origin_days[j])
    return _Ends(values, rows)
