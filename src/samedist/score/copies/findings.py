"""The findings about copies, each with its evidence. `explain.copies` words them."""

from collections.abc import Iterator
from dataclasses import dataclass

from samedist.core.thresholds import LEAST_ADDED_COPIES
from samedist.results.findings import Finding
from samedist.score.copies.exact import Matches
from samedist.score.copies.margins import NearShares
from samedist.score.copies.texts import Reuse
from samedist.score.copies.whole_units import UnitCopies

# The kinds of finding that other code looks for.
HOLDOUT_COPIES = "holdout_copies"
GAPS = "missing_matches"
REUSED_TEXT = "reused_text"
WHOLE_COPIES = "whole_copies"


@dataclass(frozen=True)
class EqualCopies:
    """Rows that equal a rare real row, beyond chance."""

    share: float
    chance: float
    changed: str | None = None  # the one column in which they may differ
    is_measured: bool = False  # the other real table gave `chance`
    of_holdout: bool = False


@dataclass(frozen=True)
class NearCopies:
    """Rows that are far nearer to one real row than to any other, beyond chance."""

    share: float
    chance: float
    is_least: bool  # there may be more
    of_holdout: bool
    beside_exact: bool
    beside_partial: bool


@dataclass(frozen=True)
class Verbatim:
    """The candidate is the original, or a part of it."""


@dataclass(frozen=True)
class MissingMatches:
    """The original's people are matched less often than the holdout's."""

    changed: str | None


@dataclass(frozen=True)
class UnsoundHoldout:
    """Why a holdout cannot show that matches are chance."""

    overlap: str | None  # if it has none, it is too small
    noun: str  # of its units


@dataclass(frozen=True)
class DoubtedMatches:
    """Matches that only a sound holdout could tell from chance."""

    share: float
    changed: str | None
    of_repeats: bool  # they are matches of rows that the original repeats
    holdout: UnsoundHoldout | None


@dataclass(frozen=True)
class RealIdentifiers:
    """Columns that name people, and hold a real table's values."""

    columns: tuple[str, ...]
    of_holdout: bool
    are_texts: bool


@dataclass(frozen=True)
class ReusedText:
    """Texts that have the rare runs of one real person's words, beyond chance."""

    column: str
    share: float
    chance: float
    of_holdout: bool


@dataclass(frozen=True)
class WholeCopies:
    """Units that have all the rows of one real unit and no other, beyond chance."""

    unit: str  # the column that names them
    share: float
    chance: float
    of_holdout: bool


VERBATIM = Finding("exact_copies", "copied", evidence=Verbatim())


def of_rows(
    exact: Matches, partial: Matches, changed: str | None, near: NearShares
) -> Iterator[Finding]:
    """Yield a finding for each kind of copy that adds to the narrower kinds."""
    explained = exact.excess
    if exact.excess:
        yield of_matches(exact, None)
    has_partial = partial.adds_copies_to(exact)
    if has_partial:
        explained = partial.excess
        yield of_matches(partial, changed)
    least = explained + LEAST_ADDED_COPIES if explained else 0
    if near.excess and exact.excess + near.excess > least:
        yield of_near(near, beside_exact=bool(exact.excess), beside_partial=has_partial)


def of_near(
    near: NearShares,
    of_holdout: bool = False,
    beside_exact: bool = False,
    beside_partial: bool = False,
) -> Finding:
    return Finding(
        HOLDOUT_COPIES if of_holdout else "near_copies",
        "copied",
        amounts={"share": near.share, "chance": near.chance, "excess": near.excess},
        evidence=NearCopies(
            near.share, near.chance, near.is_least, of_holdout, beside_exact, beside_partial
        ),
    )


def of_matches(matches: Matches, changed: str | None, of_holdout: bool = False) -> Finding:
    kind = "partial_copies" if changed else "exact_copies"
    return Finding(
        HOLDOUT_COPIES if of_holdout else kind,
        "copied",
        columns=(changed,) if changed else (),
        rows=matches.rows,
        amounts={"share": matches.share, "chance": matches.chance, "excess": matches.excess},
        evidence=EqualCopies(
            matches.share, matches.chance, changed, matches.is_measured, of_holdout
        ),
    )


def of_gaps(changed: str | None) -> Finding:
    columns = (changed,) if changed else ()
    return Finding(GAPS, None, columns=columns, evidence=MissingMatches(changed))


def of_identifiers(
    columns: tuple[str, ...], of_holdout: bool = False, are_texts: bool = False
) -> Finding:
    kind = HOLDOUT_COPIES if of_holdout else "identifiers"
    evidence = RealIdentifiers(columns, of_holdout, are_texts)
    return Finding(kind, "copied", columns=columns, evidence=evidence)


def of_units(unit: str, found: UnitCopies, of_holdout: bool) -> Finding:
    return Finding(
        HOLDOUT_COPIES if of_holdout else WHOLE_COPIES,
        "copied",
        amounts={"share": found.share, "chance": found.chance},
        evidence=WholeCopies(unit, found.share, found.chance, of_holdout),
    )


def of_text(column: str, found: Reuse, of_holdout: bool) -> Finding:
    return Finding(
        HOLDOUT_COPIES if of_holdout else REUSED_TEXT,
        "copied",
        columns=(column,),
        amounts={"share": found.share, "chance": found.chance},
        evidence=ReusedText(column, found.share, found.chance, of_holdout),
    )
