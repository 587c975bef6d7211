"""The keys of the random streams. A table's draws depend on its contents, not its name or place."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from samedist.core.arrays import Array
from samedist.count.base import Draw


def digest(rows: int, counts: Iterable[Array]) -> bytes:
    """Hash a table's observed bin counts, in whatever order its columns come."""
    columns = sorted(blake2b(np.asarray(column, "<i8").tobytes()).digest() for column in counts)
    return blake2b(b"".join([rows.to_bytes(8, "little"), *columns])).digest()


def draw(seed: int, role: str, table: bytes, rows: int, size: int, *, replace: bool) -> Draw:
    key = blake2b(f"{seed}:{role}:{size}:".encode() + table, digest_size=16).digest()
    return Draw(
        (int.from_bytes(key[:8], "little"), int.from_bytes(key[8:], "little")), rows, size, replace
    )
