"""What an executor hands back, and what it tells on the way."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa

from samedist.code.samples import Unreadable
from samedist.core.arrays import Array
from samedist.count.plot_counts import PlotCounts
from samedist.results.scores import Scores


class Mergeable(Protocol):
    """What is kept of some replicates."""

    def merge(self, other: Self) -> None: ...


Summary = TypeVar("Summary", bound=Mergeable)


@dataclass(eq=False)
class Part(Generic[Summary]):
    """The scores of some candidates; or of one, with the summary of a range of its replicates."""

    positions: Array  # among all the run's candidates
    scores: Scores
    device: str
    messages: list[str] = field(default_factory=list)
    plots: list[PlotCounts] = field(default_factory=list)
    flagged: dict[str, dict[int, pa.Table]] = field(default_factory=dict)  # by family and candidate
    unlisted: set[str] = field(default_factory=set)  # candidates whose rows were not all flagged
    ignored: set[str] = field(default_factory=set)  # columns that only a candidate has
    summary: Summary | None = None
    replicates: int = 0

    @classmethod
    def unreadable(cls, failure: Unreadable, device: str) -> Self:
        fields = {"rows": np.array([np.nan]), "error": np.array([failure.error], object)}
        return cls(np.array([failure.position]), Scores([failure.name], fields, {}, {}), device)

    @property
    def is_readable(self) -> bool:
        return bool(self.scores.readable.all())


class Observer(Protocol):
    def advance(self, candidates: float) -> None: ...

    def search(self, rows: int) -> AbstractContextManager[Callable[[int], None]]: ...

    def save(self, replicates: pa.Table) -> None: ...
