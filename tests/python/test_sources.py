"""The generated files are current, the types hold, and the manual's examples run."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import python_sources

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```", re.M | re.S)


def test_the_procedures_and_the_stub_are_those_of_the_module():
    for name, text in python_sources.generate().items():
        assert (ROOT / name).read_text(encoding="utf-8") == text, "run  .env/bin/python tools/python_sources.py"


def test_a_type_checker_sees_the_installed_package(tmp_path):
    (tmp_path / "job.py").write_text("""\
import bergy
table = bergy.connect("w").table("a.b")
count: int = table.append(table.scan(where="id = ?", params=[1]))
table.expire_snapshots(retain_last=2, snapshot_ids=table.snapshots)
table.expire_snapshots(retain_last="2")
table.expire_snapshots(retian_last=2)
table.append("rows")
name: int = table.refs["main"].name
""")
    command = [sys.executable, "-m", "mypy", "--strict", "--python-version", "3.10", "job.py"]
    path = {"PYTHONPATH": str(ROOT / "build/python")}  # here only py.typed lets mypy look inside
    done = subprocess.run(command, cwd=tmp_path, env=path, capture_output=True, text=True)
    assert re.findall(r"^(.*): error", done.stdout, re.M) == [f"job.py:{line}" for line in (5, 6, 7, 8)], done.stdout


def test_the_manual(tmp_path, monkeypatch):
    """Runs the page's blocks in order. One with prompts must print what it shows."""
    monkeypatch.chdir(tmp_path)
    blocks = BLOCK.findall((ROOT / "docs/python.md").read_text(encoding="utf-8"))
    assert blocks
    names = {}
    for language, text in blocks:
        if language == "python":
            exec(text, names)
            continue
        example = doctest.DocTestParser().get_doctest(text, names, "docs/python.md", None, None)
        assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, clear_globs=False).failed == 0
        names = example.globs


def test_the_readme(lake, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lake.sql("CREATE TABLE shop.orders (order_id BIGINT, region STRING)")
    [(_, text)] = BLOCK.findall((ROOT / "README.md").read_text(encoding="utf-8"))
    exec(text, {})
    assert lake.sql("FROM shop.orders").to_dicts() == [{"order_id": 4, "region": "west"}]
