"""The connection to a warehouse or a catalog."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from . import _native
from ._arguments import Options, convert, option_text
from ._parameters import Params, bind
from ._procedures import LakeProcedures
from ._result import Result
from ._rows import Data, Source, quoted
from ._table import Table
from .errors import Error, InvalidInput

log = logging.getLogger("bergy")


def connect(
    warehouse: str | os.PathLike[str] | None = None,
    *,
    catalog: str | None = None,
    config: str | os.PathLike[str] | None = None,
    properties: Options | None = None,
    threads: int | None = None,
    memory_limit: int | str | None = None,
) -> Lake:
    """Opens the catalogs that the `bergy` command would, with the same options.

    Args:
        warehouse: The folder of the embedded catalog; `BERGY_WAREHOUSE`, or else `./warehouse`.
        catalog: The default catalog's name.
        config: A file of named catalogs; `BERGY_CONFIG`, or else the usual `.pyiceberg.yaml`.
        properties: Settings of the default catalog, with the keys of that file, such as `uri`.
        threads: All cores if not given.
        memory_limit: Bytes, or a size such as `"2GB"`; half of the machine's if not given.
    """

    def path(name: str, given: str | os.PathLike[str] | None) -> str | None:
        text = os.environ.get(f"BERGY_{name.upper()}") or None if given is None else os.fspath(given)
        if text == "":
            raise InvalidInput(f"{name} is empty", "give None for the default")
        return text if text is None or "://" in text else os.path.abspath(text)

    return Lake(
        warehouse=path("warehouse", warehouse),
        catalog=catalog,
        config=path("config", config),
        properties={key: option_text(value) for key, value in (properties or {}).items() if value is not None},
        threads=threads,
        memory_limit=None if memory_limit is None else str(memory_limit),
    )


class Lake(LakeProcedures):
    """A session, from `connect`. Threads may share it, and then take turns; for parallel work, give each its own."""

    def __init__(self, **options: Any) -> None:
        self._options = options
        self._connection = _native.Connection(**options)
        self._lock = threading.RLock()
        self._half_done = False
        self._report()

    def sql(self, text: str, params: Params = None) -> Result:
        """Runs one statement or several, and gives the rows of the last.

        `params` is a sequence for `?` or `$1`, or a mapping for `$name`. They are bound, and never become SQL text.
        One that is a table of rows, such as a data frame, can stand after FROM, JOIN or USING.
        """
        bound = bind(params)
        with self._using(rolls_back=text.strip(" \n;").upper() == "ROLLBACK") as connection:
            return self._result(connection.sql(text, bound))

    def table(self, name: str) -> Table:
        """A table that exists, named as `[catalog.][namespace.]table`."""
        with self._using() as connection:
            return Table(self, connection.find_table(name))

    def create_table(
        self, name: str, data: Data, *, partition_by: str | None = None, properties: Options | None = None
    ) -> Table:
        """Creates a table with the columns and the rows of `data`, in one commit. The namespace must exist.

        `partition_by` is as in SQL, such as `"day(placed_at), region"`.
        """
        if not (source := Source.of(data)):
            raise InvalidInput("an empty list has no columns", "give an empty Arrow table, or use CREATE TABLE")
        params, pairs = dict(source.params), []
        for place, (key, value) in enumerate((properties or {}).items()):
            params |= {f"key{place}": key, f"value{place}": option_text(value)}
            pairs.append(f"$key{place} = $value{place}")
        sql = "CREATE TABLE " + ".".join(map(quoted, _native.name_parts(name)))
        sql += f" PARTITIONED BY ({partition_by})" if partition_by else ""
        sql += f" TBLPROPERTIES ({', '.join(pairs)})" if pairs else ""
        self.sql(f"{sql} AS {source.sql}", params)
        return self.table(name)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Makes the block's writes to one table one commit, or none if it raises. Other threads wait meanwhile."""
        with self._held():
            self.sql("BEGIN")
            try:
                yield
                self.sql("COMMIT")
            except BaseException:
                if self.in_transaction:
                    self.sql("ROLLBACK")
                raise

    @property
    def in_transaction(self) -> bool:
        with self._held():
            return self._connection.in_transaction

    def interrupt(self) -> None:
        """From any thread: makes the work that is running raise `Interrupted`, unless it has committed already."""
        self._connection.interrupt()

    def close(self) -> None:
        """Rolls an open transaction back. Results can still be read."""
        with self._using(rolls_back=True) as connection:
            connection.close()

    def __enter__(self) -> Lake:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        chosen = (f" {key}={self._options[key]!r}" for key in ("warehouse", "catalog", "config") if self._options[key])
        return f"<bergy.Lake{''.join(chosen)}>"  # the properties may hold secrets

    def _call(self, procedure: str, arguments: Mapping[str, object], params: Params = None) -> Result:
        converted, bound = convert(procedure, arguments), bind(params)
        if isinstance(address := converted.get("ray"), str) and address:
            from .ray import _tasks

            _tasks.connect(address)  # on this thread, where Ctrl-C reaches it
        with self._using() as connection:
            return self._result(connection.call(procedure, converted, bound))

    def _result(self, rows: _native.Rows) -> Result:
        result = Result(rows, self._report())
        try:
            rows.raise_failure()
        except Error as error:
            error.result = result
            raise
        return result

    def _report(self) -> list[str]:
        messages = self._connection.take_messages()
        for is_warning, text in messages:
            log.log(logging.WARNING if is_warning else logging.INFO, "%s", text)
        return [f"warning: {text}" if is_warning else text for is_warning, text in messages]

    @contextmanager
    def _second_half(self) -> Iterator[None]:
        """If the block fails, the open transaction has only the first half of a write, and must not be committed."""
        try:
            yield
        except BaseException:
            self._half_done = self.in_transaction
            raise

    @contextmanager
    def _using(self, rolls_back: bool = False) -> Iterator[_native.Connection]:
        with self._held():
            if self._half_done and not rolls_back:
                raise InvalidInput(
                    "an overwrite in this transaction failed after its delete", "ROLLBACK, and start again"
                )
            self._half_done = False
            try:
                yield self._connection
            finally:
                self._report()

    @contextmanager
    def _held(self) -> Iterator[None]:
        # A generator of rows runs on a thread of the statement that reads it, which would wait for itself. Python
        # calls each thread that it did not start a dummy.
        if not self._lock.acquire(blocking=not threading.current_thread().name.startswith("Dummy-")):
            raise InvalidInput(
                "this connection is busy with the statement that reads these rows",
                "give the generator a connection of its own",
            )
        try:
            yield
        finally:
            self._lock.release()
