"""A method for each procedure. tools/python_sources.py writes this file, from the table of procedures."""

from __future__ import annotations

from collections.abc import Iterable

from ._arguments import OMITTED, Duration, Id, Options, Text, Time, Version
from ._parameters import Params
from ._result import Result


class Caller:
    def _call(self, procedure: str, arguments: dict[str, object], params: Params = None) -> Result:
        raise NotImplementedError


class LakeProcedures(Caller):
    def status(
        self, table: Text | None = OMITTED, *, storage: bool | None = OMITTED, as_text: bool | None = OMITTED
    ) -> Result:
        """Say what is wrong with each table, and give the command that deals with it.

        Args:
            table: A table, or a namespace for all its tables; else the whole catalog.
            storage: Measure all storage, orphans too, which lists each table's folder; true for one table.
            as_text: Instead, a few short lines for each table; the command's default on a terminal.
        """
        return self._call("status", {"table": table, "storage": storage, "as_text": as_text})

    def acknowledge(self, table: Text, *, alert: Text | None = OMITTED, dry_run: bool | None = OMITTED) -> Result:
        """Silence a table's alerts; a new or worse problem is a new alert.

        Args:
            table: The table.
            alert: Its kind, or the key that `status` gives; all that the table has now.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("acknowledge", {"table": table, "alert": alert, "dry_run": dry_run})

    def blame(
        self, table: Text, *, where: Text | None = OMITTED, to: Version | None = OMITTED, params: Params = None
    ) -> Result:
        """Show today's rows, each with the commit that last changed it.

        Args:
            table: The table.
            where: Only the rows that match this condition.
            to: A snapshot id, a ref or a timestamp; the head of main, or of the session's branch.
            params: The values of the placeholders in `where`.
        """
        return self._call("blame", {"table": table, "where": where, "to": to}, params)

    def row_history(
        self,
        table: Text,
        where: Text,
        *,
        identifier_columns: Iterable[str] | None = OMITTED,
        to: Version | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Show every change of the rows that have ever matched a condition, oldest first.

        Args:
            table: The table.
            where: The rows.
            identifier_columns: The columns that identify a row; the table's identifier fields, or else its row ids.
            to: A snapshot id, a ref or a timestamp; the head of main, or of the session's branch.
            params: The values of the placeholders in `where`.
        """
        return self._call(
            "row_history", {"table": table, "where": where, "identifier_columns": identifier_columns, "to": to}, params
        )

    def history(
        self,
        table: Text | None = OMITTED,
        *,
        since: Time | None = OMITTED,
        label: Text | None = OMITTED,
        limit: int | None = OMITTED,
        as_text: bool | None = OMITTED,
        until: Time | None = OMITTED,
        who: Text | None = OMITTED,
    ) -> Result:
        """List what any engine has done to tables and views, newest first.

        Args:
            table: A table or a namespace, also one that was dropped; else the whole catalog.
            since: Only the operations since then.
            label: Only those with this label.
            limit: At most this many; 50, or all with `since` or `label`.
            as_text: Instead, two lines for each operation; the command's default, unless it is given a format.
            until: Only the operations up to then.
            who: Only those whose `who` has this text in it, in any case.
        """
        return self._call(
            "history",
            {
                "table": table,
                "since": since,
                "label": label,
                "limit": limit,
                "as_text": as_text,
                "until": until,
                "who": who,
            },
        )

    def undo(
        self,
        operation_id: Text | None = OMITTED,
        table: Text | None = OMITTED,
        *,
        label: Text | None = OMITTED,
        since: Time | None = OMITTED,
        accept_data_loss: bool | None = OMITTED,
        table_by_table: bool | None = OMITTED,
        on_conflict: Text | None = OMITTED,
        identifier_columns: Iterable[str] | None = OMITTED,
        allow_duplicates: bool | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Take back an operation, or all with a label, and keep what came later.

        Args:
            operation_id: The operation; your own newest that is not undone yet.
            table: The table or namespace in which to look for it; the whole catalog.
            label: Instead, all the operations with this label.
            since: Look no further back than this.
            accept_data_loss: Go on where the result cannot be exact, and say what is missing.
            table_by_table: Go on in a catalog that cannot change several tables at once.
            on_conflict: For rows that have changed again since: `fail`, `skip` them, or `overwrite` the later
                change; `fail`.
            identifier_columns: The columns that identify a row, in each table that has them and no identifier
                fields; `shop.orders.id` for one.
            allow_duplicates: Without identifiers, restore a row even if a later commit has added an equal one.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "undo",
            {
                "operation_id": operation_id,
                "table": table,
                "label": label,
                "since": since,
                "accept_data_loss": accept_data_loss,
                "table_by_table": table_by_table,
                "on_conflict": on_conflict,
                "identifier_columns": identifier_columns,
                "allow_duplicates": allow_duplicates,
                "dry_run": dry_run,
            },
        )

    def rewind(
        self,
        table: Text | None = OMITTED,
        time: Time | None = OMITTED,
        *,
        accept_data_loss: bool | None = OMITTED,
        table_by_table: bool | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Put a table, a namespace or the catalog back as it was at a time.

        Args:
            table: A table or a namespace, also one that was dropped; else the whole catalog.
            time: Without an offset, in the session's time zone.
            accept_data_loss: Go on where the result cannot be exact, and say what is missing.
            table_by_table: Go on in a catalog that cannot change several tables at once.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "rewind",
            {
                "table": table,
                "time": time,
                "accept_data_loss": accept_data_loss,
                "table_by_table": table_by_table,
                "dry_run": dry_run,
            },
        )

    def undrop(
        self,
        table: Text,
        *,
        new_name: Text | None = OMITTED,
        type: Text | None = OMITTED,
        table_by_table: bool | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Bring back the table, view or namespace that was last dropped under a name.

        Args:
            table: The name that it had.
            new_name: The name to give it; the same.
            type: `table`, `view` or `namespace`; `table`.
            table_by_table: Go on in a catalog that cannot change several tables at once.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "undrop",
            {"table": table, "new_name": new_name, "type": type, "table_by_table": table_by_table, "dry_run": dry_run},
        )

    def dropped_tables(self, table: Text | None = OMITTED, *, type: Text | None = OMITTED) -> Result:
        """List the dropped tables, newest first.

        Args:
            table: A table or a namespace, also one that was dropped; else the whole catalog.
            type: `table` or `view`; `table`.
        """
        return self._call("dropped_tables", {"table": table, "type": type})

    def start_journal(self, table: Text | None = OMITTED, *, dry_run: bool | None = OMITTED) -> Result:
        """Have a PostgreSQL catalog record every change from now on, as SQLite does by itself.

        Args:
            table: The catalog, or anything in it; the current one.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("start_journal", {"table": table, "dry_run": dry_run})

    def rollback_to_snapshot(
        self,
        table: Text,
        snapshot_id: Id,
        *,
        restore_schema: bool | None = OMITTED,
        expected_snapshot_id: Id | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Move main back to one of its ancestors.

        Args:
            table: The table.
            snapshot_id: The ancestor.
            restore_schema: Also make that snapshot's schema the table's.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "rollback_to_snapshot",
            {
                "table": table,
                "snapshot_id": snapshot_id,
                "restore_schema": restore_schema,
                "expected_snapshot_id": expected_snapshot_id,
                "dry_run": dry_run,
            },
        )

    def rollback_to_timestamp(
        self, table: Text, timestamp: Time, *, expected_snapshot_id: Id | None = OMITTED, dry_run: bool | None = OMITTED
    ) -> Result:
        """Move main back to where it was before a time, or else to its newest ancestor from before then.

        Args:
            table: The table.
            timestamp: Without an offset, in the session's time zone.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "rollback_to_timestamp",
            {"table": table, "timestamp": timestamp, "expected_snapshot_id": expected_snapshot_id, "dry_run": dry_run},
        )

    def set_current_snapshot(
        self,
        table: Text,
        *,
        snapshot_id: Id | None = OMITTED,
        ref: Text | None = OMITTED,
        schema_id: int | None = OMITTED,
        expected_snapshot_id: Id | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Move main to any snapshot.

        Args:
            table: The table.
            snapshot_id: The snapshot.
            ref: Or the branch or tag that names it.
            schema_id: Also go back to this schema, as in undoing `restore_schema`.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "set_current_snapshot",
            {
                "table": table,
                "snapshot_id": snapshot_id,
                "ref": ref,
                "schema_id": schema_id,
                "expected_snapshot_id": expected_snapshot_id,
                "dry_run": dry_run,
            },
        )

    def cherrypick_snapshot(
        self,
        table: Text,
        snapshot_id: Id,
        *,
        check: Text | None = OMITTED,
        expected_snapshot_id: Id | None = OMITTED,
        dry_run: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Bring an append or a dynamic overwrite from elsewhere to main.

        Args:
            table: The table.
            snapshot_id: The snapshot.
            check: A query that must return true; in it, `candidate` is the table as it would be published.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
            params: The values of the placeholders in `check`.
        """
        return self._call(
            "cherrypick_snapshot",
            {
                "table": table,
                "snapshot_id": snapshot_id,
                "check": check,
                "expected_snapshot_id": expected_snapshot_id,
                "dry_run": dry_run,
            },
            params,
        )

    def publish_changes(
        self,
        table: Text,
        wap_id: Text,
        *,
        check: Text | None = OMITTED,
        expected_snapshot_id: Id | None = OMITTED,
        dry_run: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Bring the write that was staged under a spark.wap.id to main.

        Args:
            table: The table.
            wap_id: The id.
            check: A query that must return true; in it, `candidate` is the table as it would be published.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
            params: The values of the placeholders in `check`.
        """
        return self._call(
            "publish_changes",
            {
                "table": table,
                "wap_id": wap_id,
                "check": check,
                "expected_snapshot_id": expected_snapshot_id,
                "dry_run": dry_run,
            },
            params,
        )

    def fast_forward(
        self,
        table: Text,
        branch: Text,
        to: Text,
        *,
        check: Text | None = OMITTED,
        expected_snapshot_id: Id | None = OMITTED,
        dry_run: bool | None = OMITTED,
        allow_rolled_back: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Move a branch ahead to the head of another.

        Args:
            table: The table.
            branch: The branch to move; it is created if it is missing.
            to: The branch or tag to move it to.
            check: A query that must return true; in it, `candidate` is the table as it would be published.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
            allow_rolled_back: Also bring back commits that main was rolled back from.
            params: The values of the placeholders in `check`.
        """
        return self._call(
            "fast_forward",
            {
                "table": table,
                "branch": branch,
                "to": to,
                "check": check,
                "expected_snapshot_id": expected_snapshot_id,
                "dry_run": dry_run,
                "allow_rolled_back": allow_rolled_back,
            },
            params,
        )

    def ancestors_of(self, table: Text, *, snapshot_id: Id | None = OMITTED) -> Result:
        """List a snapshot and its ancestors, newest first.

        Args:
            table: The table.
            snapshot_id: The head of main if not given.
        """
        return self._call("ancestors_of", {"table": table, "snapshot_id": snapshot_id})

    def diff(
        self,
        table: Text,
        from_: Version,
        *,
        to: Version | None = OMITTED,
        identifier_columns: Iterable[str] | None = OMITTED,
        summary: bool | None = OMITTED,
        where: Text | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Show the rows that differ between two versions.

        Args:
            table: The table.
            from_: A snapshot id, a ref or a timestamp.
            to: The same; the head of main, or of the session's branch.
            identifier_columns: The columns that identify a row; the table's identifier fields.
            summary: Instead, count `inserted_rows`, `deleted_rows` and `updated_rows` for each `partition`.
            where: Only the changes of rows that match this condition, before or after.
            params: The values of the placeholders in `where`.
        """
        return self._call(
            "diff",
            {
                "table": table,
                "from": from_,
                "to": to,
                "identifier_columns": identifier_columns,
                "summary": summary,
                "where": where,
            },
            params,
        )

    def create_changelog_view(
        self,
        table: Text,
        *,
        changelog_view: Text | None = OMITTED,
        options: Options | None = OMITTED,
        compute_updates: bool | None = OMITTED,
        identifier_columns: Iterable[str] | None = OMITTED,
        net_changes: bool | None = OMITTED,
    ) -> Result:
        """Make a temporary view of the rows that each commit changed.

        Args:
            table: The table.
            changelog_view: Its name; the table's with `_changes`.
            options: `start-snapshot-id` or `start-timestamp`, exclusive; `end-snapshot-id` or `end-timestamp`,
                inclusive.
            compute_updates: Pair rows into UPDATE_BEFORE and UPDATE_AFTER; true if `identifier_columns` are given.
            identifier_columns: The columns that identify a row; the table's identifier fields.
            net_changes: Leave out changes that a later commit undid.
        """
        return self._call(
            "create_changelog_view",
            {
                "table": table,
                "changelog_view": changelog_view,
                "options": options,
                "compute_updates": compute_updates,
                "identifier_columns": identifier_columns,
                "net_changes": net_changes,
            },
        )

    def revert_snapshot(
        self,
        table: Text,
        snapshot_id: Id,
        *,
        branch: Text | None = OMITTED,
        where: Text | None = OMITTED,
        identifier_columns: Iterable[str] | None = OMITTED,
        check: Text | None = OMITTED,
        on_conflict: Text | None = OMITTED,
        allow_duplicates: bool | None = OMITTED,
        expected_snapshot_id: Id | None = OMITTED,
        dry_run: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Undo one commit with a new one, and keep those that came after it.

        Args:
            table: The table.
            snapshot_id: The commit to undo.
            branch: The branch to undo it on; that of `spark.wap.branch`, or main.
            where: Undo only its changes to the rows that match this condition.
            identifier_columns: The columns that identify a row; the table's identifier fields.
            check: A query that must return true; in it, `candidate` is the table as it would be published.
            on_conflict: For rows that have changed again since: `fail`, `skip` them, or `overwrite` the later
                change; `fail`.
            allow_duplicates: Without identifiers, restore a row even if a later commit has added an equal one.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
            params: The values of the placeholders in `where` and then `check`.
        """
        return self._call(
            "revert_snapshot",
            {
                "table": table,
                "snapshot_id": snapshot_id,
                "branch": branch,
                "where": where,
                "identifier_columns": identifier_columns,
                "check": check,
                "on_conflict": on_conflict,
                "allow_duplicates": allow_duplicates,
                "expected_snapshot_id": expected_snapshot_id,
                "dry_run": dry_run,
            },
            params,
        )

    def merge_branch(
        self,
        table: Text,
        source: Version,
        *,
        branch: Text | None = OMITTED,
        check: Text | None = OMITTED,
        identifier_columns: Iterable[str] | None = OMITTED,
        on_conflict: Text | None = OMITTED,
        expected_snapshot_id: Id | None = OMITTED,
        dry_run: bool | None = OMITTED,
        allow_rolled_back: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Bring the changes of a branch to another, also when both have moved.

        Args:
            table: The table.
            source: The branch, tag or snapshot to merge.
            branch: The branch to merge into; main, or the session's branch if that is not the source.
            check: A query that must return true; in it, `candidate` is the table as it would be published.
            identifier_columns: The columns that identify a row; the table's identifier fields.
            on_conflict: For rows that both sides have changed: `fail`, or take those of the `source` or of the
                `target`; `fail`.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
            allow_rolled_back: Also bring back commits that main was rolled back from.
            params: The values of the placeholders in `check`.
        """
        return self._call(
            "merge_branch",
            {
                "table": table,
                "source": source,
                "branch": branch,
                "check": check,
                "identifier_columns": identifier_columns,
                "on_conflict": on_conflict,
                "expected_snapshot_id": expected_snapshot_id,
                "dry_run": dry_run,
                "allow_rolled_back": allow_rolled_back,
            },
            params,
        )

    def branches(self, table: Text | None = OMITTED) -> Result:
        """List the branches of the lake, each with its tables and views.

        Args:
            table: Only this table or namespace; the whole catalog.
        """
        return self._call("branches", {"table": table})

    def diff_branch(self, branch: Text, table: Text | None = OMITTED) -> Result:
        """Count what a branch has changed in each table since it left main.

        Args:
            branch: The branch.
            table: Only this table or namespace; the whole catalog.
        """
        return self._call("diff_branch", {"branch": branch, "table": table})

    def publish(
        self,
        branch: Text,
        table: Text | None = OMITTED,
        *,
        check: Text | None = OMITTED,
        keep_branch: bool | None = OMITTED,
        if_exists: bool | None = OMITTED,
        on_conflict: Text | None = OMITTED,
        identifier_columns: Iterable[str] | None = OMITTED,
        dry_run: bool | None = OMITTED,
        allow_rolled_back: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Merge a branch of every table into main, as one commit, if its checks hold.

        Args:
            branch: The branch.
            table: Only this table or namespace; the whole catalog.
            check: Queries that must each return true, or else no row; they read each table as it would be
                published.
            keep_branch: Do not drop the branch.
            if_exists: It is no error if nothing is on the branch.
            on_conflict: For rows that both sides have changed: `fail`, or take those of the `source` or of the
                `target`; `fail`.
            identifier_columns: The columns that identify a row, in each table that has them and no identifier
                fields; `shop.orders.id` for one.
            dry_run: Return what would happen, and change nothing.
            allow_rolled_back: Also bring back commits that main was rolled back from.
            params: The values of the placeholders in `check`.
        """
        return self._call(
            "publish",
            {
                "branch": branch,
                "table": table,
                "check": check,
                "keep_branch": keep_branch,
                "if_exists": if_exists,
                "on_conflict": on_conflict,
                "identifier_columns": identifier_columns,
                "dry_run": dry_run,
                "allow_rolled_back": allow_rolled_back,
            },
            params,
        )

    def drop_branch(
        self,
        branch: Text,
        table: Text | None = OMITTED,
        *,
        if_exists: bool | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Drop a branch from every table, with the tables and views that were created on it.

        Args:
            branch: The branch.
            table: Only this table or namespace; the whole catalog.
            if_exists: It is no error if nothing is on the branch.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("drop_branch", {"branch": branch, "table": table, "if_exists": if_exists, "dry_run": dry_run})

    def bisect(
        self,
        table: Text,
        check: Text,
        *,
        good: Version | None = OMITTED,
        bad: Version | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Find the first snapshot at which a check turns false.

        Args:
            table: The table.
            check: A query that returns true for a good state; in it, `candidate` is the table at a snapshot.
            good: A snapshot id, a ref or a timestamp at which it is true; the oldest ancestor.
            bad: One at which it is false; the head of main.
            params: The values of the placeholders in `check`.
        """
        return self._call("bisect", {"table": table, "check": check, "good": good, "bad": bad}, params)

    def check_table(self, table: Text | None = OMITTED, *, deep: bool | None = OMITTED) -> Result:
        """Check every snapshot against its files.

        Args:
            table: A table, or a namespace for all its tables; else the whole catalog.
            deep: Also read every file, and compare its row count and bounds.
        """
        return self._call("check_table", {"table": table, "deep": deep})

    def repair_table(
        self,
        table: Text,
        *,
        accept_data_loss: bool | None = OMITTED,
        deep: bool | None = OMITTED,
        backup: Text | None = OMITTED,
        store: Text | None = OMITTED,
        store_options: Options | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Mend what check_table finds.

        Args:
            table: The table.
            accept_data_loss: Also drop lost files, and the past snapshots that need them.
            deep: Also read every file, and compare its row count and bounds.
            backup: First fetch what is missing or damaged from the backup in this folder.
            store: The configured catalog whose storage settings reach the backup; the one in use.
            store_options: Storage settings for the backup, such as `s3.endpoint`, on top of those.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "repair_table",
            {
                "table": table,
                "accept_data_loss": accept_data_loss,
                "deep": deep,
                "backup": backup,
                "store": store,
                "store_options": store_options,
                "dry_run": dry_run,
            },
        )

    def explain_retention(self, table: Text | None = OMITTED, *, storage: bool | None = OMITTED) -> Result:
        """Say what keeps each snapshot, until when, and where the table's storage goes.

        Args:
            table: A table, or a namespace for all its tables; else the whole catalog.
            storage: Instead, return the `files` and `bytes` of each `use` of storage.
        """
        return self._call("explain_retention", {"table": table, "storage": storage})

    def rewrite_data_files(
        self,
        table: Text,
        *,
        strategy: Text | None = OMITTED,
        sort_order: Text | None = OMITTED,
        options: Options | None = OMITTED,
        where: Text | None = OMITTED,
        branch: Text | None = OMITTED,
        dry_run: bool | None = OMITTED,
        ray: Text | None = OMITTED,
        ray_options: Options | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Compact small files and apply deletes, optionally sorting.

        Args:
            table: The table.
            strategy: `binpack` or `sort`.
            sort_order: Such as `id DESC NULLS LAST`, `zorder(x, y)` or `hilbert(x, y)`; the table's if not given.
            options: Spark's options, such as `min-input-files`, `target-file-size-bytes` and `rewrite-all`.
            where: Only the files that may hold rows that match this condition.
            branch: main if not given.
            dry_run: Return what would happen, and change nothing.
            ray: Rewrite files on the Ray cluster at this address, such as `auto` or `head:6379`.
            ray_options: Ray's options for each task, such as `num_cpus` and `max_retries`.
            params: The values of the placeholders in `where`.
        """
        return self._call(
            "rewrite_data_files",
            {
                "table": table,
                "strategy": strategy,
                "sort_order": sort_order,
                "options": options,
                "where": where,
                "branch": branch,
                "dry_run": dry_run,
                "ray": ray,
                "ray_options": ray_options,
            },
            params,
        )

    def rewrite_position_delete_files(
        self,
        table: Text,
        *,
        options: Options | None = OMITTED,
        where: Text | None = OMITTED,
        dry_run: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Merge position deletes, into deletion vectors in version 3, and drop dead ones.

        Args:
            table: The table.
            options: Spark's options, such as `min-input-files`, `target-file-size-bytes` and `rewrite-all`.
            where: Only the files that may hold rows that match this condition.
            dry_run: Return what would happen, and change nothing.
            params: The values of the placeholders in `where`.
        """
        return self._call(
            "rewrite_position_delete_files",
            {"table": table, "options": options, "where": where, "dry_run": dry_run},
            params,
        )

    def convert_equality_deletes(
        self, table: Text, *, where: Text | None = OMITTED, dry_run: bool | None = OMITTED, params: Params = None
    ) -> Result:
        """Turn equality deletes into position deletes or vectors, which more engines read.

        Args:
            table: The table.
            where: Only the files that may hold rows that match this condition.
            dry_run: Return what would happen, and change nothing.
            params: The values of the placeholders in `where`.
        """
        return self._call("convert_equality_deletes", {"table": table, "where": where, "dry_run": dry_run}, params)

    def rewrite_manifests(
        self,
        table: Text,
        *,
        spec_id: int | None = OMITTED,
        sort_by: Iterable[str] | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Merge manifests, and cluster their entries by partition.

        Args:
            table: The table.
            spec_id: The partition spec whose manifests are rewritten; the current one if not given.
            sort_by: Partition fields; all if not given.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "rewrite_manifests", {"table": table, "spec_id": spec_id, "sort_by": sort_by, "dry_run": dry_run}
        )

    def compute_table_stats(
        self,
        table: Text,
        *,
        snapshot_id: Id | None = OMITTED,
        columns: Iterable[str] | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Estimate each column's distinct values, for query planners.

        Args:
            table: The table.
            snapshot_id: The head of main if not given.
            columns: All primitive top-level columns if not given.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "compute_table_stats", {"table": table, "snapshot_id": snapshot_id, "columns": columns, "dry_run": dry_run}
        )

    def compute_partition_stats(
        self, table: Text, *, snapshot_id: Id | None = OMITTED, dry_run: bool | None = OMITTED
    ) -> Result:
        """Write a file of counts for each partition.

        Args:
            table: The table.
            snapshot_id: The head of main if not given.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("compute_partition_stats", {"table": table, "snapshot_id": snapshot_id, "dry_run": dry_run})

    def rewrite_table_path(
        self,
        table: Text,
        source_prefix: Text,
        target_prefix: Text,
        *,
        start_version: Text | None = OMITTED,
        end_version: Text | None = OMITTED,
        staging_location: Text | None = OMITTED,
        create_file_list: bool | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Stage a copy of the table's metadata under another prefix, with a list of the files to copy.

        Args:
            table: The table.
            source_prefix: What all the table's paths begin with.
            target_prefix: What replaces it.
            start_version: The metadata file that was copied last.
            end_version: The metadata file to copy; the current one if not given.
            staging_location: A new folder in the table's metadata folder if not given.
            create_file_list: Write the CSV of sources and targets; true.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "rewrite_table_path",
            {
                "table": table,
                "source_prefix": source_prefix,
                "target_prefix": target_prefix,
                "start_version": start_version,
                "end_version": end_version,
                "staging_location": staging_location,
                "create_file_list": create_file_list,
                "dry_run": dry_run,
            },
        )

    def maintain(
        self,
        table: Text | None = OMITTED,
        *,
        remove_orphans: bool | None = OMITTED,
        dry_run: bool | None = OMITTED,
        ray: Text | None = OMITTED,
        ray_options: Options | None = OMITTED,
    ) -> Result:
        """Do whatever maintenance is due, in a safe order, and say why.

        Args:
            table: A table, or a namespace for all the tables in and under it; the whole catalog.
            remove_orphans: Also remove orphan files that are older than three days.
            dry_run: Return what would happen, and change nothing.
            ray: Rewrite files on the Ray cluster at this address, such as `auto` or `head:6379`.
            ray_options: Ray's options for each task, such as `num_cpus` and `max_retries`.
        """
        return self._call(
            "maintain",
            {
                "table": table,
                "remove_orphans": remove_orphans,
                "dry_run": dry_run,
                "ray": ray,
                "ray_options": ray_options,
            },
        )

    def expire_snapshots(
        self,
        table: Text,
        *,
        older_than: Time | None = OMITTED,
        retain_last: int | None = OMITTED,
        max_concurrent_deletes: int | None = OMITTED,
        snapshot_ids: Iterable[Id] | None = OMITTED,
        clean_expired_metadata: bool | None = OMITTED,
        grace_period: Duration | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Remove old snapshots and, after a grace period, delete the files that nothing else needs.

        Args:
            table: The table.
            older_than: Expire what was committed before this. Without it, every state of the last five days stays,
                or by `history.expire.max-snapshot-age-ms`.
            retain_last: How many snapshots each branch keeps whatever their age; 1, or by `history.expire.min-
                snapshots-to-keep`.
            max_concurrent_deletes: How many deletions run at once.
            snapshot_ids: Snapshots that go whatever their age.
            clean_expired_metadata: Also drop the schemas and partition specs that nothing uses.
            grace_period: Keep the files for this long, for a later expiry to delete; three days, or by
                `history.expire.grace-period-ms` or `BERGY_GRACE_PERIOD`.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "expire_snapshots",
            {
                "table": table,
                "older_than": older_than,
                "retain_last": retain_last,
                "max_concurrent_deletes": max_concurrent_deletes,
                "snapshot_ids": snapshot_ids,
                "clean_expired_metadata": clean_expired_metadata,
                "grace_period": grace_period,
                "dry_run": dry_run,
            },
        )

    def restore_snapshot(self, table: Text, snapshot_id: Id, tag: Text, *, dry_run: bool | None = OMITTED) -> Result:
        """Bring back a snapshot that is in its grace period, under a tag.

        Args:
            table: The table.
            snapshot_id: The expired snapshot.
            tag: The name of the new tag.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "restore_snapshot", {"table": table, "snapshot_id": snapshot_id, "tag": tag, "dry_run": dry_run}
        )

    def free_space(self, table: Text, *, purged: bool | None = OMITTED, dry_run: bool | None = OMITTED) -> Result:
        """End grace periods now, and delete the files of expired snapshots and purged tables for good.

        Args:
            table: A table, also one that was purged, or a namespace for all the tables in and under it.
            purged: Only the tables that were purged. Without it, a name that a table has now means that table
                alone.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("free_space", {"table": table, "purged": purged, "dry_run": dry_run})

    def remove_orphan_files(
        self,
        table: Text,
        *,
        older_than: Time | None = OMITTED,
        location: Text | None = OMITTED,
        dry_run: bool | None = OMITTED,
        max_concurrent_deletes: int | None = OMITTED,
        file_list_view: Text | None = OMITTED,
        equal_schemes: Options | None = OMITTED,
        equal_authorities: Options | None = OMITTED,
        prefix_mismatch_mode: Text | None = OMITTED,
        allow_recent: bool | None = OMITTED,
    ) -> Result:
        """Delete old files in the table's folder that nothing refers to.

        Args:
            table: The table.
            older_than: The cutoff; three days ago.
            location: The folder to look in; the table's.
            dry_run: Return what would happen, and change nothing.
            max_concurrent_deletes: How many deletions run at once.
            file_list_view: A table or view with `file_path` and `last_modified`, in place of a listing.
            equal_schemes: Schemes that mean the same storage, such as `map('s3a,s3n', 's3')`.
            equal_authorities: The same for hosts and buckets.
            prefix_mismatch_mode: `ERROR`, `IGNORE` or `DELETE`, for a file that the table has under another scheme
                or authority.
            allow_recent: Accept a cutoff within the last day, which may take the files of a running write.
        """
        return self._call(
            "remove_orphan_files",
            {
                "table": table,
                "older_than": older_than,
                "location": location,
                "dry_run": dry_run,
                "max_concurrent_deletes": max_concurrent_deletes,
                "file_list_view": file_list_view,
                "equal_schemes": equal_schemes,
                "equal_authorities": equal_authorities,
                "prefix_mismatch_mode": prefix_mismatch_mode,
                "allow_recent": allow_recent,
            },
        )

    def register_table(self, table: Text, metadata_file: Text, *, dry_run: bool | None = OMITTED) -> Result:
        """Add an existing table to the catalog by its metadata file.

        Args:
            table: The table.
            metadata_file: The table's current `*.metadata.json`.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("register_table", {"table": table, "metadata_file": metadata_file, "dry_run": dry_run})

    def unregister_table(self, table: Text, *, dry_run: bool | None = OMITTED) -> Result:
        """Remove a table from the catalog, and keep its files.

        Args:
            table: The table.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("unregister_table", {"table": table, "dry_run": dry_run})

    def add_files(
        self,
        table: Text,
        source_table: Text,
        *,
        partition_filter: Options | None = OMITTED,
        check_duplicate_files: bool | None = OMITTED,
        check_rows: bool | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Append files to a table where they lie.

        Args:
            table: The table.
            source_table: A folder of Parquet, ORC or Avro files, with or without Hive-style partition folders; also
                as `` `parquet`.`folder` ``.
            partition_filter: Only these partition folders.
            check_duplicate_files: Refuse files that are in the table already; true.
            check_rows: Read every row first; true. False believes Parquet's footers where it can.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "add_files",
            {
                "table": table,
                "source_table": source_table,
                "partition_filter": partition_filter,
                "check_duplicate_files": check_duplicate_files,
                "check_rows": check_rows,
                "dry_run": dry_run,
            },
        )

    def snapshot(
        self,
        source_table: Text,
        table: Text,
        *,
        location: Text | None = OMITTED,
        properties: Options | None = OMITTED,
        check_rows: bool | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Make a trial table over a folder's files, which it never deletes.

        Args:
            source_table: A folder of Parquet, ORC or Avro files, with or without Hive-style partition folders; also
                as `` `parquet`.`folder` ``.
            table: The table.
            location: The new table's folder.
            properties: Properties for the new table.
            check_rows: Read every row first; true. False believes Parquet's footers where it can.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "snapshot",
            {
                "source_table": source_table,
                "table": table,
                "location": location,
                "properties": properties,
                "check_rows": check_rows,
                "dry_run": dry_run,
            },
        )

    def migrate(
        self,
        table: Text,
        *,
        properties: Options | None = OMITTED,
        source_table: Text | None = OMITTED,
        check_rows: bool | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Turn a folder of files into a table, in place.

        Args:
            table: The table.
            properties: Properties for the new table.
            source_table: The folder; if not given, the one that the table would have in the warehouse.
            check_rows: Read every row first; true. False believes Parquet's footers where it can.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "migrate",
            {
                "table": table,
                "properties": properties,
                "source_table": source_table,
                "check_rows": check_rows,
                "dry_run": dry_run,
            },
        )

    def ingest(
        self,
        source: Text,
        into: Text,
        *,
        once: bool | None = OMITTED,
        key: Iterable[str] | None = OMITTED,
        partition_by: Text | None = OMITTED,
        evolve_schema: bool | None = OMITTED,
        rejects: Text | None = OMITTED,
        commit_every: Duration | None = OMITTED,
        wait: Duration | None = OMITTED,
        metrics_file: Text | None = OMITTED,
        afresh: bool | None = OMITTED,
        skip_missing: bool | None = OMITTED,
        tables: Iterable[str] | None = OMITTED,
        release: bool | None = OMITTED,
        envelope: Text | None = OMITTED,
        kafka_config: Text | None = OMITTED,
        settle: Duration | None = OMITTED,
        ignore_folder: Iterable[str] | None = OMITTED,
        input_format: Text | None = OMITTED,
        encoding: Text | None = OMITTED,
        delimiter: Text | None = OMITTED,
        decimal: Text | None = OMITTED,
        date_order: Text | None = OMITTED,
        skip_rows: int | None = OMITTED,
        skip_footer: int | None = OMITTED,
        no_header: bool | None = OMITTED,
        quote: Text | None = OMITTED,
        escape: Text | None = OMITTED,
        null: Iterable[str] | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        r"""Keep tables in step with a folder, a PostgreSQL database or a Kafka topic.

        Args:
            source: A folder or a pattern, `postgres://USER@HOST/DATABASE`, or `kafka://HOST:PORT/TOPIC`.
            into: The table, or for PostgreSQL the namespace; created if absent.
            once: Stop when it has caught up.
            key: Replace rows by these columns, and do not append.
            partition_by: For a new table, such as `day(ts), region`.
            evolve_schema: Add the columns that the table lacks, and widen types; always so for PostgreSQL.
            rejects: A table for bad records, which otherwise stop the stream.
            commit_every: The time between commits; 5s.
            wait: How long a source may be away; for ever, or 30s with `once`.
            metrics_file: A file to keep current, in Prometheus's format.
            afresh: Replace the rows by all that the source has now, and stop.
            skip_missing: Go on without the files or records that the table lacks, and that are gone.
            tables: PostgreSQL: the tables to follow, such as `public.orders`.
            release: PostgreSQL: only remove the stream's slot and publication.
            envelope: Kafka: `debezium` if the records are its change events.
            kafka_config: Kafka: a file of librdkafka's settings, such as those for SASL and TLS.
            settle: A folder: how long a file must have been unchanged; 2s, or 0s in an object store.
            ignore_folder: Folders named KEY=... are no column; may be repeated.
            input_format: csv, tsv, json, jsonl or parquet; found out if not given.
            encoding: Such as cp932, cp949 or windows-1252.
            delimiter: Between the cells of a CSV.
            decimal: The decimal mark, . or ,.
            date_order: dmy, mdy or ymd, for dates such as 03/04/2026.
            skip_rows: Lines above the header.
            skip_footer: Lines below the data; 0 confirms that the last row is data.
            no_header: The cells are the table's columns in order, or _c0, _c1, ....
            quote: The character around a cell, or none; " if not given.
            escape: The character before a quote within a cell, such as Spark's \.
            null: A spelling of null, such as NA; may be repeated.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "ingest",
            {
                "source": source,
                "into": into,
                "once": once,
                "key": key,
                "partition_by": partition_by,
                "evolve_schema": evolve_schema,
                "rejects": rejects,
                "commit_every": commit_every,
                "wait": wait,
                "metrics_file": metrics_file,
                "afresh": afresh,
                "skip_missing": skip_missing,
                "tables": tables,
                "release": release,
                "envelope": envelope,
                "kafka_config": kafka_config,
                "settle": settle,
                "ignore_folder": ignore_folder,
                "input_format": input_format,
                "encoding": encoding,
                "delimiter": delimiter,
                "decimal": decimal,
                "date_order": date_order,
                "skip_rows": skip_rows,
                "skip_footer": skip_footer,
                "no_header": no_header,
                "quote": quote,
                "escape": escape,
                "null": null,
                "dry_run": dry_run,
            },
        )

    def clone(
        self,
        table: Text,
        source: Text,
        *,
        version: Text | None = OMITTED,
        as_of: Time | None = OMITTED,
        files: Text | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Make a table or a namespace that starts with another's rows, without copying them.

        Args:
            table: The new table or namespace.
            source: The table or namespace to clone.
            version: A table's snapshot id or ref; the head of main.
            as_of: Clone it as it was at this time.
            files: `share`, `copy`, or on a local disk `link`; `share`.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "clone",
            {"table": table, "source": source, "version": version, "as_of": as_of, "files": files, "dry_run": dry_run},
        )

    def detach_clone(self, table: Text, *, link: bool | None = OMITTED, dry_run: bool | None = OMITTED) -> Result:
        """Give a clone its own copy of the files that it shares.

        Args:
            table: The table.
            link: Make hard links, on a local disk.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("detach_clone", {"table": table, "link": link, "dry_run": dry_run})

    def relocate(self, *, from_: Text | None = OMITTED, dry_run: bool | None = OMITTED) -> Result:
        """Adopt a warehouse that was moved or copied.

        Args:
            from_: The warehouse's old folder, if the catalog is a database that has not moved with it.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("relocate", {"from": from_, "dry_run": dry_run})

    def erase(
        self,
        table: Text,
        where: Text,
        *,
        confirm: bool | None = OMITTED,
        backup: Iterable[str] | None = OMITTED,
        give_up_history: bool | None = OMITTED,
        store: Text | None = OMITTED,
        store_options: Options | None = OMITTED,
        dry_run: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Remove rows for good from all of a table's history, its clones and its backups.

        Args:
            table: The table.
            where: The rows; it may name columns that have been renamed or dropped.
            confirm: Do it; without this, it only shows what it would do.
            backup: The folders of backups to erase them from too.
            give_up_history: If the catalog cannot keep the history, keep only the heads of branches and tags.
            store: The configured catalog whose storage settings reach the backup; the one in use.
            store_options: Storage settings for the backup, such as `s3.endpoint`, on top of those.
            dry_run: Return what would happen, and change nothing.
            params: The values of the placeholders in `where`.
        """
        return self._call(
            "erase",
            {
                "table": table,
                "where": where,
                "confirm": confirm,
                "backup": backup,
                "give_up_history": give_up_history,
                "store": store,
                "store_options": store_options,
                "dry_run": dry_run,
            },
            params,
        )

    def backup_create(
        self,
        place: Text,
        table: Text | None = OMITTED,
        *,
        recheck: bool | None = OMITTED,
        store: Text | None = OMITTED,
        store_options: Options | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Copy tables and views, as of one moment and with their history, to a backup; it copies only what is new.

        Args:
            place: The backup's folder, local or in a store.
            table: A table or a namespace; the whole catalog.
            recheck: Read the copies that are there already, and replace those that are damaged.
            store: The configured catalog whose storage settings reach the backup; the one in use.
            store_options: Storage settings for the backup, such as `s3.endpoint`, on top of those.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "backup_create",
            {
                "place": place,
                "table": table,
                "recheck": recheck,
                "store": store,
                "store_options": store_options,
                "dry_run": dry_run,
            },
        )

    def backup_list(
        self, place: Text, *, store: Text | None = OMITTED, store_options: Options | None = OMITTED
    ) -> Result:
        """List the moments that a backup has, oldest first.

        Args:
            place: The backup's folder, local or in a store.
            store: The configured catalog whose storage settings reach the backup; the one in use.
            store_options: Storage settings for the backup, such as `s3.endpoint`, on top of those.
        """
        return self._call("backup_list", {"place": place, "store": store, "store_options": store_options})

    def backup_verify(
        self, place: Text, *, store: Text | None = OMITTED, store_options: Options | None = OMITTED
    ) -> Result:
        """Read all of a backup, and compare it with its checksums.

        Args:
            place: The backup's folder, local or in a store.
            store: The configured catalog whose storage settings reach the backup; the one in use.
            store_options: Storage settings for the backup, such as `s3.endpoint`, on top of those.
        """
        return self._call("backup_verify", {"place": place, "store": store, "store_options": store_options})

    def backup_prune(
        self,
        place: Text,
        *,
        older_than: Time | None = OMITTED,
        retain_last: int | None = OMITTED,
        store: Text | None = OMITTED,
        store_options: Options | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Remove old moments from a backup, and the files that no other needs.

        Args:
            place: The backup's folder, local or in a store.
            older_than: Remove those from before this time.
            retain_last: Keep at least so many of each table, namespace or catalog; with older_than, 1.
            store: The configured catalog whose storage settings reach the backup; the one in use.
            store_options: Storage settings for the backup, such as `s3.endpoint`, on top of those.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "backup_prune",
            {
                "place": place,
                "older_than": older_than,
                "retain_last": retain_last,
                "store": store,
                "store_options": store_options,
                "dry_run": dry_run,
            },
        )

    def backup_restore(
        self,
        place: Text,
        table: Text | None = OMITTED,
        *,
        as_of: Time | None = OMITTED,
        backup_id: Text | None = OMITTED,
        new_name: Text | None = OMITTED,
        replace: bool | None = OMITTED,
        store: Text | None = OMITTED,
        store_options: Options | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Bring tables and views from a backup into the catalog, with their snapshot ids.

        Args:
            place: The backup's folder, local or in a store.
            table: A table or a namespace; all that the backup has.
            as_of: Take the newest backup from before this time.
            backup_id: Take this one.
            new_name: Give the table or namespace this name.
            replace: Drop what has the name now; its files are kept, and that can be undone.
            store: The configured catalog whose storage settings reach the backup; the one in use.
            store_options: Storage settings for the backup, such as `s3.endpoint`, on top of those.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "backup_restore",
            {
                "place": place,
                "table": table,
                "as_of": as_of,
                "backup_id": backup_id,
                "new_name": new_name,
                "replace": replace,
                "store": store,
                "store_options": store_options,
                "dry_run": dry_run,
            },
        )


class TableProcedures(Caller):
    def status(self, *, storage: bool | None = OMITTED, as_text: bool | None = OMITTED) -> Result:
        """Say what is wrong with each table, and give the command that deals with it.

        Args:
            storage: Measure all storage, orphans too, which lists each table's folder; true for one table.
            as_text: Instead, a few short lines for each table; the command's default on a terminal.
        """
        return self._call("status", {"storage": storage, "as_text": as_text})

    def acknowledge(self, *, alert: Text | None = OMITTED, dry_run: bool | None = OMITTED) -> Result:
        """Silence a table's alerts; a new or worse problem is a new alert.

        Args:
            alert: Its kind, or the key that `status` gives; all that the table has now.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("acknowledge", {"alert": alert, "dry_run": dry_run})

    def blame(self, *, where: Text | None = OMITTED, to: Version | None = OMITTED, params: Params = None) -> Result:
        """Show today's rows, each with the commit that last changed it.

        Args:
            where: Only the rows that match this condition.
            to: A snapshot id, a ref or a timestamp; the head of main, or of the session's branch.
            params: The values of the placeholders in `where`.
        """
        return self._call("blame", {"where": where, "to": to}, params)

    def row_history(
        self,
        where: Text,
        *,
        identifier_columns: Iterable[str] | None = OMITTED,
        to: Version | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Show every change of the rows that have ever matched a condition, oldest first.

        Args:
            where: The rows.
            identifier_columns: The columns that identify a row; the table's identifier fields, or else its row ids.
            to: A snapshot id, a ref or a timestamp; the head of main, or of the session's branch.
            params: The values of the placeholders in `where`.
        """
        return self._call("row_history", {"where": where, "identifier_columns": identifier_columns, "to": to}, params)

    def history(
        self,
        *,
        since: Time | None = OMITTED,
        label: Text | None = OMITTED,
        limit: int | None = OMITTED,
        as_text: bool | None = OMITTED,
        until: Time | None = OMITTED,
        who: Text | None = OMITTED,
    ) -> Result:
        """List what any engine has done to tables and views, newest first.

        Args:
            since: Only the operations since then.
            label: Only those with this label.
            limit: At most this many; 50, or all with `since` or `label`.
            as_text: Instead, two lines for each operation; the command's default, unless it is given a format.
            until: Only the operations up to then.
            who: Only those whose `who` has this text in it, in any case.
        """
        return self._call(
            "history", {"since": since, "label": label, "limit": limit, "as_text": as_text, "until": until, "who": who}
        )

    def rewind(
        self,
        time: Time,
        *,
        accept_data_loss: bool | None = OMITTED,
        table_by_table: bool | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Put a table, a namespace or the catalog back as it was at a time.

        Args:
            time: Without an offset, in the session's time zone.
            accept_data_loss: Go on where the result cannot be exact, and say what is missing.
            table_by_table: Go on in a catalog that cannot change several tables at once.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "rewind",
            {"time": time, "accept_data_loss": accept_data_loss, "table_by_table": table_by_table, "dry_run": dry_run},
        )

    def rollback_to_snapshot(
        self,
        snapshot_id: Id,
        *,
        restore_schema: bool | None = OMITTED,
        expected_snapshot_id: Id | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Move main back to one of its ancestors.

        Args:
            snapshot_id: The ancestor.
            restore_schema: Also make that snapshot's schema the table's.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "rollback_to_snapshot",
            {
                "snapshot_id": snapshot_id,
                "restore_schema": restore_schema,
                "expected_snapshot_id": expected_snapshot_id,
                "dry_run": dry_run,
            },
        )

    def rollback_to_timestamp(
        self, timestamp: Time, *, expected_snapshot_id: Id | None = OMITTED, dry_run: bool | None = OMITTED
    ) -> Result:
        """Move main back to where it was before a time, or else to its newest ancestor from before then.

        Args:
            timestamp: Without an offset, in the session's time zone.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "rollback_to_timestamp",
            {"timestamp": timestamp, "expected_snapshot_id": expected_snapshot_id, "dry_run": dry_run},
        )

    def set_current_snapshot(
        self,
        *,
        snapshot_id: Id | None = OMITTED,
        ref: Text | None = OMITTED,
        schema_id: int | None = OMITTED,
        expected_snapshot_id: Id | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Move main to any snapshot.

        Args:
            snapshot_id: The snapshot.
            ref: Or the branch or tag that names it.
            schema_id: Also go back to this schema, as in undoing `restore_schema`.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "set_current_snapshot",
            {
                "snapshot_id": snapshot_id,
                "ref": ref,
                "schema_id": schema_id,
                "expected_snapshot_id": expected_snapshot_id,
                "dry_run": dry_run,
            },
        )

    def cherrypick_snapshot(
        self,
        snapshot_id: Id,
        *,
        check: Text | None = OMITTED,
        expected_snapshot_id: Id | None = OMITTED,
        dry_run: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Bring an append or a dynamic overwrite from elsewhere to main.

        Args:
            snapshot_id: The snapshot.
            check: A query that must return true; in it, `candidate` is the table as it would be published.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
            params: The values of the placeholders in `check`.
        """
        return self._call(
            "cherrypick_snapshot",
            {
                "snapshot_id": snapshot_id,
                "check": check,
                "expected_snapshot_id": expected_snapshot_id,
                "dry_run": dry_run,
            },
            params,
        )

    def publish_changes(
        self,
        wap_id: Text,
        *,
        check: Text | None = OMITTED,
        expected_snapshot_id: Id | None = OMITTED,
        dry_run: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Bring the write that was staged under a spark.wap.id to main.

        Args:
            wap_id: The id.
            check: A query that must return true; in it, `candidate` is the table as it would be published.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
            params: The values of the placeholders in `check`.
        """
        return self._call(
            "publish_changes",
            {"wap_id": wap_id, "check": check, "expected_snapshot_id": expected_snapshot_id, "dry_run": dry_run},
            params,
        )

    def fast_forward(
        self,
        branch: Text,
        to: Text,
        *,
        check: Text | None = OMITTED,
        expected_snapshot_id: Id | None = OMITTED,
        dry_run: bool | None = OMITTED,
        allow_rolled_back: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Move a branch ahead to the head of another.

        Args:
            branch: The branch to move; it is created if it is missing.
            to: The branch or tag to move it to.
            check: A query that must return true; in it, `candidate` is the table as it would be published.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
            allow_rolled_back: Also bring back commits that main was rolled back from.
            params: The values of the placeholders in `check`.
        """
        return self._call(
            "fast_forward",
            {
                "branch": branch,
                "to": to,
                "check": check,
                "expected_snapshot_id": expected_snapshot_id,
                "dry_run": dry_run,
                "allow_rolled_back": allow_rolled_back,
            },
            params,
        )

    def ancestors_of(self, *, snapshot_id: Id | None = OMITTED) -> Result:
        """List a snapshot and its ancestors, newest first.

        Args:
            snapshot_id: The head of main if not given.
        """
        return self._call("ancestors_of", {"snapshot_id": snapshot_id})

    def diff(
        self,
        from_: Version,
        *,
        to: Version | None = OMITTED,
        identifier_columns: Iterable[str] | None = OMITTED,
        summary: bool | None = OMITTED,
        where: Text | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Show the rows that differ between two versions.

        Args:
            from_: A snapshot id, a ref or a timestamp.
            to: The same; the head of main, or of the session's branch.
            identifier_columns: The columns that identify a row; the table's identifier fields.
            summary: Instead, count `inserted_rows`, `deleted_rows` and `updated_rows` for each `partition`.
            where: Only the changes of rows that match this condition, before or after.
            params: The values of the placeholders in `where`.
        """
        return self._call(
            "diff",
            {"from": from_, "to": to, "identifier_columns": identifier_columns, "summary": summary, "where": where},
            params,
        )

    def create_changelog_view(
        self,
        *,
        changelog_view: Text | None = OMITTED,
        options: Options | None = OMITTED,
        compute_updates: bool | None = OMITTED,
        identifier_columns: Iterable[str] | None = OMITTED,
        net_changes: bool | None = OMITTED,
    ) -> Result:
        """Make a temporary view of the rows that each commit changed.

        Args:
            changelog_view: Its name; the table's with `_changes`.
            options: `start-snapshot-id` or `start-timestamp`, exclusive; `end-snapshot-id` or `end-timestamp`,
                inclusive.
            compute_updates: Pair rows into UPDATE_BEFORE and UPDATE_AFTER; true if `identifier_columns` are given.
            identifier_columns: The columns that identify a row; the table's identifier fields.
            net_changes: Leave out changes that a later commit undid.
        """
        return self._call(
            "create_changelog_view",
            {
                "changelog_view": changelog_view,
                "options": options,
                "compute_updates": compute_updates,
                "identifier_columns": identifier_columns,
                "net_changes": net_changes,
            },
        )

    def revert_snapshot(
        self,
        snapshot_id: Id,
        *,
        branch: Text | None = OMITTED,
        where: Text | None = OMITTED,
        identifier_columns: Iterable[str] | None = OMITTED,
        check: Text | None = OMITTED,
        on_conflict: Text | None = OMITTED,
        allow_duplicates: bool | None = OMITTED,
        expected_snapshot_id: Id | None = OMITTED,
        dry_run: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Undo one commit with a new one, and keep those that came after it.

        Args:
            snapshot_id: The commit to undo.
            branch: The branch to undo it on; that of `spark.wap.branch`, or main.
            where: Undo only its changes to the rows that match this condition.
            identifier_columns: The columns that identify a row; the table's identifier fields.
            check: A query that must return true; in it, `candidate` is the table as it would be published.
            on_conflict: For rows that have changed again since: `fail`, `skip` them, or `overwrite` the later
                change; `fail`.
            allow_duplicates: Without identifiers, restore a row even if a later commit has added an equal one.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
            params: The values of the placeholders in `where` and then `check`.
        """
        return self._call(
            "revert_snapshot",
            {
                "snapshot_id": snapshot_id,
                "branch": branch,
                "where": where,
                "identifier_columns": identifier_columns,
                "check": check,
                "on_conflict": on_conflict,
                "allow_duplicates": allow_duplicates,
                "expected_snapshot_id": expected_snapshot_id,
                "dry_run": dry_run,
            },
            params,
        )

    def merge_branch(
        self,
        source: Version,
        *,
        branch: Text | None = OMITTED,
        check: Text | None = OMITTED,
        identifier_columns: Iterable[str] | None = OMITTED,
        on_conflict: Text | None = OMITTED,
        expected_snapshot_id: Id | None = OMITTED,
        dry_run: bool | None = OMITTED,
        allow_rolled_back: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Bring the changes of a branch to another, also when both have moved.

        Args:
            source: The branch, tag or snapshot to merge.
            branch: The branch to merge into; main, or the session's branch if that is not the source.
            check: A query that must return true; in it, `candidate` is the table as it would be published.
            identifier_columns: The columns that identify a row; the table's identifier fields.
            on_conflict: For rows that both sides have changed: `fail`, or take those of the `source` or of the
                `target`; `fail`.
            expected_snapshot_id: Refuse unless the branch is at this snapshot.
            dry_run: Return what would happen, and change nothing.
            allow_rolled_back: Also bring back commits that main was rolled back from.
            params: The values of the placeholders in `check`.
        """
        return self._call(
            "merge_branch",
            {
                "source": source,
                "branch": branch,
                "check": check,
                "identifier_columns": identifier_columns,
                "on_conflict": on_conflict,
                "expected_snapshot_id": expected_snapshot_id,
                "dry_run": dry_run,
                "allow_rolled_back": allow_rolled_back,
            },
            params,
        )

    def bisect(
        self, check: Text, *, good: Version | None = OMITTED, bad: Version | None = OMITTED, params: Params = None
    ) -> Result:
        """Find the first snapshot at which a check turns false.

        Args:
            check: A query that returns true for a good state; in it, `candidate` is the table at a snapshot.
            good: A snapshot id, a ref or a timestamp at which it is true; the oldest ancestor.
            bad: One at which it is false; the head of main.
            params: The values of the placeholders in `check`.
        """
        return self._call("bisect", {"check": check, "good": good, "bad": bad}, params)

    def check_table(self, *, deep: bool | None = OMITTED) -> Result:
        """Check every snapshot against its files.

        Args:
            deep: Also read every file, and compare its row count and bounds.
        """
        return self._call("check_table", {"deep": deep})

    def repair_table(
        self,
        *,
        accept_data_loss: bool | None = OMITTED,
        deep: bool | None = OMITTED,
        backup: Text | None = OMITTED,
        store: Text | None = OMITTED,
        store_options: Options | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Mend what check_table finds.

        Args:
            accept_data_loss: Also drop lost files, and the past snapshots that need them.
            deep: Also read every file, and compare its row count and bounds.
            backup: First fetch what is missing or damaged from the backup in this folder.
            store: The configured catalog whose storage settings reach the backup; the one in use.
            store_options: Storage settings for the backup, such as `s3.endpoint`, on top of those.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "repair_table",
            {
                "accept_data_loss": accept_data_loss,
                "deep": deep,
                "backup": backup,
                "store": store,
                "store_options": store_options,
                "dry_run": dry_run,
            },
        )

    def explain_retention(self, *, storage: bool | None = OMITTED) -> Result:
        """Say what keeps each snapshot, until when, and where the table's storage goes.

        Args:
            storage: Instead, return the `files` and `bytes` of each `use` of storage.
        """
        return self._call("explain_retention", {"storage": storage})

    def rewrite_data_files(
        self,
        *,
        strategy: Text | None = OMITTED,
        sort_order: Text | None = OMITTED,
        options: Options | None = OMITTED,
        where: Text | None = OMITTED,
        branch: Text | None = OMITTED,
        dry_run: bool | None = OMITTED,
        ray: Text | None = OMITTED,
        ray_options: Options | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Compact small files and apply deletes, optionally sorting.

        Args:
            strategy: `binpack` or `sort`.
            sort_order: Such as `id DESC NULLS LAST`, `zorder(x, y)` or `hilbert(x, y)`; the table's if not given.
            options: Spark's options, such as `min-input-files`, `target-file-size-bytes` and `rewrite-all`.
            where: Only the files that may hold rows that match this condition.
            branch: main if not given.
            dry_run: Return what would happen, and change nothing.
            ray: Rewrite files on the Ray cluster at this address, such as `auto` or `head:6379`.
            ray_options: Ray's options for each task, such as `num_cpus` and `max_retries`.
            params: The values of the placeholders in `where`.
        """
        return self._call(
            "rewrite_data_files",
            {
                "strategy": strategy,
                "sort_order": sort_order,
                "options": options,
                "where": where,
                "branch": branch,
                "dry_run": dry_run,
                "ray": ray,
                "ray_options": ray_options,
            },
            params,
        )

    def rewrite_position_delete_files(
        self,
        *,
        options: Options | None = OMITTED,
        where: Text | None = OMITTED,
        dry_run: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Merge position deletes, into deletion vectors in version 3, and drop dead ones.

        Args:
            options: Spark's options, such as `min-input-files`, `target-file-size-bytes` and `rewrite-all`.
            where: Only the files that may hold rows that match this condition.
            dry_run: Return what would happen, and change nothing.
            params: The values of the placeholders in `where`.
        """
        return self._call(
            "rewrite_position_delete_files", {"options": options, "where": where, "dry_run": dry_run}, params
        )

    def convert_equality_deletes(
        self, *, where: Text | None = OMITTED, dry_run: bool | None = OMITTED, params: Params = None
    ) -> Result:
        """Turn equality deletes into position deletes or vectors, which more engines read.

        Args:
            where: Only the files that may hold rows that match this condition.
            dry_run: Return what would happen, and change nothing.
            params: The values of the placeholders in `where`.
        """
        return self._call("convert_equality_deletes", {"where": where, "dry_run": dry_run}, params)

    def rewrite_manifests(
        self, *, spec_id: int | None = OMITTED, sort_by: Iterable[str] | None = OMITTED, dry_run: bool | None = OMITTED
    ) -> Result:
        """Merge manifests, and cluster their entries by partition.

        Args:
            spec_id: The partition spec whose manifests are rewritten; the current one if not given.
            sort_by: Partition fields; all if not given.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("rewrite_manifests", {"spec_id": spec_id, "sort_by": sort_by, "dry_run": dry_run})

    def compute_table_stats(
        self,
        *,
        snapshot_id: Id | None = OMITTED,
        columns: Iterable[str] | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Estimate each column's distinct values, for query planners.

        Args:
            snapshot_id: The head of main if not given.
            columns: All primitive top-level columns if not given.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("compute_table_stats", {"snapshot_id": snapshot_id, "columns": columns, "dry_run": dry_run})

    def compute_partition_stats(self, *, snapshot_id: Id | None = OMITTED, dry_run: bool | None = OMITTED) -> Result:
        """Write a file of counts for each partition.

        Args:
            snapshot_id: The head of main if not given.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("compute_partition_stats", {"snapshot_id": snapshot_id, "dry_run": dry_run})

    def rewrite_table_path(
        self,
        source_prefix: Text,
        target_prefix: Text,
        *,
        start_version: Text | None = OMITTED,
        end_version: Text | None = OMITTED,
        staging_location: Text | None = OMITTED,
        create_file_list: bool | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Stage a copy of the table's metadata under another prefix, with a list of the files to copy.

        Args:
            source_prefix: What all the table's paths begin with.
            target_prefix: What replaces it.
            start_version: The metadata file that was copied last.
            end_version: The metadata file to copy; the current one if not given.
            staging_location: A new folder in the table's metadata folder if not given.
            create_file_list: Write the CSV of sources and targets; true.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "rewrite_table_path",
            {
                "source_prefix": source_prefix,
                "target_prefix": target_prefix,
                "start_version": start_version,
                "end_version": end_version,
                "staging_location": staging_location,
                "create_file_list": create_file_list,
                "dry_run": dry_run,
            },
        )

    def maintain(
        self,
        *,
        remove_orphans: bool | None = OMITTED,
        dry_run: bool | None = OMITTED,
        ray: Text | None = OMITTED,
        ray_options: Options | None = OMITTED,
    ) -> Result:
        """Do whatever maintenance is due, in a safe order, and say why.

        Args:
            remove_orphans: Also remove orphan files that are older than three days.
            dry_run: Return what would happen, and change nothing.
            ray: Rewrite files on the Ray cluster at this address, such as `auto` or `head:6379`.
            ray_options: Ray's options for each task, such as `num_cpus` and `max_retries`.
        """
        return self._call(
            "maintain", {"remove_orphans": remove_orphans, "dry_run": dry_run, "ray": ray, "ray_options": ray_options}
        )

    def expire_snapshots(
        self,
        *,
        older_than: Time | None = OMITTED,
        retain_last: int | None = OMITTED,
        max_concurrent_deletes: int | None = OMITTED,
        snapshot_ids: Iterable[Id] | None = OMITTED,
        clean_expired_metadata: bool | None = OMITTED,
        grace_period: Duration | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Remove old snapshots and, after a grace period, delete the files that nothing else needs.

        Args:
            older_than: Expire what was committed before this. Without it, every state of the last five days stays,
                or by `history.expire.max-snapshot-age-ms`.
            retain_last: How many snapshots each branch keeps whatever their age; 1, or by `history.expire.min-
                snapshots-to-keep`.
            max_concurrent_deletes: How many deletions run at once.
            snapshot_ids: Snapshots that go whatever their age.
            clean_expired_metadata: Also drop the schemas and partition specs that nothing uses.
            grace_period: Keep the files for this long, for a later expiry to delete; three days, or by
                `history.expire.grace-period-ms` or `BERGY_GRACE_PERIOD`.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "expire_snapshots",
            {
                "older_than": older_than,
                "retain_last": retain_last,
                "max_concurrent_deletes": max_concurrent_deletes,
                "snapshot_ids": snapshot_ids,
                "clean_expired_metadata": clean_expired_metadata,
                "grace_period": grace_period,
                "dry_run": dry_run,
            },
        )

    def restore_snapshot(self, snapshot_id: Id, tag: Text, *, dry_run: bool | None = OMITTED) -> Result:
        """Bring back a snapshot that is in its grace period, under a tag.

        Args:
            snapshot_id: The expired snapshot.
            tag: The name of the new tag.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("restore_snapshot", {"snapshot_id": snapshot_id, "tag": tag, "dry_run": dry_run})

    def free_space(self, *, purged: bool | None = OMITTED, dry_run: bool | None = OMITTED) -> Result:
        """End grace periods now, and delete the files of expired snapshots and purged tables for good.

        Args:
            purged: Only the tables that were purged. Without it, a name that a table has now means that table
                alone.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("free_space", {"purged": purged, "dry_run": dry_run})

    def remove_orphan_files(
        self,
        *,
        older_than: Time | None = OMITTED,
        location: Text | None = OMITTED,
        dry_run: bool | None = OMITTED,
        max_concurrent_deletes: int | None = OMITTED,
        file_list_view: Text | None = OMITTED,
        equal_schemes: Options | None = OMITTED,
        equal_authorities: Options | None = OMITTED,
        prefix_mismatch_mode: Text | None = OMITTED,
        allow_recent: bool | None = OMITTED,
    ) -> Result:
        """Delete old files in the table's folder that nothing refers to.

        Args:
            older_than: The cutoff; three days ago.
            location: The folder to look in; the table's.
            dry_run: Return what would happen, and change nothing.
            max_concurrent_deletes: How many deletions run at once.
            file_list_view: A table or view with `file_path` and `last_modified`, in place of a listing.
            equal_schemes: Schemes that mean the same storage, such as `map('s3a,s3n', 's3')`.
            equal_authorities: The same for hosts and buckets.
            prefix_mismatch_mode: `ERROR`, `IGNORE` or `DELETE`, for a file that the table has under another scheme
                or authority.
            allow_recent: Accept a cutoff within the last day, which may take the files of a running write.
        """
        return self._call(
            "remove_orphan_files",
            {
                "older_than": older_than,
                "location": location,
                "dry_run": dry_run,
                "max_concurrent_deletes": max_concurrent_deletes,
                "file_list_view": file_list_view,
                "equal_schemes": equal_schemes,
                "equal_authorities": equal_authorities,
                "prefix_mismatch_mode": prefix_mismatch_mode,
                "allow_recent": allow_recent,
            },
        )

    def unregister_table(self, *, dry_run: bool | None = OMITTED) -> Result:
        """Remove a table from the catalog, and keep its files.

        Args:
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("unregister_table", {"dry_run": dry_run})

    def add_files(
        self,
        source_table: Text,
        *,
        partition_filter: Options | None = OMITTED,
        check_duplicate_files: bool | None = OMITTED,
        check_rows: bool | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        """Append files to a table where they lie.

        Args:
            source_table: A folder of Parquet, ORC or Avro files, with or without Hive-style partition folders; also
                as `` `parquet`.`folder` ``.
            partition_filter: Only these partition folders.
            check_duplicate_files: Refuse files that are in the table already; true.
            check_rows: Read every row first; true. False believes Parquet's footers where it can.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "add_files",
            {
                "source_table": source_table,
                "partition_filter": partition_filter,
                "check_duplicate_files": check_duplicate_files,
                "check_rows": check_rows,
                "dry_run": dry_run,
            },
        )

    def ingest(
        self,
        source: Text,
        into: Text,
        *,
        once: bool | None = OMITTED,
        key: Iterable[str] | None = OMITTED,
        partition_by: Text | None = OMITTED,
        evolve_schema: bool | None = OMITTED,
        rejects: Text | None = OMITTED,
        commit_every: Duration | None = OMITTED,
        wait: Duration | None = OMITTED,
        metrics_file: Text | None = OMITTED,
        afresh: bool | None = OMITTED,
        skip_missing: bool | None = OMITTED,
        tables: Iterable[str] | None = OMITTED,
        release: bool | None = OMITTED,
        envelope: Text | None = OMITTED,
        kafka_config: Text | None = OMITTED,
        settle: Duration | None = OMITTED,
        ignore_folder: Iterable[str] | None = OMITTED,
        input_format: Text | None = OMITTED,
        encoding: Text | None = OMITTED,
        delimiter: Text | None = OMITTED,
        decimal: Text | None = OMITTED,
        date_order: Text | None = OMITTED,
        skip_rows: int | None = OMITTED,
        skip_footer: int | None = OMITTED,
        no_header: bool | None = OMITTED,
        quote: Text | None = OMITTED,
        escape: Text | None = OMITTED,
        null: Iterable[str] | None = OMITTED,
        dry_run: bool | None = OMITTED,
    ) -> Result:
        r"""Keep tables in step with a folder, a PostgreSQL database or a Kafka topic.

        Args:
            source: A folder or a pattern, `postgres://USER@HOST/DATABASE`, or `kafka://HOST:PORT/TOPIC`.
            into: The table, or for PostgreSQL the namespace; created if absent.
            once: Stop when it has caught up.
            key: Replace rows by these columns, and do not append.
            partition_by: For a new table, such as `day(ts), region`.
            evolve_schema: Add the columns that the table lacks, and widen types; always so for PostgreSQL.
            rejects: A table for bad records, which otherwise stop the stream.
            commit_every: The time between commits; 5s.
            wait: How long a source may be away; for ever, or 30s with `once`.
            metrics_file: A file to keep current, in Prometheus's format.
            afresh: Replace the rows by all that the source has now, and stop.
            skip_missing: Go on without the files or records that the table lacks, and that are gone.
            tables: PostgreSQL: the tables to follow, such as `public.orders`.
            release: PostgreSQL: only remove the stream's slot and publication.
            envelope: Kafka: `debezium` if the records are its change events.
            kafka_config: Kafka: a file of librdkafka's settings, such as those for SASL and TLS.
            settle: A folder: how long a file must have been unchanged; 2s, or 0s in an object store.
            ignore_folder: Folders named KEY=... are no column; may be repeated.
            input_format: csv, tsv, json, jsonl or parquet; found out if not given.
            encoding: Such as cp932, cp949 or windows-1252.
            delimiter: Between the cells of a CSV.
            decimal: The decimal mark, . or ,.
            date_order: dmy, mdy or ymd, for dates such as 03/04/2026.
            skip_rows: Lines above the header.
            skip_footer: Lines below the data; 0 confirms that the last row is data.
            no_header: The cells are the table's columns in order, or _c0, _c1, ....
            quote: The character around a cell, or none; " if not given.
            escape: The character before a quote within a cell, such as Spark's \.
            null: A spelling of null, such as NA; may be repeated.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call(
            "ingest",
            {
                "source": source,
                "into": into,
                "once": once,
                "key": key,
                "partition_by": partition_by,
                "evolve_schema": evolve_schema,
                "rejects": rejects,
                "commit_every": commit_every,
                "wait": wait,
                "metrics_file": metrics_file,
                "afresh": afresh,
                "skip_missing": skip_missing,
                "tables": tables,
                "release": release,
                "envelope": envelope,
                "kafka_config": kafka_config,
                "settle": settle,
                "ignore_folder": ignore_folder,
                "input_format": input_format,
                "encoding": encoding,
                "delimiter": delimiter,
                "decimal": decimal,
                "date_order": date_order,
                "skip_rows": skip_rows,
                "skip_footer": skip_footer,
                "no_header": no_header,
                "quote": quote,
                "escape": escape,
                "null": null,
                "dry_run": dry_run,
            },
        )

    def detach_clone(self, *, link: bool | None = OMITTED, dry_run: bool | None = OMITTED) -> Result:
        """Give a clone its own copy of the files that it shares.

        Args:
            link: Make hard links, on a local disk.
            dry_run: Return what would happen, and change nothing.
        """
        return self._call("detach_clone", {"link": link, "dry_run": dry_run})

    def erase(
        self,
        where: Text,
        *,
        confirm: bool | None = OMITTED,
        backup: Iterable[str] | None = OMITTED,
        give_up_history: bool | None = OMITTED,
        store: Text | None = OMITTED,
        store_options: Options | None = OMITTED,
        dry_run: bool | None = OMITTED,
        params: Params = None,
    ) -> Result:
        """Remove rows for good from all of a table's history, its clones and its backups.

        Args:
            where: The rows; it may name columns that have been renamed or dropped.
            confirm: Do it; without this, it only shows what it would do.
            backup: The folders of backups to erase them from too.
            give_up_history: If the catalog cannot keep the history, keep only the heads of branches and tags.
            store: The configured catalog whose storage settings reach the backup; the one in use.
            store_options: Storage settings for the backup, such as `s3.endpoint`, on top of those.
            dry_run: Return what would happen, and change nothing.
            params: The values of the placeholders in `where`.
        """
        return self._call(
            "erase",
            {
                "where": where,
                "confirm": confirm,
                "backup": backup,
                "give_up_history": give_up_history,
                "store": store,
                "store_options": store_options,
                "dry_run": dry_run,
            },
            params,
        )
