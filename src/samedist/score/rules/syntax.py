"""Parses the text of a `--rule`. Nothing in it is ever run.

Its names and constants are replaced by placeholders. Python's parser then gives the precedence
of what is left, which is only operators.
"""

import ast
import re
from typing import Literal, NamedTuple

from samedist.core.errors import InputError, quoted

DAYS_IN = {"second": 1 / 86_400, "minute": 1 / 1440, "hour": 1 / 24, "day": 1.0, "week": 7.0}
_TOKEN = re.compile(
    r"""\s*(?:
      `(?P<name>(?:[^`]|``)*)` | "(?P<either>(?:[^"]|"")*)" | '(?P<text>(?:[^']|'')*)'
    | (?P<date>\d{4}-\d\d?-\d\d?(?:[T ]\d\d:\d\d(?::[\d.]+)?)?)(?![\w.])
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)(?:\s*(?P<unit>UNITS)s?)?(?![\w.])
    | (?P<word>\w[\w.]*)
    | (?P<sign>[<>=!]=|<>|[-+*/%()\[\],<>=×−≤≥≠])
    )""".replace("UNITS", "|".join(DAYS_IN)),
    re.VERBOSE | re.IGNORECASE,
)
_SIGNS = {"=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "×": "*", "−": "-"}
_WORDS = ("and", "or", "not", "in", "is")
_MISSING = ("missing", "empty", "null", "none")
_QUOTES = {"name": "`", "either": '"', "text": "'"}


class Atom(NamedTuple):
    """A `word` or `either` is a column if there is one of that name, and else a constant."""

    kind: Literal["name", "word", "either", "text", "number"]
    text: str
    days: float | None = None  # in one of a number's unit


class Parsed(NamedTuple):
    tree: ast.expr
    atoms: dict[str, Atom]  # by placeholder


def refused(rule: str, problem: str) -> InputError:
    return InputError(f"--rule {quoted(rule, 200)}: {problem}")


def parse(rule: str) -> Parsed:
    """Parse a rule into a tree of operators. Raises InputError."""
    parts: list[str] = []
    atoms: dict[str, Atom] = {}
    place = 0
    while rule[place:].strip():
        if not (token := _TOKEN.match(rule, place)):
            raise refused(
                rule,
                f"it cannot be read from {quoted(rule[place:].strip(), 20)} on. Join conditions "
                "with and, or and not. Put labels in 'quotes', and odd names in `backticks`.",
            )
        place = token.end()
        word = (token["word"] or "").lower()
        if sign := token["sign"]:
            parts.append(_SIGNS.get(sign, sign))
        elif word in _WORDS or (word == "abs" and rule[place:].lstrip().startswith("(")):
            parts.append(word)
        elif word in _MISSING and "is" in parts[-2:]:
            parts.append("None")
        else:
            parts.append(f"_{len(atoms)}")
            atoms[parts[-1]] = _atom(token)
    try:
        return Parsed(ast.parse(" ".join(parts), mode="eval").body, atoms)
    except (SyntaxError, RecursionError, MemoryError):
        raise refused(
            rule,
            "it is not a condition such as start <= end. Check its brackets and operators, and "
            "put a column name that has spaces in `backticks`.",
        ) from None


def _atom(token: re.Match[str]) -> Atom:
    if token["number"]:
        return Atom("number", token["number"], DAYS_IN.get((token["unit"] or "").lower()))
    for kind in ("name", "either", "text"):
        if token[kind] is not None:
            return Atom(kind, token[kind].replace(2 * _QUOTES[kind], _QUOTES[kind]))
    return Atom("text", token["date"]) if token["date"] else Atom("word", token["word"])
