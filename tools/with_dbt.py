"""Runs pytest with dbt and the built package, in a network namespace that has only loopback.

Installs dbt first. The arguments go to pytest.
"""

import os
import sys
from pathlib import Path

from environment import ROOT, cached, run
from namespace import enter_namespace

REQUIREMENTS = ROOT / "tests/with_dbt/requirements.txt"


def dbt_python() -> Path:
    def fill(folder: Path) -> None:
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        # Most of the files are never imported, so compiling them all would take longer than the tests.
        run(sys.executable, "-m", "pip", "--python", folder, "install", "--quiet", "--no-compile", "-r", REQUIREMENTS)

    # A virtual environment links to the Python that made it, and each checkout has its own.
    return cached("dbt", REQUIREMENTS.read_bytes() + os.fsencode(Path(sys.executable).resolve()), fill) / "bin/python"


def main() -> None:
    python = str(dbt_python())
    # The wheel has python/dbt beside the package.
    os.environ.update(PYTHONPATH=f"{ROOT / 'build/python'}{os.pathsep}{ROOT / 'python'}", DO_NOT_TRACK="1")
    enter_namespace()
    # dbt's suite writes its fixtures in a way that pytest has deprecated.
    os.execv(python, [python, "-m", "pytest", "-W", "ignore::pytest.PytestRemovedIn10Warning", *sys.argv[1:]])


if __name__ == "__main__":
    main()
