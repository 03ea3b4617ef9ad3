"""`bergy ingest postgres://`: the first copy, changes of rows, the slot, and what makes a stream stop."""

import json
import shutil
from contextlib import closing

import pytest

from interop.postgres_source import POSTGRES_PASSWORD, Database, Follower, connect, until, uri_of

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'one'), (2, 'two'), (3, NULL)"
OTHER = "CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)"
LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, {}) n)"


def test_copies_and_then_follows(follower, source, bergy):
    source(TABLE)
    said = follower.once()
    [slot] = source.slots()
    assert source.publications() == [slot]
    assert f"created the slot and the publication {slot}" in said
    source(
        "INSERT INTO t VALUES (4, 'four'); UPDATE t SET v = 'uno' WHERE id = 1; DELETE FROM t WHERE id = 2",
        "BEGIN; DELETE FROM t; ROLLBACK",
        "UPDATE t SET id = 2 WHERE id = 4; UPDATE t SET id = 4 WHERE id = 1; UPDATE t SET id = 1 WHERE id = 2",
        "SET synchronous_commit = off; INSERT INTO t VALUES (5, 'not yet on disk')",
    )
    assert "copying" not in follower.once()
    assert bergy.value("SELECT count(*) FROM db.t.files WHERE content = 2") == 0
    snapshots = follower.snapshots()
    follower.once()
    assert follower.snapshots() == snapshots


@pytest.mark.parametrize(
    "changes",
    [
        ["DELETE FROM t WHERE id = 1"],
        ["UPDATE t SET id = 9 WHERE id = 1"],
        ["UPDATE t SET v = 'uno' WHERE id = 1", "DELETE FROM t WHERE id = 1"],
        ["TRUNCATE t"],
    ],
)
def test_an_undo_does_not_bring_back_what_the_source_has_deleted(follower, source, bergy, changes):
    source(TABLE)
    follower.once()
    bergy.sql("SET label = 'slip'; DELETE FROM db.t WHERE id < 3")
    for change in changes:
        source(change)
        bergy.run(*follower.arguments("--once"))
    for more in ([], ["--on-conflict", "skip"]):
        assert "its stream has deleted rows since" in bergy.run("undo", "--label", "slip", *more, status=3).stderr
    assert "restore 2 rows" in bergy.run("undo", "--label", "slip", "--on-conflict", "overwrite", "--dry-run").stdout
    follower.once("--afresh")


def test_an_undo_beside_a_source_that_deletes_nothing_since(follower, source, bergy):
    source(TABLE)
    follower.once()
    source("DELETE FROM t WHERE id = 3")
    follower.once()
    bergy.sql("SET label = 'slip'; DELETE FROM db.t")
    source("INSERT INTO t VALUES (4, 'four')")
    bergy.run(*follower.arguments("--once"))
    bergy.run("undo", "--label", "slip")
    follower.assert_equal()


def test_truncate(follower, source):
    source(TABLE, OTHER)
    follower.tables = ["t", "u"]
    follower.once()
    source(
        "INSERT INTO t VALUES (4, 'gone'); TRUNCATE t, u; INSERT INTO t VALUES (1, 'new')", "UPDATE t SET v = 'newer'"
    )
    assert "copying" not in follower.once()


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL", "USING INDEX by_code"])
def test_large_values_that_an_update_does_not_repeat(follower, source, identity):
    source(
        "CREATE TABLE t (id int PRIMARY KEY, code text NOT NULL, tags text[], big text, n int)",
        f"CREATE UNIQUE INDEX by_code ON t (code) INCLUDE (n); ALTER TABLE t REPLICA IDENTITY {identity}",
        "ALTER TABLE t ALTER code SET STORAGE EXTERNAL",
        f"INSERT INTO t SELECT n, n || {LARGE.format(70)}, ARRAY[{LARGE.format(300)}], {LARGE.format(400)}, 0 "
        "FROM generate_series(1, 3) n",
    )
    follower.once()
    source(
        "UPDATE t SET n = 1",
        "UPDATE t SET id = 12, code = 'moved' WHERE id = 2",
        "UPDATE t SET n = 2 WHERE id = 12",
        "UPDATE t SET big = NULL WHERE id = 3",
        f"INSERT INTO t VALUES (4, 'new', NULL, {LARGE.format(500)}, 0); UPDATE t SET id = 14 WHERE id = 4",
    )
    assert "copying" not in follower.once()


@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (id) DEFERRABLE"])
def test_rows_that_are_known_only_by_their_values(follower, source, key):
    source(
        f"CREATE TABLE t (id int, v text, big text{key})",
        f"INSERT INTO t VALUES (1, 'a', {LARGE.format(400)}), (2, NULL, '')",
    )
    assert "ALTER TABLE public.t REPLICA IDENTITY FULL" in follower.stops()
    assert source.publications() == source.slots() == []
    source("UPDATE t SET v = v", "ALTER TABLE t REPLICA IDENTITY FULL")
    follower.once()
    source("UPDATE t SET id = 3 - id", "ALTER TABLE t ADD n int", "UPDATE t SET id = id + 1")
    if not key:
        source("INSERT INTO t SELECT t.* FROM t, generate_series(1, 2)")
        follower.once()
    source("DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t WHERE v IS NULL)")
    assert "copying" not in follower.once()


def test_names_stay_text(follower, source, bergy):
    source("""CREATE SCHEMA "a.b'c"; CREATE TABLE "a.b'c"."Order {s}" ("I""d" int PRIMARY KEY, "x.y\\" text)""")
    follower.tables = ['''"a.b'c"."Order {s}"''']
    for number in (1, 2):
        source(f"INSERT INTO {follower.tables[0]} VALUES ({number}, 'v')")
        bergy.run(*follower.arguments("--once"))
    assert bergy.sql('FROM db."Order {s}" ORDER BY 1') == source.rows(follower.tables[0])


def test_a_transaction_that_outgrows_memory(follower, source, bergy):
    source("CREATE TABLE t (id int PRIMARY KEY, v text)")
    follower.once()
    source(
        "INSERT INTO t SELECT n, repeat(md5(n::text), 30) FROM generate_series(1, 80000) n;"
        "DELETE FROM t WHERE id % 7 = 0"
    )
    bergy.run("--memory-limit", "64MB", *follower.arguments("--once", "--commit-every", "1ms"))
    query = (
        "SELECT count(*) AS a, sum(id)::BIGINT AS b, count(*) FILTER (WHERE v = repeat(md5(id::text), 30)) AS c FROM {}"
    )
    assert [tuple(row.values()) for row in bergy.sql(query.format("db.t"))] == source(query.format("t"))
    assert bergy.value("SELECT count(*) FROM db.t.snapshots WHERE summary['added-records'] IS NOT NULL") == 1


def test_a_table_is_added_and_given_up(follower, source, bergy):
    source(TABLE, OTHER)
    follower.tables = ["u"]
    follower.once()
    source("INSERT INTO u VALUES (2); INSERT INTO t VALUES (4, 'four')")
    follower.tables = ["t", "u"]
    said = follower.once()
    assert "copying public.t" in said
    assert "copying public.u" not in said
    source("INSERT INTO u VALUES (3); DELETE FROM t WHERE id = 1")
    follower.tables = ["t"]
    [slot] = source.slots()
    statement = f"ALTER PUBLICATION {slot} DROP TABLE public.u"
    assert statement in follower.stops()
    source(statement)
    follower.once()
    bergy.run(*follower.arguments("--release"))
    assert source.publications() == source.slots() == []


GAPS = {
    "SELECT pg_drop_replication_slot('{0}')": "has been dropped",
    "SELECT pg_replication_slot_advance('{0}', pg_current_wal_flush_lsn())": "has only the changes after",
    "DROP PUBLICATION {0}": "no longer has all the changes of public.t",
    "ALTER PUBLICATION {0} SET (publish = 'insert')": "no longer has all the changes of public.t",
    "ALTER PUBLICATION {0} SET TABLE t WHERE (id > 2)": "no longer has all the changes of public.t",
    "DROP TABLE t; CREATE TABLE t (id text PRIMARY KEY)": "is not the table that it came from",
}


@pytest.mark.parametrize("gap", GAPS)
def test_a_gap_stops_the_stream(follower, source, gap):
    source(TABLE)
    follower.once()
    until(lambda: source("SELECT bool_or(active) FROM pg_replication_slots") == [(False,)])
    source("INSERT INTO t VALUES (4, 'four')", gap.format(*source.slots()))
    said = follower.stops()
    assert GAPS[gap] in said
    assert "--afresh" in said
    follower.once("--afresh")
    source("INSERT INTO t VALUES (5)")
    follower.once()
    assert len(source.slots()) == 1


def test_a_rollback_or_another_database_is_a_gap(follower, source, bergy):
    source(TABLE)
    follower.once()
    first = bergy.value("SELECT snapshot_id FROM db.t.snapshots")
    source("DELETE FROM t WHERE id = 1")
    follower.once()
    with Database() as other:
        other(TABLE)
        assert f"came from another database, which was called {source.name}" in Follower(bergy, other).stops()
    bergy.sql(f"CALL system.rollback_to_snapshot('db.t', {first})")
    assert "has been rolled back" in follower.stops()
    follower.once("--afresh")


def test_a_server_that_was_restored_with_its_slot_is_a_gap(follower, source, postgres_server):
    more_wal = "SELECT pg_logical_emit_message(true, 'test', repeat('x', 1000000))"

    def restore(data):
        shutil.rmtree(data)
        data.with_name("backup").rename(data)

    source(TABLE, OTHER)
    follower.tables = ["t", "u"]
    for lost, instead in (("DELETE FROM t WHERE id = 1", "SELECT"), ("DELETE FROM u", "DELETE FROM t WHERE id = 2")):
        follower.once("--afresh")
        postgres_server.restart(lambda data: shutil.copytree(data, data.with_name("backup")))
        source(more_wal, lost)
        follower.once()
        postgres_server.restart(restore)
        assert "must have been restored" in follower.stops()
        source(instead, more_wal, more_wal)
        said = follower.stops()
        assert "cannot go on filling db.t" in said
        assert "must have been restored" in said
    follower.once("--afresh")


def test_a_slot_that_is_behind_the_tables_is_no_gap(follower, source):
    """As after a kill before the slot was told of a commit, or a crash of the server."""
    source(TABLE, OTHER)
    follower.tables = ["t", "u"]
    follower.once()
    [slot] = source.slots()

    def move_slot(old, new):
        until(lambda: source("SELECT bool_or(active) FROM pg_replication_slots") == [(False,)])
        source(f"SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '{new}'")
        source(f"SELECT pg_copy_logical_replication_slot('{old}', '{new}')")

    move_slot(slot, "early")
    for change in (
        "DELETE FROM t WHERE id = 1",
        "TRUNCATE u",
        "DELETE FROM t WHERE id = 2; ALTER TABLE t ADD n serial",
    ):
        source(change)
        follower.once()
        move_slot("early", slot)
        source("INSERT INTO u SELECT coalesce(max(id), 0) + 1 FROM u")
        assert "copying" not in follower.once()


def test_an_idle_table_holds_no_wal_and_much_wal_is_told(follower, source):
    source(TABLE, "CREATE TABLE noise (n int)")
    follower.once()
    try:
        source("ALTER SYSTEM SET max_wal_size = '32MB'", "SELECT pg_reload_conf()")
        source(*["INSERT INTO noise VALUES (1); SELECT pg_switch_wal()"] * 4)
        [[end]] = source("SELECT pg_current_wal_flush_lsn()")
        said = follower.once()
    finally:
        source("ALTER SYSTEM RESET max_wal_size", "SELECT pg_reload_conf()")
    assert "of WAL" in said
    assert "--release" in said
    assert source(f"SELECT confirmed_flush_lsn >= '{end}' FROM pg_replication_slots") == [(True,)]
    source("DELETE FROM t")
    follower.once()


def test_a_slot_that_has_lost_wal_is_a_gap(follower, source):
    source(TABLE)
    follower.once()
    try:
        source("ALTER SYSTEM SET max_slot_wal_keep_size = 0", "SELECT pg_reload_conf()")
        source(*["UPDATE t SET id = id + 10; SELECT pg_switch_wal()", "CHECKPOINT"] * 2)
    finally:
        source("ALTER SYSTEM RESET max_slot_wal_keep_size", "SELECT pg_reload_conf()")
    assert "see max_slot_wal_keep_size" in follower.stops()
    follower.once("--afresh")


def test_nothing_is_confirmed_before_it_is_committed(follower, source):
    source(TABLE)
    follower.once()
    with follower.start(commit_every="1h") as process:
        [[before]] = source("SELECT pg_current_wal_insert_lsn()")
        [[after]] = source("DELETE FROM t WHERE id = 1", "SELECT pg_current_wal_flush_lsn()")
        try:
            until(lambda: source(f"SELECT 1 FROM pg_stat_replication WHERE write_lsn >= '{after}'"))
        finally:
            process.kill()
    assert source(f"SELECT confirmed_flush_lsn <= '{before}' FROM pg_replication_slots") == [(True,)]
    follower.once()


def test_a_second_process_waits_and_takes_over(follower, source):
    source(TABLE)
    with follower.start() as first:
        try:
            follower.await_rows("t")
            with follower.running():
                until(lambda: "another process is using the slot" in follower.log())
                source("INSERT INTO t VALUES (4, 'four')")
                follower.await_rows("t")
                first.kill()
                source("INSERT INTO t VALUES (5, 'five')")
                follower.await_rows("t")
        finally:
            first.kill()
    assert follower.log().count("copying") == 1


def test_a_restart_of_the_server_is_waited_for(follower, source, postgres_server):
    source(TABLE)
    follower.once()
    with follower.running(commit_every="1h"):
        until(lambda: source("SELECT 1 FROM pg_stat_replication WHERE state = 'streaming'"))
        source("DELETE FROM t WHERE id = 1")
        postgres_server.restart()
        [[end]] = source("DELETE FROM t WHERE id = 2", "SELECT pg_current_wal_flush_lsn()")
        until(lambda: source(f"SELECT 1 FROM pg_stat_replication WHERE write_lsn >= '{end}'"))
    follower.assert_equal()


def test_a_kill_during_the_first_copy_shows_all_tables_or_none(follower, source, bergy):
    source(TABLE, "CREATE TABLE u AS SELECT generate_series(1, 400000) AS id; ALTER TABLE u REPLICA IDENTITY FULL")
    follower.tables = ["t", "u"]
    counts = "SELECT (SELECT count(*) FROM db.t) || ' and ' || (SELECT count(*) FROM db.u)"
    with follower.start() as process:
        try:
            until(lambda: "copying public.u" in follower.log())
        finally:
            process.kill()
    assert bergy.value(counts) in ("0 and 0", "3 and 400000")
    source("DELETE FROM t WHERE id = 1")
    bergy.run(*follower.arguments("--once"))
    assert bergy.value(counts) == "2 and 400000"
    assert len(source.slots()) == 1


def test_a_kill_while_the_slot_is_made_leaves_one(follower, source, bergy):
    source(TABLE, OTHER)
    follower.tables = ["t", "u"]
    with closing(connect(source.name)) as open_transaction:
        open_transaction.cursor().execute("BEGIN; INSERT INTO u VALUES (2)")
        with follower.start() as process:
            try:
                until(source.slots)
            finally:
                process.kill()
        open_transaction.cursor().execute("COMMIT")
    assert bergy.sql("FROM db.t") == bergy.sql("FROM db.u") == []
    follower.once()
    assert len(source.slots()) == 1


def test_sigterm_before_the_first_copy_leaves_nothing(follower, source):
    source(TABLE, OTHER)
    with closing(connect(source.name)) as open_transaction:
        open_transaction.cursor().execute("BEGIN; INSERT INTO u VALUES (2)")
        with follower.running():
            until(source.slots)
        assert source.slots() == source.publications() == []


def test_two_lakes_and_a_clone_do_not_share_a_slot(follower, source, bergy):
    source(TABLE)
    follower.once()
    bergy.sql("CREATE NAMESPACE dev CLONE db")
    into_clone = ["ingest", source.uri, "--tables", "t", "--into", "dev", "--once"]
    assert "--afresh" in bergy.run(*into_clone, status=None).stderr
    bergy.run(*into_clone, "--afresh")
    assert len(source.slots()) == 2
    source("DELETE FROM t WHERE id = 1")
    bergy.run(*into_clone)
    follower.once()


def test_a_dry_run_and_a_refusal_create_nothing(follower, source, bergy):
    source(TABLE, "CREATE VIEW v AS SELECT 1", "CREATE UNLOGGED TABLE fast (id int PRIMARY KEY)")
    source("CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child () INHERITS (parent)")
    assert "would copy public.t into db.t" in bergy.run(*follower.arguments("--dry-run")).stderr
    for table, cause in {
        "v": "is no table",
        "fast": "unlogged",
        "parent": "inherit",
        "absent": "has no table public.absent",
        "other.t": "would become db.t",
        "a.b.c": "no name of a table",
    }.items():
        follower.tables = ["t", table]
        assert cause in follower.stops()
    assert source.publications() == source.slots() == bergy.sql("SHOW TABLES IN db") == []
    bergy.sql("CREATE TABLE db.t AS SELECT 7 AS id")
    follower.tables = ["t"]
    assert "has rows that did not come from this stream" in follower.stops()
    assert source.publications() == source.slots() == []


def test_a_user_is_told_which_right_is_missing(follower, source):
    user = f"reader_{source.name}"
    source(TABLE, f"CREATE ROLE {user} LOGIN PASSWORD '{POSTGRES_PASSWORD}'")
    source.uri = uri_of(source.name, user)
    for cause, remedy in {
        "may not read it": f"ALTER TABLE t ENABLE ROW LEVEL SECURITY; GRANT SELECT ON t TO {user}",
        "row security": f"ALTER ROLE {user} BYPASSRLS",
        "ALTER ROLE name REPLICATION": f"ALTER ROLE {user} REPLICATION",
        "must own them": f"ALTER TABLE t OWNER TO {user}; GRANT CREATE ON DATABASE {source.name} TO {user}",
    }.items():
        assert cause in follower.stops()
        assert source.slots() == []
        source(remedy)
    follower.once()
    source("DELETE FROM t WHERE id = 1")
    follower.once()


def test_the_password_is_kept_nowhere(follower, source, bergy):
    source(TABLE)
    said = follower.once("--metrics-file", "metrics")
    said += bergy.run(
        "sql", "-c", f"CALL system.ingest('{source.uri}', 'db', tables => array('t'), afresh => true)"
    ).stderr
    said += json.dumps(bergy.rows("history"))
    source.uri = source.uri.replace("@", " and more@")
    said += follower.stops()
    assert "password authentication failed" in said
    assert POSTGRES_PASSWORD not in said
    files = [path for path in bergy.folder.rglob("*") if path.is_file()]
    assert [path for path in files if POSTGRES_PASSWORD.encode() in path.read_bytes()] == []
