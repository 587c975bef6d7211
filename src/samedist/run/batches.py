"""Groups samples into batches that one launch can serve, within the memory budget."""

import time
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from samedist.code.coded import CodedOriginal, CodedSample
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
    uploads: bool  # the original must be brought to where the backend computes

    @classmethod
    def of(cls, workspace: Workspace) -> "Room":
        streams = workspace.backend.concurrent_batches
        return cls(
            from_host=min(workspace.host.values, workspace.budget.values) // streams,
            on_gpu=workspace.budget.values // streams,
            segment_overhead=MAX_BINS + (1 << workspace.settings.depth),
            uploads=workspace.backend.name == "gpu",
        )

    def values(self, sample: CodedSample) -> int:
        return max(1, self.on_gpu if sample.on_gpu else self.from_host)

    def batch_values(self, sample: Sample) -> int:
        return self.values(sample) if sample.on_gpu else min(self.values(sample), HOST_BATCH_VALUES)

    def segment(self, rows: int) -> int:
        return max(rows, self.segment_overhead)

    def width(self, original: CodedOriginal, samples: Sequence[CodedSample]) -> tuple[int, int]:
        """Return how many columns to count at a time, and the values that each takes."""
        values = self.values(samples[0])
        candidates = sum(len(sample.names) for sample in samples)
        per_column = candidates * self.segment(max(sample.rows for sample in samples))
        # A large original is brought in a few columns at a time too: from disk, or to the GPU.
        is_large = original.rows * len(original.columns) > values
        if not original.is_held or (is_large and self.uploads):
            per_column += original.rows
        return min(len(original.columns), max(1, values // per_column)), per_column

    def shrink(self, failed: int) -> None:
        self.from_host = min(self.from_host, failed // 2)
        self.on_gpu = min(self.on_gpu, failed // 2)


def read_ahead(
    reader: Reader, sources: Iterable[Source]
) -> Generator[Sample | Unreadable, None, None]:
    """Read the next sources on threads while the caller scores."""
    room = reader.budget.for_reading
    threads = reader.settings.threads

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
    held = 0
    since = time.monotonic()
    for sample in samples:
        if isinstance(sample, Unreadable):
            yield sample
            continue
        if not isinstance(block := sample.content, Block):
            yield [sample]
            continue
        each = columns * room.segment(sample.rows)
        most = room.batch_values(sample)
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
            held = 0
            since = time.monotonic()
    yield from _flush(waiting)


def _flush(waiting: dict[object, list[Sample]]) -> Iterator[list[Sample]]:
    while waiting:
        yield waiting.pop(next(iter(waiting)))
