"""Self-tests of the kernels that prepare an original on the GPU."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from samedist.code.grids.grids import grids_of
from samedist.code.grids.sorted_columns import HostColumns, finite_ranks
from samedist.core.arrays import Array
from samedist.count.base import Backend
from samedist.count.cuda.backend import CudaBackend
from samedist.count.cuda.device_columns import PART_ROWS, CudaColumns
from samedist.count.gpu_selftest.base import DEPTH, Outputs, SelfTest, tables


def cases() -> Iterator[SelfTest]:
    for dtype, rows in (("float64", PART_ROWS + 50), ("float32", 40)):
        table = tables(7, 1, rows)[0, :, 1:3].astype(dtype)
        table[:3, 1] = -np.inf, 80, np.inf  # and more bins than a warp has lanes
        yield SelfTest(f"original, {dtype}", partial(_ask, table))


def _ask(table: Array, backend: Backend) -> Outputs:
    columns: HostColumns | CudaColumns
    if isinstance(backend, CudaBackend):
        columns = CudaColumns.sorted_from(backend.gpu, backend.device.upload(table))
    else:
        columns = HostColumns.of([np.sort(x[~np.isnan(x)]).astype(float) for x in table.T])
    values = columns.take(np.array([[-1, 3, 20, 10**6]] * 2))
    sums = columns.power_sums(finite_ranks(columns), np.array([0.01, 0.1]), np.zeros(2))
    found = {
        "counts": columns.counts,
        "values": values,
        "below": columns.count(values, strictly=True),
        "up to": columns.count(values),
        "moments": sums / len(table),
    }
    for binning in ("width", "count"):
        grids = grids_of(columns, binning, DEPTH)
        width = grids.traits.edge_counts.max() + 1
        found[f"edges by {binning}"] = grids.edges[:, :width]
        found[f"bins by {binning}"] = grids.cumulative[:, :width]
    return found | {"trees": grids.trees}
