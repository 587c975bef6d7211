"""Arrays that are already on the GPU, and what the backend asks of the device."""

import numpy as np
import pytest

import samedist
from devtools.dry_run import sized
from tests.helpers import assert_close, comparable

VIEWS = {
    "row-major": lambda a: a,
    "reversed and strided": lambda a: a[::-1, ::-3],
    "transposed": lambda a: a.transpose(0, 2, 1).copy().transpose(0, 2, 1),
    "float32": lambda a: a.astype(np.float32),
    "int32": lambda a: a.astype(np.int32),
    "one table": lambda a: a[1],
    "a list of sizes": lambda a: [a[0], a[1, :500], a[2, :9]],
    "an iterator": lambda a: (a[i] for i in range(3)),
    "a dict of columns": lambda a: {"2": a[0, :, 2], "0": a[0, :, 0].astype(np.float32)},
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "options", [{"metrics": "ks"}, {"ignore": "1", "categorical": "2", "missing": 3}]
)
def test_device_arrays_score_like_host_arrays(view, options, random, gpu):
    original, stack = np.split(random.lognormal(2, size=(4, 600, 3)).round(), [1])
    on_device = gpu.upload(stack)
    expected = samedist.compare(original[0], VIEWS[view](stack), device="cpu", **options)
    result = samedist.compare(gpu.upload(original[0]), VIEWS[view](on_device), **options)
    assert result.device == "gpu"
    assert_close(comparable(result), comparable(expected))
    np.testing.assert_array_equal(gpu.download(on_device), stack)


def test_device_arrays_resample_like_host_arrays_and_can_be_scored_on_the_cpu(random, gpu):
    original, samples = random.normal(size=200), random.normal(size=(2, 150))
    expected = comparable(samedist.bootstrap(original, samples, replicates=20, device="cpu"))
    for device in ("auto", "cpu"):
        result = samedist.bootstrap(original, gpu.upload(samples), replicates=20, device=device)
        assert_close(comparable(result), expected)


@pytest.mark.parametrize("method", ["compare", "bootstrap"])
def test_device_arrays_make_no_trip_through_the_host(method, random, emulator):
    reference = samedist.Reference(random.normal(size=(3000, 6)), replicates=16, copy_sample=20)
    stack = emulator.upload(random.normal(size=(2, 9000, 6)))
    getattr(reference, method)(stack)  # the original is fitted once
    emulator.downloads.clear()
    emulator.uploads.clear()
    getattr(reference, method)(stack)
    assert sum(emulator.uploads) + sum(emulator.downloads) < stack.memory.nbytes / 10


def with_every_kind(random, tables, rows):
    """Return [table, row, 24]: a day, a label, a group and a person, and then plain numbers."""
    values = random.normal(size=(tables, rows, 24))
    # A day that changed within a person would be a time, whose steps are made on the host.
    values[:, :, 0] = random.integers(20200101, 20200129, (tables, rows // 4)).repeat(4, axis=1)
    values[:, :, 1:3] = random.integers(0, 3, (tables, rows, 2))
    values[:, :, 3] = np.arange(tables * rows).reshape(tables, rows) // 4
    values[:, ::7, 5] = np.nan
    values[values[:, :, 2] == 1, 6] = np.nan
    return values


@pytest.mark.parametrize(
    "options",
    [
        {"datetime": 0},
        {"categorical": 1},
        {"within": 2},
        {"entity": 3},
        {"datetime": 0, "categorical": 1, "within": 2, "entity": 3},
    ],
    ids="+".join,
)
def test_only_the_columns_that_need_reading_leave_the_device(options, random, emulator):
    original, stack = np.split(with_every_kind(random, 3, 4000), [1])
    options = {
        "metrics": "ks",
        "detail": False,
        "numeric": [0] * ("datetime" not in options),
        **options,
    }
    expected = samedist.compare(original[0], stack, device="cpu", **options)
    on_device = emulator.upload(stack)
    reference = samedist.Reference(original[0], device="gpu", **options)
    emulator.downloads.clear()
    result = reference.compare(on_device)
    assert_close(comparable(result), comparable(expected))
    assert sum(emulator.downloads) < stack.nbytes / 3


@pytest.mark.parametrize(
    ("method", "metrics"),
    [
        ("compare", "per_column"),
        ("compare", None),
        ("compare", "ks"),
        ("compare", "median_tree"),
        ("bootstrap", None),
        ("power", None),
    ],
)
def test_launches_and_waits_do_not_grow_with_columns(
    method, metrics, random, emulator, small_tiles
):
    def cost(candidates, columns):
        tables = random.integers(0, 9, size=(1 + candidates, 300, columns)).astype(float)
        # Two numbers that go together, so that every size has a rank correlation to report.
        tables[0, :, 3] = tables[0, :, 1]
        tables[1:, :, 1] += 0.5  # and rules that every size breaks
        tables[1:, ::2, 3] = 8  # and a tail to name
        labels = range(0, columns, 2) if metrics != "median_tree" else ()
        reference = samedist.Reference(
            tables[0], categorical=labels, metrics=metrics, replicates=16
        )
        before = len(emulator.launches), len(emulator.uploads), emulator.waits
        getattr(reference, method)(tables[1:])
        return np.subtract(
            (len(emulator.launches), len(emulator.uploads), emulator.waits), before
        ).tolist()

    least = cost(1, 4)
    assert least == cost(1, 24)
    if method == "compare":
        assert least == cost(30, 4)
        assert cost(45, 4) == cost(75, 4)  # so many that only the best are plotted


def test_a_search_of_every_row_is_batched_and_downloads_only_its_answers(random, emulator):
    def cost(candidates, columns, rows=300):
        original, *stack = random.normal(size=(1 + candidates, rows, columns))
        options = {"metrics": "ks,copied", "copy_sample": "all", "detail": False}
        reference, stack = samedist.Reference(original, **options), emulator.upload(np.array(stack))
        reference.compare(stack)  # the original is fitted once
        del emulator.launches[:], emulator.downloads[:]
        reference.compare(stack)
        return len(emulator.launches), sum(emulator.downloads)

    assert cost(1, 4)[0] == cost(1, 24)[0] == cost(5, 4)[0] == cost(1, 4, 600)[0]
    # A row's number and hash, and its two neighbours, however many columns it has. The close rows
    # vary by chance, but are no more in larger tables.
    for columns in (4, 24):
        assert cost(1, columns, 600)[1] - cost(1, columns)[1] == pytest.approx(32 * 300, abs=1000)


def test_masked_values_and_missing_numbers(device):
    original = np.ma.array([[1, 5], [2, 6], [99, 7]], mask=[[0, 0], [0, 0], [1, 0]])
    candidates = [original, original.filled(-1), original.astype("f4").filled(np.nan)]
    assert not samedist.compare(original, candidates, missing=-1, device=device).distance.any()


def test_inputs_are_never_modified_or_kept(random, device):
    original, stack = random.normal(size=(50, 2)).astype("f4"), random.normal(size=(2, 40, 2))
    stack[0, 0, 0] = -1
    before = stack.copy()
    reference = samedist.Reference(original, missing=-1, device=device, replicates=16)
    first = comparable(reference.bootstrap(stack))
    original[:] = 0
    assert comparable(reference.bootstrap(stack)) == first
    np.testing.assert_array_equal(stack, before)


@pytest.mark.gpu
def test_pytorch_tensors_come_through_dlpack(random):
    torch = pytest.importorskip("torch")
    tables = random.normal(size=(3, 500, 2))
    result = samedist.compare(
        tables[0], torch.tensor(tables[1:], device="cuda", requires_grad=True)
    )
    assert_close(
        comparable(result), comparable(samedist.compare(tables[0], tables[1:], device="cpu"))
    )


@pytest.mark.gpu
@pytest.mark.parametrize(
    "shape", sized([(1_000_000, 200), (3, 100_000_000), (230, 10_000_000)], [(9, 200)])
)
def test_full_sizes_and_offsets_past_32_bits(shape, random):
    import cupy

    original = random.normal(size=4000).astype(np.float32)
    samples = cupy.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    result = samedist.compare(original, samples, memory_limit="500GB", detail=False)
    expected = samedist.compare(original, samples[-1].get(), device="cpu")
    for metric in ("ks", "ks_exact", "median_tree"):
        assert result[metric][-1] == pytest.approx(expected[metric][0], abs=1e-12)
    del samples
    cupy.get_default_memory_pool().free_all_blocks()


def test_offsets_past_32_bits_in_the_emulator(random, emulator, tmp_path):
    """A sparse file stands in for a 17 GB array, of which only the view's pages are touched."""
    memory = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=(3, 2**31 + 8))
    memory[:, :300] = random.normal(size=(3, 300))
    view = type(emulator.empty((1,), np.uint8))(np.asarray(memory)[:, :300])
    for metrics in (None, "ks"):
        reference = samedist.Reference(random.normal(size=200), metrics=metrics)
        expected = reference.compare(view.memory.copy(), device="cpu")
        assert_close(comparable(reference.compare(view)), comparable(expected))
    (tmp_path / "sparse").unlink()


def test_integers_past_two_to_the_53_stay_apart_on_the_device(gpu):
    first = 1_700_000_000_000_000_000 + np.arange(100)
    for given in (lambda values: {"0": gpu.upload(values)}, gpu.upload):
        result = samedist.compare(given(first), [given(first + 100), given(first)])
        assert result.distance.tolist() == [1, 0]
