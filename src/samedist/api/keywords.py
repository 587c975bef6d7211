"""Spells out the options in a function's signature and docstring, for `help()` and notebooks."""

import inspect
import textwrap
from collections.abc import Callable
from inspect import Parameter
from typing import Any, TypeVar

from samedist.options.settings import OPTIONS, Keywords

Function = TypeVar("Function", bound=Callable[..., Any])


def with_every_option(function: Function) -> Function:
    """Decorate a function that takes `**options: Unpack[Keywords]`, which is what editors read."""
    signature = inspect.signature(function)
    positional = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    types = Keywords.__annotations__
    keywords = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=option.default, annotation=types[name])
        for name, option in OPTIONS.items()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=positional + keywords)
    opening, heading, examples = (inspect.getdoc(function) or "").partition("\n\nExamples\n")
    lines = [opening, "", "Other Parameters", "----------------"]
    for name, option in OPTIONS.items():
        meaning = option.help + (" One value, or a list." if option.repeatable else "")
        meaning += f" Default: {option.default_text}." if option.default_text else ""
        lines += [name, textwrap.indent(textwrap.fill(meaning, 84), "    ")]
    function.__doc__ = "\n".join(lines) + heading + examples
    return function
