"""What a run was made on, and with."""

import os
import platform
import re
import subprocess
from importlib.metadata import distributions, version
from pathlib import Path

from bench.processes import installed
from bench.workloads import OTHER_FORMATS


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def hardware(cache: Path) -> str:
    processors = Path("/proc/cpuinfo").read_text()
    model = next(iter(re.findall(r"model name\s*: (.*)", processors)), platform.machine())
    model = re.sub(r"\((R|TM)\)", "", model)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    file_system = output_of("df", "--output=fstype", cache).split()[-1]
    kernel = ".".join(platform.release().split(".")[:2])
    virtual = ", in a virtual machine" if " hypervisor" in processors else ""
    return f"{len(os.sched_getaffinity(0))} cores of {model}, {memory:.0f} GiB, {file_system}, Linux {kernel}{virtual}"


def versions(bergy: Path, engines: set[str]) -> list[str]:
    [iceberg] = installed("jars").glob("iceberg-spark-runtime-*.jar")
    module = Path(__file__).with_name("drivers").joinpath("go/go.mod").read_text()
    jdk = output_of("javac", "-version").split()[-1]
    all_versions = {
        "bergy": output_of(bergy, "--version") if "bergy" in engines else "",
        "java": f"Iceberg Java {iceberg.stem.rpartition('-')[2]} on JDK {jdk}",
        "spark": f"Spark {version('pyspark')}",
        "go": f"iceberg-go {module.split('iceberg-go v')[1].split()[0]}",
        "pyiceberg": f"PyIceberg {version('pyiceberg')}",
        "duckdb": f"DuckDB {version('duckdb')}",
    }
    if engines & {*OTHER_FORMATS}:
        packages = {
            package.name.replace("_", "-"): package.version
            for package in distributions(path=[str(installed("formats"))])
        }
        all_versions["delta"] = f"deltalake {packages['deltalake']}"
        all_versions["ducklake"] = f"DuckLake of DuckDB {packages['duckdb-extension-ducklake']}"
    return [text for engine, text in all_versions.items() if engine in engines]
