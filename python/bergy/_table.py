"""A table and its branches: their rows, metadata and procedures."""

from __future__ import annotations

import html
import uuid
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from ._arguments import Id
from ._display import Grid, printable
from ._handle import TableHandle
from ._metadata import Column, Ref, Snapshot, refs_of, snapshots_of
from ._parameters import Params
from ._procedures import TableProcedures
from ._publishing import Audit, auditing, require_queries
from ._result import Result
from ._rows import RowOperations
from ._session import Session, log
from .errors import CommitUnknown, Error, InvalidInput, NotFound

SHOWN_SNAPSHOTS = 5


class Table(RowOperations, TableProcedures):
    """Holds only the name. Each method and property sees the table as it is at that moment."""

    name: str
    """The namespace and the table, with dots between."""
    catalog: str

    def __init__(self, handle: TableHandle) -> None:
        super().__init__(handle)
        self._handle = handle
        self.catalog, self.name = handle.catalog, handle.name

    @property
    def metadata(self) -> dict[str, Any]:
        """The metadata file's JSON."""
        return self._handle.load().metadata

    @property
    def metadata_location(self) -> str:
        return self._handle.load().location

    @property
    def location(self) -> str:
        return str(self.metadata["location"])

    @property
    def properties(self) -> dict[str, str]:
        return dict(self.metadata.get("properties", {}))

    @property
    def columns(self) -> tuple[Column, ...]:
        return self._handle.load().columns

    @property
    def identifier_columns(self) -> list[str]:
        return self._handle.identifier_columns()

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
        """The head of main, or of the connection's branch. None before the first write."""
        refs = self.refs
        head = refs.get(self._handle.session.branch) or refs.get("main")
        return head.snapshot if head else None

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
        left to look at unless `keep_failed` is false. Nested blocks are published by the outermost, in one commit.
        """
        require_queries(checks)
        staged = StagedBranch(self, f"audit_{uuid.uuid4().hex[:12]}" if branch is None else branch)

        def on_published(head: int) -> None:
            # It is published, and a job that failed now would be run again.
            with suppress(Error):
                staged.published = self.snapshot(head)
            self._drop_or_warn(staged.name)

        def on_failed(error: BaseException) -> None:
            if keep_failed or isinstance(error, CommitUnknown):
                message = "the branch %s of %s is kept for you to look at; drop it afterwards"
                log.warning(message, staged.name, self.name)
            else:
                self._drop_or_warn(staged.name)

        audit = Audit(
            self, self.name, staged.name, checks, params, lambda: self.current_snapshot, on_published, on_failed
        )
        return self._stage(staged, audit)

    def __repr__(self) -> str:
        return f"<bergy.Table {self.name!r} in {self.catalog!r}>"

    def _repr_html_(self) -> str:
        """Reads no rows."""
        _, metadata, columns = self._handle.load()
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

    def _change_ref(self, change: str, name: str, snapshot: Id | None = None) -> None:
        at = "" if snapshot is None else " AS OF VERSION $snapshot"
        self._handle.session.own_sql(
            f"ALTER TABLE {self.sql_name} {change} $name{at}", {"name": name, "snapshot": snapshot}
        )

    def _call(self, procedure: str, arguments: dict[str, object], params: Params = None) -> Result:
        return self._handle.session.call(procedure, {"table": self.sql_name, **arguments}, params)

    @contextmanager
    def _stage(self, staged: StagedBranch, audit: Audit) -> Iterator[StagedBranch]:
        if staged.name == "main":
            raise InvalidInput("main cannot be the branch to audit", "give another name, or none")
        self._refuse_wap_id()
        self.create_branch(staged.name, self.current_snapshot)
        with auditing(self._handle.session, audit):
            yield staged
            self._refuse_wap_id()

    def _refuse_wap_id(self) -> None:
        with self._handle.session.using() as connection:
            if connection.has_wap_id:
                raise InvalidInput(
                    "spark.wap.id is set, which would keep the writes off the branch", "RESET spark.wap.id"
                )

    def _drop_or_warn(self, branch: str) -> None:
        try:
            self.drop_branch(branch)
        except Error as error:
            log.warning("cannot drop the branch %s of %s: %s", branch, self.name, error)


class Branch(RowOperations):
    """One branch of a table, to read and to write."""

    table: Table
    name: str

    def __init__(self, table: Table, name: str) -> None:
        super().__init__(table._handle, name)
        self.table, self.name = table, name

    def __repr__(self) -> str:
        return f"<bergy.Branch {self.name!r} of {self.table.name!r}>"


class StagedBranch(Branch):
    """The branch of `Table.write_audit_publish`."""

    published: Snapshot | None = None
    """After the block, the head of main that it published."""


def session_of(table: Table | Branch) -> Session:
    return (table.table if isinstance(table, Branch) else table)._handle.session
