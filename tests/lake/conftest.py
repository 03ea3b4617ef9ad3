import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("lake.copying", "lake.stopping")

from lake.stopping import Stopper  # noqa: E402

HERE = Path(__file__).resolve().parent
COMPILER = HERE.parents[1] / ".env/bin/x86_64-conda-linux-gnu-gcc"


@pytest.fixture(scope="session")
def stopper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopper")
    subprocess.run([COMPILER, "-shared", "-fPIC", HERE / "stop_at.c", "-o", folder / "stop_at.so", "-ldl"], check=True)
    return Stopper(folder / "stop_at.so")
