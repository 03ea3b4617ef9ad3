"""What is particular to bergy: history, labels, publishing, and the adapter's own materializations."""

import json
import re
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from textwrap import dedent

import pytest
from dbt.cli.main import dbtRunner

from bergy import connect

ROOT = Path(__file__).resolve().parents[2]
MANUAL = dict(re.findall(r"`([\w./]+)`:\n\n```\w+\n(.*?)```", (ROOT / "docs/dbt.md").read_text("utf-8"), re.S))
DBT = Path(sys.executable).with_name("dbt")
NEW_ORDERS = "SELECT id, amount FROM shop.orders {% if is_incremental() %} WHERE id > (SELECT max(id) FROM {{ this }})"
NEW_ORDERS += "{% endif %}"


def model(sql, materialized="incremental", **config):
    return f"{{{{ config(**{ {'materialized': materialized, **config}!r} ) }}}}\n{sql}\n-- a last comment"


class Project:
    """Has the manual's profile, which names no catalog."""

    def __init__(self, lake):
        self.lake = lake
        self.write({"dbt_project.yml": "{name: shop, profile: shop}", "profiles.yml": MANUAL["profiles.yml"]})

    def write(self, files):
        for name, text in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(dedent(text), encoding="utf-8")

    def dbt(self, *args, fails=()):
        """Checks which nodes fail, and gives the message of each node."""
        done = dbtRunner().invoke([*args, "--profiles-dir", "."])
        assert done.exception is None
        messages = {result.node.name: result.message for result in done.result}
        assert {result.node.name for result in done.result if result.status in ("error", "fail")} == {*fails}, messages
        return messages

    def rows(self, table, columns="*"):
        return list(self.lake.sql(f"SELECT {columns} FROM analytics.{table} ORDER BY ALL").rows())

    def everything(self):
        names = self.lake.tables() + self.lake.views()
        return {name: list(self.lake.sql(f"FROM {name} ORDER BY ALL").rows()) for name in names}


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with connect(tmp_path / "warehouse") as lake:
        lake.sql("""
            CREATE NAMESPACE shop;
            CREATE TABLE shop.orders (id BIGINT, amount INT, placed_at TIMESTAMP_NTZ);
            INSERT INTO shop.orders VALUES (1, 10, '2025-06-01 08:00'), (2, 20, '2025-06-02 08:00')
        """)
        yield Project(lake)


def change_orders(shop, amount=30):
    shop.lake.sql("UPDATE shop.orders SET amount = amount + 1")
    shop.lake.sql("INSERT INTO shop.orders SELECT max(id) + 1, ?, '2025-06-02 09:00' FROM shop.orders", [amount])


def test_the_strategies(shop):
    later = "SELECT id, amount FROM shop.orders {% if is_incremental() %} WHERE id > 1 {% endif %}"
    shop.write(
        {
            "models/daily.sql": MANUAL["models/daily.sql"],
            "models/appended.sql": model(NEW_ORDERS),
            "models/merged.sql": model(later, unique_key="id", properties={"write.merge.mode": "merge-on-read"}),
            "models/whole.sql": model(later, incremental_strategy="insert_overwrite"),
            "models/buckets.sql": model(
                "FROM shop.orders",
                incremental_strategy="insert_overwrite",
                partition_by=["days(placed_at)", 'bucket("id", 2)'],
            ),
        }
    )
    shop.dbt("run")
    change_orders(shop)
    assert shop.dbt("run")["merged"] == "OK 2"
    assert shop.rows("daily") == [(date(2025, 6, 1), 10), (date(2025, 6, 2), 51)]
    assert shop.rows("appended") == [(1, 10), (2, 20), (3, 30)]
    assert shop.rows("merged") == [(1, 10), (2, 21), (3, 30)]
    assert shop.rows("merged.delete_files", "count(*)") == [(1,)]
    assert shop.rows("whole") == [(2, 21), (3, 30)]
    assert shop.rows("buckets", "amount") == [(11,), (21,), (30,)]

    shop.write({"models/whole.sql": model(later, incremental_strategy="insert_overwrite", partition_by="id")})
    assert "--full-refresh" in shop.dbt("run", "-s", "whole", fails=["whole"])["whole"]


def test_history_is_kept_and_a_label_takes_a_run_back(shop, bergy, capsys):
    shop.write(
        {
            "models/total.sql": model("SELECT sum(amount) AS total FROM shop.orders", "table"),
            "models/appended.sql": model(NEW_ORDERS),
            "models/shown.sql": "SELECT 1 AS n",
            "models/turned.sql": "SELECT 1 AS n",
            "seeds/regions.csv": "name\nnorth\n",
        }
    )
    shop.dbt("build")
    first = {name: shop.lake.table(name).current_snapshot.id for name in shop.lake.tables("analytics")}
    change_orders(shop)
    before = shop.everything()
    shop.write(
        {
            "models/total.sql": model("SELECT 'another' AS shape", "table"),
            "models/shown.sql": "SELECT 2 AS n",
            "models/turned.sql": model("SELECT 2 AS n", "table"),
            "models/fresh.sql": model("SELECT 3 AS n", "table"),
            "seeds/regions.csv": "name,size\nsouth,1\n",
        }
    )
    capsys.readouterr()
    shop.dbt("build", "--full-refresh")
    assert [name for name, rows in shop.everything().items() if rows == before.get(name)] == ["shop.orders"]
    for name, snapshot in first.items():
        assert list(shop.lake.sql(f"FROM {name} VERSION AS OF {snapshot} ORDER BY ALL").rows()) == before[name]

    [label] = re.findall(r"bergy undo --label (dbt-[\w-]+)", capsys.readouterr().out)
    assert label == "dbt-" + json.loads(Path("target/run_results.json").read_text())["metadata"]["invocation_id"]
    bergy.run("undo", "--label", label)
    assert shop.everything() == before


PUBLISHED = {
    "models/appended.sql": model(NEW_ORDERS),
    "models/total.sql": model(
        "SELECT sum(amount) AS total FROM {{ ref('appended') }}",
        "table",
        persist_docs={"relation": True, "columns": True},
        properties={"owner": "ada"},
    ),
    "models/shown.sql": "FROM {{ ref('total') }}",
    "models/schema.yml": "models: [{name: total, description: All, columns: [{name: total, description: The sum}]}]",
    "seeds/regions.csv": "name\nnorth\n",
    "snapshots/past.yml": """snapshots: [{name: past, relation: ref('appended'),
        config: {unique_key: id, strategy: check, check_cols: all, hard_deletes: invalidate}}]""",
    # It reads the last model, so that all of them have been built when it fails.
    "tests/positive.sql": """{{ config(store_failures=true) }}
        SELECT id FROM shop.orders, {{ ref('shown') }}, {{ ref('regions') }} WHERE amount < 0""",
}


def test_a_run_publishes_all_or_nothing(shop, bergy):
    def build(status):
        return bergy.run("run", "--", DBT, "build", "--profiles-dir", ".", status=status)

    shop.write(PUBLISHED)
    shop.lake.sql("INSERT INTO shop.orders (id, amount) VALUES (0, -5)")
    assert re.search(r"Got 1 result.* ERROR=1 SKIP=0", build(status=1).stdout, re.S)
    assert [name for name, rows in shop.everything().items() if rows] == ["shop.orders"]

    shop.lake.sql("DELETE FROM shop.orders WHERE id = 0")
    build(status=0)
    assert (shop.rows("shown"), shop.rows("past", "id")) == ([(30,)], [(1,), (2,)])

    shop.write({"seeds/regions.csv": "name\nsouth\n"})
    change_orders(shop, amount=-1)
    before = shop.everything()
    assert re.search(r"Got 1 result.* ERROR=1 SKIP=0", build(status=1).stdout, re.S)
    assert shop.everything() == before

    shop.lake.sql("UPDATE shop.orders SET amount = 5 WHERE id = 3")
    before = shop.everything()
    [undo] = re.findall(r"undo (\w{12})$", build(status=0).stderr, re.M)
    assert (shop.rows("shown"), shop.rows("regions"), len(shop.rows("past"))) == ([(35,)], [("south",)], 3)
    assert shop.lake.table("analytics.total").columns[0].doc == "The sum"
    bergy.run("undo", undo)
    assert shop.everything() == before


def test_a_snapshot_records_changes_deletions_and_new_columns(shop):
    def snapshot(columns):
        config = "unique_key='id', strategy='check', check_cols='all', hard_deletes='new_record'"
        body = f"{{{{ config({config}) }}}} SELECT {columns} FROM shop.orders"
        shop.write({"snapshots/past.sql": "{% snapshot past %}" + body + "{% endsnapshot %}"})
        shop.dbt("snapshot")

    snapshot("id, amount")
    shop.lake.sql("DELETE FROM shop.orders WHERE id = 1; UPDATE shop.orders SET amount = 21")
    snapshot("id, amount, placed_at")
    snapshot("id, amount, placed_at")
    assert shop.rows("past", "id, amount, dbt_is_deleted, dbt_valid_to IS NULL, placed_at") == [
        (1, 10, "False", False, None),
        (1, 10, "True", True, None),
        (2, 20, "False", False, None),
        (2, 21, "False", True, datetime(2025, 6, 2, 8)),
    ]
    assert shop.rows("past", "count(DISTINCT coalesce(dbt_valid_to, dbt_valid_from))") == [(1,)]


def test_seeds_keep_their_values_and_are_one_commit(shop):
    header = "big,ratio,price,zip,note,ok,day,at,nothing\n"
    row = '9007199254740993,0.1,1234567890123456.78,007,"it\'s ?; \\ é",true,2025-06-02,2025-06-02 08:15:00,\n'
    types = "seeds: [{name: odd, config: {column_types: {price: 'decimal(18, 2)', zip: text, at: timestamp}}}]"
    shop.write({"seeds/odd.csv": header + row + "," * 8 + "\n", "seeds/none.csv": "a,b\n", "seeds/types.yml": types})
    shop.dbt("seed")
    values = 2**53 + 1, 0.1, Decimal("1234567890123456.78"), "007", "it's ?; \\ é", True, date(2025, 6, 2)
    expected = [(*values, datetime(2025, 6, 2, 8, 15), None), (None,) * 9]
    assert (shop.rows("odd"), shop.rows("none")) == (expected, [])
    assert len(shop.lake.history("analytics.odd").to_dicts()) == 1

    shop.write({"seeds/odd.csv": header + row.replace("9007199254740993", "1.5")})
    shop.dbt("seed", fails=["odd"])
    assert shop.rows("odd") == expected


def test_columns_follow_the_model(shop):
    nested = "{'a b': [placed_at]} AS nested, MAP {'k': 1.50} AS prices, placed_at, placed_at::TIMESTAMPTZ AS zoned"
    config = {"unique_key": "id", "on_schema_change": "sync_all_columns"}
    shop.write({"models/synced.sql": model("SELECT id, amount, 1 AS gone FROM shop.orders", **config)})
    shop.dbt("run")
    wider = f"SELECT id, amount::BIGINT AS amount, {nested} FROM shop.orders"
    shop.write({"models/synced.sql": model(wider, **config)})
    shop.dbt("run")
    wanted = shop.lake.sql(f"{wider} ORDER BY id")
    assert shop.lake.table("analytics.synced").columns == wanted.columns
    assert shop.rows("synced") == list(wanted.rows())


def test_contracts_comments_hooks_and_unit_tests(shop):
    hooks = {
        "pre_hook": {"sql": "CREATE OR REPLACE TABLE shop.audit (n INT)", "transaction": False},
        "post_hook": "INSERT INTO shop.audit SELECT count(*) FROM analytics.strict",
    }
    shop.write(
        {
            "models/plain.sql": model("FROM shop.orders", "view", persist_docs={"relation": True, "columns": True}),
            "models/strict.sql": model("SELECT amount, id, placed_at FROM {{ ref('plain') }}", "table", **hooks),
            "models/schema.yml": """
                models:
                  - {name: plain, description: Ada's, columns: [{name: id, description: The key}]}
                  - name: strict
                    config: {contract: {enforced: true}}
                    columns:
                      - {name: id, data_type: bigint, constraints: [{type: not_null}]}
                      - {name: amount, data_type: int}
                      - {name: placed_at, data_type: timestamp}
                unit_tests:
                  - name: copies
                    model: strict
                    given: [{input: ref('plain'), rows: [{id: 7, placed_at: '2025-06-02 08:15:00'}]}]
                    expect: {rows: [{id: 7, amount: null, placed_at: '2025-06-02 08:15:00'}]}
            """,
        }
    )
    assert "copies" in shop.dbt("build")
    assert (shop.rows("strict")[0][:2], shop.lake.sql("FROM shop.audit").value()) == ((1, 10), 2)

    assert dbtRunner().invoke(["docs", "generate", "--no-compile", "--profiles-dir", "."]).success
    plain = json.loads(Path("target/catalog.json").read_text())["nodes"]["model.shop.plain"]
    assert (plain["metadata"]["comment"], plain["columns"]["id"]["comment"]) == ("Ada's", "The key")

    shop.lake.sql("INSERT INTO shop.orders (amount) VALUES (1)")
    assert "id is null" in shop.dbt("run", fails=["strict"])["strict"]
    assert len(shop.rows("strict")) == 2


def test_the_cross_database_macros(shop):
    cases = {
        "dbt.dateadd('month', 1, \"'2025-01-31'\")": datetime(2025, 2, 28),
        "dbt.dateadd('quarter', '0 - 1', dbt.date(2025, 6, 2))": datetime(2025, 3, 2),
        "dbt.datediff(\"'2025-06-01'\", \"'2025-06-02'\", 'week')": 1,  # a Sunday and a Monday
        "dbt.datediff(\"'2024-12-31'\", 'min(placed_at)', 'year')": 1,
        "dbt.last_day('min(placed_at)', 'month')": date(2025, 6, 30),
        "dbt.listagg('id', \"'-'\", 'order by id desc')": "2-1",
        "dbt.listagg('id', \"'-'\", 'order by id desc', 1)": "2",
        "dbt.safe_cast(\"'x'\", dbt.type_int())": None,
        "dbt.cast(0.1, dbt.type_float())": 0.1,
    }
    columns = ", ".join(f"{{{{ {call} }}}} AS c{place}" for place, call in enumerate(cases))
    shop.write({"models/calls.sql": f"SELECT {columns} FROM shop.orders"})
    shop.dbt("run")
    assert shop.rows("calls") == [tuple(cases.values())]
