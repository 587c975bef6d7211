"""The NumPy side of `PairOps`."""

from typing import NamedTuple

import numpy as np

from samedist.code.grids.blocks import Block
from samedist.code.grids.levels import CELLS
from samedist.core.arrays import TOLERANCE, Array, as_slice, ceil_div, slices, spans
from samedist.core.compiled import Workers
from samedist.core.concurrency import run_all
from samedist.count.cpu.encoding.storage import within_room
from samedist.count.cpu.pairs.correlations import correlations
from samedist.count.cpu.pairs.counting import TILE_VALUES, chosen_counts, later_counts
from samedist.count.encoded import ColumnGroup, Encoded, Pairs, Partners
from samedist.count.relations import (
    PairMeasures,
    dependence,
    measure_pairs,
    pair_distance,
    pair_noise,
)

# A task's counts stay in cache.
PAIRS_AT_ONCE = 2048


class Task(NamedTuple):
    candidates: range
    columns: Array
    firsts: int  # so many of those, each with all that follow it
    pairs: slice  # the same, in the order of `np.triu_indices`


class CpuPairOps:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    def working_bytes(self, columns: int, rows: int) -> int:
        return 8 * len(PairMeasures._fields) * columns**2

    def tables(self, original: Encoded, group: ColumnGroup) -> Array:
        """Count the original's pairs, as [cell, cell, reference, pair]."""
        workers = within_room(self._workers, original.shape)
        pairs = len(group) * (len(group) - 1) // 2
        dtype = np.min_scalar_type(original.cells.shape[2])
        out = np.empty((CELLS, CELLS, len(original.shape.rows), pairs), dtype)

        def count(task: Task) -> None:
            counts = later_counts(original, task.candidates, task.columns, task.firsts, workers)
            out[:, :, as_slice(task.candidates), task.pairs] = counts

        run_all(count, _tasks(original, group, workers.threads), workers.threads)
        return out

    def distances(
        self,
        tables: Array,
        encoded: Encoded,
        group: ColumnGroup,
        design_effects: Array,
        references: Array,
    ) -> Array:
        workers = within_room(self._workers, encoded.shape)
        earlier, later = np.triu_indices(len(group), 1)
        out = np.zeros((len(PairMeasures._fields), len(encoded.shape.rows), len(group), len(group)))

        def measure(task: Task) -> None:
            counts = later_counts(encoded, task.candidates, task.columns, task.firsts, workers)
            candidates = as_slice(task.candidates)
            one = earlier[task.pairs]
            other = later[task.pairs]
            theirs = references[candidates] if len(design_effects) > 1 else slice(None)
            noise = pair_noise(design_effects[theirs].T, one, other).T
            found = measure_pairs(tables[:, :, theirs, task.pairs], counts, noise)
            out[:, candidates, one, other] = out[:, candidates, other, one] = found

        run_all(measure, _tasks(encoded, group, workers.threads), workers.threads)
        return out

    def partners(self, distances: Array, scored: Array) -> Partners:
        found = Partners(np.empty(distances.shape[:3]), np.empty(distances.shape[:3], np.int64))
        others = ~np.eye(scored.shape[1], dtype=bool)
        for some in slices(len(scored), ceil_div(TILE_VALUES, others.size)):
            is_pair = scored[some, :, None] & scored[some, None, :] & others
            open_distances = np.where(is_pair, distances[:, some], -1.0)
            largest = open_distances.max(axis=3)
            is_largest = open_distances >= largest[..., None] - TOLERANCE
            found.columns[:, some] = is_largest.argmax(axis=3)
            found.distances[:, some] = np.where(largest < 0, np.nan, largest)
        return found

    def counts(self, encoded: Encoded, pairs: Pairs) -> Array:
        return chosen_counts(encoded, pairs, self._workers)

    def correlations(self, encoded: Encoded, pairs: Pairs) -> Array:
        return correlations(encoded, pairs, within_room(self._workers, encoded.shape))

    def as_block(self, encoded: Encoded, pairs: Pairs) -> Block:
        firsts, seconds = (encoded.cells[pairs.candidates, side, :] for side in pairs[1:])
        cells = firsts * CELLS + seconds
        return Block(cells.astype(np.float32).T[None], (False,) * len(cells))

    def replicates(self, original: Array, candidate: Array, allowances: Array) -> Array:
        def dependence_of(cumulative: Array) -> Array:
            up_to = cumulative.reshape(len(allowances), CELLS * CELLS + 1, -1)[:, :-1]
            counts = np.diff(up_to.swapaxes(0, 1), axis=0, prepend=0)
            return dependence(counts.reshape(CELLS, CELLS, *counts.shape[1:]))

        with np.errstate(invalid="ignore"):
            gaps = dependence_of(original) - dependence_of(candidate)
        return pair_distance(gaps, allowances[:, None])


def _tasks(encoded: Encoded, group: ColumnGroup, threads: int) -> list[Task]:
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
            pieces.append(
                (
                    np.array(group[start:]),
                    stop - start,
                    slice(pairs_before(start), pairs_before(stop)),
                )
            )
            start = stop
    at_once = max(1, min(most // pairs, TILE_VALUES // rows))
    return [Task(some, *piece) for some in spans(range(candidates), at_once) for piece in pieces]
