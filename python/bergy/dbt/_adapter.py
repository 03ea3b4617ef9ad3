"""What dbt asks about a catalog, and what the macros cannot do in Jinja."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar

from dbt.adapters.base import AdapterConfig, BaseRelation, available
from dbt.adapters.base.impl import ConstraintSupport
from dbt.adapters.sql import SQLAdapter
from dbt_common.clients.agate_helper import table_from_data_flat
from dbt_common.contracts.constraints import ConstraintType
from dbt_common.contracts.metadata import CatalogTable, ColumnMetadata, TableMetadata
from dbt_common.exceptions import DbtDatabaseError

from .._result import Result
from ..errors import NotFound
from ._columns import BergyColumn, partition_fields
from ._connections import BergyConnections, invocation_label, log

if TYPE_CHECKING:
    import agate

CATALOG_COLUMNS = [
    *("table_database", "table_schema", "table_name", "table_type", "table_comment"),
    *("column_name", "column_index", "column_type", "column_comment"),
]


@dataclass
class BergyConfig(AdapterConfig):
    partition_by: str | list[str] | None = None
    properties: dict[str, Any] | None = None


def seed_text(value: object) -> str | None:
    return None if value is None else f"{value:f}" if isinstance(value, Decimal) else str(value)


class BergyAdapter(SQLAdapter):
    ConnectionManager = BergyConnections
    Column = BergyColumn
    AdapterSpecificConfigs = BergyConfig
    CONSTRAINT_SUPPORT: ClassVar[dict[ConstraintType, ConstraintSupport]] = {
        kind: ConstraintSupport.ENFORCED if kind == ConstraintType.not_null else ConstraintSupport.NOT_SUPPORTED
        for kind in ConstraintType
    }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._announced = ""

    @classmethod
    def date_function(cls) -> str:
        return "now()"

    @classmethod
    def convert_number_type(cls, agate_table: agate.Table, col_idx: int) -> str:
        numbers = agate_table.columns[col_idx].values_without_nulls()
        return "bigint" if all(number.as_tuple().exponent == 0 for number in numbers) else "double"

    @classmethod
    def convert_integer_type(cls, agate_table: agate.Table, col_idx: int) -> str:
        return "bigint"

    def valid_incremental_strategies(self) -> list[str]:
        return ["append", "merge", "insert_overwrite"]

    def debug_query(self) -> None:
        self.execute("show namespaces")  # unlike `select 1`, this reaches the catalog

    def pre_model_hook(self, config: Mapping[str, Any]) -> None:
        with self.connections.lock:
            if self._announced != invocation_label() and not self.is_on_branch():
                self._announced = invocation_label()
                log.info(f"to take this invocation back, run  bergy undo --label {self._announced}")

    def list_schemas(self, database: str | None) -> list[str]:
        """dbt gives the catalog's name as SQL."""
        return [row["namespace"] for row in self._rows("show namespaces" + (f" in {database}" if database else ""))]

    def check_schema_exists(self, database: str | None, schema: str) -> bool:
        return schema.lower() in map(str.lower, self.list_schemas(database and self.quote(database)))

    def list_relations_without_caching(self, schema_relation: BaseRelation) -> list[BaseRelation]:
        space = schema_relation.without_identifier()
        return [
            self.Relation.create(space.database, space.schema, row[f"{kind}Name"], type=kind)
            for kind in ("table", "view")
            for row in self._rows(f"show {kind}s in {space}")
        ]

    @available.parse_none
    def get_relation(self, database: str | None, schema: str, identifier: str) -> BaseRelation | None:
        """A table that a failed `bergy run` left is not there for dbt.

        It is empty, so an incremental model that asks for the rows after its newest one would stay empty for ever.
        """
        relation = super().get_relation(database or None, schema, identifier)  # Jinja may leave it undefined
        if relation is None or not relation.is_table:
            return relation
        with nullcontext() if self.connections.get_if_exists() else self.connection_named("get_relation"):
            return None if self._is_unpublished(relation) else relation

    @available.parse_list
    def get_columns_in_relation(self, relation: BaseRelation) -> list[BergyColumn]:
        # DESCRIBE fails only if the relation itself is missing, and the query also if one that it reads is.
        exists = self._rows(f"describe {relation.render()}")
        return self.get_column_schema_from_query(f"select * from {relation.render()} limit 0") if exists else []

    @available.parse_list
    def get_column_schema_from_query(self, sql: str) -> list[BergyColumn]:
        return list(map(BergyColumn.of, self._result(sql).columns))

    def get_catalog_for_single_relation(self, relation: BaseRelation) -> CatalogTable | None:
        if not (columns := self._rows(f"describe {relation.render()}")):
            return None
        properties = {row["key"]: row["value"] for row in self._rows(f"show tblproperties {relation.render()}")}
        kind = "VIEW" if relation.is_view else "BASE TABLE"
        return CatalogTable(
            TableMetadata(kind, relation.schema, relation.identifier, relation.database, properties.get("comment")),
            {
                row["col_name"]: ColumnMetadata(row["data_type"], index, row["col_name"], row["comment"])
                for index, row in enumerate(columns, 1)
            },
            stats={},
        )

    @available
    def is_on_branch(self) -> bool:
        return os.environ.get("BERGY_BRANCH", "") not in ("", "main")

    @available.parse_none
    def is_partitioned_by(self, relation: BaseRelation, terms: Sequence[str]) -> bool:
        actual = (row["partitioning"] or "" for row in self._rows(f"describe {relation.render()}"))
        return partition_fields(actual) == partition_fields(terms)

    @available.parse_list
    def seed_columns(self, seed: agate.Table) -> list[list[str | None]]:
        """A list of texts for each column. They are cast as they are stored, which refuses what does not fit."""
        return [list(map(seed_text, column)) for column in seed.columns]

    def _get_one_catalog(self, information_schema: BaseRelation, schemas: set[str], used_schemas: object) -> Any:
        rows = [row for schema in sorted(schemas) for row in self._catalog_rows(information_schema.database, schema)]
        return table_from_data_flat([dict(zip(CATALOG_COLUMNS, row, strict=True)) for row in rows], CATALOG_COLUMNS)

    def _catalog_rows(self, database: str | None, schema: str) -> Iterator[tuple[object, ...]]:
        for relation in self.list_relations_without_caching(self.Relation.create(database, schema)):
            if table := self.get_catalog_for_single_relation(relation):
                about = database, schema, relation.identifier, table.metadata.type, table.metadata.comment
                yield from ((*about, c.name, c.index, c.type, c.comment) for c in table.columns.values())

    def _is_unpublished(self, relation: BaseRelation) -> bool:
        if not self._rows(f"show tblproperties {relation.render()} ('bergy.created-on-branch')"):
            return False
        with self.connections.exception_handler(""):
            head = self.connections.get_thread_connection().handle.lake.table(relation.render()).current_snapshot
        return head is None or head.summary.get("bergy.placeholder") == "true"

    def _result(self, sql: str) -> Result:
        result: Result = self.connections.add_select_query(sql)[1].result
        return result

    def _rows(self, sql: str) -> list[dict[str, Any]]:
        """No rows if what the statement names does not exist, as dbt expects."""
        try:
            return self._result(sql).to_dicts()
        except DbtDatabaseError as error:
            if error.__cause__ and isinstance(error.__cause__.__cause__, NotFound):
                return []
            raise
