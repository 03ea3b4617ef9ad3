"""`bergy serve` under Iceberg's compatibility kit, and in front of every kind of catalog."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from real_servers.lakes import KINDS, family, kinds
from real_servers.launch import QUICK_JVM
from real_servers.proxy import AFTER, BEFORE, RESET
from server.running import SCHEMA, Server, append, set_properties, view_version

PASSED_BY_THE_REFERENCE = 144


@pytest.fixture
def tidy_tmp():
    """The kit puts a table in /tmp/newdb, and leaves it there."""
    folder = Path("/tmp/newdb")
    ours = not folder.exists()
    yield
    if ours:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.mark.usefixtures("tidy_tmp")
def test_the_compatibility_kit(bergy):
    [jars] = json.loads(os.environ["SERVER_PROGRAMS"])["rest"]
    # The kit's tests ask for locations under /tmp, and for some under Java's temporary folder.
    with Server(bergy, "--allow-root", "/tmp", "--allow-root", bergy.folder) as server:
        kit = subprocess.run(
            [
                *("java", *QUICK_JVM, "-cp", f"{jars}/*", f"-Djava.io.tmpdir={bergy.folder}", f"-Duri={server.url}"),
                *("-Drck.local=false", "-Drck.requires-namespace-create=true"),
                *(
                    "org.junit.platform.console.ConsoleLauncher",
                    "execute",
                    "--disable-ansi-colors",
                    "--details=summary",
                ),
                *("-c", "org.apache.iceberg.rest.RESTCompatibilityKitSuite"),
            ],
            capture_output=True,
            encoding="utf-8",
            timeout=900,
        )
    counts = {outcome: int(count) for count, outcome in re.findall(r"(\d+) tests (\w+)", kit.stdout)}
    print(counts)
    report = re.sub(r"(?m)^\s+(at |org\.|java\.|\[\.\.\.\]).*\n", "", kit.stdout)  # without stack traces
    assert (kit.returncode, counts.get("failed")) == (0, 0), report or kit.stderr[-4000:]
    assert counts["successful"] >= PASSED_BY_THE_REFERENCE


def serving(lake):
    """A REST catalog keeps its warehouse to itself."""
    return Server(lake, *(["--allow-root", "s3://lake/rest"] if lake.kind == "rest" else []))


def each(*families, but=()):
    return kinds(*families, but=[*but, "hive2-lock-free", "hive4-lock-free"])


@each()
def test_tables(lake):
    tables = f"/v1/namespaces/{lake.db}/tables"
    with serving(lake) as server:
        server.ok("POST", tables, {"name": "t", "schema": SCHEMA})
        lake.sql("INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)")
        first, second = (s["snapshot-id"] for s in server.ok("GET", f"{tables}/t")["metadata"]["snapshots"])
        rollback = {
            "requirements": [{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": second}],
            "updates": [{"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": first}],
        }
        server.ok("POST", f"{tables}/t", rollback)
        assert server.call("POST", f"{tables}/t", rollback).error == (409, "CommitFailedException")
        assert lake.value("FROM t") == 1
        outside = {"name": "u", "schema": SCHEMA, "location": "s3://another-bucket/u"}
        assert server.call("POST", tables, outside).error[0] == 403

        location = lake.location()
        purge = server.call("DELETE", f"{tables}/t?purgeRequested=true")
        if lake.kind == "nessie":  # whose other branches may need the files
            assert purge.error[0] == 406
        else:
            assert (purge.status, lake.files.under(location)) == (204, set())
            assert server.ok("GET", tables)["identifiers"] == []


@each()
def test_properties_of_a_namespace(lake):
    path = f"/v1/namespaces/{lake.db}"
    with serving(lake) as server:
        before = server.ok("GET", path)["properties"]
        reply = server.call("POST", f"{path}/properties", {"updates": {"a": "1", "b": "2"}})
        if family(lake.kind) == "hadoop":
            assert reply.error[0] == 406
            return
        server.ok("POST", f"{path}/properties", {"updates": {"b": "3"}, "removals": ["a"]})
        assert server.ok("GET", path)["properties"] == before | {"b": "3"}


@each()
def test_views(lake):
    path = f"/v1/namespaces/{lake.db}"
    version = view_version("SELECT 2 AS id") | {"default-namespace": [lake.db]}
    with serving(lake) as server:
        view = {"name": "v", "schema": SCHEMA, "view-version": view_version("SELECT 1 AS id"), "properties": {"a": "1"}}
        created = server.call("POST", f"{path}/views", view)
        if family(lake.kind) in ("hadoop", "glue"):
            assert created.error[0] == 406
            return
        updates = [
            {"action": "add-view-version", "view-version": version},
            {"action": "set-current-view-version", "view-version-id": -1},
            {"action": "remove-properties", "removals": ["a"]},
        ]
        assert "a" not in server.ok("POST", f"{path}/views/v", {"updates": updates})["metadata"].get("properties", {})
        assert lake.value("FROM v") == 2
        server.ok(
            "POST", f"{path}/register-view", {"name": "w", "metadata-location": created.json["metadata-location"]}
        )
        assert lake.value("FROM w") == 1


def transaction(lake, **commits):
    changes = [{"identifier": {"namespace": [lake.db], "name": name}} | commit for name, commit in commits.items()]
    return "POST", "/v1/transactions/commit", {"table-changes": changes}


def marked(server, lake):
    loaded = {name: server.ok("GET", f"/v1/namespaces/{lake.db}/tables/{name}")["metadata"] for name in "ab"}
    return [name for name, metadata in loaded.items() if "mark" in metadata["properties"]]


MARK = {"updates": [set_properties({"mark": "1"})]}


@each()
def test_transactions_are_atomic_or_refused(lake):
    lake.sql("CREATE TABLE a (id INT); CREATE TABLE b AS SELECT 1 AS id")
    with serving(lake) as server:
        stale = append(server.ok("GET", f"/v1/namespaces/{lake.db}/tables/a")["metadata"], 1)
        assert server.call(*transaction(lake, a=MARK, b=stale)).error[0] == 409
        assert marked(server, lake) == []
        status = server.call(*transaction(lake, a=MARK, b=MARK)).status
        atomic = lake.kind in ("sqlite", "postgres", "nessie", "rest")
        assert (status, marked(server, lake)) == ((204, ["a", "b"]) if atomic else (406, []))


@kinds("postgres")
def test_a_transaction_that_loses_its_connection_is_whole_or_absent(lake):
    lake.sql("CREATE TABLE a (id INT); CREATE TABLE b (id INT)")
    proxy = lake.interpose("postgres")
    with serving(lake) as server:
        proxy.inject(rb"UPDATE iceberg_tables", AFTER, RESET, skip=1)
        assert server.call(*transaction(lake, a=MARK, b=MARK)).error == (503, "ServiceUnavailableException")
        assert marked(server, lake) == []
        proxy.inject(rb"COMMIT", BEFORE, RESET)
        assert server.call(*transaction(lake, a=MARK, b=MARK)).error == (500, "CommitStateUnknownException")
        assert marked(server, lake) == []
        lost = proxy.inject(rb"COMMIT", AFTER, RESET)  # the server looks, and finds that it has landed
        assert (server.call(*transaction(lake, a=MARK, b=MARK)).status, lost.struck) == (204, 1)
        assert marked(server, lake) == ["a", "b"]


@kinds("rest")
def test_a_commit_that_collides_with_its_own_first_copy_has_landed(lake):
    lake.sql("CREATE TABLE t (id INT)")
    path = f"/v1/namespaces/{lake.db}/tables/t"
    proxy = lake.interpose("rest")
    with serving(lake) as server:
        commit = append(server.ok("GET", path)["metadata"], 77)
        fault = proxy.inject(KINDS["rest"].commit, AFTER, 429)
        assert server.ok("POST", path, commit)["metadata"]["current-snapshot-id"] == 77
        assert fault.struck
