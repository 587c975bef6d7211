"""Guessing at titles, headers and separators must never cost an ordinary file a row or a name."""

import csv

import numpy as np
import pytest

from samedist import InputError
from samedist.options.settings import Settings
from samedist.read.tables.files import open_file

pd = pytest.importorskip("pandas")

CELLS = [
    ["0", "1", "2", "3"],
    ["2019", "2020", "2021"],
    ["1.5", "-2.25", "1e-05"],
    ["a", "b c", "d, e", "f;g", 'say "h"', "two\nlines", "m"],
    ["2020-01-02", "2021-03-04 10:00:00"],
    ["True", "False"],
]
NAMES = ["x", "Na", "#", "age (years)", "a, b", "k;v", "2020 sales", "%", "m", "c9", "y|z"]


@pytest.mark.exhaustive(sample=1)
@pytest.mark.parametrize("seed", range(4))
def test_what_pandas_writes_is_read_cell_for_cell(seed, folder):
    random = np.random.default_rng(seed)
    for _ in range(250):
        rows, width = random.integers(1, 9), random.integers(1, 5)
        frame = pd.DataFrame()
        for name in ["first", *random.choice(NAMES, width - 1, replace=False)]:
            cells = random.choice(CELLS[random.integers(len(CELLS))], rows)
            frame[name] = np.where(random.random(rows) < 0.15, "", cells)
        frame = frame[(frame != "").any(axis=1)].reset_index(drop=True)
        if frame.empty:
            continue
        # One column does not show its separator, and one row hardly.
        separator = str(random.choice(list(",,;\t"))) if min(frame.shape) > 1 else ","
        quoting = csv.QUOTE_MINIMAL if min(frame.shape) > 1 else csv.QUOTE_ALL
        content = frame.to_csv(sep=separator, quoting=quoting, index=random.random() < 0.4)
        (path := folder / "t.csv").write_text(content)
        try:
            table = open_file(path, "t", Settings(), 1 << 20)
        except InputError as error:
            assert "give --header" in str(error) and "m" in set(frame["m"]), content
            table = open_file(path, "t", Settings(header=True), 1 << 20)
        found = {
            name: table.column(j).fill_null("").to_pylist()
            for j, name in enumerate(table.names)
            if name
        }
        assert found == frame.to_dict("list"), content
