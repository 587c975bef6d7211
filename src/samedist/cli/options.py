"""The commands' options: those of a run, as the settings declare them, and those of the output."""

from pathlib import Path

import click

from samedist.core.checks import flag
from samedist.options.commands import TAKEN
from samedist.options.option import Topic
from samedist.options.settings import OPTIONS

FIRST_HEADING = "What most runs need"
OUTPUT_HEADING = "Output and help"
MOST_NEEDED = (
    *("output", "policy", "holdout", "fail_on_different", "tolerance"),
    *("link", "target", "replicates", "sizes"),
)
HEADINGS = {
    Topic.AUDITING: "Attacks",
    Topic.RESAMPLING: "Resampling",
    Topic.GATING: "The gate",
    Topic.SCORING: "Scoring",
    Topic.READING: "Reading the tables",
    Topic.COMPUTING: "Computing",
}


def _declared(name: str) -> click.Option:
    option = OPTIONS[name]
    text = option.help + (" Repeatable." if option.repeatable else "")
    text += f"  [default: {option.default_text}]" if option.default_text else ""
    if option.metavar:
        return click.Option(
            [flag(name)],
            help=text,
            metavar=option.metavar,
            multiple=option.repeatable,
            type=option.parse,
        )
    # A flag whose default is None has three states, and so an opposite.
    opposite = f"/{flag(f'no_{name}')}" if option.default is None else ""
    return click.Option([flag(name) + opposite], is_flag=True, default=None, help=text)


def of(command: str) -> list[click.Parameter]:
    """Declare the options that a command takes, but for those of its output."""
    return [_declared(name) for name in ("policy", *TAKEN[command])]


def _heading(name: str | None) -> str:
    if name in MOST_NEEDED:
        return FIRST_HEADING
    if name not in OPTIONS:
        return OUTPUT_HEADING
    return HEADINGS.get(OPTIONS[name].topic, OUTPUT_HEADING)


def write_help(context: click.Context, formatter: click.HelpFormatter) -> None:
    """List a command's options under headings, with those that most runs need first."""
    groups: dict[str, list[tuple[str, str]]] = {
        heading: [] for heading in (FIRST_HEADING, *HEADINGS.values(), OUTPUT_HEADING)
    }
    for parameter in context.command.get_params(context):
        if isinstance(parameter, click.Option) and (record := parameter.get_help_record(context)):
            groups[_heading(parameter.name)].append(record)
    for heading, records in groups.items():
        if records:
            with formatter.section(heading):
                formatter.write_dl(records, col_max=22)


SHOWING: list[click.Parameter] = [
    click.Option(
        ["--format"],
        type=click.Choice(("table", "json", "csv")),
        help="What goes to standard output.  [default: table]",
    ),
    click.Option(
        ["-o", "--output"],
        multiple=True,
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Write .json, .csv, .parquet, .html or .xml (JUnit). Repeatable.",
    ),
    click.Option(["--show"], metavar="CANDIDATE", help="Tell all of this candidate."),
    click.Option(
        ["--no-detail"], is_flag=True, help="Keep histograms and trees out of JSON and HTML."
    ),
]
