"""Random row weights: the twin of kernels/draws.cu, which says how the stream is laid out."""

import numpy as np

from samedist.core.arrays import Array, as_slice, ceil_div, slices, spans
from samedist.core.compiled import Workers, compiled, in_loops
from samedist.count.base import NUMBERS_PER_BLOCK, REPLICATE_GROUP, Draw
from samedist.count.cpu.scratch import aligned

DRAWS_AT_ONCE = 1 << 16
TILE_ROWS = 2048


def weights(draw: Draw, replicates: range, workers: Workers) -> Array:
    numbers = draw.size if draw.replace else draw.rows
    blocks = ceil_div(numbers, NUMBERS_PER_BLOCK)
    stream = np.random.Philox(key=np.array(draw.key, np.uint64), counter=replicates.start * blocks)
    by_replicate = np.empty((len(replicates), draw.rows), draw.weight_type)
    loop = _count_draws if draw.replace else _choose_smallest
    draw_from = workers.choose(loop, len(replicates) * numbers)
    for group in spans(range(len(replicates)), max(1, DRAWS_AT_ONCE // max(numbers, draw.rows))):
        words = stream.random_raw((len(group), 4 * blocks))
        draw_from(words, draw.size, by_replicate[as_slice(group)])

    # Rows are gathered at random, and one that straddled two cache lines would cost both.
    memory = aligned((draw.rows + 1) * len(replicates) * by_replicate.itemsize)
    out = memory.view(draw.weight_type).reshape(draw.rows + 1, -1)
    out[-1] = 0
    for tile in slices(draw.rows, TILE_ROWS):
        out[tile] = by_replicate[:, tile].T
    if (sources := draw.sources) is None:
        return out
    by_row = aligned(len(sources) * out[0].nbytes).view(out.dtype).reshape(len(sources), -1)
    return out.take(sources, axis=0, out=by_row, mode="clip")


def ones(rows: int) -> Array:
    out = np.ones((rows + 1, REPLICATE_GROUP), np.uint8)
    out[-1] = 0
    return out


def _count_draws_plainly(words: Array, size: int, out: Array) -> None:
    rows = out.shape[1]
    fractions = np.hstack([words[:, : (size + 1) // 2], words[:, : size // 2] * np.uint64(rows)])
    drawn = ((fractions >> np.uint64(11)).view(np.int64) * (rows * 2.0**-53)).astype(np.int64)
    drawn += np.arange(len(words))[:, None] * rows
    out[...] = np.bincount(drawn.reshape(-1), minlength=out.size).reshape(out.shape)


@compiled(_count_draws_plainly, nanoseconds=3)
def _count_draws(words: Array, size: int, out: Array) -> None:
    """Count how often each row is drawn, with replacement."""
    rows = out.shape[1]
    drawn = np.empty(size, np.uint32)
    firsts = drawn[: (size + 1) // 2]
    seconds = drawn[(size + 1) // 2 :]
    for i in range(len(words)):
        for k in range(len(firsts)):
            firsts[k] = _row(words[i, k], rows)
        for k in range(len(seconds)):
            seconds[k] = _row(words[i, k] * np.uint64(rows), rows)
        out[i] = 0
        for row in drawn:
            out[i, row] += 1


@in_loops
def _row(fraction: np.uint64, rows: int) -> np.uint32:
    return np.uint32(np.int64(fraction >> np.uint64(11)) * (rows * 2.0**-53))


def _choose_smallest_plainly(words: Array, size: int, out: Array) -> None:
    tickets = words.view(np.uint32)[:, : out.shape[1]]
    cutoffs = np.partition(tickets, size - 1, axis=1)[:, size - 1, None]
    out[...] = tickets <= cutoffs
    for i in np.flatnonzero(np.count_nonzero(out, axis=1) > size):
        out[i, np.flatnonzero(tickets[i] == cutoffs[i])[size - np.count_nonzero(out[i]) :]] = 0


@compiled(_choose_smallest_plainly, nanoseconds=3)
def _choose_smallest(words: Array, size: int, out: Array) -> None:
    """Choose the rows with the smallest tickets. Among rows that tie, the earlier ones win."""
    shift = np.uint32(32 - int(np.log2(out.shape[1])) * 2 // 3)
    counts = np.empty(1 << (32 - shift), np.int32)
    for i in range(len(words)):
        tickets = words[i].view(np.uint32)[: out.shape[1]]
        counts[:] = 0
        for ticket in tickets:
            counts[np.uint64(ticket) >> shift] += 1
        top = 0
        left = size
        while left > counts[top]:
            left -= counts[top]
            top += 1
        # Only the few rows whose tickets have the cutoff's top bits are left to compare.
        for row in range(len(tickets)):
            out[i, row] = tickets[row] >> shift < top
        tied = np.empty(counts[top], np.int64)
        count = 0
        for row in range(len(tickets)):
            if tickets[row] >> shift == top:
                tied[count] = np.int64(tickets[row]) << 31 | row
                count = count + 1
        for key in tied:
            smaller = 0
            for other in tied:
                smaller += other < key
            out[i, key & ((1 << 31) - 1)] = smaller < left
