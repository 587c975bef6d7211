"""A real Dask cluster of two worker processes, on loopback."""

import os
import signal
import socket

import pyarrow.parquet as pq
import pytest

import samedist
from samedist.run import cluster as engine
from tests.helpers import (
    ENVIRONMENT,
    assert_close,
    comparable,
    mixed_table,
    run,
    run_json,
    write_csv,
)

distributed = pytest.importorskip("distributed")


def start(workers):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "threads_per_worker": 1,
        "silence_logs": 50,
    }
    return distributed.LocalCluster(
        n_workers=workers, env={"PYTHONPATH": ENVIRONMENT["PYTHONPATH"]}, **options
    )


@pytest.fixture(scope="module")
def shared_client():
    with start(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def client(shared_client):
    shared_client.wait_for_workers(2, timeout=60)
    return shared_client


@pytest.fixture
def files(random, folder):
    return [write_csv(f"c{i}.csv", mixed_table(random, 150, i / 20)) for i in range(13)]


def tasks_run(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_compare_gives_the_single_process_result(client, files):
    arguments = ["compare", *files[:-1], "gone.csv", "--holdout", files[-1], "--max", 0.2]
    before = tasks_run(client)
    assert run_json(*arguments, "--scheduler", client.scheduler.address) == run_json(*arguments)
    assert all(count > before[worker] for worker, count in tasks_run(client).items())


def test_subgroups_and_paired_samples_give_the_single_process_result(client, files, random):
    arguments = ["bootstrap", *files[:2], "--within", "flag", "--replicates", 64]
    assert_close(
        run_json(*arguments, "--scheduler", client.scheduler.address), run_json(*arguments)
    )
    references, samples = random.normal(size=(30, 90)), random.normal(size=(3, 30, 20))
    result = samedist.paired(references, samples, client=client)
    assert comparable(result) == comparable(samedist.paired(references, samples))


def test_tables_in_memory_groups_and_an_original_on_disk(client, random):
    original, stack = random.normal(size=(300, 4)), random.normal(size=(9, 80, 4))
    grouped = {"0": stack[0, :, 0], "g": [i % 3 for i in range(80)]}
    for candidates, options in (
        (stack, {"memory_limit": "30kB"}),
        (list(stack), {}),
        (grouped, {"group_by": "g"}),
    ):
        result = samedist.compare(original, candidates, client=client, **options)
        assert comparable(result) == comparable(samedist.compare(original, candidates, **options))
    assert samedist.compare(original, iter(stack), client=client).names == list("012345678")


@pytest.mark.parametrize("command", [samedist.bootstrap, samedist.power])
@pytest.mark.parametrize("candidates", [1, 5])
def test_replicates_are_the_single_process_ones(command, candidates, client, files):
    tables, before = (files[0], files[1 : 1 + candidates]), tasks_run(client)
    remote = command(*tables, replicates=101, client=client, save_replicates="remote.parquet")
    assert (
        sum(tasks_run(client).values()) - sum(before.values()) >= 3
    )  # the original, and two ranges
    assert_close(
        comparable(remote),
        comparable(command(*tables, replicates=101, save_replicates="local.parquet")),
    )
    order = [(key, "ascending") for key in ("candidate", "kind", "size", "column", "replicate")]
    assert pq.read_table("remote.parquet").sort_by(order) == pq.read_table("local.parquet").sort_by(
        order
    )


def test_the_original_is_sent_once_to_each_worker(client, files):
    def originals_fetched(dask_worker):
        return sum(
            "_unpack" in str(key)
            for entry in dask_worker.transfer_incoming_log
            for key in entry["keys"]
        )

    before = sum(client.run(originals_fetched).values())
    samedist.bootstrap(files[0], files[1:], replicates=50, client=client)
    assert sum(client.run(originals_fetched).values()) - before == 1  # the other worker unpacked it


@pytest.mark.exhaustive(sample=1)
@pytest.mark.parametrize("victim", ["holder of the original", "other"])
def test_a_worker_killed_midway_changes_nothing(victim, client, files):
    def describe(dask_worker):
        tasks = dask_worker.state.tasks.values()
        return os.getpid(), any(
            "_unpack" in str(task.key) and task.run_spec is not None for task in tasks
        )

    killed = []

    def kill_once(done, total):
        if done >= 2 and not killed:
            workers = sorted(client.run(describe).values(), key=lambda worker: worker[1])
            killed.append(workers[victim != "other"][0])
            os.kill(killed[0], signal.SIGKILL)

    result = samedist.bootstrap(files[0], files[1:], client=client, progress=kill_once)
    assert killed and result.complete
    assert_close(comparable(result), comparable(samedist.bootstrap(files[0], files[1:])))


def test_a_file_that_workers_cannot_see(client, files):
    with open(files[1]) as file:
        # This path exists in this process alone.
        os.dup2(file.fileno(), 700)
    try:
        for candidates in (["/proc/self/fd/700"], iter(["/proc/self/fd/700"])):
            with pytest.raises(
                samedist.InputError, match=r"worker at .* cannot see /proc/self/fd/700"
            ):
                samedist.compare(files[0], candidates, client=client)
    finally:
        os.close(700)


def test_an_unreachable_scheduler(files, monkeypatch):
    monkeypatch.setattr(engine, "CONNECT_SECONDS", 1)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{unlistening.getsockname()[1]}", "bogus://127.0.0.1:1"):
            done = run("compare", *files[:2], "--scheduler", address)
            assert done.exit_code == 2 and f"No Dask scheduler answers at {address}" in done.stderr


def test_a_scheduler_without_workers(files, monkeypatch):
    monkeypatch.setattr(engine, "WORKER_WAIT_SECONDS", 0.3)
    with start(0) as cluster:
        done = run("compare", *files[:2], "--scheduler", cluster.scheduler_address)
    assert done.exit_code == 2 and "no worker" in done.stderr


@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_losing_the_cluster_keeps_what_is_finished(lost, files, monkeypatch):
    monkeypatch.setattr(engine, "WORKER_WAIT_SECONDS", 0.3)
    with start(1) as cluster, pytest.raises(samedist.ClusterLostError) as raised:
        stop = cluster.close if lost == "scheduler" else lambda: cluster.scale(0)
        options = {
            "scheduler": cluster.scheduler_address,
            "progress": lambda *_: stop(),
            "replicates": 5000,
        }
        samedist.bootstrap(files[0], files[1:], **options)
    result = raised.value.result
    assert isinstance(raised.value, Exception) and not result.complete
    assert 1 <= len(result.names) < 12 and "stopped early" in result.messages[-1]
