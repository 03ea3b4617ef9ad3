import pytest

pytest.register_assert_rewrite("interop.peers", "interop.histories")

from interop.peers import Spark  # noqa: E402


@pytest.fixture
def bergy(bergy):
    """The usual fixture, with the namespace `db` made."""
    bergy.sql("CREATE NAMESPACE db")
    return bergy


@pytest.fixture
def spark(bergy):
    return Spark(bergy.warehouse)
