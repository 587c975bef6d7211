"""The page that an audit ends in, to be signed."""

import hashlib
import re
from pathlib import Path

import numpy as np
import pytest

import samedist
from devtools.audit_cases import RISKS, RISKS_ALONE, copying
from devtools.copy_cases import people
from tests.helpers import FIXTURES, write_csv
from tests.write.test_first_screen import sheets_of
from tests.write.test_report import HOSTILE, expect

# What a signer with no training in statistics may not know.
JARGON = ("AUC", "holdout", "gate", "tolerance", "boosted trees", "coefficient", "subgroup", "R²")


def rows_of(page):
    """By title, each row's word and sentence."""
    cells = page.locator("#sign-off .measures > *").all_inner_texts()
    return {title: told for title, *told in zip(*[iter(cells)] * 3, strict=True)}


def test_an_audit_has_one_page_to_sign(opened):
    result = samedist.Result.load(FIXTURES / "result_v3_audit.json")
    page = opened(result)
    text = page.locator("body > article#sign-off").inner_text()
    assert page.locator("h1").first.inner_text() == "Audit of fresh for release"
    assert "fresh passes the gate." in text and text.count("None found") == 5
    for part in ("lower bound", "no guarantee", "What was not tested", "email (identifier)"):
        assert part in text
    for part in (result.version, result.to_dict()["date"], "--min utility=0.5", "Signature"):
        assert part in text
    assert all(given["sha256"] in text for given in result.inputs if given["rows"])
    expect(page.locator("#coefficient_overlap1")).to_contain_text("age")
    rows = rows_of(page)
    for risk in RISKS:
        high = result[f"{risk}_high"][result.names.index("fresh")]
        assert f"Up to {high:.2f} is not ruled out" in rows[risk.replace("_", " ").capitalize()][1]

    page.set_viewport_size({"width": 360, "height": 800})
    assert page.locator("#sign-off").evaluate("sheet => sheet.scrollWidth") <= 360


def test_it_never_looks_safe_without_a_decision(opened, random):
    names = HOSTILE[:2]
    real, holdout, fresh = (
        dict(zip(names, random.normal(size=(2, n)), strict=True)) for n in (200, 50, 200)
    )
    options = {"holdout": holdout, "metrics": "membership", "secret": names[1], "detail": False}
    page = opened(samedist.audit(real, {names[0]: fresh}, **options), folded=True)
    text = page.inner_text("#sign-off")
    assert f"No decision on {names[0]}." in text and "holdout is too small to tell" in text
    assert text.count("Unknown") == 4 and not page.locator("#sign-off .decision.good").count()
    assert f"Inference of any column but {names[1]}." in text


@pytest.mark.parametrize(
    ("limits", "headline", "word"),
    [
        (None, "made leaks real data.", "Found"),
        (["copied=0.1"], "made leaks real data, and fails the gate.", "Fails"),
        (
            ["copied=0.75", *(f"{risk}=0.99" for risk in RISKS)],
            "made leaks real data, but passes the gate, which accepts that.",
            "Accepted",
        ),
    ],
)
def test_its_headline_tells_of_a_leak_whatever_the_gate(limits, headline, word, opened, random):
    real, holdout, fresh = (people(random, 300) for _ in range(3))
    made = {"made": copying(0.5, real, fresh)}
    result = samedist.audit(real, made, holdout=holdout, max=limits, **RISKS_ALONE)
    page = opened(result, folded=True)
    rows = rows_of(page)
    assert page.inner_text("#sign-off .headline") == headline
    assert rows["Copying"][0] == rows["Membership"][0] == word and "50%" in rows["Copying"][1]
    assert ("up to 75% of the rows" in rows["Copying"][1]) == (word == "Accepted")
    assert ("accepts up to 0.99" in rows["Membership"][1]) == (word == "Accepted")


def test_with_long_names_it_names_everything_on_one_sheet(opened, random):
    def long(name):
        return f"{name}_of_the_national_longitudinal_survey_of_households_wave_twelve_final_version"

    def table(shift=0):
        site = random.choice(["north", "south"], 700)
        size, noise = random.normal(size=(2, 700))
        size += shift * (site == "south")
        return {long("site"): site, long("size"): size, long("cost"): size + noise}

    real, holdout, fresh = table(), table(), table(1.5)
    made = {name: np.append(real[name][:200], fresh[name][200:]) for name in real}
    tables = {"real": real, "holdout": holdout, "made": made}
    files = [write_csv(f"{long(name)}.csv", own) for name, own in tables.items()]
    options = {"within": long("site"), "target": long("cost"), "secret": long("size")}
    options |= {"rule": f"{long('size')} < 99", "tolerance": 0.02, "fail_on_different": True}
    result = samedist.audit(files[0], files[2], holdout=files[1], **options)
    page = opened(result, folded=True)
    rows = rows_of(page)
    assert rows["Likeness"][0] == "Fails" and "differs: south" in rows["Likeness"][1]
    assert f"Utility for {long('cost')}" in rows
    beside = page.inner_text(".signing")
    assert (
        long("made") in beside and hashlib.sha256(Path(files[2]).read_bytes()).hexdigest() in beside
    )
    assert all(words in beside for words in ("I approve", "I attest", "I refuse", "Signature"))
    text = page.inner_text("#sign-off")
    defined = " ".join(page.locator(".glossary dfn").all_inner_texts()).lower()
    for term in JARGON:
        assert not re.search(rf"\b{term}", text, re.I) or term.lower() in defined, term
    for size in ("A4", "Letter"):
        first, second, *_ = sheets_of(page, size)
        assert "Signature" in first and second.startswith("How close to")
    size = page.locator("#sign-off").evaluate("s => s.style.getPropertyValue('--on-paper')")
    assert float(size.removesuffix("px")) >= 7
