"""The real people who are attacked, and a candidate coded like them.

The original and the holdout are coded together. Levels that were cut to fit the original alone
would tell its rows from the holdout's, and so feign or hide a risk.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from samedist.code.grids.blocks import Panel
from samedist.code.grids.grids import Grids
from samedist.code.holdout import Holdout
from samedist.code.original import Original
from samedist.code.prepared import InMemory, OnDisk, Prepared, sorted_grids
from samedist.code.samples import Sample
from samedist.code.units import Units
from samedist.core.arrays import Array, as_slice, spans
from samedist.core.cache import Cache
from samedist.core.noise import round_to_float32
from samedist.count.encoded import RARE, BatchShape, Encoded
from samedist.count.gaps import CODES, UNORDERED_GAPS, LinearScale, gap_tables
from samedist.count.workspace import Workspace
from samedist.score.audit.columns import position_of
from samedist.score.audit.intervals import Auc, Excess, effect_of_people
from samedist.score.audit.keys import Keys, RealKeys
from samedist.score.audit.sampling import evenly, in_order, repeats
from samedist.score.family import Batch

# Of one person, in the attacks that search for each.
MOST_ROWS_A_TARGET = 4
# Equal values are found far faster than near ones, so that search takes more people.
MATCHED_AN_ATTACK = 25
MOST_SEARCHED = 100  # columns, the most telling
EVERYONE = slice(None)


def pooled(workspace: Workspace) -> Prepared:
    """Prepare the original's rows, and then the holdout's, as one table."""
    original = workspace.original
    holdout = workspace.holdout
    assert holdout
    rows = original.rows + holdout.rows
    columns = range(len(original.columns))
    own_period = _time_that_tells(original, holdout)

    def grids(span: range) -> Grids:
        lines = np.empty((len(span), rows))
        ours = [original.grid(j) for j in span]
        is_label = np.array([grid.categorical for grid in ours])
        is_float32 = np.array([grid.is_float32 for grid in ours])
        for k, j in enumerate(span):
            theirs = holdout.values[j]
            lines[k] = 0 if j == own_period else np.append(original.in_row_order(j), theirs)
            is_float32[k] |= theirs.dtype == np.float32 and not is_label[k]
        lines[is_float32] = round_to_float32(lines[is_float32])
        return sorted_grids(lines, workspace.settings, is_float32, is_label)

    if 16 * rows * len(columns) <= workspace.host.working // 4:
        return InMemory(grids(columns))
    on_disk = OnDisk()
    for span in spans(columns, max(1, workspace.host.values // rows)):
        on_disk.extend(grids(span))
    return on_disk


def _time_that_tells(original: Original, holdout: Holdout) -> int | None:
    """Return one series' time, if the holdout is another period, as that would win any attack."""
    if not original.time or not original.units.are_rows or (j := original.time.place) is None:
        return None
    first, last = original.grid(j).extremes
    return None if ((holdout.values[j] > first) & (holdout.values[j] < last)).any() else j


@dataclass(frozen=True)
class Rows:
    """Some rows of a coded table."""

    encoded: Encoded
    rows: Array
    people: Array  # by row, from 0

    @property
    def people_count(self) -> int:
        return int(self.people.max()) + 1

    def levels(self, workspace: Workspace, columns: Array, coarse: bool = False) -> Any:
        """Gather their levels where the backend computes or, if `coarse`, their eight cells."""
        encoded = replace(self.encoded, levels=self.encoded.cells) if coarse else self.encoded
        return workspace.backend.rows.take(encoded, columns, np.zeros_like(self.rows), self.rows)

    def levels_on_host(self, workspace: Workspace, columns: Array) -> Array:
        """Return their levels as [column, row]."""
        return workspace.backend.to_host(self.levels(workspace, columns))[0, :, :]


@dataclass(frozen=True)
class Targets(Rows):
    """The real rows that are attacked: first those of people whom the generator saw."""

    is_seen: Array  # by person
    # By person: a number that those with equal rare rows share, or those in one block of time.
    twins: Array

    @classmethod
    def of(
        cls, encoded: Encoded, hashes: Array, units: Units, seen_rows: int, most: int | None
    ) -> "Targets":
        """Choose at most so many people of each table, and a few rows of each person."""
        people = units.of_row
        sides = []
        for start, stop in ((0, seen_rows), (seen_rows, len(hashes))):
            rows, persons = in_order(hashes[start:stop], people[start:stop])
            is_kept = np.isin(persons, evenly(persons[-1] + 1, most))
            is_kept &= np.arange(len(rows)) - persons.searchsorted(persons) < MOST_ROWS_A_TARGET
            sides.append(start + rows[is_kept])
        rows = np.concatenate(sides)
        is_first = np.diff(people[rows], prepend=-1) != 0
        twins = (
            repeats(hashes[rows[is_first]]) if units.blocks is None else units.blocks.of_row[rows]
        )
        return cls(encoded, rows, np.cumsum(is_first) - 1, rows[is_first] < seen_rows, twins)

    def by_person(self, by_row: Array) -> Array:
        """Return the mean over each person's rows."""
        return np.bincount(self.people, by_row) / np.bincount(self.people)

    def auc(self, scores: Array) -> Auc:
        """Measure how well a score of each person tells the seen from the unseen."""
        return Auc.of(scores, self.is_seen, self.twins)

    def excess(self, successes: Array, among: Array | slice = EVERYONE) -> Excess:
        """Compare an attack's success, from 0 to 1 for each person, on the seen and the unseen."""
        successes = successes[among]
        is_seen = self.is_seen[among]
        seen = successes[is_seen]
        unseen = successes[~is_seen]
        weights = np.where(is_seen, 1 / len(seen), -1 / len(unseen))
        effect = effect_of_people(weights * (successes - successes.mean()), self.twins[among])
        return Excess(seen.mean(), len(seen) / effect, unseen.mean(), len(unseen) / effect)


class RareValues(NamedTuple):
    """The targets' values in one column that few real people have."""

    ascending: Array
    is_unique: Array  # by value: one person has it
    places: Array  # by target row: among those values, or their number

    @classmethod
    def of(cls, values: Array, units: Units, targets: Array) -> "RareValues":
        distinct, places = np.unique(values[targets], return_inverse=True)
        holders = units.holders(values)
        counts = holders.units[holders.values.searchsorted(distinct)]
        is_rare = (counts <= RARE) & ~np.isnan(distinct)
        places = np.where(is_rare, np.cumsum(is_rare) - 1, is_rare.sum())[places]
        return cls(distinct[is_rare], counts[is_rare] == 1, places.astype(np.int32))


@dataclass(frozen=True)
class Attacked(Rows):
    """A candidate's distinct rows, each person's together. Repeats would blind the attacks."""

    held: list[Array]  # by column: which of the targets' rare values it has
    keys: Keys
    linear_gaps: Array  # [column, a target's code, its own]


class RealPeople:
    """Both real tables, coded. Columns that candidates store as float32 are rounded to match."""

    def __init__(self, batch: Batch, salts: Array) -> None:
        workspace = batch.workspace
        original = workspace.original
        settings = workspace.settings
        assert workspace.holdout
        described = original.columns[: original.row_columns]
        self.columns = np.arange(len(described))
        self.names = [column.name for column in described]
        self.is_label = np.array([column.kind == "categorical" for column in described])
        self._salts = salts
        self._pooled = pooled(workspace)
        self._panels = Cache(most=1)
        units = original.units.pooled_with(workspace.holdout.units)
        encoded = self._encoded(batch, units.rows)
        on_host = workspace.backend.rows.on_host(encoded)

        hashes = on_host.hashes[0, : units.rows] >> np.uint64(2)
        most_matched = MATCHED_AN_ATTACK * settings.attacks if settings.attacks else None
        self.targets = Targets.of(encoded, hashes, units, original.rows, settings.attacks)
        self.matched = Targets.of(encoded, hashes, units, original.rows, most_matched)
        self.seen = Rows(encoded, np.arange(original.rows), original.units.of_row)
        unseen_rows = np.arange(original.rows, units.rows)
        self.unseen = Rows(encoded, unseen_rows, workspace.holdout.units.of_row)

        def values_of(j: int) -> Array:
            return self._grids(
                range(j, j + 1), batch.is_float32[j : j + 1]
            ).host_columns.in_row_order[0]

        counts = np.empty((len(self.columns), CODES), np.int64)
        self.rare: list[RareValues] = []
        self.gaps_to_self = np.zeros(len(self.targets.rows), int)
        self._scales: dict[int, LinearScale] = {}
        for j in self.columns.tolist():
            levels = on_host.levels[0, j, : units.rows]
            counts[j] = np.bincount(levels, minlength=CODES)
            gaps = gap_tables(counts[j : j + 1], self.is_label[j : j + 1])[0]
            self.gaps_to_self += gaps.diagonal()[levels[self.targets.rows]]
            values = values_of(j)
            if not self.is_label[j]:
                self._scales[j] = LinearScale.of(values, levels)
            self.rare.append(RareValues.of(values, units, self.targets.rows))
        self.gaps = gap_tables(counts, self.is_label)

        collisions = (counts**2).sum(axis=1)
        # The most telling first, in an order that the table's own does not change.
        self.by_information = np.lexsort((salts[self.columns], collisions))
        known = [position_of(name, original, "--known") for name in settings.known]
        self.known = self.by_information[np.isin(self.by_information, known)]
        self.searched = self.by_information[:MOST_SEARCHED]
        self.keys = RealKeys(len(self.matched.rows), workspace.host)
        for j in np.union1d(self.searched, self.known).tolist():
            self.keys.add(j, values_of(j)[self.matched.rows], salts[j])

    def attacked(self, workspace: Workspace, candidate: Sample, width: int) -> Attacked:
        """Code one candidate, `width` columns at a time."""
        backend = workspace.backend
        size = candidate.rows
        encoded = self._blank(workspace, size)
        whole = Rows(encoded, np.arange(size), np.arange(size))
        held: list[Array] = []
        keys = Keys(size, workspace.host)
        linear_gaps = np.tile(UNORDERED_GAPS, (len(self.columns), 1, 1))
        for span in spans(range(len(workspace.original.columns)), width):
            as_read = candidate.block(span)
            panel = self._panel(span, as_read.is_float32)
            (block,) = backend.encoder.staged([as_read], panel)
            backend.encoder.encode([block], panel, span, encoded)
            known = [self.rare[j].ascending if j < len(self.rare) else np.empty(0) for j in span]
            found = backend.attacks.find(block, panel, known)
            held += np.split(found, np.cumsum(list(map(len, known)))[:-1])
            values = backend.to_host(as_read.values())
            levels = whole.levels_on_host(workspace, np.array(span))
            for k, j in enumerate(span):
                column = values[0, :size, k]
                column = round_to_float32(column) if panel.grids[k].is_float32 else column
                if j in self.keys:
                    keys.put(j, self.keys.of(j, column))
                if j in self._scales:
                    linear_gaps[j] = self._scales[j].gaps_to(column, levels[k, :size])
        sample = backend.rows.sample(encoded, np.array([size]))
        rows, people = in_order(sample.hashes, candidate.units.of_row)
        distinct = np.sort(np.unique(sample.hashes[rows], return_index=True)[1])
        people = np.unique(people[distinct], return_inverse=True)[1]
        return Attacked(encoded, rows[distinct], people, held[: len(self.rare)], keys, linear_gaps)

    def _encoded(self, batch: Batch, rows: int) -> Encoded:
        workspace = batch.workspace
        encoded = self._blank(workspace, rows)
        width = min(batch.width, max(1, workspace.host.values // rows))
        for span in spans(range(len(workspace.original.columns)), width):
            panel = self._panel(span, batch.is_float32[as_slice(span)])
            workspace.backend.encoder.encode([panel.block()], panel, span, encoded)
        return encoded

    def _grids(self, span: range, is_float32: tuple[bool, ...]) -> Grids:
        grids = self._pooled.grids(span)
        return grids.for_float32(np.array(is_float32)) if any(is_float32) else grids

    def _panel(self, span: range, is_float32: tuple[bool, ...]) -> Panel:
        return self._panels.get((span, is_float32), lambda: Panel(self._grids(span, is_float32)))

    def _blank(self, workspace: Workspace, rows: int) -> Encoded:
        shape = BatchShape(np.array([rows]), self._salts, True, workspace.budget.working // 8)
        return workspace.backend.encoder.blank(shape)
