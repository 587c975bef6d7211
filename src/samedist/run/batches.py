"""Groups samples into batches that one launch can serve, within the memory budget."""

import time
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

from samedist.code.grids.bins import MAX_BINS
from samedist.code.grids.blocks import Block
from samedist.code.samples import Reader, Sample, Unreadable
from samedist.core.concurrency import ordered_map
from samedist.count.workspace import Workspace
from samedist.read.tables.sources import Source

# Larger batches from the host gain nothing, and delay the first result.
HOST_BATCH_VALUES = 1 << 25
# Candidates that arrive slowly are not kept waiting, so an interrupt loses little.
LONGEST_WAIT_SECONDS = 1.0


@dataclass
class Room:
    """How many values a batch may hold. It shrinks when the device runs out of memory."""

    from_host: int
    on_gpu: int
    segment_overhead: int  # a segment's counts and tree, in values

    @classmethod
    def of(cls, workspace: Workspace) -> "Room":
        host, device = workspace.host.values, workspace.budget.values
        streams, overhead = workspace.backend.concurrent_batches, 1 << workspace.settings.depth
        return cls(min(host, device) // streams, device // streams, MAX_BINS + overhead)

    def values(self, sample: Sample) -> int:
        return max(1, self.on_gpu if sample.on_gpu else self.from_host)

    def batch_values(self, sample: Sample) -> int:
        return self.values(sample) if sample.on_gpu else min(self.values(sample), HOST_BATCH_VALUES)

    def segment(self, rows: int) -> int:
        return max(rows, self.segment_overhead)

    def shrink(self, failed: int) -> None:
        self.from_host = min(self.from_host, failed // 2)
        self.on_gpu = min(self.on_gpu, failed // 2)


def read_ahead(
    reader: Reader, sources: Iterable[Source]
) -> Generator[Sample | Unreadable, None, None]:
    """Read the next sources on threads while the caller scores."""
    room, threads = reader.budget.for_reading, reader.settings.threads

    def share(source: Source) -> float:
        return max(source.size / room, 1 / (4 * threads))

    def read(source: Source) -> Iterable[Sample | Unreadable]:
        samples = reader.read(source)
        # A source too large to hold is read as its samples are taken.
        return samples if source.size > room else list(samples)

    with closing(ordered_map(read, sources, threads, share)) as opened:
        for samples in opened:
            yield from samples


def batches(
    samples: Iterable[Sample | Unreadable], room: Room, columns: int
) -> Iterator[list[Sample] | Unreadable]:
    waiting: dict[object, list[Sample]] = defaultdict(list)
    held, since = 0, time.monotonic()
    for sample in samples:
        if isinstance(sample, Unreadable):
            yield sample
            continue
        if not isinstance(block := sample.content, Block):
            yield [sample]
            continue
        each, most = columns * room.segment(sample.rows), room.batch_values(sample)
        *whole, rest = sample.pieces(max(1, most // each))
        yield from ([piece] for piece in whole)
        if held + each * len(rest.names) > most:
            yield from _flush(waiting)
            held = 0
        # Sizes within a factor of two share a batch, so padding at most doubles it.
        waiting[block.is_float32, block.dtype, block.on_gpu, sample.rows.bit_length()].append(rest)
        held += each * len(rest.names)
        if time.monotonic() - since > LONGEST_WAIT_SECONDS:
            yield from _flush(waiting)
            held, since = 0, time.monotonic()
    yield from _flush(waiting)


def _flush(waiting: dict[object, list[Sample]]) -> Iterator[list[Sample]]:
    while waiting:
        yield waiting.pop(next(iter(waiting)))
