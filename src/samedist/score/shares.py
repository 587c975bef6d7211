"""Describes the share that each column's verdict tests: a backend's pick, or the empty cells."""

import numpy as np

from samedist.code.grids import shares
from samedist.code.grids.blocks import Panel
from samedist.code.grids.grid import fewest_named
from samedist.code.grids.grids import Grids
from samedist.core.arrays import Array
from samedist.core.likelihood import g_of_table
from samedist.count.batch import CodedBatch, Slab
from samedist.count.measures import Measures
from samedist.read.columns.labels import Labels
from samedist.results.detail import largest_unit
from samedist.results.scores import scattered
from samedist.score.tails import tail_cuts

# What `share_of` may be, with the `reason` that it gives. Each second one is the rest of the first.
REASONS = {
    **dict.fromkeys(("label", "other labels"), "labels"),
    **dict.fromkeys(("lowest", "highest"), "tail"),
    **dict.fromkeys(("empty", "filled"), "missing"),
}
_KINDS = np.array(list(REASONS), object)
# Places among those.
_LABEL = 0
_TAIL = 2
_EMPTY = 4


def share_fields(measures: Measures, batch: CodedBatch, slab: Slab) -> dict[str, Array]:
    """Return arrays [candidate, column], or none if no share is worth a test."""
    grids = slab.panel.grids
    found = measures.by_name
    counts = found["count"]
    lengths = batch.lengths(slab.span)
    has_empty = (counts > 0) & ((grids.counts < lengths[0]) | (counts < lengths[1]))
    cells = np.divmod(np.flatnonzero((found["share_place"] > 0) | has_empty), counts.shape[1])
    columns = cells[1]
    if not len(columns):
        return {}

    places = found["share_place"][cells].astype(np.intp) - 1
    in_original = _original_counts(slab.panel, columns, places)
    n = grids.counts[columns]
    picked = np.array([in_original, found["share_count"][cells], n, counts[cells]], np.int64)
    rows = np.array([np.broadcast_to(side, counts.shape)[cells] for side in lengths], np.int64)
    empty = np.vstack([rows - picked[2:], rows])
    clear_g = slab.panel.clear_g[columns]
    of_picked, of_empty = (shares.priority(*np.vstack([c, clear_g])) for c in (picked, empty))
    is_empty = of_empty > of_picked
    ours, theirs, n, m = np.where(is_empty, empty, picked)
    is_rest = 2 * (ours + theirs) > n + m
    ours, theirs = shares.smaller_side(ours, theirs, n, m)

    is_label = grids.categorical[columns] & (places >= 0) & ~is_empty
    is_tail = ~grids.categorical[columns] & (places >= 0) & ~is_empty
    names = np.full(len(columns), None)
    if is_tail.any():
        names[is_tail] = tail_cuts(slab.panel, columns[is_tail], places[is_tail], is_rest[is_tail])
    if is_label.any():
        # The rest of two labels is the other.
        is_other = is_label & is_rest & (grids.labels.sizes[columns] == 2)
        is_other &= found["outside"][cells] == 0
        places = np.where(is_other, 1 - places, places)
        is_rest &= ~is_other
    for k in np.flatnonzero(is_label).tolist():
        labels = batch.original.columns[slab.span[columns[k]]].labels
        assert labels
        names[k] = _label_name(labels, grids, columns[k], places[k])

    g = g_of_table(ours, n - ours, theirs, m - theirs)
    fields = {
        "share_of": _KINDS[np.select([is_empty, is_label], [_EMPTY, _LABEL], _TAIL) + is_rest],
        "share_label": names,
        "share": theirs / m,
        "original_share": ours / n,
        "share_g": g / largest_unit(grids.fewest_rows) / batch.original.units.block_rows,
    }
    is_tested = np.maximum(of_picked, of_empty) > 0
    tested = cells[0][is_tested], columns[is_tested]
    return {name: scattered(v[is_tested], tested, counts.shape) for name, v in fields.items()}


def _original_counts(panel: Panel, columns: Array, places: Array) -> Array:
    """Count the original's values in the label or tail at each place, or give 0 for none."""
    counts = np.zeros(len(columns), np.int64)
    is_tail = (places >= 0) & ~panel.grids.categorical[columns]
    counts[is_tail] = panel.tails.counts[columns[is_tail], places[is_tail]]
    if (is_label := (places >= 0) & ~is_tail).any():
        labels = panel.grids.labels
        counts[is_label] = labels.lengths[(labels.starts[columns] + places)[is_label]]
    return counts


def _label_name(labels: Labels, grids: Grids, column: int, place: int) -> str | None:
    """Name one of a column's labels, unless it is too rare or too private."""
    runs = grids.labels
    run = runs.starts[column] + place
    fewest = fewest_named(grids.counts[column], runs.sizes[column], grids.fewest_rows)
    if runs.lengths[run] < fewest or not labels.may_name(runs.values[run]):
        return None
    return labels.names[labels.codes.searchsorted(runs.values[run])]
