"""A history that Spark writes, with values planted in it, and ways to see what has become of both."""

import io
import re
from pathlib import Path

import fastavro
import pyarrow.parquet as pq
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

# Both are short enough to be bounds as they are. The email is always the lower one, and the region is a partition.
EMAIL, REGION = "aa-planted", "plantedshire"
PLANTED = f"email = '{EMAIL}'"
REWRITE_ALL = "options => map('rewrite-all', 'true')"


def begin_history(spark, table, version):
    """In the north's only file, a planted row comes before the others, so that erasing it moves them."""
    spark.sql(f"""CREATE TABLE {table} (id BIGINT, email STRING, region STRING) USING iceberg PARTITIONED BY (region)
        TBLPROPERTIES ('format-version' = '{version}', 'write.summary.partition-limit' = '10',
                       'write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read')""")
    spark.sql(f"""INSERT INTO {table} VALUES (1, 'ann', 'north'), (2, '{EMAIL}', 'north'), (3, 'bob', 'north'),
        (4, 'cy', 'north'), (5, 'di', 'north'), (6, '{EMAIL}', '{REGION}'), (7, 'ed', 'south')""")
    spark.sql(f"DELETE FROM {table} WHERE id = 3")


def write_history(spark, table, version):
    """Deletes before and after a compaction, a planted row that is updated, a tag and a branch."""
    begin_history(spark, table, version)
    for statement in [
        f"ALTER TABLE {table} CREATE TAG audit",
        f"ALTER TABLE {table} CREATE BRANCH side",
        f"DELETE FROM {table}.branch_side WHERE id = 5",
        f"UPDATE {table} SET region = 'south' WHERE id IN (2, 4)",
        f"CALL lake.system.rewrite_data_files('{table}', {REWRITE_ALL})",
        f"DELETE FROM {table} WHERE id IN (1, 4)",
    ]:
        spark.sql(statement)
    kinds = {row.file_format for row in spark.sql(f"SELECT file_format FROM {table}.delete_files").collect()}
    assert kinds == {{2: "PARQUET", 3: "PUFFIN"}[version]}


def read_history(spark, table, version):
    """The rows of each snapshot and ref, with their lineage where the table has that."""
    names = spark.sql(f"SELECT name FROM {table}.refs").collect()
    ids = spark.sql(f"SELECT snapshot_id FROM {table}.snapshots").collect()
    history = {at: [] for (at,) in names + ids}
    columns = "id, email, region" + ", _row_id, _last_updated_sequence_number" * (version == 3)
    reads = (f"SELECT {n}, {columns} FROM {table} VERSION AS OF {at!r}" for n, at in enumerate(history))
    for n, *row in sorted(spark.sql(" UNION ALL ".join(reads)).collect()):
        list(history.values())[n].append(tuple(row))
    return history


def without_planted(history):
    left = {at: [row for row in rows if EMAIL not in row] for at, rows in history.items()}
    assert all(0 < len(left[at]) < len(rows) for at, rows in history.items())
    return left


def read_history_by_pyiceberg(table):
    ids = {name: ref.snapshot_id for name, ref in table.refs().items()}
    ids |= {snapshot.snapshot_id: snapshot.snapshot_id for snapshot in table.snapshots()}
    scans = {n: table.scan(snapshot_id=n).to_arrow().to_pylist() for n in set(ids.values())}
    return {at: sorted(tuple(row.values()) for row in scans[n]) for at, n in ids.items()}


def without_lineage(history):
    return {at: [row[:3] for row in rows] for at, rows in history.items()}


def decoded(content):
    """All that a file says, whatever its name."""
    if content.startswith(b"PAR1"):
        file = pq.ParquetFile(io.BytesIO(content))
        return repr((file.read().to_pylist(), file.metadata.to_dict(), file.metadata.metadata, content))
    if content.startswith(b"Obj\x01"):
        reader = fastavro.reader(io.BytesIO(content))
        return repr((reader.metadata, list(reader)))
    assert not content.startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"ORC")), "this file cannot be searched"
    return repr(content)


def holding_planted(files):
    """Of files by their paths, those that have a planted value in their name or their content."""
    texts = {str(path): f"{path} {decoded(content)}" for path, content in files.items()}
    return sorted(path for path, text in texts.items() if EMAIL in text or REGION in text)


def require_planted(files):
    """Shows that the search finds the values in each kind of file that has them."""
    assert {Path(path).suffix for path in holding_planted(files)} >= {".parquet", ".avro", ".json"}


def contents(folder):
    return {path: path.read_bytes() if path.is_file() else b"" for path in folder.rglob("*")}


def erase(bergy, table, *options):
    return bergy.rows("erase", table, "--where", PLANTED, "--confirm", *options)


# For a table from `begin_history`: each statement, and the emails by id that it gives.
AFTER_ERASING = {1: "ann", 4: "cy", 5: "di", 7: "ed"}
WRITES = {
    "append": ("INSERT INTO {table} SELECT id, {email}, 'north' FROM range(8, 9)", {8: "new"}),
    "update": ("UPDATE {table} SET email = IF(id = 2, email, {email}) WHERE id IN (2, 4)", {4: "new"}),
}


def require_failure_or_right_rows(bergy, spark, table, write, email="'new'"):
    """Runs a write during which the caller erases. Afterwards the table must take the same write."""
    statement, changes = WRITES[write]

    def emails():
        rows = sorted(map(tuple, spark.sql(f"SELECT id, email FROM {table}").collect()))
        assert rows == [tuple(row.values()) for row in bergy.sql(f"SELECT id, email FROM {table} ORDER BY id")]
        return rows

    try:
        spark.sql(statement.format(table=table, email=email))
    except (Py4JJavaError, PySparkException) as error:
        if not re.search("UUID does not match|NotFoundException|history of .* was rewritten", str(error)):
            raise
        assert emails() == sorted(AFTER_ERASING.items())
        spark.sql(statement.format(table=table, email="'new'"))
    assert emails() == sorted((AFTER_ERASING | changes).items())
    bergy.run("check", table, "--deep")
