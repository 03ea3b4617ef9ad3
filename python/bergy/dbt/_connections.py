"""A profile's settings, and the connections that dbt's threads make from them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar

from dbt.adapters.contracts.connection import AdapterResponse, Connection, ConnectionState, Credentials
from dbt.adapters.events.logging import AdapterLogger
from dbt.adapters.exceptions import FailedToConnectError
from dbt.adapters.sql import SQLConnectionManager
from dbt_common.exceptions import DbtDatabaseError
from dbt_common.invocation import get_invocation_id

from .. import dbapi
from ..errors import Error

log = AdapterLogger("bergy")


def invocation_label() -> str:
    return os.environ.get("BERGY_LABEL") or f"dbt-{get_invocation_id()}"


@dataclass
class BergyCredentials(Credentials):
    # Without a catalog, names have two parts, and mean what they do to the command.
    database: str | None = None
    schema: str = "main"
    warehouse: str | None = None
    config: str | None = None
    properties: dict[str, Any] = field(default_factory=dict)
    memory_limit: str | None = None
    # Not the machine's, so that a project gives the same tables wherever it runs.
    time_zone: str = "UTC"

    _ALIASES: ClassVar[dict[str, str]] = {"catalog": "database", "namespace": "schema"}

    @property
    def type(self) -> str:
        return "bergy"

    @property
    def unique_field(self) -> str:
        return self.warehouse or self.database or ""

    def _connection_keys(self) -> tuple[str, ...]:
        """Those that dbt may print. The properties may hold secrets."""
        return "warehouse", "config", "database", "schema", "memory_limit", "time_zone"


class BergyConnections(SQLConnectionManager):
    """Each statement commits by itself: bergy then reruns it after a conflict, and any catalog can take it."""

    TYPE = "bergy"

    @classmethod
    def open(cls, connection: Connection) -> Connection:
        if connection.state == ConnectionState.OPEN:
            return connection
        profile = connection.credentials
        try:
            handle = dbapi.connect(
                profile.warehouse,
                catalog=profile.database,
                config=profile.config,
                properties=profile.properties,
                memory_limit=profile.memory_limit,
                autocommit=True,
            )
            handle.lake.sql("RESET dialect; SET label = ?; SET TIME ZONE ?", [invocation_label(), profile.time_zone])
        except Error as error:
            connection.handle, connection.state = None, ConnectionState.FAIL
            raise FailedToConnectError(str(error)) from error
        connection.handle, connection.state = handle, ConnectionState.OPEN
        return connection

    @contextmanager
    def exception_handler(self, sql: str) -> Iterator[None]:
        try:
            yield
        except Error as error:
            raise DbtDatabaseError(str(error)) from error

    @classmethod
    def get_response(cls, cursor: dbapi.Cursor) -> AdapterResponse:
        if cursor.rowcount < 0:
            return AdapterResponse(_message="OK")
        return AdapterResponse(_message=f"OK {cursor.rowcount}", rows_affected=cursor.rowcount)

    def execute(self, sql: str, *args: Any, **options: Any) -> Any:
        with self.exception_handler(sql):  # a query can also fail while its rows are fetched
            return super().execute(sql, *args, **options)

    def cancel(self, connection: Connection) -> None:
        connection.handle.lake.interrupt()

    def begin(self) -> None:
        """Does nothing. A macro that needs a transaction says BEGIN itself."""

    def clear_transaction(self) -> None:
        with self.exception_handler("ROLLBACK"):
            self.get_thread_connection().handle.rollback()

    def commit(self) -> None:
        with self.exception_handler("COMMIT"):
            self.get_thread_connection().handle.commit()
