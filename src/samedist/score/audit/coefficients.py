"""`coefficient_overlap`: whether a linear model tells the same story in a candidate."""

import math
from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from samedist.count.encoded import Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.options.settings import Settings
from samedist.results.findings import UNJUDGED, Finding
from samedist.results.metrics import DType, Field, Level, Metric
from samedist.score.audit.findings import ChangedTerms, NoModel, TermsLeftOut, unjudged
from samedist.score.audit.frames import candidate_frames, real_frames
from samedist.score.audit.intervals import Interval, z_of
from samedist.score.audit.regression import Estimates, Regression
from samedist.score.audit.target import Target
from samedist.score.family import Batch, Family, Outcome


class Coefficient(NamedTuple):
    term: str
    original: float
    original_low: float
    original_high: float
    value: float | None
    low: float | None
    high: float | None
    overlap: float
    change: str | None


_PARTS = (
    Field("term", "Term", "A label is held against its column's commonest.", DType.TEXT),
    Field("original", "Original", "Its coefficient there, for each unit; a date's is a day."),
    Field("original_low", "Low", ""),
    Field("original_high", "High", ""),
    Field("value", "Candidate", "Its coefficient there."),
    Field("low", "Low", ""),
    Field("high", "High", ""),
    Field(
        "overlap", "Overlap", "The mean share of each interval that is in the other.", is_share=True
    ),
    Field(
        "change", "Change", "Of sign or significance; lost if it could not be fitted.", DType.TEXT
    ),
)
OVERLAP = Metric(
    name="coefficient_overlap",
    title="Coefficient overlap",
    meaning="How far the intervals of a linear or logistic model's coefficients overlap the "
    "original's, on average. Fresh rows of the same number give about 0.7.",
    level=Level.TABLE,
    best=1.0,
    worst=0.0,
    beside=(
        Field(
            "changed_coefficients",
            "Changed",
            "Terms that change sign or significance.",
            DType.NAMES,
        ),
        Field("coefficients", "Coefficients", "In both tables.", DType.RECORDS, parts=_PARTS),
    ),
)


class Coefficients(Family[tuple[Regression, Estimates]]):
    metrics = (OVERLAP,)
    needs = Needs.HOLDOUT
    option = "target"
    libraries = ("statsmodels",)

    def fit(self, workspace: Workspace, original: Encoded | None) -> tuple[Regression, Estimates]:
        frame = real_frames(workspace).original
        regression = Regression.of(workspace.original, frame, Target.of(workspace))
        return regression, regression.fitted(frame)

    def score(self, fitted: tuple[Regression, Estimates], batch: Batch) -> Outcome:
        regression, ours = fitted
        settings = batch.workspace.settings
        target = regression.target.name
        is_told = ~np.isnan(ours.values)
        if not is_told.any():
            evidence = NoModel(target, "original")
            return unjudged(
                batch, Finding(UNJUDGED, self.name, columns=(target,), evidence=evidence)
            )
        outcome = Outcome()
        if regression.left_out:
            outcome.notes.append(TermsLeftOut(target, regression.left_out))
        for i, frame in enumerate(candidate_frames(batch)):
            theirs = regression.fitted(frame, is_told)
            found = list(_compared(regression, ours, theirs, settings))
            fields: dict[str, Any] = {
                "coefficient_overlap": float(np.mean([term.overlap for term in found])),
                "changed_coefficients": tuple(term.term for term in found if term.change),
                "coefficients": found,
            }
            outcome.put(i, len(batch.rows), fields)
            changes = _changes(target, found, ours, theirs, settings.alpha)
            if changes.moved or changes.lost:
                finding = Finding("coefficients", self.name, columns=(target,), evidence=changes)
                outcome.findings[i].append(finding)
        return outcome


def _changes(
    target: str, found: list[Coefficient], ours: Estimates, theirs: Estimates, alpha: float
) -> ChangedTerms:
    """Find the terms that are lost, and the changes beyond chance: fresh rows make others too."""
    with np.errstate(all="ignore"):
        gaps = np.abs(ours.values - theirs.values) / np.hypot(ours.errors, theirs.errors)
    has_moved = gaps[~np.isnan(ours.values)] > z_of(alpha / 2 / len(found))
    moved = tuple((term.term, term.change) for term in compress(found, has_moved) if term.change)
    return ChangedTerms(target, moved, tuple(term.term for term in found if term.value is None))


def _compared(
    regression: Regression, ours: Estimates, theirs: Estimates, settings: Settings
) -> Iterator[Coefficient]:
    """Yield each term that the original can tell, with its interval in both tables."""
    z = z_of((1 - settings.confidence) / 2)
    critical = z_of(settings.alpha / 2)
    numbers = np.column_stack([*ours, *theirs]).tolist()
    for term, (a, a_error, b, b_error) in zip(regression.terms, numbers, strict=True):
        if math.isnan(a):
            continue
        first = Interval(a, a - z * a_error, a + z * a_error)
        second = Interval(b, b - z * b_error, b + z * b_error)
        if not all(map(math.isfinite, second)):
            yield Coefficient(term.name, *first, None, None, None, 0.0, "lost")
            continue
        shared = max(0.0, min(first.high, second.high) - max(first.low, second.low))
        overlap = min(1.0, (shared / a_error + shared / b_error) / (4 * z))
        was_significant = abs(a) > critical * a_error
        is_significant = abs(b) > critical * b_error
        change = None
        if (was_significant or is_significant) and (a < 0) != (b < 0):
            change = "sign"
        elif was_significant != is_significant:
            change = "significance"
        yield Coefficient(term.name, *first, *second, overlap, change)
