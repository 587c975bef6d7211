"""Columns are cut together, and each as if it were alone."""

import pytest

pytest.importorskip("pandas")

import numpy as np
import pandas as pd

import samedist
from samedist.options.settings import Settings
from samedist.score.rules.cuts import cuts_of
from samedist.score.rules.real_rows import RealRows


def test_a_columns_cuts_do_not_depend_on_its_neighbours(random):
    z = random.normal(size=600)
    table = {
        "smooth": z,
        "float32": np.exp(z).astype(np.float32),
        "few": (2 * z).round(),
        "one": np.full(len(z), 7.0),
        "spike": np.where(abs(z) < 0.4, 0, z * 1e9),
        "holes": np.where(z < 0, np.nan, z),
        "endless": np.where(z > 1.5, np.inf, z),
        "when": pd.Timestamp("2020-01-01") + pd.to_timedelta((z * 1e5).round(), "s"),
    }
    original = samedist.Reference(pd.DataFrame(table), device="cpu")._reference.original
    columns = RealRows(original, Settings(jobs=1)).sampled(range(len(table)))
    with np.errstate(all="ignore"):
        together = list(cuts_of(columns))
        alone = [cuts for column in columns for cuts in cuts_of([column])]

    np.testing.assert_equal(together, alone)
    sizes = {column.name: len(cuts.common) for column, cuts in zip(columns, together, strict=True)}
    assert (sizes["smooth"], sizes["few"], sizes["one"]) == (16, len(set(table["few"])), 1)
