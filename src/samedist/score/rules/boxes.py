"""Gathers the cells that a combination rules out into boxes, each of which one phrase can name."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.score.rules.codings import Coding


class Box(NamedTuple):
    """The first and last code of each column."""

    top: int
    bottom: int
    left: int
    right: int

    def holds(self, down: Array, across: Array) -> Array:
        """Mark the cells that lie in it, given by their codes."""
        is_level = (self.top <= down) & (down <= self.bottom)
        return is_level & (self.left <= across) & (across <= self.right)


def boxes_of(
    first: Coding, second: Coding, allowed: Array, shares: tuple[Array, Array]
) -> Iterator[tuple[Box, float]]:
    """Cover the cells that are not `allowed` and may be named.

    Each box comes with the share of rows that shuffling would put in it, the largest first.
    """
    down = _Axis(first, shares[0])
    across = _Axis(second, shares[1])
    is_out = ~np.isin(down.codes[:, None] * second.size + across.codes, allowed)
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
    for box in sorted(found, key=found.__getitem__, reverse=True):
        if first.may_tell(*box[:2], shares[0]) and second.may_tell(*box[2:], shares[1]):
            yield box, found[box]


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
