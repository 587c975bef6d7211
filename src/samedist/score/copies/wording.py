"""The findings about copies."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from samedist.core.errors import listed, quoted
from samedist.count.encoded import RARE
from samedist.results.findings import UNJUDGED, Finding, percent
from samedist.score.copies.exact import WORTH_TELLING, Matches
from samedist.score.copies.near import NearCopies

# The kinds of finding that other code looks for.
HOLDOUT_COPIES, GAPS = "holdout_copies", "missing_matches"
HOLDOUT_ADVICE = "The holdout is real people too: keep it from the generator."
VERBATIM = Finding(
    "exact_copies",
    "copied",
    "It is the original, or a part of it: each row is real, and none stands more often than there.",
)
NEAR_ADVICE = (
    "Near copies mean that the generator reuses several values of one real person at a time, which "
    "can show who was in the data. Larger leaves or neighbourhoods, more smoothing or noise, or "
    "fewer epochs usually help."
)


def of_rows(
    exact: Matches, partial: Matches, changed: str | None, near: NearCopies
) -> Iterator[Finding]:
    told = exact.excess
    if exact.excess:
        yield _of_matches(exact, None)
    if partial.adds_copies_to(exact):
        told = partial.excess
        yield _of_matches(partial, changed)
    if near.excess and exact.excess + near.excess > (told and told + WORTH_TELLING):
        finding = of_share("near_copies", near.share, near.chance)
        # They are counted in a sample, and exact copies are never among them.
        text = f"{'Another' if exact.excess else 'About'} {finding.text}"
        yield replace(finding, text=text if told else f"{text} {NEAR_ADVICE}")


def of_share(kind: str, share: float, chance: float) -> Finding:
    """Word the exact or the near copies from their shares alone."""
    what = "are exact copies of real rows"
    if kind == "near_copies":
        what = "are near copies, far nearer to one real row than to any other"
    text = f"{percent(share)} of its rows {what}; fresh real rows would give {_about(chance)}."
    return Finding(kind, "copied", text, amounts={"share": share, "chance": chance})


def of_holdout(matches: Matches, changed: str | None) -> Finding:
    finding = _of_matches(matches, changed, of_holdout=True)
    return replace(finding, kind=HOLDOUT_COPIES, text=f"{finding.text} {HOLDOUT_ADVICE}")


def _of_matches(matches: Matches, changed: str | None, of_holdout: bool = False) -> Finding:
    what = "are exact copies of " + ("the holdout's rows" if of_holdout else "real rows")
    if changed:
        row = "a row of the holdout" if of_holdout else "a real row"
        what = f"equal {row} in every column but {changed}"
    usual = "fresh real rows would give"
    if matches.is_measured:
        other = "original" if of_holdout else "holdout"
        usual = f"by how often it matches the {other}'s people, chance would give"
    return Finding(
        "partial_copies" if changed else "exact_copies",
        "copied",
        f"{percent(matches.share)} of its rows {what}; {usual} {_about(matches.chance)}.",
        (changed,) if changed else (),
        matches.rows,
        {"share": matches.share, "chance": matches.chance},
    )


def of_gaps(changed: str | None) -> Finding:
    where = f" in every column but {changed}" if changed else ""
    text = (
        f"Its rows equal the original's{where} less often than the holdout's, beyond chance. Such "
        "gaps are left by dropping rows that match by chance, and can show who is real."
    )
    return Finding(GAPS, None, text, (changed,) if changed else ())


def of_unjudged(
    matches: Matches, changed: str | None, of_repeats: bool, unsoundness: str | None
) -> Finding:
    share, where = percent(matches.share), f" in every column but {changed}" if changed else ""
    why = f"{share} of its rows equal a rare real row, and here chance could give as many"
    if of_repeats:
        why = (
            f"{share} of its rows equal a real row{where}, and many of the original's rows stand "
            f"over {RARE} times. Those may be people whom a join or a weight repeats, or rows that "
            "many people share"
        )
    advice = "Give --holdout: real people whom the generator never saw."
    if unsoundness:
        advice = f"The holdout cannot settle it, as {unsoundness}. Give another."
    return Finding(UNJUDGED, "copied", f"Copying cannot be told from chance: {why}. {advice}")


def of_identifiers(columns: tuple[str, ...], of_holdout: bool = False) -> Finding:
    names = listed(map(quoted, columns))
    if of_holdout:
        text = f"It carries the holdout's identifiers, in {names}. {HOLDOUT_ADVICE}"
        return Finding(HOLDOUT_COPIES, "copied", text, columns)
    return Finding("identifiers", "copied", f"It carries real identifiers, in {names}.", columns)


def exact_matches(value: Callable[[str], Any]) -> str:
    """Tell a candidate's exact matches beside chance's, whether or not they are beyond it."""
    rows, share, chance = value("rows"), value("exact_copies"), value("exact_copies_chance")
    if not share + chance >= 0:
        return ""
    count, expected = round(rows * share), rows * chance
    told = f"{count:,} rows equal" if count > 1 else f"{count or 'No'} row equals"
    usual = "none" if expected < 0.05 else f"about {expected:,.{int(expected < 10)}f}"
    return f"{told} a rare real row; chance would give {usual}."


def _about(chance: float) -> str:
    return percent(round(chance, 5))
