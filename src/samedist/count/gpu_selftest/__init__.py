"""Small fixed workloads that between them launch every kernel. Any backend can run them.

Each module's `cases()` covers a group of kernels. A test fails if a kernel is left out, and the
sanitizers and the race detector run these same cases.
"""

from samedist.count.gpu_selftest import (
    attacks,
    by_unit,
    columns,
    encoded,
    gathering,
    original,
    replicates,
    rules,
)
from samedist.count.gpu_selftest.base import SelfTest


def all_cases() -> list[SelfTest]:
    modules = (original, gathering, columns, replicates, encoded, by_unit, rules, attacks)
    return [case for module in modules for case in module.cases()]
