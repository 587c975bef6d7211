"""How a command ends: its exit status, and one message for whatever stopped it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum

import click

from samedist.cli.streams import say, standard_error, standard_output
from samedist.core.errors import InputError, NotCleanableError, StorageError, one_line
from samedist.core.signals import like_ctrl_c
from samedist.write.text import visible


class Status(IntEnum):
    """Where several apply, the largest stands."""

    DONE = 0
    GATE_FAILED = 1
    BAD_INPUT = 2
    COULD_NOT_FINISH = 3
    INTERRUPTED = 130

    @classmethod
    def after(cls, error: BaseException) -> "Status":
        if isinstance(error, KeyboardInterrupt):
            return cls.INTERRUPTED
        if isinstance(error, NotCleanableError):
            return cls.GATE_FAILED
        if isinstance(error, InputError) and not isinstance(error, StorageError):
            return cls.BAD_INPUT
        return cls.COULD_NOT_FINISH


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
