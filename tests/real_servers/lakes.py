"""A lake: one kind of catalog over one kind of storage, as bergy, PyIceberg and Spark are each told to reach it."""

import copy
import json
import uuid
from contextlib import ExitStack
from typing import NamedTuple

import pytest
from fsspec.implementations.webhdfs import WebHDFS
from pyarrow import fs

from conftest import Bergy
from real_servers import launch
from real_servers.launch import BUCKET, HOST, PORTS
from real_servers.proxy import Proxy
from scenarios.run import BINARY, spark_root
from server.running import Server

SECRETS = [launch.SECRET_KEY, launch.POSTGRES_PASSWORD, launch.AZURE_KEY, "gcs-secret-token"]
SLOW_SERVERS = {"hive4", "azure", "gcs"}


class Kind(NamedTuple):
    server: str | None  # of the catalog
    store: str  # unless a test chooses another
    commit: bytes = b""  # picks out the request that makes a commit visible
    settings: tuple = ()


HIVE_COMMIT = rb"(alter|create)_table"
LOCK_FREE = (("iceberg.engine.hive.lock-enabled", "false"),)
KINDS = {
    "sqlite": Kind(None, "local"),
    "postgres": Kind("postgres", "s3", rb"(UPDATE|INSERT INTO) iceberg_tables"),
    "rest": Kind("rest", "s3", rb'^POST .*"requirements"'),
    "glue": Kind("glue", "s3", rb"AWSGlue\.(Update|Create)Table"),
    "hive2": Kind("hive2", "local", HIVE_COMMIT),
    "hive2-lock-free": Kind("hive2", "local", HIVE_COMMIT, LOCK_FREE),
    "hive4": Kind("hive4", "local", HIVE_COMMIT),
    "hive4-lock-free": Kind("hive4", "local", HIVE_COMMIT, LOCK_FREE),
    "nessie": Kind("nessie", "s3", rb"^POST \S+/history/commit"),
    "hadoop-hdfs": Kind(None, "hdfs", rb"^PUT \S+op=RENAME\S+v\d+\.metadata\.json"),
    "hadoop-s3": Kind(None, "s3", rb"^PUT \S+/v\d+\.metadata\.json"),
}


def commit_of(lake):
    """Picks out the request that makes a commit of several tables visible."""
    # PostgreSQL is also sent the user's own COMMIT, as text for the journal.
    return rb"\0COMMIT\0" if lake.kind == "postgres" else KINDS[lake.kind].commit


def family(kind):
    return kind.split("-")[0].rstrip("24")


def kinds(*families, but=(), locking=True):
    """Runs a test on a `lake` of each kind in these families, or in all. Some tests cannot wait for Hive's locks."""
    chosen = [
        kind for kind in KINDS if family(kind) in (families or [family(kind)]) and not kind.startswith(tuple(but))
    ]
    chosen = [kind for kind in chosen if locking or kind not in ("hive2", "hive4")]
    marked = [pytest.param(kind, marks=[pytest.mark.slow] * (KINDS[kind].server in SLOW_SERVERS)) for kind in chosen]
    return pytest.mark.parametrize("lake", marked, indirect=True)


# Runs a test on each catalog that takes several tables in one commit.
ATOMIC = pytest.mark.parametrize("lake", ["postgres", "nessie", "rest", "served"], indirect=True)


def catalog_settings(kind, port, folder):
    address = f"{HOST}:{port}"
    postgres = f"postgresql://{launch.POSTGRES_USER}:{launch.POSTGRES_PASSWORD}@{address}/postgres"
    return (
        dict(KINDS[kind].settings)
        | {
            "sqlite": {"type": "sql", "uri": f"sqlite:///{folder}/catalog.db"},
            "postgres": {"type": "sql", "uri": postgres},
            "rest": {"type": "rest", "uri": f"http://{address}"},
            "glue": {"type": "glue", "glue.endpoint": f"http://{address}", "glue.region": launch.REGION},
            "hive": {"type": "hive", "uri": f"thrift://{address}"},
            "nessie": {"type": "nessie", "uri": f"http://{address}/api/v2", "ref": "main"},
            "hadoop": {"type": "hadoop"},
        }[family(kind)]
    )


def store_settings(store, port):
    url = f"http://{HOST}:{port}"
    return {
        "local": {},
        "s3": {
            "s3.endpoint": url,
            "s3.access-key-id": launch.ACCESS_KEY,
            "s3.secret-access-key": launch.SECRET_KEY,
            "s3.region": launch.REGION,
            "s3.path-style-access": "true",
        },
        "hdfs": {"hdfs.webhdfs-url": url, "hdfs.user": "test"},
        "gcs": {"gcs.service.host": url, "gcs.oauth2.token": "gcs-secret-token"},
        "azure": {
            "adls.connection-string": f"DefaultEndpointsProtocol=http;AccountName={launch.AZURE_ACCOUNT};"
            f"AccountKey={launch.AZURE_KEY};BlobEndpoint={url}/{launch.AZURE_ACCOUNT};"
        },
    }[store]


def mend_pyiceberg_for_hive4():
    """PyIceberg calls get_table, which Hive 4 has dropped. Its successor works on Hive 2 as well."""
    from hive_metastore.ThriftHiveMetastore import Client
    from hive_metastore.ttypes import GetTableRequest

    Client.get_table = lambda client, dbname, tbl_name: (
        client.get_table_req(GetTableRequest(dbName=dbname, tblName=tbl_name)).table
    )


class Files:
    """A store, as clients other than bergy's see it."""

    def __init__(self, store, folder):
        address = f"{HOST}:{PORTS.get(store)}"
        # What a location starts with that the client's paths do not, and the path under which tests keep their files.
        self.prefix, self.root, connect = {
            "local": ("file://", str(folder), fs.LocalFileSystem),
            "s3": ("s3://", BUCKET, lambda: fs.S3FileSystem(endpoint_override=address, scheme="http")),
            "gcs": (
                "gs://",
                BUCKET,
                lambda: fs.GcsFileSystem(anonymous=True, endpoint_override=address, scheme="http"),
            ),
            "azure": ("abfs://", BUCKET, launch.azure_file_system),
            "hdfs": (
                f"hdfs://{HOST}:{launch.HDFS_RPC_PORT}",
                f"/{BUCKET}",
                lambda: fs.PyFileSystem(fs.FSSpecHandler(WebHDFS(HOST, PORTS["hdfs"], user="test"))),
            ),
        }[store]
        self.client = connect()

    def path(self, location):
        return location.removeprefix(self.prefix).removeprefix("file:")

    def under(self, location):
        everything = fs.FileSelector(self.path(location), recursive=True, allow_not_found=True)
        return {self.prefix + info.path for info in self.client.get_file_info(everything) if info.is_file}

    def read(self, location):
        with self.client.open_input_stream(self.path(location), compression=None) as stream:
            return stream.read()

    def write(self, location, content):
        with self.client.open_output_stream(self.path(location)) as stream:
            stream.write(content)


class Lake(Bergy):
    """The command on the catalog `lake`, where scripts start in the namespace `db`, which no other test uses."""

    def __init__(self, servers, folder, kind, store=None):
        super().__init__(folder)
        self.kind, self.store, self.db = kind, store or KINDS[kind].store, f"db_{uuid.uuid4().hex[:10]}"
        self.server = KINDS[kind].server
        servers.start(*(name for name in (self.server, self.store) if name in PORTS))
        self.files = Files(self.store, folder)
        self.warehouse = f"{self.files.prefix}{self.files.root}/for_{self.db}"
        self.ports, self.proxies = dict(PORTS), ExitStack()
        self.overrides = {}
        self.neighbours = {}  # other lakes that the command is told of, by catalog name
        self.preamble = ""
        self.env["BERGY_GRACE_PERIOD"] = "0s"  # many tests are about how each store deletes

    def settings(self):
        settings = catalog_settings(self.kind, self.ports.get(self.server), self.folder)
        if self.kind != "rest":  # its server decides
            settings["warehouse"] = self.warehouse
        return settings | store_settings(self.store, self.ports.get(self.store)) | self.overrides

    def command(self, *args):
        catalogs = {name: lake.settings() for name, lake in (self.neighbours | {"lake": self}).items()}
        config = self.folder / f"{uuid.uuid4().hex}.yaml"  # another process may be reading the last one
        config.write_text(json.dumps({"catalog": catalogs}))
        args = list(map(str, args))
        if "-c" in args:
            args[-1] = self.preamble + args[-1]
        return [str(BINARY), "--config", str(config), "--catalog", "lake", *args]

    def run(self, *args, **options):
        done = super().run(*args, **options)
        assert [secret for secret in SECRETS if secret in done.stdout + done.stderr] == []
        return done

    def __enter__(self):
        self.sql(f"CREATE NAMESPACE {self.db}")
        self.preamble = f"USE {self.db}; "
        return self

    def __exit__(self, *_):
        """Leaves no table, since a purge in a later test looks at every table of the catalog."""
        self.proxies.close()
        self.ports, self.overrides, self.preamble = dict(PORTS), {}, ""
        if self.server:
            self.sql(f"DROP NAMESPACE IF EXISTS {self.db} CASCADE")

    def interpose(self, server):
        """Sends the requests for that server through a new proxy, and gives it."""
        proxy = self.proxies.enter_context(Proxy(PORTS[server], http=server not in ("postgres", "hive2", "hive4")))
        self.ports[server] = proxy.port
        return proxy

    def behind_proxy(self):
        """Gives another client of this lake, and the new proxy through which that alone reaches the catalog."""
        proxy = self.proxies.enter_context(Proxy(self.ports[self.server], http=self.server != "postgres"))
        client = copy.copy(self)
        client.ports = self.ports | {self.server: proxy.port}
        return client, proxy

    def served(self):
        """Starts `bergy serve` on this lake, and gives a client of that."""
        server = self.proxies.enter_context(Server(self))
        client = copy.copy(self)
        client.kind, client.server, client.ports = "rest", "rest", self.ports | {"rest": server.port}
        return client

    def metadata_location(self, table="t"):
        return self.value(f"SELECT file FROM {table}.metadata_log_entries ORDER BY timestamp DESC LIMIT 1")

    def location(self, table="t"):
        return self.metadata_location(table).rpartition("/metadata/")[0]

    def pyiceberg(self):
        from pyiceberg.catalog import load_catalog

        if self.server == "hive4":
            mend_pyiceberg_for_hive4()
        settings = self.settings() | {"hive.hive2-compatible": str(self.server == "hive2").lower()}
        if self.kind == "postgres":
            settings["uri"] = settings["uri"].replace(":", "+psycopg2:", 1)
        if self.store == "gcs":
            settings["gcs.oauth2.token-expires-at"] = "4102444800000"
        if self.store == "azure":  # Arrow's client, which takes no connection string
            settings["py-io-impl"] = "pyiceberg.io.pyarrow.PyArrowFileIO"
            settings |= {"adls.account-name": launch.AZURE_ACCOUNT, "adls.account-key": launch.AZURE_KEY}
            for api in ("blob", "dfs"):
                settings[f"adls.{api}-storage-authority"] = f"{HOST}:{PORTS['azure']}"
                settings[f"adls.{api}-storage-scheme"] = "http"
        return load_catalog("lake", **settings)

    def spark(self):
        settings = self.settings()
        if self.store == "s3":
            settings["io-impl"] = "org.apache.iceberg.aws.s3.S3FileIO"
        session = spark_root().newSession()
        session.conf.set("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
        for key, value in (settings | {"cache-enabled": "false"}).items():
            session.conf.set(f"spark.sql.catalog.lake.{key}", value)
        session.sql(f"USE lake.{self.db}")
        return session
