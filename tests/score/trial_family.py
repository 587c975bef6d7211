"""A metric of the whole table that exists for the tests alone. This file is all that it takes."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from samedist.explain.wording import sentence
from samedist.results.findings import Finding
from samedist.results.metrics import DType, Field, Level, Metric
from samedist.score.family import Family, Outcome

HOLES = Metric(
    name="holes",
    title="Rows with holes",
    meaning="The share of rows with an empty cell, beyond the original's.",
    level=Level.TABLE,
    is_share=True,
    beside=(Field("holed_rows", "Holed rows", "How many rows have one.", DType.INTEGER),),
)


class Holed(NamedTuple):
    rows: int


@sentence.register
def _(found: Holed):
    return f"{found.rows} rows have an empty cell."


class Holes(Family):
    metrics = (HOLES,)

    def fit(self, workspace, original):
        columns = range(len(workspace.original.columns))
        return (
            np.isnan(workspace.original.panel(columns).grids.columns.in_row_order)
            .any(axis=0)
            .mean()
        )

    def score(self, fitted, batch):
        tables = batch.on_host(range(len(batch.workspace.original.columns)))
        holed = [np.flatnonzero(np.isnan(table).any(axis=1)) for table in tables]
        counts = np.array([len(rows) for rows in holed], float)
        outcome = Outcome(
            {"holes": np.maximum(counts / batch.rows - fitted, 0), "holed_rows": counts}
        )
        for i in np.flatnonzero(outcome.by_candidate["holes"]).tolist():
            rows = len(holed[i])
            outcome.findings[i].append(Finding("holes", "holes", rows=rows, evidence=Holed(rows)))
            if self.name in batch.workspace.listed:
                outcome.flagged[i] = pa.table({"row": holed[i]})
        return outcome
