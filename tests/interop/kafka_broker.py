"""A real Kafka broker on loopback, its topics, and Kafka Connect."""

import itertools
import json
import os
import subprocess
import time
from contextlib import contextmanager

from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from real_servers.launch import HOST, QUICK_JVM, START_SECONDS, listens

PORT, CONTROLLER_PORT, SECURE_PORT = 9092, 9093, 9094
CLUSTER_ID = "YmVyZ3ktdGVzdC1rYWZrYQ"
USER, PASSWORD = "etl", "kafka-secret"
SETTINGS = f"""
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@{HOST}:{CONTROLLER_PORT}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://{HOST}:{PORT},CONTROLLER://{HOST}:{CONTROLLER_PORT},SASL_SSL://{HOST}:{SECURE_PORT}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
log.dirs=data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
log.cleaner.backoff.ms=200
log.cleaner.dedupe.buffer.size=4000000
ssl.keystore.type=PEM
ssl.keystore.location=keystore.pem
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;
"""
QUIET_CLIENT = {"bootstrap.servers": f"{HOST}:{PORT}", "log_level": 0, "reconnect.backoff.max.ms": 200}


def wait_for(condition, seconds=120):
    """Gives the first result that is true."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition} was not met in {seconds} s"
        time.sleep(0.1)
    return result


def encoded(part):
    return part if part is None or isinstance(part, bytes | str) else json.dumps(part)


class Broker:
    """Runs within `with`. SECURE_PORT wants TLS and SASL."""

    def __init__(self, folder, jvm=QUICK_JVM):
        self.folder = folder
        self.certificate = folder / "certificate.pem"
        self.java = [
            "java",
            *jvm,
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-cp",
            f"{os.environ['KAFKA_JARS']}/*",
        ]
        self.numbers = itertools.count()

    def __enter__(self):
        (self.folder / "server.properties").write_text(SETTINGS)
        self.prepare(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=kafka"),
            *("-addext", f"subjectAltName=IP:{HOST}", "-keyout", "key.pem", "-out", self.certificate),
        )
        (self.folder / "keystore.pem").write_text((self.folder / "key.pem").read_text() + self.certificate.read_text())
        self.prepare(
            *(*self.java, "kafka.tools.StorageTool", "format", "--config", "server.properties"),
            *("--cluster-id", CLUSTER_ID),
            *("--add-scram", f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"),
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def prepare(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as output:
            command = ["setpriv", "--pdeathsig", "KILL", *self.java, "kafka.Kafka", "server.properties"]
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=output, stderr=output)
        wait_for(lambda: listens(PORT) or self.process.poll() is not None, START_SECONDS)
        assert self.process.poll() is None, log.read_text()[-3000:]
        self.admin = AdminClient(QUIET_CLIENT)
        wait_for(lambda: self.admin.list_topics(timeout=START_SECONDS).brokers)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def topic(self, partitions=1, name=None, settings=None):
        topic = Topic(self, name or f"topic{next(self.numbers)}")
        self.admin.create_topics([NewTopic(topic.name, partitions, config=settings or {})])[topic.name].result()
        topic.wait_until_it_has(partitions)
        return topic


class Topic:
    def __init__(self, broker, name):
        self.broker, self.name = broker, name
        self.address = f"kafka://{HOST}:{PORT}/{name}"

    def producer(self, **settings):
        return Producer(QUIET_CLIENT | {name.replace("_", "."): value for name, value in settings.items()})

    def send(self, *values, key=None, partition=0):
        self.send_pairs([(key, value) for value in values], partition)

    def send_pairs(self, pairs, partition=-1, producer=None, **settings):
        """What is neither text, bytes nor None goes as JSON. Without a partition, the key chooses one."""
        producer = self.producer(**settings) if producer is None else producer
        for key, value in pairs:
            producer.produce(self.name, encoded(value), encoded(key), partition)
        assert producer.flush(120) == 0

    def wait_until_it_has(self, partitions):
        def has_them():
            found = self.broker.admin.list_topics(timeout=60).topics.get(self.name)
            return len(found.partitions if found else []) == partitions

        wait_for(has_them)

    def grow_to(self, partitions):
        self.broker.admin.create_partitions([NewPartitions(self.name, partitions)])[self.name].result()
        self.wait_until_it_has(partitions)

    def drop_before(self, offset, partition=0):
        [outcome] = self.broker.admin.delete_records([TopicPartition(self.name, partition, offset)]).values()
        outcome.result()

    def delete(self):
        self.broker.admin.delete_topics([self.name])[self.name].result()
        self.wait_until_it_has(0)

    def segments(self, partition=0):
        return sorted((self.broker.folder / f"data/{self.name}-{partition}").glob("*.log"))

    def ingest(self, bergy, *args, status=0):
        """Catches up into db.t."""
        return bergy.run("ingest", self.address, "--into", "db.t", "--once", *args, status=status)


@contextmanager
def running_connect(folder, class_path, connector, worker=(), jvm=QUICK_JVM):
    """Kafka Connect with one connector. It logs to connect.log."""
    settings = {
        "bootstrap.servers": f"{HOST}:{PORT}",
        "listeners": f"http://{HOST}:8083",
        "key.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "offset.storage.file.filename": "offsets",
        "plugin.discovery": "service_load",
    }
    for name, properties in (("worker", settings | dict(worker)), ("connector", connector)):
        (folder / name).write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
    command = ["setpriv", "--pdeathsig", "KILL", "java", *jvm, "-cp", class_path]
    command += ["org.apache.kafka.connect.cli.ConnectStandalone", "worker", "connector"]
    with (
        (folder / "connect.log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()
