"""Trino and bergy take turns on the same tables: in PostgreSQL's catalog, and through `bergy serve`."""

import pytest
import trino

from real_servers.lakes import Lake
from real_servers.launch import HOST, PORTS, postgres_uri
from server.running import Server
from support.tables import column, files_in, ids

pytestmark = pytest.mark.slow


@pytest.fixture
def lake(servers, tmp_path):
    servers.start("trino")
    lake = Lake(servers, tmp_path, "postgres", "local")
    lake.overrides = {"uri": postgres_uri("trino")}
    lake.preamble = f"USE {lake.db}; "
    return lake


def session(catalog, schema):
    cursor = trino.dbapi.connect(host=HOST, port=PORTS["trino"], user="test", catalog=catalog, schema=schema).cursor()
    cursor.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}").fetchall()
    return lambda statement: cursor.execute(statement).fetchall()


@pytest.fixture
def ask(lake):
    return session("lake", lake.db)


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


# Each is the same in both dialects. They fill many pages: plain, with a dictionary, and with one that overflows.
COLUMNS = {
    "few": "CAST(id % 7 AS INTEGER)",
    "sparse": "CASE WHEN id % 1000 < 3 THEN id END",
    "nothing": "CAST(NULL AS BIGINT)",
    "flag": "CASE WHEN id % 5 > 0 THEN id % 3 = 0 END",
    "single": "CAST(id % 1000 AS REAL)",
    "ratio": "CAST(id AS DOUBLE) / -4",
    "price": "CAST(id AS DECIMAL(9, 2))",
    "total": "CAST(-id AS DECIMAL(18, 2))",
    "huge": "CAST(id AS DECIMAL(30, 4))",
    "word": "CASE WHEN id % 11 > 0 THEN 'é' || CAST(id % 50 AS VARCHAR) END",
    "late": "'a text that soon stops repeating ' || CAST(CASE WHEN id < 150000 THEN 0 ELSE id END AS VARCHAR)",
}


def test_trino_reads_every_value_of_a_large_file(lake, ask):
    select = ", ".join(f"{formula} AS {name}" for name, formula in COLUMNS.items())
    lake.sql(f"CREATE TABLE t AS SELECT id, {select} FROM range(300000) r(id)")
    wrong = ", ".join(f"count_if({name} IS DISTINCT FROM ({formula}))" for name, formula in COLUMNS.items())
    assert ask(f"SELECT count(DISTINCT id), {wrong} FROM t") == [[300000] + [0] * len(COLUMNS)]
    for condition in ["id = 250001", "sparse = 250001", "price = 250001", "ratio = -62500.25E0"]:
        assert ask(f"SELECT id, word FROM t WHERE {condition}") == [[250001, "é1"]]


def test_trino_is_a_client_of_the_server(servers, bergy):
    servers.start("trino")
    with Server(bergy, "--port", 8282, token="shared-secret"):  # as in trino/catalog/served.properties
        ask = session("served", "shop")
        ask("CREATE TABLE t WITH (partitioning = ARRAY['bucket(id, 2)']) AS SELECT BIGINT '1' AS id")
        ask("INSERT INTO t VALUES 2, 3, 4")
        ask("DELETE FROM t WHERE id = 2")
        bergy.sql("INSERT INTO shop.t VALUES (5)")
        ask("ALTER TABLE t ADD COLUMN note varchar")
        ask("ALTER TABLE t EXECUTE optimize")
        ask("ALTER TABLE t RENAME TO u")
        assert ask("SELECT id FROM u ORDER BY id") == [[1], [3], [4], [5]]
        assert ids(bergy, "shop.u") == [1, 3, 4, 5]
        ask("DROP TABLE u")
        assert ask("SHOW TABLES") == []


def test_trino_works_on_a_served_branch_and_costs_main_no_file(servers, bergy):
    servers.start("trino")
    bergy.sql("""CREATE NAMESPACE shop; CREATE TABLE shop.t AS SELECT range AS id FROM range(1, 4);
        SET spark.wap.branch = 'fix'; INSERT INTO shop.t VALUES (4)""")
    bergy.sql("INSERT INTO shop.t VALUES (9)")
    before = files_in(bergy.warehouse / "shop/t").keys()
    stray = bergy.warehouse / "shop/t/data/stray.parquet"
    stray.touch()
    with Server(bergy, "--port", 8282, "--branch", "fix", token="shared-secret"):
        ask = session("served", "shop")
        ask("INSERT INTO t VALUES 5")
        ask("DELETE FROM t WHERE id = 2")
        ask("CREATE TABLE made AS SELECT sum(id) AS id FROM t")
        ask("ALTER TABLE t EXECUTE optimize")
        with pytest.raises(trino.exceptions.TrinoQueryError, match="GC is disabled"):
            ask("ALTER TABLE t EXECUTE expire_snapshots(retention_threshold => '0s')")
        ask("ALTER TABLE t EXECUTE remove_orphan_files(retention_threshold => '0s')")  # which ignores gc.enabled
        assert not stray.exists()
        for change in ("DROP TABLE t", "ALTER TABLE t ADD COLUMN note varchar"):
            with pytest.raises(trino.exceptions.TrinoQueryError):
                ask(change)
        assert ask("SELECT id FROM t ORDER BY id") == [[1], [3], [4], [5]]
    assert before - files_in(bergy.warehouse / "shop/t").keys() == set()
    assert (ids(bergy, "shop.t"), ids(bergy, "shop.made")) == ([1, 2, 3, 9], [])

    bergy.run("publish", "fix")
    with Server(bergy, "--port", 8282, token="shared-secret"):
        assert ask("SELECT id FROM t UNION ALL SELECT id FROM made ORDER BY id") == [[1], [3], [4], [5], [9], [13]]
