"""A session keeps the columns that it decodes again. They are right, never stale, and within the memory limit."""

import json
import os
import random
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from rows.test_memory import assert_fits
from support.inspection import local, results

COLUMNS = {
    "id": "n",
    "one_byte": "(hash(n, 1) % 256)::INT - 2147483647",
    "two_bytes": "nullif((hash(n, 2) % 257)::BIGINT, 3)",
    "four_bytes": "9223372036854775807 - (hash(n, 3) % 65537)::BIGINT",
    "eight_bytes": "(hash(n, 4) >> 1)::BIGINT * (1 - n % 2 * 2)",
    "day": "CASE WHEN n % 40000 > 9000 THEN DATE '1969-01-01' + (n // 100)::INT END",
    "price": "(hash(n, 5) % 100000 / 100)::DECIMAL(15, 2)",
    "wide": "(n / 8 - 1000)::DECIMAL(30, 3)",
    "ratio": "n / 7",
    "few": "nullif('kind ' || n % 5, 'kind 2')",
    "many": "repeat(md5(n::STRING), n % 9)",
    "flag": "n % 3 = 0",
    "nested": "[n, 1]",
}
ROWS = f"(SELECT {', '.join(f'{value} AS {name}' for name, value in COLUMNS.items())} FROM range(70000) r(n))"
SUM = "SELECT sum(v) FROM db.t"
PAUSE = "SELECT repeat('x', 2000000)"  # the session waits until this has been read


class Session:
    def __init__(self, process):
        self.process = process

    def values(self, count):
        return [value for _ in range(count) for value in json.loads(self.process.stdout.readline())[0].values()]

    def bytes_read(self):
        return int(Path(f"/proc/{self.process.pid}/io").read_text().split()[1])

    def megabytes_held(self):
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("RssAnon:")[1].split()[0]) // 1024


@contextmanager
def session(bergy, *statements):
    command = bergy.command("--format", "json", "sql", "-c", ";".join(statements))
    with subprocess.Popen(command, env=bergy.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        yield Session(process)


def one_plain_file(bergy):
    """It is not compressed, so a test can find a value in it."""
    path = bergy.value("""CREATE NAMESPACE db;
        CREATE TABLE db.t TBLPROPERTIES ('write.parquet.compression-codec' = 'uncompressed')
        AS SELECT n * 1000 AS v FROM range(500000) r(n); SELECT file_path FROM db.t.files""")
    return local(path), sum(range(500000)) * 1000


@pytest.mark.parametrize("limit", ["1GB", "40MB"])
def test_repeated_queries_give_the_rows_that_were_written(bergy, limit):
    rng = random.Random(limit)
    bergy.sql(f"""CREATE NAMESPACE db; CREATE TABLE db.t TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')
        AS FROM {ROWS}""")
    script, deleted = [], "false"
    for turn in range(12):
        if turn % 5 == 4:
            deleted += f" OR id % {turn} = 1"
            script.append(f"DELETE FROM db.t WHERE {deleted}")
        query = f"SELECT count(*), sum(hash(id, {', '.join(rng.sample(list(COLUMNS), rng.choice([1, 3, 13])))})) FROM"
        script += [f"{query} db.t", f"{query} {ROWS} WHERE NOT ({deleted})"]
    lines = bergy.run("--memory-limit", limit, "--format", "json", "sql", "-c", ";".join(script)).stdout.splitlines()
    assert len(lines) == 24
    assert lines[::2] == lines[1::2]


class History:
    """Random changes to a table, as statements and as their effect on a model of its rows."""

    def __init__(self, rng):
        self.rng = rng
        self.rows = {n: {"a": n % 97 or None, "b": n * 3, "s": f"k{n % 5}" if n % 7 else None} for n in range(3000)}

    def condition(self):
        column, low, word = self.rng.choice("ab"), self.rng.randrange(90), f"k{self.rng.randrange(5)}"
        keys = self.rng.sample(range(100), 4)
        return self.rng.choice(
            [
                (f"t.{column} BETWEEN {low} AND {low + 6}", lambda row: row[column] in range(low, low + 7)),
                (f"t.s = '{word}' AND t.a > {low}", lambda row: row["s"] == word and (row["a"] or 0) > low),
                (f"t.s IS NULL AND t.a = {low}", lambda row: row["s"] is None and row["a"] == low),
                (f"t.{column} IN (SELECT unnest({keys}))", lambda row: row[column] in keys),
            ]
        )

    def delete(self):
        text, holds = self.condition()
        self.rows = {n: row for n, row in self.rows.items() if not holds(row)}
        return f"DELETE FROM db.t t WHERE {text}"

    def update(self):
        text, holds = self.condition()
        self.rows = {n: row | {"b": row["a"], "s": "k1"} if holds(row) else row for n, row in self.rows.items()}
        return f"UPDATE db.t t SET b = a, s = 'k1' WHERE {text}"

    def merge(self):
        keys = self.rng.sample(range(4000), 40)
        self.rows |= {n: self.rows.get(n, {"b": None, "s": None}) | {"a": n % 50} for n in keys}
        return f"""MERGE INTO db.t t USING (SELECT unnest({keys}) AS n) k ON t.id = k.n
            WHEN MATCHED THEN UPDATE SET a = n % 50 WHEN NOT MATCHED THEN INSERT (id, a) VALUES (n, n % 50)"""

    def swap_names(self):
        self.rows = {n: row | {"a": row["b"], "b": row["a"]} for n, row in self.rows.items()}
        return ";".join(f"ALTER TABLE db.t RENAME COLUMN {old} TO {new}" for old, new in ("ac", "ba", "cb"))

    def add_again(self):
        self.rows = {n: row | {"b": None} for n, row in self.rows.items()}
        return "ALTER TABLE db.t DROP COLUMN b; ALTER TABLE db.t ADD COLUMN b INT"

    def widen(self):
        return "ALTER TABLE db.t ALTER COLUMN a TYPE BIGINT"

    def query(self):
        text, holds = self.condition() if self.rng.random() < 0.7 else ("true", bool)
        found = [(n, row["a"], row["b"], row["s"]) for n, row in sorted(self.rows.items()) if holds(row)]
        return f"SELECT id, a, b, s FROM db.t t WHERE {text} ORDER BY id", found


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])
def test_a_session_that_changes_a_table_agrees_with_a_model(bergy, mode, version):
    history = History(random.Random(f"{mode} {version}"))
    modes = ", ".join(f"'write.{command}.mode' = '{mode}'" for command in ("delete", "update", "merge"))
    script = [
        "CREATE NAMESPACE db",
        f"""CREATE TABLE db.t PARTITIONED BY (truncate(1000, id))
        TBLPROPERTIES ('format-version' = '{version}', {modes})
        AS SELECT n AS id, nullif(n % 97, 0)::INT AS a, (n * 3)::INT AS b, if(n % 7 > 0, 'k' || n % 5, NULL) AS s
        FROM range(3000) r(n)""",
    ]
    changes = [history.delete, history.update, history.merge, history.swap_names] * 3
    changes += [history.add_again, history.widen]
    history.rng.shuffle(changes)
    queries = []
    for change in changes:
        script.append(change())
        queries += [history.query() for _ in range(3)]  # the third meets kept columns, as does the next change
        script += [text for text, _ in queries[-3:]]
    for (text, expected), found in zip(queries, results(bergy, *script), strict=True):
        assert found == expected, text


def test_a_column_is_kept_at_its_second_reading(bergy):
    path, total = one_plain_file(bergy)
    with session(bergy, SUM, PAUSE, SUM, PAUSE, SUM, PAUSE) as running:
        read = []
        for _ in range(3):
            assert running.values(1) == [total]
            read.append(running.bytes_read())
            running.values(1)
    assert read[1] - read[0] > path.stat().st_size * 0.9
    assert read[2] - read[1] < path.stat().st_size * 0.1


def test_a_query_that_scans_a_column_twice_decodes_it_once(bergy):
    path, _ = one_plain_file(bergy)
    twice = "SELECT count(*) FROM db.t WHERE v % 7 > (SELECT avg(v % 7) FROM db.t)"
    with session(bergy, "SELECT 1", PAUSE, twice, PAUSE) as running:
        running.values(1)
        before = running.bytes_read()
        running.values(2)
        assert running.bytes_read() - before < path.stat().st_size * 1.5
        running.values(1)


def change_one_value(path):
    """The size, the footer and the time of modification stay. The page's checksum gives it away."""
    old, new = (number.to_bytes(8, "little") for number in (400_000_000, 400_000_001))
    times = path.stat()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


@pytest.mark.parametrize("damage", [change_one_value, Path.unlink])
def test_a_file_that_has_changed_is_not_served_from_memory(bergy, damage):
    path, total = one_plain_file(bergy)
    with session(bergy, SUM, SUM, SUM, PAUSE, SUM) as running:
        assert running.values(3) == [total] * 3
        damage(path)
        running.values(1)
        assert path.name in running.process.stderr.read()


def test_kept_columns_follow_a_change_of_the_schema(bergy):
    total = "SELECT sum(a), sum(b) FROM db.t"
    found = results(
        bergy,
        "CREATE NAMESPACE db",
        "CREATE TABLE db.t AS SELECT n::INT AS a, (n * 2)::DECIMAL(12, 0) AS b FROM range(10) r(n)",
        *[total] * 3,
        "ALTER TABLE db.t ALTER COLUMN a TYPE BIGINT",
        "ALTER TABLE db.t ALTER COLUMN b TYPE DECIMAL(30, 0)",
        *[total] * 3,
        "ALTER TABLE db.t DROP COLUMN a",
        "ALTER TABLE db.t ADD COLUMN a INT",
        total,
    )
    assert found == [[(45, 90)]] * 6 + [[(None, 90)]]


def test_a_session_lets_go_of_rows_that_another_has_erased(bergy):
    bergy.env["MIMALLOC_PURGE_DELAY"] = "0"
    bergy.sql("""CREATE NAMESPACE db;
        CREATE TABLE db.t AS SELECT n AS id, repeat(md5((n % 50000)::STRING), 8) AS v FROM range(250000) r(n)""")
    scan = "SELECT count(v) FROM db.t"
    with session(bergy, scan, scan, PAUSE, scan, PAUSE) as running:
        assert running.values(2) == [250000] * 2
        before = running.megabytes_held()
        bergy.sql("CALL system.erase('db.t', `where` => 'id > 0', confirm => true)")
        assert running.values(2)[1] == 1
        assert running.megabytes_held() < before - 40
        running.values(1)


def test_kept_columns_stay_within_the_memory_limit(bergy):
    bergy.sql("CREATE NAMESPACE db")
    for table in range(6):
        bergy.sql(f"CREATE TABLE db.t{table} AS SELECT n || repeat('x', 100) AS v FROM range(400000) r(n)")
    scans = [f"SELECT max(v) FROM db.t{table}" for table in range(6) for _ in range(2)]
    assert_fits(bergy, ";".join([*scans, "SELECT count(DISTINCT hash(n)) FROM range(4000000) r(n)"]), 200)
