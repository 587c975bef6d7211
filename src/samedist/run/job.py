"""What an executor is asked to do, and the one that does it in this process."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, Protocol

from samedist.code.grids.blocks import Block
from samedist.code.holdout import Holdout
from samedist.code.original import Original
from samedist.code.samples import BackendAccess, Reader
from samedist.core.arrays import Array
from samedist.core.memory import Budget
from samedist.count import choose_backend
from samedist.count.base import Backend, with_columns
from samedist.count.workspace import Needs, Workspace
from samedist.options.settings import Settings
from samedist.read.tables.sources import Source
from samedist.run.batches import read_ahead
from samedist.run.parts import Observer, Part, Summary
from samedist.run.studies.base import Study
from samedist.score import catalogue

# The rest of the budget is left for the families.
COLUMN_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class Job(Generic[Summary]):
    original: Original
    settings: Settings
    study: Study[Summary]
    holdout: Holdout | None = None


class Executor(Protocol):
    def __call__(
        self, job: Job[Summary], sources: Iterable[Source], observer: Observer
    ) -> Generator[Part[Summary], None, None]: ...


def run_job(
    job: Job[Summary],
    sources: Iterable[Source],
    observer: Observer,
    replicates: range | None = None,
) -> Generator[Part[Summary], None, None]:
    """Run a job over some sources. Dask's workers run this same function."""
    settings = job.settings
    replicates = replicates or range(settings.replicates)
    on_host = Budget.on_host(settings.memory_limit)
    backend, messages = choose_backend(settings.device, settings.threads, on_host.ceiling)
    budgets = [on_host, backend.budget(settings.memory_limit)]
    if catalogue.families(settings.metrics):
        budgets = [replace(b, working=int(b.working * COLUMN_SHARE)) for b in budgets]
    workspace = Workspace(
        original=job.original,
        settings=settings,
        backend=backend,
        host=budgets[0],
        budget=budgets[1],
        listed=job.study.listed,
        holdout=job.holdout,
        searching=observer.search,
        scores_holdout=job.study.of_holdout,
    )
    reader = Reader(
        job.original,
        settings,
        workspace.host,
        matches_identifiers=Needs.IDENTIFIERS in catalogue.needs(settings.metrics),
        backend=BackendAccess(
            backend.name == "gpu", backend.to_host, partial(_with_columns, backend)
        ),
    )
    samples = read_ahead(reader, sources)
    parts = job.study.parts(workspace, samples, replicates, observer)
    with closing(backend), closing(samples), closing(parts):
        for part in parts:
            part.messages += messages
            if part.summary is None:
                observer.advance(len(part.scores) * len(replicates) / settings.replicates)
            yield part


def _with_columns(backend: Backend, block: Block, replacements: dict[int, Array]) -> Block:
    # One thread reads a candidate, and another scores it on a stream of its own.
    with backend.lasting():
        return with_columns(backend, block, replacements)
