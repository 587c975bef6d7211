"""The decision in words: who may be released, who is best, and what is wrong with the others."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

from samedist.core.errors import counted, listed
from samedist.explain import enough_rows, summary
from samedist.explain.entries import Entry
from samedist.explain.gate_message import by_candidate, worst_first
from samedist.explain.summary import joined
from samedist.judge.gate import INCOMPLETE, Gate, over_limit
from samedist.results.findings import Finding
from samedist.results.metrics import Flaw, Level, Metric
from samedist.results.record import Failure, Record
from samedist.score import catalogue

Tone: TypeAlias = Literal["good", "warning", "bad", "neutral"]


class Standing(NamedTuple):
    word: str
    tone: Tone
    sentence: str
    findings: list[Finding]  # worst first
    more_findings: bool  # than were asked for
    failures: list[Failure]  # all, worst first


class Decision(NamedTuple):
    headline: str
    tone: Tone
    sentences: list[str]


def standings(record: Record, entries: list[Entry], most: int) -> list[Standing]:
    failures = by_candidate(record.gate.failures if record.gate else [])
    return [
        _standing(record, entry, [] if entry.is_holdout else failures[entry.name], most)
        for entry in entries
    ]


def _standing(record: Record, entry: Entry, failures: list[Failure], most: int) -> Standing:
    if not entry.is_readable:
        return Standing("Unreadable", "bad", entry.value("error"), [], False, [])
    found = list(islice(entry.findings(), most + 1))
    failures = worst_first(entry, failures)
    word, tone, sentence = _likeness(record, entry)
    if record.gate and not entry.is_holdout:
        if entry.value("passed") == 1:
            word, tone = "Passes", "good" if tone == "good" else "warning"
            sentence = sentence if tone == "good" else f"It is within the gate's limits. {sentence}"
        else:
            word, tone, sentence = "Fails", "bad", _why_it_fails(failures)
    if entry.is_holdout:
        word, tone, sentence = "Real data", "neutral", f"It is the yardstick. {sentence}"
    sentence = " ".join([sentence, *entry.remarks])
    return Standing(word, tone, sentence, found[:most], len(found) > most, failures)


def _likeness(record: Record, entry: Entry) -> tuple[str, Tone, str]:
    settings, differing = record.settings, int(entry.differs.sum())
    beyond = "beyond chance" + (" and the tolerance" if settings.tolerance else "")
    sentence = f"No column differs {beyond}."
    if differing:
        verb = "differs" if differing == 1 else "differ"
        sentence = f"{differing:,} of {counted(len(record.columns), 'column')} {verb} {beyond}."
    sentence = " ".join([sentence, *summary.of_subgroups(entry)])
    if flaws := entry.flaws:
        return flaws[0].badge, "bad", f"It {joined([flaw.verb for flaw in flaws])}. {sentence}"
    if entry.is_invalid:
        return "Invalid", "bad", f"It is invalid. {sentence}"
    if unjudged := [_risk_name(metric) for metric in entry.unjudged]:
        return "Not judged", "warning", f"The risk of {joined(unjudged)} is not known. {sentence}"
    if entry.value("possible_copy") == 1:
        return "Possible copy", "warning", "Every distance is 0, so it may be the original itself."
    if differing or entry.differing_subgroups:
        return "Differs", "warning", sentence
    if (p := entry.value("p_value")) <= settings.alpha and not settings.tolerance:
        return (
            "Differs",
            "warning",
            f"No one column differs, but the whole table does (p = {p:.3f}).",
        )
    return "Alike", "good", sentence


def _risk_name(metric: Metric) -> str:
    return metric.flaw.noun if metric.flaw and not metric.is_tested else metric.title.lower()


def _why_it_fails(failures: list[Failure]) -> str:
    """Say what the findings do not: which limit it is over, at its worst."""
    of_table = [failure for failure in failures if failure.column is None]
    verbs = [flaw.verb for failure in of_table if (flaw := _flaw_of(failure))]
    sentences = [f"It {joined(verbs)}."] if verbs else []
    if unjudged := [f.metric or "" for f in of_table if f.kind == "unjudged"]:
        sentences.append(f"Its {joined(unjudged)} could not be measured.")
    sentences += [_of_table(f) for f in of_table if not _flaw_of(f) and f.kind != "unjudged"]
    if columns := list(dict.fromkeys(f.column for f in failures if f.column is not None)):
        sentences.append(f"It fails in {counted(len(columns), 'column')}: {listed(columns, 5)}.")
    if worst := next((f for f in failures if f.column and excess(f)), None):
        sentences.append(f"In {worst.column}, {excess(worst)}.")
    return " ".join(sentences) or INCOMPLETE


def _flaw_of(failure: Failure) -> Flaw | None:
    metric = catalogue.metrics().get(failure.metric or "")
    return metric.flaw if metric and failure.kind == "over_limit" else None


def _of_table(failure: Failure) -> str:
    if failure.kind == "finding":
        return failure.cause
    return f"Its {excess(failure) or failure.cause.removesuffix('.')}."


def excess(failure: Failure) -> str | None:
    """Give the value and the limit of a failure of `--max` or `--min`."""
    if (
        failure.kind not in ("over_limit", "under_limit")
        or failure.value is None
        or failure.limit is None
    ):
        return None
    return over_limit(failure.metric or "", failure.value, failure.limit)


def decision(record: Record, entries: list[Entry]) -> Decision:
    """Decide on a run. A power study leads with its own question, unless it has a gate."""
    general = _on_candidates(record, entries)
    if record.study is None:
        return general
    names = [entry.name for entry in entries if entry.is_readable and not entry.is_holdout]
    headline, sentences = enough_rows.headline(record, names)
    if record.gate:
        return general._replace(sentences=[headline, *sentences, *general.sentences])
    sentences += [general.headline] * bool(record.names)
    return Decision(headline, "neutral", [*sentences, *general.sentences])


def _on_candidates(record: Record, entries: list[Entry]) -> Decision:
    candidates = [entry for entry in entries if not entry.is_holdout]
    if not candidates:
        return Decision("No candidate was scored.", "neutral", summary.summary(record))
    if record.gate:
        good = [entry for entry in candidates if entry.value("passed") == 1]
        verbs = ("passes the gate", "pass the gate", "fails the gate")
    else:
        good = [e for e in candidates if e.is_readable and _likeness(record, e)[1] == "good"]
        measured = (
            f" and no {metric.flaw.noun}"
            for metric in catalogue.of_families(record.settings.metrics, Level.TABLE)
            if metric.flaw and any(entry.value(metric.name) >= 0 for entry in candidates)
        )
        nothing = f"no difference{''.join(dict.fromkeys(measured))}"
        verbs = (f"shows {nothing}", f"show {nothing}", "")
    if len(candidates) == 1:
        told = verbs[0] if good else verbs[2] or _flaw(record, candidates[0])
        headline = f"{candidates[0].name} {told}."
    elif good:
        headline = (
            f"{len(good):,} of {counted(len(candidates), 'candidate')} "
            f"{verbs[len(good) > 1]}: {listed((entry.name for entry in good), 4)}."
        )
    elif record.gate or all(entry.differs.any() for entry in candidates):
        flaw = "fail the gate" if record.gate else "differ from the original"
        headline = f"All {len(candidates):,} candidates {flaw}."
    elif record.command == "audit":
        headline = f"None of the {len(candidates):,} candidates is shown to be alike and safe."
    else:
        flaws = list(dict.fromkeys(_flaw(record, entry) for entry in candidates))
        headline = f"Each of the {len(candidates):,} candidates {joined(flaws, 'or')}."
    tone: Tone = "good" if len(good) == len(candidates) else "neutral" if good else "bad"
    sentences = [*_best(record, candidates), *summary.summary(record)]
    sentences += gate_demands(record)
    if record.gate and good:
        sentences += filter(None, [summary.blind_spot(record.gate)])
    return Decision(headline, tone, sentences)


def _flaw(record: Record, entry: Entry) -> str:
    if not entry.is_readable:
        return "could not be read"
    if entry.flaws:
        return entry.flaws[0].verb
    if entry.is_invalid:
        return "is invalid"
    if entry.unjudged:
        return "could not be judged"
    if entry.value("possible_copy") == 1:
        return "may be a copy of the original"
    return "differs from the original"


def _best(record: Record, candidates: list[Entry]) -> Iterator[str]:
    readable = [entry for entry in candidates if entry.is_readable]
    if len(readable) < 2 or record.command == "bootstrap":  # which says how sure the lead is
        return
    first = [entry.name for entry in readable if entry.value("rank") == readable[0].value("rank")]
    metric = catalogue.metrics()[record.settings.rank_by]
    what = metric.title.lower() if metric.level is Level.TABLE else f"mean {metric.name}"
    score = readable[0].value(metric.name if metric.level is Level.TABLE else "score")
    if math.isnan(score):
        return
    sentence = (
        f"{'Best is' if len(first) == 1 else 'Equal best are'} {listed(first, 4)}, with a "
        f"{what} of {score:.4f}; {'higher' if metric.higher_is_better else 'lower'} is better."
    )
    if record.command == "compare" and len(first) == 1:
        sentence += " Whether that lead is more than noise, samedist bootstrap can tell."
    yield sentence


def gate_in_words(record: Record) -> Iterator[str]:
    if not record.gate:
        yield "No gate was set, so no candidate passes or fails. --fail-on-different sets one."
        return
    yield from filter(None, [*gate_demands(record), summary.blind_spot(record.gate)])


def gate_demands(record: Record) -> Iterator[str]:
    if not (gate := Gate.recorded(record)):
        return
    demands = [
        f"{limit.metric} is at {'least' if limit.option == '--min' else 'most'} {limit.value:g}"
        + ("" if limit.of_table else f" in {limit.column or 'every column'}")
        for limit in gate.limits
    ]
    if gate.fewest_rows is not None:
        demands.append(f"a candidate has at least {counted(gate.fewest_rows, 'row')}")
    if gate.fail_on_different:
        tolerance = record.settings.tolerance
        demands.append(
            "no column differs beyond chance" + (f" and {tolerance:g}" if tolerance else "")
        )
    given = {limit.metric for limit in gate.limits}
    unnamed = [metric for metric in gate.table_limits(record) if metric.name not in given]
    demands += [f"no candidate {m.flaw.verb}" for m in unnamed if m.flaw and not m.is_tested]
    if tested := [metric.title.lower() for metric in unnamed if metric.is_tested]:
        beyond = f" and {record.settings.tolerance:g}" if record.settings.tolerance else ""
        demands.append(f"{joined(tested)} stay within chance{beyond}")
    yield f"The gate asks that {', and that '.join(demands)}."
