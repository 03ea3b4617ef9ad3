"""The token, and text that looks like markup."""

import pytest
from playwright.sync_api import Error, expect

from server.page.stories import AWKWARD, MARKUP, accident, edit_metadata, literal, quoted


def test_the_token_is_asked_for_and_stays_out_of_addresses(bergy, page, visit):
    story, addresses = accident(bergy), []
    page.on("request", lambda request: addresses.append(request.url))
    visit(token="open-sesame", snapshot=story.good)
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type("öpen–sesame\n")
    expect(page.get_by_role("alert")).to_contain_text("did not accept")
    page.keyboard.type("open-sesame\n")
    expect(page.get_by_role("heading", name=story.good)).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Forget token").click()
    expect(page.get_by_label("Token")).to_be_visible()
    expect(page.get_by_text(story.good)).to_have_count(0)
    assert "sesame" not in str([page.url, addresses, page.context.storage_state()])


def test_names_properties_and_cells_are_text(bergy, page, visit):
    table, name, text = f"{quoted(MARKUP)}.{quoted(AWKWARD)}", quoted(MARKUP), literal(MARKUP)
    bergy.sql(
        f"""CREATE NAMESPACE {name};
        CREATE TABLE {table} ({name} STRING COMMENT {text}) PARTITIONED BY ({name}) TBLPROPERTIES ({text} = {text});
        INSERT INTO {table} VALUES ({text}); INSERT INTO {table} VALUES ({text});
        ALTER TABLE {table} CREATE BRANCH {name}"""
    )
    edit_metadata(bergy, table, lambda m: m["snapshots"][-1]["summary"].update({MARKUP: MARKUP, "user": MARKUP}))
    visit(table=None)
    expect(page.get_by_role("article").first).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)
    page.get_by_role("navigation").get_by_role("link", name=AWKWARD).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{MARKUP}.{AWKWARD}")
    for key, place, shown in [
        ("1", ".facts.raw", MARKUP * 2),
        ("2", "tr.insert", MARKUP),
        ("3", ".grid.data", MARKUP * 3),
        ("4", ".grid.files", f"{MARKUP}={MARKUP}"),
        ("5", ".grid", f"{MARKUP}string{MARKUP}"),
        ("h", "section:has(.bars small)", f"branch {MARKUP}"),
        ("a", ".facts.raw", MARKUP * 2),
    ]:
        page.keyboard.press(key)
        expect(page.locator(place)).to_contain_text(shown)
        expect(page.locator("main img")).to_have_count(0)
    page.keyboard.type("lt")
    page.get_by_label("Name").fill(MARKUP)
    expect(page.get_by_role("alert")).to_contain_text(f"already has a branch {MARKUP}")


def test_the_browser_itself_refuses_to_make_markup_of_text(browser, page, visit):
    visit(table=None)
    other = browser.new_page()  # the usual one would report the violation as a fault
    other.goto(page.url)
    with pytest.raises(Error, match="TrustedHTML"):
        other.evaluate("(text) => { document.body.innerHTML = text }", MARKUP)
    other.close()
