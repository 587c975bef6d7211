"""Running work on threads, a bounded amount at a time."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# A pass over fewer rows is done before threads would have started.
THREADED_ROWS = 20_000


def ordered_map(
    function: Callable[[Item], Outcome],
    items: Iterable[Item],
    threads: int,
    share: Callable[[Item], float] | None = None,
) -> Generator[Outcome, None, None]:
    """Map a function over items in order, working ahead on threads.

    `share` tells what part of the room for unconsumed work an item takes. By default there is
    room for one item more than there are threads. `items` is only advanced by the caller's thread.
    """
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads, "samedist")
    running: deque[tuple[Future[Outcome], float]] = deque()
    abandoned = False
    try:
        for item in items:
            needed = share(item) if share else 1 / (threads + 1.5)
            while running and needed + sum(taken for _, taken in running) > 1:
                yield running.popleft()[0].result()
            running.append((pool.submit(function, item), needed))
            while running and running[0][0].done():
                yield running.popleft()[0].result()
        while running:
            yield running.popleft()[0].result()
    except GeneratorExit:
        # The garbage collector can get here on any thread, where joining others may deadlock.
        abandoned = True
        raise
    finally:
        pool.shutdown(wait=not abandoned, cancel_futures=True)


def run_all(function: Callable[[Item], Outcome], items: list[Item], threads: int) -> list[Outcome]:
    threads = max(1, min(threads, len(items)))
    return list(ordered_map(function, items, threads, lambda _: 1 / (8 * threads)))
