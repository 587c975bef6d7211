import re

import pytest

from samedist.cli import main
from tests.helpers import run


def groups(command):
    """The long options under each heading of a command's help."""
    parts = re.split(r"^(\w[\w ]+):$", run(command, "--help").stdout, flags=re.MULTILINE)[1:]
    return {
        heading: re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
        for heading, text in zip(parts[::2], parts[1::2], strict=True)
    }


@pytest.mark.parametrize("command", main.commands)
def test_help_lists_each_option_once(command):
    declared = [name for option in main.commands[command].params for name in option.opts]
    listed = [name for names in groups(command).values() for name in names]
    assert sorted(listed) == sorted(name for name in [*declared, "--help"] if name[:2] == "--")


@pytest.mark.parametrize(
    ("command", "own"),
    [("compare", []), ("audit", ["--target"]), ("related", ["--link"])],
)
def test_help_starts_with_what_most_runs_need(command, own):
    heading, names = next(iter(groups(command).items()))
    shared = ["--output", "--policy", "--holdout", "--fail-on-different", "--tolerance"]
    assert heading == "What most runs need" and sorted(names) == sorted(shared + own)


def test_help_groups_the_other_options_by_topic():
    found = groups("compare")
    assert "--max" in found["The gate"] and "--encoding" in found["Reading the tables"]
    assert "--device" in found["Computing"] and "--format" in found["Output and help"]
