"""Resamples pairs of columns. A pair's cell is one more categorical column, of 81 labels."""

from typing import Any

import numpy as np

from samedist.code.grids.levels import PAIR_LABELS, pair_panel
from samedist.core.arrays import Array
from samedist.count.base import Backend, Frame, renumbered
from samedist.count.encoded import Pairs
from samedist.count.pair_distances import PairDistances
from samedist.count.relations import allowance


class ResampledPairs:
    """The worst pair of each of some columns of one candidate."""

    def __init__(self, backend: Backend, observed: PairDistances, columns: Array) -> None:
        self._backend = backend
        resampler = backend.resampler
        groups, columns = np.divmod(columns, len(observed.partners[0]))
        worst = Pairs(groups, columns, observed.partners[groups, columns])
        pairs, self._places = observed.distinct(worst)
        self._allowances = allowance(*(side.transpose(1, 2, 0) for side in observed.counts(pairs)))
        self._allowances *= observed.noise(pairs)
        count = len(pairs.firsts)
        panel = pair_panel(count)
        self._frame = Frame.of([PAIR_LABELS] * count, np.zeros(count)).on(backend)
        self._tables = [
            resampler.arrange(backend.pairs.as_block(coded, pairs), panel)
            for coded in (observed.original.encoded, observed.encoded)
        ]
        self._groups = pairs.candidates

    def renumber(self, numbers: list[Array], rows: list[int]) -> None:
        """Take the weights of whole tables. `numbers` is each side's rows [group, place]."""
        self._tables = [
            renumbered(self._backend, table, by_group[self._groups], count)
            for table, by_group, count in zip(self._tables, numbers, rows, strict=True)
        ]

    def distances(self, original_weights: Any, candidate_weights: Any) -> Array:
        """Return the pairs' distances as [column, replicate]."""
        original, candidate = (
            self._backend.resampler.tally(table, self._frame, weights).cumulative
            for table, weights in zip(
                self._tables, (original_weights, candidate_weights), strict=True
            )
        )
        return self._backend.pairs.replicates(original, candidate, self._allowances)[self._places]
