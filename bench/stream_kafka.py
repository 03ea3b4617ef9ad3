"""Drains a backlog from Kafka: bergy's appends beside those of Kafka Connect's Iceberg sink, and then its upserts.

`make kafka-speed` runs it. Both sides fill the same kind of table from the same topic, with Parquet and zstd, a SQLite
catalog, and a commit every five seconds. bergy is timed as a whole process. The sink is given its best case: its rate
between two commits in the middle of the backlog, which leaves out its start and its wait for the last commit.
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

from interop.kafka_broker import Broker, running_connect
from interop.peers import duckdb_with_iceberg, metadata_location, read_metadata

BERGY = Path(__file__).resolve().parent.parent / "build/bin/bergy"
PARTITIONS = 4
COLUMNS = """id BIGINT NOT NULL, customer BIGINT, kind STRING, amount DOUBLE, quantity INT, paid BOOLEAN,
    created TIMESTAMP, note STRING"""
KINDS = ["order", "refund", "exchange", "gift"]
WORKER = {
    "key.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
    "value.converter.schemas.enable": "false",
    "consumer.max.poll.records": 10_000,
    # An idle task answers a commit only this often.
    "offset.flush.interval.ms": 1000,
}


def record(n: int, customer: int) -> str:
    return (
        f'{{"id":{n},"customer":{customer},"kind":"{KINDS[n % 4]}","amount":{customer % 9973}.{n % 100:02},'
        f'"quantity":{n % 17},"paid":{"true" if n % 3 else "false"},'
        f'"created":"2025-06-{1 + n % 28:02}T{n % 24:02}:{n % 59:02}:{n % 53:02}.{n % 997:03}Z",'
        f'"note":"parcel {customer * n % 99_999_989:x} for the depot"}}'
    )


def produce(topic: Any, ids: Iterable[int], customers: list[int], chance: random.Random) -> None:
    """Sends a row for each id, with a new customer, which it notes."""
    producer = topic.producer(compression_type="lz4", linger_ms=50, enable_idempotence=True)
    for count, n in enumerate(ids):
        customers[n] = chance.getrandbits(20)
        producer.produce(topic.name, record(n, customers[n]), str(n))
        if count % 50_000 == 0:
            producer.flush()
    producer.flush()


def check(warehouse: Path, table: str, customers: list[int]) -> None:
    """DuckDB must find each id once, with its last customer."""
    query = f"""SELECT count(*), count(DISTINCT id), sum(id * customer), count(created), sum(quantity)
        FROM iceberg_scan('{metadata_location(warehouse, table)}')"""
    rows = len(customers)
    expected = (rows, rows, sum(n * c for n, c in enumerate(customers)), rows, sum(n % 17 for n in range(rows)))
    with duckdb_with_iceberg() as db:
        if (found := db.execute(query).fetchone()) != expected:
            raise SystemExit(f"{table} has {found}, and not {expected}")


def peak_and_processor(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    """In MB and seconds, of a process that runs. Its usage at its end would count the peak of this one too."""
    folder = Path(f"/proc/{process.pid}")
    peak = (folder / "status").read_text().partition("VmHWM:")[2].split()
    ticks = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
    return int(peak[0]) * 1024 / 1e6 if peak else 0, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def show(what: str, records: int, seconds: float, peak: float, processor: float) -> float:
    print(
        f"| {what} | {records:,} | {seconds:.1f} | {records / seconds:,.0f} | {processor:.1f} | {peak:.0f} |",
        flush=True,
    )
    return records / seconds


def ingest(what: str, records: int, warehouse: Path, *arguments: str) -> float:
    """Gives the rate."""
    began, peak = time.perf_counter(), 0.0
    command = [str(BERGY), "--warehouse", str(warehouse), "ingest", "--once", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        peak = max(peak, peak_and_processor(process)[0])
        time.sleep(0.02)
    seconds, processor = time.perf_counter() - began, peak_and_processor(process)[1]
    if process.wait():
        raise SystemExit("bergy has failed")
    return show(what, records, seconds, peak, processor)


def connect(folder: Path, warehouse: Path, topic: str, records: int) -> float | None:
    """Gives its best rate between two commits, unless the backlog is too small for that."""
    sink = {
        "name": "sink",
        "connector.class": "org.apache.iceberg.connect.IcebergSinkConnector",
        "tasks.max": min(len(os.sched_getaffinity(0)), PARTITIONS),
        "topics": topic,
        "iceberg.tables": "db.connect",
        "iceberg.control.commit.interval-ms": 5000,
        "iceberg.catalog": "lake",
        "iceberg.catalog.catalog-impl": "org.apache.iceberg.jdbc.JdbcCatalog",
        "iceberg.catalog.uri": f"jdbc:sqlite:{warehouse}/catalog.db",
        "iceberg.catalog.warehouse": warehouse,
    }

    def commits() -> list[tuple[float, int]]:
        snapshots = read_metadata(warehouse, "db.connect").get("snapshots", [])
        return sorted((s["timestamp-ms"] / 1000, int(s["summary"]["total-records"])) for s in snapshots)

    began, jvm = time.time(), ["-Xms256m", "-Xmx2g", "-XX:+UseParallelGC"]
    with running_connect(folder, f"{os.environ['KAFKA_CONNECT_JARS']}/*", sink, WORKER, jvm) as process:
        while not any(rows >= records for _, rows in commits()):
            log = (folder / "connect.log").read_text()
            if process.poll() is not None or "unrecoverable exception" in log:
                raise SystemExit(log[-3000:])
            time.sleep(1)
        done = commits()
        show("Kafka Connect, appends, with its start", records, done[-1][0] - began, *peak_and_processor(process))
    rates = [(b - a) / (end - begin) for (begin, a), (end, b) in pairwise(done[:-1])]
    return max(rates, default=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--updates", type=int, help="to random rows; half as many as there are rows")
    parser.add_argument("--no-rival", action="store_true")
    options = parser.parse_args()
    rows, chance = options.rows, random.Random(1)
    updates, customers = options.updates or rows // 2, [0] * rows
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch), ["-Xmx1g", "-XX:+UseSerialGC"]) as broker:
        warehouse = Path(scratch, "warehouse")
        tables = "".join(f"CREATE TABLE db.{name} ({COLUMNS});" for name in ("appended", "connect", "keyed"))
        script = "CREATE NAMESPACE db;" + tables
        subprocess.run([BERGY, "--warehouse", warehouse, "sql", "-c", script], check=True, capture_output=True)
        topic = broker.topic(PARTITIONS)
        produce(topic, range(rows), customers, chance)
        print("| | Records | Seconds | Records a second | Processor seconds | Peak MB |\n|---|--:|--:|--:|--:|--:|")

        # This comes first, so that both runs of appends meet a warm broker.
        by_key = [topic.address, "--into", "db.keyed", "--key", "id"]
        ingest("bergy, upserts into an empty table", rows, warehouse, *by_key)
        appends = ingest("bergy, appends", rows, warehouse, topic.address, "--into", "db.appended")
        check(warehouse, "db.appended", customers)
        best = None
        if not options.no_rival:
            best = connect(Path(scratch), warehouse, topic.name, rows)
            check(warehouse, "db.connect", customers)

        produce(topic, (chance.randrange(rows) for _ in range(updates)), customers, chance)
        upserts = ingest(f"bergy, upserts into {rows:,} rows", updates, warehouse, *by_key)
        check(warehouse, "db.keyed", customers)
    if best:
        print(f"\nAppends: {appends / best:.1f} times the sink's best rate, {best:,.0f} a second (target: 3)")
    print(f"Upserts: {upserts / appends:.2f} of the rate of appends (target: 0.33)")


if __name__ == "__main__":
    main()
