"""What the studies that resample share: sorted tables, keyed draws, and chunks of replicates."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from samedist.code.coded import CodedOriginal, CodedSample
from samedist.code.grids.blocks import Panel
from samedist.code.samples import Sample, Unreadable
from samedist.code.units import Units
from samedist.core.arrays import Array, ceil_div
from samedist.core.errors import InputError, StorageError
from samedist.count.base import Draw, Frame, Ordered, Resampler
from samedist.count.batch import CodedBatch
from samedist.count.measures import Contrast
from samedist.count.workspace import Workspace
from samedist.results.scores import Scores
from samedist.run.parts import Observer, Part, Summary
from samedist.run.scoring import Scorer
from samedist.run.studies import streams
from samedist.run.studies.base import Samples, Study
from samedist.run.studies.chunks import Chunker, Found, Prepare
from samedist.run.studies.replicate_file import replicate_rows


@dataclass(frozen=True)
class Resampling:
    """A range of replicates of the original's columns, or of some groups of its rows."""

    workspace: Workspace
    original: CodedOriginal
    replicates: range
    observer: Observer
    study: Study[Any]
    share: float = 1.0  # of a candidate's work, for its progress

    @property
    def resampler(self) -> Resampler:
        return self.workspace.backend.resampler

    def run(
        self,
        name: str,
        rows: int,
        prepare: Prepare[Found],
        take: Callable[[range, range, Found], None],
        breaks: Sequence[int] = (),
        filled: float = 1.0,
    ) -> None:
        """Hand `take` each span of columns and chunk of replicates, with what was found there.

        A new span starts at each of the `breaks`. A column has the share `filled` of the rows.
        """
        workspace = self.workspace
        slots = 1 << workspace.settings.depth
        columns = self.original.described
        cells = (columns.facts.bins + slots).tolist()
        if not self.original.units.independent.are_rows:
            rows *= 2  # for wider weights, and their units'
        chunker = Chunker(workspace.backend, workspace.budget, cells, breaks, filled)
        with closing(chunker.run(prepare, name, rows, self.replicates)) as chunks:
            for span, chunk, found in chunks:
                take(span, chunk, found)
                cells_in_all = len(columns) * workspace.settings.replicates
                self.observer.advance(self.share * len(span) * len(chunk) / cells_in_all)

    def save(
        self,
        sample: CodedSample | None,
        kind: str,
        size: int,
        span: range,
        chunk: range,
        found: Contrast,
    ) -> None:
        if self.study.saves_replicates:
            columns = list(self.original.described.names[span.start : span.stop])
            name = sample.names[0] if sample else None
            holdout = self.study.of_holdout
            self.observer.save(replicate_rows(name, holdout, kind, size, columns, chunk, found))

    @cached_property
    def original_digest(self) -> bytes:
        original = self.original
        grids = (
            g for span in original.spans(self.workspace.host) for g in original.prepared.grids(span)
        )
        return streams.digest(original.rows, (grid.cumulative for grid in grids))

    def digest(self, batch: CodedBatch) -> bytes:
        """Hash a counted batch's one candidate."""
        return streams.digest(batch.samples[0].rows, batch.curves.bin_counts())

    def draw(
        self, role: str, table: bytes, units: Units, size: int | None, *, replace: bool
    ) -> Draw:
        """Plan a draw of so many units, or of as many as there are.

        So many rows of one series are drawn as whole blocks, which are shortened to fit.
        """
        if units.blocks is not None and size:
            count = ceil_div(size, units.block_rows)
            units = units.in_blocks(size // count)
            size = count
        units = units.independent
        seed = self.workspace.settings.seed
        draw = streams.draw(seed, role, table, len(units), size or len(units), replace=replace)
        return draw._replace(units=units)

    def arranged(self, sample: CodedSample, span: range) -> tuple[Panel, Ordered, Ordered]:
        block = sample.block(span)
        panel = self.original.panel(span, block.is_float32)
        return panel, self.arranged_original(panel), self.resampler.arrange(block, panel)

    def arranged_original(self, panel: Panel) -> Ordered:
        def arrange() -> Ordered:
            with self.workspace.backend.lasting():
                return self.resampler.arrange(panel.block(), panel)

        return panel.cached(("ordered", self.workspace.backend.place), arrange)

    def edges(self, panel: Panel, candidate: Ordered | None = None) -> list[Array]:
        """Return each column's edges.

        A categorical one has a bin for each label of either table.
        """
        edges = [grid.distinct[0] if grid.categorical else grid.edges for grid in panel.grids]
        categorical = [j for j, grid in enumerate(panel.grids) if grid.categorical]
        if candidate and categorical:
            codes = self.workspace.backend.to_host(candidate.ascending[categorical])
            for j, labels in zip(categorical, codes, strict=True):
                edges[j] = np.union1d(edges[j], labels[~np.isnan(labels)])
        return edges

    def frame(self, panel: Panel, edges: list[Array], counts: Array | int) -> Frame:
        wanted = "median_tree" in self.workspace.settings.metrics
        return Frame.of(edges, panel.pair_depths(counts) * wanted).on(self.workspace.backend)


class ResamplingStudy(Study[Summary]):
    """Scores one candidate at a time, and then resamples it."""

    @abstractmethod
    def summarise(
        self, resampling: Resampling, batches: list[CodedBatch], scores: Scores
    ) -> Summary:
        """Resample a candidate's counted batches. The whole table's comes first."""

    def parts(
        self, workspace: Workspace, samples: Samples, replicates: range, observer: Observer
    ) -> Generator[Part[Summary], None, None]:
        resampling = Resampling(workspace, workspace.original, replicates, observer, self)
        scorer = Scorer(workspace)

        def resampled(sample: Sample | Unreadable) -> Part[Summary]:
            kept: list[CodedBatch] = []
            (part,) = scorer.score(sample if isinstance(sample, Unreadable) else [sample], kept)
            if not part.is_readable:
                return part
            try:
                summary = self.summarise(resampling, kept, part.scores)
            except StorageError:
                raise
            except InputError as error:
                failure = Unreadable(part.scores.names[0], sample.position, str(error))
                return Part.unreadable(failure, part.device)
            return replace(part, summary=summary, replicates=len(replicates))

        for sample in samples:
            yield from map(resampled, sample.pieces(1) if isinstance(sample, Sample) else [sample])
