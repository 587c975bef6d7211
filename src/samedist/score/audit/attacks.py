"""The attacks. Each is tried alike on people whom the generator saw, and on the holdout's."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from samedist.code.grids.levels import LEVELS
from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.thresholds import ATTACK_FALSE_ALARMS, FEWEST_UNIQUE_VALUES
from samedist.count.attacks import Fitting, Secrets
from samedist.count.encoded import FAR, Neighbours, Searched
from samedist.count.workspace import Workspace
from samedist.score.audit.combinations import Combinations, Matches
from samedist.score.audit.intervals import Advantage, Excess, effect_of_people
from samedist.score.audit.people import Attacked, RealPeople, Rows
from samedist.score.audit.sampling import evenly

# A row's margin is its gap to so many people of the candidate, less that to the nearest.
NEIGHBOURS = 8
# Two halves of a row are linked if so many nearest people of each have one in common.
LINKED = 10
# In a small candidate they always would, so no more than this share of its people are taken.
MOST_LINKED_SHARE = 0.01
# Which of four columns in turn go to the first half. Each split cuts across the other's halves.
SPLITS = ((True, False, False, True), (True, False, True, False))
# Conditions take the columns in one of so many random orders, and use at most so many.
ORDERS = 16
LONGEST_CONDITION = 32
# Noise that blurs a row blurs its secret too, so a guess may then be so many levels off.
BLURRED_SLACK = 8


class Sign(Enum):
    """What gives people away to an attacker."""

    NEARNESS = auto()  # rows that lie near theirs
    ABSENCE = auto()  # the lack of such rows
    VALUES = auto()  # their exact values
    CONDITIONS = auto()  # that fit one row of the candidate
    HALVES = auto()  # rows that lie near both halves of theirs
    SECRET = auto()  # a column's value in the nearest row


@dataclass(frozen=True)
class Clue:
    sign: Sign
    columns: tuple[str, ...] = ()  # if it is in only some


class Attempt(NamedTuple):
    clue: Clue
    risk: Advantage | Excess


@dataclass(frozen=True)
class _Search:
    """The targets and the candidate in some columns, with one kind of gap."""

    attacks: "Attacks"
    columns: Array
    is_linear: bool

    @cached_property
    def placed(self) -> tuple[Any, Any, Any]:
        """The targets' levels, the candidate's and the gaps, where the backend computes."""
        real = self.attacks.real
        workspace = self.attacks.workspace
        ours, theirs = (
            rows.levels(workspace, self.columns) for rows in (real.targets, self.attacks.candidate)
        )
        gaps = self.attacks.candidate.linear_gaps if self.is_linear else real.gaps
        return ours, theirs, workspace.backend.rows.place(gaps[self.columns])

    def nearest(self, count: int) -> Neighbours:
        """Find each target row's nearest people."""
        queries, levels, gaps = self.placed
        among = Searched(levels, self.attacks.starts)
        return self.attacks.workspace.backend.rows.nearest(queries, among, gaps, count)

    @cached_property
    def neighbours(self) -> Neighbours:
        return self.nearest(NEIGHBOURS)

    @property
    def margins(self) -> Array:
        gaps = self.neighbours.gaps
        return np.where(gaps < FAR, gaps, 0).max(axis=1) - gaps[:, 0]

    def slack(self, secrets: Array) -> Array:
        """Return by how many levels a guess of each secret may be off."""
        return np.where(
            self.attacks.real.is_label[secrets], 0, BLURRED_SLACK if self.is_linear else 1
        )


@dataclass(frozen=True)
class Attacks:
    """Attacks the real people with one candidate."""

    workspace: Workspace
    real: RealPeople
    candidate: Attacked

    def membership(self) -> tuple[list[Attempt], float]:
        """Return the attempts, and the share of seen people picked out at 1% false alarms."""
        targets = self.real.targets
        attempts = []
        # A margin sees blurred copies best, but a candidate with many of each would blind it.
        closeness = targets.by_person(self.real.gaps_to_self - self._whole[0].neighbours.gaps[:, 0])
        scored = [(Clue(Sign.NEARNESS), closeness)]
        scored += [
            (Clue(Sign.NEARNESS), targets.by_person(search.margins)) for search in self._whole
        ]
        for search in self._known:
            clue = Clue(Sign.NEARNESS, self._names(search.columns))
            scored.append((clue, targets.by_person(search.margins)))
        for clue, scores in scored:
            attempts.append(Attempt(clue, Advantage(targets.auc(scores))))
            attempts.append(Attempt(clue, self._tail(scores)))
        # Dropping the rows that are near real ones leaves holes where those are.
        attempts.append(Attempt(Clue(Sign.ABSENCE), Advantage(targets.auc(closeness), -1)))
        scored.append((Clue(Sign.ABSENCE), -closeness))
        if rare := self._rare_values():
            attempts.append(self._by_values([rare[0]], Advantage(targets.auc(rare[1]))))
            scored.append((attempts[-1].clue, rare[1]))
        attempts += [self._by_values(found.columns, found.of_rare) for found in self._matches]
        picked_out = [_picked_out(scores, targets.is_seen) for _, scores in scored]
        picked_out += [
            m.of_rare.seen for m in self._matches if m.of_rare.unseen <= ATTACK_FALSE_ALARMS
        ]
        return attempts, max(picked_out)

    def singling_out(self) -> Iterator[Attempt]:
        """Yield the attempts to find something that fits just one real person."""
        # Narrow conditions are short, and wide ones still fit after values were blurred.
        yield from (
            Attempt(Clue(Sign.CONDITIONS), self._conditions(coarse)) for coarse in (False, True)
        )
        targets = self.real.targets
        for j, (rare, held) in enumerate(zip(self.real.rare, self.candidate.held, strict=True)):
            if rare.is_unique.sum() >= FEWEST_UNIQUE_VALUES:
                is_found = targets.by_person(np.append(held & rare.is_unique, 0)[rare.places]) > 0
                yield self._by_values([j], targets.excess(is_found.astype(float)))
        yield from (self._by_values(found.columns, found.of_unique) for found in self._matches)

    def linkability(self) -> Iterator[Attempt]:
        """Yield the attempts to join two halves of a row through the candidate."""
        real = self.real
        people = self.candidate.people
        count = int(np.clip(MOST_LINKED_SHARE * self.candidate.people_count, 1, LINKED))
        for split in SPLITS[: len(real.columns) - 1]:
            is_first = np.resize(split, len(real.columns))
            for whole in self._whole:
                first, second = (
                    people[replace(whole, columns=real.by_information[s]).nearest(count).places]
                    for s in (is_first, ~is_first)
                )
                is_linked = (first[:, :, None] == second[:, None, :]).any(axis=(1, 2))
                yield Attempt(
                    Clue(Sign.HALVES), real.targets.excess(real.targets.by_person(is_linked))
                )

    def inference(self, secrets: Array) -> Iterator[Attempt]:
        """Yield the attempts to guess each secret, from all other columns or the known ones."""
        real = self.real
        ops = self.workspace.backend.attacks
        guesses: list[tuple[int, Array]] = []
        for search in self._whole:
            asked = Secrets(secrets, search.slack(secrets))
            found = ops.guess(*search.placed, asked, search.neighbours.gaps[:, 0])
            guesses += zip(secrets.tolist(), found, strict=True)
        unknown = secrets[~np.isin(secrets, real.known)]
        for search in self._known if len(unknown) else ():
            guesses += zip(unknown.tolist(), self._guesses(search, unknown), strict=True)
        for j, is_right in guesses:
            risk = real.targets.excess(real.targets.by_person(is_right))
            yield Attempt(Clue(Sign.SECRET, (real.names[j],)), risk)

    @cached_property
    def starts(self) -> Any:
        """Where each of the candidate's people begins, or None if each has one row."""
        people = self.candidate.people
        starts = people.searchsorted(np.arange(people[-1] + 2)).astype(np.uint32)
        return None if len(starts) > len(people) else self.workspace.backend.rows.place(starts)

    @cached_property
    def _whole(self) -> list[_Search]:
        return self._searches(self.real.columns)

    @cached_property
    def _known(self) -> list[_Search]:
        return self._searches(self.real.known) if len(self.real.known) else []

    def _searches(self, columns: Array) -> list[_Search]:
        """The logarithmic gap sees rows with some cells changed, and the linear one, noise."""
        kinds = (False,) if self.real.is_label[columns].all() else (False, True)
        return [_Search(self, columns, is_linear) for is_linear in kinds]

    @cached_property
    def _matches(self) -> list[Matches]:
        combinations = Combinations(self.real, self.candidate.keys)
        known = self.real.known.tolist()
        found = [combinations.matches(tuple(known))] if known else []
        for columns in (self.real.searched.tolist(), known):
            if len(columns) > 1:
                found.append(combinations.searched(columns))
        return found

    def _by_values(self, columns: Iterable[int], risk: Advantage | Excess) -> Attempt:
        return Attempt(Clue(Sign.VALUES, self._names(columns)), risk)

    def _names(self, columns: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.real.names[j] for j in sorted(columns))

    def _guesses(self, search: _Search, secrets: Array) -> Array:
        """Mark [secret, target row] where the nearest row in the searched columns gives it away."""
        nearest = self.candidate.rows[search.neighbours.places[:, 0]]
        truths, guesses = (
            rows.levels_on_host(self.workspace, secrets).astype(np.int16)
            for rows in (self.real.targets, replace(self.candidate, rows=nearest))
        )
        are_values = np.maximum(truths, guesses) < LEVELS
        return np.abs(guesses - truths) <= search.slack(secrets)[:, None] * are_values

    def _tail(self, scores: Array) -> Excess:
        """Accuse the highest scores alone. A few exposed people hardly move an AUC."""
        highest = np.sort(scores)[-1 - int(2 * ATTACK_FALSE_ALARMS * len(scores))]
        found = self.real.targets.excess((scores > highest).astype(float))
        return replace(found, scale=1 - found.unseen)

    def _rare_values(self) -> tuple[int, Array] | None:
        """Score each person by their rare values that the candidate has. Name the chief column."""
        targets = self.real.targets
        total = np.zeros(len(targets.is_seen))
        leads = {}
        for j in self.real.by_information.tolist():
            if len(held := self.candidate.held[j]) and held.sum() > 0:
                scores = targets.by_person(
                    np.append(held - held.mean(), 0)[self.real.rare[j].places]
                )
                total += scores
                leads[j] = scores[targets.is_seen].mean() - scores[~targets.is_seen].mean()
        return (max(leads, key=leads.__getitem__), total.round(9)) if leads else None

    def _conditions(self, coarse: bool) -> Excess:
        """Try the shortest condition that fits one person of the candidate, for some of them.

        One that fits just one real person would, by chance, pick any of them alike, whatever the
        tables' sizes. One that fits a seen person and also the holdout is dropped.
        """
        real = self.real
        workspace = self.workspace
        candidate = self.candidate
        orders = np.random.default_rng(0).permuted(
            np.tile(real.by_information, (ORDERS, 1)), axis=1
        )
        orders = np.ascontiguousarray(orders[:, :LONGEST_CONDITION])
        chosen = evenly(candidate.people_count, workspace.settings.attacks)
        sources = Rows(
            candidate.encoded, candidate.rows[candidate.people.searchsorted(chosen)], chosen
        )
        queries = sources.levels(workspace, real.columns, coarse)

        def fit(rows: Rows) -> Fitting:
            people = workspace.backend.rows.place(rows.people.astype(np.uint32))
            levels = rows.levels(workspace, real.columns, coarse)
            return workspace.backend.attacks.fit(queries, orders, levels, people)

        lengths = fit(candidate).second + 1
        seen = fit(real.seen)
        unseen = fit(real.unseen)
        fits_seen, fits_unseen = (
            (f.longest >= lengths) + 1 * (f.second >= lengths) for f in (seen, unseen)
        )
        is_isolating = fits_seen + fits_unseen == 1
        picked = [
            np.unique(found.person[is_isolating & (fits > 0)])
            for found, fits in ((seen, fits_seen), (unseen, fits_unseen))
        ]
        ours, theirs = map(len, picked)
        failed = ((lengths <= orders.shape[1]) & (fits_seen != 1) & ~is_isolating).sum()
        n = real.seen.people_count
        h = real.unseen.people_count
        tried = max(ours + theirs + failed - theirs * n / h, 1)
        effect = _effect_of_blocks(picked[0], workspace.original.units)
        return Excess(ours / n, n / effect, theirs / h, h / effect, n * (1 - theirs / h) / tried)


def _effect_of_blocks(rows: Array, units: Units) -> float:
    """Return the design effect of some rows' share, if the table is one series."""
    if units.blocks is None:
        return 1.0
    marks = np.bincount(rows, minlength=units.rows)
    return effect_of_people(marks - marks.mean(), units.blocks.of_row)


def _picked_out(scores: Array, is_seen: Array) -> float:
    """Return the share of the seen people who score over nearly all of the unseen."""
    unseen = np.sort(scores[~is_seen])
    return float((scores[is_seen] > unseen[-1 - int(ATTACK_FALSE_ALARMS * len(unseen))]).mean())
