"""A branch of several tables is published in one commit, or table by table where the catalog has no such commit."""

import re
import shlex

import pytest

from real_servers.lakes import ATOMIC, KINDS, commit_of, kinds
from real_servers.proxy import AFTER, BEFORE, PASS, RESET
from support.tables import results

CHECK_FAILED = 4
BEFORE_PUBLISHING = {"quiet": [1, 2], "busy": [1, 2, 9]}
PUBLISHED = {"quiet": [1, 2, 3], "busy": [2, 4, 9]}


@pytest.fixture
def branch(lake):
    """It has changed the tables quiet and busy. Main has since moved in the second."""
    name = f"fix_{lake.db}"  # other tests share the catalog
    lake.sql(f"""CREATE TABLE quiet AS SELECT range AS id FROM range(1, 3); CREATE TABLE busy AS FROM quiet;
        SET spark.wap.branch = '{name}';
        INSERT INTO quiet VALUES (3); DELETE FROM busy WHERE id = 1; INSERT INTO busy VALUES (4);
        RESET spark.wap.branch; INSERT INTO busy VALUES (9)""")
    return name


def state(lake, tables=("quiet", "busy")):
    found = results(lake, "".join(f"SELECT id FROM {table} ORDER BY id;" for table in tables))
    return {table: [n for (n,) in rows] for table, rows in zip(tables, found, strict=True)}


@ATOMIC
def test_fast_forward_and_merge_by_rows_land_in_one_commit(lake, branch):
    lake.sql(f"SET spark.wap.branch = '{branch}'; CREATE TABLE made AS SELECT max(id) AS id FROM busy")
    unpublished = BEFORE_PUBLISHING | {"made": []}
    client, proxy = lake.behind_proxy()
    missing = f"SELECT id FROM {lake.db}.quiet EXCEPT SELECT id FROM {lake.db}.busy"
    client.run("publish", branch, "--check", missing, status=CHECK_FAILED)
    assert state(lake, unpublished) == unpublished

    done = client.rows("publish", branch, "--check", f"SELECT max(id) = 9 FROM {lake.db}.busy")
    methods = {row["table"].removeprefix(f"{lake.db}."): row["method"] for row in done}
    assert methods == {"busy": "rows", "made": "fast-forward", "quiet": "fast-forward"}
    assert sum(bool(re.search(commit_of(lake), sent.raw, re.S)) for sent in proxy.requests) == 1
    assert state(lake, unpublished) == PUBLISHED | {"made": [4]}
    assert lake.rows("branches", lake.db) == []


@kinds("postgres", "nessie")
def test_publishing_is_undone_by_the_command_that_it_printed(lake, branch):
    said = lake.run("publish", branch).stderr
    assert state(lake) == PUBLISHED
    lake.sql("INSERT INTO quiet VALUES (7)")
    [offer] = re.findall(r"to undo, run  bergy .* (undo .*)", said)
    lake.run(*shlex.split(offer))
    assert state(lake) == BEFORE_PUBLISHING | {"quiet": [1, 2, 7]}


@kinds("sqlite")
def test_publishing_through_the_server_is_one_operation_on_its_side(lake, branch):
    lake.served().run("publish", branch)
    assert state(lake) == PUBLISHED
    lake.run("undo", lake.rows("history")[0]["operation_id"])
    assert state(lake) == BEFORE_PUBLISHING


@kinds("rest")
def test_publishing_on_rest_is_undone_table_by_table(lake, branch):
    """The server names the metadata files, so nothing tells that they belong together."""
    lake.run("publish", branch)
    assert state(lake) == PUBLISHED
    for table in (f"{lake.db}.{name}" for name in PUBLISHED):
        lake.run("undo", lake.rows("history", table)[0]["operation_id"], table)
    assert state(lake) == BEFORE_PUBLISHING


@ATOMIC
def test_checks_run_again_after_a_rival_and_a_lost_reply_is_found_out(lake, branch):
    client, proxy = lake.behind_proxy()
    rival = "INSERT INTO quiet VALUES (-1)"
    proxy.inject(KINDS[lake.kind].commit, BEFORE, PASS, meanwhile=lambda: lake.sql(rival))
    client.run("publish", branch, "--check", f"FROM {lake.db}.quiet WHERE id < 0", status=CHECK_FAILED)
    assert state(lake) == BEFORE_PUBLISHING | {"quiet": [-1, 1, 2]}

    fault = proxy.inject(commit_of(lake), AFTER, RESET)
    client.run("publish", branch)
    assert (fault.struck, state(lake)) == (1, PUBLISHED | {"quiet": [-1, 1, 2, 3]})


@kinds("hive", "glue", "hadoop", but=["hive4", "hive2-lock-free", "hadoop-hdfs"])
def test_other_catalogs_refuse_several_tables_and_publish_each_by_itself(lake, branch):
    before = lake.files.under(lake.warehouse)
    said = lake.run("publish", branch, status=1).stderr
    assert re.search(rf"as with  bergy .*publish {branch} {lake.db}\.busy", said), said
    assert (state(lake), lake.files.under(lake.warehouse)) == (BEFORE_PUBLISHING, before)
    for table in PUBLISHED:
        lake.run("publish", branch, f"{lake.db}.{table}")
    assert state(lake) == PUBLISHED
