"""The backend that NumPy and compiled loops run, on threads."""

from contextlib import nullcontext

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.gathering import Gathering
from samedist.core.arrays import Array, on_gpu
from samedist.core.compiled import Workers
from samedist.core.concurrency import run_all
from samedist.core.memory import Budget
from samedist.count.cpu.by_unit import CpuUnitOps
from samedist.count.cpu.columns import ColumnTasks
from samedist.count.cpu.encoding.encoder import CpuEncoder
from samedist.count.cpu.gathering import gathered
from samedist.count.cpu.pairs.ops import CpuPairOps
from samedist.count.cpu.resampler import CpuResampler
from samedist.count.cpu.rows.attacks import CpuAttackOps
from samedist.count.cpu.rows.ops import CpuRowOps
from samedist.count.cpu.rules import CpuRuleOps
from samedist.count.cpu.scratch import Scratch
from samedist.count.measures import Measures

# A chunk's weights are gathered at random, so they should stay in the last-level cache.
CHUNK_BYTES = 1 << 22
FEWEST_REPLICATES = 32
MOST_REPLICATES = 512
PLAIN_SECONDS_A_VALUE = 100e-9


class CpuBackend:
    name = cuda_device = "cpu"
    place: object = "host"
    concurrent_batches = 1
    gaps_a_step = 1 << 34
    stream = lasting = nullcontext

    def __init__(self, threads: int, may_compile: bool = True) -> None:
        self.concurrent_chunks = threads
        self._workers = workers = Workers(threads, may_compile)
        self.resampler = CpuResampler(workers)
        self.encoder = CpuEncoder(workers)
        self.pairs = CpuPairOps(workers)
        self.rows = CpuRowOps(workers)
        self.attacks = CpuAttackOps(workers)
        self.rules = CpuRuleOps(threads)
        self._scratch = Scratch()

    @property
    def units(self) -> CpuUnitOps:
        return CpuUnitOps(self._workers, self._scratch)

    def budget(self, limit: int | None) -> Budget:
        return Budget.on_host(limit)

    def close(self) -> None:
        self._scratch = Scratch()

    def to_host(self, array: Array) -> Array:
        assert not on_gpu(array)  # those are copied to the host before NumPy is given them
        return array

    def replicates_at_once(self, rows: int) -> int:
        return min(max(CHUNK_BYTES >> rows.bit_length(), FEWEST_REPLICATES), MOST_REPLICATES)

    def gather(self, block: Block, gathering: Gathering) -> Block:
        return gathered(block, gathering, self._workers)

    def measure(
        self, blocks: list[Block], panel: Panel, metrics: tuple[str, ...], with_curves: bool
    ) -> Measures:
        values = len(panel.grids) * sum(block.candidates * block.rows for block in blocks)
        self._workers.expect(values * PLAIN_SECONDS_A_VALUE)
        batch = ColumnTasks(blocks, panel, metrics, with_curves, self._scratch, self._workers)
        run_all(batch.run, batch.tasks(self._workers.threads), self._workers.threads)
        return batch.found
