"""Measures all pairs of a batch's columns, and finds each column's worst partner."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from samedist.code.grids.levels import CELLS
from samedist.core.arrays import Array, DeviceArray, as_slice, spans
from samedist.core.cache import Cache
from samedist.core.likelihood import effective_size
from samedist.count.encoded import ColumnGroup, Encoded, Pairs
from samedist.count.relations import PairMeasures, measure_pairs, pair_noise
from samedist.count.workspace import Workspace

# Later digits follow the order of the sums, and so of the columns.
DIGITS = 13


@dataclass(frozen=True)
class OriginalPairs:
    """Its counts and correlations are measured by the first batch that needs them."""

    encoded: Encoded  # of G groups of rows, of which a batch's table i is in the (i mod G)-th
    design_effects: Array  # [group of rows, column]
    groups: list[ColumnGroup]
    tables: Cache = field(default_factory=Cache)  # by group of columns
    correlations: dict[int, float] = field(default_factory=dict)
    bands: Cache = field(default_factory=Cache)  # their edges and descriptions


class PairDistances:
    """All pairs of columns in a batch's tables, measured. Each group of rows is a table."""

    def __init__(
        self, workspace: Workspace, original: OriginalPairs, encoded: Encoded, scored: Array
    ) -> None:
        self.original = original
        self.encoded = encoded
        self._workspace = workspace
        self._ops = workspace.backend.pairs
        self._scored = scored
        self._width = scored.shape[1]
        self.groups = original.groups
        # Each column's largest of each measure, and the partner that gives it.
        self._largest = np.empty((len(PairMeasures._fields), *scored.shape))
        self._partners = np.empty(self._largest.shape, np.int64)
        self.relations, self.surprises, self.if_shuffled = self._largest
        self.partners, self.surprising_partners, _ = self._partners
        self._room = workspace.budget.working // (8 * workspace.backend.concurrent_batches)
        # `matrices` needs a few of the distances. Unless all fit, those few are measured again.
        self._distances: dict[ColumnGroup, Array | DeviceArray] = {}
        for group in self.groups:
            self._measure(group)

    def _measure(self, group: ColumnGroup) -> None:
        ops = self._ops
        columns = np.array(group)
        count = len(self.relations)
        tables = self._tables(group)
        each = ops.working_bytes(len(group), self.encoded.cells.shape[2])
        all_fit = self._largest.nbytes * max(map(len, self.groups)) <= self._room
        for some in spans(range(count), max(1, 2 * self._room // each)):
            distances = ops.distances(
                tables,
                self.encoded.only(some),
                group,
                self.original.design_effects[:, columns],
                self._references(np.array(some)),
            )
            found = ops.partners(distances, self._scored[as_slice(some), columns])
            self._largest[:, as_slice(some), columns] = found.distances.round(DIGITS)
            self._partners[:, as_slice(some), columns] = columns[found.columns]
            if all_fit and len(some) == count:
                self._distances[group] = distances

    def correlations(self, cells: tuple[Array, ...]) -> tuple[Array, Array]:
        """Return some columns' rank correlations with their worst partners: real, and candidate."""
        pairs, places = self.distinct(Pairs(cells[0], cells[1], self.partners[cells]))
        theirs = self._ops.correlations(self.encoded, pairs)
        return self._original_correlations(pairs)[places], theirs[places]

    def _original_correlations(self, pairs: Pairs) -> Array:
        if len(self.original.design_effects) > 1:
            pairs, places = self._in_original(pairs)
            return self._ops.correlations(self.original.encoded, pairs)[places]
        known = self.original.correlations
        keys, places = np.unique(pairs.firsts * self._width + pairs.seconds, return_inverse=True)
        if new := [key for key in keys.tolist() if key not in known]:
            chosen = Pairs(np.zeros(len(new), np.int64), *np.divmod(new, self._width))
            found = self._ops.correlations(self.original.encoded, chosen)
            known.update(zip(new, found.tolist(), strict=True))
        return np.array([known[key] for key in keys.tolist()])[places]

    def distinct(self, pairs: Pairs) -> tuple[Pairs, Array]:
        """Return each pair once, earlier column first, and where each given one is among them."""
        shape = (len(self.relations), self._width, self._width)
        _, one, other = pairs
        keys = np.ravel_multi_index(
            (pairs.candidates, np.minimum(one, other), np.maximum(one, other)), shape
        )
        keys, places = np.unique(keys, return_inverse=True)
        return Pairs(*np.unravel_index(keys, shape)), places

    def counts(self, pairs: Pairs) -> tuple[Array, Array]:
        """Count the original's and the candidates' rows by [pair, cell, cell]."""
        in_original, places = self._in_original(pairs)
        original = self._ops.counts(self.original.encoded, in_original)[places]
        return original, self._ops.counts(self.encoded, pairs)

    @property
    def sizes(self) -> Array:
        """Each candidate's effective size."""
        rows = self.encoded.shape.rows
        references = self._references(np.arange(len(rows)))
        return effective_size(self.original.encoded.shape.rows[references], rows)

    def columns(self, pairs: Pairs) -> Array:
        """Return [pair, 2]: both columns, among those of all references."""
        starts = self._references(pairs.candidates) * self._width
        return starts[:, None] + np.column_stack(pairs[1:])

    def noise(self, pairs: Pairs) -> Array:
        return pair_noise(self.original.design_effects.ravel(), *self.columns(pairs).T)

    def _references(self, candidates: Array) -> Array:
        return candidates % len(self.original.design_effects)

    def _in_original(self, pairs: Pairs) -> tuple[Pairs, Array]:
        return self.distinct(pairs._replace(candidates=self._references(pairs.candidates)))

    def matrices(self, candidates: list[int], chosen: list[Array]) -> list[Array]:
        """Return the distances among each candidate's chosen columns; NaN between two groups."""
        out = [np.full((len(columns),) * 2, np.nan) for columns in chosen]
        for group in self.groups:
            kept = self._distances.get(group)
            kept = None if kept is None else self._workspace.backend.to_host(kept[0][candidates])
            for place, (columns, distances) in enumerate(zip(chosen, out, strict=True)):
                inside = np.flatnonzero(np.isin(columns, group))
                distances[inside, inside] = 0
                one, other = (inside[side] for side in np.triu_indices(len(inside), 1))
                if kept is not None:
                    within = np.searchsorted(group, columns)
                    found = kept[place, within[one], within[other]]
                elif len(one):
                    pairs = Pairs(
                        np.full(len(one), candidates[place]), columns[one], columns[other]
                    )
                    ours, theirs = (counts.transpose(1, 2, 0) for counts in self.counts(pairs))
                    found = measure_pairs(ours, theirs, self.noise(pairs)).distance
                else:
                    continue
                distances[one, other] = distances[other, one] = found
        return out

    def _tables(self, group: ColumnGroup) -> object:
        """Count the original's pairs. They are kept for the next batch, if there is room."""
        count = partial(self._ops.tables, self.original.encoded, group)
        pairs = self.original.design_effects.size * len(group) // 2
        if 4 * pairs * CELLS**2 > self._workspace.budget.working // 8:
            return count()

        def count_for_every_stream() -> object:
            with self._workspace.backend.lasting():
                return count()

        return self.original.tables.get(group, count_for_every_stream)
