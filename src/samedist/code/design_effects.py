"""How much noisier a column's shares are where its rows belong to entities."""

from dataclasses import replace

import numpy as np

from samedist.code.grids.blocks import Panel
from samedist.code.grids.grids import Grids
from samedist.code.grids.levels import CELLS, MISSING_CELL, codings
from samedist.code.units import LabelHolders
from samedist.core.arrays import Array
from samedist.core.search import count_below_in_parts


def for_entities(grids: Grids, owners: Array, fewest_rows: int) -> Grids:
    """Return the grids for rows whose entities are `owners` [column, row], or -1 past the last."""
    values, coded = grids.host_columns.in_row_order, codings(Panel(grids))
    are_labels, rare = grids.categorical, np.full((len(grids), 2), -1)
    rare[are_labels] = LabelHolders.of(values[are_labels], owners[are_labels]).rare()
    starts = coded.starts[:, None]
    bin_codes = count_below_in_parts(coded.cuts, starts, coded.sizes[:, None] - 2, values)
    cells = np.where(np.isnan(values), MISSING_CELL, coded.cells[starts + bin_codes])

    is_row, span = owners >= 0, int(owners.max()) + 1
    keys = (owners + span * np.arange(len(grids))[:, None])[is_row]
    keys, members = np.unique(keys, return_inverse=True)
    counts = np.bincount(members * CELLS + cells[is_row], minlength=len(keys) * CELLS)
    effects = _design_effects(counts.reshape(-1, CELLS), keys // span)
    traits = grids.traits._replace(design_effect=effects, rare_entities=rare)
    return replace(grids, traits=traits, fewest_rows=fewest_rows)


def _design_effects(counts: Array, columns: Array) -> Array:
    """Return the largest, over a few shares, of their variance by entity over that by row.

    `counts` is [entity in a column, cell]. A constant column gets the size of a row's entity.
    """
    starts = np.flatnonzero(np.diff(columns, prepend=-1))

    def total(values: Array) -> Array:
        return np.add.reduceat(values, starts)

    present, sizes = counts[:, :MISSING_CELL], counts.sum(axis=1, keepdims=True)
    valued, largest = present.sum(axis=1, keepdims=True), np.zeros(len(starts))
    shares = (
        (present, valued),
        (present.cumsum(axis=1), valued),
        (counts[:, MISSING_CELL:], sizes),
    )
    for hits, rows in shares:
        share = total(hits) / total(rows)
        by_row = total(rows) * share * (1 - share)
        by_entity = total((hits - rows * share[columns]) ** 2)
        ratios = np.maximum(by_entity / np.where(by_row > 0, by_row, 1), 1) * (by_row > 0)
        largest = np.maximum(largest, ratios.max(axis=1))
    # Later digits follow the order of the entities.
    return np.where(largest > 0, largest.round(9), (total(sizes**2) / total(sizes))[:, 0])
