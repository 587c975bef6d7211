"""A text file's lines and records, as Python reads them: for its head, and to explain errors."""

import codecs
import csv
import io
import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, NamedTuple

from samedist.core.errors import InputError
from samedist.options.file_rules import name_for
from samedist.options.settings import Settings
from samedist.read.table import reading
from samedist.read.tables.stored import Stored

LINE_CHARACTERS = 1 << 22


class TextRecord(NamedTuple):
    lines: range
    cells: list[str]


@dataclass(frozen=True)
class TextFile:
    stored: Stored
    encoding: str

    @property
    def label(self) -> str:
        return self.stored.label

    @property
    def encoding_to_write(self) -> str:
        with self.stored.open() as stream:
            is_marked = self.encoding == "utf-8" and stream.read(3) == codecs.BOM_UTF8
        return "utf-8-sig" if is_marked else self.encoding

    def lines(self) -> Iterator[str]:
        with self.open() as text:
            yield from iter(lambda: text.readline(LINE_CHARACTERS), "")

    def records(self, separator: str, after: int = 0, strict: bool = False) -> Iterator[TextRecord]:
        """Yield the records below line `after` that are not blank. `""` is one empty cell."""
        with self.open() as text:
            for _ in range(after):
                text.readline()
            reader = csv.reader(text, delimiter=separator, strict=strict)
            last = after
            for cells in reader:
                first = last + 1
                last = after + reader.line_num
                if cells and (cells == [""] or any(map(str.strip, cells))):
                    yield TextRecord(range(first, last + 1), cells)

    def open(self) -> IO[str]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        return io.TextIOWrapper(self.stored.open(), encoding, newline="")


@contextmanager
def as_text(stored: Stored, settings: Settings, form: str) -> Iterator[TextFile]:
    with reading(stored.label, form):
        with stored.open() as stream:
            # Of three bytes, it goes by the byte order mark alone.
            by_mark = json.detect_encoding(stream.read(3).ljust(3)).removesuffix("-sig")
        encoding = name_for(stored.path, settings.encoding) or by_mark
        try:
            yield TextFile(stored, encoding)
        except UnicodeError as error:
            option = shlex.quote(f"{stored.path}=cp1252")
            raise InputError(
                f"{stored.label} is not {encoding} text ({getattr(error, 'reason', error)}). "
                f"Unless it is a binary file, give its encoding, as in --encoding {option}"
            ) from None
