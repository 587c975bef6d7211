"""The limits that a container, a CI runner or `ulimit` puts on this process."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from samedist.core.errors import InputError

CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
# Each thread maps a stack, a buffer for matrix products and scratch arrays.
_ADDRESSES_PER_THREAD = 512 << 20
# For Arrow's CSV reader and OpenBLAS, which abort where they cannot map what they need.
_ADDRESSES_KEPT_FREE = 192 << 20
_LEAST_ADDRESSES_LEFT = 128 << 20
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_MOST_MMAP_THRESHOLD = 32 << 20


class _MemoryFiles(NamedTuple):
    limit: str
    usage: str
    reclaimable: tuple[str, ...]  # keys of memory.stat


_V1 = _MemoryFiles(
    "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_inactive_file", "total_active_file")
)
_V2 = _MemoryFiles("memory.max", "memory.current", ("inactive_file", "active_file"))


def address_limit() -> int | None:
    if sys.platform != "linux":
        return None
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)


def spare_address_space() -> None:
    """Stop libraries from reserving over 1 GB that they never use, if addresses are limited.

    They read these variables as they load, so this must come before NumPy and PyArrow do.
    """
    if address_limit() is not None:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        share_one_heap(256 << 10)


def share_one_heap(largest: int) -> None:
    """Let Arrow and every thread reuse what another has freed. Call it before PyArrow loads.

    An array of over `largest` bytes is given back to the system as it is freed.
    """
    import ctypes

    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    with suppress(AttributeError, TypeError):  # only glibc has it
        mallopt = ctypes.CDLL(None).mallopt
        largest = min(largest, _MOST_MMAP_THRESHOLD)
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, largest)
        mallopt(_M_TRIM_THRESHOLD, 2 * largest)


def default_threads() -> int:
    """Return one thread for each core, or fewer under a CPU quota or an address limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    allowed = [cores or 1, *_cpu_quotas()]
    if (limit := address_limit()) is not None:
        allowed.append(limit // _ADDRESSES_PER_THREAD)
    return max(1, min(allowed))


def free_memory() -> int:
    """Return the bytes that the machine and every limit still allow this process."""
    import psutil

    free = [psutil.virtual_memory().available]
    for folder, files in _limited_cgroups():
        with suppress(OSError, ValueError):
            counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            cached = sum(int(counts.get(key, 0)) for key in files.reclaimable)
            used = int((folder / files.usage).read_text()) - cached
            free.append(int((folder / files.limit).read_text()) - used)
    if (limit := address_limit()) is not None:
        left = limit - psutil.Process().memory_info().vms
        if left < _LEAST_ADDRESSES_LEFT:
            raise InputError(
                f"The limit of {limit >> 20:,} MiB on this process's address space leaves too "
                "little to read a table. Raise it, with `ulimit -v` or `prlimit --as`."
            )
        free.append(left - _ADDRESSES_KEPT_FREE)
    return max(0, min(free))


@cache
def _limited_cgroups() -> list[tuple[Path, _MemoryFiles]]:
    found = []
    for folder, is_v1 in _cgroups("memory"):
        files = _V1 if is_v1 else _V2
        with suppress(OSError, ValueError):  # no limit is "max", or in v1 about 2^63
            if int((folder / files.limit).read_text()) < 1 << 60:
                found.append((folder, files))
    return found


@cache
def _cpu_quotas() -> list[int]:
    """Return the cores that each cgroup's quota pays for, rounded up."""
    found = []
    for folder, is_v1 in _cgroups("cpu"):
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if is_v1 else ("cpu.max",)
        with suppress(OSError, ValueError):  # no quota is "max", or in v1 -1
            quota, period = (int(n) for name in names for n in (folder / name).read_text().split())
            if quota > 0:
                found.append(math.ceil(quota / period))
    return found


def _cgroups(controller: str) -> Iterator[tuple[Path, bool]]:
    """Yield this process's cgroup and those above it, each with whether it is of version 1.

    Some may not exist: a container sees its cgroup as the root.
    """
    with suppress(OSError):
        for line in CGROUP_MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                root = CGROUP_ROOT / controller if controllers else CGROUP_ROOT
                cgroup = Path(path.lstrip("/"))
                yield from ((root / part, bool(controllers)) for part in (cgroup, *cgroup.parents))
