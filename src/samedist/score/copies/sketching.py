"""Chooses the sketches that tell a real table's rows apart, and indexes its rows by them."""

import math
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.core.disk_list import DiskList
from samedist.count.encoded import Encoded
from samedist.count.gaps import CODES
from samedist.count.sketches import (
    EMPTY_SLOT,
    IDLE_SHIFT,
    SKETCH_BITS,
    Sketches,
    add_step,
    rows_in,
)

SKETCHES = 8
# Each leaves out one in so many columns, so that no changed column spoils them all.
ONE_LEFT_OUT_IN = 4
# Numbers enter on 8 steps, which noise seldom changes, and on finer ones only if those are too few.
NUMBER_SHIFTS = (3, 2, 1, 0)
MOST_STEPS = 256
# A sketch grows until so few rows have a twin in it. Rows in crowds, which any table has in its
TWIN_SHARE = 1 / 24
# densest corners, do not count, unless they are over this share.
CROWDED_SHARE = 1 / 4
# The shares are measured on so many times the root of the rows.
SAMPLE_FACTOR = 32


class Sketched(NamedTuple):
    sketches: Sketches
    look_alikes: Array  # by real row: another person's that shares a sketch, or -1


def sketched(
    real: Encoded, columns: Array, is_label: Array, ordered: Array, people: Array
) -> Sketched | None:
    """Index a table on the host, unless its rows are too alike.

    `ordered` has its rows by hash, so that their order in the file decides nothing.
    """
    n = len(ordered)
    sample = ordered[:: max(1, math.isqrt(n) // SAMPLE_FACTOR)]
    sample = sample[np.unique(people[sample], return_index=True)[1]]
    places, shifts = _plans(is_label)
    steps, shifts = _grown(real, columns[places], shifts, sample, n)
    if not steps.size:
        return None
    look_alikes = np.full(n, -1, np.int32)

    def table(its_columns: Array, its_shifts: Array) -> Array:
        hashed = np.zeros(n, np.uint32)
        for j, shift in zip(its_columns, its_shifts, strict=True):
            add_step(hashed, real.levels[0, j, :n], shift)
        return _slots(hashed, ordered, people, look_alikes)

    tables = map(table, steps, shifts)
    slots = np.array(list(tables)) if isinstance(real.levels, np.ndarray) else DiskList(tables)
    return Sketched(Sketches(steps, shifts, slots), look_alikes)


def _slots(hashed: Array, ordered: Array, people: Array, look_alikes: Array) -> Array:
    """Make one sketch's hash table, and fill in the `look_alikes` that real rows still lack."""
    n = len(hashed)
    bits = n.bit_length()
    slots = np.full(1 << bits, EMPTY_SLOT, np.uint32)
    by_hash = hashed.take(ordered)
    slots.put(by_hash >> (SKETCH_BITS - bits), by_hash << bits | ordered)
    others = rows_in(slots, hashed, bits)
    rows = np.flatnonzero((others < n) & (others != np.arange(n, dtype=np.uint32)))
    rows = rows[people[others[rows]] != people[rows]]
    # In a crowd, rows are close by chance. A fresh row would join it, so there it takes one fewer.
    _, of_row, sizes = np.unique(others[rows], return_inverse=True, return_counts=True)
    company = sizes[of_row]
    slots[hashed[rows[company > 1]] >> (SKETCH_BITS - bits)] = EMPTY_SLOT
    rows = rows[(company <= 2) & (look_alikes[rows] < 0)]
    look_alikes[rows] = others[rows]
    return slots


def _plans(is_label: Array) -> tuple[Array, Array]:
    """Return the columns and the shifts [sketch, step] that each sketch may take, in order."""
    places = np.zeros((SKETCHES, MOST_STEPS), np.intp)
    shifts = np.full(places.shape, IDLE_SHIFT, np.uint8)
    random = np.random.default_rng(0)
    for k in range(SKETCHES):
        order = random.permutation(len(is_label))[: 2 * MOST_STEPS]
        order = order[(order + k) % ONE_LEFT_OUT_IN > 0]
        numbers = order[~is_label[order]]
        coarsest, *finer = NUMBER_SHIFTS
        taken = np.concatenate([order, np.tile(numbers, len(finer))])[:MOST_STEPS]
        by_step = np.append(coarsest * ~is_label[order], np.repeat(finer, len(numbers)))
        places[k, : len(taken)] = taken
        shifts[k, : len(taken)] = by_step[:MOST_STEPS]
    return places, shifts


def _grown(
    real: Encoded, columns: Array, shifts: Array, sample: Array, n: int
) -> tuple[Array, Array]:
    """Cut each plan where its sketch is rare enough. Leave out those that stay crowded."""
    hashed = np.zeros((SKETCHES, len(sample)), np.uint32)
    # If every row had one twin, so many of the sample's would have it beside them.
    most_twins = len(sample) ** 2 / n
    most_values = np.ones(SKETCHES)
    is_useful = np.zeros(SKETCHES, bool)
    step = 0
    while step < MOST_STEPS and (shifts[:, step] < IDLE_SHIFT).any():
        levels = np.array([real.levels[0, j, :].take(sample) for j in columns[:, step]])
        add_step(hashed, levels, shifts[:, step, None])
        most_values *= 1 + (CODES - 1 >> shifts[:, step])
        most_values = most_values.clip(max=len(sample))
        step += 1
        if most_values.max() < len(sample):  # so all are still crowded
            continue
        ascending = np.sort(hashed)
        repeats = np.pad(ascending[:, 1:] == ascending[:, :-1], ((0, 0), (1, 1)))
        is_useful = repeats.sum(axis=1) <= CROWDED_SHARE * len(sample)
        twins = 2 * (repeats[:, 1:-1] & ~repeats[:, :-2] & ~repeats[:, 2:]).sum(axis=1)
        shifts[is_useful & (twins <= TWIN_SHARE * most_twins), step:] = IDLE_SHIFT
    return columns[is_useful, :step], shifts[is_useful, :step]
