"""A job that was written for Spark gives the same tables on bergy."""

import time
from pathlib import Path

JOB = Path(__file__).with_name("spark_job.sql").read_text(encoding="utf-8")


def test_job_gives_the_same_tables(bergy, spark, capsys):
    bergy.sql("CREATE NAMESPACE theirs")
    started = time.monotonic()
    bergy.sql(f"SET dialect = 'spark'; SET TIME ZONE 'UTC'; USE lake.db; {JOB}")
    between = time.monotonic()
    spark.sql("USE lake.theirs", *JOB.split(";\n")[:-1])
    with capsys.disabled():
        print(f"\nthe job took {between - started:.1f} s on bergy, and {time.monotonic() - between:.1f} s on Spark")

    tables = {
        space: sorted(row["tableName"] for row in spark.sql(f"SHOW TABLES IN lake.{space}"))
        for space in ("db", "theirs")
    }
    assert tables["db"] == tables["theirs"] != []
    for name in tables["db"]:
        ours, theirs = (spark.session.table(f"lake.{space}.{name}") for space in tables)
        assert ours.dtypes == theirs.dtypes, name
        assert sorted(map(repr, ours.collect())) == sorted(map(repr, theirs.collect())) != [], name
