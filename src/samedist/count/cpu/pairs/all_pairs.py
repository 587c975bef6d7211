"""Reduces the counts of all pairs in a group of columns to distances, and to worst partners."""

from typing import NamedTuple

import numpy as np

from samedist.code.grids.levels import CELLS
from samedist.core.arrays import TOLERANCE, Array, as_slice, ceil_div, slices, spans
from samedist.core.compiled import Workers
from samedist.core.concurrency import run_all
from samedist.count.cpu.pairs.counting import TILE_VALUES, later_counts
from samedist.count.encoded import Encoded, Partners
from samedist.count.relations import PairMeasures, measure_pairs, pair_noise

# A task's counts stay in cache.
PAIRS_AT_ONCE = 2048


class Task(NamedTuple):
    candidates: range
    firsts: range  # columns, each with all that follow it
    pairs: slice  # the same, in the order of `np.triu_indices`


def tables(original: Encoded, group: range, workers: Workers) -> Array:
    """Count the original's pairs, as [cell, cell, reference, pair]."""
    pairs = len(group) * (len(group) - 1) // 2
    dtype = np.min_scalar_type(original.cells.shape[2])
    out = np.empty((CELLS, CELLS, len(original.shape.rows), pairs), dtype)

    def count(task: Task) -> None:
        out[:, :, as_slice(task.candidates), task.pairs] = later_counts(
            original, task.candidates, task.firsts, group.stop, workers
        )

    run_all(count, _tasks(original, group, workers.threads), workers.threads)
    return out


def distances(
    original: Array,
    encoded: Encoded,
    group: range,
    design_effects: Array,
    references: Array,
    workers: Workers,
) -> Array:
    earlier, later = np.triu_indices(len(group), 1)
    out = np.zeros((len(PairMeasures._fields), len(encoded.shape.rows), len(group), len(group)))

    def measure(task: Task) -> None:
        counts = later_counts(encoded, task.candidates, task.firsts, group.stop, workers)
        candidates = as_slice(task.candidates)
        one = earlier[task.pairs]
        other = later[task.pairs]
        theirs = references[candidates] if len(design_effects) > 1 else slice(None)
        noise = pair_noise(design_effects[theirs].T, one, other).T
        found = measure_pairs(original[:, :, theirs, task.pairs], counts, noise)
        out[:, candidates, one, other] = out[:, candidates, other, one] = found

    run_all(measure, _tasks(encoded, group, workers.threads), workers.threads)
    return out


def _tasks(encoded: Encoded, group: range, threads: int) -> list[Task]:
    candidates, _, rows = encoded.cells.shape
    width = len(group)
    pairs = width * (width - 1) // 2
    worth = max(1, min(2 * threads, candidates * pairs * rows // (4 * TILE_VALUES)))
    most = min(PAIRS_AT_ONCE, ceil_div(candidates * pairs, worth))

    def pairs_before(column: int) -> int:
        return min(pairs, column * (2 * width - column - 1) // 2)

    pieces = []
    start = 0
    for stop in range(1, width):
        if stop == width - 1 or pairs_before(stop + 1) - pairs_before(start) > most:
            pieces.append((group[start:stop], slice(pairs_before(start), pairs_before(stop))))
            start = stop
    at_once = max(1, min(most // pairs, TILE_VALUES // rows))
    return [Task(some, *piece) for some in spans(range(candidates), at_once) for piece in pieces]


def partners(distances: Array, scored: Array) -> Partners:
    found = Partners(np.empty(distances.shape[:3]), np.empty(distances.shape[:3], np.int64))
    others = ~np.eye(scored.shape[1], dtype=bool)
    for some in slices(len(scored), ceil_div(TILE_VALUES, others.size)):
        is_pair = scored[some, :, None] & scored[some, None, :] & others
        open_distances = np.where(is_pair, distances[:, some], -1.0)
        largest = open_distances.max(axis=3)
        found.columns[:, some] = np.argmax(open_distances >= largest[..., None] - TOLERANCE, axis=3)
        found.distances[:, some] = np.where(largest < 0, np.nan, largest)
    return found
