"""Decides what the signals that stop a process do: stop it like Ctrl-C, or wait for a write."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import FrameType

# Ctrl-C, what CI and job schedulers send, and a closed terminal.
_STOPPING = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


def like_ctrl_c() -> AbstractContextManager[None]:
    """Raise KeyboardInterrupt on each signal, so that what was finished can be saved."""
    return _handled_by(signal.default_int_handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold the signals back until the block is left, and then let the first one take its course."""
    held: list[int] = []
    try:
        with _handled_by(lambda number, _: held.append(number)):
            yield
    finally:
        if held:
            signal.raise_signal(held[0])


@contextmanager
def _handled_by(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    with ExitStack() as restoring:
        is_main = threading.current_thread() is threading.main_thread()
        for number in _STOPPING:
            # As under nohup; and a handler that is not Python's could not be put back.
            if is_main and signal.getsignal(number) not in (signal.SIG_IGN, None):
                restoring.callback(signal.signal, number, signal.signal(number, handler))
        yield
