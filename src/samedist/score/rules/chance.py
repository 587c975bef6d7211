"""Whether a candidate breaks a rule more often than fresh real rows would."""

import numpy as np

from samedist.core.arrays import Array
from samedist.core.likelihood import g_of_table


def p_values(broken: Array, rows: Array, expected: Array, original_rows: int) -> Array:
    """Test [candidate, rule] rows against the original's `expected`, by a one-sided G test.

    A rule was chosen because few rows broke it, so the original is taken to have had more.
    """
    usual = expected + 1 + np.minimum(expected, 3 * np.sqrt(expected))
    # Yates's half rows keep the test from accusing a handful.
    candidates, rules = np.nonzero((broken - 0.5) * original_rows > (usual + 0.5) * rows[:, None])
    k, c = broken[candidates, rules] - 0.5, usual[rules] + 0.5
    g = g_of_table(k, rows[candidates] - k, c, original_rows - c)
    p = np.ones(broken.shape)
    # Mills's bound on the normal tail at sqrt(g).
    p[candidates, rules] = np.exp(-g / 2) / np.sqrt(np.maximum(2 * np.pi * g, 1))
    return p
