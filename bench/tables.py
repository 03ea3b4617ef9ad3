"""What the drivers, the fixtures and the checks all know of the tables."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

Rows = list[list[Any]]
Answers = dict[str, Any]  # a fixture's right answers, as its expect.json has them

AGGREGATE = "SELECT category, count(*) AS n, sum(qty) AS q, sum(amount) AS a FROM {} GROUP BY category"
SORT_KEY = "amount"


def narrow_batch(n: int) -> list[tuple[int, int, str, float]]:
    """The rows of commit number n."""
    return [(i, 0, f"row-{i}", i / 4) for i in range(n * 10, n * 10 + 10)]


def values(rows: list[tuple[int, int, str, float]]) -> str:
    return "VALUES " + ", ".join(map(repr, rows))


def metadata_location(warehouse: Path, table: str = "t") -> str:
    with closing(sqlite3.connect(warehouse / "catalog.db")) as db:
        [[location]] = db.execute("SELECT metadata_location FROM iceberg_tables WHERE table_name = ?", [table])
    return str(location)


def plain(location: str) -> str:
    return location.removeprefix("file://").removeprefix("file:")


def files_under(folder: Path) -> set[str]:
    return {os.path.join(root, name) for root, _, names in os.walk(folder) for name in names}
