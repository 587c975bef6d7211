"""Fits long names into little room."""

import re
from collections import Counter, defaultdict
from itertools import takewhile

from rich.cells import cell_len, chop_cells

SHORTEST_NAME = 8
# A word of a name, with the marks that follow it. A capital after a small letter starts one.
_WORD = re.compile(r".+?(?:[\s_/\\.,-]+(?![\s_/\\.,-])|(?<=[a-z])(?=[A-Z])|$)")


def wrapped(name: str, width: int) -> list[str]:
    """Break a name into lines, between its words unless one is too long by itself."""
    lines = [""]
    for word in _WORD.findall(name):
        if cell_len(lines[-1] + word.rstrip()) <= width:
            lines[-1] += word
        else:
            lines += chop_cells(word.rstrip(), width)
            lines[-1] += word[len(word.rstrip()) :]
    return [line.rstrip() for line in lines if line] or [""]


def shortened(names: list[str], longest: int) -> list[str]:
    """Cut long names down, and keep the part by which each can be told from the others."""
    half = longest // 2
    short = {n: n if len(n) <= longest else f"{n[: half - 1]}…{n[-half:]}" for n in names}
    alike = defaultdict(list)
    for name, cut in short.items():
        alike[cut].append(name)
    for group in alike.values():
        if len(group) > 1:
            short.update(zip(group, _by_their_middles(group, longest), strict=True))
    uses = Counter(short.values())
    return [
        f"{short[name]} ({k + 1})" if uses[short[name]] > 1 and short[name] != name else short[name]
        for k, name in enumerate(names)
    ]


def _shared_letters(names: list[str]) -> int:
    """Count the letters with which all the names begin."""
    by_place = zip(*names, strict=False)
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, by_place)))


def _by_their_middles(names: list[str], longest: int) -> list[str]:
    """Shorten names that begin and end alike, to what lies between."""
    start = _shared_letters(names)
    end = _shared_letters([name[start:][::-1] for name in names])
    shared = _WORD.findall(names[0][:start] + "x")[-1][:-1]  # of the word in which they part
    if len(shared) < min(start, longest // 3):
        start -= len(shared)
    middles = [name[start : len(name) - end] for name in names]
    if max(map(len, middles)) > longest - 2 >= SHORTEST_NAME:
        middles = shortened(middles, longest - 2)
    room = max(0, longest - 2 - max(map(len, middles)))
    opening = names[0][: min(start, room - room // 3)]
    closing = names[0][len(names[0]) - end :][: room // 3]
    return [f"{opening}…{middle[: longest - 2]}{closing}…" for middle in middles]
