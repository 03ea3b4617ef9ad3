"""For tests of clones, backups, relocation and erasure: a small history, and all that a table reads."""

import copy
import json

import pytest

from conftest import Bergy
from lake.branching import OnCatalog, on_hadoop
from support.tables import MODES, create, local, results

on_each_catalog = pytest.mark.parametrize("catalog", [lambda bergy: bergy, on_hadoop], ids=["embedded", "hadoop"])

FIRST_SECRET = 9000  # the rows to erase have this id or a greater one
SECRETS = "name LIKE '%SECRET%'"
ORPHANS = "CALL system.remove_orphan_files('db.t', older_than => now(), allow_recent => true);"


def people(mode="position-deletes", **properties):
    """Makes db.t. Its tag `first` has the ids 1, 2, 3 and 9000, and main and the branch `side` have moved on."""
    return f"""{create(MODES[mode] | properties, "id BIGINT NOT NULL, name STRING, v INT")}
        INSERT INTO db.t VALUES (1, 'ann', 0), (9000, 'zSECRET', 0), (2, 'bob', 0), (3, 'cy', 0);
        ALTER TABLE db.t CREATE TAG first; ALTER TABLE db.t CREATE BRANCH side;
        DELETE FROM db.t WHERE id = 2; INSERT INTO db.t.branch_side VALUES (4, 'di', 0);"""


def of_table(script, name):
    return script.replace("db.t", name)


def elsewhere(bergy, name="second"):
    """The command on a new embedded catalog, in the same working directory."""
    other = Bergy(bergy.folder)
    other.warehouse = bergy.folder / name
    return other


def at(bergy, warehouse):
    """The command on the same kind of catalog, in another folder."""
    other = copy.copy(bergy)
    other.warehouse = warehouse
    if isinstance(bergy, OnCatalog):
        other = on_hadoop(other)
        other.warehouse, other.env = warehouse, bergy.env
    return other


def table_metadata(bergy, table="db.t"):
    file = bergy.value(f"SELECT file FROM {table}.metadata_log_entries ORDER BY timestamp DESC LIMIT 1")
    return json.loads(local(file).read_text())


def rows_query(source, version=2):
    lineage = ", _row_id, _last_updated_sequence_number" if version == 3 else ""
    return f"SELECT *{lineage} FROM {source} ORDER BY ALL;"


def history_queries(bergy, table="db.t", version=2):
    """A query for the rows of each snapshot and of each ref."""
    listing = f"SELECT snapshot_id FROM {table}.snapshots ORDER BY 1; SELECT name FROM {table}.refs ORDER BY 1"
    versions = [repr(cell) for rows in results(bergy, listing) for (cell,) in rows]
    return [rows_query(f"{table} VERSION AS OF {one}", version) for one in versions]


def read(bergy, queries):
    return dict(zip(queries, results(bergy, "".join(queries)), strict=True))


def read_history(bergy, table="db.t", version=2):
    return read(bergy, history_queries(bergy, table, version))


def less_secrets(rows):
    if isinstance(rows, dict):
        return {query: less_secrets(one) for query, one in rows.items()}
    return [row for row in rows if row[0] < FIRST_SECRET]


def assert_whole(bergy, expected):
    """The queries read as expected, and a deep check of the catalog finds nothing."""
    *found, problems = results(bergy, "".join(expected) + "CALL system.check_table(deep => true)")
    assert dict(zip(expected, found, strict=True)) == expected
    assert problems == []


def erase(bergy, *arguments, table="db.t", where=SECRETS):
    return bergy.rows("erase", table, "--where", where, "--confirm", *arguments)
