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
) -> dict[Box, float]:
    """Cover the cells that may be named, and are not among the ascending `allowed` ones.

    Each box comes with the share of rows that shuffling would put in it, the largest first.
    """
    down = _Axis(first, shares[0])
    across = _Axis(second, shares[1])
    cells = down.codes[:, None] * second.size + across.codes
    is_out = np.append(allowed, -1)[allowed.searchsorted(cells)] != cells
    goes_on = np.zeros((len(is_out), len(across.codes) + 1), bool)
    goes_on[:, 1:-1] = is_out[:, 1:] & is_out[:, :-1] & across.joins[1:]
    lines, lefts = np.nonzero(is_out & ~goes_on[:, :-1])
    rights = np.nonzero(is_out & ~goes_on[:, 1:])[1]
    # By its last line and its sides, the first line of each box.
    tops: dict[tuple[int, int, int], int] = {}
    for line, left, right in zip(lines.tolist(), lefts.tolist(), rights.tolist(), strict=True):
        top = tops.pop((line - 1, left, right), line) if down.joins[line] else line
        tops[line, left, right] = top
    found = {
        Box(*down.ends(top, bottom), *across.ends(left, right)): down.share(top, bottom)
        * across.share(left, right)
        for (bottom, left, right), top in tops.items()
    }
    told = [box for box in found if down.may_tell(*box[:2]) and across.may_tell(*box[2:])]
    told.sort(key=found.__getitem__, reverse=True)
    return {box: found[box] for box in told[:MOST_BOXES]}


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
        self._edges = coding.tellable_edges(shares)

    def may_tell(self, low: int, high: int) -> bool:
        """Tell whether the ends of the range from one code to another may be stated."""
        return self._edges[low] and self._edges[high + 1]

    def share(self, first: int, last: int) -> float:
        return self._under[last + 1] - self._under[first]

    def ends(self, first: int, last: int) -> tuple[int, int]:
        """Turn places into codes. The outermost numbers take in the rare ones beyond them."""
        low = 0 if first == 0 < self._numbers else self._codes[first]
        return low, self._last if last == self._numbers - 1 else self._codes[last]
