"""Reads a spreadsheet as the CSV that it would be saved as, so that titles and totals are found.

Calamine allocates the whole rectangle around a sheet's cells, and aborts the process if it cannot.
So it runs in a process of its own, with a cap on its memory.
"""

import os
import pickle
import re
import subprocess
import sys
from dataclasses import replace

import pyarrow as pa

from samedist.core.errors import InputError
from samedist.options.file_rules import name_for
from samedist.options.settings import Settings
from samedist.read.table import KnownNames, Table, without_cells
from samedist.read.tables import sheets
from samedist.read.tables.delimited import read_delimited
from samedist.read.tables.stored import Stored
from samedist.results.findings import Finding

_OUT_OF_MEMORY = re.compile("memory allocation|Cell limit|MemoryError")
_CHILD = ("-P", "-c", f"import {sheets.__name__} as sheets; sheets.serve()")


def open_workbook(
    file: Stored, settings: Settings, room: int, expected: KnownNames | None
) -> Table:
    sheet = _convert(file, name_for(file.path, settings.sheet))
    as_saved = replace(settings, separator=",", encoding=())
    table = read_delimited(replace(file, held=pa.py_buffer(sheet.csv)), as_saved, room, expected)
    return replace(
        table,
        messages=(*sheet.messages, *table.messages),
        percents_are_fractions=sheet.has_percent_formats,
        findings=tuple(
            Finding("unchecked_sheet", None, text, fails=True) for text in sheet.unchecked
        ),
    )


def _convert(file: Stored, name: str | None) -> sheets.SavedSheet:
    with file.open() as stream:
        workbook = sheets.Workbook(stream.read(), file.label, str(file.path), name)
    child = subprocess.run(
        [sys.executable, *_CHILD],
        input=pickle.dumps(workbook),
        capture_output=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )
    if child.returncode:
        complaint = child.stderr.decode(errors="replace").strip()
        if not complaint or _OUT_OF_MEMORY.search(complaint):
            raise InputError(
                f"{file.label} takes too much memory to read, as it does if a stray cell, even a "
                "space, lies far from the table. Ctrl+End leads to such a cell. Delete it, or "
                "copy the table to a new workbook."
            )
        cause = complaint.splitlines()[-1].split(": ", 1)[-1]
        raise InputError(f"{file.label} cannot be read as a spreadsheet: {without_cells(cause)}")
    if isinstance(outcome := pickle.loads(child.stdout), InputError):
        raise outcome
    return outcome
