"""What families and studies work with, in one process."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TypeAlias

from samedist.backends.base import Backend
from samedist.core.memory import Budget
from samedist.model.settings import Settings
from samedist.reading.holdout import Holdout
from samedist.reading.original import Original

# Begins a search of so many rows, and gives a function to tell of each further count that is done.
Searching: TypeAlias = Callable[[int], AbstractContextManager[Callable[[int], None]]]


def unwatched(rows: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda _: None)


@dataclass(frozen=True)
class Workspace:
    original: Original
    settings: Settings
    backend: Backend
    host: Budget
    budget: Budget  # where the backend computes
    listed: frozenset[str]  # the metrics whose flagged rows are wanted
    holdout: Holdout | None = None  # while the candidates are scored, and not the holdout itself
    searching: Searching = unwatched
