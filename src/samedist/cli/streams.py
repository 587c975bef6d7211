"""Standard output and error, which may be full, closed, or a pipe that nobody reads any more."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import click

from samedist.core.errors import StorageError
from samedist.write.text import visible

MOST_LINES = 50


@contextmanager
def standard_output() -> Iterator[TextIO]:
    if sys.stdout is None:
        raise StorageError("Standard output is closed.")
    try:
        yield sys.stdout
        sys.stdout.flush()
    except OSError as error:
        _silence(sys.stdout)
        if not isinstance(error, BrokenPipeError):  # `| head` must not change the verdict
            raise StorageError(f"Standard output cannot be written: {error.strerror}.") from None


@contextmanager
def standard_error() -> Iterator[None]:
    """Ignore a failure to write: nobody can be told, and the status must still stand."""
    try:
        yield
    except OSError:
        _silence(sys.stderr)


def is_one_stream() -> bool:
    """Tell whether standard output and error reach the same terminal, file or pipe."""
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except (AttributeError, OSError, ValueError):  # one is closed, or is no file
        return False


def print_lines(*lines: str) -> None:
    with standard_output() as stdout:
        print(*map(visible, lines), sep="\n", file=stdout)


def say(prefix: str, lines: list[str]) -> None:
    shown = [prefix + visible(line) for line in lines[:MOST_LINES]]
    if len(lines) > MOST_LINES:
        shown.append(f"… and {len(lines) - MOST_LINES:,} more; -o result.json holds them all.")
    with standard_error():
        for line in shown if sys.stderr else ():
            click.echo(line, err=True)


def _silence(stream: TextIO) -> None:
    """Send a stream to the null device, lest Python fail on it again and change the status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
