"""The decision in words: who may be released, who is best, and what is wrong with the others."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from samedist.core.errors import counted, listed
from samedist.explain import enough_rows, summary
from samedist.explain.entries import Entry
from samedist.explain.failures import INCOMPLETE, over_limit, rare_criterion, rule_criterion
from samedist.explain.gate_message import worst_first
from samedist.explain.wording import in_table, joined
from samedist.judge.gate import Gate
from samedist.results.metrics import Flaw, Level, Metric
from samedist.results.record import Failure, Record
from samedist.score import catalogue

Tone: TypeAlias = Literal["good", "warning", "bad", "neutral"]


class Standing(NamedTuple):
    word: str
    tone: Tone
    sentence: str
    predicate: str = "differs from the original"  # follows its name, unless the tone is good


class Decision(NamedTuple):
    headline: str
    tone: Tone
    sentences: list[str]
    notes: list[str]  # the fine print


def standing(entry: Entry) -> Standing:
    likeness = _likeness(entry)
    if entry.is_holdout:
        return Standing("Real data", "neutral", f"It is the yardstick. {likeness.sentence}")
    if not entry.is_readable or not entry.record.gate:
        return likeness
    if entry.value("passed") != 1:
        return Standing("Fails", "bad", _why_it_fails(worst_first(entry, entry.failures)))
    if likeness.tone == "good":
        return Standing("Passes", "good", likeness.sentence)
    return Standing("Passes", "warning", f"It is within the gate's limits. {likeness.sentence}")


def _likeness(entry: Entry) -> Standing:
    """Tell how a candidate compares with the original, whatever the gate says."""
    if not entry.is_readable:
        return Standing("Unreadable", "bad", entry.value("error"), "could not be read")
    differences = summary.what_differs(entry)
    if flaws := [metric.flaw for metric in entry.flawed if metric.flaw]:
        sentence = f"It {joined([flaw.verb for flaw in flaws])}. {differences}"
        return Standing(flaws[0].badge, "bad", sentence, flaws[0].verb)
    if entry.is_invalid:
        return Standing("Invalid", "bad", f"It is invalid. {differences}", "is invalid")
    if unjudged := [_risk_name(metric) for metric in entry.unjudged]:
        sentence = f"The risk of {joined(unjudged)} is not known. {differences}"
        return Standing("Not judged", "warning", sentence, "could not be judged")
    if entry.value("possible_copy") == 1:
        sentence = "Every distance is 0, so it may be the original itself."
        return Standing("Possible copy", "warning", sentence, "may be a copy of the original")
    if entry.has_difference:
        return Standing("Differs", "warning", differences)
    settings = entry.record.settings
    if (p := entry.value("p_value")) <= settings.alpha and not settings.tolerance:
        sentence = f"No one column differs, but the whole table does (p = {p:.3f})."
        return Standing("Differs", "warning", sentence)
    return Standing("Alike", "good", differences)


def _risk_name(metric: Metric) -> str:
    return metric.flaw.noun if metric.flaw and not metric.is_tested else metric.title.lower()


def _why_it_fails(failures: list[Failure]) -> str:
    """Say what the findings do not: which limit it is over, at its worst."""
    of_table = [failure for failure in failures if failure.column is None]
    verbs = list(dict.fromkeys(flaw.verb for f in of_table if (flaw := _flaw_of(f))))
    sentences = [f"It {joined(verbs)}."] if verbs else []
    if unjudged := list(dict.fromkeys(f.metric or "" for f in of_table if f.kind == "unjudged")):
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
    return in_table(failure.table, f"Its {excess(failure) or failure.cause.removesuffix('.')}.")


def excess(failure: Failure) -> str | None:
    """Give the value and the limit of a failure of `--max` or `--min`."""
    is_of_limit = failure.kind in ("over_limit", "under_limit")
    if not is_of_limit or failure.value is None or failure.limit is None:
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
    if record.names:
        sentences.append(general.headline)
    return Decision(headline, "neutral", [*sentences, *general.sentences], general.notes)


def _on_candidates(record: Record, entries: list[Entry]) -> Decision:
    candidates = [entry for entry in entries if not entry.is_holdout]
    notes = summary.yardstick(record)
    if not candidates:
        return Decision("No candidate was scored.", "neutral", summary.summary(record), notes)
    if record.gate:
        good = [entry for entry in candidates if entry.value("passed") == 1]
    else:
        good = [entry for entry in candidates if _likeness(entry).tone == "good"]
    sentences = [*_best(record, candidates), *summary.summary(record)]
    if not good:
        return Decision(_none_is_good(record, candidates), "bad", sentences, notes)
    if record.gate:
        notes += filter(None, [summary.blind_spot(record.gate)])
    tone: Tone = "good" if len(good) == len(candidates) else "neutral"
    return Decision(_some_are_good(record, candidates, good), tone, sentences, notes)


def _some_are_good(record: Record, candidates: list[Entry], good: list[Entry]) -> str:
    if record.gate:
        predicate = "passes the gate" if len(good) == 1 else "pass the gate"
    else:
        ruled_out = dict.fromkeys(
            metric.flaw.noun
            for metric in catalogue.of_families(record.settings.metrics, Level.TABLE)
            if metric.flaw and any(entry.value(metric.name) >= 0 for entry in candidates)
        )
        verb = "shows" if len(good) == 1 else "show"
        predicate = " and no ".join([f"{verb} no difference", *ruled_out])
    if len(candidates) == 1:
        return f"{good[0].name} {predicate}."
    names = listed((entry.name for entry in good), 4)
    return f"{len(good):,} of {counted(len(candidates), 'candidate')} {predicate}: {names}."


def _none_is_good(record: Record, candidates: list[Entry]) -> str:
    if len(candidates) == 1:
        predicate = "fails the gate" if record.gate else _likeness(candidates[0]).predicate
        return f"{candidates[0].name} {predicate}."
    count = counted(len(candidates), "candidate")
    if record.gate:
        return f"All {count} fail the gate."
    if all(entry.differs.any() for entry in candidates):
        return f"All {count} differ from the original."
    if record.command == "audit":
        return f"None of the {count} is shown to be alike and safe."
    predicates = dict.fromkeys(_likeness(entry).predicate for entry in candidates)
    return f"Each of the {count} {joined(list(predicates), 'or')}."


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
    word = (
        "first" if any(entry.value("passed") == 0 for entry in readable[: len(first)]) else "best"
    )
    opening = f"{word.capitalize()} is" if len(first) == 1 else f"Equal {word} are"
    sentence = (
        f"{opening} {listed(first, 4)}, with a "
        f"{what} of {score:.4f}; {'higher' if metric.higher_is_better else 'lower'} is better."
    )
    if record.command == "compare" and len(first) == 1:
        sentence += " Whether that lead is more than noise, samedist bootstrap can tell."
    yield sentence


def gate_demands(record: Record) -> Iterator[str]:
    if not (gate := Gate.recorded(record)):
        return
    demands = [
        f"{limit.metric} is at {'least' if limit.option == '--min' else 'most'} {limit.value:g}"
        + ("" if limit.of_table else f" in {limit.column or 'every column'}")
        for limit in gate.limits
    ]
    if gate.fewest_rows is not None:
        where = " in each table whose original has as many" if record.tables else ""
        demands.append(f"a candidate has at least {counted(gate.fewest_rows, 'row')}{where}")
    tolerance = record.settings.tolerance
    if gate.fail_on_different:
        demands.append(f"no column differs {_beyond(tolerance)}{_smaller_faults(record)}")
    if gate.baseline:
        demands.append(f"nothing is worse than in {gate.baseline.name} {_beyond(tolerance)}")
    if gate.baseline and not gate.fail_on_different:
        demands.append(f"no column that {gate.baseline.name} lacks differs")
    given = {limit.metric for limit in gate.limits}
    unnamed = [metric for metric in gate.table_limits(record) if metric.name not in given]
    demands += [f"no candidate {m.flaw.verb}" for m in unnamed if m.flaw and not m.is_tested]
    if tested := [metric.title.lower() for metric in unnamed if metric.is_tested]:
        risk = record.settings.risk_tolerance
        within = f"a risk of {risk:g}, allowing for chance" if risk else "chance"
        demands.append(f"{joined(tested)} stay within {within}")
    yield f"The gate asks that {', and that '.join(demands)}."


def _beyond(tolerance: float | None) -> str:
    return f"by more than {tolerance:g}, allowing for chance" if tolerance else "beyond chance"


def _smaller_faults(record: Record) -> str:
    """Name what fails a column although its distance is within the tolerance."""
    if not (tolerance := record.settings.tolerance):
        return ""
    rule = f"; {rule_criterion(tolerance)}" if "broken" in record.settings.metrics else ""
    return f" ({rare_criterion(tolerance)}{rule})"
