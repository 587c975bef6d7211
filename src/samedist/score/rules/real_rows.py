"""The original, as rules are learned from it: a sample to search, and all its rows to count in.

An original on the GPU stays there, and only the sample comes to the host.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.code.original import Original
from samedist.core.arrays import Array, DeviceArray, slices, spans
from samedist.core.memory import Budget
from samedist.count import gpu_backend
from samedist.count.base import Backend
from samedist.count.cpu.backend import CpuBackend
from samedist.count.cpu.expressions import Evaluator
from samedist.count.expressions import Check, Expression
from samedist.count.programs import marked_rows, programs, units_breaking
from samedist.count.rules import Program, Tables
from samedist.options.settings import Settings
from samedist.read.columns.column import Column
from samedist.score.rules.quantity import Quantity, origin_days
from samedist.score.rules.rule import Rule

SAMPLE_ROWS = 4096
GATHERED_VALUES = 1 << 24


@dataclass(frozen=True, eq=False)
class Sampled:
    """One column, in the sample's rows. Those are in a random order."""

    place: int
    column: Column
    values: Array
    is_float32: bool
    fewest_rows: int  # so many rows are always of enough people to be told of
    fewest_named: int  # a sentence tells of no value with fewer rows at or beyond it
    is_private: bool  # it tells of none at all, as the column describes suspected people
    label_counts: tuple[Array, Array] | None  # the codes of its labels, and all the rows of each

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def is_date(self) -> bool:
        return self.column.kind == "datetime"

    @property
    def is_quantity(self) -> bool:
        """Whether it has numbers or dates to compute with. Integers past 2^53 are inexact."""
        return not (self.column.labels or self.column.integers)

    @property
    def is_flag(self) -> bool:
        """Whether it holds only 0 and 1, as numbers or as labels such as false and true."""
        labels = self.column.labels
        if self.is_date or not (labels.codes_are_values if labels else self.is_quantity):
            return False
        values = self.ascending
        if not len(values) or values[0] < 0 or values[-1] > 1:
            return False
        return bool(values.searchsorted(0, "right") == values.searchsorted(1))

    @cached_property
    def quantity(self) -> Quantity:
        return Quantity.in_column(self.place, self.column)

    @cached_property
    def absolute(self) -> Array:
        """Its values, with dates as days since 1970."""
        return self.values + origin_days(self.column) if self.is_date else self.values

    @cached_property
    def ascending(self) -> Array:
        """Its values, without the missing ones."""
        ascending = np.sort(self.values)
        return ascending[: ascending.searchsorted(np.inf, "right")]


def evaluated(expression: Expression, columns: list[Sampled], shuffled: bool = False) -> Array:
    """Compute an expression in each row of the sample, or of one with its columns shuffled."""
    by_place = {column.place: column for column in columns}

    def values(place: int) -> Array:
        kept = by_place[place].values
        return np.roll(kept, list(by_place).index(place) * len(kept) // 7) if shuffled else kept

    return Evaluator(values, lambda place: by_place[place].is_float32)(expression)


class RealRows:
    """Samples the original's rows, and counts in all of them."""

    def __init__(self, original: Original, settings: Settings) -> None:
        self.rows = original.rows
        self.units = original.units.independent
        self.threads = settings.threads
        self._original = original
        self._on_gpu = original.device_columns
        self._backend: Backend = (
            gpu_backend(self._on_gpu.device) if self._on_gpu else CpuBackend(self.threads)
        )
        room = Budget.on_host(settings.memory_limit).values
        # So many columns fit in memory.
        self.width = len(original.columns) if self._on_gpu else max(1, room // original.rows)

    @cached_property
    def is_float32(self) -> list[bool]:
        """By column: whether it was stored so."""
        return [self._original.grid(j).is_float32 for j in range(len(self._original.columns))]

    def sampled(self, places: Sequence[int]) -> list[Sampled]:
        """Return some columns in the sample's rows, in the order of their contents."""
        found = {}
        for j, values in zip(places, self.in_rows(places, self.chosen), strict=True):
            grid = self._original.grid(j)
            counts = None
            if grid.categorical:
                counts = grid.distinct[0], np.diff(grid.distinct[1], prepend=0)
            column = self._original.columns[j]
            disclosure = grid.fewest_rows, grid.fewest_named, column.name in self._original.private
            found[j] = Sampled(j, column, values, grid.is_float32, *disclosure, counts)
        return [found[j] for j in self._original.by_content if j in found]

    def in_rows(self, places: Sequence[int], rows: Array) -> list[Array]:
        """Return some columns' values in some rows, on the host."""
        if not (columns := self._on_gpu):
            kept = map(self._original.prepared.kept_values, places)
            return [np.asarray(values)[rows] for values in kept]
        with self._backend.stream():
            by_row = columns.in_row_order[min(places) : max(places) + 1].transpose(1, 0)
            table = columns.device.download(by_row[columns.device.upload(rows)])
        return list(np.ascontiguousarray(table.T[np.subtract(places, min(places))], np.float64))

    def values(self, place: int) -> Array:
        """Return all the rows of a column, on the host."""
        return self._original.in_row_order(place)

    def computed(self, expression: Expression) -> Array:
        """Compute an expression in all the rows, on the host."""
        return Evaluator(cache(self.values), self.is_float32.__getitem__)(expression)

    def counted(self, rules: list[Rule]) -> list[Rule]:
        """Return the rules, with how many of all the rows and units break each."""
        backend = self._backend
        rows = np.zeros(len(rules), np.int64)
        units = np.zeros(len(rules), np.int64)
        with self._backend.stream():
            for places, program in self._programs([rule.check for rule in rules]):
                breaches = backend.rules.check(program, self._table(program))
                rows[places] = breaches.rows[0]
                is_broken = breaches.rows > 0
                units[places] = units_breaking(backend, breaches, is_broken, [self.units])[0]
        return [
            replace(rule, original_rows=its_rows, chance_units=rule.chance_units + its_units)
            for rule, its_rows, its_units in zip(rules, rows.tolist(), units.tolist(), strict=True)
        ]

    @cached_property
    def variation(self) -> dict[int, tuple[int, int]]:
        """By column, the values that are not their unit's first, and the units that vary."""
        found = {}
        for some in spans(range(self._original.row_columns), self.width):
            panel = Panel(self._original.prepared.grids(some))
            no_limits = np.full((len(some), 1, 2), np.nan)
            arranged = self.units.arranged(some)
            with self._backend.stream():
                counts = self._backend.units.count(panel.block(), panel, arranged, no_limits)
            for k, j in enumerate(some):
                later = panel.grids.counts[k] - counts.with_value[k]
                found[j] = int(later), int(counts.varying[k])
        return found

    def rows_meeting(self, check: Check) -> Array:
        """Return all the rows that meet a check's condition."""
        ((_, program),) = self._programs([check])
        with self._backend.stream():
            marks = self._backend.rules.check(program, self._table(program)).marks
            return marked_rows(self._backend.to_host(marks)[0, 0])

    def tallied(self, checks: list[Check]) -> list[tuple[Array, Array]]:
        """Return, for each check, the cases that occur in all the rows, and the rows of each."""
        found: dict[int, tuple[Array, Array]] = {}
        with self._backend.stream():
            for places, program in self._programs(checks):
                tallies = self._backend.rules.tally(program, self._table(program))
                found.update(zip(places, tallies, strict=True))
        return [found[k] for k in range(len(checks))]

    @cached_property
    def sampled_units(self) -> Array:
        """The unit of each of the sample's rows."""
        return self.units.of_row[self.chosen]

    @cached_property
    def chosen(self) -> Array:
        """The sample's rows, which no order of rows or columns changes."""
        size = min(self.rows, SAMPLE_ROWS)
        with self._backend.stream():
            rows = self._backend.rules.sample(self._parts(), self.rows, size)
        return np.random.default_rng(0).permutation(rows)  # so that equal rows are not adjacent

    def _parts(self) -> Iterator[Array | DeviceArray]:
        """Yield the columns in the order of their contents, a few at a time, as [column, row]."""
        order = np.array(self._original.by_content)
        if not (columns := self._on_gpu):
            yield from (self.values(j)[None] for j in order.tolist())
            return
        for some in slices(len(order), max(1, GATHERED_VALUES // self.rows)):
            yield columns.in_row_order[columns.device.upload(order[some])]

    def _programs(self, checks: list[Check]) -> list[tuple[list[int], Program]]:
        return programs(checks, self.width, range(self.width) if self._on_gpu else ())

    def _table(self, program: Program) -> Tables:
        """Return a program's columns. Those of an original in memory are read where they lie."""
        original = self._original
        columns = tuple(program.columns)
        if original.is_held:
            table = original.prepared.grids(range(len(original.columns))).columns.in_row_order
            picked = columns if len(columns) < len(original.columns) else None
        else:
            table = np.empty((len(columns), self.rows))
            picked = None
            for i, j in enumerate(columns):
                table[i] = original.prepared.kept_values(j)
        is_float32 = tuple(self.is_float32[j] for j in columns)
        block = Block(table.transpose(1, 0)[None], is_float32, picked)
        return Tables([block], np.array([self.rows]), is_float32)
