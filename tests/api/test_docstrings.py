"""What users call says what it takes and gives, and its example runs."""

import doctest
import inspect
import re

import numpy as np
import pytest

import samedist

FUNCTIONS = [name for name in samedist.__all__ if inspect.isfunction(getattr(samedist, name))]
METHODS = [
    name
    for name, _ in inspect.getmembers(samedist.Result, inspect.isroutine)
    if not name.startswith("_") or name == "__getitem__"
]


def run_example(documented, variables):
    """Run the examples of a docstring, and return the variables that they leave."""
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(documented), variables, "", "", 0)
    assert test.examples
    doctest.DebugRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False)
    return test.globs


def assert_complete(function):
    text = inspect.getdoc(function)
    signature = inspect.signature(function)
    entries = re.findall(r"^(\w[\w, ]*?)(?: : .*)?\n    \S", text, re.MULTILINE)
    described = {name for entry in entries for name in entry.split(", ")}
    assert signature.parameters.keys() - {"self"} <= described
    assert signature.return_annotation is None or "\nReturns\n" in text


@pytest.fixture(scope="module")
def after_results_example():
    return run_example(samedist.Result, {"np": np, "samedist": samedist})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function(name):
    assert_complete(getattr(samedist, name))
    run_example(getattr(samedist, name), {"np": np, "samedist": samedist})


def test_a_reference():
    run_example(samedist.Reference, {"np": np, "samedist": samedist})


@pytest.mark.parametrize("name", METHODS)
def test_a_method_of_a_result(name, after_results_example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_complete(getattr(samedist.Result, name))
    run_example(getattr(samedist.Result, name), after_results_example)
