"""The original, prepared once: its coded table, and what reading it found."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from samedist.code.cases import Cases
from samedist.code.coded import CodedOriginal, describe
from samedist.code.derived_columns import DerivedColumn, Ingredients
from samedist.code.design_effects import for_units
from samedist.code.grids.blocks import Block
from samedist.code.grids.grids import Grids
from samedist.code.groups import Crossing, GroupIds
from samedist.code.identifiers import Identifier
from samedist.code.key_rules import KeyRule
from samedist.code.prepared import InMemory, OnDisk, Prepared, sorted_grids
from samedist.code.times import Time
from samedist.code.units import Units
from samedist.core.arrays import Array, DeviceArray
from samedist.core.cache import Cache
from samedist.core.names import Names
from samedist.options.settings import Settings
from samedist.read.columns.column import Column
from samedist.read.declarations import IGNORED
from samedist.read.table import KnownNames, Table
from samedist.results.column_list import GridFacts
from samedist.results.record import Skipped, Within

New = TypeVar("New", bound=DerivedColumn)


@dataclass(frozen=True, eq=False)
class Subgroups:
    within: Within
    columns: list[int]  # those of `within`, among the compared ones
    crossing: Crossing
    of_combination: Array  # the subgroup of each of the crossing's numbers
    ids: GroupIds  # of the original's rows
    cache: Cache = field(default_factory=Cache)  # the subgroups, coded

    def __len__(self) -> int:
        return len(self.within.subgroups)

    def ids_of(
        self, read: Callable[[range], Block], download: Callable[[DeviceArray], Array]
    ) -> GroupIds:
        """Find the subgroup of each row of some tables. Only the columns that say so are read."""
        columns = []
        for j in self.columns:
            block = read(range(j, j + 1))
            values = download(block.values()) if block.on_gpu else block.values()
            columns.append((values.ravel(), block.is_float32[0]))
        of_row = self.of_combination.take(self.crossing(columns))
        return GroupIds(of_row.reshape(block.candidates, -1), len(self))


@dataclass(eq=False, kw_only=True)
class Original(CodedOriginal):
    name: str
    path: Path | None = None
    names: list[str]  # of all its columns but a frame's index
    named: bool
    flat: bool
    messages: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    identifiers: list[Identifier] = field(default_factory=list)
    derived_columns: tuple[DerivedColumn, ...] = ()  # the last of `columns`
    key_rules: list[KeyRule] = field(default_factory=list)
    time: Time | None = None
    ambiguity: str | None = None  # why no gate can be judged
    subgroups: Subgroups | None = None
    cases: Cases | None = None  # the references of `paired`, as they were given
    column_groups: Cache = field(default_factory=Cache)  # by the columns that they divide

    @property
    def is_paired(self) -> bool:
        return self.cases is not None

    @property
    def known_names(self) -> KnownNames:
        return KnownNames(self.names, self.named)

    @property
    def row_columns(self) -> int:
        """How many of the compared columns make up a row. The derived ones follow them."""
        return len(self.columns) - len(self.derived_columns)

    @cached_property
    def by_content(self) -> list[int]:
        """A row's columns, in an order that is the same however its file has them."""

        def content(j: int) -> tuple[object, ...]:
            grid = self.grid(j)
            extremes = [float(f"{value:.6g}") for value in grid.extremes]
            return extremes, grid.cumulative.tolist(), self.columns[j].name

        return sorted(range(self.row_columns), key=content)

    def row_values(self, read: Callable[[int], Array] | None = None) -> Iterator[Array]:
        """Yield a row's columns `by_content`: its own, or those of another table that is `read`."""
        yield from map(read or self.in_row_order, self.by_content)

    def leave_gpu(self) -> None:
        if self.device_columns and self.subgroups:
            self.subgroups = replace(self.subgroups, cache=Cache())
        super().leave_gpu()

    def at_ranks(self, ranks: Array) -> Array:
        """Return every column's sorted values at these ranks. One past its last counts as that."""
        if isinstance(self.prepared, InMemory):
            return self.prepared.all.columns.take(np.tile(ranks, (len(self.columns), 1)))
        grids = (self.grid(j) for j in range(len(self.columns)))
        return np.array([grid.ascending.take(ranks, mode="clip") for grid in grids])


def with_units(original: Original, units: Units, kept: Sequence[int]) -> Original:
    """Return some of the original's columns, prepared for rows that belong to these units."""
    columns = [original.columns[j] for j in kept]
    original = replace(original, units=units)
    if isinstance(original.prepared, InMemory):
        grids = _for_units(original.prepared.all.only(np.array(kept)), units)
        return _with_columns(original, columns, InMemory(grids), [grids.facts])
    on_disk = OnDisk()
    facts = []
    for j in kept:
        grids = _for_units(original.prepared.grids(range(j, j + 1)), units)
        on_disk.extend(grids)
        facts.append(grids.facts)
    return _with_columns(original, columns, on_disk, facts)


def with_derived(
    original: Original, table: Table, derived: Sequence[DerivedColumn], settings: Settings
) -> Original:
    """Add columns to the original, and so to every table that is read beside it.

    Give it its units first. A column in which it has no finite value is left out.
    """
    ingredients = Ingredients(
        original.units, original.in_row_order, lambda name: table.column(table.position(name))
    )
    derived = unignored(original, derived, settings)

    def made(new: DerivedColumn) -> tuple[DerivedColumn, Column, Array]:
        name = f"{new.name} (derived)" if table.by_name.alike(new.name) else new.name
        return new, Column(name, "numeric", True), new.values(ingredients).astype(float)

    for some in [derived] if original.is_held else ([new] for new in derived):
        original = with_made(original, map(made, some), settings)
    return original


def unignored(original: Original, derived: Sequence[New], settings: Settings) -> list[New]:
    """Return the columns that `--ignore` does not name, and note the others as skipped."""
    ignored = Names(settings.ignore)
    original.skipped += [Skipped(new.name, IGNORED) for new in derived if ignored.alike(new.name)]
    return [new for new in derived if not ignored.alike(new.name)]


def with_made(
    original: Original, made: Iterable[tuple[DerivedColumn, Column, Array]], settings: Settings
) -> Original:
    """Add derived columns of any kind, each with how it is read and its values in the original."""
    kept = [(new, column, values) for new, column, values in made if np.isfinite(values).any()]
    if not kept:
        return original
    derived, columns, lines = zip(*kept, strict=True)
    grids = sorted_grids(
        np.array(lines, float),
        settings,
        np.array([values.dtype == np.float32 for values in lines]),
        np.array([column.labels is not None for column in columns]),
        np.array([column.origin_days for column in columns]),
    )
    grids = _for_units(grids, original.units)
    prepared = original.prepared
    if isinstance(prepared, OnDisk):
        prepared.extend(grids)
    else:
        prepared = InMemory(prepared.grids(range(len(original.columns))).extended(grids))
    facts = [original.described.facts, grids.facts]
    original = _with_columns(original, [*original.columns, *columns], prepared, facts)
    original.derived_columns += derived
    return original


def _for_units(grids: Grids, units: Units) -> Grids:
    if units.independent.are_rows:
        return grids
    span = range(len(grids))
    found = for_units(grids, units.independent.arranged(span), units.fewest_rows)
    effects = found.traits.design_effect
    for other in units.crossed:
        added = for_units(grids, other.arranged(span), units.fewest_rows).traits.design_effect - 1
        effects = effects + added
    if units.blocks is not None:
        # Blocks miss the likeness across their ends, by about the share of one that it lasts.
        effects = np.minimum(effects * (1 + effects / units.block_rows), units.block_rows)
    return replace(found, traits=found.traits._replace(design_effect=effects))


def _with_columns(
    original: Original, columns: list[Column], prepared: Prepared, facts: list[GridFacts]
) -> Original:
    described = describe(columns, GridFacts.joined(facts))
    return replace(original, prepared=prepared, columns=columns, described=described)
