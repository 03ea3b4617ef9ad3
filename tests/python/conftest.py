"""Puts the built package and PyPI's data libraries on the path, of this process and of its children."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from scenarios.run import isolate

ROOT = Path(__file__).resolve().parents[2]
REQUIREMENTS = Path(__file__).with_name("requirements.txt")
sys.path.insert(0, str(ROOT / "tools"))


def install_libraries():
    from environment import cached, run

    def fill(folder):
        run(sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", folder, "-r", REQUIREMENTS)

    return cached("python-libraries", REQUIREMENTS.read_bytes() + sys.implementation.cache_tag.encode(), fill)


FOLDERS = [str(ROOT / "build/python"), str(install_libraries())]
sys.path[:0] = FOLDERS
isolate()


@pytest.fixture
def lake(tmp_path):
    import bergy

    with bergy.connect(tmp_path / "warehouse") as lake:
        lake.sql("CREATE NAMESPACE shop")
        yield lake


@pytest.fixture
def rival(lake, tmp_path):
    """Another connection to the same warehouse."""
    import bergy

    with bergy.connect(tmp_path / "warehouse") as rival:
        yield rival


@pytest.fixture
def orders(lake):
    lake.sql("""
        CREATE TABLE shop.orders (id BIGINT PRIMARY KEY, region STRING, amount DOUBLE) PARTITIONED BY (region);
        INSERT INTO shop.orders VALUES (1, 'north', 10), (2, 'south', 20), (3, 'south', 30)
    """)
    return lake.table("shop.orders")


@pytest.fixture
def python(tmp_path):
    """Starts a script in an interpreter of its own, in the test's folder."""
    started = []

    def start(script, path=FOLDERS):
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(path)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=variables, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def output_of(python):
    """Runs a script that must end well and say nothing on its standard error."""

    def run(script, **options):
        process = python(script, **options)
        out, errors = process.communicate(timeout=300)
        assert (process.returncode, errors) == (0, "")
        return out

    return run
