"""Replicates against brute force, and the numbers made from them against plain formulas."""

import math

import numpy as np
import pyarrow.parquet as pq
import pytest

import samedist
from samedist.core.compiled import Workers
from samedist.count import choose_backend
from samedist.count.base import Draw
from samedist.count.cpu import draws
from samedist.judge import ranking
from samedist.judge.tail import Tail
from samedist.run.studies import streams
from tests import plain, plain_whole
from tests.helpers import assert_close, cells, comparable, mixed_table
from tests.related import awkward

REPLICATES = 21


@pytest.fixture
def drawn(monkeypatch):
    """By role and size, the weights [replicate, row] of each stream that a run keyed."""
    weights, make = {}, streams.draw

    def record(seed, role, *arguments, **options):
        draw = make(seed, role, *arguments, **options)
        weights[role, draw.size] = draws.weights(draw, range(REPLICATES), Workers(1, False))[
            :-1
        ].T.astype(int)
        return draw

    monkeypatch.setattr(streams, "draw", record)
    return weights


def awkward_table(random, rows):
    table = mixed_table(random, rows)
    sparse = np.full(rows, np.nan)
    sparse[:3] = random.normal(size=3)
    wild = np.where(random.random(rows) < 0.03, np.inf, random.normal(size=rows))
    return {
        **{name: list(table[name]) for name in ("size", "count", "label")},
        "sparse": sparse.tolist(),
        "wild": wild.tolist(),
    }


def repeated(values, weights):
    return plain.present(v for v, times in zip(values, weights, strict=True) for _ in range(times))


def brute_force(x, y, bins, depth, observed=None):
    """What one replicate of one column must be."""

    def vectors(x, y):
        deep = depth and min(len(x), len(y)) >= 2 ** (depth - 1)
        return {
            "ks": plain.share_gaps(x, y, bins) if x and y else None,
            "median_tree": plain.tree_gap(plain.tree(x, depth), plain.tree(y, depth))
            if deep
            else None,
        }

    norms = {"ks": lambda v: float(max(map(abs, v))), "median_tree": lambda v: math.hypot(*v)}
    out = {"n": len(x), "m": len(y)}
    for metric, vector in vectors(x, y).items():
        out[metric] = vector and norms[metric](vector)
        if observed:
            centre = vectors(*observed)[metric]
            moved = vector and centre and [a - b for a, b in zip(vector, centre, strict=True)]
            out[f"{metric}_deviation"] = moved and norms[metric](moved)
    return out


def frame(name, x, y, size):
    if name == "label":
        return sorted({*x, *y}), 0
    return plain.grid(x), min(5, len(x).bit_length(), size.bit_length())


@pytest.mark.exhaustive(sample=3)
@pytest.mark.parametrize(("n", "m"), [(70, 45), (300, 6)])
def test_bootstrap_replicates_against_brute_force(n, m, random, device, drawn, folder):
    original, candidate = awkward_table(random, n), awkward_table(random, m)
    samedist.bootstrap(
        original, candidate, replicates=REPLICATES, device=device, save_replicates="r.parquet"
    )
    saved = pq.read_table("r.parquet").to_pylist()
    assert len(saved) == 2 * REPLICATES * len(original)
    assert any(row["ks"] is None for row in saved)
    for row in saved:
        x, y, r = original[row["column"]], candidate[row["column"]], row["replicate"]
        observed = plain.present(x), plain.present(y)
        bins, depth = frame(row["column"], *observed, len(observed[1]))
        if row["kind"] == "bootstrap":
            pair = repeated(x, drawn["original", n][r]), repeated(y, drawn["candidate", m][r])
            assert_close(row, brute_force(*pair, bins, depth, observed))
        else:
            chosen = drawn["pooled", m][r]
            assert_close(
                row, brute_force(repeated(x + y, 1 - chosen), repeated(x + y, chosen), bins, depth)
            )


def test_power_replicates_and_study_against_brute_force(random, device, drawn, folder):
    original, candidate = awkward_table(random, 40), awkward_table(random, 90)
    options = {"sizes": [5, 45, 3000], "replicates": REPLICATES, "save_replicates": "r.parquet"}
    result = samedist.power(original, candidate, device=device, **options)
    saved = pq.read_table("r.parquet").to_pylist()
    assert len(saved) == 5 * REPLICATES * len(original)
    for row in saved:
        x, y, r, size = (
            original[row["column"]],
            candidate[row["column"]],
            row["replicate"],
            row["size"],
        )
        if row["kind"] == "chance":
            pair = repeated(x, drawn["original", 40][r]), repeated(x, drawn["chance", size][r])
        else:
            pair = plain.present(x), repeated(y, drawn["power", size][r])
        assert_close(
            row, brute_force(*pair, *frame(row["column"], plain.present(x), plain.present(y), size))
        )

    for entry in result.study:
        own = [
            row for row in saved if (row["column"], row["size"]) == (entry["column"], entry["size"])
        ]
        chance, power = (
            [
                row[entry["metric"]]
                for row in own
                if row["kind"] == kind and row[entry["metric"]] is not None
            ]
            for kind in ("chance", "power")
        )
        threshold = float(np.quantile(chance, 0.95)) if chance else None
        share = float(np.mean(np.array(power) > threshold + 1e-12)) if chance and power else None
        assert_close(entry, {"threshold": threshold, "power": {"0": share}})


@pytest.mark.parametrize("rank_by", ["distance", "ks", "median_tree"])
def test_intervals_p_values_and_ties_from_the_saved_replicates(rank_by, random, folder):
    original = mixed_table(random, 200)
    candidates = [mixed_table(random, 150, shift) for shift in (0, 0, 0, 3)]
    options = {"replicates": 199, "confidence": 0.9, "save_replicates": "r.parquet"}
    result = samedist.bootstrap(
        original, candidates, rank_by=rank_by, metrics="per_column", **options
    )
    saved = pq.read_table("r.parquet").to_pandas()

    def grid(kind, field):
        wide = saved[saved["kind"] == kind].pivot(
            index=["candidate", "column"], columns="replicate", values=field
        )
        return np.array([wide.loc[name].loc[result.column_names] for name in result.names], float)

    def scaled(value, n, m):
        return value * np.sqrt(n * m / (n + m))

    for metric in ("median_tree", "ks"):
        half = np.quantile(grid("bootstrap", f"{metric}_deviation"), 0.9, axis=2)
        np.testing.assert_allclose(
            result[f"{metric}_low"], np.maximum(result[metric] - half, 0), atol=1e-12
        )
        top = 1 if metric == "ks" else 2
        np.testing.assert_allclose(result[f"{metric}_high"], np.minimum(result[metric] + half, top))
        observed = scaled(result[metric], result["n"], result["m"])
        permuted = scaled(*(grid("permutation", field) for field in (metric, "n", "m")))
        p_values = (1 + (permuted >= observed[..., None] - 1e-11).sum(axis=2)) / 200
        np.testing.assert_allclose(
            result[f"{metric}_perm_p"], np.where(np.isnan(observed), np.nan, p_values)
        )
    extreme = permuted.max(axis=1) >= observed.max(axis=1)[:, None] - 1e-11
    bounds = [
        50 * min(plain.p_value(cell, columns=5) for cell in cells(result, name).values())
        for name in result.names
    ]
    np.testing.assert_allclose(
        result["p_value"], np.minimum((1 + extreme.sum(axis=1)) / 200, bounds)
    )

    if rank_by == "distance":
        missing = np.abs(grid("bootstrap", "n") / 200 - grid("bootstrap", "m") / 150)
        rest = result["distance"] - np.maximum(result["ks"], result["missing"])
        scores = (rest[..., None] + np.maximum(grid("bootstrap", "ks"), missing)).mean(axis=1)
    else:
        scores = np.nanmean(grid("bootstrap", rank_by), axis=1)
    best = scores <= scores.min(axis=0) + 1e-12
    np.testing.assert_allclose(result["best_share"], (best / best.sum(axis=0)).mean(axis=1))
    errors, behind = scores - scores.mean(axis=1)[:, None], result["score"] - result["score"].min()
    tied = [0, 1, 2, 3]
    for _ in range(4):
        luckiest = errors[tied].min(axis=0)
        tied = [i for i in tied if behind[i] <= np.quantile(errors[i] - luckiest, 0.95)]
    assert np.flatnonzero(result["tied_for_best"]).tolist() == tied and 3 not in tied


def test_a_pairs_replicates_against_brute_force(random, device, drawn, monkeypatch):
    original, candidate = awkward(random, 80), awkward(random, 60, 0.7)
    candidate["wild"] = [abs(value) + 9 for value in candidate["wild"]]
    seen, ties = [], ranking.ties
    monkeypatch.setattr(ranking, "ties", lambda *a: seen.append(a[0][0]) or ties(*a))
    options = {"categorical": ["kind", "word"], "replicates": REPLICATES, "device": device}
    result = samedist.bootstrap(original, candidate, **options)
    expected, followed = np.full(REPLICATES, result["score"][0]), 0
    for name, own in cells(result).items():
        follows = own["relation"] == own["distance"]
        followed += follows
        sides = [
            plain_whole.pair_rows(original, t, name, own["related_to"])
            for t in (original, candidate)
        ]
        allowed = plain_whole.allowance(*sides)
        for r in range(REPLICATES):
            weights = drawn["original", 80][r], drawn["candidate", 60][r]
            if follows:
                rows = [repeated(side, times) for side, times in zip(sides, weights, strict=True)]
                change = plain_whole.pair_distance(*rows, allowed) - own["relation"]
            else:
                x, y = repeated(original[name], weights[0]), repeated(candidate[name], weights[1])
                bins = sorted({*x, *y}) if name in ("kind", "word") else plain.grid(original[name])
                ks = float(max(map(abs, plain.share_gaps(x, y, bins))))
                change = max(ks, abs(len(x) / 80 - len(y) / 60)) - max(own["ks"], own["missing"])
            expected[r] += change / len(original)
    assert 0 < followed < len(original)
    np.testing.assert_allclose(seen[0], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("rows", "size", "replace"),
    [
        (1, 1, True),
        (1, 1, False),
        (37, 37, True),
        (5, 3001, True),
        (1030, 1, False),
        (1030, 515, False),
        (8, 8, False),
    ],
)
def test_draws_against_numpys_philox(rows, size, replace, device):
    draw = Draw((2**64 - 3, 12345), rows, size, replace)
    backend, _ = choose_backend(device, 1)
    weights = backend.resampler.weights(draw, range(3, 19))
    weights = weights if device == "cpu" else backend.device.download(weights)
    numbers = size if replace else rows
    stream = np.random.Philox(key=np.array(draw.key, np.uint64))
    words = stream.random_raw((19, 4 * math.ceil(numbers / 8)))[3:].tolist()
    for replicate, own in enumerate(words):
        if replace:
            chosen = [row for word in own for row in divmod(word * rows**2 >> 64, rows)][:size]
        else:
            tickets = [half for word in own for half in (word % 2**32, word >> 32)][:rows]
            chosen = np.argsort(tickets, kind="stable")[:size]
        assert weights[:, replicate].tolist() == np.bincount(chosen, minlength=rows + 1).tolist()


def test_rows_that_tie_at_the_cutoff_are_taken_in_order(device):
    key, rows = (5, 6), 200_000
    tickets = np.random.Philox(key=np.array(key, np.uint64)).random_raw(rows // 2).view(np.uint32)
    order = np.argsort(tickets, kind="stable")
    size = 1 + int(np.flatnonzero(np.diff(tickets[order]) == 0)[0])
    backend, _ = choose_backend(device, 1)
    weights = backend.resampler.weights(Draw(key, rows, size, False), range(16))
    weights = weights if device == "cpu" else backend.device.download(weights)
    assert np.flatnonzero(weights[:, 0]).tolist() == sorted(order[:size])


def test_one_seed_gives_one_result_on_any_device_chunk_size_and_order(random, device):
    original = mixed_table(random, 120)
    candidates = {"a": mixed_table(random, 80), "b": mixed_table(random, 130, 0.3)}
    options = {"replicates": 50, "seed": 7}
    expected = comparable(samedist.bootstrap(original, candidates, device="cpu", jobs=1, **options))
    backwards = dict(reversed(candidates.items()))
    for varied in ({"jobs": 3}, {"memory_limit": "100kB"}):
        result = samedist.bootstrap(original, backwards, device=device, **options, **varied)
        assert_close(comparable(result), expected)
    assert comparable(samedist.bootstrap(original, candidates, replicates=50, seed=8)) != expected


def test_replicates_depend_on_neither_names_nor_their_number(random, folder):
    original, candidate = mixed_table(random, 100), mixed_table(random, 90)
    samedist.bootstrap(original, {"x": candidate}, replicates=30, save_replicates="few.parquet")
    samedist.bootstrap(original, {"y": candidate}, replicates=300, save_replicates="many.parquet")
    order = [(key, "ascending") for key in ("replicate", "kind", "column")]
    few, many = (
        pq.read_table(f).drop_columns("candidate").sort_by(order)
        for f in ("few.parquet", "many.parquet")
    )
    assert few == many[: len(few)]


def test_equal_candidates_split_the_lead(random):
    table = mixed_table(random, 80)
    result = samedist.bootstrap(mixed_table(random, 80), [table, table], replicates=20)
    assert result["best_share"].tolist() == [0.5, 0.5] and result["tied_for_best"].all()


def test_few_values_get_a_p_value_but_no_interval(random, device):
    original = {"few": random.normal(size=200), "gone": random.normal(size=200)}
    found = cells(
        samedist.bootstrap(original, {"few": random.normal(size=49)}, replicates=20, device=device)
    )
    assert found["few"]["ks_low"] is None and found["few"]["ks_perm_p"] > 0
    assert "fewer than 50" in found["few"]["note"]
    assert found["gone"]["ks_perm_p"] is None and found["gone"]["distance"] == 1


def test_a_float32_copy_has_p_value_one(random, device):
    original = random.choice([0.1, 0.3, 0.7], 200)
    for pair in ((original, original.astype("f4")), (original.astype("f4"), original)):
        result = samedist.bootstrap(*pair, replicates=30, device=device)
        assert result["p_value"][0] == 1 and result["ks_high"][0, 0] < 0.3


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 0.999])
def test_the_tail_keeps_enough_for_numpys_quantile(level, random):
    values = np.where(
        random.random((3, 257)) < [[0], [0.5], [0.98]], np.nan, random.random((3, 257))
    )
    first, second = Tail(3, 257, level), Tail(3, 257, level)
    first.add(slice(0, 3), values[:, :100])
    second.add(slice(0, 1), values[:1, 100:])
    second.add(slice(1, 3), values[1:, 100:])
    first.merge(second)
    np.testing.assert_allclose(first.quantile(), np.nanquantile(values, level, axis=1))
