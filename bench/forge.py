"""Grows a table of one snapshot into a large one in seconds, by copying its files and writing metadata directly.

Real commits would take many minutes, since each writes the whole history again.
"""

import json
import os
import random
import time
from collections import deque
from pathlib import Path
from typing import Any

import fastavro

from bench.tables import metadata_location, plain

Record = dict[str, Any]
ADDED, DELETED = 1, 2
FILES_PER_SNAPSHOT = 10


class Template:
    """An Avro file whose schema and header are given to others."""

    def __init__(self, location: str) -> None:
        with open(plain(location), "rb") as file:
            reader = fastavro.reader(file)
            self.records: list[Record] = list(reader)
        self.schema = fastavro.parse_schema(json.loads(reader.metadata["avro.schema"]))
        self.header = {key: value for key, value in reader.metadata.items() if not key.startswith("avro.")}

    def write(self, path: str, records: list[Record], header: dict[str, str]) -> None:
        with open(path, "wb") as file:
            fastavro.writer(file, self.schema, records, codec="deflate", metadata=self.header | header)


class Forge:
    def __init__(self, warehouse: Path) -> None:
        self.path = Path(plain(metadata_location(warehouse)))
        self.metadata = json.loads(self.path.read_text())
        [self.head] = self.metadata["snapshots"]
        self.lists = Template(self.head["manifest-list"])
        [self.seed] = self.lists.records
        self.manifests = Template(self.seed["manifest_path"])
        self.ids = random.Random(0)
        self.snapshot: Record = {}

    def begin(self) -> None:
        self.snapshot = {
            "snapshot-id": self.ids.getrandbits(63),
            "parent-snapshot-id": self.head["snapshot-id"],
            "sequence-number": self.head["sequence-number"] + 1,
        }

    def entry(self, like: Record, path: str) -> Record:
        numbers = dict.fromkeys(("sequence_number", "file_sequence_number"), self.snapshot["sequence-number"])
        return like | numbers | {"data_file": like["data_file"] | {"file_path": path}}

    def manifest(self, entries: list[Record], status: int) -> Record:
        """Writes one, and gives its record for manifest lists."""
        snapshot, number = self.snapshot["snapshot-id"], self.snapshot["sequence-number"]
        path = f"{self.path.parent}/{snapshot}-m{status}.avro"
        self.manifests.write(path, [entry | {"status": status, "snapshot_id": snapshot} for entry in entries], {})
        word = "added" if status == ADDED else "deleted"
        return self.seed | {
            "manifest_path": path,
            "manifest_length": os.path.getsize(path),
            "added_snapshot_id": snapshot,
            "sequence_number": number,
            "min_sequence_number": number,
            "added_files_count": 0,
            "added_rows_count": 0,
            f"{word}_files_count": len(entries),
            f"{word}_rows_count": sum(entry["data_file"]["record_count"] for entry in entries),
        }

    def commit(self, manifests: list[Record], added: list[Record], deleted: list[Record]) -> None:
        path = f"{self.path.parent}/snap-{self.snapshot['snapshot-id']}.avro"
        self.lists.write(path, manifests, {key: str(value) for key, value in self.snapshot.items()})
        summary = self.head["summary"] | {"operation": "overwrite" if deleted else "append"}
        for name, field in (("data-files", ""), ("records", "record_count"), ("files-size", "file_size_in_bytes")):
            plus, minus = (sum(entry["data_file"].get(field, 1) for entry in side) for side in (added, deleted))
            summary[f"added-{name}"] = str(plus)
            summary[f"{'removed' if name == 'files-size' else 'deleted'}-{name}"] = str(minus)
            summary[f"total-{name}"] = str(int(summary[f"total-{name}"]) + plus - minus)
        now = int(time.time() * 1000)
        self.head = self.head | self.snapshot | {"timestamp-ms": now, "summary": summary, "manifest-list": path}
        self.metadata["snapshots"].append(self.head)
        self.metadata["snapshot-log"].append({"timestamp-ms": now, "snapshot-id": self.head["snapshot-id"]})

    def save(self) -> None:
        self.metadata["current-snapshot-id"] = self.metadata["refs"]["main"]["snapshot-id"] = self.head["snapshot-id"]
        self.metadata["last-sequence-number"] = self.head["sequence-number"]
        self.metadata["last-updated-ms"] = self.head["timestamp-ms"]
        self.path.write_text(json.dumps(self.metadata, separators=(",", ":")))


def window(warehouse: Path, snapshots: int, width: int) -> None:
    """Each snapshot adds ten files, and removes those that were added `width` snapshots before."""
    forge = Forge(warehouse)
    [like] = forge.manifests.records
    original = Path(plain(like["data_file"]["file_path"]))
    content = original.read_bytes()
    live: deque[tuple[Record, list[Record]]] = deque()
    for n in range(1, snapshots):
        forge.begin()
        paths = [original.with_name(f"{n}-{i}-{original.name}") for i in range(FILES_PER_SNAPSHOT)]
        for path in paths:
            path.write_bytes(content)
        added = [forge.entry(like, str(path)) for path in paths]
        live.appendleft((forge.manifest(added, ADDED), added))
        deleted = live.pop()[1] if len(live) > width else []
        tombstones = [forge.manifest(deleted, DELETED)] if deleted else []
        forge.commit([*(manifest for manifest, _ in live), *tombstones, forge.seed], added, deleted)
    forge.save()


def copies(warehouse: Path, count: int) -> None:
    """Makes the table `count` times as large, with hard links to its data files."""
    forge = Forge(warehouse)
    manifests = [forge.seed]
    for n in range(1, count):
        forge.begin()
        added = []
        for like in forge.manifests.records:
            original = Path(plain(like["data_file"]["file_path"]))
            path = original.with_name(f"{n}-{original.name}")
            os.link(original, path)
            added.append(forge.entry(like, str(path)))
        manifests.insert(0, forge.manifest(added, ADDED))
        forge.commit(manifests, added, [])
    forge.save()
