"""The commands, each thin over the library."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from samedist.cli import options
from samedist.cli.start import load_libraries
from samedist.cli.status import reported
from samedist.cli.streams import say
from samedist.core.version import __version__
from samedist.options.policy import Policy

if TYPE_CHECKING:
    from samedist.results.record import Command as Scoring


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options.write_help(ctx, formatter)

    def invoke(self, ctx: click.Context) -> Any:
        memory_limit = ctx.params.get("memory_limit")
        if policy := Policy.of(ctx.params.get("policy")):
            ctx.params["policy"] = policy
            memory_limit = memory_limit or policy.options.get("memory_limit")
        load_libraries(self.name == "audit", memory_limit)
        return super().invoke(ctx)


class Commands(click.Group):
    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with reported():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with reported():
            return super().invoke(ctx)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="samedist")
def main() -> None:
    """Tell how closely candidate tables match an original, and whether they copy it.

    A CANDIDATE is a file, a folder or a glob. Exit status: 0 done, 1 a gate failed, 2 bad usage
    or input, 3 the run could not finish, 130 interrupted.
    """


def _add_scoring(name: "Scoring", *paragraphs: str) -> None:
    """Declare a command that takes an original and its candidates."""
    required = name != "power"
    metavar = "CANDIDATE..." if required else "[CANDIDATE]..."

    @main.command(name, params=options.of(name) + options.SHOWING, help="\n\n".join(paragraphs))
    @click.argument("original")
    @click.argument("candidates", nargs=-1, required=required, metavar=metavar)
    def command(**given: Any) -> None:
        from samedist.cli.running import run_command

        sys.exit(run_command(name, **given))


_add_scoring("compare", "Score and rank candidates.")
_add_scoring("bootstrap", "Compare, with intervals, p-values and ties for best.")
_add_scoring("power", "Find the chance level and the power at each sample size.")
_add_scoring(
    "audit",
    "Compare, with privacy risks, a detector and usefulness.",
    "It needs --holdout. The report that -o FILE.html writes has a page to sign.",
)
_add_scoring(
    "related",
    "Compare databases: their tables, and the links between them.",
    "Each is a folder of tables, or a SQLite or DuckDB file. Name a column as TABLE.COLUMN.",
)


@main.command(params=options.of("clean"))
@click.argument("original")
@click.argument("candidate")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write .csv, .tsv or .parquet, or an SPSS or Stata candidate's own format.",
)
def clean(**given: Any) -> None:
    """Write a candidate without its copied and impossible rows.

    Values that only lack the original's rounding are rounded. It writes nothing, and exits with
    1, where dropping rows would hide copies, show who is real or bias the table.
    """
    from samedist.cli.running import run_clean

    sys.exit(run_clean(**given))


@main.command(params=options.of("report") + options.SHOWING)
@click.argument("result", metavar="RESULT.json", type=click.Path(path_type=Path))
def report(**given: Any) -> None:
    """Show, convert or gate a saved result."""
    from samedist.cli.running import run_report

    sys.exit(run_report(**given))


@main.command(params=[*options.SHOWING])
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
def demo(folder: Path | None, **given: Any) -> None:
    """Write example tables and a policy to FOLDER, and compare the tables.

    Without a FOLDER, they are removed afterwards.
    """
    import shlex
    import tempfile

    from samedist.cli.demo import write_demo
    from samedist.cli.running import run_command

    with tempfile.TemporaryDirectory() as scratch:
        original, holdout, candidates, policy = map(str, write_demo(folder or Path(scratch)))
        status = run_command("compare", original, (candidates,), holdout=holdout, **given)
    again = shlex.join(
        ["samedist", "bootstrap", original, candidates, "--policy", policy, "-o", "report.html"]
    )
    hint = f"Next, try: {again}" if folder else "To keep these tables, run: samedist demo FOLDER"
    say("", ["", hint])
    sys.exit(status)


@main.command()
def doctor() -> None:
    """Say what device is there, and check it against NumPy."""
    from samedist.cli.doctor import run_doctor

    sys.exit(run_doctor())
