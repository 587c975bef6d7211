"""What a run tells while it goes on: its progress, and what it finds before a long search."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from samedist.core.errors import counted
from samedist.core.files import atomic
from samedist.count.workspace import Searching, unwatched
from samedist.options.settings import Progress, Request, Settings
from samedist.results.record import Record
from samedist.run.studies import replicate_file
from samedist.score import catalogue

# A search of fewer rows, or among fewer, costs little more than a first look would.
LONG_SEARCH_ROWS = 20_000


class FirstLook(NamedTuple):
    """All candidates, scored with the default sample before more of their rows are searched."""

    record: Record
    unlisted: set[str]

    @property
    def lines(self) -> list[str]:
        """Tell the kinds of copy that were looked for in every row, and so are final."""
        scores = self.record.scores
        found = [
            (name, finding.text)
            for name, findings in scores.findings.items()
            for finding in findings
            if finding.metric == "copied" and finding.kind != "near_copies"
        ]
        some = len(dict(found))
        checked = counted(int(scores.readable.sum()), "candidate")
        return [
            "Before the search for near copies: exact copies, partial copies or real identifiers "
            f"are beyond chance in {some:,} of {checked}.",
            *(f"{name}: {text}" if len(scores) > 1 else text for name, text in found),
        ]


class Onlooker(NamedTuple):
    """Takes what `Request.progress` does not. A first look needs candidates that read twice."""

    search: Searching = unwatched
    first_look: Callable[[FirstLook], None] | None = None
    finishing: Callable[[], object] = lambda: None  # the work is over, and only writing is left


NOBODY = Onlooker()


def searches_long(rows: int, settings: Settings, request: Request) -> bool:
    """Tell whether a run against an original of so many rows may search far more than a sample."""
    attacked = (settings.attacks or rows) if catalogue.audited(settings.metrics) else 0
    sampled = rows if "copied" in request.listings else settings.copy_sample or rows
    return "copied" in settings.metrics and min(rows, max(sampled, attacked)) >= LONG_SEARCH_ROWS


@dataclass
class Watcher:
    """The observer of a run in this process."""

    progress: Progress | None = None
    search: Searching = unwatched
    total: int | None = None
    _done: float = 0.0
    _writer: Any = None

    def open(self, path: Path, stack: ExitStack) -> None:
        from pyarrow.parquet import ParquetWriter

        file = stack.enter_context(atomic(path))
        self._writer = stack.enter_context(ParquetWriter(file, replicate_file.SCHEMA))

    def advance(self, candidates: float) -> None:
        self._done += candidates
        if self.progress:
            is_known = self.total and self._done < self.total + 0.5
            self.progress(self._done, self.total if is_known else None)

    def save(self, replicates: pa.Table) -> None:
        self._writer.write_table(replicates)
