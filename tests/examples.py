"""Finds the examples on a page of the docs, and holds the output that they show against the real.

An example is a block of `sh` or `python`, a command of a `console` or `pycon` transcript, or a
workflow's `run: samedist …`. In a transcript, a line with only … stands for any lines.
"""

import math
import re
import textwrap
from difflib import SequenceMatcher
from typing import NamedTuple

# By how a command, or a block of Python, begins.
NOT_RUN = {
    "scripts/test": "It is what runs this test.",
    "pip install": "It installs. test_packaging.py builds the wheel and runs it.",
    "@dataclass": "It is a sketch of a derived column.",
    "class Holes(Family)": "It is a sketch of tests/score/trial_family.py.",
    "Metric(": "It is one of three edits to the source.",
}
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PROMPTED = re.compile(
    r"^(?:\$|>>>) ((?:.*\\\n)*.*\n(?:\.\.\. .*\n)*)((?:(?!\$ |>>> ).*\n)*)", re.MULTILINE
)
GAP = "…\n"
DECIMAL = r"(\d+\.\d+)"


class Example(NamedTuple):
    language: str
    code: str
    shown: str | None = None  # its output, if it is in a transcript
    start: int = 0  # where that stands on the page


def examples(text):
    for block in BLOCK.finditer(text):
        language, code = block[2], textwrap.dedent(block[3])
        if language in ("console", "pycon"):
            for found in PROMPTED.finditer(text, *block.span(3)):
                command = re.sub(r"^\.\.\. ", "", found[1], flags=re.MULTILINE)
                yield Example(language, command, found[2], found.start(2))
        elif language == "python":
            if not code.startswith(tuple(NOT_RUN)):
                yield Example(language, code)
        elif language == "yaml":
            for command in re.findall(r"\bsamedist [a-z]+ .*", re.sub(r"\n +(?=--)", " ", code)):
                yield Example("sh", command)
        elif language == "sh":
            # A line that ends in & or \ stays with the next.
            for command in re.findall(r"(?:.*[&\\]\n)*.+", code):
                if not command.startswith(tuple(NOT_RUN)):
                    yield Example(language, command)
        else:
            assert language in ("", "toml"), f"Nothing runs a block of {language}:\n{code}"
            assert not re.search(r"^(\$|>>>|samedist|import|scripts/)", code, re.MULTILINE), (
                f"Name its language:\n{code}"
            )


def is_shown(shown, output):
    """Spaces and line breaks may differ, and a decimal by 2% or in its last digit."""
    parts = [r"\s+".join(map(re.escape, part.split())) for part in shown.split(GAP)]
    pattern = re.sub(r"\d+\\\.\d+", lambda _: DECIMAL, ".*?".join(parts))
    found = re.fullmatch(pattern, output.strip(), re.DOTALL)
    return bool(found) and all(map(_is_near, re.findall(DECIMAL, shown), found.groups()))


def _is_near(shown, real):
    last_digit = 10.0 ** -len(shown.partition(".")[2])
    return math.isclose(float(shown), float(real), rel_tol=0.02, abs_tol=1.5 * last_digit)


def refreshed(shown, output):
    """Replace each stretch of lines by the real ones between those most like its two ends."""
    lines = [line.rstrip() + "\n" for line in output.splitlines()]

    def most_like(line, start):
        places = range(start, len(lines))
        return max(places, key=lambda k: SequenceMatcher(None, line, lines[k]).ratio())

    parts, stop = shown.split(GAP), 0
    for k, part in enumerate(parts):
        if old := part.splitlines():
            start = most_like(old[0], stop) if k else 0
            stop = most_like(old[-1], start) + 1 if k < len(parts) - 1 else len(lines)
            while stop < len(lines) and re.match(r" {4}\S", lines[stop]):  # a wrapped finding
                stop += 1
            parts[k] = "".join(lines[start:stop])
    return GAP.join(parts) if shown else "".join(lines)
