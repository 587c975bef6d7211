"""The numbers reported for a set of candidates."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from samedist.core.arrays import Array
from samedist.results.findings import Finding
from samedist.results.metrics import DType

OBJECTS = (DType.TEXT, DType.NAMES, DType.RECORDS)
# Where subgroups change a column's field, the whole table's value has this before its name.
WHOLE = "whole_"
_PLAIN_TYPES = {DType.FLOAT: float, DType.INTEGER: np.int64, DType.BOOL: bool}


@dataclass(eq=False)
class Scores:
    """Text and lists are object arrays with None for null. All others are floats, with NaN."""

    names: list[str]
    by_candidate: dict[str, Array]  # [candidate]
    by_column: dict[str, Array]  # [candidate, column]
    # By name, for the candidates that have any. Those that explain a verdict are not kept.
    findings: dict[str, list[Finding]]
    # With `--within`. The columns here are all but those that make the subgroups.
    by_subgroup: dict[str, Array] = field(default_factory=dict)  # [candidate, subgroup]
    in_subgroups: dict[str, Array] = field(default_factory=dict)  # [candidate, subgroup, column]
    by_table: dict[str, Array] = field(default_factory=dict)  # [candidate, table] of a database

    def __len__(self) -> int:
        return len(self.names)

    @property
    def readable(self) -> Array:
        return ~np.isnan(self.by_candidate["rows"])

    @property
    def of_columns(self) -> list[dict[str, Array]]:
        """The levels whose fields are by column."""
        return [level for level in (self.by_column, self.in_subgroups) if level]

    def findings_of(self, i: int) -> list[Finding]:
        return self.findings.get(self.names[i], [])

    def has_difference(self, i: int) -> bool:
        """Tell whether any of a candidate's columns or subgroups differs."""
        levels = filter(None, (self.by_column, self.by_subgroup))
        return any((level["differs"][i] == 1).any() for level in levels)

    def take(self, chosen: Array) -> "Scores":
        return Scores(
            [self.names[i] for i in chosen.tolist()],
            {name: values[chosen] for name, values in self.by_candidate.items()},
            {name: values[chosen] for name, values in self.by_column.items()},
            self.findings,
            {name: values[chosen] for name, values in self.by_subgroup.items()},
            {name: values[chosen] for name, values in self.in_subgroups.items()},
            {name: values[chosen] for name, values in self.by_table.items()},
        )

    def of_table(self, t: int, table: str, columns: slice) -> "Scores":
        """Return the scores of one of a database's tables, from its place, name and columns."""
        return Scores(
            self.names,
            self.by_candidate | {name: values[:, t] for name, values in self.by_table.items()},
            {name: values[:, columns] for name, values in self.by_column.items()},
            {
                name: own
                for name in self.names
                if (own := [f for f in self.findings.get(name, ()) if f.table == table])
            },
        )

    def of_whole_table(self) -> "Scores":
        """Return the scores as they are without subgroups, but for the candidates' own fields."""
        whole = {
            name.removeprefix(WHOLE): values
            for name, values in self.by_column.items()
            if name.startswith(WHOLE)
        }
        return replace(self, by_column=self.by_column | whole, by_subgroup={}, in_subgroups={})

    def is_mean(self, metric: str, i: int, j: int) -> bool:
        """Tell whether a column's value is a mean over subgroups, and not the whole table's."""
        whole = self.by_column.get(WHOLE + metric)
        return whole is not None and bool(abs(self.by_column[metric][i, j] - whole[i, j]) > 0)

    def listing_order(self) -> list[int]:
        """Order the candidates by rank, then name. Those that could not be read come last."""
        ranks = np.nan_to_num(self.by_candidate["rank"], nan=np.inf).tolist()
        return sorted(range(len(self)), key=lambda i: (ranks[i], self.names[i]))


def nulls(holds_objects: bool, shape: tuple[int, ...]) -> Array:
    """Make a null field. A column's is a read-only view, which takes no room."""
    null = np.array(None if holds_objects else np.nan)
    return np.full(shape, null) if len(shape) == 1 else np.broadcast_to(null, shape)


def scattered(values: Array, cells: tuple[Array, ...], shape: tuple[int, ...]) -> Array:
    """Make a field that is null but in some cells."""
    field = np.empty(shape, object) if values.dtype == object else np.full(shape, np.nan)
    field[cells] = values
    return field


def joined(parts: list[Scores]) -> Scores:
    """Concatenate scores.

    The first part names the fields, which are null where a part lacks them.
    """

    def join(tables: list[dict[str, Array]]) -> dict[str, Array]:
        out = {}
        for name, first in tables[0].items():
            pieces = [
                table[name]
                if name in table
                else nulls(first.dtype == object, (len(part), *first.shape[1:]))
                for part, table in zip(parts, tables, strict=True)
            ]
            filled = [piece for piece in pieces if len(piece)]
            out[name] = filled[0] if len(filled) == 1 else _concatenated(filled or pieces)
        return out

    return Scores(
        [name for part in parts for name in part.names],
        join([part.by_candidate for part in parts]),
        join([part.by_column for part in parts]),
        {name: found for part in parts for name, found in part.findings.items()},
        join([part.by_subgroup for part in parts]),
        join([part.in_subgroups for part in parts]),
    )


def _concatenated(pieces: list[Array]) -> Array:
    """Concatenate arrays. Pieces that all repeat one row stay a view of it."""
    row = pieces[0][:1]
    if all(
        piece.ndim > 1 and not piece.strides[0] and piece[:1].tobytes() == row.tobytes()
        for piece in pieces
    ):
        return np.broadcast_to(row, (sum(map(len, pieces)), *row.shape[1:])) if len(row) else row
    return np.concatenate(pieces)


def to_plain(values: Array, dtype: DType = DType.FLOAT) -> list[Any]:
    """Convert a field to nested lists of JSON values."""
    if dtype is DType.NAMES:
        return [None if names is None else list(names) for names in values]
    if dtype in OBJECTS:
        return values.tolist()
    null = np.isnan(values)
    plain = np.where(null, 0, values).astype(_PLAIN_TYPES[dtype]).astype(object)
    plain[null] = None
    return plain.tolist()
