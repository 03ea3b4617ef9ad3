"""For tests that span tables: `db.t` and `db.u`, the command on a branch or on another catalog, and what they hold."""

import copy
import json
from contextlib import contextmanager

from conftest import Bergy
from support.tables import appends, create, files_in, in_catalog, results

TWO_TABLES = create() + appends([1, 2]) + create(name="db.u") + appends([11, 12], name="db.u")
AT_FIRST = [[1, 2], [11, 12]]
APPEND_TO_BOTH = appends([3]) + appends([13], name="db.u")
APPENDED = [[1, 2, 3], [11, 12, 13]]
BALANCES = "FROM db.t UNION ALL FROM db.u ORDER BY id"
SUM = "SELECT (SELECT sum(v) FROM db.t) + (SELECT sum(v) FROM db.u)"
TRANSFER = "BEGIN; UPDATE db.t SET v = v - 5 WHERE id = 1; UPDATE db.u SET v = v + 5 WHERE id = 11; COMMIT;"


class OnCatalog(Bergy):
    """The command, on the catalog that has these properties."""

    def __init__(self, folder, **properties):
        super().__init__(folder)
        self.config = folder / "other.yaml"
        self.config.write_text(json.dumps({"catalog": {"other": properties}}))

    def command(self, *args):
        return [super().command()[0], "--config", str(self.config), *map(str, args)]


def on_hadoop(bergy):
    return OnCatalog(bergy.folder, type="hadoop", warehouse=str(bergy.warehouse))


def on_branch(bergy, branch="fix", **variables):
    redirected = copy.copy(bergy)
    redirected.env = bergy.env | {"BERGY_BRANCH": branch} | variables
    return redirected


def ids_of(bergy, *sources):
    """The ids of each source, by default of both tables."""
    script = ";".join(f"SELECT id FROM {source} ORDER BY id" for source in sources or ("db.t", "db.u"))
    return [[key for (key,) in rows] for rows in results(bergy, script)]


def names(bergy):
    """Of the tables and views that the embedded catalog has."""
    return [name for (name,) in in_catalog(bergy, "SELECT table_name FROM iceberg_tables ORDER BY 1")]


def branch_names(bergy):
    return [row["branch"] for row in bergy.rows("branches")]


@contextmanager
def changing_nothing(bergy):
    """The block must leave the catalog and every file as they are."""

    def state():
        return files_in(bergy.warehouse), in_catalog(bergy, "SELECT * FROM iceberg_tables ORDER BY table_name")

    before = state()
    yield
    assert state() == before
