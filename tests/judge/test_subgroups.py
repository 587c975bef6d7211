"""`--within`: each subgroup against the original's same subgroup."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

import samedist
from devtools.panels import uneven
from devtools.subgroups import people
from samedist import InputError
from samedist.count import usable_device
from tests.count.test_columns import spy
from tests.helpers import assert_close, cells, comparable, mixed_table, run, write_csv

GATE = {"fail_on_different": True}
SHARES = np.array([30.0, 8, 2])


def only(table, kept):
    return {name: np.asarray(values)[kept] for name, values in table.items()}


def subgroups(result, name=None):
    candidate = next(c for c in result.to_dict()["candidates"] if name in (None, c["name"]))
    return {subgroup["name"]: subgroup for subgroup in candidate["subgroups"]}


def mixed(random, rows, shift=0.0):
    table = mixed_table(random, rows, shift)
    table["code"] = np.char.add("c", random.zipf(1.3, rows).clip(max=300).astype(str))
    return table | {"area": random.choice(["east", "north", "west"], rows, p=[0.6, 0.28, 0.12])}


def assert_equals_filtered(result, name, original, candidate, keys, **options):
    for label, subgroup in subgroups(result, name).items():
        tables = [only(table, keys(table) == label) for table in (original, candidate)]
        alone = samedist.compare(*tables, metrics="per_column,relation", device="cpu", **options)
        assert [subgroup["original_rows"], subgroup["rows"]] == [len(t["size"]) for t in tables]
        for column, expected in cells(alone).items():
            del expected["differs"], expected["reason"]  # which allow for the number of subgroups
            if "entity" in options:  # the tests take the whole table's design effect, if larger
                assert subgroup["columns"][column]["p"] >= expected.pop("p") * (1 - 1e-9)
                expected = {k: v for k, v in expected.items() if "share" not in k}
            if expected["m"]:
                assert_close(subgroup["columns"][column], expected, path=f"{label}.{column}")
        assert subgroup["distance"] == pytest.approx(alone.distance[0])
        assert subgroup["worst_column"] == alone["worst_column"][0]


@pytest.mark.exhaustive(sample=3)
@pytest.mark.parametrize("memory_limit", [None, "200kB"])
def test_a_subgroup_has_the_numbers_of_a_run_on_the_filtered_tables(memory_limit, random, device):
    original, candidates = mixed(random, 400), [mixed(random, 300), mixed(random, 280, 0.5)]
    candidates[1]["size"] = candidates[1]["size"].astype(np.float32)
    options = {"categorical": "code", "memory_limit": memory_limit}
    result = samedist.compare(original, candidates, within="area", device=device, **options)
    for name, candidate in zip(result.names, candidates, strict=True):
        assert_equals_filtered(
            result,
            name,
            original,
            candidate,
            lambda t: t["area"],
            ignore="area",
            categorical="code",
        )


def test_columns_are_crossed_and_arrays_of_candidates_are_batched(random):
    def table(rows):
        found = people(random, SHARES[:2], rows)
        return {
            "group": found["group"],
            "size": found["size"],
            "cost": found["cost"],
            "tenth": random.integers(1, 3, rows) / 10,
        }

    original, candidates = table(900), [table(500) for _ in range(3)]
    stack = np.array([list(candidate.values()) for candidate in candidates]).transpose(0, 2, 1)
    result = samedist.compare(original, stack, within=["group", "tenth"])
    assert list(subgroups(result)) == ["0 / 0.1", "0 / 0.2", "1 / 0.1", "1 / 0.2"]

    def keys(table):
        return np.array([f"{g} / {t}" for g, t in zip(table["group"], table["tenth"], strict=True)])

    assert_equals_filtered(result, "2", original, candidates[2], keys, ignore=["group", "tenth"])
    # Noise and float32 make no other subgroup.
    for changed in (stack.astype(np.float32), stack * 3 / 3 * (1 + 1e-14)):
        again = samedist.compare(original, changed, within=["group", "tenth"])
        assert [s["rows"] for s in subgroups(again, "2").values()] == [
            s["rows"] for s in subgroups(result, "2").values()
        ]


def test_a_columns_metrics_are_means_weighted_by_the_originals_rows(random):
    original, candidate = mixed(random, 500), mixed(random, 400, 0.3)
    result, plain = (samedist.compare(original, candidate, within=w) for w in ("area", None))
    found, whole, parts = cells(result), cells(plain), subgroups(result).values()
    for column, metric in [
        ("size", "median_tree"),
        ("label", "ks"),
        ("count", "relation"),
        ("day", "distance"),
    ]:
        values = [part["columns"][column][metric] for part in parts]
        mean = np.average(values, weights=[part["original_rows"] for part in parts])
        assert found[column][metric] == pytest.approx(mean)
        assert found[column][f"whole_{metric}"] == whole[column][metric]
    assert found["area"]["distance"] == whole["area"]["distance"]
    assert result["copied"] == plain["copied"]
    assert result.distance[0] == pytest.approx(result["distance"].mean())


def test_rules_are_judged_on_the_whole_table(random, tmp_path):
    def table(share):
        start = random.normal(size=2000)
        signs = np.where(random.random(2000) < share, -1e-3, 1)
        return {
            "group": random.integers(0, 2, 2000),
            "start": start,
            "end": start + signs * random.random(2000) / 10,
        }

    tables = table(0), table(0.2)
    result, plain = (samedist.compare(*tables, within=w, **GATE) for w in ("group", None))
    assert result["broken_rows"] == plain["broken_rows"] > 0.15 and not result.gate["passed"]
    assert (result["distance"][0, 1:] == plain["distance"][0, 1:]).all()
    assert result.findings()[0] == plain.findings()[0]
    assert "broken" not in subgroups(result)["0"]["columns"]["end"]
    result.save(tmp_path / "result.json")
    assert samedist.Result.load(tmp_path / "result.json").to_dict() == result.to_dict()


def harmed(random):
    """A small subgroup whose costs are wrong, which the whole table does not show."""
    original, fresh = (people(random, SHARES, 3000) for _ in range(2))
    return original, {
        "fresh": fresh,
        "bad": fresh | {"cost": fresh["cost"] * np.where(fresh["group"] == 2, 4, 1)},
    }


def test_a_small_subgroup_is_not_excused_and_a_saved_result_is_judged_anew(random, folder):
    original, candidates = harmed(random)
    assert samedist.compare(original, candidates, tolerance=0.05, **GATE).gate["passed"]
    write_csv("real.csv", original)
    files = [write_csv(f"{name}.csv", table) for name, table in candidates.items()]
    arguments = ("compare", "real.csv", *files, "--within", "group", "--fail-on-different")
    done = run(*arguments, "--tolerance", 0.05, "-o", "r.json", "-o", "r.xml", "-o", "r.csv")
    assert done.exit_code == 1 and "1 of 3 subgroups differs: 2." in " ".join(done.stdout.split())
    saved = json.loads((folder / "r.json").read_text())
    assert [(f["candidate"], f["subgroup"], f["column"]) for f in saved["gate"]["failures"]] == [
        ("bad", "2", "cost")
    ]
    (finding,) = saved["candidates"][1]["findings"]
    assert finding["text"].startswith("Where group is 2, cost:") and finding["subgroups"] == ["2"]
    assert "Where group is 2" in ElementTree.parse("r.xml").find(".//failure").text
    assert samedist.Result.load("r.json").to_dict() == saved

    again = run("report", "r.json", "--tolerance", 0.6, "--format", "json")
    anew = run(*arguments, "--tolerance", 0.6, "--format", "json")
    assert again.exit_code == anew.exit_code
    judged = json.loads(again.stdout)["candidates"]
    assert judged == json.loads(anew.stdout)["candidates"] != saved["candidates"]


def test_the_frame_has_a_row_for_each_subgroup_and_column(random):
    pytest.importorskip("pandas")
    original, candidates = harmed(random)
    result = samedist.compare(original, candidates, within="group", holdout=candidates["fresh"])
    frame = result.subgroups("bad")
    assert list(frame.columns[:2]) == ["subgroup", "column"] and len(frame) == 3 * 4
    assert frame[frame["differs"]][["subgroup", "column"]].values.tolist() == [["2", "cost"]]
    real, fresh = result.subgroups("(holdout)"), result.subgroups("fresh")
    for name in ("below_original", "above_original"):  # a real table's short runs are hidden
        fresh[name] = fresh[name].mask((fresh[name] < 5).fillna(False), 0)
    assert real.equals(fresh)
    with pytest.raises(InputError, match="needs a run with within"):
        samedist.compare(original, candidates, metrics="ks").subgroups()


def test_small_subgroups_are_pooled_and_never_named(random, tmp_path):
    def table(rare):
        names = (
            ["common"] * 300
            + [None] * 20
            + [name for name, rows in rare.items() for _ in range(rows)]
        )
        return {"name": names, "size": random.normal(size=len(names))}

    original = table({"Zorba": 19, "Quill": 4})
    result = samedist.compare(original, table({"Zorba": 5, "Newt": 7}), within="name")
    found = [(name, s["original_rows"], s["rows"]) for name, s in subgroups(result).items()]
    assert found == [("common", 300, 300), ("(missing)", 20, 20), ("(pooled)", 23, 12)]
    saved = result.to_dict()
    assert "Quill" not in json.dumps(saved) and "Zorba" not in json.dumps(saved | {"detail": None})
    # The metrics of a pool of four would give their values away.
    result = samedist.compare(table({"Quill": 4}), original, within="name")
    assert (
        list(subgroups(result)) == ["common", "(missing)"] and "even to pool" in result.messages[0]
    )


def test_a_lacking_subgroup_is_a_finding_and_counts_as_the_worst(random):
    original, fresh = (people(random, np.array([97.0, 3]), 3000) for _ in range(2))
    is_rare = fresh["group"] == 1
    token = ~is_rare | (is_rare.cumsum() <= 2)
    candidates = {
        "none": only(fresh, ~is_rare),
        "token": only(fresh, token),
        "tiny": only(fresh, np.flatnonzero(~is_rare)[:60]),
    }
    result = samedist.compare(
        original, candidates, within="group", ignore="sparse", tolerance=0.5, min="rows=50", **GATE
    )
    assert result["passed"].tolist() == [0, 0, 1]
    found = [
        (f["kind"], f["subgroups"], f["fails"])
        for name in candidates
        for f in result.findings(name)
    ]
    assert found == [
        ("absent_subgroup", ["1"], True),
        ("scarce_subgroup", ["1"], False),
        ("absent_subgroup", ["1"], False),
    ]
    assert [subgroups(result, name)["1"]["differs"] for name in candidates] == [True, True, False]
    common, rare = subgroups(result, "none").values()
    mean = np.average(
        [common["columns"]["size"]["ks"], 1],
        weights=[common["original_rows"], rare["original_rows"]],
    )
    assert cells(result, "none")["size"]["ks"] == pytest.approx(mean)
    with pytest.raises(AssertionError, match="none: It has no row in 1 subgroup"):
        result.check(max=1)


def test_values_where_a_subgroup_should_have_none_and_none_where_it_should(random):
    original, fresh = (people(random, np.array([1.0, 1, 30]), 4000) for _ in range(2))
    filled = fresh | {
        "sparse": np.where((fresh["group"] == 0) & (fresh["size"] > 0), 1, fresh["sparse"])
    }
    emptied = fresh | {"cost": np.where(fresh["group"] == 1, np.nan, fresh["cost"])}
    result = samedist.compare(
        original, [fresh, filled, emptied], within="group", tolerance=0.05, **GATE
    )
    failures = [f for f in result.gate["failures"] if "subgroup" in f]
    assert result["passed"].tolist() == [1, 0, 0]
    assert [(f["candidate"], f["subgroup"], f["column"]) for f in failures] == [
        ("1", "0", "sparse"),
        ("2", "1", "cost"),
    ]
    assert subgroups(result, "0")["0"]["columns"]["sparse"]["distance"] is None
    assert "against 100% in the original" in result.findings(1)[-1]["text"]
    with pytest.raises(AssertionError, match=r"(?s)^[^\n]*\n2, column 'cost'[^\n]*$"):
        result.check(max=1)


@pytest.mark.parametrize(
    ("shares", "rows", "trials", "sizes"),
    [
        ([9, 1], (400, 400), 12, None),
        ([1] * 20, (600, 100), 12, None),
        ([1] * 4, (150, 150), 10, uneven),
        pytest.param(
            [4] * 800 + [20] * 1100 + [200] * 100,
            (45_000, 45_000),
            20,
            None,
            marks=pytest.mark.exhaustive,
        ),
    ],
)
def test_equal_populations_seldom_fail(shares, rows, trials, sizes, random):
    options = {
        "within": "group",
        "entity": sizes and "person",
        "metrics": "per_column,relation",
        "detail": False,
    }
    tables = (
        [people(random, np.array(shares), size, sizes) for size in rows] for _ in range(trials)
    )
    failures = (samedist.compare(*pair, **options, **GATE).gate["failures"] for pair in tables)
    assert sum(any(f["kind"] != "too_few_rows" for f in found) for found in failures) <= 1


def test_subgroups_of_entities(random):
    original, candidate = (
        people(random, np.array([30.0, 20, 2, 2]), 150, uneven) for _ in range(2)
    )
    result = samedist.compare(original, candidate, within="group", entity="person")
    found = subgroups(result)
    assert list(found) == ["0", "1", "(pooled)"] and found["(pooled)"]["original_rows"] > 40
    assert sum(subgroup["entities"] for subgroup in found.values()) == 150

    def keys(table):
        return np.where(table["group"] < 2, table["group"].astype(str), "(pooled)")

    assert_equals_filtered(result, "0", original, candidate, keys, ignore="group", entity="person")
    assert (result["distance"][0, 1:5] >= result["coherence"][0, 1:5]).all()


def test_an_id_that_names_the_subgroups_is_not_taken_for_the_entity(random):
    tables = ({"user_id": np.arange(1500) % 60, "x": random.normal(size=1500)} for _ in range(2))
    result = samedist.compare(*tables, within="user_id")
    assert result.to_dict()["entity"] is None and len(subgroups(result)) == 60


@pytest.mark.exhaustive(sample=2)
def test_bootstrap_agrees_between_devices(random, device):
    original, candidates = mixed(random, 250), [mixed(random, 200), mixed(random, 150, 0.6)]
    # It lacks one subgroup, and has so little of another that replicates miss it.
    area = candidates[1]["area"]
    candidates[1] = only(
        candidates[1], (area == "east") | (np.arange(150) == np.argmax(area == "west"))
    )
    options = {
        "within": "area",
        "replicates": 16,
        "detail": False,
        "ignore": "code",
        "metrics": "per_column,relation",
    }
    expected = samedist.bootstrap(
        original, candidates, device="cpu", memory_limit="400kB", **options
    )
    result = samedist.bootstrap(original, candidates, device=device, **options)
    assert_close(comparable(result), comparable(expected))


def test_bootstrap_gives_each_subgroup_about_the_intervals_of_its_own_run(random):
    original, candidate = (people(random, np.array([3.0, 1]), 800) for _ in range(2))
    other = people(random, np.array([3.0, 1]), 800)
    other |= {name: other[name] + (other["group"] == 1) * 9 for name in ("size", "cost", "sparse")}
    result = samedist.bootstrap(
        original, [candidate, other], within="group", replicates=600, rank_by="ks"
    )
    assert result["tied_for_best"].tolist() == [1, 0] and result["p_value"][1] < 0.001
    widths = []
    for name, subgroup in subgroups(result, "0").items():
        tables = (only(table, table["group"] == int(name)) for table in (original, candidate))
        expected = cells(samedist.bootstrap(*tables, ignore="group", replicates=600))
        for column in ("size", "label"):
            ours, theirs = subgroup["columns"][column], expected[column]
            assert ours["ks_high"] == pytest.approx(theirs["ks_high"], rel=0.1)
            assert ours["ks_perm_p"] == pytest.approx(theirs["ks_perm_p"], abs=0.12)
        size = subgroup["columns"]["size"]
        widths.append((size["ks_high"] - size["ks"]) * subgroup["original_rows"] / 800)
    assert result["ks_high"][0, 1] - result["ks"][0, 1] == pytest.approx(sum(widths))


def test_launches_and_waits_do_not_grow_with_the_subgroups(random, emulator, monkeypatch):
    assert usable_device() is emulator  # so that its self-test is over
    counts = []
    for count in (4, 60):
        tables = [
            people(random, np.ones(1), 24 * count) | {"group": np.arange(24 * count) % count}
            for _ in range(2)
        ]
        with monkeypatch.context() as patch:
            calls = [spy(patch, emulator, name) for name in ("launch", "download", "synchronize")]
            samedist.compare(
                *tables,
                within="group",
                metrics="per_column,relation",
                ignore=["sparse", "label"],
                detail=False,
            )
        counts.append(list(map(len, calls)))
    assert counts[0] == counts[1]


def test_the_worst_subgroups_plots_are_those_of_the_filtered_tables(random):
    original, candidates = harmed(random)
    result = samedist.compare(original, candidates["bad"], within="group")
    worst = result.detail["candidates"][0]["subgroups"][0]
    alone = samedist.compare(
        *(only(t, t["group"] == 2) for t in (original, candidates["bad"]))
    ).detail
    assert worst["subgroup"] == "2"
    assert worst["detail"]["original"]["cost"] == alone["original"]["cost"]
    assert (
        worst["detail"]["candidates"][0]["columns"]["cost"]
        == alone["candidates"][0]["columns"]["cost"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": "size"}, "makes 300 subgroups, and most .* broader bands"),
        ({"within": "grup"}, "no column 'grup', which --within names. Did you mean 'group'"),
        ({"within": "group", "ignore": "group"}, r"'group' is skipped \(ignored\)"),
        ({"within": "group", "ignore": ["size", "cost", "label", "sparse"]}, "leaves no column"),
        (
            {"group_by": "group"},
            "give --within group in place of --group-by. To pool them, add --ignore group",
        ),
    ],
)
def test_refusals(options, message, random):
    with pytest.raises(InputError, match=message):
        samedist.compare(people(random, SHARES, 300), people(random, SHARES, 300), **options)


def test_groups_are_pooled_when_asked_and_power_takes_no_subgroups(random):
    tables = people(random, SHARES, 300), people(random, SHARES, 300)
    assert sorted(samedist.compare(*tables, group_by="group", ignore="group").names) == list("012")
    with pytest.raises(InputError, match="takes no --within"):
        samedist.power(*tables, within="group")
