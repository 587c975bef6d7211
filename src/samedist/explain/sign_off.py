"""The page that opens an audit's report, to be printed and signed. It is about one candidate."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from samedist.core.checks import flag
from samedist.core.errors import counted, listed
from samedist.explain import summary
from samedist.explain.entries import Entry
from samedist.explain.failures import INCOMPLETE
from samedist.explain.standings import Decision, Tone, gate_in_words, standings
from samedist.results.metrics import Metric
from samedist.results.record import Input, Record
from samedist.results.saving import plain
from samedist.score import catalogue

# With more, the other candidates' are listed after the page.
MOST_INPUTS = 6


class Measure(NamedTuple):
    title: str
    word: str
    tone: Tone
    sentence: str


class SignOff(NamedTuple):
    candidate: str
    decision: Decision
    risks: list[Measure]
    usefulness: list[Measure]
    untested: list[str]
    settings: list[str]
    inputs: list[Input]
    other_inputs: list[Input]


def sign_off(record: Record, entries: list[Entry]) -> SignOff | None:
    """Make the page, about the best candidate that passes the gate, or else the best."""
    candidates = [entry for entry in entries if not entry.is_holdout]
    if record.command != "audit" or not candidates:
        return None
    entry = next((e for e in candidates if e.value("passed") == 1), candidates[0])
    metrics = catalogue.audited(record.settings.metrics)
    inputs = record.inputs or []
    is_other = [
        len(inputs) > MOST_INPUTS and i.role == "candidate" and i.name != entry.name for i in inputs
    ]
    return SignOff(
        entry.name,
        _decision(record, entry, candidates),
        [_measure(entry, metric) for metric in metrics if metric.is_tested],
        [_measure(entry, metric) for metric in metrics if not metric.is_tested],
        list(_untested(record)),
        _settings(record),
        [given for given, is_so in zip(inputs, is_other, strict=True) if not is_so],
        [given for given, is_so in zip(inputs, is_other, strict=True) if is_so],
    )


def _decision(record: Record, entry: Entry, candidates: list[Entry]) -> Decision:
    [standing] = standings(record, [entry], 0)
    headline = f"{entry.name} {'passes' if entry.value('passed') == 1 else 'fails'} the gate."
    tone = standing.tone
    if not record.gate:
        headline = f"No decision on {entry.name}."
        tone = "bad" if tone == "bad" else "warning"
    saved = record.scores.findings.get(entry.name, ())
    sentences = [standing.sentence, *(f.text for f in saved if f.leaves_unjudged)]
    sentences += [] if record.complete or record.gate else [INCOMPLETE]
    sentences += filter(None, [record.ambiguity, *summary.drift(record), *gate_in_words(record)])
    if others := [other for other in candidates if other is not entry]:
        passing = sum(other.value("passed") == 1 for other in others)
        sentences.append(
            f"This page does not cover the {counted(len(others), 'other candidate')}"
            + (f", of which {passing or 'none'} passed." if record.gate else ".")
        )
    return Decision(headline, tone, sentences)


def _measure(entry: Entry, metric: Metric) -> Measure:
    gate = entry.record.gate
    failed = {(failure.candidate, failure.metric) for failure in gate.failures} if gate else ()
    fails = (entry.name, metric.name) in failed
    findings = entry.scores.findings.get(entry.name, ())
    told = [entry.statement(metric), *(f.text for f in findings if f.metric == metric.name)]
    sentence = " ".join(dict.fromkeys(filter(None, told)))
    if not told[0]:
        sentence = sentence or "It could not be measured on these tables."
        return Measure(metric.title, "Unknown", "bad" if fails else "warning", sentence)
    if fails:
        return Measure(metric.title, "Fails", "bad", sentence)
    if not metric.is_tested:
        return Measure(metric.title, "", "neutral", sentence)
    if not metric.shows_flaw(entry.value, 0):
        return Measure(metric.title, "None found", "good", sentence)
    return Measure(metric.title, *(("Allowed", "warning") if gate else ("Found", "bad")), sentence)


def _untested(record: Record) -> Iterator[str]:
    settings = record.settings
    yield (
        "Stronger attacks: those with access to the generator, to several of its tables, or to "
        "data from elsewhere. That the generator never saw the holdout is taken on trust, unless "
        "it copied some of it."
    )
    if skipped := [f"{skip.name or '(unnamed)'} ({skip.reason})" for skip in record.skipped]:
        yield f"Columns that were not attacked: {listed(skipped)}."
    if settings.secret:
        yield f"Inference of any column but {listed(settings.secret)}."
    people = record.original.entities or record.original.rows
    if isinstance(settings.attacks, int) and settings.attacks < people:
        yield (
            f"Every person: {settings.attacks:,} of the original's {record.units(people)} were "
            "attacked. A risk to only a few people can be missed."
        )
    else:
        yield "The risk to any one person. A risk to only a few people can be missed."
    if record.within:
        yield "The risks within each subgroup: they are of the whole table."
    if record.entity is None:
        yield "Several rows of one person: each row was taken for a person of its own."
    every = catalogue.audited(catalogue.metrics())
    if absent := [metric.title.lower() for metric in every if metric.name not in settings.metrics]:
        yield f"Measures that were not run: {listed(absent)}."


def _settings(record: Record) -> list[str]:
    """Spell the settings as the options that would set them."""
    given = plain(record.settings) | {"entity": record.entity}
    given["tolerance"] = record.settings.tolerance or None
    given["rule"] = [rule.rule for rule in record.rules or () if rule.kind == "declared"]
    given["within"] = record.within and list(record.within.columns)
    given["metrics"] = " ".join(given["metrics"])
    if record.gate:
        given |= {"max": record.gate.max, "min": record.gate.min}
    words = [
        f"{flag(name)} {shlex.quote(str(value))}"
        for name, held in given.items()
        for value in (held if isinstance(held, list) else [held])
        if value is not None
    ]
    if record.gate and record.gate.fail_on_different:
        words.append("--fail-on-different")
    return words
