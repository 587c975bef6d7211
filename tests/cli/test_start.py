"""What a command loads, in a process of its own."""

import subprocess
import sys

import pytest

from tests.helpers import ENVIRONMENT, mixed_table, write_csv

UNNEEDED = {
    "duckdb",
    "pandas",
    "pyreadstat",
    "rich.progress",
    "samedist.count.cuda.backend",
    "samedist.read.tables.workbooks",
    "scipy",
}
SCRIPT = """
import sys
from samedist.cli import main
try:
    main()
finally:
    print(*sys.modules, file=sys.stderr)
    import gc, pandas, pyarrow
    assert gc.isenabled() and isinstance(pyarrow.table({"a": [1]}).to_pandas(), pandas.DataFrame)
"""


def test_a_plain_run_loads_only_what_it_needs_and_pandas_can_still_be_had(random, tmp_path):
    pytest.importorskip("pandas")
    files = [write_csv(tmp_path / f"{i}.csv", mixed_table(random, 200)) for i in range(2)]
    command = [sys.executable, "-c", SCRIPT, "compare", *files, "--device", "cpu"]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    loaded = set(done.stderr.split())
    assert done.returncode == 0 and "pyarrow" in loaded and not loaded & UNNEEDED
