"""The one shape of every metric that looks beyond a single column.

A family declares its metrics and its needs, is fitted to the reference once, and then scores each
batch. The ranking, the gate and the outputs know it only by what it declares.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from samedist.code.grids.bins import MAX_BINS
from samedist.code.grids.blocks import Block, Panel
from samedist.code.original import Original
from samedist.code.samples import Sample
from samedist.core.arrays import Array, as_slice, on_gpu, spans
from samedist.count.encoded import Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.results.findings import Finding
from samedist.results.metrics import Metric
from samedist.results.scores import nulls

Fitted = TypeVar("Fitted")


class Slab(NamedTuple):
    """Some adjacent columns of a batch, beside the original's."""

    span: range
    blocks: list[Block]
    panel: Panel


@dataclass(eq=False)
class Batch:
    """Candidates that are scored together."""

    workspace: Workspace
    samples: list[Sample]
    rows: Array  # by candidate
    width: int  # how many columns fit in memory at a time
    by_column: dict[str, Array] = field(default_factory=dict)  # the metrics of single columns
    encoded: Encoded | None = None  # if a family needs it, and there are several columns
    staged: list[Block] | None = (
        None  # all columns, where the backend computes, if they fit at once
    )
    is_float32: tuple[bool, ...] = ()  # by column: the candidates store it so
    # By candidate: those of the families that have scored it so far.
    findings: dict[int, list[Finding]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def of(cls, workspace: Workspace, samples: list[Sample], width: int) -> "Batch":
        rows = np.repeat([float(s.rows) for s in samples], [len(s.names) for s in samples])
        return cls(workspace, samples, rows, width)

    def singles(self) -> Iterator["Batch"]:
        """Yield a batch for each candidate, with its values alone."""
        for piece in (piece for sample in self.samples for piece in sample.pieces(1)):
            yield replace(Batch.of(self.workspace, [piece], self.width), is_float32=self.is_float32)

    def slabs(self) -> Iterator[Slab]:
        """Read the columns, `width` at a time. Let go of each slab before taking the next."""
        original = self.workspace.original
        with_plot_edges = self.workspace.settings.detail and not original.is_paired

        def slab(span: range) -> Slab:
            blocks = [sample.block(span) for sample in self.samples]
            return Slab(span, blocks, original.panel(span, blocks[0].is_float32, with_plot_edges))

        return map(slab, self._spans())

    def lengths(self, span: range) -> tuple[Array, Array]:
        """Return the original's and the candidates' rows, to broadcast to [candidate, column]."""
        original, some = self.workspace.original, as_slice(span)
        ours = np.array([original.rows]) if original.lengths is None else original.lengths[some]
        theirs = [sample.lengths[:, some] for sample in self.samples if sample.lengths is not None]
        return ours, np.concatenate(theirs) if theirs else self.rows[:, None]

    def _spans(self) -> list[range]:
        """Cut the columns into slabs. More than `width` go into one where they are short."""
        columns = range(len(self.workspace.original.columns))
        ours, theirs = self.lengths(columns)
        if ours.size == theirs.shape[1] == 1:
            return spans(columns, self.width)
        sides = np.broadcast_arrays(ours, np.maximum(theirs.max(axis=0), MAX_BINS) * len(theirs))
        room, found = self.width * sum(side.max() for side in sides), list[range]()
        while columns:
            heights = sum(np.maximum.accumulate(side[columns.start :]) for side in sides)
            fitting = np.count_nonzero(heights * np.arange(1, len(columns) + 1) <= room)
            found.append(columns[:fitting])
            columns = columns[fitting:]
        return found

    def blocks(self, columns: list[int]) -> list[Block]:
        """Read any columns, which ascend. Take about `width` of them at most."""
        if self.staged and len(columns) == len(self.staged[0].is_float32):
            return self.staged
        return self.as_read(columns)

    def as_read(self, columns: list[int]) -> list[Block]:
        """Do the same, with a block for each sample, wherever it lies."""
        return [_picked(sample, columns) for sample in self.samples]

    def on_host(self, span: range) -> Iterator[Array]:
        """Yield some columns of each candidate as [row, column], for code with no CUDA twin."""
        for values in (sample.block(span).values() for sample in self.samples):
            yield from self.workspace.backend.to_host(values) if on_gpu(values) else values


def _picked(sample: Sample, columns: list[int]) -> Block:
    if isinstance(block := sample.content, Block):
        return replace(
            block,
            picked=tuple(block.picked[j] if block.picked else j for j in columns),
            is_float32=tuple(block.is_float32[j] for j in columns),
        )
    parts = [sample.block(range(j, j + 1)) for j in columns]
    values = np.concatenate([part.values().transpose(0, 2, 1) for part in parts], axis=1)
    return Block(values.transpose(0, 2, 1), tuple(part.is_float32[0] for part in parts))


@dataclass(eq=False)
class Outcome:
    """What a family makes of a batch. Candidates are numbered as in the batch."""

    by_candidate: dict[str, Array] = field(default_factory=dict)
    by_column: dict[str, Array] = field(default_factory=dict)
    findings: dict[int, list[Finding]] = field(default_factory=lambda: defaultdict(list))
    flagged: dict[int, pa.Table] = field(default_factory=dict)  # only if they are `listed`
    unlisted: set[int] = field(default_factory=set)  # their rows could not all be flagged
    messages: list[str] = field(default_factory=list)
    by_subgroup: dict[str, Array] = field(default_factory=dict)  # [candidate, subgroup]
    notes: list[object] = field(default_factory=list)  # evidence, which `explain` makes messages of

    def put(self, candidate: int, count: int, fields: dict[str, Any]) -> None:
        """Set some fields of one of so many candidates. The others' are null until they are set."""
        for name, value in fields.items():
            blank = nulls(not isinstance(value, float), (count,))
            self.by_candidate.setdefault(name, blank)[candidate] = value


class Family(ABC, Generic[Fitted]):
    metrics: ClassVar[tuple[Metric, ...]]  # `--metrics` takes any of them for all
    needs: ClassVar[Needs] = Needs.NOTHING
    # Whether it also scores each subgroup. Its original may then be many references side by side.
    by_subgroup: ClassVar[bool] = False
    option: ClassVar[str | None] = None  # the setting without which it does not run
    libraries: ClassVar[tuple[str, ...]] = ()  # of the `audit` extra, imported where they are used
    flag_schema: ClassVar[pa.Schema] = pa.schema({"row": pa.int64()})  # of `Outcome.flagged`

    @property
    def name(self) -> str:
        return self.metrics[0].name

    def applies_to(self, original: Original) -> bool:
        """Tell whether a run on this original has the family at all."""
        return True

    @abstractmethod
    def fit(self, workspace: Workspace, original: Encoded | None) -> Fitted:
        """Learn from the reference. What it returns outlives the run, and so its settings."""

    @abstractmethod
    def score(self, fitted: Fitted, batch: Batch) -> Outcome:
        """Score each candidate as if it were alone. A field that is left out is null."""
