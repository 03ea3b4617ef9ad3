"""A PostgreSQL server to stream from, and `bergy ingest` on one of its databases."""

import itertools
import json
import os
import signal
import subprocess
import time
from contextlib import closing, contextmanager
from decimal import Decimal

import psycopg2

from real_servers import launch
from real_servers.launch import HOST, POSTGRES_PASSWORD, POSTGRES_USER

PORT = launch.PORTS["postgres-source"]
PGBENCH_TABLES = [f"pgbench_{name}" for name in ("accounts", "branches", "history", "tellers")]
OPTIONS = ("-c", "wal_level=logical")
NUMBERS = itertools.count()


def uri_of(database, user=POSTGRES_USER):
    return f"postgres://{user}:{POSTGRES_PASSWORD}@{HOST}:{PORT}/{database}"


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def connect(database):
    connection = psycopg2.connect(uri_of(database), options="-c client_encoding=UTF8 -c DateStyle=ISO")
    connection.autocommit = True
    return connection


class Server:
    def __init__(self, running):
        self.running = running
        self.tools = running.programs[0] / "bin"

    def restart(self, meanwhile=lambda data: None):
        """The fast shutdown of `pg_ctl restart`, which waits for those who read a slot."""
        pid = self.running.folder / "data/postmaster.pid"
        os.kill(int(pid.read_text().split()[0]), signal.SIGINT)
        until(lambda: not pid.exists(), 30)
        meanwhile(pid.parent)
        self.running.log.write_text("")
        launch.serve_postgres(self.running, *OPTIONS)


@contextmanager
def source_server():
    with launch.Servers() as servers:
        running = launch.Launch("postgres", servers, "postgres-source")
        launch.postgres(running, *OPTIONS)
        yield Server(running)


class Database:
    def __init__(self, options=""):
        self.name = f"source{next(NUMBERS)}"
        self.uri = uri_of(self.name)
        with closing(connect("postgres")) as connection:
            connection.cursor().execute(f"CREATE DATABASE {self.name} STRATEGY file_copy {options}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with closing(connect("postgres")) as connection:
            cursor = connection.cursor()
            cursor.execute(
                f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE datname = '{self.name}'"
            )
            cursor.execute(f"DROP DATABASE {self.name}")  # and its slots

    def __call__(self, *scripts):
        """Runs each script as one transaction, and gives the rows of the last."""
        with closing(connect(self.name)) as connection:
            cursor = connection.cursor()
            for script in scripts:
                cursor.execute(script)
            return cursor.fetchall() if cursor.description else None

    def rows(self, table):
        return [json.loads(text, parse_float=Decimal) for [text] in self(f"SELECT to_json(r)::text FROM {table} r")]

    def slots(self):
        return [
            name for [name] in self("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")
        ]

    def publications(self):
        return [name for [name] in self("SELECT pubname FROM pg_publication")]

    def pgbench(self, server, *args):
        return [str(server.tools / "pgbench"), *map(str, args), self.uri]

    def prepare_pgbench(self, server, scale=1):
        subprocess.run(self.pgbench(server, "-i", "-s", scale), check=True, capture_output=True)
        self("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")


def in_order(rows):
    return sorted(rows, key=lambda row: json.dumps(row, default=float, sort_keys=True))


class Follower:
    """Follows `tables` into the namespace `db`."""

    def __init__(self, bergy, source):
        self.bergy, self.source, self.tables = bergy, source, ["t"]

    def arguments(self, *more):
        return ["ingest", self.source.uri, "--tables", ",".join(self.tables), "--into", "db", *more]

    def once(self, *more):
        """Catches up, checks that the tables equal their sources, and gives what the command has said."""
        said = self.bergy.run(*self.arguments("--once", *more)).stderr
        self.assert_equal()
        return said

    def stops(self, *more):
        done = self.bergy.run(*self.arguments("--once", *more), status=None)
        assert done.returncode != 0, done.stderr
        assert POSTGRES_PASSWORD not in done.stderr
        return done.stderr

    def assert_equal(self):
        script = "".join(f"FROM db.{table};" for table in self.tables)
        results = self.bergy.run("--format", "json", "sql", "-c", script).stdout.splitlines()
        for table, result in zip(self.tables, results, strict=True):
            assert in_order(json.loads(result, parse_float=Decimal)) == in_order(self.source.rows(table)), table

    def await_rows(self, table):
        query = self.bergy.command("--format", "json", "sql", "-c", f"FROM db.{table}")

        def arrived():
            output = subprocess.run(query, capture_output=True, check=False, env=self.bergy.env).stdout
            return output and in_order(json.loads(output, parse_float=Decimal)) == in_order(self.source.rows(table))

        until(arrived)

    def snapshots(self, table="t"):
        return self.bergy.value(f"SELECT count(*) FROM db.{table}.snapshots")

    def start(self, commit_every="100ms"):
        command = self.bergy.command(*self.arguments("--commit-every", commit_every))
        with (self.bergy.folder / "stream.log").open("a") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, env=self.bergy.env)

    def log(self):
        return (self.bergy.folder / "stream.log").read_text()

    @contextmanager
    def running(self, commit_every="100ms"):
        """It must last until SIGTERM, and then end well."""
        with self.start(commit_every) as process:
            try:
                yield process
                process.send_signal(signal.SIGTERM)
                assert process.wait(60) == 0, self.log()
            finally:
                process.kill()
                print(self.log())
