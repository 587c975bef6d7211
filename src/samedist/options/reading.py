"""The options that say how tables are read."""

import codecs
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Protocol, TypeAlias, TypedDict, runtime_checkable

from samedist.core import checks
from samedist.core.checks import flag
from samedist.core.errors import InputError
from samedist.options.file_rules import FileRule, file_rules
from samedist.options.option import OptionSet, Topic, option


@runtime_checkable
class DescribesItself(Protocol):
    """Such as SDV's `Metadata`."""

    def to_dict(self) -> dict[str, Any]: ...


# An array's columns are named by their numbers.
ColumnNames: TypeAlias = str | int | Iterable[str | int]
Metadata: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | DescribesItself


def _separator(name: str, value: object) -> str:
    character = "\t" if value in ("tab", "\\t") else str(value)
    if len(character) != 1 or not character.isascii() or character in '"\r\n\0':
        raise InputError(f"{flag(name)} must be one ASCII character or 'tab', not {value!r}.")
    return character


def strptime_format(spelling: str) -> str:
    """Writers drop a leading zero with %-d or %#d. `strptime` reads that as %d, and only so."""
    return re.sub(r"(%%)|%[-#]", lambda match: match[1] or "%", spelling)


def _date_format(name: str, value: Any) -> str:
    try:
        if "%" in (value := strptime_format(value)):
            datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(value), value)
            return str(value)
    except (TypeError, ValueError, re.error):
        pass
    raise InputError(f"{flag(name)} must be a strptime format such as %d/%m/%Y, not {value!r}.")


def _metadata(name: str, value: object) -> object:
    if isinstance(value, DescribesItself):
        return value.to_dict()
    if not isinstance(value, str | os.PathLike | Mapping):
        raise InputError(f"{flag(name)} must be SDV's Metadata, its dict, or the path of its JSON.")
    return value


def _encodings(name: str, value: object) -> tuple[FileRule, ...]:
    rules = []
    for patterns, codec in file_rules(value):
        try:
            "".encode(codec)
        except (LookupError, ValueError):
            raise InputError(f"{flag(name)} {codec!r} is not a known text encoding.") from None
        rules.append(FileRule(patterns, codecs.lookup(codec).name))
    return tuple(rules)


def _one_a_file(name: str, value: object) -> tuple[FileRule, ...]:
    rules = file_rules(value)
    if len(dict(rules)) < len(set(rules)):
        raise InputError(
            f"{flag(name)} names two {name}s of one file, and a run reads only one. "
            f"Copy the {'workbook' if name == 'sheet' else 'file'}, and name a {name} of each copy."
        )
    return rules


def _of_columns(meaning: str, metavar: str = "COLUMN") -> Any:
    return option(
        (), Topic.READING, checks.texts, meaning, metavar, repeatable=True, shapes_original=True
    )


@dataclass(frozen=True, kw_only=True)
class ReadingSettings(OptionSet):
    group_by: str | None = option(
        None, Topic.READING, checks.text, "Each file holds many candidates, named here.", "COLUMN"
    )
    entity: str | None = option(
        None,
        Topic.READING,
        checks.text,
        "Names the person, account or device that a row belongs to.",
        "COLUMN",
        shown_default="detected",
        shapes_original=True,
    )
    time: str | None = option(
        None,
        Topic.READING,
        checks.text,
        "The date or number that orders an entity's rows, or else all rows.",
        "COLUMN",
        shapes_original=True,
    )
    within: tuple[str, ...] = _of_columns(
        "Also compare each subgroup with the original's same one."
    )
    ignore: tuple[str, ...] = _of_columns("Leave a column out.")
    categorical: tuple[str, ...] = _of_columns("Compare a column as labels.")
    numeric: tuple[str, ...] = _of_columns("Compare a column as numbers.")
    datetime: tuple[str, ...] = _of_columns("Compare a column as dates.")
    metadata: Metadata | None = option(
        None,
        Topic.READING,
        _metadata,
        "SDV metadata, with the columns' kinds.",
        "FILE",
        shapes_original=True,
    )
    missing: tuple[str, ...] = _of_columns("Means a missing value.", "TEXT")
    date_format: str | None = option(
        None, Topic.READING, _date_format, "How dates are spelled: %d/%m/%Y, say.", "FORMAT"
    )
    decimal: str | None = option(
        None,
        Topic.READING,
        checks.one_of(".", ","),
        "The decimal mark, where 1.234 or 1,234 is unclear.",
        "CHAR",
    )
    separator: str | None = option(
        None, Topic.READING, _separator, "Between cells.", "CHAR", shown_default="detected"
    )
    header: bool | None = option(
        None,
        Topic.READING,
        checks.truth,
        "Whether the first line of text files names the columns.",
        shown_default="detected",
    )
    encoding: tuple[FileRule, ...] = option(
        (),
        Topic.READING,
        _encodings,
        "Of one text file or a glob's, or else of all.",
        "[FILE=]NAME",
        repeatable=True,
        shown_default="utf-8",
    )
    sheet: tuple[FileRule, ...] = option(
        (),
        Topic.READING,
        _one_a_file,
        "Of one workbook or a glob's, or else of all.",
        "[FILE=]NAME",
        repeatable=True,
        shown_default="the largest",
    )
    table: tuple[FileRule, ...] = option(
        (),
        Topic.READING,
        _one_a_file,
        "Of one database or a glob's, or else of all.",
        "[FILE=]NAME",
        repeatable=True,
        shown_default="the only one",
    )


class ReadingKeywords(TypedDict, total=False):
    """What Python's callers may give for each."""

    group_by: str | int | None
    entity: str | int | None
    time: str | int | None
    within: ColumnNames | None
    ignore: ColumnNames | None
    categorical: ColumnNames | None
    numeric: ColumnNames | None
    datetime: ColumnNames | None
    metadata: Metadata | None
    missing: str | float | Iterable[str | float] | None
    date_format: str | None
    decimal: str | None
    separator: str | None
    header: bool | None
    encoding: str | Iterable[str] | Mapping[Any, str] | None
    sheet: str | Iterable[str] | Mapping[Any, str] | None
    table: str | Iterable[str] | Mapping[Any, str] | None
