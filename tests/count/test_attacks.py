"""The attacks' primitives give what brute force does, on every backend."""

import numpy as np
import pytest

from samedist.count import choose_backend
from samedist.count.attacks import Secrets
from samedist.count.cpu.rows import attacks, nearest
from samedist.count.gaps import CODES, gap_tables
from samedist.count.gpu_selftest.base import block_of, panel_of, tables


@pytest.fixture
def backend(device, monkeypatch):
    for name, value in {"TILE_ROWS": 64, "THREADED_GAPS": 1}.items():
        monkeypatch.setattr(nearest, name, value)
    monkeypatch.setattr(attacks, "QUERIES_AT_ONCE", 7)
    monkeypatch.setattr(attacks, "ROWS_AT_ONCE", 200)
    return choose_backend(device, 2)[0]


def levels_of(random, columns, rows):
    return random.choice(np.array([0, 1, 2, 30, 63, 64, 65], np.uint8), (1, columns, rows))


@pytest.mark.parametrize("columns", [2, 10, 13])
def test_a_guess_is_that_of_the_row_nearest_in_the_other_columns(columns, backend, random):
    asked, searched = levels_of(random, columns, 41), levels_of(random, columns, 200)
    gaps = gap_tables(random.integers(1, 99, (columns, CODES)), np.arange(columns) % 2 == 0)
    each = np.array([gaps[j][asked[0, j]][:, searched[0, j]] for j in range(columns)], int)
    secrets = Secrets(np.arange(columns)[::-1], np.arange(columns) % 2)
    placed = map(backend.rows.place, (asked, searched, gaps))
    found = backend.attacks.guess(*placed, secrets, each.sum(axis=0).min(axis=1))
    for is_right, j, slack in zip(found, *secrets, strict=True):
        guesses = searched[0, j, np.delete(each, j, axis=0).sum(axis=0).argmin(axis=1)]
        pairs = zip(guesses.tolist(), asked[0, j].tolist(), strict=True)
        expected = [a == b or (max(a, b) < 64 and abs(a - b) <= slack) for a, b in pairs]
        assert is_right.tolist() == expected


@pytest.mark.parametrize(("rows", "people"), [(5, 1), (150, 7), (150, 150)])
def test_the_longest_agreements_are_of_two_different_people(rows, people, backend, random):
    asked, searched = levels_of(random, 6, 30), levels_of(random, 6, rows)
    asked[0, :, :3] = searched[0, :, :3]
    orders = np.array([random.permutation(6)[:5] for _ in range(4)])
    persons, place = (3 + random.integers(0, people, rows)).astype(np.uint32), backend.rows.place
    found = backend.attacks.fit(place(asked), orders, place(searched), place(persons))
    for query, (longest, person, second) in enumerate(zip(*found, strict=True)):
        order = orders[query % 4]
        lengths = (searched[0, order] == asked[0, order, query, None]).cumprod(axis=0).sum(axis=0)
        assert (longest, person) == (lengths.max(), persons[lengths == lengths.max()].min())
        assert second == lengths[persons != person].max(initial=0)


def test_known_values_are_found_despite_noise(backend):
    original, candidate = tables(1, 2, 80)
    panel = panel_of(original)
    candidate[:30] = original[:30] * (1 + 1e-15)
    known = [grid.distinct[0] for grid in panel.grids]
    expected = [
        np.isclose(values[:, None], cells, rtol=1e-7, atol=0).any(axis=1)
        for values, cells in zip(known, candidate.T, strict=True)
    ]
    found = backend.attacks.find(block_of(candidate[None]), panel, known)
    assert found.tolist() == np.concatenate(expected).tolist() and 0 < found.mean() < 1
