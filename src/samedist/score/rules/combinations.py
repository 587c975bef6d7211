"""Rules that two columns' values only go together as they do in the original."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from samedist.core.arrays import Array, count_distinct
from samedist.core.cache import Cache
from samedist.core.thresholds import COMBINATION_MOST_CHANCE, RULED_OUT_RARITY, USUAL_PAIR_RARITY
from samedist.count.expressions import Check, Expression
from samedist.results.detail import FEWEST_ROWS
from samedist.score.rules.boxes import Axis, Box, boxes_of
from samedist.score.rules.codings import Coding, codings_of
from samedist.score.rules.real_rows import RealRows, Sampled, evaluated
from samedist.score.rules.rule import Claim, Rule, is_telling
from samedist.score.rules.screening import promising_pairs

# A box keeps so many ranges away from a crowded cell, as thin ones lie around that.
BOX_MARGIN = 3
# A row that breaks the rule is in case 1, or in that of its box.
FIRST_BOX_CASE = 2
# Of a cell that is neither allowed nor named; and of no cell, which never happens.
_OTHER_CASES = np.array([1, 0], np.uint8)


@dataclass(frozen=True, eq=False)
class Combination(Claim):
    first: Coding
    second: Coding
    boxes: list[Box]  # the pairs of values that are ruled out, and may be named
    has_unnamed: bool  # whether it rules out others too
    has_unjudged: bool  # whether some of the original's values are too rare to be judged
    mapping: tuple[str, str] | None  # the columns, if each value of one has one of the other
    cache: Cache = field(default_factory=Cache)  # the boxes' names
    kind = "combination"

    @property
    def strays(self) -> list[Check]:
        return [coding.strays for coding in (self.first, self.second) if coding.strays]


class _Holdings(NamedTuple):
    """The rows that one unit has in one cell, for each such unit and cell."""

    places: Array  # among the cells that were asked for
    units: Array
    rows: Array


class _Counter:
    """Counts the original's units, for the few codes and cells whose rows leave a doubt."""

    def __init__(self, real: RealRows) -> None:
        self.units = real.units
        self._computed = lru_cache(real.width)(real.computed)
        self._shares: dict[Coding, Array] = {}
        shares = self._shares
        self.axis = cache(lambda coding: Axis(coding, shares[coding]))

    def judged_shares(self, coding: Coding, codes: Array, rows: Array) -> Array:
        """Return each code's share of the rows, or 0 if too few units have it.

        `codes` and `rows` are of the cells of any pair that the column is in.
        """
        if coding not in self._shares:
            by_code = np.bincount(codes, rows, coding.size)
            if coding.unjudged is not None:
                by_code[coding.unjudged] = 0
            is_judged = by_code >= FEWEST_ROWS
            if (by_code[is_judged] < self.units.fewest_rows).any():
                holders = self.units.holding(self._computed(coding.codes), coding.size)
                is_judged &= holders >= FEWEST_ROWS
            self._shares[coding] = np.where(is_judged, by_code / self.units.rows, 0)
        return self._shares[coding]

    def holdings(self, first: Coding, second: Coding, cells: Array, rows: Array) -> _Holdings:
        """Divide the `rows` of some ascending cells among the units that have them."""
        if self.units.are_rows or not len(cells):
            places = np.repeat(np.arange(len(cells)), rows)
            return _Holdings(places, np.arange(len(places)), np.ones_like(places))
        width = _width(first, second)
        of_row = self._computed(first.codes) * width + self._computed(second.codes)
        held = np.flatnonzero(np.isin(of_row, cells))
        keys = cells.searchsorted(of_row[held]) * len(self.units) + self.units.of_row[held]
        keys, counts = np.unique(keys, return_counts=True)
        return _Holdings(keys // len(self.units), keys % len(self.units), counts)


def combinations(columns: list[Sampled], real: RealRows) -> Iterator[Rule]:
    """Yield a rule for each promising pair of columns that rules enough out, in all the rows."""
    coded = codings_of(columns)
    if len(codings := list(coded)) < 2:
        return
    codes = [evaluated(coding.codes, [column]) for coding, column in coded.items()]
    pairs = [(codings[i], codings[j]) for i, j in promising_pairs(codings, codes, real.threads)]
    # Ranges are joined along the second column first.
    pairs = [
        (b, a) if (b.is_ordered, b.name) < (a.is_ordered, a.name) else (a, b) for a, b in pairs
    ]
    checks = [Check(_cell(a, b) + 1, (a.place, b.place), a.size * b.size) for a, b in pairs]
    counter = _Counter(real)
    for (first, second), (cases, rows) in zip(pairs, real.tallied(checks), strict=True):
        table = _Table(first, second, cases - 1, rows, counter)
        if table.is_worth_a_rule:
            yield table.rule()


def _width(first: Coding, second: Coding) -> Any:
    # The narrowest type that holds every cell makes NumPy fastest.
    return np.min_scalar_type(first.size * second.size).type(second.size)


def _cell(first: Coding, second: Coding) -> Expression:
    return first.codes * _width(first, second) + second.codes


class _Table:
    """The cells that the original has in two columns, and which of them a rule would rule out.

    Arrays are by cell, but for `by_chance`, which is by holding.
    """

    def __init__(
        self, first: Coding, second: Coding, cells: Array, rows: Array, counter: _Counter
    ) -> None:
        self.first = first
        self.second = second
        self.cells = cells
        self.rows = rows
        self.counter = counter
        self.units = units = counter.units
        self.down, self.across = np.divmod(cells, second.size)
        self.shares = (
            counter.judged_shares(first, self.down, rows),
            counter.judged_shares(second, self.across, rows),
        )
        expected = units.rows * self.shares[0][self.down] * self.shares[1][self.across]
        most_rare = expected / RULED_OUT_RARITY
        self.is_judged = expected > 0
        self.is_seen = self.is_judged & (rows > most_rare)

        # Only a thin cell could have few people, or be ruled out had one of them been left out.
        self.is_thin = (rows <= units.fewest_rows) | (rows - units.largest <= most_rare)
        thin = np.flatnonzero(self.is_thin)
        self.holdings = counter.holdings(first, second, cells[thin], rows[thin])
        self.places = places = thin[self.holdings.places]
        others = rows[places] - self.holdings.rows
        self.is_usual = self.is_judged & (rows > expected / USUAL_PAIR_RARITY)
        if not units.are_rows:  # one unit's many rows do not make a cell usual
            self.is_usual[places[others == 0]] = False
        self.allowed = cells[self.is_seen]
        has_neighbour = np.zeros(len(cells), bool)
        if first.has_ranges or second.has_ranges:
            near = _near(first, second, cells[self.is_usual], 1)
            has_neighbour = near.take(cells) > self.is_usual
            near.put(cells, has_neighbour | self.is_seen)
            self.allowed = np.flatnonzero(near)
        is_open = self.is_judged & ~has_neighbour
        self.is_out = is_open & ~self.is_seen
        # A fresh unit's rows are ruled out as often as a real one's would be, had it been left out.
        self.by_chance = is_open[places] & (others <= most_rare[places])

    @property
    def chance_rows(self) -> int:
        return int(self.holdings.rows[self.by_chance].sum())

    @property
    def is_worth_a_rule(self) -> bool:
        shares = self.shares
        down, across = np.divmod(self.allowed, self.second.size)
        shuffled = shares[0].sum() * shares[1].sum() - (shares[0][down] * shares[1][across]).sum()
        chance = self.chance_rows / self.units.rows
        return chance <= COMBINATION_MOST_CHANCE and is_telling(shuffled, chance, self.units.rows)

    def rule(self) -> Rule:
        first = self.first
        second = self.second
        shares = self.shares
        down, across = map(self.counter.axis, (first, second))
        boxes = self._rule_out(boxes_of(down, across, self._crowded_cells()))
        named = _named_cells(boxes, second.size)
        allowed = self.allowed[named.take(self.allowed, mode="clip") == 0]
        ruled_out = np.count_nonzero(shares[0]) * np.count_nonzero(shares[1]) - len(allowed)
        lines, places = named.nonzero()
        has_unnamed = bool(ruled_out > np.count_nonzero(shares[0][lines] * shares[1][places]))
        mapping = _mapping(first, second, *np.divmod(allowed, second.size))
        cases = _cases(first, second, allowed, shares, named)
        exceptions = int(self.rows[self.is_out].sum())
        return Rule(
            Combination(first, second, boxes, has_unnamed, not self.is_judged.all(), mapping),
            Check(cases, (first.place, second.place), 1 + len(boxes)),
            original_rows=exceptions,
            overfit=self.chance_rows - exceptions,
            chance_units=len(set(self.holdings.units[self.by_chance].tolist())),
        )

    def _crowded_cells(self) -> Array:
        """Return the cells that no box may take: those of several people, with a margin.

        The cells of a few people count as empty, so that no edge or gap of a box shows them.
        """
        people = np.bincount(self.places, minlength=len(self.cells))
        is_crowded = ~self.is_thin | (people >= FEWEST_ROWS)
        crowded = self.cells[self.is_seen & is_crowded]
        if not (self.first.has_ranges or self.second.has_ranges):
            return crowded
        near = _near(self.first, self.second, self.cells[self.is_usual & is_crowded], BOX_MARGIN)
        near.put(crowded, 1)
        return np.flatnonzero(near)

    def _rule_out(self, offered: dict[Box, float]) -> list[Box]:
        """Rule out the rare boxes whole, so that a reader's count of one is the rule's.

        Each comes with the share of the rows that shuffling would put in it.
        """
        # Arrays are by case. Case 0 has the cells that no box adds to those ruled out.
        cases = FIRST_BOX_CASE + len(offered)
        of_cell = _named_cells(list(offered), self.second.size).take(self.cells, mode="clip")
        of_cell[self.is_out] = 0
        of_holding = of_cell[self.places]
        people = np.bincount(of_holding, minlength=cases)
        if not self.units.are_rows:
            people = count_distinct(of_holding, self.holdings.units, cases)
        is_rare = (people <= FEWEST_ROWS) & (np.bincount(of_cell, ~self.is_thin, cases) == 0)
        is_rare[0] = False
        added = np.bincount(of_cell, self.rows, cases)
        shares = np.append(np.zeros(FIRST_BOX_CASE), list(offered.values()))
        most = shares * self.units.rows / RULED_OUT_RARITY
        others = added[of_holding] - self.holdings.rows
        self.by_chance |= is_rare[of_holding] & (others <= most[of_holding])
        is_out = is_rare & (people < FEWEST_ROWS) & (added <= most)
        self.is_out |= is_out[of_cell]
        return list(compress(offered, is_out[FIRST_BOX_CASE:]))


def _near(first: Coding, second: Coding, cells: Array, steps: int) -> Array:
    """Count for every cell the ways to reach it from some, in so many steps to an adjacent range.

    A range's ends are arbitrary, so a row just past one is not impossible.
    """
    near = np.zeros((first.size, second.size), np.float32)
    near.put(cells, 1)
    for _ in range(steps):
        near = first.touching @ near if first.has_ranges else near
        near = near @ second.touching if second.has_ranges else near
    return near


def _named_cells(boxes: list[Box], width: int) -> Array:
    """Return the case of each cell that is in a box, and else 0, as far as a line past them all."""
    named = np.zeros((max([0, *(box.bottom for box in boxes)]) + 2, width), np.uint8)
    for case, (top, bottom, left, right) in enumerate(boxes, FIRST_BOX_CASE):
        named[top : bottom + 1, left : right + 1] = case
    return named


def _cases(
    first: Coding, second: Coding, allowed: Array, shares: tuple[Array, Array], named: Array
) -> Expression:
    """Give a row its case if it is in a box, 0 if it is allowed or not judged, and else 1."""
    width = second.size
    down, across = ((share == 0).nonzero()[0] for share in shares)
    unjudged = (
        down[:, None] * width + np.arange(width),
        np.arange(first.size)[:, None] * width + across,
    )
    keys = np.concatenate([allowed, np.flatnonzero(named), *(cells.ravel() for cells in unjudged)])
    keys.sort()
    keys = np.concatenate([keys[:1], keys[1:][keys[1:] > keys[:-1]]])  # `np.unique` is far slower
    values = np.concatenate([named.take(keys, mode="clip"), _OTHER_CASES])
    return _cell(first, second).lookup(keys.astype(float), values)


def _mapping(first: Coding, second: Coding, down: Array, across: Array) -> tuple[str, str] | None:
    """Find a column whose values each have one allowed cell. Those are at `down` and `across`."""
    if not (first.has_ranges or second.has_ranges):
        for one, other, codes in ((first, second, down), (second, first, across)):
            if np.bincount(codes, minlength=1).max() == 1:
                return one.name, other.name
    return None
