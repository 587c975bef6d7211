"""`power`: the thresholds that the original gives alone, then how often candidates pass them."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from samedist.code.samples import Sample
from samedist.core.errors import InputError
from samedist.count.measures import Contrast
from samedist.count.workspace import Workspace
from samedist.judge.power import BySize, PowerSummary, ThresholdSummary, study_rows
from samedist.options.settings import Settings
from samedist.results.record import Record, RunSettings
from samedist.results.scores import Scores
from samedist.run.scoring import Scored
from samedist.run.studies.base import Prelude, Samples, Study
from samedist.run.studies.resampling import Resampling
from samedist.run.task_results import Finished, Observer, Part


@dataclass(frozen=True)
class Power(Study[PowerSummary]):
    command = "power"
    needs_candidates = False
    preludes = 1

    thresholds: BySize = field(default_factory=dict)

    def check(self, settings: Settings) -> None:
        if settings.within:
            raise InputError(
                "power studies whole tables, so it takes no --within. Filter both to one subgroup."
            )

    def prepared(self, prelude: Prelude) -> Self:
        return replace(self, thresholds=prelude(Thresholds(self.saves_replicates)).thresholds())

    def parts(
        self, workspace: Workspace, samples: Samples, replicates: range, observer: Observer
    ) -> Generator[Part[PowerSummary], None, None]:
        resampling = Resampling(workspace, replicates, observer, self)
        return resampling.one_by_one(samples, partial(self._summarise, resampling))

    def recorded(self, settings: Settings) -> RunSettings:
        return replace(
            super().recorded(settings),
            replicates=settings.replicates,
            seed=settings.seed,
            sizes=settings.sizes,
        )

    def conclude(
        self,
        record: Record,
        settings: Settings,
        summaries: list[PowerSummary],
        holdout: PowerSummary | None,
    ) -> None:
        names = [record.names[i] for i in np.flatnonzero(record.scores.readable)]
        powers = {name: summary.power() for name, summary in zip(names, summaries, strict=True)}
        baseline = holdout.power() if holdout else None
        record.study = study_rows(self.thresholds, powers, baseline, record.columns)

    def _summarise(self, resampling: Resampling, sample: Sample, scored: Scored) -> PowerSummary:
        resampler, digest = resampling.resampler, resampling.digest(sample, scored)
        summary, units = PowerSummary(self.thresholds), sample.units
        draws = {
            size: resampling.draw("power", digest, units, size, replace=False)
            for size in resampling.workspace.settings.sizes
            if 2 * size <= len(units)
        }

        def prepare(span: range) -> Callable[[range], dict[int, Contrast]]:
            panel, first, second = resampling.arranged(sample, span)
            edges = resampling.edges(panel, second)
            frames = {size: resampling.frame(panel, edges, size) for size in draws}
            observed = {size: resampler.tally(first, frame) for size, frame in frames.items()}

            def contrast(size: int, chunk: range) -> Contrast:
                drawn = resampler.tally(second, frames[size], resampler.weights(draws[size], chunk))
                return resampler.contrast((observed[size], drawn), frames[size])

            return lambda chunk: {size: contrast(size, chunk) for size in draws}

        def take(span: range, chunk: range, found: dict[int, Contrast]) -> None:
            for size, contrast in found.items():
                summary.add(span, size, contrast.first(len(chunk)))
                resampling.save(sample, "power", size, span, chunk, contrast.first(len(chunk)))

        rows = resampling.workspace.original.rows + sample.rows
        resampling.run(sample.names[0], rows, prepare, take)
        return summary


class Thresholds(Study[ThresholdSummary]):
    """The distances between two resamples of the original."""

    command = "power"
    reads_candidates = False

    def parts(
        self, workspace: Workspace, samples: Samples, replicates: range, observer: Observer
    ) -> Generator[Part[ThresholdSummary], None, None]:
        resampling = Resampling(workspace, replicates, observer, self)
        original, resampler, sizes = (
            workspace.original,
            resampling.resampler,
            workspace.settings.sizes,
        )
        n, digest, real = original.rows, resampling.original_digest, original.units
        full = resampling.draw("original", digest, real, None, replace=True)
        draws = {
            size: resampling.draw("chance", digest, real, size, replace=True) for size in sizes
        }
        summary = ThresholdSummary(len(original.columns), workspace.settings)

        def prepare(span: range) -> Callable[[range], dict[int, Contrast]]:
            panel = original.panel(span)
            ordered, edges = resampling.arranged_original(panel), resampling.edges(panel)
            frames = {size: resampling.frame(panel, edges, size) for size in sizes}

            def compute(chunk: range) -> dict[int, Contrast]:
                weights, found, by_depth = resampler.weights(full, chunk), {}, {}
                for size, frame in frames.items():
                    if frame.depth not in by_depth:
                        by_depth[frame.depth] = resampler.tally(ordered, frame, weights)
                    drawn = resampler.tally(ordered, frame, resampler.weights(draws[size], chunk))
                    found[size] = resampler.contrast((by_depth[frame.depth], drawn), frame)
                return found

            return compute

        def take(span: range, chunk: range, found: dict[int, Contrast]) -> None:
            for size, contrast in found.items():
                summary.add(span, size, contrast.first(len(chunk)))
                resampling.save(None, "chance", size, span, chunk, contrast.first(len(chunk)))

        # Weights are four times as wide for a draw larger than its table.
        resampling.run(original.name, n if sizes[-1] <= len(real) else 2 * n, prepare, take)
        nobody = Finished(np.empty(0, np.int64), Scores([], {}, {}, {}), workspace.backend.name)
        yield Part(nobody, summary, len(replicates))
