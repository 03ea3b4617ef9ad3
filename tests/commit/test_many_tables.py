"""A transaction over several tables and views lands whole or not at all, and nobody reads half of it."""

import re

import pytest

from lake.branching import (
    APPEND_TO_BOTH,
    AT_FIRST,
    BALANCES,
    SUM,
    TRANSFER,
    TWO_TABLES,
    changing_nothing,
    ids_of,
    names,
    on_hadoop,
)
from support.tables import appends, create, files_in, held, in_catalog, offered_undo, pairs, results, start

EVERYTHING = """BEGIN;
    INSERT INTO db.t VALUES (3, 0);
    CREATE OR REPLACE TABLE db.u AS SELECT id + 20 AS id, 'new' AS note FROM db.t;
    CREATE TABLE db.made AS SELECT id FROM db.u WHERE id > 21;
    ALTER TABLE db.old RENAME TO db.renamed;
    DROP TABLE db.doomed;
    CREATE VIEW db.fresh AS SELECT max(id) AS id FROM db.made;
    CREATE OR REPLACE VIEW db.v AS SELECT id + 1 AS id FROM db.renamed;
    DROP VIEW db.stale;"""
BEFORE = {"doomed": [6], "old": [5], "stale": [8], "t": [1, 2], "u": [11, 12], "v": [7]}
AFTER = {"fresh": [23], "made": [22, 23], "renamed": [5], "t": [1, 2, 3], "u": [21, 22, 23], "v": [6]}


@pytest.fixture
def tables(bergy):
    bergy.sql(TWO_TABLES)


@pytest.fixture
def lake(bergy):
    bergy.sql(f"""{TWO_TABLES} CREATE TABLE db.old AS SELECT 5 AS id; CREATE TABLE db.doomed AS SELECT 6 AS id;
        CREATE VIEW db.v AS SELECT 7 AS id; CREATE VIEW db.stale AS SELECT 8 AS id""")


def contents(bergy):
    return dict(zip(names(bergy), ids_of(bergy, *(f"db.{name}" for name in names(bergy))), strict=True))


def test_every_kind_of_change_shows_at_the_commit_as_one_operation(bergy, lake):
    operations = len(bergy.rows("history"))
    with held(bergy, EVERYTHING + "COMMIT") as writer:
        assert contents(bergy) == BEFORE
    assert contents(bergy) == AFTER
    newest, *earlier = bergy.rows("history")
    assert (newest["operation_id"], len(earlier)) == (offered_undo(writer.stderr), operations)
    bergy.run("undo")
    assert contents(bergy) == BEFORE


def test_a_transaction_reads_its_own_names_and_rows(bergy, lake):
    reads = "".join(f"SELECT id FROM db.{name} ORDER BY id;" for name in AFTER)
    *rows, listed = results(bergy, f"{EVERYTHING} {reads} SHOW TABLES IN db; ROLLBACK")
    assert [[key for (key,) in result] for result in rows] == list(AFTER.values())
    assert {cell for row in listed for cell in row} & {"made", "renamed", "old", "doomed"} == {"made", "renamed"}


def test_without_a_commit_nothing_is_left(bergy, lake):
    with changing_nothing(bergy):
        bergy.sql(EVERYTHING + "ROLLBACK")
        assert "db.doomed" in bergy.fails(EVERYTHING + "FROM db.doomed; COMMIT").stderr


def test_two_tables_swap_their_names(bergy, tables):
    renames = [("t", "spare"), ("u", "t"), ("spare", "u")]
    bergy.sql(f"BEGIN; {''.join(f'ALTER TABLE db.{a} RENAME TO db.{b};' for a, b in renames)} {appends([13])} COMMIT")
    assert contents(bergy) == {"t": [11, 12, 13], "u": [1, 2]}


def test_a_name_that_was_freed_is_taken_again(bergy, tables):
    bergy.sql("""BEGIN; CREATE TABLE db.next AS SELECT id * 2 AS id FROM db.t; DROP TABLE db.t;
        ALTER TABLE db.next RENAME TO db.t; DROP TABLE db.u; CREATE TABLE db.u AS SELECT 9 AS id; COMMIT""")
    assert contents(bergy) == {"t": [2, 4], "u": [9]}
    bergy.run("undo")
    assert ids_of(bergy) == AT_FIRST


def test_a_table_that_is_created_and_dropped_inside_leaves_no_trace(bergy, tables):
    bergy.sql(
        "BEGIN; CREATE TABLE db.work AS FROM db.u; INSERT INTO db.t FROM db.work; DROP TABLE db.work; COMMIT",
    )
    assert contents(bergy) == {"t": [1, 2, 11, 12], "u": [11, 12]}
    assert files_in(bergy.warehouse / "db/work") == {}


def test_a_conflict_on_one_table_undoes_the_other(bergy, tables):
    with held(bergy, TRANSFER, status=3) as loser:
        bergy.sql("UPDATE db.u SET v = 9 WHERE id = 11")
    assert "db.u" in loser.stderr
    assert results(bergy, BALANCES) == [[(1, 0), (2, 0), (11, 9), (12, 0)]]


def test_rivals_that_touch_other_rows_are_kept(bergy, tables):
    with held(bergy, TRANSFER):
        bergy.sql(APPEND_TO_BOTH)
    assert results(bergy, BALANCES) == [[(1, -5), (2, 0), (3, 0), (11, 5), (12, 0), (13, 0)]]


@pytest.mark.parametrize(
    "job",
    [
        "BEGIN; DELETE FROM db.{0} WHERE EXISTS (FROM db.{1}); COMMIT",
        "BEGIN; DELETE FROM db.{0}; SELECT max(id) FROM db.{1}; COMMIT",
    ],
)
def test_two_transactions_that_each_read_what_the_other_writes_do_not_both_commit(bergy, tables, job):
    with held(bergy, job.format("t", "u"), status=3):
        bergy.sql(job.format("u", "t"))
    assert ids_of(bergy) == [[1, 2], []]


@pytest.mark.parametrize(("rival", "status", "rows"), [(13, 0, [1, 2, 3]), (99, 3, [1, 2])])
def test_a_table_that_was_only_read_conflicts_on_the_rows_that_were_asked_for(bergy, tables, rival, status, rows):
    with held(bergy, f"BEGIN; FROM db.u WHERE id = 99; {appends([3])} COMMIT", status=status):
        bergy.sql(appends([rival], name="db.u"))
    assert ids_of(bergy) == [rows, [11, 12, rival]]


@pytest.mark.parametrize(
    ("own", "rival"),
    [
        ("CREATE TABLE db.new AS SELECT 1 AS id", "ALTER TABLE db.u RENAME TO db.new"),
        ("INSERT INTO db.u VALUES (13, 0)", "DROP TABLE db.u"),
        ("CREATE TABLE db.copy AS FROM db.u; DROP TABLE db.u", "INSERT INTO db.u VALUES (13, 0)"),
    ],
)
def test_a_rival_that_takes_a_name_or_a_table_first_stops_the_whole_commit(bergy, tables, own, rival):
    with held(bergy, f"BEGIN; {appends([3])} {own}; COMMIT", status=None) as loser:
        bergy.sql(rival)
        rivals_own = in_catalog(bergy, "SELECT * FROM iceberg_tables")
    assert loser.status in (1, 3)
    assert in_catalog(bergy, "SELECT * FROM iceberg_tables") == rivals_own


def test_what_could_not_be_rolled_back_is_refused(bergy, tables):
    for statement in "CREATE NAMESPACE more", "DROP NAMESPACE db CASCADE", "DROP TABLE db.u PURGE":
        with changing_nothing(bergy):
            assert "inside a transaction" in bergy.fails(f"BEGIN; {statement}; COMMIT").stderr


def test_a_query_never_sees_half_of_a_transfer(bergy, tables):
    writer = start(bergy, "sql", "-c", TRANSFER * 10)
    sums = results(bergy, f"{SUM};" * 60)
    writer.communicate(timeout=120)
    assert sums == [[(0,)]] * 60
    assert pairs(bergy) == [(1, -50), (2, 0)]


def test_a_hadoop_catalog_refuses_the_second_table_before_any_work(bergy):
    def folders():
        """A file that came and went has changed the time of its folder."""
        return {path: path.stat().st_mtime_ns for path in (bergy.warehouse / "db").glob("u*/*")}

    hadoop = on_hadoop(bergy)
    hadoop.sql(TWO_TABLES + "BEGIN; INSERT INTO db.t FROM db.u; COMMIT")
    before = files_in(bergy.warehouse), folders()
    for second in (
        "INSERT INTO db.u SELECT error('the query ran'), 0",
        "UPDATE db.u SET v = 1",
        "CREATE TABLE db.unborn AS FROM db.t",
        "CREATE OR REPLACE TABLE db.u AS SELECT error('the query ran')::BIGINT AS id",
    ):
        message = hadoop.fails(f"BEGIN; {appends([3])} {second}; COMMIT").stderr
        assert re.search(r"cannot change db\.u\w* as well as db\.t", message)
        assert (files_in(bergy.warehouse), folders()) == before


def test_a_transaction_changes_only_one_catalog(bergy):
    bergy.env |= {"BERGY_CATALOG__FAR__TYPE": "hadoop", "BERGY_CATALOG__FAR__WAREHOUSE": str(bergy.folder / "far")}
    bergy.env["BERGY_DEFAULT_CATALOG"] = "lake"
    bergy.sql(TWO_TABLES + "CREATE NAMESPACE far.db;" + create(name="far.db.t"))
    assert "catalog far" in bergy.fails(f"BEGIN; {APPEND_TO_BOTH} {appends([1], name='far.db.t')} COMMIT").stderr
    assert ids_of(bergy, "db.t", "db.u", "far.db.t") == [*AT_FIRST, []]
