"""Turns typed records into the plain values of JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any


class Absent(Enum):
    """The value of a key that is left out, where null would mean something else."""

    KEY = "absent"


# The metadata of a field whose key is left out when it is None.
SPARSE = {"sparse": True}


def plain(value: object) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    if is_dataclass(value):
        entries = ((entry, getattr(value, entry.name)) for entry in fields(value))
        return {
            entry.name: plain(held)
            for entry, held in entries
            if held is not Absent.KEY and not (held is None and entry.metadata.get("sparse"))
        }
    if isinstance(value, Mapping):
        return {key: plain(held) for key, held in value.items()}
    if isinstance(value, Sequence):
        is_flat = not value or isinstance(value[0], int | float | str)
        return list(value) if is_flat else [plain(held) for held in value]
    return value
