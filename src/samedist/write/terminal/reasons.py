"""What is wrong with each candidate, in words."""

import shlex
from collections import Counter
from collections.abc import Iterator

from samedist.core.errors import listed
from samedist.explain.entries import Entry
from samedist.explain.gate_message import Advice
from samedist.explain.reasons import first_clause, reasons_of
from samedist.explain.summary import differences
from samedist.results.record import Record
from samedist.write.terminal.cells import Bullet, Footnote, Piece

MOST_EXPLAINED = 8
# The reasons that are told of each of several candidates, of one alone, and of one that passed.
FEW_REASONS = 3
MANY_REASONS = 10
REASONS_OF_A_PASS = 2


def reasons(record: Record, entries: list[Entry], in_full: bool) -> Iterator[Piece]:
    """Explain the few that matter most. What is true of them all is told once."""
    chosen = _that_matter([entry for entry in entries if entry.is_readable])
    entries = [entry for entry in entries if entry in chosen[:MOST_EXPLAINED]]
    is_brief = not in_full and len(entries) == 1 and entries[0].value("passed") == 1
    most = None if in_full else FEW_REASONS if len(entries) > 1 else MANY_REASONS
    most = REASONS_OF_A_PASS if is_brief else most
    found = [[reason.text for reason in reasons_of(e, e.failures, most)] for e in entries]
    times = Counter(text for texts in found for text in dict.fromkeys(texts))
    advice = Advice()
    if shared := [text for text in times if times[text] == len(entries) > 1][:most]:
        yield from ("", f"In each of the {len(entries)} below:")
        yield from (Bullet(advice.without(text)) for text in shared)
    for entry, texts in zip(entries, found, strict=True):
        texts = [text for text in texts if text not in shared]
        yield from ("", f"{entry.name}: {differences(entry, 30 if in_full else 5)}")
        told = map(advice.without, texts[:most])
        yield from map(Bullet, map(first_clause, told) if is_brief else told)
        if most and len(texts) > most:
            yield Bullet(f"There is more: --show {shlex.quote(entry.name)}")
    if untold := chosen[MOST_EXPLAINED:]:
        what = "fail or differ" if record.gate else "differ"
        names = listed(entry.name for entry in untold)
        yield from ("", f"These {what} too: {names}. --show NAME says why.")
    for failure in (failure for entry in entries for failure in entry.failures):
        advice.without(failure.cause)
    yield from map(Footnote, advice.taken)


def _that_matter(entries: list[Entry]) -> list[Entry]:
    """List those with something to tell: first the best, then those that fail or have a flaw."""
    found = [
        entry
        for entry in entries
        if len(entries) == 1
        or entry.failures
        or entry.differs.any()
        or entry.saved_findings
        or entry.value("p_value") <= entry.record.settings.alpha
    ]
    return sorted(found, key=lambda e: (e is not entries[0], not e.failures, not e.flawed))
