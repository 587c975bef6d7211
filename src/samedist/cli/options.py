"""The commands' options: those of a run, as the settings declare them, and those of the output."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from samedist.core.checks import flag
from samedist.options.commands import TAKEN
from samedist.options.settings import DEFAULTS

Command = TypeVar("Command", bound=Callable[..., Any])


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _declared(name: str) -> Callable[[Any], Any]:
    record = DEFAULTS[name]
    option = record.options()[name]
    default = record.default_text(name)
    text = option.help + (" Repeatable." if option.repeatable else "")
    text += f"  [default: {default}]" if default else ""
    if option.metavar:
        return click.option(
            flag(name),
            help=text,
            metavar=option.metavar,
            multiple=option.repeatable,
            type=option.parse,
        )
    # A flag whose default is None has three states, and so an opposite.
    opposite = f"/{flag(f'no_{name}')}" if getattr(record, name) is None else ""
    return click.option(flag(name) + opposite, is_flag=True, default=None, help=text)


def of(command: str) -> Callable[[Command], Command]:
    """Declare the options that a command takes, but for those of its output."""
    return _together(*map(_declared, ["policy", *TAKEN[command]]))


showing = _together(
    click.option(
        "--format",
        type=click.Choice(("table", "json", "csv")),
        help="What goes to standard output.  [default: table]",
    ),
    click.option(
        "-o",
        "--output",
        multiple=True,
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Write .json, .csv, .parquet, .html or .xml (JUnit). Repeatable.",
    ),
    click.option("--show", metavar="CANDIDATE", help="Tell all of this candidate."),
    click.option(
        "--no-detail", is_flag=True, help="Keep histograms and trees out of JSON and HTML."
    ),
)
