"""`coherence`: how alike an entity's rows are, column by column. docs/entities.md defines it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from samedist.code.grids.levels import CELLS
from samedist.code.original import Original
from samedist.code.units import Units
from samedist.core.arrays import Array, on_gpu
from samedist.core.hashing import mixed
from samedist.count.encoded import Encoded
from samedist.count.relations import allowance, dependence, pair_distance
from samedist.count.workspace import Needs, Workspace
from samedist.results.metrics import Field, GTest, Metric
from samedist.score.family import Batch, Family, Outcome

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


class _Steps(NamedTuple):
    counts: Array  # [cell, next cell, column]
    agreement: Array  # by column: the share of steps that stay in their cell
    variance: Array  # of that share, times the entities
    entities: int  # those with a step


class _Fitted(NamedTuple):
    steps: _Steps
    noise: Array  # by column: how many times larger than among independent rows


class Coherence(Family[_Fitted]):
    metrics = (COHERENCE,)
    needs = Needs.CELLS

    def applies_to(self, original: Original) -> bool:
        return original.entity is not None and original.entity.entities.sizes.max() > 1

    def fit(self, workspace: Workspace, original: Encoded | None) -> _Fitted:
        entity, real = workspace.original.entity, workspace.original
        assert original and entity
        times = None if entity.time is None else real.in_row_order(entity.time)
        # Each row is counted on both sides of a step.
        effects = np.maximum(real.described.facts.design_effects, 2)
        return _Fitted(
            _steps(_on_host(workspace, original), 0, entity.entities, times), effects**0.5
        )

    def score(self, fitted: _Fitted, batch: Batch) -> Outcome:
        original = batch.workspace.original
        assert batch.encoded and original.entity
        encoded, time, ours = (
            _on_host(batch.workspace, batch.encoded),
            original.entity.time,
            fitted.steps,
        )
        times = (
            [None] * len(batch.rows) if time is None else list(batch.on_host(range(time, time + 1)))
        )
        names = ("coherence", "agreement", "agreement_gap", "agreement_g")
        fields = np.full((len(names), len(batch.rows), len(original.columns)), np.nan)
        for i, (sample, when) in enumerate(zip(batch.samples, times, strict=True)):
            assert sample.entities
            theirs = _steps(encoded, i, sample.entities, None if when is None else when[:, 0])
            gaps, allowed = dependence(ours.counts), np.zeros(1)
            if theirs.entities:
                gaps -= dependence(theirs.counts)
                allowed = allowance(ours.counts, theirs.counts) * fitted.noise
                fields[1:, i] = theirs.agreement, *_agreement_test(ours, theirs, np.trace(gaps))
            # As a share of all rows, so that a few steps are no noisier than a column.
            fields[0, i] = (
                pair_distance(gaps, allowed) * ours.counts.sum(axis=(0, 1)) / original.rows
            )
        found = dict(zip(names, fields, strict=True)) | {"original_agreement": ours.agreement}
        is_scored = batch.by_column["m"] > 0
        is_scored[:, -1] = False  # the size of an entity, which its rows always share
        # Later digits follow the order of the entities.
        return Outcome(
            by_column={n: np.where(is_scored, v, np.nan).round(10) for n, v in found.items()}
        )


def _agreement_test(ours: _Steps, theirs: _Steps, beyond_margins: Array) -> tuple[Array, Array]:
    """Return the part of the gap in agreement that the margins leave too, and its G."""
    moved = ours.agreement - theirs.agreement
    gap = np.minimum(np.abs(moved), np.abs(beyond_margins)) * (moved * beyond_margins > 0)
    inverse_size = 1 / ours.entities + 1 / theirs.entities
    # The larger variance, and one entity more, as a table may lack the few that vary.
    variance = np.maximum(ours.variance, theirs.variance) + inverse_size
    return gap, (gap * gap / (variance * inverse_size)).round(1)


def _on_host(workspace: Workspace, encoded: Encoded) -> Encoded:
    if not on_gpu(encoded.cells):
        return encoded
    return replace(encoded, cells=workspace.backend.to_host(encoded.cells))


def _steps(encoded: Encoded, table: int, entities: Units, times: Array | None) -> _Steps:
    """Count the steps from each row to the next of its entity.

    Without times, every other row of the entity is the next, with an equal weight.
    """
    rows, salts, sizes = len(entities.of_row), encoded.shape.salts.clip(0), entities.sizes
    columns = [encoded.cells[table, j, :rows] for j in range(len(salts))]
    counts, stays = [], []  # the latter by entity
    if times is None:
        weights, steps = 1 / np.maximum(sizes - 1, 1) * (sizes > 1), sizes * (sizes > 1)
        for histograms in (entities.histograms(cells, CELLS) for cells in columns):
            weighted = histograms.T * weights
            counts.append((weighted @ histograms - np.diag(weighted.sum(axis=1))).round(8).clip(0))
            stays.append((weighted * (histograms.T - 1)).sum(axis=0))
    else:
        # Rows of one time are ordered by what they hold, and not as they stand in the file.
        hashes, steps = np.zeros(rows, np.uint64), sizes - 1
        for j, cells in enumerate(columns):
            hashes += mixed(cells.astype(np.uint64), salts[j : j + 1])
        order = np.lexsort((hashes, times, entities.of_row))
        starts = np.flatnonzero(np.diff(entities.of_row[order]) == 0)
        first, second = order[starts], order[starts + 1]
        for c in columns:
            counts.append(
                np.bincount(c[first] * CELLS + c[second], minlength=CELLS**2).reshape(CELLS, -1)
            )
            stays.append(np.bincount(entities.of_row[first], c[first] == c[second], len(sizes)))
    total, stepping = max(int(steps.sum()), 1), int((sizes > 1).sum())
    agreement = np.sum(stays, axis=1) / total
    squares = [
        ((stay - share * steps) ** 2).sum() for stay, share in zip(stays, agreement, strict=True)
    ]
    return _Steps(
        np.stack(counts, axis=2), agreement, np.array(squares) * stepping / total**2, stepping
    )
