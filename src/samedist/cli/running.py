"""What the commands share: checking outputs, running with progress, and the exit status."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from samedist.api.policies import resolved, with_policy
from samedist.api.related import run_related
from samedist.api.run import PreparedReference, checked_study, run
from samedist.cli.delivery import Delivery
from samedist.cli.progress import Bars
from samedist.cli.status import Status
from samedist.cli.streams import print_lines, say
from samedist.core.errors import InputError
from samedist.core.files import check_outputs, identity
from samedist.core.signals import uninterrupted
from samedist.options.commands import TAKEN
from samedist.options.settings import Request, Settings
from samedist.read.tables import paths
from samedist.results.record import Command
from samedist.write import writers


def _in_force(command: str, given: dict[str, Any], of_audit: bool = False) -> dict[str, Any]:
    """Return the options that were typed, over those of any policy."""
    typed = {name: value for name, value in given.items() if value not in (None, ())}
    if typed.pop("no_detail", False):
        typed["detail"] = False
    return with_policy(command, typed, of_audit)


def run_command(
    command: Command, original: str, candidates: tuple[str, ...], **given: Any
) -> Status:
    given = _in_force(command, given)
    delivery = Delivery.of(given)
    settings = Settings().updated(given if delivery.has_plots else given | {"detail": False})
    settings = resolved(settings, command)
    request = Request().updated(given)
    checked_study(command, settings, request)
    real = [path for path in (original, request.holdout) if path]
    inputs = _inputs([*real, given.get("metadata"), request.no_worse_than], candidates)
    check_outputs([*delivery.outputs, *request.files], inputs, writers.SUFFIXES)

    candidates = _without(candidates, real)
    with ExitStack() as signals:
        with closing(Bars()) as bars:
            request = replace(request, progress=bars.score)
            hold_signals = partial(signals.enter_context, uninterrupted())
            onlooker = bars.onlooker._replace(finishing=hold_signals)
            if command == "related":
                outcome = run_related(original, candidates, settings, request, onlooker)
            else:
                reference = PreparedReference.of(original, settings, request)
                listed = list(candidates)
                outcome = run(command, reference, listed, settings, request, onlooker=onlooker)
        status = delivery.deliver(outcome.record, outcome.inputs)
    return max(status, Status.after(outcome.stopped_by)) if outcome.stopped_by else status


def _inputs(others: Sequence[str | None], candidates: Sequence[str]) -> list[Path]:
    """List what a command reads, so that an output among it is refused before any work."""
    tables = [table for given in candidates for table in paths.find_tables(given, set(), [])]
    return paths.inputs_among(*others, *candidates) + tables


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
    from samedist.read.tables.fingerprints import file_hash
    from samedist.write import cleaned as writing

    given = _in_force("clean", given)
    settings = resolved(Settings().updated(given), "clean")
    request = Request().updated(given)
    inputs = _inputs([original, request.holdout, given.get("metadata")], [candidate])
    source = Path(candidate).expanduser()
    suffixes = (*writing.SUFFIXES, *writing.own_suffixes(source))
    check_outputs([output, *request.files], inputs, suffixes)
    as_stored = output.suffix.lower() not in writing.SUFFIXES
    sha256 = file_hash(source) if as_stored else None
    with closing(Bars()) as bars:
        request = replace(request, progress=bars.score)
        reference = PreparedReference.of(original, settings, request)
        found = cleaned(reference, candidate, settings, request, bars.onlooker)
    with uninterrupted():
        if not as_stored:
            writing.save_rows(found.table, output, reference.original, settings)
        elif sha256 == file_hash(source):
            writing.save_as_stored(source, found.table, found.kept, found.rounded, output, settings)
        else:
            raise InputError(f"{source} changed while it was cleaned, so nothing was written.")
    say("Note: ", found.messages)
    if found.table.as_written and not as_stored:
        say("Note: ", [f"{found.table.label}: {found.table.as_written}"])
    print_lines(*found.summary)
    return Status.DONE


def run_report(result: Path, **given: Any) -> Status:
    from samedist.api.result import gated_by
    from samedist.write.loading import load

    record = load(result)
    given = _in_force("report", given, record.command == "audit")
    delivery = Delivery.of(given)
    inputs = [result, *paths.inputs_among(given.get("no_worse_than"))]
    check_outputs(list(delivery.outputs), inputs, writers.SUFFIXES)
    if not given.get("detail", True):
        record.detail = None
    if any(given.get(name) is not None for name in TAKEN["report"]):
        record = gated_by(record, given)
    with uninterrupted():
        status = delivery.deliver(record, inputs)
    return status if record.complete else max(status, Status.GATE_FAILED)
