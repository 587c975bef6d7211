"""One whole run on databases: each table in turn, and then one record."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from samedist.api.baselines import files_of, only_release, saved_baseline
from samedist.api.run import RunOutcome, checked_study, unlisted_note
from samedist.api.watching import NOBODY, Onlooker, Watcher
from samedist.code.joining import Joined
from samedist.code.linking import LinkedOriginal, LinkedSource, prepare_database, unchecked_tables
from samedist.core.checks import flag
from samedist.core.errors import InputError, StorageError, one_line
from samedist.core.files import check_outputs
from samedist.core.memory import Budget
from samedist.core.names import Names
from samedist.explain.wording import in_table
from samedist.judge.gate import Gate
from samedist.judge.limits import column_limits
from samedist.options.commands import NOT_FOR_DATABASES
from samedist.options.settings import Request, Settings
from samedist.read.related_tables import RelatedTables, candidate_databases
from samedist.read.schema import Schema
from samedist.read.tables.fingerprints import file_hash
from samedist.results.record import Header, OriginalInfo, PolicyInfo, Record
from samedist.run.cluster import Cluster, connected
from samedist.run.collector import Collector
from samedist.run.gating import apply_gate
from samedist.run.job import Executor, Job, run_job
from samedist.run.merging import merged, qualified
from samedist.run.studies.compare import Comparison
from samedist.score import catalogue
from samedist.score.summary import column_metric, require_judged
from samedist.write.writers import TABLE_SUFFIXES, save_table

# A database that is kept takes its size twice: as cells, and as numbers.
KEPT_SIZES = 2


def resolved(settings: Settings) -> Settings:
    """Spell out the metrics. A rule starts with its table, so it is checked with that."""
    return replace(catalogue.resolved(replace(settings, rule=())), rule=settings.rule)


def run_related(
    original: Any, given: Any, settings: Settings, request: Request, onlooker: Onlooker = NOBODY
) -> RunOutcome:
    """Run `related`. Bad input raises; whatever else stops it is returned, with what was done."""
    checked_study("related", settings, request)
    for name in NOT_FOR_DATABASES:
        if getattr(settings, name) or (request.policy and name in request.policy.options):
            raise InputError(f"{flag(name)} is for single tables, and related does not take it.")
    reference = _Reference.of(original, settings, request)
    real = files_of(original) + files_of(request.holdout)
    candidates = candidate_databases(given, list(reference.tables), real, settings)
    if not candidates:
        raise InputError("There is no candidate to score.")
    databases = filter(None, (reference.database, reference.holdout, *candidates))
    inputs = [file for database in databases for file in database.files]
    inputs += files_of(settings.metadata) + files_of(request.no_worse_than)
    check_outputs(request.files, inputs, TABLE_SUFFIXES)

    gate = Gate.requested(request)
    reference.check(gate, has_gate=bool(gate) or request.no_worse_than is not None)
    if (earlier := request.no_worse_than) is not None:
        if not (baseline := saved_baseline(earlier)):
            release = RelatedTables.of(earlier, "the last release", "The last release", settings)
            inputs += release.files
            where = Request(scheduler=request.scheduler, client=request.client)
            outcome = reference.score([release], where)
            if outcome.stopped_by:
                raise outcome.stopped_by
            baseline = only_release(outcome.record, file_hash(earlier))
        gate = Gate.requested(request, baseline)
    outcome = reference.score(candidates, request, onlooker)
    if request.policy:
        outcome.record.policy = PolicyInfo(request.policy.path.name, request.policy.sha256)
    if gate:
        apply_gate(gate, outcome.record)
    return replace(outcome, inputs=inputs)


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

    def check(self, gate: Gate | None, has_gate: bool) -> None:
        """Refuse a ranking or a gate that could not be judged, before any candidate is read."""
        settings = self.settings
        columns = [
            c for name, t in self.tables.items() for c in qualified(name, t.original.described)
        ]
        if len({column.name for column in columns}) < len(columns):
            raise InputError("Two columns would have one name, as TABLE.COLUMN. Rename one.")
        catalogue.require_ranking(settings.rank_by, settings.metrics)
        require_judged(column_metric(settings.rank_by), columns, "--rank-by")
        if has_gate and self.ambiguity:
            raise InputError(self.ambiguity)
        if gate:
            column_limits(gate.limits, columns, settings.metrics)

    def score(
        self, candidates: list[RelatedTables], request: Request, onlooker: Onlooker = NOBODY
    ) -> RunOutcome:
        study = Comparison(listed=frozenset(request.listings))
        collectors = {
            name: Collector(Job(table.original, table.settings, study))
            for name, table in self.tables.items()
        }
        stopped_by: BaseException | None = None
        flagged: dict[str, pa.Table] = {}
        try:
            self._collect(collectors, candidates, request, onlooker)
            onlooker.finishing()
            for metric, path in request.listings.items():
                flagged[metric] = _flagged(collectors, metric)
                save_table(flagged[metric], path)
        except (Exception, KeyboardInterrupt) as error:
            if isinstance(error, InputError) and not isinstance(error, StorageError):
                raise
            stopped_by = error
        notes = [*self.messages, *(note for database in candidates for note in database.messages)]
        if isinstance(stopped_by, Exception):
            notes.append(f"The run stopped early: {one_line(stopped_by)}")
        unlisted = {name for collector in collectors.values() for name in collector.unlisted}
        if unlisted and "copied" in request.listings:
            notes.append(unlisted_note(unlisted))
        records = {name: c.record(complete=not stopped_by) for name, c in collectors.items()}
        plans = {name: table.plan for name, table in self.tables.items()}
        record = merged(self._header(list(records.values()), notes), records, plans)
        scored = set(record.ranking)
        for database in (database for database in candidates if database.name in scored):
            for finding in unchecked_tables(database, list(self.tables), self.settings):
                record.scores.findings.setdefault(database.name, []).insert(0, finding)
        if not stopped_by and not record.errors:
            self._require_ignored(collectors, candidates)
        return RunOutcome(record, [], stopped_by, flagged, unlisted)

    def _collect(
        self,
        collectors: dict[str, Collector[Any]],
        candidates: list[RelatedTables],
        request: Request,
        onlooker: Onlooker,
    ) -> None:
        expected = {name: table.plan.own for name, table in self.tables.items()}
        settings = replace(self.settings, metadata=None)
        databases = [self.holdout, *candidates] if self.holdout else candidates
        room = Budget.on_host(settings.memory_limit).for_reading
        keeps = not request.is_remote and KEPT_SIZES * sum(own.size for own in databases) <= room
        opened = [Joined(database, settings, expected, False, keeps) for database in candidates]
        holdout = Joined(self.holdout, settings, expected, True, keeps) if self.holdout else None
        total = len(databases)
        watcher = Watcher(None, onlooker.search, total)
        if progress := request.progress:
            watcher.progress = lambda done, _: progress(done / len(collectors), total)
        with ExitStack() as stack:
            client = None
            if request.is_remote:
                client = stack.enter_context(connected(request.scheduler, request.client))
                Cluster(client).require_visible([file for own in databases for file in own.files])
            for name, collector in collectors.items():
                plan = self.tables[name].plan
                execute: Executor = Cluster(client).run_job if client else run_job
                sources = [LinkedSource.of(k, own, plan) for k, own in enumerate(opened, 1)]
                real = LinkedSource.of(0, holdout, plan) if holdout else None
                collector.collect(execute, real, sources, watcher)

    def _header(self, records: list[Record], notes: list[str]) -> Header:
        devices = {record.device for record in records}
        return Header(
            version=records[0].version,
            command="related",
            complete=records[0].complete,
            device="mixed" if len(devices) > 1 else min(devices),
            settings=Comparison().recorded(self.settings),
            options=self.settings.given or None,
            original=OriginalInfo(self.database.name, sum(r.original.rows for r in records)),
            ambiguity=self.ambiguity,
            columns=[],
            skipped=[],
            messages=notes,
        )

    def _require_ignored(
        self, collectors: dict[str, Collector[Any]], candidates: list[RelatedTables]
    ) -> None:
        """Refuse an `--ignore` that names nothing, as it may be a misspelling."""
        known = [name for database in (self.database, *candidates) for name in database.sources]
        for table, collector in collectors.items():
            columns = [*(skip.name for skip in collector.job.original.skipped), *collector.ignored]
            known += columns + [f"{table}.{column}" for column in columns]
        for name in self.settings.ignore:
            Names(list(dict.fromkeys(known))).require(name, "--ignore", self.database.label)


def _flagged(collectors: dict[str, Collector[Any]], metric: str) -> pa.Table:
    listed = ((name, collector.flagged(metric)) for name, collector in collectors.items())
    return pa.concat_tables(
        rows.add_column(1, "table", pa.repeat(name, len(rows))) for name, rows in listed
    )
