"""Trino writes a table on PostgreSQL, bergy repairs and maintains it, and Trino reads it again."""

import pytest
import trino

from cli.tables import column, ids
from servers.lakes import Lake
from servers.launch import HOST, PORTS, postgres_uri

pytestmark = pytest.mark.slow


@pytest.fixture
def lake(servers, tmp_path):
    servers.start("trino")
    lake = Lake(servers, tmp_path, "postgres", "local")
    lake.overrides = {"uri": postgres_uri("trino")}
    lake.preamble = f"USE {lake.db}; "
    return lake


@pytest.fixture
def ask(lake):
    cursor = trino.dbapi.connect(host=HOST, port=PORTS["trino"], user="test", catalog="lake", schema=lake.db).cursor()
    cursor.execute(f"CREATE SCHEMA {lake.db}").fetchall()
    return lambda statement: cursor.execute(statement).fetchall()


def test_trinos_table_is_rolled_back_and_maintained(lake, ask):
    ask("CREATE TABLE t (id bigint, region varchar) WITH (partitioning = ARRAY['region'])")
    ask("INSERT INTO t VALUES (1, 'north'), (2, 'south'), (3, 'north')")
    ask("INSERT INTO t VALUES (4, 'north'), (5, 'south'), (6, 'south')")
    ask("DELETE FROM t WHERE id = 3")
    ask("ANALYZE t")
    [[good]] = ask("""SELECT snapshot_id FROM "t$refs" WHERE name = 'main'""")
    distinct = {row[0]: row[2] for row in ask("SHOW STATS FOR t")}
    ask("DELETE FROM t WHERE id % 2 = 0")

    history = 'SELECT snapshot_id, parent_id, operation FROM "t$snapshots" ORDER BY committed_at'
    assert [list(row.values()) for row in lake.sql(history)] == ask(history)
    assert ids(lake, "t") == [1, 5]

    lake.sql(f"CALL lake.system.rollback_to_snapshot('{lake.db}', 't', {good})")
    assert ask("SELECT id FROM t ORDER BY id") == [[1], [2], [4], [5], [6]]
    shown = {row["column_name"]: row["distinct_values_count"] for row in lake.sql("SHOW STATS FOR t")}
    assert shown == distinct == {"id": 5, "region": 2, None: None}

    lake.sql("""ALTER TABLE t EXECUTE optimize; ALTER TABLE t EXECUTE optimize_manifests;
        INSERT INTO t VALUES (7, 'west'); ANALYZE t;
        CALL system.expire_snapshots('t', older_than => now());
        CALL system.remove_orphan_files('t', older_than => now(), allow_recent => true)""")
    live = {path for [path] in ask('SELECT file_path FROM "t$files"')}
    assert len(live) == 3
    assert live == set(column(lake, "SELECT file_path FROM t.all_files"))
    assert {path for path in lake.files.under(lake.location()) if path.endswith(".parquet")} == live
    assert ask("SELECT id FROM t ORDER BY id") == [[1], [2], [4], [5], [6], [7]]
    assert {row[0]: row[2] for row in ask("SHOW STATS FOR t")} == {"id": 6, "region": 3, None: None}

    ask("UPDATE t SET id = 8 WHERE id = 7")
    assert ids(lake, "t") == [1, 2, 4, 5, 6, 8]


def test_trino_reads_a_table_that_bergy_made(lake, ask):
    lake.sql("""CREATE TABLE t WITH (partitioning = ARRAY['bucket(id, 2)']) AS SELECT range AS id FROM range(5);
        ALTER TABLE t SET TBLPROPERTIES ('write.delete.mode' = 'merge-on-read'); DELETE FROM t WHERE id = 1""")
    assert ask("SELECT id FROM t ORDER BY id") == [[0], [2], [3], [4]]
