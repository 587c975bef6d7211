"""The order of the original's columns changes no rule, distance or verdict."""

import os
from pathlib import Path

import numpy as np
import pytest
from pyarrow import csv

import samedist

GATE = {"fail_on_different": True, "detail": False}
SHOPPERS = Path(os.environ.get("SAMEDIST_TEST_DATA", "absent")) / "shoppers"


def orders(random, rows, spoiled=()):
    """Sums, products, orders and mappings; and columns that tie, as one decides another."""
    kind, count = random.integers(0, 5, rows), random.integers(1, 9, rows)
    price, start = (random.lognormal(3, 1, rows) + kind).round(2), random.integers(0, 400, rows)
    net, fee = (price * count).round(2), random.integers(0, 30, rows)
    table = {
        "kind": np.array(list("abcde"))[kind],
        "code": 4 - kind,
        "is_large": 1 * (kind > 2),
        "is_usual": 1 * (kind > 0),
        "extra": np.where(kind == 0, np.nan, random.poisson(2, rows)),
        "count": count,
        "price": price,
        "net": net,
        "fee": fee,
        "gross": net + fee,
        "start": start,
        "end": start + random.poisson(9, rows),
        "delay": np.abs(start / 40 - 5 + random.normal(size=rows)).round(1),
    }
    for name in spoiled:
        chosen = random.choice(rows, rows // random.integers(1, 12), replace=False)
        table[name][chosen] = table[name][random.permutation(chosen)]
    return table


def assert_alike(result, other):
    places = [other.column_names.index(name) for name in result.column_names]
    assert sorted(map(str, result.checked_rules)) == sorted(map(str, other.checked_rules))
    for name in ("distance", "relation", "broken", "p", "differs"):
        np.testing.assert_allclose(result[name], other[name][:, places], rtol=1e-9, err_msg=name)
    for name in ("score", "rank", "copied", "broken_rows", "repeated", "passed"):
        np.testing.assert_allclose(result[name], other[name], rtol=1e-9, err_msg=name)


@pytest.mark.parametrize("seed", range(8))
def test_any_order_gives_one_result(seed):
    random = np.random.default_rng(seed)
    rows = [90, 300, 1200, 6000][seed % 4]  # the last is more than rules are learned from
    original = orders(random, rows)
    candidates = [orders(random, rows, random.choice(list(original), k)) for k in (0, 1, 2, 5)]
    options = GATE | {"tolerance": 0.02 * (seed // 4)}
    result = samedist.compare(original, candidates, **options)
    assert result.checked_rules and result["differs"].any()
    for _ in range(2):
        reordered = {name: original[name] for name in map(str, random.permutation(list(original)))}
        assert_alike(result, samedist.compare(reordered, candidates, **options))


def test_columns_with_no_names_too(random):
    def numbers(table):
        return np.column_stack([values for name, values in table.items() if name != "kind"])

    original, candidate = numbers(orders(random, 5000)), numbers(orders(random, 900, ["net"]))
    order = random.permutation(original.shape[1])
    result = samedist.compare(original, candidate)
    other = samedist.compare(original[:, order], candidate[:, order])
    assert len(result.checked_rules) == len(other.checked_rules)
    np.testing.assert_allclose(result["distance"][:, order], other["distance"], rtol=1e-9)


@pytest.mark.skipif(not SHOPPERS.exists(), reason="needs SAMEDIST_TEST_DATA")
def test_a_public_table(random):
    original = csv.read_csv(SHOPPERS / "original.csv.gz")
    candidates = [SHOPPERS / "candidates" / f"{name}.csv.gz" for name in ("ctgan", "flip30")]
    reordered = original.select(random.permutation(original.num_columns).tolist())
    assert_alike(*(samedist.compare(real, candidates, **GATE) for real in (original, reordered)))
