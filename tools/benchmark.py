"""Installs bergy's rivals and builds their drivers, then runs bench/ in a network namespace that has only loopback.

All arguments go to bench/__main__.py.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import interop
import programs
from environment import ROOT, cached, run
from namespace import enter_namespace

DRIVERS = ROOT / "bench/drivers"
TPCH = "duckdb-extension-tpch==1.5.5"  # the version of tests/interop/requirements.txt
# With all that they need and the rivals' environment lacks.
OTHER_FORMATS = "deltalake==1.6.6 arro3-core deprecated wrapt duckdb-extension-ducklake==1.5.5"


def contents(folder: Path) -> bytes:
    return b"".join(path.read_bytes() for path in sorted(folder.iterdir()))


def java_driver() -> Path:
    [spark] = programs.peers().glob("lib/python3.??/site-packages/pyspark/jars")
    class_path = f"{programs.spark_jars()}/*{os.pathsep}{spark}/*"

    def fill(folder: Path) -> None:
        shutil.copytree(DRIVERS / "java", folder)
        run("javac", "-proc:none", "-cp", class_path, *folder.glob("*.java"), **programs.java_variables())

    return cached("bench-java", contents(DRIVERS / "java") + class_path.encode(), fill)


def go_driver() -> Path:
    def fill(folder: Path) -> None:
        shutil.copytree(DRIVERS / "go", folder)
        build = (programs.toolchain("go", "go") / "go", "build", "-C", folder, "-mod=mod")
        compiler = "gcc" if shutil.which("gcc") else str(ROOT / ".env/bin/x86_64-conda-linux-gnu-gcc")  # for SQLite
        run(*build, "-o", "driver", ".", CGO_ENABLED="1", CC=compiler)
        run(*build, "-o", "driver-s3", "-tags", "s3", ".", CGO_ENABLED="1", CC=compiler)

    return cached("bench-go", contents(DRIVERS / "go"), fill)


def packages(name: str, wanted: str) -> Path:
    def fill(folder: Path) -> None:
        pip = (programs.peers() / "bin/python", "-m", "pip")
        run(*pip, "install", "--quiet", "--no-deps", "--target", folder, *wanted.split())

    return cached(f"bench-{name}", wanted.encode(), fill)


def install(rivals: bool) -> dict[str, str]:
    """Gives the variables that tell the benchmark where everything is. Java builds the tables of every suite."""
    found = {"java": java_driver(), "jars": programs.spark_jars(), "time": programs.toolchain("time", "time")}
    if rivals:
        found |= {"go": go_driver(), "tpch": packages("tpch", TPCH), "formats": packages("formats", OTHER_FORMATS)}
    return programs.java_variables() | {
        "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'tests'}",
        "BENCH_PROGRAMS": json.dumps(found, default=str),
        "SERVER_PROGRAMS": json.dumps({"s3": programs.SERVERS["s3"]() if rivals else []}, default=str),
    }


def main() -> None:
    variables = interop.TEST_IDENTITY | install(rivals="growth" not in sys.argv[1:])
    enter_namespace()
    variables["SERVER_NAMESPACE"] = os.readlink("/proc/self/ns/net")
    own = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith((*interop.FOREIGN_PREFIXES, "BERGY_")) and not name.lower().endswith("_proxy")
    }
    python = str(programs.peers() / "bin/python")
    os.execve(python, [python, "-m", "bench", *sys.argv[1:]], {**own, **variables})


if __name__ == "__main__":
    main()
