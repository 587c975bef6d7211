"""`coherence`: how alike an entity's rows are, column by column. docs/entities.md defines it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from samedist.code.original import Original
from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.count.by_unit import UnitOps
from samedist.count.encoded import Encoded
from samedist.count.relations import allowance, dependence, pair_distance
from samedist.count.workspace import Needs, Workspace
from samedist.results.metrics import Field, GTest, Metric
from samedist.score.family import Batch, Family, Outcome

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


class Coherence(Family[_Fitted]):
    metrics = (COHERENCE,)
    needs = Needs.CELLS

    def applies_to(self, original: Original) -> bool:
        return not original.units.are_rows and original.units.sizes.max() > 1

    def fit(self, workspace: Workspace, original: Encoded | None) -> _Fitted:
        assert original
        real = workspace.original
        time = real.time
        times = None if time is None else real.in_row_order(time)
        # Each row is counted on both sides of a step.
        effects = np.maximum(real.described.facts.design_effects, 2)
        likeness = _likeness(workspace.backend.units, original, 0, real.units, times)
        return _Fitted(likeness, np.sqrt(effects))

    def score(self, fitted: _Fitted, batch: Batch) -> Outcome:
        assert batch.encoded
        original = batch.workspace.original
        ops = batch.workspace.backend.units
        ours = fitted.likeness
        times: list[Array | None] = [None] * len(batch.rows)
        if (time := original.time) is not None:
            times = [column[:, 0] for column in batch.on_host(range(time, time + 1))]

        names = ("coherence", "agreement", "agreement_gap", "agreement_g")
        found = {name: np.full(batch.by_column["m"].shape, np.nan) for name in names}
        for i, sample in enumerate(batch.samples):
            theirs = _likeness(ops, batch.encoded, i, sample.units, times[i])
            gaps = dependence(ours.counts)
            allowed = np.zeros(1)
            if theirs.units:
                gaps -= dependence(theirs.counts)
                allowed = allowance(ours.counts, theirs.counts) * fitted.noise
                gap, g = _agreement_test(ours, theirs, np.trace(gaps))
                found["agreement"][i] = theirs.agreement
                found["agreement_gap"][i] = gap
                found["agreement_g"][i] = g
            # As a share of all rows, so that a few steps are no noisier than a column.
            steps = ours.counts.sum(axis=(0, 1))
            found["coherence"][i] = pair_distance(gaps, allowed) * steps / original.rows
        found["original_agreement"] = ours.agreement

        is_scored = batch.by_column["m"] > 0
        is_scored[:, original.row_columns :] = False  # a unit's rows always share its size
        return Outcome(
            by_column={
                name: np.where(is_scored, values, np.nan).round(DIGITS)
                for name, values in found.items()
            }
        )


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
    ops: UnitOps, encoded: Encoded, table: int, units: Units, times: Array | None
) -> _Likeness:
    """Count the steps from each row to the next of its unit.

    Without times, every other row of the unit is the next, with an equal weight.
    """
    arranged = units.arranged(range(len(encoded.shape.salts)))
    sizes = np.diff(arranged.starts)
    if times is None:
        weights = (sizes > 1) / np.maximum(sizes - 1, 1)
        steps = sizes * (sizes > 1)
    else:
        order = _in_time_order(units, times, partial(ops.cell_hashes, encoded, table))
        arranged = arranged._replace(order=order)
        weights = np.ones(len(sizes))
        steps = sizes - 1
    found = ops.steps(encoded, table, arranged, weights, in_order=times is not None)

    total = max(int(steps.sum()), 1)
    stays = np.trace(found.counts, axis1=1, axis2=2)
    agreement = stays / total
    stays_by_steps = found.stays_by_size if times is None else found.stays_by_size - stays
    # The sum over the units of (stays − agreement × steps)².
    squares = found.stays_squared - 2 * agreement * stays_by_steps + agreement**2 * (steps @ steps)
    stepping = int((sizes > 1).sum())
    counts = np.moveaxis(found.counts, 0, 2).round(COUNT_DIGITS).clip(min=0)
    return _Likeness(counts, agreement, squares * stepping / total**2, stepping)


def _in_time_order(units: Units, times: Array, hashes_of: Callable[[Array], Array]) -> Array:
    """Return the rows by unit and time. Those of one time go by what they hold, not by place."""
    ranks = np.unique(times, return_inverse=True)[1]
    keys = units.of_row * len(times) + ranks
    order = keys.argsort()
    is_repeat = np.diff(keys[order]) == 0
    is_tied = np.append(is_repeat, False) | np.append(False, is_repeat)
    if is_tied.any():
        tied = order[is_tied]
        order[is_tied] = tied[np.lexsort((hashes_of(tied), keys[tied]))]
    return order.astype(np.uint32)
