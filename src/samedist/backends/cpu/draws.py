"""Random row weights: the twin of kernels/draws.cu, which says how the stream is laid out."""

import numpy as np

from samedist.backends.base import NUMBERS_PER_BLOCK, REPLICATE_GROUP, Draw
from samedist.backends.cpu.scratch import aligned
from samedist.core.arrays import Array, as_slice, ceil_div, slices, spans
from samedist.core.compiled import Workers, compiled, in_loops

DRAWS_AT_ONCE = 1 << 16
TILE_ROWS = 2048


def weights(draw: Draw, replicates: range, workers: Workers) -> Array:
    numbers = draw.size if draw.replace else draw.rows
    blocks = ceil_div(numbers, NUMBERS_PER_BLOCK)
    stream = np.random.Philox(key=np.array(draw.key, np.uint64), counter=replicates.start * blocks)
    by_replicate = np.empty((len(replicates), draw.rows), draw.weight_type)
    for group in spans(range(len(replicates)), max(1, DRAWS_AT_ONCE // max(numbers, draw.rows))):
        words = stream.random_raw((len(group), 4 * blocks))
        if draw.replace:
            workers.choose(_count_draws, words.size * 2)(
                words, draw.size, by_replicate[as_slice(group)]
            )
        else:
            by_replicate[as_slice(group)] = _smallest(words, draw)

    # Rows are gathered at random, and one that straddled two cache lines would cost both.
    memory = aligned((draw.rows + 1) * len(replicates) * by_replicate.itemsize)
    out = memory.view(draw.weight_type).reshape(draw.rows + 1, -1)
    out[-1] = 0
    for tile in slices(draw.rows, TILE_ROWS):
        out[tile] = by_replicate[:, tile].T
    if not draw.entities:
        return out
    sources = draw.sources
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
    rows, drawn = out.shape[1], np.empty(size, np.uint32)
    firsts, seconds = drawn[: (size + 1) // 2], drawn[(size + 1) // 2 :]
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


def _smallest(words: Array, draw: Draw) -> Array:
    tickets = words.astype("<u8", copy=False).view("<u4")[:, : draw.rows]
    ordered = np.partition(tickets, draw.size - 1, axis=1)
    cutoffs = ordered[:, draw.size - 1, None]
    chosen = tickets <= cutoffs
    # Among rows that tie at the cutoff, the earlier ones win.
    surplus = (ordered[:, draw.size :] == cutoffs).any(axis=1)
    for replicate in np.flatnonzero(surplus):
        tied = np.flatnonzero(tickets[replicate] == cutoffs[replicate])
        chosen[replicate, tied[draw.size - chosen[replicate].sum() :]] = False
    return chosen
