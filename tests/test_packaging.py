import subprocess
import sys
import zipfile

import pytest

from samedist.count.cuda.source import module_source
from tests.helpers import ENVIRONMENT, ROOT, require

OUTSIDE = """
import samedist
from samedist.count.cuda.source import module_source
samedist.compare([1, 2], [1, 3]).save("report.html")
print(samedist.__file__, len(module_source()))
"""


@pytest.fixture
def wheel(folder):
    found = subprocess.run([sys.executable, "-c", "import hatchling"], check=False)
    require(found.returncode == 0, "building a wheel needs hatchling")
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_runs_outside_the_checkout_with_its_kernels_and_templates(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall("site")
    environment = {**ENVIRONMENT, "PYTHONPATH": str(folder / "site")}
    output = subprocess.check_output([sys.executable, "-c", OUTSIDE], env=environment, text=True)
    assert output == f"{folder / 'site/samedist/__init__.py'} {len(module_source())}\n"
