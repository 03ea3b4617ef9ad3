"""The names of namespaces, tables and views."""

import pytest

import bergy


@pytest.fixture
def filled(lake, orders):
    lake.sql("""
        CREATE NAMESPACE shop."old ones"; CREATE NAMESPACE empty;
        CREATE TABLE shop."old ones"."v1.2" AS SELECT 7 AS id;
        CREATE VIEW shop.south AS FROM shop.orders WHERE region = 'south';
        CREATE TEMPORARY VIEW scratch AS SELECT 1
    """)
    return lake


def test_namespaces(filled):
    assert filled.namespaces() == ["empty", "shop"]
    assert filled.namespaces("shop") == ['shop."old ones"']


def test_tables_and_views(filled):
    assert filled.tables() == ['shop."old ones"."v1.2"', "shop.orders"]
    assert (filled.tables("SHOP"), filled.tables("empty")) == (["shop.orders"], [])
    assert filled.views() == filled.views("shop") == ["shop.south"]


def test_a_name_can_be_used_as_it_is(filled):
    [name] = filled.tables(*filled.namespaces("shop"))
    assert filled.table(name).scan().value() == filled.sql(f"FROM {name}").value() == 7


def test_a_catalog_stays_in_the_names(filled):
    assert filled.namespaces("lake") == ["lake.empty", "lake.shop"]
    assert filled.namespaces("lake.shop") == ['lake.shop."old ones"']
    assert filled.tables("lake.shop") == ["lake.shop.orders"]
    assert filled.views("lake") == ["lake.shop.south"]


def test_a_missing_namespace(filled):
    with pytest.raises(bergy.NotFound, match="did you mean shop"):
        filled.tables("shops")
