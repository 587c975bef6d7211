"""The metrics of single columns, from a backend's measures."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from samedist.core.arrays import TOLERANCE, Array, offsets_of
from samedist.core.likelihood import effective_size
from samedist.count.batch import CodedBatch, Slab
from samedist.count.measures import Measures
from samedist.results.column_metrics import NOTE_ABSENT, NOTE_EMPTY, NOTE_INFINITE_TREE, reported
from samedist.results.scores import nulls
from samedist.score.shares import share_fields

LABEL_DISTANCE = "label_distance"
RANGE_RUNS = ("below_original", "above_original", "below_candidate", "above_candidate")
LABEL_RUNS = ("new_label", "lost_label")


@dataclass(frozen=True)
class _Measured:
    n: Array
    m: Array  # NaN where the candidate has no value
    by_name: dict[str, Array]

    def __getitem__(self, name: str) -> Array:
        return self.by_name[name]


def ks_critical(alpha: float, size: Array) -> Array:
    return np.sqrt(-math.log(alpha / 2) / 2 / size)


def ks_p_value(distance: Array, n: Array, m: Array) -> Array:
    p = np.asarray(distance * (-2 * effective_size(n, m)))
    p *= distance
    np.exp(p, out=p)
    p *= 2
    return np.minimum(p, 1.0, out=p)


def compact(values: Array) -> Array:
    """Return one row for all candidates, where they only repeat it."""
    return values[:1] if len(values) and not values.strides[0] else values


def independent_values(values: dict[str, Array]) -> tuple[Array, Array]:
    """Return how many independent values each table's column is worth."""
    n = compact(values["n"])
    m = compact(values["m"])
    effects = values.get("design_effect")
    return (n, m) if effects is None else (n / effects, m / effects)


def units(values: dict[str, Array]) -> tuple[Array, Array]:
    """Return how many of each table's rows, or else entities, have a value in a column."""
    return values.get("n_entities", values["n"]), values.get("m_entities", values["m"])


def joined_slabs(pieces: list[dict[str, Array]], batch: CodedBatch) -> dict[str, Array]:
    """Join the fields of a batch's slabs, and note the columns that a candidate lacks."""
    fields = pieces[0]
    if len(pieces) > 1:
        # A piece has no field that none of its columns could hold.
        are_objects = {name: v.dtype == object for piece in pieces for name, v in piece.items()}
        fields = {
            name: np.hstack([p.get(name, nulls(objects, p["m"].shape)) for p in pieces])
            for name, objects in are_objects.items()
        }
    if any(sample.absent for sample in batch.samples):
        fields["note"] = fields["note"].copy()
        firsts = offsets_of([sample.names for sample in batch.samples])
        for sample, (first, stop) in zip(batch.samples, pairwise(firsts), strict=True):
            fields["note"][first:stop, sample.absent] = NOTE_ABSENT
    return fields


def column_fields(measures: Measures, batch: CodedBatch, slab: Slab) -> dict[str, Array]:
    """Score some columns from their measures, as arrays [candidate, column].

    NaN is null. Some are read-only views of one row.
    """
    panel = slab.panel
    original_rows, rows = batch.lengths(slab.span)
    n = panel.grids.counts.astype(float)
    categorical = panel.grids.categorical
    count = measures.by_name["count"]
    shape = count.shape
    # Candidates without missing values share all that follows from their sizes.
    if (rows == rows[0]).all() and (count == count[0]).all():
        count = count[:1]
        rows = rows[:1]
    unscored = count == 0
    found = _Measured(n, np.where(unscored, np.nan, count), measures.by_name)

    def where(applies: Array, values: Array) -> Array:
        null = unscored | ~applies
        # Flags and short counts are exact in float32, and memory is what they cost.
        values = values.astype(np.result_type(values, np.float32), copy=False)
        return np.where(null, np.nan, values) if null.any() else values

    out = {
        "n": n,
        "m": count.astype(float),
        "missing": np.abs(n / original_rows - count / np.maximum(rows, 1)),
    }
    if "n_entities" in measures.by_name:
        out |= {name: found[name] for name in ("n_entities", "m_entities")}
        out["design_effect"] = effects = panel.grids.traits.design_effect
    else:
        effects = np.ones(1)
    notes = [(unscored, NOTE_EMPTY)]
    for metric in reported(batch.metrics):
        if metric.formula:
            applies = ~categorical | ("categorical" in metric.kinds)
            out[metric.name] = where(applies, metric.formula(found))

    critical = ks_critical(batch.workspace.settings.alpha, effective_size(n, found.m) / effects)
    out["ks_critical"] = critical
    out["ks_p"] = ks_p_value(out["ks"], n / effects, found.m / effects)
    out["ks_differs"] = where(~unscored, out["ks"] > critical + TOLERANCE)
    if "median_tree" in out:
        depths = panel.pair_depths(count)
        out["depth"] = where(depths > 0, depths)
        notes.append(((depths > 0) & np.isnan(out["median_tree"]), NOTE_INFINITE_TREE))

    if categorical.any():
        of_labels = _label_distance(found, panel.grids.rare_labels, effects)
        out[LABEL_DISTANCE] = where(categorical, of_labels.clip(min=0))
        out["labels"] = where(categorical, found["new_labels"] + panel.grids.labels.sizes)
        out |= {name: where(categorical, found[name]) for name in LABEL_RUNS}
    if not categorical.all():
        out |= {name: where(~categorical, found[name]) for name in RANGE_RUNS}
    out["note"] = np.array(None)
    for noted, note in notes:
        if noted.any():
            out["note"] = np.where(noted, np.array(note, object), out["note"])
    out = {name: v if v.shape == shape else np.broadcast_to(v, shape) for name, v in out.items()}
    return out | share_fields(measures, batch, slab)


def _label_distance(found: _Measured, rare_in_original: Array, effects: Array) -> Array:
    """Return the largest of three shares, each less what chance gives it."""
    n = found.n
    m = found.m
    by_chance = found["label_spread"] / (2 * np.sqrt(n * m * (n + m - 1) / effects))
    moved = found["tv"] / (2 * n * m) - by_chance
    new = (
        found["outside"] / m
        - _unseen_by_chance(rare_in_original[:, 0], rare_in_original[:, 1], effects) / n
    )
    lost = (
        found["lost"] / n
        - _unseen_by_chance(found["labels_once"], found["labels_twice"], effects) / m
    )
    return np.maximum(moved, np.maximum(new, lost))


def _unseen_by_chance(once: Array, twice: Array, effects: Array) -> Array:
    """Estimate the values with labels that a table missed (Good and Turing), plus two errors."""
    return once + 2 * np.sqrt(effects * (once + 2.0 * twice))
