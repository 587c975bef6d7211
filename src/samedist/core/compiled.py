"""Innermost loops that Numba compiles, once NumPy has spent as long on one as that would take.

Each loop has a plain NumPy spelling with equal results. It serves small work, which never loads
Numba, and any machine where Numba does not load.
"""

import threading
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Helper = TypeVar("Helper", bound=Callable[..., Any])
Announcer = Callable[[], AbstractContextManager[object]]

# About what it takes to start Numba and compile a first loop, and to compile a further one.
START_SECONDS = 1.8
COMPILE_SECONDS = 1.0
# Where the cache lasts from run to run, a loop is soon repaid, and is likely to be there already.
CACHED_SECONDS = 0.05
# Numba holds about a quarter of this, which a smaller memory limit cannot spare.
LEAST_MEMORY = 500 * 10**6
UNANNOUNCED_SECONDS = 0.5


@dataclass
class _Process:
    plain_seconds: float = 0  # of all loops
    price: float | None = None  # of a further loop, once Numba has started
    announce: Announcer = nullcontext  # entered while compiling keeps the user waiting


PROCESS = _Process()
_ONE_AT_A_TIME = threading.Lock()
_new_helpers: list[Callable[..., Any]] = []


class Loop(Generic[Arguments, Result]):
    """A loop in both spellings. Calling it runs the compiled code."""

    def __init__(
        self,
        body: Callable[Arguments, Result],
        plain: Callable[Arguments, Result],
        nanoseconds: float,
    ) -> None:
        self.body = body
        self.plain = plain
        self._nanoseconds = nanoseconds
        self._plain_seconds = 0.0
        self._by_types: dict[tuple[object, ...], Callable[Arguments, Result]] = {}
        # Numba names its cache by this, and sees no change in a constant from another file.
        constants = [value for value in body.__globals__.values() if type(value) in (int, float)]
        body.__qualname__ += f"_{zlib.crc32(repr(constants).encode()):x}"

    def pays(self, steps: int) -> bool:
        """Count so many more steps of work, and tell whether compiled code should do them."""
        seconds = steps * self._nanoseconds * 1e-9
        self._plain_seconds += seconds
        PROCESS.plain_seconds += seconds
        if PROCESS.price is None:
            return PROCESS.plain_seconds >= START_SECONDS and has_numba()
        return bool(self._by_types) or self._plain_seconds >= PROCESS.price

    def __call__(self, *arguments: Arguments.args, **none: Arguments.kwargs) -> Result:
        types = tuple(getattr(argument, "dtype", None) for argument in arguments)
        if types not in self._by_types:
            with _ONE_AT_A_TIME:
                if types not in self._by_types:
                    self._by_types[types] = _waited_for(self.body, arguments)
        return self._by_types[types](*arguments, **none)


class Workers(NamedTuple):
    """What a run may use of the processor."""

    threads: int
    may_compile: bool = True

    def choose(self, loop: Loop[Arguments, Result], steps: int) -> Callable[Arguments, Result]:
        """Return the loop or its plain spelling, for so many steps of work in all."""
        return loop if self.may_compile and loop.pays(steps) else loop.plain

    def expect(self, seconds: float) -> None:
        """Tell of plain work that is about to come in small pieces, so that none need wait."""
        if self.may_compile:
            PROCESS.plain_seconds = max(PROCESS.plain_seconds, seconds)


def compiled(
    plain: Callable[Arguments, Result], nanoseconds: float
) -> Callable[[Callable[Arguments, Result]], Loop[Arguments, Result]]:
    """Make a function a `Loop`. Its `plain` spelling takes about so many nanoseconds a step."""
    return lambda body: Loop(body, plain, nanoseconds)


def in_loops(helper: Helper) -> Helper:
    """Let the loops of the same file call this function."""
    _new_helpers.append(helper)
    return helper


@cache
def has_numba() -> bool:
    try:
        import numba.extending
    except (ImportError, OSError):
        return False
    return not numba.config.DISABLE_JIT


def _waited_for(body: Callable[..., Any], arguments: tuple[object, ...]) -> Callable[..., Any]:
    """Compile on another thread, since LLVM's callbacks would swallow a Ctrl-C on this one."""
    with ThreadPoolExecutor(1, "samedist") as pool:
        future = pool.submit(_compile, body, arguments)
        is_quick = wait([future], UNANNOUNCED_SECONDS).done
        with nullcontext() if is_quick else PROCESS.announce():
            return future.result()


def _compile(body: Callable[..., Any], arguments: tuple[object, ...]) -> Callable[..., Any]:
    import numba.extending

    while _new_helpers:
        numba.extending.register_jitable(forceinline=True, error_model="numpy")(_new_helpers.pop())

    def with_cache(cache: bool) -> Callable[..., Any]:
        function = numba.njit(body, nogil=True, error_model="numpy", cache=cache)
        function.compile(tuple(map(numba.typeof, arguments)))
        if function.stats.cache_hits:
            PROCESS.price = CACHED_SECONDS
        elif PROCESS.price is None:
            PROCESS.price = COMPILE_SECONDS
        return function

    try:
        return with_cache(True)
    except Exception:  # An unwritable, full or damaged cache fails in many ways.
        return with_cache(False)
