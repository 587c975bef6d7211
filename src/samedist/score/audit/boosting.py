"""Boosted trees, by XGBoost. It is imported only when they are fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from samedist.core.arrays import Array
from samedist.count.workspace import Workspace

# A column of more labels is split by their order, as splitting by sets would overfit.
MOST_LABELS = 32
ROUNDS = 100
# With fewer cells, threads cost more than they save.
THREADED_CELLS = 500_000
_LARGEST = 1e30


@dataclass(frozen=True)
class Features:
    """Turns values into what trees split on. Float32 makes a float32 copy of a value its equal."""

    labels: list[Array | None]  # by column: the original's, if they are few

    @classmethod
    def of(cls, workspace: Workspace) -> "Features":
        grids = (workspace.original.prepared[j][0] for j in range(len(workspace.original.columns)))
        return cls(
            [
                g.distinct[0] if g.categorical and len(g.distinct[0]) <= MOST_LABELS else None
                for g in grids
            ]
        )

    def matrix(self, values: Array) -> Array:
        matrix = values.clip(-_LARGEST, _LARGEST).astype(np.float32)
        for j, labels in enumerate(self.labels):
            if labels is not None:
                matrix[:, j] = np.where(
                    np.isnan(values[:, j]), np.nan, place_of(values[:, j], labels)
                )
        return matrix

    @property
    def are_labels(self) -> Array:
        return np.array([labels is not None for labels in self.labels])


def place_of(values: Array, labels: Array) -> Array:
    """Return each value's place among ascending labels, or their number if it is none of them."""
    places = labels.searchsorted(values)
    return np.where(np.append(labels, np.nan)[places] == values, places, len(labels))


class Trees:
    def __init__(
        self, workspace: Workspace, matrix: Array, are_labels: Array, truth: Array, **settings: Any
    ) -> None:
        """Fit trees, on the GPU if the run is there and this build of XGBoost can be."""
        import xgboost

        device = workspace.backend.cuda_device if xgboost.build_info()["USE_CUDA"] else "cpu"
        threads = workspace.settings.threads if matrix.size >= THREADED_CELLS else 1
        types = ["c" if is_label else "q" for is_label in are_labels]
        self._options = {"feature_types": types, "enable_categorical": True, "nthread": threads}
        settings |= {"device": device, "nthread": threads, "verbosity": 0}
        self._booster = xgboost.train(
            settings, xgboost.DMatrix(matrix, truth, **self._options), ROUNDS
        )

    @property
    def gains(self) -> Array:
        """What the splits on each column gained in all."""
        gains = self._booster.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{j}", 0.0) for j in range(self._booster.num_features())])

    def predict(self, matrix: Array) -> Array:
        import xgboost

        return self._booster.predict(xgboost.DMatrix(matrix, **self._options)).astype(np.float64)
