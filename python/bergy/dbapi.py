"""The DB-API 2.0 of PEP 249, for the tools that take any database, such as pandas and Airflow."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple

from . import _lake, errors
from ._metadata import Column
from ._parameters import Params
from ._result import Result

apilevel = "2.0"
threadsafety = 2  # threads may share a connection, but not a cursor
paramstyle = "qmark"

Row = tuple[Any, ...]


class Warning(Exception):
    """Never raised: warnings go to the logger `bergy`."""


class Error(errors.Error):
    """Its `__cause__`, if it has one, is the exception that `Lake.sql` would have raised."""


class InterfaceError(Error):
    """The connection or the cursor is closed."""


class DatabaseError(Error):
    pass


class DataError(DatabaseError):
    """Never raised: a bad value is a ProgrammingError, as a bad statement is."""


class OperationalError(DatabaseError):
    pass


class IntegrityError(DatabaseError):
    pass


class InternalError(DatabaseError):
    pass


class ProgrammingError(DatabaseError):
    pass


class NotSupportedError(DatabaseError):
    pass


# Each of the others is an OperationalError.
STANDARD_ERRORS: dict[type[errors.Error], type[Error]] = {
    errors.InvalidInput: ProgrammingError,
    errors.NotFound: ProgrammingError,
    errors.AlreadyExists: ProgrammingError,
    errors.Corrupt: InternalError,
    errors.Unsupported: NotSupportedError,
    errors.CheckFailed: IntegrityError,
}


@contextmanager
def standard_errors() -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except errors.Error as cause:
        error = STANDARD_ERRORS.get(type(cause), OperationalError)(cause.message, cause.hint)
        error.result = cause.result
        raise error from cause


class TypeGroup:
    """Equals each type code of its group. A type code is Iceberg's name for the type, such as `decimal(9, 2)`."""

    def __init__(self, *names: str) -> None:
        self._names = names

    def __eq__(self, other: object) -> bool:
        return re.split(r"[(<\[]", other)[0] in self._names if isinstance(other, str) else other is self

    def __hash__(self) -> int:
        return hash(self._names)


STRING = TypeGroup("string")
BINARY = TypeGroup("binary", "fixed", "geometry", "geography")
NUMBER = TypeGroup("int", "long", "float", "double", "decimal")
DATETIME = TypeGroup("date", "time", "timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns")
ROWID = TypeGroup()

Date = datetime.date
Time = datetime.time
Timestamp = datetime.datetime
Binary = bytes
DateFromTicks = datetime.date.fromtimestamp
TimestampFromTicks = datetime.datetime.fromtimestamp


def TimeFromTicks(ticks: float) -> datetime.time:
    return TimestampFromTicks(ticks).time()


class Description(NamedTuple):
    name: str
    type_code: str
    display_size: None
    internal_size: None
    precision: int | None
    scale: int | None
    null_ok: bool


def description_of(column: Column) -> Description:
    digits = re.fullmatch(r"decimal\((\d+), ?(\d+)\)", column.type)
    precision, scale = map(int, digits.groups()) if digits else (None, None)
    return Description(column.name, column.type, None, None, precision, scale, not column.required)


QUOTES_AND_COMMENTS = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\$\$.*?\$\$|--[^\n]*|/\*.*?\*/""", re.S)
BEGIN_OR_WRITE = re.compile(
    r"(?:^|;)\s*(?:(?P<begin>BEGIN|START)|(?:WITH\b[^;]*?\)\s*)?(?:INSERT|UPDATE|DELETE|MERGE|TRUNCATE))\b", re.I
)
ONE_ROW_INSERT = re.compile(
    r"""(?P<head> \s* INSERT \s+ INTO \s+ (?: [\w.] | "[^"]*" | `[^`]*` )+ \s* (?: \( [^?()]* \) \s* )? \bVALUES \s* )
        (?P<row> \( \s* \? (?: \s* , \s* \? )* \s* \) ) [\s;]*""",
    re.I | re.X,
)
VALUES_PER_INSERT = 20_000


def needs_transaction(sql: str) -> bool:
    """Whether a statement of the script changes rows, before the script has begun a transaction itself."""
    first = BEGIN_OR_WRITE.search(QUOTES_AND_COMMENTS.sub(" ", sql))
    return first is not None and not first["begin"]


def batched(sql: str, all_params: Iterable[Params]) -> Iterator[tuple[str, Params]]:
    """Joins the rows of a plain INSERT into few statements, since each statement writes a file and a snapshot."""
    if not (insert := ONE_ROW_INSERT.fullmatch(sql)):
        yield from ((sql, params) for params in all_params)
        return
    width = insert["row"].count("?")

    def checked(row: Params) -> Sequence[object]:
        if row is None or isinstance(row, str | bytes | Mapping) or len(row) != width:
            raise ProgrammingError(f"each row must be a sequence of {width} values, and one is {row!r:.60}")
        return row

    rows = map(checked, all_params)
    while batch := list(islice(rows, max(1, VALUES_PER_INSERT // width))):
        yield insert["head"] + ", ".join([insert["row"]] * len(batch)), list(chain.from_iterable(batch))


def connect(*args: Any, autocommit: bool = False, **options: Any) -> Connection:
    """Takes the arguments of `bergy.connect`.

    Without `autocommit`, the first statement that changes rows begins a transaction, as in sqlite3. Other statements
    join a transaction that is open, and else take effect at once.
    """
    with standard_errors():
        return Connection(_lake.connect(*args, **options), autocommit)


class Connection:
    def __init__(self, lake: _lake.Lake, autocommit: bool = False) -> None:
        self._lake = lake
        self._autocommit = autocommit
        self.closed = False

    @property
    def lake(self) -> _lake.Lake:
        """The same session, with all of bergy's own methods."""
        self._require_open()
        return self._lake

    @property
    def autocommit(self) -> bool:
        return self._autocommit

    @autocommit.setter
    def autocommit(self, value: bool) -> None:
        if value and not self._autocommit and self.lake.in_transaction:
            raise ProgrammingError("cannot turn autocommit on in a transaction", "call commit() or rollback() first")
        self._autocommit = value

    def cursor(self) -> Cursor:
        self._require_open()
        return Cursor(self)

    def commit(self) -> None:
        self._end("COMMIT")

    def rollback(self) -> None:
        self._end("ROLLBACK")

    def close(self) -> None:
        """Rolls back what was not committed."""
        if not self.closed:
            self.closed = True
            with standard_errors():
                self._lake.close()

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        """Commits unless the block raised, and closes."""
        try:
            if kind is None and not self.closed:
                self.commit()
        finally:
            self.close()

    def _require_open(self) -> None:
        if self.closed:
            raise InterfaceError("the connection is closed", "connect again")

    def _end(self, statement: str) -> None:
        with standard_errors():
            if self.lake.in_transaction:
                self.lake.sql(statement)


class Cursor:
    result: Result | None
    """What the last statement gave, as `Lake.sql` has it."""
    rowcount: int
    _rows: Iterator[Row] | None

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.arraysize = 1
        self.closed = False
        self._forget()

    @property
    def description(self) -> list[Description] | None:
        return list(map(description_of, self.result.columns)) if self.result and self.result.columns else None

    def execute(self, operation: str, parameters: Params = None) -> Cursor:
        self._forget()
        with standard_errors():
            lake = self._lake()
            if not self.connection.autocommit and not lake.in_transaction and needs_transaction(operation):
                lake.sql("BEGIN")
            self.result = lake.sql(operation, parameters)
        self.rowcount = -1 if self.result.changed_rows is None else self.result.changed_rows
        self._rows = self.result.rows() if self.result.columns else None
        return self

    def executemany(self, operation: str, seq_of_parameters: Iterable[Params]) -> Cursor:
        """With autocommit too, rows are changed in one commit, or not at all."""
        self._forget()
        lake = self._lake()
        if self.connection.autocommit and not lake.in_transaction and needs_transaction(operation):
            with standard_errors(), lake.transaction():
                return self.executemany(operation, seq_of_parameters)
        counts = [self.execute(sql, params).rowcount for sql, params in batched(operation, seq_of_parameters)]
        self._forget()
        self.rowcount = -1 if -1 in counts else sum(counts)
        return self

    def fetchone(self) -> Row | None:
        return next(iter(self._fetch(1)), None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return self._fetch(self.arraysize if size is None else size)

    def fetchall(self) -> list[Row]:
        return self._fetch(None)

    def setinputsizes(self, sizes: object) -> None:
        """Has no effect, as the standard allows."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Has no effect, as the standard allows."""

    def close(self) -> None:
        self._forget()
        self.closed = True

    def __iter__(self) -> Cursor:
        return self

    def __next__(self) -> Row:
        if (row := self.fetchone()) is None:
            raise StopIteration
        return row

    def __enter__(self) -> Cursor:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _forget(self) -> None:
        self.result = None
        self.rowcount = -1
        self._rows = None

    def _lake(self) -> _lake.Lake:
        if self.closed:
            raise InterfaceError("the cursor is closed", "get another from the connection")
        return self.connection.lake

    def _fetch(self, count: int | None) -> list[Row]:
        self._lake()
        if self._rows is None:
            raise ProgrammingError("there are no rows to fetch", "execute a query first")
        try:
            with standard_errors():
                return list(islice(self._rows, count))
        except BaseException:
            self._rows = None  # or the next fetch would take the failure for the end of the rows
            raise
