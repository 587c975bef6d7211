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


class Axis:
    """The codes of a column that are judged and may be named. Lists are by place among those."""

    def __init__(self, coding: Coding, shares: Array) -> None:
        self.size = coding.size
        self.codes = np.flatnonzero(coding.is_named & (shares > 0))
        # Whether each may share a box with the one before: numbers do, and no others.
        self.joins = (self.codes < coding.size - 1) & coding.is_ordered
        self.under = [0, *shares[self.codes].cumsum().tolist()]
        lows = self.codes.tolist()
        highs = self.codes.tolist()
        if numbers := np.count_nonzero(self.joins):  # the outermost take in the rare ones beyond
            lows[0] = 0
            highs[numbers - 1] = coding.size - 2
        # The code at which a box starts or ends there, or -1 if that edge may not be stated.
        edges = coding.tellable_edges(shares)
        self.lows = [low if edges[low] else -1 for low in lows]
        self.highs = [high if edges[high + 1] else -1 for high in highs]


def boxes_of(down: Axis, across: Axis, allowed: Array) -> dict[Box, float]:
    """Cover the cells that may be named, and are not among the ascending `allowed` ones.

    Each box comes with the share of rows that shuffling would put in it, the largest first.
    """
    cells = down.codes[:, None] * across.size + across.codes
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
    found = {}
    for (bottom, left, right), top in tops.items():
        box = Box(down.lows[top], down.highs[bottom], across.lows[left], across.highs[right])
        if -1 not in box:
            height = down.under[bottom + 1] - down.under[top]
            found[box] = height * (across.under[right + 1] - across.under[left])
    largest = sorted(found, key=found.__getitem__, reverse=True)[:MOST_BOXES]
    return {box: found[box] for box in largest}
