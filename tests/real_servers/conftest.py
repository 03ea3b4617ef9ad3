from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("support.tables", "real_servers.lakes", "interop.histories")

from real_servers.lakes import Lake  # noqa: E402
from real_servers.launch import Servers  # noqa: E402


@pytest.fixture(scope="session")
def servers():
    """`servers.start("s3")` starts a server, once for the whole run."""
    with Servers() as running:
        yield running


@pytest.fixture
def open_lake(servers, tmp_path):
    with ExitStack() as lakes:
        yield lambda kind, store=None: lakes.enter_context(Lake(servers, tmp_path, kind, store))


@pytest.fixture
def lake(open_lake, request):
    """Its kind comes from `@kinds(...)`, or is "served": `bergy serve` on SQLite."""
    return open_lake("sqlite").served() if request.param == "served" else open_lake(request.param)
