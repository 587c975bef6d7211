"""Rules that some columns add up to a constant, as a one-hot group or shares of 100 do.

The search starts from flags that exclude each other, and from numbers that have a slope near −1 in
the regression of one of them. Dirty rows, empty cells and other sums blur both, so columns are then
added or dropped while that steadies the total.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, compress

import numpy as np

from samedist.core.arrays import Array
from samedist.core.thresholds import RULE_LEAST_ROWS
from samedist.count.expressions import FLOAT32_NOISE, Check, Op, any_of, cell
from samedist.score.rules.quantity import Quantity
from samedist.score.rules.real_rows import RealRows, Sampled, evaluated
from samedist.score.rules.regression import Regression
from samedist.score.rules.rule import Claim, Rule, is_telling, most_exceptions
from samedist.score.rules.sums import PRINTING_ERROR, ROUNDED_STEPS, last_digit

# Two flags exclude each other if this share of the rarer one's rows have both, at most.
MOST_OVERLAP = 0.02
# The search starts from such flags if this share of the rows have one.
LEAST_COVERED = 0.9
# It starts from the numbers whose slope is this near to −1,
SLOPE_ERROR = 0.5
# and so many standard errors from 0,
SLOPE_DEVIATIONS = 4
# if their sum has at most this share of the variance that it would have were they independent.
MOST_VARIANCE = 0.5
# A column to add or drop is chosen on so many pairs of rows whose totals differ.
PROBED_PAIRS = 128
# On all pairs, it must then help more often than it harms, by so many standard errors.
CHANGE_DEVIATIONS = 3


@dataclass(frozen=True)
class Total(Claim):
    columns: tuple[str, ...]
    total: float
    kind = "sum"


def totals(columns: list[Sampled], numbers: Regression | None, real: RealRows) -> Iterator[Rule]:
    """Yield the totals among flags, and then among `numbers`."""
    taken: set[int] = set()  # the columns that are in a rule need start no search
    flags = _with_rare_rows([column for column in columns if column.is_flag], real)
    for members in chain(_of_flags(flags, taken), _of_numbers(numbers, taken) if numbers else ()):
        places = {column.place for column in members}
        if len(places) > 1 and not places <= taken and (rule := _rule(members, real)):
            taken |= places
            yield rule


def _with_rare_rows(flags: list[Sampled], real: RealRows) -> list[Sampled]:
    """Add to the sample the rows that have a flag which it lacks, so that groups are whole."""
    unseen = tuple(flag.place for flag in flags if flag.ascending[-1] == 0)
    if not unseen or len(flags[0].values) == real.rows:
        return flags
    rows = real.rows_meeting(Check(any_of([cell(j).apply(Op.EQUAL, 1) for j in unseen]), unseen))
    if not len(rows):
        return flags
    places = [flag.place for flag in flags]
    added = np.unique(real.in_rows(places, rows), axis=1)  # whatever the original's order
    return [
        replace(flag, values=np.append(flag.values, more))
        for flag, more in zip(flags, added, strict=True)
    ]


def _of_flags(flags: list[Sampled], taken: set[int]) -> Iterator[list[Sampled]]:
    """Yield, from each flag in turn, the commonest flags that exclude it and each other."""
    if len(flags) < 2:
        return
    values = np.array([column.values for column in flags])
    is_set = (values == 1).astype(np.float32)
    together = is_set @ is_set.T
    counts = together.diagonal()
    excludes = (together <= MOST_OVERLAP * np.minimum.outer(counts, counts)) & (counts > 0)
    shares = counts / [len(column.ascending) for column in flags]
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    stems = [flag.name.rpartition("_")[0] for flag in flags]
    tried: set[bytes] = set()
    for first in commonest:
        most_covered = shares[first] + shares[excludes[first]].sum()
        if flags[first].place in taken or most_covered < LEAST_COVERED:
            continue
        is_member = np.arange(len(flags)) == first
        is_open = excludes[first].copy()
        # Where the values leave a choice, a name tips it, as job_none does beside job_cook.
        order = sorted(commonest, key=lambda j: (stems[j] != stems[first], flags[j].place in taken))
        for j in order:
            if is_open[j]:
                is_member[j] = True
                is_open &= excludes[j]
        if shares[is_member].sum() >= LEAST_COVERED and is_member.tobytes() not in tried:
            tried.add(is_member.tobytes())
            yield list(compress(flags, _steadied(values, is_member, counts > 0)))


def _of_numbers(regression: Regression, taken: set[int]) -> Iterator[list[Sampled]]:
    """Yield, from each predicted column in turn, those that take from it what they gain."""
    columns = regression.columns
    is_number = np.array([not column.is_date for column in columns])
    least_correlation = SLOPE_DEVIATIONS / np.sqrt(regression.values.shape[1])
    starts = (np.abs(regression.slopes() + 1) < SLOPE_ERROR) & is_number
    starts &= regression.partial_correlations() > least_correlation
    tried: set[bytes] = set()
    # The widest column comes first, as its slopes are the surest.
    for k in np.argsort(-regression.spreads[regression.predicted], kind="stable").tolist():
        is_member = starts[k]
        if columns[regression.predicted[k]].place in taken or is_member.tobytes() in tried:
            continue
        tried.add(is_member.tobytes())
        if is_member.sum() > 1 and _cancel(regression, is_member):
            yield list(compress(columns, _steadied(regression.values, is_member, is_number)))


def _cancel(regression: Regression, is_member: Array) -> bool:
    """Tell whether some columns' sum varies much less than it would if they were independent."""
    spreads = regression.spreads[is_member]
    variance = spreads @ regression.correlations[np.ix_(is_member, is_member)] @ spreads
    return bool(variance < MOST_VARIANCE * (spreads @ spreads))


def _steadied(values: Array, is_member: Array, may_join: Array) -> Array:
    """Add or drop one column at a time, while that brings adjacent rows' totals closer.

    Only the direction of each change counts, so wild values and empty cells mislead nothing.
    """
    is_member = is_member.copy()
    for _ in range(len(values)):
        members = values[is_member]
        gaps = np.diff(members.sum(axis=0))
        noise = FLOAT32_NOISE * np.abs(members[:, 1:]).sum(axis=0)
        probed = np.flatnonzero(np.abs(gaps) > noise)[:PROBED_PAIRS]
        if not len(probed):
            break
        signs = np.where(is_member, -1, may_join)
        changes = signs[:, None] * (values[:, probed + 1] - values[:, probed])
        j = int(_gains(gaps[probed], changes, noise[probed]).argmax())
        if _gains(gaps, signs[j] * np.diff(values[j]), noise) <= 0:
            break
        is_member[j] = not is_member[j]
    return is_member


def _gains(gaps: Array, changes: Array, noise: Array) -> Array:
    """Count the gaps that each line of changes narrows, less those that chance could have."""
    growth = np.abs(gaps + changes) - np.abs(gaps)
    narrowed = np.count_nonzero(growth < -noise, axis=-1)
    widened = np.count_nonzero(growth > noise, axis=-1)
    return narrowed - widened - CHANGE_DEVIATIONS * np.sqrt(2 * widened)


def _rule(members: list[Sampled], real: RealRows) -> Rule | None:
    """Make the rule that the columns have a total: exactly, or else to each one's rounding."""
    values = np.array([column.values for column in members])
    values = values.compress(np.isfinite(values).all(axis=0), axis=1)
    applicable = values.shape[1]
    # The total is told, so it must be that of enough people.
    if applicable < max(RULE_LEAST_ROWS, members[0].fewest_rows):
        return None
    middle = float(np.median(values.sum(axis=0)))
    magnitude = float(np.median(np.abs(values).sum(axis=0)))
    unit = last_digit(values.T)
    rounding = PRINTING_ERROR * magnitude if unit < 1 else 0.0
    if magnitude >= ROUNDED_STEPS * unit:
        rounding += len(members) * unit / 2
    for error in (0.0, rounding):
        total = _roundest(middle, max(error / 4, unit / 2 or FLOAT32_NOISE * magnitude))
        rule = _of_total(members, total, unit / 2 + error, real)
        exceptions = np.count_nonzero(evaluated(rule.check.case, members))
        if exceptions <= most_exceptions(applicable):
            # Such columns are often empty together, so only the filled rows are shuffled.
            shuffled = sum(np.roll(line, k) for k, line in enumerate(values))
            missed = np.abs(shuffled - total) > unit / 2 + error + FLOAT32_NOISE * magnitude
            size = len(members[0].values)
            return rule if is_telling(missed.sum() / size, exceptions / size, real.rows) else None
    return None


def _roundest(value: float, error: float) -> float:
    """Return the number with the fewest digits that is within an error of a value."""
    rounded = [0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 16))]
    return next((number for number in rounded if abs(number - value) <= error), value)


def _of_total(members: list[Sampled], total: float, error: float, real: RealRows) -> Rule:
    members = sorted(members, key=lambda column: column.name)
    added = reduce(Quantity.plus, (column.quantity for column in members))
    # Fresh units use a column that the original never does as often as a real one is alone in one.
    sampled = real.sampled_units
    users = (sampled[np.abs(column.values[: len(sampled)]) > 0] for column in members)
    lone_rows = [len(units) for units in users if len(units) and (units == units[0]).all()]
    return Rule(
        Total(tuple(column.name for column in members), total),
        Check(added.differs_from(Quantity.of(total), error), tuple(c.place for c in members)),
        overfit=sum(lone_rows),
        chance_units=len(lone_rows),
    )
