"""Finds real keys and texts in a candidate, in whichever column they stand."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samedist.code.identifiers import Identifier, Keys, SharedValues
from samedist.code.samples import Sample
from samedist.core.arrays import Array
from samedist.core.thresholds import DROPPABLE_CHANCE_SHARE
from samedist.count.encoded import RARE
from samedist.score.copies import chance
from samedist.score.copies.texts import Reuse, reuse


class RealValues(NamedTuple):
    """What one of a candidate's columns has of one real column."""

    rows: Array  # those that are to be listed
    original_rows: Array
    excess: float
    are_texts: bool


class Checked(NamedTuple):
    """One of a candidate's columns, beside one real table."""

    name: str
    values: list[RealValues]
    reuse: Reuse | None


def checked(real: list[Identifier], sample: Sample, is_original: bool) -> Iterator[Checked]:
    """Hold each column of keys, texts or new labels against all of a real table's identifiers."""
    by_name = {known.name: known for known in real}
    columns = {name: shared.keys for name, shared in sample.identifiers.items()} | sample.new_labels
    for name, keys in columns.items() if real else ():
        values = []
        is_real = np.zeros(len(keys.values), bool)
        if own := by_name.get(name):
            shared = sample.identifiers[name] if is_original else own.shared(keys)
            values.append(_judged(own, shared))
            is_real = shared.original_counts > 0
        leaks = bool(values and values[0].excess)
        others = (known for known in real if known is not own and not known.is_counted_off)
        moved = (_moved(known, keys, is_real) for known in others)
        values += [found for found in moved if found.excess]
        texts = filter(None, dict.fromkeys([own.prose if own else None, real[0].all_prose]))
        reused = (reuse(prose, keys, is_real, sample.units, leaks) for prose in texts)
        yield Checked(name, values, next(filter(None, reused), None))


def _moved(known: Identifier, keys: Keys, is_usual: Array) -> RealValues:
    """Judge another column's values, each once, but for those that it has in the real table too."""
    shared = known.shared(keys._replace(counts=keys.counts.clip(max=1)))
    return _judged(known, shared._replace(original_counts=shared.original_counts * ~is_usual))


def _judged(identifier: Identifier, shared: SharedValues) -> RealValues:
    """Measure how far a candidate's values are those of a real column, beyond chance."""
    most = 1 if identifier.is_personal else None  # each person counts once
    ours = identifier.counts.clip(0, most)
    there = shared.original_counts.clip(0, most)
    here = shared.counts.clip(0, most)
    is_real = (there > 0) & (there <= RARE)
    usual = chance.Chance(
        ours.sum(), chance.by_count(ours), chance.twins_among(ours, ours), shared.floor
    )
    matches = here[is_real].sum()
    values = here.sum()
    explained = chance.explained_share(matches, values, usual, chance.joint_counts(there, here))
    filled = (shared.values < len(here)).mean()
    excess = filled * chance.excess(matches / values, explained)
    # One key that chance could not give is a leak.
    leaks = _rows_with(shared.is_leak, shared)
    if excess or usual.share < DROPPABLE_CHANCE_SHARE * matches / values:
        rows = _rows_with(is_real | shared.is_leak, shared)
    else:
        rows = leaks
    excess = max(excess, len(leaks) / len(shared.values))
    return RealValues(rows, shared.original_rows[shared.values[rows]], excess, identifier.is_text)


def _rows_with(is_chosen: Array, shared: SharedValues) -> Array:
    return np.flatnonzero(np.append(is_chosen, False)[shared.values])
