"""How much noisier a column's shares are where several rows belong to one unit."""

import math
from dataclasses import replace

import numpy as np

from samedist.code.grids.blocks import Panel
from samedist.code.grids.grids import Grids
from samedist.code.grids.levels import CELLS, MISSING_CELL, codings
from samedist.code.grids.sorted_columns import DeviceColumns, HostColumns
from samedist.code.unit_rows import UnitRows
from samedist.core.arrays import Array, slices

VALUES_AT_ONCE = 1 << 18
# Later digits would follow the order of the units.
DIGITS = 9

# The shares whose noise is measured, as [share, cell]: the cells that each counts, and those that
# it is a share of. They are each cell's among the values, those up to each, and the empty cells'.
_ONE_CELL = np.eye(CELLS)
_COUNTED = np.vstack([_ONE_CELL, _ONE_CELL[:MISSING_CELL].cumsum(axis=0)])
_AMONG = np.ones_like(_COUNTED)
_AMONG[:, MISSING_CELL] = _COUNTED[:, MISSING_CELL]


def design_effect(by_unit: Array | float, by_row: Array | float) -> Array:
    """Return how many times a variance among units exceeds that among rows, but at least 1."""
    varies = np.asarray(by_row) > 0
    return np.where(varies, np.maximum(by_unit / np.where(varies, by_row, 1), 1), 1)


def for_units(grids: Grids, units: UnitRows, fewest_rows: int) -> Grids:
    """Return the grids for rows that belong to these units."""
    effects = np.empty(len(grids))
    rare = np.repeat(np.where(grids.categorical, 0, -1)[:, None], 2, axis=1)
    # A label with more rows than two units can have is not rare.
    may_be_rare = grids.labels.how_many(grids.labels.lengths <= 2 * np.diff(units.starts).max()) > 0
    cuts = _cell_cuts(grids)
    at_once = len(grids) if grids.device_columns else max(1, VALUES_AT_ONCE // units.rows)
    for some in slices(len(grids), at_once):
        moments = unit_moments(grids.columns.only(some), cuts[some], units.only(some))
        effects[some] = _largest_effects(*moments)
        if len(chosen := some.start + np.flatnonzero(may_be_rare[some])):
            holders = grids.columns.only(chosen).label_holders(units.only(chosen))
            rare[chosen] = holders.rare(len(chosen))
    beyond = np.full(len(grids), fewest_rows)
    traits = grids.traits._replace(design_effect=effects, rare_by_unit=rare, fewest_beyond=beyond)
    return replace(grids, traits=traits, fewest_rows=fewest_rows)


def _cell_cuts(grids: Grids) -> Array:
    """Return [column, cell]: the cut that ends each cell of values; NaN before the first in use."""
    coded = codings(Panel(grids))
    codes_up_to = np.add.reduceat(coded.cells[:, None] <= np.arange(MISSING_CELL), coded.starts)
    return np.where(codes_up_to > 0, coded.cuts[coded.starts[:, None] + codes_up_to - 1], np.nan)


def unit_moments(
    columns: HostColumns | DeviceColumns, cuts: Array, units: UnitRows
) -> tuple[Array, Array]:
    """Count each unit's rows by cell, and sum those counts and their products over the units.

    Returns [column, cell] and [column, cell, cell].
    """
    if not isinstance(columns, HostColumns):
        return columns.unit_moments(cuts, units)
    values = columns.in_row_order
    cells = np.zeros(values.shape, np.uint8)
    for cut in cuts.T:
        cells += ~(values <= cut[:, None])
    shape = (len(values), units.most + 1, CELLS)
    counts = np.bincount((units.slots * CELLS + cells).ravel(), minlength=math.prod(shape))
    counts = counts.reshape(shape)[:, 1:].astype(float)
    return np.einsum("cuk->ck", counts), counts.transpose(0, 2, 1) @ counts


def _largest_effects(totals: Array, products: Array) -> Array:
    """Return each column's largest design effect. A constant one gets the size of a row's unit."""
    rows = totals @ _AMONG.T
    shares = totals @ _COUNTED.T / rows
    by_row = rows * shares * (1 - shares)
    deviations = _COUNTED - shares[:, :, None] * _AMONG  # of a row in each cell from each share
    by_unit = (deviations @ products * deviations).sum(axis=2)
    largest = design_effect(by_unit, by_row).max(axis=1).round(DIGITS)
    unit_sizes = products.sum(axis=(1, 2)) / totals.sum(axis=1)
    return np.where(by_row.any(axis=1), largest, unit_sizes)
