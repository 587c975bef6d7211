"""The steps of a run, which are the same for tables and for databases."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from samedist.api.baselines import only_release, saved_baseline
from samedist.api.watching import Onlooker, Watcher
from samedist.core.errors import InputError, StorageError, listed, one_line
from samedist.core.files import check_outputs
from samedist.core.names import Names
from samedist.judge.gate import Gate
from samedist.judge.limits import column_limits
from samedist.options.settings import Request, Settings
from samedist.read.tables.fingerprints import file_hash
from samedist.results.column_list import ColumnInfo
from samedist.results.record import Baseline, PolicyInfo, Record
from samedist.run.cluster import connected
from samedist.run.collector import Collector
from samedist.run.gating import apply_gate
from samedist.run.studies.base import Study
from samedist.score.summary import column_metric, require_judged
from samedist.write.writers import TABLE_SUFFIXES, save_table


@dataclass(frozen=True)
class RunOutcome:
    record: Record  # a candidate that could not be read is in it, with its error
    inputs: list[Path]
    stopped_by: BaseException | None
    flagged: dict[str, pa.Table]  # by metric
    unlisted: set[str]  # the candidates whose rows could not all be flagged

    def finished(self) -> Self:
        """Return it, or raise what stopped the run."""
        if self.stopped_by:
            raise self.stopped_by
        return self


def require_judgeable(
    columns: Sequence[ColumnInfo], ambiguity: str | None, settings: Settings, request: Request
) -> None:
    """Refuse a ranking or a gate that could not be judged, before any candidate is read."""
    require_judged(column_metric(settings.rank_by), columns, "--rank-by")
    gate = Gate.requested(request)
    if ambiguity and (gate or request.no_worse_than is not None):
        raise InputError(ambiguity)
    if gate:
        column_limits(gate.limits, columns, settings.metrics)


@dataclass
class Run(ABC):
    settings: Settings
    request: Request
    onlooker: Onlooker
    study: Study[Any]
    collectors: dict[str, Collector[Any]]  # by the name of each of the original's tables

    @abstractmethod
    def inputs(self) -> list[Path]:
        """List what it reads, as far as that is known yet."""

    @abstractmethod
    def score_release(self) -> RunOutcome:
        """Score the data of `--no-worse-than` as the candidates will be."""

    @abstractmethod
    def collect(self, client: Any, watcher: Watcher) -> None:
        """Score the holdout and the candidates, on a cluster if there is a client."""

    @abstractmethod
    def flagged(self, metric: str) -> pa.Table: ...

    @abstractmethod
    def record(self, stopped: bool, notes: list[str]) -> Record: ...

    @abstractmethod
    def ignorable(self) -> list[str]:
        """List what `--ignore` may name, once every candidate has been read."""

    def outcome(self, label: str) -> RunOutcome:
        """Score and gate. Bad input raises; whatever else stops it is returned with its work."""
        request = self.request
        check_outputs(request.files, self.inputs(), TABLE_SUFFIXES)
        gate = Gate.requested(request, self._baseline())
        outcome = self.scored()
        record = outcome.record
        if request.policy:
            record.policy = PolicyInfo(request.policy.path.name, request.policy.sha256)
        if gate:
            apply_gate(gate, record)
        if not outcome.stopped_by and not record.names and (self.study.needs_candidates or gate):
            raise InputError("There is no candidate to score.")
        if not outcome.stopped_by and not record.errors:
            for name in self.settings.ignore:  # one that names nothing may be a misspelling
                Names(list(dict.fromkeys(self.ignorable()))).require(name, "--ignore", label)
        return outcome

    def _baseline(self) -> Baseline | None:
        if (earlier := self.request.no_worse_than) is None:
            return None
        if saved := saved_baseline(earlier):
            return saved
        return only_release(self.score_release().finished().record, file_hash(earlier))

    def scored(self) -> RunOutcome:
        """Make the record, with no gate, and save the flagged rows."""
        flagged: dict[str, pa.Table] = {}
        try:
            stopped_by = self._attempt()
            flagged = {metric: self.flagged(metric) for metric in sorted(self.study.listed)}
            for metric, path in self.request.listings.items():
                save_table(flagged[metric], path)
        except (StorageError, OSError) as error:
            stopped_by = error
        notes = []
        if isinstance(stopped_by, Exception):
            notes.append(f"The run stopped early: {one_line(stopped_by)}")
        unlisted = {name for collector in self.collectors.values() for name in collector.unlisted}
        if unlisted and "copied" in self.request.listings:
            notes.append(
                f"The copies in {listed(sorted(unlisted))} are too widespread to be listed in "
                "full, so dropping the listed rows would not make a table safe."
            )
        record = self.record(stopped_by is not None, notes)
        return RunOutcome(record, self.inputs(), stopped_by, flagged, unlisted)

    def _attempt(self) -> BaseException | None:
        """Collect, and return what stopped that, unless it was the input or the disk."""
        request = self.request
        watcher = Watcher(request.progress, self.onlooker.search)
        stopped_by = None
        with ExitStack() as stack:
            if request.save_replicates is not None:
                watcher.open(Path(request.save_replicates), stack)
            client = None
            if request.is_remote:
                client = stack.enter_context(connected(request.scheduler, request.client))
            try:
                self.collect(client, watcher)
            except (InputError, OSError):
                raise
            except (Exception, KeyboardInterrupt) as error:
                stopped_by = error  # caught in here, so that the saved replicates are kept
            self.onlooker.finishing()
            # An iterator has only now told all its files.
            check_outputs(request.files, self.inputs(), TABLE_SUFFIXES)
        return stopped_by
