"""Searches all pairs of a sample's columns for the few that best rule combinations out."""

import numpy as np

from samedist.core.arrays import Array, as_slice, spans
from samedist.core.concurrency import run_all
from samedist.core.thresholds import RULE_LEAST_SHARE, RULED_OUT_RARITY
from samedist.results.detail import FEWEST_ROWS
from samedist.score.rules.codings import Coding
from samedist.score.rules.rule import RULES_A_COLUMN, strongest

# So many of a column's values are counted, and the rest are one more.
COUNTED_VALUES = 32
# The values of one call to `bincount`.
TILE_VALUES = 1 << 16
# Rows that share a label must agree in another column this much more often than others do.
LEAST_AGREEMENT = 0.1
# A column with this share of its rows in ranges is smooth.
SMOOTH_SHARE = 0.98
# Two such need this correlation.
LEAST_CORRELATION = 0.5
# Among more columns, the pairs are counted in fewer rows, and each column keeps fewer.
MANY_COLUMNS = 64
FEWER_ROWS = 1024
FEWER_RULES = 2


def promising_pairs(
    codings: list[Coding], codes: list[Array], threads: int
) -> list[tuple[int, int]]:
    """Choose pairs of columns, given each one's codes in the sample."""
    size = len(codes[0])
    counts = [np.bincount(codes[i], minlength=coding.size) for i, coding in enumerate(codings)]
    in_ranges = np.array([counts[i][coding.is_range].sum() for i, coding in enumerate(codings)])
    is_smooth = in_ranges >= SMOOTH_SHARE * size
    order = np.argsort(is_smooth, kind="stable").tolist()
    rough = int((~is_smooth).sum())
    strengths = np.zeros((len(order),) * 2)
    is_wide = len(order) > MANY_COLUMNS
    counted = FEWER_ROWS if is_wide else size
    most = FEWER_RULES if is_wide else RULES_A_COLUMN
    if rough:
        few = [_commonest(codings[i], codes[i][:counted]) for i in order]
        strengths[np.ix_(order[:rough], order)] = _by_empty_cells(few, rough, threads)
    if long := [i for i, coding in enumerate(codings) if coding.size > COUNTED_VALUES + 2]:
        by_row = np.column_stack(codes)
        usual = np.array([((rows / size) ** 2).sum() for rows in counts])
        for i in long:
            agreements = _by_agreement(codings[i], codes[i], by_row, usual)
            strengths[i] = np.maximum(strengths[i], agreements)
    pairs = strongest(strengths * (strengths >= RULE_LEAST_SHARE / 2), most)
    # Smooth columns rule out much the same rows with any partner, so each keeps just one.
    if len(smooth := order[rough:]) > 1:
        correlations = _by_correlation(np.array([codes[i] for i in smooth], np.float32))
        found = strongest(correlations * (correlations >= LEAST_CORRELATION), 1)
        pairs += [(smooth[i], smooth[j]) for i, j in found]
    return sorted(pairs)


def _by_empty_cells(columns: list[tuple[Array, Array]], firsts: int, threads: int) -> Array:
    """Return [first, later column]: the ruled-out share, less twice what chance rules out."""
    codes, shares = zip(*columns, strict=True)
    size = len(codes[0])
    starts = np.cumsum([0, *map(len, shares)])
    # One histogram serves many partners, whose codes lie end to end.
    joined = np.array(codes) + starts[:-1, None]
    joined_shares = np.concatenate(shares)
    owners = np.repeat(range(len(codes)), np.diff(starts))
    strengths = np.zeros((firsts, len(codes)))

    def fill(i: int) -> None:
        for later in spans(range(i + 1, len(codes)), max(1, TILE_VALUES // size)):
            start = starts[later.start]
            stop = starts[later.stop]
            some = slice(start, stop)
            bins = joined[as_slice(later)] + (codes[i] * (stop - start) - start)
            most = (shares[i][:, None] * (size / RULED_OUT_RARITY) * joined_shares[some]).ravel()
            counts = np.bincount(bins.ravel(), minlength=len(most))
            low = (counts <= most + 1).nonzero()[0]
            counts = counts[low]
            most = most[low]
            gains = np.where(counts <= most, most * RULED_OUT_RARITY, 0) - 2 * counts
            partners = owners[None, some].repeat(len(shares[i]), axis=0).take(low)
            strengths[i] += np.bincount(partners, gains, len(codes)) / size

    run_all(fill, list(range(firsts)), threads if joined.size > 4 * TILE_VALUES else 1)
    return strengths


def _commonest(coding: Coding, codes: Array) -> tuple[Array, Array]:
    """Return the codes, made few, and each one's share: NaN if it is not judged."""
    codes = codes.astype(np.intp)
    rest = coding.unjudged
    if rest is not None and rest > COUNTED_VALUES:
        is_missing = codes > rest
        rest = COUNTED_VALUES
        codes = np.minimum(codes, rest) + is_missing
    counts = np.bincount(codes)
    is_judged = (counts >= FEWEST_ROWS) & (np.arange(len(counts)) != rest)
    return codes, np.where(is_judged, counts / len(codes), np.nan)


def _by_agreement(coding: Coding, codes: Array, by_row: Array, usual: Array) -> Array:
    """Return how much more often than `usual` two rows with one label agree, in each column.

    This sees a label that decides another column, however many labels there are.
    """
    order = np.argsort(codes, kind="stable")
    labels = codes[order]
    twins = np.flatnonzero((labels[1:] == labels[:-1]) & (labels[1:] < coding.size - 2))
    if not len(twins):
        return np.zeros(len(usual))
    gains = (by_row[order[twins]] == by_row[order[twins + 1]]).mean(axis=0) - usual
    return np.where(gains > LEAST_AGREEMENT + 1.5 / np.sqrt(len(twins)), gains, 0)


def _by_correlation(codes: Array) -> Array:
    """Return the strongest correlation of two columns, or of their distances from the middle."""
    codes -= codes.mean(axis=1, keepdims=True)
    both = np.abs(np.corrcoef(np.vstack([codes, np.abs(codes)]), dtype=np.float32))
    return np.nan_to_num(both).reshape(2, len(codes), 2, -1).max(axis=(0, 2)).round(3)
