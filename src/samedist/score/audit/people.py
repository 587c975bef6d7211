"""The real people who are attacked, and a candidate coded like them.

The original and the holdout are coded together. Levels that were cut to fit the original alone
would tell its rows from the holdout's, and so feign or hide a risk.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from samedist.code.grids.grids import Grids
from samedist.code.original import Original
from samedist.code.prepared import InMemory, OnDisk, Prepared, sorted_grids
from samedist.core.arrays import Array, as_slice, on_gpu, spans
from samedist.core.derived import Derived
from samedist.core.noise import round_to_float32
from samedist.count.encoded import RARE, BatchShape, Encoded
from samedist.count.gaps import CODES, UNORDERED_GAPS, LinearScale, gap_tables
from samedist.count.workspace import Workspace
from samedist.score.audit.columns import position_of, row_columns
from samedist.score.audit.intervals import Auc, Excess, design_effect
from samedist.score.audit.keys import Keys, RealKeys
from samedist.score.audit.sampling import evenly, in_order, people_of, repeats
from samedist.score.family import Batch

# Of one person, in the attacks that search for each.
MOST_ROWS_A_TARGET = 4
# Equal values are found far faster than near ones, so that search takes more people.
MATCHED_AN_ATTACK = 25
MOST_SEARCHED = 100  # columns, the most telling
EVERYONE = slice(None)


def pooled(workspace: Workspace) -> Original:
    """Prepare the original's rows, and then the holdout's, as one table."""
    original, holdout = workspace.original, workspace.holdout
    assert holdout
    rows, columns = original.rows + holdout.rows, range(len(original.columns))

    def grids(span: range) -> Grids:
        lines, ours = np.empty((len(span), rows)), [original.prepared[j][0] for j in span]
        is_label = np.array([grid.categorical for grid in ours])
        is_float32 = np.array([grid.is_float32 for grid in ours])
        for k, j in enumerate(span):
            lines[k] = np.append(original.in_row_order(j), theirs := holdout.values[j])
            is_float32[k] |= theirs.dtype == np.float32 and not is_label[k]
        lines[is_float32] = round_to_float32(lines[is_float32])
        return sorted_grids(lines, workspace.settings, is_float32, is_label)

    if 16 * rows * len(columns) <= workspace.host.working // 4:
        prepared: Prepared = InMemory(grids(columns))
    else:
        prepared = on_disk = OnDisk()
        for span in spans(columns, max(1, workspace.host.values // rows)):
            on_disk.extend(grids(span))
    return replace(
        original, rows=rows, prepared=prepared, derived=Derived(), entity=None, subgroups=None
    )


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
        levels = self.levels(workspace, columns)
        return (workspace.backend.to_host(levels) if on_gpu(levels) else levels)[0, :, :]


@dataclass(frozen=True)
class Targets(Rows):
    """The real rows that are attacked: first those of people whom the generator saw."""

    is_seen: Array  # by person
    twins: Array  # by person: a number that those with equal rare rows share

    @classmethod
    def of(
        cls, encoded: Encoded, hashes: Array, people: Array, seen_rows: int, most: int | None
    ) -> "Targets":
        sides = []
        for start, stop in ((0, seen_rows), (seen_rows, len(hashes))):
            rows, persons = in_order(hashes[start:stop], people[start:stop])
            is_kept = np.isin(persons, evenly(persons[-1] + 1, most))
            is_kept &= np.arange(len(rows)) - persons.searchsorted(persons) < MOST_ROWS_A_TARGET
            sides.append(start + rows[is_kept])
        rows = np.concatenate(sides)
        is_first = np.diff(people[rows], prepend=-1) != 0
        twins = repeats(hashes[rows[is_first]])
        return cls(encoded, rows, np.cumsum(is_first) - 1, rows[is_first] < seen_rows, twins)

    def by_person(self, by_row: Array) -> Array:
        return np.bincount(self.people, by_row) / np.bincount(self.people)

    def auc(self, scores: Array) -> Auc:
        """Measure how well a score of each person tells the seen from the unseen."""
        return Auc.of(scores, self.is_seen, self.twins)

    def excess(self, successes: Array, among: Array | slice = EVERYONE) -> Excess:
        """Compare an attack's success, from 0 to 1 for each person, on the seen and the unseen."""
        successes, is_seen = successes[among], self.is_seen[among]
        seen, unseen = successes[is_seen], successes[~is_seen]
        weights = np.where(is_seen, 1 / len(seen), -1 / len(unseen))
        effect = design_effect(weights * (successes - successes.mean()), self.twins[among])
        return Excess(seen.mean(), len(seen) / effect, unseen.mean(), len(unseen) / effect)


class RareValues(NamedTuple):
    """The targets' values in one column that few real people have."""

    ascending: Array
    is_unique: Array  # by value: one person has it
    places: Array  # by target row: among those values, or their number

    @classmethod
    def of(cls, values: Array, people: Array | None, targets: Array) -> "RareValues":
        distinct, places = np.unique(values[targets], return_inverse=True)
        if people is not None:  # each has a value once
            order = np.lexsort((values, people))
            values, people = values[order], people[order]
            values = values[np.append(True, (values[1:] != values[:-1]) | (np.diff(people) > 0))]
        held = np.sort(values)
        counts = held.searchsorted(distinct, "right") - held.searchsorted(distinct)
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
        workspace, self._salts = batch.workspace, salts
        self._both = both = pooled(workspace)
        ops, seen_rows = workspace.backend.rows, workspace.original.rows
        described = row_columns(workspace.original)
        self.columns, self.names = np.arange(len(described)), [c.name for c in described]
        self.is_label = np.array([column.kind == "categorical" for column in described])
        assert workspace.holdout
        entity, encoded = workspace.original.entity, self._encoded(batch)
        on_host = ops.on_host(encoded)
        seen = people_of(entity.entities if entity else None, seen_rows)
        unseen = people_of(workspace.holdout.entities, workspace.holdout.rows)
        people = np.append(seen, seen.max() + 1 + unseen)

        hashes = on_host.hashes[0, : both.rows] >> np.uint64(2)
        self.targets = Targets.of(encoded, hashes, people, seen_rows, workspace.settings.attacks)
        most = workspace.settings.attacks and MATCHED_AN_ATTACK * workspace.settings.attacks
        self.matched = Targets.of(encoded, hashes, people, seen_rows, most)
        self.seen = Rows(encoded, np.arange(seen_rows), seen)
        self.unseen = Rows(encoded, np.arange(seen_rows, both.rows), unseen)
        counts = np.empty((len(self.columns), CODES), np.int64)
        self.rare, self.gaps_to_self = list[RareValues](), np.zeros(len(self.targets.rows), int)
        self._scales: dict[int, LinearScale] = {}

        def values_of(j: int) -> Array:
            panel = both.panel(range(j, j + 1), batch.is_float32[j : j + 1])
            return panel.grids.host_columns.in_row_order[0]

        for j in self.columns.tolist():
            levels = on_host.levels[0, j, : both.rows]
            counts[j] = np.bincount(levels, minlength=CODES)
            gaps = gap_tables(counts[j : j + 1], self.is_label[j : j + 1])[0]
            self.gaps_to_self += gaps.diagonal()[levels[self.targets.rows]]
            values = values_of(j)
            if not self.is_label[j]:
                self._scales[j] = LinearScale.of(values, levels)
            self.rare.append(RareValues.of(values, people if entity else None, self.targets.rows))
        self.gaps = gap_tables(counts, self.is_label)
        collisions = (counts**2).sum(axis=1)
        # The most telling first, in an order that the table's own does not change.
        self.by_information = np.lexsort((salts[self.columns], collisions))
        known = [position_of(n, workspace.original, "--known") for n in workspace.settings.known]
        self.known = self.by_information[np.isin(self.by_information, known)]
        self.searched = self.by_information[:MOST_SEARCHED]
        self.keys = RealKeys(len(self.matched.rows), workspace.host)
        for j in np.union1d(self.searched, self.known).tolist():
            self.keys.add(j, values_of(j)[self.matched.rows], salts[j])

    def attacked(self, batch: Batch) -> Attacked:
        """Code a batch of one candidate."""
        backend, size = batch.workspace.backend, int(batch.rows[0])
        encoded, held = self._blank(batch.workspace, size), list[Array]()
        settings = replace(batch.workspace.settings, detail=False)
        workspace = replace(batch.workspace, original=self._both, settings=settings)
        keys, whole = Keys(size, workspace.host), Rows(encoded, np.arange(size), np.arange(size))
        linear_gaps = np.tile(UNORDERED_GAPS, (len(self.columns), 1, 1))
        for span, blocks, panel in replace(batch, workspace=workspace).slabs():
            (block,) = backend.encoder.staged(blocks, panel)
            backend.encoder.encode([block], panel, span, encoded)
            known = [self.rare[j].ascending if j < len(self.rare) else np.empty(0) for j in span]
            found = backend.attacks.find(block, panel, known)
            held += np.split(found, np.cumsum(list(map(len, known)))[:-1])
            (values,), levels = batch.on_host(span), whole.levels_on_host(workspace, np.array(span))
            for k, j in enumerate(span):
                column = values[:size, k]
                column = round_to_float32(column) if panel.grids[k].is_float32 else column
                if j in self.keys:
                    keys.put(j, self.keys.of(j, column))
                if j in self._scales:
                    linear_gaps[j] = self._scales[j].gaps_to(column, levels[k, :size])
        sample = backend.rows.sample(encoded, np.array([size]))
        rows, people = in_order(sample.hashes, people_of(batch.samples[0].entities, size))
        distinct = np.sort(np.unique(sample.hashes[rows], return_index=True)[1])
        people = np.unique(people[distinct], return_inverse=True)[1]
        return Attacked(encoded, rows[distinct], people, held[: len(self.rare)], keys, linear_gaps)

    def _encoded(self, batch: Batch) -> Encoded:
        workspace, both = batch.workspace, self._both
        encoded = self._blank(workspace, both.rows)
        width = min(batch.width, max(1, workspace.host.values // both.rows))
        for span in spans(range(len(both.columns)), width):
            panel = both.panel(span, batch.is_float32[as_slice(span)])
            workspace.backend.encoder.encode([panel.block()], panel, span, encoded)
        return encoded

    def _blank(self, workspace: Workspace, rows: int) -> Encoded:
        shape = BatchShape(np.array([rows]), self._salts, True, workspace.budget.working // 8)
        return workspace.backend.encoder.blank(shape)
