"""Installs Spark, Iceberg Java, PyIceberg and DuckDB into the cache, then runs pytest with the given arguments."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from environment import CACHE, ROOT, cached_environment, run

JARS = ["org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0", "org.xerial:sqlite-jdbc:3.50.3.0"]
SPARK_JDKS = ("17", "21")


def has_jdk_and_maven() -> bool:
    if not shutil.which("javac") or not shutil.which("mvn"):
        return False
    banner = subprocess.run(["javac", "-version"], capture_output=True, text=True, check=False).stdout
    return any(major in SPARK_JDKS for major in re.findall(r"javac (\d+)", banner))


def fetch_jars() -> Path:
    folder = CACHE / f"jars-{hashlib.sha256(' '.join(JARS).encode()).hexdigest()[:12]}"
    stamp = folder / "complete.stamp"
    if not stamp.exists():
        for jar in JARS:
            run("mvn", "--quiet", "--batch-mode", "dependency:copy", f"-Dartifact={jar}", f"-DoutputDirectory={folder}")
        stamp.touch()
    return folder


def main() -> None:
    if not has_jdk_and_maven():
        jdk = cached_environment(ROOT / "tools/jdk.yml")
        os.environ["PATH"] = f"{jdk}{os.pathsep}{os.environ['PATH']}"
        os.environ["JAVA_HOME"] = str(jdk.parent / "lib/jvm")
    python = cached_environment(ROOT / "tools/peers.yml", ROOT / "tests/interop/requirements.txt") / "python"
    run(python, "-m", "pytest", *sys.argv[1:], ICEBERG_JARS=str(fetch_jars()))


if __name__ == "__main__":
    main()
