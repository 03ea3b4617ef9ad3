"""bergy reads the variant columns that Spark writes."""

import json
from decimal import Decimal

import pyarrow.parquet
import pytest

from interop.peers import local

# Twenty of one shape, by which Spark shreds, then values that fit that shape only in part or not at all.
DOCUMENTS = [
    *(f'{{"n": {n}, "name": "row {n}", "tags": ["a", "b"], "at": {{"x": {n}.5}}}}' for n in range(20)),
    '{"n": "not a number", "extra": true}',
    '{"n": null, "tags": [1, null, {"k": "雪"}], "at": 7}',
    '{"n": 9223372036854775807, "name": "' + "long " * 20 + '"}',
    "{}",
    "[]",
    "[1, [2, [3]]]",
    '"text with \\"quotes\\""',
    "-12.345",
    "false",
]


@pytest.mark.parametrize("shredded", [False, True], ids=["plain", "shredded"])
def test_variant_prints_as_embedded_json(bergy, spark, shredded):
    values = ", ".join(f"({id}, r'{document}')" for id, document in enumerate(DOCUMENTS))
    spark.sql(
        f"""CREATE TABLE lake.db.t (id INT, v VARIANT) USING iceberg
            TBLPROPERTIES ('format-version' = '3', 'write.parquet.shred-variants' = '{shredded}',
                           'write.parquet.variant-inference-buffer-size' = '20')""",
        f"INSERT INTO lake.db.t SELECT id, parse_json(text) FROM VALUES {values}, (99, NULL) AS r(id, text)",
    )
    [file] = spark.sql("SELECT file_path FROM lake.db.t.files")
    columns = pyarrow.parquet.ParquetFile(local(file["file_path"])).schema
    assert any("typed_value" in column.path for column in columns) == shredded
    expected = [json.loads(document, parse_float=Decimal) for document in DOCUMENTS]
    assert [row["v"] for row in bergy.sql("SELECT v FROM db.t ORDER BY id")] == [*expected, None]
