"""Each tuned path for pairs and rows gives what brute force does, and really runs."""

import errno
import tempfile

import numpy as np
import pytest
from scipy import stats

import samedist
from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.grids import Grids, categorical_grid, numeric_grid
from samedist.code.grids.levels import codings
from samedist.core.errors import StorageError
from samedist.count import choose_backend, relations
from samedist.count import pair_distances as pair_pass
from samedist.count.cpu.backend import CpuBackend
from samedist.count.cpu.encoding import encoder, storage
from samedist.count.cpu.pairs import correlations, counting
from samedist.count.cpu.pairs import ops as pair_ops
from samedist.count.cpu.pairs.ops import CpuPairOps
from samedist.count.encoded import BatchShape, Pairs
from samedist.score.rules import column_groups
from tests.count.test_columns import hard_candidates, spy, table
from tests.helpers import assert_close, comparable
from tests.related import awkward, correlated, shuffled

IN_MEMORY, ON_DISK = 1 << 40, 0
LABELS = {"categorical": ["kind", "word"]}


def panel_of(original, labels=()):
    ascending = [np.sort(column[~np.isnan(column)]) for column in original.T]
    grids = [
        categorical_grid(values, 5) if j in labels else numeric_grid(values, "auto", 5)
        for j, values in enumerate(ascending)
    ]
    return Panel(Grids.of(grids, list(original.T)))


def coded_by(backend, panel, tables, room=IN_MEMORY):
    kinds = tuple(grid.categorical for grid in panel.grids)
    encoded = backend.encoder.blank(
        BatchShape(np.array([len(rows) for rows in tables]), np.arange(len(kinds)), True, room)
    )
    blocks = [Block(rows[None], (False,) * len(kinds)) for rows in tables]
    backend.encoder.encode(backend.encoder.staged(blocks, panel), panel, range(len(kinds)), encoded)
    return encoded


def each_coding(panel):
    found = [codings(panel).only(np.array([j])) for j in range(len(panel.grids))]
    return [coding._replace(cuts=coding.cuts[:-2]) for coding in found]


def plain_bin_codes(values, coding):
    found = coding.cuts.searchsorted(values)
    if coding.categorical:
        found[~np.isin(values, coding.cuts)] = len(coding.cuts)
    return np.where(np.isnan(values), len(coding.cuts) + 1, found)


@pytest.mark.parametrize("rows", [40, 700])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_coding_equals_a_plain_search(rows, dtype, random, loops, emulator, monkeypatch):
    monkeypatch.setattr(encoder, "TILE_VALUES", 2000)
    monkeypatch.setattr(encoder, "TILE_COLUMNS", 4)
    original = table(random, 500, 0.1)
    original[:, 1], original[:, 4] = random.integers(0, 12, 500), random.integers(-3, 300, 500) / 2
    panel = panel_of(original, labels=(1, 4))
    candidates = hard_candidates(random, original, rows, 0.1, dtype)
    on_cuts = np.column_stack(
        [np.resize([*coding.cuts, -0.0], rows) for coding in each_coding(panel)]
    )
    with np.errstate(over="ignore"):
        candidates += [on_cuts.astype(dtype), np.nextafter(on_cuts.astype(dtype), np.inf)]
    encoded = coded_by(CpuBackend(2), panel, candidates)
    on_gpu = coded_by(choose_backend("gpu", 1)[0], panel, candidates)
    assert [j for j, coding in enumerate(each_coding(panel)) if coding.expects_unknown] == [4]
    for i, candidate in enumerate(candidates):
        size = len(candidate)
        for j, coding in enumerate(each_coding(panel)):
            found = plain_bin_codes(candidate[:, j].astype(float), coding)
            next_known = coding.cuts[:-1].searchsorted(candidate[:, j].astype(float))
            coded_as = np.where(
                coding.expects_unknown & (found == len(coding.cuts)), next_known, found
            )
            for side in (encoded, on_gpu):
                cells, levels = (
                    getattr(a, "memory", a)[i, :, :size] for a in (side.cells, side.levels)
                )
                assert (cells[j] == coding.cells[coded_as]).all()
                assert (levels[j] == coding.levels[found]).all()
        assert (encoded.hashes[i, :size] == on_gpu.hashes.memory[i, :size]).all()


@pytest.mark.parametrize("columns", [2, 3, 8, 11])
def test_all_pairs_equal_each_pair_counted_alone(columns, random, loops, monkeypatch):
    monkeypatch.setattr(counting, "MASKED_VALUES", 1)
    monkeypatch.setattr(counting, "FEWEST_MASKED_ROWS", 100)
    monkeypatch.setattr(counting, "TILE_VALUES", 128)
    monkeypatch.setattr(pair_ops, "PAIRS_AT_ONCE", 12)
    tables = [correlated(random, rows, columns + 1, random.random()) for rows in (300, 290, 180, 9)]
    tables[1][random.random(tables[1].shape) < 0.01] = np.nan
    backend, panel, group = CpuBackend(2), panel_of(tables[0]), range(1, columns + 1)
    original, encoded = coded_by(backend, panel, tables[:1]), coded_by(backend, panel, tables[1:])
    found = backend.pairs.distances(
        backend.pairs.tables(original, group),
        encoded,
        group,
        np.ones((1, columns)),
        np.zeros(3, int),
    )[0]

    def counts(side, candidate, one, other):
        cells = side.cells[candidate, [one + 1, other + 1], : side.shape.rows[candidate]]
        return np.histogram2d(*cells, bins=[np.arange(10)] * 2)[0][..., None]

    for candidate, one, other in np.ndindex(found.shape):
        ours, theirs = counts(original, 0, one, other), counts(encoded, candidate, one, other)
        apart = relations.dependence(ours) - relations.dependence(theirs)
        expected = relations.pair_distance(apart, relations.allowance(ours, theirs))[0]
        assert found[candidate, one, other] == pytest.approx(expected * (one != other), abs=1e-14)


def test_the_exact_allowance_is_found_only_where_it_matters(random, monkeypatch):
    exact = spy(monkeypatch, relations, "allowance")
    original = np.column_stack([correlated(random, 2000, 2), random.normal(size=(2000, 8))])
    samedist.compare(original, shuffled(random, original), device="cpu", detail=False)
    assert [call[0].shape[2] for call in exact] == [1]


@pytest.mark.parametrize(("path", "short_rows"), [("_by_rows", 1000), ("_by_histogram", 0)])
def test_correlations_equal_scipys_of_the_levels(path, short_rows, random, device, monkeypatch):
    monkeypatch.setattr(correlations, "SHORT_ROWS", short_rows)
    tables = [correlated(random, rows, 3) * [1, -1, 1] for rows in (400, 333, 150)]
    tables[1][random.random(tables[1].shape) < 0.2] = np.nan
    backend, panel = choose_backend(device, 2)[0], panel_of(tables[0])
    ran = spy(monkeypatch, correlations, path)  # after a GPU's self-test, which runs NumPy too
    chosen = Pairs(*np.array([(0, 0, 1), (0, 0, 2), (1, 1, 2)]).T)
    found = backend.pairs.correlations(coded_by(backend, panel, tables[1:]), chosen)
    levels = coded_by(CpuBackend(1), panel, tables[1:]).levels
    levels = np.where(levels == 64, np.nan, levels)
    expected = [
        stats.spearmanr(levels[i, one], levels[i, other], nan_policy="omit").statistic
        for i, one, other in zip(*chosen, strict=True)
    ]
    np.testing.assert_allclose(found, expected, atol=1e-12)
    assert bool(ran) == (device == "cpu")


def test_codes_that_wait_on_disk_give_the_same_results(random, monkeypatch):
    original, candidate = awkward(random, 1500), awkward(random, 1500, 0.3)
    for side in (original, candidate):
        side |= {f"extra {j}": random.normal(size=1500) for j in range(4)}
    options = {"device": "cpu", "replicates": 20, **LABELS}
    roomy = samedist.bootstrap(original, candidate, **options)
    files = spy(monkeypatch, storage.DiskArray, "__init__")
    cramped = samedist.bootstrap(original, candidate, memory_limit="385kB", **options)
    assert len(files) >= 8
    assert_close(comparable(cramped), comparable(roomy))


@pytest.mark.parametrize(("limit", "threads"), [("100MB", 2), ("2GB", 16)])
def test_a_small_limit_allows_few_threads(limit, threads, random, monkeypatch):
    calls, tables = spy(monkeypatch, encoder, "run_all"), random.normal(size=(2, 50, 3))
    samedist.compare(*tables, device="cpu", jobs=16, memory_limit=limit)
    assert {call[2] for call in calls} == {threads}


def test_a_full_disk_is_a_storage_error(random, monkeypatch):
    class Full(tempfile.SpooledTemporaryFile):
        raw = property(lambda self: self)

        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    reference = samedist.Reference(random.normal(size=(50, 8)), device="cpu", memory_limit="500kB")
    monkeypatch.setattr(tempfile, "TemporaryFile", Full)
    with pytest.raises(StorageError, match="No space left on device"):
        reference.compare(random.normal(size=(5000, 8)))


def test_short_wide_candidates_are_paired_a_few_at_a_time(random, device, monkeypatch):
    tables, options = random.normal(size=(7, 12, 80)), {"device": device, "metrics": "ks,relation"}
    roomy = samedist.compare(tables[0], tables[1:], depth=1, **options)
    backend = choose_backend(device, 1)[0]
    calls = spy(monkeypatch, type(backend.pairs), "distances")
    limit = 10 * backend.pairs.working_bytes(80, 32)
    cramped = samedist.compare(tables[0], tables[1:], depth=1, memory_limit=limit, **options)
    assert max(len(encoded.shape.rows) for _, _, encoded, *_ in calls) <= 2
    assert comparable(cramped) == comparable(roomy)


def test_plots_are_the_same_when_their_distances_are_measured_again(random, device, monkeypatch):
    monkeypatch.setattr(column_groups, "GROUP_COLUMNS", 5)
    original, plots, real = correlated(random, 60, 9), [], pair_pass.PairDistances.matrices
    candidates = np.stack([shuffled(random, original) for _ in range(3)])
    monkeypatch.setattr(
        pair_pass.PairDistances, "matrices", lambda *a: plots.append(real(*a)) or plots[-1]
    )
    kept = samedist.compare(original, candidates, device=device)
    again = spy(monkeypatch, pair_pass, "measure_pairs")
    monkeypatch.setattr(
        type(choose_backend(device, 1)[0].pairs), "working_bytes", lambda *_: 1 << 50
    )
    assert comparable(samedist.compare(original, candidates, device=device)) == comparable(kept)
    assert len(again) == 6
    for one, other in zip(*plots, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-14)


def test_the_originals_correlations_are_measured_once(random, monkeypatch):
    original = correlated(random, 100)
    reference, candidate = samedist.Reference(original, device="cpu"), shuffled(random, original)
    calls = spy(monkeypatch, CpuPairOps, "correlations")
    first, second = reference.compare(candidate), reference.compare(candidate)
    assert len(calls) == 3 and comparable(first) == comparable(second)
