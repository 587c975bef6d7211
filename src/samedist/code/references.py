"""Prepares the references of `paired` as an original, each case as a column."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from samedist.code.cases import Cases
from samedist.code.grids.grids import Grids, grids_of
from samedist.code.grids.sorted_columns import DeviceColumns
from samedist.code.original import Original
from samedist.code.prepared import OnDemand, sorted_grids
from samedist.code.units import Units
from samedist.core.arrays import Array, DeviceArray
from samedist.core.errors import InputError
from samedist.core.memory import Budget
from samedist.options.settings import Settings
from samedist.read.columns.column import Column
from samedist.results.column_list import ColumnList

# Sorts floats [case, value] on the GPU, wherever they are now.
SortLines: TypeAlias = Callable[[Array | DeviceArray], DeviceColumns]

_LARGEST_EXACT = 2.0**53


def paired_original(
    cases: Cases, names: Sequence[str], settings: Settings, sort: SortLines | None
) -> Original:
    """Code each case as a group of one column. They are sorted when counted, by `sort` if given."""
    width = Budget.on_host(settings.memory_limit).columns_at_once(cases.rows, "references")
    prepared = OnDemand(partial(_prepare, cases, settings, sort), len(names), width)
    kinds = np.repeat(ColumnList.codes(["numeric"]), len(names))
    return Original(
        name="references",
        names=[],  # only tables are matched by name
        named=False,
        flat=False,
        cases=cases,
        rows=cases.rows,
        units=Units(cases.rows),
        prepared=prepared,
        columns=[Column("case", "numeric", True)] * len(names),
        described=ColumnList(names, kinds, prepared.facts),
        lengths=cases.lengths if cases.is_ragged else None,
    )


def _prepare(cases: Cases, settings: Settings, sort: SortLines | None, span: range) -> Grids:
    lines = cases.lines(span)
    if sort:
        columns = sort(lines.astype(np.float32 if cases.is_float32 else np.float64, copy=False))
        _require_values(columns.counts, span)
        grids = grids_of(columns, settings.binning, settings.depth, cases.is_float32)
    else:
        grids = sorted_grids(lines, settings, cases.is_float32)
        _require_values(grids.counts, span)
    if lines.dtype.kind in "iu" and np.abs(grids.traits.extremes).max() >= _LARGEST_EXACT:
        raise InputError(
            "The references hold integers past 2^53, which floats cannot tell apart. "
            "Subtract a common origin from both sides."
        )
    return grids


def _require_values(counts: Array, span: range) -> None:
    if not counts.all():
        raise InputError(f"Reference {span[counts.argmin()]} has no value. Leave that case out.")
