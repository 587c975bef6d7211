"""The commands' options: those of a run, as the settings declare them, and those of the output."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from samedist.core.checks import flag
from samedist.options.option import Topic
from samedist.options.settings import DEFAULTS

Command = TypeVar("Command", bound=Callable[..., Any])

_OF_CLEANING = {
    "holdout",
    "metrics",
    "rule",
    "save_copies",
    "save_broken",
    "device",
    "jobs",
    "memory_limit",
}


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


def about(*topics: Topic) -> Callable[[Command], Command]:
    return _together(
        *(
            _declared(name)
            for topic in topics
            for name, record in DEFAULTS.items()
            if record.options()[name].topic is topic
        )
    )


showing = _together(
    click.option(
        "--format",
        "form",
        type=click.Choice(("table", "json", "csv")),
        default="table",
        help="What goes to standard output.",
    ),
    click.option(
        "-o",
        "--output",
        "outputs",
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
of_every_run = _together(
    about(Topic.SCORING, Topic.GATING), showing, about(Topic.READING, Topic.COMPUTING)
)
of_auditing = _together(about(Topic.AUDITING), _declared("confidence"))
of_cleaning = _together(
    *(_declared(name) for name in DEFAULTS if name in _OF_CLEANING), about(Topic.READING)
)
