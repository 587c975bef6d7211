"""Turns a level of scores, such as all fields by column, into saved objects and back."""

from collections.abc import Container
from typing import Any

import numpy as np

from samedist.core.arrays import Array
from samedist.results.metrics import Field
from samedist.results.scores import OBJECTS, to_plain
from samedist.write.agreement import require


def saved_level(fields: dict[str, Field], held: dict[str, Array]) -> Array:
    """Return an array in the shape of the level, with a JSON object of all its fields in each."""
    lists = {name: _plain(held[name].ravel(), f) for name, f in fields.items() if name in held}
    objects = (dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))
    return np.fromiter(objects, object).reshape(next(iter(held.values())).shape)


def _plain(values: Array, field: Field) -> list[Any]:
    if not field.parts:
        return to_plain(values, field.dtype)
    names = [part.name for part in field.parts]
    return [rows and [dict(zip(names, row, strict=True)) for row in rows] for rows in values]


def loaded_level(
    fields: dict[str, Field],
    objects: list[Any],
    readable: Array,
    extent: tuple[int, ...] = (),
    lacking: Container[str] = (),
) -> dict[str, Array]:
    """Return fields [candidate, *extent] from a flat list of objects, in which None is all null.

    The result's format may be `lacking` some.
    """
    level = {}
    for name, field in fields.items():
        found = [getattr(held, name, None) for held in objects]
        if field.parts:
            found = [rows and [_parts(row, field) for row in rows] for rows in found]
        is_text = field.dtype in OBJECTS
        values = np.fromiter(found, object) if is_text else np.array(found, float)
        level[name] = values.reshape(len(readable), *extent)
        if field.never_null and name not in lacking:
            held = level[name][readable].ravel()
            has_null = None in held.tolist() if is_text else np.isnan(held).any()
            require(not has_null, f"a candidate's {name} is null")
    return level


def _parts(row: object, field: Field) -> tuple[Any, ...]:
    return tuple(getattr(row, part.name) for part in field.parts)
