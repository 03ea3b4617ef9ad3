"""Five bergy processes and Spark write to one table at once."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from interop.peers import canonical
from scenarios.run import Refused

BERGY_WRITERS = 5
ROUNDS = 6
INCREMENT = "UPDATE lake.db.t SET n = n + 1 WHERE writer = 'counter'"


def write(run, writer):
    for n in range(ROUNDS):
        run(f"INSERT INTO lake.db.t VALUES ('{writer}', {n})")
        run(INCREMENT)


@pytest.mark.parametrize(("version", "mode"), [(2, "copy-on-write"), (3, "merge-on-read")])
def test_nothing_is_lost_or_doubled(bergy, spark, version, mode):
    def run_in_spark(statement):
        """Spark gives up on a conflict, and leaves it to its user to try again."""
        for _ in range(200):
            try:
                return spark.sql(statement)
            except Refused as error:
                if "ValidationException" not in str(error) and "CommitFailedException" not in str(error):
                    raise
        pytest.fail(f"Spark never won a race with {statement}")

    spark.sql(
        f"""CREATE TABLE lake.db.t (writer STRING, n INT) USING iceberg
            TBLPROPERTIES ('format-version' = '{version}', 'write.update.mode' = '{mode}')""",
        "INSERT INTO lake.db.t VALUES ('counter', -1)",
        INCREMENT,  # warms the JVM, which would otherwise still be loading classes when the others finish
    )
    writers = {f"bergy{n}": bergy.sql for n in range(BERGY_WRITERS)} | {"spark": run_in_spark}
    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(write, writers.values(), writers))

    commits = len(writers) * ROUNDS
    rows = [{"writer": writer, "n": n} for writer in writers for n in range(ROUNDS)]
    rows.append({"writer": "counter", "n": commits})
    assert canonical(bergy.sql("SELECT * FROM db.t")) == canonical(rows)
    assert canonical(spark.read("db.t")) == canonical(rows)
    operations = Counter(row["operation"] for row in spark.sql("SELECT operation FROM lake.db.t.snapshots"))
    assert operations == {"append": commits + 1, "overwrite": commits + 1}
