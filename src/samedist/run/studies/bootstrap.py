"""`bootstrap`: resamples both tables for intervals and ties, and deals them anew for p-values."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from samedist.code.samples import Sample
from samedist.code.units import Units
from samedist.core.arrays import Array, as_slice
from samedist.core.errors import InputError
from samedist.count.base import Draw
from samedist.count.measures import Contrast
from samedist.count.workspace import Workspace
from samedist.explain.too_few import note_missing_intervals
from samedist.judge.bootstrap import BootstrapSummary
from samedist.judge.ranking import ties
from samedist.judge.subgroup_bootstrap import SubgroupSummary
from samedist.options.settings import Settings
from samedist.results.record import Record, RunSettings
from samedist.results.scores import Scores
from samedist.run.scoring import Scored, terms_of
from samedist.run.studies.base import Samples, Study
from samedist.run.studies.pairs import ResampledPairs
from samedist.run.studies.resampling import Resampling
from samedist.run.subgroup_pass import Piece
from samedist.run.task_results import Observer, Part
from samedist.score import catalogue
from samedist.score.family import Batch
from samedist.score.pairs import PairDistances


class Bootstrap(Study[BootstrapSummary]):
    command = "bootstrap"

    def check(self, settings: Settings) -> None:
        able = [m.name for m in catalogue.metrics().values() if m.derived or m.resampled]
        if settings.rank_by not in able:
            raise InputError(f"bootstrap ranks by one of {', '.join(able)}.")

    def parts(
        self, workspace: Workspace, samples: Samples, replicates: range, observer: Observer
    ) -> Generator[Part[BootstrapSummary], None, None]:
        resampling = Resampling(workspace, replicates, observer, self)
        return resampling.one_by_one(samples, partial(_summarise, resampling))

    def recorded(self, settings: Settings) -> RunSettings:
        return replace(
            super().recorded(settings),
            replicates=settings.replicates,
            seed=settings.seed,
            confidence=settings.confidence,
        )

    def scores_of(self, part: Part[BootstrapSummary]) -> Scores:
        if part.summary:
            part.summary.fill(part.finished.scores)
            note_missing_intervals(part.finished.scores)
        return part.finished.scores

    def conclude(
        self,
        record: Record,
        settings: Settings,
        summaries: list[BootstrapSummary],
        holdout: BootstrapSummary | None,
    ) -> None:
        if summaries:
            fields, readable = record.scores.by_candidate, record.scores.readable
            observed = fields["score"][readable]
            changes = np.stack([summary.score_changes for summary in summaries])
            found = ties(observed[:, None] + changes, observed, settings.confidence)
            fields["best_share"][readable], fields["tied_for_best"][readable] = found


class _Chunk(NamedTuple):
    resampled: Contrast
    permuted: Contrast
    relations: Array  # [column that follows a pair, replicate]


class _Draws(NamedTuple):
    original: Draw
    candidate: Draw
    dealt: Draw


def _summarise(resampling: Resampling, sample: Sample, scored: Scored) -> BootstrapSummary:
    original, settings = resampling.workspace.original, resampling.workspace.settings
    scores, rows = scored.finished.scores, [original.rows, sample.rows]
    ours, theirs = resampling.original_digest, resampling.digest(sample, scored)

    def draws(real: Units, units: Units) -> _Draws:
        return _Draws(
            resampling.draw("original", ours, real, None, replace=True),
            resampling.draw("candidate", theirs, units, None, replace=True),
            resampling.draw(
                "pooled", ours + theirs, real.pooled_with(units), len(units), replace=False
            ),
        )

    whole = draws(original.units, sample.units)
    if original.subgroups:
        within = SubgroupSummary(scores, terms_of(resampling.workspace), rows, settings)
        _resample(
            replace(resampling, share=0.5), sample, scored.pairs, within, rows, lambda _: whole
        )
        study = replace(resampling.study, saves_replicates=False)
        for piece in scored.pieces:
            share = len(piece.subgroups) / len(original.subgroups) / 2
            of_piece = replace(resampling, workspace=piece.workspace, study=study, share=share)
            _resample(
                of_piece, piece.sample, piece.pairs, within.cells, rows, lambda _: whole, piece
            )
        return within

    lengths = np.broadcast_arrays(
        *Batch.of(resampling.workspace, [sample], 1).lengths(range(len(original.columns)))
    )
    n, m = (side[0].clip(min=1).astype(np.int64) for side in lengths)
    summary = BootstrapSummary(scores.by_column, original.described, (n, m), settings)
    if len(n) == 1:
        _resample(resampling, sample, scored.pairs, summary, rows, lambda _: whole)
    else:  # cases of other lengths need draws of their own
        breaks = (np.flatnonzero(np.diff(n) | np.diff(m)) + 1).tolist()
        _resample(
            resampling,
            sample,
            None,
            summary,
            rows,
            lambda j: draws(Units(int(n[j])), Units(int(m[j]))),
            breaks=breaks,
        )
    return summary


def _resample(
    resampling: Resampling,
    sample: Sample,
    observed_pairs: PairDistances | None,
    summary: BootstrapSummary,
    rows: list[int],
    draws_from: Callable[[int], _Draws],
    piece: Piece | None = None,
    breaks: Sequence[int] = (),
) -> None:
    """Add the replicates of all columns to a summary. The tables that are drawn from have `rows`.

    The columns of a `piece` have only some of those rows: their subgroups'.
    """
    resampler, places = resampling.resampler, np.arange(len(resampling.workspace.original.columns))
    if piece:
        width = len(piece.ours.columns)
        places = piece.subgroups[places // width] * width + places % width

    def prepare(span: range) -> Callable[[range], _Chunk]:
        panel, first, second = resampling.arranged(sample, span)
        columns, (of_original, of_candidate, dealt) = places[as_slice(span)], draws_from(span.start)
        frame = resampling.frame(panel, resampling.edges(panel, second), summary.counts[columns])
        both = resampler.pool(first, second)
        observed = (resampler.tally(first, frame), resampler.tally(second, frame))
        following = span.start + np.flatnonzero(summary.follows_pair[columns])
        pairs = None
        if observed_pairs and len(following):
            pairs = ResampledPairs(resampling.workspace.backend, observed_pairs, following)
        if piece:
            ours, theirs = piece.ours.rows_of(span), piece.theirs.rows_of(span)
            first, second = map(resampler.renumber, (first, second), (ours, theirs), rows)
            in_pool = np.hstack([ours, np.where(theirs < 0, -1, rows[0] + theirs)])
            both = resampler.renumber(both, in_pool, sum(rows))
            if pairs:
                pairs.renumber([piece.ours.rows.numbers()[0], piece.theirs.rows.numbers()[0]], rows)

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
        resampled, permuted = found.resampled.first(len(chunk)), found.permuted.first(len(chunk))
        summary.add(
            places[as_slice(span)], chunk, resampled, permuted, found.relations[:, : len(chunk)]
        )
        if resampling.study.saves_replicates:
            size = draws_from(span.start).dealt.size
            resampling.save(sample, "bootstrap", size, span, chunk, resampled)
            resampling.save(sample, "permutation", size, span, chunk, permuted)

    filled = (resampling.workspace.original.rows + sample.rows) / sum(rows)
    resampling.run(sample.names[0], sum(rows), prepare, take, breaks, filled)
