"""Recounts a sentence from the raw tables, by its own words, as a reader's filter would."""

import os
import re
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from tests.helpers import ROOT

DATA = Path(os.environ.get("SAMEDIST_TEST_DATA", ROOT.parent / "shared" / "data"))
needs_public_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="SAMEDIST_TEST_DATA names no folder"
)


def public(name):
    import pandas as pd

    table = pd.read_csv(DATA / name, sep=";" if "aids_original" in name else ",").drop(
        columns="rownames", errors="ignore"
    )
    truths = table.select_dtypes(bool)
    return table.assign(**{name: truths[name].map({True: "yes", False: "no"}) for name in truths})


def with_sizes(table, entity):
    if not entity:
        return table
    return table.assign(**{f"rows per {entity}": table.groupby(entity)[entity].transform("size")})


class Tables(NamedTuple):
    ours: object
    theirs: object
    entity: str | None = None
    is_real: bool = False  # so the counts of `theirs` are rounded too
    planted_copies: int | None = None
    unit: int = 5

    def values(self, name):
        return self.ours[name].dropna(), self.theirs[name].dropna()

    def people(self, side, rows):
        """Count those who have some rows, which are marked among any of a side's."""
        return side.loc[rows.index[rows], self.entity].nunique() if self.entity else rows.sum()

    def assert_ours(self, true, text, unit=None, leeway=0):
        """The original's count is true, and rounded to a multiple of the unit."""
        unit = unit or self.unit
        number = count(text)
        assert number % unit == 0 < number, text
        if text.lower().startswith("fewer than"):
            assert true < number + leeway, (true, text)
        else:
            assert text.lower().startswith("about"), text
            assert abs(true - number) <= unit / 2 + leeway and true + leeway >= 5, (true, text)

    def assert_theirs(self, true, text, unit=None, leeway=0):
        if self.is_real:
            self.assert_ours(true, text, unit, leeway)
        else:
            assert abs(true - count(text)) <= leeway and not re.match("(?i)about|fewer", text)

    def assert_shares(self, marks, usual, share, leeway=0.0):
        """Check the shares that are marked in the original and in the other table."""
        for rows, text, is_real in zip(marks, (usual, share), (True, self.is_real), strict=True):
            true = rows.mean()
            slack = leeway and leeway * true + (1 + self.unit // 2) / len(rows)
            numbers = [float(number) / 100 for number in re.findall(r"[\d.]+", text)]
            if text.startswith("under"):
                assert true < numbers[0] * 1.05 + slack, (true, text)
            elif text.startswith("over"):
                assert true > numbers[0] - 0.005 - slack, (true, text)
            elif " to " in text:
                assert numbers[0] - 0.005 - slack <= true <= numbers[1] + 0.005 + slack, (
                    true,
                    text,
                )
            else:
                slack += is_real * (0 < true < 1) * self.unit / 2 / len(rows)
                assert_rounds_to(true, text.removeprefix("about "), slack)


def count(text):
    return int(re.sub(r"\D", "", text) or 0)


def assert_rounds_to(true, text, leeway=0.0):
    """Check a percentage or a decimal to its last digit."""
    digits = text.removesuffix("%")
    scale, half = 100 if "%" in text else 1, 0.5 / 10 ** len(digits.partition(".")[2])
    assert abs(true * scale - float(digits)) <= half + leeway * scale + 1e-9, (true, text)
    if "%" in text and not leeway:
        assert (true in (0, 1)) == (float(digits) in (0, 100)), (true, text)


_COMPARISONS = {
    r"(?:over|after) (.+)": "gt",
    r"(?:under|before) (.+)": "lt",
    r"(?:at most|no later than) (.+)": "le",
    r"(?:from|at least) (.+?)(?: on)?": "ge",
    r"(.+) or (?:more|later)": "ge",
    r"(.+) or (?:less|earlier)": "le",
    r"(.+)": "eq",
}


def band(values, words):
    """Mark the values that some words name."""
    if words in ("empty", "filled in", "any value"):
        return values.isna() == (words == "empty")
    if values.dtype.kind not in "ifM":
        return values.isin(words.removeprefix("among ").split(", "))
    if ends := re.fullmatch(r"between (.+) and (.+)", words):
        words = f"over {ends[1]} but at most {ends[2]}"
    if ends := re.fullmatch(r"from (.+) to (.+)", words):
        words = f"at least {ends[1]} but at most {ends[2]}"
    if len(parts := words.split(" but ")) > 1:
        return band(values, parts[0]) & band(values, parts[1])
    form, found = next((f, m) for f in _COMPARISONS if (m := re.fullmatch(f, words)))
    text = found[1].removeprefix("about ").replace(",", "")
    edge = np.datetime64(text) if values.dtype.kind == "M" else float(Decimal(text))
    return getattr(values, _COMPARISONS[form])(edge)


CHECKS = {}
_PLACEHOLDERS = {
    "@@": r"(rows per \w+|[\w.-]+)",
    "%%": r"((?:about |under |over |[\d.]+% to )?[\d.]+%)",
    "##": r"((?:[Aa]bout |[Ff]ewer than )?[\d,]+)",
    "PEOPLE": r"(?:rows?|entity|entities)",
    "VALUES": r"(?:values?|dates?|entit(?:y|ies) with a \w+)",
}


def _compiled(pattern):
    for placeholder, expression in _PLACEHOLDERS.items():
        pattern = pattern.replace(placeholder, expression)
    return re.compile(pattern)


def checks(pattern):
    def register(check):
        CHECKS[check] = _compiled(pattern)
        return check

    return register


@checks(r"@@: %% of its cells are empty, against %% in the original")
def empties(tables, name, share, usual):
    tables.assert_shares([side[name].isna() for side in tables[:2]], usual, share)


def _beyond(values, side, others):
    assert (side in ("before", "after")) == (values.dtype.kind == "M")
    return values < others.min() if side in ("below", "before") else values > others.max()


@checks(r"@@: it has ## VALUES (\w+) all of the original's")
def wild_values(tables, name, people, side):
    ours, theirs = tables.values(name)
    tables.assert_theirs(tables.people(tables.theirs, _beyond(theirs, side, ours)), people, 5)


@checks(r"@@: the original has ## VALUES (\w+) all of this table's")
def lost_values(tables, name, people, side):
    ours, theirs = tables.values(name)
    tables.assert_ours(tables.people(tables.ours, _beyond(ours, side, theirs)), people, 5)


@checks(r"@@: the original has the \w+ (.+) in ## PEOPLE, and this never does")
def lost_value(tables, name, value, people):
    ours, theirs = tables.values(name)
    tables.assert_ours(tables.people(tables.ours, band(ours, value)), people, 5)
    assert not band(theirs, value).any()


@checks(r"@@: the original has ## zeros, and this has none")
def lost_zeros(tables, name, rows):
    assert not tables.entity
    lost_value(tables, name, "0", rows)


@checks(r"@@: %% of its values are labels that the original lacks")
def new_labels(tables, name, share):
    ours, theirs = tables.values(name)
    tables.assert_shares([~side.isin(ours) for side in (ours, theirs)], "0%", share)


def _people_by_label(tables, side, labels, others):
    return [tables.people(side, labels == label) for label in set(labels) - set(others)]


@checks(r"@@: it has a label that the original lacks, in ## PEOPLE(?:, and other .*? in ##)?")
def new_label(tables, name, people, others):
    ours, theirs = tables.values(name)
    new = _people_by_label(tables, tables.theirs, theirs, ours)
    tables.assert_theirs(max(new), people, 5)
    if others or not tables.entity:
        tables.assert_theirs(sum(new) - max(new), others or "0")


@checks(r"@@: it lacks a label that the original has in ## PEOPLE")
def lost_label(tables, name, people):
    ours, theirs = tables.values(name)
    tables.assert_ours(max(_people_by_label(tables, tables.ours, ours, theirs)), people, 5)


@checks(r"@@: its distribution differs(?:, by up to %% of the values)?(?:; (.*))?")
def distribution(tables, name, gap, share):
    from scipy.stats import ks_2samp

    sides = (
        side.astype("int64" if side.dtype.kind == "M" else float) for side in tables.values(name)
    )
    assert gap or share
    if gap:
        assert_rounds_to(ks_2samp(*sides, method="asymp").statistic, gap)
    return share and recount(tables, f"{name}: {share}")


@checks(r"@@: its labels' shares differ(?:, in at least %% of the values)?(?:; (.*))?")
def labels_shares(tables, name, gap, share):
    ours, theirs = (side.value_counts(normalize=True) for side in tables.values(name))
    moved = ours.sub(theirs, fill_value=0).abs().sum() / 2
    assert share if not gap else moved / 2 - 0.005 < float(gap[:-1]) / 100 <= moved + 0.005
    return share and recount(tables, f"{name}: {share}")


@checks(r"@@: it is (.*) in %% of the rows( with a value)?, against %% in the original")
def share_of_rows(tables, name, words, share, with_a_value, usual):
    assert bool(with_a_value) == any(side[name].isna().any() for side in tables[:2])
    return recount(
        tables, f"{name}: {share} of its values are {words}, against {usual} in the original"
    )


@checks(r"@@: %% of its values are (not )?'(.*)', against %% in the original")
def label(tables, name, share, is_not, label, usual):
    marks = [(side == label) != bool(is_not) for side in tables.values(name)]
    tables.assert_shares(marks, usual, share)


@checks(r"@@: %% of its values are one label that is rare in .*, against %% in the original")
def rare_label(tables, name, share, usual):
    ours, theirs = (side.value_counts(normalize=True) for side in tables.values(name))
    gaps = (theirs - ours)[ours.index[ours <= 0.02 + tables.unit / len(tables.ours)]]
    label(tables, name, share, None, gaps.idxmax(), usual)


@checks(
    r"@@: %% of its values are ((?:over|under|after|before) (?!about).*?|\S+ or \w+), "
    r"against %% in the original"
)
def tail_from_a_common_value(tables, name, share, words, usual):
    tables.assert_shares([band(side, words) for side in tables.values(name)], usual, share)
    value = re.search(r"-?\d[\d,.-]*", words)[0]
    assert tables.people(tables.ours, band(tables.ours[name], value)) >= 5


@checks(r"@@: %% of its values are (\w+ about .*), against %% in the original")
def tail_from_a_rounded_value(tables, name, share, words, usual):
    marks = [band(side, words) for side in tables.values(name)]
    tables.assert_shares(marks, usual, share, leeway=0.08)
    assert min(marks[0].sum(), (~marks[0]).sum()) >= 15


@checks(r"@@: it has too (many|few) (\w+) \w+: %% of its \w+ are as \3 as %% of the original's")
def tail_too_far_out_to_name(tables, name, how, end, share, usual):
    ours, theirs = tables.values(name)
    assert (end in ("early", "late")) == (ours.dtype.kind == "M")
    is_low = end in ("low", "early")
    for edge in ours.sort_values(ascending=is_low).unique()[: 10 * tables.unit + len(ours) // 10]:
        marks = [side < edge if is_low else side > edge for side in (ours, theirs)]
        try:
            tables.assert_shares(marks, usual, share)
        except AssertionError:
            continue
        assert (how == "many") == (marks[1].mean() > marks[0].mean())
        return
    raise AssertionError("no cut gives both shares")


@checks(
    r"@@ and @@ go together differently: \1 is (.*) and \2 is (.*) in (?:no|##) rows?"
    r"(?: \(%%\))? here, against ##(?: \(%%\))? in the original"
    r"(?:\. A column's own distribution may explain this)?"
)
def combination(tables, first, second, down, across, rows, share, usual_rows, usual):
    assert_rounds_to(count(rows) / len(tables.theirs) if share else 0, share or "0%")
    assert_rounds_to(count(usual_rows) / len(tables.ours) if usual else 0, usual or "0%")
    unnamed = r".* and (others|\d+ more)|among (the \w+|rare) (values|labels|dates)"
    if re.fullmatch(unnamed, down) or re.fullmatch(unnamed, across):
        return

    def inside(side, name, words):
        if words == "empty or new":
            return ~side[name].isin(tables.ours[name].dropna())
        return band(side[name], words)

    ours, theirs = ((inside(s, first, down) & inside(s, second, across)).sum() for s in tables[:2])
    is_rounded = "about" in down + across
    tables.assert_theirs(theirs, rows or "0", leeway=is_rounded * (3 + 0.01 * theirs))
    unit = tables.unit * (2 if usual else 1)
    tables.assert_ours(ours, usual_rows, unit, leeway=is_rounded * (3 + 0.01 * ours))


def _correlations(tables, first, second, ours, theirs, rest):
    for side, told in ((tables.ours, ours), (tables.theirs, theirs)):
        both = side[[first, second]].dropna().rank()
        assert_rounds_to(both.corr().iloc[0, 1], told, 0.03)
    assert abs(float(ours) - float(theirs)) >= 0.19
    return recount(tables, f"{first} and {second} go together differently: {rest}")


@checks(r"@@ and @@ have a rank correlation of (\S+) here, against (\S+) in the original: (.*)")
def changed_correlation(tables, first, second, theirs, ours, rest):
    return _correlations(tables, first, second, ours, theirs, rest)


@checks(r"@@ and @@ move (.*) in the original \(rank \w+ (\S+)\), but not here \((\S+)\): (.*)")
def lost_correlation(tables, first, second, how, ours, theirs, rest):
    assert (how == "together") == (float(ours) > 0) and abs(float(theirs)) <= 0.1
    return _correlations(tables, first, second, ours, theirs, rest)


@checks(r"@@: the rows of one (\w+) (?:are (less|more) alike|go together).* the original(?:: .*)?")
def coherence(tables, name, entity, how):
    """Its shares are of bands that no sentence names, so only its sense is checked."""

    def spread(side):
        values = side[name].rank(method="average", na_option="bottom", pct=True)
        return (values - values.groupby(side[entity]).transform("mean")).var() / values.var()

    if how and tables.theirs[name].nunique() > 1:
        assert (how == "less") == (spread(tables.theirs) > spread(tables.ours))


def _breaches(tables, side, words):
    if found := re.fullmatch(r"(\S+) below zero", words):
        return side[found[1]] < 0
    if found := re.fullmatch(r"(\S+) (?:before|below) (\S+)", words):
        return side[found[1]] < side[found[2]]
    if found := re.fullmatch(r"a fraction in (\S+)", words):
        return side[found[1]] % 1 > 0
    if found := re.fullmatch(r"(\S+) not a multiple of (\S+)", words):
        return side[found[1]] % float(found[2]) > 0
    if found := re.fullmatch(r"(\S+) unlike the rest of the same (\S+)", words):
        usual = side.groupby(found[2])[found[1]].transform(lambda own: own.mode().min())
        return side[found[1]].notna() & (side[found[1]] != usual)
    if found := re.fullmatch(r"(\S+) not equal to (.*)", words):
        return (side[found[1]] - side.eval(found[2].replace("−", "-"))).abs() > 0.005
    first, down, second, across = _compiled("@@ is (.*) and @@ is (.*)").fullmatch(words).groups()
    return band(side[first], down) & band(side[second], across)


_IN_THE_ORIGINAL = (
    r"; the original has (?:that in )?##( entities)?(?:, if any)?"
    r"(?:, and fresh real rows would give [\d.]+%)?(\. That is too few to fail it)?"
)


def _assert_exceptions(tables, words, usual, of_people, is_whole=True):
    marks = _breaches(tables, tables.ours, words)
    true = tables.people(tables.ours, marks) if of_people else marks.sum()
    if is_whole or usual.startswith("fewer"):
        tables.assert_ours(true, usual, 5 if of_people else None)
    else:
        assert true <= count(usual) + tables.unit / 2


@checks(rf"## rows? ha(?:s|ve) (?!a combination)(.*?){_IN_THE_ORIGINAL}")
def rule(tables, rows, words, usual, of_people, too_few):
    tables.assert_theirs(_breaches(tables, tables.theirs, words).sum(), rows)
    _assert_exceptions(tables, words, usual, of_people)
    return [too_few_to_fail] if too_few else []


@checks(r"It is never said alone")
def too_few_to_fail(tables):
    pass


@checks(rf"In ## rows?, (.*?){_IN_THE_ORIGINAL}")
def one_combination(tables, rows, words, usual, of_people, _):
    tables.assert_theirs(_breaches(tables, tables.theirs, words).sum(), rows)
    _assert_exceptions(tables, words, usual, of_people, is_whole=False)


@checks(
    r"## rows have a combination of @@ and @@ that the original rules out"
    rf"(?: \(in ## of them, (.*)\)|, taking each .* value)?{_IN_THE_ORIGINAL}"
)
def ruled_out(tables, rows, first, second, example_rows, example, usual, of_people, _):
    if example:
        tables.assert_theirs(_breaches(tables, tables.theirs, example).sum(), example_rows)
        _assert_exceptions(tables, example, usual, of_people, is_whole=False)
        assert count(example_rows) <= count(rows) <= len(tables.theirs)
    if {first, second} == {"plan", "billed"}:
        known = tables.theirs[tables.theirs["plan"].isin(tables.ours["plan"])]
        tables.assert_theirs(((known["plan"] == "free") != (known["billed"] == "no")).sum(), rows)


@checks(r"## rows? breaks? the rule '(.*)'; (?:so does the original, in ##|the original keeps it)")
def declared_rule(tables, rows, text, usual):
    tables.assert_theirs((~tables.theirs.eval(text)).sum(), rows)
    exceptions = (~tables.ours.eval(text)).sum()
    assert bool(usual) == bool(exceptions)
    if usual:
        tables.assert_ours(exceptions, usual)


@checks(
    r"%% of its rows (?:are exact copies of|equal) a rare real row(?: in every column but @@)? "
    r"\(one that at most ## people have\); .* would give [\d.]+%"
)
def copies(tables, share, changed, most):
    sizes = f"rows per {tables.entity}"
    columns = [name for name in tables.ours if name not in (changed, tables.entity, sizes)]
    ours, theirs = (
        side[columns].map(lambda cell: f"{cell:.15g}" if isinstance(cell, float) else str(cell))
        for side in tables[:2]
    )
    ours, theirs = (side.agg("|".join, axis=1) for side in (ours, theirs))
    people = tables.ours[tables.entity] if tables.entity else ours.index.to_series()
    holders = people.groupby(ours).nunique()
    assert_rounds_to(theirs.isin(holders.index[holders <= count(most)]).mean(), share)


@checks(
    r"(At least(?: another)?|About|Another) %% of its rows are near copies, .* would give %%"
    r"(?:\. Near copies .*)?"
)
def near_copies(tables, start, share, chance):
    if tables.planted_copies is not None:
        planted = tables.planted_copies / len(tables.theirs)
        expected = planted + (1 - planted) * float(chance[:-1]) / 100
        assert_rounds_to(expected, share, 0.05)
        assert not start.startswith("At least") or float(share[:-1]) <= 100 * expected + 0.5


@checks(r"Where @@ is (.+?), (.*?)(?:\. \S+(?: per \w+)? differs in \d+ more subgroups?)?")
def in_a_subgroup(tables, name, value, rest):
    ours, theirs = (side[band(side[name], value)] for side in tables[:2])
    return recount(tables._replace(ours=ours, theirs=theirs), rest)


def recount(tables, text):
    """Check a sentence, and list the checks that took. An unknown kind of sentence fails."""
    matches = [(check, pattern.fullmatch(text)) for check, pattern in CHECKS.items()]
    found = [(check, match) for check, match in matches if match]
    assert len(found) == 1, (text, found)
    [(check, match)] = found
    return [check, *(check(tables, *match.groups()) or [])]


def never_cases(text):
    """List what a rule of combination rules out, each case as two columns with their words."""
    case = _compiled("if @@ is (.*), @@ is never (.*)")
    found = filter(None, map(case.fullmatch, text.split("; ")))
    return [(match.groups()[:2], match.groups()[2:]) for match in found]


def _recount_rule(tables, saved):
    """Check a rule's exceptions. They are of all of it, where its words name only a part."""
    text = saved["rule"]
    ours = tables.ours
    is_whole = not text.endswith(("more such", "aside"))
    if cases := never_cases(text):
        true = sum(
            (band(ours[a], down) & band(ours[b], across)).sum() for (a, down), (b, across) in cases
        )
    elif (found := re.fullmatch(r"each (\S+) has one (\S+)", text)) and is_whole:
        pairs = ours.groupby([found[1], found[2]], dropna=False).size()
        true = len(ours) - pairs.groupby(level=0, dropna=False).max().sum()
    elif found := re.fullmatch(r"(\S+) is (?:at least|never before) (\S+)", text):
        true = (ours[found[1]] < ours[found[2]]).sum()
    elif found := re.fullmatch(r"(\S+) is never negative", text):
        true = (ours[found[1]] < 0).sum()
    else:
        return
    shown = saved["original_rows"]
    assert true < tables.unit if not shown else true <= shown + tables.unit / 2, (true, saved)
    assert not is_whole or true >= shown - tables.unit / 2, (true, saved)


def recount_result(result, tables, name=None):
    """Check one table's findings and the result's rules, and list the checks that took."""
    saved = result.to_dict()
    ours, theirs = (with_sizes(side.reset_index(drop=True), tables.entity) for side in tables[:2])
    tables = tables._replace(ours=ours, theirs=theirs, unit=saved["count_unit"])
    for own in saved.get("rules", ()):
        _recount_rule(tables, own)
    made = []
    for finding in result.findings(name):
        try:
            made += recount(tables, finding["text"].removesuffix("."))
        except AssertionError as error:
            raise AssertionError(f"{finding['text']}\n{error}") from error
    return made
