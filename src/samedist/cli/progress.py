"""The progress bars: for the candidates, for each search of many rows, and for compiling."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from samedist.api.watching import FirstLook, Onlooker
from samedist.cli.streams import say
from samedist.core.compiled import PROCESS

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

DELAY_SECONDS = 0.5
# The time left goes by this much of the past, since one step can take minutes.
ESTIMATE_SECONDS = 3600


class Bars:
    """Shown on standard error, if that is a terminal, for work that has lasted a moment."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._lock = threading.Lock()
        self._bars: Progress | None = None
        self._tasks: dict[object, TaskID] = {}
        PROCESS.announce = self._compiling

    @property
    def onlooker(self) -> Onlooker:
        return Onlooker(self._search, self._tell)

    def score(self, done: float, total: int | None) -> None:
        self._show("candidates", self._started, f"{int(done):,} scored", done, total)

    def close(self) -> None:
        """Take the bars off the screen. Further progress brings them back."""
        if self._bars:
            self._bars.stop()

    @contextmanager
    def _search(self, rows: int) -> Iterator[Callable[[int], None]]:
        started = time.monotonic()
        done = 0

        def advance(searched: int) -> None:
            nonlocal done
            done += searched
            if done < rows:
                self._show(advance, started, "Searching for near copies", done, rows)

        with self._bar(advance):
            yield advance

    @contextmanager
    def _compiling(self) -> Iterator[None]:
        with self._bar("compiling"):
            self._show("compiling", self._started, "Compiling loops for large tables", 0, None)
            yield

    @contextmanager
    def _bar(self, key: object) -> Iterator[None]:
        try:
            yield
        finally:
            if self._bars and key in self._tasks:
                self._bars.remove_task(self._tasks.pop(key))

    def _tell(self, look: FirstLook) -> None:
        self.close()
        say("", look.lines)

    def _show(self, key: object, since: float, text: str, done: float, total: int | None) -> None:
        if time.monotonic() - since < DELAY_SECONDS or not (sys.stderr and sys.stderr.isatty()):
            return
        with self._lock:
            bars = self._bars = self._bars or _new_bars()
            if key not in self._tasks:
                self._tasks[key] = bars.add_task(text, total=total)
            bars.update(self._tasks[key], completed=done, total=total, description=text)
            bars.start()


def _new_bars() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    return Progress(
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=ESTIMATE_SECONDS,
    )
