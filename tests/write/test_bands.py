"""The bands that a pair's plot or a finding names are recounted from the raw data."""

import html
import re

import numpy as np
import pytest

import samedist
from tests.write.test_plots import COLUMNS, dates

MAKERS = COLUMNS | {
    "sparse": lambda random, rows: (
        random.integers(100, 9000, rows) * (random.random(rows) < 0.4) * 1.0
    ),
    "month": lambda random, rows: dates(random, rows, 30, "D"),
}
_VALUE = r"(about )?(-?[\d,.e+-]*\d(?: [\d:.]+)?)"
_FORMS = {
    "{}": "=",
    "{} or (?:less|earlier)": "≤",
    "{} or (?:more|later)": "≥",
    "(?:at most|no later than) {}": "≤",
    "(?:at least |from ){}(?: on)?": "≥",
    "(?:under|before) {}": "<",
    "(?:over|after) {}": ">",
    "from {} to {}": "≥≤",
    "between {} and {}": "><",
}
_COMPARE = {"=": np.equal, "≤": np.less_equal, "≥": np.greater_equal, "<": np.less, ">": np.greater}


def in_band(words, values):
    """Which values a band's words take in, and whether they claim to be exact."""
    if words in ("empty", "any value"):
        return np.isnan(values) == (words == "empty"), True
    inside = np.ones(len(values), bool)
    for part in words.split(" but "):
        [(signs, match)] = [
            (signs, match)
            for form, signs in _FORMS.items()
            if (match := re.fullmatch(form.format(_VALUE, _VALUE), part))
        ]
        for sign, text in zip(signs, match.groups()[1::2], strict=True):
            if values.dtype.kind == "M":
                inside &= _COMPARE[sign](values, np.datetime64(text.replace(" ", "T")))
            else:
                bound = float(text.replace(",", ""))
                inside &= _COMPARE[sign](
                    np.where(np.isclose(values, bound, 1e-12, 0), bound, values), bound
                )
    return inside, "about" not in words


def in_both(clauses, table):
    found = [in_band(words, table[name]) for name, words in clauses]
    return int((found[0][0] & found[1][0]).sum()), found[0][1] and found[1][1]


def tied(values, random):
    """A table whose two columns rise together."""
    x, y = (np.sort(column) for column in values)
    order = np.argsort(np.arange(len(x)) + random.normal(0, len(x) / 20, len(x)))
    return {"x": x, "y": y[order]}


def moved(values, how, random):
    """As generators leave values: alone, on other whole numbers, or anywhere."""
    if how == "same":
        return values
    steps = random.normal(0, 2 if how == "whole" else 0.4, len(values))
    if values.dtype.kind == "M":
        return values + (steps.astype("m8[D]") if how == "whole" else (24 * steps).astype("m8[h]"))
    return values + (np.rint(steps) if how == "whole" else steps)


@pytest.mark.exhaustive(sample=8)
@pytest.mark.parametrize("rows", [150, 3000])
@pytest.mark.parametrize("name", MAKERS)
def test_every_named_band_holds_the_rows_that_it_is_said_to(name, rows, random):
    def columns():
        return MAKERS[name](random, rows), COLUMNS["flag" if rows < 1000 else "counts"](
            random, rows
        )

    original = tied(columns(), random)
    candidates = {
        how: {k: moved(v, how, random) for k, v in zip("xy", columns(), strict=True)}
        for how in ("same", "whole", "anywhere")
    }
    numeric = ["y"] if original["x"].dtype.kind == "M" else ["x", "y"]
    result = samedist.compare(original, candidates, numeric=numeric, metrics="ks,relation")
    leeway, sentences = 3 + rows // 100, 0
    for how, candidate in candidates.items():
        for trace, table in zip(
            result.plot(how, "x", "y").data, (original, candidate), strict=True
        ):
            for text, share in zip(np.ravel(trace.hovertext), np.ravel(trace.z), strict=True):
                *clauses, told = html.unescape(text).split("<br>")
                count, is_exact = in_both([clause.split(" is ") for clause in clauses], table)
                least, most, total = (int(n.replace(",", "")) for n in re.findall(r"[\d,]+", told))
                assert least - leeway * (not is_exact) <= count <= most + leeway * (not is_exact), (
                    how,
                    text,
                )
                assert total == rows and least - 1 < (share or 0) * rows < most + 1
        for finding in (f for f in result.findings(how) if "original_share" in f["amounts"]):
            if match := re.search(
                r": x is (.*) and y is (.*) in (?:no|[\d,]+) row", finding["text"]
            ):
                clauses, sentences = list(zip("xy", match.groups(), strict=True)), sentences + 1
                count, is_exact = in_both(clauses, candidate)
                assert abs(count - finding["rows"]) <= leeway * (not is_exact), finding["text"]
                usual = finding["amounts"]["original_share"] * rows
                assert abs(in_both(clauses, original)[0] - usual) <= 5.01 + leeway * (not is_exact)
    assert sentences


def test_a_band_is_named_as_plainly_as_the_candidate_allows(random, device):
    def table(tie):
        flag = random.random(4000) < 0.3
        has_gain = np.where(random.random(4000) < tie, flag, random.random(4000) < 0.3)
        return {"flag": flag * 1.0, "gain": has_gain * (500 + random.lognormal(7, 1, 4000)).round()}

    original, apart = table(1), table(0)
    candidates = {
        "plain": apart,
        "stray": apart | {"flag": np.append(apart["flag"][1:], 7)},
        "blurred": apart | {"flag": apart["flag"] + random.normal(0, 0.2, 4000)},
    }
    result = samedist.compare(original, candidates, device=device, metrics="ks,relation")
    told = dict(zip(result.names, result["combination"][:, 0], strict=True))
    assert re.fullmatch(r"flag is [01] and gain is (over )?0", told["plain"])
    assert re.match(r"flag is (0|1 or more) and", told["stray"])
    assert re.match(r"flag is (0.5 or less|over 0.5) and", told["blurred"])
    assert result.detail["bands"]["flag"]["edges"] == [
        {"last": 0.5, "first": None, "is_exact": True}
    ]


@pytest.mark.parametrize("count", [30, 60])
def test_among_many_each_plotted_candidate_has_its_own_edges(count, random):
    original, *candidates = random.integers(0, 3, (1 + count, 300, 2)) * 1.0
    candidates = np.array(candidates)
    candidates[::2, :9, 0] += 0.25
    result = samedist.compare(original, candidates, metrics="ks,relation")
    for name in (plots["name"] for plots in result.detail["candidates"]):
        middle = result.plot(name, "0", "1").layout.yaxis.ticktext[1]
        assert (middle == "1") == (int(name) % 2 == 1)


def test_rounded_shares_are_shown_as_rounded(random):
    tables = [{k: random.choice(list("abc"), 215).tolist() for k in "xy"} for _ in range(2)]
    figure = samedist.compare(*tables).plot("0", "x", "y")
    assert all(text.startswith("≈") for text in np.ravel(figure.data[0].text))
    assert "rounded to the nearest 10 rows (4.7%)" in figure.layout.meta["caption"]
