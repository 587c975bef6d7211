"""`detection`: how well boosted trees tell a candidate's rows from the holdout's."""

from typing import Any

import numpy as np

from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.thresholds import DETECTED_COLUMN_SHARE, FEWEST_IN_A_FOLD
from samedist.count.encoded import Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.results.findings import UNJUDGED, Finding
from samedist.results.metrics import DType, Field, Level, Metric
from samedist.score.audit.boosting import Features, Trees
from samedist.score.audit.findings import NoDetector, Stated, obstacle, tainted, unjudged
from samedist.score.audit.frames import Frame, candidate_frames, real_frames
from samedist.score.audit.intervals import Auc, fields_of
from samedist.score.audit.sampling import repeats
from samedist.score.family import Batch, Family, Outcome

TREES = {"objective": "binary:logistic", "max_depth": 6, "eta": 0.1, "min_child_weight": 3}
# So many triples of columns are pointed out to the trees, from among so many columns.
TRIPLES = 4
MOST_IN_TRIPLES = 100
# To find the columns that give a table away, so many are tried, on so many rows of each table.
MOST_SHUFFLED = 20
MOST_SHUFFLED_ROWS = 2000
MOST_NAMED = 6

DETECTION = Metric(
    name="detection",
    title="Detection",
    meaning="The AUC with which boosted trees tell its rows from real ones. 0.5 is a coin toss.",
    level=Level.TABLE,
    best=0.5,
    has_interval=True,
    beside=(Field("detected_columns", "By", "The columns that give it away.", DType.NAMES),),
)


class Detection(Family[Features]):
    metrics = (DETECTION,)
    needs = Needs.HOLDOUT
    libraries = ("xgboost",)

    def fit(self, workspace: Workspace, original: Encoded | None) -> Features:
        return Features.of(workspace.original)

    def score(self, fitted: Features, batch: Batch) -> Outcome:
        if why := obstacle(batch.workspace):
            return unjudged(batch, why)
        holdout = real_frames(batch.workspace).holdout
        outcome = tainted(batch)
        for i, frame in enumerate(candidate_frames(batch)):
            if i in outcome.findings:
                continue
            if not (fields := _detected(batch.workspace, fitted, frame, holdout)):
                outcome.findings[i].append(Finding(UNJUDGED, self.name, evidence=NoDetector()))
                continue
            outcome.put(i, len(batch.rows), fields)
            if fields["detection_low"] > DETECTION.best:
                finding = Finding(
                    self.name,
                    self.name,
                    columns=fields["detected_columns"],
                    amounts={"auc": fields["detection"]},
                    evidence=Stated(self.name, fields),
                )
                outcome.findings[i].append(finding)
        return outcome


def _detected(
    workspace: Workspace, features: Features, candidate: Frame, holdout: Frame
) -> dict[str, Any] | None:
    """Fit trees to half the rows, and score the others. Two folds would not be independent."""
    matrix = features.matrix(np.vstack([candidate.values, holdout.values]))
    is_synthetic = np.arange(len(matrix)) < len(candidate)
    groups = _groups(candidate, holdout, workspace.original.units)
    is_tested = (np.random.default_rng(0).random(groups.max() + 1) < 0.5)[groups]
    folds = (groups[(is_tested == a) & (is_synthetic == b)] for a in (0, 1) for b in (0, 1))
    if min(len(np.unique(fold)) for fold in folds) < FEWEST_IN_A_FOLD:
        return None
    detector = _Detector(workspace, features, matrix[~is_tested], is_synthetic[~is_tested])
    tested = matrix[is_tested]
    truth = is_synthetic[is_tested]
    auc = Auc.of(detector.scores(tested), truth, groups[is_tested])
    found = auc.interval(workspace.settings.confidence)
    telling = detector.telling(tested, truth) if found.low > DETECTION.best else []
    names = tuple(workspace.original.columns[j].name for j in telling)
    return fields_of(DETECTION, found) | {"detected_columns": names}


class _Detector:
    """Trees that were fitted to tell synthetic rows from real ones."""

    def __init__(
        self, workspace: Workspace, features: Features, matrix: Array, is_synthetic: Array
    ) -> None:
        self._triples = _Triples(matrix, is_synthetic)
        are_labels = np.append(features.are_labels, np.ones(len(self._triples.columns), bool))
        self._trees = Trees(
            workspace, self._triples.added(matrix), are_labels, is_synthetic, **TREES
        )

    def scores(self, matrix: Array) -> Array:
        return self._trees.predict(self._triples.added(matrix))

    def telling(self, matrix: Array, is_synthetic: Array) -> list[int]:
        """Return the columns whose shuffling costs the most AUC, from among those most used."""
        random = np.random.default_rng(0)
        gains = self._trees.gains[: matrix.shape[1]]
        sides = (np.flatnonzero(is_synthetic == side) for side in (False, True))
        some = np.concatenate([random.permutation(rows)[:MOST_SHUFFLED_ROWS] for rows in sides])

        def auc(shuffled: list[int]) -> float:
            rows = matrix[some]
            rows[:, shuffled] = random.permutation(rows[:, shuffled])
            return Auc.of(self.scores(rows), is_synthetic[some]).value

        tried = np.union1d(np.argsort(-gains, kind="stable")[:MOST_SHUFFLED], self._triples.columns)
        costs = auc([]) - np.array([auc([j]) for j in tried.tolist()])
        costliest = np.argsort(-costs, kind="stable")[:MOST_NAMED]
        return tried[costliest[costs[costliest] > DETECTED_COLUMN_SHARE * costs.max()]].tolist()


def _groups(candidate: Frame, holdout: Frame, units: Units) -> Array:
    """Number the rows that must share a fold, or the trees would know them again.

    Those are one unit's, or else the repeats of a rare row. Common rows are what trees learn from.
    """
    if units.independent.are_rows:
        return repeats(np.append(candidate.hashes, holdout.hashes))
    return Units.of(candidate.people).pooled_with(Units.of(holdout.people)).of_row


class _Triples:
    """The triples of columns whose halves go together most differently in the two tables.

    Trees split greedily, so they find such a relation only by luck where no pair shows it.
    """

    def __init__(self, matrix: Array, is_synthetic: Array) -> None:
        filled = np.nan_to_num(matrix, nan=-np.inf)
        ascending = np.sort(filled, axis=0)
        middles = ascending[len(matrix) // 2]
        # Cut over the median or under it, whichever is nearer to halving the column.
        is_under = (filled > middles).sum(axis=0) < (filled < middles).sum(axis=0)
        self._cuts = np.where(is_under, np.nextafter(middles, np.float32(-np.inf)), middles)
        halves = (filled > self._cuts)[:, :MOST_IN_TRIPLES].astype(np.float64)
        halves = (halves - halves.mean(axis=0)) / halves.std(axis=0).clip(min=0.1)
        weights = np.where(is_synthetic, 1 / is_synthetic.sum(), -1 / (~is_synthetic).sum())
        gaps = np.zeros((halves.shape[1],) * 3)
        for j in range(halves.shape[1] - 2):
            rest = halves[:, j + 1 :]
            gaps[j, j + 1 :, j + 1 :] = np.triu((rest.T * (weights * halves[:, j])) @ rest, 1)
        best = np.argsort(-np.abs(gaps).round(9), axis=None, kind="stable")[:TRIPLES]
        self.columns = np.column_stack(np.unravel_index(best[gaps.flat[best] != 0], gaps.shape))

    def added(self, matrix: Array) -> Array:
        """Append a column for each triple, that says which halves a row is in."""
        halves = matrix[:, self.columns] > self._cuts[self.columns]
        return np.hstack([matrix, halves @ np.array([1, 2, 4], np.float32)])
