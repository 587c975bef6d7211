"""`UnitOps` and the design effects, against loops over the units."""

from collections import Counter
from itertools import pairwise, permutations

import numpy as np
import pytest

from samedist.code.design_effects import for_units
from samedist.code.grids.levels import CELLS
from samedist.code.unit_rows import UnitRows
from samedist.count import choose_backend
from samedist.count.gpu_selftest.base import COLUMNS, LABELS, block_of, panel_of, tables
from samedist.count.gpu_selftest.encoded import coded

ROWS = 400
TESTS = (np.equal, np.less_equal)


@pytest.fixture
def table(random):
    """Values [row, column], and ids [column, row]. The last two columns are of a shorter group."""
    ids = (1000 * random.integers(150, size=(2, ROWS))).repeat(2, axis=0)
    ids[2:, -90:] = -1
    values = tables(1, 1, ROWS)[0]
    values[:, 2] = values[:, 2].astype(np.float32)
    values[:3, 0], values[3:5, LABELS] = (np.inf, -np.inf, np.inf), (-0.0, 0.0)
    values[ids.T < 0] = np.nan
    return values, ids


def by_unit(column, ids):
    return [column[ids == unit] for unit in np.unique(ids[ids >= 0])]


def cells_of(values):
    backend, _ = choose_backend("cpu", 1)
    return coded(backend, [block_of(values[None])], panel_of(values)).cells[0]


def test_units_are_counted(device, table):
    values, ids = table
    limits = np.tile([[0.5, 3], [-np.inf, np.inf], [np.nan, np.nan]], (COLUMNS, 1, 1))
    ops = choose_backend(device, 2)[0].units
    found = ops.count(block_of(values[None]), panel_of(values), UnitRows.of(ids), limits)
    for j in range(COLUMNS):
        units = by_unit(values[:, j], ids[j])
        assert found.with_value[j] == sum(not np.isnan(unit).all() for unit in units)
        assert found.varying[j] == sum(len({*unit[~np.isnan(unit)]}) > 1 for unit in units)
        assert found.at_ends[j].tolist() == [
            [
                sum((unit <= low).any() for unit in units),
                sum((unit >= high).any() for unit in units),
            ]
            for low, high in limits[j]
        ]
    rows = Counter(label for label in values[:, LABELS] if not np.isnan(label))
    assert sorted(zip(*found.labels, strict=True)) == [
        (LABELS, label, rows[label], sum(label in unit for unit in units)) for label in sorted(rows)
    ]


@pytest.mark.parametrize("in_order", [False, True])
def test_steps_are_summed(device, in_order, table, random):
    values, ids = table
    backend, arranged = choose_backend(device, 2)[0], UnitRows.of(ids)
    weights = random.random(len(arranged.starts) - 1)
    encoded = coded(backend, [block_of(values[None])], panel_of(values))
    found = backend.units.steps(encoded, 0, arranged, weights, in_order)
    for j, cells in enumerate(cells_of(values)):
        units, own = by_unit(cells, ids[j]), weights[slice(*arranged.spans[j])]
        counts = np.zeros((len(units), CELLS, CELLS))
        for k, unit in enumerate(units):
            for step in pairwise(unit) if in_order else permutations(unit, 2):
                counts[k][step] += own[k]
        stays, sizes = np.trace(counts, axis1=1, axis2=2), list(map(len, units))
        rows = own @ [np.bincount(unit, minlength=CELLS) for unit in units]
        expected = (counts.sum(axis=0), rows, stays @ stays, stays @ sizes)
        for by_column, sums in zip(found, expected, strict=True):
            np.testing.assert_allclose(by_column[j], sums, atol=1e-10)


def test_a_design_effect_is_the_largest_ratio_of_variances(table):
    values, ids = table
    values[:, 1] += ids[1] // 20_000
    found = for_units(panel_of(values).grids, UnitRows.of(ids), 5).traits.design_effect
    for j, cells in enumerate(cells_of(values)):
        units = by_unit(cells, ids[j])
        valued = [unit[unit < CELLS - 1] for unit in units]
        shares = [[unit == CELLS - 1 for unit in units]]
        shares += [[test(unit, k) for unit in valued] for k in range(8) for test in TESTS]
        ratios = [1]
        for marks in shares:
            share = np.concatenate(marks).mean()
            if by_row := ((np.concatenate(marks) - share) ** 2).sum():
                ratios.append(sum((unit - share).sum() ** 2 for unit in marks) / by_row)
        assert found[j] == pytest.approx(max(ratios), abs=1e-8)
    assert found[1] > 1.5
