"""Getting about in the report: its links, by mouse and by finger, and on paper."""

import io
import re
from importlib.util import find_spec
from itertools import combinations

import numpy as np
import pytest

import samedist
from tests.helpers import require
from tests.write.test_report import click_cell, expect

# Clicks each link, and tells what stood beside it and what the top of the screen then holds.
FOLLOW = """(links) => links.map((link) => {
  const holder = link.closest("li, td"), candidate = link.closest(".verdict, tr");
  const from = {
    words: link.textContent, beside: holder?.textContent ?? "", table: link.closest("table")?.id,
    row: [...(link.closest("tr")?.cells ?? [])].map((cell) => cell.textContent),
    candidate: link.closest("#close-up")
      ? document.querySelector("#candidate option:checked").textContent
      : candidate?.querySelector(".who a, .name")?.textContent,
  };
  link.click();
  const landed = document.activeElement, { top } = landed.getBoundingClientRect();
  return {
    ...from, id: landed.id, isSeen: landed.offsetHeight > 0 && top > -1 && top < innerHeight - 20,
    title: (landed.querySelector("h3, h4") ?? landed).textContent,
    topic: landed.closest(".section")?.querySelector("h2").textContent,
    hasPlot: Boolean(landed.querySelector(":is(#cell-figures, #pair-figure) .plot-container")),
    verdict: document.querySelector("#cell-verdict .badge").textContent,
    told: landed.querySelector("#pair-words")?.textContent,
  };
})"""


def people(random, rows=900):
    age, site = random.integers(20, 80, rows) * 1.0, random.choice(["north", "south"], rows)
    start = random.integers(0, 500, rows) * 1.0
    return {
        "site": site,
        "age": age,
        "pay": (age * 40 + random.normal(0, 200, rows)).round(),
        "start": start,
        "end": start + random.exponential(40, rows).round(),
        "dose": random.gamma(2, 2, rows),
    }


@pytest.fixture(scope="module")
def faulty():
    random = np.random.default_rng(5)
    original, (shuffled, negative, swapped, local) = (
        people(random),
        (people(random) for _ in range(4)),
    )
    random.shuffle(shuffled["pay"])
    negative["dose"][:150] *= -1
    swapped["start"][:90], swapped["end"][:90] = (
        swapped["end"][:90].copy(),
        swapped["start"][:90].copy(),
    )
    local["dose"] *= np.where(local["site"] == "north", 1.6, 0.6)
    candidates = {"fresh": people(random), "copy": original, "shuffled": shuffled}
    candidates |= {"negative": negative, "swapped": swapped, "local": local}
    return samedist.compare(original, candidates, within="site", fail_on_different=True)


def assert_lands_on_what_it_names(link, columns):
    assert link["isSeen"], link
    words, title, candidate = link["words"], link["title"], link.get("candidate")
    named = [name for name in columns if re.search(rf"\b{name}\b", link["beside"])]
    if words == "see the pair":
        assert title in {f"{a} and {b} in {candidate}" for a, b in combinations(named, 2)}, link
        assert link["hasPlot"], link
    elif words == "see the column":
        assert title in {f"{name} in {candidate}" for name in named} and link["hasPlot"], link
    elif words == "see the rule":
        assert link["topic"] == "Rules" and all(name in title for name in named[:2]), link
        assert named
    elif words == "see the numbers":
        assert (title, link["topic"]) == (candidate, "Copies"), link
    elif words == "see the plot":
        assert title.split(",")[0] in link["beside"], link
        assert all(name in named for name in re.split(", |: | and ", title)[1:-1]), link
    elif words == "see the subgroups":
        assert title == f"Subgroups in {candidate}"
    elif link.get("table") == "rules" and words in columns:
        assert title == f"{words} in {link['row'][4].partition(' (')[0]}" and link["hasPlot"], link
    elif link.get("table") == "rules":
        name, rows = re.fullmatch(r"(\w+) \(([\d,]+)\)", words).groups()
        assert name in title and f"{rows} row" in title and "see the rule" in title, link
    elif link.get("table") == "columns":
        assert title == f"{link['row'][0]} in {link['row'][3]}" and link["hasPlot"], link
    elif words == candidate == "copy":
        assert (title, link["topic"]) == ("copy", "Copies")
    elif words == candidate:
        assert title.endswith(f" in {candidate}")
        assert link["verdict"] == ("Alike" if candidate == "fresh" else "Fails"), link
    else:
        assert title == f"{words.partition(' (')[0]} in {candidate}", link


def test_every_link_lands_on_what_it_names(opened, faulty):
    page = opened(faulty, height=700)
    page.select_option("#metric", label="Missing")
    links = page.locator("#verdicts a, .section > table a").evaluate_all(FOLLOW)
    assert any(link.get("table") == "rules" for link in links)
    for candidate, column in (("shuffled", "pay"), ("swapped", "end"), ("local", "dose")):
        page.select_option("#candidate", label=candidate)
        page.select_option("#column", label=column)
        links += page.locator("#cell-verdict a >> nth=0").evaluate_all(FOLLOW)
    for link in links:
        assert_lands_on_what_it_names(link, faulty.column_names)
    kinds = {"pair", "column", "rule", "numbers", "plot"}
    assert {link["words"].removeprefix("see the ") for link in links} >= kinds
    assert page.text_content("#metric option:checked") == "Missing"


def test_a_column_tells_all_its_findings_and_mentions_no_gate_that_was_not_set(opened, random):
    original, candidate = people(random), people(random)
    candidate["pay"] = random.permutation(candidate["pay"])
    candidate["pay"][:183] *= -1
    result = samedist.compare(original, {"made": candidate, "fresh": people(random)})
    page = opened(result)
    page.click("#columns a:text-is('pay')")
    told = page.locator("#cell-verdict li").all_inner_texts()
    expected = [f for f in result.findings("made") if "pay" in f["columns"]]
    assert len(told) == len(expected) >= 3 and "183" in told[0] and "see the pair" in told[-1]
    page.select_option("#metric", label="Verdict")
    text = page.evaluate(
        "[...document.querySelectorAll('header, .section:not(#kinds)')]"
        ".map((e) => e.textContent).join()"
    )
    assert not re.search(r"\bgate|tolerance", text, re.IGNORECASE)


def test_the_menu_has_the_worst_pairs_and_the_matrix_opens_one(opened, random):
    original = random.normal(size=(800, 1)) + random.normal(size=(800, 7)) * np.arange(1, 8) / 4
    result = samedist.compare(original, random.permuted(original, axis=0), metrics="ks,relation")
    page = opened(result)
    distances = np.array(result.detail["candidates"][0]["relations"]["distances"])
    pairs = sorted(combinations(range(7), 2), key=lambda pair: -distances[pair])
    labels = page.locator("#pair option").all_text_contents()
    assert [label.partition(": ")[2] for label in labels[:10]] == [
        f"{a} and {b}" for a, b in pairs[:10]
    ]
    assert len(labels) == len(pairs)
    for a, b in (pairs[4], pairs[-1]):
        click_cell(page, b - 1, 6, a, 6, "#matrix")
        expect(page.locator("#relations-title")).to_have_text(f"{a} and {b} in 0")
        assert f"{distances[a, b]:.4f}" in page.inner_text("#pair-words")
        assert page.is_visible("#pair-figure figure") != page.text_content(
            "#pair option:checked"
        ).endswith("(no plot)")


@pytest.fixture(scope="module")
def hundred():
    random = np.random.default_rng(2)
    names = [f"a_column_of_{k}" for k in range(30)]
    original, *others = (
        dict(zip(names, t, strict=True)) for t in random.normal(size=(101, 30, 120))
    )
    return samedist.compare(original, others, metrics="ks,relation")


def top_of(page, selector):
    return page.locator(selector).first.evaluate("item => item.getBoundingClientRect().top")


def test_in_a_run_of_a_hundred_the_worst_columns_have_plots(opened, hundred):
    links = opened(hundred).locator("#columns tbody tr:nth-child(-n + 10) a").evaluate_all(FOLLOW)
    assert len(links) == 20
    for link in links:
        assert link["hasPlot"] and link["title"] == f"{link['row'][0]} in {link['row'][3]}"


def test_showing_all_or_fewer_keeps_the_reader_s_place(opened, hundred):
    page = opened(hundred, height=700)
    for holder, row in (("#verdicts", "> li"), ("#ranking", "tbody tr")):
        button, last = page.locator(f"{holder} + .show-all"), f"{holder} {row}:nth-child(5)"
        button.evaluate("button => button.scrollIntoView({ block: 'center' })")
        before = top_of(page, last)
        button.click()
        assert top_of(page, last) == pytest.approx(before, abs=1)
        button.scroll_into_view_if_needed()
        before = button.bounding_box()["y"]
        button.click()
        assert "Show all" in button.inner_text()
        assert button.bounding_box()["y"] == pytest.approx(before, abs=1)


def test_on_a_phone_a_swipe_scrolls_and_a_tap_chooses(opened, hundred):
    page = opened(hundred, width=390, height=700)
    device, area = page.context.new_cdp_session(page), page.locator("#map .nsewdrag")
    area.evaluate("area => area.scrollIntoView({ block: 'center' })")
    title, before = page.inner_text("#close-up-title"), page.evaluate("scrollY")
    for kind, y in [("touchStart", 200), *(("touchMove", y) for y in range(220, 500, 20))]:
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": y}]})
    page.wait_for_timeout(300)  # a finger that rests does not fling
    device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_timeout(300)
    assert page.evaluate("scrollY") < before - 200 and page.inner_text("#close-up-title") == title

    area.evaluate("area => area.scrollIntoView({ block: 'center' })")
    box = area.bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] * 7.5 / 30, box["y"] + box["height"] * 0.505)
    expect(page.locator("#close-up-title")).to_have_text(f"a_column_of_7 in {hundred.ranking[50]}")
    assert 0 <= top_of(page, "#close-up") < 100


def test_on_a_phone_no_labels_overlap_under_the_matrix(opened, hundred):
    page = opened(hundred, width=390)
    boxes = "all => all.map((t) => [t.getBoundingClientRect().x, parseFloat(t.style.fontSize)])"
    lefts, sizes = np.transpose(page.locator("#matrix .xtick text").evaluate_all(boxes))
    assert len(lefts) == 29 and np.diff(lefts).min() >= sizes.max() >= 6.5


def test_on_paper_headings_repeat_and_titles_stay_with_their_plots(opened, hundred):
    require(find_spec("pypdf"), "reading the printed report needs pypdf")
    from pypdf import PdfReader

    page = opened(hundred)
    for size in ("A4", "Letter"):
        margin = dict.fromkeys(("top", "right", "bottom", "left"), "15mm")
        printed = PdfReader(io.BytesIO(page.pdf(format=size, margin=margin)))
        sheets = [" ".join(sheet.extract_text().split()) for sheet in printed.pages]
        ranked = [text for text in sheets if re.search(r"\d+ of 30 a_ ?column", text)]
        assert len(ranked) > 1 and all("Rank Candidate Verdict" in text for text in ranked)
        for title, *in_its_plot in (
            ("at a glance", "a_column_of_0", hundred.ranking[0]),
            (page.inner_text("#close-up-title"), "Share of rows", "widest gap"),
            (page.inner_text("#relations-title"), "Share of rows, by", "can be singled out"),
            ("Relation distance of each pair", "a_column_of_29", "The darker a pair"),
        ):
            [text] = [text for text in sheets if re.search(rf"(?<!and ){title}\b", text)]
            assert all(words in text for words in in_its_plot), (size, title)
