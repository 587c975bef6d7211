"""How closely samples match an original: binned KS test and Median Tree distance."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from samedist.core.errors import InputError, NotCleanableError
from samedist.core.process_limits import spare_address_space
from samedist.core.version import __version__

if TYPE_CHECKING:
    from samedist.api.functions import (
        Reference,
        audit,
        bootstrap,
        clean,
        compare,
        paired,
        power,
        related,
    )
    from samedist.api.result import ClusterLostError, Interrupted, Result
    from samedist.api.trees import median_tree, relative_distance

__all__ = [
    "ClusterLostError",
    "InputError",
    "Interrupted",
    "NotCleanableError",
    "Reference",
    "Result",
    "__version__",
    "audit",
    "bootstrap",
    "clean",
    "compare",
    "median_tree",
    "paired",
    "power",
    "related",
    "relative_distance",
]

spare_address_space()  # before NumPy and PyArrow reserve theirs


def __getattr__(name: str) -> Any:
    """Import on first use, so that `samedist --help` loads neither NumPy nor PyArrow."""
    for module in ("functions", "result", "trees") if name in __all__ else ():
        if found := getattr(import_module(f"samedist.api.{module}"), name, None):
            return found
    raise AttributeError(f"module 'samedist' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
