"""No label of any figure overlaps another, or is cut off, on a phone or on a desk."""

from pathlib import Path

import numpy as np
import pytest

import samedist
from samedist.cli.demo import write_demo
from samedist.write.names import shortened, wrapped
from tests.api.test_public_data import DATA
from tests.helpers import SHAPES, column
from tests.write.test_plots import COLUMNS, blurred

# Goes through the menus of some candidates, and lists what is wrong with each figure that is drawn.
INSPECT = """async ([candidates, mostPairs]) => {
  const faults = new Set(), seen = new WeakSet();
  let figures = 0;
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.5;
  const lines = (text) => {
    const parts = [...text.querySelectorAll("tspan.line")];
    return (parts.length ? parts : [text]).filter((part) => part.textContent.trim());
  };
  function inspect(plot) {
    const section = plot.closest(".section").querySelector("h3, h2").parentNode.parentNode;
    const title = section.querySelector("h3") ?? section;
    const where = `${title.textContent.slice(0, 40)} / ${plot.parentNode.firstChild.textContent}`;
    const fault = (what) => faults.add(`${where}: ${what}`);
    const frame = plot.getBoundingClientRect();
    const texts = [...plot.querySelectorAll(".main-svg text")].filter((text) => {
      const { display, opacity } = getComputedStyle(text);
      return display !== "none" && opacity !== "0";
    });
    const labels = texts.flatMap((text) => lines(text).map((line) => (
      { text, words: line.textContent, box: line.getBoundingClientRect() })));
    labels.forEach(({ text, words, box }, k) => {
      const [x, y] = [box.left - frame.left, box.top - frame.top];
      if (x < -1 || y < -1 || x + box.width > frame.width + 1 || y + box.height > frame.height + 1)
        fault(`"${words}" is cut off`);
      for (const other of labels.slice(k + 1))
        if (other.text !== text && meet(box, other.box)) fault(`"${words}" meets "${other.words}"`);
    });
    for (const axis of ["xtick", "ytick", "y2tick"]) {
      const ticks = [...plot.querySelectorAll(`.${axis} text`)].map((tick) => tick.textContent);
      if (new Set(ticks).size < ticks.length || ticks.includes("between")) fault(`ticks ${ticks}`);
      if (axis !== "y2tick" && !ticks.length) fault(`no ${axis}`);
    }
    const area = plot.querySelector(".nsewdrag").getBoundingClientRect();
    if (plot.data[0].type === "bar" && !plot.data[0].orientation) {
      const bars = [...plot.querySelectorAll(".point path")].map((b) => b.getBoundingClientRect());
      const span = Math.max(...bars.map((b) => b.right)) - Math.min(...bars.map((b) => b.left));
      if (span < 0.6 * frame.width) fault(`its bars take ${span} of ${frame.width} pixels`);
    }
    if (area.width < 90 || area.height < 50) fault(`it has ${area.width} by ${area.height} pixels`);
  }
  async function look() {
    await new Promise((resolve) => setTimeout(resolve));
    for (const plot of document.querySelectorAll(".js-plotly-plot")) {
      if (!seen.has(plot)) figures += inspect(plot) ?? 1;
      seen.add(plot);
    }
    if (document.documentElement.scrollWidth > innerWidth) faults.add("the page is too wide");
  }
  async function choose(id, place) {
    const menu = document.getElementById(id);
    if (!menu) return;
    menu.selectedIndex = place;
    menu.dispatchEvent(new Event("change"));
    await look();
  }
  const count = (id) => document.getElementById(id).length;
  await look();
  for (const candidate of candidates) {
    await choose("candidate", candidate);
    for (let j = 0; j < count("column"); j++) await choose("column", j);
    for (let k = 0; k < Math.min(mostPairs, count("pair")); k++) await choose("pair", k);
  }
  return { figures, faults: [...faults] };
}"""

# Lists the parts of names that a line breaks in the middle.
BROKEN_WORDS = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  for (let node; (node = walker.nextNode()); ) {
    if (node.parentNode.closest("script, style, svg, select, code")) continue;
    if (!node.parentNode.checkVisibility()) continue;
    for (const { 0: word, index } of node.data.matchAll(/[A-Za-z]{2,20}/g)) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      if (new Set([...range.getClientRects()].map((box) => Math.round(box.top))).size > 1)
        broken.push(word);
    }
  }
  return broken;
}"""
LONG = "household_income_before_taxes_in_{}_as_reported_by_the_respondent"


def demo(folder=Path("demo")):
    original, holdout, candidates, _ = write_demo(folder)
    return samedist.compare(original, candidates, holdout=holdout, fail_on_different=True)


def aids():
    folder = DATA / "aids"
    if not folder.is_dir():
        pytest.skip("SAMEDIST_TEST_DATA names no folder of public tables")
    candidates = sorted(folder.glob("aids_*base*.csv"))
    original = folder / "aids_original_data.csv"
    return samedist.compare(original, candidates, ignore="pidnum", within="arms")


def wild():
    random = np.random.default_rng(4)
    labels = [LONG.format(year) for year in range(2001, 2006)] + [
        "東京都千代田区丸の内一丁目",
        "W" * 40,
    ]

    def table():
        found = {name: make(random, 1200) for name, make in COLUMNS.items()}
        found |= {name: column(random, name, 1200, 0.1) for name in SHAPES[-3:]}
        price = random.lognormal(8, 1, 1200).round()
        found |= {"price": price, "grade": random.integers(0, 16, 1200) * 125_000.0}
        found[LONG.format(2020)] = np.array(labels)[np.log(price).astype(int) % len(labels)]
        return found | {LONG.format(2021): price * random.lognormal(0, 0.1, 1200)}

    made = {n: v if v.dtype.kind == "U" else blurred(random, v) for n, v in table().items()}
    made["price"][:300] *= -1
    made["grade"][:40] = [-1e15, 1e300] * 20
    made["days"][:50] -= np.timedelta64(40_000, "D")
    made[LONG.format(2020)] = random.permutation(made[LONG.format(2020)])
    made["instants"].sort()
    candidates = {f"generator_{LONG.format('a')}": table(), f"generator_{LONG.format('b')}": made}
    return samedist.compare(table(), candidates, numeric=["offset", "grade"], within="flag")


@pytest.mark.exhaustive(sample=1)
@pytest.mark.parametrize("run", [wild, demo, aids])
def test_no_tick_overlaps_and_no_name_is_clipped(run, opened, exhaustive):
    result = run()
    worst = len(result.names) - 1
    page = opened(result, width=390, height=800)
    page.click("#open-all")
    for width in (390, 1280) if exhaustive else (390,):
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("dispatchEvent(new Event('resize'))")
        candidates = sorted({0, worst - 1, worst}) if exhaustive else [worst]
        found = page.evaluate(INSPECT, [candidates, 6])
        assert not found["faults"], "\n".join([f"at {width}:", *found["faults"]])
        assert found["figures"] > len(candidates) * len(result.column_names)
        assert page.evaluate(BROKEN_WORDS) == [], width
        for menu in ("candidate", "column", "pair"):
            labels = page.locator(f"#{menu} option").all_text_contents()
            assert len(set(labels)) == len(labels)


def test_names_that_begin_and_end_alike_keep_what_tells_them_apart(random):
    years = [str(year) for year in range(2008, 2013)]
    for cut, year in zip(shortened(list(map(LONG.format, years)), 20), years, strict=True):
        assert year in cut and len(cut) <= 20
    for _ in range(200):
        names = list({"_".join(random.choice(["alpha", "alphas", "b"], 9)) for _ in range(12)})
        assert len(set(shortened(names, 20))) == len(names)


def test_a_name_wraps_between_its_words_and_loses_no_letter():
    assert wrapped("education_num", 10) == ["education_", "num"]
    assert wrapped("hoursPerWeek worked", 9) == ["hoursPer", "Week", "worked"]
    assert wrapped("東京都千代田区", 8) == ["東京都千", "代田区"]
    assert wrapped("", 8) == [""]
