"""Runs a job over sources in this process. Dask workers run this same function."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace

from samedist.code.samples import Reader
from samedist.core.memory import Budget
from samedist.count import choose_backend
from samedist.count.workspace import Needs, Workspace
from samedist.read.tables.sources import Source
from samedist.run.batches import read_ahead
from samedist.run.job import Job
from samedist.run.task_results import Observer, Part, Summary
from samedist.score import catalogue

# The rest of the budget is left for the families.
COLUMN_SHARE = 0.8


def run_job(
    job: Job[Summary],
    sources: Iterable[Source],
    observer: Observer,
    replicates: range | None = None,
) -> Generator[Part[Summary], None, None]:
    settings, replicates = job.settings, replicates or range(job.settings.replicates)
    on_host = Budget.on_host(settings.memory_limit)
    backend, messages = choose_backend(settings.device, settings.threads, on_host.ceiling)
    budgets = [on_host, backend.budget(settings.memory_limit)]
    if catalogue.families(settings.metrics):
        budgets = [replace(b, working=int(b.working * COLUMN_SHARE)) for b in budgets]
    workspace = Workspace(
        job.original,
        settings,
        backend,
        budgets[0],
        budgets[1],
        job.study.listed,
        job.holdout,
        observer.search,
    )
    with_identifiers = Needs.IDENTIFIERS in catalogue.needs(settings.metrics)
    reader = Reader(job.original, settings, workspace.host, backend.to_host, with_identifiers)
    samples = read_ahead(reader, sources)
    parts = job.study.parts(workspace, samples, replicates, observer)
    with closing(backend), closing(samples), closing(parts):
        for part in parts:
            part.finished.messages += messages
            if part.summary is None:
                observer.advance(len(part.finished.scores) * len(replicates) / settings.replicates)
            yield part
