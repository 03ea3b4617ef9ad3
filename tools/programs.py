"""Installs, into the cache, the programs that the tests of `make interop` run. Each gives its folder."""

import os
import re
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from pathlib import Path

from environment import ROOT, cached, cached_environment, run

SPARK_JDKS = ("17", "21")
AZURITE = "azurite@3.35.0"
KAFKA_CLIENT = "confluent-kafka==2.14.0"
FAKE_GCS = "github.com/fsouza/fake-gcs-server@v1.56.1"


def conda(name: str) -> Path:
    return cached_environment(ROOT / f"tools/{name}.yml").parent


def path_with(folder: Path) -> str:
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def java_variables() -> dict[str, str]:
    """What to add to the environment for a JDK that Spark runs on, and Maven: nothing, if the machine has them."""
    if shutil.which("javac") and shutil.which("mvn"):
        banner = subprocess.run(["javac", "-version"], capture_output=True, text=True, check=False).stdout
        if any(major in SPARK_JDKS for major in re.findall(r"javac (\d+)", banner)):
            return {}
    return {"PATH": path_with(conda("jdk") / "bin"), "JAVA_HOME": str(conda("jdk") / "lib/jvm")}


def maven(folder: Path, *arguments: str | Path) -> None:
    run("mvn", "--quiet", "--batch-mode", *arguments, f"-DoutputDirectory={folder}", **java_variables())


def jars(*artifacts: str) -> Path:
    def fill(folder: Path) -> None:
        for artifact in artifacts:
            maven(folder, "dependency:copy", f"-Dartifact={artifact}")

    return cached("jars", " ".join(artifacts).encode(), fill)


def class_path(server: str) -> Path:
    """What the server's pom depends on, with any archive among it unpacked."""
    pom = ROOT / f"tests/real_servers/{server}/pom.xml"

    def fill(folder: Path) -> None:
        maven(folder, "--file", pom, "dependency:copy-dependencies")
        for path in folder.glob("*.tar.gz"):
            with tarfile.open(path) as archive:
                archive.extractall(folder, filter="data")

    return cached(server, pom.read_bytes(), fill)


def peers() -> Path:
    return cached_environment(ROOT / "tools/peers.yml", ROOT / "tests/interop/requirements.txt").parent


def kafka_client() -> Path:
    """A folder for the path of the peers' Python."""

    def fill(folder: Path) -> None:
        run(peers() / "bin/python", "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, KAFKA_CLIENT)

    return cached("kafka-client", KAFKA_CLIENT.encode(), fill)


def ray() -> Path:
    return cached_environment(ROOT / "tools/ray.yml", ROOT / "tests/on_ray/requirements.txt").parent


def spark_jars() -> Path:
    return jars(
        "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0",
        "org.apache.iceberg:iceberg-aws-bundle:1.12.0",
        "org.xerial:sqlite-jdbc:3.50.3.0",
    )


def old_iceberg_jars() -> Path:
    """A version whose expiry still cleans up incrementally after a cherry-pick."""
    return jars("org.apache.iceberg:iceberg-spark-runtime-3.5_2.13:1.9.2", "org.xerial:sqlite-jdbc:3.50.3.0")


def toolchain(command: str, environment: str) -> Path:
    """The folder that holds the command: the machine's own, or else conda-forge's."""
    found = shutil.which(command)
    return Path(found).parent if found else conda(environment) / "bin"


def azurite() -> Path:
    tools = toolchain("npm", "node")

    def fill(folder: Path) -> None:
        run("npm", "install", "--silent", "--no-audit", "--prefix", folder, AZURITE, PATH=path_with(tools))
        (folder / "node").symlink_to(tools / "node")

    return cached("azurite", f"{AZURITE} {tools}".encode(), fill)


def fake_gcs() -> Path:
    def fill(folder: Path) -> None:
        run(toolchain("go", "go") / "go", "install", FAKE_GCS, GOBIN=str(folder), CGO_ENABLED="0")

    return cached("gcs", FAKE_GCS.encode(), fill)


# What each server needs beyond the peers' Python, which holds moto and, among Spark's jars, Hive 2.
SERVERS: dict[str, Callable[[], list[Path]]] = {
    "s3": lambda: [conda("servers")],
    "postgres": lambda: [conda("servers")],
    "glue": list,
    "rest": lambda: [class_path("rest")],
    "hive2": list,
    "hdfs": lambda: [class_path("hdfs")],
    "nessie": lambda: [conda("jdk"), jars("org.projectnessie.nessie:nessie-quarkus:0.99.0:jar:runner")],
    "hive4": lambda: [class_path("hive4")],
    "unity": lambda: [class_path("unity")],
    "trino": lambda: [conda("trino")],
    "azure": lambda: [azurite()],
    "gcs": lambda: [fake_gcs()],
    "debezium": lambda: [conda("servers"), class_path("kafka_connect"), class_path("debezium")],
}
