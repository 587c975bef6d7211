"""What a figure says is recounted from the raw data."""

import html
import re

import numpy as np
import pytest

import samedist
from tests import plain
from tests.helpers import FIXTURES, SHAPES, assert_close, column, run_json

DAY = np.datetime64("2020-01-01T00:00:00", "ms")


def dates(random, rows, span, unit):
    return DAY + random.integers(0, span, rows).astype(f"m8[{unit}]")


def with_outlier(values):
    values[0] = 99_999_999
    return values


COLUMNS = {
    "exponential": lambda random, rows: random.exponential(3, rows),
    "heavy": lambda random, rows: random.lognormal(0, 3, rows),
    "spike_at_0": lambda random, rows: random.exponential(700, rows) * (random.random(rows) < 0.6),
    "spike_inside": lambda random, rows: np.where(
        random.random(rows) < 0.3, 2.5, random.normal(0, 3, rows)
    ),
    "flag": lambda random, rows: (random.random(rows) < 0.3) * 1.0,
    "karnof": lambda random, rows: random.choice(
        [70.0, 80, 90, 100], rows, p=[0.01, 0.04, 0.4, 0.55]
    ),
    "thirds": lambda random, rows: random.integers(0, 4, rows) / 3,
    "tenths": lambda random, rows: np.round(random.normal(3, 1.5, rows), 1),
    "counts": lambda random, rows: random.poisson(9, rows) * 1.0,
    "outlier": lambda random, rows: with_outlier(random.normal(50, 10, rows)),
    "offset": lambda random, rows: 1.7e9 + random.integers(0, 1000, rows),
    "days": lambda random, rows: dates(random, rows, 900, "D"),
    "week": lambda random, rows: dates(random, rows, 6, "D"),
    "years": lambda random, rows: dates(random, rows, 20_000, "D") - np.timedelta64(20_000, "D"),
    "instants": lambda random, rows: dates(random, rows, 90_000_000, "ms"),
}


def holds(words, values):
    """Which values a bin's own words take in."""
    is_date, inside = values.dtype.kind == "M", np.ones(len(values), bool)
    for clause in html.unescape(words).split(", "):
        relation, text = re.fullmatch(r"([a-z ]+ )?(.*)", clause).groups()
        bound = np.datetime64(text.replace(" ", "T")) if is_date else float(text.replace(",", ""))
        equal = values == bound
        if not is_date:
            with np.errstate(over="ignore"):
                equal |= abs(values - bound) <= min(1e-12 * abs(bound), 0.25)
        below, above = (values < bound) & ~equal, (values > bound) & ~equal
        inside &= {
            None: equal,
            "under ": below,
            "before ": below,
            "up to ": below | equal,
            "from ": above | equal,
            "over ": above,
            "after ": above,
        }[relation]
    return inside


def in_bar(words, values, original):
    """Which values a bar's words take in, beside those of the original's range."""
    lowest, highest = np.nanmin(original), np.nanmax(original)
    beyond = {"below": values < lowest, "above": values > highest}
    if side := re.match(r"(\w+) the original's range", words):
        is_date = values.dtype.kind == "M"
        low, high = ("before", "after") if is_date else ("below", "above")
        return {low: beyond["below"], high: beyond["above"]}[side[1]]
    plain_words = words.removesuffix(", within the original's range")
    inside = np.isnan(values) if words == "(empty)" else holds(plain_words, values)
    return inside if words == plain_words else inside & ~beyond["below"] & ~beyond["above"]


def assert_true(result, name, tables):
    """A candidate's bars are exact, and the original's are off by less than its unit."""
    bars = result.plot("0", name).data
    unit = result.to_dict()["count_unit"]
    totals = [0, 0]
    hidden = 0
    for k, trace in enumerate(bars):
        counted = np.array([in_bar(w, tables[k > 0], tables[0]).sum() for w in trace.hovertext])
        shown = np.array(trace.customdata) * len(tables[k > 0])
        assert shown == pytest.approx(counted, abs=0.001 if k else unit - 0.999), name
        assert trace.y == trace.customdata
        totals[k > 0] += counted.sum()
        hidden += 0 if k else counted[counted < unit].sum()
    assert totals[1] == len(tables[1]) and len(tables[0]) - totals[0] < unit * len(bars[0].y)
    if sum(words != "(empty)" for words in bars[0].hovertext) < 4:
        return
    *curves, gap = result.plot("0", name, view="cumulative").data
    for trace, values, rows in zip(curves, tables, (unit + hidden, 0), strict=True):
        present = values[~np.isnan(values)]
        counted = [holds(words, present).mean() for words in trace.hovertext]
        assert trace.y == pytest.approx(counted, abs=1e-6 + rows / len(present)), name
    assert abs(gap.y[0] - gap.y[1]) == max(abs(np.subtract(curves[0].y, curves[1].y)))


def blurred(random, values):
    """As a generator might: some values move a little, and some are lost."""
    values = values.copy()
    if values.dtype.kind == "f":
        values[::3] += random.normal(0, 0.4, len(values[::3]))
    values[1::7] = np.nan if values.dtype.kind == "f" else np.datetime64("NaT")
    return values


@pytest.mark.parametrize("rows", [40, 300, 5000])
def test_every_plotted_share_is_the_data_s(rows, random):
    for _ in range(2):
        original = {name: make(random, rows) for name, make in COLUMNS.items()}
        candidate = {name: blurred(random, make(random, 200)) for name, make in COLUMNS.items()}
        result = samedist.compare(original, candidate, metrics="per_column", numeric="offset")
        # In a tiny table, rounding leaves too little of some.
        assert len(result.detail["original"]) >= len(COLUMNS) - 3 * (rows < 100)
        for name in result.detail["original"]:
            assert_true(result, name, (original[name], candidate[name]))


def test_awkward_numbers_are_plotted_truly_on_every_device(random, device):
    original, candidate = (
        {shape: column(random, shape, rows, 0.1) for shape in SHAPES} for rows in (400, 150)
    )
    result = samedist.compare(original, candidate, metrics="per_column", device=device)
    assert set(result.detail["original"]) == set(SHAPES) - {"constant"}
    if device != "cpu":  # A GPU machine may lack Plotly. The figures follow from the detail.
        on_cpu = samedist.compare(original, candidate, metrics="per_column", device="cpu")
        assert_close(result.detail, on_cpu.detail)
        return
    for name in result.detail["original"]:
        assert_true(result, name, (original[name], candidate[name]))


def test_no_value_is_said_to_be_where_none_is(random):
    """Edges were once rounded after counting, so that small positive values read as at most 0."""
    original = COLUMNS["spike_at_0"](random, 2000)
    result = samedist.compare(original, np.maximum(original, random.random(2000) + 0.01))
    ours, theirs, *_ = result.plot().data
    assert (ours.hovertext[0], theirs.customdata[0]) == ("up to 0", 0)
    gap = result.plot(view="cumulative").data[2]
    assert gap.y[0] - gap.y[1] == pytest.approx(result["ks_exact"][0, 0], abs=10 / 2000)


def test_values_outside_the_original_s_range_have_a_bar_and_an_extreme(random, device):
    def table(rows):
        return {"carat": random.uniform(0.2, 3, rows), "day": dates(random, rows, 900, "D")}

    original, holdout, candidate = table(2000), table(1000), table(1500)
    candidate["carat"][:183] = random.uniform(-0.43, 0, 183)
    candidate["carat"][200] = 912.3
    holdout["carat"] = np.append(np.resize(original["carat"], 991), [50] * 9)
    candidate["day"] = original["day"][:1500].copy()
    candidate["day"][:2] = original["day"].max() + np.timedelta64(3, "D")
    result = samedist.compare(original, candidate, holdout=holdout, device=device)
    real, made = (plots["columns"] for plots in result.detail["candidates"])
    below = (candidate["carat"] < original["carat"].min()).sum()
    assert made["carat"]["below"] == {"rows": below, "extreme": -0.43}
    assert made["carat"]["above"]["extreme"] == 910
    # Two rows so near the original's last day could be noisy copies of its last row.
    assert made["day"]["above"] == {"rows": 2, "extreme": None} and "below" not in made["day"]
    assert real["carat"]["above"] == {"rows": 10, "extreme": None}
    if device == "cpu":
        figure = result.plot("0", "carat")
        assert figure.data[2].x[0] < min(figure.data[1].x) and figure.data[2].text[0] == str(below)
        told = (
            f"{below} values (12% of the rows) are below the original's range, down to about -0.43."
        )
        assert told in figure.layout.meta["caption"]


def test_the_bar_outside_the_range_counts_rows_where_the_runs_count_entities(random):
    def table():
        return {"who": np.arange(900) // 3, "x": random.normal(size=900), "y": random.random(900)}

    original, candidate = table(), table()
    candidate["x"] = candidate["x"].clip(-1, 1)
    candidate["x"][:30] = -50
    result = samedist.compare(original, candidate, entity="who")
    assert result["below_original"][0, 0] == 10
    assert_true(result, "x", (original["x"], candidate["x"]))


def test_a_case_s_bars_are_shares_of_its_own_values(random):
    references, cases = (
        [random.normal(size=n) for n in sizes] for sizes in ((100, 400), (60, 300))
    )
    cases[0][:15] = np.nan
    ours, theirs, *outside = samedist.paired(references, {"a": cases}).plot("a", "0").data
    assert ours.hovertext[-1] == "(empty)" and (ours.y[-1], theirs.y[-1]) == (0, 0.25)
    assert sum(ours.y) == pytest.approx(1) == sum(sum(bars.y) for bars in (theirs, *outside))


def plotted_names(result):
    return [plots["name"] for plots in result.detail["candidates"]]


@pytest.mark.parametrize("in_one_batch", [True, False])
def test_the_worst_in_each_of_the_worst_columns_and_the_one_shown_are_plotted(in_one_batch, random):
    original, candidates = random.normal(size=(200, 14)), random.normal(size=(100, 200, 14))
    given = candidates if in_one_batch else {str(i): table for i, table in enumerate(candidates)}
    options = {"metrics": "ks", "memory_limit": None if in_one_batch else "8M"}
    result = samedist.compare(original, given, **options)
    distances, names = result["distance"], np.array(result.names)
    for j in np.argsort(-distances.max(axis=0), kind="stable")[:10]:
        assert set(names[distances[:, j] == distances[:, j].max()]) & set(plotted_names(result))
    assert {*result.ranking[:12], *result.ranking[-3:]} < set(plotted_names(result))
    other = next(name for name in result.ranking if name not in plotted_names(result))
    shown = samedist.compare(original, given, show=other, **options)
    assert set(plotted_names(shown)) == {other, *plotted_names(result)}
    bars = shown.plot(other, "3").data[1]
    counted = [in_bar(w, candidates[int(other), :, 3], original[:, 3]) for w in bars.hovertext]
    assert bars.y == pytest.approx(np.mean(counted, axis=1))


def test_show_keeps_that_candidate_s_plots(folder, random):
    np.save("real.npy", random.normal(size=(100, 2)))
    np.save("made.npy", random.normal(size=(60, 100, 2)))
    middling = run_json("compare", "real.npy", "made.npy")
    kept = {plots["name"] for plots in middling["detail"]["candidates"]}
    name = next(c["name"] for c in middling["candidates"] if c["name"] not in kept)
    saved = run_json("compare", "real.npy", "made.npy", "--show", name)
    assert {plots["name"] for plots in saved["detail"]["candidates"]} == {name, *kept}


def test_the_picture_has_the_column_s_shape(random):
    table = {name: COLUMNS[name](random, 5000) for name in COLUMNS}
    result = samedist.compare(table, table, metrics="per_column", numeric="offset")

    def bars(name):
        return result.plot("0", name).data[0]

    assert bars("flag").hovertext == ("up to 0", "from 1")
    assert bars("karnof").hovertext == ("up to 70", "80", "90", "from 100")
    assert max(bars("outlier").customdata) < 0.12 and max(bars("heavy").customdata) < 0.25
    assert "2.5" in bars("spike_inside").hovertext
    heights = bars("exponential").y
    assert heights[0] > 2 * heights[6] > 4 * heights[12]
    assert max(len(own["edges"]) for own in result.detail["original"].values()) <= 40


@pytest.mark.parametrize("name", ["tenths", "thirds"])
@pytest.mark.parametrize("stored", ["noisy", "float32 candidate", "float32 original"])
def test_a_copy_in_another_form_has_the_same_plot(name, stored, random, device):
    values = COLUMNS[name](random, 600)
    original, candidate = {
        "noisy": (values, values * (1 + random.choice([-4e-16, 4e-16], 600))),
        "float32 candidate": (values, values.astype(np.float32)),
        "float32 original": (values.astype(np.float32), values),
    }[stored]
    detail = samedist.compare(original, candidate, device=device).detail
    expected = samedist.compare(values, values).detail["original"]["0"]["counts"]
    assert detail["original"]["0"]["counts"] == expected
    assert detail["candidates"][0]["columns"]["0"]["counts"] == expected


@pytest.mark.parametrize("labels", [2, 7, 60])
def test_every_label_s_share_is_the_data_s(labels, random):
    def drawn(rows, most):
        return np.array([f"k{own}" for own in np.minimum(random.zipf(1.3, rows), most)])

    tables = drawn(2000, labels), drawn(500, labels + 2)
    figure = samedist.compare(*({"k": own} for own in tables)).plot()
    for trace, values in zip(figure.data, tables, strict=True):
        *named, others = trace.hovertext
        counted = [
            *((values == label).mean() for label in named),
            1 - np.isin(values, named).mean(),
        ]
        leeway = 4 / len(values) if trace.name == "original" else 0
        assert others == "(other labels)" and trace.x == pytest.approx(counted, abs=leeway + 1e-6)


def test_a_pair_s_cells_are_the_data_s_to_the_nearest_ten(random):
    def table(rows, tie):
        size = random.integers(1, 4, rows)
        kind = np.where(random.random(rows) < tie, size - 1, random.integers(0, 3, rows))
        return {"size": size * 10.0, "kind": np.array(["a", "b", "c"])[kind]}

    tables = table(2000, 0.8), table(1500, 0)
    figure = samedist.compare(*tables).plot("0", "kind", "size")
    assert figure.layout.yaxis.ticktext == ("≤ 10", "20", "≥ 30")
    assert figure.layout.xaxis.ticktext == ("a", "b", "c")
    for trace, own in zip(figure.data, tables, strict=True):
        counts = [
            [((own["size"] == s) & (own["kind"] == k)).sum() for k in "abc"] for s in (10, 20, 30)
        ]
        assert np.array(trace.z) * len(own["size"]) == pytest.approx(np.array(counts), abs=5.2)


def test_the_matrix_holds_each_column_s_relation(random):
    original = random.normal(size=(500, 1)) + random.normal(size=(500, 4))
    result = samedist.compare(original, random.normal(size=(500, 4)))
    matrix = np.full((4, 4), np.nan)
    matrix[1:, :-1] = np.array(result.plot().data[0].z, float)
    worst = np.fmax.reduce(np.fmax(matrix, matrix.T), axis=1)
    assert worst == pytest.approx(result["relation"][0], abs=1e-4)


def test_trees_are_cut_and_rounded(random):
    original, candidate = random.normal(50, 10, 100), random.normal(50, 10, 30)
    detail = samedist.compare(original, candidate).detail
    # 100 values leave 5 between the medians of 4 levels, and 30 between those of 2.
    for saved, values, depth in (
        (detail["original"], original, 4),
        (detail["candidates"][0]["columns"], candidate, 2),
    ):
        assert saved["0"]["tree"] == pytest.approx(plain.tree(sorted(values), depth), abs=1)
        assert all(median.is_integer() for median in saved["0"]["tree"])


def test_the_edges_of_format_1_are_called_approximate():
    figure = samedist.Result.load(FIXTURES / "result_v1_compare.json").plot(column="size")
    assert all("about" in words for words in figure.data[0].hovertext if words != "(empty)")
    assert "rounded after counting" in figure.layout.meta["caption"]
