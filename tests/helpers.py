import json
import os
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from click.testing import CliRunner
from pyarrow import csv

from samedist.cli import main

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]
COMMAND = [sys.executable, "-m", "samedist"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT / "src"), str(ROOT)])}
SHAPES = ("normal", "lognormal", "dice", "binary", "zeros", "constant", "wild", "huge", "tiny")


def require(available, reason):
    """A missing tool skips a test, but must not go unnoticed in CI."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def run(*arguments):
    result = CliRunner().invoke(
        main, list(map(str, arguments)), catch_exceptions=False, env={"COLUMNS": "80"}
    )
    assert "Traceback" not in result.stderr
    return result


def run_json(*arguments):
    return json.loads(run(*arguments, "--format", "json").stdout)


def write_csv(path, columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    csv.write_csv(pa.table({k: pa.array(v, from_pandas=True) for k, v in columns.items()}), path)
    return path


def column(random, shape, rows, missing=0.0):
    normal = random.normal(random.normal() / 4, 1, rows)
    values = {
        "normal": 40 * normal,
        "lognormal": np.exp(2 * normal),
        "dice": np.round(3 * normal),
        "binary": (normal > 1).astype(float),
        "zeros": np.where(normal > 0.5, np.exp(normal), random.choice([0.0, -0.0], rows)),
        "constant": np.full(rows, 7.0),
        "wild": np.where(np.abs(normal) > 2, normal * np.inf, normal),
        "huge": np.tanh(normal) * 1.7e308,
        "tiny": normal * 1e-300,
    }[shape]
    values[1:][random.random(rows - 1) < missing] = np.nan
    values[0] = values[0] if np.isfinite(values[0]) else 1.0
    return values


def mixed_table(random, rows, shift=0.0):
    """Ties, missing values, dates and labels."""
    labels = random.choice(
        ["a", "b", "c", "d", f"new{rows}", "zz"], rows, p=[0.3, 0.3, 0.2, 0.1, 0.05, 0.05]
    )
    return {
        "size": random.normal(shift, 1, rows),
        "count": np.where(random.random(rows) < 0.2, np.nan, random.poisson(3, rows)),
        "day": np.datetime64("2020-01-01") + random.integers(0, 400, rows).astype("m8[D]"),
        "label": [None if random.random() < 0.1 else str(label) for label in labels],
        "flag": random.random(rows) < 0.3,
    }


def assert_close(actual, expected, tolerance=1e-12, path="result"):
    """Over nested dicts and lists, for the keys that `expected` has."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_close(actual[key], value, tolerance, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for i, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
            assert_close(ours, theirs, tolerance, f"{path}[{i}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=tolerance, abs=tolerance), path
    else:
        assert actual == expected, path


def comparable(result):
    """All that must not depend on the device, or on how the tables were given."""
    return {key: v for key, v in result.to_dict().items() if key not in ("device", "options")}


def cells(result, name=None):
    """One candidate's columns, as in the JSON."""
    candidates = result.to_dict()["candidates"]
    return next(c for c in candidates if name in (None, c["name"]))["columns"]
