"""`relation` against the plain implementation, on every device."""

import numpy as np
import pytest
from scipy import stats

import samedist
from samedist.score.rules import column_groups
from tests import plain_whole
from tests.helpers import assert_close, cells, comparable, run, write_csv
from tests.related import awkward, correlated, shuffled, taken

LABELS = {"categorical": ["kind", "word"]}


@pytest.mark.exhaustive(sample=3)
@pytest.mark.parametrize("seed", range(3))
def test_relations_against_plain(seed, device):
    random = np.random.default_rng(seed)
    original = awkward(random, [5, 90, 200][seed])
    candidates = [awkward(random, 1), awkward(random, 70, 0.5, 30), awkward(random, 101)]
    del candidates[1]["dice"]
    candidates[2]["size"] = [None] * 101
    result = samedist.compare(original, candidates, device=device, **LABELS)
    alone = samedist.compare(original, candidates, metrics="per_column", device="cpu", **LABELS)
    for name, candidate in zip(result.names, candidates, strict=True):
        assert_close(cells(result, name), plain_whole.relations(original, candidate))
    parts = alone["distance"], result["relation"], result["rule_distance"]
    np.testing.assert_allclose(result["distance"], np.fmax.reduce(parts))
    assert "relation" not in cells(alone)["size"]


@pytest.mark.parametrize(
    ("once", "common", "is_expected"), [(19, 50, False), (20, 1580, True), (20, 1581, False)]
)
def test_unknown_labels_take_a_neighbours_cell_where_many_are_rare(
    once, common, is_expected, random, device
):
    def table(numbers):
        words = [None if k < 0 else f"w{k:03}" for k in numbers]
        return {"word": words, "size": (numbers + random.normal(size=len(words))).tolist()}

    known = np.r_[5 + 10 * np.arange(once), np.resize(np.arange(10, 200, 20), common), -1, -1]
    original, candidate = table(known), table(random.integers(-10, 230, 200))
    assert plain_whole.expects_unknown(original["word"]) == is_expected
    result = samedist.compare(original, candidate, device=device, categorical="word")
    assert_close(cells(result), plain_whole.relations(original, candidate))


def test_fresh_rare_labels_are_no_broken_relation_but_shuffled_ones_are(random):
    def table(rows):
        values = correlated(random, rows, 3)
        values[:, 0] = np.round(150 * values[:, 0])
        return values

    reference = samedist.Reference(table(1000), categorical=[0], fail_on_different=True)
    assert sum(not reference.compare(table(500)).gate["passed"] for _ in range(20)) <= 3
    broken = table(500)
    random.shuffle(broken[:, 0])
    result = reference.compare(broken)
    assert not result.gate["passed"] and result["relation"][0, 0] > 0.15


def test_results_are_the_same_alone_in_a_batch_reordered_and_cramped(random, device):
    original = awkward(random, 300)
    candidates = {str(rows): awkward(random, rows, 0.3) for rows in (9, 150, 200, 420)}
    options = {"device": device, "copy_sample": 100, **LABELS}
    together = samedist.compare(original, candidates, **options)
    cramped = samedist.compare(original, candidates, memory_limit="30kB", **options)
    reordered = samedist.compare(
        taken(original, random.permutation(300)),
        {name: taken(table, random.permutation(int(name))) for name, table in candidates.items()},
        **options,
    )
    assert comparable(together) == comparable(cramped) == comparable(reordered)
    for name, candidate in candidates.items():
        alone = samedist.compare(original, [candidate], **options)
        assert cells(alone) == cells(together, name)
        assert alone["near_copies"][0] == together["near_copies"][together.names.index(name)]


def test_rank_correlations_are_close_to_scipys(random, device):
    original = correlated(random, 1500, 4) * [1, -1, 1, 1]
    original[:, 2] = np.round(original[:, 2])
    original[::7, 0] = np.nan
    candidate = correlated(random, 900, 4, 0.4)
    candidate[:, 2] = np.round(candidate[:, 2])
    result = samedist.compare(original, candidate, device=device)
    for j, partner in enumerate(map(int, result["related_to"][0])):
        for field, table in (("original_correlation", original), ("correlation", candidate)):
            expected = stats.spearmanr(table[:, j], table[:, partner], nan_policy="omit").statistic
            assert result[field][0, j] == pytest.approx(expected, abs=0.005)


def test_a_column_with_no_pair_has_no_relation():
    assert np.isnan(samedist.compare([1, 2, 3], [1, 2])["relation"]).all()
    lacking = samedist.compare({"a": [1, 2], "b": [1, 2]}, {"a": [1, 2]})
    assert lacking["related_to"].tolist() == [[None, None]] and lacking["distance"][0, 0] == 0
    for option in ({"rank_by": "relation"}, {"max": "relation=0.1"}, {"max": "0:relation=0.1"}):
        with pytest.raises(samedist.InputError, match="needs a second column"):
            samedist.compare([1, 2, 3], [1, 2], **option)


def test_many_columns_are_paired_within_groups_of_related_ones(random, device, monkeypatch):
    monkeypatch.setattr(column_groups, "GROUP_COLUMNS", 4)
    groups = [0, 2, 5], [1, 3, 4, 6]
    original = np.empty((200, 7))
    for group in groups:
        original[:, group] = correlated(random, 200, len(group))
    candidate = shuffled(random, original)
    result = samedist.compare(original, candidate, device=device)
    assert "within groups" in result.messages[0]
    for group in groups:
        part = samedist.compare(original[:, group], candidate[:, group], device="cpu")
        np.testing.assert_allclose(result["relation"][:, group], part["relation"], atol=1e-12)
        partners = np.take(group, part["related_to"].astype(int))
        assert result["related_to"][:, group].astype(int).tolist() == partners.tolist()


FAR_APART = {
    "a correlation": lambda x, noise: x + 2 * noise,
    "a U shape": lambda x, noise: x**2 + noise / 2,
    "empty cells": lambda x, noise: np.where(x > 1, np.nan, noise),
}


@pytest.mark.parametrize("relation", FAR_APART.values(), ids=FAR_APART)
def test_a_relation_between_the_ends_of_a_wide_table_is_scored(relation, random):
    original, fresh, broken = random.normal(size=(3, 2000, 300))
    for table in (original, fresh, broken):
        table[:, -1] = relation(table[:, 0], table[:, -1])
    random.shuffle(broken[:, -1])
    result = samedist.compare(original, [fresh, broken], metrics="relation", detail=False)
    assert result["related_to"][1, [0, -1]].tolist() == ["299", "0"]
    assert result["relation"][1, 0] > 2 * result["relation"][0, 0]


def test_so_is_a_rule_and_a_mapping_of_labels(random):
    def table(error):
        columns = {f"x{k}": random.normal(size=1000) for k in range(300)}
        kinds = random.integers(8, size=1000)
        total = columns["x0"] + columns["x140"] + columns["x299"]
        total[:100] += error
        shelves = np.array(list("dgbhaecf"))[(kinds + error * (np.arange(1000) < 300)) % 8]
        return {
            "kind": np.array(list("abcdefgh"))[kinds],
            **columns,
            "total": total,
            "shelf": shelves,
        }

    result = samedist.compare(table(0), table(1), metrics="relation,broken", detail=False)
    assert cells(result)["total"]["broken"] == pytest.approx(0.1)
    assert cells(result)["shelf"]["related_to"] == "kind" and cells(result)["shelf"]["differs"]


@pytest.mark.parametrize("columns", [257, 513, 700])
def test_every_column_is_in_one_group_with_others(columns, random):
    pairs = [(1.0, *random.integers(columns, size=2).tolist()) for _ in range(columns)]
    for some in ([], pairs[:100], pairs, [(1.0, 0, j) for j in range(256)]):
        groups = column_groups._packed(column_groups._clusters(columns, some))
        assert sorted(j for group in groups for j in group) == list(range(columns))
        assert min(map(len, groups)) > 1 and max(map(len, groups)) <= 257


@pytest.mark.parametrize(
    "gate", [["--max", 0.05], ["--max", "relation=0.05"], ["--fail-on-different"]]
)
def test_a_broken_relation_is_told_in_words_and_fails(gate, folder):
    random = np.random.default_rng(1)

    def table():
        carat, price = correlated(random, 3000, 2, 0.965).T
        return {"carat": carat, "depth": random.normal(size=3000), "price": np.exp(price)}

    broken = table()
    random.shuffle(broken["price"])
    files = [write_csv(f"{n}.csv", t) for n, t in (("o", table()), ("a", table()), ("b", broken))]
    done = run("compare", *files, *gate)
    sentence = "carat and price move together in the original (rank correlation 0.96), but not"
    *failures, limits = done.stderr.splitlines()[1:]
    assert done.exit_code == 1 and len(failures) == 2 and "least limits" in limits
    assert failures[0].startswith("b, column 'carat'") and sentence in failures[0]
    assert failures[1] == "b: it fails in 1 more column: price."
    assert run("compare", *files, "--metrics", "per_column", "--max", 0.05).exit_code == 0


def test_bootstrap_sees_relations(random):
    original = correlated(random, 1000)
    candidates = {"shuffled": shuffled(random, original), "fresh": correlated(random, 1000)}
    result = samedist.bootstrap(original, candidates, replicates=100)
    assert result.ranking[0] == "fresh" and result["tied_for_best"].tolist() == [0, 1]
    assert result["p_value"][0] < 1e-9 and set(result["reason"][0]) == {"relation"}
    by_column = samedist.bootstrap(original, candidates, replicates=100, metrics="per_column")
    assert by_column.ranking[0] == "shuffled"
