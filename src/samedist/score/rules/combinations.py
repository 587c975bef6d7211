"""Rules that two columns' values only go together as they do in the original."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.count.expressions import Check, Expression
from samedist.results.detail import FEWEST_ROWS
from samedist.score.rules.boxes import Box, boxes_of
from samedist.score.rules.codings import Coding, coding_of
from samedist.score.rules.real_rows import RealRows, Sampled, evaluated
from samedist.score.rules.rule import Rule, is_telling
from samedist.score.rules.screening import RARITY, promising_pairs

# Fresh real rows may break a rule at most this often.
MOST_CHANCE = 0.05
# A cell with over one in so many of its expected rows is usual. A stray row does not make it so.
USUAL_RARITY = 10
# A rule's text has so many of the ways to break it.
TOLD_CASES = 2
# Of a cell that is neither allowed nor named; and of no cell, which never happens.
_OTHER_CASES = np.array([1, 0], np.uint8)


class _Tally(NamedTuple):
    """The original's rows in each cell that it has, in order: by entity, if it has those."""

    cells: Array
    rows: Array
    entities: Array | None


def combinations(columns: list[Sampled], real: RealRows) -> Iterator[Rule]:
    coded = {coding: column for column in columns if (coding := coding_of(column))}
    if len(codings := list(coded)) < 2:
        return
    codes = [evaluated(coding.codes, [column]) for coding, column in coded.items()]
    pairs = [(codings[i], codings[j]) for i, j in promising_pairs(codings, codes, real.threads)]
    # Ranges are joined along the second column first.
    pairs = [
        (b, a) if (b.is_ordered, b.name) < (a.is_ordered, a.name) else (a, b) for a, b in pairs
    ]
    for pair, tally in zip(pairs, _tallies(pairs, real), strict=True):
        if rule := _rule(*pair, tally, real.rows):
            yield rule


def _tallies(pairs: list[tuple[Coding, Coding]], real: RealRows) -> Iterator[_Tally]:
    if not real.entity:
        checks = [Check(_cell(a, b) + 1, (a.place, b.place), a.size * b.size) for a, b in pairs]
        yield from (_Tally(cases - 1, rows, None) for cases, rows in real.tallied(checks))
        return
    entities = real.entity.entities
    for pair in pairs:
        cells = real.computed(_cell(*pair)).astype(np.int64)
        both, rows = np.unique(cells * len(entities) + entities.of_row, return_counts=True)
        yield _Tally(both // len(entities), rows, both % len(entities))


def _cell(first: Coding, second: Coding) -> Expression:
    # The narrowest type that holds every cell makes NumPy fastest.
    width = np.min_scalar_type(first.size * second.size).type(second.size)
    return first.codes * width + second.codes


def _rule(first: Coding, second: Coding, tally: _Tally, rows: int) -> Rule | None:
    cells, counts, entities = tally
    down, across = np.divmod(cells, second.size)
    shares = _judged_shares(first, down, tally), _judged_shares(second, across, tally)
    expected = rows * shares[0][down] * shares[1][across]  # 0 where a value is not judged
    # The rows of the whole cell, and those that it keeps if one row or entity is left out.
    in_cell, others = counts, counts - 1
    if entities is not None:
        cell_numbers = np.cumsum(np.diff(cells, prepend=-1) > 0) - 1
        in_cell = np.bincount(cell_numbers, counts)[cell_numbers]
        others = in_cell - counts
    is_judged, is_seen = expected > 0, in_cell > expected / RARITY
    is_usual = is_judged & (in_cell > expected / USUAL_RARITY) & ((others > 0) | (entities is None))
    near, has_neighbour = _beside(first, second, cells[is_usual], cells)
    allowed, is_open = _union(cells[is_judged & is_seen], near), is_judged & ~has_neighbour
    exceptions = int(counts[is_open & ~is_seen].sum())
    # A fresh row is ruled out as often as a real one would be, had it been left out.
    by_chance = is_open & (others <= expected / RARITY)
    chance = int(counts[by_chance].sum())
    down, across = np.divmod(allowed, second.size)
    shuffled = shares[0].sum() * shares[1].sum() - (shares[0][down] * shares[1][across]).sum()
    if chance > MOST_CHANCE * rows or not is_telling(shuffled, chance / rows, rows):
        return None

    boxes = boxes_of(first, second, allowed, shares)

    @cache
    def breach_in(case: int) -> str:
        top, bottom, left, right = boxes[case - 2]
        return f"{first.told(top, bottom)} with {second.told(left, right)}"

    both = f"{first.name} and {second.name}"
    text = f"{both} only go together as in the original"
    if len(boxes) != 2 and (mapping := _mapping(first, second, down, across)):
        text = mapping
    elif boxes:
        text = f"never {', nor '.join(map(breach_in, range(2, 2 + len(boxes[:TOLD_CASES]))))}"
        text += ", among others" * (len(boxes) > TOLD_CASES)
    cases = _cases(first, second, allowed, shares, boxes)
    return Rule(
        "combination",
        text,
        Check(cases, (first.place, second.place), 1 + len(boxes)),
        f"a combination of {both} that the original rules out",
        breach_in,
        exceptions,
        chance - exceptions,
        0 if entities is None else len(np.unique(entities[by_chance])),
        tuple(coding.strays for coding in (first, second) if coding.strays),
    )


def _judged_shares(coding: Coding, codes: Array, tally: _Tally) -> Array:
    """Return each code's share of the rows, or 0 if too few rows or entities have it."""
    holders = rows = np.bincount(codes, tally.rows, coding.size)
    if tally.entities is not None:
        holders = Units.of(tally.entities).holding(codes, coding.size)
    if coding.unjudged is not None:
        rows[coding.unjudged] = 0
    return np.where(holders >= FEWEST_ROWS, rows / tally.rows.sum(), 0)


def _beside(first: Coding, second: Coding, usual: Array, cells: Array) -> tuple[Array, Array]:
    """Return the cells that are one range away from a `usual` one, and which `cells` those are.

    A range's ends are arbitrary, so a row just past one is not impossible.
    """
    if not (first.is_range.any() or second.is_range.any()):
        return usual, np.zeros(len(cells), bool)
    near = np.zeros((first.size, second.size), np.uint8)
    near.put(usual, 1)
    for coding, lines in ((first, near), (second, near.T)):
        touch, before = (coding.is_range[1:] & coding.is_range[:-1])[:, None], lines.copy()
        lines[1:] += before[:-1] * touch
        lines[:-1] += before[1:] * touch
    near.put(usual, near.take(usual) - 1)
    return np.flatnonzero(near), near.take(cells) > 0


def _cases(
    first: Coding, second: Coding, allowed: Array, shares: tuple[Array, Array], boxes: list[Box]
) -> Expression:
    """Give a row 0 if it is allowed or not judged, 2 and up in a box, and else 1."""
    width, (down, across) = second.size, (np.flatnonzero(share == 0) for share in shares)
    unjudged = (
        down[:, None] * width + np.arange(width),
        np.arange(first.size)[:, None] * width + across,
    )
    passing = np.concatenate([allowed, *(cells.ravel() for cells in unjudged)])
    named = np.zeros((max([0, *(box.bottom for box in boxes)]) + 1, width), np.uint8)
    for case, (top, bottom, left, right) in enumerate(boxes, 2):
        named[top : bottom + 1, left : right + 1] = case
    keys = _union(passing, np.flatnonzero(named))
    values = np.concatenate([named.take(keys, mode="clip"), _OTHER_CASES])
    values[keys.searchsorted(passing)] = 0
    return _cell(first, second).lookup(keys.astype(float), values)


def _union(some: Array, others: Array) -> Array:
    """Do the work of `np.union1d`, which is far slower."""
    cells = np.sort(np.concatenate([some, others]))
    return np.concatenate([cells[:1], cells[1:][cells[1:] > cells[:-1]]])


def _mapping(first: Coding, second: Coding, down: Array, across: Array) -> str | None:
    """Say so if the allowed cells, which are at `down` and `across`, give each value just one."""
    if not (first.is_range.any() or second.is_range.any()):
        for one, other, codes in ((first, second, down), (second, first, across)):
            if np.bincount(codes, minlength=1).max() == 1:
                return f"each {one.name} has one {other.name}"
    return None
