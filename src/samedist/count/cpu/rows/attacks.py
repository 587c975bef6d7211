"""The NumPy side of `AttackOps`: the twin of kernels/attacks.cu."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.levels import LEVELS
from samedist.core.arrays import Array, slices
from samedist.core.compiled import Workers
from samedist.core.concurrency import run_all
from samedist.core.noise import greatest_equal, least_equal, round_to_float32
from samedist.count.attacks import Fitting, Secrets
from samedist.count.cpu.rows.nearest import nearest_without
from samedist.count.gaps import CODES

QUERIES_AT_ONCE = 4096
ROWS_AT_ONCE = 1 << 17


class CpuAttackOps:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    def guess(
        self, queries: Any, levels: Any, gaps: Array, secrets: Secrets, least_gaps: Array
    ) -> Array:
        places = nearest_without(queries, levels, gaps, secrets.columns, least_gaps, self._workers)
        is_right = np.empty(places.shape[::-1], bool)
        for k, (j, slack) in enumerate(zip(*secrets, strict=True)):
            asked = queries[0, j, :]
            guessed = levels[0, j, :][places[:, k]].astype(np.int16)
            are_values = np.maximum(guessed, asked) < LEVELS
            is_right[k] = np.abs(guessed - asked) <= slack * are_values
        return is_right

    def fit(self, queries: Any, orders: Array, levels: Any, people: Array) -> Fitting:
        def of_some(some: slice) -> Array:
            asked = queries[0, :, some]
            turns = np.arange(some.start, some.stop) % len(orders)
            # [columns used, query]: the lowest and the highest person who agree in them all.
            shape = (1 + orders.shape[1], len(turns))
            first = np.full(shape, 2**32)
            last = np.full(shape, -1)
            first[0] = people.min()
            for tile in slices(len(people), max(1, ROWS_AT_ONCE // len(orders))):
                agreeing = _agreeing(
                    asked, turns, orders, np.ascontiguousarray(levels[0, :, tile]), people[tile]
                )
                for used, (lowest, highest) in enumerate(agreeing, 1):
                    np.minimum(first[used], lowest, out=first[used])
                    np.maximum(last[used], highest, out=last[used])
            longest = (last >= 0).sum(axis=0)
            person = first[longest, np.arange(len(turns))]
            return np.array([longest, person, (first < last).sum(axis=0)])

        pieces = slices(queries.shape[2], QUERIES_AT_ONCE)
        return Fitting(*np.hstack(run_all(of_some, pieces, self._workers.threads)))

    def find(self, block: Block, panel: Panel, known: list[Array]) -> Array:
        found = []
        for cells, grid, values in zip(block.values()[0].T, panel.grids, known, strict=True):
            is_held = np.zeros(len(values), bool)
            if len(values):
                cells = np.sort(round_to_float32(cells) if grid.is_float32 else cells)
                places = greatest_equal(values).searchsorted(cells)
                is_held[places[cells >= np.append(least_equal(values), np.nan)[places]]] = True
            found.append(is_held)
        return np.concatenate(found)


def _agreeing(
    asked: Array, turns: Array, orders: Array, levels: Array, people: Array
) -> Iterator[tuple[Array, Array]]:
    """For ever more columns, yield the lowest and the highest person who agree with each query.

    A node stands for the queries of one order that agree so far, and keeps the rows that do too.
    """
    row_turns, rows = np.divmod(np.arange(len(orders) * len(people)), len(people))
    nodes = turns
    row_nodes = row_turns
    count = len(orders)
    people = people.astype(np.int64)
    for columns in orders.T:
        keys = nodes * CODES + asked[columns[turns], np.arange(len(turns))]
        children = np.full(count * CODES, -1, np.int32)
        children[keys] = np.arange(count := len(keys))
        nodes = children[keys]
        row_nodes = children[
            row_nodes * CODES + levels.take(columns[row_turns] * len(people) + rows)
        ]
        if not len(kept := np.flatnonzero(row_nodes >= 0)):
            return
        rows = rows[kept]
        row_turns = row_turns[kept]
        row_nodes = row_nodes[kept]
        lowest = np.full(count, 2**32)
        highest = np.full(count, -1)
        np.minimum.at(lowest, row_nodes, people[rows])
        np.maximum.at(highest, row_nodes, people[rows])
        yield lowest[nodes], highest[nodes]
