import pytest

pytest.register_assert_rewrite("interop.peers", "interop.histories", "interop.postgres_source")

from interop.kafka_broker import Broker  # noqa: E402
from interop.peers import TOKEN, Spark  # noqa: E402
from interop.postgres_source import Database, Follower, source_server  # noqa: E402
from server.running import Server  # noqa: E402


@pytest.fixture
def bergy(bergy):
    """The usual fixture, with the namespace `db` made."""
    bergy.sql("CREATE NAMESPACE db")
    return bergy


@pytest.fixture
def spark(bergy):
    return Spark(bergy.warehouse)


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture
def server(bergy):
    with Server(bergy, token=TOKEN) as running:
        yield running


@pytest.fixture(scope="session")
def postgres_server():
    with source_server() as running:
        yield running


@pytest.fixture
def source(postgres_server):
    """A new database in PostgreSQL."""
    with Database() as database:
        yield database


@pytest.fixture
def follower(bergy, source):
    return Follower(bergy, source)
