"""What families and studies work with, in one process."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from enum import Flag, auto
from typing import TypeAlias

from samedist.code.holdout import Holdout
from samedist.code.original import Original
from samedist.core.memory import Budget
from samedist.count.base import Backend
from samedist.options.settings import Settings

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
    scores_holdout: bool = False  # so the scored table is real too


class Needs(Flag):
    """What must be prepared for a family. The values themselves are always there."""

    NOTHING = 0
    CELLS = auto()  # each value's cell and level
    PAIRS = auto()  # those, and the distances of all pairs of columns
    ROWS = auto()  # cells and levels, and what tells rows apart
    IDENTIFIERS = auto()  # the matches of the columns that are skipped as such
    HOLDOUT = auto()  # its values, so only an audit runs the family
