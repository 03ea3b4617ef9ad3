"""The main job, by Python and by the command. Runs on every Python that the wheel serves, with no other package."""

import subprocess
import sys
from datetime import datetime, timezone
from pathlib import Path

import bergy

COMMAND = str(Path(sys.executable).with_name("bergy"))
NOON = datetime(2025, 6, 1, 12, tzinfo=timezone.utc)


def command(*arguments):
    return subprocess.run([COMMAND, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


lake = bergy.connect()
lake.sql("CREATE NAMESPACE shop; SET TIME ZONE 'Asia/Tokyo'")
rows = lake.sql("SELECT range AS id, ? AS placed_at FROM range(100000)", [NOON])
orders = lake.create_table("shop.orders", rows, partition_by="day(placed_at)")
with orders.write_audit_publish("SELECT count(*) = 100001 FROM candidate") as staged:
    staged.upsert([{"id": 0}, {"id": -1}], on="id")
good = orders.current_snapshot

assert orders.delete("id >= ?", [10]) == 99990
command("rollback", "shop.orders", str(good.id))
assert orders.current_snapshot == good
orders.rewrite_data_files(options={"rewrite-all": True})
orders.expire_snapshots(older_than=datetime.now(timezone.utc))
assert orders.snapshots == [orders.current_snapshot]
assert orders.check_table(deep=True).to_dicts() == []
assert lake.sql("SELECT hour(max(placed_at)) FROM shop.orders").value() == 21
assert command("--format", "csv", "sql", "-c", "SELECT count(*) AS n FROM shop.orders").split() == ["n", "100001"]
assert command("--version") == f"bergy {bergy.__version__}\n"
assert "rollback" in command("demo")
print(Path(bergy._native.__file__).name)
