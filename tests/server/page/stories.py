"""Tables with a past, for the page to show."""

import json
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from support.inspection import column, local

HOUR = 3_600_000

MARKUP = "<img src=x onerror=alert(1)>"
AWKWARD = f'it\'s "$HOME" `id` a+b&c=%41#{MARKUP}'


class Accident(NamedTuple):
    first: str
    good: str
    bad: str
    later: str


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def literal(text):
    return "'" + text.replace("'", "''") + "'"


def accident(bergy, table="shop.orders", clauses=""):
    """Ten orders in two commits, a DELETE of the four in the south, and one more order. Gives the snapshots' ids."""
    rows = "SELECT i, if(i % 5 < 2, 'south', 'north'), i * 1.5 FROM range({}, {}) AS r(i)"
    ids = column(
        bergy,
        f"""CREATE NAMESPACE IF NOT EXISTS {table.rpartition(".")[0]};
        CREATE TABLE {table} (id BIGINT, region STRING, amount DECIMAL(9, 2)) {clauses};
        INSERT INTO {table} {rows.format(0, 5)};
        INSERT INTO {table} {rows.format(5, 10)};
        DELETE FROM {table} WHERE region = 'south';
        INSERT INTO {table} VALUES (10, 'west', 99.00);
        SELECT snapshot_id::VARCHAR FROM {table}.history ORDER BY made_current_at""",
    )
    return Accident(*ids)


def ref(bergy, name="main", table="shop.orders"):
    """The id that the branch or tag names, or None."""
    found = column(bergy, f"SELECT snapshot_id::VARCHAR FROM {table}.refs WHERE name = {literal(name)}")
    return found[0] if found else None


def edit_metadata(bergy, table, edit):
    """Rewrites the current metadata file in place, so no server may have read it yet."""
    newest = f"SELECT file FROM {table}.metadata_log_entries ORDER BY timestamp DESC, file DESC LIMIT 1"
    path = Path(local(bergy.value(newest)))
    metadata = json.loads(path.read_text(encoding="utf-8"))
    edit(metadata)
    path.write_text(json.dumps(metadata), encoding="utf-8")


def labelled(bergy, label, script):
    bergy.sql(f"SET label = {literal(label)}; {script}")


def keyed(bergy):
    """Four rows with a key, an UPDATE of three, and a later one of the row 1. Gives the first UPDATE's snapshot."""
    bergy.sql(
        """CREATE NAMESPACE IF NOT EXISTS shop; CREATE TABLE shop.orders (id BIGINT PRIMARY KEY, v STRING);
        INSERT INTO shop.orders SELECT i, 'good' FROM range(4) AS r(i); UPDATE shop.orders SET v = 'bad' WHERE id < 3"""
    )
    bad = ref(bergy)
    labelled(bergy, "by-hand", "UPDATE shop.orders SET v = 'later' WHERE id = 1")
    return bad


def values(bergy):
    return column(bergy, "SELECT v FROM shop.orders ORDER BY id")


def upserted(bergy, times=3):
    """The same 100 keys again and again, by equality deletes, as a stream writes them."""
    bergy.sql("CREATE NAMESPACE IF NOT EXISTS shop; CREATE TABLE shop.orders (id BIGINT PRIMARY KEY, v BIGINT)")
    for lap in range(times):
        rows = "id,v\n" + "".join(f"{i},{lap}\n" for i in range(100))
        bergy.run("load", "shop.orders", "--mode", "upsert", "--equality-deletes", stdin=rows)


@contextmanager
def appending(bergy):
    """A job that appends to shop.orders every two seconds. Gives a list of the ids that it has committed so far."""
    written, stop = [], threading.Event()

    def job():
        while not stop.is_set():
            labelled(bergy, "stream", f"INSERT INTO shop.orders VALUES ({1000 + len(written)}, 'east', 1)")
            written.append(1000 + len(written))
            stop.wait(2)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(job)
        try:
            yield written
        finally:
            stop.set()
            running.result()


def spread(bergy, table, step, newest_age):
    """Moves the table's commits into the past, `step` apart, in its current metadata and in the journal."""
    now, moved = int(time.time() * 1000), {}

    def edit(metadata):
        for age, snapshot in enumerate(reversed(metadata["snapshots"])):
            moved[snapshot["snapshot-id"]] = now - newest_age - age * step - age * 7919 % 50_000
        for entry in metadata["snapshots"] + metadata["snapshot-log"]:
            entry["timestamp-ms"] = moved[entry["snapshot-id"]]
        metadata["last-updated-ms"] = now - newest_age

    edit_metadata(bergy, table, edit)
    with closing(sqlite3.connect(bergy.warehouse / "catalog.db")) as catalog, catalog:
        own = "SELECT seq, new_value FROM bergy_journal WHERE new_namespace || '.' || new_name = ?"
        for place, file in catalog.execute(own, [table]).fetchall():
            snapshots = json.loads(Path(local(file)).read_bytes()).get("snapshots")
            at = moved[snapshots[-1]["snapshot-id"]] if snapshots else min(moved.values()) - 1000
            catalog.execute("UPDATE bergy_journal SET at_ms = ? WHERE seq = ?", [at, place])
        catalog.execute(
            "UPDATE bergy_journal SET at_ms = (SELECT min(at_ms) FROM bergy_journal) WHERE subject = 'NAMESPACE'"
        )


def long_history(bergy, table, count, bad):
    """A commit a minute of 100 rows, but for one that halves the table. Gives the ids, which end at the largest int64.

    Only the summaries tell this story: all the snapshots share one manifest list.
    """
    ids = [2**63 - count + i for i in range(count)]

    def lengthen(metadata):
        [real] = metadata["snapshots"]
        metadata["snapshots"], total = [], 0
        for i, snapshot_id in enumerate(ids):
            total += (gain := -(total // 2) if i == bad else 100)
            summary = {
                "operation": "append" if gain > 0 else "delete",
                "added-records" if gain > 0 else "deleted-records": str(abs(gain)),
                "total-records": str(total),
                "total-delete-files": "0",
            }
            own = {"snapshot-id": snapshot_id, "timestamp-ms": real["timestamp-ms"] - (count - i) * 60_000}
            parent = {"parent-snapshot-id": ids[i - 1]} if i else {}
            metadata["snapshots"].append(real | own | parent | {"sequence-number": i + 1, "summary": summary})
        metadata["snapshot-log"] = [{k: s[k] for k in ("snapshot-id", "timestamp-ms")} for s in metadata["snapshots"]]
        metadata["refs"]["main"]["snapshot-id"] = metadata["current-snapshot-id"] = ids[-1]
        metadata["last-sequence-number"] = count

    bergy.sql(f"CREATE NAMESPACE IF NOT EXISTS {table.rpartition('.')[0]}; CREATE TABLE {table} AS SELECT 1 AS id")
    edit_metadata(bergy, table, lengthen)
    return list(map(str, ids))
