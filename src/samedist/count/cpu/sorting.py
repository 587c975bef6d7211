"""Sorts segments. Labels and most counts are small whole numbers, which need only be counted."""

import numpy as np

from samedist.core.arrays import Array
from samedist.core.compiled import Workers, compiled

# So few values sort as fast as they are counted.
FEWEST_COUNTED = 512


def sort_lines(lines: Array, chosen: Array, workers: Workers) -> None:
    """Sort some lines of an array [line, row] in place."""
    if lines.shape[1] >= FEWEST_COUNTED:
        firsts = lines[chosen, :4]
        seem_whole = ~(np.abs(firsts - np.rint(firsts.clip(-1e15, 1e15))) > 0).any(axis=1)
        if steps := int(seem_whole.sum()) * lines.shape[1]:
            left = workers.choose(_sort_by_counting, steps)(lines, chosen[seem_whole])
            chosen = np.append(chosen[~seem_whole], left)
    for part in [lines] if len(chosen) == len(lines) else (lines[i] for i in chosen):
        part.sort()


@compiled(lambda lines, chosen: chosen, nanoseconds=3)
def _sort_by_counting(lines: Array, chosen: Array) -> Array:
    """Sort the lines that hold whole numbers from 0 to under their length. Return the others."""
    rows = lines.shape[1]
    counts = np.zeros(rows, np.int32)
    is_left = np.zeros(len(chosen), np.bool_)
    for i, line in enumerate(chosen):
        values = lines[line]
        highest = 0
        for value in values:
            if 0 <= value < rows and value == int(value):
                counts[int(value)] += 1
                highest = max(highest, int(value))
            elif not np.isnan(value):
                is_left[i] = True
                break
        if not is_left[i]:
            end = 0
            for number in range(highest + 1):
                values[end : end + counts[number]] = number
                end += counts[number]
            values[end:] = np.nan
        counts[: highest + 1] = 0
    return chosen[is_left]
