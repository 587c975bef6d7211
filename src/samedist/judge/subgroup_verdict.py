"""Judges the whole table and each subgroup as a table of its own, each at its share of alpha."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from samedist.core.arrays import Array
from samedist.results.record import OriginalInfo, Record, Within
from samedist.results.scores import WHOLE, Scores
from samedist.score.columns import LABEL_RUNS, RANGE_RUNS

# However many subgroups there are, the whole table's test keeps this share of alpha.
LEAST_WHOLE_SHARE = 0.2
# The kinds of finding by which a subgroup differs, whatever its columns hold.
ABSENT, SCARCE = "absent_subgroup", "scarce_subgroup"


def alpha_shares(within: Within) -> tuple[float, float]:
    """Return the whole table's share of alpha, and each subgroup's."""
    whole = max(1 / (len(within.subgroups) + 1), LEAST_WHOLE_SHARE)
    return whole, (1 - whole) / len(within.subgroups)


def whole_table(record: Record, scores: Scores) -> Record:
    """Return the candidates, or the holdout, as a run with no subgroups."""
    if not record.within:
        return replace(record, scores=scores, holdout=None)
    settings = replace(
        record.settings, alpha=record.settings.alpha * alpha_shares(record.within)[0]
    )
    return replace(
        record, within=None, settings=settings, scores=scores.of_whole_table(), holdout=None
    )


def one_subgroup(record: Record, scores: Scores, i: int, g: int) -> Record:
    """Return one subgroup of one candidate as a run of its own."""
    within = record.within
    assert within
    alone = Scores(
        [scores.names[i]],
        {"error": np.array([None])}
        | {name: values[i, g : g + 1] for name, values in scores.by_subgroup.items()},
        {name: values[i, g : g + 1] for name, values in scores.in_subgroups.items()},
        {},
    )
    entities = within.entities[g] if within.entities else None
    original = OriginalInfo(record.original.name, within.rows[g], entities)
    return replace(_of_subgroups(record, alone, g), original=original)


def _of_subgroups(record: Record, scores: Scores, g: int) -> Record:
    """Return a run whose candidates are subgroups, all judged as subgroup `g` is."""
    within, settings = record.within, record.settings
    assert within
    settings = replace(settings, alpha=settings.alpha * alpha_shares(within)[1])
    if within.pool and g == len(within.subgroups) - 1:
        settings = replace(
            settings, tolerance=min((settings.tolerance or 0) + within.pool.leeway, 0.99)
        )
    columns = record.described.only(within.others(record.described.names))
    return replace(
        record, within=None, settings=settings, columns=columns, scores=scores, holdout=None
    )


def tested_values(scores: Scores, within: Within, others: Array) -> dict[str, Array]:
    """Return the subgroups' fields as the tests take them. `others` are their columns.

    By chance alone, a small subgroup often has no value in a sparse column. So where either side
    has none, the test is of the subgroup's rows, and having a value is a label that one side lacks.
    """
    cells = dict(scores.in_subgroups)
    n, m = cells["n"], cells["m"]
    if within.entities:  # a few entities may well show less of a design effect than there is
        whole = scores.by_column["design_effect"][:, None, others]
        cells["design_effect"] = np.maximum(cells["design_effect"], whole)
    if not (is_empty := (n == 0) | (m == 0)).any():
        return cells
    theirs = {name: values[:, :, None] for name, values in scores.by_subgroup.items()}
    is_present = theirs["rows"] > 0
    changed = dict.fromkeys(RANGE_RUNS + LABEL_RUNS, np.array(np.nan)) | {
        "n": np.array(within.rows)[:, None],
        "m": theirs["rows"].clip(min=1),
        "distance": np.array(0.0),
        "lost_label": cells.get("n_entities", n) * is_present,
        "new_label": cells.get("m_entities", m),
        "labels": np.array(2),
    }
    if within.entities:
        changed["n_entities"] = np.array(within.entities)[:, None]
        changed["m_entities"] = theirs["entities"].clip(min=1)
    return cells | {
        name: np.where(is_empty, values, cells.get(name, np.nan))
        for name, values in changed.items()
    }


def judge_subgroups(record: Record, judge: Callable[[Record], None]) -> None:
    """Give every verdict. `judge` gives those of a run with no subgroups."""
    for scores in (record.scores, record.holdout):
        if scores is not None and len(scores) and record.within:
            _judge(record, record.within, scores, judge)


def _judge(record: Record, within: Within, scores: Scores, judge: Callable[[Record], None]) -> None:
    names, count = ("p", "differs", "reason"), len(within.subgroups)
    others = within.others(record.described.names)
    judge(whole := whole_table(record, scores))
    of_table = {name: whole.scores.by_column[name] for name in names}

    tested, parts, named = tested_values(scores, within, others), [], count - bool(within.pool)
    for some in filter(len, (range(named), range(named, count))):
        width = tested["n"].shape[2]
        flat = {name: v[:, some.start : some.stop].reshape(-1, width) for name, v in tested.items()}
        judge(run := _of_subgroups(record, Scores([], {}, flat, {}), some.start))
        parts.append([run.scores.by_column[name].reshape(len(scores), -1, width) for name in names])
    p, differs, reason = (np.concatenate(part, axis=1) for part in zip(*parts, strict=True))
    cells, is_absent = scores.in_subgroups, scores.by_subgroup["rows"] == 0
    reason[(differs == 1) & ((cells["n"] == 0) | (cells["m"] == 0))] = "missing"

    whole_share, share = alpha_shares(within)
    strongest = np.where(differs == 1, p, 2).argmin(axis=1)
    found = {name: values.copy() for name, values in of_table.items()}
    found["p"] /= whole_share
    found["p"][:, others] = np.minimum(found["p"][:, others], p.min(axis=1) / share)
    found["differs"][:, others] = np.maximum(found["differs"][:, others], differs.max(axis=1))
    found["reason"][:, others] = np.where(
        of_table["differs"][:, others] == 1,
        of_table["reason"][:, others],
        np.take_along_axis(reason, strongest[:, None], axis=1)[:, 0],
    )
    found["p"] = found["p"].clip(max=1)
    scores.by_column |= found | {WHOLE + name: values for name, values in of_table.items()}

    is_short = _short_subgroups(scores, within)
    p[is_absent], differs[is_absent & is_short], reason[is_absent & is_short] = np.nan, 1, "missing"
    scores.in_subgroups = cells | {"p": p, "differs": differs, "reason": reason}
    scores.by_subgroup = scores.by_subgroup | {"differs": np.maximum(differs.max(axis=2), is_short)}


def _short_subgroups(scores: Scores, within: Within) -> Array:
    """Mark each [candidate, subgroup] that a finding says has too few rows, beyond chance."""
    is_short = np.zeros((len(scores), len(within.subgroups)), bool)
    for i, name in enumerate(scores.names) if scores.findings else ():
        for finding in scores.findings.get(name, ()):
            if finding.subgroups and (finding.fails or finding.kind == SCARCE):
                short = set(finding.subgroups)
                is_short[i] |= [subgroup in short for subgroup in within.subgroups]
    return is_short
