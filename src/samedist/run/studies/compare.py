"""`compare`: scores candidates in batches, with no replicates."""

from collections.abc import Generator
from contextlib import closing
from typing import ClassVar, Never

from samedist.core.concurrency import ordered_map
from samedist.core.errors import InputError
from samedist.count.workspace import Workspace
from samedist.options.settings import Settings
from samedist.results.record import Command
from samedist.run.batches import batches
from samedist.run.scoring import Scorer
from samedist.run.studies.base import Samples, Study
from samedist.run.task_results import Observer, Part


class Comparison(Study[Never]):
    command: ClassVar[Command] = "compare"
    resamples = False

    def check(self, settings: Settings) -> None:
        if self.saves_replicates:
            raise InputError(f"{self.command} makes no replicates to save; bootstrap and power do.")

    def parts(
        self, workspace: Workspace, samples: Samples, replicates: range, observer: Observer
    ) -> Generator[Part[Never], None, None]:
        scorer, streams = Scorer(workspace), workspace.backend.concurrent_batches
        grouped = batches(samples, scorer.room, len(workspace.original.columns))
        with closing(ordered_map(scorer.score, grouped, streams)) as outcomes:
            yield from (Part(scored.finished) for batch in outcomes for scored in batch)
