"""Putting it right."""

import re

from playwright.sync_api import expect

from server.page.api import paste
from server.page.chromium import act, confirm
from server.page.stories import accident, keyed, ref, values
from support.inspection import ids


def test_tag_and_revert_by_keyboard(bergy, page, visit):
    story = accident(bergy)
    visit()
    dialog = page.get_by_role("dialog")
    expect(page.get_by_role("listbox")).to_be_focused()
    page.keyboard.type("jtgood")
    expect(dialog).to_contain_text(f"The tag good names {story.good}")
    assert ref(bergy, "good") is None
    page.keyboard.press("Enter")
    expect(dialog).to_contain_text("Done.")
    assert ref(bergy, "good") == story.good
    page.keyboard.press("Escape")

    expect(page.get_by_role("listbox")).to_be_focused()
    page.keyboard.type("kv")
    expect(dialog).to_contain_text("restores 4 rows and removes 0 rows")
    expect(dialog.get_by_role("button", name="Cancel")).to_be_focused()  # a stray Enter commits nothing
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(dialog).to_contain_text("Done.")
    assert ids(bergy, "shop.orders") == list(range(11))
    page.keyboard.press("Escape")
    expect(page.locator(f"#snapshot-{story.bad}")).to_contain_text("reverted")
    expect(page.get_by_text("Lost 4 of 10 rows")).to_be_hidden()


def test_a_rollback_is_refused_if_it_would_abandon_more_and_can_be_taken_back(bergy, page, visit):
    story = accident(bergy)
    visit(snapshot=story.bad)
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Roll back").click()
    expect(dialog).to_contain_text(re.compile(f"main moves to {story.good}.*abandons 2 commits"))
    bergy.sql("INSERT INTO shop.orders VALUES (11, 'west', 1)")
    newest = ref(bergy)
    dialog.get_by_role("button", name="Roll back").click()
    expect(dialog).to_contain_text("has changed since the preview, so nothing was done")
    assert ref(bergy) == newest
    expect(dialog).to_contain_text(re.compile(f"abandons 3 commits.*{newest}append"))
    confirm(page, "Roll back")
    assert ref(bergy) == story.good

    page.get_by_role("option").filter(has_text="abandoned").first.click()
    page.get_by_role("button", name="Make current").click()
    confirm(page, "Make current")
    assert ref(bergy) == newest


def test_what_is_committed_is_what_the_form_last_said(bergy, page, visit):
    story = accident(bergy)
    visit(snapshot=story.bad)
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Roll back").click()
    expect(dialog).to_contain_text("abandons 2 commits")
    dialog.get_by_label("To this snapshot").check()
    confirm(page, "Roll back")
    assert ref(bergy) == story.bad


def test_publishing_a_branch(bergy, page, visit):
    story = accident(bergy)
    bergy.sql(
        f"""ALTER TABLE shop.orders CREATE BRANCH fix AS OF VERSION {story.bad};
        INSERT INTO shop.orders.branch_fix VALUES (11, 'south', 1)"""
    )
    fix = ref(bergy, "fix")
    visit(snapshot=fix)
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_role("dialog")).to_contain_text("by cherry-pick, which adds 1 row and removes 0 rows")
    confirm(page, "Publish")
    assert ids(bergy, "shop.orders")[-2:] == [10, 11]
    page.get_by_role("button", name=fix).first.click()
    expect(page.get_by_role("heading", name=fix)).to_be_visible()
    expect(page.get_by_role("button", name="Publish")).to_be_hidden()


def test_a_read_only_server_offers_the_command_instead(bergy, page, visit):
    story = accident(bergy)
    visit("--read-only", snapshot=story.bad)
    expect(page.get_by_role("banner")).to_contain_text("read-only")
    act(page, "Revert")
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name="Copy the command").click()
    expect(dialog.get_by_role("button", name="Copy the command")).to_have_text("Copied")
    expect(dialog.get_by_role("button", name="Revert")).to_be_disabled()
    paste(bergy, page.evaluate("navigator.clipboard.readText()"))
    assert ids(bergy, "shop.orders") == list(range(11))


def test_a_lost_answer_is_not_taken_for_a_failure(bergy, page, visit):
    story = accident(bergy)
    visit(snapshot=story.bad)
    page.route("**/api/commit?*", lambda route: (route.fetch(), route.abort()))
    page.get_by_role("button", name="Roll back").click()
    page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("alert")).to_contain_text("the commit may have landed")
    assert ref(bergy) == story.good
    page.get_by_role("button", name="Preview again").click()
    expect(page.get_by_role("dialog")).to_contain_text("There is nothing to do")


def test_a_rollback_abandons_a_bad_update_too(bergy, page, visit):
    visit(snapshot=keyed(bergy))
    act(page, "Roll back")
    confirm(page, "Roll back")
    assert values(bergy) == ["good"] * 4


def test_make_current_brings_back_the_columns_that_a_rollback_took(bergy, page, visit):
    accident(bergy)
    bergy.sql("ALTER TABLE shop.orders ADD COLUMN note STRING; INSERT INTO shop.orders VALUES (11, 'west', 1, 'hi')")
    before, head = bergy.sql("FROM shop.orders ORDER BY id"), ref(bergy)
    visit(snapshot=head)
    act(page, "Roll back").get_by_label("Also restore the columns").check()
    confirm(page, "Roll back")
    assert "note" not in bergy.sql("FROM shop.orders")[0]
    page.locator(f"#snapshot-{head}").click()
    expect(act(page, "Make current")).to_contain_text("columns become id, region, amount, note")
    confirm(page, "Make current")
    assert bergy.sql("FROM shop.orders ORDER BY id") == before


def test_a_refused_revert_offers_its_ways_on(bergy, page, visit):
    visit(snapshot=keyed(bergy))
    dialog = act(page, "Revert")
    expect(dialog.get_by_role("button", name="Roll back instead")).to_be_visible()
    dialog.get_by_label("Skip those rows").check()
    expect(dialog).to_contain_text(re.compile("Skipping.*id=1.*--on-conflict skip", re.S))
    confirm(page, "Revert")
    assert values(bergy) == ["good", "later", "good", "good"]


def test_a_revert_without_identifiers_asks_for_the_column(bergy, page, visit):
    bad = keyed(bergy)
    bergy.sql("ALTER TABLE shop.orders DROP IDENTIFIER FIELDS id")
    visit(snapshot=bad)
    dialog = act(page, "Revert")
    dialog.get_by_label("Skip those rows").check()
    dialog.get_by_label("The column that identifies a row").select_option("id")
    confirm(page, "Revert")
    assert values(bergy) == ["good", "later", "good", "good"]


def test_a_staged_delete_is_published_by_rows_after_main_has_moved(bergy, page, visit):
    accident(bergy, clauses="TBLPROPERTIES ('write.wap.enabled' = 'true')")
    staged = bergy.value(
        """SET spark.wap.id = friday; DELETE FROM shop.orders WHERE id = 2; RESET spark.wap.id;
        INSERT INTO shop.orders VALUES (12, 'west', 1);
        SELECT snapshot_id::VARCHAR FROM shop.orders.snapshots WHERE summary['wap.id'] = 'friday'"""
    )
    visit(snapshot=staged)
    dialog = act(page, "Publish")
    expect(dialog.locator(".hint code")).to_contain_text(f"bergy --warehouse {bergy.warehouse} merge")
    dialog.get_by_label("Merge its changes by rows").check()
    confirm(page, "Publish")
    assert ids(bergy, "shop.orders") == [3, 4, 7, 8, 9, 10, 12]


def test_a_tag_says_what_is_wrong_and_takes_enter_at_once(bergy, page, visit):
    story = accident(bergy)
    visit(snapshot=story.good)
    dialog = act(page, "Tag")
    dialog.get_by_label("Name").fill(story.bad)
    expect(dialog.get_by_role("alert")).to_contain_text("id of a snapshot")
    dialog.get_by_label("Days").fill("0")
    dialog.get_by_label("Name").fill("good")
    expect(dialog.get_by_role("alert")).to_contain_text("1 to 100,000 days")
    dialog.get_by_label("Days").fill("")
    page.keyboard.press("Enter")
    expect(dialog).to_contain_text("Done.")
    assert ref(bergy, "good") == story.good


def test_a_hung_commit_can_be_left_and_still_tells_its_outcome(bergy, page, visit):
    story, held = accident(bergy), []
    page.clock.install()
    visit(snapshot=story.bad)
    page.route("**/api/commit?*", lambda route: held.append(route))
    dialog = act(page, "Revert")
    with page.expect_request("**/api/commit?*"):
        dialog.get_by_role("button", name="Revert", exact=True).click()
    page.clock.run_for(11_000)
    expect(dialog).to_contain_text("has not answered yet")
    dialog.get_by_role("button", name="Close").click()
    expect(dialog).to_have_count(0)
    held[0].continue_()
    expect(dialog).to_contain_text("Done.")
    dialog.get_by_role("button", name="Close").click()
    assert ids(bergy, "shop.orders") == list(range(11))


def test_a_token_that_is_refused_during_an_action_is_asked_for_again(bergy, page, visit):
    story = accident(bergy)
    visit(token="open-sesame", snapshot=story.bad)
    page.get_by_label("Token").fill("open-sesame")
    page.keyboard.press("Enter")
    dialog = act(page, "Revert")
    expect(dialog).to_contain_text("restores 4 rows")
    page.route("**/api/commit?*", lambda route: route.continue_(headers={"Authorization": "Bearer old"}))
    dialog.get_by_role("button", name="Revert", exact=True).click()
    expect(page.get_by_label("Token")).to_be_visible()
    expect(dialog).to_have_count(0)
    assert ref(bergy) == story.later
