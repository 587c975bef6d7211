"""The SHA-256 of an input's file, which ties a result to what was read."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from samedist.read.tables.partitioned import part_files
from samedist.read.tables.paths import inputs_among
from samedist.read.tables.sources import Source
from samedist.read.tables.stored import Piped


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """Taken before a source is read. It costs nothing until its hash is asked for."""

    file: Path | Piped | None = None
    state: object = None

    @classmethod
    def of(cls, source: Source) -> "Fingerprint":
        file = source.content if isinstance(source.content, Path | Piped) else None
        return cls(file, _state(file))

    @property
    def name(self) -> str | None:
        """The file's name, with no folders."""
        return Path(os.path.abspath(self.file)).name if isinstance(self.file, Path) else None

    @cached_property
    def sha256(self) -> str | None:
        """Hash the file, unless there is none or it has changed since.

        A folder's is the hash of the lines that `sha256sum` prints for its parts, in their order.
        """
        path = self.file
        if not isinstance(path, Path):
            return hashlib.sha256(path.held).hexdigest() if path else None
        with suppress(OSError):
            if path.is_dir():
                parts = (
                    f"{_hash(p)}  {p.relative_to(path).as_posix()}\n" for p in part_files(path)
                )
                found = hashlib.sha256(os.fsencode("".join(parts))).hexdigest()
            else:
                found = _hash(path)
            return found if _state(path) == self.state else None
        return None


def file_hash(given: object) -> str | None:
    """Hash the file or folder that an argument names. A pipe has none: it can be read only once."""
    for path in inputs_among(given):
        if path.is_file() or path.is_dir():
            return Fingerprint(path, _state(path)).sha256
    return None


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _state(path: Path | Piped | None) -> object:
    with suppress(OSError):
        if isinstance(path, Path):
            files = part_files(path) if path.is_dir() else [path]
            return [(s.st_ino, s.st_size, s.st_mtime_ns) for s in map(Path.stat, files)]
    return None
