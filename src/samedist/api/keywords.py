"""Spells out the options in a function's signature and docstring, for `help()` and notebooks."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from samedist.options.settings import DEFAULTS, Keywords

Function = TypeVar("Function", bound=Callable[..., Any])


def with_every_option(function: Function) -> Function:
    """Decorate a function that takes `**options: Unpack[Keywords]`, which is what editors read."""
    signature = inspect.signature(function)
    positional = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    keywords = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=getattr(record, name),
            annotation=Keywords.__annotations__[name],
        )
        for name, record in DEFAULTS.items()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=positional + keywords)
    opening, heading, examples = (inspect.getdoc(function) or "").partition("\n\nExamples\n")
    lines = [opening, "", "Other Parameters", "----------------"]
    for name, record in DEFAULTS.items():
        declared = record.options()[name]
        default = record.default_text(name)
        meaning = declared.help + (" One value, or a list." if declared.repeatable else "")
        meaning += f" Default: {default}." if default else ""
        lines += [name, textwrap.indent(textwrap.fill(meaning, 84), "    ")]
    function.__doc__ = "\n".join(lines) + heading + examples
    return function
