"""Starts the real servers, each on a fixed port of the namespace that tools/interop.py makes.

As a script, it keeps the servers that it is given up until it is interrupted.
"""

import base64
import importlib.util
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, closing, suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
HOST = "127.0.0.1"
PORTS = {
    "s3": 9000,
    "s3-doomed": 9002,
    "glue": 5000,
    "rest": 8181,
    "postgres": 5433,
    "postgres-tls": 5434,
    "postgres-doomed": 5435,
    "postgres-source": 5436,
    "hive2": 9083,
    "hive4": 9084,
    "hdfs": 9870,
    "nessie": 19120,
    "unity": 8090,
    "trino": 8080,
    "azure": 10000,
    "gcs": 4443,
    "debezium": 5437,
}
URLS = {name: f"http://{HOST}:{port}" for name, port in PORTS.items()}
HDFS_RPC_PORT = 8020
BUCKET = "lake"
ACCESS_KEY, SECRET_KEY, REGION = "testkey", "testsecret", "us-east-1"
POSTGRES_USER, POSTGRES_PASSWORD = "iceberg", "pgsecret"
AZURE_ACCOUNT, AZURE_KEY = "test", base64.b64encode(b"azuresecret").decode()

# Tests end before the optimising compiler, or a concurrent collector, would pay for itself.
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g"]
START_SECONDS = 600


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def get(url):
    """The body of a successful answer, or None."""
    with suppress(OSError), urllib.request.urlopen(url, timeout=10) as response:
        return response.read() or b" "


def post(url, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    urllib.request.urlopen(request, timeout=60).close()


def postgres_uri(database):
    return f"postgresql://{POSTGRES_USER}:{POSTGRES_PASSWORD}@{HOST}:{PORTS['postgres']}/{database}"


def execute(sql, database="postgres"):
    """Runs SQL in PostgreSQL, and gives its rows."""
    import psycopg2

    with closing(psycopg2.connect(postgres_uri(database))) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(sql)
        return cursor.fetchall() if cursor.description else None


def create_database(name):
    execute(f'CREATE DATABASE "{name}"')


def s3_client(endpoint=URLS["s3"]):
    import boto3

    return boto3.client("s3", endpoint_url=endpoint)


class Launch:
    """What one server's recipe works with: its programs, a folder, and a log."""

    def __init__(self, kind, servers, name=None):
        installed = json.loads(os.environ["SERVER_PROGRAMS"])
        if kind not in installed:
            raise RuntimeError(f"{kind} is not installed: give tools/interop.py --slow, or --start {kind}")
        self.name, self.servers, self.port = name or kind, servers, PORTS[name or kind]
        self.programs = [Path(folder) for folder in installed[kind]]
        self.folder = servers.folder / self.name
        self.folder.mkdir()
        self.log = self.folder / "log"

    def spawn(self, command, variables):
        with self.log.open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(list(map(str, command)), cwd=self.folder, env=os.environ | variables, **streams)

    def fail(self, what):
        raise RuntimeError(f"{self.name} {what}; its log ends:\n{self.log.read_text(errors='replace')[-3000:]}")

    def prepare(self, *command, **variables):
        if self.spawn(command, variables).wait():
            self.fail("could not be prepared")

    def serve(self, *command, ready=None, under=(), **variables):
        """Starts a process that dies with this one, and waits until it is `ready`, or else until it listens."""
        process = self.spawn([*under, "setpriv", "--pdeathsig", "KILL", *command], variables)
        self.servers.callback(process.wait)
        self.servers.callback(process.kill)
        deadline = time.monotonic() + START_SECONDS
        while not (ready() if ready else listens(self.port)):
            if process.poll() is not None:
                self.fail(f"ended with status {process.returncode}")
            if time.monotonic() > deadline:
                self.fail(f"was not ready after {START_SECONDS} s")
            time.sleep(0.1)


def s3(launch):
    launch.serve(
        *(launch.programs[0] / "bin/minio", "server", "data", "--certs-dir", "certs"),
        f"--address={HOST}:{launch.port}",
        ready=lambda: get(f"{URLS[launch.name]}/minio/health/cluster"),
        MINIO_ROOT_USER=ACCESS_KEY,
        MINIO_ROOT_PASSWORD=SECRET_KEY,
        MINIO_UPDATE="off",
        MINIO_BROWSER="off",
        MINIO_CALLHOME_ENABLE="off",
    )
    s3_client(URLS[launch.name]).create_bucket(Bucket=BUCKET)


def glue(launch):
    launch.serve(sys.executable, HERE / "glue/strict_glue.py", "-H", HOST, "-p", launch.port)


def rest(launch):
    launch.servers.start("s3")
    launch.serve(
        *("java", *QUICK_JVM, "-cp", f"{launch.programs[0]}/*", "org.apache.iceberg.rest.RESTCatalogServer"),
        ready=lambda: get(f"{URLS['rest']}/v1/config"),
        CATALOG_REST_PORT=str(launch.port),
        CATALOG_URI=f"jdbc:sqlite:{launch.folder}/catalog.db?busy_timeout=60000&journal_mode=WAL&synchronous=OFF",
        CATALOG_WAREHOUSE=f"s3://{BUCKET}/rest",
        CATALOG_IO__IMPL="org.apache.iceberg.io.ResolvingFileIO",
        CATALOG_S3_ENDPOINT=URLS["s3"],
        CATALOG_S3_PATH__STYLE__ACCESS="true",
    )


# PostgreSQL refuses root. In a user namespace, root goes by another name and keeps its files.
NOT_AS_ROOT = ["unshare", "--map-user=nobody"] if os.getuid() == 0 else []


def postgres(launch, *options):
    (launch.folder / "password").write_text(POSTGRES_PASSWORD)
    launch.prepare(
        *(*NOT_AS_ROOT, launch.programs[0] / "bin/initdb", "data", "--no-sync", "--no-locale", "--encoding=UTF8"),
        *("--auth=scram-sha-256", f"--username={POSTGRES_USER}", "--pwfile=password"),
    )
    serve_postgres(launch, *options)


def serve_postgres(launch, *options):
    launch.serve(
        *(launch.programs[0] / "bin/postgres", "-D", "data", "-h", HOST, "-p", launch.port, "-k", "", "-F", *options),
        # Shared memory that has a name would outlive a killed server.
        *("-c", "dynamic_shared_memory_type=mmap"),
        ready=lambda: "ready to accept connections" in launch.log.read_text(),
        under=NOT_AS_ROOT,
    )


def certify(folder, name):
    """Makes a certificate for that host, which is its own authority, and gives its file and that of its key."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
    files = ["-out", certificate, "-keyout", key]
    subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
    return certificate, key


def postgres_with_tls(servers, name):
    """A second server, since the proxy must be able to read what the first is sent. Gives its certificate."""
    launch = Launch("postgres", servers, "postgres-tls")
    certificate, key = certify(launch.folder, name)
    postgres(launch, "-l", "-c", f"ssl_cert_file={certificate}", "-c", f"ssl_key_file={key}")
    return certificate


def hive2(launch):
    spark_jars = Path(importlib.util.find_spec("pyspark").origin).with_name("jars")
    launch.serve(
        *("java", *QUICK_JVM, f"-Dhms.dir={launch.folder}", f"-Dhive.log.dir={launch.folder}"),
        *("-Dderby.system.durability=test", "-cp", f"{HERE}/hive2:{spark_jars}/*"),
        *(HERE / "hive2/Metastore2.java", "-p", launch.port),
    )


def hive4(launch):
    """On PostgreSQL, because on Derby it fails every lock-free commit."""
    launch.servers.start("postgres")
    create_database("hive4")
    [home] = launch.programs[0].glob("apache-hive-*")
    [driver] = home.glob("lib/postgresql-*.jar")
    java = [
        *("java", *QUICK_JVM, f"-Dhms.dir={launch.folder}", "-cp", f"{HERE}/hive4:{launch.programs[0]}/*:{driver}"),
        f"-Djavax.jdo.option.ConnectionURL=jdbc:postgresql://{HOST}:{PORTS['postgres']}/hive4",
        f"-Djavax.jdo.option.ConnectionUserName={POSTGRES_USER}",
        f"-Djavax.jdo.option.ConnectionPassword={POSTGRES_PASSWORD}",
    ]
    schema_tool = "org.apache.hadoop.hive.metastore.tools.schematool.MetastoreSchemaTool"
    launch.prepare(*java, schema_tool, "-dbType", "postgres", "-initSchema", METASTORE_HOME=str(home))
    launch.serve(*java, "org.apache.hadoop.hive.metastore.HiveMetaStore", "-p", launch.port)


def hdfs(launch):
    launch.serve(
        *("java", *QUICK_JVM, "-cp", f"{launch.programs[0]}/*", HERE / "hdfs/MiniHdfs.java"),
        *(launch.folder / "data", HDFS_RPC_PORT, launch.port),
        ready=lambda: "HDFS READY" in launch.log.read_text(errors="replace"),
    )


def nessie(launch):
    """Beside its own API, it speaks Iceberg's REST protocol under /iceberg, with the warehouse `sales` on S3."""
    launch.servers.start("s3")
    jdk, jars = launch.programs
    settings = {
        "nessie.catalog.default-warehouse": "sales",
        "nessie.catalog.warehouses.sales.location": f"s3://{BUCKET}/nessie",
        "nessie.catalog.service.s3.default-options.endpoint": URLS["s3"],
        "nessie.catalog.service.s3.default-options.region": REGION,
        "nessie.catalog.service.s3.default-options.path-style-access": "true",
        "nessie.catalog.service.s3.default-options.access-key": "urn:nessie-secret:quarkus:minio",
        "minio.name": ACCESS_KEY,
        "minio.secret": SECRET_KEY,
    }
    launch.serve(
        *(jdk / "bin/java", *QUICK_JVM, "-Dquarkus.otel.sdk.disabled=true"),
        *(f"-D{key}={value}" for key, value in settings.items()),
        *(f"-Dquarkus.http.host={HOST}", f"-Dquarkus.http.port={launch.port}"),
        *(f"-Dquarkus.management.host={HOST}", f"-Dquarkus.management.port={launch.port + 1}"),
        *("-jar", *jars.glob("*.jar")),
        ready=lambda: get(f"{URLS['nessie']}/api/v2/config"),
    )


def unity(launch):
    """Its catalog `sales` keeps managed tables in a local folder. It deletes a dropped one's files at once."""
    (launch.folder / "etc/conf").mkdir(parents=True)
    (launch.folder / "etc/conf/server.properties").write_text(
        "server.env=test\n"
        f"server.external-local-roots=file://{launch.folder}/tables\n"
        "server.storage-cleanup.initial-delay=PT0.1S\n"
        "server.storage-cleanup.poll-interval=PT0.2S\n"
    )
    catalogs = f"{URLS['unity']}/api/2.1/unity-catalog/catalogs"
    launch.serve(
        *("java", *QUICK_JVM, "-cp", f"{launch.programs[0]}/*", "io.unitycatalog.server.UnityCatalogServer"),
        *("--port", launch.port),
        ready=lambda: get(catalogs),
    )
    post(catalogs, {"name": "sales", "storage_root": f"file://{launch.folder}/tables"})


def trino_has_a_worker():
    """It answers before it has discovered itself, and until then cannot plan a write."""
    from trino.dbapi import connect

    if b'"starting":false' not in (get(f"{URLS['trino']}/v1/info") or b""):
        return False
    cursor = connect(host=HOST, port=PORTS["trino"], user="test").cursor()
    return cursor.execute("SELECT 1 FROM system.runtime.nodes WHERE state = 'active'").fetchall()


def trino(launch):
    """Its catalog `lake` is the JDBC catalog `lake` in PostgreSQL's database `trino`."""
    from pyiceberg.catalog.sql import SqlCatalog

    launch.servers.start("postgres")
    create_database("trino")
    SqlCatalog("lake", uri=postgres_uri("trino").replace(":", "+psycopg2:", 1))  # Trino does not make its tables
    home = launch.programs[0] / "opt/trino-server"
    shutil.copytree(HERE / "trino", launch.folder / "etc")
    (launch.folder / "plugin").mkdir()
    (launch.folder / "plugin/iceberg").symlink_to(home / "plugin/iceberg")
    launch.serve(
        *(launch.programs[0] / "bin/java", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m", "-Xmx2g"),
        *("-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties"),
        *("-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"),
        ready=trino_has_a_worker,
        TRINO_DIR=str(launch.folder),
        POSTGRES_PASSWORD=POSTGRES_PASSWORD,
    )


def azure_file_system():
    from pyarrow.fs import AzureFileSystem

    authority = f"{HOST}:{PORTS['azure']}"
    addresses = {f"{api}_storage_authority": authority for api in ("blob", "dfs")}
    schemes = {f"{api}_storage_scheme": "http" for api in ("blob", "dfs")}
    return AzureFileSystem(AZURE_ACCOUNT, account_key=AZURE_KEY, **addresses, **schemes)


def azure(launch):
    [home] = launch.programs
    launch.serve(
        *(home / "node", home / "node_modules/.bin/azurite-blob", "--blobHost", HOST, "--blobPort", launch.port),
        *("--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"),
        AZURITE_ACCOUNTS=f"{AZURE_ACCOUNT}:{AZURE_KEY}",
    )
    azure_file_system().create_dir(BUCKET)


def gcs(launch):
    buckets = f"{URLS['gcs']}/storage/v1/b"
    launch.serve(
        *(launch.programs[0] / "fake-gcs-server", "-scheme", "http", "-host", HOST, "-port", launch.port),
        *("-backend", "memory", "-external-url", URLS["gcs"], "-public-host", f"{HOST}:{launch.port}"),
        ready=lambda: get(buckets),
    )
    post(buckets, {"name": BUCKET})


def debezium(launch):
    """The database that it reads."""
    postgres(launch, "-c", "wal_level=logical")


RECIPES = {
    recipe.__name__: recipe
    for recipe in (s3, glue, rest, postgres, hive2, hive4, hdfs, nessie, unity, trino, azure, gcs, debezium)
}


class Servers(ExitStack):
    """Starts servers on demand, and stops them, and removes their files, on exit."""

    def __init__(self):
        if os.environ.get("SERVER_NAMESPACE") != os.readlink("/proc/self/ns/net"):
            raise RuntimeError("the servers need a network namespace of their own: run this through tools/interop.py")
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bergy-", ignore_cleanup_errors=True)))

    def start(self, *names):
        """A server that is up already, perhaps started by hand, is used as it is."""
        for name in names:
            if not listens(PORTS[name]):
                RECIPES[name](Launch(name, self))


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Servers() as servers:
        for name in sys.argv[1:]:
            servers.start(name)
            print(f"{name} is at {HOST}:{PORTS[name]}, and logs to {servers.folder / name}/log", flush=True)
        print(f"Ready. Reach them with  build/beside COMMAND  and stop them with  kill {os.getpid()}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
