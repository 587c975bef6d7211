"""`detection`: how well boosted trees tell a candidate's rows from the holdout's."""

from typing import Any

import numpy as np

from samedist.core.arrays import Array
from samedist.count.encoded import Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.results.findings import UNJUDGED, Finding
from samedist.results.metrics import DType, Field, Level, Metric
from samedist.score.audit import wording
from samedist.score.audit.boosting import Features, Trees
from samedist.score.audit.frames import Frame, candidate_frames, real_frames
from samedist.score.audit.intervals import Auc, fields_of
from samedist.score.audit.sampling import repeats
from samedist.score.audit.unjudged import obstacle, tainted, unjudged
from samedist.score.family import Batch, Family, Outcome

TREES = {"objective": "binary:logistic", "max_depth": 6, "eta": 0.1, "min_child_weight": 3}
# People of each table, in each half.
FEWEST_IN_A_FOLD = 15
# So many triples of columns are pointed out to the trees, from among so many columns.
TRIPLES, MOST_IN_TRIPLES = 4, 100
# A column is named if shuffling it costs this share of what the most telling one does.
TELLING, MOST_NAMED = 0.25, 6
# So many columns are tried, on so many rows of each table.
MOST_SHUFFLED, MOST_SHUFFLED_ROWS = 20, 2000

DETECTION = Metric(
    name="detection",
    title="Detection",
    meaning="The AUC with which boosted trees tell its rows from real ones. 0.5 is a coin toss.",
    level=Level.TABLE,
    best=0.5,
    has_interval=True,
    statement=wording.detection,
    beside=(Field("detected_columns", "By", "The columns that give it away.", DType.NAMES),),
)


class Detection(Family[Features]):
    metrics = (DETECTION,)
    needs = Needs.HOLDOUT
    libraries = ("xgboost",)

    def fit(self, workspace: Workspace, original: Encoded | None) -> Features:
        return Features.of(workspace)

    def score(self, fitted: Features, batch: Batch) -> Outcome:
        if why := obstacle(batch.workspace):
            return unjudged(batch, why)
        outcome, holdout = Outcome(), real_frames(batch.workspace).holdout
        outcome.findings |= (left_out := tainted(batch))
        for i, frame in enumerate(candidate_frames(batch)):
            if i in left_out:
                continue
            if not (fields := _detected(batch.workspace, fitted, frame, holdout)):
                text = "It has too few different rows or entities to fit a detector to."
                outcome.findings[i].append(Finding(UNJUDGED, self.name, text))
                continue
            outcome.put(i, len(batch.rows), fields)
            if fields["detection_low"] > DETECTION.best:
                text, columns = wording.detection(fields.get), fields["detected_columns"]
                amounts = {"auc": fields["detection"]}
                outcome.findings[i].append(
                    Finding(self.name, self.name, text, columns, None, amounts)
                )
        return outcome


def _detected(
    workspace: Workspace, features: Features, candidate: Frame, holdout: Frame
) -> dict[str, Any] | None:
    """Fit trees to half the rows, and score the others. Two folds would not be independent."""
    matrix = features.matrix(np.vstack([candidate.values, holdout.values]))
    is_synthetic = np.arange(len(matrix)) < len(candidate)
    groups = _groups(candidate, holdout, bool(workspace.original.entity))
    is_tested = (np.random.default_rng(0).random(groups.max() + 1) < 0.5)[groups]
    folds = (groups[(is_tested == a) & (is_synthetic == b)] for a in (0, 1) for b in (0, 1))
    if min(len(np.unique(fold)) for fold in folds) < FEWEST_IN_A_FOLD:
        return None
    detector = _Detector(workspace, features, matrix[~is_tested], is_synthetic[~is_tested])
    tested, truth = matrix[is_tested], is_synthetic[is_tested]
    auc = Auc.of(detector.scores(tested), truth, groups[is_tested])
    found = auc.interval(workspace.settings.confidence)
    telling = detector.telling(tested, truth) if found.low > DETECTION.best else []
    names = tuple(workspace.original.columns[j].name for j in telling)
    return fields_of(DETECTION, found) | {"detected_columns": names}


class _Detector:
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
        random, gains = np.random.default_rng(0), self._trees.gains[: matrix.shape[1]]
        sides = (np.flatnonzero(is_synthetic == side) for side in (False, True))
        some = np.concatenate([random.permutation(rows)[:MOST_SHUFFLED_ROWS] for rows in sides])

        def auc(shuffled: list[int]) -> float:
            rows = matrix[some]
            rows[:, shuffled] = random.permutation(rows[:, shuffled])
            return Auc.of(self.scores(rows), is_synthetic[some]).value

        tried = np.union1d(np.argsort(-gains, kind="stable")[:MOST_SHUFFLED], self._triples.columns)
        costs = auc([]) - np.array([auc([j]) for j in tried.tolist()])
        costliest = np.argsort(-costs, kind="stable")[:MOST_NAMED]
        return tried[costliest[costs[costliest] > TELLING * costs.max()]].tolist()


def _groups(candidate: Frame, holdout: Frame, has_entities: bool) -> Array:
    """Number the rows that must share a fold, or the trees would know them again.

    Those are an entity's, or else the repeats of a rare row. Common rows are what trees learn from.
    """
    if has_entities:
        return np.append(candidate.people, candidate.people[-1] + 1 + holdout.people)
    return repeats(np.append(candidate.hashes, holdout.hashes))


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
