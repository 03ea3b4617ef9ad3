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
