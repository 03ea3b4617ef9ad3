"""bergy returns the rows that Iceberg Java returns, from the tables that JavaTables.java writes."""

import pytest

from interop.peers import canonical, current_snapshot, java, read_manifests

FORMATS = ["parquet", "orc", "avro"]
# Written once for each file format, with its name appended.
DELETE_TABLES = [
    *(f"story_{versions}_{layout}" for versions in ("v2", "v3", "upgraded") for layout in ("flat", "partitioned")),
    "sequence_zero",
    "null_key_spared",
    "null_key_deleted",
    "added_key",
    "dropped_key",
    "reach",
    "row_groups_v2",
    "row_groups_v3",
]
V3_TABLES = [f"{name}_{file_format}" for name in ("nanos", "nanos_zoned", "unknown") for file_format in FORMATS]
V3_TABLES += ["defaults_parquet", "defaults_avro"]  # Java cannot read a default from ORC
CODECS = {"uncompressed": "null", "gzip": "deflate", "snappy": "snappy", "zstd": "zstandard"}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The warehouse, and for each table the rows that Java read at each snapshot."""
    warehouse = tmp_path_factory.mktemp("java")
    return warehouse, java("write", warehouse)


@pytest.fixture
def bergy(bergy, written):
    bergy.warehouse = written[0]
    return bergy


def column(bergy, query):
    return [value for row in bergy.sql(f"{query} ORDER BY ALL") for value in row.values()]


@pytest.mark.parametrize("table", [f"{name}_{f}" for name in DELETE_TABLES for f in FORMATS] + V3_TABLES)
def test_same_rows_at_every_snapshot(bergy, written, table):
    seen = written[1][table]
    assert column(bergy, f"SELECT snapshot_id FROM db.{table}.snapshots") == sorted(map(int, seen))
    for step, (snapshot, rows) in enumerate(seen.items(), 1):
        found = bergy.sql(f"SELECT * FROM db.{table} VERSION AS OF {snapshot}")
        assert canonical(found) == canonical(rows), f"after commit {step}"
        assert bergy.value(f"SELECT count(*) FROM db.{table} VERSION AS OF {snapshot}") == len(rows)


@pytest.mark.parametrize(("setting", "codec"), CODECS.items())
def test_manifest_codecs(bergy, setting, codec):
    [(_, header, _)] = read_manifests(current_snapshot(bergy.warehouse, f"db.codec_{setting}"))
    assert header.get("avro.codec", "null") == codec
    assert column(bergy, f"SELECT id FROM db.codec_{setting}") == [1, 2]


@pytest.mark.parametrize("file_format", FORMATS)
class TestKnownAnswers:
    """Cases that other readers got wrong. Their answers follow from the spec, whatever Java says."""

    def test_sequence_number_zero_is_not_unset(self, bergy, file_format):
        table = f"db.sequence_zero_{file_format}"
        assert column(bergy, f"SELECT id FROM {table}") == [2, 3]
        assert column(bergy, f"SELECT sequence_number FROM {table}.entries WHERE data_file.content = 0") == [0, 3]

    def test_null_key_matches_only_null(self, bergy, file_format):
        assert column(bergy, f"SELECT k FROM db.null_key_spared_{file_format}") == [0, None]
        assert column(bergy, f"SELECT k FROM db.null_key_deleted_{file_format}") == [0, 7]

    def test_key_added_after_the_data_compares_as_null(self, bergy, file_format):
        assert column(bergy, f"SELECT id FROM db.added_key_{file_format}") == [3]

    def test_key_that_is_not_selected_or_was_dropped(self, bergy, written, file_format):
        table = f"dropped_key_{file_format}"
        *_, before_the_drop = written[1][table]
        assert bergy.sql(f"SELECT id FROM db.{table} VERSION AS OF {before_the_drop}") == [{"id": 2}]
        assert bergy.sql(f"SELECT * FROM db.{table}") == [{"id": 2, "extra": "y"}]

    def test_equality_delete_stays_in_its_partition_and_spec(self, bergy, file_format):
        assert column(bergy, f"SELECT note FROM db.reach_{file_format}") == ["other partition", "other spec"]

    @pytest.mark.parametrize("version", [2, 3])
    def test_positions_hold_when_row_groups_are_skipped(self, bergy, file_format, version):
        found = column(bergy, f"SELECT id FROM db.row_groups_v{version}_{file_format} WHERE id >= 200")
        assert found == [id for id in range(200, 300) if id != 250]
