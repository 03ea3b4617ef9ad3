"""Takes the manual's pictures: three days of hourly loads, a DELETE that took too much, and a fix on a branch."""

import sys
import tempfile
from pathlib import Path

from conftest import Bergy
from server.page.chromium import chromium
from server.page.stories import HOUR, labelled, spread
from server.running import Server

DOCS = Path(__file__).resolve().parents[3] / "docs"


def load(hour, target="shop.orders"):
    count = 500 + 110 * min(hour % 24, 24 - hour % 24) + hour * 37 % 200
    return f"""INSERT INTO {target} SELECT {hour * 10_000} + i, ['north', 'south', 'south', 'east', 'west'][1 + i % 5],
        (499 + hash(i, {hour}) % 20000) / 100, ['paid', 'shipped', 'paid'][1 + i % 3] FROM range({count}) AS r(i)"""


def fill(bergy, table, rows, times, step, age, label):
    insert = f"INSERT INTO {table} SELECT i, hash(i) FROM range({rows}) AS r(i);"
    labelled(bergy, label, f"CREATE TABLE {table} (id BIGINT, payload STRING); {insert * times}")
    spread(bergy, table, step, age)


def tell_the_story(bergy):
    """The journal is in the order of the statements, so the tables are written in that of their last commits."""
    bergy.sql("CREATE NAMESPACE shop; CREATE NAMESPACE web")
    fill(bergy, "shop.products", 1204, 1, HOUR, 200 * HOUR, "import")
    fill(bergy, "shop.stock", 8120, 4, 24 * HOUR, 19 * HOUR, "nightly")
    fill(bergy, "shop.customers", 2311, 4, 24 * HOUR, 18 * HOUR, "nightly")
    fill(bergy, "web.clicks", 41_007, 9, 3 * HOUR, 11 * HOUR, "tracker")
    statements = [
        "CREATE TABLE shop.orders (order_id BIGINT, region STRING, amount DECIMAL(9, 2), status STRING)"
        " PARTITIONED BY (region)",
        *map(load, range(12)),
        "CALL system.rewrite_data_files('shop.orders')",
        *map(load, range(12, 56)),
        "CALL system.rewrite_data_files('shop.orders')",
        "ALTER TABLE shop.orders CREATE TAG nightly",
        load(56),
        "ALTER TABLE shop.orders CREATE BRANCH backfill",
        load(57),
        load(100, "shop.orders.branch_backfill"),
        *map(load, range(58, 60)),
        load(101, "shop.orders.branch_backfill"),
        "SET label = 'cleanup'; DELETE FROM shop.orders WHERE region = 'south'; SET label = 'hourly'",
        *map(load, range(60, 63)),
    ]
    labelled(bergy, "hourly", ";\n".join(statements))
    spread(bergy, "shop.orders", HOUR, HOUR // 5)


def main(docs):
    with tempfile.TemporaryDirectory() as folder:
        bergy = Bergy(Path(folder))
        tell_the_story(bergy)
        with Server(bergy) as server, chromium() as browser:
            page = browser.new_page(viewport={"width": 1360, "height": 800})
            page.goto(server.url)
            page.get_by_role("article").get_by_role("link").first.wait_for()
            rename = "(code, folder) => { code.textContent = code.textContent.replace(folder, '/data') }"
            page.locator(".command code").evaluate(rename, folder)
            page.screenshot(path=docs / "page-lake.png", clip={"x": 0, "y": 0, "width": 1360, "height": 620})
            page.get_by_role("link", name="See what it removed").click()
            page.locator(".grid.data").wait_for()
            page.mouse.move(0, 0)
            # The command below the rows would show the temporary folder.
            page.screenshot(path=docs / "page.png", clip={"x": 0, "y": 0, "width": 1360, "height": 724})


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else DOCS)
