"""Tables on the host, as the libraries that fit models take them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from samedist.code.units import Units
from samedist.core.arrays import Array, spans
from samedist.core.hashing import mixed
from samedist.core.noise import round_to_float32
from samedist.count.workspace import Workspace
from samedist.score.audit.sampling import evenly, in_order
from samedist.score.family import Batch

# A longer table is sampled, by whole people.
MOST_ROWS = 50_000
MOST_CELLS = 5_000_000


@dataclass(frozen=True)
class Frame:
    """Some of a table's rows, in an order that their own does not change."""

    values: Array  # [row, column]
    people: Array
    hashes: Array

    def __len__(self) -> int:
        return len(self.people)

    def where(self, is_kept: Array) -> "Frame":
        return Frame(self.values[is_kept], self.people[is_kept], self.hashes[is_kept])


class RealFrames(NamedTuple):
    original: Frame
    holdout: Frame


def real_frames(workspace: Workspace) -> RealFrames:
    """Return both real tables, which are read once."""
    original = workspace.original
    holdout = workspace.holdout
    assert holdout
    columns = range(len(original.columns))

    def read() -> RealFrames:
        return RealFrames(
            _frame(lambda: map(original.in_row_order, columns), original.units),
            _frame(lambda: (holdout.values[j] for j in columns), holdout.units),
        )

    return holdout.cache.get("frames", read)


def candidate_frames(batch: Batch) -> Iterator[Frame]:
    for single in batch.singles():
        yield _frame(partial(_columns, single), single.samples[0].units)


def _columns(single: Batch) -> Iterator[Array]:
    for span in spans(range(len(single.workspace.original.columns)), single.width):
        yield from next(single.on_host(span)).T


def _frame(columns: Callable[[], Iterator[Array]], units: Units) -> Frame:
    """Go through the columns twice: to hash the rows, and to keep those that are chosen."""
    units = units.independent
    hashes = np.zeros(units.rows, np.uint64)
    width = 0
    for width, values in enumerate(columns(), 1):
        keys = np.nan_to_num(round_to_float32(values), nan=np.pi).astype(np.float64) + 0.0
        hashes += mixed(keys.view(np.uint64), np.array([width]))
    ordered, people = in_order(hashes, units.of_row)
    share = min(MOST_ROWS, MOST_CELLS // width) / units.rows
    is_kept = np.isin(people, evenly(len(units), max(1, int(share * len(units)))))
    kept = ordered[is_kept]
    values = np.array([values[kept] for values in columns()], np.float64).T
    return Frame(values, np.unique(people[is_kept], return_inverse=True)[1], hashes[kept])
