"""Says where a candidate has too few rows: to test a subgroup, or for an interval."""

from samedist.core.errors import counted, listed
from samedist.core.thresholds import FEWEST_INTERVAL_VALUES
from samedist.explain.wording import sentence
from samedist.judge.bootstrap import lacks_interval
from samedist.judge.subgroups import Shortfall
from samedist.results.scores import Scores


@sentence.register
def _shortfall(found: Shortfall) -> str:
    count = counted(len(found.subgroups), "subgroup")
    which = f"{count} of {' and '.join(found.within.columns)} ({listed(found.subgroups)})"
    if not found.are_absent:
        few = f"too few {found.within.unit}"
        return f"It has {few} to test in {which}: under half of the original's share."
    if found.is_beyond_chance:
        return f"It has no row in {which}."
    return (
        f"It has no row in {which}. At its size that could be chance, but nothing there was "
        "checked."
    )


def note_missing_intervals(scores: Scores) -> None:
    """Add to the note of each column that is too short for `bootstrap` to give an interval."""
    noun = "entities" if "entities" in scores.by_candidate else "values"
    note = f"No interval, as one table has fewer than {FEWEST_INTERVAL_VALUES} {noun} here."
    for fields in filter(None, (scores.by_column, scores.in_subgroups)):
        is_short = lacks_interval(fields) & (fields["n"] > 0) & (fields["m"] > 0)
        notes = fields["note"] = fields["note"].copy()
        notes[is_short] = [f"{other} {note}" if other else note for other in notes[is_short]]
