"""Turns whatever stops a command into one message and an exit status."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from samedist.cli.status import Status
from samedist.cli.streams import say, standard_error, standard_output
from samedist.core.errors import StorageError, one_line
from samedist.core.signals import like_ctrl_c
from samedist.write.text import visible


@contextmanager
def reported() -> Iterator[None]:
    try:
        with like_ctrl_c():
            yield
    except (click.exceptions.Exit, click.Abort):
        raise
    except click.UsageError as error:
        if not isinstance(error, click.exceptions.NoArgsIsHelpError):
            error = click.UsageError(visible(error.format_message()), error.ctx)
        with standard_error():
            error.show()
        sys.exit(Status.BAD_INPUT)
    except KeyboardInterrupt:
        say("", ["Interrupted."])
        sys.exit(Status.INTERRUPTED)
    except Exception as error:
        # Click writes help itself. What it could not write must not fail again on exit.
        with suppress(StorageError), standard_output():
            pass
        say("Error: ", [one_line(error)])
        sys.exit(Status.after(error))
