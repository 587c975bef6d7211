"""Scores one batch: its columns, a few at a time if it must, and then each family."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from samedist.code.samples import Sample, Unreadable
from samedist.core.arrays import Array
from samedist.core.errors import InputError, StorageError
from samedist.core.memory import out_of_memory
from samedist.count.workspace import Needs, Workspace
from samedist.explain import too_few  # noqa: F401 (it registers a sentence)
from samedist.explain.outcomes import in_words
from samedist.explain.wording import worded
from samedist.judge.subgroups import shortfalls
from samedist.judge.verdict import judge
from samedist.results.record import Terms
from samedist.results.scores import Scores
from samedist.run.batches import Room
from samedist.run.close_ups import with_worst_cases, with_worst_subgroups
from samedist.run.column_pass import ColumnCurves, ColumnPass
from samedist.run.encoding import blank_codes, fitted
from samedist.run.plots import FEW_CANDIDATES, PlotCounts, plot_counts
from samedist.run.subgroup_pass import Piece, SubgroupPass
from samedist.run.task_results import Finished
from samedist.score import catalogue
from samedist.score.family import Batch, Outcome
from samedist.score.pairs import PairDistances
from samedist.score.relations import PairOutcome
from samedist.score.summary import column_distances, summarise


@dataclass(frozen=True, eq=False)
class Scored:
    """A batch's scores, and what a study that goes on to resample it needs."""

    finished: Finished
    bin_counts: list[Array] = field(default_factory=list)  # of its one candidate, by column
    pairs: PairDistances | None = None
    pieces: list[Piece] = field(default_factory=list)  # of its subgroups


class Scorer:
    def __init__(self, workspace: Workspace, for_resampling: bool = False) -> None:
        self.workspace, self.room = workspace, Room.of(workspace)
        self._for_resampling = for_resampling

    def score(self, batch: list[Sample] | Unreadable) -> list[Scored]:
        """Score a batch. Running out of memory splits it, and then its columns, and goes on."""
        backend, room = self.workspace.backend, self.room
        if isinstance(batch, Unreadable):
            return [Scored(Finished.unreadable(batch, backend.name))]
        first = batch[0]
        candidates, rows = sum(len(s.names) for s in batch), max(s.rows for s in batch)
        width, per_column = self._width(batch)
        try:
            self.workspace.budget.columns_at_once(rows, first.names[0])
            with backend.stream():
                return [self._scored(batch, width)]
        except StorageError:
            raise
        except InputError as error:
            problem: str | None = str(error)
        except MemoryError:
            problem = out_of_memory(first.names[0], rows)
            if candidates > 1 or width > 1:
                problem = None
                room.shrink(per_column * width)
        # Retrying out here lets go of the traceback, and so of the arrays that it holds.
        if candidates > 1:
            pieces = batch if len(batch) > 1 else first.pieces((candidates + 1) // 2)
            half = len(pieces) // 2
            return self.score(pieces[:half]) + self.score(pieces[half:])
        if problem is None:
            return self.score(batch)
        return self.score(Unreadable(first.names[0], first.position, problem))

    def _width(self, batch: list[Sample]) -> tuple[int, int]:
        """Return how many columns to score at a time, and the values that each takes."""
        original, values = self.workspace.original, self.room.values(batch[0])
        candidates, rows = sum(len(s.names) for s in batch), max(s.rows for s in batch)
        per_column = candidates * self.room.segment(rows)
        # A large original is brought in a few columns at a time too: from disk, or to the GPU.
        is_large = original.rows * len(original.columns) > values
        if not original.is_held or (is_large and self.workspace.backend.name == "gpu"):
            per_column += original.rows
        return min(len(original.columns), max(1, values // per_column)), per_column

    def _against(self, workspace: Workspace) -> "Scorer":
        """Return a scorer for part of the original, with the same room."""
        scorer = Scorer(workspace)
        scorer.room = self.room
        return scorer

    def _columns(
        self, workspace: Workspace, samples: list[Sample]
    ) -> tuple[dict[str, Array], PairDistances | None]:
        batch = Batch.of(workspace, samples, self._against(workspace)._width(samples)[0])
        outcomes = _measure(batch, with_curves=False)[1]
        for outcome in outcomes.values():
            batch.by_column |= outcome.by_column
        distances = column_distances(batch.by_column)
        return batch.by_column | {"distance": distances}, _pairs(outcomes)

    def _plot(self, workspace: Workspace, sample: Sample) -> PlotCounts:
        scorer = self._against(workspace)
        return scorer._scored([sample], scorer._width([sample])[0]).finished.plots[0]

    def _scored(self, samples: list[Sample], width: int) -> Scored:
        batch, detail = Batch.of(self.workspace, samples, width), self.workspace.settings.detail
        plots_all = (
            detail and len(batch.rows) <= FEW_CANDIDATES and not self.workspace.original.is_paired
        )
        with_curves = self._for_resampling or plots_all
        curves, outcomes = _measure(batch, with_curves)
        finished, pairs, subgroups = _finished(batch, outcomes), _pairs(outcomes), None
        scores, original, settings = (
            finished.scores,
            self.workspace.original,
            self.workspace.settings,
        )
        if original.subgroups:
            subgroups = SubgroupPass(batch, self.room)
            by_subgroup, scores.in_subgroups = subgroups.run(self._columns, self._for_resampling)
            scores.by_subgroup |= by_subgroup
            units = len(original.entity.entities) if original.entity else original.rows
            for name, finding in shortfalls(scores, subgroups.within, units, settings.alpha):
                scores.findings.setdefault(name, []).append(worded(finding))
        summarise(
            scores, original.described, settings.rank_by, subgroups.within if subgroups else None
        )
        if detail:
            finished.plots = plot_counts(batch, scores, curves, pairs)
            if original.is_paired:
                finished.plots = with_worst_cases(finished.plots, batch, scores, self._plot)
            if subgroups:
                judge(scores, terms_of(self.workspace))
                finished.plots = with_worst_subgroups(
                    finished.plots, subgroups, scores, settings.show, self._plot
                )
        if not self._for_resampling:
            return Scored(finished)
        return Scored(finished, curves.bin_counts(), pairs, subgroups.pieces if subgroups else [])


def terms_of(workspace: Workspace) -> Terms:
    original = workspace.original
    return Terms(
        original.described,
        original.subgroups.within if original.subgroups else None,
        workspace.settings.alpha,
        workspace.settings.tolerance,
        original.rows,
        original.entity.name if original.entity else None,
        original.is_paired,
    )


def _pairs(outcomes: dict[str, Outcome]) -> PairDistances | None:
    return next((o.pairs for o in outcomes.values() if isinstance(o, PairOutcome)), None)


def _measure(batch: Batch, with_curves: bool) -> tuple[ColumnCurves, dict[str, Outcome]]:
    workspace, columns, is_float32 = batch.workspace, ColumnPass(batch, with_curves), list[bool]()
    encoder, batch.encoded = workspace.backend.encoder, blank_codes(workspace, batch.rows)
    for slab in batch.slabs():
        slab = slab._replace(blocks=encoder.staged(slab.blocks, slab.panel))
        is_float32 += slab.blocks[0].is_float32
        columns.add(slab)
        if batch.encoded:
            encoder.encode(slab.blocks, slab.panel, slab.span, batch.encoded)
        batch.staged = slab.blocks if len(slab.span) == len(workspace.original.columns) else None
        del slab  # before the next columns are read
    batch.by_column, batch.is_float32 = columns.by_column(), tuple(is_float32)
    outcomes = {}
    for family in catalogue.families(workspace.settings.metrics):
        if workspace.holdout or Needs.HOLDOUT not in family.needs:
            learned = fitted(family, workspace, batch.is_float32, batch.width)
            outcomes[family.name] = family.score(learned, batch)
            for i, findings in outcomes[family.name].findings.items():
                batch.findings[i] += findings
    return columns.curves, outcomes


def _finished(batch: Batch, outcomes: dict[str, Outcome]) -> Finished:
    workspace, samples = batch.workspace, batch.samples
    outcomes = {family: in_words(outcome) for family, outcome in outcomes.items()}
    names = [name for sample in samples for name in sample.names]
    scores = Scores(names, {"rows": batch.rows}, dict(batch.by_column), defaultdict(list))
    if workspace.original.entity:
        scores.by_candidate["entities"] = np.array([len(s.entities or ()) for s in samples], float)
    for outcome in outcomes.values():
        scores.by_candidate |= outcome.by_candidate
        scores.by_column |= outcome.by_column
        scores.by_subgroup |= outcome.by_subgroup
        for i, findings in outcome.findings.items():
            scores.findings[names[i]] += [f for f in findings if f not in scores.findings[names[i]]]
    for sample in (sample for sample in samples if sample.findings):
        for name in sample.names:
            scores.findings[name] += sample.findings
    scores.findings = {
        name: list(map(worded, found)) for name, found in scores.findings.items() if found
    }
    return Finished(
        np.concatenate([sample.position + np.arange(len(sample.names)) for sample in samples]),
        scores,
        workspace.backend.name,
        [message for source in samples for message in source.messages]
        + [message for outcome in outcomes.values() for message in outcome.messages],
        flagged={family: outcome.flagged for family, outcome in outcomes.items()},
        unlisted={names[i] for outcome in outcomes.values() for i in outcome.unlisted},
        ignored={name for sample in samples for name in sample.ignored},
    )
