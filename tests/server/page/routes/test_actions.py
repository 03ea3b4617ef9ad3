"""Tag, roll back, revert and publish: the dry run, the command, the commit, and the refusal."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from server.page.api import paste
from server.page.stories import AWKWARD, accident, keyed, quoted, ref, values
from support.inspection import ids

AFTER_THE_ACCIDENT = [2, 3, 4, 7, 8, 9, 10]


class Case(NamedTuple):
    order: dict
    rows: list  # of main afterwards
    tag: str | None = None


def prepare(bergy, name):
    story = accident(bergy, clauses="TBLPROPERTIES ('write.wap.enabled' = 'true')")
    branch = (
        f"ALTER TABLE shop.orders CREATE BRANCH fix AS OF VERSION {story.bad if 'diverged' in name else story.later}"
    )
    if name == "tag":
        order = {"action": "tag", "snapshot": story.good, "tag": "good", "retain_days": 7}
        return Case(order, AFTER_THE_ACCIDENT, story.good)
    if name in ("rollback", "set-current"):
        return Case({"action": name, "snapshot": story.good}, list(range(10)))
    if name == "revert":
        return Case({"action": name, "snapshot": story.bad}, list(range(11)))
    if name == "publish staged":
        staged = bergy.value(
            """SET spark.wap.id = friday; INSERT INTO shop.orders VALUES (11, 'west', 1); RESET spark.wap.id;
            INSERT INTO shop.orders VALUES (12, 'west', 1);
            SELECT snapshot_id::VARCHAR FROM shop.orders.snapshots WHERE summary['wap.id'] = 'friday'"""
        )
        return Case({"action": "publish", "snapshot": staged}, [*AFTER_THE_ACCIDENT, 11, 12])
    bergy.sql(f"{branch}; DELETE FROM shop.orders.branch_fix WHERE id = 2")
    return Case({"action": "publish", "snapshot": ref(bergy, "fix")}, AFTER_THE_ACCIDENT[1:])


def state(bergy):
    return ids(bergy, "shop.orders"), ref(bergy, "good")


def files(bergy):
    return sorted(path for path in (bergy.warehouse / "shop").rglob("*") if path.is_file())


CASES = ["tag", "rollback", "set-current", "revert", "publish ahead", "publish diverged", "publish staged"]


@pytest.mark.parametrize("name", CASES)
def test_the_commit_does_what_its_dry_run_said_and_can_be_undone(bergy, serve, name):
    case, api = prepare(bergy, name), serve()
    before, stored = state(bergy), files(bergy)
    assert stored
    preview = api.ask("preview", case.order)
    assert files(bergy) == stored

    done = api.confirm(case.order, preview)
    assert state(bergy) == (case.rows, case.tag)
    assert {key: done[key] for key in preview} == preview
    if name != "tag":
        assert preview["rows"] == {"before": len(before[0]), "after": len(case.rows), "estimated": False}
    paste(bergy, done["undo"])
    assert state(bergy) == before


@pytest.mark.parametrize("name", CASES)
def test_the_command_does_the_same(bergy, serve, name):
    case = prepare(bergy, name)
    paste(bergy, serve().ask("preview", case.order)["command"])
    assert state(bergy) == (case.rows, case.tag)


@pytest.mark.parametrize("name", CASES)
def test_an_append_meanwhile_refuses_only_what_would_abandon_it(bergy, serve, name):
    case, api = prepare(bergy, name), serve()
    preview = api.ask("preview", case.order)
    bergy.sql("INSERT INTO shop.orders VALUES (50, 'east', 1)")
    if name not in ("rollback", "set-current"):
        api.confirm(case.order, preview)
        assert state(bergy) == ([*case.rows, 50], case.tag)
        return
    version = api.ask("version")
    assert api.confirm(case.order, preview, 409)["type"] == "EffectChanged"
    assert api.ask("version") == version

    order = case.order | {"also_later": True}
    preview = api.ask("preview", order)
    assert "--expected-snapshot-id" not in preview["command"]
    bergy.sql("INSERT INTO shop.orders VALUES (51, 'east', 1)")
    assert api.confirm(order, preview)["abandoned_count"] == preview["abandoned_count"] + 1 == 4
    assert state(bergy) == (case.rows, None)


def test_a_rollback_does_not_mind_what_leaves_main_alone(bergy, serve):
    case, api = prepare(bergy, "rollback"), serve()
    preview = api.ask("preview", case.order)
    bergy.sql("ALTER TABLE shop.orders SET TBLPROPERTIES ('a' = 'b'); ALTER TABLE shop.orders CREATE BRANCH other")
    api.confirm(case.order, preview)
    assert state(bergy) == (case.rows, None)


def test_a_revert_is_refused_once_it_would_restore_other_rows(bergy, serve):
    case, api = prepare(bergy, "revert"), serve()
    preview = api.ask("preview", case.order)
    bergy.run("revert", "shop.orders", case.order["snapshot"], "--where", "id = 0")
    assert api.confirm(case.order, preview, 409)["type"] == "EffectChanged"
    assert api.act(**case.order)["added"] == 3


@pytest.mark.parametrize(("choice", "second"), [("skip", "later"), ("overwrite", "good")])
def test_a_conflict_has_a_way_on_that_lists_its_rows(bergy, serve, choice, second):
    order, api = {"action": "revert", "snapshot": keyed(bergy)}, serve()
    assert "--on-conflict" in api.ask("preview", order, 409)["hint"]
    done = api.act(**order, on_conflict=choice)
    assert "id=1" in done["warnings"][0]
    assert done["command"].endswith(f"--on-conflict {choice}")
    assert values(bergy) == ["good", second, "good", "good"]


def test_the_command_too_is_refused_once_main_has_moved(bergy, serve):
    preview = serve().ask("preview", prepare(bergy, "rollback").order)
    bergy.sql("INSERT INTO shop.orders VALUES (11, 'west', 1)")
    paste(bergy, preview["command"], status=3)


def test_of_reverts_that_race_only_one_restores_the_rows(bergy, serve):
    case, api = prepare(bergy, "revert"), serve()
    order = case.order | {"effect": api.ask("preview", case.order)["effect"]}
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(api.send, ["commit"] * 4, [order] * 4))
    assert sum(answer.json["added"] for answer in answers if answer.status == 200) == 4
    assert {answer.status for answer in answers} <= {200, 409}
    assert state(bergy) == (case.rows, None)


def test_a_rollback_names_what_it_abandons_and_can_restore_columns(bergy, serve):
    story, api = accident(bergy), serve()
    bergy.sql("ALTER TABLE shop.orders DROP COLUMN amount")
    done = api.act(action="rollback", snapshot=story.good, restore_schema=True)
    assert ([commit["id"] for commit in done["abandoned"]], done["abandoned_count"]) == ([story.later, story.bad], 2)
    assert done["columns"] == list(bergy.sql("FROM shop.orders")[0]) == ["id", "region", "amount"]
    paste(bergy, done["undo"])
    assert list(bergy.sql("FROM shop.orders")[0]) == ["id", "region"]


def test_a_dry_run_says_why_it_cannot_be_done(bergy, serve):
    story, api = accident(bergy), serve()
    error = api.ask("preview", {"action": "revert", "snapshot": story.good}, status=409)
    assert "later commits deleted or changed 2 rows that it added" in error["message"]
    assert not api.ask("preview", {"action": "rollback", "snapshot": story.later})["changes"]


@pytest.mark.parametrize("space", [["my shop"], ["lake", "x"]], ids=["a space", "like the catalog"])
def test_commands_keep_names_as_text(bergy, serve, space):
    bergy.warehouse = bergy.folder / "it's a $warehouse"
    table = ".".join(map(quoted, ["lake", *space, AWKWARD]))
    bergy.sql(f"CREATE NAMESPACE lake.{quoted(space[0])}")
    story, api, branch = accident(bergy, table), serve(), f"--{AWKWARD}"
    api.table = {"namespace": "\x1f".join(space), "table": AWKWARD}
    bergy.sql(f"ALTER TABLE {table} CREATE BRANCH {quoted(branch)}")

    tag = f"x\"; DROP TABLE {table}; --\n\\'"
    paste(bergy, api.ask("preview", {"action": "tag", "snapshot": story.good, "tag": tag})["command"])
    assert ref(bergy, tag, table) == story.good
    paste(bergy, api.ask("preview", {"action": "revert", "snapshot": story.bad, "branch": branch})["command"])
    assert api.snapshots()[ref(bergy, branch, table)]["reverts"] == story.bad
    assert ref(bergy, "main", table) == story.later


def test_commands_name_the_configuration_and_its_catalog(bergy, serve):
    story = accident(bergy)
    config = bergy.folder / "my catalogs.yaml"
    config.write_text(f"catalog:\n  lake:\n    type: sql\n    uri: sqlite:///{bergy.warehouse}/catalog.db\n")
    config.write_text(f"{config.read_text()}    warehouse: {bergy.warehouse}\n")
    command = serve("--config", config.name).ask("preview", {"action": "rollback", "snapshot": story.good})["command"]
    assert command.startswith(f"bergy --config '{config}' --catalog lake rollback shop.orders ")
    paste(bergy, command)
    assert ref(bergy) == story.good
