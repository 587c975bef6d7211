"""Launches the kernel in kernels/codes.cu."""

from dataclasses import dataclass

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.levels import MISSING_CELL, MISSING_LEVEL, codings
from samedist.core.arrays import Array, DeviceArray, ceil_div
from samedist.core.device import Device
from samedist.count.cuda.launch import WARP, Launcher, typed
from samedist.count.cuda.transfer import batch_segments
from samedist.count.encoded import BatchShape, Encoded

COLUMNS_A_THREAD = 8
COLUMN_CODING = np.dtype("i8, u4, u2, u1, u1")  # the kernel's ColumnCoding


@dataclass(frozen=True)
class CudaEncoder:
    """The CUDA side of `Encoder`."""

    gpu: Launcher

    def blank(self, shape: BatchShape) -> Encoded:
        """Allocate codes, with rows padded to full words of bit masks."""
        device = self.gpu.device
        candidates = len(shape.rows)
        pitch = WARP * ceil_div(int(shape.rows.max()), WARP)
        extent = (candidates, len(shape.salts), pitch)
        return Encoded(
            shape,
            device.upload(shape.rows),
            device.full(extent, MISSING_CELL, np.uint8),
            device.full(extent, MISSING_LEVEL, np.uint8),
            device.full(extent if shape.hashed_columns else (candidates, 1, 1), 0, np.uint64),
            device.full((candidates, pitch if shape.for_rows else 1), 0, np.uint64),
        )

    def staged(self, blocks: list[Block], panel: Panel) -> list[Block]:
        return [Block(batch_segments(self.gpu.device, blocks, panel).values, blocks[0].is_float32)]

    def encode(self, blocks: list[Block], panel: Panel, span: range, into: Encoded) -> None:
        device = self.gpu.device
        shape = into.shape
        candidates, columns, pitch = into.cells.shape
        segments = batch_segments(device, blocks, panel)
        total = candidates * ceil_div(len(span), COLUMNS_A_THREAD) * segments.rows
        self.gpu.per_thread(
            typed("code_values", segments.values),
            total,
            *(*segments.arguments, total),
            *panel.cached(("codings", device), lambda: _uploaded(device, panel, shape.salts)),
            *(span.start, columns, pitch, int(shape.for_rows), shape.hashed_columns),
            *(into.cells, into.levels, into.cell_hashes, into.hashes),
        )


def _uploaded(device: Device, panel: Panel, salts: Array) -> list[DeviceArray]:
    coded = codings(panel)
    cuts = _keys(coded.cuts)
    cuts[np.cumsum(coded.sizes)[:, None] - [2, 1]] = np.uint64(2**64 - 1)
    by_column = (
        coded.starts,
        coded.sizes - 2,
        coded.noisy_bits,
        coded.categorical,
        coded.expects_unknown,
    )
    arrays = (
        np.asarray(np.rec.fromarrays(by_column, dtype=COLUMN_CODING)).view(np.uint32),
        cuts,
        coded.cells.astype(np.uint16) << 8 | coded.levels,
        salts,
    )
    with device.lasting():
        return list(map(device.upload, arrays))


def _keys(values: Array) -> Array:
    """Return the keys that the kernels' `to_key` gives."""
    bits = (values + 0.0).view(np.uint64)
    return np.where(values < 0, ~bits, bits | np.uint64(1 << 63))
