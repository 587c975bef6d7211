from functools import partial

import pytest

pytest.importorskip("pandas")

import numpy as np
import pandas as pd

import samedist
from devtools.series import readings, series
from samedist import InputError, Result
from tests.helpers import assert_close, cells, comparable, run

GATE = {"fail_on_different": True, "tolerance": 0.02}
GAP = "gap in at (hours)"


def told(result):
    return " ".join(failure["message"] for failure in result.gate["failures"])


def by_meter(table, column, change):
    return table.assign(**{column: table.groupby("meter_id")[column].transform(change)})


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_gaps_and_steps_are_those_of_pandas(random):
    def table():
        made = readings(random)
        made["at"] += pd.to_timedelta(random.integers(0, 50, len(made)), "min")
        made.loc[random.random(len(made)) < 0.1, "level"] = np.nan
        return made.sample(frac=1, random_state=1)

    def plain(made):
        rows = made.sort_values("at").groupby("meter_id")
        gaps = -rows["at"].diff(-1) / pd.Timedelta("1min")
        return pd.DataFrame({"gap": gaps, "step": (-rows["level"].diff(-1)).round(2)})

    tables = table(), table()
    found = list(cells(samedist.compare(*tables)).values())[-2:]
    expected = cells(samedist.compare(*map(plain, tables))).values()
    for ours, theirs in zip(found, expected, strict=True):
        for field in ("n", "m", "ks_exact"):
            assert ours[field] == pytest.approx(theirs[field])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_steps_are_equal_at_any_level(random, dtype):
    walk = random.choice([-0.1, 0.1], 2000).cumsum()
    tables = [{"t": np.arange(2000), "x": (walk + at).round(1).astype(dtype)} for at in (5, 900)]
    assert cells(samedist.compare(*tables, time="t"))["step in x"]["ks_exact"] == 0


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda t, r: by_meter(t, "level", lambda x: x.values[::-1]), "the change in level"),
        (lambda t, r: t.assign(at=t["at"].dt.floor("2h")), "the time between one meter_id's rows"),
        (
            lambda t, r: t.assign(at=t["at"] + pd.to_timedelta(r.integers(0, 9, len(t)), "min")),
            "the time between one meter_id's rows differs",
        ),
        (lambda t, r: t.drop(columns="at"), "no two rows with at and meter_id"),
    ],
)
def test_a_wrong_time_axis_fails(random, fault, words):
    real, fresh = readings(random), readings(random)
    assert samedist.compare(real, fresh, **GATE).gate["passed"]
    assert words in told(samedist.compare(real, fault(fresh, random), **GATE))


def test_shuffled_rows_are_told_from_dealt_ones(random):
    real, fresh = readings(random), readings(random)
    shuffled = told(samedist.compare(real, by_meter(fresh, "level", random.permutation), **GATE))
    assert "wrong order by at" in shuffled
    assert "dealt" not in shuffled
    dealt = fresh.assign(level=random.permutation(fresh["level"]))
    assert "dealt to the wrong meter_id" in told(samedist.compare(real, dealt, **GATE))


def test_dates_that_agree_give_the_order_and_others_stop_a_gate(random):
    tables = [t.assign(sent=t["at"] + pd.Timedelta("5min")) for t in map(readings, [random] * 2)]
    assert samedist.compare(*tables, **GATE).to_dict()["time"] == "at"
    for table in tables:
        table["sent"] += pd.to_timedelta(random.integers(0, 300, len(table)), "min")
    assert any("--time at" in note for note in samedist.compare(*tables).messages)
    with pytest.raises(InputError, match="--time at"):
        samedist.compare(*tables, **GATE)
    assert samedist.compare(*tables, time="at", **GATE).gate["passed"]


@pytest.mark.parametrize("make", [readings, series])
@pytest.mark.parametrize("command", [samedist.compare, samedist.bootstrap])
def test_the_order_of_rows_changes_nothing(random, make, command):
    """With repeated and missing times too, and labels that the original lacks."""
    tables = []
    for labels in ("abc", "bcdef"):
        table = make(random)
        table["at"] = table["at"].dt.floor("3h").mask(random.random(len(table)) < 0.05)
        tables.append(table.assign(kind=random.choice(list(labels), len(table))))
    shuffled = [table.sample(frac=1, random_state=2) for table in tables]
    found = [
        comparable(command(*(t.reset_index(drop=True) for t in pair), time="at", replicates=40))
        for pair in (tables, shuffled)
    ]
    assert found[0] == found[1]


def test_equal_series_pass_only_in_blocks(random):
    pairs = [(series(random), series(random)) for _ in range(12)]

    def failures(**options):
        results = (samedist.compare(*pair, fail_on_different=True, **options) for pair in pairs)
        return sum(not result.gate["passed"] for result in results)

    assert failures(datetime="at") >= 9
    assert failures(time="at") <= 1


def test_a_series_has_the_design_effect_of_theory(random):
    """Of a state that is drawn anew in one step of 10, it is (1 + 0.9) / (1 - 0.9)."""
    spells = (random.random(100_000) < 0.1).cumsum()
    table = {"t": np.arange(len(spells)), "on": (random.random(spells[-1] + 1) < 0.5)[spells]}
    found = cells(samedist.compare(table, table, time="t", metrics="ks"))
    assert found["on"]["design_effect"] == pytest.approx(19, rel=0.25)


@pytest.mark.parametrize("column", ["level", "state"])
def test_a_series_in_the_wrong_order_fails(random, column):
    real, fresh = series(random), series(random)
    fresh[column] = random.permutation(fresh[column])
    words = told(samedist.compare(real, fresh, time="at", **GATE))
    assert "consecutive rows" in words
    assert "entit" not in words


def test_another_period_passes_once_the_time_is_ignored(random):
    real, later = series(random), series(random, 3000)
    later["at"] += pd.Timedelta("400D")
    assert "--ignore at" in told(samedist.compare(real, later, time="at", **GATE))
    assert samedist.compare(real, later, time="at", ignore="at", **GATE).gate["passed"]
    later["at"] = later["at"].dt.floor("2h")
    assert GAP in told(samedist.compare(real, later, time="at", ignore="at", **GATE))


def test_a_part_of_the_period_fails_and_random_times_pass(random):
    real, fresh = series(random), series(random)
    shifted = fresh.assign(at=fresh["at"] + pd.Timedelta("10D"))
    for made in (shifted, fresh[:1500]):
        assert "period" in told(samedist.compare(real, made, time="at", **GATE))

    def in_bursts():
        return {"t": (random.exponential(size=1000) ** 2).cumsum(), "x": random.normal(size=1000)}

    options = {"time": "t", "detail": False}
    differs = [samedist.compare(in_bursts(), in_bursts(), **options)["differs"] for _ in range(60)]
    assert sum(found[0, 0] for found in differs) <= 3


def test_a_block_is_no_person(random):
    """One copied stretch is many rows of evidence, and the floor and the plots count rows."""
    real, fresh = series(random), series(random)
    fresh.iloc[500:560] = real.iloc[500:560]
    ordered, plain = (samedist.compare(real, fresh, time=time) for time in ("at", None))
    assert ordered["copied"][0] == pytest.approx(plain["copied"][0])
    assert ordered["copied"][0] > 0.02
    assert ordered.to_dict()["count_unit"] == 5
    assert ordered.entity is None
    short = samedist.compare(real, series(random, 400), time="at", ignore="at", **GATE)
    assert "too_few_rows" in {failure["kind"] for failure in short.gate["failures"]}


def test_stray_rows_in_every_block_do_not_hide_a_broken_rule(random):
    def table(wrong):
        made = series(random, 8000)
        off = (random.random(len(made)) < wrong) * random.integers(1, 4, len(made)) / 10
        return made.assign(total=(made["level"] + made["load"] + off).round(3))

    result = samedist.compare(table(0.008), [table(0.008), table(1)], time="at")
    assert result["broken_rows"].tolist() == [0, 1]


def test_subgroups_and_power_take_blocks(random):
    real, fresh = series(random), series(random)
    assert samedist.compare(real, fresh, time="at", within="state", **GATE).gate["passed"]

    def threshold(**options):
        study = samedist.power(real, sizes=500, replicates=100, **options).to_dict()["study"]
        return next(r["threshold"] for r in study if (r["column"], r["metric"]) == ("level", "ks"))

    assert threshold(time="at") > 2 * threshold()


def test_the_time_may_be_declared_an_index_or_named_like_a_key(random):
    tables = [series(random), series(random)]
    columns = {"at": {"sdtype": "datetime"}}
    declared = samedist.compare(*tables, metadata={"columns": columns, "sequence_index": "at"})
    indexed = samedist.compare(*(table.set_index("at") for table in tables), time="at")
    assert cells(declared) == cells(samedist.compare(*tables, time="at"))
    for name, found in cells(declared).items():
        assert cells(indexed)[name]["distance"] == pytest.approx(found["distance"])
    counted = [table.drop(columns="at").assign(row_id=table.index) for table in tables]
    assert cells(samedist.compare(*counted, time="row_id"))["gap in row_id"]["ks"] == 0
    arrays = [table[["row_id", "level"]].to_numpy() for table in counted]
    assert "step in 1" in samedist.compare(*arrays, time=0).column_names


def test_a_derived_column_can_be_ignored_and_takes_no_real_name(random):
    tables = [readings(random).assign(**{GAP: random.normal(size=3000)}) for _ in range(2)]
    names = samedist.compare(*tables, ignore="step in level").column_names
    assert "step in level" not in names
    assert {GAP, f"{GAP} (derived)"} <= set(names)


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_tiny_series_is_scored(random, rows):
    small, large = series(random, rows), series(random, 100)
    for pair in ((small, large), (large, small)):
        assert not samedist.compare(*pair, time="at").errors


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"time": "state"}, "dates or numbers"),
        ({"time": "when"}, "no column 'when'"),
        ({"time": "state", "entity": "state"}, "cannot be --time too"),
    ],
)
def test_a_wrong_time_is_refused(random, options, words):
    with pytest.raises(InputError, match=words):
        samedist.compare(series(random), series(random), **options)


def test_a_saved_result_keeps_its_time_and_derived_columns(random, tmp_path):
    paths = [tmp_path / name for name in ("real.csv", "made.csv")]
    series(random).to_csv(paths[0], index=False)
    series(random, memory=0).to_csv(paths[1], index=False)
    for output in ("result.json", "report.html"):
        assert run("compare", *paths, "--time", "at", "-o", tmp_path / output).exit_code == 0
    result = Result.load(tmp_path / "result.json")
    saved = result.to_dict()
    assert (saved["time"], saved["original"]["blocks"]) == ("at", 20)
    assert saved["derived"][0] == {"name": GAP, "kind": "gap", "sources": ["at"]}
    with pytest.raises(AssertionError, match="change in level between consecutive rows differs"):
        result.check(**GATE)


@pytest.mark.emulator
@pytest.mark.parametrize("make", [partial(readings, meters=40), partial(series, rows=300)])
def test_the_kernels_agree(random, make, emulator):
    tables = [make(random), make(random)]
    tables[0]["order_id"] = tables[0].index
    tables[1]["order_id"] = tables[1].index // 2
    tables[1].loc[:99, "level"] = -99
    options = {"time": "at", "detail": False, "copy_sample": 20, "rule": "level > -99"}
    found, again = (samedist.compare(*tables, device=d, **options) for d in ("cpu", "gpu"))
    assert found["broken_rows"][0] == pytest.approx(0.5 + 50 / len(tables[1]))
    assert_close(comparable(again), comparable(found), 1e-6)


def test_a_series_without_its_time_is_not_gated_until_that_is_settled(random):
    real, made = series(random), series(random)
    with pytest.raises(InputError, match=r"if it is, give --time at; .* --datetime at"):
        samedist.compare(real, made, **GATE)
    assert samedist.compare(real, made, time="at", **GATE).gate["passed"]
    assert samedist.compare(real, real.sample(500), datetime="at", max=1).gate


def test_a_trend_or_a_part_of_the_date_is_no_series(random):
    at = pd.Series(pd.Timestamp("2020") + pd.to_timedelta(random.random(3000) * 900, "D"))
    days = (at - at.min()).dt.days
    table = pd.DataFrame({"at": at, "month": at.dt.month, "hour": at.dt.hour, "age": 900 - days})
    table["price"] = days / 100 + random.normal(size=3000)
    assert samedist.compare(table[:1500], table[1500:], max=1).gate["passed"]


@pytest.mark.parametrize("is_later", [False, True])
def test_an_audit_accuses_a_blurred_series_and_no_fresh_one(is_later, random):
    whole = series(random, 2500, 0.98)
    real = whole[:2000]
    holdout = whole[2000:] if is_later else series(random, 2000, 0.98)
    blurred = real.assign(noise=real["noise"] + random.normal(0, 0.02, 2000))
    candidates = {"blurred": blurred} | {str(k): series(random, 2000, 0.98) for k in range(3)}
    options = {"time": "at", "metrics": "all,membership", "attacks": 1000, "max": "copied=1"}
    result = samedist.audit(real, candidates, holdout=holdout, **options)
    assert {failure["candidate"] for failure in result.gate["failures"]} == {"blurred"}
