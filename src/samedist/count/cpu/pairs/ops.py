"""The NumPy side of `PairOps`."""

import numpy as np

from samedist.code.grids.blocks import Block
from samedist.code.grids.levels import CELLS
from samedist.core.arrays import Array
from samedist.core.compiled import Workers
from samedist.count.cpu.encoding.storage import within_room
from samedist.count.cpu.pairs import all_pairs, correlations, counting
from samedist.count.encoded import Encoded, Pairs
from samedist.count.relations import PairMeasures, dependence, pair_distance


class CpuPairOps:
    partners = staticmethod(all_pairs.partners)

    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    def working_bytes(self, columns: int, rows: int) -> int:
        return 8 * len(PairMeasures._fields) * columns**2

    def tables(self, original: Encoded, group: range) -> Array:
        return all_pairs.tables(original, group, within_room(self._workers, original.shape))

    def distances(
        self,
        tables: Array,
        encoded: Encoded,
        group: range,
        design_effects: Array,
        references: Array,
    ) -> Array:
        workers = within_room(self._workers, encoded.shape)
        return all_pairs.distances(tables, encoded, group, design_effects, references, workers)

    def matrices(self, distances: Array, candidates: list[int]) -> Array:
        return distances[0, candidates]

    def counts(self, encoded: Encoded, pairs: Pairs) -> Array:
        return counting.chosen_counts(encoded, pairs, self._workers)

    def correlations(self, encoded: Encoded, pairs: Pairs) -> Array:
        return correlations.correlations(encoded, pairs, within_room(self._workers, encoded.shape))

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
