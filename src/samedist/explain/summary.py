"""Sentences about a whole run. The terminal, the report and notebooks all show these."""

import math
from collections import defaultdict

import numpy as np

from samedist.core.errors import counted, listed
from samedist.core.thresholds import UNEQUAL_SIZES
from samedist.explain import within
from samedist.explain.entries import Entry
from samedist.explain.wording import ANY_SHARE, beyond_chance, how_many_differ, joined, rows_in
from samedist.judge.ranking import behind_by_size
from samedist.results.metrics import Level
from samedist.results.record import GateOutcome, Record
from samedist.score import catalogue

# A random split differs with so small a p once in a thousand times.
DRIFT_P = 0.001


def headline(record: Record) -> str:
    """Say what was compared, and on which device."""
    original = record.original
    rows = counted(original.rows, "row")
    if original.entities:
        rows += f" of {record.units(original.entities)}"
    size = f"{rows}, {counted(len(record.columns), 'column')}"
    if record.paired:
        size = counted(len(record.columns), "case")
    if record.tables:
        size = f"{counted(len(record.tables), 'table')}, with {size} in all"
    line = f"{original.name} ({size})"
    if record.names:
        line = f"{counted(len(record.names), 'candidate')} against {line}"
    if record.settings.replicates:
        line += f", {counted(record.settings.replicates, 'replicate')}"
    device = {"cpu": "the CPU", "gpu": "the GPU"}.get(record.device, "GPUs and CPUs")
    return f"{line}, on {device}"


def people(record: Record) -> str:
    """Say what a person is taken to be, and how many the original has."""
    original = record.original
    if record.paired:
        return "Each value is taken to be one person's."
    if record.tables:
        counts = (
            f"{table.original.name} by {table.entity or 'row'} "
            f"({table.original.entities or table.original.rows:,})"
            for table in record.tables
        )
        return f"People are counted table by table: {', '.join(counts)}. Shares are of rows."
    if not original.entities:
        return f"Each row is taken to be one person, so the original has {original.rows:,}."
    return (
        f"A person, or entity, is all the rows with the same {record.entity}. The original has "
        f"{original.entities:,}, in {counted(original.rows, 'row')}. Shares are of rows."
    )


def policy(record: Record) -> list[str]:
    """Name the policy file, if the run had one."""
    if not record.policy:
        return []
    return [f"The policy is {record.policy.name}, with SHA-256 {record.policy.sha256}."]


def column_kinds(record: Record) -> list[str]:
    """Say what each column was taken for, and what was skipped and why."""
    if record.paired:
        return ["Each case is scored as a column, against its own reference."]
    groups = defaultdict(list)
    for column in record.columns:
        groups[column.kind.capitalize()].append(column.name)
    for skip in record.skipped:
        groups[f"Skipped ({skip.reason})"].append(skip.name or "(unnamed)")
    lines = [f"{kind}: {listed(names, 40)}" for kind, names in groups.items()]
    if blocks := record.original.blocks:
        lines.append(f"One series, ordered by {record.time}, and tested in {blocks} time blocks.")
    elif record.time:
        lines.append(f"Ordered by: {record.time}")
    if links := [link for table in record.tables or () for link in table.links]:
        lines.append(f"Links: {', '.join(links)}")
    return lines + within.described(record)


def summary(record: Record) -> list[str]:
    """Say what a reader should know of the run as a whole."""
    lines = []
    if not record.complete:
        lines.append("INCOMPLETE: the run was stopped early. These are the candidates it finished.")
    lines += [
        *_lead(record),
        *_failing_leaders(record),
        *_sizes(record),
        *_flaws(record),
        *_too_small(record),
    ]
    return [*lines, *drift(record)]


def what_differs(entry: Entry) -> str:
    """Say how many of a candidate's columns differ."""
    record = entry.record
    columns = "No column differs"
    if count := int(entry.differs.sum()):
        columns = how_many_differ(count, len(record.columns), "column")
    beyond = beyond_chance(record.settings.tolerance)
    return " ".join([f"{columns} {beyond}.", *within.differing(entry)])


def differences(entry: Entry, most: int = 5) -> str:
    """Name the columns that differ, worst first. It starts in lower case."""
    record = entry.record
    settings = record.settings
    found = f"no column differs {beyond_chance(settings.tolerance)}"
    if names := entry.differing:
        noun = "case" if record.paired else "column"
        found = f"{how_many_differ(len(names), len(record.columns), noun)}: {listed(names, most)}"
    elif not settings.tolerance and (p := entry.value("p_value")) <= settings.alpha:
        found += f", but the table as a whole does (p = {p:.3f})"
    return " ".join([f"{found}.", *within.differing(entry)])


def _lead(record: Record) -> list[str]:
    """Say whether the best candidate's lead is more than noise, if that was resampled."""
    scores = record.scores
    order = scores.listing_order()
    if "tied_for_best" not in scores.by_candidate or scores.readable.sum() < 2:
        return []
    tied = [scores.names[i] for i in order if scores.by_candidate["tied_for_best"][i] == 1]
    leader = scores.names[order[0]]
    share = scores.by_candidate["best_share"][order[0]]
    first = f"ranks first in {share:.0%} of replicates"
    if len(tied) == 1:
        return [f"The lead of {leader} is real: no other is tied with it, and it {first}."]
    is_tied = scores.by_candidate["tied_for_best"] == 1
    cause = "noise, or its size" if (behind_by_size(record) & is_tied).any() else "noise"
    return [
        f"The lead of {leader} could be {cause}: it {first}. "
        f"{len(tied):,} are tied for best: {listed(tied, 12)}."
    ]


def _failing_leaders(record: Record) -> list[str]:
    """Say which of those that rank first, or are tied with them, may not be released."""
    fields = record.scores.by_candidate
    if not record.gate or not fields["passed"].any():  # the headline says if all fail
        return []
    order = record.scores.listing_order()
    leads = (fields["rank"] == 1) | (fields.get("tied_for_best") == 1)
    failing = [record.names[i] for i in order if leads[i] and not fields["passed"][i]]
    if not failing:
        return []
    line = f"{listed(failing, 4)} {'fails' if len(failing) == 1 else 'fail'} the gate."
    best = next(i for i in order if fields["passed"][i])
    if best != order[0]:
        line += f" Best of those that pass is {record.names[best]}."
    return [line]


def _sizes(record: Record) -> list[str]:
    """Name the candidates that may be behind the leader for their sizes."""
    is_marked = behind_by_size(record)
    if not is_marked.any():
        return []
    order = record.scores.listing_order()
    sizes = record.scores.by_candidate[record.unit]

    def with_size(i: int) -> str:
        return f"{record.names[i]} ({record.units(sizes[i])})"

    behind = listed((with_size(i) for i in order if is_marked[i]), 4)
    return [
        f"Sizes differ enough to matter: they could explain half or more of the lead of "
        f"{with_size(order[0])} over {behind}. Compare tables of one size."
    ]


def _flaws(record: Record) -> list[str]:
    """Name the candidates that have each flaw, and those that may be the original itself."""
    fields = record.scores.by_candidate
    order = record.scores.listing_order()
    verbs = defaultdict(list)
    unexplained = fields["possible_copy"] == 1
    tolerance = record.settings.risk_tolerance
    for metric in catalogue.of_families(record.settings.metrics, Level.TABLE):
        if metric.flaw and (has_it := metric.shows_flaw(fields.__getitem__, tolerance)).any():
            verbs[listed(record.names[i] for i in order if has_it[i])].append(metric.flaw.verb)
            unexplained &= ~has_it
    lines = [
        f"{joined(flaws).capitalize()}, beyond chance: {names}."
        for names, flaws in verbs.items()
        if len(order) > 1  # of a candidate alone, its own findings say so
    ]
    if equal := [record.names[i] for i in order if unexplained[i]]:
        lines.append(f"Possible copy of the original, as every distance is 0: {listed(equal)}.")
    return lines


def _too_small(record: Record) -> list[str]:
    is_small = record.scores.by_candidate["too_few_rows"] == 1
    failures = record.gate.failures if record.gate else ()
    if not is_small.any() or any(failure.kind == "too_few_rows" for failure in failures):
        return []
    names = listed(record.names[i] for i in record.scores.listing_order() if is_small[i])
    return [f"Too few rows to rule out a large fault: {names}."]


def yardstick(record: Record) -> list[str]:
    if not record.holdout:
        return []
    rows = record.holdout.by_candidate["rows"][0]
    distance = record.holdout.by_candidate["distance"][0]
    line = (
        f"Fresh real data ({record.holdout.names[0]}, {counted(int(rows), 'row')}) scores a "
        f"distance of {distance:.4f}. That is the yardstick at its size."
    )
    sizes = record.scores.by_candidate["rows"][record.scores.readable]
    usual = int(np.median(sizes)) if len(sizes) else rows
    if max(usual, rows) > (1 + UNEQUAL_SIZES) * min(usual, rows):
        n = max(record.original.rows, 1)
        scaled = min(1.0, distance * math.sqrt((1 / n + 1 / usual) / (1 / n + 1 / rows)))
        line += f" Scaled to the candidates' {counted(usual, 'row')}, it would be {scaled:.4f}."
    return [line]


def drift(record: Record) -> list[str]:
    """Say if an audit's holdout is plainly of another population."""
    if not record.holdout or not catalogue.audited(record.settings.metrics):
        return []
    values = record.holdout.by_column
    differing = (values["differs"][0] == 1) & (values["p"][0] * len(record.columns) < DRIFT_P)
    if not differing.any():
        return []
    names = listed(record.column_names[j] for j in np.flatnonzero(differing))
    return [
        f"The holdout differs from the original in {names}. An attack can tell them apart by that "
        "alone, so the risks may be wrong. Split one table at random."
    ]


def blind_spot(gate: GateOutcome) -> str:
    """Say how large a difference the gate could have missed in the candidates that passed it."""
    if (largest := gate.could_miss) is None:
        return ""
    if largest < ANY_SHARE:
        rows, of = rows_in(largest)
        size = f"{counted(rows, 'row')} in {of:,}"
        told = f"In one column, a pass could have missed a shift of up to {size}"
        if 2 * rows < of:
            told += f", such as a share of 50% that became {50 + 100 * rows / of:g}%"
        return " ".join([f"{told}.", *within.blind_spot(gate)])
    if gate.fail_on_different:
        return "With so few values in a column, a pass could have missed a difference of any size."
    return "Not every column has a limit on its distance, so a pass could have missed any there."
