"""The host side of the GPU: streams, threads, pools and users' arrays."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import samedist
from devtools.dry_run import sized
from devtools.emulator.cupy import TOTAL_BYTES, CUDARuntimeError
from samedist.count import usable_device
from samedist.count.cuda.device import STREAMS
from samedist.count.gpu_selftest.base import panel_of, tables
from samedist.read.tables.gpu_arrays import Intake
from tests.helpers import assert_close, comparable


def test_streams_come_back_after_a_cuda_error(cupy):
    device, raised = usable_device(), []
    cupy.launches_left = -1

    def enter_streams():
        for _ in range(STREAMS + 1):
            with pytest.raises(CUDARuntimeError) as error, device.stream():
                pass
            raised.append(error)

    thread = threading.Thread(target=enter_streams, daemon=True)
    thread.start()
    thread.join(10)
    assert len(raised) == STREAMS + 1


def test_joined_columns_are_finished_before_a_stream_can_read_them(cupy):
    columns = {name: cupy.full((9,), 1.0) for name in "ab"}
    with cupy.cuda.Stream() as callers:
        Intake(usable_device, keep_on_gpu=True).take(columns)
    assert callers not in cupy.unfinished


@pytest.mark.parametrize("command", [samedist.compare, samedist.bootstrap])
@pytest.mark.parametrize("options", [{}, {"categorical": "1"}])
def test_a_run_on_gpu_1_never_opens_gpu_0(command, options, cupy, random):
    """Reader threads download the arrays whose labels they must look up."""
    cupy.cuda.Device(1).use()
    original, *candidates = random.integers(0, 2, size=(4, 60, 2)) / 10
    candidates = np.float32(candidates)
    result = command(original, map(cupy.asarray, candidates), jobs=2, replicates=16, **options)
    assert result.device == "gpu" and cupy.opened == {1}


def test_free_memory_keeps_to_the_pools_limit(cupy):
    device, pool = usable_device(), cupy.pool
    cupy.free, pool.cached, pool.used = 9000, 500, 300
    assert device.free_bytes() == 9500
    for pool.limit, free in ((1000, 700), (20_000, 9500), (100, 0)):
        assert device.free_bytes() == free


def test_a_foreign_pool_that_took_the_whole_card_still_has_room(cupy, random):
    cupy.cuda.set_allocator(lambda size: None)
    cupy.free = 100
    assert usable_device().free_bytes() == TOTAL_BYTES
    assert samedist.compare(*random.normal(size=(2, 300)), device="gpu").complete


def test_lasting_arrays_bypass_the_pool_unless_it_has_a_limit_or_the_card_is_full(cupy):
    device = usable_device()

    def pooled_bytes():
        device.release()
        with device.lasting():
            device.empty((100,), np.uint8)
        return cupy.pool.cached

    assert pooled_bytes() == 0
    cupy.free = 50
    assert pooled_bytes() == 100
    cupy.free, cupy.pool.limit = TOTAL_BYTES, 1000
    assert pooled_bytes() == 100


@pytest.mark.parametrize("command", [samedist.compare, samedist.bootstrap])
def test_a_run_gives_the_pool_back_and_keeps_the_original_outside_it(command, cupy, random):
    usable_device()
    before, (original, candidate) = cupy.unpooled, random.normal(size=(2, 500, 2))
    assert command(original, candidate, replicates=16).device == "gpu"
    assert cupy.pool.cached == 0 and cupy.unpooled - before >= original.nbytes


class Tensor:
    """PyTorch's bfloat16, which CuPy cannot view."""

    dtype, shape = "torch.bfloat16", (50,)

    def __init__(self, **methods):
        vars(self).update(methods)

    def __dlpack_device__(self):
        return 2, 0


@pytest.mark.parametrize("widen", ["float", "astype"])
def test_bfloat16_is_scored_as_float32(widen, cupy, random):
    original, values = random.integers(0, 99, size=(2, 50)).astype(np.float32)
    result = samedist.compare(original, Tensor(**{widen: lambda *_: cupy.asarray(values)}))
    assert_close(comparable(result), comparable(samedist.compare(original, values, device="cpu")))


def test_a_type_that_cupy_cannot_view_is_bad_input(cupy):
    with pytest.raises(samedist.InputError, match="CuPy cannot view this array"):
        samedist.compare([1, 2], Tensor(dtype="float4"))


@pytest.mark.gpu
def test_a_real_bfloat16_tensor(random):
    torch = pytest.importorskip("torch")
    original, values = random.integers(0, 99, size=(2, 50)).astype(np.float32)
    result = samedist.compare(original, torch.tensor(values, device="cuda").bfloat16())
    assert_close(comparable(result), comparable(samedist.compare(original, values, device="cpu")))


@pytest.mark.gpu
def test_a_real_pool_holds_nothing_more_after_a_run(random):
    import cupy

    pool, values = cupy.get_default_memory_pool(), random.normal(size=(9, sized(100_000, 100), 4))
    pool.free_all_blocks()
    before, reference = pool.total_bytes(), samedist.Reference(values[0], replicates=16)
    assert reference.compare(values[1:]).device == reference.bootstrap(values[1]).device == "gpu"
    assert pool.total_bytes() <= before


def test_a_panel_derives_once_while_other_keys_go_ahead():
    panel, made = panel_of(tables(0, 1, 20)[0]), []
    begun, other_done = threading.Event(), threading.Event()

    def slow():
        begun.set()
        made.append(other_done.wait(5))
        return panel.cached("nested", object)

    with ThreadPoolExecutor(3) as pool:
        waiting = [pool.submit(panel.cached, "slow", slow) for _ in range(2)]
        begun.wait(5)
        pool.submit(panel.cached, "other", other_done.set).result()
    assert made == [True] and waiting[0].result() is waiting[1].result()


def test_ks_alone_uploads_only_the_originals_bins(emulator, random):
    original, stack = random.normal(size=(50_000, 2)), random.normal(size=(9, 100, 2))
    assert samedist.compare(original, stack, metrics="ks").device == "gpu"
    assert sum(emulator.uploads) < stack.nbytes + original.nbytes / 10
