"""Walks over columns and replicates in chunks, so that memory does not grow with either."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TypeVar

from samedist.core.arrays import ceil_div, spans
from samedist.core.concurrency import ordered_map
from samedist.core.errors import InputError
from samedist.core.memory import Budget, out_of_memory
from samedist.count.base import REPLICATE_GROUP, Backend

Found = TypeVar("Found")
# Sorts some columns once, and returns the function that computes a chunk of their replicates.
# It is asked for whole groups, so the last chunk has some replicates to spare.
Prepare = Callable[[range], Callable[[range], Found]]

# For each row of both tables: its value and place, alone and pooled, and the sort's scratch.
ORDERED_BYTES_PER_VALUE = 64
# For each row and replicate: the weights, in two layouts, and their running sums.
WEIGHT_BYTES = 4
TALLY_BYTES_PER_CELL = 40
LEAST_BYTES_PER_ROW = ORDERED_BYTES_PER_VALUE + WEIGHT_BYTES * REPLICATE_GROUP


@dataclass(frozen=True)
class Chunker:
    backend: Backend
    budget: Budget
    columns: list[int]  # the bins and tree slots of each
    breaks: Sequence[int] = ()  # the columns that must start a span
    filled: float = 1.0  # the share of the tables' rows that a column has

    def run(
        self, prepare: Prepare[Found], name: str, rows: int, replicates: range
    ) -> Generator[tuple[range, range, Found], None, None]:
        """Compute every chunk. Running out of memory takes fewer replicates, then fewer columns."""
        width = self._width(name, rows, len(replicates))
        between = pairwise([0, *self.breaks, len(self.columns)])
        to_do = [(span, replicates) for ends in between for span in spans(range(*ends), width)][
            ::-1
        ]
        threads, step = self._plan(rows, max(len(span) for span, _ in to_do), len(replicates))
        while to_do:
            span, rest = to_do.pop()
            compute = None
            try:
                with self.backend.stream():
                    compute = partial(self._chunk, prepare(span))
                with closing(ordered_map(compute, spans(rest, step), threads)) as chunks:
                    for chunk, found in chunks:
                        yield span, chunk, found
                        rest = rest[len(chunk) :]
            except MemoryError:
                if compute and step > REPLICATE_GROUP:
                    step = _in_groups(min(step, len(rest)) // 2)
                    to_do.append((span, rest))
                elif len(span) > 1:
                    to_do += [(half, rest) for half in reversed(spans(span, (len(span) + 1) // 2))]
                else:
                    raise InputError(out_of_memory(name, rows, LEAST_BYTES_PER_ROW)) from None

    def _width(self, name: str, rows: int, replicates: int) -> int:
        """Choose the most columns that fit, since each group of them draws the replicates again."""
        backend = self.backend
        working = self.budget.working
        each = self._column_bytes(rows)
        # Sorted columns may take half of the memory, and all that chunks at full speed leave.
        half = int(self.budget.columns_at_once(rows, name, LEAST_BYTES_PER_ROW) / self.filled)
        at_once = backend.concurrent_chunks * min(backend.replicates_at_once(rows), replicates)
        left = working - at_once * WEIGHT_BYTES * rows
        width = max(half, left // (self._ordered_bytes(rows) + at_once * each))
        return min(width, max(1, working // (2 * REPLICATE_GROUP * each)))

    def _ordered_bytes(self, rows: int) -> int:
        return int(ORDERED_BYTES_PER_VALUE * rows * self.filled)

    def _column_bytes(self, rows: int) -> int:
        return int(rows * self.filled) // 8 + TALLY_BYTES_PER_CELL * sum(self.columns) // len(
            self.columns
        )

    def _plan(self, rows: int, width: int, replicates: int) -> tuple[int, int]:
        each = WEIGHT_BYTES * rows + width * self._column_bytes(rows)
        left = self.budget.working - self._ordered_bytes(rows) * width
        affordable = max(REPLICATE_GROUP, min(self.budget.working // 2, left) // each)
        threads = min(self.backend.concurrent_chunks, affordable // REPLICATE_GROUP)
        most = _in_groups(min(self.backend.replicates_at_once(rows), affordable // threads))
        # Chunks of even size, as many as keeps every thread busy to the end.
        chunks = threads * ceil_div(replicates, most * threads)
        return threads, _in_groups(ceil_div(replicates, chunks) + REPLICATE_GROUP - 1)

    def _chunk(self, compute: Callable[[range], Found], chunk: range) -> tuple[range, Found]:
        with self.backend.stream():
            size = _in_groups(len(chunk) + REPLICATE_GROUP - 1)
            return chunk, compute(range(chunk.start, chunk.start + size))


def _in_groups(replicates: int) -> int:
    return max(1, replicates // REPLICATE_GROUP) * REPLICATE_GROUP
