"""The one shape of every metric that looks beyond a single column.

A family declares its metrics and its needs, is fitted to the reference once, and then scores each
batch. The ranking, the gate and the outputs know it only by what it declares.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, TypeVar

import pyarrow as pa

from samedist.code.original import Original
from samedist.code.samples import Sample
from samedist.core.arrays import Array
from samedist.count.batch import CodedBatch
from samedist.count.encoded import Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.results.findings import Finding
from samedist.results.metrics import Metric
from samedist.results.scores import nulls

Fitted = TypeVar("Fitted")


@dataclass(eq=False, kw_only=True)
class Batch(CodedBatch):
    """Whole candidates that are scored together, with what reading them found."""

    samples: list[Sample]
    # By candidate: those of the families that have scored it so far.
    findings: dict[int, list[Finding]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def of(cls, workspace: Workspace, samples: list[Sample], width: int) -> "Batch":
        original = workspace.original
        return cls(
            workspace=workspace,
            original=original,
            samples=samples,
            metrics=workspace.settings.metrics,
            width=width,
            with_plot_edges=workspace.settings.detail and not original.is_paired,
        )

    def singles(self) -> Iterator["Batch"]:
        """Yield a batch for each candidate, with its values alone."""
        for piece in (piece for sample in self.samples for piece in sample.pieces(1)):
            yield replace(Batch.of(self.workspace, [piece], self.width), is_float32=self.is_float32)


@dataclass(eq=False)
class Outcome:
    """What a family makes of a batch. Candidates are numbered as in the batch."""

    by_candidate: dict[str, Array] = field(default_factory=dict)
    by_column: dict[str, Array] = field(default_factory=dict)
    findings: dict[int, list[Finding]] = field(default_factory=lambda: defaultdict(list))
    flagged: dict[int, pa.Table] = field(default_factory=dict)  # only if they are `listed`
    unlisted: set[int] = field(default_factory=set)  # their rows could not all be flagged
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


class GroupFamily(Family[None]):
    """A family that needs only a batch's counts, and so scores any groups of rows as well."""

    def fit(self, workspace: Workspace, original: Encoded | None) -> None:
        return None

    def score(self, fitted: None, batch: Batch) -> Outcome:
        return self.score_groups(batch)

    @abstractmethod
    def score_groups(self, batch: CodedBatch) -> Outcome:
        """Score the columns of each group as if it were a table alone."""
