"""Starting the browser that tools/browser.py has found, and what its tests share."""

import os
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)  # only a failing test waits this long


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=os.environ["CHROMIUM"], args=["--disable-gpu"])


@contextmanager
def watched_page(browser):
    """Fails if a script throws, the policy is violated, a dialog pops up, or a request leaves the server."""
    context = browser.new_context(viewport={"width": 1360, "height": 800}, timezone_id="Asia/Kolkata")
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    page, faults = context.new_page(), []
    expected = "Failed to load resource"  # Chromium's remark on every refusal
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: line.type == "error" and expected not in line.text and faults.append(line.text))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    try:
        yield page
    finally:
        context.close()
    assert faults == []


def confirm(page, label):
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name=label, exact=True).click()
    expect(dialog).to_contain_text("Done.")
    dialog.get_by_role("button", name="Close").click()


def act(page, label):
    """Opens an action on the chosen snapshot, and gives its dialog."""
    page.get_by_role("complementary").get_by_role("button", name=f"{label}…").click()
    return page.get_by_role("dialog")


def operation(page, text):
    return page.get_by_role("article").filter(has_text=text)
