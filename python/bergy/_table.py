"""A table: its rows, its metadata and its procedures."""

from __future__ import annotations

import html
import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from ._arguments import Id
from ._display import Grid, printable
from ._metadata import Column, Ref, Snapshot, column_of, refs_of, snapshots_of
from ._parameters import Params
from ._procedures import TableProcedures
from ._publishing import StagedBranch, write_audit_publish
from ._result import Result
from ._rows import Branch, RowOperations, quoted
from .errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from ._lake import Lake

SHOWN_SNAPSHOTS = 5


class Table(RowOperations, TableProcedures):
    """Holds only the name. Each method and property sees the table as it is at that moment."""

    name: str
    """The namespace and the table, with dots between."""
    catalog: str

    def __init__(self, lake: Lake, parts: Sequence[str]) -> None:
        self._lake = lake
        self.catalog = parts[0]
        self.name = ".".join(parts[1:])
        self.sql_name = ".".join(map(quoted, parts))
        self._alias = quoted(parts[-1])

    @property
    def metadata(self) -> dict[str, Any]:
        """The metadata file's JSON."""
        return self._load()[1]

    @property
    def metadata_location(self) -> str:
        return self._load()[0]

    @property
    def location(self) -> str:
        return str(self.metadata["location"])

    @property
    def properties(self) -> dict[str, str]:
        return dict(self.metadata.get("properties", {}))

    @property
    def columns(self) -> tuple[Column, ...]:
        return self._load()[2]

    @property
    def identifier_columns(self) -> list[str]:
        schema = current_schema(self.metadata)
        names = {field["id"]: field["name"] for field in schema["fields"]}
        ids = schema.get("identifier-field-ids", [])
        if not names.keys() >= set(ids):
            raise InvalidInput(f"an identifier field of {self.name} lies inside a struct", "write a MERGE in SQL")
        return [names[field_id] for field_id in ids]

    @property
    def snapshots(self) -> list[Snapshot]:
        """Those of all branches, oldest first."""
        return sorted(
            snapshots_of(self.metadata), key=lambda snapshot: (snapshot.committed_at, snapshot.sequence_number)
        )

    @property
    def refs(self) -> dict[str, Ref]:
        return refs_of(self.metadata)

    @property
    def current_snapshot(self) -> Snapshot | None:
        """The head of main, or None before the first write."""
        main = self.refs.get("main")
        return main.snapshot if main else None

    def snapshot(self, snapshot_id: int) -> Snapshot:
        for snapshot in self.snapshots:
            if snapshot.id == snapshot_id:
                return snapshot
        raise NotFound(f"{self.name} has no snapshot {snapshot_id}", "it may have expired; see Table.snapshots")

    def branch(self, name: str) -> Branch:
        """A branch that exists."""
        branches = [ref.name for ref in self.refs.values() if ref.type == "branch"]
        if name not in (*branches, "main"):
            raise NotFound(f"{self.name} has no branch {name}", "make it with create_branch, or see Table.refs")
        return Branch(self, name)

    def create_branch(self, name: str, snapshot: Id | None = None) -> Branch:
        """At a snapshot, or else at the head of main. For retention, use ALTER TABLE."""
        self._change_ref("CREATE BRANCH", name, snapshot)
        return Branch(self, name)

    def create_tag(self, name: str, snapshot: Id | None = None) -> Ref:
        self._change_ref("CREATE TAG", name, snapshot)
        return self.refs[name]

    def drop_branch(self, name: str) -> None:
        self._change_ref("DROP BRANCH", name)

    def drop_tag(self, name: str) -> None:
        self._change_ref("DROP TAG", name)

    def write_audit_publish(
        self,
        *checks: str,
        params: Mapping[str, object] | None = None,
        branch: str | None = None,
        keep_failed: bool = True,
    ) -> AbstractContextManager[StagedBranch]:
        """Gives a new branch to write to, and merges it into main when the block ends, if all checks hold.

        A check is a query that returns one boolean. In it, `candidate` is the table as it would be published, and
        `$name` is a value of `params`. If one does not hold, or the block raises, main is untouched, and the branch is
        left to look at unless `keep_failed` is false.
        """
        if not all(isinstance(check, str) for check in checks):
            raise InvalidInput("each check is a query, as a str", "give a list of them as *checks")
        return write_audit_publish(self, checks, params, branch, keep_failed)

    def __repr__(self) -> str:
        return f"<bergy.Table {self.name!r} in {self.catalog!r}>"

    def _repr_html_(self) -> str:
        """Reads no rows."""
        _, metadata, columns = self._load()
        refs, snapshots = refs_of(metadata), snapshots_of(metadata)
        totals = refs["main"].snapshot.summary if "main" in refs else {}
        facts = f"format version {metadata['format-version']}; snapshots: {len(snapshots):,}"
        facts += f"; data files: {totals['total-data-files']}" if "total-data-files" in totals else ""
        schema = [
            [column.name, column.type, "no" if column.required else "yes", column.doc or ""] for column in columns
        ]
        newest = [
            [
                str(snapshot.id),
                f"{snapshot.committed_at:%Y-%m-%d %H:%M:%S} UTC",
                snapshot.operation,
                ", ".join(name for name, ref in refs.items() if ref.snapshot.id == snapshot.id),
            ]
            for snapshot in reversed(snapshots[-SHOWN_SNAPSHOTS:])
        ]
        return (
            f"<p><code>{html.escape(printable(self.name))}</code> ({html.escape(printable(facts))})</p>"
            + Grid(["column", "type", "nullable", "comment"], schema).html()
            + (Grid(["snapshot", "committed", "operation", "refs"], newest).html() if newest else "")
        )

    def _load(self) -> tuple[str, dict[str, Any], tuple[Column, ...]]:
        with self._lake._using() as connection:
            location, text, fields = connection.load_table(self.sql_name)
        return location, json.loads(text), tuple(map(column_of, fields))

    def _change_ref(self, change: str, name: str, snapshot: Id | None = None) -> None:
        at = "" if snapshot is None else " AS OF VERSION $snapshot"
        self._lake.sql(f"ALTER TABLE {self.sql_name} {change} $name{at}", {"name": name, "snapshot": snapshot})

    def _table(self) -> Table:
        return self

    def _call(self, procedure: str, arguments: dict[str, object], params: Params = None) -> Result:
        return self._lake._call(procedure, {"table": self.sql_name, **arguments}, params)


def current_schema(metadata: dict[str, Any]) -> dict[str, Any]:
    return next(schema for schema in metadata["schemas"] if schema["schema-id"] == metadata["current-schema-id"])
