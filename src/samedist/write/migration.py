"""Brings a result of an older format up to today's, as it is loaded. No other code asks which."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from samedist.core.arrays import TOLERANCE
from samedist.explain.copies import of_share
from samedist.explain.wording import worded
from samedist.judge.gate import Gate
from samedist.judge.verdict import verdict
from samedist.results.findings import Finding
from samedist.results.record import FORMAT_VERSION, DerivedInfo, Record
from samedist.results.view import View
from samedist.score.columns import LABEL_RUNS, RANGE_RUNS
from samedist.score.copies.findings import of_identifiers
from samedist.score.relations import RELATION

# The fields that each format added to metrics that it had already. In older ones they are null.
ADDED = {
    2: {"p", "differs", "reason", "labels", *RANGE_RUNS, *LABEL_RUNS},
    3: {
        *("label_distance", "partial_copies", "partial_copies_chance", "changed_column"),
        *("share_of", "share_label", "share", "original_share", "share_g", "relation_if_shuffled"),
        *(
            field.name
            for field in RELATION.fields
            if field.name.startswith(("combin", "related_in"))
        ),
    },
    4: {"too_few_rows"},
    5: {"lost_low", "lost_high", "score_low", "score_high", "lost_in_any_order"},
}


class _OldFailure(msgspec.Struct):
    candidate: str
    column: str | None
    metric: str | None
    limit: float | None
    message: str


class _OldGate(msgspec.Struct):
    failures: list[_OldFailure]


def lacking(version: int) -> set[str]:
    return {name for since, names in ADDED.items() if since > version for name in names}


def upgrade_header(saved: dict[str, Any], version: int) -> None:
    """Give a gate's failures the kind and the cause that only their messages held."""
    if version >= 3 or not saved.get("gate"):
        return
    old = msgspec.convert(saved["gate"], _OldGate).failures
    for failure, entry in zip(old, saved["gate"]["failures"], strict=True):
        kinds = {None: "unreadable", "p": "differs", "rows": "too_few_rows"}
        entry["kind"] = kinds.get(
            failure.metric, "unscored" if failure.limit is None else "over_limit"
        )
        told = failure.message.removeprefix(failure.candidate)
        after = told.find(failure.column[:200]) + len(failure.column[:200]) if failure.column else 0
        entry["cause"] = told[after:].partition(": ")[2]


def upgrade(record: Record) -> None:
    """Fill in what can be worked out from the numbers that were saved."""
    version = record.format_version
    record.format_version = FORMAT_VERSION
    if version < 5:  # the one tolerance held for the risks too, until the result is gated anew
        record.settings = replace(record.settings, risk_tolerance=record.settings.tolerance)
    if version < 5 and record.entity is not None:
        record.derived = [DerivedInfo(record.column_names[-1], "size", (record.entity,))]
    for scores in (scores for scores in (record.scores, record.holdout) if scores is not None):
        if version < 2:  # its columns are judged by their distances alone
            view = View.whole(record.terms, scores)
            view.values.pop("ks_perm_p", None)
            scores.by_column |= verdict(view)
        if version < 3 and "copied" in scores.by_candidate:
            for i in np.flatnonzero(scores.by_candidate["copied"] > 0).tolist():
                fields = {name: values[i] for name, values in scores.by_candidate.items()}
                scores.findings[scores.names[i]] = _copies(fields)
    # Format 1 was gated by other rules than those that this figure follows from.
    if version == 2 and record.gate and (gate := Gate.recorded(record)):
        passed = record.scores.by_candidate["passed"] == 1
        record.gate.could_miss, _ = gate.could_miss(record, passed)


def _copies(fields: dict[str, Any]) -> list[Finding]:
    found = [worded(of_identifiers(names))] if (names := fields["copied_identifiers"]) else []
    for kind in ("near_copies", "exact_copies"):
        share = float(fields[kind])
        chance = float(fields[f"{kind}_chance"])
        if share - chance >= (fields["copied"] - TOLERANCE) * (1 - chance) > 0:
            return [of_share(kind, share, chance), *found]
    return found
