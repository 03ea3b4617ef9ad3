"""Runs pytest beside other engines and real servers, in a network namespace that has only loopback.

Installs them first, since no registry can be reached from inside. Arguments that it does not know go to pytest.
"""

import argparse
import json
import os
import shlex

import browser
import programs
from environment import ROOT
from namespace import enter_namespace

SLOW = ["hive4", "unity", "trino", "azure", "gcs"]
BESIDE = ROOT / "build/beside"

# With these, no client goes looking for an identity.
TEST_IDENTITY = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "testkey",
    "AWS_SECRET_ACCESS_KEY": "testsecret",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
}
FOREIGN_PREFIXES = ("AWS_", "AZURE_", "GOOGLE_", "PG", "PYICEBERG_", "CATALOG_", "RAY_")


def install(servers: list[str]) -> dict[str, str]:
    """Gives the variables that tell the tests where everything is."""
    variables = programs.java_variables()
    return variables | {
        "PATH": f"{programs.peers()}/bin{os.pathsep}{variables.get('PATH', os.environ['PATH'])}",
        "PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), str(programs.kafka_client())]),
        "KAFKA_JARS": str(programs.class_path("kafka")),
        "ICEBERG_JARS": str(programs.spark_jars()),
        "OLD_ICEBERG_JARS": str(programs.old_iceberg_jars()),
        "PLAYWRIGHT": str(browser.playwright()),
        "CHROMIUM": browser.chromium(),
        "SHELL_PROGRAMS": str(programs.conda("shells") / "bin"),
        "SERVER_PROGRAMS": json.dumps({name: list(map(str, programs.SERVERS[name]())) for name in servers}),
    }


def install_ray() -> dict[str, str]:
    return {
        "PYTHONPATH": os.pathsep.join([str(ROOT / "build/python"), str(ROOT / "tests")]),
        "SERVER_PROGRAMS": json.dumps({"s3": list(map(str, programs.SERVERS["s3"]()))}),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # makes 127.0.0.1 a node's address
    }


def write_beside(variables: dict[str, str]) -> None:
    settings = [f"{name}={value}" for name, value in variables.items()]
    enter = [
        "nsenter",
        f"--target={os.getpid()}",
        "--user",
        "--net",
        "--ipc",
        "--preserve-credentials",
        "env",
        *settings,
    ]
    BESIDE.parent.mkdir(exist_ok=True)
    BESIDE.write_text(f'#!/bin/sh\nexec {shlex.join(enter)} "$@"\n')
    BESIDE.chmod(0o755)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--slow", action="store_true", help=f"run only the tests that need {', '.join(SLOW)}")
    parser.add_argument(
        "--start",
        nargs="*",
        choices=programs.SERVERS,
        help="run no tests: keep these servers up, for commands given to build/beside",
    )
    parser.add_argument("--kafka-connect", action="store_true", help="install Kafka Connect too")
    parser.add_argument(
        "--no-servers", action="store_true", help="install only the other engines, PostgreSQL and Kafka"
    )
    parser.add_argument("--script", help="run this Python file instead of pytest")
    parser.add_argument("--ray", action="store_true", help="use a Python with Ray and the built package, and only S3")
    options, passed_on = parser.parse_known_args()
    wanted = SLOW if options.slow else options.start or []
    servers = [name for name in programs.SERVERS if not options.no_servers and (name not in SLOW or name in wanted)]
    servers = servers or ["postgres"]  # the source of the tests of streams
    variables = TEST_IDENTITY | (install_ray() if options.ray else install(servers))
    if options.kafka_connect:
        variables["KAFKA_CONNECT_JARS"] = str(programs.class_path("kafka_connect"))
    python = str((programs.ray() if options.ray else programs.peers()) / "bin/python")

    enter_namespace()
    variables["SERVER_NAMESPACE"] = os.readlink("/proc/self/ns/net")
    if options.start is not None:
        write_beside(variables)
        arguments = ["-m", "real_servers.launch", *options.start]
    elif options.script:
        variables["PYTHONPATH"] += f"{os.pathsep}{ROOT}"  # for the parts that benchmarks share
        arguments = [options.script, *passed_on]
    else:
        arguments = ["-m", "pytest", "-m", "slow" if options.slow else "not slow", *passed_on]
    for name in list(os.environ):
        if name.startswith(FOREIGN_PREFIXES) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(variables)
    os.execv(python, [python, *arguments])


if __name__ == "__main__":
    main()
