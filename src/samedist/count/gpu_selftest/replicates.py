"""Self-tests of the kernels behind `Resampler`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.count.base import REPLICATE_GROUP, Backend, Draw, Frame
from samedist.count.gpu_selftest.base import (
    LABELS,
    Outputs,
    SelfTest,
    block_of,
    panel_of,
    tables,
)

REPLICATES = range(REPLICATE_GROUP, 2 * REPLICATE_GROUP)
KEY = (0x9E3779B97F4A7C15, 0x0123456789ABCDEF)


def cases() -> Iterator[SelfTest]:
    original = tables(3, 1, 90)[0]
    candidate = tables(4, 1, 301)
    # A draw larger than its table takes wide weights.
    for dtype, size in (("float64", 90), ("float32", 200)):
        work = partial(_resample, original, candidate.astype(dtype), size)
        yield SelfTest(f"replicates, {dtype}", work)


def _resample(original: Array, candidate: Array, size: int, backend: Backend) -> Outputs:
    resampler = backend.resampler
    panel = panel_of(original)
    first, second = (resampler.arrange(b, panel) for b in (panel.block(), block_of(candidate)))
    n = first.rows
    m = second.rows
    labels = np.union1d(original[:, LABELS], backend.to_host(second.ascending[[LABELS]]))
    edges = [*(panel.grids[j].edges for j in range(LABELS)), labels[~np.isnan(labels)]]
    frame = Frame.of(edges, panel.pair_depths(m)).on(backend)

    observed = (resampler.tally(first, frame), resampler.tally(second, frame))
    resampled = (
        resampler.tally(first, frame, resampler.weights(Draw(KEY, n, size, True), REPLICATES)),
        resampler.tally(
            second,
            frame,
            resampler.weights(Draw(KEY, 43, 43, True, Units.of(np.arange(m) % 43)), REPLICATES),
        ),
    )
    dealt = resampler.weights(Draw(KEY, n + m, m, False), REPLICATES)
    permuted = resampler.tally_both(resampler.pool(first, second), frame, dealt)
    return {
        f"{kind} {name}": values
        for kind, pair in (("resampled", resampled), ("permuted", permuted))
        for name, values in resampler.contrast(pair, frame, observed)._asdict().items()
    }
