"""A branch that is served as a warehouse of its own appears there as main, and never costs the real main a file."""

import json
from urllib.parse import quote

import pytest

from lake.branching import (
    APPEND_TO_BOTH,
    APPENDED,
    AT_FIRST,
    TWO_TABLES,
    OnCatalog,
    changing_nothing,
    ids_of,
    names,
    on_branch,
)
from server.running import SCHEMA, TABLES, Server, append, change, set_properties, view_version
from support.tables import EXPIRE, age, appends, files_in, local, metadata


@pytest.fixture
def served(bergy):
    """On db.t, both the branch and main have a commit that the other lacks. The branch has not written db.u."""
    bergy.sql(f"{TWO_TABLES} SET spark.wap.branch = fix; {appends([3])} RESET spark.wap.branch; {appends([4])}")
    with Server(bergy, "--branch", "fix") as running:
        yield running


@pytest.fixture
def engine(bergy, served):
    """A client that knows nothing of branches."""
    return OnCatalog(bergy.folder, uri=served.url)


def heads(table):
    return {name: ref["snapshot-id"] for name, ref in table["refs"].items()}


def test_the_branch_is_main_and_the_real_main_is_another_ref(bergy, served):
    for name, source in ("t", "fix"), ("u", "main"):
        real, shown = metadata(bergy, name), served.metadata(name)
        assert heads(shown) == heads(real) | {"main": heads(real)[source], "real_main": heads(real)["main"]}
        assert shown["current-snapshot-id"] == shown["snapshot-log"][-1]["snapshot-id"] == heads(real)[source]
        assert shown["snapshots"] == real["snapshots"]


def test_the_reply_and_the_file_that_it_names_both_forbid_deleting(bergy, served):
    for query in "", "?snapshots=refs":
        reply = served.ok("GET", f"{TABLES}/t{query}")
        file = json.loads(local(reply["metadata-location"]).read_text())
        assert file["properties"]["gc.enabled"] == reply["metadata"]["properties"]["gc.enabled"] == "false"
        assert heads(file) == heads(reply["metadata"])
        assert file["snapshots"] == metadata(bergy)["snapshots"]
    assert "gc.enabled" not in metadata(bergy).get("properties", {})


def test_a_commit_to_main_moves_the_branch(bergy, served):
    before, commit = metadata(bergy), append(served.metadata("t"), 77)
    reply = served.ok("POST", f"{TABLES}/t", commit)
    assert heads(metadata(bergy)) == heads(before) | {"fix": 77}
    assert json.loads(local(reply["metadata-location"]).read_text()) == reply["metadata"] == served.metadata("t")
    assert (reply["metadata"]["current-snapshot-id"], reply["metadata"]["properties"]["gc.enabled"]) == (77, "false")
    assert metadata(bergy).get("properties") == before.get("properties")


def test_requirements_are_held_against_the_branch(bergy, served):
    commit = append(served.metadata("t"), 77, **{"sequence-number": 9})
    on_branch(bergy).sql(appends([5]))
    assert served.call("POST", f"{TABLES}/t", commit).error == (409, "CommitFailedException")
    commit = append(served.metadata("t"), 77, **{"sequence-number": 9})
    bergy.sql(appends([6]))
    served.ok("POST", f"{TABLES}/t", commit)


def test_a_transaction_moves_the_branch_of_each_table(bergy, served):
    mains = [metadata(bergy, name)["current-snapshot-id"] for name in "tu"]
    changes = [change(name, append(served.metadata(name), 77)) for name in "tu"]
    served.ok("POST", "/v1/transactions/commit", {"table-changes": changes})
    assert [heads(metadata(bergy, name)) for name in "tu"] == [{"main": main, "fix": 77} for main in mains]


def test_whatever_could_cost_main_a_file_or_a_row_is_refused(bergy, served):
    shown = heads(served.metadata("t"))
    served.metadata("u")  # the first load writes the file that is shown
    updates = [
        {"action": "remove-snapshots", "snapshot-ids": [metadata(bergy)["snapshots"][0]["snapshot-id"]]},
        {"action": "remove-snapshot-ref", "ref-name": "real_main"},
        {"action": "set-snapshot-ref", "ref-name": "real_main", "type": "branch", "snapshot-id": shown["main"]},
        set_properties({"gc.enabled": "true"}),
        set_properties({"write.metadata.delete-after-commit.enabled": "true"}),
        set_properties({"history.expire.max-snapshot-age-ms": "1"}),
    ]
    rename = {"source": {"namespace": ["db"], "name": "t"}, "destination": {"namespace": ["db"], "name": "w"}}
    with changing_nothing(bergy):
        replies = [served.commit("t", update) for update in updates]
        replies += [served.call("DELETE", f"{TABLES}/{path}") for path in ("t", "u", "t?purgeRequested=true")]
        replies.append(served.call("POST", "/v1/tables/rename", rename))
        # A snapshot that a ref names is kept by the rule for any table.
        assert served.commit("t", {"action": "remove-snapshots", "snapshot-ids": [shown["real_main"]]}).status == 409
    assert [reply.status for reply in replies] == [403] * len(replies)
    served.commit("t", {"action": "remove-properties", "removals": ["gc.enabled"]})
    assert served.metadata("t")["properties"]["gc.enabled"] == "false"


def test_a_client_that_cleans_up_deletes_no_file(bergy, engine):
    engine.sql("DELETE FROM db.t")
    age(bergy.warehouse / "db")
    before = files_in(bergy.warehouse / "db")
    for cleaning in EXPIRE, "CALL system.remove_orphan_files('db.t')", "DROP TABLE db.t PURGE":
        engine.fails(cleaning)
    assert files_in(bergy.warehouse / "db") == before
    assert ids_of(bergy, "db.t") == [[1, 2, 4]]


def test_an_unchanged_client_writes_the_branch_and_one_publish_lands_it(bergy, engine):
    engine.sql("""INSERT INTO db.u SELECT max(id) + 10, 0 FROM db.t; DELETE FROM db.t WHERE id = 1;
        CREATE TABLE db.made AS SELECT id FROM db.t; CREATE VIEW db.v AS SELECT max(id) AS id FROM db.made""")
    everything = "db.t", "db.u", "db.made", "db.v"
    assert ids_of(engine, *everything) == [[2, 3], [11, 12, 13], [2, 3], [3]]
    assert (ids_of(bergy, *everything[:3]), names(bergy)) == ([[1, 2, 4], [11, 12], []], ["made", "t", "u"])
    bergy.run("publish", "fix")
    assert ids_of(bergy, *everything) == [[2, 3, 4], [11, 12, 13], [2, 3], [3]]
    assert "gc.enabled" not in metadata(bergy, "made").get("properties", {})
    assert files_in(bergy.warehouse / ".bergy/branches") == {}


def test_a_replace_by_a_client_becomes_an_overwrite_that_can_be_merged(bergy, engine):
    engine.sql("CREATE OR REPLACE TABLE db.t AS SELECT id * 10 AS id, v FROM db.t")
    assert (ids_of(engine, "db.t"), ids_of(bergy, "db.t")) == ([[10, 20, 30]], [[1, 2, 4]])
    bergy.run("publish", "fix")
    assert ids_of(bergy, "db.t") == [[4, 10, 20, 30]]


def test_a_view_of_a_client_waits_on_the_branch(bergy, served):
    views = "/v1/namespaces/db/views"
    served.ok("POST", views, {"name": "v", "schema": SCHEMA, "view-version": view_version("SELECT 1 AS id")})
    assert served.ok("GET", views)["identifiers"] == [{"namespace": ["db"], "name": "v"}]
    assert names(bergy) == ["t", "u"]


def test_a_change_of_columns_needs_the_flag(bergy, engine):
    assert "main would show" in engine.fails("ALTER TABLE db.t ADD COLUMN w INT").stderr
    with Server(bergy, "--branch", "fix", "--allow-main-changes") as lenient:
        OnCatalog(bergy.folder, uri=lenient.url).sql("ALTER TABLE db.t ADD COLUMN w INT")
        assert lenient.call("DELETE", f"{TABLES}/t").status == 403
    assert list(bergy.sql("FROM db.t")[0]) == ["id", "v", "w"]


def test_one_server_offers_each_branch_as_a_warehouse(bergy):
    branch = "ada/fix 注文"
    bergy.sql(TWO_TABLES)
    with Server(bergy) as server:
        client = OnCatalog(bergy.folder, uri=server.url, warehouse=f"branch:{branch}")
        client.sql(APPEND_TO_BOTH)
        assert ids_of(client) == APPENDED
        assert ids_of(OnCatalog(bergy.folder, uri=server.url)) == AT_FIRST
        prefix = server.ok("GET", f"/v1/config?warehouse=branch:{quote(branch, safe='')}")["overrides"]["prefix"]
        assert "real_main" in server.ok("GET", f"/v1/{prefix}/namespaces/db/tables/t")["metadata"]["refs"]
        assert server.call("GET", "/v1/config?warehouse=branch:").status == 400
    bergy.run("publish", branch)
    assert ids_of(bergy) == APPENDED


def test_a_read_only_server_offers_no_branch(bergy, server):
    with Server(bergy, "--read-only") as reading:
        reply = reading.call("GET", "/v1/config?warehouse=branch:fix")
    assert (reply.status, "read-only" in reply.message) == (403, True)
