"""Mends a candidate's rounding, and drops its rows that copy real ones or are impossible."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from samedist.api import refusals
from samedist.api.run import PreparedReference, run
from samedist.api.steps import RunOutcome
from samedist.api.watching import NOBODY, FirstLook, Onlooker
from samedist.code.matching import match_columns
from samedist.code.original import Original
from samedist.core.arrays import Array
from samedist.core.errors import InputError, counted, listed, quoted
from samedist.core.files import check_outputs
from samedist.core.memory import Budget
from samedist.core.noise import slack
from samedist.count import present_device
from samedist.explain.rules import words
from samedist.judge.gate import Gate
from samedist.options.settings import Request, Settings, TableLike
from samedist.read.groups import group_rows
from samedist.read.table import Stack, Table
from samedist.read.tables import paths
from samedist.read.tables.frames import table_of
from samedist.read.tables.gpu_arrays import Intake
from samedist.read.tables.sources import Candidates
from samedist.results.record import Record
from samedist.score import catalogue
from samedist.score.rules.family import rulebook
from samedist.score.rules.forms import InSteps
from samedist.write.cleaned import with_values
from samedist.write.writers import TABLE_SUFFIXES

# Of the gate that cleaning must not make a table fail, if none is given.
USUAL_TOLERANCE = 0.02
MOST_REASONS = 4


@dataclass(frozen=True)
class Cleaned:
    table: Table  # the rows that are kept
    kept: Array  # their numbers in the candidate
    rounded: list[int]  # the positions of the columns that were
    summary: list[str]  # what was done
    messages: list[str]
    inputs: list[Path]


class _Remainder(NamedTuple):
    """What would be left of a candidate, and how it scores."""

    table: Table
    kept: Array
    reasons: list[str]  # for the rows that are dropped
    record: Record


def cleaned(
    reference: PreparedReference,
    candidate: TableLike,
    settings: Settings,
    request: Request,
    onlooker: Onlooker = NOBODY,
) -> Cleaned:
    """Search every row, and check what is left. Raises NotCleanableError, or InputError."""
    catalogue.require_computed("copied", settings.metrics, "clean")
    if request.is_remote:
        raise InputError("clean runs on this machine, and not on a cluster.")
    table, inputs = _opened(reference, candidate, settings)
    check_outputs(request.files, inputs, TABLE_SUFFIXES)
    settings = replace(settings, detail=False)
    before = _gated(reference, table, settings, request)
    refusals.require_checked(table.label, before.record)
    mended, rounded = _rounded(reference.original, table, settings, before.record)

    def first_look(look: FirstLook) -> None:
        refusals.require_listed(table.label, look.record, look.unlisted)
        if onlooker.first_look:
            onlooker.first_look(look)

    # Rounding comes first, as it can turn a row into a copy.
    every_row = replace(settings, copy_sample=None)
    watching = Onlooker(onlooker.search, first_look)
    found = _scored(reference, mended, every_row, request, lists_all=True, onlooker=watching)
    refusals.require_listed(table.label, found.record, found.unlisted)

    def without(flagged: dict[str, pa.Table]) -> _Remainder:
        kept, reasons = _without_flagged(table, settings, flagged)
        refusals.require_half(table, len(kept), reasons)
        rest = mended.take(kept)
        after = _gated(reference, rest, settings, request) if reasons or rounded else before
        return _Remainder(rest, kept, reasons, after.record)

    left = without(found.flagged)
    spared = list[str]()
    if refusals.new_failure(before.record, left.record) and len(found.flagged.get("broken", ())):
        spared = [
            "Kept the rows that break a learned rule. The table passes the gate with them, and "
            "would fail it without them."
        ]
        left = without({"copied": found.flagged["copied"]})
    refusals.require_safe(table.label, before.record, left.record)
    move = refusals.checked_move(table.label, before.record, left.record, left.reasons)
    refusals.require_no_worse(table.label, before.record, left.record, left.reasons)
    total = f"Dropped {table.rows - len(left.kept):,} of {counted(table.rows, 'row')}."
    summary = [*rounded.values(), total, *left.reasons, *spared]
    summary += [move] if left.reasons or rounded else []
    others = (f.text for f in refusals.findings_of(found.record) if f.metric is None)
    messages = list(dict.fromkeys([*found.record.messages, *others]))
    return Cleaned(left.table, left.kept, list(rounded), summary, messages, inputs)


def _opened(
    reference: PreparedReference, candidate: TableLike, settings: Settings
) -> tuple[Table, list[Path]]:
    """Open the candidate once, so that the rows that are judged are those that are written."""
    original = reference.original
    given = Candidates([candidate], False, Intake(present_device, False), reference.files)
    sources = list(given)
    room = Budget.on_host(settings.memory_limit).for_reading
    opened = sources[0].open(settings, room, original.known_names) if len(sources) == 1 else None
    if not opened or (isinstance(opened, Stack) and opened.many):
        raise InputError("clean takes one candidate at a time: a table, or a folder of its parts.")
    if isinstance(opened, Stack):
        opened = table_of(opened.values[0], opened.names, sources[0].label, opened.flat)
    metadata = paths.inputs_among(settings.metadata)
    # What lies beside the table, such as another sheet, is not written.
    return replace(opened, findings=()), [*reference.files, *metadata, *given.inputs]


def _gated(
    reference: PreparedReference, table: Table, settings: Settings, request: Request
) -> RunOutcome:
    """Score a table as the gate that was given would, or else the usual one."""
    gate = Request(max=request.max, min=request.min, fail_on_different=request.fail_on_different)
    if not Gate.requested(gate):
        gate = Request(fail_on_different=True)
        settings = replace(settings, tolerance=settings.tolerance or USUAL_TOLERANCE)
    return _scored(reference, table, settings, gate, lists_all=False)


def _scored(
    reference: PreparedReference,
    table: Table,
    settings: Settings,
    request: Request,
    lists_all: bool,
    onlooker: Onlooker = NOBODY,
) -> RunOutcome:
    found = run("compare", reference, {"0": table}, settings, request, lists_all, onlooker)
    for error in found.finished().record.errors.values():
        raise InputError(error)
    return found


def _rounded(
    original: Original, table: Table, settings: Settings, record: Record
) -> tuple[Table, dict[int, str]]:
    """Mend the broken rules of form. Return a sentence on each column, by its position."""
    broken = {finding.rule for finding in refusals.findings_of(record)}
    names = table.names if table.named else None
    told = {}
    positions, _ = match_columns(original, table.label, names, len(table.names), table.index)
    for rule in rulebook(original, settings).learned if any(broken) else ():
        if not isinstance(rule.claim, InSteps) or (name := words(rule.claim).name) not in broken:
            continue
        (j,) = rule.check.columns
        column = original.columns[j]
        position = positions[j]
        values = column.read(table, position, settings, [], None).astype(np.float64)
        if column.origin:  # a time belongs to its own day
            days = values + column.origin_days
            mended = np.floor(days + slack(days)) - column.origin_days
        else:
            mended = rule.claim.nearest(values)
        with np.errstate(invalid="ignore"):
            is_off = np.abs(mended - values) > slack(values)
        table = with_values(table, position, column, np.where(is_off, mended, values), settings)
        # A cell that cannot hold the new value stays, as an integer does for a step of 2.5.
        is_off &= column.read(table, position, settings, [], None) != values
        told[position] = f"Rounded {counted(int(is_off.sum()), 'value')}, as {name}."
    return table, told


def _without_flagged(
    table: Table, settings: Settings, by_metric: dict[str, pa.Table]
) -> tuple[Array, list[str]]:
    """Return the rows that no metric has flagged, and a sentence on each one's."""
    is_kept = np.ones(table.rows, bool)
    reasons = list[str]()
    groups = {"0": np.arange(table.rows)}  # the rows of each candidate that the table holds
    if settings.group_by is not None:
        groups = group_rows(table, table.position(settings.group_by, "--group-by"))
    for metric, flagged in by_metric.items():
        rows = zip(flagged["candidate"].to_pylist(), flagged["row"].to_pylist(), strict=True)
        dropped = np.array([groups[name][row] for name, row in rows], np.int64)
        if len(dropped):
            kinds = Counter(flagged.columns[-1].to_pylist()).most_common()
            told = (
                f"{count:,} against {quoted(kind)}" if metric == "broken" else f"{count:,} {kind}"
                for kind, count in kinds
            )
            reasons.append(f"{metric}: {listed(told, MOST_REASONS)}.")
        is_kept[dropped] = False
    return np.flatnonzero(is_kept), reasons
