"""Keeps a value out of every result unless several people have it, whichever column names them."""

from dataclasses import replace
from itertools import compress

import numpy as np

from samedist.code.original import Original
from samedist.code.roles.groupings import Grouping, settled
from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.errors import listed, quoted
from samedist.core.thresholds import NEARLY_CONSTANT_LIKENESS
from samedist.options.settings import Settings
from samedist.results.detail import FEWEST_ROWS

# So many rows show enough people for nearly every common label.
_FIRST_LOOK = 4096


def hide_private_values(
    original: Original, groupings: list[Grouping], entity: str | None, settings: Settings
) -> None:
    """Mark the values that too few people have, under any column that could name them."""
    suspects = _suspects(groupings, entity, settings)
    hides = [_hide_labels(original, each) | _hide_numbers(original, each) for each in suspects]
    if not (hiding := list(compress(suspects, hides))):
        return
    note = (
        f"Each value of {listed(quoted(suspect.name) for suspect in hiding)} may be one person, so "
        f"what goes with fewer than {FEWEST_ROWS} of those values is not shown."
    )
    if options := [suspect.settling_option for suspect in hiding if suspect.place is not None]:
        note += f" If they are no people, give {' '.join(options)}."
    original.messages.append(note)


def _suspects(groupings: list[Grouping], entity: str | None, settings: Settings) -> list[Grouping]:
    """Leave out the entity, which protects labels anyway, and what the user has ruled out."""
    entities = [grouping for grouping in groupings if grouping.name == entity]
    known = entities + settled(groupings, settings)
    return [
        grouping
        for grouping in groupings
        if grouping.may_be_people(is_attribute=any(own.fixes(grouping) for own in entities))
        and not any(own is grouping or own.is_twin_of(grouping) for own in known)
    ]


def _hide_numbers(original: Original, suspect: Grouping) -> bool:
    """Mark the numbers and dates that may hardly change within it, and tell whether any do."""
    likeness = suspect.likeness
    is_own = likeness.is_constant | (likeness.strength >= NEARLY_CONSTANT_LIKENESS)
    is_private = ~original.described.are("categorical")
    is_private[likeness.columns[~is_own]] = False  # any that was not probed stays
    if suspect.count < FEWEST_ROWS or not is_private.any():
        return False
    fewest = _people(suspect.read()).fewest_rows
    for name in compress(original.described.names, is_private):
        original.private[name] = max(original.private.get(name, 0), fewest)
    return bool(is_private[likeness.columns].any())


def _people(values: Array) -> Units:
    """A row that names nobody is a person of its own."""
    return Units.of(np.unique(values, return_inverse=True, equal_nan=False)[1])


def _hide_labels(original: Original, suspect: Grouping) -> bool:
    """Hide the labels that few of its values have, and tell whether any could have been named."""
    places = np.flatnonzero(original.described.are("categorical")).tolist()
    if not places:
        return False
    people = suspect.read()
    hides = False
    for j in places:
        column = original.columns[j]
        grid = original.grid(j)
        assert column.labels
        codes, ends = grid.distinct
        codes = codes[(np.diff(ends, prepend=0) >= FEWEST_ROWS) & column.labels.may_name(codes)]
        if j != suspect.place:
            fewest = min(FEWEST_ROWS, suspect.count)
            codes = _held_by_few(codes, original.in_row_order(j), people, fewest)
        if len(codes):
            original.columns[j] = replace(column, labels=column.labels.hiding(codes))
            hides = True
    return hides


def _held_by_few(codes: Array, values: Array, people: Array, fewest: int) -> Array:
    """Return those of some ascending codes whose rows belong to under `fewest` people."""
    for step in sorted({1 + len(values) // _FIRST_LOOK, 1}, reverse=True):
        if len(codes):
            rows = step * np.flatnonzero(np.isin(values[::step], codes))
            holders = _people(people[rows])
            codes = codes[holders.holding(codes.searchsorted(values[rows]), len(codes)) < fewest]
    return codes
