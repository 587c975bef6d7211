"""Says why a column has no interval."""

from samedist.core.errors import counted
from samedist.core.thresholds import FEWEST_INTERVAL_VALUES
from samedist.judge.bootstrap import lacks_interval
from samedist.results.record import Terms
from samedist.results.scores import Scores


def note_missing_intervals(scores: Scores, terms: Terms) -> None:
    """Add to the note of each column that is too short for `bootstrap` to give an interval."""
    noun = "value" if terms.independent == "row" else terms.independent
    note = f"No interval, as one table has fewer than {counted(FEWEST_INTERVAL_VALUES, noun)} here."
    for fields in scores.of_columns:
        is_short = lacks_interval(fields) & (fields["n"] > 0) & (fields["m"] > 0)
        notes = fields["note"] = fields["note"].copy()
        notes[is_short] = [f"{other} {note}" if other else note for other in notes[is_short]]
