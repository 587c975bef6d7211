"""Describes the share that each column's verdict tests: a backend's pick, or the empty cells."""

import numpy as np

from samedist.code.grids import shares
from samedist.code.grids.grid import fewest_named
from samedist.core.arrays import Array
from samedist.core.likelihood import g_of_table
from samedist.count.batch import CodedBatch, Slab
from samedist.count.measures import Measures
from samedist.results.detail import largest_entity
from samedist.results.scores import scattered
from samedist.score.tails import tail_cuts

# What `share_of` may be, with the `reason` that it gives. Each second one is the rest of the first.
REASONS = {
    **dict.fromkeys(("label", "other labels"), "labels"),
    **dict.fromkeys(("lowest", "highest"), "tail"),
    **dict.fromkeys(("empty", "filled"), "missing"),
}
_KINDS = np.array(list(REASONS), object)
_LABEL, _TAIL, _EMPTY = 0, 2, 4


def share_fields(measures: Measures, batch: CodedBatch, slab: Slab) -> dict[str, Array]:
    """Return arrays [candidate, column], or none if no share is worth a test."""
    grids, found, lengths = slab.panel.grids, measures.by_name, batch.lengths(slab.span)
    m, shape = found["count"], found["count"].shape
    has_empty = (m > 0) & ((grids.counts < lengths[0]) | (m < lengths[1]))
    cells = _, j = np.divmod(np.flatnonzero((found["share_place"] > 0) | has_empty), shape[1])
    if not len(j):
        return {}
    places, n, m = found["share_place"][cells].astype(np.intp) - 1, grids.counts[j], m[cells]
    is_label, is_tail = (places >= 0) & [grids.categorical[j], ~grids.categorical[j]]
    picked = np.array([0 * n, found["share_count"][cells], n, m], np.int64)
    picked[0, is_tail] = slab.panel.tails.counts[j[is_tail], places[is_tail]]
    if is_label.any():
        picked[0, is_label] = grids.labels.lengths[(grids.labels.starts[j] + places)[is_label]]

    rows = [np.broadcast_to(side, shape)[cells] for side in lengths]
    empty = np.array([rows[0] - n, rows[1] - m, *rows], np.int64)
    priorities = [shares.priority(*np.vstack([c, slab.panel.clear_g[j]])) for c in (picked, empty)]
    is_empty, is_tested = priorities[1] > priorities[0], np.maximum(*priorities) > 0
    ours, theirs, n, m = np.where(is_empty, empty, picked)
    kinds = np.select([is_empty, is_label], [_EMPTY, _LABEL], _TAIL) + (2 * (ours + theirs) > n + m)
    ours, theirs = shares.smaller_side(ours, theirs, n, m)

    names = np.full(len(j), None)
    if (is_named := is_tail & ~is_empty).any():
        chosen = (by_cell[is_named] for by_cell in (j, places, kinds > _TAIL))
        names[is_named] = tail_cuts(slab.panel, *chosen)
    for k in np.flatnonzero(is_label & ~is_empty).tolist():
        labels, place = batch.original.columns[slab.span[j[k]]].labels, places[k]
        assert labels
        first, size = grids.labels.starts[j[k]], grids.labels.sizes[j[k]]
        if kinds[k] != _LABEL and size == 2 and not found["outside"][cells[0][k], j[k]]:
            kinds[k], place = _LABEL, 1 - place  # the rest of two labels is the other
        code, count = grids.labels.values[first + place], grids.labels.lengths[first + place]
        if count >= fewest_named(n[k], size, grids.fewest_rows) and labels.may_name(code):
            names[k] = labels.names[labels.codes.searchsorted(code)]
    fields = {
        "share_of": _KINDS[kinds],
        "share_label": names,
        "share": theirs / m,
        "original_share": ours / n,
        "share_g": g_of_table(ours, n - ours, theirs, m - theirs)
        / largest_entity(grids.fewest_rows),
    }
    cells = cells[0][is_tested], j[is_tested]
    return {name: scattered(values[is_tested], cells, shape) for name, values in fields.items()}
