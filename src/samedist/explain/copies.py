"""The sentences about rows that copy real ones, or repeat each other."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from samedist.core.errors import listed, quoted
from samedist.core.limits import FEWEST_ATTACKED
from samedist.count.encoded import RARE
from samedist.explain.wording import sentence
from samedist.results.findings import Finding, percent
from samedist.score.copies.chance import excess
from samedist.score.copies.findings import (
    HOLDOUT_COPIES,
    REUSED_TEXT,
    WHOLE_COPIES,
    DoubtedMatches,
    EqualCopies,
    MissingMatches,
    NearCopies,
    RealIdentifiers,
    UnsoundHoldout,
    Verbatim,
    WholeCopies,
)
from samedist.score.repeats import RepeatedRows

_UNNAMED = "its row names (the first column, which has no name)"
HOLDOUT_ADVICE = "The holdout is real people too: keep it from the generator."
NEAR_ADVICE = (
    "Near copies mean that the generator reuses several values of one real person at a time, which "
    "can show who was in the data. Larger leaves or neighbourhoods, more smoothing or noise, or "
    "fewer epochs usually help."
)
WHY_COUNTED = (
    "Fresh real rows match too, so Copied counts only what is surely beyond chance, and each row "
    "under one kind; chance for near copies is that of the closeness at which a table stands out "
    "most, so it changes from table to table."
)


class CopyPart(NamedTuple):
    """One kind of copy, in shares of a candidate's rows. NaN is a share that was not measured."""

    title: str
    share: float
    chance: float
    counted: float


def copy_parts(value: Callable[[str], Any], findings: Iterable[Finding]) -> list[CopyPart]:
    """Divide a table's `copied` among the kinds of copy, so that the counted shares add up."""
    found = {f.kind: f for f in findings if f.metric == "copied"}
    copied = value("copied")
    exact = min(copied, _excess(found.get("exact_copies")))
    of_holdout = min(copied - exact, _excess(found.get(HOLDOUT_COPIES)))
    changed = value("changed_column")
    widest = "partial_copies" if changed and "near_copies" not in found else "near_copies"
    widest = next(
        (kind for kind in ("identifiers", REUSED_TEXT, WHOLE_COPIES) if kind in found), widest
    )
    counted = {
        "exact_copies": exact,
        HOLDOUT_COPIES: of_holdout,
        widest: copied - exact - of_holdout,
    }
    titles = {
        "exact_copies": "Equal to a rare real row",
        "partial_copies": f"Equal but for {changed or 'one column'}, with the exact ones",
        "near_copies": "Near one real row",
        HOLDOUT_COPIES: "Taken from the holdout",
        WHOLE_COPIES: "Together, one real person's rows",
        "identifiers": "With a real identifier",
        REUSED_TEXT: "With a real text's words",
    }
    told = []
    for kind, title in titles.items():
        share = value(kind)
        chance = value(f"{kind}_chance")
        if kind in (HOLDOUT_COPIES, REUSED_TEXT, WHOLE_COPIES) and kind in found:
            share, chance = (found[kind].amounts.get(n, math.nan) for n in ("share", "chance"))
        if share >= 0 or counted.get(kind, 0) > 0:
            told.append(CopyPart(title, share, chance, counted.get(kind, 0 * copied)))
    return told


def _excess(finding: Finding | None) -> float:
    """Return the share that a finding adds to `copied`. One with no share stands for all of it."""
    if not finding:
        return 0.0
    share = finding.amounts.get("share", 1.0)
    chance = finding.amounts.get("chance", 0.0)
    return finding.amounts.get("excess") or excess(share, chance)  # which format 4 did not save


@sentence.register
def _equal_copies(found: EqualCopies) -> str:
    row = "a rare row of the holdout" if found.of_holdout else "a rare real row"
    what = f"equal {row}{_but(found.changed)}" if found.changed else f"are exact copies of {row}"
    what += f" (one that at most {RARE} people have)"
    usual = "fresh real rows would give"
    if found.is_measured:
        other = "original" if found.of_holdout else "holdout"
        usual = f"by how often it matches the {other}'s people, chance would give"
    text = f"{percent(found.share)} of its rows {what}; {usual} {_about(found.chance)}."
    return f"{text} {HOLDOUT_ADVICE}" if found.of_holdout else text


@sentence.register
def _near_copies(found: NearCopies) -> str:
    text = _near_share(found.share, found.chance, found.of_holdout)
    # They are counted among some rows, and exact copies are never among them.
    about = "At least" if found.is_least else "About"
    if found.of_holdout:
        return f"{about} {text} {HOLDOUT_ADVICE}"
    if found.beside_exact:
        return f"At least another {text}" if found.is_least else f"Another {text}"
    return f"{about} {text}" if found.beside_partial else f"{about} {text} {NEAR_ADVICE}"


def _near_share(share: float, chance: float, of_holdout: bool = False) -> str:
    row = "row of the holdout" if of_holdout else "real row"
    return (
        f"{percent(share)} of its rows are near copies, far nearer to one {row} than to any "
        f"other; fresh real rows would give {_about(chance)}."
    )


@sentence.register
def _whole_copies(found: WholeCopies) -> str:
    whose = "one in the holdout" if found.of_holdout else "a real one"
    text = (
        f"{percent(found.share)} of its rows belong to a {quoted(found.unit)} that has just the "
        f"same rows as {whose}; chance would give {_about(found.chance)}."
    )
    return f"{text} {HOLDOUT_ADVICE}" if found.of_holdout else text


@sentence.register
def _verbatim(found: Verbatim) -> str:
    return (
        "It is the original, or a part of it: each row is real, and none stands more often than "
        "there."
    )


@sentence.register
def _missing_matches(found: MissingMatches) -> str:
    return (
        f"Its rows equal the original's{_but(found.changed)} less often than the holdout's, beyond "
        "chance. Such gaps are left by dropping rows that match by chance, and can show who is "
        "real."
    )


@sentence.register
def _doubted_matches(found: DoubtedMatches) -> str:
    share = percent(found.share)
    why = f"{share} of its rows equal a rare real row, and here chance could give as many"
    if found.of_repeats:
        why = (
            f"{share} of its rows equal a real row{_but(found.changed)}, and many of the "
            f"original's rows stand over {RARE} times. Those may be people whom a join or a weight "
            "repeats, or rows that many people share"
        )
    return f"Copying cannot be told from chance: {why}. {_holdout_advice(found.holdout)}"


def _holdout_advice(holdout: UnsoundHoldout | None) -> str:
    if not holdout:
        return "Give --holdout: real people whom the generator never saw."
    why = holdout.overlap or f"it has fewer than {FEWEST_ATTACKED} {holdout.noun}"
    return f"The holdout cannot settle it, as {why}. Give another."


@sentence.register
def _real_identifiers(found: RealIdentifiers) -> str:
    names = listed(quoted(name) if name else _UNNAMED for name in found.columns)
    what = "texts" if found.are_texts else "identifiers"
    if found.of_holdout:
        return f"It carries the holdout's {what}, in {names}. {HOLDOUT_ADVICE}"
    return f"It carries real {what}, in {names}."


@sentence.register
def _repeated_rows(found: RepeatedRows) -> str:
    return (
        f"{found.repeats:,} of its {found.rows:,} rows repeat an earlier row, far beyond the "
        "original's rate."
    )


def of_share(kind: str, share: float, chance: float) -> Finding:
    """Word the exact or the near copies of a result that saved only their shares."""
    is_near = kind == "near_copies"
    text = _near_share(share, chance) if is_near else sentence(EqualCopies(share, chance))
    return Finding(kind, "copied", text, amounts={"share": share, "chance": chance})


def exact_matches(value: Callable[[str], Any]) -> str | None:
    """Tell a candidate's exact matches beside chance's, whether or not they are beyond it.

    `value` gives the candidate's fields, and NaN for those that were not measured.
    """
    share = value("exact_copies")
    chance = value("exact_copies_chance")
    if not share + chance >= 0:
        return None
    count = round(value("rows") * share)
    expected = value("rows") * chance
    told = f"{count:,} rows equal" if count > 1 else f"{count or 'No'} row equals"
    decimals = 1 if expected < 10 else 0
    usual = "none" if expected < 0.05 else f"about {expected:,.{decimals}f}"
    return f"{told} a rare real row; chance would give {usual}."


def _but(changed: str | None) -> str:
    return f" in every column but {changed}" if changed else ""


def _about(chance: float) -> str:
    return percent(round(chance, 5))
