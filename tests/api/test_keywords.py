"""Each option is declared once, and reaches Python's signatures and the command alike."""

import inspect
import pydoc

import pytest

import samedist
from samedist.cli import main
from samedist.options.option import Topic
from samedist.options.settings import OPTIONS, Keywords

FUNCTIONS = [
    samedist.compare,
    samedist.bootstrap,
    samedist.power,
    samedist.audit,
    samedist.Reference,
    samedist.Reference.compare,
]


def test_editors_are_told_of_every_option():
    assert Keywords.__annotations__.keys() == OPTIONS.keys()


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_option_is_named_typed_and_documented(function):
    parameters, text = inspect.signature(function).parameters, pydoc.render_doc(function)
    assert "options" not in parameters and parameters["replicates"].default == 1000
    for name, option in OPTIONS.items():
        assert parameters[name].annotation is not inspect.Parameter.empty
        assert option.help[:40] in text


def test_the_command_takes_the_same_options():
    commands = ("power", "audit", "related")
    taken = {option.name for name in commands for option in main.commands[name].params}
    python_only = {name for name, option in OPTIONS.items() if option.topic is Topic.PYTHON_ONLY}
    assert OPTIONS.keys() - taken == python_only - {"show"} == {"detail", "client", "progress"}


def test_a_call_can_take_away_what_the_reference_set():
    reference = samedist.Reference([1, 2, 3], max=0, holdout=[1, 2])
    assert reference.compare([4]).gate and "holdout" in reference.compare([4]).to_dict()
    assert not {"gate", "holdout"} & reference.compare([4], max=None, holdout=None).to_dict().keys()


def test_a_columns_field_does_not_hide_a_candidates():
    result = samedist.compare({"a": [1, 2], "b": [1, 2]}, {"a": [1, 2], "b": [3, 4]}, metrics="ks")
    assert result.by_column["distance"].tolist() == [[0, 1]]
    assert result.by_candidate["distance"].tolist() == [0.5]


def test_the_warning_about_an_unreadable_candidate_points_at_the_caller():
    candidates = {"good": [1, 2], "bad": "gone.csv"}
    with pytest.warns(UserWarning, match="Could not read bad") as warned:
        samedist.compare([1, 2], candidates)
        samedist.Reference([1, 2]).compare(candidates)
    assert [warning.filename for warning in warned] == [__file__] * 2
