"""A list whose items wait on disk when they would not fit in memory together."""

import errno
import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from samedist.core.errors import StorageError

Item = TypeVar("Item")


@contextmanager
def waiting_on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOMEM:
            raise MemoryError from None
        if error.errno is None:  # a library's complaint about what is being copied
            raise
        raise StorageError(
            f"A large table cannot wait in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with room, or raise --memory-limit."
        ) from None


class DiskList(Generic[Item]):
    """An append-only list in a file that has no name, so nothing outlives the process."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by the finalizer)
        weakref.finalize(self, self._file.close)
        self._offsets: list[int] = []
        self._lock = threading.Lock()
        for item in items:
            self.append(item)

    def append(self, item: Item) -> None:
        with self._lock, waiting_on_disk():
            self._offsets.append(self._file.seek(0, 2))
            pickle.dump(item, self._file, protocol=5)
            self._file.flush()

    def __getitem__(self, index: int) -> Item:
        with self._lock:
            self._file.seek(self._offsets[index])
            return pickle.load(self._file)

    def __len__(self) -> int:
        return len(self._offsets)

    def __reduce__(self) -> tuple[Any, ...]:
        return DiskList, (), None, (self[index] for index in range(len(self)))
