"""PEP 249, and the ways in which pandas, Polars and Airflow use a connection."""

from contextlib import closing
from datetime import date
from decimal import Decimal

import pandas
import polars
import pytest

import bergy
from bergy import dbapi

INSERT = "INSERT INTO shop.orders VALUES (?, ?, ?)"


@pytest.fixture
def connect(orders, tmp_path):
    return lambda **options: dbapi.connect(tmp_path / "warehouse", **options)


@pytest.fixture
def connection(connect):
    with closing(connect()) as connection:
        yield connection


@pytest.fixture
def cursor(connection):
    return connection.cursor()


def ids(orders):
    return sorted(id for (id,) in orders.scan(columns="id").rows())


def test_the_module_has_what_the_standard_names():
    assert (dbapi.apilevel, dbapi.paramstyle) == ("2.0", "qmark")
    for kind in ("Data", "Operational", "Integrity", "Internal", "Programming", "NotSupported"):
        assert issubclass(getattr(dbapi, f"{kind}Error"), dbapi.DatabaseError)
    assert {*dbapi.Error.__subclasses__()} == {dbapi.InterfaceError, dbapi.DatabaseError}
    assert not issubclass(dbapi.Warning, dbapi.Error)


def test_the_constructors_make_parameters(cursor):
    made = [dbapi.Date(2025, 6, 2), dbapi.Time(8, 15, 0), dbapi.Timestamp(2025, 6, 2, 8, 15, 0), dbapi.Binary(b"\0")]
    assert cursor.execute("SELECT ?, ?, ?, ?", made).fetchone() == tuple(made)
    ticks = made[2].timestamp()
    assert [dbapi.DateFromTicks(ticks), dbapi.TimeFromTicks(ticks), dbapi.TimestampFromTicks(ticks)] == made[:3]


def test_each_way_to_fetch_goes_on_where_the_last_stopped(cursor):
    cursor.execute("SELECT range FROM range($end) ORDER BY 1", {"end": 50_000})  # enough to stream
    assert (cursor.fetchone(), cursor.fetchmany(), cursor.fetchmany(2)) == ((0,), [(1,)], [(2,), (3,)])
    cursor.arraysize = 2
    assert (cursor.fetchmany(), cursor.fetchmany(0), next(iter(cursor))) == ([(4,), (5,)], [], (6,))
    assert cursor.fetchall() == [(n,) for n in range(7, 50_000)]
    assert (cursor.fetchone(), cursor.fetchall(), cursor.rowcount) == (None, [], -1)


def test_the_description(cursor):
    assert cursor.description is None
    cursor.execute("SELECT 1.50::DECIMAL(9, 2) AS price, 'a' AS s, now() AS t, ''::BLOB AS b, [1] AS l WHERE false")
    assert cursor.description[0] == ("price", "decimal(9, 2)", None, None, 9, 2, True)
    groups = [dbapi.NUMBER, dbapi.STRING, dbapi.DATETIME, dbapi.BINARY, dbapi.ROWID]
    found = [[place for place, group in enumerate(groups) if column[1] == group] for column in cursor.description]
    assert found == [[0], [1], [2], [3], []]


def test_a_write_has_a_count_and_no_rows(cursor):
    cursor.execute("SELECT 1")
    cursor.execute("UPDATE shop.orders SET amount = 0 WHERE region = ?", ("south",))
    assert (cursor.rowcount, cursor.description) == (2, None)
    with pytest.raises(dbapi.ProgrammingError, match="no rows to fetch"):
        cursor.fetchall()


def test_a_stream_that_failed_does_not_seem_to_end(cursor):
    cursor.execute("SELECT CASE WHEN range = 5e5 THEN error('bad row') ELSE range END FROM range(600000)")
    with pytest.raises(dbapi.DatabaseError, match="bad row"):
        cursor.fetchall()
    with pytest.raises(dbapi.ProgrammingError):
        cursor.fetchall()


@pytest.mark.parametrize(
    "write",
    [
        "DELETE FROM shop.orders",
        "/* it's a job */ -- of ours\n truncate TABLE shop.orders",
        "SELECT ';'; DELETE FROM shop.orders",
        "BEGIN; DELETE FROM shop.orders",
    ],
)
def test_changed_rows_wait_for_the_commit(connection, cursor, orders, write):
    cursor.execute(write)
    assert (ids(orders), cursor.execute("FROM shop.orders").fetchall()) == ([1, 2, 3], [])
    connection.rollback()
    assert len(cursor.execute("FROM shop.orders").fetchall()) == 3
    cursor.execute(write)
    connection.commit()
    assert ids(orders) == []


def test_other_statements_begin_no_transaction(connection, cursor, orders, lake):
    cursor.execute("SELECT '; DELETE' AS \"; UPDATE\" FROM shop.orders -- ; INSERT")
    orders.delete("id = 1")
    assert cursor.execute("SELECT count(*) FROM shop.orders").fetchone() == (2,)
    cursor.execute("CREATE NAMESPACE other").execute("CALL system.expire_snapshots('shop.orders')")
    connection.rollback()
    assert lake.namespaces() == ["other", "shop"]


def test_only_a_block_that_ends_well_commits(connect, orders):
    with closing(connect()) as connection:
        connection.cursor().execute(INSERT, (4, "west", 1))
    with pytest.raises(KeyError), connect() as connection:  # noqa: PT012
        connection.cursor().execute(INSERT, (5, "west", 1))
        raise KeyError
    with connect() as connection:
        connection.cursor().execute(INSERT, (6, "west", 1))
    assert (ids(orders), connection.closed) == ([1, 2, 3, 6], True)


def test_autocommit(connection, cursor, orders):
    cursor.execute(INSERT, (4, "west", 1))
    with pytest.raises(dbapi.ProgrammingError, match="in a transaction"):
        connection.autocommit = True
    connection.rollback()
    connection.autocommit = True
    cursor.execute(INSERT, (5, "west", 1))
    assert ids(orders) == [1, 2, 3, 5]


def test_a_conflict_is_an_operational_error(connection, cursor, orders):
    cursor.execute("UPDATE shop.orders SET amount = 0 WHERE id = 1")
    orders.delete("id = 1")
    with pytest.raises(dbapi.OperationalError) as raised:
        connection.commit()
    assert isinstance(raised.value.__cause__, bergy.Conflict)
    connection.rollback()
    assert len(cursor.execute("FROM shop.orders").fetchall()) == 2


@pytest.mark.parametrize(
    ("sql", "kind"),
    [
        ("SELEC 1", dbapi.ProgrammingError),
        ("FROM shop.order", dbapi.ProgrammingError),
        ("CREATE TEMP TABLE t AS SELECT 1", dbapi.NotSupportedError),
    ],
)
def test_errors_keep_their_message_and_hint(cursor, sql, kind):
    with pytest.raises(kind) as raised:
        cursor.execute(sql)
    assert str(raised.value) == str(raised.value.__cause__)


def test_what_is_closed_says_so(connection, cursor):
    with connection.cursor() as other:
        other.execute("SELECT 1")
    cursor.execute("SELECT 1")
    with pytest.raises(dbapi.InterfaceError, match="cursor is closed"):
        other.fetchall()
    connection.close()
    connection.close()
    for use in (connection.commit, connection.cursor, cursor.fetchone, lambda: cursor.execute("SELECT 1")):
        with pytest.raises(dbapi.InterfaceError, match="connection is closed"):
            use()


def test_many_rows_are_one_snapshot_with_their_exact_values(connection, cursor, lake):
    lake.sql("CREATE TABLE shop.mixed (n BIGINT, s STRING, d DECIMAL(20, 2), day DATE)")
    rows = [(2**62 + 1, "007", Decimal("123456789012345678.01"), date(2025, 6, 2)), (2.0, 1.5, 0.5, "2025-06-03")]
    cursor.executemany('insert into shop.mixed (n, s, d, "day") values (?,?,?,?);', iter([*rows, [None] * 4]))
    connection.commit()
    assert (cursor.rowcount, len(lake.table("shop.mixed").snapshots)) == (3, 1)
    assert list(lake.sql("FROM shop.mixed").rows()) == [rows[0], (2, "1.5", 0.5, date(2025, 6, 3)), (None,) * 4]


def test_many_of_any_statement(connection, cursor, orders):
    assert cursor.executemany("DELETE FROM shop.orders WHERE id = $id", [{"id": 1}, {"id": 3}, {"id": 9}]).rowcount == 2
    assert cursor.executemany(INSERT, []).rowcount == 0
    cursor.execute("CREATE TABLE shop.n (n INT)")
    assert cursor.executemany("INSERT INTO shop.n SELECT 0 UNION ALL VALUES (?)", [[1], [2]]).rowcount == 4
    connection.commit()
    assert ids(orders) == [2]


@pytest.mark.parametrize("bad", [(6, "west"), (None, "west", 1), "abc"])
def test_many_rows_land_all_or_none(connect, orders, monkeypatch, bad):
    monkeypatch.setattr(dbapi, "VALUES_PER_INSERT", 6)
    with connect(autocommit=True) as connection, pytest.raises(dbapi.ProgrammingError):
        connection.cursor().executemany(INSERT, [(4, "west", 1), (5, "west", 1), bad, (7, "west", 1, 1)])
    assert ids(orders) == [1, 2, 3]


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_data_frames(connection):
    query = "SELECT id, amount FROM shop.orders WHERE region = ? ORDER BY id"
    expected = {"id": [2, 3], "amount": [20.0, 30.0]}
    assert pandas.read_sql(query, connection, params=["south"]).to_dict("list") == expected
    assert [len(chunk) for chunk in pandas.read_sql("FROM shop.orders", connection, chunksize=2)] == [2, 1]
    frame = polars.read_database(query, connection, execute_options={"parameters": ["south"]})
    assert frame.to_dict(as_series=False) == expected


def test_the_calls_of_airflows_insert_rows(connect, orders):
    """It commits before it has written anything, gives every value as text, and inserts row by row."""
    with closing(connect()) as connection:
        connection.autocommit = False
        connection.commit()
        with closing(connection.cursor()) as cursor:
            for row in [("4", "west", "1.5"), ("5", None, None)]:
                cursor.execute("INSERT INTO shop.orders (id, region, amount) VALUES (?,?,?)", row)
            connection.commit()
    assert sorted(orders.scan(where="id > 3").rows()) == [(4, "west", 1.5), (5, None, None)]
