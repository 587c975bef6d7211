"""Writes a record to the files and the terminal, and says how the run went."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from samedist.cli.status import Status
from samedist.cli.streams import is_one_stream, say, standard_output
from samedist.core.errors import InputError, counted, one_line, quoted, suggestion
from samedist.explain import summary
from samedist.explain.gate_message import failure_lines
from samedist.explain.limits import limit_lines
from samedist.results.record import GateOutcome, Record
from samedist.write import terminal, writers


@dataclass(frozen=True)
class Delivery:
    form: str
    outputs: tuple[Path, ...]
    show: str | None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Delivery":
        outputs = tuple(map(Path, options.get("output", ())))
        return cls(options.get("format", "table"), outputs, options.get("show"))

    @property
    def has_plots(self) -> bool:
        suffixes = {path.suffix.lower() for path in self.outputs}
        return self.form == "json" or bool(suffixes & {".json", ".html"})

    def deliver(self, record: Record, inputs: list[Path]) -> Status:
        """Write the files, and then the terminal. One that fails does not cost the others."""
        problems: list[Exception] = []
        for path in self.outputs:
            try:
                writers.save(record, path, inputs)
            except Exception as error:
                problems.append(error)
        if self.show is not None and self.show not in record.names:
            hint = suggestion(self.show, record.names)
            problems.append(InputError(f"--show names no candidate: {quoted(self.show)}.{hint}"))
        is_told = self.form == "table" and is_one_stream()
        is_told &= self.show is None or len(record.names) == 1
        try:
            self._print(record)
        except Exception as error:
            problems.append(error)
            is_told = False

        unread = [f"{name}: {cause}" for name, cause in record.errors.items()]
        causes = " ".join(failure.cause for failure in record.gate.failures) if record.gate else ""
        say("Note: ", [message for message in record.messages if message not in causes])
        say("Error: ", [*map(one_line, problems), *unread])
        if record.gate:
            say("", _of_gate(record, record.gate, is_told))
        elif not record.complete:
            say("", [f"Stopped early, with {counted(len(record.names), 'candidate')} finished."])
        failed = Status.GATE_FAILED if record.gate and not record.gate.passed else Status.DONE
        return max([Status.BAD_INPUT if unread else failed, *map(Status.after, problems)])

    def _print(self, record: Record) -> None:
        with standard_output() as stdout:
            if self.form != "table":
                writers.write(record, self.form, stdout.buffer)
                return
            # Names that the terminal's encoding lacks are escaped, not fatal.
            stdout.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
            console = Console(highlight=False)
            console.on_broken_pipe = _raise_broken_pipe  # type: ignore[method-assign]
            shown = record.names.index(self.show) if self.show in record.names else None
            terminal.show(record, console, shown)


def _of_gate(record: Record, gate: GateOutcome, is_told: bool) -> list[str]:
    """Give the verdict and, unless the reader has just seen them in the table, its reasons."""
    if is_told:
        return [f"The gate {'passed' if gate.passed else 'failed'}.", *limit_lines(record)]
    if gate.passed:
        passed = f"The gate passed for {counted(len(record.names), 'candidate')}."
        return [f"{passed} {summary.blind_spot(gate)}"]
    failures = [  # an error has just said why
        replace(f, cause="could not be read.") if f.kind == "unreadable" else f
        for f in gate.failures
    ]
    return failure_lines(record, failures)


def _raise_broken_pipe() -> None:
    raise BrokenPipeError
