"""`bootstrap`: resamples both tables for intervals and ties, and deals them anew for p-values."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from samedist.code.units import Units
from samedist.core.arrays import Array, as_slice
from samedist.core.errors import InputError
from samedist.count.base import Draw, renumbered
from samedist.count.batch import CodedBatch
from samedist.count.measures import Contrast
from samedist.explain.intervals import note_missing_intervals
from samedist.judge import within
from samedist.judge.bootstrap import BootstrapSummary
from samedist.judge.ranking import add_score_intervals, add_ties
from samedist.options.settings import Settings
from samedist.results.record import Record
from samedist.results.scores import Scores
from samedist.run.parts import Part
from samedist.run.scoring import terms_of
from samedist.run.studies.pairs import ResampledPairs
from samedist.run.studies.resampling import Resampling, ResamplingStudy
from samedist.score import catalogue


class Bootstrap(ResamplingStudy[BootstrapSummary]):
    command = "bootstrap"
    has_intervals = True

    def check(self, settings: Settings) -> None:
        able = [m.name for m in catalogue.metrics().values() if m.derived or m.resampled]
        if settings.rank_by not in able:
            raise InputError(f"bootstrap ranks by one of {', '.join(able)}.")

    def summarise(
        self, resampling: Resampling, batches: list[CodedBatch], scores: Scores
    ) -> BootstrapSummary:
        whole, *of_groups = batches
        original = resampling.workspace.original
        settings = resampling.workspace.settings
        terms = terms_of(original, settings)
        note_missing_intervals(scores, terms)
        (sample,) = whole.samples
        rows = [original.rows, sample.rows]
        ours = resampling.original_digest
        theirs = resampling.digest(whole)

        def draws(real: Units, units: Units) -> _Draws:
            pooled = real.pooled_with(units)
            return _Draws(
                resampling.draw("original", ours, real, None, replace=True),
                resampling.draw("candidate", theirs, units, None, replace=True),
                resampling.draw("pooled", ours + theirs, pooled, len(units), replace=False),
            )

        of_tables = draws(original.units.independent, sample.units.independent)
        if of_groups:
            both = within.Summary(scores, terms, rows, settings)
            _resample(replace(resampling, share=0.5), whole, both, rows, lambda _: of_tables)
            study = replace(resampling.study, saves_replicates=False)
            groups = sum(batch.original.groups for batch in of_groups)
            for batch in of_groups:
                share = batch.original.groups / groups / 2
                of_batch = replace(resampling, original=batch.original, study=study, share=share)
                _resample(of_batch, batch, both.cells, rows, lambda _: of_tables)
            return both

        lengths = np.broadcast_arrays(*whole.lengths(range(len(original.columns))))
        n, m = (side[0].clip(min=1).astype(np.int64) for side in lengths)
        summary = BootstrapSummary(scores.by_column, original.described, (n, m), settings)

        def draws_from(j: int) -> _Draws:
            """Cases of other lengths need draws of their own."""
            return of_tables if len(n) == 1 else draws(Units(int(n[j])), Units(int(m[j])))

        breaks = (np.flatnonzero(np.diff(n) | np.diff(m)) + 1).tolist()
        _resample(resampling, whole, summary, rows, draws_from, breaks)
        return summary

    def scores_of(self, part: Part[BootstrapSummary]) -> Scores:
        if part.summary:
            part.summary.fill(part.scores)
        return part.scores

    def conclude(
        self,
        record: Record,
        settings: Settings,
        summaries: list[BootstrapSummary],
        holdout: BootstrapSummary | None,
    ) -> None:
        if summaries:
            changes = np.stack([summary.score_changes for summary in summaries])
            add_score_intervals(record, record.scores, changes)
            add_ties(record, changes)
        if holdout and record.holdout:
            add_score_intervals(record, record.holdout, holdout.score_changes[None])


class _Chunk(NamedTuple):
    resampled: Contrast
    permuted: Contrast
    relations: Array  # [column that follows a pair, replicate]


class _Draws(NamedTuple):
    original: Draw
    candidate: Draw
    dealt: Draw


def _resample(
    resampling: Resampling,
    batch: CodedBatch,
    summary: BootstrapSummary,
    rows: list[int],
    draws_from: Callable[[int], _Draws],
    breaks: Sequence[int] = (),
) -> None:
    """Add the replicates of a batch's one candidate to a summary.

    The tables that are drawn from have `rows`. Where the batch holds groups of those, each column
    takes the weights of its own group's rows.
    """
    resampler = resampling.resampler
    (sample,) = batch.samples
    ours = batch.original.layout
    theirs = sample.layout
    places = np.arange(len(batch.original.columns))
    if ours:
        width = len(ours.columns)
        places = ours.groups[places // width] * width + places % width

    def prepare(span: range) -> Callable[[range], _Chunk]:
        panel, first, second = resampling.arranged(sample, span)
        columns = places[as_slice(span)]
        of_original, of_candidate, dealt = draws_from(span.start)
        frame = resampling.frame(panel, resampling.edges(panel, second), summary.counts[columns])
        both = resampler.pool(first, second)
        observed = (resampler.tally(first, frame), resampler.tally(second, frame))
        following = span.start + np.flatnonzero(summary.follows_pair[columns])
        pairs = None
        if batch.pairs and len(following):
            pairs = ResampledPairs(resampling.workspace.backend, batch.pairs, following)
        if ours and theirs:
            real = ours.rows_of(span)
            given = theirs.rows_of(span)
            renumber = partial(renumbered, resampling.workspace.backend)
            first, second = map(renumber, (first, second), (real, given), rows)
            in_pool = np.hstack([real, np.where(given < 0, -1, rows[0] + given)])
            both = renumber(both, in_pool, sum(rows))
            if pairs:
                pairs.renumber([ours.rows.numbers()[0], theirs.rows.numbers()[0]], rows)

        def compute(chunk: range) -> _Chunk:
            weights = resampler.weights(of_original, chunk), resampler.weights(of_candidate, chunk)
            resampled = (
                resampler.tally(first, frame, weights[0]),
                resampler.tally(second, frame, weights[1]),
            )
            relations = pairs.distances(*weights) if pairs else np.empty((0, len(chunk)))
            del weights  # before the permutations draw theirs
            permuted = resampler.tally_both(both, frame, resampler.weights(dealt, chunk))
            return _Chunk(
                resampler.contrast(resampled, frame, observed),
                resampler.contrast(permuted, frame),
                relations,
            )

        return compute

    def take(span: range, chunk: range, found: _Chunk) -> None:
        resampled = found.resampled.first(len(chunk))
        permuted = found.permuted.first(len(chunk))
        summary.add(
            places[as_slice(span)], chunk, resampled, permuted, found.relations[:, : len(chunk)]
        )
        if resampling.study.saves_replicates:
            size = draws_from(span.start).dealt.size
            resampling.save(sample, "bootstrap", size, span, chunk, resampled)
            resampling.save(sample, "permutation", size, span, chunk, permuted)

    filled = (batch.original.rows + sample.rows) / sum(rows)
    resampling.run(sample.names[0], sum(rows), prepare, take, breaks, filled)
