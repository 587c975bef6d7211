"""The default number of threads under the CPU quotas that containers set."""

import os

import pytest

from samedist.core import process_limits
from samedist.options.settings import Settings

CORES = 16
V2, V1 = "0::/job/step\n", "5:cpuset:/other\n4:cpu,cpuacct:/docker/f00\n0::/\n"


def v1_quota(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


CGROUPS = {
    "v2, in a container": ("0::/\n", {"cpu.max": "200000 100000"}, 2),
    "v2, no quota": (V2, {"job/step/cpu.max": "max 100000"}, CORES),
    "v2, a smaller quota above": (
        V2,
        {"job/step/cpu.max": "800000 100000", "job/cpu.max": "150000 50000"},
        3,
    ),
    "v2, part of a core more": (V2, {"job/step/cpu.max": "150000 100000"}, 2),
    "v2, less than one core": (V2, {"job/step/cpu.max": "10000 100000"}, 1),
    "v2, more than the cores": (V2, {"job/step/cpu.max": "6400000 100000"}, CORES),
    "v1, in a container": (V1, v1_quota("cpu", 400_000), 4),
    "v1, on the host": (V1, v1_quota("cpu", -1) | v1_quota("cpu/docker/f00", 300_000), 3),
    "v1, no quota": (V1, v1_quota("cpu", -1), CORES),
    "v1, another process's quota": (V1, v1_quota("cpu/other", 100_000), CORES),
    "no cgroups": (None, {}, CORES),
}


@pytest.mark.parametrize(("membership", "files", "threads"), CGROUPS.values(), ids=CGROUPS)
def test_threads_keep_to_the_quota_unless_given(membership, files, threads, folder, monkeypatch):
    for path, content in (files | {"cgroup": membership} if membership else {}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(f"{content}".strip() + "\n")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(CORES), raising=False)
    monkeypatch.setattr(process_limits, "CGROUP_MEMBERSHIP", folder / "cgroup")
    monkeypatch.setattr(process_limits, "CGROUP_ROOT", folder)
    monkeypatch.setattr(process_limits, "_cpu_quotas", process_limits._cpu_quotas.__wrapped__)
    assert (Settings().threads, Settings(jobs=5).threads) == (threads, 5)
