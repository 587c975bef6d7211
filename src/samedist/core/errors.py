"""The exceptions that reach users, and wording that their messages share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any


class InputError(ValueError):
    """A table or a setting cannot be used. The message names the cause."""


class StorageError(InputError):
    """A disk is full or failing, which is no fault of the input."""


class NotCleanableError(Exception):
    """A candidate's copies cannot all be dropped. The message says why."""


def one_line(error: BaseException) -> str:
    """Return what to tell the user. An exception that is not ours is named, as it may be a bug."""
    if isinstance(error, InputError | NotCleanableError):
        return str(error)
    if isinstance(error, MemoryError):
        return "ran out of memory. Lower --memory-limit."
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"


def imported(library: str, extra: str, purpose: str) -> Any:
    """Import an optional library, or raise an InputError that says how to install it."""
    try:
        return import_module(library)
    except ImportError:
        raise InputError(
            f"{purpose} needs {library}, from samedist's {extra} extra. Run: pip install {library}"
        ) from None


def quoted(text: str, longest: int = 60) -> str:
    return repr(text if len(text) <= longest else text[:longest] + "…")


def listed(names: Iterable[str], most: int = 8) -> str:
    items = list(names)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(number: int, noun: str) -> str:
    plural = re.sub("(?<=t)y$", "ie", noun) + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the closest known name, or nothing."""
    folded = {option.casefold(): option for option in known}
    close = get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean {quoted(folded[close[0]])}?" if close else ""
