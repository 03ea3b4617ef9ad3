"""Under pgbench, a stream that is killed again and again neither loses nor doubles a row.

BERGY_KILLS sets how often it is killed.
"""

import json
import os
import random
import re
import subprocess
import time
from collections import defaultdict

from interop.peers import DuckDB, PyIceberg, Spark, assert_read_by, canonical, read_metadata
from interop.postgres_source import PGBENCH_TABLES, until

KILLS = int(os.environ.get("BERGY_KILLS", "6"))
BALANCES = dict(zip(PGBENCH_TABLES, ["abalance", "bbalance", "delta", "tbalance"], strict=True))
# pgbench's own script, on few enough accounts that each is updated again and again.
TRANSFER = r"""
\set aid random(1, 5000)
\set tid random(1, 10)
\set delta random(-5000, 5000)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;
UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = 1;
INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (:tid, 1, :aid, :delta, CURRENT_TIMESTAMP);
END;
"""


def kill_again_and_again(follower, source):
    """Some kills come before a process's first commit, and the others after it, however fast the machine is."""

    def versions():
        return set(follower.bergy.warehouse.glob("db*/pgbench_history*/metadata/*.json"))

    chance = random.Random(23)
    first_commit = 0.5  # seconds after the start
    for kill in range(KILLS):
        if kill == KILLS // 2:  # one table is copied again, while the others go on
            source("ALTER TABLE pgbench_tellers ADD note int DEFAULT 1")
        start, before = time.monotonic(), versions()
        with follower.start() as process:
            try:
                if kill % 2:
                    until(lambda before=before: versions() - before or process.poll() is not None)
                    first_commit = time.monotonic() - start
                time.sleep(chance.uniform(0, first_commit))
                assert process.poll() is None, follower.log()
            finally:
                process.kill()


def balances_by_moment(bergy):
    """For each place in the WAL that was committed, the sum in each table that has a snapshot of it."""
    moments = defaultdict(dict)
    for table, column in BALANCES.items():
        snapshots = [
            s for s in read_metadata(bergy.warehouse, f"db.{table}")["snapshots"] if "bergy.positions" in s["summary"]
        ]
        query = f"SELECT coalesce(sum({column}), 0)::BIGINT AS n FROM db.{table} VERSION AS OF {{}};"
        script = "".join(query.format(snapshot["snapshot-id"]) for snapshot in snapshots)
        sums = bergy.run("--format", "json", "sql", stdin=script).stdout.splitlines()
        for snapshot, line in zip(snapshots, sums, strict=True):
            [lsn] = re.findall(r"lsn\W+(\w+/\w+)", snapshot["summary"]["bergy.positions"])
            total = json.loads(line)[0]["n"]
            assert moments[lsn].setdefault(table, total) == total
    return moments


def test_pgbench_with_kills(follower, source, bergy, postgres_server):
    source.prepare_pgbench(postgres_server)
    source("DELETE FROM pgbench_accounts WHERE aid > 5000")
    (bergy.folder / "transfer.sql").write_text(TRANSFER)
    follower.tables = PGBENCH_TABLES
    load = source.pgbench(postgres_server, "-n", "-c", 3, "-R", 100, "-T", 3600, "-f", bergy.folder / "transfer.sql")
    with subprocess.Popen(load) as pgbench:
        try:
            kill_again_and_again(follower, source)
            assert pgbench.poll() is None
            bergy.run(*follower.arguments("--once"))
        finally:
            pgbench.kill()
    until(lambda: not source("SELECT 1 FROM pg_stat_activity WHERE application_name = 'pgbench'"))
    bergy.run(*follower.arguments("--once"))
    assert len(source.slots()) == 1

    moments = balances_by_moment(bergy)
    assert len({tuple(sums.values()) for sums in moments.values() if len(sums) == len(BALANCES)}) > 1
    assert {lsn: sums for lsn, sums in moments.items() if len(set(sums.values())) > 1} == {}
    print(f"{len(moments)} commits, {len(source.rows('pgbench_history'))} transactions")

    for table in PGBENCH_TABLES:
        names = list(source.rows(table)[0])
        wanted = [dict(zip(names, row, strict=True)) for row in source(f"TABLE {table}")]
        assert canonical(bergy.sql(f"FROM db.{table}")) == canonical(wanted), table
        assert_read_by([Spark, PyIceberg, DuckDB], bergy.warehouse, f"db.{table}", wanted)
