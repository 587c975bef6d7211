"""Scores a batch on the GPU. Every launch serves all its segments."""

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.gathering import Gathering
from samedist.core.arrays import Array, DeviceArray, on_gpu
from samedist.core.device import Device
from samedist.core.memory import DEFAULT_GPU_BYTES, Budget
from samedist.count.cuda.attacks import CudaAttackOps
from samedist.count.cuda.by_unit import CudaUnitOps
from samedist.count.cuda.columns import measure_columns
from samedist.count.cuda.device import STREAMS
from samedist.count.cuda.encoder import CudaEncoder
from samedist.count.cuda.gathering import gathered
from samedist.count.cuda.launch import Launcher, Tuning
from samedist.count.cuda.pairs import CudaPairOps
from samedist.count.cuda.resampler import CudaResampler
from samedist.count.cuda.rows import CudaRowOps
from samedist.count.cuda.rules import CudaRuleOps
from samedist.count.cuda.transfer import batch_segments
from samedist.count.measures import Measures

TUNING = Tuning()


class CudaBackend:
    name = "gpu"
    concurrent_batches = STREAMS
    gaps_a_step = 1 << 41
    concurrent_chunks = 1

    def __init__(self, device: Device, tuning: Tuning | None = None) -> None:
        self.device = device
        self.cuda_device = f"cuda:{device.number}"
        self.gpu = Launcher(device, tuning or TUNING)
        self.place: object = self.gpu
        self.resampler = CudaResampler(self.gpu)
        self.encoder = CudaEncoder(self.gpu)
        self.pairs = CudaPairOps(self.gpu)
        self.rows = CudaRowOps(self.gpu)
        self.attacks = CudaAttackOps(self.gpu)
        self.rules = CudaRuleOps(self.gpu)
        self.units = CudaUnitOps(self.gpu)
        self.stream = device.stream
        self.lasting = device.lasting

    def budget(self, limit: int | None) -> Budget:
        return Budget.within(limit, DEFAULT_GPU_BYTES, self.device.free_bytes())

    def close(self) -> None:
        self.device.release()

    def to_host(self, array: Array | DeviceArray) -> Array:
        return self.device.download(array) if on_gpu(array) else array

    def replicates_at_once(self, rows: int) -> int:
        return 4096

    def gather(self, block: Block, gathering: Gathering) -> Block:
        return gathered(self.gpu, block, gathering)

    def measure(
        self, blocks: list[Block], panel: Panel, metrics: tuple[str, ...], with_curves: bool
    ) -> Measures:
        segments = batch_segments(self.device, blocks, panel)
        return measure_columns(self.gpu, segments, panel, metrics, with_curves)
