"""Sketches, by which a row finds a real one that is like it, with no search of them all.

A row's *sketch* is a 32-bit hash of a few of its levels, each less some of its last bits.
"""

from typing import Any, NamedTuple

import numpy as np

from samedist.core.arrays import Array, DeviceArray

SKETCH_BITS = 32
SKETCH_FACTOR = np.uint32(0x9E3779B1)
EMPTY_SLOT = 2**SKETCH_BITS - 1
# Shifted by this, every level is 0, so the step adds nothing.
IDLE_SHIFT = 7


class Sketches(NamedTuple):
    """Some ways to sketch a row, and a hash table of the real rows for each."""

    columns: Array | DeviceArray  # [sketch, step]
    shifts: Array | DeviceArray  # uint8 [sketch, step]
    # uint32 [sketch, slot]. A sketch's top bits are its slot, which holds the rest over a real row.
    slots: Any  # it is a `DiskList` where the real rows wait on disk


def slot_bits(slots: Array | DeviceArray) -> int:
    return int(slots.shape[-1]).bit_length() - 1


def add_step(sketches: Array, levels: Array, shifts: Array) -> None:
    """Hash one more level into each sketch, in place."""
    sketches += levels >> shifts
    sketches *= SKETCH_FACTOR


def rows_in(slots: Array, sketches: Array, bits: int) -> Array:
    """Look sketches up in one table. Where it lacks one, the result is beyond every real row."""
    return slots.take(sketches >> (SKETCH_BITS - bits)) ^ sketches << bits
