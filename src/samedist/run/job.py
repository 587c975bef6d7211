"""What an executor is asked to do."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import Generic, Protocol

from samedist.code.holdout import Holdout
from samedist.code.original import Original
from samedist.options.settings import Settings
from samedist.read.tables.sources import Source
from samedist.run.studies.base import Study
from samedist.run.task_results import Observer, Part, Summary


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
