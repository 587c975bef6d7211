"""`--rule`, against the same conditions in plain Python."""

import json
from datetime import datetime, timedelta
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import samedist
from tests.helpers import run, write_csv

DAY = timedelta(days=1)


def table(random, rows, labels):
    def holed(values):
        return [None if random.random() < 0.15 else value for value in values]

    def days(low, high):
        return [
            datetime(2020, 1, 1) + k * DAY / 4 for k in random.integers(low, high, rows).tolist()
        ]

    def chosen(*values):
        return holed([values[k] for k in random.integers(0, len(values), rows)])

    return pa.table(
        {
            "start": holed(days(0, 40)),
            "end": holed(days(9, 60)),
            "age": chosen(*range(10, 24)),
            "unit price": chosen(0.1, 0.2, 0.7, -1.5),
            "a.b": chosen(0.3, 0.4, 0.0),
            "class": chosen(1, 2, 3),
            "guardian": chosen("yes", "no"),
            "paid": chosen(True, False),
            "status": chosen(*labels),
            "before": chosen("b", "it's", *labels[2:], "e"),
            "wait": chosen(*(timedelta(hours=hours) for hours in (1, 6, 30))),
        }
    )


def known(*values):
    return None not in values


# Each rule, and when a row breaks it.
RULES = {
    "start <= end": lambda r: known(r["start"], r["end"]) and r["start"] > r["end"],
    "START < End": lambda r: known(r["start"], r["end"]) and r["start"] >= r["end"],
    "not start > end": lambda r: known(r["start"], r["end"]) and r["start"] > r["end"],
    "end - start <= 7": lambda r: known(r["start"], r["end"]) and r["end"] - r["start"] > 7 * DAY,
    "end >= start + 18 hours": lambda r: (
        known(r["start"], r["end"]) and r["end"] < r["start"] + 0.75 * DAY
    ),
    "start + wait < end": lambda r: (
        known(r["start"], r["end"], r["wait"]) and r["start"] + r["wait"] >= r["end"]
    ),
    "wait <= 0.25 days": lambda r: known(r["wait"]) and r["wait"] > DAY / 4,
    "'2020-01-03' <= start < 2020-01-08 06:00": lambda r: (
        known(r["start"]) and not datetime(2020, 1, 3) <= r["start"] < datetime(2020, 1, 8, 6)
    ),
    "age >= 18 or guardian == 'yes'": lambda r: (
        known(r["age"]) and r["age"] < 18 and r["guardian"] != "yes"
    ),
    "age >= 12 AND age <> 20": lambda r: known(r["age"]) and (r["age"] < 12 or r["age"] == 20),
    "age % 2 = 0": lambda r: known(r["age"]) and r["age"] % 2,
    "abs(age - 17) * 2 / 4 < -class + 4": lambda r: (
        known(r["age"], r["class"]) and abs(r["age"] - 17) / 2 >= 4 - r["class"]
    ),
    "`unit price` + 0.2 == a.b": lambda r: (
        known(r["unit price"], r["a.b"]) and round(r["unit price"] + 0.2, 9) != r["a.b"]
    ),
    '"unit price" * 3 <= 0.3': lambda r: r["unit price"] in (0.2, 0.7),
    "age / a.b < 50": lambda r: (
        known(r["age"], r["a.b"]) and 10 * r["age"] >= 50 * round(10 * r["a.b"])
    ),
    "class in (1, 3)": lambda r: r["class"] == 2,
    "status in ('a', 'b')": lambda r: r["status"] not in ("a", "b", None),
    "status in ['a', \"new\", 'C']": lambda r: r["status"] not in ("a", "new", "c", None),
    "status not in ('newer')": lambda r: r["status"] == "newer",
    "before != 'it''s'": lambda r: r["before"] == "it's",
    "status != before": lambda r: known(r["status"]) and r["status"] == r["before"],
    "status == before": lambda r: known(r["status"], r["before"]) and r["status"] != r["before"],
    "age is not missing": lambda r: r["age"] is None,
    "end is null or paid": lambda r: known(r["end"]) and not r["paid"],
    "(status is missing) == (not paid)": lambda r: (r["status"] is None) == bool(r["paid"]),
    "paid == true or age > 15": lambda r: not r["paid"] and known(r["age"]) and r["age"] <= 15,
}


@pytest.fixture(scope="module")
def tables():
    """The candidates have labels that the original lacks, and are of two lengths."""
    random = np.random.default_rng(2)
    new = ("a", "b", "c", "e", "new", "newer", "nice")
    return table(random, 150, ("a", "b", "c")), [
        table(random, 210, new),
        table(random, 140, new[:5]),
    ]


def test_rules_agree_with_plain_python(tables, device, folder):
    original, candidates = tables
    options = {"metrics": "broken", "device": device, "save_broken": "rows.parquet"}
    result = samedist.compare(original, candidates, rule=list(RULES), **options)
    listed = parquet.read_table("rows.parquet").to_pylist()
    for (text, breaks), rule in zip(RULES.items(), result.checked_rules, strict=False):
        assert (rule["rule"], rule["kind"]) == (text, "declared")
        exceptions = sum(bool(breaks(r)) for r in original.to_pylist())
        assert rule["original_rows"] == (5 * round(exceptions / 5) if exceptions >= 5 else 0), text
        for name, candidate in zip(result.names, candidates, strict=True):
            expected = [i for i, row in enumerate(candidate.to_pylist()) if breaks(row)]
            found = [r["row"] for r in listed if (r["candidate"], r["rule"]) == (name, text)]
            assert found == expected and (expected or name == "1"), text
    assert any("status has no label 'new'" in message for message in result.messages)


def test_naming_labels_changes_no_metric(tables):
    plain, ruled = (
        samedist.compare(*tables, rule=rule, device="cpu") for rule in ((), "status != before")
    )
    for name in ("ks", "tv", "outside", "labels", "new_label", "relation", "copied"):
        np.testing.assert_array_equal(ruled[name], plain[name])


def test_labels_that_the_original_lacks_are_known_on_a_cluster(tables):
    distributed = pytest.importorskip("distributed")
    options = {"rule": "status != 'new'", "metrics": "broken"}
    cluster = {
        "processes": False,
        "n_workers": 1,
        "dashboard_address": None,
        "protocol": "inproc://",
    }
    with distributed.Client(**cluster) as client:
        rows = samedist.compare(*tables, client=client, **options).rules(0).rows[0]
    assert rows == tables[1][0]["status"].to_pylist().count("new")


@pytest.fixture
def files(random, folder):
    for name in ("real", "good", "bad"):
        start = random.normal(size=300)
        end = start + np.where((np.arange(300) == 7) & (name == "bad"), -1, 1) * random.random(300)
        write_csv(
            f"{name}.csv", {"start": start, "end": end, "user_id": random.permutation(10**6)[:300]}
        )
    return "real.csv", "good.csv", "bad.csv"


@pytest.mark.parametrize("gate", [["--max", 1], ["--fail-on-different", "--tolerance", 0.9]])
def test_one_row_fails_every_gate(gate, files, folder):
    outputs = "-o", "r.json", "-o", "r.xml", "--save-broken", "rows.csv"
    done = run("compare", *files, "--rule", "start <= end", *gate, *outputs)
    sentence = "bad: 1 row breaks the rule 'start <= end'; the original keeps it."
    assert done.exit_code == 1 and sentence in done.stderr and "good:" not in done.stderr
    assert (folder / "rows.csv").read_text().splitlines()[1:] == ['"bad",7,"start <= end"']
    assert [f.text for f in ElementTree.parse("r.xml").iter("failure")] == [sentence]
    assert run("report", "r.json", "--max", "ks=1").exit_code == 1
    assert run("compare", *files, *gate).exit_code == 0


def test_without_a_gate_such_a_candidate_is_not_called_alike(files):
    result = samedist.compare("real.csv", "bad.csv", rule="start <= end")
    assert "bad is invalid" in result._repr_html_() and result["broken"].max() == 0


def test_it_is_said_if_the_original_breaks_it_too(files):
    done = run(
        "compare", "bad.csv", "bad.csv", "good.csv", "--rule", "start <= end", "--rule", "start < 1"
    )
    assert "The original breaks --rule 'start <= end' too, in fewer than 5 rows." in done.stderr
    assert "break the rule 'start < 1'; so does the original, in" in " ".join(done.stdout.split())


def test_a_rule_that_could_not_be_checked_does_not_pass(files, random):
    write_csv("short.csv", {"start": random.normal(size=300)})
    done = run(
        "compare", "real.csv", "short.csv", "--rule", "start <= end", "--max", 1, "--format", "json"
    )
    assert (
        done.exit_code == 1 and "could not be checked, as there is no value in end." in done.stderr
    )
    assert json.loads(done.stdout)["candidates"][0]["columns"]["end"]["broken"] is None


def test_the_advice_for_a_skipped_column_works(files):
    done = run("compare", *files, "--rule", "user_id >= 0")
    assert done.exit_code == 2 and "is skipped" in done.stderr and "--numeric" in done.stderr
    assert run("compare", *files, "--rule", "user_id >= 0", "--numeric", "user_id").exit_code == 0


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ("", "is not a condition"),
        ("age >", "is not a condition"),
        ("unit price > 0", "`backticks`"),
        ("age > 1 && paid", "cannot be read from '&& paid'"),
        ("status == 'a", "cannot be read from"),
        ("agee > 1", "no column 'agee'. Did you mean 'age'?"),
        ("status == zzz", "A label needs single quotes"),
        ("'unit price' > 0", "write `unit price`"),
        ("1 < 2", "names no column"),
        ("age", "age is no condition"),
        ("age + 1", "is no condition"),
        ("status < 'b'", "holds labels"),
        ("status == age", "holds labels"),
        ("status == ''", "write status is missing"),
        ("paid == 'maybe'", "holds numbers"),
        ("start > 5", "start is a date, and 5 a number"),
        ("start > 'soon'", "'soon' is no date"),
        ("start + end > start", "can only be subtracted"),
        ("start * 2 > end", "is a date"),
        ("age is 3", "`is` goes with missing"),
        ("age in ()", "needs a list"),
        ("age > 1, paid", "may only compare"),
        ("age * * 2 > 1", "is not a condition"),
        ("abs(age, 1) > 1", "may only compare"),
        ("age(1) > 1", "may only compare"),
        ("age[0] > 1", "may only compare"),
        ("open('made', 'w') > 0", "may only compare"),
        ("(" * 500 + "paid" + ")" * 500, "is not a condition"),
        ("age > " + "1 - (" * 30 + "age" + ")" * 30, "too deeply nested"),
        ("age > " + " * ".join(["age"] * 2000), "too long"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_rule_is_refused_and_never_run(rule, problem, tables, folder):
    with pytest.raises(samedist.InputError, match=r"^--rule ") as refusal:
        samedist.compare(tables[0][:10], tables[0][:10], rule=rule, metrics="broken", device="cpu")
    assert problem in str(refusal.value) and not list(folder.iterdir())


def test_a_rule_needs_the_metric_and_is_parsed_before_any_table_is_read():
    for options, problem in (
        (["--rule", "a < b", "--metrics", "per_column"], "--rule needs broken among --metrics"),
        (["--rule", "a <"], "is not a condition"),
    ):
        done = run("compare", "gone.csv", "too.csv", *options)
        assert done.exit_code == 2 and problem in done.stderr


def test_a_long_list_is_no_trouble(tables):
    rule = f"age in ({', '.join(map(str, range(12, 1500)))})"
    result = samedist.compare(tables[0], tables[0], rule=rule, metrics="broken", device="cpu")
    assert result.rules().rows[0] == sum(age in (10, 11) for age in tables[0]["age"].to_pylist())
