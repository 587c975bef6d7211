"""Expands folders and globs into files, and gives each a short name of its own."""

import glob
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeGuard

from samedist.core.errors import InputError, listed
from samedist.core.files import identity
from samedist.read.tables.files import SUFFIXES
from samedist.read.tables.partitioned import is_parts_folder
from samedist.read.tables.stored import COMPRESSED, STANDARD_INPUT, is_pipe

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)


def is_path(value: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(value, str | os.PathLike)


def is_table_file(path: str | Path) -> bool:
    return str(path).lower().endswith(SUFFIXES)


def local(given: str | os.PathLike[str]) -> str:
    """Return a path with `~` expanded. Raises InputError for a URL."""
    text = os.path.expanduser(given)
    if (url := _URL.match(text)) and not os.path.exists(text):
        # The rest of it may hold a password or a signature.
        raise InputError(
            f"{url[0]}… is a URL, and only local files are read. Download it first or, in Python, "
            "give pyarrow.dataset.dataset(URL), which reads from an object store."
        )
    return text


def as_input(given: str | os.PathLike[str]) -> Path:
    """Return the path that an argument reads from. Standard input may be redirected from a file."""
    return Path("/dev/stdin" if given == STANDARD_INPUT else os.path.expanduser(given))


def inputs_among(*given: object) -> list[Path]:
    """Return the paths that some arguments read from. One that is no path has none."""
    return [as_input(path) for path in given if is_path(path)]


def find_tables(
    given: str | os.PathLike[str], taken: set[object], messages: list[str]
) -> dict[Path, int]:
    """Return the tables meant, each with the number of subfolders that it is in.

    A folder or glob leaves out those in `taken`, and adds to it.
    """
    text = local(given)
    search = _FolderSearch()
    if os.path.isdir(text) and not is_parts_folder(Path(text)):
        search.enter(Path(text), 0)
    elif glob.has_magic(text) and not os.path.exists(text):
        # A glob that names its own extension, such as *.txt, means it.
        has_extension = bool(Path(text).suffix) and not glob.has_magic(Path(text).suffix)
        for name in sorted(glob.glob(text, recursive=True)):
            search.consider(Path(name), 0, has_extension)
    else:
        taken.add(identity(Path(text)))
        return {Path(text): 0}

    if search.left_out:
        messages.append(f"{text}: left out {listed(search.left_out)}, by extension.")
    if not search.found:
        raise InputError(f"{text} holds no table file, such as CSV, Parquet or .xlsx.")
    fresh = {path: depth for path, depth in search.found.items() if identity(path) not in taken}
    taken.update(map(identity, fresh))
    return fresh


@dataclass
class _FolderSearch:
    found: dict[Path, int] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    _entered: set[object] = field(default_factory=set)  # links may lead in a circle
    _covered: set[Path] = field(default_factory=set)  # `**` also lists what a folder holds

    def enter(self, folder: Path, depth: int) -> None:
        if identity(folder) not in self._entered:
            self._entered.add(identity(folder))
            for name in sorted(os.listdir(folder)):
                if not name.startswith((".", "~$")):  # hidden, or Excel's lock file
                    self.consider(folder / name, depth)

    def consider(self, path: Path, depth: int, is_meant: bool = False) -> None:
        if self._covered and not self._covered.isdisjoint(path.parents):
            return
        if os.path.isdir(path):
            if is_parts_folder(path):
                self.found[path] = depth
            else:
                self.enter(path, depth + 1)
            self._covered.add(path)
        elif is_meant or (is_table_file(path) and not is_pipe(path)):
            self.found[path] = depth
        else:
            self.left_out.append("/".join(path.parts[-1 - depth :]))


def stem(path: Path) -> str:
    if str(path) == STANDARD_INPUT:
        return "stdin"
    path = Path(os.path.abspath(path))
    if not is_table_file(path) and os.path.isdir(path):
        return path.name
    if path.suffix.lower() in COMPRESSED or (is_table_file(path.stem) and path.suffix == ".zip"):
        return Path(path.stem).stem
    return path.stem


def short_names(depths: Mapping[Path, int]) -> dict[Path, str]:
    """Name each file by its subfolders and stem, and as much more as tells it from others."""
    spellings = {path: _spellings(path, depth) for path, depth in depths.items()}
    names: dict[Path, str] = {}
    for level in range(max(map(len, spellings.values()), default=0)):
        tried = {path: options[min(level, len(options) - 1)] for path, options in spellings.items()}
        uses = Counter(tried.values())
        for path, name in tried.items():
            if uses[name] == 1:
                names.setdefault(path, name)
    return {path: names.get(path, options[0]) for path, options in spellings.items()}


def _spellings(path: Path, least_depth: int) -> list[str]:
    folders = Path(os.path.abspath(path)).parent.parts[1:]
    names = (stem(path), path.name)
    return [
        "/".join((*folders[len(folders) - depth :], name))
        for depth in range(min(least_depth, len(folders)), len(folders) + 1)
        for name in names
    ]
