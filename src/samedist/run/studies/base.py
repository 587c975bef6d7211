"""What every study can do. Executors and the collector know no more of one than this."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import ClassVar, Generic, Protocol, Self, TypeAlias

from samedist.code.samples import Sample, Unreadable
from samedist.count.workspace import Workspace
from samedist.options.settings import Settings
from samedist.results.record import Command, Record, RunSettings
from samedist.results.scores import Scores
from samedist.run.parts import Observer, Part, Summary

Samples: TypeAlias = Iterable[Sample | Unreadable]


class Prelude(Protocol):
    def __call__(self, study: "Study[Summary]") -> Summary:
        """Run a study that reads no candidate, where the whole job runs."""


@dataclass(frozen=True)
class Study(ABC, Generic[Summary]):
    command: ClassVar[Command]
    resamples: ClassVar[bool] = True  # so a cluster may split one candidate's replicates
    reads_candidates: ClassVar[bool] = True
    needs_candidates: ClassVar[bool] = True
    has_intervals: ClassVar[bool] = False
    preludes: ClassVar[int] = 0

    saves_replicates: bool = False
    listed: frozenset[str] = frozenset()  # the metrics whose flagged rows are wanted
    of_holdout: bool = False

    def check(self, settings: Settings) -> None:
        """Refuse what it cannot do, before any table is read."""

    def prepared(self, prelude: Prelude) -> Self:
        return self

    @abstractmethod
    def parts(
        self, workspace: Workspace, samples: Samples, replicates: range, observer: Observer
    ) -> Generator[Part[Summary], None, None]: ...

    def recorded(self, settings: Settings) -> RunSettings:
        return RunSettings(
            alpha=settings.alpha,
            depth=settings.depth,
            rank_by=settings.rank_by,
            binning=settings.binning,
            metrics=settings.metrics,
            copy_sample=(settings.copy_sample or "all") if "copied" in settings.metrics else None,
            replicates=settings.replicates if self.resamples else None,
            seed=settings.seed if self.resamples else None,
            confidence=settings.confidence if self.has_intervals else None,
        ).with_tolerances(settings.tolerance, settings.risk_tolerance)

    def scores_of(self, part: Part[Summary]) -> Scores:
        """Return the scores of a part that has all its replicates."""
        return part.scores

    def conclude(
        self, record: Record, settings: Settings, summaries: list[Summary], holdout: Summary | None
    ) -> None:
        """Add what needs all candidates. There is a summary for each that could be read."""
