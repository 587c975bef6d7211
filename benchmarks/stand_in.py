"""A stand-in device whose launches do nothing, to time the host's share of a run on a GPU.

The host acts on what it downloads, so that must be plausible. An untimed rehearsal fills those few
arrays from NumPy and keeps them. Timed runs then only copy them, as a download would.
"""

from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import numpy as np

from devtools.emulator.array import EmulatedArray
from samedist.code.grids.bins import bins_of, plan_of
from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.grids import grids_of
from samedist.code.grids.sorted_columns import HostColumns
from samedist.core.arrays import widened
from samedist.count import trust
from samedist.count.cpu.backend import CpuBackend
from samedist.count.cuda import probe
from samedist.count.cuda.source import BUFFER_ROWS
from samedist.results import column_metrics


class IdleArray(EmulatedArray):
    """Copies on a device cost the host nothing, so they are made only in a rehearsal."""

    is_rehearsed = False

    def __getitem__(self, index):
        index = getattr(index, "memory", index)
        if isinstance(index, np.ndarray) and not self.is_rehearsed:
            return IdleArray(np.zeros((len(index), *self.shape[1:]), self.dtype))
        return IdleArray(self.memory[index])

    def __setitem__(self, index, value):
        if self.is_rehearsed:
            super().__setitem__(index, value)

    def astype(self, dtype, order="K", copy=True):
        return self if dtype == self.dtype else IdleArray(np.zeros(self.shape, dtype))

    def reshape(self, *shape):
        return IdleArray(self.memory.reshape(*shape))

    def transpose(self, *axes):
        return IdleArray(self.memory.transpose(*axes))


class StandInDevice:
    identity, number = "stand-in", 0

    def __init__(self, original, candidates):
        """`candidates` is a few of those that the run will have, as [candidate, row, column]."""
        self._original, columns = original, original.shape[1]
        self._sorted = HostColumns.of_sorted(np.sort(np.ascontiguousarray(original.T)))
        panel = Panel(grids_of(self._sorted, "auto", 5))
        blocks, metrics = (
            [Block(candidates, (False,) * columns)],
            column_metrics.COMPUTED,
        )
        self._measures = CpuBackend(1).measure(blocks, panel, metrics, False).by_name
        self._kept, self._replayed = [], None
        self.launches = self.uploaded = self.downloaded = 0

    @contextmanager
    def installed(self):
        status, real = probe.GpuStatus(True, self), (probe.gpu_status, trust.problem_with)
        probe.gpu_status, trust.problem_with = lambda: status, lambda _: None
        try:
            yield
        finally:
            probe.gpu_status, trust.problem_with = real

    def replaying(self, function):
        """Rehearses it, and returns it ready to be timed."""

        def replay():
            self._replayed = iter(self._kept)
            self.launches = self.uploaded = self.downloaded = 0
            function()

        self._kept = []
        self._replayed = None
        with patch.object(IdleArray, "is_rehearsed", True):
            function()
        return replay

    def empty(self, shape, dtype):
        return IdleArray(np.zeros(shape, dtype))

    def full(self, shape, value, dtype):
        return self.empty(shape, dtype)

    def upload(self, array):
        self.uploaded += array.nbytes
        return IdleArray(np.array(array, order="C"))

    def download(self, array):
        self.downloaded += array.memory.nbytes
        if self._replayed is None:
            self._kept.append(array.memory.copy())
        return (self._kept[-1] if self._replayed is None else next(self._replayed)).copy()

    def adopt(self, array):
        return array

    def stream(self):
        return nullcontext()

    lasting = stream

    def synchronize(self):
        pass

    release = synchronize

    def free_bytes(self):
        return 80 << 30

    def launch(self, kernel, blocks, threads, shared, *arguments):
        self.launches += 1
        if self._replayed is None and (
            answer := getattr(self, f"_{kernel.partition('<')[0]}", None)
        ):
            answer(*(getattr(argument, "memory", argument) for argument in arguments))

    def _repeated(self, columns):
        """A wider original repeats the columns that were given."""
        return self._sorted.only(np.arange(columns) % len(self._sorted.counts))

    def _take_sorted(self, _, rows, ranks, each, total, out):
        is_of_original = len(ranks) % len(self._sorted.counts) == 0
        out[...] = (
            self._repeated(len(out)).take(ranks) if is_of_original else ranks
        )  # else of hashes

    def _count_sorted(self, _, rows, bounds, each, total, strictly, out):
        is_of_original = len(bounds) % len(self._sorted.counts) == 0
        out[...] = self._repeated(len(out)).count(bounds, strictly) if is_of_original else rows

    def _power_sums(self, _, rows, terms, parts, total, out):
        out[:, 0] = self._repeated(len(out)).power_sums(terms[:, :2].astype(int), *terms[:, 2:].T)

    def _cut_bins(self, _, rows, terms, columns, width, edges, cumulative, sizes):
        repeated = self._repeated(columns)
        bins, sizes[...] = bins_of(repeated, plan_of(repeated, "auto", 5))
        edges[...], cumulative[...] = widened(bins.edges, width), widened(bins.cumulative, width)

    def _cut_tails(self, _, rows, numbers, columns, shares, share_count, bounds, counts):
        tails = Panel(grids_of(self._repeated(columns), "auto", 5)).tails
        bounds[...] = tails.bounds
        counts[:, :-1] = tails.counts

    def _measure_bins(self, _, segments, *arguments):
        words, places = arguments[-2:]
        for name, (start, size) in zip(BUFFER_ROWS, places.tolist(), strict=True):
            if size and name in self._measures:
                dtype = f"{'u' if column_metrics.MEASURES[name].is_integer else 'f'}{size}"
                np.ndarray(segments, dtype, words, start)[:] = np.resize(
                    self._measures[name], segments
                )

    def _code_values(self, *arguments):
        """The host sorts the original's hashes, which would be too easy if all were 0."""
        random, (levels, *hashes) = np.random.default_rng(0), arguments[-3:]
        levels[...] = random.integers(0, 64, levels.shape)
        for array in hashes:
            array[...] = random.integers(0, 2**64, array.shape, np.uint64)

    def _count_each_level(self, levels, *arguments):
        arguments[-1][...] = levels.shape[2] // 64

    def _find_sampled_rows(self, *arguments):
        arguments[-1][...] = range(len(arguments[-1]))

    def _worst_partners(self, *arguments):
        """As if every column's distance were its relation, which is the most work."""
        relations, partners = arguments[-1]
        relations[...], partners[...] = 0.5, (np.arange(partners.shape[1]) + 1) % partners.shape[1]

    def _count_cells(self, *arguments):
        arguments[-1][...] = 100

    def _contrast(self, *arguments):
        arguments[-1][...] = np.random.default_rng(0).random(arguments[-1].shape)
