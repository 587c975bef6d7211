"""Each path of the CUDA backend really runs, and costs what it should. These are counts."""

import numpy as np
import pytest

import samedist
from devtools import kernel_counts
from devtools.emulator.contention import ContentionDevice
from samedist.count.cuda.backend import CudaBackend
from samedist.results.column_metrics import MEASURES
from tests.conftest import emulated
from tests.count.test_gpu_measures import PATHS, measured, panel_of
from tests.helpers import assert_close, column, comparable

SORTING = {"sort_tiles", "transpose", "merge_runs"}


@pytest.mark.parametrize(
    ("rows", "metrics", "ran", "spared"),
    [
        (200, "per_column", {"sort_tiles", "exact_ks"}, {"transpose", "merge_runs", "histogram"}),
        (9000, "per_column", {"transpose", "merge_runs"}, {"histogram"}),
        (9000, "ks", {"histogram", "cumulative_sums"}, SORTING),
        (40_000, "median_tree", {"keep_wanted", "select_ranks"}, {"transpose", "merge_runs"}),
    ],
)
def test_the_gpu_takes_the_path_for_the_work(rows, metrics, ran, spared, random, emulator):
    original, table = (
        np.column_stack([column(random, s, n) for s in ("normal", "zeros")]) for n in (5000, rows)
    )
    result = samedist.compare(original, table, metrics=metrics)
    assert ran <= emulator.kernels_run and not spared & emulator.kernels_run
    expected = samedist.compare(original, table, metrics=metrics, device="cpu")
    assert_close(comparable(result), comparable(expected))


def test_bulk_loads_are_coalesced(random):
    tables = random.lognormal(size=(3, 4200, 4))
    with emulated("traced") as device:
        reference = samedist.Reference(tables[0])
        reference.compare(device.upload(tables[1:]), metrics="ks")
        reference.compare(device.upload(tables[1:]), metrics="per_column")
        samedist.bootstrap(tables[0, :200], tables[1, :200], replicates=256, metrics="ks")
    found = kernel_counts.sector_efficiency(device.launches)
    for kernel in ("histogram", *SORTING, "sum_stretches"):
        assert found[kernel] > 0.8, kernel


@pytest.mark.parametrize(
    ("bins", "columns", "dtype"),
    [(20, 1, float), (200, 1, float), (200, 16, float), (200, 4, np.float32)],
)
def test_binning_takes_few_steps_and_has_no_bank_conflict(bins, columns, dtype, emulator):
    found = kernel_counts.binning(bins, columns, dtype)
    assert found.shared_passes == found.shared_requests
    # For a warp's values: the cell, the count, up to three steps, and a share of the tables.
    assert found.shared_requests / (65_536 / 32) < 2 + 3 * np.dtype(dtype).itemsize / 4 + 1


@pytest.mark.parametrize("change", kernel_counts.CHANGES)
def test_selection_keeps_few_values_wherever_they_lie(change, emulator):
    original, table = kernel_counts.long_table(change, columns=2)
    result = samedist.compare(original, table, metrics="median_tree")
    assert 0 < kernel_counts.kept_values(emulator) < 0.06 * table.size
    assert kernel_counts.sorted_values(emulator) < 0.04 * table.size
    expected = samedist.compare(original, table, metrics="median_tree", device="cpu")
    assert_close(comparable(result), comparable(expected))


@pytest.mark.parametrize(
    "make",
    [
        np.sort,
        lambda v: v % 1 + np.arange(len(v)) % 32,
        lambda v: v + 1e9,
        lambda v: np.exp(99 * v),
    ],
    ids=["sorted", "periodic", "far from zero", "wide"],
)
def test_selection_is_not_misled_by_order_or_scale(make, random, emulator):
    original, values = random.normal(size=500), make(random.normal(size=1 << 17))
    result = samedist.compare(original, values, metrics="median_tree")
    assert 0 < kernel_counts.kept_values(emulator) < 0.08 * len(values)
    expected = samedist.compare(original, values, metrics="median_tree", device="cpu")
    assert_close(comparable(result), comparable(expected))


def test_selection_spreads_its_atomics(random, emulator):
    original, table = random.normal(size=(2, 40_000, 1))
    device = kernel_counts.compare_on(
        ContentionDevice("keep"), original, table + 9, metrics="median_tree"
    )
    assert 0 < device.contention.busiest_line < device.contention.atomics / 8


@pytest.mark.parametrize("metrics", ["ks", "median_tree"])
def test_a_categorical_column_is_sorted_alone(metrics, emulator):
    original, table = np.tile(kernel_counts.labelled_table(), (1, 7, 1))
    options = {"metrics": metrics, "categorical": "0"}
    result = samedist.compare(original[:500], table, **options)
    assert len(table) <= kernel_counts.sorted_values(emulator) < 1.3 * len(table)
    expected = samedist.compare(original[:500], table, device="cpu", **options)
    assert_close(comparable(result), comparable(expected))


@pytest.mark.parametrize(("path", "reads"), [("histogram", 1), ("selection", 2), ("sort", 1)])
def test_curves_cost_no_further_read(path, reads, random, emulator):
    stack = random.normal(size=(1, 40_000, 3))
    panel = panel_of(random.normal(size=(3, 500)))
    assert measured(CudaBackend(emulator), stack, panel, PATHS[path], with_curves=True).curves
    readers = ("histogram", "keep_wanted", "transpose")
    assert sum(launch.kernel.startswith(readers) for launch in emulator.launches) == reads


@pytest.mark.parametrize("metrics", ["ks", "median_tree"])
def test_the_original_stays_on_the_host_unless_exact_ks_needs_it(metrics, random, emulator):
    original, table = random.normal(size=(200_000, 2)), random.normal(size=(300, 2))
    samedist.compare(original, table, metrics=metrics)
    assert sum(emulator.uploads) < original.nbytes / 100


@pytest.mark.parametrize(("metrics", "cell_bytes"), [(("ks",), 14), (PATHS["sort"], 39)])
def test_only_the_needed_measures_come_down_in_one_piece(metrics, cell_bytes, random, emulator):
    stack, panel = random.normal(size=(400, 200, 1)), panel_of(random.normal(size=(1, 700)))
    found = measured(CudaBackend(emulator), stack, panel, metrics, with_curves=False).by_name
    assert emulator.downloads == [400 * cell_bytes]
    assert set(found) == set(MEASURES) and {array.shape for array in found.values()} == {(400, 1)}
    assert found["new_label"].strides == (0, 0) and not found["new_label"].any()


@pytest.mark.parametrize("metrics", ["ks", "per_column"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_original_on_the_device_is_read_where_it_is(metrics, dtype, random, emulator):
    tables = random.normal(size=(2, 24_000, 3)).astype(dtype)
    tables[0, :500, 1] = np.nan
    original, candidate = map(emulator.upload, tables)
    emulator.uploads.clear()
    result = samedist.compare(original, candidate, metrics=metrics, detail=False)
    assert sum(emulator.uploads) + sum(emulator.downloads) < tables[0].nbytes / 5
    expected = samedist.compare(*tables, metrics=metrics, detail=False, device="cpu")
    assert_close(comparable(result), comparable(expected))
