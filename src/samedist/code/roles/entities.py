"""Finds the column that says whom each row belongs to, and prepares the original for it."""

import shlex
from dataclasses import replace

import numpy as np

from samedist.code.derived_columns import RowsPerUnit
from samedist.code.identifiers import units_of
from samedist.code.original import Original, with_derived, with_units
from samedist.code.roles.groupings import Grouping, settled
from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.errors import quoted
from samedist.core.thresholds import (
    CONSTANT_GROUP_SHARE,
    KEY_DISTINCT_SHARE,
    KEY_MANY_VALUES,
    KEY_SEVERAL_VALUES,
)
from samedist.options.settings import Settings
from samedist.read.declarations import ENTITY, IDENTIFIER, Declarations
from samedist.results.record import Skipped


def entity_name(original: Original, groupings: list[Grouping], settings: Settings) -> str | None:
    """Return the entity that was given, or else the finest key whose rows are alike."""
    for skip in original.skipped:
        if skip.reason == ENTITY:
            return skip.name
    ruled_out = settled(groupings, settings)
    for grouping in groupings:
        is_open = grouping.may_be_entity and grouping not in ruled_out
        if is_open and not _is_attribute(grouping, groupings):
            original.messages.append(
                f"Took {quoted(grouping.name)} for the entity: rows that share its value count as "
                f"one person's. If they are not, give --categorical {shlex.quote(grouping.name)}."
            )
            return grouping.name
    return None


def _is_attribute(grouping: Grouping, groupings: list[Grouping]) -> bool:
    """Tell whether its rows are alike only as it is constant for a person, as age is."""
    if grouping.is_key_shaped and grouping.likeness.is_constant.any():
        return False
    finer = (other for other in groupings if other.count > grouping.count)
    return any(
        other.is_key_shaped and other.is_alike() and other.fixes(grouping) for other in finer
    )


def with_entity(
    original: Original, name: str, declared: Declarations, settings: Settings
) -> Original:
    """Return the original, prepared for the entities that one of its columns names."""
    table = declared.table
    units = replace(units_of(table, table.by_name.find(name), settings.missing), name=name)
    skipped = [skip for skip in original.skipped if skip.name != name] + [Skipped(name, ENTITY)]
    kept = []
    for j, column in enumerate(original.columns):
        if column.name == name:
            continue
        if _names_entities(original, j, units):
            skipped.append(Skipped(column.name, IDENTIFIER))
        else:
            kept.append(j)
    if not kept:
        return replace(original, columns=[], skipped=skipped)
    original = with_units(original, units, kept)
    original = replace(original, skipped=skipped)
    return with_derived(original, table, [RowsPerUnit(name)], settings)


def _names_entities(original: Original, j: int, entities: Units) -> bool:
    """Tell whether a column of labels is as good as the entity's own name."""
    if not original.columns[j].labels or original.columns[j].declared:
        return False
    labels = len(original.grid(j).distinct[0])
    is_distinct = labels >= max(KEY_SEVERAL_VALUES, KEY_DISTINCT_SHARE * len(entities))
    return is_distinct and is_constant(original.in_row_order(j), entities.of_row)


def is_constant(values: Array, groups: Array) -> bool:
    """Tell whether nearly every group of several rows has one value."""
    return bool(_varies(values, groups)[np.bincount(groups) > 1].mean() <= 1 - CONSTANT_GROUP_SHARE)


def _varies(values: Array, groups: Array) -> Array:
    some = np.empty(groups.max() + 1)
    some[groups] = values = np.nan_to_num(values, nan=np.pi)
    return np.bincount(groups, values != some[groups]) > 0


def note_ambiguity(original: Original, groupings: list[Grouping], settings: Settings) -> None:
    """Note a column that looks like an entity's, as half the others are constant within it."""
    suggested = [
        grouping
        for grouping in groupings
        if grouping.place is not None
        and grouping.count >= KEY_MANY_VALUES
        and grouping.repeats
        and grouping.likeness.is_half_constant
    ]
    if not suggested or settled(suggested, settings) or original.rows < 2 * KEY_MANY_VALUES:
        return
    first = max(suggested, key=lambda grouping: grouping.is_key_shaped)
    name = shlex.quote(first.name)
    other = f"--categorical {name}" + f" or --numeric {name}" * first.is_numeric
    original.ambiguity = (
        f"Half the other columns are constant within each value of {quoted(first.name)}, so those "
        f"rows may be one person's. No gate can be judged until that is settled: if they are, give "
        f"--entity {name}; if not, give {other}."
    )
    original.messages.append(original.ambiguity)
