"""A linear or logistic model of the target, with the same terms in every table."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from samedist.code.original import Original
from samedist.core.arrays import Array
from samedist.core.thresholds import TERM_LEAST_PEOPLE, TERM_LEAST_SHARE
from samedist.score.audit.frames import Frame
from samedist.score.audit.target import Target, centre_and_spread, standardised

MOST_TERMS = 100
ROWS_A_TERM = 10
# A flag needs so many rows on each side, and of each class there, or its coefficient runs off.
FEWEST_ON_A_SIDE = 3
# A term is left out if those before it explain all but this share of its spread.
ALIASED = 1e-4
NEWTON_STEPS = 20
# So many terms may be dropped, one at a time, for a logistic model to converge.
MOST_RUNAWAYS = 3


class Term(NamedTuple):
    """A number, standardised; or else a flag for some labels, or for an empty cell."""

    name: str
    column: int
    labels: Array | None = None  # NaN stands for the empty cell
    centre: float = 0.0
    spread: float = 1.0
    negated: bool = False  # it flags the values that are none of those labels

    def values(self, frame: Frame) -> Array:
        cells = frame.values[:, self.column]
        if self.labels is None:
            return np.where(np.isfinite(cells), standardised(cells, self.centre, self.spread), 0)
        is_empty = ~np.isfinite(cells) & np.isnan(self.labels).any()
        return ((np.isin(cells, self.labels) | is_empty) != self.negated).astype(float)


class Estimates(NamedTuple):
    """Arrays by term, in the columns' own units. NaN where a table cannot tell."""

    values: Array
    errors: Array


@dataclass(frozen=True)
class Regression:
    target: Target
    terms: list[Term]
    left_out: int  # terms that there was no room for
    modelled: int  # the class that a logistic model is of
    is_clustered: bool  # a person may have several rows

    @classmethod
    def of(cls, original: Original, frame: Frame, target: Target) -> "Regression":
        frame, truth = target.known(frame)
        terms = [term for j in target.predictors.tolist() for term in _terms(original, frame, j)]
        most = min(MOST_TERMS, len(frame) // ROWS_A_TERM)
        is_binary = target.classes is None or len(target.classes) == 2
        modelled = 1 if is_binary else int(np.bincount(truth, minlength=1).argmax())
        return cls(
            target,
            terms[:most],
            len(terms[most:]),
            modelled,
            not original.units.independent.are_rows,
        )

    def fitted(self, frame: Frame, wanted: Array | None = None) -> Estimates:
        """Fit the model, or some of its terms, to a table."""
        frame, truth = self.target.known(frame)
        is_logistic = self.target.classes is not None
        truth = (truth == self.modelled).astype(float) if is_logistic else truth
        found = Estimates(*np.full((2, len(self.terms)), np.nan))
        if not self.terms or len(frame) < 2 * len(self.terms) + 2 or np.ptp(truth) == 0:
            return found
        design = np.column_stack([np.ones(len(frame)), *(t.values(frame) for t in self.terms)])
        sides = (truth == 0, truth == 1) if is_logistic else (slice(None),)
        usable = [0]  # the intercept
        for k, term in enumerate(self.terms, 1):
            fewest = min(np.bincount(design[side, k] > 0, minlength=2).min() for side in sides)
            is_wanted = wanted is None or wanted[k - 1]
            if is_wanted and (term.labels is None or fewest >= FEWEST_ON_A_SIDE):
                usable.append(k)
        kept = _independent(design, usable)
        people = frame.people if self.is_clustered else None
        estimates = _fit(truth, design[:, kept], is_logistic, people)
        units = np.array([term.spread for term in self.terms])[kept[1:] - 1]
        with np.errstate(over="ignore"):
            for out, values in zip(found, estimates, strict=True):
                out[kept[1:] - 1] = values[1:] * (1 if is_logistic else self.target.spread) / units
        is_told = np.isfinite(found.values) & np.isfinite(found.errors) & (found.errors > 0)
        return Estimates(*np.where(is_told, found, np.nan))


def _terms(original: Original, frame: Frame, j: int) -> list[Term]:
    """Return a column's terms: its number, or a flag for each common label but the commonest."""
    column = original.columns[j]
    cells = frame.values[:, j]

    def is_common(term: Term) -> bool:
        rows = term.values(frame) > 0
        return (
            rows.sum() >= TERM_LEAST_SHARE * len(rows)
            and len(np.unique(frame.people[rows])) >= TERM_LEAST_PEOPLE
        )

    empty = Term(f"{column.name} is empty", j, np.array([np.nan]))
    if not column.labels:
        number = Term(column.name, j, None, *centre_and_spread(cells[np.isfinite(cells)]))
        return [number, empty] if is_common(empty) else [number]
    codes, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    commonest = codes[np.argsort(-counts, kind="stable")][: int(1 / TERM_LEAST_SHARE)]
    names = [column.labels.names[k] for k in column.labels.codes.searchsorted(commonest)]
    for k in np.flatnonzero(~column.labels.may_name(commonest)).tolist():
        names[k] = f"(not named) #{k + 1}"
    flags = (
        Term(f"{column.name} = {n}", j, np.array([c]))
        for n, c in zip(names, commonest, strict=True)
    )
    terms = list(filter(is_common, (*flags, empty)))
    if not terms:
        return []
    # The first is what the others are measured against.
    named = np.concatenate([term.labels for term in terms])
    other = Term(f"{column.name} is another label", j, named, negated=True)
    return [*terms[1:], other] if is_common(other) else terms[1:]


def _independent(design: Array, columns: list[int]) -> Array:
    """Keep each column that those before it do not explain."""
    products = design.T @ design
    kept = []
    sizes = products.diagonal().copy()
    for k in columns:
        if products[k, k] > ALIASED * sizes[k]:
            products -= np.outer(products[k], products[k]) / products[k, k]
            kept.append(k)
    return np.array(kept)


def _fit(truth: Array, design: Array, is_logistic: bool, people: Array | None) -> Estimates:
    """Fit by statsmodels. Errors are robust to unequal spreads, or to the rows of one person."""
    from statsmodels.discrete.discrete_model import Logit
    from statsmodels.regression.linear_model import OLS

    options: dict[str, Any] = (
        {"disp": False, "maxiter": NEWTON_STEPS} if is_logistic else {"cov_type": "HC1"}
    )
    if people is not None:
        options |= {"cov_type": "cluster", "cov_kwds": {"groups": people}}
    found = Estimates(*np.full((2, design.shape[1]), np.nan))
    kept = np.arange(design.shape[1])
    with (
        warnings.catch_warnings(action="ignore"),
        suppress(np.linalg.LinAlgError, ZeroDivisionError),
    ):
        for _ in range(min(len(kept) - 1, 1 + MOST_RUNAWAYS)):
            model = (Logit if is_logistic else OLS)(truth, design[:, kept]).fit(**options)
            if not is_logistic or model.mle_retvals["converged"]:
                found.values[kept] = model.params
                found.errors[kept] = model.bse
                break
            # Some rows are told apart perfectly. Do without the last term that runs off with them.
            variances = model.normalized_cov_params.diagonal()[1:]
            variances = np.abs(np.nan_to_num(variances, nan=np.inf))
            kept = np.delete(kept, 1 + np.flatnonzero(variances >= variances.max() / 2)[-1])
    return found
