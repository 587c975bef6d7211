"""Every option of a run, checked once at the door."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from samedist.core import checks
from samedist.core.checks import integer, one_of
from samedist.core.errors import InputError
from samedist.core.limits import (
    FEWEST_ATTACKED,
    MAX_DEPTH,
    MAX_REPLICATES,
    MAX_ROWS,
    MAX_SAMPLE_SIZE,
)
from samedist.core.process_limits import default_threads
from samedist.core.thresholds import LARGEST_DEFAULT_RISK
from samedist.options.option import OptionSet, Topic, option
from samedist.options.reading import ReadingKeywords, ReadingSettings

# A path, a frame, a dict of columns or an array. These share no base class.
TableLike: TypeAlias = Any
# What --max takes, a list of those, or a dict by METRIC or COLUMN:METRIC.
Limits: TypeAlias = float | str | Iterable[float | str] | Mapping[str, float]
Progress: TypeAlias = Callable[[float, int | None], None]
PathLike: TypeAlias = str | os.PathLike[str]


def _names(name: str, value: object) -> tuple[str, ...]:
    return tuple(map(str, checks.comma_list(name, value)))


def _sizes(name: str, value: object) -> tuple[int, ...]:
    size = integer(1, MAX_SAMPLE_SIZE)
    return tuple(sorted({size(name, item) for item in checks.comma_list(name, value)}))


def _rows_or_all(least: int) -> checks.Check:
    def check(name: str, value: object) -> int | None:
        try:
            return None if value == "all" else integer(least, MAX_ROWS)(name, value)
        except InputError:
            rows = "a number of rows" + (f" from {least}" if least > 1 else "")
            raise InputError(
                f"{checks.flag(name)} must be {rows}, or all, not {value!r}."
            ) from None

    return check


def _tolerance(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < 1:
        what = "a distance" if name == "tolerance" else "a risk"
        raise InputError(f"{checks.flag(name)} must be {what} from 0 to under 1, not {value!r}.")
    return float(value)


def _spelled(name: str, value: Any) -> bool | list[str]:
    if name == "metadata":
        return ["(from Python)" if isinstance(value, Mapping) else Path(value).name]
    if isinstance(value, bool):
        return value
    return list(map(str, value)) if isinstance(value, tuple) else [value]


@dataclass(frozen=True, kw_only=True)
class Settings(ReadingSettings):
    """The options that every process of a run needs. `catalogue.resolved` checks the metrics."""

    metrics: tuple[str, ...] = option(
        ("all",),
        Topic.SCORING,
        _names,
        "Such as ks,relation. per_column is all that look at one column alone.",
        "A,B",
    )
    rank_by: str = option(
        "score", Topic.SCORING, checks.text, "Rank by score, or by a metric's mean.", "METRIC"
    )
    alpha: float = option(
        0.05, Topic.SCORING, checks.probability, "Significance level.", "A", float
    )
    depth: int = option(
        5,
        Topic.SCORING,
        integer(1, MAX_DEPTH),
        f"Levels of the median tree, 1 to {MAX_DEPTH}.",
        "N",
        shapes_original=True,
    )
    binning: str = option(
        "auto",
        Topic.SCORING,
        one_of("auto", "width", "count"),
        "Bins of equal width or count; auto goes by skew.",
        "[auto|width|count]",
        shapes_original=True,
    )
    copy_sample: int | None = option(
        1000, Topic.SCORING, _rows_or_all(1), "Rows sampled for near copies.", "N|all"
    )
    rule: tuple[str, ...] = option(
        (),
        Topic.SCORING,
        checks.texts,
        'What every row must keep, such as "start <= end". A breach fails every gate.',
        "TEXT",
        repeatable=True,
    )
    tolerance: float = option(
        0.0,
        Topic.GATING,
        _tolerance,
        "A column differs only if its distance is beyond this, and beyond chance.",
        "T",
        float,
    )
    risk_tolerance: float | None = option(
        None,
        Topic.GATING,
        _tolerance,
        "An audit's risk fails only if it is beyond this, and beyond chance.",
        "T",
        float,
        shown_default=f"the smaller of --tolerance and {LARGEST_DEFAULT_RISK}",
    )
    detail: bool = option(
        True, Topic.PYTHON_ONLY, checks.truth, "Keep what plots need in the result."
    )
    show: str | None = option(
        None, Topic.PYTHON_ONLY, checks.text, "Keep this candidate's plots, whatever its rank."
    )

    device: str = option(
        "auto",
        Topic.COMPUTING,
        one_of("auto", "cpu", "gpu"),
        "auto takes a usable GPU, else NumPy.",
        "[auto|cpu|gpu]",
    )
    jobs: int | None = option(
        None, Topic.COMPUTING, integer(1, 4096), "CPU threads.", "N", shown_default="one a core"
    )
    memory_limit: int | None = option(
        None,
        Topic.COMPUTING,
        checks.byte_count,
        "Working memory, such as 500MB.",
        "SIZE",
        shown_default="2GiB",
    )

    replicates: int = option(
        1000, Topic.RESAMPLING, integer(1, MAX_REPLICATES), "How many resamples.", "N"
    )
    seed: int = option(0, Topic.RESAMPLING, integer(0, 2**64 - 1), "Of the random draws.", "S")
    confidence: float = option(
        0.95, Topic.RESAMPLING, checks.probability, "Of intervals and ties.", "C", float
    )
    sizes: tuple[int, ...] = option(
        (),
        Topic.SIZES,
        _sizes,
        "The sample sizes that power tries.",
        "A,B",
        shown_default="50,100,500 and on, to half of the original",
    )

    target: str | None = option(
        None, Topic.AUDITING, checks.text, "What a model is to predict.", "COLUMN"
    )
    secret: tuple[str, ...] = option(
        (),
        Topic.AUDITING,
        checks.texts,
        "What an outsider must not infer.",
        "COLUMN",
        repeatable=True,
        shown_default="every column",
    )
    known: tuple[str, ...] = option(
        (),
        Topic.AUDITING,
        checks.texts,
        "What an outsider knows of a person. It adds attacks by these columns alone.",
        "COLUMN",
        repeatable=True,
    )
    attacks: int | None = option(
        4000,
        Topic.AUDITING,
        _rows_or_all(FEWEST_ATTACKED),
        "People attacked in each real table.",
        "N|all",
    )

    def for_prepared(self, given: Mapping[str, object]) -> Self:
        """Apply options, but refuse to change those that the original was prepared with."""
        settings = self.updated(given)
        for name, declared in self.options().items():
            if declared.shapes_original and getattr(settings, name) != getattr(self, name):
                raise InputError(
                    f"{name} changes how the original is prepared: give it to Reference."
                )
        return settings

    @property
    def given(self) -> dict[str, bool | list[str]]:
        """The options on reading and on rules that are not at their defaults, with no folders."""
        names = (*ReadingSettings.options(), "rule")
        values = {name: getattr(self, name) for name in names}
        return {name: _spelled(name, v) for name, v in values.items() if v not in (None, ())}

    @property
    def threads(self) -> int:
        return self.jobs or default_threads()


@dataclass(frozen=True, kw_only=True)
class Request(OptionSet):
    """The options that concern this process alone, and so never travel to a worker."""

    holdout: TableLike = option(
        None,
        Topic.SCORING,
        checks.as_given,
        "Real rows kept from the generator: a yardstick.",
        "FILE",
    )
    link: tuple[str, ...] = option(
        (),
        Topic.LINKING,
        checks.texts,
        "A foreign key of a database, beside those of its file and of --metadata.",
        "CHILD.COLUMN=PARENT.COLUMN",
        repeatable=True,
    )
    max: Limits | None = option(
        None,
        Topic.GATING,
        checks.as_given,
        "Fail if any column's distance, or this metric, is over VALUE.",
        "[[COLUMN:]METRIC=]VALUE",
        repeatable=True,
    )
    min: Limits | None = option(
        None,
        Topic.GATING,
        checks.as_given,
        "Fail if an audit's metric, such as utility, is under VALUE. rows=N sets the fewest "
        "rows that pass.",
        "METRIC=VALUE",
        repeatable=True,
    )
    fail_on_different: bool | None = option(
        None, Topic.GATING, checks.truth, "Fail if any column differs beyond chance."
    )
    no_worse_than: TableLike = option(
        None,
        Topic.GATING,
        checks.as_given,
        "Fail what is worse than in this earlier release: its table, or its saved result.",
        "FILE",
    )
    policy: Any = option(
        None,
        Topic.POLICY,
        checks.as_given,
        "A TOML file of options. Those that are given override it.",
        "FILE",
    )
    save_copies: PathLike | None = option(
        None,
        Topic.SCORING,
        checks.as_given,
        "List the copied rows in this .csv or .parquet.",
        "FILE",
    )
    save_broken: PathLike | None = option(
        None,
        Topic.SCORING,
        checks.as_given,
        "List the rows that break a rule in this .csv or .parquet.",
        "FILE",
    )
    save_replicates: PathLike | None = option(
        None, Topic.RESAMPLING, checks.as_given, "Write every replicate to this .parquet.", "FILE"
    )
    scheduler: str | None = option(
        None, Topic.COMPUTING, checks.text, "Run on this Dask cluster.", "ADDRESS"
    )
    client: Any = option(
        None, Topic.PYTHON_ONLY, checks.as_given, "A distributed.Client to run on."
    )
    progress: Progress | None = option(
        None,
        Topic.PYTHON_ONLY,
        checks.as_given,
        "Called with the candidates done so far, and their total or None.",
    )

    @property
    def listings(self) -> dict[str, Path]:
        """The files to list flagged rows in, by the name of the metric that flags them."""
        paths = {"copied": self.save_copies, "broken": self.save_broken}
        return {name: Path(path) for name, path in paths.items() if path is not None}

    @property
    def files(self) -> list[Path]:
        """The files that the run itself writes."""
        replicates = [] if self.save_replicates is None else [Path(self.save_replicates)]
        return [*self.listings.values(), *replicates]

    @property
    def is_remote(self) -> bool:
        return self.scheduler is not None or self.client is not None


class Keywords(ReadingKeywords, total=False):
    """What Python's callers may give for each option. None stands for the default."""

    metrics: str | Iterable[str] | None
    rank_by: str | None
    alpha: float | None
    depth: int | None
    binning: Literal["auto", "width", "count"] | None
    copy_sample: int | Literal["all"] | None
    rule: str | Iterable[str] | None
    tolerance: float | None
    risk_tolerance: float | None
    detail: bool | None
    show: str | int | None
    device: Literal["auto", "cpu", "gpu"] | None
    jobs: int | None
    memory_limit: int | str | None
    replicates: int | None
    seed: int | None
    confidence: float | None
    sizes: int | str | Iterable[int] | None
    target: str | None
    secret: str | Iterable[str] | None
    known: str | Iterable[str] | None
    attacks: int | Literal["all"] | None
    holdout: TableLike
    link: str | Iterable[str] | None
    max: Limits | None
    min: Limits | None
    fail_on_different: bool | None
    no_worse_than: TableLike
    policy: PathLike | None
    save_copies: PathLike | None
    save_broken: PathLike | None
    save_replicates: PathLike | None
    scheduler: str | None
    client: Any
    progress: Progress | None


OPTIONS = Settings.options() | Request.options()
