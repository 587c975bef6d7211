"""Takes one batch through the stages: count, score, judge, and then the counts for its plots."""

from collections import defaultdict
from typing import Any

import numpy as np

from samedist.code.original import Original
from samedist.code.samples import Sample, Unreadable
from samedist.core.errors import InputError, StorageError
from samedist.core.memory import out_of_memory
from samedist.count.batch import CodedBatch
from samedist.count.workspace import Workspace
from samedist.explain.bands import worded_fields
from samedist.explain.outcomes import in_words
from samedist.explain.wording import sentence, worded
from samedist.judge.judging import judge
from samedist.options.settings import Settings
from samedist.results.disclosure import Disclosure
from samedist.results.findings import Finding
from samedist.results.record import DerivedInfo, Terms
from samedist.results.scores import Scores
from samedist.run.batches import Room
from samedist.run.measuring import measure
from samedist.run.parts import Part
from samedist.run.plots import plot_counts
from samedist.run.within import SubgroupCounts
from samedist.score.family import Batch, Outcome
from samedist.score.summary import summarise
from samedist.score.within import averaged

# Up to this many candidates, counting curves for all costs less than a second look at a few.
FEW_CANDIDATES = 40


class Scorer:
    """Scores batches within the memory that there is."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.room = Room.of(workspace)

    def score(
        self, samples: list[Sample] | Unreadable, kept: list[CodedBatch] | None = None
    ) -> list[Part[Any]]:
        """Score a batch. Running out of memory splits it, and then its columns, and goes on.

        A study that resamples gives one candidate, and a list to have its counted batches `kept`
        in: the whole table's, and then any others.
        """
        workspace = self.workspace
        if isinstance(samples, Unreadable):
            return [Part.unreadable(samples, workspace.backend.name)]
        first = samples[0]
        candidates = sum(len(sample.names) for sample in samples)
        rows = max(sample.rows for sample in samples)
        width, per_column = self.room.width(workspace.original, samples)
        try:
            workspace.budget.columns_at_once(rows, first.names[0])
            with workspace.backend.stream():
                return [self._part(Batch.of(workspace, samples, width), kept)]
        except StorageError:
            raise
        except InputError as error:
            problem: str | None = str(error)
        except MemoryError:
            problem = out_of_memory(first.names[0], rows)
            if candidates > 1 or width > 1:
                problem = None
                self.room.shrink(per_column * width)
        # Retrying out here lets go of the traceback, and so of the arrays that it holds.
        if candidates > 1:
            pieces = samples if len(samples) > 1 else first.pieces((candidates + 1) // 2)
            half = len(pieces) // 2
            return self.score(pieces[:half]) + self.score(pieces[half:])
        if problem is None:
            return self.score(samples, kept)
        return self.score(Unreadable(first.names[0], first.position, problem))

    def _part(self, batch: Batch, kept: list[CodedBatch] | None) -> Part[Any]:
        original = self.workspace.original
        settings = self.workspace.settings
        terms = terms_of(original, settings)._replace(of_holdout=self.workspace.scores_holdout)
        resamples = kept is not None
        plots_all = batch.with_plot_edges and len(batch.rows) <= FEW_CANDIDATES
        part = _joined(batch, measure(batch, with_curves=resamples or plots_all), terms)
        subgroups = SubgroupCounts(batch, self.room) if terms.within else None
        others = subgroups.add_to(part.scores, keeps_batches=resamples) if subgroups else []
        means = averaged(part.scores, terms.columns, terms.within) if terms.within else None
        summarise(part.scores, terms.columns, settings.rank_by, means)
        if settings.detail:
            part.plots = plot_counts(batch, part.scores, self.room)
            if subgroups:
                judge(part.scores, terms)  # the verdict chooses those that are plotted
                part.plots = subgroups.with_close_ups(part.plots, part.scores)
        if kept is not None:
            kept += [batch, *others]
            for counted in kept:
                counted.staged = None
        return part


def terms_of(original: Original, settings: Settings) -> Terms:
    derived = zip(original.columns[original.row_columns :], original.derived_columns, strict=True)
    return Terms(
        columns=original.described,
        within=original.subgroups.within if original.subgroups else None,
        alpha=settings.alpha,
        tolerance=settings.tolerance,
        original_rows=original.rows,
        entity=original.units.name or None,
        paired=original.is_paired,
        count_unit=Disclosure.of_rows(original.fewest_rows).unit,
        time=original.time.column.name if original.time else None,
        derived=[DerivedInfo(column.name, made.kind, made.sources) for column, made in derived],
    )


def _joined(batch: Batch, outcomes: dict[str, Outcome], terms: Terms) -> Part[Any]:
    """Join what reading and each family found."""
    outcomes = {family: in_words(outcome, terms) for family, outcome in outcomes.items()}
    samples = batch.samples
    names = batch.names
    scores = Scores(names, {"rows": batch.rows}, dict(batch.by_column), {})
    if not batch.original.units.are_rows:
        scores.by_candidate["entities"] = np.array([len(s.units) for s in samples], float)
    findings: dict[str, list[Finding]] = defaultdict(list)
    for outcome in outcomes.values():
        scores.by_candidate |= outcome.by_candidate
        scores.by_column |= outcome.by_column
        scores.by_subgroup |= outcome.by_subgroup
        for i, found in outcome.findings.items():
            findings[names[i]] += [f for f in map(worded, found) if f not in findings[names[i]]]
    for sample in (sample for sample in samples if sample.findings):
        for name in sample.names:
            findings[name] += map(worded, sample.findings)
    scores.findings = {name: found for name, found in findings.items() if found}
    scores.by_column |= worded_fields(scores.by_column)
    return Part(
        np.concatenate([sample.position + np.arange(len(sample.names)) for sample in samples]),
        scores,
        batch.workspace.backend.name,
        [message for sample in samples for message in sample.messages]
        + [sentence(note) for outcome in outcomes.values() for note in outcome.notes],
        flagged={family: outcome.flagged for family, outcome in outcomes.items()},
        unlisted={names[i] for outcome in outcomes.values() for i in outcome.unlisted},
        ignored={name for sample in samples for name in sample.ignored},
    )
