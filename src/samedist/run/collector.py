"""Gathers parts, in whatever order they finish, into one record."""

from dataclasses import dataclass, field
from typing import Generic

import numpy as np
import pyarrow as pa

from samedist.core.version import __version__
from samedist.explain import rules
from samedist.explain.plots.detail import detail_of
from samedist.judge import ranking, verdict
from samedist.judge.fewest_rows import mark_too_few_rows
from samedist.results.record import Header, OriginalInfo, Record, RuleInfo
from samedist.results.scores import Scores, joined
from samedist.run.job import Job
from samedist.run.plots import PlotCounts, plotted, plotted_columns
from samedist.run.task_results import Finished, Part, Summary
from samedist.score import catalogue
from samedist.score.fields import Fields
from samedist.score.rules.checking import BROKEN
from samedist.score.rules.family import rulebook


@dataclass
class Gathered(Generic[Summary]):
    """The results of the candidates, or of the holdout."""

    columns: int
    shown: str | None = None
    parts: dict[int, Part[Summary]] = field(default_factory=dict)  # by first position
    plots: list[PlotCounts] = field(default_factory=list)  # by score

    def add(self, part: Part[Summary]) -> None:
        first, offered = int(part.finished.positions[0]), self.plots + part.finished.plots
        earlier, part.finished.plots = self.parts.get(first), []
        if earlier is None or not part.finished.scores.readable[0]:
            self.parts[first] = part
            scores, names = np.array([p.score for p in offered]), [p.name for p in offered]
            distances = np.array([p.distances for p in offered])
            chosen = plotted(scores, names, self.columns, self.shown, distances)
            self.plots = [offered[i] for i in chosen]
        elif earlier.summary and part.summary:
            earlier.summary.merge(part.summary)
            earlier.replicates += part.replicates


class Collector(Generic[Summary]):
    def __init__(self, job: Job[Summary]) -> None:
        self.job = job
        self.messages: set[str] = set()
        self._rules: list[RuleInfo] | None = None
        if BROKEN.name in job.settings.metrics:  # a bad --rule is refused before any candidate
            book = rulebook(job.original, job.settings)
            self.messages.update(rules.notes(book))
            self._rules = rules.described(book, job.original)
        self._devices: set[str] = set()
        self.ignored: set[str] = set()
        self.holdout = Gathered[Summary](plotted_columns(job.original))
        self.candidates = Gathered[Summary](plotted_columns(job.original), job.settings.show)

    def note(self, finished: Finished) -> None:
        self.messages.update(finished.messages)
        self._devices |= {finished.device} - {""}
        self.ignored |= finished.ignored
        finished.messages = []

    @property
    def unlisted(self) -> set[str]:
        """The candidates whose copies are too widespread for all of them to be listed."""
        return {name for part in self.candidates.parts.values() for name in part.finished.unlisted}

    def flagged(self, metric: str) -> pa.Table:
        """List the rows that a metric's family flagged, with the candidates in the order given."""
        listed = {-1: ("", catalogue.families([metric])[0].flag_schema.empty_table())}
        for finished in (part.finished for part in self.candidates.parts.values()):
            for i, rows in finished.flagged.get(metric, {}).items():
                listed[int(finished.positions[i])] = finished.scores.names[i], rows
        tables = (listed[position] for position in sorted(listed))
        return pa.concat_tables(
            rows.add_column(0, "candidate", pa.repeat(name, len(rows))) for name, rows in tables
        )

    def record(self, complete: bool) -> Record:
        original, settings, study = self.job.original, self.job.settings, self.job.study
        entity = original.entity
        header = Header(
            version=__version__,
            command=study.command,
            complete=complete,
            device="mixed" if len(self._devices) > 1 else min(self._devices, default="cpu"),
            settings=study.recorded(settings),
            original=OriginalInfo(
                original.name, original.rows, len(entity.entities) if entity else None
            ),
            entity=entity.name if entity else None,
            within=original.subgroups.within if original.subgroups else None,
            paired=original.is_paired or None,
            ambiguity=original.ambiguity,
            columns=original.described.without_bins(),
            skipped=list(original.skipped),
            messages=[*original.messages, *sorted(self.messages)],
        )
        header.rules = self._rules
        blank = Fields.of(header).blank(header)
        scores, summaries, plots = self._finished(self.candidates, blank)
        holdout, of_holdout, holdout_plots = self._finished(self.holdout, blank)
        scores.by_candidate["rank"] = ranking.ranks(scores)
        header.generators = ranking.generators(scores, header.settings.confidence)
        if settings.detail:
            header.detail = detail_of(original, settings, holdout_plots, plots)
        record = Record(**vars(header), scores=scores, holdout=holdout or None)
        verdict.judge_record(record)
        mark_too_few_rows(record)
        study.conclude(record, settings, summaries, next(iter(of_holdout), None))
        return record

    def _finished(
        self, gathered: Gathered[Summary], blank: Scores
    ) -> tuple[Scores, list[Summary], list[PlotCounts]]:
        """Join the tables that have all their replicates, in the order given."""
        parts = [
            part
            for _, part in sorted(gathered.parts.items())
            if part.summary is None or part.replicates == self.job.settings.replicates
        ]
        scores = joined([blank, *map(self.job.study.scores_of, parts)])
        positions = np.concatenate([np.empty(0, np.int64), *(p.finished.positions for p in parts)])
        if (np.diff(positions) < 0).any():
            scores = scores.take(np.argsort(positions))
        plots = [plot for plot in gathered.plots if plot.name in scores.names]
        return scores, [part.summary for part in parts if part.summary], plots
