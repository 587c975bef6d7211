"""Has an executor score a run's tables, and gathers their parts into one record."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any, Generic

import numpy as np
import pyarrow as pa

from samedist.code.holdout import Holdout
from samedist.core.errors import InputError
from samedist.core.version import __version__
from samedist.count.plot_counts import PlotCounts
from samedist.explain import rules
from samedist.explain.disclosure import hide_short_runs, round_real_counts
from samedist.explain.plots import choice
from samedist.explain.plots.detail import detail_of
from samedist.judge.judging import judge_record
from samedist.read.tables.sources import Source
from samedist.results.record import Header, OriginalInfo, Record, RuleInfo
from samedist.results.scores import Scores, joined
from samedist.run.job import Executor, Job
from samedist.run.parts import Observer, Part, Summary
from samedist.run.scoring import terms_of
from samedist.run.studies.base import Study
from samedist.score import catalogue
from samedist.score.fields import Fields
from samedist.score.rules.checking import BROKEN
from samedist.score.rules.family import rulebook

# The holdout's part stands before every candidate's.
_HOLDOUT = -1


class Collector(Generic[Summary]):
    """Parts may finish in any order, and a record can be made of those that have."""

    def __init__(self, job: Job[Summary]) -> None:
        self.job = job
        self.messages: set[str] = set()
        self._rules: list[RuleInfo] | None = None
        if BROKEN.name in job.settings.metrics:  # a bad --rule is refused before any candidate
            book = rulebook(job.original, job.settings)
            terms = terms_of(job.original, job.settings)
            self.messages.update(rules.notes(book, terms))
            self._rules = rules.described(book, terms)
        self.ignored: set[str] = set()  # the columns given to --ignore that only a candidate has
        self._devices: set[str] = set()
        self._parts: dict[int, Part[Summary]] = {}  # by first position
        self._plots: list[PlotCounts] = []  # of the candidates that may be plotted, by score

    def collect(
        self,
        execute: Executor,
        holdout: Source | None,
        candidates: Iterable[Source],
        observer: Observer,
    ) -> None:
        """Run the study's prelude, then score the holdout, and then the candidates."""

        def parts(job: Job[Any], sources: Iterable[Source]) -> Generator[Part[Any], None, None]:
            with closing(execute(job, sources, observer)) as finished:
                for part in finished:
                    self._note(part)
                    yield part

        def prelude(study: Study[Any]) -> Any:
            first, *rest = (
                p.summary for p in parts(replace(self.job, study=study), []) if p.summary
            )
            for summary in rest:
                first.merge(summary)
            return first

        job = self.job = replace(self.job, study=self.job.study.prepared(prelude))
        if holdout:
            study = replace(job.study, of_holdout=True, listed=frozenset())
            with closing(parts(replace(job, study=study), [holdout])) as finished:
                for part in finished:
                    if not part.is_readable:
                        raise InputError(part.scores.by_candidate["error"][0])
                    self._add(_HOLDOUT, part)
        if holdout and "copied" in job.settings.metrics:
            repeats_rows = self._parts[_HOLDOUT].scores.by_candidate.get("copied", [0])[0] > 0
            job = replace(
                job, holdout=Holdout.read(holdout, job.original, job.settings, repeats_rows)
            )
        with closing(parts(job, candidates)) as finished:
            for part in finished:
                if self._add(int(part.positions[0]), part):
                    self._offer(part.plots)
                part.plots = []

    def _note(self, part: Part[Any]) -> None:
        self.messages.update(part.messages)
        self._devices |= {part.device} - {""}
        self.ignored |= part.ignored
        part.messages = []

    def _add(self, position: int, part: Part[Summary]) -> bool:
        """Keep a part, or else merge its replicates into an earlier one's. Tell if it was kept."""
        earlier = self._parts.get(position)
        if earlier is None or not part.is_readable:
            self._parts[position] = part
            return True
        if earlier.summary and part.summary:
            earlier.summary.merge(part.summary)
            earlier.replicates += part.replicates
        return False

    def _offer(self, plots: list[PlotCounts]) -> None:
        """Keep the counts of only those candidates that may yet be plotted."""
        offered = self._plots + plots
        chosen = choice.plotted(
            np.array([plot.score for plot in offered]),
            [plot.name for plot in offered],
            choice.plotted_columns(self.job.original),
            self.job.settings.show,
            np.array([plot.distances for plot in offered]),
        )
        self._plots = [offered[i] for i in chosen]

    @property
    def candidates(self) -> list[Part[Summary]]:
        """The candidates' parts, in the order given."""
        return [part for position, part in sorted(self._parts.items()) if position != _HOLDOUT]

    @property
    def unlisted(self) -> set[str]:
        """The candidates whose copies are too widespread for all of them to be listed."""
        return {name for part in self.candidates for name in part.unlisted}

    def flagged(self, metric: str) -> pa.Table:
        """List the rows that a metric's family flagged, with the candidates in the order given."""
        listed = {-1: ("", catalogue.families([metric])[0].flag_schema.empty_table())}
        for part in self.candidates:
            for i, rows in part.flagged.get(metric, {}).items():
                listed[int(part.positions[i])] = part.scores.names[i], rows
        tables = (listed[position] for position in sorted(listed))
        return pa.concat_tables(
            rows.add_column(0, "candidate", pa.repeat(name, len(rows))) for name, rows in tables
        )

    def record(self, complete: bool) -> Record:
        """Judge the tables that have all their replicates, and make their plots."""
        settings = self.job.settings
        header = self._header(complete)
        blank = Fields.of(header).blank(header)
        candidates = list(filter(self._is_whole, self.candidates))
        holdout = self._parts.get(_HOLDOUT)
        holdout = holdout if holdout and self._is_whole(holdout) else None
        record = Record(
            **vars(header),
            scores=self._scores(candidates, blank),
            holdout=self._scores([holdout], blank) if holdout else None,
        )
        hide_short_runs(record)
        judge_record(record)
        summaries = [part.summary for part in candidates if part.summary]
        self.job.study.conclude(record, settings, summaries, holdout.summary if holdout else None)
        names = set(record.names) if self._plots else set()
        plots = [plot for plot in self._plots if plot.name in names]
        of_holdout = holdout.plots if holdout else []
        if settings.detail:
            record.detail = detail_of(self.job.original, settings, of_holdout, plots)
        round_real_counts(record, [plot.fewest_rows for plot in of_holdout + plots])
        return record

    def _is_whole(self, part: Part[Summary]) -> bool:
        return part.summary is None or part.replicates == self.job.settings.replicates

    def _scores(self, parts: list[Part[Summary]], blank: Scores) -> Scores:
        """Join some parts' scores, with the candidates in the order given."""
        scores = joined([blank, *map(self.job.study.scores_of, parts)])
        positions = np.concatenate([np.empty(0, np.int64), *(part.positions for part in parts)])
        return scores.take(np.argsort(positions)) if (np.diff(positions) < 0).any() else scores

    def _header(self, complete: bool) -> Header:
        original = self.job.original
        terms = terms_of(original, self.job.settings)
        units = None if original.units.are_rows else len(original.units)
        blocks = None if original.units.blocks is None else len(original.units.blocks)
        return Header(
            version=__version__,
            command=self.job.study.command,
            complete=complete,
            device="mixed" if len(self._devices) > 1 else min(self._devices, default="cpu"),
            settings=self.job.study.recorded(self.job.settings),
            options=self.job.settings.given or None,
            original=OriginalInfo(original.name, original.rows, units, blocks),
            entity=terms.entity,
            time=terms.time,
            derived=list(terms.derived) or None,
            count_unit=terms.count_unit,
            within=terms.within,
            paired=original.is_paired or None,
            ambiguity=original.ambiguity,
            columns=original.described.without_bins(),
            skipped=list(original.skipped),
            messages=[*original.messages, *sorted(self.messages)],
            rules=self._rules,
        )
