"""Transactions, one moment and publishing, for a bergy whose catalog is `bergy serve`."""

from contextlib import contextmanager

import pytest

from lake.branching import (
    APPEND_TO_BOTH,
    BALANCES,
    SUM,
    TRANSFER,
    TWO_TABLES,
    OnCatalog,
    changing_nothing,
    ids_of,
    on_branch,
    on_hadoop,
)
from server.running import Server
from support.rest_mock import Mock
from support.tables import appends, pairs, results

ROUTE = "/transactions/commit"


@pytest.fixture
def server(bergy):
    bergy.sql(TWO_TABLES)
    with Server(bergy) as running:
        yield running


@contextmanager
def client_of(bergy, server, before=lambda request: False, rival=""):
    """Gives a client and its requests. The script `rival` runs just before the first request that `before` picks."""
    waiting = [rival] if rival else []

    def forward(request):
        if waiting and before(request):
            bergy.sql(waiting.pop())
        reply = server.call(request.method, f"{request.path}?{request.query}", request.body or None)
        return reply.status, reply.body

    with Mock(forward) as proxy:
        yield OnCatalog(bergy.folder, uri=proxy.url), proxy.requests
    assert not waiting


def is_commit(request):
    return request.method == "POST" and not request.path.endswith("/metrics")


def second_table():
    """Picks the first request about one table that follows the loading of the other."""
    loaded = set()

    def picks(request):
        if request.method == "GET" and "/tables/" in request.path:
            loaded.add(request.path)
        return len(loaded) == 2

    return picks


def test_a_transaction_is_one_request(bergy, server):
    with client_of(bergy, server) as (client, requests):
        client.sql(TRANSFER)
    assert [request.path for request in requests if is_commit(request)] == ["/v1" + ROUTE]
    assert results(bergy, BALANCES) == [[(1, -5), (2, 0), (11, 5), (12, 0)]]


def test_a_transaction_creates_and_replaces_tables(bergy, server):
    OnCatalog(bergy.folder, uri=server.url).sql(f"""BEGIN; {appends([3])} CREATE TABLE db.made AS FROM db.u;
        CREATE OR REPLACE TABLE db.u AS SELECT id FROM db.t; COMMIT""")
    assert ids_of(bergy, "db.t", "db.u", "db.made") == [[1, 2, 3], [1, 2, 3], [11, 12]]


def test_what_the_route_cannot_carry_is_refused(bergy, server):
    client = OnCatalog(bergy.folder, uri=server.url)
    for change in "DROP TABLE db.u", "ALTER TABLE db.u RENAME TO db.w", "CREATE VIEW db.v AS SELECT 1":
        with changing_nothing(bergy):
            assert "inside a transaction" in client.fails(f"BEGIN; {change}; COMMIT").stderr


def test_the_server_holds_a_table_still_that_was_only_read(bergy, server):
    job = "BEGIN; DELETE FROM db.{} WHERE EXISTS (FROM db.{}); COMMIT"
    with client_of(bergy, server, is_commit, job.format("u", "t")) as (client, _):
        assert client.fails(job.format("t", "u")).status == 3
    assert ids_of(bergy) == [[1, 2], []]


def test_a_query_sees_one_moment_although_a_transfer_lands_between_its_tables(bergy, server):
    with client_of(bergy, server, second_table(), TRANSFER) as (client, _):
        assert results(client, SUM) == [[(0,)]]


def test_a_transaction_that_cannot_see_one_moment_is_a_conflict(bergy, server):
    with client_of(bergy, server, second_table(), TRANSFER) as (client, _):
        done = client.run("--format", "csv", "sql", "-c", "BEGIN; FROM db.t; SELECT max(v) AS half FROM db.u", status=3)
    assert "half" not in done.stdout


def test_a_publish_that_loses_a_race_checks_again(bergy, server):
    on_branch(OnCatalog(bergy.folder, uri=server.url)).sql(APPEND_TO_BOTH)
    with client_of(bergy, server, is_commit, appends([-4])) as (client, _):
        client.run("publish", "fix", "--check", "FROM db.t WHERE id < 0", status=4)
        client.run("publish", "fix")
    assert ids_of(bergy) == [[-4, 1, 2, 3], [11, 12, 13]]


def test_a_server_that_is_not_atomic_does_not_offer_the_route(bergy):
    hadoop = on_hadoop(bergy)
    hadoop.sql(TWO_TABLES)
    with Server(hadoop) as server:
        assert not any(ROUTE in endpoint for endpoint in server.ok("GET", "/v1/config")["endpoints"])
        (bergy.folder / "client").mkdir()
        assert "db.u as well as db.t" in OnCatalog(bergy.folder / "client", uri=server.url).fails(TRANSFER).stderr
    assert pairs(hadoop) == [(1, 0), (2, 0)]
