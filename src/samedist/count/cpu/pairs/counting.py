"""Counts the cells of pairs of columns."""

import numpy as np

from samedist.code.grids.levels import CELLS, MISSING_CELL
from samedist.core.arrays import Array, as_slice, ceil_div, slices
from samedist.core.compiled import Workers, compiled, in_loops
from samedist.count.encoded import Encoded, Pairs

# The values, and the bins, of one call to `bincount`.
TILE_VALUES = 1 << 18
# The masks of so many cells stay in the second-level cache.
MASKED_VALUES = 1 << 19
FEWEST_MASKED_ROWS = 4096
WORD_BITS = 64
_ONES = np.uint64(2**64 - 1)


def later_counts(
    encoded: Encoded, candidates: range, columns: Array, firsts: int, workers: Workers
) -> Array:
    """Count [cell, cell, candidate, pair] of each of the first columns with each later one.

    Each cell of a column has a mask, with a bit for each row. Two cells' rows are where both do.
    """
    rows = encoded.cells.shape[2]
    pairs = np.column_stack(np.triu_indices(firsts, 1, len(columns)))
    counts = np.zeros((len(candidates), len(pairs), CELLS, CELLS), np.int32)
    add_counts = workers.choose(_add_counts, len(candidates) * len(pairs) * rows)
    for tile in slices(rows, max(FEWEST_MASKED_ROWS, MASKED_VALUES // len(columns))):
        cells = encoded.cells[as_slice(candidates), columns, tile]
        add_counts(_masks(cells), pairs, counts)
    counts[..., MISSING_CELL, MISSING_CELL] -= rows - encoded.shape.rows[as_slice(candidates), None]
    return np.ascontiguousarray(counts.transpose(2, 3, 0, 1))


def _masks(cells: Array) -> Array:
    """Return [candidate, column, cell, word], up to the highest cell that occurs."""
    *lines, rows = cells.shape
    masks = np.zeros((*lines, int(cells.max()) + 1, ceil_div(rows, WORD_BITS)), np.uint64)
    for cell in range(masks.shape[2]):
        bits = np.packbits(cells == cell, axis=2, bitorder="little")
        masks.view(np.uint8)[:, :, cell, : bits.shape[2]] = bits
    return masks


def _add_counts_plainly(masks: Array, pairs: Array, counts: Array) -> None:
    size = masks.shape[2]
    for some in slices(len(pairs), max(1, TILE_VALUES // (size * masks[:, 0].size))):
        firsts = masks[:, pairs[some, 0], :, None]
        seconds = masks[:, pairs[some, 1], None]
        counts[:, some, :size, :size] += np.bitwise_count(firsts & seconds).sum(-1, np.int32)


@compiled(_add_counts_plainly, nanoseconds=1)
def _add_counts(masks: Array, pairs: Array, counts: Array) -> None:
    candidates, _, cells, words = masks.shape
    for i in range(candidates):
        for pair in range(len(pairs)):
            first = pairs[pair, 0]
            second = pairs[pair, 1]
            for one in range(cells):
                for other in range(cells):
                    count = np.uint64(0)
                    for word in range(words):
                        count += _bits(masks[i, first, one, word] & masks[i, second, other, word])
                    counts[i, pair, one, other] += count


@in_loops
def _bits(word: np.uint64) -> np.uint64:
    """Count the bits that are set. LLVM knows this formula, and makes it one instruction."""
    word -= word >> np.uint64(1) & _ONES // np.uint64(3)
    word = (word & _ONES // np.uint64(5)) + (word >> np.uint64(2) & _ONES // np.uint64(5))
    word = word + (word >> np.uint64(4)) & _ONES // np.uint64(17)
    return word * (_ONES // np.uint64(255)) >> np.uint64(56)


def histograms(codes: Array, bins: int) -> Array:
    """Count [line, bin], from codes [..., row]."""
    lines = codes.reshape(-1, codes.shape[-1])
    if len(lines) > 1:
        dtype = np.min_scalar_type(len(lines) * bins)
        lines = lines + np.arange(0, len(lines) * bins, bins, dtype=dtype)[:, None]
    return np.bincount(lines.reshape(-1), minlength=len(lines) * bins).reshape(-1, bins)


def chosen_counts(encoded: Encoded, pairs: Pairs, workers: Workers) -> Array:
    pieces = pairs.pieces(max(1, TILE_VALUES // encoded.cells.shape[2]))
    counts = np.concatenate([joint_counts(encoded.cells, some, CELLS, workers) for some in pieces])
    padding = encoded.cells.shape[2] - encoded.shape.rows[pairs.candidates]
    counts[:, MISSING_CELL, MISSING_CELL] -= padding
    return counts


def joint_counts(codes: Array, pairs: Pairs, size: int, workers: Workers) -> Array:
    """Count [pair, first's code, second's code], from codes under `size`."""
    counts = np.zeros((len(pairs.firsts), size, size), np.int64)
    add = workers.choose(_add_joint, len(counts) * codes.shape[2])
    for tile in slices(codes.shape[2], ceil_div(TILE_VALUES, len(counts))):
        add(
            codes[pairs.candidates, pairs.firsts, tile],
            codes[pairs.candidates, pairs.seconds, tile],
            counts,
        )
    return counts


def _add_joint_plainly(firsts: Array, seconds: Array, counts: Array) -> None:
    size = counts.shape[1]
    counts += histograms(firsts * np.uint16(size) + seconds, size**2).reshape(counts.shape)


@compiled(_add_joint_plainly, nanoseconds=3)
def _add_joint(firsts: Array, seconds: Array, counts: Array) -> None:
    for pair in range(len(counts)):
        for row in range(firsts.shape[1]):
            counts[pair, firsts[pair, row], seconds[pair, row]] += 1
