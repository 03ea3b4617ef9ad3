"""A view whose SQL means the same in both dialects is read by the engine that did not write it."""

import pytest

from scenarios.run import Refused

TOTALS = "SELECT region, sum(n) AS total FROM lake.db.t GROUP BY region"
QUERY = "SELECT * FROM lake.db.totals ORDER BY region"


@pytest.fixture(autouse=True)
def table(bergy):
    bergy.sql("CREATE TABLE db.t (region STRING, n INT); INSERT INTO db.t VALUES ('a', 1), ('a', 2), ('b', 5)")


@pytest.mark.parametrize("author", ["bergy", "spark"])
def test_view_is_created_and_replaced_by_one_and_read_by_the_other(bergy, spark, author):
    writer, reader = (bergy, spark) if author == "bergy" else (spark, bergy)
    writer.sql(f"CREATE VIEW lake.db.totals AS {TOTALS}")
    assert reader.sql(QUERY) == [{"region": "a", "total": 3}, {"region": "b", "total": 5}]
    writer.sql(f"CREATE OR REPLACE VIEW lake.db.totals AS {TOTALS} HAVING sum(n) > 3")
    assert reader.sql(QUERY) == [{"region": "b", "total": 5}]


def test_view_resolves_names_in_the_namespace_where_it_was_made(bergy, spark):
    spark.sql("USE lake.db", "CREATE VIEW lake.db.sparks AS SELECT max(n) AS n FROM t")
    assert bergy.sql("SELECT * FROM lake.db.sparks") == [{"n": 5}]


def test_spark_sees_that_bergy_dropped_its_view(bergy, spark):
    spark.sql(f"CREATE VIEW lake.db.totals AS {TOTALS}")
    bergy.sql("DROP VIEW db.totals")
    with pytest.raises(Refused, match="TABLE_OR_VIEW_NOT_FOUND"):
        spark.sql(QUERY)


@pytest.mark.parametrize("author", ["bergy", "spark"])
def test_view_in_sparks_dialect_gives_both_the_same_rows(bergy, spark, author):
    create = "CREATE VIEW lake.db.v AS SELECT x ^ 3 AS x FROM lake.db.t LATERAL VIEW explode(array(n, n)) e AS x"
    bergy.sql(f"SET dialect = 'spark'; {create}") if author == "bergy" else spark.sql(create)
    query = "SELECT * FROM lake.db.v ORDER BY x"
    assert bergy.sql(query) == spark.sql(query) == [{"x": x} for x in (1, 1, 2, 2, 6, 6)]


def test_view_that_only_spark_understands_names_its_dialect(bergy, spark):
    spark.sql("CREATE VIEW lake.db.v AS SELECT sentences(region) AS x FROM lake.db.t")
    # Only the dialect can account for this word: it is in neither the statement nor the view.
    assert "spark" in bergy.fails("SELECT * FROM db.v").stderr.lower().replace(str(bergy.folder).lower(), "")
