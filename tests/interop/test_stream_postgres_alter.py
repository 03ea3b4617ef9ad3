"""A stream from PostgreSQL follows changed definitions exactly, or stops."""

import re

import pytest

TABLE = """CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TABLE t (id int PRIMARY KEY, a varchar(5), b text, n int, d numeric(5, 2), m mood);
    INSERT INTO t VALUES (1, 'a1', 'b1', 10, 1.25, 'sad'), (2, 'a2', 'b2', 20, 2.25, 'glad')"""

FOLLOWED = [
    "ALTER TABLE t ADD c text; UPDATE t SET c = 'c' WHERE id = 2; ALTER TABLE t ADD e int[]",
    "ALTER TABLE t DROP a",
    "ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b",
    "ALTER TABLE t ALTER a TYPE text, ALTER d TYPE numeric(9, 2); UPDATE t SET d = 1234567.25 WHERE id = 2",
    "ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad'",
    "ALTER TABLE t REPLICA IDENTITY FULL, ALTER n SET DEFAULT 4",
    "VACUUM FULL t",
]
COPIED = {
    "ALTER TABLE t ADD c int DEFAULT 7; ALTER TABLE t ALTER c DROP DEFAULT": "c has been added with a default",
    "ALTER TABLE t ADD c serial": "rewritten",
    "ALTER TABLE t ALTER id TYPE bigint; INSERT INTO t VALUES (9876543210)": "rewritten",
    "ALTER TABLE t ALTER n TYPE int USING n * 2": "rewritten",
    "ALTER TABLE t DROP m; ALTER TABLE t ADD m mood": "both added and dropped",
    "ALTER TABLE t DROP a; UPDATE t SET n = 5; ALTER TABLE t DROP b": "does not tell all",
    "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'": "has been altered",
    "ALTER TABLE t DROP id; ALTER TABLE t ADD PRIMARY KEY (a); ALTER TABLE t ADD id int": "its key",
}


def test_changed_definitions_are_followed(follower, source):
    """Each case has a table and an enum of its own."""
    cases = {f"t{number}": alter for number, alter in enumerate([*FOLLOWED, *COPIED])}

    def on_each(script=None):
        source(*(re.sub(r"\b(t|mood)\b", rf"\g<1>{table[1:]}", script or alter) for table, alter in cases.items()))

    on_each(TABLE)
    follower.tables = list(cases)
    follower.once()
    on_each("INSERT INTO t VALUES (3, 'a3', 'b3', 30, 3.25, 'sad')")
    on_each()
    on_each("UPDATE t SET n = n + 1 WHERE n = 10")
    copied = dict(re.findall(r"copying public.(\w+) again, since (.*)", follower.once()))
    assert {cases[table] for table in copied} == set(COPIED)
    for table, reason in copied.items():
        assert COPIED[cases[table]] in reason
    on_each("UPDATE t SET n = n + 1")
    assert "copying" not in follower.once()


@pytest.mark.parametrize("key", ["ADD PRIMARY KEY (id)", "REPLICA IDENTITY FULL"])
def test_alters_beside_a_running_stream(follower, source, key):
    source(f"CREATE TABLE t (id int, a text); ALTER TABLE t {key}; INSERT INTO t VALUES (1, 'one'), (2, 'two')")
    with follower.running():
        for alter in ("ADD b int", "ADD c int DEFAULT 3", "DROP a", "RENAME c TO a", "ALTER id TYPE bigint"):
            follower.await_rows("t")
            source(f"UPDATE t SET id = id + 10 WHERE id % 2 = 0; ALTER TABLE t {alter}; UPDATE t SET id = id + 100")
        follower.await_rows("t")
        source("ALTER TABLE t ADD z int DEFAULT 1")
        follower.await_rows("t")


@pytest.mark.parametrize(
    ("declared", "text"),
    [("mood", "{}"), ("mood[]", "{{{}}}"), ("entry", "(1,{})"), ("moods", "[{},)"), ("moods_multirange", "{{[{},)}}")],
)
def test_a_renamed_label_is_renamed_in_every_row(follower, source, bergy, declared, text):
    def catch_up(*scripts):
        source(*scripts)
        bergy.run(*follower.arguments("--once"))
        ours = bergy.sql("FROM db.t")
        theirs = source(f"SELECT id, {'v::text[]' if '[]' in declared else 'v::text'} FROM t")
        assert sorted(tuple(row.values()) for row in ours) == sorted(theirs)

    def insert(number, label):
        return f"INSERT INTO t VALUES ({number}, '{text.format(label)}')"

    def rename(old, new):
        return f"ALTER TYPE mood RENAME VALUE '{old}' TO '{new}'"

    source("CREATE TYPE mood AS ENUM ('a'); CREATE TYPE entry AS (n int, m mood)")
    source("CREATE TYPE moods AS RANGE (subtype = mood); CREATE TABLE t (id int PRIMARY KEY)")
    follower.once()
    catch_up(f"ALTER TABLE t ADD v {declared}", insert(1, "a"), rename("a", "b"))
    catch_up(rename("b", "c"))
    catch_up("ALTER TYPE mood ADD VALUE 'tpyo'", insert(2, "tpyo"), rename("tpyo", "typo"))
    catch_up(rename("c", "d"), insert(3, "d"), rename("d", "c"))


def test_a_new_label_beside_a_running_stream_needs_no_copy(follower, source):
    source(TABLE)
    with follower.running("500ms"):
        follower.await_rows("t")
        source("ALTER TYPE mood ADD VALUE 'calm'", "UPDATE t SET m = 'calm'")
        follower.await_rows("t")
    assert "again" not in follower.log()


def test_a_unique_index_that_was_gone_for_a_while(follower, source):
    identity = "CREATE UNIQUE INDEX by_id ON t (id); ALTER TABLE t REPLICA IDENTITY USING INDEX by_id"
    source("CREATE TABLE t (id int NOT NULL, v text); INSERT INTO t VALUES (1, 'stays')", identity)
    follower.once()
    source("ALTER TABLE t REPLICA IDENTITY FULL; DROP INDEX by_id; INSERT INTO t VALUES (1, 'twin')")
    source("DELETE FROM t WHERE v = 'twin'", identity)
    follower.once()


def test_a_partition_that_had_another_identity_for_a_while(follower, source):
    source("CREATE TABLE t (id int PRIMARY KEY, v text NOT NULL) PARTITION BY LIST (id)")
    source("CREATE TABLE p PARTITION OF t DEFAULT; CREATE UNIQUE INDEX by_v ON p (v); INSERT INTO t VALUES (1, 'one')")
    follower.once()
    source("ALTER TABLE p REPLICA IDENTITY USING INDEX by_v", "DELETE FROM t")
    assert "REPLICA IDENTITY DEFAULT" in follower.stops()
    source("ALTER TABLE p REPLICA IDENTITY DEFAULT")
    follower.once()


def test_columns_that_were_replaced_in_the_lake_are_filled_again(follower, source, bergy):
    source(TABLE)
    follower.once()
    for script in (
        "ALTER TABLE db.t DROP COLUMN b; ALTER TABLE db.t ADD COLUMN b STRING",
        "".join(f"ALTER TABLE db.t RENAME COLUMN {old} TO {new};" for old, new in ("ax", "ba", "xb")),
    ):
        bergy.sql(script)
        assert "its columns in the lake have been replaced" in follower.once()
    bergy.sql(
        "ALTER TABLE db.t ADD COLUMN x INT; ALTER TABLE db.t DROP COLUMN x; ALTER TABLE db.t ALTER COLUMN b FIRST"
    )
    assert "copying" not in follower.once()


def test_a_type_that_cannot_be_widened_stops_the_stream(follower, source, bergy):
    source(TABLE)
    follower.once()
    source("ALTER TABLE t ALTER n TYPE text USING 'n' || n")
    assert "its column n is now text, and Iceberg cannot widen int to string" in follower.stops()
    follower.once("--afresh")
    assert list(bergy.sql("FROM db.t")[0]) == ["id", "a", "b", "n", "d", "m"]
    bergy.sql("ALTER TABLE db.t DROP COLUMN b")
    assert "no longer those that the stream gave it" in follower.stops()


def test_a_generated_column_is_left_out_by_name(follower, source, bergy):
    source("CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED, v text)")
    assert "does not send: twice" in bergy.run(*follower.arguments("--once")).stderr
    source("INSERT INTO t (id, v) VALUES (1, 'one')")
    bergy.run(*follower.arguments("--once"))
    assert bergy.sql("FROM db.t") == [{"id": 1, "v": "one"}]
    source("ALTER TABLE t ALTER twice DROP EXPRESSION")
    follower.once()
    source("ALTER TABLE t ADD thrice int GENERATED ALWAYS AS (id * 3) STORED")
    assert "does not send: thrice" in bergy.run(*follower.arguments("--once")).stderr


def test_partitions(follower, source):
    def partition(number, between="COMMIT;"):
        create = f"CREATE TABLE t{number} PARTITION OF t FOR VALUES IN ({number})"
        return f"{create}; {between} INSERT INTO t VALUES ({number}, 'v');"

    source("CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY LIST (id)", partition(1), partition(2))
    follower.once()
    source(partition(3), "DELETE FROM t WHERE id = 2; UPDATE t SET id = 2 WHERE id = 1", "UPDATE t SET v = 'w'")
    assert "copying" not in follower.once()
    for change in (
        "CREATE TABLE t4 (v text, id int NOT NULL); INSERT INTO t4 VALUES ('x', 4);"
        "ALTER TABLE t ATTACH PARTITION t4 FOR VALUES IN (4)",
        "TRUNCATE t2",
        "ALTER TABLE t DETACH PARTITION t3",
        partition(5) + "DROP TABLE t5",
        partition(6, between="") + "TRUNCATE t6",
        "ALTER TABLE t ADD c int DEFAULT 7",
    ):
        source(change)
        assert "copying public.t again" in follower.once(), change
    source("UPDATE t SET v = 'y'")
    assert "copying" not in follower.once()
    follower.tables = ["t", "t4"]
    assert "is a partition of public.t" in follower.stops()
