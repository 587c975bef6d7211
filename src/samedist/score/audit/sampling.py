"""Chooses and groups rows by their hashes, so that their order changes nothing."""

import numpy as np

from samedist.core.arrays import Array

# A row that stands more often is a common one, and no repeat of one person's.
MOST_REPEATS = 10


def in_order(hashes: Array, people: Array) -> tuple[Array, Array]:
    """Order rows by their people's contents and their own. Return them, and each one's person.

    The people are numbered anew from 0, so nothing depends on the order that the rows had.
    """
    sums = np.zeros(people.max() + 1, np.uint64)
    np.add.at(sums, people, hashes)
    rows = np.lexsort((hashes, people, sums[people]))
    return rows, np.cumsum(np.diff(people[rows], prepend=people[rows[0]]) != 0)


def evenly(total: int, most: int | None) -> Array:
    """Choose at most so many evenly spaced places."""
    size = min(total, most or total)
    return (2 * np.arange(size) + 1) * total // (2 * size)


def repeats(hashes: Array) -> Array:
    """Number the rows, with one number for the repeats of a rare row."""
    _, distinct, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    is_rare = counts[distinct] <= MOST_REPEATS
    return np.where(is_rare, distinct, len(counts) + np.arange(len(hashes)))
