"""Self-tests of the kernels that prepare an original on the GPU."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from samedist.code.design_effects import for_units
from samedist.code.grids.blocks import Panel
from samedist.code.grids.grids import grids_of
from samedist.code.grids.sorted_columns import HostColumns, finite_ranks
from samedist.code.side_by_side import least_finite
from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.count.base import Backend
from samedist.count.cuda.backend import CudaBackend
from samedist.count.cuda.device_columns import PART_ROWS, CudaColumns
from samedist.count.gpu_selftest.base import DEPTH, Outputs, SelfTest, tables


def cases() -> Iterator[SelfTest]:
    for dtype, rows in (("float64", PART_ROWS + 50), ("float32", 40)):
        table = tables(7, 1, rows)[0, :, 1:].astype(dtype)
        table[:3, 1] = -np.inf, 80, np.inf  # and more bins than a warp has lanes
        yield SelfTest(f"original, {dtype}", partial(_ask, table))


def _ask(table: Array, backend: Backend) -> Outputs:
    columns: HostColumns | CudaColumns
    if isinstance(backend, CudaBackend):
        columns = CudaColumns.sorted_from(backend.gpu, backend.device.upload(table))
    else:
        lines = table.T.astype(float, order="C")
        columns = HostColumns.of_sorted(np.sort(lines), lines)
    values = columns.take(np.array([[-1, 3, 20, 10**6]] * 3))
    sums = columns.power_sums(finite_ranks(columns), np.array([0.01, 0.1, 0.01]), np.zeros(3))
    found = {
        "counts": columns.counts,
        "values": values,
        "below": columns.count(values, strictly=True),
        "up to": columns.count(values),
        "moments": sums / len(table),
    }
    for binning in ("width", "count"):
        grids = grids_of(columns, binning, DEPTH, categorical=np.array([False, False, True]))
        width = grids.traits.edge_counts.max() + 1
        found[f"edges by {binning}"] = grids.edges[:, :width]
        found[f"bins by {binning}"] = grids.cumulative[:, :width]
    tails = Panel(grids).tails
    units = Units.of(np.arange(len(table)) // 2)
    by_unit = for_units(grids, units.arranged(range(len(grids))), units.fewest_rows).traits
    return found | {
        "trees": grids.trees,
        "tail bounds": tails.bounds,
        "tail counts": tails.counts,
        # The backends find them by different sums.
        "design effects": by_unit.design_effect.round(6),
        "rare labels": by_unit.rare_by_unit,
        "least values": least_finite(columns, units.of_row, len(units)),
    }
