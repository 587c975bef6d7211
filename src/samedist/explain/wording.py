"""Puts a finding's evidence into words."""

from dataclasses import replace
from functools import singledispatch

from samedist.results.findings import Finding


@singledispatch
def sentence(evidence: object) -> str:
    """Say what a typed record of evidence shows. Each module of sentences registers its types."""
    raise TypeError(f"{type(evidence).__name__} has no wording.")


def worded(finding: Finding) -> Finding:
    """Return the finding with its sentence, in place of its evidence."""
    if finding.evidence is None:
        return finding
    return replace(finding, text=sentence(finding.evidence), evidence=None)


def in_table(table: str | None, text: str) -> str:
    """Say which of a database's tables some sentences are about, if any."""
    return text if table is None else f"Table {table}: {text}"


def joined(phrases: list[str], word: str = "and") -> str:
    """Join phrases as in "a, b and c"."""
    *others, last = phrases
    return f"{', '.join(others)} {word} {last}" if others else last
