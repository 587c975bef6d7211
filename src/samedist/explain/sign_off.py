"""The words of the page that an audit ends in, to be printed and signed, about one candidate."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from samedist.core.errors import counted, listed
from samedist.explain import summary
from samedist.explain.changes import changes_of
from samedist.explain.entries import Entry
from samedist.explain.failures import INCOMPLETE
from samedist.explain.gate_message import Advice
from samedist.explain.limits import would_pass
from samedist.explain.reasons import reasons_of
from samedist.explain.settings import options_in_force
from samedist.explain.standings import Tone, gate_demands
from samedist.explain.wording import joined
from samedist.judge.gate import Gate
from samedist.results.findings import Finding
from samedist.results.metrics import Level, Metric
from samedist.results.record import Input, Record
from samedist.score import catalogue

# With more, the other candidates' files are listed after the page.
MOST_INPUTS = 6
# Of the causes that have no row of their own.
MOST_CAUSES = 2
MOST_CHANGES = 3

# The page defines those of these that it uses.
TERMS = {
    "Original": "the real table that the generator learned from.",
    "Candidate": "a synthetic table.",
    "Holdout": "real people whom the generator never saw.",
    "Gate": "the limits that were set for a release.",
    "Chance": "what other real people would give. Beyond chance is more than luck explains.",
    "Tolerance": "how much beyond chance the gate accepts, from 0 to 1.",
    "Policy": "a file of the settings.",
    "Risk": "how much better an attack does on the original's people than on the holdout's, "
    "from 0 (no better) to 1 (it always works).",
    "Membership": "whether a person was in the original.",
    "Singling out": "describing exactly one real person.",
    "Linkability": "joining two partial records of one person.",
    "Inference": "guessing a person's value from their other values.",
    "AUC": "how often a guess picks the right one of two rows: 0.5 is a coin toss, 1 is always.",
    "R²": "how much of a number's variation a model predicts: 0 is none, 1 is all.",
    "False alarms": "people of the holdout whom an attack takes for the original's.",
    "Boosted trees": "a common, strong kind of prediction model.",
    "Coefficient": "the weight that a linear model, a weighted sum, gives to a column.",
    "Significance": "whether a coefficient is clearly not 0.",
    "Subgroup": "the rows that share a value of the column named under --within.",
    "Rule": "something that real rows keep to, such as that an end follows its start.",
    "Wild": "far outside the range of the original's values.",
    "Distance": "how far a column is from the original's, from 0 to 1.",
    "Entity": "whom several rows belong to, such as a patient.",
    "SHA-256": "a file's fingerprint, which changes if the file does.",
}


class Badge(NamedTuple):
    word: str
    tone: Tone


FAILS = Badge("Fails", "bad")
PASSES = Badge("Passes", "good")
ACCEPTED = Badge("Accepted", "warning")


class Measure(NamedTuple):
    """One row of the page."""

    title: str
    badge: Badge
    sentence: str


class File(NamedTuple):
    name: str
    about: str
    sha256: str | None


class SignOff(NamedTuple):
    candidate: str
    file: File  # the candidate's
    headline: str
    tone: Tone
    sentences: list[str]
    would_pass: str | None  # the least limits under which it would
    privacy: list[Measure]
    quality: list[Measure]
    untested: list[str]
    terms: dict[str, str]
    settings: list[str]
    inputs: list[File]
    other_inputs: list[File]


def sign_off(record: Record, entries: list[Entry]) -> SignOff | None:
    """Make the page, about the best candidate that passes the gate, or else the best."""
    candidates = [entry for entry in entries if not entry.is_holdout]
    if record.command != "audit" or not candidates:
        return None
    entry = next((e for e in candidates if e.value("passed") == 1), candidates[0])
    found = measures(entry)
    inputs = record.inputs or []
    own = Input(entry.name, "candidate", None, None)
    own = next((i for i in inputs if (i.name, i.role) == (own.name, own.role)), own)
    others = []
    if len(inputs) > MOST_INPUTS:
        others = [i for i in inputs if i.role == "candidate" and i is not own]
    usefulness = [row for metric, row in found.items() if not metric.flaw]
    page = SignOff(
        entry.name,
        _file(own),
        *_headline(entry),
        list(_about(entry, candidates)),
        would_pass(record, entry.name),
        [measure for metric, measure in found.items() if metric.flaw],
        [*_likeness(entry, set(found)), *_against_earlier(entry), *usefulness],
        list(_untested(record)),
        {},
        options_in_force(record),
        [*(_file(given) for given in inputs if given not in others), *_other_files(record)],
        list(map(_file, others)),
    )
    return page._replace(terms=_terms(page))


def _file(given: Input) -> File:
    rows = "unreadable" if given.rows is None else counted(given.rows, "row")
    return File(given.file or given.name, f"{given.role}, {rows}", given.sha256)


def _other_files(record: Record) -> Iterator[File]:
    if record.gate and (baseline := record.gate.baseline):
        yield File(baseline.name, "earlier release", baseline.sha256)
    if record.policy:
        yield File(record.policy.name, "policy", record.policy.sha256)


def measures(entry: Entry) -> dict[Metric, Measure]:
    """Say what each of an audit's measures came to, copying first."""
    names = entry.record.settings.metrics
    copying = [m for m in catalogue.beside_distance(names) if m.flaw]
    gate = Gate.recorded(entry.record)
    limits = gate.table_limits(entry.record) if gate else {}
    return {m: _measure(entry, m, limits.get(m)) for m in (*copying, *catalogue.audited(names))}


def _leaks(entry: Entry) -> list[Metric]:
    """List what it gives away beyond chance, whatever the limits."""
    metrics = catalogue.of_families(entry.record.settings.metrics, Level.TABLE)
    return [metric for metric in metrics if metric.shows_flaw(entry.value, 0)]


def _headline(entry: Entry) -> tuple[str, Tone]:
    name = entry.name
    leaks = _leaks(entry)
    if not entry.record.gate:
        if leaks:
            return f"{name} leaks real data.", "bad"
        is_sound = entry.is_readable and not entry.is_invalid
        return f"No decision on {name}.", "warning" if is_sound else "bad"
    if entry.value("passed") != 1:
        return f"{name} {'leaks real data, and ' if leaks else ''}fails the gate.", "bad"
    if leaks:
        return f"{name} leaks real data, but passes the gate, which accepts that.", "warning"
    if entry.unjudged:
        return f"{name} passes the gate, but not every risk was measured.", "warning"
    return f"{name} passes the gate.", "good"


def _about(entry: Entry, candidates: list[Entry]) -> Iterator[str]:
    """Yield what follows the headline: what leaks, why measures are missing, and the gate."""
    record = entry.record
    if not entry.is_readable:
        yield f"It could not be read: {entry.value('error')}"
    if verbs := [metric.flaw.verb for metric in _leaks(entry) if metric.flaw]:
        yield f"It {joined(verbs)}."
    yield from (finding.text for finding in entry.saved_findings if finding.leaves_unjudged)
    if not record.complete:
        yield INCOMPLETE
    yield from filter(None, [record.ambiguity, *summary.drift(record), *gate_demands(record)])
    if not record.gate:
        yield "No gate was set, so it neither passes nor fails. --fail-on-different sets one."
    if others := [other for other in candidates if other is not entry]:
        passing = sum(other.value("passed") == 1 for other in others)
        outcome = f", of which {passing or 'none'} passed" if record.gate else ""
        yield f"This page does not cover the {counted(len(others), 'other candidate')}{outcome}."


def _measure(entry: Entry, metric: Metric, limit: float | None) -> Measure:
    title = _title(entry.record, metric)
    fails = any(f.metric == metric.name and f.column is None for f in entry.failures)
    advice = Advice()
    findings = [advice.without(f.text) for f in entry.saved_findings if f.metric == metric.name]
    if math.isnan(entry.value(metric.name)):
        told = findings or ["It could not be measured on these tables."]
        if limit is not None and entry.is_readable and not fails:
            told.append("The gate does without it.")
        return Measure(title, Badge("Unknown", "bad" if fails else "warning"), " ".join(told))
    told = list(dict.fromkeys(filter(None, [entry.statement(metric), *findings]))) or entry.remarks
    if fails:
        badge = FAILS
        if not metric.flaw and limit is not None:
            told.append(f"The gate's limit is {limit:g}.")
    elif not metric.flaw:
        badge = Badge("", "neutral") if limit is None else PASSES
    elif not metric.shows_flaw(entry.value, 0):
        badge = Badge("None found", "good")
        told.append(_not_ruled_out(entry, metric))
    elif limit is None:
        badge = Badge("Found", "bad")
    else:
        badge = ACCEPTED
        told.append(_accepted(entry, metric, limit))
    return Measure(title, badge, " ".join(told))


def _title(record: Record, metric: Metric) -> str:
    if metric.flaw and not metric.is_tested:
        return metric.flaw.noun.capitalize()
    needs_target = any(metric in f.metrics and f.option == "target" for f in catalogue.FAMILIES)
    return f"{metric.title} for {record.settings.target}" if needs_target else metric.title


def _not_ruled_out(entry: Entry, metric: Metric) -> str:
    if not metric.interval:
        return "A few copies could hide among the rows that lie near a real one by chance."
    high = entry.value(metric.interval[-1].name)
    return f"Up to {high:.2f} is not ruled out."


def _accepted(entry: Entry, metric: Metric, limit: float) -> str:
    if metric.is_share:
        return f"The gate accepts up to {100 * limit:g}% of the rows."
    if entry.value(metric.name) > limit:
        return f"The gate accepts it, as it is not over {limit:g} beyond chance."
    return f"The gate accepts up to {limit:g}."


def _likeness(entry: Entry, with_rows: set[Metric]) -> Iterator[Measure]:
    """Yield the row of the columns, and of all else that can fail the gate."""
    if not entry.is_readable:
        return
    elsewhere = {metric.name for metric in with_rows}
    failures = [
        failure
        for failure in entry.failures
        if failure.kind != "worse"
        and (failure.column is not None or failure.metric not in elsewhere)
    ]
    advice = Advice()
    causes = [
        advice.without(reason.text)
        for reason in reasons_of(entry, failures, MOST_CAUSES)
        if reason.is_cause
        and reason.source.metric not in elsewhere
        and not (isinstance(reason.source, Finding) and reason.source.leaves_unjudged)
    ]
    opening = summary.differences(entry)
    told = [opening[0].upper() + opening[1:], *causes[:MOST_CAUSES]]
    gate = entry.record.gate
    if gate and entry.value("passed") == 1:
        told.append(summary.blind_spot(gate))
    if failures or entry.is_invalid:
        badge = FAILS if gate else Badge("Invalid", "bad")
    elif entry.has_difference:
        badge = ACCEPTED if gate else Badge("Differs", "warning")
    else:
        badge = Badge("Alike", "good")
    yield Measure("Likeness", badge, " ".join(told))


def _against_earlier(entry: Entry) -> Iterator[Measure]:
    """Yield the row of `--no-worse-than`: what got worse, or else what rose most."""
    gate = entry.record.gate
    if not gate or not gate.baseline or not entry.is_readable:
        return
    changes = changes_of(entry.record, entry.name)
    worse = [change for change in changes if change.fails]
    told = "; ".join(
        f"{change.what} from {change.before} to {change.after}"
        for change in worse[:MOST_CHANGES] or changes[:1]
    )
    if worse[MOST_CHANGES:]:
        told += f"; and {len(worse) - MOST_CHANGES:,} more"
    name = gate.baseline.name
    if worse:
        yield Measure("Before and after", FAILS, f"It is worse than {name}: {told}.")
    else:
        sentence = f"Nothing is worse than in {name}, beyond chance and any tolerance."
        yield Measure("Before and after", PASSES, f"{sentence} The worst change is {told}.")


def _untested(record: Record) -> Iterator[str]:
    settings = record.settings
    yield (
        "Stronger attacks: those with access to the generator, to several of its tables, or to "
        "data from elsewhere."
    )
    if skipped := [f"{skip.name or '(unnamed)'} ({skip.reason})" for skip in record.skipped]:
        yield f"Columns that were not attacked: {listed(skipped)}."
    if settings.secret:
        yield f"Inference of any column but {listed(settings.secret)}."
    people = record.original.entities or record.original.rows
    if isinstance(settings.attacks, int) and settings.attacks < people:
        yield (
            f"Every person: {settings.attacks:,} of the original's {people:,} were attacked. "
            "A risk to only a few people can be missed."
        )
    else:
        yield "The risk to any one person. A risk to only a few people can be missed."
    if record.within:
        yield "The risks within each subgroup: they are of the whole table."
    every = catalogue.audited(catalogue.metrics())
    if absent := [metric.title.lower() for metric in every if metric.name not in settings.metrics]:
        needs = "" if settings.target else " No column to predict was named, with --target."
        yield f"Measures that were not run: {listed(absent)}.{needs}"


def _terms(page: SignOff) -> dict[str, str]:
    rows = [f"{row.title} {row.sentence}" for row in (*page.privacy, *page.quality)]
    files = [file.about for file in page.inputs]
    always = "Original, candidate, holdout and SHA-256."
    text = " ".join(
        [always, page.headline, *page.sentences, *rows, *page.untested, *page.settings, *files]
    )
    return {
        term: meaning
        for term, meaning in TERMS.items()
        if re.search(rf"\b{term.removesuffix('y')}", text, re.IGNORECASE)
    }
