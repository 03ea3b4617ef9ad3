"""A job that was written for Trino gives the same tables on Trino and on bergy. With -s, both times are printed."""

import time
from pathlib import Path

import pytest

from real_servers.test_trino import lake, session  # noqa: F401

pytestmark = pytest.mark.slow

JOB = (Path(__file__).parents[1] / "dialects/trino_job.sql").read_text(encoding="utf-8")


def test_a_job_gives_the_same_tables(lake):  # noqa: F811
    ours, theirs = lake.db, f"{lake.db}_by_trino"
    session("lake", ours)
    ask = session("lake", theirs)
    started = time.monotonic()
    for statement in JOB.split(";\n")[:-1]:
        ask(statement)
    between = time.monotonic()
    lake.sql(f"SET dialect = 'trino'; SET TIME ZONE 'UTC'; {JOB}")
    print(f"Trino took {between - started:.1f} s, and bergy {time.monotonic() - between:.1f} s")

    tables = sorted(ask(f"SHOW TABLES FROM {theirs}"))
    assert sorted(ask(f"SHOW TABLES FROM {ours}")) == tables
    for [table] in tables:
        assert ask(f"DESCRIBE {ours}.{table}") == ask(f"DESCRIBE {theirs}.{table}"), table
        found, wanted = (sorted(ask(f"SELECT * FROM {schema}.{table}"), key=repr) for schema in (ours, theirs))
        assert wanted, table
        assert found == wanted, table
