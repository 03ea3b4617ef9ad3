"""status, blame and row_history on tables that other engines wrote."""

import random

import pyarrow as pa

from interop.histories import REWRITE_ALL
from interop.peers import PyIceberg, current_snapshot
from lake.alerts import Watch, losses, run_offered, status
from support.seeds import for_each_seed
from support.tables import create, ids


def test_a_table_that_spark_replaced_merged_into_and_compacted(bergy, spark):
    def commit(statement):
        spark.sql(statement)
        return current_snapshot(bergy.warehouse, "db.t")["snapshot-id"]

    table = "TABLE lake.db.t USING iceberg TBLPROPERTIES ('write.merge.mode' = 'merge-on-read') AS SELECT id,"
    created = commit(f"CREATE {table} 0 AS v FROM range(500)")
    replaced = commit(f"CREATE OR REPLACE {table} IF(id IN (1, 2), 1, 0) AS v FROM range(100)")
    assert losses(bergy) == [(400, 500)]
    merged = commit("""MERGE INTO lake.db.t t
        USING (SELECT * FROM VALUES (2, 2), (3, NULL), (1000, 2) AS new(id, v)) s ON t.id = s.id
        WHEN MATCHED AND s.v IS NULL THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")
    assert commit(f"CALL lake.system.rewrite_data_files('db.t', {REWRITE_ALL})") != merged
    spark.sql("ALTER TABLE lake.db.t RENAME COLUMN v TO w")

    assert (status(bergy)["rows"], losses(bergy)) == (100, [(400, 500)])
    blamed = bergy.rows("blame", "db.t", "--where", "id < 4 OR id = 1000")
    expected = {0: (0, created), 1: (1, replaced), 2: (2, merged), 1000: (2, merged)}
    assert {row["id"]: (row["w"], row["_commit_snapshot_id"]) for row in blamed} == expected
    assert all("spark" in row["_who"].lower() for row in blamed)
    history = bergy.rows("row-history", "db.t", "--where", "id = 2", "--identifier-columns", "id")
    assert [(row["w"], row["_commit_snapshot_id"], row["_changed_columns"]) for row in history] == [
        (0, created, None),
        (0, replaced, None),
        (1, replaced, "w"),
        (1, merged, None),
        (2, merged, "w"),
    ]


def rows_of(keys, value=0):
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False), pa.field("v", pa.int64())])
    return pa.table({"id": list(keys), "v": [value] * len(keys)}, schema)


def filled_by_pyiceberg(bergy):
    bergy.sql(create({"format-version": 2}, "id BIGINT PRIMARY KEY, v BIGINT"))
    table = PyIceberg(bergy.warehouse).catalog().load_table("db.t")
    table.append(rows_of(range(200)))
    return table


def test_an_overwrite_by_pyiceberg_is_one_loss_that_its_command_takes_back(bergy):
    """It makes two snapshots in one commit, and the first has no rows."""
    filled_by_pyiceberg(bergy).overwrite(rows_of(range(50)))
    assert losses(bergy) == [(150, 200)]
    run_offered(bergy)
    assert (ids(bergy), losses(bergy)) == (list(range(200)), [])


@for_each_seed
def test_the_losses_of_pyiceberg_are_those_that_a_reader_counted(bergy, seed):
    chance, watch, table = random.Random(seed), Watch(bergy), filled_by_pyiceberg(bergy)
    watch.look("append", range(200))
    for _ in range(30):
        size = chance.choice([2, 15, 20, 25, 60, 170])
        keys = range(first := chance.randrange(200 - size), first + size)
        where = f"id >= {keys.start} AND id < {keys.stop}"
        kind = chance.choice(["delete", "overwrite", "reload", "upsert", "transaction"])
        if kind == "delete":
            table.delete(where)
        elif kind == "overwrite":
            table.overwrite(rows_of([key for key in range(200) if key not in keys]))
        elif kind == "reload":
            table.overwrite(rows_of(keys), where)
        elif kind == "upsert":
            table.upsert(rows_of(keys[:25], 1), ["id"])
        else:
            with table.transaction() as both:
                both.delete(where)
                both.append(rows_of(keys[::2]))
        watch.look(f"{kind} {keys}", table.scan().to_arrow()["id"].to_pylist())
    assert any(watch.losses())
