"""Counts and scores every subgroup of a batch. Those of about one size are counted together."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import repeat

import numpy as np

from samedist.code.coded import CodedOriginal
from samedist.code.grids.blocks import Block
from samedist.code.groups import GroupIds
from samedist.code.samples import Sample
from samedist.code.side_by_side import Layouts, original_side_by_side, sample_side_by_side
from samedist.core.arrays import Array, slices
from samedist.core.cache import Cache
from samedist.count import gather_on_host
from samedist.count.batch import CodedBatch
from samedist.count.plot_counts import PlotCounts
from samedist.explain.bands import worded_fields
from samedist.explain.plots.choice import with_close_ups, worst_cells
from samedist.explain.wording import worded
from samedist.judge.within import shortfalls
from samedist.results.column_metrics import NOTE_NO_ORIGINAL
from samedist.results.detail import CLOSE_UP_GROUPS, CloseUp
from samedist.results.scores import Scores
from samedist.run.batches import Room
from samedist.run.measuring import measure
from samedist.run.plots import plotted_alone
from samedist.score import catalogue
from samedist.score.columns import units
from samedist.score.family import Batch
from samedist.score.rules.column_groups import GROUP_COLUMNS
from samedist.score.summary import column_distances

# Subgroups are padded to at most twice their rows. They are kept in row order and sorted.
KEPT_BYTES_PER_VALUE = 2 * 16 + 8
# A pair's counts and distance take about as much memory as this many values.
PAIR_VALUES = 8


class SubgroupCounts:
    """The subgroups of one batch's candidates."""

    def __init__(self, batch: Batch, room: Room) -> None:
        workspace = batch.workspace
        subgroups = workspace.original.subgroups
        assert subgroups
        self._batch = batch
        self._room = room
        self._subgroups = subgroups
        self._within = subgroups.within
        self._columns = subgroups.within.others(batch.original.described.names)
        self._layouts = subgroups.cache.get(
            Layouts, partial(Layouts, batch.original, subgroups.ids, self._columns)
        )
        self._ids = [subgroups.ids_of(s.block, workspace.backend.to_host) for s in batch.samples]
        self._rows = np.concatenate([ids.sizes for ids in self._ids])  # [candidate, subgroup]
        # Candidates that are alike are often worst in the same places.
        self._close_up_originals = Cache(most=CLOSE_UP_GROUPS)

    def add_to(self, scores: Scores, keeps_batches: bool) -> list[CodedBatch]:
        """Add the fields and findings of subgroups to the scores. Return the batches, if wanted."""
        shape = (*self._rows.shape, len(self._columns))
        cells = scores.in_subgroups
        kept = []
        for batch, chosen in self._batches():
            for name, values in _column_fields(batch).items():
                if name not in cells:
                    cells[name] = np.full(shape, None if values.dtype == object else np.nan)
                cells[name][:, chosen] = values.reshape(shape[0], -1, shape[2])
            if keeps_batches:
                kept.append(batch)
            del batch  # before the next is made
        self._fill_empty(cells)
        real = self._batch.original.units
        scores.by_subgroup["rows"] = self._rows.astype(float)
        scores.by_subgroup[real.noun] = self._count_units().astype(float)
        alpha = self._batch.workspace.settings.alpha
        for name, finding in shortfalls(scores, self._within, len(real), alpha):
            scores.findings.setdefault(name, []).append(worded(finding))
        return kept

    def _batches(self) -> Iterator[tuple[CodedBatch, Array]]:
        """Yield some subgroups of all the candidates, and their numbers."""
        for chosen, key in self._plan():
            code = partial(self._original, chosen, slice(None))
            original = code() if key is None else self._subgroups.cache.get(key, code)
            tables = list(zip(self._batch.samples, self._ids, strict=True))
            yield self._batch_of(original, tables), chosen
            del original

    def _plan(self) -> Iterator[tuple[Array, int | None]]:
        """Yield subgroups to count together, and a key if they are worth keeping coded.

        They are within a factor of two in the original. Those that a candidate has far more of go
        apart, or all would be padded to their size.
        """
        original = self._batch.original
        width = len(self._columns)
        octaves = np.frexp(self._within.rows)[1].astype(np.int64)
        most = self._rows.max(axis=0)
        usual = 2.0**octaves * self._batch.rows.max() / original.rows
        classes = 64 * octaves + np.frexp(most // (2 * usual + self._room.segment_overhead))[1]
        room_to_keep = self._batch.workspace.host.working // 4
        is_kept = KEPT_BYTES_PER_VALUE * original.rows * width <= room_to_keep
        pairs = PAIR_VALUES * min(width, GROUP_COLUMNS) if width > 1 else 0
        for alike in (np.flatnonzero(classes == size) for size in np.unique(classes)):
            octave = int(octaves[alike[0]])
            each = len(self._rows) * self._room.segment(int(most[alike].max())) + 2**octave + pairs
            at_once = max(1, self._room.from_host // (2 * width * each))
            is_whole = at_once >= len(alike) == np.count_nonzero(octaves == octave)
            for some in slices(len(alike), at_once):
                yield alike[some], octave if is_kept and is_whole else None

    def _original(self, chosen: Array, columns: Array | slice) -> CodedOriginal:
        layout = self._layouts.of(chosen, columns)
        settings = self._batch.workspace.settings
        gather = partial(gather_on_host, self._batch.workspace.backend)
        return original_side_by_side(self._batch.original, layout, settings, gather)

    def _batch_of(
        self, original: CodedOriginal, tables: list[tuple[Sample, GroupIds]]
    ) -> CodedBatch:
        """Lay out some candidates as the original's subgroups are."""
        workspace = self._batch.workspace
        layout = original.layout
        assert layout
        samples = []
        for sample, ids in tables:
            gather = workspace.backend.gather
            if not isinstance(sample.content, Block):
                gather = partial(gather_on_host, workspace.backend)
            theirs = replace(layout, rows=ids.rows(layout.groups))
            samples.append(sample_side_by_side(sample, theirs, gather))
        return CodedBatch(
            workspace=workspace,
            original=original,
            samples=samples,
            metrics=catalogue.of_groups(self._batch.metrics, len(layout.columns)),
            width=self._room.width(original, samples)[0],
        )

    def _fill_empty(self, cells: dict[str, Array]) -> None:
        """Where the original has no value, the distance is the candidate's share of values."""
        for k in np.flatnonzero(self._layouts.is_empty.any(axis=0)):
            empty = self._layouts.is_empty[:, k]
            span = range(self._columns[k], self._columns[k] + 1)
            marks = [
                ~np.isnan(self._batch.values_on_host(s, span).ravel()) for s in self._batch.samples
            ]
            m = np.concatenate(list(map(GroupIds.count_rows, self._ids, marks)))[:, empty]
            share = np.where(m > 0, m / self._rows[:, empty].clip(min=1), np.nan)
            found = {"n": 0, "m": m, "missing": share, "distance": share, "note": NOTE_NO_ORIGINAL}
            for name, values in found.items():
                cells[name][:, empty, k] = values
            ours, theirs = units(cells)
            ours[:, empty, k] = 0
            theirs[:, empty, k] = self._count_units(marks)[:, empty]

    def _count_units(self, marks: list[Array] | None = None) -> Array:
        """Count by [candidate, subgroup] the units that have a row, or a marked one."""
        own = (sample.units for sample in self._batch.samples)
        return np.concatenate(
            list(map(GroupIds.count_units, self._ids, own, marks or repeat(None)))
        )

    def with_close_ups(self, plots: list[PlotCounts], scores: Scores) -> list[PlotCounts]:
        """Add the plots of a few candidates' worst subgroups, by their verdicts."""
        shown = self._batch.workspace.settings.show
        places = with_close_ups(scores.by_candidate["score"], scores.names, shown)
        close_ups = {scores.names[i]: list(self._close_ups(scores, i)) for i in places}
        return [plot._replace(close_ups=close_ups.get(plot.name)) for plot in plots]

    def _close_ups(self, scores: Scores, candidate: int) -> Iterator[CloseUp]:
        k, member = self._batch.locate(candidate)
        sample = self._batch.samples[k].only([member])
        ids = self._ids[k].only(member)
        cells = {name: values[candidate] for name, values in scores.in_subgroups.items()}
        compared = self._within.compared(self._batch.original.described)
        for g, columns, has_pair in worst_cells(cells, compared):
            code = partial(self._original, np.array([g]), columns)
            original = self._close_up_originals.get((g, *columns.tolist()), code)
            batch = self._batch_of(original, [(sample, ids)])
            if not has_pair:
                batch.metrics = catalogue.of_groups(batch.metrics, columns=1)
            yield CloseUp(self._within.subgroups[g], plotted_alone(batch))


def _column_fields(batch: CodedBatch) -> dict[str, Array]:
    outcomes = measure(batch)
    fields = dict(batch.by_column)
    for outcome in outcomes.values():
        fields |= outcome.by_column
    return fields | worded_fields(fields) | {"distance": column_distances(fields)}
