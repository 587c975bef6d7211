"""Settles the roles that take the whole table to see: keys to test, the entity, private values."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from samedist.code.identifiers import REASONS, Identifier, pooled
from samedist.code.original import Original
from samedist.code.roles.entities import entity_name, note_ambiguity, with_entity
from samedist.code.roles.groupings import find_groupings
from samedist.code.roles.keys_and_texts import key_rules, with_texts
from samedist.code.roles.order import with_time
from samedist.code.roles.private_values import hide_private_values
from samedist.code.units import Units
from samedist.core.errors import listed, quoted
from samedist.core.thresholds import (
    KEY_SEVERAL_VALUES,
    LEAST_REPEATING_KEY,
    REPEATING_DISTINCT_SHARE,
)
from samedist.options.settings import Settings
from samedist.read.columns.keys import are_unguessable, are_whole, hints_at_key, may_name_groups
from samedist.read.declarations import IDENTIFIER, Declarations
from samedist.read.table import Table


def with_roles(
    original: Original, declared: Declarations, issued: list[str], settings: Settings
) -> Original:
    """Finish an original whose columns were each read alone.

    `issued` names the compared columns whose numbers look like those issued to people.
    """
    doubtful = _named_as_keys(original, declared)
    compared_keys = {*issued, *_holding_keys(original, declared)}
    compared_keys |= {name for name, is_tested in doubtful.items() if is_tested}
    compared_keys = {name for name in compared_keys if not declared.of(name).is_settled}
    read = cache(lambda j: Identifier.of(declared.table, j, settings.missing, Units(original.rows)))
    original.identifiers = _identifiers(original, declared.table, compared_keys, read)

    groupings = find_groupings(original, declared, settings)
    entity = entity_name(original, groupings, settings)
    hide_private_values(original, groupings, entity, settings)
    if entity is not None:
        original = with_entity(original, entity, declared, settings)
        original.identifiers = _identifiers(original, declared.table, compared_keys, read)
    else:
        note_ambiguity(original, groupings, settings)
        original.identifiers = [_counted_once(original, known) for known in original.identifiers]
        _note_compared(original, [name for name in doubtful if not declared.of(name).kind])
    if original.row_columns:
        original = with_time(original, declared, settings)
        original = with_texts(original, declared, settings)
        original.key_rules = list(key_rules(original, declared, settings))
    _note_skipped(original, declared)
    return original


def _named_as_keys(original: Original, declared: Declarations) -> dict[str, bool]:
    """Return the compared columns that are named as keys, and whose values could be.

    Each comes with whether to test it as a key. Small numbers that repeat give nobody away.
    """
    found = {}
    for j, column in enumerate(original.columns):
        name = column.name
        if column.kind == "datetime" or not hints_at_key(name) or declared.of(name).is_settled:
            continue
        values = (grid := original.grid(j)).distinct[0]
        if len(values) < KEY_SEVERAL_VALUES:
            continue
        if column.labels or (
            len(values) > REPEATING_DISTINCT_SHARE * grid.count and are_whole(values)
        ):
            found[name] = True
        elif may_name_groups(values):
            found[name] = bool(np.median(values) >= LEAST_REPEATING_KEY)
    return found


def _holding_keys(original: Original, declared: Declarations) -> list[str]:
    """Return the compared columns of personal data, and those with a key among their labels."""
    return [
        column.name
        for column in original.columns
        if declared.of(column.name).is_personal
        or (column.labels and are_unguessable(pa.array(column.labels.names, pa.string())).any())
    ]


def _identifiers(
    original: Original,
    table: Table,
    compared_keys: set[str],
    read: Callable[[int], Identifier | None],
) -> list[Identifier]:
    """Read the columns that are tested as keys. A lone column is a sample, and names nobody."""
    names = compared_keys | {skip.name for skip in original.skipped if skip.reason in REASONS}
    positions = [j for j, name in enumerate(table.names) if name.strip() in names]
    found = (known.counted_by(original.units) for known in filter(None, map(read, positions)))
    return pooled(list(found)) if len(table.names) > 1 else []


def _counted_once(original: Original, known: Identifier) -> Identifier:
    """Take each value of a skipped key that repeats for one person, however unalike its rows."""
    is_skipped = known.name not in original.described.names
    repeats = 2 * len(known.values) <= known.counts.sum()
    return replace(known, is_personal=True) if is_skipped and repeats else known


def _note_compared(original: Original, names: list[str]) -> None:
    if names and not original.ambiguity:
        which = shlex.quote(names[0]) if len(names) == 1 else "COLUMN"
        original.messages.append(
            f"Compared {listed(map(quoted, names))} like any other column: the values do not show "
            f"a key. If each value names one person, give --entity {which}."
        )


def _note_skipped(original: Original, declared: Declarations) -> None:
    names = (skip.name for skip in original.skipped if skip.reason == IDENTIFIER)
    if guessed := [quoted(name) for name in names if name and not declared.of(name).skip]:
        what = "identifiers" if len(guessed) > 1 else "an identifier"
        original.messages.append(
            f"Skipped {listed(guessed, 40)}, taken for {what}. "
            "To compare such a column, name it with --numeric, --datetime or --categorical."
        )
