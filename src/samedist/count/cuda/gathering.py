"""Launches the kernel in kernels/gathering.cu."""

import math

import numpy as np

from samedist.code.grids.blocks import Block
from samedist.code.grids.gathering import Gathering
from samedist.count.cuda.launch import Launcher, typed, unrounded_segments
from samedist.count.cuda.transfer import batch_values


def gathered(gpu: Launcher, block: Block, gathering: Gathering) -> Block:
    device = gpu.device
    rows = gathering.rows
    values = batch_values(device, [block])
    unrounded = unrounded_segments(device, values)
    shape = (block.candidates, len(gathering.columns), rows.height)
    lines = device.empty(shape, np.float64)
    sources = np.stack(np.broadcast_arrays(rows.starts, rows.sizes, gathering.columns), axis=2)
    # A kernel takes no null pointer.
    order = np.zeros(1) if rows.order is None else rows.order
    gpu.per_thread(
        typed("gather_rows", values),
        math.prod(shape),
        *unrounded.arguments,
        device.upload(order.astype(np.int64, copy=False)),
        int(rows.order is not None),
        device.upload(sources.astype(np.int64, copy=False)),
        device.upload(gathering.origins),
        *shape,
        lines,
    )
    return Block(lines.transpose(0, 2, 1), gathering.spread(block.is_float32))
