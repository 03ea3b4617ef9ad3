"""A table follows PostgreSQL through the real Debezium and Kafka."""

import json
import os
from contextlib import closing

import psycopg2

from interop.kafka_broker import Broker, running_connect, wait_for
from interop.peers import PyIceberg
from real_servers.launch import HOST, PORTS, POSTGRES_PASSWORD, POSTGRES_USER

LOGIN = {"port": PORTS["debezium"], "user": POSTGRES_USER, "password": POSTGRES_PASSWORD, "dbname": "postgres"}
CONNECTOR = {
    "name": "shop",
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "plugin.name": "pgoutput",
    "topic.prefix": "shop",
    "skipped.operations": "none",
    "database.hostname": HOST,
    **{f"database.{name}": value for name, value in LOGIN.items()},
}
TABLE = """CREATE TABLE orders (id int PRIMARY KEY, n bigint, price numeric(10, 2), free numeric, x float8, paid bool,
    day date, at3 timestamp(3), at6 timestamp, zoned timestamptz, clock time,
    doc text, blob bytea, codes int[], tags text[]);
    ALTER TABLE orders ALTER doc SET STORAGE EXTERNAL, ALTER blob SET STORAGE EXTERNAL,
    ALTER codes SET STORAGE EXTERNAL, ALTER tags SET STORAGE EXTERNAL"""
SMALL = "'é', '\\x00ff', '{1,NULL}', '{a}'"
# PostgreSQL keeps these outside the row, and leaves them out of an update.
LARGE = "repeat('d', 9000), repeat('b', 9000)::bytea, array_fill(7, '{3000}'), array_fill('t'::text, '{3000}')"


def insert(key, rest):
    return f"""INSERT INTO orders VALUES ({key}, -9223372036854775808, -0.05, 12345678901234567890.000000001, 1e-7,
        true, '0001-01-01', '1969-12-31 23:59:59.999', '9999-12-31 23:59:59.999999', '2025-06-02 10:00:00.000001+02',
        '23:59:59.999999', {rest})"""


def test_a_table_ends_equal_to_its_source(bergy, servers, tmp_path):
    servers.start("debezium")
    _, connect, plugin = json.loads(os.environ["SERVER_PROGRAMS"])["debezium"]
    class_path = f"{connect}/*{os.pathsep}{plugin}/debezium-connector-postgres/*"
    with closing(psycopg2.connect(host=HOST, **LOGIN)) as database, Broker(tmp_path) as broker:
        database.autocommit = True
        cursor = database.cursor()
        topic = broker.topic(name="shop.public.orders")

        def follow(*statements):
            for statement in statements:
                cursor.execute(statement)
            cursor.execute("SELECT * FROM orders ORDER BY id")
            expected = [dict(zip((c.name for c in cursor.description), row, strict=True)) for row in cursor]
            for row in expected:
                row.update(blob=row["blob"] and bytes(row["blob"]), free=row["free"] and str(row["free"]))

            def found():
                topic.ingest(bergy, "--envelope", "debezium", "--evolve-schema")
                exists = ("db", "t") in (lake.catalog().list_tables("db"))
                return sorted(lake.read("db.t"), key=lambda row: row["id"]) if exists else []

            wait_for(lambda: [row["id"] for row in found()] == [row["id"] for row in expected], 600)
            assert found() == expected

        bergy.sql("CREATE NAMESPACE db")
        lake = PyIceberg(bergy.warehouse)
        cursor.execute(";".join([TABLE, insert(1, SMALL), insert(2, LARGE), "INSERT INTO orders VALUES (3)"]))
        with running_connect(tmp_path, class_path, CONNECTOR):
            follow()
            follow(
                "UPDATE orders SET n = 5",
                "UPDATE orders SET id = 10 WHERE id = 1",
                "DELETE FROM orders WHERE id = 3",
                "ALTER TABLE orders ADD later date",
                insert(4, LARGE + ", '2025-06-02'"),
            )
            follow("TRUNCATE orders", insert(5, SMALL))
