"""One whole run on databases: each table in turn, and then one record."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from samedist.api.run import checked_study
from samedist.api.steps import Run, RunOutcome, require_judgeable
from samedist.api.watching import NOBODY, Onlooker, Watcher
from samedist.code.joining import Joined
from samedist.code.linking import LinkedOriginal, LinkedSource, prepare_database, unchecked_tables
from samedist.core.checks import flag
from samedist.core.errors import InputError
from samedist.core.memory import Budget
from samedist.explain.wording import in_table
from samedist.options.commands import NOT_FOR_DATABASES
from samedist.options.settings import Request, Settings
from samedist.read.related_tables import RelatedTables, candidate_databases
from samedist.read.schema import Schema
from samedist.read.tables import paths
from samedist.results.record import Header, OriginalInfo, Record
from samedist.run.cluster import Cluster
from samedist.run.collector import Collector
from samedist.run.job import Executor, Job, run_job
from samedist.run.merging import merged, qualified
from samedist.run.studies.compare import Comparison
from samedist.score import catalogue

# A database that is kept takes its size twice: as cells, and as numbers.
KEPT_SIZES = 2


def run_related(
    original: Any, given: Any, settings: Settings, request: Request, onlooker: Onlooker = NOBODY
) -> RunOutcome:
    """Run `related`. Bad input raises; whatever else stops it is returned, with what was done."""
    checked_study("related", settings, request)
    for name in NOT_FOR_DATABASES:
        if getattr(settings, name) or (request.policy and name in request.policy.options):
            raise InputError(f"{flag(name)} is for single tables, and related does not take it.")
    reference = _Reference.of(original, settings, request)
    real = paths.inputs_among(original, request.holdout)
    candidates = candidate_databases(given, list(reference.tables), real, settings)
    if not candidates:
        raise InputError("There is no candidate to score.")
    reference.check(request)
    steps = _DatabaseRun.of(reference, candidates, request, onlooker)
    return steps.outcome(reference.database.label)


@dataclass(frozen=True)
class _Reference:
    """The real databases that candidates are held against."""

    database: RelatedTables
    holdout: RelatedTables | None
    tables: dict[str, LinkedOriginal]
    settings: Settings
    messages: list[str]

    @classmethod
    def of(cls, original: Any, settings: Settings, request: Request) -> "_Reference":
        database = RelatedTables.of(original, "original", "The original", settings)
        holdout = None
        if request.holdout is not None:
            holdout = RelatedTables.of(request.holdout, "holdout", "The holdout", settings)
        schema = Schema.of(database, request.link, settings)
        tables = prepare_database(database, schema, replace(settings, rank_by="score"))
        for name, table in tables.items():
            own = catalogue.for_original(catalogue.resolved(table.settings), table.original)
            tables[name] = table._replace(settings=own)
        used = {metric for table in tables.values() for metric in table.settings.metrics}
        settings = replace(settings, metrics=tuple(m for m in settings.metrics if m in used))
        return cls(database, holdout, tables, settings, schema.messages)

    @property
    def ambiguity(self) -> str | None:
        doubts = ((name, table.original.ambiguity) for name, table in self.tables.items())
        told = [in_table(name, doubt) for name, doubt in doubts if doubt]
        several = "To name a column in each of several tables, write TABLE.COLUMN,TABLE.COLUMN."
        return " ".join([*told, several] if len(told) > 1 else told) or None

    def check(self, request: Request) -> None:
        """Refuse a ranking or a gate that could not be judged, before any candidate is read."""
        settings = self.settings
        columns = [
            c for name, t in self.tables.items() for c in qualified(name, t.original.described)
        ]
        if len({column.name for column in columns}) < len(columns):
            raise InputError("Two columns would have one name, as TABLE.COLUMN. Rename one.")
        catalogue.require_ranking(settings.rank_by, settings.metrics)
        require_judgeable(columns, self.ambiguity, settings, request)


@dataclass
class _DatabaseRun(Run):
    reference: _Reference
    candidates: list[RelatedTables]
    release_files: list[Path] = field(default_factory=list)

    @classmethod
    def of(
        cls, reference: _Reference, given: list[RelatedTables], request: Request, onlooker: Onlooker
    ) -> "_DatabaseRun":
        study = Comparison(listed=frozenset(request.listings))
        collectors = {
            name: Collector(Job(table.original, table.settings, study))
            for name, table in reference.tables.items()
        }
        return cls(reference.settings, request, onlooker, study, collectors, reference, given)

    def inputs(self) -> list[Path]:
        databases = filter(
            None, (self.reference.database, self.reference.holdout, *self.candidates)
        )
        others = paths.inputs_among(self.settings.metadata, self.request.no_worse_than)
        return [file for own in databases for file in own.files] + others + self.release_files

    def score_release(self) -> RunOutcome:
        earlier = self.request.no_worse_than
        release = RelatedTables.of(earlier, "the last release", "The last release", self.settings)
        self.release_files = release.files
        where = Request(scheduler=self.request.scheduler, client=self.request.client)
        return self.of(self.reference, [release], where, NOBODY).scored()

    def collect(self, client: Any, watcher: Watcher) -> None:
        tables = self.reference.tables
        held = self.reference.holdout
        expected = {name: table.plan.own for name, table in tables.items()}
        settings = replace(self.settings, metadata=None)
        databases = [held, *self.candidates] if held else self.candidates
        room = Budget.on_host(settings.memory_limit).for_reading
        keeps = not client and KEPT_SIZES * sum(own.size for own in databases) <= room
        opened = [Joined(own, settings, expected, False, keeps) for own in self.candidates]
        holdout = Joined(held, settings, expected, True, keeps) if held else None
        if progress := watcher.progress:
            watcher.progress = lambda done, _: progress(done / len(tables), len(databases))
        if client:
            Cluster(client).require_visible([file for own in databases for file in own.files])
        for name, collector in self.collectors.items():
            plan = tables[name].plan
            execute: Executor = Cluster(client).run_job if client else run_job
            sources = [LinkedSource.of(k, own, plan) for k, own in enumerate(opened, 1)]
            real = LinkedSource.of(0, holdout, plan) if holdout else None
            collector.collect(execute, real, sources, watcher)

    def flagged(self, metric: str) -> pa.Table:
        listed = ((name, collector.flagged(metric)) for name, collector in self.collectors.items())
        return pa.concat_tables(
            rows.add_column(1, "table", pa.repeat(name, len(rows))) for name, rows in listed
        )

    def record(self, stopped: bool, notes: list[str]) -> Record:
        tables = self.reference.tables
        of_candidates = [note for database in self.candidates for note in database.messages]
        records = {name: c.record(complete=not stopped) for name, c in self.collectors.items()}
        header = self._header(list(records.values()), of_candidates + notes)
        record = merged(header, records, {name: table.plan for name, table in tables.items()})
        scored = set(record.ranking)
        for database in (database for database in self.candidates if database.name in scored):
            for finding in unchecked_tables(database, list(tables), self.settings):
                record.scores.findings.setdefault(database.name, []).insert(0, finding)
        return record

    def _header(self, records: list[Record], notes: list[str]) -> Header:
        reference = self.reference
        devices = {record.device for record in records}
        return Header(
            version=records[0].version,
            command="related",
            complete=records[0].complete,
            device="mixed" if len(devices) > 1 else min(devices),
            settings=self.study.recorded(self.settings),
            options=self.settings.given or None,
            original=OriginalInfo(reference.database.name, sum(r.original.rows for r in records)),
            ambiguity=reference.ambiguity,
            columns=[],
            skipped=[],
            messages=reference.messages + notes,
        )

    def ignorable(self) -> list[str]:
        known = [
            name for own in (self.reference.database, *self.candidates) for name in own.sources
        ]
        for table, collector in self.collectors.items():
            columns = [*(skip.name for skip in collector.job.original.skipped), *collector.ignored]
            known += columns + [f"{table}.{column}" for column in columns]
        return known
