"""Generated example tables."""

import io
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from samedist.core.arrays import Array
from samedist.core.errors import InputError
from samedist.core.files import atomic

ROWS = 4000
# Andrew Polar's two populations: with probability p roll the first number of dice, else the second.
DICE = {"A": (0.4, 5, 9), "B": (0.6, 6, 8)}
_REGIONS = np.array(["Africa", "Americas", "Asia", "Europe", "Oceania"])
POLICY = """\
# What a release must meet. Give it to any command with --policy policy.toml.
# Keys are the long options. Each command takes those that it knows, and an option that is given
# overrides its key. Paths start from this file's folder.

# Real rows that the generator never saw.
holdout = "holdout.csv"

# Fail a column that is further from the original than this, allowing for chance.
fail-on-different = true
tolerance = 0.02

# Every row must keep these.
rule = ["joined <= first_order"]

# For audit: the privacy risk that is accepted, and a column that a model should still predict.
risk-tolerance = 0.01
target = "subscribed"
# min = ["utility=0.7"]

# Judge each region on its own too.
# within = ["region"]

# Fail what is worse than in the last release: its table, or its saved result.
# no-worse-than = "candidates/faithful_1.csv"
"""


def dice(population: str, rows: int, random: np.random.Generator) -> Array:
    p, first, second = DICE[population]
    rolls = random.integers(1, 7, (rows, second))
    return np.where(random.random(rows) < p, rolls[:, :first].sum(axis=1), rolls.sum(axis=1))


def write_demo(folder: Path) -> tuple[Path, Path, Path, Path]:
    """Write the files, and return the original, the holdout, the candidates and the policy."""
    original = _customers(1)
    tables = {
        "original": original,
        "holdout": _customers(12),
        "candidates/faithful_1": _customers(3),
        "candidates/faithful_2": _customers(4),
        "candidates/other_dice": _customers(5, population="B"),
        "candidates/drifted": _customers(6, drift=1.0),
        "candidates/lost_values": _customers(7, regions=3, blank=0.4),
        "candidates/unrelated": _shuffled(_customers(8)),
        "candidates/half_copied": _half_copied(_customers(9), original),
        "candidates/impossible": _ordered_before_joining(_customers(10)),
    }
    contents = {folder / f"{name}.csv": _as_csv(table) for name, table in tables.items()}
    policy = folder / "policy.toml"
    if not policy.exists():  # it is meant to be edited
        contents[policy] = POLICY.encode()
    try:
        for path, content in contents.items():
            if path.exists() and path.read_bytes() != content:
                raise InputError(f"{path} exists and is not the demo's. Choose another folder.")
        (folder / "candidates").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from None
    for path, content in contents.items():
        with atomic(path) as file:
            file.write(content)
    return folder / "original.csv", folder / "holdout.csv", folder / "candidates", policy


def _customers(
    seed: int, population: str = "A", drift: float = 0.0, regions: int = 5, blank: float = 0.05
) -> pa.Table:
    random = np.random.default_rng(seed)
    shares = np.array([0.15, 0.25, 0.3, 0.25, 0.05])[:regions]
    age = random.normal(44 + 3 * drift, 13, ROWS).clip(18, 95).round()
    income = random.lognormal(9.5 + 0.02 * age + 0.15 * drift, 0.45).round()
    spend = (income * random.lognormal(-3, 0.25, ROWS)).round(2)
    days = (1400 * random.beta(2 + drift, 1.5, ROWS)).astype("timedelta64[D]")
    joined = np.datetime64("2021-01-01") + days
    waited = np.random.default_rng([seed, 1]).exponential(150, ROWS).astype("timedelta64[D]")
    return pa.table(
        {
            "customer_id": np.arange(ROWS) + seed * 10_000,
            "dice": dice(population, ROWS, random),
            "age": age,
            "income": pa.array(income, mask=random.random(ROWS) < blank),
            "spend": spend,
            "joined": joined,
            "first_order": joined + waited,
            "region": random.choice(_REGIONS[:regions], ROWS, p=shares / shares.sum()),
            "subscribed": random.random(ROWS) < np.where(spend > 2000, 0.6, 0.15),
        }
    )


def _shuffled(table: pa.Table) -> pa.Table:
    """Shuffle each column, which leaves it right and every relation gone."""
    random = np.random.default_rng(0)
    columns = [column.take(random.permutation(ROWS)) for column in table.columns]
    return pa.table(columns, names=table.column_names)


def _half_copied(table: pa.Table, original: pa.Table) -> pa.Table:
    mixed = pa.concat_tables([table[: ROWS // 2], original[ROWS // 2 :]])
    return mixed.set_column(0, "customer_id", table["customer_id"])


def _ordered_before_joining(table: pa.Table) -> pa.Table:
    """Swap the two dates where they are close, which hardly moves a column or a relation."""
    is_swapped = pc.less_equal(pc.days_between(table["joined"], table["first_order"]), 16)
    dates = {"joined": table["first_order"], "first_order": table["joined"]}
    for name, other in dates.items():
        swapped = pc.if_else(is_swapped, other, table[name])
        table = table.set_column(table.column_names.index(name), name, swapped)
    return table


def _as_csv(table: pa.Table) -> bytes:
    buffer = io.BytesIO()
    csv.write_csv(table, buffer)
    return buffer.getvalue()
