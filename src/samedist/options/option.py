"""How an option is declared, once, for Python and for the command."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto
from typing import Any, ParamSpec, Self

from samedist.core.checks import Check

Arguments = ParamSpec("Arguments")


class Topic(Enum):
    """Each command takes the options of some topics."""

    POLICY = auto()
    LINKING = auto()
    AUDITING = auto()
    SIZES = auto()
    RESAMPLING = auto()
    SCORING = auto()
    GATING = auto()
    READING = auto()
    COMPUTING = auto()
    PYTHON_ONLY = auto()


@dataclass(frozen=True)
class Option:
    default: object
    topic: Topic
    check: Check
    help: str
    metavar: str | None = None  # None for a flag
    parse: type = str  # what the command turns its text into, before `check`
    repeatable: bool = False
    shown_default: str | None = None  # where the default itself would say little
    shapes_original: bool = False  # so a prepared original cannot take another value

    @property
    def default_text(self) -> str | None:
        value = self.default
        if self.shown_default or value is None or value == () or isinstance(value, bool):
            return self.shown_default
        return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _as_field(declare: Callable[Arguments, Option]) -> Callable[Arguments, Any]:
    def option(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Any:
        declared = declare(*arguments, **keywords)
        return field(default=declared.default, metadata={"option": declared})

    return option


# Declares a field of an `OptionSet`, with the arguments of `Option`.
option = _as_field(Option)


@dataclass(frozen=True, kw_only=True)
class OptionSet:
    """A record whose every field is an option."""

    @classmethod
    def options(cls) -> dict[str, Option]:
        return {entry.name: entry.metadata["option"] for entry in fields(cls)}

    def updated(self, given: Mapping[str, object]) -> Self:
        """Check and apply this record's options among `given`. None changes nothing."""
        changes: dict[str, Any] = {
            name: declared.check(name, given[name])
            for name, declared in self.options().items()
            if given.get(name) is not None
        }
        return replace(self, **changes)
