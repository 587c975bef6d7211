"""Finds and tests the combination of two columns' values that differs most.

See docs/reference/metrics.md.
A *combination* is a band of each column. With the rest of each, it makes a 2 × 2 table.
"""

from typing import NamedTuple

import numpy as np

from samedist.code.grids.levels import CELLS, MISSING_CELL
from samedist.core.arrays import Array, slices
from samedist.core.thresholds import (
    COMBINATION_CLEAR_G,
    COMBINATION_LEAST_G,
    PAIR_LEAST_DEVIATIONS,
    PAIR_LEAST_SURPRISE,
)
from samedist.count.batch import CodedBatch
from samedist.count.encoded import Pairs
from samedist.count.pair_distances import PairDistances
from samedist.count.relations import cell_variances, surprises
from samedist.results.bands import Combination
from samedist.results.detail import largest_unit
from samedist.results.disclosure import PAIR_UNITS, Disclosure
from samedist.results.scores import scattered
from samedist.score.bands import BandPlace, bands_at

# Each cell alone. Numbers and dates also have the cells up to each cut, and those from it.
BANDS = (
    *(range(cell, cell + 1) for cell in range(CELLS)),
    *(range(cut) for cut in range(2, MISSING_CELL)),
    *(range(cut, MISSING_CELL) for cut in range(1, MISSING_CELL - 1)),
)
TESTS_A_PAIR = len(BANDS) ** 2
_CELLS_OF_BANDS = np.array([[cell in band for cell in range(CELLS)] for band in BANDS], float)
PAIRS_AT_ONCE = 128


class _Strongest(NamedTuple):
    """Each pair's combination that differs most clearly, as arrays by pair."""

    g: Array
    gap: Array  # between the tables' shares, each less what independent columns would give it
    rows: Array  # of the candidate
    original_rows: Array
    # [pair, column]: each band, and the ranks in the original at which it starts and stops.
    bands: Array
    starts: Array
    stops: Array

    def only(self, chosen: Array) -> "_Strongest":
        return _Strongest(*(by_pair[chosen] for by_pair in self))


def combination_fields(pairs: PairDistances, batch: CodedBatch) -> dict[str, Array]:
    """Test each column with its worst partner and its most surprising one, and keep one test.

    Where that is not the worst partner's, the combination with that one is described as well.
    """
    original = batch.original
    shape = pairs.relations.shape
    partners = np.stack([pairs.partners, pairs.surprising_partners])
    deviations = 4 * pairs.relations * np.sqrt(pairs.sizes)[:, None]
    places = np.nonzero([deviations > PAIR_LEAST_DEVIATIONS, pairs.surprises > PAIR_LEAST_SURPRISE])
    if not len(places[0]):
        return {}
    chosen, of_place = pairs.distinct(Pairs(places[1], places[2], partners[places]))
    columns = pairs.columns(chosen)
    found = _strongest(pairs, chosen, ~original.described.are("categorical")[columns])
    g = np.zeros(partners.shape)
    g[places] = found.g[of_place] / largest_unit(original.fewest_rows) / original.units.block_rows
    index = np.full(partners.shape, -1)
    index[places] = of_place

    def described(prefix: str, index: Array, is_told: Array) -> dict[str, Array]:
        cells = np.nonzero(is_told)
        used, among = np.unique(index[cells], return_inverse=True)
        some = found.only(used)
        candidates = chosen.candidates[used, None] // original.groups
        sides = (candidates, columns[used], some.starts, some.stops, some.bands == MISSING_CELL)
        listed = np.stack(np.broadcast_arrays(*sides), axis=2).reshape(-1, len(sides)).tolist()
        bands = list(bands_at(batch, list(map(BandPlace._make, listed)), pairs.original.bands))
        rule = Disclosure.of_rows(original.fewest_rows)
        fields = {
            "": np.array(list(map(Combination, bands[::2], bands[1::2])), object),
            "_rows": some.rows,
            "_original_rows": rule.rounded(some.original_rows, PAIR_UNITS),
        }
        return {prefix + name: scattered(v[among], cells, shape) for name, v in fields.items()}

    # The worst partner's is the widest, which matters under a tolerance.
    kept = ((g[0] < COMBINATION_CLEAR_G) & (g[1] > g[0])).astype(np.intp)[None]
    of_worst = index[0]
    g, index, partners = (np.take_along_axis(a, kept, 0)[0] for a in (g, index, partners))
    is_tested = g > COMBINATION_LEAST_G
    cells = np.nonzero(is_tested)
    of_test = {
        "combined_with": np.array(original.described.names, object)[partners[cells]],
        "combination_gap": found.gap[index[cells]].round(6),
        "combination_g": g[cells].round(1),
    }
    return (
        {name: scattered(values, cells, shape) for name, values in of_test.items()}
        | described("combination", index, is_tested)
        | described("related_in", of_worst, (of_worst >= 0) & ~(is_tested & (index == of_worst)))
    )


def _strongest(pairs: PairDistances, chosen: Pairs, are_ordered: Array) -> _Strongest:
    counts = pairs.counts(chosen)
    parts = [
        _best_bands(counts[0][some], counts[1][some], are_ordered[some])
        for some in slices(len(are_ordered), PAIRS_AT_ONCE)
    ]
    bands, gaps = map(np.concatenate, zip(*parts, strict=True))
    first, second = (np.stack([held, 1 - held], 1) for held in _CELLS_OF_BANDS[bands.T])
    ours, theirs = (
        (first @ table @ second.transpose(0, 2, 1)).reshape(-1, 4).T for table in counts
    )
    totals = np.stack([counts[0].sum(axis=2), counts[0].sum(axis=1)], axis=1)
    before = np.pad(totals.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    ends = np.array([[band.start, band.stop] for band in BANDS])[bands]
    starts, stops = np.take_along_axis(before, ends, 2).transpose(2, 0, 1)
    return _Strongest(
        g_of_odds_ratios(ours, theirs), gaps, theirs[0], ours[0], bands, starts, stops
    )


def _best_bands(original: Array, candidate: Array, are_ordered: Array) -> tuple[Array, Array]:
    """Return each pair's most surprising combination as [pair, column], and its gap."""

    def shares(counts: Array) -> tuple[Array, Array, Array]:
        counts = counts / counts.sum(axis=(1, 2), keepdims=True)
        down = _CELLS_OF_BANDS @ counts
        across = counts.sum(axis=1) @ _CELLS_OF_BANDS.T
        return down @ _CELLS_OF_BANDS.T, down.sum(axis=2)[:, :, None], across[:, None]

    n, m = (counts.sum(axis=(1, 2), keepdims=True) for counts in (original, candidate))
    ours, theirs, both = map(shares, (original, candidate, original + candidate))
    moved = theirs[0] - ours[0]
    gaps = moved - (theirs[1] * theirs[2] - ours[1] * ours[2])
    scores = surprises(np.abs(gaps), cell_variances(both[0].copy(), *both[1:]), n, m)
    # The combination's own share must show the change, or naming it would explain nothing.
    scores *= 2 * moved * gaps >= gaps * gaps
    is_band = are_ordered[:, :, None] | (np.arange(len(BANDS)) < CELLS)
    scores *= is_band[:, 0, :, None] & is_band[:, 1, None, :]
    # The four corners of a 2 × 2 table are equal evidence, and the rarest is the plainest.
    scores *= 1 - 1e-6 * both[0]
    bands = np.divmod(scores.reshape(len(scores), -1).argmax(axis=1), len(BANDS))
    return np.column_stack(bands), np.abs(gaps[np.arange(len(gaps)), *bands])


def g_of_odds_ratios(ours: Array, theirs: Array) -> Array:
    """Return G for two 2 × 2 tables, each [4, …], against their having one odds ratio.

    So a column whose own shares changed does not make its relations differ.
    """
    seen = np.concatenate([ours, theirs])
    # A fit keeps every margin, so it adds one amount to these counts, and takes it from the others.
    rising = seen[[0, 3, 5, 6]]
    falling = seen[[1, 2, 4, 7]]
    low = -rising.min(axis=0)
    high = falling.min(axis=0)
    for _ in range(40):
        shift = (low + high) / 2
        is_over = (rising + shift).prod(axis=0) > (falling - shift).prod(axis=0)
        low = np.where(is_over, low, shift)
        high = np.where(is_over, shift, high)
    seen = np.vstack([rising, falling])
    fitted = np.vstack([rising + shift, falling - shift])
    ratios = np.divide(seen, fitted, out=np.ones(seen.shape), where=seen > 0)
    return 2 * (seen * np.log(ratios)).sum(axis=0)
