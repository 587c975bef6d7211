"""Writes rows of an SPSS or Stata file as another, with its codes, labels and missing values."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa

from samedist.core.arrays import Array
from samedist.core.errors import InputError, imported, quoted
from samedist.core.files import atomic
from samedist.options.file_rules import name_for
from samedist.options.settings import Settings
from samedist.read.table import Table, reading

# By extension: pyreadstat's name for the format.
_FORMATS = {".sav": "sav", ".zsav": "sav", ".dta": "dta"}


def own_suffixes(source: Path) -> tuple[str, ...]:
    """Return a file's extension, if its rows can be written in that format."""
    suffix = source.suffix.lower()
    return (suffix,) if suffix in _FORMATS and source.is_file() else ()


def save_as_stored(
    source: Path, table: Table, kept: Array, rounded: list[int], path: Path, settings: Settings
) -> None:
    """Write the `kept` rows of a file. `table` holds them, with the `rounded` columns."""
    suffix = source.suffix.lower()
    pyreadstat = imported("pyreadstat", "stats", f"Writing {path}")
    imported("pandas", "stats", f"Writing {path}")
    complaints = pyreadstat.ReadstatError, pyreadstat.PyreadstatError
    with reading(str(source), suffix, *complaints):
        frame, about = getattr(pyreadstat, f"read_{_FORMATS[suffix]}")(
            source,
            encoding=name_for(source, tuple(rule for rule in settings.encoding if rule.patterns)),
            user_missing=True,
            disable_datetime_conversion=True,
        )
    frame = frame.iloc[kept].reset_index(drop=True)
    for j in rounded:
        cells = table.column(j)
        name = frame.columns[j]
        if not (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)):
            raise InputError(f"{path} cannot hold the rounded column {quoted(name)}. Write .csv.")
        values = cells.to_pandas()
        frame[name] = frame[name].mask(values.notna(), values)
    # pyreadstat writes only to a path.
    with tempfile.TemporaryDirectory() as folder, atomic(path) as file:
        draft = Path(folder, path.name)
        try:
            write = getattr(pyreadstat, f"write_{_FORMATS[suffix]}")
            write(frame, draft, **_dictionary(about, suffix))
        except complaints as error:
            raise InputError(f"{path} cannot be written: {error}. Write .csv.") from None
        with draft.open("rb") as written:
            shutil.copyfileobj(written, file)


def _dictionary(about: Any, suffix: str) -> dict[str, Any]:
    """Return what a file says of its columns, as pyreadstat's keywords."""
    options = {
        "column_labels": about.column_labels,
        "variable_value_labels": about.variable_value_labels,
        "variable_format": {
            name: display
            for name, display in about.original_variable_types.items()
            if about.readstat_variable_types[name] != "string"
        },
    }
    if suffix == ".dta":
        return options | {"missing_user_values": about.missing_user_values}
    missing = {
        name: [span["lo"] if span["lo"] == span["hi"] else span for span in spans]
        for name, spans in about.missing_ranges.items()
    }
    return options | {
        "missing_ranges": missing,
        "variable_measure": about.variable_measure,
        "compress": suffix == ".zsav",
    }
