"""Finds the columns whose repeating values could each be one person.

See docs/reference/entities.md.
"""

import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from samedist.code.grids.grid import runs
from samedist.code.identifiers import ranks_of
from samedist.code.original import Original
from samedist.code.roles.likeness import Groups, Likeness, Probes, likenesses
from samedist.core.arrays import Array, slices
from samedist.core.errors import InputError
from samedist.core.names import Names
from samedist.core.thresholds import (
    KEY_DISTINCT_SHARE,
    KEY_MANY_VALUES,
    KEY_SEVERAL_VALUES,
    LEAST_LIKENESS,
    NEARLY_CONSTANT_LIKENESS,
    REPEATING_DISTINCT_SHARE,
)
from samedist.options.settings import Settings
from samedist.read.columns.column import Column
from samedist.read.columns.keys import are_whole, hints_at_key, hints_at_people, may_name_groups
from samedist.read.declarations import IDENTIFIER, IGNORED, Declarations
from samedist.results.detail import FEWEST_ROWS

# So many columns are probed for their structure alone, and as many ignored ones.
_MOST_PROBED = 16
# The rows that are looked at. Only a key needs enough to show a faint likeness.
_ROWS_OF_A_KEY = 1 << 15
_ROWS_OF_OTHERS = 1 << 11


@dataclass(frozen=True, eq=False)
class _Source:
    """A column to probe."""

    name: str
    place: int | None  # among the compared columns
    read: Callable[[], Array]  # a number for each row's value, or NaN
    is_key: bool  # by its values, by the metadata, or at least by its name
    is_personal: bool  # it may name people, whatever its rows have in common


@dataclass(frozen=True, eq=False)
class Grouping(_Source):
    """A column in which values repeat, and what the rows that share one have in common."""

    is_numeric: bool
    is_key_shaped: bool  # it holds labels, or numbers that are spread as keys are
    count: int  # of its distinct values
    rows: int  # that have a value
    most_rows: int  # that have the same one
    likeness: Likeness

    @property
    def repeats(self) -> bool:
        return self.count <= REPEATING_DISTINCT_SHARE * self.rows

    @property
    def is_spread(self) -> bool:
        """Whether it has several values, none of which has most of the rows."""
        return self.count >= KEY_SEVERAL_VALUES and 2 * self.most_rows <= self.rows

    @property
    def may_be_entity(self) -> bool:
        """Whether it is a repeating key whose rows are alike. Few values need more likeness."""
        if not (self.is_key and self.repeats and self.is_spread):
            return False
        if not self.is_key_shaped:
            return self.likeness.is_half_constant and self.is_alike(NEARLY_CONSTANT_LIKENESS)
        return self.is_alike(
            LEAST_LIKENESS if self.count >= KEY_MANY_VALUES else NEARLY_CONSTANT_LIKENESS
        )

    def may_be_people(self, is_attribute: bool) -> bool:
        """Make the wider guess, which only keeps values out of a result.

        The rows of a known entity's attribute are alike for that reason alone.
        """
        if self.is_personal or self.likeness.is_half_constant:
            return True
        if is_attribute or not self.is_key_shaped:
            return False
        # One such column beside a few values is only their code, or their class.
        fixed = np.count_nonzero(self.likeness.strength >= NEARLY_CONSTANT_LIKENESS)
        return bool(fixed >= (1 if self.is_spread else 2))

    @property
    def settling_option(self) -> str:
        """The option which says that it names no people."""
        return f"--{'numeric' if self.is_numeric else 'categorical'} {shlex.quote(self.name)}"

    def is_alike(self, strength: float = LEAST_LIKENESS) -> bool:
        return bool((self.likeness.strength >= strength).any())

    def fixes(self, other: "Grouping") -> bool:
        """Tell whether the other column is constant within this one's values."""
        return other.place in self.likeness.columns[self.likeness.is_constant].tolist()

    def is_twin_of(self, other: "Grouping") -> bool:
        """Tell whether the other column is only another name for this one's values."""
        return self.fixes(other) and other.count >= KEY_DISTINCT_SHARE * self.count


class _Sampled(NamedTuple):
    place: int | None
    groups: Groups
    grouping: partial[Grouping]  # which lacks only its likeness


def settled(groupings: list[Grouping], settings: Settings) -> list[Grouping]:
    """Return those that an option says are no people."""
    names = Names(
        [*settings.categorical, *settings.numeric, *settings.within, *filter(None, [settings.time])]
    )
    return [grouping for grouping in groupings if names.alike(grouping.name)]


def find_groupings(
    original: Original, declared: Declarations, settings: Settings
) -> list[Grouping]:
    """Probe the columns that may name people, and return them with the most values first."""
    if original.rows < FEWEST_ROWS or len(original.names) < 2:
        return []
    probes = Probes.of(original)
    found = []
    sources = _hinted(original, declared)
    sources += _repeating(original, probes, sources)
    sources += _skipped(original, declared, settings)
    for some in slices(len(sources), _MOST_PROBED):
        found += _measured(original, probes, sources[some])
    return sorted(found, key=lambda grouping: (-grouping.count, grouping.name))


def _hinted(original: Original, declared: Declarations) -> list[_Source]:
    """Return the compared columns that are named as keys or people, or declared personal."""
    found = []
    for j, column in enumerate(original.columns):
        is_declared = declared.of(column.name).is_personal
        if column.kind != "datetime" and (is_declared or hints_at_people(column.name)):
            values = original.grid(j).distinct[0]
            if column.labels or are_whole(values):
                is_key = hints_at_key(column.name) and not column.declared
                could_be = len(values) >= FEWEST_ROWS and _is_key_shaped(column, values)
                read = partial(original.in_row_order, j)
                found.append(_Source(column.name, j, read, is_key, is_declared or could_be))
    return found


def _repeating(original: Original, probes: Probes, known: list[_Source]) -> list[_Source]:
    """Return some other compared columns in which several values repeat."""
    described = original.described
    distinct = probes.is_first.sum(axis=1)
    # Where few values repeat, they can only protect labels, unless the column has little else.
    tied = probes.is_tied.sum(axis=1)
    is_enough = (tied >= KEY_MANY_VALUES // 2) | (2 * tied >= distinct)
    is_enough |= described.are("categorical").any()
    is_wanted = (tied >= FEWEST_ROWS) & is_enough & ~described.are("datetime")
    is_wanted[[source.place for source in known]] = False
    places = sorted(np.flatnonzero(is_wanted).tolist(), key=lambda j: -distinct[j])
    return [
        _Source(original.columns[j].name, j, partial(original.in_row_order, j), False, False)
        for j in places[:_MOST_PROBED]
    ]


def _skipped(original: Original, declared: Declarations, settings: Settings) -> list[_Source]:
    """Return the keys that repeat, and some ignored columns, which may name people as well."""

    def source(name: str, is_key: bool, is_personal: bool) -> _Source:
        position = declared.table.position(name)
        read = partial(ranks_of, declared.table, position, settings.missing)
        return _Source(name, None, read, is_key, is_personal)

    found = []
    skipped = {skip.name: skip.reason for skip in original.skipped}
    for known in original.identifiers:
        if (name := known.name) in skipped and known.counts.max() > 1:
            is_key = known.is_personal or hints_at_key(name) or declared.of(name).skip == IDENTIFIER
            found.append(source(name, is_key, True))
    ignored = [name for name in skipped if skipped[name] == IGNORED]
    ignored.sort(key=lambda name: not hints_at_people(name))
    return found + [source(name, False, hints_at_people(name)) for name in ignored[:_MOST_PROBED]]


def _measured(original: Original, probes: Probes, sources: list[_Source]) -> list[Grouping]:
    sampled = []
    for source in sources:
        with suppress(InputError):  # which may be why a column is ignored
            if found := _sampled(original, source):
                sampled.append(found)
    if not sampled:
        return []
    places = [found.place for found in sampled]
    measured = likenesses(original, probes, [found.groups for found in sampled], places)
    return [found.grouping(likeness=alike) for found, alike in zip(sampled, measured, strict=True)]


def _sampled(original: Original, source: _Source) -> _Sampled | None:
    """Sample a column's groups, if it has any. Nothing of the column's own size is kept."""
    values = source.read()
    column = None
    if source.place is None:
        ascending = np.sort(values[~np.isnan(values)])
    else:
        column = original.columns[source.place]
        ascending = original.grid(source.place).ascending
    if not (ascending[1:] == ascending[:-1]).any():
        return None
    distinct, ends = runs(ascending)
    sizes = np.diff(ends, prepend=0)
    grouping = partial(
        Grouping,
        **vars(source),
        is_numeric=column is not None and not column.labels,
        is_key_shaped=column is None or _is_key_shaped(column, distinct),
        count=len(distinct),
        rows=len(ascending),
        most_rows=int(sizes.max()),
    )
    rows = _ROWS_OF_A_KEY if source.is_key else _ROWS_OF_OTHERS
    return _Sampled(source.place, Groups.of(values, distinct, sizes, rows), grouping)


def _is_key_shaped(column: Column, distinct: Array) -> bool:
    return bool(column.labels) or may_name_groups(distinct)
