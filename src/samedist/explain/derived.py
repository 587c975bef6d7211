"""Words what is particular to time, keys and text: their columns, rules and copies."""

import shlex
from typing import NamedTuple

from samedist.code.key_rules import KeyRule
from samedist.core.errors import listed, quoted
from samedist.explain.wording import sentence
from samedist.results.findings import FEW_BROKEN, Finding, percent
from samedist.results.record import Terms
from samedist.results.view import Cell
from samedist.score.copies.findings import ReusedText
from samedist.score.periods import OtherPeriod
from samedist.score.rules.keys import BrokenKey


class Phrases(NamedTuple):
    """What sentences say of a column."""

    differs: str = "its distribution differs"
    empty: str = "of its cells are empty"  # after a share
    unscored: str | None = None  # in place of its note
    zero: str | None = None  # of a count: what is true of the rows in which it is 0


def phrases(cell: Cell) -> Phrases:
    """Word a derived column by what it is made from."""
    terms = cell.view.terms
    if not (made := next((found for found in terms.derived if found.name == cell.name), None)):
        return Phrases()
    source = made.sources[0]
    if made.link:
        return _of_link(made.kind, source, *made.link)
    rows = f"one {terms.entity}'s rows" if terms.entity else "consecutive rows"
    no_change = f"The candidate has no two rows with {' and '.join(made.sources)} to measure it by."
    no_text = (
        f"The candidate has no text in {quoted(source)}. To leave it out, give --ignore "
        f"{shlex.quote(source)}."
    )
    no_next = f"of the rows have no next row, or an empty {source} to measure by"
    empty_text = f"of the texts in {source} are empty"
    by_kind = {
        "gap": Phrases(f"the time between {rows} differs", no_next, no_change),
        "step": Phrases(f"the change in {source} between {rows} differs", no_next, no_change),
        "length": Phrases("the texts' lengths differ", empty_text, no_text),
        "words": Phrases("the texts' numbers of words differ", empty_text, no_text),
    }
    return by_kind.get(made.kind, Phrases())


def why_unscored(cell: Cell) -> str:
    return phrases(cell).unscored or str(cell.value("note"))


def _of_link(kind: str, source: str, child: str, parent: str) -> Phrases:
    unscored = f"It needs values in {source}, in rows of {child} that name rows of {parent}."
    by_kind = {
        "children": Phrases(f"the numbers of {child} differ", zero=f"have no {child}"),
        "mean": Phrases(empty=f"of the rows have no {child} with a value"),
    }
    return by_kind.get(kind, Phrases())._replace(unscored=unscored)


def wrong_parents(terms: Terms, pair: tuple[str, ...]) -> str:
    """Say what a lost relation may mean, if one of its columns comes from a linked table."""
    links = [made.link for made in terms.derived if made.link and made.name in pair]
    if len(links) != 1:
        return ""
    child, parent = links[0]
    return f" Rows of {child} may have been dealt to the wrong rows of {parent}."


def key_rule_name(rule: KeyRule) -> str:
    name = f"({listed(rule.columns)})" if len(rule.columns) > 1 else rule.columns[0]
    return f"{name} {'never repeats' if rule.of_repeats else 'is never empty'}"


def key_finding(finding: Finding, found: BrokenKey, terms: Terms) -> Finding:
    """Word a finding about a key."""
    rule = found.rule
    columns = rule.columns
    name = f"({listed(columns)})" if len(columns) > 1 else quoted(columns[0])
    if found.rows is None:
        options = " ".join(f"--ignore {shlex.quote(column)}" for column in columns)
        lacked = f"a column of {name}" if len(columns) > 1 else name
        text = f"It lacks {lacked}, which is a declared key. To leave it out, give {options}."
        return Finding(finding.kind, None, text, columns, fails=True, rule=key_rule_name(rule))
    count = int(terms.own_disclosure.rounded(len(found.rows)))
    rows = f"{terms.own_disclosure.words(len(found.rows))} of its {found.table_rows:,} rows"
    text = f"The key {name} is empty in {rows}, and never is in the original."
    if rule.of_repeats:
        why = "a declared key must not" if rule.is_declared else "it never does in the original"
        text = f"The key {name} repeats an earlier value in {rows}, which {why}."
    if found.is_too_few:
        return Finding(FEW_BROKEN, None, f"{text} So few could be chance.", rows=count)
    amounts = {"share": count / found.table_rows}
    return Finding(
        finding.kind, finding.metric, text, columns, count, amounts, True, rule=key_rule_name(rule)
    )


@sentence.register
def _other_period(found: OtherPeriod) -> str:
    return (
        f"{found.column}: the period that it covers differs, by up to {percent(found.gap)} of the "
        f"rows. To allow that, and still order the rows, add --ignore {shlex.quote(found.column)}."
    )


@sentence.register
def _reused_text(found: ReusedText) -> str:
    whose = "one text of the holdout" if found.of_holdout else "one real text"
    return (
        f"In {quoted(found.column)}, {percent(found.share)} of its rows reuse runs of words that "
        f"only {whose} has; fresh real texts would give {percent(round(found.chance, 3))}."
    )
