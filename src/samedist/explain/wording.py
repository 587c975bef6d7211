"""Puts a finding's evidence into words."""

import math
from dataclasses import replace
from functools import singledispatch

from samedist.core.errors import counted
from samedist.results.findings import Finding

# A larger share would round up to every row.
ANY_SHARE = 0.99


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


def beyond_chance(tolerance: float | None, noun: str = "tolerance") -> str:
    return f"beyond chance and the {noun}" if tolerance else "beyond chance"


def how_many_differ(count: int, total: int, noun: str) -> str:
    return f"{count:,} of {counted(total, noun)} {'differs' if count == 1 else 'differ'}"


def rows_in(share: float) -> tuple[int, int]:
    """Turn a share into so many rows in 100, or in more. Round up, since it is a limit."""
    of = next((size for size in (100, 1000, 10_000) if share * size >= 0.95), 100_000)
    return max(1, math.ceil(share * of - 1e-9)), of
