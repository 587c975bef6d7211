"""Checks rules with NumPy, a tile of rows at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array, as_slice, ceil_div, spans
from samedist.core.concurrency import ordered_map
from samedist.count.cpu.expressions import Evaluator
from samedist.count.cpu.scratch import Scratch
from samedist.count.cpu.segments import copy_segments
from samedist.count.rules import HASH_FACTOR, Breaches, Program, Tables

# A tile has at most so many rows, so that its temporaries stay in cache, and so many values.
TILE_ROWS = 1 << 15
TILE_VALUES = 1 << 20
# A task takes the checks that start within so many columns, and gathers a few of those at once.
TASK_COLUMNS = 256
GATHERED_COLUMNS = 32


class _Task(NamedTuple):
    candidates: range
    rows: range  # it starts on a byte of the marks
    checks: list[int]


class CpuRuleOps:
    def __init__(self, threads: int) -> None:
        self._threads = threads

    def check(self, program: Program, tables: Tables) -> Breaches:
        shape = (len(tables.rows), len(program.checks))
        marks = np.zeros((*shape, ceil_div(int(tables.rows.max()), 8)), np.uint8)

        def run(task: _Task) -> tuple[slice, dict[int, Array]]:
            some = as_slice(task.candidates)
            found = {}
            for k, cases in _cases(program, tables, task):
                if (is_marked := cases if cases.dtype == bool else cases != 0).any():
                    packed = np.packbits(is_marked, 1, bitorder="little")
                    first = task.rows.start // 8
                    marks[some, k, first : first + packed.shape[1]] = packed
                    count = program.checks[k].cases
                    found[k] = (
                        _counts(cases, is_marked, count) if count > 1 else _bits(packed)[:, None]
                    )
            return some, found

        counts: dict[int, Array] = {}
        for some, found in ordered_map(run, *self._tasks(program, tables)):
            for k, by_case in found.items():
                if k not in counts:
                    counts[k] = np.zeros((len(marks), by_case.shape[1]), np.uint32)
                counts[k][some] += by_case
        rows, commonest, commonest_rows = np.zeros((3, *shape), np.int64)
        for k, by_case in counts.items():
            rows[:, k] = by_case.sum(axis=1)
            by_case[:, 0] = 0
            commonest_rows[:, k] = by_case.max(axis=1)
            commonest[:, k] = by_case.argmax(axis=1)
        return Breaches(rows, commonest + 1, commonest_rows, marks)

    def unite(self, marks: Array, chosen: Array, united: Array | None) -> tuple[Array, Array]:
        if united is None:
            united = np.zeros(marks.shape[::2], np.uint8)
        before = _bits(united)
        for k in np.flatnonzero(chosen.any(axis=0)).tolist():
            united |= marks[:, k] * chosen[:, k, None]
        return united, _bits(united).astype(np.int64) - before

    def tally(self, program: Program, table: Tables) -> list[tuple[Array, Array]]:
        def run(task: _Task) -> list[tuple[int, tuple[Array, Array]]]:
            return [
                (k, _distinct(cases[0], program.checks[k].cases))
                for k, cases in _cases(program, table, task)
            ]

        found: dict[int, tuple[Array, Array]] = {}
        for tile in ordered_map(run, *self._tasks(program, table)):
            for k, tallied in tile:
                found[k] = _merged(found[k], tallied) if k in found else tallied
        return [found[k] for k in range(len(found))]

    def sample(self, parts: Iterable[Array], rows: int, size: int) -> Array:
        hashes = np.zeros(rows, np.uint64)
        for column in (column for part in parts for column in part):
            for tile in map(as_slice, spans(range(rows), TILE_ROWS)):
                values = np.add(column[tile], 0.0, dtype=np.float64)
                mixed = hashes[tile]
                values[np.isnan(values)] = np.nan  # which has many spellings
                mixed ^= values.view(np.uint64)
                mixed ^= mixed >> np.uint64(32)
                mixed *= np.uint64(HASH_FACTOR)
        hashes >>= np.uint64(11)
        return hashes.argsort()[(2 * np.arange(size) + 1) * rows // (2 * size)]

    def _tasks(self, program: Program, tables: Tables) -> tuple[list[_Task], int]:
        """Return the tasks, and how many threads they are worth."""
        checks = program.checks
        longest = int(tables.rows.max())
        room = min(TILE_ROWS, TILE_VALUES // min(len(program.columns), TASK_COLUMNS))
        height = 8 * ceil_div(longest, 8 * ceil_div(longest, room))
        runs = groupby(range(len(checks)), lambda k: min(checks[k].columns) // TASK_COLUMNS)
        parts = product(
            spans(range(len(tables.rows)), max(1, room // height)),
            spans(range(longest), height),
            [list(run) for _, run in runs],
        )
        tasks = [_Task(*part) for part in parts if tables.rows[part[0]].max() > part[1].start]
        return tasks, min(self._threads, len(tasks))


def _cases(program: Program, tables: Tables, task: _Task) -> Iterator[tuple[int, Array]]:
    """Yield each check of a task with its cases, as [candidate, row]."""
    places = program.cache.get("places", lambda: {j: i for i, j in enumerate(program.columns)})
    rows = as_slice(task.rows)
    blocks = [replace(block, source=block.source[:, rows]) for block in tables.blocks]
    lengths = (tables.rows[task.candidates] - task.rows.start).clip(max=len(task.rows))
    is_row = None if lengths.min() == lengths.max() else np.arange(lengths.max()) < lengths[:, None]

    @cache
    def gathered(part: int) -> Array:
        columns = range(len(places))[part * GATHERED_COLUMNS :][:GATHERED_COLUMNS]
        values = copy_segments(blocks, columns, task.candidates, Scratch())
        return values.reshape(len(columns), -1).astype(np.float64, copy=False)

    evaluate = Evaluator(
        lambda j: gathered(places[j] // GATHERED_COLUMNS)[places[j] % GATHERED_COLUMNS],
        lambda j: tables.is_float32[places[j]],
    )
    for k in task.checks:
        cases = evaluate(program.checks[k].case).reshape(len(lengths), -1)
        yield k, cases if is_row is None else cases * is_row


def _bits(marks: Array) -> Array:
    return np.bitwise_count(marks).sum(axis=1, dtype=np.uint32)


def _counts(cases: Array, is_marked: Array, count: int) -> Array:
    """Count rows by [candidate, case − 1]."""
    marked = np.flatnonzero(is_marked)
    bins = marked // cases.shape[1] * count + cases.take(marked) - 1
    return np.bincount(bins, minlength=len(cases) * count).reshape(-1, count).astype(np.uint32)


def _distinct(cases: Array, count: int) -> tuple[Array, Array]:
    if count > 4 * len(cases):
        return np.unique(cases[cases > 0].astype(np.int64), return_counts=True)
    rows = np.bincount(cases.astype(np.intp, copy=False))
    present = np.flatnonzero(rows[1:]) + 1
    return present, rows[present]


def _merged(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    cases, places = np.unique(np.append(first[0], second[0]), return_inverse=True)
    return cases, np.bincount(places, np.append(first[1], second[1])).astype(np.int64)
