"""Merges the branches of `write_audit_publish` blocks, if their checks hold. Nested blocks publish together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ._arguments import OMITTED
from ._metadata import Snapshot
from ._procedures import TableProcedures
from ._session import Session
from .errors import CheckFailed, Conflict, InvalidInput

ATTEMPTS = 20


def require_queries(checks: Sequence[str]) -> None:
    if not all(isinstance(check, str) for check in checks):
        raise InvalidInput("each check is a query, as a str", "give a list of them as *checks")


@dataclass(frozen=True)
class Audit:
    table: TableProcedures
    table_name: str
    branch: str
    checks: Sequence[str]
    params: Mapping[str, object] | None
    head_of_main: Callable[[], Snapshot | None]
    on_published: Callable[[int], None]
    on_failed: Callable[[BaseException], None]

    def publish_alone(self) -> int:
        for _ in range(ATTEMPTS):
            head = self.head_of_main()
            try:
                return self.merge(head)
            except Conflict:
                if self.head_of_main() == head:
                    raise
        message = f"main of {self.table_name} moved during each of {ATTEMPTS} attempts to publish"
        raise Conflict(message, "use merge_branch")

    def merge(self, head: Snapshot | None = None, dry_run: bool = False) -> int:
        """Gives the new head."""
        checks = self.checks
        # The checks are part of the commit, so they hold for just the state that is published, even if main has moved.
        # Unlike AND, bool_and refuses a number.
        each = (f"(SELECT bool_and(held) FROM (SELECT (\n{check.strip().rstrip(';')}\n) AS held))" for check in checks)
        try:
            merged = self.table.merge_branch(
                self.branch,
                check="SELECT " + " AND ".join(each) if checks else OMITTED,
                params=self.params if checks else None,
                expected_snapshot_id=head or OMITTED,
                dry_run=dry_run,
            )
        except CheckFailed as error:
            failed = checks if len(checks) == 1 else [check for check in checks if not self._holds(check)]
            lines = "".join(f"\n  {check}" for check in failed)
            message = f"nothing was published to {self.table_name}, since this does not hold:{lines}"
            raise CheckFailed(message if failed else error.message, error.hint) from None
        return int(merged.one()["current_snapshot_id"])

    def _holds(self, check: str) -> bool:
        try:
            self.table.merge_branch(self.branch, check=check, params=self.params, dry_run=True)
        except CheckFailed:
            return False
        return True


def publish_together(session: Session, audits: Sequence[Audit]) -> list[int]:
    attempts = 0
    while True:
        heads: list[int] = []
        try:
            with session.transaction():
                heads += [audit.merge() for audit in audits]
            return heads
        except Conflict:
            attempts += 1
            if not heads or attempts == ATTEMPTS:  # only the commit can lose a race
                raise


@contextmanager
def auditing(session: Session, audit: Audit) -> Iterator[None]:
    """A block that ends inside another waits for that one, and fails with it."""
    outer: list[Audit] | None = getattr(session.per_thread, "waiting", None)
    inner: list[Audit] = []
    session.per_thread.waiting = inner
    try:
        yield
        if outer is not None:
            if audit.checks:
                audit.merge(dry_run=True)  # so that a check fails where its block ends
            outer += [*inner, audit]
            return
        alone = not inner and session.branch == "main"
        heads = [audit.publish_alone()] if alone else publish_together(session, [*inner, audit])
    except BaseException as error:
        for failed in [*inner, audit]:
            failed.on_failed(error)
        raise
    finally:
        session.per_thread.waiting = outer
    for published, head in zip([*inner, audit], heads, strict=True):
        published.on_published(head)
