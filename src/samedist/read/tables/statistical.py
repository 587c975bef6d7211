"""Reads the files of Stata, SPSS and SAS, with their value labels, dates and missing values."""

import re
import shlex
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.core.arrays import Array
from samedist.core.errors import InputError, imported, listed, quoted
from samedist.options.file_rules import name_for
from samedist.options.settings import Settings
from samedist.read.columns.dates import DAY_SECONDS
from samedist.read.table import Table, reading
from samedist.read.tables.frames import arrow_table
from samedist.read.tables.stored import Stored


class _Program(NamedTuple):
    """How a program stores time, as numbers that only a column's display format tells apart.

    pyreadstat would convert fewer of the formats, and drop the days of a duration.
    """

    name: str
    origin: str
    units: dict[str, str]  # as NumPy spells them, by a pattern of formats
    clocks: str  # the formats that show a time of day or a duration
    decimals: int = 6  # of a second, that its numbers can hold


_STATA = _Program(
    "Stata",
    "1960-01",
    {r"%-?t?d.*": "D", r"%-?tc.*": "ms", r"%-?tm.*": "M", r"%-?tq.*": "3M", r"%-?th.*": "6M"},
    r"%-?tc_*HH(:MM|:SS|[._]|s|am|a\.m\.)*",
)
_SPSS = _Program(
    "SPSS",
    "1582-10-14",
    {r"[AEJS]?DATE|MOYR|QYR|WKYR|DATETIME|YMDHMS|[DM]?TIME": "s"},
    r"[DM]?TIME",
    decimals=5,
)
_SAS_CLOCKS = r"TIME|TIMEAMPM|TOD|HHMM|MMSS|HOUR|NLTIME|(E|B|IS)8601T[MZ]"
_SAS = _Program(
    "SAS",
    "1960-01",
    {
        r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM\w*|EURDFDT"
        rf"|(E|B|IS)8601D[NTXZ]|{_SAS_CLOCKS}": "s",
        r"DATE|(DDMMYY|MMDDYY|YYMMDD|YYMM|MMYY|YYQR?)[BCDNPS]?|MONYY|YYMON|YEAR|JULIAN"
        r"|(WEEK|WORD)DAT[EX]|NLDATE\w*|EURDF(DD|DE|MY|WDX|WKX)|(E|B|IS)8601DA": "D",
    },
    _SAS_CLOCKS,
)
# By extension: the program, and pyreadstat's function.
STATISTICAL = {
    ".dta": (_STATA, "read_dta"),
    ".sav": (_SPSS, "read_sav"),
    ".zsav": (_SPSS, "read_sav"),
    ".sas7bdat": (_SAS, "read_sas7bdat"),
    ".xpt": (_SAS, "read_xport"),
}
_SECONDS_IN = {"ms": 0.001, "s": 1, "D": DAY_SECONDS}
_TYPES = {"string": pa.large_string(), "float": pa.float32(), "double": pa.float64()}
_STATA_START = b"<stata_dta>"
_STATA_END = b"</stata_dta>"
_TAIL_BYTES = 4096
_TRANSPORT_RECORD_BYTES = 80
_TRANSPORT_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(?:ER|V8)  HEADER RECORD")
_TRANSPORT_ROWS = re.compile(rb"HEADER RECORD\*{7}OBS(?:  |V8)   HEADER RECORD")
_AS_WRITTEN = (
    "Value labels are written in place of their codes, and declared missing values as empty "
    "cells. Variable labels and display formats are not written. To keep all of those from SPSS "
    "or Stata, give samedist clean an output with the candidate's own extension."
)


def read_statistical(file: Stored, settings: Settings) -> Table:
    """Read a file whole, as the table that its program would export."""
    program, function = STATISTICAL[file.suffix]
    pyreadstat = imported("pyreadstat", "stats", f"Reading {file.label}")
    # An encoding for all files is meant for text. Most of these state their own.
    encoding = name_for(file.path, tuple(rule for rule in settings.encoding if rule.patterns))
    with reading(file.label, program.name, pyreadstat.ReadstatError, pyreadstat.PyreadstatError):
        if file.suffix == ".dta":
            _check_stata(file)
        try:
            cells, about = getattr(pyreadstat, function)(
                file.path if file.held is None else file.open(),
                encoding=encoding,
                disable_datetime_conversion=True,
                output_format="dict",
            )
        except (UnicodeError, pyreadstat.ReadstatError) as error:
            if isinstance(error, UnicodeError) or "encoding" in str(error):
                raise InputError(
                    f"{file.label} has text in an encoding that it does not state. Give it, as in "
                    f"--encoding {shlex.quote(f'{file.path}=cp1252')}"
                ) from None
            raise
        if file.suffix == ".xpt":
            _check_transport(file, sum(about.variable_storage_width.values()))
        columns = {}
        for name in list(cells):
            kind = _TYPES.get(about.readstat_variable_types[name], pa.int64())
            stored = pa.array(cells.pop(name), kind)
            if pa.types.is_large_string(kind):  # these programs write missing text as ""
                stored = pc.if_else(pc.equal(stored, ""), None, stored)
            shown = _as_time(stored, about.original_variable_types[name] or "", program)
            columns[name] = _labelled(stored, shown, about.variable_value_labels.get(name, {}))
    table = replace(arrow_table(pa.table(columns), file.label), as_written=_AS_WRITTEN)
    lacking = [name for name in about.variable_to_label if name not in about.variable_value_labels]
    if lacking and program is _STATA:  # an old file has no end to tell by
        note = (
            f"{file.label} lacks the value labels of {listed(map(quoted, lacking))}, so codes were "
            "read. The labels were dropped, or the file is truncated."
        )
        return replace(table, messages=(note,))
    return table


def _check_stata(file: Stored) -> None:
    """Refuse a file that lacks its end, where pyreadstat would lose value labels in silence."""
    with file.open() as stream:
        has_tags = stream.read(len(_STATA_START)) == _STATA_START  # since Stata 13
        stream.seek(max(0, stream.size() - _TAIL_BYTES))
        if has_tags and _STATA_END not in stream.read():
            raise InputError(f"{file.label} cannot be read as Stata: it is truncated.")


def _check_transport(file: Stored, row_bytes: int) -> None:
    """Refuse what pyreadstat would misread, since a transport file does not count its rows."""
    with file.open() as stream:
        content = stream.read()
    if len(_TRANSPORT_MEMBER.findall(content)) > 1:
        raise InputError(f"{file.label} holds several data sets. Export each to a file of its own.")
    header = _TRANSPORT_ROWS.search(content)
    start = header.start() + _TRANSPORT_RECORD_BYTES if header else len(content)
    # Only blanks may follow the last whole row, to fill its record.
    rest = content[len(content) - (len(content) - start) % max(row_bytes, 1) :]
    if len(content) % _TRANSPORT_RECORD_BYTES or rest.strip(b" \0"):
        raise InputError(f"{file.label} cannot be read as SAS: it is truncated or damaged.")


def _as_time(stored: pa.Array, display: str, program: _Program) -> pa.Array:
    """Return numbers as the dates, times or durations that their format shows, if it does."""

    def is_shown_as(formats: str) -> bool:
        return bool(re.fullmatch(rf"(?:{formats})[\d.]*", display, re.IGNORECASE))

    unit = next((unit for formats, unit in program.units.items() if is_shown_as(formats)), None)
    if unit is None or pa.types.is_large_string(stored.type):
        return stored
    seconds = _seconds(stored.cast(pa.float64()).to_numpy(zero_copy_only=False), unit, program)
    is_clock = is_shown_as(program.clocks)
    if not is_clock:
        seconds += np.datetime64(program.origin, "s").astype(np.int64)
    whole = np.floor(seconds)
    fraction = np.rint(np.round(seconds - whole, program.decimals) * 1e6)
    micros = pc.add(pc.multiply_checked(_integers(whole), 10**6), _integers(fraction))
    if is_clock:
        is_duration = ((seconds < 0) | (seconds >= DAY_SECONDS)).any()
        return micros.cast(pa.duration("us") if is_duration else pa.time64("us"))
    instants = micros.cast(pa.timestamp("us"))
    return instants if (seconds % DAY_SECONDS > 0).any() else instants.cast(pa.date32())


def _seconds(numbers: Array, unit: str, program: _Program) -> Array:
    """Return the seconds since the program's origin."""
    if unit in _SECONDS_IN:
        return numbers * _SECONDS_IN[unit]
    origin = np.datetime64(program.origin)  # months differ in length
    instants = (origin + numbers.astype(f"m8[{unit}]")).astype("M8[s]")
    return (instants - origin) / np.timedelta64(1, "s")


def _integers(whole: Array) -> pa.Array:
    return pa.array(whole, from_pandas=True).cast(pa.int64())


def _labelled(stored: pa.Array, shown: pa.Array, labels: dict[Any, str]) -> pa.Array:
    """Put each stored value's label in its place. One that has none stays, as text."""
    # Stata and SAS also label their missing values, by letter.
    is_text = pa.types.is_large_string(stored.type)
    labels = {code: label for code, label in labels.items() if isinstance(code, str) == is_text}
    if not labels:
        return shown
    kind = stored.type if is_text else pa.float64()
    places = pc.index_in(stored.cast(kind), pa.array(list(labels), kind))
    if places.null_count == len(places):
        return shown
    named = pa.array(list(labels.values()), pa.large_string()).take(places)
    if named.null_count == stored.null_count:
        return named
    return pc.coalesce(named, shown.cast(pa.large_string()))
