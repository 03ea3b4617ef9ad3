"""The basic suite of dbt-tests-adapter, whole. Only the names of types and the lack of owners are bergy's."""

import pytest
from dbt.tests.adapter.basic import (
    expected_catalog,
    test_adapter_methods,
    test_base,
    test_docs_generate,
    test_empty,
    test_ephemeral,
    test_generic_tests,
    test_get_catalog_for_single_relation,
    test_incremental,
    test_singular_tests,
    test_singular_tests_ephemeral,
    test_snapshot_check_cols,
    test_snapshot_timestamp,
    test_table_materialization,
    test_validate_connection,
)
from dbt_common.contracts.metadata import CatalogTable, ColumnMetadata, TableMetadata

NAMES = {
    "role": None,
    "id_type": "bigint",
    "text_type": "string",
    "time_type": "timestamp_ntz",
    "view_type": "VIEW",
    "table_type": "BASE TABLE",
    "model_stats": expected_catalog.no_stats(),
}


class TestAdapterMethods(test_adapter_methods.BaseAdapterMethod): ...


class TestSimpleMaterializations(test_base.BaseSimpleMaterializations): ...


class TestEmpty(test_empty.BaseEmpty): ...


class TestEphemeral(test_ephemeral.BaseEphemeral): ...


class TestGenericTests(test_generic_tests.BaseGenericTests): ...


class TestIncremental(test_incremental.BaseIncremental): ...


class TestIncrementalNotSchemaChange(test_incremental.BaseIncrementalNotSchemaChange): ...


class TestIncrementalBadStrategy(test_incremental.BaseIncrementalBadStrategy): ...


class TestSingularTests(test_singular_tests.BaseSingularTests): ...


class TestSingularTestsEphemeral(test_singular_tests_ephemeral.BaseSingularTestsEphemeral): ...


class TestSnapshotCheckCols(test_snapshot_check_cols.BaseSnapshotCheckCols): ...


class TestSnapshotTimestamp(test_snapshot_timestamp.BaseSnapshotTimestamp): ...


class TestTableMaterialization(test_table_materialization.BaseTableMaterialization): ...


class TestValidateConnection(test_validate_connection.BaseValidateConnection): ...


class TestDocsGenerate(test_docs_generate.BaseDocsGenerate):
    @pytest.fixture(scope="class")
    def expected_catalog(self, project):
        return expected_catalog.base_expected_catalog(project, **NAMES)


class TestDocsGenReferences(test_docs_generate.BaseDocsGenReferences):
    @pytest.fixture(scope="class")
    def expected_catalog(self, project):
        return expected_catalog.expected_references_catalog(project, bigint_type="bigint", **NAMES)


def catalog_table(project, name, kind):
    types = {"id": "bigint", "first_name": "string", "email": "string", "ip_address": "string"}
    types["updated_at"] = "timestamp_ntz"
    columns = {column: ColumnMetadata(types[column], index, column) for index, column in enumerate(types, 1)}
    return CatalogTable(TableMetadata(kind, project.test_schema, name, "lake"), columns, stats={})


class TestCatalogOfOneRelation(test_get_catalog_for_single_relation.BaseGetCatalogForSingleRelation):
    @pytest.fixture(scope="class")
    def expected_catalog_my_seed(self, project):
        return catalog_table(project, "my_seed", "BASE TABLE")

    @pytest.fixture(scope="class")
    def expected_catalog_my_view_model(self, project):
        return catalog_table(project, "my_view_model", "VIEW")
