"""Each table's status in /metrics."""

import json
import re
import sqlite3
from contextlib import closing

from server.page.stories import HOUR, accident, quoted, spread

LINE = re.compile(r'(\w+)(?:\{((?:\w+="(?:[^"\\\n]|\\["\\n])*",?)+)\})? ([-+.e\d]+)')


def scrape(api):
    """By name and labels. It fails on a line that Prometheus would not take, and on a series that comes twice."""
    lines = [line for line in api.server.call("GET", "/metrics").body.decode().split("\n")[:-1] if line[0] != "#"]
    found = [LINE.fullmatch(line).groups() for line in lines]
    series = {(name, labels): float(value) for name, labels, value in found}
    assert len(series) == len(lines)
    return series


def of_orders(api):
    ours = 'namespace="shop",table="orders"'
    return {
        name.removeprefix("bergy_table_") + labels.removeprefix(ours): value
        for (name, labels), value in scrape(api).items()
        if (labels or "").startswith(ours)
    }


def test_the_figures_are_those_of_status_and_follow_each_commit(bergy, serve):
    accident(bergy)
    bergy.sql("INSERT INTO shop.orders VALUES (11, 'west', 1);" * 5)
    spread(bergy, "shop.orders", 3 * HOUR, 24 * HOUR)
    api = serve()
    now, [row] = of_orders(api), json.loads(bergy.run("--format", "json", "status", status=4).stdout)
    assert [now[name] for name in ("rows", "data_files", "small_files", "delete_files")] == [
        row[name] for name in ("rows", "data_files", "small_files", "delete_files")
    ]
    assert now['storage_bytes,use="live data"'] == row["live_bytes"]
    assert [now[f'alerts,kind="{kind}"'] for kind in ("loss", "stale", "unreadable")] == [1, 1, 0]
    assert round(now["usual_interval_seconds"] / 3600) == 3
    assert round((now["last_write_timestamp_seconds"] - now["recoverable_since_timestamp_seconds"]) / 3600) == 24

    bergy.run("acknowledge", "shop.orders", "--alert", "loss")
    bergy.sql("INSERT INTO shop.orders VALUES (12, 'west', 1)")
    now = of_orders(api)
    assert [now[name] for name in ('alerts,kind="loss"', 'alerts,kind="stale"', "acknowledged_alerts", "rows")] == [
        0,
        0,
        1,
        13,
    ]
    bergy.sql("DROP TABLE shop.orders")
    assert of_orders(api) == {}


def test_names_are_escaped(bergy, serve):
    space, table = quoted('a"b'), quoted("c\\d} é")
    bergy.sql(f"CREATE NAMESPACE {space}; CREATE TABLE {space}.{table} AS SELECT 1 AS id")
    with closing(sqlite3.connect(bergy.warehouse / "catalog.db")) as catalog, catalog:
        catalog.execute("UPDATE iceberg_tables SET table_name = table_name || char(10)")  # as another engine may
    assert scrape(serve())["bergy_table_rows", r'namespace="\"a\"\"b\"",table="c\\d} é\n"'] == 1


def test_a_scrape_reads_only_the_tables_that_have_changed(bergy, serve):
    accident(bergy)
    bergy.sql("INSERT INTO shop.orders VALUES (11, 'west', 1);" * 5 + "CREATE TABLE shop.busy (id INT)")
    api = serve()
    before = of_orders(api)
    for file in (bergy.warehouse / "shop/orders/metadata").iterdir():
        file.unlink()
    bergy.sql("INSERT INTO shop.busy VALUES (1)")
    assert scrape(api)["bergy_table_rows", 'namespace="shop",table="busy"'] == 1
    assert of_orders(api) == before
    fresh = of_orders(serve())
    assert (fresh['alerts,kind="unreadable"'], "rows" in fresh) == (1, False)


def test_the_servers_own_figures_outlast_the_catalog(bergy, serve):
    accident(bergy)
    api = serve()
    assert scrape(api)["bergy_catalog_up", None] == 1
    with closing(sqlite3.connect(bergy.warehouse / "catalog.db")) as catalog, catalog:
        catalog.execute("ALTER TABLE iceberg_tables RENAME COLUMN table_name TO gone")
    series = scrape(api)
    assert series["bergy_catalog_up", None] == 0
    assert ("process_start_time_seconds", None) in series
