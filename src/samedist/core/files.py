"""Refuses unusable output paths early, and writes files atomically."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from samedist.core.errors import InputError, StorageError

# What a disk says when it is full or failing.
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def identity(path: Path) -> object:
    """Return a key that is equal for two names of one file."""
    try:
        status = path.stat()
    except OSError:
        return os.path.abspath(path)
    return status.st_dev, status.st_ino or os.path.realpath(path)


def check_outputs(outputs: list[Path], inputs: list[Path], suffixes: tuple[str, ...]) -> None:
    """Raise InputError for an output that cannot be written, or that is on or inside an input."""
    read = _contents(inputs if outputs else [])
    written = set()
    for path in outputs:
        for place in (path, *Path(os.path.realpath(path)).parents):
            if given := read.get(identity(place)):
                raise InputError(
                    f"{path} is one of the inputs, so it will not be overwritten."
                    if identity(path) == identity(given)
                    else f"{path} is inside {given}, one of the inputs. Write it elsewhere."
                )
        if path.suffix.lower() not in suffixes:
            raise InputError(f"{path} must end in {' or '.join(suffixes)}.")
        if identity(path) in written:
            raise InputError(f"{path} is given as an output twice.")
        written.add(identity(path))
        with _writing(path):
            if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
                raise InputError(f"{path} cannot be written: it is read-only, or not a file.")
            tempfile.TemporaryFile(dir=path.resolve().parent).close()


def _contents(inputs: list[Path]) -> dict[object, Path]:
    """Map the identity of each input, and of all that a folder holds or links to, to that input."""
    found = {identity(given): given for given in inputs}
    for given in inputs:
        for parent, folders, files in os.walk(given, followlinks=True):
            # Hidden folders are never read, and links may lead in a circle.
            folders[:] = (
                name
                for name in folders
                if not name.startswith(".") and identity(Path(parent, name)) not in found
            )
            for name in (*folders, *files):
                found.setdefault(identity(Path(parent, name)), given)
    return found


@contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    target = path.resolve()
    draft = target.with_name(f".samedist-{secrets.token_hex(8)}.tmp")
    try:
        with _writing(path):
            with draft.open("xb") as file:
                with suppress(FileNotFoundError):
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = StorageError if error.errno in _DISK_FAULTS else InputError
        raise kind(f"{path} cannot be written: {error.strerror or error}.") from None
