"""What the documents show is what the command does."""

import re
from pathlib import Path

import pytest

from support.inspection import column, tuples

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/procedures.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", PAGE, re.M | re.S))

# What the examples take for granted.
SHOP = """
CREATE NAMESPACE shop;
CREATE TABLE shop.orders (order_id BIGINT, region STRING, amount DECIMAL(9, 2), placed_at TIMESTAMP)
  PARTITIONED BY (region);
INSERT INTO shop.orders VALUES (1, 'north', 12.50, '2025-06-02 08:15');
ALTER TABLE shop.orders CREATE TAG good;
INSERT INTO shop.orders VALUES (2, 'south', 40.00, '2025-06-03 11:30');
ALTER TABLE shop.orders CREATE BRANCH fix;
INSERT INTO shop.orders.branch_fix VALUES (3, 'west', 7.25, '2025-06-04 17:59');
COPY (FROM shop.orders) TO 'exports/orders' (FORMAT parquet, PARTITION_BY region);
ALTER TABLE shop.orders SET TBLPROPERTIES ('write.wap.enabled' = 'true');
SET spark.wap.id = monday;
INSERT INTO shop.orders VALUES (4, 'west', 1.00, '2025-06-05 10:00');
RESET spark.wap.id;
"""


def test_page_is_current(bergy):
    assert bergy.run("reference").stdout == PAGE, "run  build/bin/bergy reference > docs/procedures.md"
    assert [name for name, _ in tuples(bergy, "SHOW PROCEDURES")] == [*SECTIONS]


@pytest.mark.parametrize("name", SECTIONS)
def test_example_runs_and_returns_the_columns_that_are_listed(bergy, name):
    (bergy.folder / "exports").mkdir()
    [example] = re.findall(r"```sql\n(.*?)```", SECTIONS[name], re.S)
    staged = bergy.value(SHOP + "SELECT max_by(snapshot_id, committed_at) FROM shop.orders.snapshots")
    if name == "restore_snapshot":
        bergy.run("expire", "shop.orders", "--snapshot-ids", staged, "--grace-period", "1d")
        example = re.sub(r"\d{19}", str(staged), example)
    if name in ("undrop", "dropped_tables"):
        bergy.sql("CREATE TABLE shop.returns (order_id BIGINT); DROP TABLE shop.returns")
    if name == "acknowledge":
        bergy.sql("DELETE FROM shop.orders")
    if name == "detach_clone":
        bergy.sql("CREATE TABLE shop.trial CLONE shop.orders")
    if name.startswith("backup_") and name != "backup_create":
        bergy.run("backup", "create", "backups/lake")
    header = bergy.run("--format", "csv", "sql", "-c", example).stdout.splitlines()[0]
    listed = re.findall(r"`(\w+)`", SECTIONS[name].rpartition("\nReturns")[2])
    own = ["order_id", "region", "amount", "placed_at"] if "Returns the table's columns" in SECTIONS[name] else []
    assert header.split(",") == own + listed


@pytest.mark.parametrize("name", SECTIONS)
def test_procedure_is_a_subcommand_whose_help_has_every_argument(bergy, name):
    words = re.findall(r"[\w-]+", bergy.run(name.replace("_", "-"), "--help").stdout)
    arguments = re.findall(r"^\| `(\w+)`(.*)", SECTIONS[name], re.M)
    assert arguments
    left_out = [a for a, _ in arguments if not {a.replace("_", "-"), "--" + a.replace("_", "-")} & set(words)]
    assert left_out == [a for a, meaning in arguments if "Only in CALL" in meaning]


def test_recovery_example_ends_with_every_order_and_a_tag_that_reads(bergy):
    assert bergy.rows("sql", "-f", ROOT / "examples/recover.sql") == [{"now": 11, "tagged": 8}]
    assert column(bergy, "SELECT order_id FROM shop.orders ORDER BY 1") == list(range(1, 12))
    assert column(bergy, "SELECT order_id FROM shop.orders.tag_before_accident ORDER BY 1") == list(range(1, 9))
    assert column(bergy, "SELECT operation FROM shop.orders.snapshots") == ["append"] * 3
    needed = column(bergy, "SELECT DISTINCT parse_filename(file_path) FROM shop.orders.all_files")
    assert sorted(path.name for path in bergy.warehouse.rglob("*.parquet")) == sorted(needed)


def test_undo_example_brings_back_both_tables_and_keeps_the_later_sale(bergy):
    bergy.run("sql", "-f", ROOT / "examples/undo.sql")
    sales = "SELECT sale_id, price::VARCHAR FROM cafe.sales JOIN cafe.menu USING (item) ORDER BY 1"
    assert tuples(bergy, sales) == [(1, "2.50"), (2, "4.00"), (3, "2.50")]
