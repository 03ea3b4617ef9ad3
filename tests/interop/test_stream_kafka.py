"""Each committed record of a topic reaches the table once, whatever happens to bergy or to Kafka."""

import itertools
import json
import os
import random
import re
import time
from contextlib import contextmanager

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from interop.kafka_broker import CLUSTER_ID, HOST, PASSWORD, PORT, SECURE_PORT, USER, wait_for
from interop.peers import READERS, assert_read_by
from support.tables import create, ids, metadata, metadata_file, snapshots, start

KILLS = int(os.environ.get("BERGY_KILLS", "12"))


def rows(*numbers):
    return [{"id": n, "v": 0} for n in numbers]


@contextmanager
def following(bergy, topic, *args):
    with start(bergy, "ingest", topic.address, "--into", "db.t", "--commit-every", "50ms", *args) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process):
    process.terminate()
    errors = process.communicate(timeout=120)[1]
    assert process.returncode == 0, errors
    return errors


def test_it_goes_on_where_the_table_says(bergy, kafka):
    topic = kafka.topic(3)
    assert topic.ingest(bergy).returncode == 0
    assert bergy.sql("SHOW TABLES IN db") == []
    for partition, codec in enumerate(["gzip", "zstd", "lz4"]):
        topic.send_pairs([(None, row) for row in rows(partition)], partition, compression_type=codec)
    topic.ingest(bergy)
    [first] = snapshots(bergy)
    topic.ingest(bergy)
    assert snapshots(bergy) == [first]

    topic.send(*rows(3, 4), partition=1)
    dry = topic.ingest(bergy, "--dry-run")
    assert "2 records ahead" in dry.stdout + dry.stderr
    topic.ingest(bergy)
    assert ids(bergy) == [0, 1, 2, 3, 4]

    bergy.sql(f"CALL system.rollback_to_snapshot('db.t', {first})")
    assert ids(bergy) == [0, 1, 2]
    topic.ingest(bergy)
    assert ids(bergy) == [0, 1, 2, 3, 4]


def test_a_running_stream_follows_new_partitions_and_a_rollback(bergy, kafka):
    topic = kafka.topic()
    bergy.sql(create())
    topic.send(*rows(1))
    with following(bergy, topic) as process:
        wait_for(lambda: ids(bergy) == [1])
        early = snapshots(bergy)[-1]
        topic.grow_to(3)
        topic.send(*rows(2, 3), partition=2)
        wait_for(lambda: ids(bergy) == [1, 2, 3])
        bergy.sql(f"CALL system.rollback_to_snapshot('db.t', {early})")
        topic.send(*rows(4))
        wait_for(lambda: ids(bergy) == [1, 2, 3, 4])
        finish(process)


@pytest.mark.parametrize("keyed", [False, True])
def test_two_processes_that_are_killed_neither_lose_nor_double_a_row(bergy, kafka, keyed):
    chance, topic, expected = random.Random(23), kafka.topic(3), {}
    key = ["--key", "id"] if keyed else []
    producer = topic.producer(enable_idempotence=True)

    def send_some(number):
        pairs = []
        for n in chance.sample(range(500), 100) if keyed else range(100 * number, 100 * number + 100):
            expected[n] = None if keyed and chance.random() < 0.2 else {"id": n, "v": number}
            pairs.append((n, expected[n]))
        topic.send_pairs(pairs, producer=producer)

    def count_commits():
        return len(metadata(bergy).get("snapshots", []))

    send_some(0)
    topic.ingest(bergy, *key)
    for number in range(1, KILLS, 2):
        with following(bergy, topic, *key) as one, following(bergy, topic, *key) as other:
            before = count_commits()
            send_some(number)
            wait_for(lambda before=before: count_commits() != before)
            send_some(number + 1)
            for process in (one, other):
                time.sleep(chance.uniform(0, 0.2))
                assert process.poll() is None, process.stderr.read()
                process.kill()
    topic.ingest(bergy, *key)
    left = [row for _, row in sorted(expected.items()) if row]
    assert bergy.sql("SELECT * FROM db.t ORDER BY id") == left
    if keyed:
        assert bergy.value("SELECT count(*) FROM db.t.all_files WHERE content = 2") == 0
        assert_read_by(READERS["parquet"], bergy.warehouse, "db.t", left)


def test_only_committed_records_count(bergy, kafka):
    topic = kafka.topic()
    producer = topic.producer(transactional_id=topic.name)
    producer.init_transactions()

    def begin(*numbers):
        producer.begin_transaction()
        topic.send_pairs([(None, row) for row in rows(*numbers)], 0, producer)

    def assert_caught_up(expected, end):
        def has_reached_it():  # a marker is written after its transaction has returned
            topic.ingest(bergy, "--metrics-file", "metrics")
            summary = metadata(bergy)["snapshots"][-1]["summary"]
            return f"[[{end}," in summary["bergy.positions"]

        wait_for(has_reached_it)
        assert ids(bergy) == expected
        [lag] = [
            line for line in (bergy.folder / "metrics").read_text().splitlines() if "_lag" in line and line[0] != "#"
        ]
        assert lag.endswith(" 0")

    begin(1, 2)
    producer.commit_transaction()
    begin(3)
    producer.abort_transaction()
    begin(4)
    topic.send(*rows(5))
    assert_caught_up([1, 2], 5)
    producer.commit_transaction()
    assert_caught_up([1, 2, 4, 5], 8)
    begin(6)
    producer.abort_transaction()
    assert_caught_up([1, 2, 4, 5], 10)
    topic.drop_before(10)
    topic.send(*rows(7))
    assert_caught_up([1, 2, 4, 5, 7], 11)


def test_a_compacted_topic_has_no_gaps(bergy, kafka):
    topic = kafka.topic(settings={"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0})
    topic.send_pairs([(1, {"id": 1, "v": 0})])
    topic.ingest(bergy, "--key", "id")
    topic.send_pairs([(1, {"id": 1, "v": 111111}), (1, {"id": 1, "v": 2})])

    def is_compacted():
        topic.send_pairs([(2, {"id": 2, "v": 2})])
        try:
            return not any(b"111111" in segment.read_bytes() for segment in topic.segments())
        except FileNotFoundError:
            return False

    wait_for(is_compacted)
    topic.ingest(bergy, "--key", "id")
    assert bergy.sql("SELECT * FROM db.t ORDER BY id") == [{"id": 1, "v": 2}, {"id": 2, "v": 2}]


def test_a_tombstone_that_compaction_took_stops_the_stream(bergy, kafka):
    eager = {"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0, "delete.retention.ms": 500}
    topic = kafka.topic(settings=eager)
    topic.send_pairs([(111111, {"id": 111111, "v": 0})])
    topic.ingest(bergy, "--key", "id")
    topic.send_pairs([(111111, None)])
    fresh = itertools.count(200)

    def is_dropped():
        topic.send_pairs([(next(fresh), {"id": 2, "v": 2})])
        try:
            return not any(b"111111" in segment.read_bytes() for segment in topic.segments())
        except FileNotFoundError:
            return False

    wait_for(is_dropped)
    errors = topic.ingest(bergy, "--key", "id", status=1).stderr
    assert ("may have dropped deletes" in errors, "--afresh" in errors, ids(bergy)) == (True, True, [111111])
    default = ConfigEntry("delete.retention.ms", None, incremental_operation=AlterConfigOpType.DELETE)
    lasting = ConfigResource("topic", topic.name, incremental_configs=[default])
    kafka.admin.incremental_alter_configs([lasting])[lasting].result()
    wait_for(lambda: topic.ingest(bergy, "--key", "id", "--afresh", status=None).returncode == 0)
    assert ids(bergy) == [2]


@pytest.mark.parametrize("policy", ["compact", "delete"])
def test_a_long_pause_is_no_fault_if_no_tombstone_can_be_gone(bergy, kafka, policy):
    def pause():
        stored = metadata_file(bergy)
        stored.write_text(re.sub(r'(complete-at\\":) ?\d+', r"\g<1>1", stored.read_text()))

    topic = kafka.topic(settings={"cleanup.policy": policy})
    producer = topic.producer(transactional_id=topic.name)
    producer.init_transactions()
    for number in (1, 2):
        topic.send_pairs([(number, *rows(number))])
        topic.ingest(bergy, "--key", "id")
        pause()
    topic.ingest(bergy, "--key", "id")  # finds nothing, and notes the time where that matters
    assert len(snapshots(bergy)) == (3 if policy == "compact" else 2)
    for number in (3, 4):  # their markers are offsets without a record
        producer.begin_transaction()
        topic.send_pairs([(number, *rows(number))], producer=producer)
        producer.commit_transaction()
    wait_for(lambda: topic.ingest(bergy, "--key", "id") and ids(bergy) == [1, 2, 3, 4])


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_key_that_moves_to_another_partition_keeps_its_last_record(bergy, kafka, has_begun):
    topic, keys = kafka.topic(2), range(3000)
    for version, partitions in enumerate([2, 3, 7]):
        if version > 0:
            topic.grow_to(partitions)
        topic.send_pairs([(n, {"id": n, "v": version, "text": "x" * 500}) for n in keys])
        if has_begun and version == 0:
            topic.ingest(bergy, "--key", "id")
    topic.send_pairs([(n, None) for n in keys[::2]])
    topic.ingest(bergy, "--key", "id", "--commit-every", "1ms")
    assert bergy.sql("SELECT v, count(*) AS n, sum(id % 2) AS odd FROM db.t GROUP BY v") == [
        {"v": 2, "n": 1500, "odd": 1500}
    ]


def test_a_running_stream_with_a_key_follows_transactions_in_new_partitions(bergy, kafka):
    topic = kafka.topic(2)
    bergy.sql(create())
    with following(bergy, topic, "--key", "id") as process:
        topic.send(*rows(0))
        wait_for(lambda: ids(bergy) == [0])
        topic.grow_to(4)
        producer = topic.producer(transactional_id=topic.name)
        producer.init_transactions()
        for start_at in range(0, 60, 10):
            producer.begin_transaction()
            topic.send_pairs([(row["id"], row) for row in rows(*range(start_at, start_at + 10))], producer=producer)
            producer.abort_transaction() if start_at % 20 else producer.commit_transaction()
        wait_for(lambda: ids(bergy) == [n for n in range(60) if n % 20 < 10])
        finish(process)
    topic.ingest(bergy, "--key", "id")
    assert ids(bergy) == [n for n in range(60) if n % 20 < 10]


def test_records_that_retention_took_stop_the_stream(bergy, kafka):
    topic = kafka.topic()
    topic.send(*rows(0, 1))
    topic.drop_before(1)
    assert "Kafka has dropped 1 offset" in topic.ingest(bergy).stderr
    topic.send(*rows(2, 3, 4))
    topic.drop_before(4)
    errors = topic.ingest(bergy, status=1).stderr
    assert f"offsets 2 to 3 of {topic.name}/0" in errors
    assert "--afresh" in errors
    assert ids(bergy) == [1]
    topic.ingest(bergy, "--afresh")
    assert ids(bergy) == [4]

    topic.grow_to(2)
    topic.send(*rows(5, 6), partition=1)
    topic.drop_before(1, partition=1)
    assert f"offsets 0 to 0 of {topic.name}/1" in topic.ingest(bergy, status=1).stderr


def test_only_a_stream_without_a_key_may_be_told_to_pass_a_gap(bergy, kafka):
    topic = kafka.topic()
    topic.send(*rows(0))
    topic.ingest(bergy)
    topic.send(*rows(1, 2, 3))
    topic.drop_before(3)
    assert "--skip-missing" in topic.ingest(bergy, status=1).stderr
    assert "--skip-missing" not in topic.ingest(bergy, "--skip-missing", "--key", "id", status=1).stderr
    assert "offsets 1 to 2" in topic.ingest(bergy, "--skip-missing").stderr
    topic.send(*rows(4))
    topic.ingest(bergy)
    assert ids(bergy) == [0, 3, 4]


@pytest.mark.parametrize("apart", [False, True])
def test_a_tombstone_deletes_nothing_where_keys_are_not_those_of_rows(bergy, kafka, apart):
    topic = kafka.topic()
    topic.send_pairs([("8", {"id": 7, "customer": 8}), ("7", {"id": 1, "customer": 7})], 0)
    if apart:
        topic.ingest(bergy, "--key", "id")
    topic.send_pairs([("7", None)], 0)
    assert "are not their id" in topic.ingest(bergy, "--key", "id", status=1).stderr
    assert ids(bergy) == [1, 7]


def test_a_rollback_to_before_the_first_commit_skips_no_gap(bergy, kafka):
    topic = kafka.topic()
    bergy.sql(create() + "INSERT INTO db.t VALUES (100, 0)")
    [before] = snapshots(bergy)
    topic.send(*rows(0, 1, 2))
    topic.drop_before(1)
    for _ in range(2):
        topic.ingest(bergy)
        assert ids(bergy) == [1, 2, 100]
        bergy.run("rollback-to-snapshot", "db.t", before)
    topic.drop_before(2)
    assert "Kafka has since dropped 1 offset" in topic.ingest(bergy, status=1).stderr
    topic.ingest(bergy, "--afresh")
    assert ids(bergy) == [2]


def test_a_topic_that_was_made_again_stops_the_stream(bergy, kafka):
    topic = kafka.topic()
    bergy.sql(create())
    topic.send(*rows(1))
    with following(bergy, topic) as process:
        wait_for(lambda: ids(bergy) == [1])
        topic.delete()
        kafka.topic(name=topic.name).send(*rows(2, 3))
        assert process.wait(120) == 1
    errors = topic.ingest(bergy, status=1).stderr
    assert "deleted and made again" in errors
    assert "--afresh" in errors
    assert ids(bergy) == [1]


def test_a_position_in_another_cluster_stops_the_stream(bergy, kafka):
    topic = kafka.topic()
    topic.send(*rows(1))
    topic.ingest(bergy)
    stored = metadata_file(bergy)
    stored.write_text(stored.read_text().replace(CLUSTER_ID, "elsewhere"))
    topic.send(*rows(2))
    assert "of the cluster elsewhere" in topic.ingest(bergy, status=1).stderr
    assert ids(bergy) == [1]


def test_a_broker_that_is_away_is_waited_for_and_a_truncated_log_is_noticed(bergy, kafka):
    topic, cut = kafka.topic(), kafka.topic()
    into_cut = ["ingest", cut.address, "--into", "db.cut", "--once"]
    cut.send(*rows(1))
    [segment] = cut.segments()
    size = segment.stat().st_size
    cut.send(*rows(2))
    bergy.run(*into_cut)
    bergy.sql(create())
    topic.send(*rows(1))
    with following(bergy, topic) as process:
        wait_for(lambda: ids(bergy) == [1])
        kafka.stop()
        try:
            assert "cannot reach Kafka" in topic.ingest(bergy, "--wait", "200ms", status=None).stderr
            os.truncate(segment, size)
            for stale in segment.parent.glob("*.snapshot"):
                stale.unlink()
        finally:
            kafka.start()
        topic.send(*rows(2))
        wait_for(lambda: ids(bergy) == [1, 2])
        assert "trying again" in finish(process)

    assert "was truncated" in bergy.run(*into_cut, status=1).stderr
    cut.send(*rows(3, 4))
    errors = bergy.run(*into_cut, status=1).stderr
    assert "truncation" in errors
    assert "--afresh" in errors
    assert ids(bergy, "db.cut") == [1, 2]


def ingest_with(bergy, address, settings, status):
    (bergy.folder / "kafka.properties").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return bergy.run("ingest", address, "--into", "db.t", "--once", "--kafka-config", "kafka.properties", status=status)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_sasl_over_tls(bergy, kafka, mechanism):
    topic = kafka.topic()
    topic.send(*rows(1))
    address = f"kafka://{HOST}:{SECURE_PORT}/{topic.name}"
    untrusting = {"security.protocol": "SASL_SSL", "sasl.mechanism": mechanism}
    untrusting |= {"sasl.username": USER, "sasl.password": PASSWORD}
    good = untrusting | {"ssl.ca.location": kafka.certificate}
    for settings, cause in [(good | {"sasl.password": PASSWORD + "x"}, "uthentication"), (untrusting, "certificate")]:
        errors = ingest_with(bergy, address, settings, 1).stderr
        assert "cannot sign in" in errors
        assert cause in errors
        assert "trying again" not in errors
        assert PASSWORD not in errors
    ingest_with(bergy, address, good, 0)
    assert ids(bergy) == [1]
    assert not [
        path for path in bergy.warehouse.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()
    ]


def test_one_broker_of_several_is_enough(bergy, kafka):
    topic = kafka.topic()
    topic.send(*rows(1))
    bergy.run("ingest", f"kafka://{HOST}:9099,{HOST}:{PORT}/{topic.name}", "--into", "db.t", "--once")
    assert ids(bergy) == [1]


@pytest.mark.parametrize(
    ("path", "settings", "cause"),
    [
        (f"{HOST}:{PORT}/absent", {}, "has no topic absent"),
        (f"{HOST}:{PORT}", {}, "kafka://HOST:PORT/TOPIC"),
        (f"{USER}:{PASSWORD}@{HOST}:{PORT}/t", {}, "takes no user"),
        (f"{HOST}:{PORT}/t", {"isolation.level": "read_uncommitted"}, "line 1: isolation.level cannot be changed"),
        (f"{HOST}:{PORT}/t", {"topic.auto.offset.reset": "latest"}, "auto.offset.reset cannot be changed"),
        (f"{HOST}:{PORT}/t", {"sasl.jaas.config": json.dumps(PASSWORD)}, "does not take sasl.jaas.config"),
        (f"{HOST}:{PORT}/t", {"security.protocol": PASSWORD}, "does not take security.protocol"),
        (f"{HOST}:{PORT}/t", {PASSWORD: ""}, "line 1"),
    ],
)
def test_bad_addresses_and_settings(bergy, kafka, path, settings, cause):
    errors = ingest_with(bergy, "kafka://" + path, settings, 1).stderr
    assert cause in errors
    assert PASSWORD not in errors
    assert "absent" not in kafka.admin.list_topics().topics
