"""Lists an audit's inputs, each with its rows and its file's hash."""

from collections.abc import Iterable, Iterator
from typing import Any

from samedist.read.tables.fingerprints import Fingerprint
from samedist.read.tables.sources import Source, source_number
from samedist.results.metrics import DType
from samedist.results.record import Input, Record
from samedist.results.scores import to_plain
from samedist.run.collector import Collector


class Inputs:
    def __init__(self, original: Fingerprint, holdout: Source) -> None:
        self._original = original
        self._holdout = Fingerprint.of(holdout)
        self._candidates: dict[int, Fingerprint] = {}

    def watching(self, sources: Iterable[Source]) -> Iterator[Source]:
        """Yield the candidates' sources, noting each one's file before it is read."""
        for source in sources:
            self._candidates[source.number] = Fingerprint.of(source)
            yield source

    def add_to(self, record: Record, collector: Collector[Any]) -> None:
        record.inputs = []
        for given, file in self._listed(record, collector):
            record.inputs.append(given)
            if given.rows and file.file and not given.sha256:
                record.messages.append(
                    f"{given.name} has changed since it was read, so it has no hash."
                )

    def _listed(
        self, record: Record, collector: Collector[Any]
    ) -> Iterator[tuple[Input, Fingerprint]]:
        original = record.original
        file = self._original
        yield Input(original.name, "original", original.rows, file.sha256, file.name), file
        if holdout := record.holdout:
            rows = int(holdout.by_candidate["rows"][0])
            file = self._holdout
            yield Input(holdout.names[0], "holdout", rows, file.sha256, file.name), file
        positions: dict[str, int] = {}
        for part in collector.candidates:
            positions |= zip(part.scores.names, part.positions.tolist(), strict=True)
        sizes = to_plain(record.scores.by_candidate["rows"], DType.INTEGER)
        for name, rows in zip(record.names, sizes, strict=True):
            file = self._candidates[source_number(positions[name])]
            yield Input(name, "candidate", rows, file.sha256, file.name), file
