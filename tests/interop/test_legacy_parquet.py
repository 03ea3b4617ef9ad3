"""bergy imports Parquet in the layouts that Hive and early Spark wrote."""

import pyarrow.parquet


def test_int96_and_legacy_lists(bergy, spark):
    folder = bergy.folder / "old"
    spark.session.conf.set("spark.sql.parquet.writeLegacyFormat", "true")
    spark.session.conf.set("spark.sql.parquet.outputTimestampType", "INT96")
    spark.session.sql(
        """SELECT TIMESTAMP '1969-12-31 23:59:59.999999' AS before, TIMESTAMP '9999-12-31 12:00:00' AS far,
                  array(1, 2) AS bare, array(1, NULL) AS bagged, array(array(1), array(2, 3)) AS nested,
                  array(named_struct('x', 1)) AS structs, map('k', array(4)) AS keyed, -1.28 AS amount"""
    ).write.parquet(str(folder))
    [file] = folder.glob("*.parquet")
    columns = {column.path: column.physical_type for column in pyarrow.parquet.ParquetFile(file).schema}
    assert columns["before"] == "INT96"
    assert {"bare.array", "bagged.bag.array"} <= columns.keys()

    bergy.run("snapshot", folder, "db.t")
    [row] = bergy.sql("SELECT * REPLACE (amount::VARCHAR AS amount) FROM db.t WHERE far > DATE '9000-01-01'")
    assert row == {
        "before": "1969-12-31T23:59:59.999999+00:00",
        "far": "9999-12-31T12:00:00+00:00",
        "bare": [1, 2],
        "bagged": [1, None],
        "nested": [[1], [2, 3]],
        "structs": [{"x": 1}],
        "keyed": {"k": [4]},
        "amount": "-1.28",
    }
