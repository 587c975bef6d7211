"""Says why a column has no interval."""

from samedist.core.thresholds import FEWEST_INTERVAL_VALUES
from samedist.judge.bootstrap import lacks_interval
from samedist.results.scores import Scores


def note_missing_intervals(scores: Scores) -> None:
    """Add to the note of each column that is too short for `bootstrap` to give an interval."""
    noun = "time blocks" if "design_effect" in scores.by_column else "values"
    noun = "entities" if "entities" in scores.by_candidate else noun
    note = f"No interval, as one table has fewer than {FEWEST_INTERVAL_VALUES} {noun} here."
    for fields in scores.of_columns:
        is_short = lacks_interval(fields) & (fields["n"] > 0) & (fields["m"] > 0)
        notes = fields["note"] = fields["note"].copy()
        notes[is_short] = [f"{other} {note}" if other else note for other in notes[is_short]]
