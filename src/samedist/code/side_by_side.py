"""Lays some subgroups of a table side by side, so that each of their columns is scored as one.

Column `s·C + c` of the result is the c-th of C columns in the s-th subgroup, padded with NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from samedist.code.design_effects import for_units
from samedist.code.grids.blocks import Block
from samedist.code.grids.grids import Grids
from samedist.code.original import Original
from samedist.code.prepared import THREADED_VALUES, OnDemand, sorted_grids
from samedist.code.samples import Sample
from samedist.code.subgroups import Members, SubgroupRows
from samedist.code.units import Units
from samedist.core.arrays import Array, as_slice, ceil_div, spans
from samedist.core.concurrency import run_all
from samedist.core.derived import Derived
from samedist.options.settings import Settings

# Values are gathered so many at a time, so that their rows' numbers stay in cache.
TILE_VALUES = 1 << 16


class Baselines(NamedTuple):
    """What reading the original's subgroups alone would have found, as [subgroup, column]."""

    is_empty: Array  # it has no value there
    origins: Array  # a date column counts days from its earliest; 0 for any other

    @classmethod
    def of(cls, original: Original, members: Members, columns: Array) -> "Baselines":
        shape, described = (members.count, len(columns)), original.described.only(columns)
        is_empty, origins = np.zeros(shape, bool), np.zeros(shape)
        for k in np.flatnonzero(described.facts.counts < original.rows):
            has_value = ~np.isnan(original.in_row_order(int(columns[k])))
            is_empty[:, k] = members.units(None, has_value)[0] == 0
        for k in np.flatnonzero(described.are("datetime")):
            days, earliest = (
                original.in_row_order(int(columns[k])),
                np.full(members.count + 1, np.inf),
            )
            np.minimum.at(earliest, members.of_row[0], np.where(np.isfinite(days), days, np.inf))
            origins[:, k] = np.nan_to_num(earliest[:-1], posinf=0)
        return cls(is_empty, origins)

    def only(self, subgroups: Array, columns: Array | slice = slice(None)) -> "Baselines":
        return Baselines(*(by_subgroup[subgroups][:, columns] for by_subgroup in self))


@dataclass(frozen=True, eq=False)
class SideBySide:
    rows: SubgroupRows
    columns: Array  # among the compared ones
    baselines: Baselines  # of these subgroups and columns

    @property
    def lengths(self) -> Array:
        """Return [table, column]."""
        return np.repeat(self.rows.sizes, len(self.columns), axis=1)

    def rows_of(self, span: range) -> Array:
        """Return one table's row in each cell of some columns, as [column, place]."""
        return self.rows.numbers(np.array(span) // len(self.columns))[0]

    def lines(self, span: range, read: Callable[[int], Array], threads: int) -> Array:
        """Gather [table, column, place].

        `read` gives a compared column of all tables, end to end.
        """
        width, (tables, _), height = len(self.columns), self.rows.sizes.shape, self.rows.height
        lines = np.empty((tables, len(span), height))

        def gather(values: Array, first: int, out: Array, part: range) -> None:
            for some in spans(part, ceil_div(TILE_VALUES, tables * height)):
                rows = self.rows.numbers(slice(first + some.start, first + some.stop))
                values.take(rows, mode="wrap", out=out[:, as_slice(some)])
                if (rows[:, :, -1] < 0).any():
                    out[:, as_slice(some)][rows < 0] = np.nan

        for k, first in enumerate(span[:width]):
            out = lines[:, k::width]
            values = read(int(self.columns[first % width])).astype(float, copy=False)
            parts = spans(range(out.shape[1]), ceil_div(THREADED_VALUES, tables * height))
            run_all(partial(gather, values, first // width, out), parts, threads)
        if (origins := self.baselines.origins.ravel()[as_slice(span)]).any():
            lines -= origins[:, None]
        return lines

    def by_column(self, span: range, of_column: Array) -> Array:
        """Spread something that is given for each of `columns`."""
        return of_column[np.arange(span.start, span.stop) % len(self.columns)]


@dataclass(frozen=True, eq=False)
class _PlacedEntities(Units):
    layout: SideBySide = None

    def of_columns(self, span: range) -> Array:
        rows = self.layout.rows_of(span)
        return np.where(rows < 0, -1, self.of_row[rows])


def as_original(whole: Original, layout: SideBySide, settings: Settings) -> Original:
    """Return subgroups of the original. A column with no value gets one 0, to have a grid."""
    subgroups, columns = (
        len(layout.rows.sizes[0]),
        [whole.columns[j] for j in layout.columns.tolist()],
    )
    described = whole.described.only(layout.columns)
    is_float32, categorical = described.facts.is_float32, described.are("categorical")
    origins = (layout.baselines.origins + [column.origin_days for column in columns]).ravel()
    entity = whole.entity and replace(
        whole.entity,
        entities=_PlacedEntities(whole.rows, whole.entity.entities.of_row, layout=layout),
    )

    def in_row_order(span: range) -> Array:
        lines = layout.lines(span, whole.in_row_order, settings.threads)[0]
        lines[layout.baselines.is_empty.ravel()[as_slice(span)], 0] = 0
        return lines

    def prepare(span: range) -> Grids:
        again = partial(in_row_order, span)
        kinds = (layout.by_column(span, is_float32), layout.by_column(span, categorical))
        grids = sorted_grids(again(), settings, *kinds, origins[as_slice(span)], again)
        if not entity:
            return grids
        return for_units(grids, entity.entities.of_columns(span), whole.fewest_rows)

    prepared = OnDemand(prepare, len(columns) * subgroups, len(columns))
    return replace(
        whole,
        rows=layout.rows.height,
        prepared=prepared,
        columns=columns * subgroups,
        described=described.repeated(subgroups, prepared.facts),
        derived=Derived(most=2),
        entity=entity,
        lengths=layout.lengths[0],
        references=subgroups,
        subgroups=None,
    )


def as_sample(whole: Sample, layout: SideBySide, threads: int) -> Sample:
    """Return subgroups of some candidates, with no value where the original has none."""

    def content(span: range) -> Block:
        is_float32 = np.zeros(len(layout.columns), bool)

        def read(j: int) -> Array:
            block = whole.block(range(j, j + 1))
            is_float32[layout.columns == j] = block.is_float32[0]
            return block.values().ravel()

        lines = layout.lines(span, read, threads)
        lines[:, layout.baselines.is_empty.ravel()[as_slice(span)]] = np.nan
        return Block(lines.transpose(0, 2, 1), tuple(layout.by_column(span, is_float32).tolist()))

    entities = whole.entities and _PlacedEntities(whole.rows, whole.entities.of_row, layout=layout)
    rows, lengths = layout.rows.height, layout.lengths
    return Sample(
        whole.names, whole.position, rows, [], [], content, entities=entities, lengths=lengths
    )
