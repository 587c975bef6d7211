"""`utility`: how well boosted trees that were fitted to a candidate predict the holdout."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from samedist.code.grids.blocks import Block
from samedist.core.arrays import Array, as_slice
from samedist.core.thresholds import FEWEST_IN_A_CLASS
from samedist.count.encoded import Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.results.findings import UNJUDGED, Finding
from samedist.results.metrics import DType, Field, Level, Metric
from samedist.results.record import Within
from samedist.score.audit.boosting import Features, Trees
from samedist.score.audit.findings import NoModel, Stated, UtilityLoss, obstacle, tainted, unjudged
from samedist.score.audit.frames import Frame, candidate_frames, real_frames
from samedist.score.audit.intervals import Auc, Interval, fields_of, r_squared
from samedist.score.audit.target import Target
from samedist.score.family import Batch, Family, Outcome

TREES = {"max_depth": 4, "eta": 0.1, "min_child_weight": 2}

_OF_ORIGINAL = Field("original_utility", "The original's", "That of trees fitted to the original.")
_UTILITY = Metric(
    name="utility",
    title="Utility",
    meaning="The score on the holdout of boosted trees that were fitted to it. Higher is better.",
    level=Level.TABLE,
    best=1.0,
    worst=-1.0,
    has_interval=True,
    beside=(
        _OF_ORIGINAL,
        Field("utility_measure", "Measure", "AUC for classes, and R² for a number.", DType.TEXT),
    ),
)
UTILITY = replace(_UTILITY, of_subgroups=(_UTILITY.field, *_UTILITY.interval, _OF_ORIGINAL))


@dataclass(frozen=True)
class _Task:
    """Predicting the target for those of the holdout's rows that have one."""

    workspace: Workspace
    target: Target
    features: Features
    holdout: Frame
    truth: Array

    def predictions(self, frame: Frame) -> Array | None:
        """Fit trees, and return a number for each of the holdout's rows, or one for each class."""
        frame, truth = self.target.known(frame)
        classes = self.target.classes
        if not len(frame) or not len(self.holdout):
            return None
        objective: dict[str, Any] = {"objective": "reg:squarederror"}
        if classes is not None and len(classes) == 2:
            objective = {"objective": "binary:logistic", "base_score": 0.5}
            truth = truth == 1
        elif classes is not None:
            objective = {"objective": "multi:softprob", "num_class": len(classes) + 1}
        fitted, scored = (
            self.features.matrix(f.values)[:, self.target.predictors] for f in (frame, self.holdout)
        )
        are_labels = self.features.are_labels[self.target.predictors]
        trees = Trees(self.workspace, fitted, are_labels, truth, **TREES, **objective)
        return trees.predict(scored)

    def score(
        self, predictions: Array | None, rows: Array | slice = slice(None)
    ) -> Interval | None:
        """Return R², or the mean AUC of each class against the rest, on some of the holdout."""
        truth = self.truth[rows]
        people = self.holdout.people[rows]
        if predictions is None or len(truth) < 2 * FEWEST_IN_A_CLASS or np.ptp(truth) == 0:
            return None
        predictions = predictions[rows]
        confidence = self.workspace.settings.confidence
        if self.target.classes is None:
            found = r_squared(truth, predictions, people, confidence)
            return Interval(*np.clip(found, UTILITY.worst, UTILITY.best).tolist())
        by_class = {1: predictions} if predictions.ndim == 1 else dict(enumerate(predictions.T))
        aucs = [
            Auc.of(scores, truth == k, people).interval(confidence)
            for k, scores in by_class.items()
            if min((truth == k).sum(), (truth != k).sum()) >= FEWEST_IN_A_CLASS
        ]
        return Interval(*np.mean(aucs, axis=0).tolist()) if aucs else None

    def by_subgroup(self, predictions: Array | None) -> Array:
        """Score the one model in each subgroup of the holdout. Return [value or end, subgroup]."""
        found = (self.score(predictions, rows) or [np.nan] * 3 for rows in self._subgroups)
        return np.array(list(found)).T

    @cached_property
    def _subgroups(self) -> list[Array]:
        subgroups = self.workspace.original.subgroups
        holdout = self.workspace.holdout
        assert subgroups and holdout

        def read(span: range) -> Block:
            is_float32 = tuple(holdout.values[j].dtype == np.float32 for j in span)
            return Block(self.holdout.values[None, :, as_slice(span)], is_float32)

        of_row = subgroups.ids_of(read, np.asarray).of_row[0]
        order = np.argsort(of_row, kind="stable")
        return np.split(order, of_row[order].searchsorted(np.arange(len(subgroups)), "right"))[:-1]


@dataclass(frozen=True)
class _Fitted:
    target: Target
    features: Features
    of_original: Array | None  # its trees' predictions


class Utility(Family[_Fitted | None]):
    metrics = (UTILITY,)
    needs = Needs.HOLDOUT
    option = "target"
    libraries = ("xgboost",)

    def fit(self, workspace: Workspace, original: Encoded | None) -> _Fitted | None:
        if obstacle(workspace):
            return None
        target = Target.of(workspace)
        features = Features.of(workspace.original)
        task = _task(workspace, target, features)
        return _Fitted(target, features, task.predictions(real_frames(workspace).original))

    def score(self, fitted: _Fitted | None, batch: Batch) -> Outcome:
        if why := obstacle(batch.workspace):
            return unjudged(batch, why)
        assert fitted
        task = _task(batch.workspace, fitted.target, fitted.features)
        target = fitted.target.name
        if not (usual := task.score(fitted.of_original)):
            return unjudged(batch, _unjudged(NoModel(target, "holdout")))
        outcome = tainted(batch)
        predicted = [
            None if i in outcome.findings else task.predictions(frame)
            for i, frame in enumerate(candidate_frames(batch))
        ]
        for i, predictions in enumerate(predicted):
            if i in outcome.findings:
                continue
            if not (found := task.score(predictions)):
                outcome.findings[i].append(_unjudged(NoModel(target, "candidate")))
                continue
            fields = fields_of(UTILITY, found)
            fields["original_utility"] = usual.value
            fields["utility_measure"] = "R²" if fitted.target.classes is None else "AUC"
            outcome.put(i, len(batch.rows), fields)
            if found.high < usual.low:
                finding = Finding(
                    self.name,
                    self.name,
                    columns=(target,),
                    amounts={"utility": found.value, "original_utility": usual.value},
                    evidence=Stated(self.name, fields),
                )
                outcome.findings[i].append(finding)
        if subgroups := batch.workspace.original.subgroups:
            ours = task.by_subgroup(fitted.of_original)
            theirs = np.stack(list(map(task.by_subgroup, predicted)))
            _add_subgroups(outcome, subgroups.within, target, ours, theirs)
        return outcome


def _unjudged(evidence: NoModel) -> Finding:
    return Finding(UNJUDGED, UTILITY.name, columns=(evidence.target,), evidence=evidence)


def _add_subgroups(
    outcome: Outcome, within: Within, target: str, ours: Array, theirs: Array
) -> None:
    """Add each subgroup's scores, and a finding on those whose interval is under the original's.

    `ours` is [value or end, subgroup], and `theirs` has that for each candidate.
    """
    usual, usual_low, _ = ours
    values, lows, highs = theirs.transpose(1, 0, 2)
    columns = (values, lows, highs, np.broadcast_to(usual, values.shape))
    outcome.by_subgroup = {f.name: c for f, c in zip(UTILITY.of_subgroups, columns, strict=True)}
    for i in np.flatnonzero((highs < usual_low).any(axis=1)).tolist():
        worse = np.flatnonzero(highs[i] < usual_low)
        worse = worse[np.argsort((values[i] - usual)[worse], kind="stable")].tolist()
        names = tuple(within.subgroups[g] for g in worse)
        g = worse[0]
        loss = UtilityLoss(target, within, g, float(values[i, g]), float(usual[g]), names[1:])
        finding = Finding(
            "subgroup_utility",
            UTILITY.name,
            columns=(target,),
            amounts={"utility": loss.utility, "original_utility": loss.original_utility},
            subgroups=names,
            evidence=loss,
        )
        outcome.findings[i].append(finding)


def _task(workspace: Workspace, target: Target, features: Features) -> _Task:
    return _Task(workspace, target, features, *target.known(real_frames(workspace).holdout))
