"""A batch's measures in one buffer: only those needed, each as narrow as is exact."""

import numpy as np

from samedist.code.grids.blocks import Panel
from samedist.core.arrays import Array, DeviceArray, ceil_div
from samedist.core.device import Device
from samedist.core.noise import greatest_equal, least_equal
from samedist.count.cuda.source import BUFFER_ROWS, EXTREMES
from samedist.results.column_metrics import MEASURES, reported
from samedist.results.metrics import Bound

_BEYOND_CANDIDATE = ("below_candidate", "above_candidate")


class MeasureBuffer:
    """Where kernels write measures. Without `has_original`, the host counts beyond the extremes."""

    def __init__(
        self,
        device: Device,
        panel: Panel,
        metrics: tuple[str, ...],
        shape: tuple[int, int],
        rows: int,
        has_original: bool,
    ) -> None:
        self._device = device
        self._panel = panel
        self._shape = shape
        names = _needed(panel, metrics)
        if not has_original and names >= set(_BEYOND_CANDIDATE):
            names = (names - set(_BEYOND_CANDIDATE)) | set(EXTREMES)
        original_rows = int(panel.grids.counts.max())
        types = {name: _narrowest(name, original_rows, rows) for name in sorted(names)}

        self._rows: dict[str, tuple[int, np.dtype]] = {}
        places = np.zeros((len(BUFFER_ROWS), 2), np.int64)
        size = 0
        # The widest come first, so that every row is aligned.
        for name, dtype in sorted(types.items(), key=lambda item: -item[1].itemsize):
            self._rows[name] = size, dtype
            places[BUFFER_ROWS.index(name)] = size, dtype.itemsize
            size += shape[0] * shape[1] * dtype.itemsize
        self._words = device.full((ceil_div(size, 8),), 0, np.float64)
        self.arguments: tuple[DeviceArray, ...] = (self._words, device.upload(places))

    def reals(self, name: str) -> DeviceArray:
        """Return the row of a floating-point measure, for a kernel to fill."""
        first = self._rows[name][0] // 8
        return self._words[first : first + self._shape[0] * self._shape[1]]

    def download(self) -> dict[str, Array]:
        """Return arrays [candidate, column]. A measure that is not needed is a read-only 0."""
        buffer = self._device.download(self._words)
        found: dict[str, Array] = {
            name: np.ndarray(self._shape, dtype, buffer, start)
            for name, (start, dtype) in self._rows.items()
        }
        if EXTREMES[0] in found:
            beyond = _beyond_candidate(self._panel, *(found[name] for name in EXTREMES))
            found.update(zip(_BEYOND_CANDIDATE, beyond, strict=True))
        zeros = np.broadcast_to(0, self._shape)
        return {name: found.get(name, zeros) for name in MEASURES}


def _needed(panel: Panel, metrics: tuple[str, ...]) -> set[str]:
    are_labels = panel.grids.categorical
    kinds = {"categorical" if flag else "numeric" for flag in (are_labels.any(), are_labels.all())}
    return {
        measure.name
        for metric in reported(metrics)
        for measure in metric.measures
        if kinds.intersection(metric.kinds, measure.kinds)
    }


def _narrowest(name: str, original_rows: int, rows: int) -> np.dtype:
    bound = Bound.REAL if name in EXTREMES else MEASURES[name].bound
    if bound is Bound.REAL:
        return np.dtype(np.float64)
    if bound is Bound.TWICE_NM:
        # Never under four bytes, the least that `atomicMax` takes.
        return np.dtype(np.uint32 if 2 * original_rows * rows < 1 << 32 else np.int64)
    return np.min_scalar_type(original_rows if bound is Bound.N else rows)


def _beyond_candidate(panel: Panel, least: Array, greatest: Array) -> tuple[Array, Array]:
    columns = panel.grids.columns
    below = columns.count(least_equal(least).T, strictly=True)
    above = columns.counts - columns.count(greatest_equal(greatest).T).T
    return below.T * ~panel.grids.categorical, above * ~panel.grids.categorical
