"""One whole run: from a prepared original and its candidates to a record."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from samedist.api.baselines import files_of, only_release, saved_baseline
from samedist.api.inputs import Inputs
from samedist.api.watching import NOBODY, FirstLook, Onlooker, Watcher, searches_long
from samedist.code.original import Original
from samedist.code.preparing import prepare_original
from samedist.code.within import refuse_grouping
from samedist.core.arrays import on_gpu
from samedist.core.errors import InputError, StorageError, listed, one_line
from samedist.core.files import check_outputs
from samedist.core.names import Names
from samedist.count import choose_backend, present_device, runs_on_gpu, sort_on_gpu
from samedist.judge.gate import Gate
from samedist.judge.limits import column_limits
from samedist.options.settings import Request, Settings, TableLike
from samedist.read.tables import paths
from samedist.read.tables.fingerprints import Fingerprint, file_hash
from samedist.read.tables.gpu_arrays import Intake
from samedist.read.tables.sources import Candidates, Source, real_source
from samedist.results.record import Baseline, Command, PolicyInfo, Record
from samedist.run.cluster import Cluster, connected
from samedist.run.collector import Collector
from samedist.run.gating import apply_gate
from samedist.run.job import Executor, Job, run_job
from samedist.run.studies.audit import NO_HOLDOUT, Audit
from samedist.run.studies.base import Study
from samedist.run.studies.bootstrap import Bootstrap
from samedist.run.studies.compare import Comparison
from samedist.run.studies.power import Power
from samedist.score import catalogue
from samedist.score.audit.columns import require_named
from samedist.score.summary import column_metric, require_judged
from samedist.write.writers import TABLE_SUFFIXES, save_table

_STUDIES: dict[Command, type[Study[Any]]] = {
    "related": Comparison,
    **{study.command: study for study in (Comparison, Bootstrap, Power, Audit)},
}


@dataclass(frozen=True)
class RunOutcome:
    record: Record  # a candidate that could not be read is in it, with its error
    inputs: list[Path]
    stopped_by: BaseException | None
    flagged: dict[str, pa.Table]  # by metric
    unlisted: set[str]  # the candidates whose rows could not all be flagged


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
    require_judged(column_metric(settings.rank_by), original.described, "--rank-by")
    gate = Gate.requested(request)
    if original.ambiguity and (gate or request.no_worse_than is not None):
        raise InputError(original.ambiguity)
    if gate:
        column_limits(gate.limits, original.described, settings.metrics)
    listed_inputs = None
    if command == "audit" and reference.holdout:
        require_named(original, settings)
        listed_inputs = Inputs(reference.fingerprint, reference.holdout)

    keep_on_gpu = not request.is_remote and runs_on_gpu(settings.device)
    has_large_integers = not original.is_paired and any(c.integers for c in original.columns)
    intake = Intake(present_device, keep_on_gpu, has_large_integers)
    if original.device_columns and not (
        keep_on_gpu and original.device_columns.device is present_device()
    ):
        original.leave_gpu()
    candidates = Candidates(given, original.flat, intake, reference.files)
    others = [*reference.files, *files_of(request.no_worse_than)]
    if paths.is_path(settings.metadata):
        others.append(paths.as_input(settings.metadata))
    check_outputs(request.files, [*others, *candidates.inputs], TABLE_SUFFIXES)
    if request.no_worse_than is not None:
        gate = Gate.requested(request, _baseline(command, reference, settings, request))
    watcher = Watcher(request.progress, onlooker.search)
    if candidates.count is not None and settings.group_by is None:
        watcher.total = candidates.count + bool(reference.holdout) + study.preludes
    collector = Collector(Job(original, settings, study))

    stopped_by: BaseException | None = None
    look: FirstLook | None = None
    flagged: dict[str, pa.Table] = {}
    try:
        with ExitStack() as stack:
            if request.save_replicates is not None:
                watcher.open(Path(request.save_replicates), stack)
            execute: Executor = run_job
            if request.is_remote:
                cluster = Cluster(stack.enter_context(connected(request.scheduler, request.client)))
                files = [*reference.files, *candidates.files]
                cluster.require_visible([path for path in files if path != original.path])
                execute = cluster.run_job
            try:
                if onlooker.first_look and searches_long(original.rows, settings, request):
                    look = _first_look(collector.job, execute, reference.holdout, candidates)
                    onlooker.first_look(look)
                sources = listed_inputs.watching(candidates) if listed_inputs else candidates
                collector.collect(execute, reference.holdout, sources, watcher)
            except (InputError, OSError):
                raise
            except (Exception, KeyboardInterrupt) as error:
                stopped_by = error  # caught in here, so that the saved replicates are kept
            onlooker.finishing()
            # An iterator has only now told all its files.
            check_outputs(request.files, [*others, *candidates.inputs], TABLE_SUFFIXES)
        flagged = {metric: collector.flagged(metric) for metric in sorted(study.listed)}
        for metric, path in request.listings.items():
            save_table(flagged[metric], path)
    except (StorageError, OSError) as error:
        stopped_by = error
    if isinstance(stopped_by, Exception):
        collector.messages.add(f"The run stopped early: {one_line(stopped_by)}")

    collector.messages.update(candidates.messages)
    if collector.unlisted and "copied" in request.listings:
        collector.messages.add(unlisted_note(collector.unlisted))
    record = collector.record(complete=stopped_by is None)
    if look and stopped_by:
        record.messages += look.lines
    if listed_inputs:
        listed_inputs.add_to(record, collector)
    if request.policy:
        record.policy = PolicyInfo(request.policy.path.name, request.policy.sha256)
    if gate:
        apply_gate(gate, record)
    if not stopped_by and not record.names and (study.needs_candidates or gate):
        raise InputError("There is no candidate to score.")
    if settings.ignore and not stopped_by and not record.errors:
        known = [*original.names, *(skip.name for skip in original.skipped), *collector.ignored]
        for name in settings.ignore:
            Names(list(dict.fromkeys(known))).require(name, "--ignore", original.name)
    return RunOutcome(
        record, [*others, *candidates.inputs], stopped_by, flagged, collector.unlisted
    )


def unlisted_note(names: set[str]) -> str:
    return (
        f"The copies in {listed(sorted(names))} are too widespread to be listed in full, so "
        "dropping the listed rows would not make a table safe."
    )


def _baseline(
    command: Command, reference: PreparedReference, settings: Settings, request: Request
) -> Baseline:
    """Open the earlier release, or else score its table as the candidates will be."""
    table = request.no_worse_than
    if saved := saved_baseline(table):
        return saved
    if reference.original.is_paired:
        raise InputError("paired takes a result of paired, or its JSON file, for no_worse_than.")
    unneeded = {metric.name for metric in catalogue.audited(settings.metrics) if not metric.flaw}
    metrics = tuple(name for name in settings.metrics if name not in unneeded)
    outcome = run(
        "audit" if command == "audit" else "compare",
        reference,
        table if paths.is_path(table) else {"the last release": table},
        replace(settings, metrics=metrics, rank_by="score", group_by=None, ignore=(), detail=False),
        Request(holdout=request.holdout, scheduler=request.scheduler, client=request.client),
    )
    if outcome.stopped_by:
        raise outcome.stopped_by
    return only_release(outcome.record, file_hash(table))


def _first_look(
    job: Job[Any], execute: Executor, holdout: Source | None, candidates: Candidates
) -> FirstLook:
    settings = replace(job.settings, copy_sample=Settings.copy_sample, detail=False)
    collector = Collector(Job(job.original, settings, Comparison()))
    collector.collect(execute, holdout, candidates, Watcher())
    return FirstLook(collector.record(complete=True), collector.unlisted)
