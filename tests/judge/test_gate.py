from xml.etree import ElementTree

import numpy as np
import pytest

import samedist
from samedist.judge.verdict import holm
from tests.helpers import run, run_json, write_csv

ROWS = 5000


def table(seed):
    random = np.random.default_rng(seed)
    return {
        "amount": random.lognormal(size=ROWS),
        "flag": (random.random(ROWS) < 0.3) * 1.0,
        "label": np.char.add("l", random.integers(100, 140, ROWS).astype(str)),
        **{f"other{j}": random.normal(size=ROWS) for j in range(5)},
    }


BROKEN = {
    "emptied": ("amount", lambda values: values * np.nan),
    "90% emptied": ("amount", lambda values: np.where(np.arange(ROWS) % 10, np.nan, values)),
    "absent": ("amount", None),
    "times 1,000": ("amount", lambda values: values * 1000),
    "0/1 times 0.01": ("flag", lambda values: values * 0.01),
    "every other label": ("label", lambda values: [f"l{int(v[1:]) // 2 * 2}" for v in values]),
}


@pytest.fixture
def files(folder):
    return write_csv("real.csv", table(0)), write_csv("good.csv", table(1))


@pytest.mark.exhaustive(sample=6)
@pytest.mark.parametrize("gate", [["--max", "0.05"], ["--fail-on-different"]])
@pytest.mark.parametrize("how", BROKEN)
def test_a_broken_column_fails_and_is_named(how, gate, files):
    name, change = BROKEN[how]
    broken = table(1)
    values = broken.pop(name)
    write_csv("broken.csv", broken | ({name: change(values)} if change else {}))
    done = run("compare", *files, "broken.csv", *gate)
    failure, *limits = done.stderr.splitlines()[1:]
    assert done.exit_code == 1 and failure.startswith(f"broken, column '{name}': ")
    assert len(limits) == ("could not be scored" not in failure and "ce 1, p" not in failure)
    assert run("compare", *files, *gate).exit_code == 0


def test_a_million_rows_shifted_by_a_hundredth_of_a_sigma_pass_a_limit(random):
    result = samedist.compare(random.normal(size=10**6), random.normal(0.01, size=10**6))
    result.check(max=0.01)
    with pytest.raises(AssertionError, match="differs"):
        result.check(fail_on_different=True)


def test_check_raises_the_commands_message(files):
    done = run("compare", *files, "--max", "0.01")
    with pytest.raises(AssertionError) as raised:
        samedist.compare(*files).check(max=0.01)
    assert str(raised.value) == done.stderr.strip()
    assert "is over the limit 0.01" in done.stderr


def test_a_columns_limit_replaces_the_general_one():
    original, candidate = (
        {"a:b=c": [1, 2, 3, 4], "y": [1, 2, 3, 4]},
        {"a:b=c": [1, 2, 9, 9], "y": [2, 3, 1, 9]},
    )
    result = samedist.compare(original, candidate)
    result.check(max=["a:b=c:distance=0.5", 0.25])
    result.check(max={"outside": 0.5, "y:ks": 0.25})
    gated = samedist.compare(original, candidate, max=[0.5, "y:distance=0.2"])
    (failure,) = gated.gate["failures"]
    assert [failure[key] for key in ("candidate", "column", "metric", "value", "limit")] == [
        "0",
        "y",
        "distance",
        0.25,
        0.2,
    ]
    with pytest.raises(AssertionError, match="column 'y'"):
        gated.check()


def test_columns_are_exempt_from_metrics_they_lack_unless_unscored():
    original = {"x": range(40), "label": ["a", "b"] * 20, "flag": [0, 1] * 20}
    samedist.compare(original, {**original, "label": ["z"] * 40, "flag": [0] * 40}).check(
        "median_tree=0"
    )
    with pytest.raises(AssertionError, match="'label': could not be scored"):
        samedist.compare(original, {**original, "label": [None] * 40}).check("x:median_tree=2")
    with pytest.raises(AssertionError, match="counts as 2"):
        samedist.compare(original, {"x": [19.5], "label": ["a"], "flag": [0]}).check(
            "median_tree=1"
        )


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("-1", "0 or more"),
        ("nan", "0 or more"),
        ("5%", "0 or more"),
        ("kss=1", "Did you mean 'ks'"),
        ("amount=1", "amount:distance=1"),
        ("amont:ks=1", "Did you mean 'amount'"),
        ("tv=1", "among --metrics"),
    ],
)
def test_a_senseless_limit_is_a_usage_error(limit, message, files):
    done = run("compare", *files, "--metrics", "ks", "--max", limit)
    assert done.exit_code == 2 and message in done.stderr


def test_check_without_a_gate_does_not_pass_silently():
    with pytest.raises(samedist.InputError, match="needs"):
        samedist.compare([1], [1]).check()


def test_holm_against_its_steps():
    p_values = np.array(
        [[0.04, 0.012, 0.03, 0.016], [0.013, 0.014, 0.015, 0.016], [np.nan, 0.001, 1, 0.016]]
    )
    assert holm(p_values, 0.05).astype(int).tolist() == [
        [0, 1, 0, 1],
        [0, 0, 0, 0],
        [0, 1, 0, 1],
    ]


def test_junit_has_a_case_for_each_candidate_and_column(files, folder):
    write_csv("bad.csv", table(1) | {"flag": np.zeros(ROWS)})
    assert (
        run("compare", *files, "bad.csv", "gone.csv", "--max", 0.05, "-o", "r.xml").exit_code == 2
    )
    root = ElementTree.parse("r.xml").getroot()
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["23", "1", "1"]
    (case,) = root.findall(".//failure/..")
    assert (case.get("classname"), case.get("name")) == ("bad", "flag")


@pytest.mark.parametrize("command", ["compare", "bootstrap", "power"])
def test_the_holdout_is_scored_but_neither_ranked_nor_gated(command, files):
    write_csv("held.csv", table(2) | {"flag": np.zeros(ROWS)})
    options = [
        "--holdout",
        "held.csv",
        "--max",
        0.05,
        *(["--replicates", 16] if command != "compare" else []),
    ]
    result = run_json(command, "real.csv", "*.csv", *options)
    assert [c["name"] for c in result["candidates"]] == ["good"] and result["gate"]["passed"]
    assert result["holdout"]["rank"] is None and result["holdout"]["worst_column"] == "flag"
    assert "yardstick" in run(command, *files, *options).stdout


def test_an_unreadable_holdout_is_an_error(files):
    done = run("compare", *files, "--holdout", "gone.csv")
    assert done.exit_code == 2 and "gone.csv does not exist" in done.stderr


def test_the_original_is_no_candidate_when_the_shell_expands_a_glob(files):
    assert [c["name"] for c in run_json("compare", "real.csv", *files)["candidates"]] == ["good"]
    assert run_json("compare", "real.csv", "real.csv")["candidates"][0]["distance"] == 0


def test_a_copy_is_pointed_out(files):
    write_csv("copy.csv", table(0))
    assert "beyond chance: copy." in run("compare", *files, "copy.csv").stdout
    by_column = run("compare", *files, "copy.csv", "--metrics", "per_column").stdout
    assert "Possible copy of the original, as every distance is 0: copy." in by_column
