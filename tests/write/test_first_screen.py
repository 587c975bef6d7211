"""The answer comes first: in the terminal, on the report's first screen, and on paper."""

import io
import re
from importlib.util import find_spec

import numpy as np
import pytest

import samedist
from devtools.copy_cases import addresses, people
from tests.helpers import require, run, write_csv
from tests.write.test_legibility import demo
from tests.write.test_report import expect

RISKS = ("membership", "singling_out", "linkability", "inference")


def sheets_of(page, size="Letter"):
    require(find_spec("pypdf"), "reading the printed report needs pypdf")
    from pypdf import PdfReader

    margin = dict.fromkeys(("top", "right", "bottom", "left"), "15mm")
    printed = PdfReader(io.BytesIO(page.pdf(format=size, margin=margin)))
    return [" ".join(sheet.extract_text().split()) for sheet in printed.pages]


@pytest.fixture
def audit(random, folder):
    for name in ("real", "holdout", "release"):
        write_csv(f"{name}.csv", people(random, 500) | {"email": addresses(random, 500, 1)})
    return "audit", "real.csv", "release.csv", "--holdout", "holdout.csv", "--fail-on-different"


def test_a_passing_audit_takes_35_lines_and_4_sheets(audit, opened):
    options = ("--target", "plan", "--within", "plan", "--tolerance", 0.02, "--min", "utility=0.4")
    done = run(*audit, *options, "-o", "r.json")
    assert done.exit_code == 0 and done.stdout.startswith("release passes the gate.\n")
    assert len((done.stdout + done.stderr).splitlines()) <= 35
    for risk in RISKS:
        assert re.search(rf"^{risk} +0\.\d+ +0\.\d+-0\.\d+ .* none found$", done.stdout, re.M)

    page = opened(samedist.Result.load("r.json"), width=390, folded=True)
    assert page.evaluate("document.documentElement.scrollHeight") < 5000
    for size in ("A4", "Letter"):
        folded = sheets_of(page, size)
        assert len(folded) <= 4 and "Audit of release" in folded[0] and "Signature" in folded[0]
        assert "Worst column" not in " ".join(folded)
    page.click("#ranks summary")
    assert "Worst column" in " ".join(sheets_of(page))


def test_risks_that_are_null_for_one_reason_tell_it_once(audit, random):
    write_csv("holdout.csv", people(random, 40) | {"email": addresses(random, 40, 1)})
    done = run(*audit)
    for told in (" ".join(done.stdout.split()), done.stderr):
        assert told.count("The holdout is too small") == 1
    advice = re.search(r"To do without them, give (.*?)\.$", done.stderr, re.M)[1].split()
    assert done.exit_code == 1 and run(*audit, *advice).exit_code == 0


@pytest.mark.parametrize("shown", [[], ["--show", "made"]])
def test_80_columns_keep_every_name_whole(shown, random, folder):
    names = ["days_since_first_visit", "serum_albumin_level", "platelets"]
    for name, shift in (("real", 0), ("holdout", 0), ("made", 1)):
        table = dict(zip(names, random.normal(shift, 1, (3, 600)), strict=True))
        who = np.arange(600) // 3
        write_csv(f"{name}.csv", table | {"who": [f"{name}{k}" for k in who], "arm": who % 2})
    options = ("--entity", "who", "--within", "arm", "--metrics", "all,membership", *shown)
    text = run("audit", "real.csv", "made.csv", "--holdout", "holdout.csv", *options).stdout
    assert max(map(len, text.splitlines())) <= 80
    for name in names:
        assert re.search(rf"^{name} +0\.\d{{4}} .* differs$", text, re.M)
    assert "the mean, over the subgroups, of the largest" in " ".join(text.split())
    assert not shown or all(header in text for header in ("missing", "KS", "Tree", "holdout"))


@pytest.fixture(scope="module")
def of_demo(tmp_path_factory):
    return demo(tmp_path_factory.mktemp("demo"))


def test_the_first_screen_has_the_ranking_and_a_linked_cause_for_each_failure(opened, of_demo):
    page = opened(of_demo, width=1280, height=720, folded=True)
    box = page.locator("#verdicts").bounding_box()
    assert box["y"] + box["height"] < 720
    assert page.locator("#verdicts .who a").all_inner_texts()[:-1] == of_demo.ranking
    causes = {
        "impossible": "first_order",
        "other_dice": "dice",
        "lost_values": "income",
        "drifted": "joined",
        "unrelated": "first_order",
        "half_copied": "copies",
    }
    for name, word in causes.items():
        row = page.locator("#verdicts > li").nth(of_demo.ranking.index(name))
        [cause] = row.locator(".why > p").all()
        assert word in cause.inner_text() and cause.locator("a").count()
        assert len(cause.inner_text().partition(" see the")[0]) <= 130
    first_reading = page.inner_text("body")
    assert not re.search(r"never negative|chance would give none|\bG\b", first_reading)
    assert not page.locator(".js-plotly-plot").count()

    page.click("#relations summary")
    worst = of_demo.pairs("unrelated").iloc[0]
    title = f"{worst['first']} and {worst['second']} in unrelated"
    expect(page.locator("#relations-title")).to_have_text(title)


def test_headings_stay_in_view_when_a_link_lands_in_a_long_table(opened, random):
    original = random.normal(size=(200, 3))
    made = random.normal(size=(60, 200, 3))
    for k in range(60):
        made[k, : 100 + k] = original[: 100 + k]
    result = samedist.compare(original, made)
    page = opened(result, height=500, folded=True)
    page.click("#verdicts .who a >> nth=0")
    landed = page.locator(":focus")
    assert landed.inner_text() == result.ranking[0]
    heading = page.locator("#copied th").first.bounding_box()
    assert -1 <= heading["y"] < landed.bounding_box()["y"] - heading["height"] + 1 < 500


def test_after_printing_the_figures_fit_a_phone_again(opened, of_demo):
    page = opened(of_demo, width=390)
    assert len(sheets_of(page)) > 4
    page.wait_for_function("document.querySelector('#map svg').clientWidth < 390")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_subgroups_open_on_the_worst_and_no_title_denies_what_its_plot_shows(opened, random):
    def table(shift):
        site = random.choice(["east", "west"], 1600)
        size = random.normal(size=1600)
        cost = size + random.normal(0, 0.5, 1600) + shift * (site == "west")
        return {"site": site, "size": size, "cost": cost}

    result = samedist.compare(table(0), {"fair": table(0), "off": table(1.5)}, within="site")
    page = opened(result)
    assert page.inner_text("#subgroups-title") == "Subgroups in off"
    assert page.locator("#subgroups-table .name").all_inner_texts() == ["west", "east"]
    *titles, _ = page.locator("#subgroups-figures h4").all_inner_texts()
    assert titles[0].startswith("Where site is west")
    for title in titles:
        assert title.endswith("differs") == ("west" in title and "cost" in title), title
    page.select_option("#subgroups-menu", label="fair")
    cells = result.subgroups("fair").set_index(["subgroup", "column"])
    *titles, _ = page.locator("#subgroups-figures h4").all_inner_texts()
    for title in titles:
        site, columns, distance = re.match(
            r"Where site is (\w+), (.*): a \D+(\S+),", title
        ).groups()
        own = cells.loc[site].loc[columns.split(" and ")]
        assert distance == f"{own['distance'].max():.2f}" and f"{own['rows'].iloc[0]} rows" in title
    assert titles and "The mean, over the subgroups, of the largest" in page.inner_text("#numbers")
