import pytest

from servers.launch import Servers


@pytest.fixture(scope="session")
def servers():
    """`servers.start("s3")` starts a server, once for the whole run."""
    with Servers() as running:
        yield running
