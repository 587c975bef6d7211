"""`coherence`: how alike an entity's rows are, column by column.

docs/reference/entities.md defines it.
"""

from typing import NamedTuple

import numpy as np

from samedist.code.original import Original
from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.thresholds import LEAST_LIKENESS
from samedist.count.by_unit import UnitOps
from samedist.count.encoded import Encoded
from samedist.count.relations import allowance, dependence, pair_distance
from samedist.count.workspace import Needs, Workspace
from samedist.results.metrics import Field, GTest, Metric
from samedist.score.family import Batch, Family, Outcome
from samedist.score.periods import other_periods

# Later digits of a result, and of a weighted count, would follow the order of the units.
DIGITS = 10
COUNT_DIGITS = 8

COHERENCE = Metric(
    name="coherence",
    title="Coherence",
    meaning="How differently a column goes from one of an entity's rows to another, from 0 to 1.",
    part_of="distance",
    g_test=GTest("agreement_g", "agreement_gap", lambda columns: 1),
    beside=(
        Field("agreement", "Agreement", "How often two such rows share a band.", is_share=True),
        Field("original_agreement", "Original's agreement", "The same there.", is_share=True),
        Field("agreement_gap", "Their gap", "Less what the column's own shares explain."),
        Field("agreement_g", "Its G", "That gap squared, over its variance among entities."),
        Field("lost_in_any_order", "In any order", "The share of that gap that no order explains."),
    ),
)


class _Likeness(NamedTuple):
    """How a table's columns go from one of an entity's rows to another."""

    counts: Array  # of the steps, as [cell, next cell, column]
    agreement: Array  # by column: the share of steps that stay in their cell
    variance: Array  # of that share, times the units
    units: int  # those with a step


class _Fitted(NamedTuple):
    likeness: _Likeness
    noise: Array  # by column: how many times larger than among independent rows
    unordered: Array | None  # the agreement of any two rows, if entities have an order


class Coherence(Family[_Fitted]):
    metrics = (COHERENCE,)
    needs = Needs.CELLS

    def applies_to(self, original: Original) -> bool:
        return original.units.independent.largest > 1 and len(original.columns) > 1

    def fit(self, workspace: Workspace, original: Encoded | None) -> _Fitted:
        assert original
        real = workspace.original
        ops = workspace.backend.units
        # Each row is counted on both sides of a step.
        effects = np.maximum(real.described.facts.design_effects, 2)
        unordered = None
        if real.time and not real.units.are_rows:
            unordered = _likeness(ops, original, 0, real.units, in_order=False).agreement
        likeness = _likeness(ops, original, 0, real.units, in_order=bool(real.time))
        return _Fitted(likeness, np.sqrt(effects), unordered)

    def score(self, fitted: _Fitted, batch: Batch) -> Outcome:
        assert batch.encoded
        original = batch.workspace.original
        ops = batch.workspace.backend.units
        ours = fitted.likeness
        names = ("coherence", "agreement", "agreement_gap", "agreement_g", "lost_in_any_order")
        found = {name: np.full(batch.by_column["m"].shape, np.nan) for name in names}
        for i, sample in enumerate(batch.samples):
            theirs = _likeness(ops, batch.encoded, i, sample.units, bool(original.time))
            gaps = dependence(ours.counts)
            allowed = np.zeros(1)
            if theirs.units:
                gaps -= dependence(theirs.counts)
                allowed = allowance(ours.counts, theirs.counts) * fitted.noise
                gap, g = _agreement_test(ours, theirs, np.trace(gaps))
                found["agreement"][i] = theirs.agreement
                found["agreement_gap"][i] = gap
                found["agreement_g"][i] = g
                if fitted.unordered is not None:
                    unordered = _likeness(ops, batch.encoded, i, sample.units, in_order=False)
                    found["lost_in_any_order"][i] = _lost_in_any_order(fitted, theirs, unordered)
            # As a share of all rows, so that a few steps are no noisier than a column.
            steps = ours.counts.sum(axis=(0, 1))
            found["coherence"][i] = pair_distance(gaps, allowed) * steps / original.rows
        found["original_agreement"] = ours.agreement

        is_scored = batch.by_column["m"] > 0
        is_scored[:, original.row_columns :] = False  # derived ones follow from the others
        outcome = Outcome(
            by_column={
                name: np.where(is_scored, values, np.nan).round(DIGITS)
                for name, values in found.items()
            }
        )
        for i, finding in other_periods(original, batch.by_column, batch.workspace.settings.alpha):
            outcome.findings[i].append(finding)
        return outcome


def _lost_in_any_order(fitted: _Fitted, theirs: _Likeness, unordered: _Likeness) -> Array:
    """Divide the likeness that any two rows have lost by that which consecutive ones have.

    That gives about 1 for rows that were dealt to others, and 0 for rows that were shuffled.
    """
    ours = fitted.likeness
    shares = ours.counts.sum(axis=0) / ours.counts.sum(axis=(0, 1)).clip(min=1)
    chance = (shares * shares).sum(axis=0)

    def lost(real: Array, found: Array) -> Array:
        return (real - found) / np.maximum(real - chance, LEAST_LIKENESS)

    assert fitted.unordered is not None
    in_order = np.maximum(lost(ours.agreement, theirs.agreement), LEAST_LIKENESS)
    return (lost(fitted.unordered, unordered.agreement) / in_order).clip(0, 1)


def _agreement_test(
    ours: _Likeness, theirs: _Likeness, beyond_margins: Array
) -> tuple[Array, Array]:
    """Return the part of the gap in agreement that the margins leave too, and its G."""
    moved = ours.agreement - theirs.agreement
    gap = np.minimum(np.abs(moved), np.abs(beyond_margins)) * (moved * beyond_margins > 0)
    inverse_size = 1 / ours.units + 1 / theirs.units
    # The larger variance, and one unit more, as a table may lack the few that vary.
    variance = np.maximum(ours.variance, theirs.variance) + inverse_size
    return gap, (gap * gap / (variance * inverse_size)).round(1)


def _likeness(
    ops: UnitOps, encoded: Encoded, table: int, units: Units, in_order: bool
) -> _Likeness:
    """Count the steps from each row to the next of its unit.

    Unless they are `in_order`, every other row of the unit is the next, with an equal weight.
    """
    arranged = units.independent.arranged(range(len(encoded.shape.salts)))
    sizes = np.diff(arranged.starts)
    if not in_order:
        weights = (sizes > 1) / np.maximum(sizes - 1, 1)
        steps = sizes * (sizes > 1)
    else:
        assert units.timeline
        arranged = arranged._replace(order=units.timeline.order.astype(np.uint32))
        weights = np.ones(len(sizes))
        steps = sizes - 1
    found = ops.steps(encoded, table, arranged, weights, in_order)

    total = max(int(steps.sum()), 1)
    stays = np.trace(found.counts, axis1=1, axis2=2)
    agreement = stays / total
    stays_by_steps = found.stays_by_size - stays if in_order else found.stays_by_size
    # The sum over the units of (stays − agreement × steps)².
    squares = found.stays_squared - 2 * agreement * stays_by_steps + agreement**2 * (steps @ steps)
    stepping = int((sizes > 1).sum())
    counts = np.moveaxis(found.counts, 0, 2).round(COUNT_DIGITS).clip(min=0)
    return _Likeness(counts, agreement, squares * stepping / total**2, stepping)
