"""From a power study: how many of a candidate's rows it takes to show a difference."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from samedist.core.errors import counted, listed
from samedist.results.record import Record, StudyRow
from samedist.score import catalogue
from samedist.score.summary import judged_columns

ENOUGH_POWER = 0.8
GOAL = f"{ENOUGH_POWER:.0%}"
MOST_NAMED = 4
LARGER_SIZES = "--sizes tries others, up to half of a candidate."


class Reach(NamedTuple):
    """The smallest size with enough power, in its best column; or else the largest tested."""

    size: int
    column: str
    metric: str
    power: float
    others: tuple["Reach", ...] = ()  # of a table: those of its other columns, the easiest first

    @property
    def is_enough(self) -> bool:
        return self.power >= ENOUGH_POWER

    @property
    def metric_title(self) -> str:
        return catalogue.metrics()[self.metric].title


def power_of(candidate: str | None) -> Callable[[StudyRow], float | None]:
    """Return the function that gives a candidate's power in a row. None is the holdout."""
    if candidate is None:
        return lambda row: row.holdout_power if isinstance(row.holdout_power, float) else None
    return lambda row: row.power.get(candidate)


def judged_rows(record: Record) -> list[StudyRow]:
    """Return the study's rows whose metric judges their column."""
    study = record.study or []
    judges = {
        metric: dict(zip(record.column_names, judged_columns(metric, record.columns), strict=True))
        for metric in {row.metric for row in study}
    }
    return [row for row in study if judges[row.metric][row.column]]


def by_column(study: list[StudyRow], candidate: str | None) -> dict[str, Reach]:
    """Find how few rows show each column's difference, the easiest first."""
    found = [
        Reach(row.size, row.column, row.metric, power)
        for row, power in zip(study, map(power_of(candidate), study), strict=True)
        if power is not None
    ]
    found.sort(key=lambda r: (0, r.size, -r.power) if r.is_enough else (1, -r.size, -r.power))
    best: dict[str, Reach] = {}
    for reach in found:
        best.setdefault(reach.column, reach)
    return best


def reach_of(study: list[StudyRow], candidate: str | None) -> Reach | None:
    """Find how few rows show a table's difference. None if every size was too large for it."""
    found = list(by_column(study, candidate).values())
    return found[0]._replace(others=tuple(found[1:])) if found else None


def as_percent(power: float) -> str:
    """Format a power, rounded down, lest 79.6% read as enough."""
    return f"{int(100 * power + 1e-9)}%"


def size_words(reach: Reach) -> str:
    """Spell a reach for a table, as in "500 (93%)" or "more than 1,069 (41%)"."""
    size = f"{reach.size:,} ({as_percent(reach.power)})"
    return size if reach.is_enough else f"more than {size}"


def in_words(record: Record, reach: Reach | None) -> str:
    """Tell one table's reach in a sentence that does not name it."""
    if reach is None:
        return (
            f"Every tested size is over half its {record.unit}, so its power is unknown. "
            "Lower --sizes."
        )
    if not reach.is_enough:
        return (
            f"If it differs, it takes more than {record.units(reach.size)} to show that {GOAL} of "
            f"the time. So many do {as_percent(reach.power)} of the time at best, in "
            f"{reach.column}, by {reach.metric_title}. {LARGER_SIZES}"
        )
    return " ".join([_shown(record, reach), *_other_columns(record, reach)])


def _shown(record: Record, reach: Reach, whose: str = "") -> str:
    return (
        f"{record.units(reach.size)}{whose} are enough to show that {reach.column} differs: "
        f"they do {as_percent(reach.power)} of the time, by {reach.metric_title}."
    )


def _other_columns(record: Record, reach: Reach) -> list[str]:
    by_size = defaultdict(list)
    for other in (other for other in reach.others if other.is_enough):
        by_size[other.size].append(other.column)
    needs = [f"{record.units(size)} for {listed(names, 3)}" for size, names in by_size.items()]
    told = [f"For {GOAL} in other columns, it takes {'; '.join(needs)}."] if needs else []
    if rest := [other for other in reach.others if not other.is_enough]:
        nearest = rest[0]
        told.append(
            f"In {counted(len(rest), 'column')}, it takes more than {record.units(nearest.size)}, "
            f"if there is a difference: so many show one at most {as_percent(nearest.power)} of "
            f"the time. {LARGER_SIZES}"
        )
    return told


def headline(record: Record, names: list[str]) -> tuple[str, list[str]]:
    """Answer a study's question for some candidates, and say which columns need more."""
    if not names:
        return (
            "With no candidate, this shows the distance that chance alone gives at each size.",
            [],
        )
    study = judged_rows(record)
    reaches = {name: reach_of(study, name) for name in names}
    enough = {name: reach for name, reach in reaches.items() if reach and reach.is_enough}
    if len(names) == 1 and enough:
        [(name, reach)] = enough.items()
        return _shown(record, reach, f" of {name}"), _other_columns(record, reach)
    if len(names) == 1 or not any(reaches.values()):
        return in_words(record, reaches[names[0]]), []
    if not enough:
        return f"No tested size shows a difference in any column {GOAL} of the time.", [
            LARGER_SIZES
        ]
    by_size = defaultdict(list)
    for name, reach in sorted(enough.items(), key=lambda found: found[1].size):
        by_size[reach.size].append(name)
    needs = "; ".join(f"{record.units(s)} of {listed(n, MOST_NAMED)}" for s, n in by_size.items())
    sentences = []
    others = [(r, name) for name, reach in enough.items() for r in reach.others if r.is_enough]
    hardest = max(others, key=lambda found: found[0].size, default=None)
    if hardest and hardest[0].size > enough[hardest[1]].size:
        reach, name = hardest
        example = f"{record.units(reach.size)} for {reach.column} in {name}"
        sentences.append(f"Other columns need more, such as {example}.")
    if rest := [name for name in reaches if name not in enough]:
        sentences.append(f"No tested size is enough for {listed(rest, MOST_NAMED)}. {LARGER_SIZES}")
    return (
        f"To show that at least one column differs, {GOAL} of the time, it takes {needs}.",
        sentences,
    )
