"""Reads a policy: a TOML file whose keys are the long options. See docs/reference/gate.md."""

import hashlib
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from samedist.core import checks
from samedist.core.errors import InputError, quoted, suggestion
from samedist.options.file_rules import relative_to
from samedist.options.option import Option, Topic
from samedist.options.settings import OPTIONS

_NO_KEYS = (Topic.POLICY, Topic.PYTHON_ONLY)
# The command's own options. Python returns a result in their place.
_OF_OUTPUT = {
    "format": Option(None, Topic.PYTHON_ONLY, checks.one_of("table", "json", "csv"), "", "FORMAT"),
    "output": Option(None, Topic.PYTHON_ONLY, checks.as_given, "", "FILE", repeatable=True),
    "show": Option(None, Topic.PYTHON_ONLY, checks.text, "", "CANDIDATE"),
    "no_detail": Option(None, Topic.PYTHON_ONLY, checks.truth, ""),
}


@dataclass(frozen=True)
class Policy:
    path: Path
    sha256: str
    options: dict[str, Any]  # by their names in Python, and checked

    @classmethod
    def of(cls, given: object) -> "Policy | None":
        """Read the file that `--policy` names, if any. Raises InputError."""
        if given is None or isinstance(given, Policy):
            return given
        if not isinstance(given, str | os.PathLike):
            raise InputError("--policy must be the path of a TOML file.")
        path = Path(os.path.expanduser(given))
        try:
            content = path.read_bytes()
            keys = tomllib.loads(content.decode("utf-8-sig"))
        except (OSError, ValueError, RecursionError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"{path} cannot be read as a TOML policy: {cause}") from None
        try:
            options = _options(keys, path.parent)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return cls(path, hashlib.sha256(content).hexdigest(), options)


def _options(keys: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    declared = {name: option for name, option in OPTIONS.items() if option.topic not in _NO_KEYS}
    declared |= _OF_OUTPUT | {"no_header": declared["header"]}
    names = {name.replace("_", "-"): name for name in declared}
    found = {}
    for key, value in keys.items():
        if key not in names:
            hint = suggestion(key.lstrip("-").replace("_", "-"), names)
            if isinstance(value, dict) and not hint:
                hint = " A policy has no sections: each command takes the keys that it knows."
            raise InputError(f"there is no option {quoted(key)}.{hint}")
        option = declared[names[key]]
        _require_type(key, value, option)
        found[names[key]] = value = _from_folder(value, option, folder)
        option.check(names[key], value)
    if found.get("no_header") and found.setdefault("header", False):
        raise InputError("header and no-header are both true.")
    found["detail"] = not found.get("no_detail")
    return found


def _require_type(key: str, value: object, option: Option) -> None:
    """Refuse what Python would quietly take for something else, such as "false" for true."""
    metavar = option.metavar
    if metavar is None:
        if not isinstance(value, bool):
            raise InputError(f"{key} must be true or false, with no quotes.")
        return
    items = [value]
    if isinstance(value, list) and (option.repeatable or "," in metavar):
        items = value
    elif isinstance(value, dict) and "=" in metavar:
        items = list(value.values())
    kinds = (str,) if metavar == "FILE" else (str, int, float)
    if any(type(item) not in kinds for item in items):
        what = "a path in quotes" if metavar == "FILE" else "a number, or text in quotes"
        raise InputError(
            f"{key} must be {what}{', or a list of those' if option.repeatable else ''}."
        )


def _from_folder(value: Any, option: Option, folder: Path) -> Any:
    """Make the paths in a value start from the policy's folder."""
    if option.metavar == "[FILE=]NAME":
        return relative_to(folder, value)
    if option.metavar != "FILE":
        return value
    paths = [str(folder / os.path.expanduser(str(path))) for path in checks.several(value)]
    return paths if option.repeatable else paths[0]
