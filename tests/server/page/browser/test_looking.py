"""Finding out what happened."""

import re

import pytest
from playwright.sync_api import expect

from server.page.stories import accident, keyed, long_history, ref, upserted


def chosen(page):
    return page.get_by_role("listbox").get_by_role("option", selected=True)


def line(page, snapshot):
    return page.get_by_role("listbox").get_by_role("option").filter(has_text=snapshot)


def detail(page):
    return page.get_by_role("complementary")


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_from_the_list_to_the_deleted_rows(bergy, page, visit):
    story = accident(bergy, clauses="PARTITIONED BY (region)")
    bergy.sql("CREATE TABLE shop.customers (id INT)")
    visit(table=None)
    tables = page.get_by_role("navigation")
    expect(tables.locator(".item")).to_have_text(
        [re.compile(r"^shop\.orders7.*Lost 4 of 10 rows"), re.compile(r"^shop\.customers0")]
    )
    tables.get_by_role("link", name="shop.orders").click()
    expect(page.locator(".callout.sharp")).to_have_text("−4 (40%)")
    expect(chosen(page)).to_contain_text(story.bad)
    expect(detail(page).locator("tr.delete")).to_contain_text(["south"] * 4)
    page.get_by_text("By partition").click()
    expect(page.locator("details td")).to_have_text(["region=south", "0", "4", "0"])

    page.get_by_role("link", name="lake").click()
    tables.get_by_role("link", name="shop.customers").click()
    expect(page.get_by_text("Nothing has been written")).to_be_visible()


def test_a_snapshot_by_keyboard(bergy, page, visit):
    story = accident(bergy)
    bergy.sql(f"ALTER TABLE shop.orders CREATE TAG good AS OF VERSION {story.good}")
    bergy.sql("ALTER TABLE shop.orders RENAME COLUMN amount TO total")
    visit(table=None)
    expect(page.get_by_role("navigation").get_by_role("link", name="shop.orders")).to_be_visible()
    page.keyboard.type("/ord\n")
    expect(chosen(page)).to_contain_text(story.bad)
    page.keyboard.type("j")
    expect(chosen(page)).to_contain_text(story.good)
    for key, text in [
        ("1", re.compile("tag good.*Never, while that holds.*total-records10")),
        ("3", "10 rows, which is all"),
        ("4", re.compile(r"1 file.*addeddata5.*\.parquet")),
        ("5", "amount was renamed to total"),
    ]:
        page.keyboard.press(key)
        expect(detail(page)).to_contain_text(text)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()
    page.keyboard.press("j")  # is not for the list now
    page.keyboard.press("Escape")
    page.keyboard.press("ArrowUp")
    expect(chosen(page)).to_contain_text(story.bad)
    page.keyboard.press("h")
    files = bergy.value("SELECT count(*) FROM shop.orders.data_files")
    expect(page.get_by_role("main")).to_contain_text(re.compile(f"Data files{files}.*live data.*tag good"))
    page.keyboard.press("a")
    page.get_by_role("button", name=story.good).click()
    expect(chosen(page)).to_contain_text(story.good)


def test_comparing_two_snapshots_and_passing_the_link_on(bergy, page, visit):
    story = accident(bergy)
    bergy.sql("UPDATE shop.orders SET amount = 7 WHERE id = 2")
    visit(snapshot=ref(bergy))
    line(page, story.good).click(modifiers=["Shift"])
    expect(detail(page).locator(".figure")).to_have_text(["Inserted2", "Deleted5", "Updated0"])
    for part in (f"snapshot={story.good}", "tab=summary", f"base={ref(bergy)}"):  # in the order of their first noting
        expect(page).to_have_url(re.compile(f"&{part}(&|$)"))
    page.get_by_label("Pair updates by").focus()
    page.keyboard.press("ArrowDown")
    expect(detail(page).locator("mark")).to_have_count(2)
    expect(page.get_by_label("Pair updates by")).to_be_focused()
    expect(page).to_have_url(re.compile("&key=id(&|$)"))
    page.reload()
    expect(detail(page).locator(".figure")).to_have_text(["Inserted1", "Deleted4", "Updated1"])
    expect(detail(page).locator("mark")).to_have_text(["3.00", "7.00"])
    line(page, story.first).click()
    expect(detail(page).locator(".side .id")).to_have_text([story.first, ref(bergy)])
    page.keyboard.press("Escape")
    expect(detail(page).get_by_role("heading", name=story.first)).to_be_visible()


def test_the_graph_draws_a_branch_beside_main_and_its_merge(bergy, page, visit):
    story = accident(bergy)
    bergy.sql(
        f"""ALTER TABLE shop.orders CREATE BRANCH fix AS OF VERSION {story.bad};
        DELETE FROM shop.orders.branch_fix WHERE id = 2; CALL system.merge_branch('shop.orders', 'fix')"""
    )
    visit()
    dots = page.locator(".graph circle")
    expect(dots).to_have_count(6)
    expect(line(page, ref(bergy, "fix")).locator(".chip")).to_have_text("fix")
    merge, fix, later, bad, *rest = [middle(dot)[0] for dot in dots.all()]
    assert {merge, later, *rest} == {bad} != {fix}
    ends = """(paths) => paths.map((path) => [0, path.getTotalLength()].map(
        (length) => Math.floor(path.getPointAtLength(length).y / 32)))"""
    assert sorted(page.locator(".graph path:not(.merge)").evaluate_all(ends)) == [
        [0, 2],
        [1, 3],
        [2, 3],
        [3, 4],
        [4, 5],
    ]
    assert page.locator(".graph path.merge").evaluate_all(ends) == [[0, 1]]


def test_ten_thousand_snapshots(bergy, page, visit):
    ids = long_history(bergy, "shop.orders", 10_000, bad=7000)
    visit(snapshot=ids[-1])
    expect(chosen(page)).to_contain_text("9223372036854775807")
    page.keyboard.press("End")
    expect(chosen(page)).to_contain_text(ids[0])
    expect(chosen(page)).to_be_in_viewport()
    assert page.locator("*").count() < 800

    # Fifteen commits share each pixel, and a click near the drop still means the drop.
    expect(page.locator(".callout.sharp")).to_have_text("−350,000 (50%)")
    x, y = middle(page.locator(".band"))
    page.mouse.click(x + 3, y)
    expect(chosen(page)).to_contain_text(ids[7000])
    expect(chosen(page)).to_be_in_viewport()
    page.mouse.move(x - 20, y)
    page.mouse.down()
    page.mouse.move(x + 100, y)
    page.mouse.up()
    assert middle(page.locator(".band"))[0] < x - 200
    page.get_by_role("button", name="Show all").click()
    assert middle(page.locator(".band"))[0] == x

    page.keyboard.type(f"/{ids[1234]}\n")
    expect(page.get_by_text("1 of 10,000 snapshots")).to_be_visible()
    page.get_by_role("button", name="Copy the id").click()
    expect(page.get_by_role("button", name="Copy the id")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == ids[1234]


def test_a_change_comes_in_and_moves_nothing(bergy, page, visit):
    story = accident(bergy)
    page.clock.install()
    servers = visit(snapshot=story.good, tab="rows")
    rows = detail(page).locator(".grid").element_handle()
    place = chosen(page).bounding_box()
    bergy.sql("INSERT INTO shop.orders VALUES (11, 'west', 1)")
    page.clock.run_for(6000)
    expect(page.get_by_text("5 snapshots", exact=True)).to_be_visible()
    assert chosen(page).bounding_box() == place
    assert rows.evaluate("(grid) => grid.isConnected")
    page.get_by_role("button", name="1 newer").click()
    expect(line(page, ref(bergy))).to_be_in_viewport()
    servers.close()
    page.keyboard.press("r")
    expect(page.locator(".news")).to_have_text("the server does not answer")


def test_a_replace_shows_the_rows_that_it_took(bergy, page, visit):
    bergy.sql(
        """CREATE NAMESPACE shop; CREATE TABLE shop.orders AS FROM range(500);
        CREATE OR REPLACE TABLE shop.orders AS FROM range(100)"""
    )
    visit()
    expect(page.locator(".callout.sharp")).to_have_text("−400 (80%)")
    expect(detail(page).locator(".figure")).to_have_text(["Inserted0", "Deleted400", "Updated0"])
    expect(chosen(page).locator(".removed")).to_have_text("−400")


def test_maintenance_of_upserts_leaves_no_mark(bergy, page, visit):
    upserted(bergy)
    bergy.run("convert-equality-deletes", "shop.orders")
    bergy.run("compact", "shop.orders", "--options", "rewrite-all=true")
    visit()
    expect(page.get_by_text("5 snapshots", exact=True)).to_be_visible()
    expect(page.locator(".callout, .alarm, .line .removed")).to_have_count(0)


def test_a_row_leads_to_its_history_and_that_to_the_commit(bergy, page, visit):
    bad = keyed(bergy)
    visit(tab="rows")
    detail(page).get_by_role("row", name="later").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("tr.after mark")).to_have_text(["bad", "later"])
    expect(dialog).to_contain_text("by-hand")
    dialog.get_by_title(bad).click()
    expect(detail(page).get_by_role("heading", name=bad)).to_be_visible()
    expect(dialog).to_have_count(0)


@pytest.mark.parametrize("width", [390, 900])
def test_a_narrow_window_shows_the_times_and_brings_the_rows_into_view(bergy, page, visit, width):
    story = accident(bergy)
    page.set_viewport_size({"width": width, "height": 700})
    visit(snapshot=story.later)
    expect(chosen(page).locator(".time")).to_be_visible()
    page.get_by_role("button", name="See what it removed").click()
    expect(detail(page).locator("tr.delete").first).to_be_in_viewport()
    assert page.evaluate("[...document.querySelectorAll('#view, .body')].every((e) => e.scrollWidth <= e.clientWidth)")


def test_the_health_of_a_damaged_table_has_the_command_that_checks_it(bergy, page, visit):
    accident(bergy)
    for manifest in (bergy.warehouse / "shop/orders/metadata").glob("*.avro"):
        manifest.unlink()
    visit(view="health")
    expect(page.locator(".alarm code").first).to_have_text(f"bergy --warehouse {bergy.warehouse} check shop.orders")


def test_a_table_that_cannot_be_loaded_has_that_command_too(bergy, page, visit):
    accident(bergy)
    for file in (bergy.warehouse / "shop/orders/metadata").glob("*.json"):
        file.write_text("{")
    visit(view="health")
    expect(page.locator(".command code")).to_have_text(f"bergy --warehouse {bergy.warehouse} check shop.orders")


def test_a_link_to_what_is_gone_says_so(bergy, page, visit):
    story = accident(bergy)
    visit(snapshot="42")
    expect(page.get_by_text("This table has no snapshot 42")).to_be_visible()
    expect(chosen(page)).to_contain_text(story.later)
    page.evaluate("location.hash = 'namespace=shop&table=order'")
    expect(page.get_by_role("alert")).to_contain_text("did you mean shop.orders?")


@pytest.mark.parametrize(("system", "other"), [("light", "Dark"), ("dark", "Light")])
def test_the_look_follows_the_system_until_one_is_chosen(page, visit, system, other):
    def is_dark():
        return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128

    page.emulate_media(color_scheme=system)
    visit(table=None)
    expect(page.get_by_text("There is no table yet")).to_be_visible()
    assert is_dark() == (system == "dark")
    page.get_by_role("button", name=other).click()
    page.reload()
    assert is_dark() == (other == "Dark")


def test_times_are_in_utc_or_local(bergy, page, visit):
    story = accident(bergy)
    newest = "SELECT strftime(max(committed_at) + INTERVAL {} MINUTES, '%Y-%m-%d %H:%M:%S') FROM shop.orders.snapshots"
    visit(snapshot=story.later)
    expect(detail(page)).to_contain_text(bergy.value(newest.format(0)) + " UTC ")
    page.get_by_role("button", name="Local").click()
    expect(detail(page)).to_contain_text(bergy.value(newest.format(330)) + " UTC+05:30")
