"""Cuts the original into the subgroups that `--within` asks for, or says why it cannot."""

import re
import shlex
from collections import Counter

import numpy as np
import pyarrow as pa

from samedist.code.groups import Crossing, GroupIds
from samedist.code.original import Original, Subgroups
from samedist.core.arrays import Array
from samedist.core.errors import InputError, listed, quoted
from samedist.core.lookup import NoisyLookup
from samedist.core.names import Names
from samedist.options.settings import Settings
from samedist.read.columns.cells import Dialect, plain, tidy
from samedist.read.table import Table, take
from samedist.read.tables.frames import to_arrow
from samedist.results.detail import FEWEST_ROWS
from samedist.results.record import Pool, Within

# A subgroup with fewer of the original's units is pooled and not named.
FEWEST_NAMED = 20
POOL = "(pooled)"
EMPTY = "(missing)"
UNNAMED = "(not named)"
_MIDNIGHT = re.compile(r" 00:00:00(\.0+)?$")


def divide(original: Original, table: Table, settings: Settings) -> None:
    """Give the original its subgroups."""
    columns = list(dict.fromkeys(_place(original, name) for name in settings.within))
    named = tuple(original.described.names[j] for j in columns)
    option = " ".join(f"--within {shlex.quote(name)}" for name in named)
    if len(columns) == len(original.columns):
        raise InputError(f"{option} leaves no column to compare in the subgroups.")
    units = original.units
    values = list(map(original.in_row_order, columns))
    grids = (original.grid(j) for j in columns)
    crossing, codes = Crossing.of([NoisyLookup(g.distinct[0], g.is_float32) for g in grids], values)
    combinations = GroupIds(codes[None], len(crossing))
    rows = combinations.sizes[0]
    sizes = combinations.count_units(units)[0]
    is_named = sizes >= FEWEST_NAMED
    count = int(is_named.sum())
    pooled_rows = int(rows[~is_named].sum())
    if 2 * pooled_rows > original.rows:
        fewer = "cross fewer columns" if len(columns) > 1 else "choose a column with fewer values"
        raise InputError(
            f"{option} makes {np.count_nonzero(rows):,} subgroups, and most of the original's rows "
            f"lie in those of under {FEWEST_NAMED} {units.noun}, which are too small to compare. "
            f"Add to both tables a column of broader bands, such as decades of age, or {fewer}."
        )

    of_combination = np.where(is_named, np.cumsum(is_named) - 1, count)
    of_combination = of_combination.astype(np.min_scalar_type(count + 1))
    # As a rule every combination is named, and keeps its number.
    of_row = codes if is_named[:count].all() and not pooled_rows else of_combination[codes]
    names = _names(original, table, columns, values, _some_row(of_row, count))
    kept_rows = rows[is_named].tolist()
    pool = None
    # The metrics of fewer would give their values away.
    if pooled_rows and units.count_among(np.flatnonzero(of_row == count)) >= FEWEST_ROWS:
        on_either_side = (rows[sizes == size].sum() for size in (FEWEST_NAMED - 1, FEWEST_NAMED))
        pool = Pool(round(float(min(on_either_side)) / pooled_rows, 3))
        names.append(POOL)
        kept_rows.append(pooled_rows)
    elif pooled_rows:
        original.messages.append(
            f"Subgroups of {listed(map(quoted, named))} with under {FEWEST_NAMED} {units.noun} are "
            "too few even to pool, so they are compared only as part of the whole table."
        )
    ids = GroupIds(of_row[None], len(names), np.array([*kept_rows, original.rows - sum(kept_rows)]))
    in_units = None if units.are_rows else ids.count_units(units)[0].tolist()
    within = Within(named, _distinct(names), kept_rows, in_units, pool)
    original.subgroups = Subgroups(within, columns, crossing, of_combination, ids)


def _place(original: Original, name: str) -> int:
    if (place := Names(original.described.names).find(name)) is not None:
        return place
    skipped = Names([skip.name for skip in original.skipped]).find(name)
    if skipped is None:
        return Names(original.described.names).require(name, "--within", original.name)
    skip = original.skipped[skipped]
    raise InputError(
        f"--within needs a column that is compared, and {quoted(skip.name)} is skipped "
        f"({skip.reason}). If its values are labels that a result may name, give --categorical "
        f"{shlex.quote(skip.name)}, in place of any other option that names it."
    )


def _some_row(of_row: Array, count: int) -> Array:
    """Return a row of each subgroup.

    Each has many, so a sample of the rows nearly always has one.
    """
    found = np.full(count + 1, -1)
    for step in (FEWEST_NAMED // 2 + 1, 1):
        if (found[:count] < 0).any():
            found[of_row[::step]] = np.arange(0, len(of_row), step)
    return found[:count]


def _names(
    original: Original, table: Table, columns: list[int], values: list[Array], rows: Array
) -> list[str]:
    """Spell each subgroup's values as the original does."""
    spellings = []
    for column, cells in zip((original.columns[j] for j in columns), values, strict=True):
        if labels := column.labels:
            places = labels.codes.searchsorted(cells[rows]).clip(max=len(labels.names) - 1)
            shown = zip(places.tolist(), labels.may_name(cells[rows]), strict=True)
            texts: list[str | None] = [labels.names[k] if may else UNNAMED for k, may in shown]
        else:
            position = table.by_name.find(column.name)
            stored = to_arrow(cells) if position is None else table.column(position)
            texts = tidy(
                plain(take(stored, rows)).cast(pa.large_string()), Dialect(), na_words=False
            ).to_pylist()
        if column.kind == "datetime":
            texts = [text and _MIDNIGHT.sub("", text) for text in texts]
        spellings.append(np.where(np.isnan(cells[rows]), EMPTY, np.array(texts, object)).tolist())
    return list(map(" / ".join, zip(*spellings, strict=True)))


def _distinct(names: list[str]) -> list[str]:
    """Number the names that look alike, such as a label that is spelled like the pool."""
    uses = Counter(names)
    if len(uses) == len(names):
        return names
    return [name if uses[name] == 1 else f"{name} #{g + 1}" for g, name in enumerate(names)]


def refuse_grouping(original: Original, settings: Settings, offers_within: bool) -> None:
    """Refuse `--group-by` of a column that the original has too, unless it is ignored there."""
    name = settings.group_by
    if name is None or Names(settings.ignore).alike(name):
        return
    if Names([*original.names, *(skip.name for skip in original.skipped)]).alike(name):
        shown = shlex.quote(name)
        within = (
            f" To compare each group with the original's same group, give --within {shown} in "
            "place of --group-by."
        )
        raise InputError(
            f"The original has a column {quoted(name)} too, so --group-by would score each group "
            f"against all of the original's groups pooled.{within * offers_within} To pool them, "
            f"add --ignore {shown}."
        )
