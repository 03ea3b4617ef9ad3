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


def test_kept_columns_stay_within_the_memory_limit(bergy):
    bergy.sql("CREATE NAMESPACE db")
    for table in range(6):
        bergy.sql(f"CREATE TABLE db.t{table} AS SELECT n || repeat('x', 100) AS v FROM range(400000) r(n)")
    scans = [f"SELECT max(v) FROM db.t{table}" for table in range(6) for _ in range(2)]
    assert_fits(bergy, ";".join([*scans, "SELECT count(DISTINCT hash(n)) FROM range(4000000) r(n)"]), 200)
