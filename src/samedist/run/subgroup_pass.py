"""Scores every subgroup of a batch. Those of about one size go through the passes together."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from samedist.code.original import Original
from samedist.code.samples import Sample
from samedist.code.side_by_side import Baselines, SideBySide, as_original, as_sample
from samedist.code.subgroups import Members
from samedist.core.arrays import Array, slices
from samedist.count.workspace import Workspace
from samedist.results.column_metrics import COMPUTED
from samedist.run.batches import Room
from samedist.score import catalogue
from samedist.score.family import Batch
from samedist.score.pairs import GROUP_COLUMNS, PairDistances

# Scores candidates against another original, and returns their columns' fields and their pairs.
Score: TypeAlias = Callable[
    [Workspace, list[Sample]], tuple[dict[str, Array], PairDistances | None]
]

NO_ORIGINAL = "The original has no value here."
# Subgroups are padded to at most twice their rows. They are kept in row order and sorted.
KEPT_BYTES_PER_VALUE = 2 * 16 + 8
# A pair's counts and distance take about as much memory as this many values.
PAIR_VALUES = 8


class Piece(NamedTuple):
    """Some subgroups of one candidate, as a study that goes on to resample them needs them."""

    subgroups: Array
    workspace: Workspace
    sample: Sample
    ours: SideBySide
    theirs: SideBySide
    pairs: PairDistances | None


class SubgroupPass:
    def __init__(self, batch: Batch, room: Room) -> None:
        self._batch, self._room, self._original = batch, room, batch.workspace.original
        subgroups = self._original.subgroups
        assert subgroups
        self._subgroups, self.within = subgroups, subgroups.within
        self.columns = self.within.others(self._original.described.names)
        self.described = self._original.described.only(self.columns)
        self._members = [Members(subgroups.of_rows(s.block), len(subgroups)) for s in batch.samples]
        self._rows = np.concatenate([members.sizes for members in self._members])
        self._baselines = subgroups.references.get(
            "baselines", partial(Baselines.of, self._original, subgroups.members, self.columns)
        )
        self.pieces: list[Piece] = []

    def run(self, score: Score, keeps_pieces: bool) -> tuple[dict[str, Array], dict[str, Array]]:
        """Return the fields [candidate, subgroup], and those [candidate, subgroup, column]."""
        shape, cells = (*self._rows.shape, len(self.columns)), dict[str, Array]()
        for chosen, key in self._plan():
            make = partial(self._reference, chosen, slice(None))
            ours, original = make() if key is None else self._subgroups.references.get(key, make)
            workspace = self._workspace(original, len(self.columns), detail=False)
            layouts = [replace(ours, rows=members.rows(chosen)) for members in self._members]
            samples = [
                as_sample(sample, layout, workspace.settings.threads)
                for sample, layout in zip(self._batch.samples, layouts, strict=True)
            ]
            found, pairs = score(workspace, samples)
            for name, values in found.items():
                if name not in cells:
                    cells[name] = np.full(shape, None if values.dtype == object else np.nan)
                cells[name][:, chosen] = values.reshape(shape[0], -1, shape[2])
            if keeps_pieces:
                self.pieces.append(Piece(chosen, workspace, samples[0], ours, layouts[0], pairs))
            del ours, original, workspace, layouts, samples, pairs  # before the next are made
        self._fill_empty(cells)
        by_subgroup = {"rows": self._rows.astype(float)}
        if self._original.entity:
            by_subgroup["entities"] = self._units(lambda _: None, True).astype(float)
        return by_subgroup, cells

    def alone(self, candidate: int, subgroup: int, columns: Array) -> tuple[Workspace, Sample]:
        """Return a few columns of one subgroup, as two tables to plot."""
        firsts = np.cumsum([0, *(len(sample.names) for sample in self._batch.samples)])
        k = int(firsts.searchsorted(candidate, "right")) - 1
        sample, members, candidate = self._batch.samples[k], self._members[k], candidate - firsts[k]
        ours, original = self._reference(np.array([subgroup]), columns)
        if len(sample.names) > 1:
            members = Members(members.of_row[candidate, None], members.count)
        rows = members.rows(np.array([subgroup]))
        layout = replace(ours, rows=rows)
        workspace = self._workspace(original, len(columns), detail=True)
        return workspace, as_sample(sample.only([candidate]), layout, workspace.settings.threads)

    def _plan(self) -> Iterator[tuple[Array, int | None]]:
        """Yield subgroups to score together, and a key if they are worth keeping prepared.

        They are within a factor of two in the original. Those that a candidate has far more of go
        apart, or all would be padded to their size.
        """
        original, workspace, width = self._original, self._batch.workspace, len(self.columns)
        octaves, most = np.frexp(self.within.rows)[1].astype(np.int64), self._rows.max(axis=0)
        usual = 2.0**octaves * self._batch.rows.max() / original.rows
        classes = 64 * octaves + np.frexp(most // (2 * usual + self._room.segment_overhead))[1]
        is_kept = KEPT_BYTES_PER_VALUE * original.rows * width <= workspace.host.working // 4
        pairs = PAIR_VALUES * min(width, GROUP_COLUMNS) * (width > 1)
        for alike in (np.flatnonzero(classes == size) for size in np.unique(classes)):
            octave = int(octaves[alike[0]])
            each = len(self._rows) * self._room.segment(int(most[alike].max())) + 2**octave + pairs
            at_once = max(1, self._room.from_host // (2 * width * each))
            is_whole = at_once >= len(alike) == np.count_nonzero(octaves == octave)
            for some in slices(len(alike), at_once):
                yield alike[some], octave if is_kept and is_whole else None

    def _reference(self, chosen: Array, columns: Array | slice) -> tuple[SideBySide, Original]:
        baselines = self._baselines.only(chosen, columns)
        layout = SideBySide(self._subgroups.members.rows(chosen), self.columns[columns], baselines)
        return layout, as_original(self._original, layout, self._batch.workspace.settings)

    def _workspace(self, original: Original, columns: int, detail: bool) -> Workspace:
        workspace, declared = self._batch.workspace, catalogue.metrics()
        metrics = catalogue.of_subgroups(workspace.settings.metrics)
        metrics = tuple(name for name in metrics if declared[name].least_columns <= columns)
        if detail:  # plots need no other metric of single columns
            metrics = tuple(
                name for name in metrics if name not in COMPUTED or name in ("ks", "median_tree")
            )
        settings = replace(workspace.settings, metrics=metrics, rank_by="distance", detail=detail)
        return replace(workspace, original=original, settings=settings, listed=frozenset())

    def _fill_empty(self, cells: dict[str, Array]) -> None:
        """Where the original has no value, the distance is the candidate's share of values."""
        for k in np.flatnonzero(self._baselines.is_empty.any(axis=0)):
            j, empty = int(self.columns[k]), self._baselines.is_empty[:, k]

            def has_value(sample: Sample, j: int = j) -> Array:
                return ~np.isnan(sample.block(range(j, j + 1)).values().ravel())

            m = self._units(has_value, False)[:, empty]
            share = np.where(m > 0, m / self._rows[:, empty].clip(min=1), np.nan)
            found = {"n": 0, "m": m, "missing": share, "distance": share, "note": NO_ORIGINAL}
            if self._original.entity:
                found |= {"n_entities": 0, "m_entities": self._units(has_value, True)[:, empty]}
            for name, values in found.items():
                cells[name][:, empty, k] = values

    def _units(self, marked: Callable[[Sample], Array | None], in_entities: bool) -> Array:
        both = zip(self._members, self._batch.samples, strict=True)
        return np.concatenate(
            [members.units(s.entities if in_entities else None, marked(s)) for members, s in both]
        )
