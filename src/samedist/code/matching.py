"""Finds the original's columns among a candidate's."""

import numpy as np
import pyarrow as pa

from samedist.code.original import Original
from samedist.core.errors import InputError, counted, listed, quoted
from samedist.core.names import Names
from samedist.read.columns.cells import is_text, plain, try_cast
from samedist.read.columns.keys import is_index_name
from samedist.read.table import Table


def match_columns(
    original: Original,
    label: str,
    given: list[str] | None,
    width: int,
    index: frozenset[int] = frozenset(),
) -> tuple[list[int], list[int]]:
    """Return each compared column's position, or -1, and those that the original lacks."""
    data = [j for j in range(width) if j not in index]
    if given is not None:
        known = Names(original.names)
        picked = _by_name(original, known, label, given)
        # Positions are no names: `1, 2, 3` must not shift against `0, 1, 2`.
        is_shifted = not original.named and min(picked) < 0 and len(data) == len(original.names)
        if max(picked) >= 0 and not is_shifted:
            others = sorted(set(range(width)) - set(picked))
            return picked, [j for j in others if not known.alike(given[j])]
        if original.named:
            # Its own names are not told, as they may be a real row.
            wanted = listed((quoted(column.name) for column in original.columns), 3)
            raise InputError(
                f"{label} has none of the compared columns, which are {wanted}. "
                "If it has no header, add one."
            )
    place = by_position(original, label, data)
    return [place.get(column.name, -1) for column in original.columns[: original.row_columns]], []


def by_position(original: Original, label: str, data: list[int]) -> dict[str, int]:
    """Locate the original's columns among a candidate's unnamed ones, which need no index."""
    names = original.names
    if len(data) != len(names):
        names = [name for name in names if not is_index_name(name)]
    if len(data) != len(names):
        raise InputError(
            f"{label} has {counted(len(data), 'column')} and the original has "
            f"{len(original.names)}. Without names, they must match in number."
        )
    return dict(zip(names, data, strict=True))


def _by_name(original: Original, known: Names, label: str, given: list[str]) -> list[int]:
    names = Names(given)
    picked = []
    for column in original.columns[: original.row_columns]:
        alike = names.alike(column.name)
        twins = len(known.alike(column.name))
        if len(alike) > max(1, twins):
            clash = listed(quoted(given[j]) for j in alike)
            raise InputError(f"{label} has duplicate column names: {clash}.")
        # Where the original has both `x` and `X`, only exact names will do.
        exact = [j for j in alike if twins < 2 or given[j].strip() == column.name]
        picked.append(exact[0] if exact else -1)
    return picked


def is_row_counter(table: Table, position: int) -> bool:
    """Tell whether a column only numbers the rows: as a frame's index does, or one by one."""
    cells = plain(table.column(position))
    is_number = (
        is_text(cells) or pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    )
    numbers = try_cast(cells, pa.float64()) if is_number and not cells.null_count else None
    if numbers is None or ((values := numbers.to_numpy()) != np.rint(values)).any():
        return False
    if is_index_name(table.names[position]):
        return True
    return bool(values.min() in (0, 1) and (np.diff(np.sort(values)) == 1).all())
