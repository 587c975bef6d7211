"""One whole run on tables: from a prepared original and its candidates to a record."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from samedist.api.inputs import Inputs
from samedist.api.steps import Run, RunOutcome, require_judgeable
from samedist.api.watching import NOBODY, FirstLook, Onlooker, Watcher, searches_long
from samedist.code.original import Original
from samedist.code.preparing import prepare_original
from samedist.code.within import refuse_grouping
from samedist.core.arrays import on_gpu
from samedist.core.errors import InputError
from samedist.core.files import check_outputs
from samedist.count import choose_backend, present_device, runs_on_gpu, sort_on_gpu
from samedist.judge.gate import Gate
from samedist.options.settings import Request, Settings, TableLike
from samedist.read.tables import paths
from samedist.read.tables.fingerprints import Fingerprint
from samedist.read.tables.gpu_arrays import Intake
from samedist.read.tables.sources import Candidates, Source, real_source
from samedist.results.record import Command, Record
from samedist.run.cluster import Cluster
from samedist.run.collector import Collector
from samedist.run.job import Executor, Job, run_job
from samedist.run.studies.audit import NO_HOLDOUT, Audit
from samedist.run.studies.base import Study
from samedist.run.studies.bootstrap import Bootstrap
from samedist.run.studies.compare import Comparison
from samedist.run.studies.power import Power
from samedist.score import catalogue
from samedist.score.audit.columns import require_named
from samedist.write.writers import TABLE_SUFFIXES

_STUDIES: dict[Command, type[Study[Any]]] = {
    "related": Comparison,
    **{study.command: study for study in (Comparison, Bootstrap, Power, Audit)},
}


@dataclass(frozen=True)
class PreparedReference:
    """The real data that candidates are held against."""

    original: Original
    holdout: Source | None
    fingerprint: Fingerprint = field(default_factory=Fingerprint)  # of the original

    @classmethod
    def of(cls, original: TableLike, settings: Settings, request: Request) -> "PreparedReference":
        stays = on_gpu(original) and not request.is_remote and runs_on_gpu(settings.device)
        source = real_source(original, "original", intake := Intake(present_device, stays))
        fingerprint = Fingerprint.of(source)
        prepared = prepare_original(source, settings, intake, sort_on_gpu)
        return cls(prepared, None, fingerprint).with_holdout(request.holdout)

    def with_holdout(self, table: TableLike) -> "PreparedReference":
        if table is None:
            return replace(self, holdout=None)
        # It comes to the host, as it may be scored on any device.
        return replace(self, holdout=real_source(table, "holdout", Intake(present_device, False)))

    @property
    def files(self) -> list[Path]:
        given = (self.holdout and self.holdout.content, self.original.path)
        return [path for path in given if isinstance(path, Path)]


def checked_study(
    command: Command, settings: Settings, request: Request, lists_all: bool = False
) -> Study[Any]:
    """Validate the options and return the command's study. Raises InputError."""
    Gate.requested(request)
    names = (
        [f.name for f in catalogue.families(settings.metrics)] if lists_all else request.listings
    )
    study = _STUDIES[command](request.save_replicates is not None, frozenset(names))
    if command == "audit" and request.holdout is None:
        raise InputError(NO_HOLDOUT)
    study.check(settings)
    if request.save_replicates is not None:
        check_outputs([Path(request.save_replicates)], [], (".parquet",))
    for metric, path in request.listings.items():
        catalogue.require_computed(metric, settings.metrics, f"Listing rows in {path}")
        check_outputs([path], [], TABLE_SUFFIXES)
    if settings.device == "gpu" and not request.is_remote:
        choose_backend("gpu", 1)
    return study


def run(
    command: Command,
    reference: PreparedReference,
    given: Any,
    settings: Settings,
    request: Request,
    lists_all: bool = False,
    onlooker: Onlooker = NOBODY,
) -> RunOutcome:
    """Run a command. Bad input raises; whatever else stops it is returned, with what was done."""
    original = reference.original
    settings = catalogue.for_original(settings, original)
    study = checked_study(command, settings, request, lists_all)
    refuse_grouping(original, settings, offers_within=command != "power")
    require_judgeable(original.described, original.ambiguity, settings, request)
    audited = None
    if command == "audit" and reference.holdout:
        require_named(original, settings)
        audited = Inputs(reference.fingerprint, reference.holdout)

    keep_on_gpu = not request.is_remote and runs_on_gpu(settings.device)
    has_large_integers = not original.is_paired and any(c.integers for c in original.columns)
    intake = Intake(present_device, keep_on_gpu, has_large_integers)
    if original.device_columns and not (
        keep_on_gpu and original.device_columns.device is present_device()
    ):
        original.leave_gpu()
    candidates = Candidates(given, original.flat, intake, reference.files)
    collectors = {original.name: Collector(Job(original, settings, study))}
    steps = _TableRun(
        settings, request, onlooker, study, collectors, reference, candidates, audited
    )
    return steps.outcome(original.name)


@dataclass
class _TableRun(Run):
    reference: PreparedReference
    candidates: Candidates
    audited: Inputs | None
    look: FirstLook | None = None

    @property
    def collector(self) -> Collector[Any]:
        return self.collectors[self.reference.original.name]

    def inputs(self) -> list[Path]:
        others = paths.inputs_among(self.request.no_worse_than, self.settings.metadata)
        return [*self.reference.files, *others, *self.candidates.inputs]

    def score_release(self) -> RunOutcome:
        if self.reference.original.is_paired:
            raise InputError(
                "paired takes a result of paired, or its JSON file, for no_worse_than."
            )
        settings = self.settings
        request = self.request
        table = request.no_worse_than
        unneeded = {m.name for m in catalogue.audited(settings.metrics) if not m.flaw}
        kept = tuple(name for name in settings.metrics if name not in unneeded)
        return run(
            "audit" if self.study.command == "audit" else "compare",
            self.reference,
            table if paths.is_path(table) else {"the last release": table},
            replace(
                settings, metrics=kept, rank_by="score", group_by=None, ignore=(), detail=False
            ),
            Request(holdout=request.holdout, scheduler=request.scheduler, client=request.client),
        )

    def collect(self, client: Any, watcher: Watcher) -> None:
        original = self.reference.original
        holdout = self.reference.holdout
        candidates = self.candidates
        if candidates.count is not None and self.settings.group_by is None:
            watcher.total = candidates.count + bool(holdout) + self.study.preludes
        execute: Executor = run_job
        if client:
            cluster = Cluster(client)
            files = [*self.reference.files, *candidates.files]
            cluster.require_visible([path for path in files if path != original.path])
            execute = cluster.run_job
        if self.onlooker.first_look and searches_long(original.rows, self.settings, self.request):
            settings = replace(self.settings, copy_sample=Settings.copy_sample, detail=False)
            first = Collector(Job(original, settings, Comparison()))
            first.collect(execute, holdout, candidates, Watcher())
            self.look = FirstLook(first.record(complete=True), first.unlisted)
            self.onlooker.first_look(self.look)
        sources = self.audited.watching(candidates) if self.audited else candidates
        self.collector.collect(execute, holdout, sources, watcher)

    def flagged(self, metric: str) -> pa.Table:
        return self.collector.flagged(metric)

    def record(self, stopped: bool, notes: list[str]) -> Record:
        self.collector.messages.update(notes, self.candidates.messages)
        record = self.collector.record(complete=not stopped)
        if self.look and stopped:
            record.messages += self.look.lines
        if self.audited:
            self.audited.add_to(record, self.collector)
        return record

    def ignorable(self) -> list[str]:
        original = self.reference.original
        return [*original.names, *(skip.name for skip in original.skipped), *self.collector.ignored]
