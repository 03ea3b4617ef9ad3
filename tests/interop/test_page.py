"""The page, in Chromium, on tables that Spark writes."""

import importlib
import os
import re

import pytest

from server.running import Server

MERGE = """MERGE INTO lake.db.t USING (SELECT id FROM range({})) s ON t.id = s.id
    WHEN MATCHED THEN UPDATE SET v = v + 1 WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, 0)"""


@pytest.fixture(scope="module")
def driver():
    """The module that drives Chromium, which can be imported only once Playwright has been found."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(os.environ["PLAYWRIGHT"])
        yield importlib.import_module("server.page.chromium")


@pytest.fixture
def page(bergy, driver):
    with Server(bergy) as server, driver.chromium() as browser, driver.watched_page(browser) as opened:
        opened.home = server.url
        yield opened


def totals(spark):
    [row] = spark.sql("SELECT count(*) AS n, sum(v) AS v FROM lake.db.t")
    return row["n"], row["v"]


def test_a_replace_by_spark_is_a_loss_that_the_page_puts_right(spark, page, driver):
    spark.sql("CREATE TABLE lake.db.t AS SELECT id, 1 AS v FROM range(500)")
    spark.sql("CREATE OR REPLACE TABLE lake.db.t AS SELECT id, 1 AS v FROM range(100)")
    page.goto(page.home)
    driver.expect(page.get_by_role("navigation")).to_contain_text("Lost 400 of 500 rows")
    page.get_by_role("link", name="See what it removed").click()
    driver.expect(page.locator(".figure")).to_have_text(["Inserted0", "Deleted400", "Updated0"])
    driver.expect(page.locator(".callout.sharp")).to_have_text("−400 (80%)")
    remedy = page.locator(".alarm").get_by_role("button", name=re.compile("Make current|Undo"))
    label = remedy.inner_text().removesuffix("…")
    remedy.click()
    driver.confirm(page, label)
    driver.expect(page.locator(".alarm")).to_have_count(0)
    assert totals(spark) == (500, 500)


def test_upserts_by_spark_are_no_loss_and_its_commit_amid_an_action_is_kept(spark, page, driver):
    modes = ", ".join(f"'write.{verb}.mode' = 'merge-on-read'" for verb in ("merge", "delete"))
    spark.sql(f"CREATE TABLE lake.db.t TBLPROPERTIES ({modes}) AS SELECT id, 0 AS v FROM range(100)")
    spark.sql(
        MERGE.format(100),
        MERGE.format(100),
        "CALL lake.system.rewrite_data_files('db.t', options => map('rewrite-all', 'true'))",
    )
    page.goto(f"{page.home}/#namespace=db&table=t&tab=rows")
    page.locator(".grid.data tbody tr").first.click()
    dialog = page.get_by_role("dialog")
    driver.expect(dialog.locator("tr.after mark")).to_have_text(["1", "2"])
    driver.expect(page.locator(".callout, .alarm")).to_have_count(0)
    page.keyboard.press("Escape")

    page.mouse.move(0, 0)
    spark.sql("DELETE FROM lake.db.t WHERE id % 10 > 0")
    page.get_by_role("button", name="See what it removed").click()  # the alert comes by itself
    driver.expect(driver.act(page, "Roll back")).to_contain_text("abandons 1 commit")
    spark.sql("INSERT INTO lake.db.t VALUES (100, 1000)")
    dialog.get_by_role("button", name="Roll back", exact=True).click()
    driver.expect(dialog).to_contain_text(re.compile("has changed since the preview.*abandons 2 commits"))
    dialog.get_by_role("button", name="Cancel").click()

    driver.expect(driver.act(page, "Revert")).to_contain_text("restores 90 rows")
    spark.sql("INSERT INTO lake.db.t VALUES (101, 1000)")
    driver.confirm(page, "Revert")
    assert totals(spark) == (102, 2200)
