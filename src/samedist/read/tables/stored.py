"""A file's bytes: on disk, compressed, in an archive, or taken from a pipe."""

import lzma
import mmap
import shutil
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

import pyarrow as pa

from samedist.core.disk_list import waiting_on_disk
from samedist.core.errors import InputError, counted, listed
from samedist.read.table import reading

STANDARD_INPUT = "-"
_ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
COMPRESSED = (*_ARROW_CODECS, ".xz")
_NOTES = ("", ".txt", ".rst", ".rtf", ".doc", ".docx")
_HELD_BYTES = 16 << 20


@dataclass(frozen=True)
class Stored:
    path: Path  # as the user named it
    label: str
    suffix: str  # of the table itself, inside any packing
    codec: str | None = None
    held: pa.Buffer | None = None  # the bytes, where `path` does not give them

    def open(self) -> pa.NativeFile:
        raw = pa.OSFile(bytes(self.path)) if self.held is None else pa.BufferReader(self.held)
        return pa.CompressedInputStream(raw, self.codec) if self.codec else raw

    def seekable(self) -> "Stored":
        if not self.codec:
            return self
        with self.open() as stream:
            return Stored(self.path, self.label, self.suffix, held=spooled(stream))


@dataclass(frozen=True)
class Piped:
    """All that a pipe gave, so that it can be read again, and sent to a worker."""

    path: Path
    held: pa.Buffer

    @classmethod
    def drain(cls, path: Path, label: str) -> "Piped":
        with reading(label, "a table"):
            if str(path) == STANDARD_INPUT:
                return cls(path, spooled(sys.stdin.buffer))
            with path.open("rb") as stream:
                return cls(path, spooled(stream))


def is_pipe(path: Path) -> bool:
    try:
        return str(path) == STANDARD_INPUT or path.is_fifo()
    except OSError:
        return False


def as_unicode(name: str) -> str:
    """Escape the bytes in a file's name that are not text, which no output could carry."""
    return name.encode(errors="backslashreplace").decode()


def unpacked(path: Path, label: str, held: pa.Buffer | None = None) -> Stored:
    """Return the table's own bytes, inside any compression or archive."""
    packing = path.suffix.lower()
    inner = PurePath(path.stem) if packing in COMPRESSED else path
    file = Stored(path, label, inner.suffix.lower(), _ARROW_CODECS.get(packing), held)
    if packing == ".xz":
        with reading(label, "xz"), file.open() as raw, lzma.open(raw) as stream:
            return Stored(path, label, file.suffix, held=spooled(stream))
    if packing == ".zip":
        with reading(label, "a zip archive"), file.open() as raw, zipfile.ZipFile(raw) as archive:
            member = _only_member(archive, label)
            with archive.open(member) as stream:
                return Stored(path, label, PurePath(member).suffix.lower(), held=spooled(stream))
    return file


def _only_member(archive: zipfile.ZipFile, label: str) -> str:
    files = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
    names = [name for name in files if not _accompanies(PurePath(name).name.lower())]
    if len(names) != 1:
        found = f" ({listed(names, 3)})" if names else ""
        raise InputError(
            f"{label} holds {counted(len(names), 'table')}{found}, and must hold one. "
            "Unpack it, and give the file or the folder."
        )
    return names[0]


def _accompanies(name: str) -> bool:
    is_note = name.startswith((".", "readme", "licen")) and PurePath(name).suffix in _NOTES
    return is_note or name.startswith("._") or name.endswith((".md", ".pdf", ".html"))


def spooled(stream: IO[bytes] | lzma.LZMAFile) -> pa.Buffer:
    """Return all of a stream: in memory or, if it is long, in a file without a name."""
    first = stream.read(_HELD_BYTES)
    if len(first) < _HELD_BYTES:
        return pa.py_buffer(first)
    with waiting_on_disk(), tempfile.TemporaryFile() as file:
        file.write(first)
        shutil.copyfileobj(stream, file)
        return mapped(file)


def mapped(file: IO[Any]) -> pa.Buffer:
    """Return what was written to a file, which lasts after the file is closed."""
    file.flush()
    return pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
