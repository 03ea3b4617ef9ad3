"""A result says how many rows its statement inserted, updated and deleted."""

import pytest

MERGE = """MERGE INTO shop.orders t USING (VALUES (1), (2), (3), (7), (8), (9)) s(id) ON t.id = s.id
    WHEN MATCHED AND s.id = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET amount = 0
    WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'east', 0)"""


def counts(result):
    return result.inserted_rows, result.updated_rows, result.deleted_rows


@pytest.mark.usefixtures("orders")
@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("INSERT INTO shop.orders VALUES (4, 'east', 1)", (1, 0, 0)),
        ("INSERT OVERWRITE shop.orders VALUES (4, 'east', 1)", (1, 0, 3)),
        ("UPDATE shop.orders SET region = 'east' WHERE id > 1", (0, 2, 0)),
        ("DELETE FROM shop.orders WHERE id = 2", (0, 0, 1)),
        ("DELETE FROM shop.orders WHERE region = 'south'", (0, 0, 2)),
        (MERGE, (3, 2, 1)),
        (f"BEGIN; DELETE FROM shop.orders WHERE id = 3; {MERGE}", (4, 1, 1)),
        (f"{MERGE}; DELETE FROM shop.orders WHERE id = 99", (0, 0, 0)),
        (f"{MERGE}; FROM shop.orders", (None, None, None)),
    ],
    ids=["insert", "overwrite", "update", "delete", "delete-files", "merge", "transaction", "no-match", "query"],
)
def test_the_counts_of_the_last_statement(lake, statement, expected):
    assert counts(lake.sql(statement)) == expected
