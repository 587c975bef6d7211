"""Which fields a result has, by level and in order."""

from dataclasses import dataclass, field, replace
from itertools import starmap

import numpy as np

from samedist.core.arrays import Array
from samedist.results.metrics import DType, Field, Level
from samedist.results.record import Header
from samedist.results.scores import OBJECTS, Scores, nulls
from samedist.score import catalogue
from samedist.score.within import WithinFields, as_means

_COUNTS = (
    Field("n", "Original's values", "Its cells that are not empty.", DType.INTEGER, True),
    Field("m", "Candidate's values", "Its cells that are not empty.", DType.INTEGER, True),
)
_ENTITIES = Field("entities", "Entities", "How many the candidate has.", DType.INTEGER)
_OF_ENTITIES = (
    Field("n_entities", "Original's entities", "Those that have a value.", DType.INTEGER, True),
    Field("m_entities", "Candidate's entities", "Those that have a value.", DType.INTEGER, True),
    Field(
        "design_effect",
        "Design effect",
        "How many rows count as one independent value in the tests.",
        never_null=True,
    ),
)
_NOTE = Field("note", "Note", "Why a value is missing.", DType.TEXT)
_OF_CANDIDATE = (
    Field("rows", "Rows", "How many rows the candidate has.", DType.INTEGER, True),
    Field("rank", "Rank", "1 plus the number of candidates with a smaller score.", DType.INTEGER),
    Field("distance", "Distance", "The mean of the columns' distances.", never_null=True),
    catalogue.SCORE.field,
    Field(
        "worst_column",
        "Worst column",
        "It has the largest distance, of those that fail if any do.",
        DType.TEXT,
        True,
    ),
    Field(
        "possible_copy",
        "Possible copy",
        "Copied is above 0, or every distance is 0.",
        DType.BOOL,
        True,
    ),
    Field("too_few_rows", "Too few rows", "It is under the gate's floor on rows.", DType.BOOL),
    Field("error", "Error", "Why the candidate could not be read.", DType.TEXT),
)
_OF_BOOTSTRAP = (
    Field("score_low", "Score at least", "The low end of its interval."),
    Field("score_high", "Score at most", "The high end of its interval."),
    Field("p_value", "Whole-table p", "How often chance alone gives so large a difference."),
    Field(
        "best_share", "Ranks first", "In what share of the resamples it ranks first.", is_share=True
    ),
    Field("tied_for_best", "Tied for best", "Its gap to the leader could be noise.", DType.BOOL),
)
_PASSED = Field("passed", "Gate", "Whether it met every limit that was set.", DType.BOOL)


_OF_DATABASE = ("rank", "score", "passed")  # which its tables do not have


def in_units(by_column: dict[str, Array]) -> dict[str, Array]:
    """Return a table's fields with those that count units, which may be its rows."""
    counts = by_column["m"]
    of_rows = (by_column["n"], counts, np.ones(counts.shape))
    return {f.name: values for f, values in zip(_OF_ENTITIES, of_rows, strict=True)} | by_column


def _intervals(name: str) -> tuple[Field, ...]:
    title = catalogue.metrics()[name].title
    return (
        Field(f"{name}_low", f"{title} at least", "The low end of its interval."),
        Field(f"{name}_high", f"{title} at most", "The high end of its interval."),
        Field(
            f"{name}_perm_p",
            f"{title} permutation p",
            "How often dealing the rows anew gives as much.",
        ),
    )


@dataclass(frozen=True)
class Fields:
    by_candidate: dict[str, Field]
    by_column: dict[str, Field]
    within: WithinFields = field(default_factory=WithinFields)
    by_table: dict[str, Field] = field(default_factory=dict)

    @classmethod
    def of(cls, header: Header) -> "Fields":
        """List a result's fields. `passed` is among them if it has a gate."""
        metrics = header.settings.metrics
        found = cls._of_table(header, metrics)
        if header.tables:
            own = [f for name, f in found.by_candidate.items() if name not in _OF_DATABASE]
            return cls(
                found.by_candidate,
                found.by_column | {f.name: f for f in _OF_ENTITIES},
                by_table={f.name: replace(f, never_null=False) for f in (*own, _ENTITIES)},
            )
        if not header.within:
            return found
        measured = catalogue.of_groups(metrics)
        units = [] if header.entity is None else [_ENTITIES]
        within = WithinFields.of(metrics, units, cls._of_table(header, measured).by_column)
        return cls(found.by_candidate, as_means(found.by_column, measured), within)

    @classmethod
    def _of_table(cls, header: Header, metrics: tuple[str, ...]) -> "Fields":
        distance, *others = catalogue.reported(metrics, Level.COLUMN)
        by_column = [*_COUNTS, distance.field, _NOTE, *distance.beside]
        by_column += [f for metric in others for f in metric.fields]
        by_candidate = [*_OF_CANDIDATE]
        by_candidate += [f for m in catalogue.reported(metrics, Level.TABLE) for f in m.fields]
        by_candidate += [f for metric in others for f in metric.of_candidate]
        if header.entity is not None:
            by_column += _OF_ENTITIES
            by_candidate += [_ENTITIES]
        elif header.original.blocks:
            by_column += [
                replace(f, title=f.title.replace("entities", "time blocks")) for f in _OF_ENTITIES
            ]
        if header.command == "bootstrap":
            by_column += [f for name in catalogue.resampled(metrics) for f in _intervals(name)]
            by_candidate += _OF_BOOTSTRAP
        by_candidate += [_PASSED] if header.gate else []
        return cls({f.name: f for f in by_candidate}, {f.name: f for f in by_column})

    def blank(self, header: Header) -> Scores:
        """Make the scores of no candidate. Joined to others, it gives them every field."""

        def level(fields: dict[str, Field], extent: tuple[int, ...]) -> dict[str, Array]:
            return {name: nulls(f.dtype in OBJECTS, (0, *extent)) for name, f in fields.items()}

        by_column = level(self.by_column, (len(header.columns),))
        within = starmap(level, self.within.levels(header))
        return Scores([], level(self.by_candidate, ()), by_column, {}, *within)
