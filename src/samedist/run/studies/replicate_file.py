"""The rows that `--save-replicates` writes. docs/reference/resampling.md describes them."""

import numpy as np
import pyarrow as pa

from samedist.count.measures import Contrast

_COUNTS = ("n", "m")
SCHEMA = pa.schema(
    [
        ("candidate", pa.string()),
        ("holdout", pa.bool_()),
        ("kind", pa.string()),
        ("size", pa.int64()),
        ("column", pa.string()),
        ("replicate", pa.int64()),
        *((name, pa.int64() if name in _COUNTS else pa.float64()) for name in Contrast._fields),
    ]
)


def replicate_rows(
    candidate: str | None,
    holdout: bool,
    kind: str,
    size: int,
    columns: list[str],
    replicates: range,
    contrast: Contrast,
) -> pa.Table:
    rows = len(columns) * len(replicates)
    constants = zip((candidate, holdout, kind, size), SCHEMA.types, strict=False)
    return pa.table(
        [
            *(pa.repeat(pa.scalar(value, type_), rows) for value, type_ in constants),
            pa.array(columns).take(np.repeat(np.arange(len(columns)), len(replicates))),
            np.tile(np.arange(replicates.start, replicates.stop), len(columns)),
            *(
                pa.nulls(rows)
                if name.endswith("deviation") and kind != "bootstrap"
                else pa.array(values.ravel(), from_pandas=True)
                for name, values in contrast._asdict().items()
            ),
        ],
        names=SCHEMA.names,
    ).cast(SCHEMA)
