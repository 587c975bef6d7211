"""Launches the kernels in kernels/attacks.cu."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.core.arrays import Array, DeviceArray, ceil_div, offsets_of
from samedist.count.attacks import Fitting, Secrets
from samedist.count.cuda.launch import WARP, Launcher, typed
from samedist.count.cuda.rows import search
from samedist.count.cuda.transfer import batch_segments
from samedist.count.encoded import FAR

FIT_BYTES = 16  # of the kernel's Fit


@dataclass(frozen=True)
class CudaAttackOps:
    """The CUDA side of `AttackOps`. Every launch serves all targets and all columns."""

    gpu: Launcher

    def guess(
        self, queries: Any, levels: Any, gaps: Any, secrets: Secrets, least_gaps: Array
    ) -> Array:
        device = self.gpu.device
        _, columns, total = queries.shape
        rows = levels.shape[2]
        chosen, slack = (device.upload(part.astype(np.int64)) for part in secrets)
        best = device.full((len(chosen), total), FAR << 32, np.uint64)
        least = device.upload(least_gaps.astype(np.uint32))
        is_right = device.empty(best.shape, np.uint8)
        searched = (total, levels, columns, rows, chosen, len(chosen), least, best)
        search(self.gpu, "search_without", queries, gaps, rows, 0, searched)
        arguments = (best, queries, total, levels, rows, chosen, slack, len(chosen) * total)
        self.gpu.per_thread("mark_guesses", len(chosen) * total, *arguments, is_right)
        return device.download(is_right).view(bool)

    def fit(self, queries: Any, orders: Array, levels: Any, people: DeviceArray) -> Fitting:
        device = self.gpu.device
        total = queries.shape[2]
        found = device.empty((3, total), np.int64)
        blocks = len(orders) * ceil_div(total, len(orders) * WARP)
        threads = 4 * self.gpu.tuning.threads  # as there are few blocks
        device.launch(
            "fit_conditions",
            *(blocks, threads, threads * FIT_BYTES),
            *(queries, total, device.upload(orders), *orders.shape),
            *(levels, levels.shape[2], people, found),
        )
        return Fitting(*device.download(found))

    def find(self, block: Block, panel: Panel, known: list[Array]) -> Array:
        device = self.gpu.device
        offsets = offsets_of(known)
        segments = batch_segments(device, [block], panel)
        # One more value, as a kernel takes no empty array.
        values = np.concatenate([*known, [0]], dtype=np.float64)
        is_held = device.full(values.shape, 0, np.uint32)
        self.gpu.per_thread(
            typed("find_values", segments.values),
            segments.columns * segments.rows,
            *(*segments.arguments, device.upload(values), device.upload(offsets)),
            *(int(segments.row_major), is_held),
        )
        return device.download(is_held)[:-1] > 0
