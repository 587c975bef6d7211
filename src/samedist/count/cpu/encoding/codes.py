"""Finds values' cells, levels and hashes. `Codings` defines them."""

import numpy as np

from samedist.code.grids.levels import LEVELS, Codings
from samedist.core.arrays import Array
from samedist.core.compiled import compiled, in_loops
from samedist.core.hashing import FACTORS, GOLDEN, SHIFTS, mixed
from samedist.core.lookup import Lookup, bin_codes

LEVEL_BITS = LEVELS.bit_length() - 1
MISSING_KEY = np.uint64(2**64 - 1)


def _code_plainly(
    values: Array, codings: Codings, columns: Array, cells: Array, levels: Array
) -> None:
    for i, (j, start, salt) in enumerate(columns.tolist()):
        line = values[i] + 0.0
        cuts = codings.cuts[start : start + codings.sizes[j] - 2]
        if codings.categorical[j]:
            codes = Lookup(cuts)(line).astype(np.intp)
            keys = codes.astype(np.uint64)
        else:
            codes = bin_codes(cuts, line).astype(np.intp)
            bits = int(codings.noisy_bits[j])
            rounded = (line.view(np.uint64) + (1 << bits >> 1)) >> bits
            keys = np.where(np.isnan(line), MISSING_KEY, rounded)
        levels[i] = codings.levels[start + codes]
        if codings.expects_unknown[j]:
            is_unknown = codes == len(cuts)
            codes[is_unknown] = cuts[:-1].searchsorted(line[is_unknown])
        cells[i] = codings.cells[start + codes]
        values[i].view(np.uint64)[:] = mixed(keys, np.array([salt])) if salt >= 0 else 0


@compiled(_code_plainly, nanoseconds=30)
def code(values: Array, codings: Codings, columns: Array, cells: Array, levels: Array) -> None:
    """Code float64 values [column, value], and overwrite them with their hashes.

    `columns` has each one's number in the codings, its first bin code there, and its salt or -1.
    """
    for i in range(len(columns)):
        j, start, salt = columns[i]
        by_code = slice(start, start + codings.sizes[j])
        coding = codings.cuts[by_code], codings.cells[by_code], codings.levels[by_code]
        if codings.categorical[j]:
            _code_labels(values[i], coding, codings.expects_unknown[j], cells[i], levels[i])
        else:
            _code_numbers(values[i], coding, codings.noisy_bits[j], cells[i], levels[i])
        _hash(values[i].view(np.uint64), salt)


@in_loops
def _code_numbers(
    values: Array, coding: tuple[Array, Array, Array], noisy_bits: int, cells: Array, levels: Array
) -> None:
    """Leave keys in place of the values, which are equal but for noise."""
    cuts, cell_of, level_of = coding
    padded = np.full(LEVELS, np.inf)
    for k in range(len(cuts) - 2):
        padded[k] = cuts[k]
    for k in range(len(values)):
        bin_code = np.uint64(0)
        for bit in range(LEVEL_BITS - 1, -1, -1):  # a search with no branch to mispredict
            is_under = padded[bin_code + np.uint64((1 << bit) - 1)] < values[k]
            bin_code += np.uint64(is_under) << np.uint64(bit)
        if np.isnan(values[k]):
            bin_code = np.uint64(len(cuts) - 1)
        cells[k] = cell_of[bin_code]
        levels[k] = level_of[bin_code]
    keys = values.view(np.uint64)
    bits = np.uint64(noisy_bits)
    half = np.uint64(1 << noisy_bits >> 1)
    for k in range(len(values)):
        key = np.float64(values[k] + 0.0).view(np.uint64) + half >> bits  # −0.0 becomes 0.0
        keys[k] = MISSING_KEY if np.isnan(values[k]) else key


@in_loops
def _code_labels(
    values: Array, coding: tuple[Array, Array, Array], expects: bool, cells: Array, levels: Array
) -> None:
    """Leave bin codes in place of the values."""
    cuts, cell_of, level_of = coding
    keys = values.view(np.uint64)
    known = len(cuts) - 2
    for k in range(len(values)):
        value = values[k]
        if 0 <= value < known and cuts[np.uint32(value)] == value:  # as labels that were text are
            code = np.uint32(value)
            cells[k] = cell_of[code]
            levels[k] = level_of[code]
            keys[k] = code
            continue
        bin_code = for_cell = np.searchsorted(cuts[:known], value)
        if np.isnan(value):
            bin_code = for_cell = known + 1
        elif bin_code == known or cuts[bin_code] != value:
            for_cell = min(bin_code, known - 1) if expects else known
            bin_code = known
        cells[k] = cell_of[for_cell]
        levels[k] = level_of[bin_code]
        keys[k] = bin_code


@in_loops
def _hash(keys: Array, salt: int) -> None:
    """Do as `mixed` does. A column with no salt hashes to 0."""
    for k in range(len(keys)):
        key = keys[k] + np.uint64(salt + 1) * GOLDEN
        key = (key ^ key >> SHIFTS[0]) * FACTORS[0]
        key = (key ^ key >> SHIFTS[1]) * FACTORS[1]
        keys[k] = key ^ key >> SHIFTS[2] if salt >= 0 else np.uint64(0)
