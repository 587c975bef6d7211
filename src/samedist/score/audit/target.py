"""What `--target` asks a model to predict: a number, or one of some classes."""

from dataclasses import dataclass

import numpy as np

from samedist.core.arrays import Array
from samedist.core.lookup import Lookup
from samedist.count.workspace import Workspace
from samedist.score.audit.columns import position_of
from samedist.score.audit.frames import Frame, real_frames

# The commonest so many labels are classes, and all others are one more.
MOST_CLASSES = 10
# In standard deviations. A wilder value would overflow, and is as bad.
_FARTHEST = 1e6


@dataclass(frozen=True)
class Target:
    name: str
    column: int
    predictors: Array
    classes: Array | None  # ascending; None for a number
    is_label: bool
    centre: float
    spread: float

    @classmethod
    def of(cls, workspace: Workspace) -> "Target":
        original = workspace.original
        j = position_of(workspace.settings.target or "", original, "--target")
        values = real_frames(workspace).original.values[:, j]
        grid = original.grid(j)
        labels, up_to = grid.distinct
        classes = None
        if grid.categorical or len(labels) == 2:
            commonest = np.argsort(-np.diff(up_to, prepend=0), kind="stable")[:MOST_CLASSES]
            classes = labels[np.sort(commonest)]
        predictors = np.delete(np.arange(original.row_columns), j)
        centre, spread = centre_and_spread(values[np.isfinite(values)])
        return cls(
            original.columns[j].name, j, predictors, classes, grid.categorical, centre, spread
        )

    def known(self, frame: Frame) -> tuple[Frame, Array]:
        """Return the rows that have a target, and each one's class or standardised number."""
        frame = frame.where(np.isfinite(frame.values[:, self.column]))
        values = frame.values[:, self.column]
        if self.classes is None:
            return frame, standardised(values, self.centre, self.spread)
        if self.is_label:
            return frame, Lookup(self.classes)(values).astype(np.int64)
        return frame, (values > self.classes.mean()).astype(np.int64)


def centre_and_spread(values: Array) -> tuple[float, float]:
    """Return the mean and the standard deviation, or 1 for none, of finite values of any size."""
    if not len(values) or not (size := np.abs(values).max()):
        return 0.0, 1.0
    return float((values / size).mean() * size), float((values / size).std() * size) or 1.0


def standardised(values: Array, centre: float, spread: float) -> Array:
    with np.errstate(over="ignore"):
        return ((values - centre) / spread).clip(-_FARTHEST, _FARTHEST)
