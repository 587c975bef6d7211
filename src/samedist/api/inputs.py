"""Lists an audit's inputs, each with its rows and its file's hash."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from samedist.read.tables.fingerprints import Fingerprint
from samedist.read.tables.sources import Source, source_number
from samedist.results.metrics import DType
from samedist.results.record import Input, Record
from samedist.results.scores import to_plain
from samedist.run.collector import Collector

Role = Literal["original", "holdout", "candidate"]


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
        inputs = record.inputs = list[Input]()

        def add(name: str, role: Role, rows: int | None, file: Fingerprint) -> None:
            inputs.append(Input(name, role, rows, file.sha256, file.name))
            if rows and file.file and not file.sha256:
                record.messages.append(f"{name} has changed since it was read, so it has no hash.")

        add(record.original.name, "original", record.original.rows, self._original)
        if holdout := record.holdout:
            add(holdout.names[0], "holdout", int(holdout.by_candidate["rows"][0]), self._holdout)
        positions: dict[str, int] = {}
        for part in collector.candidates:
            positions |= zip(part.scores.names, part.positions.tolist(), strict=True)
        sizes = to_plain(record.scores.by_candidate["rows"], DType.INTEGER)
        for name, rows in zip(record.names, sizes, strict=True):
            add(name, "candidate", rows, self._candidates[source_number(positions[name])])
