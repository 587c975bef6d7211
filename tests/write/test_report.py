"""The HTML report in headless Chromium, and users' text in every output."""

import csv
import os
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import samedist
from samedist.score import catalogue
from tests.helpers import FIXTURES, mixed_table, run, write_csv

HOSTILE = [
    "<script>alert(1)</script>",
    "</script><img src=x onerror=alert(1)>",
    "<a href='x'>a</a>",
    "=1+1",
    "[bold]b[/bold]",
    "__proto__",
    "%{x}&amp;",
    "a\x1b[31m\x07\u202eb",
]
SHOWN = [*HOSTILE[:-1], r"a\x1b[31m\x07\u202eb"]


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def click_cell(page, row, rows, column, columns, plot="#map"):
    area = page.locator(f"{plot} .nsewdrag")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    x = box["x"] + box["width"] * (column + 0.5) / columns
    y = box["y"] + box["height"] * (row + 0.5) / rows
    page.mouse.move(x, y)
    page.wait_for_selector(f"{plot} .hovertext")
    hovered = page.text_content(f"{plot} .hovertext")
    page.mouse.click(x, y)
    return hovered


def traces(page, box, place=0):
    return page.evaluate(f"document.querySelectorAll('#{box} .js-plotly-plot')[{place}].data")


def assert_shows(page, candidate, column):
    """The title, and the menus."""
    expect(page.locator("#close-up-title")).to_have_text(f"{column} in {candidate}")
    assert page.text_content("#candidate option:checked") == candidate
    assert page.text_content("#column option:checked") == column


def names_in(page, table):
    return page.locator(f"#{table} tbody .name:visible").all_inner_texts()


def without_a_third(table):
    return table | {"size": np.where(np.arange(len(table["size"])) % 3, table["size"], np.nan)}


@pytest.fixture(scope="module")
def judged():
    random = np.random.default_rng(1)
    original = mixed_table(random, 600)
    candidates = {
        "made/near": mixed_table(random, 600),
        "made/far": mixed_table(random, 600, 2),
        "holes": without_a_third(mixed_table(random, 600)),
        "copy": original,
    }
    holdout = mixed_table(random, 600)
    return samedist.bootstrap(original, candidates, holdout=holdout, replicates=50, max=0.2)


def test_the_page_opens_with_the_decision_and_its_reasons(opened, judged):
    page = opened(judged)
    assert page.inner_text(".headline") == "1 of 4 candidates passes the gate: made/near."
    assert "distance is at most 0.2 in every column" in page.inner_text("#fine-print")
    page.click("#open-all")
    rows = page.locator("#verdicts > li").all_inner_texts()
    verdicts = [" ".join(own.split()).lstrip("1234 ") for own in rows]
    told = dict(zip([*judged.ranking, "holdout"], verdicts, strict=True))
    assert told["made/near"].startswith("Passes") and told["holdout"].startswith("Real data")
    assert "In size, distance 0.3333 is over the limit 0.2." in told["holes"]
    assert "size: 33% of its cells are empty" in told["holes"]
    assert told["copy"].startswith("Fails copy") and "It copies real data." in told["copy"]
    assert names_in(page, "columns")[0] == "size" and names_in(page, "copied")[0] == "copy"
    assert f"{judged.generators[0]['score']:.4f}" in page.inner_text("#generators")
    assert samedist.__version__ in page.inner_text("footer")


def test_a_cell_shows_its_verdict_and_the_figures_of_plot(opened, judged):
    page = opened(judged)
    assert "fails the gate" in click_cell(page, judged.ranking.index("holes"), 5, 0, 5)
    assert_shows(page, "holes", "size")
    assert page.inner_text("#cell-verdict .badge") == "Fails"
    assert page.inner_text("#cell-verdict li").startswith("33% of its cells are empty")
    numbers = " ".join(page.inner_text("#numbers").split())
    assert "Original's values 600" in numbers and "Candidate's values 400" in numbers
    assert catalogue.metrics()["tv"].meaning in numbers
    for place, view in enumerate(["shares", "cumulative", "trees"]):
        expected = judged.plot("holes", "size", view=view).data[1].y
        assert traces(page, "cell-figures", place)[1]["y"] == list(expected)
    assert traces(page, "cell-figures")[1]["hovertext"][-1] == "(empty)"

    worst = judged.pairs("holes").iloc[0]
    page.select_option("#pair", index=0)
    expect(page.locator("#relations-title")).to_contain_text(
        f"{worst['first']} and {worst['second']}"
    )
    expected = judged.plot("holes", worst["first"], worst["second"]).data[1].z
    assert traces(page, "pair-figure")[1]["z"] == list(map(list, expected))
    assert [len(own["x"]) for own in page.evaluate("document.getElementById('map').data")[2:]] == [
        sum(failure["column"] is not None for failure in judged.gate["failures"])
    ]


def test_the_keyboard_chooses_and_sorts(opened, judged):
    page = opened(judged)
    page.focus("#ranking th:last-child button")
    page.keyboard.press("Tab")
    assert page.inner_text(":focus") == judged.ranking[0]
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    second = judged.names.index(judged.ranking[1])
    assert_shows(page, judged.ranking[1], judged["worst_column"][second])
    expect(page.locator("#close-up")).to_be_focused()

    page.focus("#ranking button:text-is('Distance')")
    by_distance = [judged.names[i] for i in judged.distance.argsort()]
    for expected in (by_distance, by_distance[::-1]):
        page.keyboard.press("Enter")
        assert names_in(page, "ranking") == expected


@pytest.mark.exhaustive
def test_after_back_the_menus_and_the_plots_agree(opened, judged):
    page = opened(judged)
    for menu, label in (("candidate", "holes"), ("column", "count"), ("column", "label")):
        page.select_option(f"#{menu}", label=label)
        expect(page.locator("#close-up-title")).to_contain_text(label)
    page.go_back()
    assert_shows(page, "holes", "count")
    page.goto("about:blank")
    page.go_back()
    assert_shows(page, "holes", "count")
    assert traces(page, "cell-figures")[1]["y"] == list(judged.plot("holes", "count").data[1].y)


@pytest.mark.exhaustive
def test_a_phone_shows_all_and_keeps_names_apart(opened, random):
    long = "a_rather_long_name_that_goes_on_and_on_"
    columns = [f"{long}{end}" for end in ("first", "second", "third")]
    tables = [dict(zip(columns, random.normal(k / 2, 1, (3, 200)), strict=True)) for k in range(4)]
    candidates = {f"{long}{k}_{long}": table for k, table in enumerate(tables[1:])}
    page = opened(samedist.power(tables[0], candidates, max=0.1, replicates=20), width=390)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    scrolls = "(all) => all.some((own) => /auto|scroll/.test(getComputedStyle(own).overflow))"
    assert not page.locator("main *").evaluate_all(scrolls)
    widths = page.locator("td.name:visible, .who a").evaluate_all(
        "(all) => all.map((own) => own.offsetWidth)"
    )
    assert min(widths) > 180
    for selector in ("#map .xtick", "#map .ytick", "#candidate option", "#column option"):
        assert len(set(page.locator(selector).all_text_contents())) == 3


@pytest.mark.exhaustive
def test_print_keeps_every_row_and_every_failure(opened, random):
    candidates = random.normal(size=(100, 300, 4))
    candidates[:6] += 1
    result = samedist.compare(random.normal(size=(300, 4)), candidates, max=0.25)
    assert len(result.gate["failures"]) == 24
    page = opened(result)
    assert len(names_in(page, "ranking")) == 10
    assert page.locator("#verdicts .badge.bad:visible").count() == 5
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})
    page.evaluate("document.getElementById('open-all').click()")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert names_in(page, "ranking") == result.ranking
    assert page.locator("#verdicts > li:visible").count() == 100
    assert page.locator(".failures li:visible").count() == 24
    assert page.evaluate("document.documentElement.scrollWidth") == 700
    page.emulate_media(media="screen")
    page.click("#ranking + .show-all")
    assert names_in(page, "ranking") == result.ranking


@pytest.mark.exhaustive
def test_power_says_how_many_rows_are_enough(opened, random):
    original = {"x": random.normal(size=2000), "y": random.normal(size=2000)}
    candidates = {
        name: {"x": random.normal(size=2000), "y": random.normal(shift, 1, 2000)}
        for name, shift in (("same", 0), ("shifted", 0.6))
    }
    result = samedist.power(original, candidates, replicates=200, sizes=[10, 100, 500, 1500])
    page = opened(result)
    assert "100 rows of shifted" in page.inner_text(".headline")
    assert "in y" in page.inner_text("#study-title")
    by_column = page.locator("#rows-by-column td").all_inner_texts()
    sizes = [cell.partition(" (")[0] for cell in by_column]
    assert sizes == ["y", "more than 500", "100", "x", "more than 500", "more than 500"]
    needed = page.locator("#rows-needed tbody tr").all_inner_texts()
    assert needed[0].split()[:4] == ["same", "more", "than", "500"]
    assert re.match(r"shifted\s100 \(\d+%\)\sy", needed[1])
    for name in "xy":
        page.click(f"#rows-by-column a:text-is('{name}')")
        assert page.text_content("#study-menu option:checked") == name
    expect(page.locator("#study-title")).to_contain_text("in y")
    rows = [row for row in result.study if (row["column"], row["metric"]) == ("y", "ks")]
    assert traces(page, "study-figures", 1)[1]["y"] == [row["power"]["shifted"] for row in rows]
    shown = page.locator("#study-table tbody tr:first-child td").all_inner_texts()
    assert shown[1:] == [f"{row['threshold']:.4f}" for row in rows]
    assert opened(samedist.power(original, replicates=20)).is_visible("#study-figures figure")


@pytest.mark.exhaustive
def test_a_cell_with_no_plot_says_how_to_get_one(opened, random):
    with pytest.warns(UserWarning):
        result = samedist.compare(
            mixed_table(random, 99), [mixed_table(random, 99), "gone.csv"], detail=False
        )
    page = opened(result)
    assert "Distance" in page.inner_text("#numbers")
    assert "without --no-detail" in page.inner_text("#cell-figures")
    page.click("#ranking tbody tr:last-child a")
    expect(page.locator("#candidate-verdict")).to_contain_text("does not exist")


@pytest.mark.exhaustive(sample=1)
@pytest.mark.parametrize("path", sorted(FIXTURES.glob("result_v*.json")), ids=lambda p: p.stem)
def test_every_released_version_is_drawn(path, opened):
    result = samedist.Result.load(path)
    page = opened(result)
    assert names_in(page, "ranking")[: len(result.ranking)] == result.ranking
    for name in result.column_names:
        page.select_option("#column", label=name)
        assert_shows(page, result.ranking[0], name)
        assert page.is_visible("#cell-figures .js-plotly-plot >> nth=0") == bool(result.detail)


@pytest.mark.exhaustive
def test_a_thousand_candidates_of_a_hundred_columns(opened, random):
    original, candidates = (
        random.lognormal(size=(1000, 100)),
        random.lognormal(0.5, 1, (1000, 203, 100)),
    )
    page = opened(samedist.compare(original, candidates, metrics="per_column", max=0.05))
    assert os.path.getsize("report.html") < 15e6
    assert page.text_content("#metric option:checked") == "Verdict"
    page.select_option("#candidate", index=500)
    expect(page.locator("#cell-figures")).to_contain_text("--show NAME")
    page.select_option("#candidate", index=999)
    expect(page.locator("#cell-figures .js-plotly-plot")).to_have_count(3)


@pytest.fixture
def hostile(folder):
    labels = [f"{text}." for text in HOSTILE]
    table = dict.fromkeys(HOSTILE, labels * 6)
    other = dict.fromkeys(HOSTILE, labels[:4] * 12)
    files = [write_csv(f"{name.replace('/', '')}.csv", other) for name in HOSTILE]
    return write_csv("<b>o.csv", table), *files


def test_text_stays_text_in_html(hostile, opened):
    page = opened(samedist.compare(hostile[0], hostile[1:], max=0, categorical=HOSTILE))
    assert page.locator("#column option").all_text_contents()[2:] == SHOWN[2:]
    assert page.locator("#map .xtick text").all_text_contents()[2:] == SHOWN[2:]
    labels = page.locator("#cell-figures .ytick text").all_text_contents()
    assert {f"{text}." for text in SHOWN[2:]} <= set(labels)
    assert set(SHOWN[2:-1]) <= set(page.locator("#matrix .xtick text").all_text_contents())
    assert SHOWN[2] in click_cell(page, 0, 8, 2, 8)
    assert page.inner_text("h1") == "How close to <b>o?"
    assert not page.query_selector("body img, body a:not([href^='#']), body b")


def test_text_stays_text_in_a_notebook(hostile, page):
    page.goto("about:blank")
    page.set_content(samedist.compare(hostile[0], hostile[1:], max=0)._repr_html_())
    assert not page.query_selector("script, img, a, b")
    assert set(page.locator("td.name").all_inner_texts()) == {n.replace("/", "") for n in SHOWN}


def test_text_stays_text_in_xml_csv_and_the_terminal(hostile):
    done = run("compare", *hostile, "--max", 0, "-o", "r.xml", "-o", "r.csv", "--show", "=1+1")
    assert done.exit_code == 1
    assert not {"\x1b", "\x07", "\u202e"} & set(done.stdout + done.stderr)
    assert "[bold]b[/bold]" in done.stdout and r"a\x1b[31m" in done.stdout
    suite = ElementTree.parse("r.xml").find("testsuite[@name='=1+1']")
    assert [case.get("name") for case in suite.iter("testcase")] == [
        "(copied)",
        "(broken_rows)",
        "(repeated)",
        *SHOWN,
    ]
    with open("r.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert {row["column"] for row in rows} == {*SHOWN, "'=1+1"} - {"=1+1"}
    assert not any(cell.startswith(("=", "+", "@")) for row in rows for cell in row.values())


def test_the_report_maps_subgroups_and_plots_the_worst(opened, random):
    def table(shift):
        group = random.integers(0, len(HOSTILE), 1600)
        size, cost = random.normal(size=(2, 1600))
        return {"who": np.array(HOSTILE)[group], "size": size + shift * (group == 1), "cost": cost}

    with pytest.warns(UserWarning, match="Could not read gone"):
        result = samedist.compare(table(0), {"bad": table(2), "gone": "gone.csv"}, within="who")
    page = opened(result)
    plots = page.locator("#subgroups-figures figure")
    heat, dots = traces(page, "subgroups-figures", plots.count() - 1)
    assert names_in(page, "subgroups-table")[0] == HOSTILE[1]
    assert page.inner_text("#subgroups-table .warning") == "yes: in size"
    assert np.shape(heat["z"]) == (len(HOSTILE), 2) and (dots["x"], dots["y"]) == ([0], [0])
    assert heat["z"][0][0] == pytest.approx(result.subgroups()["distance"].max(), abs=1e-4)
    assert page.text_content("#subgroups-figures h4") == f"Where who is {HOSTILE[1]}, size: differs"
    assert f"Where who is {HOSTILE[1]}, size: " in page.text_content("#verdicts")
    page.select_option("#subgroups-menu", "1")
    expect(page.locator("#subgroups-figures")).to_contain_text("could not be read")
