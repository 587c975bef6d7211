"""Keeps a label out of every result unless several people have it, whichever column names them."""

from dataclasses import replace

import numpy as np

from samedist.code.original import Original
from samedist.code.roles.groupings import Grouping, settled
from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.errors import listed, quoted
from samedist.options.settings import Settings
from samedist.results.detail import FEWEST_ROWS

# So many rows show enough people for nearly every common label.
_FIRST_LOOK = 4096


def hide_private_labels(
    original: Original, groupings: list[Grouping], entity: str | None, settings: Settings
) -> None:
    """Mark the labels that too few people have, under any column that could name them."""
    suspects = _suspects(groupings, entity, settings)
    if not (hiding := [suspect for suspect in suspects if _hide(original, suspect)]):
        return
    note = (
        f"Each value of {listed(quoted(suspect.name) for suspect in hiding)} may be one person, so "
        f"labels that go with fewer than {FEWEST_ROWS} of those values are not named."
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


def _hide(original: Original, suspect: Grouping) -> bool:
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
            # A row that names nobody is a person of its own.
            holders = Units.of(np.unique(people[rows], return_inverse=True, equal_nan=False)[1])
            codes = codes[holders.holding(codes.searchsorted(values[rows]), len(codes)) < fewest]
    return codes
