"""`compare`: scores candidates in batches, with no replicates."""

from collections.abc import Generator
from contextlib import closing
from itertools import chain
from typing import ClassVar, Never

from samedist.core.concurrency import ordered_map
from samedist.core.errors import InputError
from samedist.count.workspace import Workspace
from samedist.options.settings import Settings
from samedist.results.record import Command
from samedist.run.batches import batches
from samedist.run.parts import Observer, Part
from samedist.run.scoring import Scorer
from samedist.run.studies.base import Samples, Study


class Comparison(Study[Never]):
    command: ClassVar[Command] = "compare"
    resamples = False

    def check(self, settings: Settings) -> None:
        if self.saves_replicates:
            raise InputError(f"{self.command} makes no replicates to save; bootstrap and power do.")

    def parts(
        self, workspace: Workspace, samples: Samples, replicates: range, observer: Observer
    ) -> Generator[Part[Never], None, None]:
        scorer = Scorer(workspace)
        grouped = batches(samples, scorer.room, len(workspace.original.columns))
        streams = workspace.backend.concurrent_batches
        with closing(ordered_map(scorer.score, grouped, streams)) as scored:
            yield from chain.from_iterable(scored)
