"""docs/reference/metrics.md in exact fractions. It shares no code with the product."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from fractions import Fraction
from itertools import accumulate


def present(values):
    return sorted(v for v in values if v is not None and v == v)


def tree(values, depth):
    if depth == 0:
        return []
    half, odd = divmod(len(values), 2)
    median = values[half] if odd else values[half - 1] / 2 + values[half] / 2
    return [*tree(values[:half], depth - 1), median, *tree(values[half + odd :], depth - 1)]


def tree_gap(x, y):
    if not all(map(math.isfinite, x + y)):
        return None
    scale = max(map(abs, x + y))
    if scale == 0:
        return [0.0] * len(x)
    x, y = [v / scale for v in x], [v / scale for v in y]
    return [2 * (a - b) / (math.hypot(*x) + math.hypot(*y)) for a, b in zip(x, y, strict=True)]


def grid(values, binning="auto"):
    """The minimum, and the upper edges."""
    finite = [v for v in present(values) if math.isfinite(v)]
    lo, hi = finite[0], finite[-1]
    bins = min(200, max(20, round(min(0.75 * (hi - lo), 1e9))))
    if binning == "auto":
        mean = sum(map(Fraction, finite)) / len(finite)
        m2, m3 = (sum((Fraction(v) - mean) ** k for v in finite) / len(finite) for k in (2, 3))
        binning = "count" if m3**2 > m2**3 else "width"
    if binning == "count":
        edges = [finite[math.ceil(Fraction(k * len(finite), bins)) - 1] for k in range(1, bins + 1)]
    else:
        unit = 2.0**20 if max(-lo, hi) > 1e300 else 1
        edges = [
            (lo / unit + (hi / unit - lo / unit) * k / bins) * unit for k in range(1, bins)
        ] + [hi]
    return lo, sorted(set(edges))


def histogram(values, bins):
    """`bins` is a grid, or a list of labels."""
    if isinstance(bins, list):
        counts = Counter(values)
        return [counts[label] for label in bins]
    lo, edges = bins
    counts = Counter(0 if v < lo else 1 + bisect_left(edges, v) for v in values)
    return [counts[k] for k in range(len(edges) + 2)]


def share_gaps(x, y, bins):
    pairs = zip(accumulate(histogram(x, bins)), accumulate(histogram(y, bins)), strict=True)
    return [Fraction(f, len(x)) - Fraction(g, len(y)) for f, g in pairs]


def unshared(one, other):
    counts = Counter(other)
    once, twice = (list(counts.values()).count(times) for times in (1, 2))
    share = sum(value not in counts for value in one) / len(one)
    return share - (once + 2 * math.sqrt(once + 2 * twice)) / len(other)


def runs(original, candidate, categorical):
    x, y = present(original), present(candidate)
    if categorical:
        ours, theirs = Counter(x), Counter(y)
        return {
            "new_label": max((c for label, c in theirs.items() if label not in ours), default=0),
            "lost_label": max((c for label, c in ours.items() if label not in theirs), default=0),
            "labels": len(ours | theirs),
            "below_original": None,
        }
    return {
        "below_original": sum(v < x[0] for v in y),
        "above_original": sum(v > x[-1] for v in y),
        "below_candidate": sum(v < y[0] for v in x),
        "above_candidate": sum(v > y[-1] for v in x),
        "labels": None,
    }


def p_value(found, tolerance=0, columns=1):
    """From a column's saved distance, counts, runs, share and combination."""
    n, m, excess = found["n"], found["m"], max(0, found["distance"] - tolerance)
    p = min(1.0, 2 * math.exp(-2 * excess**2 * n * m / (n + m)))
    owners = {"below_original": m, "above_original": m, "new_label": m}
    for run, own in (
        owners | {"below_candidate": n, "above_candidate": n, "lost_label": n}
    ).items():
        if found[run] and found[run] / own > tolerance / 10:
            chance = math.prod((own - i) / (n + m - i) for i in range(found[run]))
            p = min(p, chance * 10 * (found["labels"] or 4))

    def chance_of(g, gap, tests):
        return 20 * tests * math.exp(-g / 2 * max(0, 1 - tolerance / gap) ** 2)

    if found["share_g"]:
        low, high = sorted([found["share"], found["original_share"]])
        gap = math.inf if high >= 2 * low and high - low > tolerance / 10 else high - low
        p = min(p, chance_of(found["share_g"], gap, (found["labels"] or 20) + 1))
    if found.get("combination_g"):
        p = min(p, chance_of(found["combination_g"], found["combination_gap"], 441 * (columns - 1)))
    return p


def score(original, candidate, categorical=False, depth=5, binning="auto", alpha=0.05):
    x, y = present(original), present(candidate)
    n, m = len(x), len(y)
    missing = float(abs(Fraction(n, len(original)) - Fraction(m, len(candidate))))
    if not m:
        return {"n": n, "m": 0, "missing": missing, "distance": 1.0, "ks": None, "tv": None}
    bins = sorted({*x, *y}) if categorical else grid(x, binning)
    counts = list(zip(histogram(x, bins), histogram(y, bins), strict=True))
    ks = float(max(map(abs, share_gaps(x, y, bins))))
    critical = math.sqrt(-math.log(alpha / 2) / 2) * math.sqrt((n + m) / (n * m))
    out = {
        "n": n,
        "m": m,
        "missing": missing,
        "ks": ks,
        "ks_critical": critical,
        "ks_differs": ks > critical,
        "ks_p": min(1.0, 2 * math.exp(-2 * ks**2 * n * m / (n + m))),
        "tv": float(sum(abs(Fraction(a, n) - Fraction(b, m)) for a, b in counts) / 2),
        "hellinger": math.sqrt(
            sum((math.sqrt(a / n) - math.sqrt(b / m)) ** 2 for a, b in counts) / 2
        ),
    }
    if categorical:
        total = n + m
        chance = (
            sum(math.sqrt((a + b) * (total - a - b) / (n * m * (total - 1))) for a, b in counts) / 2
        )
        return out | {
            "outside": sum(b for a, b in counts if not a) / m,
            "median_tree": None,
            "ks_exact": None,
            "distance": max(ks, missing, out["tv"] - chance, unshared(x, y), unshared(y, x)),
        }
    exact = max(abs(bisect_right(x, v) * m - bisect_right(y, v) * n) for v in x + y) / (n * m)
    depth = min(depth, n.bit_length(), m.bit_length())
    gap = tree_gap(tree(x, depth), tree(y, depth))
    return out | {
        "outside": (counts[0][1] + counts[-1][1]) / m,
        "median_tree": None if gap is None else math.hypot(*gap),
        "depth": depth,
        "ks_exact": exact,
        "distance": max(ks, missing, exact),
    }
