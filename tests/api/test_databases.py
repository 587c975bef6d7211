"""`samedist.related`: its numbers against plain ones, its faults, and its outputs."""

import pytest

pytest.importorskip("pandas")

import json
import re
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pandas as pd
from click.testing import CliRunner
from scipy.stats import ks_2samp

import samedist
from devtools.databases import LINKS, faults, sdv_metadata, shop
from samedist import InputError
from samedist.cli.commands import main

REAL = shop(0, 700)
FRESH = shop(1, 700)


def related(candidates, real=REAL, **options):
    return samedist.related(real, candidates, **{"link": LINKS, "detail": False} | options)


def gated(candidates, real=REAL, **options):
    return related(candidates, real, fail_on_different=True, **options)


def told(result, name=None):
    return " ".join(finding["text"] for finding in result.findings(name))


def of_column(result, field, column):
    return result[field][:, result.column_names.index(column)]


def as_folder(database, folder, suffix=".csv"):
    folder.mkdir()
    for name, table in database.items():
        write = table.to_csv if suffix == ".csv" else table.to_parquet
        write(folder / f"{name}{suffix}", index=False)
    return folder


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(scope="module")
def spoiled():
    lost = {name: table for name, table in FRESH.items() if name != "items"}
    candidates = {"fresh": FRESH, "lost": lost, **faults(REAL, FRESH, "users", "orders", "user_id")}
    return candidates, gated(candidates, holdout=shop(3, 700), detail=True)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("orphans", r"\d+ rows of orders are orphans, whose user_id names no row of users"),
        ("repeated keys", r"users.*user_id.* repeat|users.*repeat.*user_id"),
        (
            "childless lost",
            r"users.number of orders: .*; 0% of the rows have no orders, against",
        ),
        ("wrong parents", r"orders may have been dealt to the wrong rows of users"),
        ("real families", r"Table orders: 100% of its rows are exact copies"),
        ("lost", r"It has no table 'items'"),
    ],
)
def test_each_fault_fails_and_is_named(spoiled, name, words):
    _, result = spoiled
    assert not result["passed"][result.names.index(name)]
    assert re.search(words, told(result, name))


def test_a_fresh_database_passes_and_ranks_above_the_unlike_ones(spoiled):
    _, result = spoiled
    assert result["passed"][0]
    assert not result.findings("fresh")
    assert result.ranking[-2:] == ["lost", "real families"]
    assert result["score"] == pytest.approx(result["distance"].mean(axis=1) + result["copied"])


def test_fresh_databases_seldom_fail():
    passed = [
        gated([shop(seed + k, 300) for k in range(1, 7)], shop(seed, 300))["passed"]
        for seed in range(100, 180, 10)
    ]
    assert np.mean(passed) > 0.9


def test_cardinality_and_orphans_equal_plain_counts(spoiled):
    candidates, result = spoiled

    def children(database):
        counts = Counter(database["orders"].user_id)
        return [counts[key] for key in database["users"].user_id]

    for i, (name, database) in enumerate(candidates.items()):
        expected = ks_2samp(children(REAL), children(database)).statistic
        assert of_column(result, "ks_exact", "users.number of orders")[i] == pytest.approx(expected)
        known = set(database["users"].user_id)
        orphans = np.mean([key not in known for key in database["orders"].user_id])
        shares = [f["amounts"]["share"] for f in result.findings(name) if f["kind"] == "orphans"]
        assert sum(shares) == pytest.approx(orphans)


def test_orphans_are_broken_rows_and_are_listed(spoiled, tmp_path):
    database = spoiled[0]["orphans"]
    orphans = np.flatnonzero(~database["orders"].user_id.isin(database["users"].user_id))
    result = related(database, save_broken=tmp_path / "broken.csv")
    rule = "every orders.user_id is in users.user_id"
    assert result.rules().values.tolist() == [[rule, len(orphans), 0]]
    assert result["broken_rows"][0] == len(orphans) / len(database["orders"])
    listed = pd.read_csv(tmp_path / "broken.csv")
    assert listed[["table", "row", "rule"]].values.tolist() == [
        ["orders", i, rule] for i in orphans
    ]


def test_each_child_has_a_time_of_its_own():
    def dated(database, seed):
        random = np.random.default_rng(seed)

        def days(table):
            return pd.Timestamp("2020-01-01") + pd.to_timedelta(
                random.integers(900, size=len(table)), "D"
            )

        children = {name: database[name] for name in ("orders", "items")}
        return database | {n: t.assign(made=days(t), sent=days(t)) for n, t in children.items()}

    with pytest.raises(InputError, match=r"Table orders: .*--time.*Table items: .*TABLE.COLUMN,"):
        gated(dated(FRESH, 1), dated(REAL, 0))
    result = gated(dated(FRESH, 1), dated(REAL, 0), time="orders.made,items.sent")
    assert result.gate["passed"]
    assert [table["time"] for table in result.to_dict()["tables"]] == [None, "made", "sent"]


def test_means_and_parents_columns_equal_a_join(spoiled):
    _, result = spoiled

    def plain(database):
        users, orders = database["users"].set_index("user_id"), database["orders"]
        by_user = orders.assign(is_web=orders.channel == "web").groupby("user_id")
        return {
            "users.mean of orders.distance": by_user.distance.mean().round(9),
            "users.share of the commonest orders.channel": by_user.is_web.mean(),
            "orders.income of users": users.income[orders.user_id],
        }

    for (column, ours), theirs in zip(plain(REAL).items(), plain(FRESH).values(), strict=True):
        assert of_column(result, "n", column)[0] == len(ours)
        expected = ks_2samp(ours, theirs).statistic
        assert of_column(result, "ks_exact", column)[0] == pytest.approx(expected, abs=0.002)


def test_own_columns_are_scored_as_compare_scores_them(spoiled):
    _, result = spoiled
    alone = samedist.compare(REAL["orders"], FRESH["orders"], entity="user_id", ignore="order_id")
    for field in ("ks", "ks_exact", "tv", "design_effect", "coherence", "n_entities"):
        ours = of_column(result, field, "orders.postage")[0]
        assert ours == pytest.approx(of_column(alone, field, "postage")[0])


def test_a_grandchild_counts_by_its_grandparent(spoiled):
    _, result = spoiled
    assert of_column(result, "n_entities", "items.price")[0] == REAL["orders"].user_id.nunique()


def test_alpha_is_shared_among_the_columns_of_all_tables(spoiled):
    _, result = spoiled
    for p, differs, values in zip(result["p"], result["differs"], result["m"], strict=True):
        tested = np.sort(p[values > 0])
        is_rejected = np.cumprod(tested <= 0.05 / (len(p) - np.arange(len(tested))))
        assert differs[values > 0].sum() == is_rejected.sum()


def test_the_order_of_rows_tables_and_links_changes_nothing():
    def shuffled(database):
        return {name: database[name].sample(frac=1, random_state=1) for name in reversed(database)}

    def scores(real, fresh, links):
        frames = ({n: t.reset_index(drop=True) for n, t in db.items()} for db in (fresh, real))
        return related(*frames, link=links)

    one = scores(REAL, FRESH, LINKS)
    other = scores(shuffled(REAL), shuffled(FRESH), LINKS[::-1])
    assert one.column_names == other.column_names
    np.testing.assert_allclose(one["p"], other["p"], rtol=1e-6)


def test_a_saved_result_opens_whole_and_is_gated_alike(spoiled, tmp_path):
    _, result = spoiled
    result.save(tmp_path / "result.json")
    loaded = samedist.Result.load(tmp_path / "result.json")
    assert json.dumps(loaded.to_dict()) == json.dumps(result.to_dict())
    assert str(loaded) == str(result)
    again = command("report", tmp_path / "result.json", "--fail-on-different", "--format", "json")
    assert json.loads(again.stdout)["gate"] == result.gate


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved["tables"][0].update(columns=3),
        lambda saved: saved["tables"].pop(),
        lambda saved: saved["tables"][1]["original"].update(name="users"),
        lambda saved: saved["tables"][1]["original"].update(rows=2),
        lambda saved: saved["candidates"][0]["tables"].pop("users"),
        lambda saved: saved["candidates"][0]["tables"]["users"].update(rows=None),
        lambda saved: saved["candidates"][0]["tables"]["orders"].update(entities=None),
    ],
)
def test_damaged_tables_are_refused(spoiled, tmp_path, damage):
    saved = json.loads(json.dumps(spoiled[1].to_dict()))
    damage(saved)
    (tmp_path / "result.json").write_text(json.dumps(saved))
    with pytest.raises(InputError, match="damaged"):
        samedist.Result.load(tmp_path / "result.json")


def test_a_result_opens_though_a_child_is_lost(tmp_path):
    gated({"users": FRESH["users"]}).save(tmp_path / "result.json")
    assert "no table 'orders'" in told(samedist.Result.load(tmp_path / "result.json"))


def test_no_output_holds_a_real_key_or_a_count_of_few_parents(spoiled, tmp_path):
    _, result = spoiled
    for suffix in ("json", "csv", "xml"):
        result.save(tmp_path / f"result.{suffix}")
        text = (tmp_path / f"result.{suffix}").read_text()
        assert not set(re.findall(r"(?<![\d.])\d{8}\b", text)) & set(
            map(str, REAL["users"].user_id)
        )
    four_largest = REAL["orders"].user_id.value_counts().head(4).sum()
    for column, histogram in result.detail["original"].items():
        if column.startswith("orders."):
            assert all(count == 0 or count > four_largest for count in histogram["counts"])


def test_sentences_and_floors_are_of_their_own_table():
    orders = FRESH["orders"].assign(
        distance=FRESH["orders"].distance.mask(lambda d: d.index % 2 > 0)
    )
    result = gated({"users": FRESH["users"], "orders": orders, "items": FRESH["items"].head(100)})
    assert "orders.distance: 50% of its cells are empty, against 0%" in told(result)
    [short] = [f for f in result.gate["failures"] if f["kind"] == "too_few_rows"]
    assert (short["table"], short["limit"]) == ("items", -(-REAL["orders"].user_id.nunique() // 2))
    assert "table 'items'" in short["message"]


def test_a_given_floor_holds_for_the_tables_that_are_as_long():
    result = related(FRESH, min=f"rows={len(FRESH['users']) + 1}")
    assert result.gate["passed"]
    small = related(shop(1, 360), min="rows=1000")
    assert {failure["table"] for failure in small.gate["failures"]} == {"orders"}


def test_copies_in_one_table_fail_however_many_columns_it_is_given():
    random = np.random.default_rng(0)

    def wide(database):
        noise = {f"x{j}": random.normal(size=len(database["orders"])) for j in range(28)}
        return {"users": database["users"], "orders": database["orders"].assign(**noise)}

    fresh = wide(FRESH)
    fresh["users"] = REAL["users"].assign(user_id=FRESH["users"].user_id, age=FRESH["users"].age)
    result = related(fresh, wide(REAL), link=LINKS[0], max=1)
    assert [(f["table"], f["metric"]) for f in result.gate["failures"]] == [("users", "copied")]
    assert result["changed_column"][0] == "users.age"


def test_an_original_with_orphans_and_empty_keys_sets_their_shares():
    def dirty(database, orphans):
        keys = database["orders"].user_id.astype(float)
        keys = keys.mask(keys.index % 10 == 0).mask(keys.index % orphans == 1, keys + 10**9)
        return database | {"orders": database["orders"].assign(user_id=keys)}

    result = gated({"alike": dirty(FRESH, 50), "worse": dirty(FRESH, 4)}, dirty(REAL, 50))
    assert result["passed"].tolist() == [1, 0]
    assert of_column(result, "differs", "orders.user_id names no parent").tolist() == [0, 1]
    assert "names no row of users; the original has none" in told(gated(dirty(FRESH, 50)))


def school(seed, is_sorted=True):
    """Draw pupils and courses, and a table of nothing but their keys. Age sorts them, or not."""
    random = np.random.default_rng(seed)
    ages = np.sort(random.uniform(6, 18, 900))
    pupil = np.repeat(np.arange(900), 3)
    course = (pupil / 6 + random.normal(0, 15, 2700)).clip(0, 149).astype(int)
    course = course if is_sorted else random.permutation(course)
    return {
        "pupils": {"id": np.arange(900), "age": ages},
        "courses": {"id": np.arange(150), "level": np.sort(random.uniform(0, 1, 150))},
        "takes": pd.DataFrame({"pupil": pupil, "course": course}),
    }


def test_a_table_of_keys_relates_its_two_parents():
    links = ["takes.pupil=pupils.id", "takes.course=courses.id"]
    result = gated([school(1), school(2), school(1, is_sorted=False)], school(0), link=links)
    assert result["passed"].tolist() == [1, 1, 0]
    assert "courses.mean of takes.age of pupils" in told(result, 2)
    # Rows that share a course are alike too, which the pupils alone would not allow for.
    assert of_column(result, "design_effect", "takes.age of pupils")[0] > 10
    four_courses = school(0)["takes"].course.value_counts().head(4).sum()
    assert result.to_dict()["tables"][2]["count_unit"] > four_courses


def test_two_links_between_the_same_tables():
    def bank(seed):
        random = np.random.default_rng(seed)
        ends = random.integers(300, size=(2, 900))
        return {
            "accounts": {"id": np.arange(300)},
            "payments": {"payer": ends[0], "payee": ends[1], "sum": random.gamma(2, size=900)},
        }

    result = gated(bank(1), bank(0), link=[f"payments.{k}=accounts.id" for k in ("payer", "payee")])
    assert result.gate["passed"]
    assert {"accounts.number of payments by payee"} < set(result.column_names)


def test_a_child_with_one_row_for_each_parent():
    def split(database):
        users = database["users"]
        return {"users": users[["user_id", "income"]], "plans": users[["user_id", "plan", "age"]]}

    dealt = split(FRESH)
    dealt["plans"] = dealt["plans"].assign(user_id=dealt["plans"].user_id.to_numpy()[::-1])
    options = {"link": "plans.user_id=users.user_id", "max": "copied=1"}
    assert gated([split(FRESH), dealt], split(REAL), **options)["passed"].tolist() == [1, 0]


def as_file(database, path, connect):
    schema = {
        "users": "user_id BIGINT PRIMARY KEY, income DOUBLE, age DOUBLE, height DOUBLE, plan TEXT",
        "orders": "order_id BIGINT PRIMARY KEY, user_id BIGINT REFERENCES users (user_id), "
        "postage DOUBLE, distance DOUBLE, channel TEXT",
        "items": "order_id BIGINT REFERENCES orders (order_id), price DOUBLE, weight DOUBLE, "
        "volume DOUBLE",
    }
    with closing(connect(str(path))) as connection:
        for name, columns in schema.items():
            connection.execute(f"CREATE TABLE {name} ({columns})")
            rows = ", ".join(map(str, database[name].itertuples(index=False, name=None)))
            connection.execute(f"INSERT INTO {name} VALUES {rows}")
        connection.commit()
    return path


@pytest.mark.parametrize("form", ["csv", "parquet", "sqlite", "duckdb", "metadata", "float keys"])
def test_every_form_of_database_gives_the_same_numbers(spoiled, tmp_path, form):
    real, fresh, options = REAL, FRESH, {}
    if form in ("csv", "parquet"):
        fresh = as_folder(FRESH, tmp_path / "fresh", f".{form}")
    elif form in ("sqlite", "duckdb"):
        connect = sqlite3.connect if form == "sqlite" else pytest.importorskip("duckdb").connect
        real = as_file(REAL, tmp_path / f"real.{form}", connect)
        fresh = as_file(FRESH, tmp_path / f"fresh.{form}", connect)
        options = {"link": None}
    elif form == "metadata":
        options = {"link": None, "metadata": sdv_metadata(REAL, LINKS)}
    else:
        fresh = as_folder(
            FRESH | {"orders": FRESH["orders"].astype({"user_id": float})}, tmp_path / "fresh"
        )
    result = gated(fresh, real, **options)
    assert result.gate["passed"]
    assert result.column_names == spoiled[1].column_names
    np.testing.assert_allclose(result["distance"][0], spoiled[1]["distance"][0], atol=1e-12)


def test_a_small_memory_limit_changes_nothing(spoiled):
    result = related(FRESH, memory_limit="1MB")
    np.testing.assert_allclose(result["distance"][0], spoiled[1]["distance"][0], atol=1e-12)


def test_dask_gives_the_same_result(spoiled, tmp_path):
    distributed = pytest.importorskip("distributed")
    candidates, expected = spoiled
    candidates = candidates | {"fresh": as_folder(FRESH, tmp_path / "fresh", ".parquet")}
    options = {"processes": False, "n_workers": 1, "dashboard_address": None}
    with distributed.Client(**options) as client:
        result = gated(candidates, holdout=shop(3, 700), client=client)
    assert result.gate == expected.gate
    np.testing.assert_array_equal(result["p"], expected["p"])


def test_the_command_takes_a_policy_and_writes_every_output(tmp_path):
    real = as_folder(REAL, tmp_path / "real")
    as_folder(FRESH, tmp_path / "try fresh")
    as_folder(FRESH | {"items": REAL["items"]}, tmp_path / "try leaky")
    policy = tmp_path / "policy.toml"
    policy.write_text(f"link = {LINKS}\nfail-on-different = true\nrule = ['items: price > 0']")
    outputs = [word for s in ("json", "html", "xml", "csv") for word in ("-o", tmp_path / f"r.{s}")]
    copies = tmp_path / "copies.csv"
    done = command(
        "related", real, tmp_path / "try*", "--policy", policy, "--save-copies", copies, *outputs
    )
    assert done.exit_code == 1, done.output
    result = samedist.Result.load(tmp_path / "r.json")
    assert dict(zip(result.names, result["passed"], strict=True)) == {
        "try fresh": 1,
        "try leaky": 0,
    }
    assert "items: price > 0" in [rule["rule"] for rule in result.checked_rules]
    listed = pd.read_csv(copies)
    assert set(zip(listed.candidate, listed.table, strict=True)) == {("try leaky", "items")}
    refused = command(
        "related", real, tmp_path / "try*", "--policy", policy, "-o", real / "users.csv"
    )
    assert refused.exit_code == 2
    assert len(pd.read_csv(real / "users.csv")) == 700


def test_no_worse_than_takes_a_database_or_a_result(spoiled):
    candidates, _ = spoiled
    chosen = {name: candidates[name] for name in ("fresh", "wrong parents")}
    for earlier in (shop(5, 700), related(shop(5, 700))):
        assert related(chosen, no_worse_than=earlier)["passed"].tolist() == [1, 0]


def test_an_ignored_table_need_not_be_in_the_earlier_release():
    candidate = FRESH | {"notes": {"text": ["a", "b"]}}
    assert related(candidate, no_worse_than=shop(5, 700), ignore="notes")["passed"].tolist() == [1]


@pytest.mark.parametrize(
    ("changed", "words", "ignored"),
    [
        ({"notes": {"text": ["a", "b"]}}, "rows in a table 'notes'", "notes"),
        ({"users": FRESH["users"].assign(x=2.5)}, "Table users: It has a column 'x'", "users.x"),
        ({"items": FRESH["items"].head(0)}, "no table 'items', or no rows in it", "items"),
        (
            {"items": FRESH["items"].drop(columns="order_id")},
            "It lacks the column items.order_id, so the link",
            "items.order_id",
        ),
    ],
)
def test_what_could_not_be_checked_fails_until_it_is_ignored(changed, words, ignored):
    result = related(FRESH | changed, max=1)
    assert not result.gate["passed"]
    assert words in told(result)
    assert related(FRESH | changed, max=1, ignore=ignored).gate["passed"]


def test_options_name_a_column_with_its_table_or_in_every_table():
    result = related(
        FRESH,
        ignore=["users.number of orders", "weight"],
        categorical="orders.distance",
        max="items.price:ks=0",
    )
    kinds = {column["name"]: column["kind"] for column in result.columns}
    assert kinds["orders.distance"] == kinds["items.distance of orders"] == "categorical"
    assert not {"users.number of orders", "items.weight"} & set(kinds)
    assert "items.price" in {failure["column"] for failure in result.gate["failures"]}


def test_a_candidate_that_cannot_be_read_costs_only_itself(tmp_path):
    broken = as_folder(FRESH, tmp_path / "broken", ".parquet")
    (broken / "orders.parquet").write_bytes(b"PAR1")
    with pytest.warns(UserWarning, match="Could not read"):
        result = gated([FRESH, broken, tmp_path / "absent", {"other": FRESH["users"]}])
    assert result["passed"].tolist() == [1, 0, 0, 0]
    assert list(result.errors) == ["broken", "absent", "3"]
    result.save(tmp_path / "result.json")
    assert samedist.Result.load(tmp_path / "result.json").errors == result.errors


def test_an_interrupted_run_passes_nothing_and_keeps_its_listing(tmp_path):
    def interrupt(done, total):
        if done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(samedist.Interrupted) as stopped:
        gated(FRESH, progress=interrupt, detail=True, save_copies=tmp_path / "copies.csv")
    assert "table" in pd.read_csv(tmp_path / "copies.csv")
    result = stopped.value.result
    assert not result.complete
    assert not result.gate["passed"]
    assert "INCOMPLETE" in str(result)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"link": None}, "Nothing says how the tables .* are linked"),
        ({"link": "orders.user_id"}, "must be CHILD.COLUMN=PARENT.COLUMN"),
        ({"link": "orders.userid=users.user_id"}, "Did you mean 'user_id'"),
        ({"link": "users.user_id=orders.user_id"}, "orders.user_id repeats"),
        ({"link": [*LINKS, "users.age=orders.order_id"]}, "form a cycle.*--ignore"),
        ({"link": "users.age=users.user_id"}, "cycle, users > users.*--ignore users.age"),
        ({"link": "items.order_id,price=orders.order_id,postage"}, "composite key"),
        ({"metadata": {"columns": {}}}, "not SDV's metadata of a database"),
        ({"holdout": {"users": FRESH["users"]}}, "The holdout lacks the table orders"),
        ({"holdout": FRESH["users"]}, "The holdout is no database"),
        ({"within": "plan"}, "--within is for single tables"),
        ({"rule": "price > 0"}, "must start with its table"),
        ({"numeric": "users.agee"}, "Did you mean 'users.age'"),
        ({"numeric": "orders.user_id"}, "the key of a link"),
        ({"ignore": "userz"}, "Did you mean 'users'"),
        ({"max": "age:ks=0.1"}, "no column 'age'"),
    ],
)
def test_bad_input_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        related(FRESH, **options)


def test_a_composite_primary_key_must_not_repeat():
    def numbered(database, lines):
        return database | {"items": database["items"].assign(line=lines(database["items"]))}

    real, fresh = (numbered(db, lambda t: t.groupby("order_id").cumcount()) for db in (REAL, FRESH))
    metadata = sdv_metadata(real, LINKS)
    metadata["tables"]["items"]["primary_key"] = ["order_id", "line"]
    result = related([fresh, numbered(FRESH, lambda t: 0)], real, metadata=metadata, max=1)
    assert result["passed"].tolist() == [1, 0]
    repeats = len(FRESH["items"]) - len(FRESH["orders"])
    assert f"(order_id, line) repeats an earlier value in {repeats:,} of its" in told(result, 1)
    # So it is in a table alone, unless one of its columns is ignored.
    tables = real["items"], [fresh["items"], fresh["items"].assign(line=0), FRESH["items"]]
    alone = samedist.compare(*tables, metadata=metadata["tables"]["items"], max=1)
    assert alone["passed"].tolist() == [1, 0, 0] and "lacks a column of" in told(alone, 2)
    samedist.compare(*tables, metadata=metadata["tables"]["items"], ignore="line").check(max=1)


def test_compare_says_that_it_checks_one_table_only():
    result = samedist.compare(REAL["users"], FRESH["users"], metadata=sdv_metadata(REAL, LINKS))
    assert any("checks one table only" in message for message in result.messages)
