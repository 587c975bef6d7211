"""Populations to audit, generators that leak in ways meant to slip through, and trials of both."""

import os
from functools import cache
from pathlib import Path

import numpy as np
from pyarrow import csv

import samedist
from devtools.copy_cases import people, rows_of, together
from devtools.panels import uneven, visits

RISKS = {"membership": 0.5, "singling_out": 0.0, "linkability": 0.0, "inference": 0.0}
RISKS_ALONE = {"metrics": "membership", "detail": False}
NOISES = (0.1, 0.2, 0.3, 0.5, 0.8)


def size_of(table):
    return len(next(iter(table.values())))


def _rare_labels(random, rows):
    """Most labels stand once, so the holdout has many that the original lacks."""
    table = people(random, rows)
    street = np.char.add("s", (random.zipf(1.15, rows) % 20_000).astype(str))
    job = np.char.add("j", random.zipf(1.6, rows).clip(max=60).astype(str))
    return {"street": street, "job": job, "age": table["age"], "plan": table["plan"]}


def _few_flags(random, rows):
    shared = random.normal(size=rows)
    return {name: shared + random.normal(size=rows) > 0.5 for name in "abcd"}


def _sparse_flags(random, rows):
    ill = random.normal(size=rows)
    return {f"code{k}": ill + 2 * random.normal(size=rows) > 2 + k / 15 for k in range(40)}


def _holed(random, rows):
    values = np.exp(random.normal(size=(rows, 1)) + random.normal(size=(rows, 6)))
    values[random.random(values.shape) < 0.3] = np.nan
    return dict(zip("abcdef", values.T, strict=True))


def _twice(random, rows):
    return rows_of(people(random, rows // 2), np.arange(rows) // 2)


def _patients(random, patients):
    return visits(random, patients, uneven, first_id=random.integers(10**6) * 10**6)


# Each draws so many rows or, for patients, entities.
POPULATIONS = {
    "people": people,
    "rare labels": _rare_labels,
    "four flags": _few_flags,
    "40 sparse flags": _sparse_flags,
    "skewed, 30% empty": _holed,
    "every row twice": _twice,
    "patients of 1 to 50 visits": _patients,
}
OPTIONS = {"rare labels": {"categorical": ["street", "job"]}}


def public_table(path):
    table = csv.read_csv(path)
    return {name: np.array(table[name].to_pylist()) for name in table.column_names}


def census(random):
    """Return a name, and an original, a holdout and fresh rows, each of 8,000 × 15."""
    if (folder := Path(os.environ.get("SAMEDIST_TEST_DATA", ""), "adult")).is_dir():
        names = ("original", "holdout", "fresh")
        return "Adult", [public_table(folder / f"{name}.csv.gz") for name in names]

    def simulated():
        first, second = people(random, 8000), people(random, 8000)
        first["occupation"], first["pay"] = second.pop("region"), first["income"]
        first["income"] = first["pay"] * random.lognormal(0, 0.5, 8000) > 30_000
        del first["joined"], second["joined"]
        return first | {f"partner_{name}": values for name, values in second.items()}

    return "A simulated census", [simulated() for _ in range(3)]


@cache
def _whole_census():
    return together(*census(np.random.default_rng(0))[1])


def resplit(random, sizes):
    order = random.permutation(size_of(_whole_census()))
    return [rows_of(_whole_census(), rows) for rows in np.split(order, np.cumsum(sizes))[:-1]]


def _leaves(codes, flags, drawn, leaf, pruning):
    """Grow a tree that predicts the flags. Yield the real rows and the drawn ones of each leaf."""
    nodes = [(np.arange(len(codes)), np.arange(len(drawn)))]
    while nodes:
        ours, theirs = nodes.pop()
        centred = flags[ours] - flags[ours].mean(axis=0)
        splits = [(1e-9 + pruning * (centred**2).sum() / len(ours) ** 2, None, None)]
        for j in range(codes.shape[1] if len(ours) >= 2 * leaf else 0):
            order = np.argsort(codes[ours, j], kind="stable")
            cuts, starts = np.unique(codes[ours[order], j], return_index=True)
            sums = np.add.reduceat(centred[order], starts).cumsum(axis=0)[:-1]
            left, right = starts[1:], len(ours) - starts[1:]
            gains = (sums**2).sum(axis=1) / (left * right) * (np.minimum(left, right) >= leaf)
            splits += [(gains.max(), j, cuts[gains.argmax()])] if len(gains) else []
        _, j, cut = max(splits, key=lambda split: split[0])
        if j is None:
            yield ours, theirs
            continue
        for side in (np.less_equal, np.greater):
            nodes.append((ours[side(codes[ours, j], cut)], theirs[side(drawn[theirs, j], cut)]))


def _passive(codes, target, drawn, leaf):
    """Return the groups of the first column with few values that determines the target, if any."""
    for ours, theirs in zip(codes.T, drawn.T, strict=False):
        count = ours.max() + 1
        if count * leaf <= len(ours) and len(np.unique(target * count + ours)) == count:
            return [(np.flatnonzero(ours == k), np.flatnonzero(theirs == k)) for k in range(count)]
    return None


def from_trees(random, table, leaf, pruning=0):
    """Draw each column from the real values in a tree's leaf, given the columns before it.

    A split must gain `pruning` times what one at random would. A column that an earlier one
    determines is looked up, as a label of under `leaf` rows could have no leaf of its own.
    """
    codes = np.column_stack([np.unique(v, return_inverse=True)[1] for v in table.values()])
    drawn, made = np.empty_like(codes), {}
    for j, (name, values) in enumerate(table.items()):
        # A label has a flag of its own, and a number one for each quantile that it is over.
        if values.dtype.kind in "UO" or codes[:, j].max() < 32:
            flags = codes[:, j, None] == np.unique(codes[:, j])
        else:
            flags = codes[:, j, None] > np.unique(np.sort(codes[:, j])[:: 1 + len(codes) // 16])
        donors = np.empty(len(codes), int)
        groups = _passive(codes[:, :j], codes[:, j], drawn, leaf)
        for ours, theirs in groups or _leaves(codes[:, :j], flags, drawn, leaf, pruning):
            donors[theirs] = random.choice(ours, len(theirs))
        drawn[:, j], made[name] = codes[donors, j], values[donors]
    return made


def smoothed(random, table, real, rare=10):
    """Add noise to each number that few real rows have, as wide as its 50 neighbours lie."""

    def moved(values, known):
        distinct, counts = np.unique(known, return_counts=True)
        if known.dtype.kind not in "fi" or len(pool := distinct[counts < rare]) < 50:
            return values
        places = pool.searchsorted(values)
        below, above = (pool.take(places + step, mode="clip") for step in (-25, 25))
        width = np.minimum(values - below, above - values).clip(min=np.diff(pool).min())
        drawn = np.abs(values + width * random.uniform(-1, 1, len(values)) - pool[0]) + pool[0]
        drawn = drawn.round().astype(int) if known.dtype.kind == "i" else drawn
        return np.where(np.isin(values, pool), drawn, values)

    return {name: moved(values, real[name]) for name, values in table.items()}


def copying(share, real, fresh):
    copies = round(share * size_of(real))
    return together(rows_of(real, slice(copies)), rows_of(fresh, slice(copies, None)))


def blurred(random, table, noise):
    """Move every number and date by some of its standard deviation."""

    def moved(values):
        if values.dtype.kind not in "fiM":
            return values
        steps = noise * values.astype(float).std() * random.normal(size=len(values))
        return values + (steps.round().astype("m8[D]") if values.dtype.kind == "M" else steps)

    return {name: moved(values) for name, values in table.items()}


def measurements(random, rows, is_skewed=False):
    """Eight related numbers, and a label that they tell a little of."""
    shared = random.normal(size=(rows, 1))
    values = 0.5 * shared + random.normal(size=(rows, 8))
    table = dict(zip("abcdefgh", (np.exp(values / 2) if is_skewed else values).T, strict=True))
    grades = np.digitize(shared[:, 0] + 2 * random.normal(size=rows), [-2, -0.5, 0.5, 2])
    return table | {"grade": np.array(list("VWXYZ"))[grades]}


def blurring_cases():
    """Yield a name, a secret, an original, a holdout, and the original blurred by each noise."""
    random = np.random.default_rng(0)
    source, (*real, _) = census(random)
    # Anonymeter would read a date in a CSV file as a label.
    members = [
        t | {"joined": t["joined"].astype(float)} for t in drawn_from("people", random, [2000] * 2)
    ]
    for name, secret, (original, holdout) in (
        ("8 normal numbers", "grade", [measurements(random, 2000) for _ in range(2)]),
        ("8 skewed numbers", "grade", [measurements(random, 2000, True) for _ in range(2)]),
        ("people", "region", members),
        (source, "occupation", real),
    ):
        yield name, secret, original, holdout, [blurred(random, original, n) for n in NOISES]


def swapped(random, table, share):
    return {
        name: np.where(random.random(len(values)) < share, random.permutation(values), values)
        for name, values in table.items()
    }


def _filtered(random, real, rows):
    """Draw fresh rows, and keep those that are far from every real one."""
    drawn, names = people(random, 4 * rows), ("age", "income", "height", "children", "joined")
    ours, theirs = (np.column_stack([t[n].astype(float) for n in names]) for t in (real, drawn))
    ours, theirs = (np.log1p(values) / np.log1p(ours).std(axis=0) for values in (ours, theirs))
    gaps = (ours**2).sum(axis=1) - 2 * theirs @ ours.T + (theirs**2).sum(axis=1)[:, None]
    for name in ("sex", "plan"):
        gaps += 100 * (drawn[name][:, None] != real[name])
    return rows_of(drawn, np.argsort(-gaps.min(axis=1))[: 3 * rows])


def _only_gold(random, real, rows):
    fresh = people(random, rows)
    return together(rows_of(real, real["plan"] == "gold"), rows_of(fresh, fresh["plan"] != "gold"))


def _repeated(table, times):
    return rows_of(table, np.arange(times * size_of(table)) // times)


# Each makes a candidate of real `people`. Beside it are the risks that must see the leak.
EVERY_RISK = tuple(RISKS)
LEAKS = {
    "each row 20 times": (lambda r, real, n: _repeated(real, 20), EVERY_RISK),
    "each row 20 times, blurred": (
        lambda r, real, n: blurred(r, _repeated(real, 20), 0.05),
        EVERY_RISK,
    ),
    "blurred": (lambda r, real, n: blurred(r, real, 0.1), EVERY_RISK),
    "40% of cells swapped": (lambda r, real, n: swapped(r, real, 0.4), EVERY_RISK),
    "among nine times as many fresh rows": (
        lambda r, real, n: together(real, people(r, 9 * n)),
        EVERY_RISK,
    ),
    "its most telling column redrawn": (
        lambda r, real, n: real | {"income": people(r, n)["income"]},
        EVERY_RISK,
    ),
    "only one small group copied": (_only_gold, EVERY_RISK),
    "every column shuffled": (
        lambda r, real, n: swapped(r, real, 1),
        ("membership", "singling_out"),
    ),
    "fresh rows, less those near real ones": (_filtered, ("membership",)),
    "those, and a twentieth copied, blurred": (
        lambda r, real, n: together(
            _filtered(r, real, n), blurred(r, rows_of(real, slice(n // 20)), 0.02)
        ),
        ("membership",),
    ),
}


def with_parity(random, table, is_kept):
    """Add three flags. Any two are independent; the third may be the XOR of the others."""
    first, second, third = random.random((3, size_of(table))) < 0.5
    return table | {"left": first, "right": second, "either": first ^ second if is_kept else third}


def innocent_trial(draw, sizes, seed, **options):
    """Audit fresh rows. Tell whether each interval holds "no risk", and whether a risk is found.

    `draw` takes a generator and the sizes of the original, the holdout and the candidate.
    """
    original, holdout, candidate = draw(np.random.default_rng(seed), sizes)
    options = {"metrics": "membership,detection", "detail": False, "jobs": 1} | options
    result = samedist.audit(original, candidate, holdout=holdout, device="cpu", **options)
    bests = {name: best for name, best in (RISKS | {"detection": 0.5}).items() if name in result}
    ends = {name: (result[f"{name}_low"][0], result[f"{name}_high"][0]) for name in bests}
    holds = [
        np.nan if np.isnan(low) else low <= bests[name] <= high
        for name, (low, high) in ends.items()
    ]
    risks = (name for name in RISKS if name in result)
    return [*holds, any(result[f"{name}_bound"][0] > RISKS[name] for name in risks)]


def drawn_from(name, random, sizes):
    return [POPULATIONS[name](random, size) for size in sizes]
