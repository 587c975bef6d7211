"""Gathers the cells that a combination rules out into boxes, each of which one phrase can name."""

from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.score.rules.codings import Coding

# So many ways to break a rule are counted apart.
MOST_BOXES = 64


class Box(NamedTuple):
    """The first and last code of each column."""

    top: int
    bottom: int
    left: int
    right: int


def boxes_of(
    first: Coding, second: Coding, allowed: Array, shares: tuple[Array, Array]
) -> list[Box]:
    """Cover the ruled-out cells that may be named, those that shuffling fills most first."""
    down = _Axis(first, shares[0])
    across = _Axis(second, shares[1])
    cells = down.codes[:, None] * second.size + across.codes
    is_out = allowed.take(allowed.searchsorted(cells), mode="clip") != cells
    goes_on = np.zeros((len(is_out), len(across.codes) + 1), bool)
    goes_on[:, 1:-1] = is_out[:, 1:] & is_out[:, :-1] & across.joins[1:]
    lines, lefts = np.nonzero(is_out & ~goes_on[:, :-1])
    rights = np.nonzero(is_out & ~goes_on[:, 1:])[1]
    # By its last line and its sides, the first line of each box.
    tops: dict[tuple[int, int, int], int] = {}
    for line, left, right in zip(lines.tolist(), lefts.tolist(), rights.tolist(), strict=True):
        top = tops.pop((line - 1, left, right), line) if down.joins[line] else line
        tops[line, left, right] = top
    found = [(top, *rest) for rest, top in tops.items()]
    found.sort(key=lambda box: -down.share(*box[:2]) * across.share(*box[2:]))
    return [Box(*down.ends(*box[:2]), *across.ends(*box[2:])) for box in found[:MOST_BOXES]]


class _Axis:
    """The codes of a column that are judged and may be named."""

    def __init__(self, coding: Coding, shares: Array) -> None:
        self.codes = np.flatnonzero(coding.is_named & (shares > 0))
        self._last = coding.size - 2
        # Whether each may share a box with the one before: numbers do, and no others.
        self.joins = (self.codes <= self._last) & coding.is_ordered
        self._numbers = int(self.joins.sum())
        self._codes = self.codes.tolist()
        self._under = [0, *np.cumsum(shares[self.codes]).tolist()]

    def share(self, first: int, last: int) -> float:
        return self._under[last + 1] - self._under[first]

    def ends(self, first: int, last: int) -> tuple[int, int]:
        """Turn places into codes. The outermost numbers take in the rare ones beyond them."""
        low = 0 if first == 0 < self._numbers else self._codes[first]
        return low, self._last if last == self._numbers - 1 else self._codes[last]
