"""What the commands share: checking outputs, running with progress, and the exit status."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from samedist.api.run import PreparedReference, checked_study, run
from samedist.cli.delivery import Delivery
from samedist.cli.progress import Bars
from samedist.cli.status import Status
from samedist.cli.streams import say, standard_output
from samedist.core.errors import InputError
from samedist.core.files import check_outputs, identity
from samedist.core.signals import uninterrupted
from samedist.judge.gate import Gate
from samedist.judge.verdict import with_tolerance
from samedist.options.settings import Request, Settings
from samedist.read.tables import paths
from samedist.results.record import Command
from samedist.run.gating import apply_gate
from samedist.score import catalogue
from samedist.write import writers
from samedist.write.text import visible


def run_command(
    command: Command,
    original: str,
    candidates: tuple[str, ...],
    *,
    form: str,
    outputs: tuple[Path, ...],
    show: str | None,
    no_detail: bool,
    **given: Any,
) -> Status:
    shows_plots = form == "json" or any(p.suffix.lower() in (".json", ".html") for p in outputs)
    settings = Settings().updated({**given, "detail": shows_plots and not no_detail, "show": show})
    settings = catalogue.resolved(settings, command == "audit")
    request = Request().updated(given)
    checked_study(command, settings, request)
    real = [path for path in (original, request.holdout) if path]
    inputs = _inputs([*real, given.get("metadata")], candidates)
    check_outputs([*outputs, *request.files], inputs, writers.SUFFIXES)

    candidates = _without(candidates, real)
    with ExitStack() as signals:
        with closing(Bars()) as bars:
            request = replace(request, progress=bars.score)
            hold_signals = partial(signals.enter_context, uninterrupted())
            outcome = run(
                command,
                PreparedReference.of(original, settings, request),
                list(candidates),
                settings,
                request,
                onlooker=bars.onlooker._replace(finishing=hold_signals),
            )
        status = Delivery(form, outputs, show).deliver(outcome.record, outcome.inputs)
    return max(status, Status.after(outcome.stopped_by)) if outcome.stopped_by else status


def _inputs(others: Sequence[str | None], candidates: Sequence[str]) -> list[Path]:
    """List what a command reads, so that an output among it is refused before any work."""
    tables = [table for given in candidates for table in paths.find_tables(given, set(), [])]
    return [paths.as_input(given) for given in (*others, *candidates) if given] + tables


def _without(candidates: tuple[str, ...], real: list[str]) -> tuple[str, ...]:
    """Leave out the real tables, which a glob may have put among the candidates."""
    taken = {identity(Path(path)) for path in real}
    kept = tuple(path for path in candidates if identity(Path(path)) not in taken)
    if kept and kept != candidates:
        left_out = [path for path in candidates if path not in kept]
        say("Note: ", [f"{path} is real data, so it is no candidate." for path in left_out])
    return kept or candidates


def run_clean(original: str, candidate: str, output: Path, **given: Any) -> Status:
    from samedist.api.cleaning import cleaned
    from samedist.write import cleaned as writing

    settings = catalogue.resolved(Settings().updated(given))
    request = Request().updated(given)
    inputs = _inputs([original, request.holdout, given["metadata"]], [candidate])
    check_outputs([output, *request.files], inputs, writing.SUFFIXES)
    with closing(Bars()) as bars:
        request = replace(request, progress=bars.score)
        reference = PreparedReference.of(original, settings, request)
        found = cleaned(reference, candidate, settings, request, bars.onlooker)
    with uninterrupted():
        writing.save_rows(found.table, output, reference.original, settings)
    say("Note: ", found.messages)
    with standard_output() as stdout:
        print(*map(visible, found.summary), sep="\n", file=stdout)
    return Status.DONE


def run_report(
    result: Path,
    *,
    form: str,
    outputs: tuple[Path, ...],
    show: str | None,
    no_detail: bool,
    **gating: Any,
) -> Status:
    from samedist.write.loading import load

    check_outputs(list(outputs), [result], writers.SUFFIXES)
    record = load(result)
    request = Request().updated(gating)
    if no_detail:
        record.detail = None
    gate = Gate.requested(request)
    gate = gate and gate.in_place_of(Gate.recorded(record))
    if gating["tolerance"] is not None:
        gate = gate or Gate.recorded(record)
        record = with_tolerance(record, Settings().updated(gating).tolerance)
    if gate:
        if record.complete and not record.names:
            raise InputError(f"{result} has no candidate to gate.")
        apply_gate(gate, record)
    with uninterrupted():
        status = Delivery(form, outputs, show).deliver(record, [result])
    return status if record.complete else max(status, Status.GATE_FAILED)
