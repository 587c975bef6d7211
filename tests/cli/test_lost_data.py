"""No output lands on an input, and no signal costs a finished run."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import samedist
from tests.helpers import COMMAND, ENVIRONMENT, mixed_table, run, write_csv

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs links and signals")
# It sends itself a signal, twice, each time that it calls a function.
SIGNALLING = """
import os, sys
from importlib import import_module
from samedist.cli import main
number, module, *owners, name = sys.argv.pop(1).split(":")
owner = import_module(module)
for inner in owners:
    owner = getattr(owner, inner)
function = getattr(owner, name)
def signalling(*arguments, **options):
    os.kill(os.getpid(), int(number))
    os.kill(os.getpid(), int(number))
    return function(*arguments, **options)
setattr(owner, name, signalling)
main()
"""


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def tables(random, folder):
    for name in ("real", "held", "made", "elsewhere"):
        for part in ("part-0", "part-1"):
            write_csv(f"{name}/{part}.csv", mixed_table(random, 80))
    for name in ("runs/a", "runs/deep/b", "one", "two"):
        write_csv(f"{name}.csv", mixed_table(random, 160))
    Path("meta.json").write_text(json.dumps({"columns": {"size": {"sdtype": "numerical"}}}))
    os.symlink("real", "shortcut")
    os.symlink("../two.csv", "made/part-2.csv")
    os.symlink("../elsewhere", "runs/linked")
    os.link("held/part-0.csv", "twin.csv")
    return contents()


@pytest.mark.parametrize("option", ["-o", "--save-copies", "--save-broken"])
@pytest.mark.parametrize(
    "output",
    [
        *("real/part-0.csv", "real/part-9.csv", "held/part-1.csv", "made/part-0.csv"),
        *("runs/a.csv", "runs/new.csv", "runs/deep/new.csv", "runs/../real/new.csv"),
        *("shortcut/part-1.csv", "two.csv", "elsewhere/part-0.csv", "twin.csv"),
    ],
)
def test_no_output_lands_on_or_inside_an_input(option, output, tables):
    done = run("compare", "real", "made", "runs", "--holdout", "held", option, output)
    assert done.exit_code == 2 and "one of the inputs" in done.stderr and contents() == tables


@pytest.mark.parametrize(
    "arguments",
    [
        "bootstrap real made --save-replicates made/part-7.parquet",
        "power real -o real/study.html",
        "audit real made --holdout held -o held/r.json",
        "compare real one.csv --metadata meta.json -o meta.json",
        "clean real made -o made/part-0.csv",
        "clean real made -o two.csv",
        "clean real one.csv -o out.csv --save-copies real/part-1.csv",
    ],
)
def test_nor_in_any_other_command(arguments, tables):
    done = run(*arguments.split())
    assert done.exit_code == 2 and "one of the inputs" in done.stderr and contents() == tables


def test_an_output_beside_the_inputs_is_written(tables):
    assert (
        run("compare", "real", "runs/*.csv", "-o", "real.csv", "-o", "runs/r.json").exit_code == 0
    )


def test_nor_on_the_file_behind_standard_input(tables):
    with open("one.csv") as file:
        command = [*COMMAND, "compare", "-", "made", "-o", "one.csv"]
        done = subprocess.run(command, stdin=file, env=ENVIRONMENT, capture_output=True)
    assert done.returncode == 2 and contents() == tables


@pytest.mark.parametrize("given", [list, iter])
@pytest.mark.parametrize("output", ["real/part-0.csv", "made/part-1.csv", "one.csv", "runs/x.csv"])
def test_nor_from_python(given, output, tables, monkeypatch):
    candidates = ["made", "one.csv", "runs"]
    with pytest.raises(samedist.InputError, match="one of the inputs"):
        samedist.compare("real", given(candidates), save_broken=output)
    result = samedist.compare("real", given(candidates))
    with monkeypatch.context() as patch, pytest.raises(samedist.InputError, match="of the inputs"):
        patch.chdir("held")
        result.save(f"../{output}")
    assert contents() == tables


def test_nor_on_the_metadata_or_on_what_python_cleans(tables):
    with pytest.raises(samedist.InputError, match="one of the inputs"):
        samedist.compare("real", "one.csv", metadata="meta.json").save("meta.json")
    with pytest.raises(samedist.InputError, match="one of the inputs"):
        samedist.clean("real", "one.csv", save_copies="one.csv")
    assert contents() == tables


def signalled(number, function, *arguments):
    # A background job, or one under nohup, inherits signals that are ignored.
    heeding = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"
    heeding += "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = [sys.executable, "-c", heeding + SIGNALLING, f"{int(number)}:{function}", *arguments]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 130 and "Traceback" not in done.stderr
    assert not list(Path().glob(".samedist*"))
    return done


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("SIGTERM", "os:fsync"),
        ("SIGINT", "os:fsync"),
        ("SIGHUP", "samedist.write.writers:write"),
        ("SIGTERM", "samedist.run.collector:Collector:record"),
        ("SIGINT", "samedist.cli.delivery:Delivery:_print"),
    ],
)
def test_a_signal_waits_for_every_output(name, function, tables):
    files = {
        "r.json": "-o",
        "r.html": "-o",
        "c.csv": "--save-copies",
        "d.parquet": "--save-replicates",
    }
    options = [word for file, option in files.items() for word in (option, file)]
    options += ["--replicates", "20", "--format", "json"]
    done = signalled(getattr(signal, name), function, "bootstrap", "real", "one.csv", *options)
    assert all(map(os.path.getsize, files)) and samedist.Result.load("r.json").complete
    assert json.loads(done.stdout) == json.loads(Path("r.json").read_text())


def test_a_signal_waits_for_report_and_clean(tables):
    samedist.compare("real", "one.csv").save("r.json")
    signalled(signal.SIGTERM, "os:fsync", "report", "r.json", "-o", "a.json", "-o", "b.json")
    assert Path("a.json").read_text() == Path("b.json").read_text() == Path("r.json").read_text()
    signalled(signal.SIGTERM, "os:fsync", "clean", "real", "one.csv", "-o", "out.csv")
    assert len(Path("out.csv").read_text().splitlines()) > 150


def test_a_signal_waits_for_a_save_in_python(tables, monkeypatch):
    result = samedist.compare("real", "one.csv")
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            result.save("r.json")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    assert samedist.Result.load("r.json").to_dict() == result.to_dict()
