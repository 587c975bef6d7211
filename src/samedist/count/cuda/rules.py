"""Launches the kernels in kernels/rules.cu."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array, DeviceArray, ceil_div
from samedist.core.device import Device
from samedist.count.cuda.device_columns import CudaColumns
from samedist.count.cuda.launch import WARP, Launcher, Segments, typed
from samedist.count.cuda.transfer import batch_values
from samedist.count.expressions import Expression, Op
from samedist.count.rules import Breaches, Program, Tables

CHECKS_A_WARP = 16
INSTRUCTION = np.dtype("u4, u4, i8")  # the kernel's Instruction


class _Compiled(NamedTuple):
    instructions: DeviceArray
    tables: DeviceArray
    starts: DeviceArray  # [check, 2], and then the ends
    count_starts: list[int]
    depth: int


@dataclass(frozen=True)
class CudaRuleOps:
    """The CUDA side of `RuleOps`."""

    gpu: Launcher

    def check(self, program: Program, tables: Tables) -> Breaches:
        device = self.gpu.device
        compiled, marks, counts = self._run(program, tables)
        candidates, checks, _ = marks.shape
        sums = device.empty((3, candidates, checks), np.uint32)
        total = candidates * checks
        self.gpu.per_thread("sum_cases", total, counts, compiled.starts, checks, total, sums)
        rows, commonest, commonest_rows = device.download(sums).astype(np.int64)
        return Breaches(rows, commonest, commonest_rows, marks)

    def unite(
        self, marks: DeviceArray, chosen: Array, united: DeviceArray | None
    ) -> tuple[DeviceArray, Array]:
        device = self.gpu.device
        candidates, checks, words = marks.shape
        if united is None:
            united = device.full((candidates, words), 0, np.uint32)
        gained = device.full((candidates,), 0, np.uint32)
        total = candidates * words
        flags = device.upload(chosen.astype(np.uint8))
        self.gpu.per_thread(
            "unite_marks", total, marks, flags, checks, words, total, united, gained
        )
        return united, device.download(gained).astype(np.int64)

    def tally(self, program: Program, table: Tables) -> list[tuple[Array, Array]]:
        compiled, _, counts = self._run(program, table)
        counts = self.gpu.device.download(counts)[0].astype(np.int64)
        by_case = (counts[start:end] for start, end in pairwise(compiled.count_starts))
        return [(np.flatnonzero(rows) + 1, rows[rows > 0]) for rows in by_case]

    def sample(self, parts: Iterable[Array | DeviceArray], rows: int, size: int) -> Array:
        gpu = self.gpu
        device = gpu.device
        hashes = device.full((rows,), 0, np.uint64)
        keys = device.empty((rows, 1), np.float64)
        for part in parts:
            part = device.upload(part) if isinstance(part, np.ndarray) else part
            kernel = typed("hash_rows_to_sample", part)
            gpu.per_thread(kernel, rows, part, len(part), rows, hashes, keys)
        ranks = (2 * np.arange(size) + 1) * rows // (2 * size)
        at_ranks = CudaColumns.sorted_from(gpu, keys).take(ranks[None])[0]
        wanted, places = np.unique(at_ranks, return_inverse=True)
        found = device.full(wanted.shape, rows, np.uint32)
        gpu.per_thread(
            "find_sampled_rows", rows, keys, rows, device.upload(wanted), len(wanted), found
        )
        return device.download(found).astype(np.int64)[places]

    def _run(self, program: Program, tables: Tables) -> tuple[_Compiled, DeviceArray, DeviceArray]:
        """Return the compiled program, the marks, and the counts [candidate, case of any check]."""
        device = self.gpu.device
        threads = self.gpu.tuning.threads
        compiled: _Compiled = program.cache.get(device, lambda: _compiled(device, program))
        flags = device.upload(np.array(tables.is_float32, np.uint8))
        segments = Segments(batch_values(device, tables.blocks), flags)
        candidates = len(tables.rows)
        checks = len(program.checks)
        words = ceil_div(segments.rows, WARP)
        marks = device.full((candidates, checks, words), 0, np.uint32)
        counts = device.full((candidates, compiled.count_starts[-1]), 0, np.uint32)
        warps = candidates * words * ceil_div(checks, CHECKS_A_WARP)
        device.launch(
            typed("check_rules", segments.values),
            *(ceil_div(warps * WARP, threads), threads, 8 * threads * compiled.depth),
            *(*segments.arguments, device.upload(tables.rows.astype(np.int64))),
            *(compiled.instructions, compiled.tables, compiled.starts),
            *(checks, words, warps, marks, counts),
        )
        return compiled, marks, counts


def _compiled(device: Device, program: Program) -> _Compiled:
    """Turn the checks into instructions for a stack machine, and upload those."""
    places = {column: place for place, column in enumerate(program.columns)}
    instructions: list[tuple[int, int, int]] = []
    tables = [np.zeros(1)]
    table_starts = dict[Expression, int]()
    size = 1

    def emit(expression: Expression) -> None:
        nonlocal size
        op = expression.op
        operands = expression.operands
        argument = 0
        if op is Op.CONSTANT:
            argument = int(np.float64(expression.number).view(np.int64))
        elif not operands:
            argument = places[int(expression.number)]
        elif op in (Op.STEP, Op.LOOKUP):
            if expression not in table_starts:
                tables.extend([expression.keys, expression.values])
                table_starts[expression] = size
                size += len(expression.keys) + len(expression.values)
            argument = table_starts[expression]
        for place, operand in enumerate(operands):
            emit(operand)
            if 0 < place < len(operands) - 1:
                instructions.append((op, 0, 0))
        instructions.append((op, len(expression.keys), argument))

    starts = [(0, 0)]
    for check in program.checks:
        emit(check.case)
        starts.append((len(instructions), starts[-1][1] + check.cases))
    with device.lasting():
        return _Compiled(
            device.upload(np.array(instructions, INSTRUCTION).view(np.uint32)),
            device.upload(np.concatenate(tables, dtype=np.float64)),
            device.upload(np.array(starts, np.uint32)),
            [count for _, count in starts],
            max(check.case.depth for check in program.checks),
        )
