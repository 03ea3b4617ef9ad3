"""A connection in another engine's dialect."""

import pytest

import bergy


@pytest.mark.parametrize("dialect", ["spark", "trino"])
def test_queries_are_in_the_dialect_and_the_methods_of_tables_work(tmp_path, dialect):
    with bergy.connect(tmp_path, dialect=dialect) as lake:
        lake.sql("CREATE NAMESPACE db")
        table = lake.create_table("db.t", [{"id": 1, "v": 2.7}])
        table.append([{"id": 2, "v": 0.5}])
        table.upsert([{"id": 2, "v": 1.2}], on="id")
        found = lake.sql("SELECT concat('a', CAST(NULL AS VARCHAR(1))), count(*) FROM db.t WHERE v > ?", [1])
        assert (list(found.rows()), len(lake.tables("db"))) == ([(None, 2)], 1)
