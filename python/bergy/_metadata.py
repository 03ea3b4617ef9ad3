"""Columns, snapshots and refs, as they were when the table was loaded."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any, Literal

from . import _native

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """As Iceberg's specification spells it, such as `long`, `decimal(9, 2)` or `list<string>`."""
    required: bool = False
    doc: str | None = None
    fields: tuple[Column, ...] = field(default=(), repr=False)
    """A struct's fields, a list's element, or a map's key and value."""


@dataclass(frozen=True)
class Snapshot:
    id: int
    parent_id: int | None
    committed_at: datetime
    operation: str | None
    sequence_number: int = field(repr=False)
    summary: dict[str, str] = field(repr=False, hash=False)


@dataclass(frozen=True)
class Ref:
    """A branch or a tag."""

    name: str
    type: Literal["branch", "tag"]
    snapshot: Snapshot
    max_ref_age: timedelta | None = None
    max_snapshot_age: timedelta | None = None
    min_snapshots_to_keep: int | None = None


def column_of(native: _native.Field) -> Column:
    return Column(native.name, native.type, native.required, native.doc, tuple(map(column_of, native.fields)))


def snapshots_of(metadata: dict[str, Any]) -> list[Snapshot]:
    return [
        Snapshot(
            id=snapshot["snapshot-id"],
            parent_id=snapshot.get("parent-snapshot-id"),
            committed_at=EPOCH + timedelta(milliseconds=snapshot["timestamp-ms"]),
            operation=snapshot.get("summary", {}).get("operation"),
            sequence_number=snapshot.get("sequence-number", 0),
            summary=snapshot.get("summary", {}),
        )
        for snapshot in metadata.get("snapshots", [])
    ]


def refs_of(metadata: dict[str, Any]) -> dict[str, Ref]:
    def age(milliseconds: int | None) -> timedelta | None:
        # Spark writes the largest long for "for ever".
        longest = timedelta.max // timedelta(milliseconds=1)
        return None if milliseconds is None else timedelta(milliseconds=min(milliseconds, longest))

    snapshots = {snapshot.id: snapshot for snapshot in snapshots_of(metadata)}
    return {
        name: Ref(
            name=name,
            type=ref["type"],
            snapshot=snapshots[ref["snapshot-id"]],
            max_ref_age=age(ref.get("max-ref-age-ms")),
            max_snapshot_age=age(ref.get("max-snapshot-age-ms")),
            min_snapshots_to_keep=ref.get("min-snapshots-to-keep"),
        )
        for name, ref in metadata.get("refs", {}).items()
    }
