"""The docs' relations and copies in plain Python. It shares no code with the product.

A table is a dict of lists, with None for missing. A column of str holds labels.
"""

import math
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import combinations, pairwise, product


def is_labels(column):
    return any(isinstance(value, str) for value in column)


def places(column):
    values = [value for value in column if value is not None]
    counts, below, out = Counter(values), 0, {}
    for value in sorted(counts):
        out[value] = Fraction(2 * below + counts[value], 2 * len(values))
        below += counts[value]
    return out


def nearest(known, value):
    """The original's value that this one stands for, or None."""
    if value is None or isinstance(value, str):
        return value if value in known else None
    for low, high in pairwise(known):
        middle = low / 2 + high / 2
        if value <= (middle if middle < high else low):
            return low
    return known[-1]


def coded(original, column, steps):
    place = places(original)
    known = list(place)
    own_cells = steps == 8 and len(known) <= 8
    found = [nearest(known, value) for value in column]
    return [
        None if v is None else known.index(v) if own_cells else math.floor(steps * place[v])
        for v in found
    ]


def expects_unknown(original):
    counts = Counter(value for value in original if value is not None)
    once = sum(count == 1 for count in counts.values())
    return is_labels(original) and len(counts) > 8 and once >= 20 and 4 * once**2 >= counts.total()


def cells(original, column):
    if expects_unknown(original):
        known = list(places(original))
        column = [
            None if value is None else next((label for label in known if label >= value), known[-1])
            for value in column
        ]
    return [8 if cell is None else cell for cell in coded(original, column, 8)]


def dependence(rows):
    both, firsts, seconds = Counter(rows), *(Counter(side) for side in zip(*rows, strict=True))
    n = len(rows)
    return {
        (i, j): Fraction(both[i, j], n) - Fraction(firsts[i] * seconds[j], n * n)
        for i, j in product(range(9), repeat=2)
    }


def allowance(ours, theirs):
    rows, total = Counter(ours + theirs), len(ours) + len(theirs)
    out = 0.0
    for i, j in product(range(9), repeat=2):
        u = Fraction(sum(c for (a, _), c in rows.items() if a == i), total)
        w = Fraction(sum(c for (_, b), c in rows.items() if b == j), total)
        terms = [(((a == i) - u) * ((b == j) - w), c) for (a, b), c in rows.items() if u and w]
        mean = sum(term * c for term, c in terms) / total
        variance = sum((term - mean) ** 2 * c for term, c in terms) / total
        out += math.sqrt(variance * (1 / len(ours) + 1 / len(theirs))) / 2
    return out


def pair_distance(ours, theirs, allowed=None):
    """From each table's list of (first's cell, second's cell)."""
    first, second = dependence(ours), dependence(theirs)
    gap = {cell: float(first[cell] - second[cell]) for cell in first}
    widest = max(
        abs(sum(gap[cell] for cell in product(range(i + 1), range(j + 1)))) for i, j in gap
    )
    allowed = allowance(ours, theirs) if allowed is None else allowed
    return max(widest, sum(map(abs, gap.values())) / 2 - allowed)


def pair_rows(original, table, a, b):
    return list(zip(cells(original[a], table[a]), cells(original[b], table[b]), strict=True))


def relations(original, candidate):
    """By column, its `relation` and `related_to`."""
    scored = [n for n in original if any(v is not None for v in candidate.get(n, ()))]
    found = {name: {} for name in original}
    for a, b in combinations(scored, 2):
        sides = (pair_rows(original, table, a, b) for table in (original, candidate))
        found[a][b] = found[b][a] = pair_distance(*sides)
    out = {}
    for name, own in found.items():
        worst = max(own.values(), default=None)
        partner = next(
            (other for other in original if other in own and own[other] >= worst - 1e-12), None
        )
        out[name] = {"relation": worst, "related_to": partner}
    return out


def _rows(original, table, code):
    size = len(next(iter(table.values())))
    columns = [code(original[name], table.get(name, [None] * size)) for name in original]
    return list(zip(*columns, strict=True))


def _level(known, column):
    """Up to 64 labels have a level each. None is a missing value, and "new" an unknown label."""
    levels = coded(known, column, 64)
    if is_labels(known):
        few = len(places(known)) <= 64
        levels = [
            "new" if value is not None and level is None else value if few else level
            for value, level in zip(column, levels, strict=True)
        ]
    return levels


def gaps(original, candidate):
    """[candidate's row][original's row]"""
    ours, theirs = (_rows(original, table, _level) for table in (original, candidate))
    counts, labelled = (
        list(map(Counter, zip(*ours, strict=True))),
        list(map(is_labels, original.values())),
    )

    def gap(j, query, other):
        reach = max(1, math.ceil(Fraction(64 * counts[j][query], len(ours))))
        if query != other:
            is_ordered = not labelled[j] and None not in (query, other)
            reach = max(reach, min(64, 2 * abs(query - other) + 1)) if is_ordered else 64
        return round(4 * math.log2(reach))

    gap = cache(gap)
    return [[sum(map(gap, range(len(row)), row, other)) for other in ours] for row in theirs]


def matches(original, candidate, left_out=None):
    """The candidate's rows that equal a rare row, with the first such; and the original's share."""
    kept = {name: values for name, values in original.items() if name != left_out}
    ours, theirs = (_rows(kept, table, lambda _, column: column) for table in (kept, candidate))
    counts = Counter(ours)
    found = {
        row: ours.index(values) for row, values in enumerate(theirs) if 1 <= counts[values] <= 4
    }
    return found, sum(2 <= counts[values] <= 5 for values in ours) / len(ours)
