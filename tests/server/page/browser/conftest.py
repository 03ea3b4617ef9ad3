"""One browser for all tests, and for each a profile and a server of its own."""

from contextlib import ExitStack
from urllib.parse import urlencode

import pytest

from server.page.chromium import chromium, watched_page
from server.running import Server


@pytest.fixture(scope="session")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    with watched_page(browser) as opened:
        yield opened


@pytest.fixture
def visit(bergy, page):
    """Starts a server, and opens the page at a table, or with `table=None` at the lake."""
    with ExitStack() as servers:

        def start(*flags, token=None, table="orders", **place):
            server = servers.enter_context(Server(bergy, *flags, token=token))
            page.goto(f"{server.url}/#{urlencode(({'namespace': 'shop', 'table': table} if table else {}) | place)}")
            return servers

        yield start
