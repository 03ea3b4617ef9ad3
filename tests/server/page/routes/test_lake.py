"""What the lake has, its operations, and the actions that take them back or publish them."""

import time

import pytest

from server.page.api import paste
from server.page.stories import HOUR, accident, keyed, labelled, spread, values
from support.inspection import ids

AFTER_THE_ACCIDENT = [2, 3, 4, 7, 8, 9, 10]


@pytest.fixture
def lake(serve):
    """Starts a server whose requests name no table."""

    def start():
        api = serve()
        api.table = {}
        return api

    return start


def names(entries):
    return [".".join([*entry["namespace"], entry["name"]]) for entry in entries]


def test_tables_with_alerts_come_first_with_the_commands_figures(bergy, lake):
    bergy.sql(
        "CREATE NAMESPACE a; CREATE NAMESPACE a.b; CREATE TABLE a.b.deep (id INT); CREATE VIEW a.v AS SELECT 1 AS one"
    )
    story, api = accident(bergy), lake()
    orders, deep = tables = api.ask("tables")
    assert names(tables) == ["shop.orders", "a.b.deep"]
    assert (orders["rows"], deep["rows"], deep["alerts"]) == (7, 0, [])
    [alert] = orders["alerts"]
    assert alert["snapshot"] == story.bad
    assert alert["text"] in bergy.run("status", status=4).stderr
    assert api.ask("history", namespace="a\x1fb", table="deep")["snapshots"] == []
    assert names(api.ask("views")) == ["a.v"]
    assert "SELECT 1 AS one" in api.ask("view", namespace="a", table="v")["queries"][0]["sql"]

    paste(bergy, alert["command"])
    bergy.sql("ALTER TABLE a.b.deep RENAME TO a.high")
    assert [(table["name"], table["rows"]) for table in api.ask("tables")] == [("high", 0), ("orders", 11)]


def test_an_alert_is_acknowledged_for_everyone(bergy, serve):
    accident(bergy)
    api = serve()
    api.act(action="acknowledge", alert=api.alerts()[0]["key"])
    assert api.ask("tables")[0]["alerts"][0]["acknowledged"]
    bergy.run("status")


def test_operations_are_filtered_by_time_label_and_who(bergy, lake):
    labelled(
        bergy,
        "daily",
        "CREATE NAMESPACE shop; CREATE TABLE shop.orders (id INT);" + "INSERT INTO shop.orders VALUES (1);" * 5,
    )
    spread(bergy, "shop.orders", 24 * HOUR, 12 * HOUR)
    api, now = lake(), int(time.time() * 1000)
    api.act(action="undo", operation=api.operation("INSERT")["id"])
    labelled(bergy, "other", "INSERT INTO shop.orders VALUES (2);" * 3)

    def found(**query):
        answer = api.ask("operations", **query)
        return [one["label"] or one["kind"] for one in answer["operations"]], answer["more"]

    assert [one["id"] for one in api.ask("operations")["operations"]] == [
        row["operation_id"] for row in bergy.rows("history")
    ]
    assert found(limit=2) == (["other"] * 2, True)
    assert found(label="other") == (["other"] * 3, False)
    assert found(who="BERGY SERVE", limit=1) == (["undo"], False)
    assert found(since=now - 72 * HOUR, until=now - 24 * HOUR) == (["daily"] * 2, False)


def test_an_undo_keeps_what_came_after_its_preview(bergy, lake):
    accident(bergy)
    api = lake()
    order = {"action": "undo", "operation": api.operation("DELETE")["id"]}
    preview = api.ask("preview", order)
    assert preview["steps"] == [["shop.orders", "restore 4 rows and remove 0 rows"]]
    bergy.sql("INSERT INTO shop.orders VALUES (11, 'west', 1)")
    api.confirm(order, preview)
    assert ids(bergy, "shop.orders") == list(range(12))
    assert api.operation("DELETE")["undone_by"] == api.operation("undo")["id"]


def test_a_job_is_undone_in_all_its_tables_unless_it_has_gone_on(bergy, lake):
    accident(bergy)
    labelled(bergy, "a job", "DELETE FROM shop.orders WHERE id = 2; CREATE TABLE shop.extra AS SELECT 1 AS id")
    api, order = lake(), {"action": "undo", "label": "a job"}
    preview = api.ask("preview", order)
    labelled(bergy, "a job", "INSERT INTO shop.extra VALUES (2)")
    assert api.confirm(order, preview, 409)["type"] == "EffectChanged"
    paste(bergy, api.ask("preview", order)["command"])
    assert (names(api.ask("tables")), ids(bergy, "shop.orders")) == (["shop.orders"], AFTER_THE_ACCIDENT)


@pytest.mark.parametrize("scope", [{}, {"namespace": "shop"}, {"namespace": "shop", "table": "orders"}])
def test_a_rewind_takes_later_commits_back_only_if_it_is_told_to(bergy, lake, scope):
    accident(bergy)
    api = lake()
    api.table = scope
    order = {"action": "rewind", "time": api.operation("DELETE")["time"] - 1}
    previews = [api.ask("preview", order | {"also_later": later}) for later in (False, True)]
    assert [one["description"].split()[0] for one in previews[0]["operations"]] == ["INSERT", "DELETE"]
    bergy.sql("UPDATE shop.orders SET amount = 0")
    assert api.confirm(order, previews[0], 409)["type"] == "EffectChanged"
    api.confirm(order | {"also_later": True}, previews[1])
    assert ids(bergy, "shop.orders") == list(range(10))
    bergy.sql("DELETE FROM shop.orders")
    paste(bergy, previews[0]["command"])
    assert ids(bergy, "shop.orders") == list(range(10))


def test_what_was_dropped_comes_back_under_a_free_name(bergy, serve):
    accident(bergy)
    bergy.sql(
        """CREATE VIEW shop.v AS SELECT 1 AS one; DROP VIEW shop.v;
        DROP TABLE shop.orders; CREATE TABLE shop.orders (id INT)"""
    )
    api = serve()
    assert [(entry["name"], entry["type"]) for entry in api.ask("dropped")] == [("orders", "table"), ("v", "view")]
    assert "in use again" in api.ask("preview", {"action": "undrop", "type": "table"}, 409)["message"]
    api.act(action="undrop", type="table", new_name="old.orders")
    assert ids(bergy, 'shop."old.orders"') == AFTER_THE_ACCIDENT
    paste(bergy, api.ask("preview", {"action": "undrop", "type": "view"}, table="v")["command"])
    assert (api.ask("dropped"), names(api.ask("views"))) == ([], ["shop.v"])


def test_a_branch_is_published_as_it_was_reviewed(bergy, lake):
    accident(bergy)
    on_branch = "SET spark.wap.branch = fix; "
    bergy.sql(on_branch + "DELETE FROM shop.orders WHERE id = 2; CREATE VIEW shop.v AS SELECT 1 AS one")
    api, order = lake(), {"action": "publish-branch", "branch": "fix"}
    [branch] = api.ask("branches")
    assert (branch["name"], names(branch["tables"]), names(branch["views"])) == ("fix", ["shop.orders"], ["shop.v"])
    preview = api.ask("preview", order)
    assert [(entry["text"], entry.get("deleted")) for entry in preview["review"]] == [
        ("shop.orders", 1),
        ("shop.v", None),
    ]
    bergy.sql(on_branch + "DELETE FROM shop.orders WHERE id = 3")
    assert api.confirm(order, preview, 409)["type"] == "EffectChanged"

    preview = api.ask("preview", order)
    bergy.sql("INSERT INTO shop.orders VALUES (11, 'west', 1)")
    api.confirm(order, preview)
    assert (ids(bergy, "shop.orders"), api.ask("branches")) == ([4, 7, 8, 9, 10, 11], [])
    assert bergy.value("FROM shop.v") == 1


def test_a_publication_is_refused_once_a_conflict_costs_other_rows(bergy, lake):
    keyed(bergy)
    bergy.sql("SET spark.wap.branch = fix; UPDATE shop.orders SET v = 'fixed'")
    bergy.sql("UPDATE shop.orders SET v = 'main' WHERE id = 0")
    api, order = lake(), {"action": "publish-branch", "branch": "fix", "on_conflict": "target"}
    preview = api.ask("preview", order)
    bergy.sql("UPDATE shop.orders SET v = 'main' WHERE id = 1")
    assert api.confirm(order, preview, 409)["type"] == "EffectChanged"
    api.act(**order)
    assert values(bergy) == ["main", "main", "fixed", "fixed"]
