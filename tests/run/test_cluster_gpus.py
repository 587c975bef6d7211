"""Each Dask worker checks its own GPU. Here it is a stand-in, in a real worker process."""

import json

import pytest

from devtools.emulator.cupy import StandInCupy
from devtools.emulator.device import EmulatedDevice
from tests.helpers import assert_close, mixed_table, run, run_json, write_csv
from tests.run.test_cluster import distributed, start


def give_gpu(dask_worker, uuid, launches):
    cupy = StandInCupy(EmulatedDevice())
    cupy.uuid, cupy.launches_left = uuid, launches
    dask_worker.cupy, dask_worker.installed = cupy, cupy.installed()
    dask_worker.installed.__enter__()


def launches_made(dask_worker):
    return len(dask_worker.cupy.emulator.launches)


def fail_after(dask_worker, launches):
    dask_worker.cupy.launches_left = launches


@pytest.fixture
def client(emulator):
    with start(1) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def files(random, folder):
    return [write_csv(f"c{i}.csv", mixed_table(random, 60)) for i in range(13)]


def test_a_worker_whose_gpu_fails_the_check_runs_numpy_or_refuses(client, files):
    client.run(give_gpu, uuid=b"broken", launches=20)
    arguments = ["compare", *files, "--scheduler", client.scheduler.address]
    done = run(*arguments, "--format", "json")
    assert done.exit_code == 0 and done.stderr.count("NumPy ran instead: its check") == 1
    result = json.loads(done.stdout)
    assert result["device"] == "cpu"
    assert result["candidates"] == run_json("compare", *files, "--device", "cpu")["candidates"]
    done = run(*arguments, "--device", "gpu")
    assert done.exit_code == 2 and "--device gpu cannot be used: its check" in done.stderr


def test_a_workers_gpu_passes_and_then_fails_midway(client, files, folder):
    client.run(give_gpu, uuid=b"sound", launches=10**9)
    arguments = ["compare", *files, "--scheduler", client.scheduler.address]
    run(*arguments)
    (with_check,) = client.run(launches_made).values()
    result = run_json(*arguments)
    (total,) = client.run(launches_made).values()
    assert 0 < total - with_check < with_check
    assert result["device"] == "gpu"
    assert_close(result["candidates"], run_json("compare", *files, "--device", "cpu")["candidates"])
    client.run(fail_after, launches=(total - with_check) // 2)
    done = run(*arguments, "-o", "r.json")
    assert done.exit_code == 3 and done.stderr.count("cudaErrorIllegalAddress") == 1
    saved = json.loads((folder / "r.json").read_text())
    assert not saved["complete"] and 0 < len(saved["candidates"]) < 12
