"""For tests of `bergy ingest` on the folder `in`, into the table `db.t`."""

import json
import os
import time
from contextlib import contextmanager

from support.tables import metadata, start


def drop(bergy, name, content, age=60):
    """Puts a whole file into the folder, written `age` seconds ago."""
    path, draft = bergy.folder / "in" / name, bergy.folder / "draft"
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(draft, (time.time() - age,) * 2)
    return draft.rename(path)


def drop_ids(bergy, numbers):
    """A file for each id."""
    for n in numbers:
        drop(bergy, f"{n}.csv", f"id\n{n}\n")


def ingest(bergy, *args, source="in", into="db.t", status=0):
    """Runs it once, and gives its messages."""
    return bergy.run("ingest", source, "--into", into, "--once", *args, status=status).stderr


@contextmanager
def running(bergy, *args):
    """A stream that commits often. Its messages go to the file `log`."""
    (bergy.folder / "in").mkdir(exist_ok=True)
    with open(bergy.folder / "log", "a") as log:
        process = start(bergy, "ingest", "in", "--into", "db.t", "--commit-every", "20ms", *args, stderr=log)
    with process:
        try:
            yield process
        finally:
            process.kill()


def log_of(bergy):
    return (bergy.folder / "log").read_text()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it has not happened in a minute"
        time.sleep(0.02)


def head_summary(bergy):
    """Empty if the table has no snapshot."""
    done = bergy.run("--format", "json", "log", "db.t", status=None) if (bergy.warehouse / "db").exists() else None
    if not done or done.returncode != 0:
        return {}
    table = metadata(bergy)
    return next((s["summary"] for s in table["snapshots"] if s["snapshot-id"] == table["current-snapshot-id"]), {})


def row_count(bergy):
    return int(head_summary(bergy).get("total-records", 0))


def position(bergy):
    return json.loads(head_summary(bergy)["bergy.positions"])["streams"]["files"]


def side_files(folder):
    return sorted(path.name for path in folder.rglob("_bergy-stream-*"))
