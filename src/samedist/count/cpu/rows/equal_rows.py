"""Finds equal rows by their hashes: the twin of kernels/equal_rows.cu."""

import numpy as np

from samedist.core.arrays import Array, slices
from samedist.core.compiled import Workers, compiled
from samedist.core.hashing import are_flagged, flags_of
from samedist.count.encoded import (
    MOST_IN_CANDIDATE,
    MOST_IN_ORIGINAL,
    RARE,
    SPARE_BITS,
    DistinctRows,
    Encoded,
)

HASHES_AT_ONCE = 1 << 18
FLAGS_A_ROW = 8
MOST_FLAG_BITS = 23


def _hashes(encoded: Encoded, candidates: int | slice, rows: slice, left_out: int) -> Array:
    hashes = encoded.hashes[candidates, rows]
    return hashes if left_out < 0 else hashes - encoded.cell_hashes[candidates, left_out, rows]


def matches(
    encoded: Encoded, known: DistinctRows, comparison: int, listing: bool, workers: Workers
) -> tuple[Array, Array]:
    """Count each candidate's rows that equal a rare row, and find their places if `listing`."""
    sizes = encoded.shape.rows
    pitch = encoded.hashes.shape[1]
    left_out, real, times = _of(known, comparison)
    flags = flags_of(real, min((FLAGS_A_ROW * len(real)).bit_length(), MOST_FLAG_BITS))
    counts = np.zeros(len(sizes), np.int64)
    listed = np.full((len(sizes), pitch * listing), -1)
    find = workers.choose(_find, len(sizes) * pitch)
    for some in slices(len(sizes), max(1, HASHES_AT_ONCE // pitch)):
        for tile in slices(pitch, HASHES_AT_ONCE):
            hashes = np.ascontiguousarray(_hashes(encoded, some, tile, left_out))
            places = np.full(hashes.shape, -1, np.int32)
            find(hashes, sizes[some] - tile.start, real, times, flags, places, counts[some])
            if listing:
                listed[some, tile] = places
    return counts, listed


def _find_plainly(
    hashes: Array, sizes: Array, real: Array, times: Array, flags: Array, out: Array, counts: Array
) -> None:
    asked = np.flatnonzero(are_flagged(hashes, flags))
    places = real[:-1].searchsorted(hashes.take(asked))
    candidates, rows = np.divmod(asked, hashes.shape[1])
    is_match = (real[places] == hashes.take(asked)) & (times[places] <= RARE)
    is_match &= rows < sizes[candidates]
    out.put(asked[is_match], places[is_match])
    counts += np.bincount(candidates[is_match], minlength=len(counts))


@compiled(_find_plainly, nanoseconds=10)
def _find(
    hashes: Array, sizes: Array, real: Array, times: Array, flags: Array, out: Array, counts: Array
) -> None:
    """Write the place of each hash that is a rare real row's, and count those."""
    shift = np.uint64(64 - np.log2(len(flags)))
    last = len(real) - 1
    asked = np.empty(hashes.shape[1], np.uint32)
    for i in range(len(hashes)):
        end = np.uint64(0)
        for row in range(min(sizes[i], hashes.shape[1])):
            asked[end] = row
            end += np.uint64(flags[hashes[i, row] >> shift])
        for row in asked[:end]:
            # Hashes are uniform, so each tells how far it is from another.
            wanted = hashes[i, row]
            place = 0
            for _ in range(3):
                place += int((np.float64(wanted) - np.float64(real[place])) * (last / 2.0**64))
                place = min(max(place, 0), last)
            while place < last and real[place] < wanted:
                place += 1
            while place and real[place] > wanted:
                place -= 1
            if real[place] == wanted and times[place] <= RARE:
                out[i, row] = place
                counts[i] += 1


def multiplicities(encoded: Encoded, known: DistinctRows, comparison: int, candidate: int) -> Array:
    left_out, real, times = _of(known, comparison)
    spare = np.uint64(SPARE_BITS)
    rows = slice(0, int(encoded.shape.rows[candidate]))
    keys, here = np.unique(_hashes(encoded, candidate, rows, left_out) >> spare, return_counts=True)
    places = real[:-1].searchsorted(keys << spare)
    there = np.where(real[places] >> spare == keys, times[places], 0)
    shape = (MOST_IN_ORIGINAL + 1, MOST_IN_CANDIDATE + 1)
    cells = np.ravel_multi_index((there, here), shape, mode="clip")
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def _of(known: DistinctRows, comparison: int) -> tuple[int, Array, Array]:
    rows = slice(*known.starts[comparison : comparison + 2])
    return known.left_out[comparison], known.hashes[rows], known.counts[rows]
