"""Which options each command takes."""

from samedist.options.option import Topic
from samedist.options.settings import OPTIONS


def about(*topics: Topic) -> list[str]:
    """Name the options of some topics, in that order."""
    return [name for topic in topics for name in OPTIONS if OPTIONS[name].topic is topic]


_OF_EVERY_RUN = about(Topic.SCORING, Topic.GATING, Topic.READING, Topic.COMPUTING)
_OF_TABLES = {"holdout", "rule", "save_copies", "save_broken", *about(Topic.READING)}
# These divide one table, or choose it.
NOT_FOR_DATABASES = ("within", "group_by", "table")
# The options that name columns: any number of a table's, or one.
OF_COLUMNS = ("ignore", "categorical", "numeric", "datetime")
OF_ONE_COLUMN = ("entity", "time")
TAKEN = {
    "compare": _OF_EVERY_RUN,
    "bootstrap": [*about(Topic.RESAMPLING), *_OF_EVERY_RUN],
    "power": [*about(Topic.SIZES, Topic.RESAMPLING), *_OF_EVERY_RUN],
    "audit": [*about(Topic.AUDITING), "confidence", *_OF_EVERY_RUN],
    "related": ["link", *(name for name in _OF_EVERY_RUN if name not in NOT_FOR_DATABASES)],
    "paired": [name for name in _OF_EVERY_RUN if name not in _OF_TABLES],
    "clean": [
        *("metrics", "rule", "device", "jobs", "memory_limit"),
        *("holdout", "save_copies", "save_broken"),
        *about(Topic.READING),
    ],
    "report": about(Topic.GATING),
    # What a prepared original depends on. Each of its calls is then one of the commands.
    "Reference": [*about(Topic.READING, Topic.COMPUTING), "depth", "binning"],
}
