"""Keeps the sender's folders off a page that will be passed on."""

import re
from dataclasses import replace

import numpy as np

from samedist.results.record import Record

_ROOT = r"(?:/|~[/\\]|[A-Za-z]:[/\\]|\\\\)"
# A folder's name may hold spaces and commas, but not what follows a file's name in a message.
_FOLDER = r"(?:(?!\.\w+[,:;] |\.\w{1,8} | ['\"(/]|: )[^/\\\n])+[/\\]+"
_FOLDERS = re.compile(rf"(?<![^\s'\"(=]){_ROOT}[/\\]*(?:{_FOLDER})+")


def without_folders(text: str) -> str:
    """Shorten each absolute path to its last part."""
    return _FOLDERS.sub("", text)


def shareable(record: Record) -> Record:
    """Return the same result, with no absolute path in its messages or its candidates' names."""
    paths = [name for name in record.names if _FOLDERS.match(name)]
    shared = min(paths, default="")
    while shared and not (shared[-1] in "/\\" and all(path.startswith(shared) for path in paths)):
        shared = shared[:-1]
    names = {path: path.removeprefix(shared) for path in paths}
    if set(names.values()) & set(record.names):
        names = {path: f"…/{name}" for path, name in names.items()}

    def named(name: str) -> str:
        return names.get(name, name)

    errors = [error and without_folders(error) for error in record.scores.by_candidate["error"]]
    record = replace(
        record,
        messages=list(map(without_folders, record.messages)),
        scores=replace(
            record.scores,
            names=list(map(named, record.names)),
            by_candidate=record.scores.by_candidate | {"error": np.array(errors, object)},
            findings={named(name): found for name, found in record.scores.findings.items()},
        ),
    )
    if not names:
        return record
    if record.gate:
        failures = [replace(f, candidate=named(f.candidate)) for f in record.gate.failures]
        record.gate = replace(record.gate, failures=failures)
    if record.detail:
        kept = [replace(plots, name=named(plots.name)) for plots in record.detail.candidates]
        record.detail = replace(record.detail, candidates=kept)
    record.inputs = record.inputs and [replace(i, name=named(i.name)) for i in record.inputs]
    record.study = record.study and [
        replace(row, power={named(name): power for name, power in row.power.items()})
        for row in record.study
    ]
    record.generators = record.generators and [
        replace(group, name=without_folders(group.name)) for group in record.generators
    ]
    return record
