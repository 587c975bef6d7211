"""What a saved result, and its page, give away of the original and of the sender."""

import base64
import itertools
import json
import re
import zlib

import numpy as np
import pytest

import samedist
from tests.helpers import mixed_table, run, write_csv
from tests.write.recount import band, needs_public_data, never_cases, public, with_sizes
from tests.write.test_plots import COLUMNS

# It says only whether a column has over two values, and follows from the metric's definition.
FOLLOWS_THE_METRICS = "judged_by_median_tree"


def all_but_metrics(result):
    saved = result.to_dict()
    del saved["candidates"]
    for plots in saved.get("detail", {}).get("candidates", ()):
        for histogram in plots["columns"].values():
            # They are `below_original` and `above_original`, with the candidate's own extremes.
            histogram.pop("below", None), histogram.pop("above", None)
    for column in saved["columns"]:
        del column[FOLLOWS_THE_METRICS]
    return saved


def moved(values, end, amount):
    values = values.copy()
    row = values.argmax() if end > 0 else values.argmin()
    values[row] += np.timedelta64(end * amount, "h") if values.dtype.kind == "M" else end * amount
    return values


@pytest.mark.exhaustive(sample=6)
@pytest.mark.parametrize("rows", [6, 10, 11, 17, 40, 300, 3000])
@pytest.mark.parametrize("detail", [True, False])
def test_moving_an_extreme_row_changes_only_the_metrics(rows, detail, random):
    makers = COLUMNS | {"constant": lambda random, rows: np.ones(rows)}
    numeric = [name for name, make in makers.items() if make(random, 2).dtype.kind != "M"]
    for _ in range(3 if detail else 1):
        original, candidate = (
            {name: make(random, size) for name, make in makers.items()} for size in (rows, 90)
        )
        before, *afters = (
            all_but_metrics(
                samedist.compare(
                    {name: moved(values, end, amount) for name, values in original.items()},
                    candidate,
                    metrics="per_column",
                    numeric=numeric,
                    detail=detail,
                )
            )
            for end, amount in [(1, 0), *itertools.product((1, -1), (3, 400_001))]
        )
        for after in afters:
            assert after == before


@pytest.mark.parametrize("rows", [12, 60, 1000])
@pytest.mark.parametrize("name", ["heavy", "outlier", "instants", "flag", "karnof"])
def test_moving_an_extreme_row_changes_no_plotted_pair(rows, name, random):
    original, candidate = (
        {"x": COLUMNS[name](random, size), "y": random.normal(size=size)} for size in (rows, 200)
    )
    seen = []
    for end, amount in [(1, 0), (1, 400_001), (-1, 400_001)]:
        detail = samedist.compare(
            original | {"x": moved(original["x"], end, amount)}, candidate
        ).detail
        seen.append((detail["bands"], detail["candidates"][0]["relations"]["pairs"]))
    assert seen[0] == seen[1] == seen[2]


def numbers_in(value):
    if isinstance(value, dict | list):
        held = value.values() if isinstance(value, dict) else value
        return {number for own in held for number in numbers_in(own)}
    return {value} if isinstance(value, float) else set()


@pytest.mark.parametrize("rows", [10, 11, 25, 200, 2000])
def test_no_count_is_small_and_no_value_is_one_row_s(rows, random):
    original = {name: make(random, rows) for name, make in COLUMNS.items()}
    original["pay"] = np.round(random.normal(5e6, 1e6, rows)) * (random.random(rows) < 0.12)
    original["far"] = random.integers(0, 30, rows) + original["pay"]
    original["label"] = [f"k{own}" for own in random.zipf(2, rows)]
    result = samedist.compare(
        original, original, numeric=["offset", "pay", "far"], categorical="label"
    )
    detail = result.detail
    for columns in (detail["original"], detail["candidates"][0]["columns"]):
        assert not {count for own in columns.values() for count in own["counts"]} & {1, 2, 3, 4}
    for pair in detail["candidates"][0]["relations"]["pairs"]:
        for table in (pair["original"], pair["candidate"]):
            assert all(own is None or own % 10 == 0 < own for row in table["counts"] for own in row)
    assert not {*original["pay"], *original["far"]} - set(range(30)) & numbers_in(detail)
    for name in ("exponential", "heavy", "outlier"):
        assert not set(original[name]) & numbers_in(result.to_dict())


def test_rare_labels_are_never_named_or_counted(device):
    original = {"who": ["common"] * 91 + ["five"] * 5 + ["SECRET"] * 4, "x": [1.0, 2] * 50}
    candidate = {"who": ["common"] * 20 + ["LEAKED"] * 10, "x": [1.0, 2] * 15}
    result = samedist.compare(original, candidate, device=device)
    assert not re.search("SECRET|LEAKED", json.dumps(result.to_dict()))
    assert result.detail["original"]["who"] == {
        "labels": ["common", "five"],
        "counts": [90, 5, 0],
        "empty": 0,
        "unit": 5,
    }
    assert result.detail["bands"]["who"] == {"labels": ["common and others", "five"]}


def test_no_extreme_of_the_holdout_is_told_even_in_a_subgroup(random):
    def table(spread):
        return {"site": random.choice(["a", "b"], 400), "pay": random.normal(0, spread, 400)}

    detail = samedist.compare(table(1), table(9), holdout=table(9), within="site").detail
    real, made = (re.findall(r'"extreme": (\w|-)', json.dumps(t)) for t in detail["candidates"])
    assert real == ["n"] * 6 and len(made) == 6 and "n" not in made


def histograms(detail):
    """Yield each real table's histograms, after its subgroup and whether it is the holdout."""
    yield None, False, detail["original"], detail["original"]
    for plots in detail["candidates"]:
        parts = [(part["subgroup"], part["detail"]) for part in plots.get("subgroups", ())]
        yield from ((name, False, part["original"], part["original"]) for name, part in parts)
        if plots["holdout"]:
            yield None, True, plots["columns"], detail["original"]
            for name, part in parts:
                yield name, True, part["candidates"][0]["columns"], part["original"]


def bars_of(histogram, bins, values, real):
    """Yield each bar's count, with the rows that it stands for. `real` has the original's range."""
    yield histogram["empty"], values.isna()
    counts = list(histogram["counts"])
    if "labels" in bins:
        places = values.astype(str).map({name: k for k, name in enumerate(bins["labels"])})
        places = places.fillna(len(counts) - 1)
    else:
        places = sum(
            values >= edge if k in bins.get("excluded", ()) else values > edge
            for k, edge in enumerate(bins["edges"])
        )
        for end, k, beyond in (
            ("below", 0, values < real.min()),
            ("above", -1, values > real.max()),
        ):
            rows = histogram.get(end, {"rows": 0})["rows"]
            counts[k] -= rows
            places = places.mask(beyond, -1)
            yield rows, beyond
    yield from ((count, (places == k) & values.notna()) for k, count in enumerate(counts))


def assert_no_bar_is_of_a_few(result, original, holdout, within, entity=None):
    saved = result.to_dict()
    unit = saved["count_unit"]
    shown = {0}
    parts = set()
    for subgroup, is_holdout, columns, bins in histograms(saved["detail"]):
        if subgroup and subgroup not in set(original[within].astype(str)):  # the pool
            shown.update(count for own in columns.values() for count in own["counts"])
            continue
        parts.add((bool(subgroup), is_holdout))
        real, table = (
            with_sizes(side, entity)[(side[within].astype(str) == subgroup) | (subgroup is None)]
            for side in (original, holdout if is_holdout else original)
        )
        for name in columns.keys() & bins.keys():
            for count, rows in bars_of(columns[name], bins[name], table[name], real[name]):
                people = table[entity][rows].nunique() if entity else rows.sum()
                assert count == 0 or people >= 5, (subgroup, name)
                assert abs(count - rows.sum()) < unit * (1.5 if entity and not count else 1)
                shown.add(count)
    assert parts == set(itertools.product((False, True), repeat=2))
    for plots in saved["detail"]["candidates"]:
        inner = [part["detail"]["candidates"][0] for part in plots.get("subgroups", ())]
        for pair in (
            pair for own in (plots, *inner) for pair in own.get("relations", {}).get("pairs", ())
        ):
            for table in (pair["original"], pair["candidate"]):
                shown.update(count or 0 for row in table["counts"] for count in row)
    shown.update(rule["original_rows"] for rule in saved["rules"])
    shown.update(own["combination_rows"] or 0 for own in saved["holdout"]["columns"].values())
    # So no sum or difference of any of them is a few people either.
    assert not any(count % unit for count in shown) and len(shown) > 10
    sizes = original[entity].value_counts() if entity else np.ones(4)
    assert unit > sum(sizes[:4])


@pytest.mark.parametrize("entity", [None, "person"])
def test_no_bar_and_no_difference_between_plots_is_of_a_few_people(entity, random):
    import pandas as pd

    def table(people):
        sizes = random.integers(1, 4 if entity else 2, people)
        rows = int(sizes.sum())
        site = np.repeat(random.choice(["a", "b", "c"], people, p=[0.6, 0.3, 0.1]), sizes)
        made = {
            name: COLUMNS[name](random, rows) for name in ("heavy", "karnof", "tenths", "counts")
        }
        made["label"] = [f"k{min(own, 20)}" for own in random.zipf(2, rows)]
        made["tenths"][random.integers(rows, size=2)] = np.nan
        made["person"] = np.repeat(random.permutation(10**6)[:people], sizes)
        return pd.DataFrame(made | {"site": site}).drop(columns=[] if entity else "person")

    original, candidate, holdout = table(1500), table(900), table(1100)
    result = samedist.compare(original, candidate, holdout=holdout, within="site", entity=entity)
    assert_no_bar_is_of_a_few(result, original, holdout, "site", entity)


@needs_public_data
@pytest.mark.parametrize("within", ["race", "sex"])
def test_no_bar_of_adult_is_of_a_few_people(within):
    original, holdout, fresh = (
        public(f"adult/{n}.csv.gz") for n in ("original", "holdout", "fresh")
    )
    result = samedist.compare(
        original, fresh, holdout=holdout, within=within, metrics="ks,relation,broken"
    )
    assert_no_bar_is_of_a_few(result, original, holdout, within)
    [wives] = [r for r in result.checked_rules if set(r["columns"]) == {"relationship", "sex"}]
    assert (wives["original_rows"], wives["chance"]) == (0, 0)


@needs_public_data
def test_no_bar_of_pbcseq_is_of_a_few_patients():
    table = public("pbcseq/pbcseq.csv")
    original, holdout = table[table["id"] % 2 == 0], table[table["id"] % 2 == 1]
    candidate = holdout.assign(bili=2 * holdout["bili"], id=holdout["id"] + 1000)
    result = samedist.compare(original, candidate, holdout=holdout, within="trt", entity="id")
    assert_no_bar_is_of_a_few(result, original, holdout, "trt", "id")


def test_a_candidate_that_copies_is_rounded_like_the_original(random):
    original = {name: COLUMNS[name](random, 403) for name in ("heavy", "tenths", "counts")}
    detail = samedist.compare(original, original).detail
    for name, ours in detail["original"].items():
        assert detail["candidates"][0]["columns"][name]["counts"] == ours["counts"]


def test_a_plot_s_edges_do_not_tell_a_few_rows_from_none(random):
    values = np.repeat([1.0, 2, 4, 5], 100)
    seen = [
        samedist.compare(np.append(values, odd), values + 0.25).detail["original"]
        for odd in ([], [3], [2.5, 3, 3, 3.5])
    ]
    assert seen[0] == seen[1] == seen[2]


def test_a_pair_that_rounding_would_blur_is_left_out(random):
    def pairs(rows):
        tables = [{k: random.choice(list("abcdefg"), n) for k in "xy"} for n in (5000, rows)]
        return samedist.compare(*tables).detail["candidates"][0]["relations"]["pairs"]

    assert len(pairs(5000)) == 1 and pairs(150) == []


def combination_rules(table, **options):
    result = samedist.compare(table, table, metrics="broken", detail=False, **options)
    return [rule for rule in result.checked_rules if rule["kind"] == "combination"]


@pytest.mark.parametrize("visits", [1, 4])
def test_one_person_leaves_no_gap_in_a_rule(visits, random):
    """A test is only ever left out where the level is empty, but for one person."""
    level = np.where(np.arange(4000) % 5 == 0, np.nan, random.lognormal(7, 0.5, 4000))
    table = {"level": level, "test": np.where(np.isnan(level), "skipped", "done")}
    options = {}
    if visits > 1:
        table["person"], options["entity"] = np.arange(4000) // visits, "person"
    [before] = combination_rules(table, **options)
    for share in (0.3, 0.6, 0.9):
        odd = {name: values.copy() for name, values in table.items()}
        odd["level"][:visits], odd["test"][:visits] = np.nanquantile(level, share), "skipped"
        [after] = combination_rules(odd, **options)
        assert sorted(never_cases(after["rule"])) == sorted(never_cases(before["rule"]))
        assert (after["original_rows"], after["chance"]) == (0, 0)
    assert "if test is skipped, level is never filled in" in before["rule"]


@needs_public_data
@pytest.mark.parametrize("name", ["pbcseq/pbcseq.csv", "aids/aids_original_data.csv"])
def test_no_gap_or_edge_of_a_public_table_s_rules_is_one_person_s(name):
    table = public(name).drop(columns="pidnum", errors="ignore")
    entity = "id" if "id" in table else None
    people = table[entity] if entity else table.index.to_series()
    rules = combination_rules(table, entity=entity)
    told = [cases for rule in rules if (cases := never_cases(rule["rule"]))]
    assert len(told) > 5
    for cases in told:
        for column, words in (side for case in cases for side in case):
            for text in re.findall(r"[\d.]+", words) if table[column].dtype.kind in "if" else ():
                is_round = len(text.replace(".", "").strip("0")) <= 3
                assert is_round or people[table[column] == float(text)].nunique() >= 5, words
        for one, other in itertools.combinations(cases, 2):
            for k in (0, 1):
                column = table[one[k][0]]
                ranges = [column[band(column, case[k][1])] for case in (one, other)]
                if one[1 - k] == other[1 - k] and column.dtype.kind in "if":
                    low, high = sorted(ranges, key=lambda values: values.min())
                    gap = (column > low.max()) & (column < high.min())
                    gap &= band(table[one[1 - k][0]], one[1 - k][1])
                    assert not 0 < people[gap].nunique() < 5, cases


def page_text(path):
    """With the packed data opened, and without Plotly."""
    page = path.read_text()
    packed = re.search(r'id="data">(.*?)<', page)[1]
    return page.partition("<script")[0] + zlib.decompress(base64.b64decode(packed)).decode()


def test_the_page_rounds_the_fields_that_the_json_keeps_exact(folder, random):
    original, candidate = ({k: random.uniform(1, 2, 403) for k in "xy"} for _ in range(2))
    original["x"][:7], original["y"][:2] = 0.5, np.nan
    candidate["x"][0] = 0.9
    result = samedist.compare(original, candidate)
    result.save("r.html")
    page, _, data = page_text(folder / "r.html").rpartition("\n")
    data = json.loads(data[data.index('{"') :])
    titles = [field["title"] for field in data["fields"]]
    shown = dict(zip(titles, data["candidates"][0]["values"], strict=True))
    assert result["below_candidate"][0, 0] == 7 and shown["Low values lost"][0] == 5
    assert result["n"][0, 1] == 401 and not any(401 in (own or ()) for own in shown.values())
    assert "rounds counts of real rows to multiples of 5" in page


def test_no_saved_run_counts_fewer_than_five_real_people(folder, random):
    def table(rows):
        return {"x": random.uniform(1, 2, rows), "kind": random.choice(["a", "b"], rows)}

    original, holdout, candidate = table(400), table(400), table(400)
    original["x"][:3], original["kind"][:1], holdout["x"][:2] = 0.5, "c", 3
    candidate["x"][0] = 0.9
    result = samedist.compare(original, candidate, holdout=holdout)
    rows = result.to_arrow().to_pylist()
    runs = [row[run] for row in rows for run in ("below_candidate", "lost_label")]
    runs += [row["above_original"] for row in rows if row["holdout"]]
    assert not set(runs) & {1, 2, 3, 4}

    # Beside a far larger table so few decide the verdict, which a saved result must still give.
    samedist.compare(original, table(40_000), fail_on_different=True).save("r.json")
    assert run("report", "r.json", "--tolerance", 0.001).exit_code == 1


def test_the_page_names_no_folder(folder, random):
    private = folder / "Doe, Jane" / "secret project"
    write_csv(private / "real.csv", mixed_table(random, 60))
    write_csv(private / "made" / "one.csv", mixed_table(random, 60) | {"more": range(60)})
    write_csv(private / "made" / "bad.csv", mixed_table(random, 60) | {"size": ["a/b"] * 60})
    (private / "made" / "notes.txt.bak").write_text("")
    tables = private / "real.csv", private / "made", private / "gone.csv"
    done = run("compare", *tables, "--max", 0.01, "-o", "r.html", "-o", "r.json")
    assert "secret project" in done.stderr
    for text in (page_text(folder / "r.html"), samedist.Result.load("r.json")._repr_html_()):
        assert "gone.csv" in text and "a/b" in text
        assert not re.search(f"secret|Jane|{folder.name}", text)


def test_candidates_named_by_their_paths_lose_the_folders(folder, random):
    names = ["/home/jane/runs/a/1.csv", "/home/jane/runs/b/1.csv"]
    candidates = {name: mixed_table(random, 60, 1) for name in names}
    result = samedist.power(mixed_table(random, 60), candidates, max=0, replicates=20, sizes=[20])
    result.save("r.html")
    text = page_text(folder / "r.html")
    assert "jane" not in text and "a/1.csv" in text and "b/1.csv" in text
    assert result.names == names


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/a/b c/d.csv, line 3, column 'km/h': bad", "d.csv, line 3, column 'km/h': bad"),
        ("/a/x.csv has less than /b/y.csv.", "x.csv has less than y.csv."),
        (r"C:\Users\Jane Doe\x.csv does not exist", "x.csv does not exist"),
        ("No such file: '/a/v1.2/x.csv'", "No such file: 'x.csv'"),
        ("~/data/made: left out a.txt", "made: left out a.txt"),
        ("made/x.csv: 1/2/2020 and 3 / 4", "made/x.csv: 1/2/2020 and 3 / 4"),
    ],
)
def test_only_absolute_paths_are_shortened(text, expected):
    from samedist.write.report.folders import without_folders

    assert without_folders(text) == expected


@pytest.mark.parametrize(("people", "ignored"), [(14, False), (40, False), (300, True)])
def test_no_bar_or_sentence_has_the_number_of_a_suspected_person(people, ignored, random):
    import pandas as pd

    def table():
        who = np.repeat(np.arange(people), 3000 // people)
        weights = random.normal(75, 9, people).round()
        weights[0] = 213
        born = np.datetime64("1950-01-01") + random.integers(9000, size=people)
        fixed = {"patient": who.astype(str), "weight": weights[who], "born": born[who]}
        return pd.DataFrame(fixed | {name: random.normal(size=len(who)) for name in "abc"})

    original, candidate = table(), table().query("weight < 200")
    result = samedist.compare(original, candidate, ignore=["patient"] * ignored)
    plots = result.to_dict()["detail"]["original"]
    assert "a" in plots and ("weight" in plots or people < 20)
    if bins := plots.get("weight"):
        for count, rows in bars_of(bins, bins, original["weight"], original["weight"]):
            assert count == 0 or original["patient"][rows].nunique() >= 5
    assert not any("213" in finding["text"] for finding in result.findings())
    assert result.to_dict()["candidates"][0]["columns"]["weight"].get("lost_high") is None
    settled = samedist.compare(original.drop(columns="patient"), candidate, ignore="patient")
    np.testing.assert_array_equal(settled["differs"][0], result["differs"][0, -5:])
