"""Runs a job on a Dask cluster: `run_job` on workers, over groups of sources."""

import os
import pickle
import time
import warnings
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from samedist.code.samples import Unreadable
from samedist.core.arrays import ceil_div, spans
from samedist.core.errors import InputError
from samedist.core.version import __version__
from samedist.count.base import REPLICATE_GROUP
from samedist.count.workspace import unwatched
from samedist.read.table import Stack
from samedist.read.tables.sources import Source
from samedist.run.job import Job, run_job
from samedist.run.parts import Observer, Part, Summary

CONNECT_SECONDS = 5
WORKER_WAIT_SECONDS = 15
TASK_BYTES = 64 << 20
TASK_SOURCES = 32
# Saved replicates travel back with a task's result, so such a task covers this many at most.
SAVED_CELLS = 1 << 19


class WorkersGoneError(Exception):
    """The scheduler or every worker went away while the job ran."""


@contextmanager
def connected(scheduler: str | None, client: Any) -> Iterator[Any]:
    """Yield the user's client, which stays open, or a new one for the address."""
    if client is not None:
        if scheduler is not None or not hasattr(client, "submit"):
            raise InputError("Give either a scheduler's address, or a distributed.Client.")
        yield client
        return
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise InputError('--scheduler needs Dask. Run: pip install "distributed"') from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    try:
        yield client
    finally:
        client.close(timeout=CONNECT_SECONDS)


@dataclass
class Cluster:
    client: Any
    _prepared: Any = None

    def run_job(
        self, job: Job[Summary], sources: Iterable[Source], observer: Observer
    ) -> Generator[Part[Summary], None, None]:
        try:
            yield from self._run_tasks(job, sources, observer)
        except Exception as error:  # a closed client raises a bare Exception
            if isinstance(error, CancelledError) or self.client.status != "running":
                raise WorkersGoneError(
                    "the Dask scheduler has gone, or cancelled the job"
                ) from error
            raise

    def _run_tasks(
        self, job: Job[Summary], sources: Iterable[Source], observer: Observer
    ) -> Generator[Part[Summary], None, None]:
        from distributed import KilledWorker, wait

        slots = self._slots()
        if not slots:
            raise InputError(f"The Dask scheduler has had no worker for {WORKER_WAIT_SECONDS} s.")
        if self._prepared is None:
            self._require_samedist()
            # As a task's result, it is fetched once by each worker, and rebuilt if its holders die.
            self._prepared = self._submit(_unpack, pickle.dumps(job.original, protocol=5))
        holdout = job.holdout and self._submit(_unpack, pickle.dumps(job.holdout, protocol=5))
        tasks = self._tasks(job, sources, slots)
        running = dict[Any, list[Source]]()
        try:
            while True:
                for group, replicates in islice(tasks, 2 * slots - len(running)):
                    task = _Task(job, group, replicates)
                    running[self._submit(_run_task, self._prepared, task, holdout)] = group
                if not running:
                    return
                with suppress(TimeoutError), self.client.as_current():
                    wait(list(running), timeout=2, return_when="FIRST_COMPLETED")
                done = [future for future in running if future.done()]
                if not done and not self._slots():
                    raise WorkersGoneError("every Dask worker has gone")
                for future in done:
                    group = running.pop(future)
                    try:
                        parts, recording = future.result()
                    except KilledWorker:
                        yield from _killed_workers(job, group)
                        continue
                    recording.replay(observer)
                    yield from parts
        finally:
            for future in running:
                future.release()

    def require_visible(self, files: list[Path]) -> None:
        """Fail before any work if a worker cannot see a file that this machine can."""
        here = [os.path.abspath(file) for file in files if file.exists()]
        if here and self._slots():
            for worker, unseen in self.client.run(_unseen, here, on_error="ignore").items():
                if unseen:
                    raise InputError(_cannot_see(worker, unseen[0]))

    def _require_samedist(self) -> None:
        """Check the versions, as a job that cannot be unpickled fails with no error of its own."""

        def installed() -> str | None:  # local, so it travels by value and needs no samedist
            try:
                from samedist.core.version import __version__ as version
            except ImportError:
                return None
            return version

        found = {"the scheduler": self.client.run_on_scheduler(installed)}
        found |= self.client.run(installed, on_error="ignore")
        for place, version in found.items():
            if version != __version__:
                raise InputError(
                    f"The Dask scheduler and every worker need samedist {__version__} installed, "
                    f"but {place} has {version or 'none'}."
                )

    def _slots(self) -> int:
        deadline = time.monotonic() + WORKER_WAIT_SECONDS
        while True:
            try:
                slots = sum(self.client.nthreads().values())
            except (OSError, AttributeError, RuntimeError):  # Dask drops its link when it closes
                raise WorkersGoneError("the Dask scheduler has gone") from None
            if slots or time.monotonic() > deadline:
                return slots
            time.sleep(0.2)

    def _submit(self, function: Any, *arguments: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(function, *arguments, pure=False)

    def _tasks(
        self, job: Job[Any], sources: Iterable[Source], slots: int
    ) -> Iterator[tuple[list[Source], range]]:
        everything = range(job.settings.replicates)
        pieces = (piece for source in sources for piece in _pieces(source, job, slots))
        if not job.study.resamples:
            yield from ((group, everything) for group in _grouped(pieces, slots))
            return
        first = list(islice(pieces, slots))
        step = ceil_div(len(everything), ceil_div(slots, max(1, len(first))))
        if job.study.saves_replicates:
            step = min(step, SAVED_CELLS // len(job.original.columns))
        ranges = spans(everything, max(step, REPLICATE_GROUP))
        groups = ([piece] for piece in chain(first, pieces)) if job.study.reads_candidates else [[]]
        yield from ((group, replicates) for group in groups for replicates in ranges)


def _pieces(source: Source, job: Job[Any], slots: int) -> Iterator[Source]:
    content = source.content
    if isinstance(content, Path):
        yield replace(source, content=Path(os.path.abspath(content)))
    elif isinstance(content, Stack) and content.many and len(content.values):
        count = len(content.values)
        most = 1 if job.study.resamples else max(1, TASK_BYTES * count // max(1, source.size))
        for some in spans(range(count), min(most, ceil_div(count, slots))):
            values = content.values[some.start : some.stop]
            yield replace(source, content=replace(content, values=values, first=some.start))
    elif hasattr(content, "read_all"):  # a stream of record batches cannot be pickled
        yield replace(source, content=content.read_all())
    else:
        yield source


def _grouped(sources: Iterable[Source], slots: int) -> Iterator[list[Source]]:
    """Group the sources. The first groups are small, so that a short run reaches every worker."""
    group = list[Source]()
    size = 0
    made = 0
    for source in sources:
        group.append(source)
        size += source.size
        if size >= TASK_BYTES or len(group) >= min(TASK_SOURCES, 1 + made // slots):
            yield group
            group = []
            size = 0
            made += 1
    if group:
        yield group


def _killed_workers(job: Job[Summary], group: list[Source]) -> Iterator[Part[Summary]]:
    problem = "Several workers died on this task. Give them more memory, or lower --memory-limit."
    if not group or any(isinstance(source.content, Stack) for source in group):
        raise WorkersGoneError(problem)
    for source in group:
        yield Part.unreadable(Unreadable(source.name, source.position(), problem), "")


def _cannot_see(worker: str, file: object) -> str:
    return f"The worker at {worker} cannot see {file}. Workers read files at the same path as here."


class _Task:
    """A worker's share of a job. It is no dataclass or list, in which Dask would look for keys."""

    def __init__(self, job: Job[Any], sources: list[Source], replicates: range) -> None:
        # A worker runs as many tasks at once as it has threads.
        self.settings = replace(job.settings, jobs=job.settings.jobs or 1, metadata=None)
        self.study = job.study
        self.sources = sources
        self.replicates = replicates
        # Noted here, so that a worker can tell a file it cannot see from one that is not there.
        paths = (source.content for source in sources if isinstance(source.content, Path))
        self.files = [str(path) for path in paths if path.exists()]


@dataclass
class _Recording:
    candidates: float = 0
    tables: list[pa.Table] = field(default_factory=list)

    def advance(self, candidates: float) -> None:
        self.candidates += candidates

    search = staticmethod(unwatched)

    def save(self, replicates: pa.Table) -> None:
        self.tables.append(replicates)

    def replay(self, observer: Observer) -> None:
        observer.advance(self.candidates)
        for table in self.tables:
            observer.save(table)


def _unpack(payload: bytes) -> Any:
    """Unpickle, under a name that tells this task's key from those of a user's own."""
    return pickle.loads(payload)


def _unseen(files: list[str]) -> list[str]:
    return list(islice((file for file in files if not os.path.exists(file)), 1))


def _run_task(original: Any, task: _Task, holdout: Any) -> tuple[list[Part[Any]], _Recording]:
    from distributed import get_worker

    for file in _unseen(task.files):
        raise InputError(_cannot_see(get_worker().address, file))
    job = Job(original, task.settings, task.study, holdout)
    recording = _Recording()
    return list(run_job(job, task.sources, recording, task.replicates)), recording
