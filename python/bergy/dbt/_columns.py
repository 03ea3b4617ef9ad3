"""Columns and partitioning, as dbt's macros need them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from dbt.adapters.base import Column as DbtColumn

from .._handle import quoted
from .._metadata import Column

# A bare TIMESTAMP has a zone as a column's type, and none in a cast.
SQL_TYPES = {
    "int": "integer",
    "long": "bigint",
    "string": "text",
    "timestamp": "timestamp(6)",
    "binary": "blob",
}
TRANSFORMS = {"years": "year", "months": "month", "days": "day", "date": "day", "hours": "hour", "date_hour": "hour"}


def sql_type(column: Column) -> str:
    """Spelled so that it means the same in a cast and in ALTER TABLE, since macros use it for both."""
    inner = [sql_type(field) for field in column.fields]
    match column.type.partition("<")[0]:
        case "struct":
            return f"struct({', '.join(f'{quoted(field.name)} {sql_type(field)}' for field in column.fields)})"
        case "list":
            return f"{inner[0]}[]"
        case "map":
            return f"map({inner[0]}, {inner[1]})"
    return "blob" if column.type.startswith("fixed") else SQL_TYPES.get(column.type, column.type)


class BergyColumn(DbtColumn):
    @classmethod
    def of(cls, column: Column) -> BergyColumn:
        parsed: BergyColumn = (cls.from_description if column.type.startswith("decimal") else cls)(
            column.name, sql_type(column)
        )
        return parsed

    @classmethod
    def string_type(cls, size: int) -> str:
        return "text"  # Iceberg's strings have no length


def partition_fields(texts: Iterable[str]) -> set[tuple[str, ...]]:
    """Each field as its transform and arguments, in a form that is the same for Spark's spelling and for Trino's."""
    fields = set()
    for term in re.findall(r"[^,(]+(?:\([^)]*\))?", re.sub(r'["`\s]', "", ",".join(texts)).lower()):
        transform, _, arguments = term.rstrip(")").rpartition("(")
        fields.add((TRANSFORMS.get(transform, transform) or "identity", *sorted(arguments.split(","))))
    return fields
