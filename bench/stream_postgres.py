"""Drains one backlog of pgbench's changes with `pg_recvlogical`, which only receives them, and with `bergy ingest`."""

import argparse
import os
import statistics
import tempfile
from pathlib import Path
from typing import Any

from bench.copies import BERGY, Cost, bergy, timed
from interop.postgres_source import PGBENCH_TABLES, Database, source_server

TARGET = 0.7
CHANGES = 4  # in each transaction

# pgbench's own transaction. Looping in the server makes the backlog several times as fast.
TRANSFERS = """
CREATE PROCEDURE transfers(count int, scale int) LANGUAGE plpgsql AS $$
DECLARE account int; teller int; branch int; amount int;
BEGIN
  FOR i IN 1..count LOOP
    account = random(1, 100000 * scale); teller = random(1, 10 * scale); branch = random(1, scale);
    amount = random(-5000, 5000);
    UPDATE pgbench_accounts SET abalance = abalance + amount WHERE aid = account;
    UPDATE pgbench_tellers SET tbalance = tbalance + amount WHERE tid = teller;
    UPDATE pgbench_branches SET bbalance = bbalance + amount WHERE bid = branch;
    INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (teller, branch, account, amount, now());
    COMMIT;
  END LOOP;
END $$"""
TOTALS = """SELECT (SELECT count(*) FROM {0}.pgbench_history) AS transactions,
    (SELECT sum(abalance * aid::BIGINT) FROM {0}.pgbench_accounts)::BIGINT AS accounts,
    (SELECT sum(tbalance * tid::BIGINT) FROM {0}.pgbench_tellers)::BIGINT AS tellers,
    (SELECT sum(bbalance * bid::BIGINT) FROM {0}.pgbench_branches)::BIGINT AS branches"""


def measure(server: Any, source: Any, folder: Path, options: argparse.Namespace) -> dict[str, list[Cost]]:
    """Each run has a slot of its own, and all slots start before the backlog."""

    def ingest(space: str) -> list[str | Path]:
        tables = ",".join(PGBENCH_TABLES)
        return [BERGY, "--warehouse", folder, "ingest", source.uri, "--tables", tables, "--into", space, "--once"]

    spaces = [f"run{number}" for number in range(options.runs)]
    source.prepare_pgbench(server, options.scale)
    source(TRANSFERS, f"CREATE PUBLICATION everything FOR TABLE {', '.join(PGBENCH_TABLES)}")
    for space in spaces:
        timed(*ingest(space))
        source(f"SELECT pg_create_logical_replication_slot('{space}', 'pgoutput')")
    source(f"CALL transfers({options.transactions}, {options.scale})")
    [[end]] = source("CHECKPOINT", "SELECT pg_current_wal_flush_lsn()")

    costs: dict[str, list[Cost]] = {"pg_recvlogical": [], "bergy": []}
    for space in spaces:
        receive = [server.tools / "pg_recvlogical", "-d", source.uri, "--slot", space, "--start", "--endpos", end]
        plugin = ["-o", "proto_version=1", "-o", "publication_names=everything"]
        costs["pg_recvlogical"].append(timed(*receive, *plugin, "--fsync-interval", "0", "-f", os.devnull)[0])
        costs["bergy"].append(timed(*ingest(space))[0])
        [totals] = bergy(folder, "sql", "-c", TOTALS.format(space))[1]
        if [tuple(totals.values())] != source(TOTALS.format("public")):
            raise SystemExit("the tables differ from their source")
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transactions", type=int, default=250_000)
    parser.add_argument("--scale", type=int, default=10, help="pgbench's: 100,000 accounts each")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with source_server() as server, Database() as source, tempfile.TemporaryDirectory() as folder:
        costs = measure(server, source, Path(folder), options)
    changes = options.transactions * CHANGES
    print(f"{changes:,} changes in {options.transactions:,} transactions, on {options.scale * 100_000:,} accounts\n")
    print("| Reader | Time | Its own processor time | Changes a second |\n|---|---|---|---|")
    rates = {}
    for reader, runs in costs.items():
        clock, processor = map(statistics.median, zip(*runs, strict=True))
        rates[reader] = changes / clock
        print(f"| {reader} | {clock:.2f} s | {processor:.2f} s | {rates[reader]:,.0f} |")
    print(f"\nbergy has {rates['bergy'] / rates['pg_recvlogical']:.0%} of that rate; the target is {TARGET:.0%}.")


if __name__ == "__main__":
    main()
