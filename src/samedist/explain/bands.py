"""Words the fields that name a part of a column: a tail, or a combination of two bands."""

from functools import cache

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import listed
from samedist.explain.ranges import End, range_name, range_words, value_name
from samedist.results.bands import (
    Band,
    Combination,
    EmptyBand,
    LabelBand,
    LabelSet,
    RangeBand,
    RareBand,
    TailCut,
)

RARE_LABELS = "rare labels"
MOST_LABELS = 3
# Each of those fields, with a field of numbers that is null wherever it is.
_FIELDS = {
    "share_label": "share_g",
    "combination": "combination_rows",
    "related_in": "related_in_rows",
}


def worded_fields(fields: dict[str, Array]) -> dict[str, Array]:
    """Return those of the fields, with text in place of their records."""
    band_words = cache(_band_words)  # a record stands in many cells

    @cache
    def words(value: Combination | TailCut | str | None) -> str | None:
        if isinstance(value, Combination):
            return f"{band_words(value.first)} and {band_words(value.second)}"
        return _tail_words(value) if isinstance(value, TailCut) else value

    found = {}
    for name in _FIELDS.keys() & fields.keys():
        cells = np.flatnonzero(~np.isnan(fields[_FIELDS[name]]))
        found[name] = np.ascontiguousarray(fields[name])
        found[name].put(cells, np.array(list(map(words, fields[name].take(cells))), object))
    return found


def label_names(labels: LabelSet) -> str:
    if not labels.names:
        return RARE_LABELS
    if labels.has_others:
        return f"{', '.join(labels.names[:MOST_LABELS])} and others"
    return listed(labels.names, MOST_LABELS)


def _band_words(band: Band) -> str:
    match band:
        case EmptyBand():
            words = "empty or new" if band.has_new_labels else "empty"
        case LabelBand(labels=LabelSet(names=[name], has_others=False)):
            words = name
        case LabelBand():
            words = f"among {label_names(band.labels)}"
        case RareBand():
            words = "among rare values"
        case RangeBand():
            words = range_name(band.low, band.high, band.of_dates)
    return f"{band.column} is {words}"


def _tail_words(cut: TailCut) -> str:
    end = End(value_name(cut.value, cut.of_dates), cut.is_included, not cut.is_exact)
    low, high = (end, None) if cut.is_high else (None, end)
    return range_words(low, high, cut.of_dates)
