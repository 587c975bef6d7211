"""A 64-bit hash that the kernels can compute too."""

import numpy as np

from samedist.core.arrays import Array

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
FACTORS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
SHIFTS = np.uint64(30), np.uint64(27), np.uint64(31)


def flags_of(hashes: Array, bits: int) -> Array:
    """Flag the top bits of some hashes. Few others have those, so the rest need no search."""
    flags = np.zeros(1 << bits, bool)
    flags[_top_bits(hashes, flags)] = True
    return flags


def are_flagged(hashes: Array, flags: Array) -> Array:
    return flags.take(_top_bits(hashes, flags))


def _top_bits(hashes: Array, flags: Array) -> Array:
    return (hashes >> np.uint64(65 - len(flags).bit_length())).view(np.int64)


def mixed(keys: Array, salts: Array) -> Array:
    """Overwrite uint64 keys with their hashes: SplitMix64's finalizer, after a salt."""
    keys += (salts + 1).astype(np.uint64) * GOLDEN
    shifted = np.empty_like(keys)
    for shift, factor in zip(SHIFTS, FACTORS, strict=False):
        keys ^= np.right_shift(keys, shift, out=shifted)
        keys *= factor
    keys ^= np.right_shift(keys, SHIFTS[-1], out=shifted)
    return keys
