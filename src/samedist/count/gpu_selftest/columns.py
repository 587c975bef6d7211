"""Self-tests of the kernels behind `Backend.measure`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from samedist.code.grids.blocks import Panel
from samedist.code.grids.grids import Grids, grids_of, numeric_grid
from samedist.core.arrays import Array
from samedist.count.base import Backend
from samedist.count.cuda.backend import CudaBackend
from samedist.count.cuda.device_columns import CudaColumns
from samedist.count.gpu_selftest.base import (
    DEPTH,
    LABELS,
    Outputs,
    SelfTest,
    block_of,
    panel_of,
    tables,
)
from samedist.results.column_metrics import COMPUTED, reported

# More than one full tile of the sort.
LONG_ROWS = 4200


def cases() -> Iterator[SelfTest]:
    original = tables(0, 1, 300)[0]
    for dtype in ("float64", "float32"):
        given = tables(1, 2, 700).astype(dtype)
        given[1, :, 0] = np.nan
        given[0, :2, 0] = -np.inf, np.inf
        numbers = given[:, :, :LABELS]
        for name, candidates, metrics in (
            ("every metric", [given], COMPUTED),
            ("short columns", [numbers[:, :11], numbers[:1, 20:29]], COMPUTED),
            ("a long column", [tables(2, 1, LONG_ROWS)[:, :, :1].astype(dtype)], COMPUTED),
            ("bins alone", [given], ("ks",)),
            ("selected medians", [given], ("ks", "median_tree")),
        ):
            yield SelfTest(f"{name}, {dtype}", partial(_measure, original, candidates, metrics))
    # A GPU flushes such small numbers to zero wherever it does arithmetic on them.
    subnormal = (tables(3, 2, 60)[:, :, 2:3] * 1e-40).astype(np.float32)
    for name, metrics in (("every metric", COMPUTED), ("bins alone", ("ks",))):
        work = partial(_against_device_columns, subnormal[0], subnormal[1:], metrics)
        yield SelfTest(f"subnormals, {name}", work)


def _measure(
    original: Array, candidates: list[Array], metrics: tuple[str, ...], backend: Backend
) -> Outputs:
    return _outputs(panel_of(original[:, : candidates[0].shape[2]]), candidates, metrics, backend)


def _against_device_columns(
    original: Array, candidates: Array, metrics: tuple[str, ...], backend: Backend
) -> Outputs:
    column = original[:, 0].astype(np.float64)
    grids = Grids.of([numeric_grid(np.sort(column[~np.isnan(column)]), "width", DEPTH, True)])
    if isinstance(backend, CudaBackend):
        device_columns = CudaColumns.sorted_from(backend.gpu, backend.device.upload(original))
        grids = grids_of(device_columns, "width", DEPTH, True)
    return _outputs(Panel(grids), [candidates], metrics, backend)


def _outputs(
    panel: Panel, candidates: list[Array], metrics: tuple[str, ...], backend: Backend
) -> Outputs:
    measures = backend.measure(list(map(block_of, candidates)), panel, metrics, True)
    assert measures.curves
    counts = measures.by_name["count"]
    kinds = ["categorical" if grid.categorical else "numeric" for grid in panel.grids]
    found = {}
    for metric in reported(metrics):
        for measure in metric.measures:
            applies = (counts > 0) & [
                kind in metric.kinds and kind in measure.kinds for kind in kinds
            ]
            found[measure.name] = np.where(applies, measures.by_name[measure.name], 0)
    return found | {"count": counts} | measures.curves._asdict()
