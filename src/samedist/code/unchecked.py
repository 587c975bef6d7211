"""Finds a candidate's columns that nothing checks. Each fails every gate."""

import shlex

from samedist.code.identifiers import REASONS
from samedist.code.original import Original
from samedist.core.errors import InputError, quoted
from samedist.options.settings import Settings
from samedist.read.columns.keys import is_index_name
from samedist.read.declarations import IGNORED, Declaration
from samedist.read.kinds import NO_VALUES, ONLY_INFINITIES, type_column
from samedist.read.table import Table
from samedist.results.findings import Finding
from samedist.results.record import Skipped


def lacked_by_original(name: str) -> Finding:
    return _unchecked(name.strip(), "that the original lacks")


def never_read(original: Original) -> list[Skipped]:
    """Return its columns that are neither compared, nor tested as keys, nor left out by choice."""
    skipped = (skip for skip in original.skipped if skip.reason not in (*REASONS, IGNORED))
    return [skip for skip in skipped if not is_index_name(skip.name)]


def filled_but_not_read(
    skip: Skipped, table: Table, position: int | None, settings: Settings
) -> list[Finding]:
    """Tell of such a column, if a candidate holds something in it."""
    if position is None or _is_blank(table, position, settings):
        return []
    return [_unchecked(skip.name, f"that is skipped in the original ({skip.reason})")]


def _is_blank(table: Table, position: int, settings: Settings) -> bool:
    try:
        return type_column(table, position, Declaration(), settings) in (NO_VALUES, ONLY_INFINITIES)
    except InputError:
        return False


def _unchecked(name: str, which: str) -> Finding:
    text = (
        f"It has a column {quoted(name)} {which}, so nothing has checked it. Remove it or, if it "
        f"is safe to release, give --ignore {shlex.quote(name)}."
    )
    return Finding("unchecked_column", None, text, (name,), fails=True)
