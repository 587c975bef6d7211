"""The measures of sorted categorical segments, from where each label's run starts and ends."""

import numpy as np

from samedist.code.grids.blocks import Panel
from samedist.code.grids.shares import pick
from samedist.core.arrays import Array
from samedist.core.search import as_rows, count_under
from samedist.count.cpu.measures import gaps, root_gaps, sum_in_order
from samedist.count.cpu.readings import TaskSegments


def of_labels(segments: TaskSegments, counts: Array, panel: Panel) -> dict[str, Array]:
    columns, index = np.unique(segments.columns, return_inverse=True)
    # Padding is a label that no value is at or under, on either side.
    labels, expected = (by_run[as_rows(index)] for by_run in panel.grids.labels.padded(columns))
    shares = np.diff(expected, prepend=0).clip(min=0)
    n = expected.max(axis=1, keepdims=True)
    m = as_rows(counts)[:, None]

    below = count_under(segments.values, segments.chosen[:, None], labels, strictly=True)
    up_to = count_under(segments.values, segments.chosen[:, None], labels)
    histogram = up_to - below
    unseen = counts - histogram.sum(axis=1)
    lost = shares * (histogram == 0)
    apart = np.maximum(gaps(expected, up_to, n, m), gaps(expected - shares, below, n, m))
    out = {
        "ks": apart.max(axis=1),
        "tv": gaps(shares, histogram, n, m).sum(axis=1) + unseen * n[:, 0],
        "hellinger": root_gaps(shares, histogram, n, m) + unseen / np.maximum(counts, 1),
        "outside": unseen,
        "label_spread": sum_in_order(_spreads(shares + histogram, n + m)),
        "new_labels": np.zeros_like(counts),
        "new_label": np.zeros_like(counts),
        "lost": lost.sum(axis=1),
        "lost_label": lost.max(axis=1),
        "labels_once": (histogram == 1).sum(axis=1),
        "labels_twice": (histogram == 2).sum(axis=1),
        **pick(shares, histogram, n, m, panel.clear_g[segments.columns, None]),
    }
    if len(some := np.flatnonzero(unseen)):
        owners, sizes = _new_runs(segments.only(some), counts[some], below[some], histogram[some])
        owners = some[owners]
        spreads = _spreads(sizes, (n[:, 0] + counts)[owners])
        out["label_spread"] += np.bincount(owners, spreads, len(counts))
        np.add.at(out["new_labels"], owners, 1)
        np.maximum.at(out["new_label"], owners, sizes)
        np.add.at(out["labels_once"], owners[sizes == 1], 1)
        np.add.at(out["labels_twice"], owners[sizes == 2], 1)
    return out


def _new_runs(
    segments: TaskSegments, counts: Array, known_starts: Array, known_sizes: Array
) -> tuple[Array, Array]:
    """Return the segment and the length of each run of a label that the original lacks."""
    ascending = segments.values[segments.chosen]
    rows = segments.values.shape[1]
    is_start = np.ones((len(counts), rows + 1), bool)
    np.not_equal(ascending[:, 1:], ascending[:, :-1], out=is_start[:, 1:-1])
    del ascending
    is_start &= np.arange(rows + 1) <= counts[:, None]
    starts = np.flatnonzero(is_start)
    is_start[np.arange(len(counts)), counts] = False
    is_start[np.nonzero(known_sizes)[0], known_starts[known_sizes > 0]] = False
    is_new = is_start.take(starts[:-1])
    return starts[:-1][is_new] // (rows + 1), np.diff(starts)[is_new]


def _spreads(pooled: Array, total: Array) -> Array:
    return np.sqrt(pooled.astype(np.float64) * (total - pooled))
