"""`power`: the thresholds that the original gives alone, then how often candidates pass them."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from samedist.core.errors import InputError
from samedist.count.batch import CodedBatch
from samedist.count.measures import Contrast
from samedist.count.workspace import Workspace
from samedist.judge.power import BySize, PowerSummary, ThresholdSummary, study_rows, tested_sizes
from samedist.options.settings import Settings
from samedist.results.record import Record
from samedist.results.scores import Scores
from samedist.run.parts import Observer, Part
from samedist.run.studies.base import Prelude, Samples, Study
from samedist.run.studies.resampling import Resampling, ResamplingStudy


@dataclass(frozen=True)
class Power(ResamplingStudy[PowerSummary]):
    command = "power"
    needs_candidates = False
    preludes = 1

    thresholds: BySize = field(default_factory=dict)

    @property
    def _sizes(self) -> tuple[int, ...]:
        return tuple(sorted({size for size, _ in self.thresholds}))

    def check(self, settings: Settings) -> None:
        if settings.within:
            raise InputError(
                "power studies whole tables, so it takes no --within. Filter both to one subgroup."
            )

    def prepared(self, prelude: Prelude) -> Self:
        return replace(self, thresholds=prelude(Thresholds(self.saves_replicates)).thresholds())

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
        record.settings = replace(record.settings, sizes=self._sizes)
        record.study = study_rows(self.thresholds, powers, baseline, record.columns)

    def summarise(
        self, resampling: Resampling, batches: list[CodedBatch], scores: Scores
    ) -> PowerSummary:
        resampler = resampling.resampler
        digest = resampling.digest(batches[0])
        sample = batches[0].samples[0]
        units = sample.units
        summary = PowerSummary(self.thresholds)
        draws = {
            size: resampling.draw("power", digest, units, size, replace=False)
            for size in self._sizes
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
        resampling = Resampling(workspace, workspace.original, replicates, observer, self)
        original = workspace.original
        resampler = resampling.resampler
        sizes = tested_sizes(workspace.settings, len(original.units))
        digest = resampling.original_digest
        real = original.units
        full = resampling.draw("original", digest, real, None, replace=True)
        draws = {
            size: resampling.draw("chance", digest, real, size, replace=True) for size in sizes
        }
        summary = ThresholdSummary(len(original.columns), sizes, workspace.settings)

        def prepare(span: range) -> Callable[[range], dict[int, Contrast]]:
            panel = original.panel(span)
            ordered = resampling.arranged_original(panel)
            edges = resampling.edges(panel)
            frames = {size: resampling.frame(panel, edges, size) for size in sizes}

            def compute(chunk: range) -> dict[int, Contrast]:
                weights = resampler.weights(full, chunk)
                found = {}
                by_depth = {}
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
        rows = original.rows if sizes[-1] <= len(real) else 2 * original.rows
        resampling.run(original.name, rows, prepare, take)
        nobody = Scores([], {}, {}, {})
        device = workspace.backend.name
        yield Part(np.empty(0, int), nobody, device, summary=summary, replicates=len(replicates))
