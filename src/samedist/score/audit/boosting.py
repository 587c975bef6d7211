"""Boosted trees, by XGBoost. It is imported only when they are fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from samedist.code.original import Original
from samedist.core.arrays import Array
from samedist.core.lookup import Lookup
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

    lookups: list[Lookup | None]  # by column: of the original's labels, if they are few

    @classmethod
    def of(cls, original: Original) -> "Features":
        lookups = []
        for j in range(len(original.columns)):
            grid = original.grid(j)
            has_few_labels = grid.categorical and len(grid.distinct[0]) <= MOST_LABELS
            lookups.append(Lookup(grid.distinct[0]) if has_few_labels else None)
        return cls(lookups)

    def matrix(self, values: Array) -> Array:
        """Turn [row, column] values into features. Each of a few labels becomes its place."""
        matrix = values.clip(-_LARGEST, _LARGEST).astype(np.float32)
        for j, lookup in enumerate(self.lookups):
            if lookup:
                codes = lookup(values[:, j])
                matrix[:, j] = np.where(codes == lookup.missing, np.nan, codes)
        return matrix

    @property
    def are_labels(self) -> Array:
        return np.array([lookup is not None for lookup in self.lookups])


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
