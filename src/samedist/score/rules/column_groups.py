"""Divides a wide table's columns into groups, within which pairs and rules are sought.

That keeps their time in step with the columns. A quick look at all pairs, in a few of the
original's rows, puts those that are related into one group.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from samedist.code.original import Original
from samedist.core.arrays import Array, ceil_div, slices
from samedist.core.hashing import mixed
from samedist.count.encoded import ColumnGroup
from samedist.options.settings import Settings
from samedist.score.rules.real_rows import RealRows

GROUP_COLUMNS = 256
# The look takes about so many values, and at least so many rows.
SCREENED_VALUES = 1 << 21
FEWEST_SCREENED_ROWS = 256
# A column is drawn to so many others. A sum may have as many terms.
PARTNERS = 5
# With 2·ln(pairs) added, chance gives a pair this strength once in about 100 tables.
LEAST_STRENGTH = 15
# Scores are whole numbers within these, so that float32 sums of their products are exact.
STEPS_A_DEVIATION = 8
LARGEST_SCORE = 63


def column_groups(
    original: Original, columns: Sequence[int], settings: Settings
) -> list[ColumnGroup]:
    """Divide some of the original's columns. The groups hold their places among those."""
    if len(columns) <= GROUP_COLUMNS:
        return [tuple(range(len(columns)))]

    def divide() -> list[ColumnGroup]:
        real = RealRows(original, settings)
        rows = real.chosen[: max(SCREENED_VALUES // len(columns), FEWEST_SCREENED_ROWS)]
        is_label = original.described.are("categorical")[list(columns)]
        scores = np.array(list(map(_scores, real.in_rows(columns, rows), is_label)))
        return _packed(_clusters(len(columns), sorted(_related_pairs(scores), reverse=True)))

    return original.column_groups.get(tuple(columns), divide)


def _scores(values: Array, is_label: bool) -> Array:
    """Return [2, row]: one score that follows a column's order, and one that sees other shapes."""
    is_empty = np.isnan(values)
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    places = (counts.cumsum() - counts / 2)[codes] / max(np.count_nonzero(~is_empty), 1)
    ordered = np.where(is_empty, 0, places - 0.5)
    other = np.where(is_empty, 1, np.abs(ordered))
    if is_label:
        other = mixed(codes.astype(np.uint64), np.zeros(1)) / 2.0**64
    both = np.array([ordered, other])
    both -= both.mean(axis=1, keepdims=True)
    both *= STEPS_A_DEVIATION / both.std(axis=1, keepdims=True).clip(min=1e-9)
    return both.round().clip(-LARGEST_SCORE, LARGEST_SCORE).astype(np.float32)


def _related_pairs(scores: Array) -> Iterator[tuple[float, int, int]]:
    """Yield each column with its strongest partners beyond chance, after that strength."""
    columns, _, rows = scores.shape
    lines = scores.swapaxes(0, 1).reshape(-1, rows)
    least = (LEAST_STRENGTH + 4 * math.log(columns)) * rows * STEPS_A_DEVIATION**4
    for some in slices(columns, GROUP_COLUMNS):
        products = lines @ scores[some].swapaxes(0, 1).reshape(-1, rows).T
        squares = np.square(products, out=products).reshape(2, columns, 2, -1)
        strengths = squares[0, :, 0] + squares[0, :, 1] + squares[1, :, 0] + squares[1, :, 1]
        np.fill_diagonal(strengths[some], 0)
        for k in np.flatnonzero(strengths.max(axis=0) > least).tolist():
            own = strengths[:, k]
            for other in own.argpartition(-PARTNERS)[-PARTNERS:].tolist():
                if own[other] > least:
                    yield float(own[other]), some.start + k, other


def _clusters(columns: int, pairs: list[tuple[float, int, int]]) -> list[list[int]]:
    """Join the columns of each pair in turn, with all that they are joined to, if those fit."""
    of_column = [[j] for j in range(columns)]
    for _, one, other in pairs:
        smaller, larger = sorted((of_column[one], of_column[other]), key=len)
        if smaller is not larger and len(smaller) + len(larger) <= GROUP_COLUMNS:
            larger += smaller
            for j in smaller:
                of_column[j] = larger
    return list({id(cluster): cluster for cluster in of_column}.values())


def _packed(clusters: list[list[int]]) -> list[ColumnGroup]:
    """Fill groups of about one size in order, so that neighbours in the table stay together."""
    columns = sum(map(len, clusters))
    size = ceil_div(columns, ceil_div(columns, GROUP_COLUMNS))
    groups: list[list[int]] = []
    for cluster in clusters:
        if with_room := next((own for own in groups if len(own) + len(cluster) <= size), None):
            with_room += cluster
        else:
            groups.append(cluster)
    groups.sort(key=len)
    if len(groups[0]) == 1:  # it would be in no pair
        groups[1] += groups[0]
        del groups[0]
    return sorted(tuple(sorted(group)) for group in groups)
