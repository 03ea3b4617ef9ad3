"""Measures `bergy serve` beside Iceberg's reference REST server: the start, loads a second and commits a second.

`make serve-speed` runs it, in the namespace that the reference server needs. Both servers keep a SQLite catalog with
its default syncs on, and metadata on the same disk. Only bergy also syncs each metadata file. Both are warmed up first.
"""

import argparse
import itertools
import json
import os
import re
import selectors
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PORT = 8191
CLIENTS = 32
HISTORY = 100  # snapshots that each table starts with
TABLES = "/v1/namespaces/db/tables"
FIELDS = [{"id": n, "name": f"c{n}", "type": "long", "required": False} for n in range(1, 21)]
COUNTS = ["added-data-files", "added-records", "added-files-size", "total-records", "total-files-size"]
SUMMARY = {"operation": "append"} | dict.fromkeys([*COUNTS, "total-data-files", "total-delete-files"], "123456")

# A client yields requests, and is sent the status and the body of each reply. All of them share one thread, and none
# parses more of a reply than it needs, so that the cores are left to the server.
Client = Generator[bytes, tuple[int, bytes], None]
ids = itertools.count(1)


def request(method: str, path: str, body: object = None) -> bytes:
    text = "" if body is None else json.dumps(body)
    head = f"Host: 127.0.0.1:{PORT}\r\nContent-Type: application/json\r\nContent-Length: {len(text)}"
    return f"{method} {path} HTTP/1.1\r\n{head}\r\n\r\n{text}".encode()


def parse_reply(received: bytearray) -> tuple[int, bytes] | None:
    """None until all of it is there."""
    start = received.find(b"\r\n\r\n") + 4
    if start < 4:
        return None
    if length := re.search(rb"(?i)content-length: (\d+)", received[:start]):
        whole = len(received) >= start + int(length[1])
        return (int(received[9:12]), bytes(received[start:])) if whole else None
    if not received.endswith(b"\r\n0\r\n\r\n"):
        return None
    chunks = []
    while size := int(received[start : (end := received.index(b"\r\n", start))], 16):
        chunks.append(received[end + 2 : end + 2 + size])
        start = end + size + 4
    return int(received[9:12]), b"".join(chunks)


def drive(clients: list[Client]) -> None:
    """Runs them all to their end, each on a connection of its own."""
    with selectors.DefaultSelector() as waiting:

        def send(client: Client, link: socket.socket | None, reply: Any) -> None:
            if link:
                waiting.unregister(link)
            try:
                sent = client.send(reply)
            except StopIteration:
                if link:
                    link.close()
                return
            link = link or socket.create_connection(("127.0.0.1", PORT))
            link.sendall(sent)
            waiting.register(link, selectors.EVENT_READ, (client, link, bytearray()))

        for client in clients:
            send(client, None, None)
        while waiting.get_map():
            for key, _ in waiting.select():
                client, link, received = key.data
                if not (some := link.recv(1 << 18)):
                    raise SystemExit("the server closed a connection")
                received += some
                if reply := parse_reply(received):
                    send(client, link, reply)


def snapshot(location: str, parent: int | None, sequence: int) -> list[dict[str, Any]]:
    number = next(ids)
    added = {"snapshot-id": number, "sequence-number": sequence, "timestamp-ms": int(time.time() * 1000)}
    rest = {"manifest-list": f"{location}/metadata/snap-{number}.avro", "summary": SUMMARY, "schema-id": 0}
    return [
        {"action": "add-snapshot", "snapshot": added | rest | ({"parent-snapshot-id": parent} if parent else {})},
        {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": number},
    ]


def must(sent: bytes) -> Generator[bytes, tuple[int, bytes], bytes]:
    status, body = yield sent
    if status != 200:
        raise SystemExit(f"{sent[:100]!r} was answered {status}: {body[:500]!r}")
    return body


def member(body: bytes, key: bytes) -> str:
    start = body.index(b'"%s":' % key) + len(key) + 3
    return body[start : body.index(b",", start)].strip(b'"').decode()


def make_tables(names: list[str]) -> Client:
    for name in names:
        made = yield from must(request("POST", TABLES, {"name": name, "schema": {"type": "struct", "fields": FIELDS}}))
        updates: list[dict[str, Any]] = []
        for sequence in range(1, HISTORY + 1):
            updates += snapshot(member(made, b"location"), updates[-1]["snapshot-id"] if updates else None, sequence)
        yield from must(request("POST", f"{TABLES}/{name}", {"requirements": [], "updates": updates}))


class Race:
    """Ends after so many successes, so that both servers' tables grow alike, or else after so many seconds."""

    def __init__(self, most: int, seconds: float) -> None:
        self.most, self.end = most, time.monotonic() + seconds
        self.done = self.errors = 0

    def goes_on(self) -> bool:
        return self.done < self.most and time.monotonic() < self.end

    def count(self, status: int) -> None:
        self.done += status == 200
        self.errors += status not in (200, 409)


def loader(race: Race, table: str) -> Client:
    load = request("GET", f"{TABLES}/{table}")
    while race.goes_on():
        race.count((yield load)[0])


def appender(race: Race, table: str) -> Client:
    """As an engine does: load, commit on the condition that main has not moved, and start again if it has."""
    while race.goes_on():
        status, body = yield request("GET", f"{TABLES}/{table}")
        if status == 200:
            head = int(member(body, b"current-snapshot-id"))
            unmoved = {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": head}
            updates = snapshot(member(body, b"location"), head, int(member(body, b"last-sequence-number")) + 1)
            status, _ = yield request("POST", f"{TABLES}/{table}", {"requirements": [unmoved], "updates": updates})
        race.count(status)


def property_setter(race: Race, table: str) -> Client:
    key = f"client-{next(ids)}"
    while race.goes_on():
        updates = [{"action": "set-properties", "updates": {key: str(next(ids))}}]
        race.count((yield request("POST", f"{TABLES}/{table}", {"requirements": [], "updates": updates}))[0])


# What is counted, by whom, how many of them, on how many tables, and up to how many times.
WORKLOADS: list[tuple[str, Callable[[Race, str], Client], int, int, int]] = [
    ("Loads a second: 32 clients, 4 tables", loader, CLIENTS, 4, 50_000),
    ("Appends a second: 32 clients, 4 tables", appender, CLIENTS, 4, 600),
    ("Appends a second: 32 clients, a table each", appender, CLIENTS, CLIENTS, 1600),
    ("Appends a second: 1 client", appender, 1, 1, 200),
    ("Property commits a second: 32 clients, 4 tables", property_setter, CLIENTS, 4, 4000),
]


def rate(workload: int, seconds: float) -> tuple[float, int]:
    _, client, clients, tables, most = WORKLOADS[workload]
    names = [f"t{next(ids)}" for _ in range(tables)]
    drive([make_tables(names)])
    start, race = time.monotonic(), Race(most, seconds)
    drive([client(race, names[n % tables]) for n in range(clients)])
    return race.done / (time.monotonic() - start), race.errors


def ask(sent: bytes) -> Client:
    yield from must(sent)


@contextmanager
def running(server: str) -> Iterator[float]:
    """Gives the seconds from its start to its first answer."""
    [jars] = json.loads(os.environ["SERVER_PROGRAMS"])["rest"]
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder, Path(folder, "log").open("w") as log:
        command = {
            "bergy": [f"{ROOT}/build/bin/bergy", "--warehouse", folder, "serve", "--port", str(PORT)],
            "reference": ["java", "-cp", f"{jars}/*", "org.apache.iceberg.rest.RESTCatalogServer"],
        }[server]
        settings = {
            "CATALOG_REST_PORT": str(PORT),
            "CATALOG_URI": f"jdbc:sqlite:{folder}/catalog.db?busy_timeout=60000",
            "CATALOG_WAREHOUSE": f"file://{folder}",
        }
        start = time.monotonic()
        with subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log) as process:
            try:
                while process.poll() is None:
                    try:
                        drive([ask(request("GET", "/v1/config"))])
                        break
                    except ConnectionRefusedError:
                        time.sleep(0.002)
                else:
                    raise SystemExit(f"{server} did not start: {Path(log.name).read_text()[-2000:]}")
                yield time.monotonic() - start
            finally:
                process.kill()


def measure(server: str, seconds: float) -> list[tuple[float, int]]:
    starts = []
    for _ in range(2):
        with running(server) as start:
            starts.append(start)
    with running(server) as start:
        drive([ask(request("POST", "/v1/namespaces", {"namespace": ["db"]}))])
        for warming in (0, 2, 4):
            rate(warming, seconds)
        return [(statistics.median([*starts, start]), 0), *(rate(n, seconds) for n in range(len(WORKLOADS)))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=8, help="the longest that one workload runs")
    parser.add_argument("--alone", action="store_true", help="leave out the reference server")
    options = parser.parse_args()
    results = [measure(server, options.seconds) for server in ["bergy", "reference"][: 1 if options.alone else 2]]
    print("| | bergy | Reference | bergy's lead |\n|---|---|---|---|")
    labels = ["Seconds from the start to the first answer", *(label for label, *_ in WORKLOADS)]
    for row, (label, *cells) in enumerate(zip(labels, *results, strict=True)):
        shown = [f"{n:,.{0 if row else 3}f}" + (f" ({errors} errors)" if errors else "") for n, errors in cells]
        if not options.alone:
            ours, theirs = cells[0][0], cells[1][0]
            shown.append(f"{ours / max(theirs, 1e-9) if row else theirs / ours:.1f}x")
        print(f"| {' | '.join([label, *shown])} |")


if __name__ == "__main__":
    main()
