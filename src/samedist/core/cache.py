"""Things that are costly to make, kept for whichever thread asks next."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

Made = TypeVar("Made")


class Cache:
    """A cache that makes each value once. It is left behind when its owner is pickled."""

    def __init__(self, most: int | None = None) -> None:
        self._most = most
        self._slots: dict[object, tuple[threading.Lock, list[Any]]] = {}
        self._lock = threading.Lock()

    def get(self, key: object, make: Callable[[], Made]) -> Made:
        with self._lock:
            if key not in self._slots:
                if len(self._slots) == self._most:
                    del self._slots[next(iter(self._slots))]
                self._slots[key] = threading.Lock(), []
            making, made = self._slots[key]
        # Only threads that want this key wait, so `make` may ask for another.
        with making:
            if not made:
                made.append(make())
            return made[0]

    def __contains__(self, key: object) -> bool:
        """Tell whether the value is made, or some thread is making it."""
        return key in self._slots

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self._most,)
