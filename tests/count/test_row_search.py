"""The search for equal and nearest rows gives what brute force does, on every backend."""

from collections import Counter

import numpy as np
import pytest

from samedist.count import choose_backend
from samedist.count.cpu.backend import CpuBackend
from samedist.count.cpu.rows import equal_rows, nearest
from samedist.count.encoded import FAR, DistinctRows, Searched
from samedist.count.gaps import CODES, gap_tables
from tests import plain_whole
from tests.count.test_encoded_paths import IN_MEMORY, ON_DISK, coded_by, panel_of
from tests.related import awkward


@pytest.fixture
def backend(device, monkeypatch):
    monkeypatch.setattr(nearest, "TILE_ROWS", 64)
    monkeypatch.setattr(nearest, "THREADED_GAPS", 1)
    monkeypatch.setattr(equal_rows, "HASHES_AT_ONCE", 100)
    return choose_backend(device, 2)[0]


def as_numbers(*tables):
    """Labels become numbers in their order, as reading makes them."""
    columns = []
    for name in tables[0]:
        labels = sorted({v for table in tables for v in table[name] if isinstance(v, str)})
        columns.append([[labels.index(v) if v in labels else v for v in t[name]] for t in tables])
    return [np.array(table, float).T for table in zip(*columns, strict=True)]


def search(backend, original, candidate, labels, count, starts=None, excluded=None, room=IN_MEMORY):
    panel, ops, columns = panel_of(original, labels), backend.rows, np.arange(original.shape[1])
    ours, theirs = (coded_by(backend, panel, [table], room) for table in (original, candidate))
    levels = ops.on_host(ours).levels[0, :, : len(original)]
    counts = np.array([np.bincount(column, minlength=CODES) for column in levels])
    gaps = ops.place(gap_tables(counts, np.isin(columns, labels)))
    queries, among = (
        ops.take(encoded, columns, np.zeros(len(table), int), np.arange(len(table)))
        for encoded, table in ((theirs, candidate), (ours, original))
    )
    starts = None if starts is None else ops.place(starts.astype(np.uint32))
    return ops.nearest(queries, Searched(among, starts), gaps, count, excluded)


@pytest.mark.parametrize("labels", [12, 900])
@pytest.mark.parametrize(("count", "grouped"), [(2, False), (10, False), (3, True)])
def test_the_nearest_rows_equal_a_plain_search(count, grouped, labels, backend, random):
    tables = [awkward(random, rows, 0.3, labels) for rows in (330, 37)]
    tables = [t | {f"{name}2": values[::-1] for name, values in t.items()} for t in tables]
    groups = np.sort(np.unique(random.integers(0, 90, 330), return_inverse=True)[1])
    groups, excluded = groups if grouped else np.arange(330), random.integers(0, 60, 37)
    starts = np.append(np.unique(groups, return_index=True)[1], 330) if grouped else None
    found = search(backend, *as_numbers(*tables), [5, 6, 12, 13], count, starts, excluded)
    for query, gaps in enumerate(plain_whole.gaps(*tables)):
        best = {}
        for gap, row in sorted(zip(gaps, range(330), strict=True)):
            best.setdefault(groups[row], (gap, row))
        best.pop(excluded[query])
        assert (
            list(zip(*(part[query] for part in found), strict=True)) == list(best.values())[:count]
        )


@pytest.mark.parametrize("columns", [1, 10, 11, 23, 331])
def test_several_teams_of_queries_with_many_ties(columns, backend, random):
    queries, rows = (random.integers(0, 4, (1, columns, n), np.uint8) for n in (600, 300))
    gaps, place = random.integers(22, 25, (columns, CODES, CODES), np.uint8), backend.rows.place
    found = backend.rows.nearest(place(queries), Searched(place(rows), None), place(gaps), 3)
    plain = sum(gaps[j][np.ix_(queries[0, j], rows[0, j])].astype(int) for j in range(columns))
    assert (found.gaps == np.sort(plain)[:, :3]).all()
    assert (found.places == plain.argsort(kind="stable")[:, :3]).all()


def test_a_missing_neighbour_is_far_and_wide_gaps_do_not_wrap(backend, random):
    original = random.normal(size=(3, 2800))
    found = search(backend, original, original[:1] * np.nan, [], 4)
    assert found.gaps.tolist() == [[24 * 2800] * 3 + [FAR]] and found.places[0, :3].tolist() == [
        0,
        1,
        2,
    ]


def test_rows_that_wait_on_disk_give_the_same(random, loops):
    tables, backend = random.normal(size=(2, 300, 12)), CpuBackend(2)
    found = (search(backend, *tables, [], 2, room=room) for room in (IN_MEMORY, ON_DISK))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("left_out", [-1, 0, 2])
def test_matches_and_multiplicities_equal_plain_counts(left_out, backend, random):
    original, *candidates = (random.geometric(0.3, (rows, 3)) * 1.0 for rows in (500, 700, 90))
    panel, ops = panel_of(original), backend.rows
    ours, encoded = (
        ops.on_host(coded_by(backend, panel, [original])),
        coded_by(backend, panel, candidates),
    )
    hashes = ours.hashes[0, :500] - (ours.cell_hashes[0, left_out, :500] if left_out >= 0 else 0)
    known = DistinctRows.of([left_out] * 2, [np.unique(hashes, return_counts=True)] * 2)
    known = DistinctRows(*map(ops.place, known))
    matched = ops.matches(encoded, known, True)
    joint = ops.multiplicities(encoded, known, np.arange(2), np.arange(2))

    kept = [j for j in range(3) if j != left_out]
    there = Counter(map(tuple, original[:, kept]))
    for i, candidate in enumerate(candidates):
        rows = list(map(tuple, candidate[:, kept]))
        rare = [row for row, values in enumerate(rows) if 1 <= there[values] <= 4]
        assert np.flatnonzero(matched.places[1, i] >= 0).tolist() == rare
        assert matched.counts[1, i] == len(rare) > 0
        expected = Counter((min(there[row], 6), min(c, 11)) for row, c in Counter(rows).items())
        assert {tuple(cell): joint[i][*cell] for cell in np.argwhere(joint[i])} == expected
