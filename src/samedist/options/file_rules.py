"""Options of the form `[FILE=]NAME`, and which of their names goes to which file."""

import glob
import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from samedist.core import checks


class FileRule(NamedTuple):
    patterns: tuple[str, ...]  # of absolute paths; none for every file
    name: str

    def __str__(self) -> str:
        """Spell it as its option, with no folders."""
        return f"{os.path.basename(self.patterns[0])}={self.name}" if self.patterns else self.name


def file_rules(value: object) -> tuple[FileRule, ...]:
    """Parse NAME, FILE=NAME, a list of those, or a dict of names by file."""
    items = map(str, checks.several(value))
    pairs = value.items() if isinstance(value, Mapping) else map(_split, items)
    return tuple(FileRule(_patterns(str(file)), str(name)) for file, name in pairs)


def relative_to(folder: Path, value: object) -> object:
    """Make the files in what `file_rules` parses start from a folder."""

    def moved(file: str) -> str:
        path = folder / os.path.expanduser(file)
        return str(path) if file and (os.sep in file or path.exists()) else file

    if isinstance(value, Mapping):
        return {moved(file): name for file, name in value.items()}
    pairs = (_split(str(rule), folder) for rule in checks.several(value))
    return [f"{moved(file)}={name}" if file else name for file, name in pairs]


def name_for(path: Path, rules: tuple[FileRule, ...]) -> str | None:
    """Return the name in the last rule for this file, or else in the last for every file."""
    absolute = os.path.abspath(path)
    named = [rule for rule in rules if any(fnmatchcase(absolute, p) for p in rule.patterns)]
    fitting = named or [rule for rule in rules if not rule.patterns]
    return fitting[-1].name if fitting else None


def _split(rule: str, folder: Path = Path()) -> tuple[str, str]:
    """Split after a file that exists, or else at the last `=`. Either side may hold more."""
    splits = [(rule[:i], rule[i + 1 :]) for i, mark in enumerate(rule) if mark == "="]
    existing = [split for split in splits if os.path.isfile(folder / os.path.expanduser(split[0]))]
    return (existing or splits or [("", rule)])[-1]


def _patterns(file: str) -> tuple[str, ...]:
    """Return absolute patterns, since a worker has another current folder."""
    if not file:
        return ()
    file = os.path.expanduser(file)
    if file == "-" or os.path.exists(file):
        exact = glob.escape(os.path.abspath(file))
        return exact, os.path.join(exact, "*")
    # A bare name or *.csv means those files in any folder.
    start = glob.escape(os.getcwd()) if os.sep in file else "*"
    return (os.path.normpath(os.path.join(start, file)),)
