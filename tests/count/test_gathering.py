"""`Backend.gather`, against indexing."""

import numpy as np
import pytest

from samedist.code.grids.blocks import Block
from samedist.code.grids.gathering import Gathering, GroupRows
from samedist.count import choose_backend
from samedist.count.base import with_columns
from samedist.count.cpu import gathering as on_cpu


def on_host(backend, block):
    return backend.to_host(block.source)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_groups_stand_side_by_side(device, is_sorted, random, monkeypatch):
    monkeypatch.setattr(on_cpu, "TASK_VALUES", 2000)
    values = random.normal(size=(2, 900, 4)).astype(np.float32)
    groups = random.choice(3, (2, 900), p=[0.6, 0.4, 0])
    groups = np.sort(groups) if is_sorted else groups
    keys = (groups + np.array([[0], [3]])).ravel()
    sizes = np.bincount(keys, minlength=6)
    order = None if is_sorted else keys.argsort(kind="stable")
    rows = GroupRows(order, (sizes.cumsum() - sizes).reshape(2, 3), sizes.reshape(2, 3), 600)
    columns, origins, is_blank = np.array([3, 1]), random.normal(size=(3, 2)), np.eye(3, 2) > 0

    expected = np.full((2, 600, 3, 2), np.nan)
    for table, group, c in np.ndindex(2, 3, 2):
        cells = values[table, groups[table] == group, columns[c]].astype(float)
        if not is_blank[group, c]:
            expected[table, : len(cells), group, c] = cells - origins[group, c]
    backend, _ = choose_backend(device, 2)
    gathering = Gathering.side_by_side(rows, columns, origins, is_blank).part(range(1, 6))
    made = backend.gather(Block(values, (False, True, False, False)), gathering)
    np.testing.assert_array_equal(on_host(backend, made), expected.reshape(2, 600, 6)[:, :, 1:])
    assert made.is_float32 == (True, False, True, False, True)


def test_columns_are_replaced_in_a_copy(device):
    values = np.arange(24, dtype=np.float32).reshape(2, 4, 3)
    block = Block(values, (True,) * 4, picked=(2, 0, -1, -1))
    backend, _ = choose_backend(device, 1)
    made = with_columns(backend, block, {1: np.arange(4) / 3, 2: values[:, :, 1]})
    expected = np.broadcast_arrays(values[:, :, 2], np.arange(4) / 3, values[:, :, 1], np.nan)
    np.testing.assert_array_equal(on_host(backend, made), np.dstack(expected))
    assert made.is_float32 == (True, False, True, True)
    assert values.ravel().tolist() == list(range(24))
