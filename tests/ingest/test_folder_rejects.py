"""Bad records and bad files in a folder that is ingested."""

import gzip

import pytest

from support.folders import drop, drop_ids, ingest
from support.tables import create, ids, results


def rejects(bergy):
    rows = results(bergy, "SELECT position, cause, decode(record) FROM db.bad ORDER BY 1")[-1]
    return [(where.removeprefix(f"{bergy.folder}/in/"), cause, record) for where, cause, record in rows]


@pytest.mark.parametrize("exists", [False, True], ids=["new", "existing"])
def test_a_bad_record_stops_the_stream_after_the_good_files(bergy, exists):
    if exists:
        bergy.sql(create(columns="id BIGINT"))
    drop_ids(bergy, [1, 2, 5])
    drop(bergy, "3.csv", "id\n3\n4,4\n")
    for _ in range(2):
        assert "in/3.csv, line 3: the row has 2 cells" in ingest(bergy, status=1)
        assert ids(bergy) == [1, 2]
    drop(bergy, "3.csv", "id\n3\n4\n")
    ingest(bergy)
    assert ids(bergy) == [1, 2, 3, 4, 5]


def test_bad_records_are_put_aside_as_they_were_written(bergy):
    bergy.sql(create(columns="id BIGINT, v STRING"))
    drop(bergy, "a.csv", 'id,v\r\n1,a\r\nx,"say ""hi""\nthere"\r\n2,b\r\n3\r\n4,d\r\n')
    drop(bergy, "b.jsonl", '{"id": 5, \n{"id": 6}\nnonsense\n{"id": "y"}\n{"id": 7, "w": 1}\n{"id": 8}')
    drop(bergy, "c.json", '[{"id": 9}, {"id": 1.5}, {"id": 10}]')
    ingest(bergy, "--rejects", "db.bad")
    assert ids(bergy) == [1, 2, 4, 6, 8, 9, 10]
    assert [(where, record) for where, _, record in rejects(bergy)] == [
        ("a.csv, line 3", 'x,"say ""hi""\nthere"'),
        ("a.csv, line 6", "3"),
        ("b.jsonl, line 1", '{"id": 5,'),
        ("b.jsonl, line 3", "nonsense"),
        ("b.jsonl, line 4", '{"id":"y"}'),
        ("b.jsonl, line 5", '{"id":7,"w":1}'),
        ("c.json, line 1, record 2", '{"id":1.5}'),
    ]
    assert rejects(bergy)[0][1] == 'column id: "x" cannot be read as long'


@pytest.mark.parametrize("exists", [False, True], ids=["new", "existing"])
def test_a_file_that_is_put_aside_whole_is_loaded_once_it_is_mended(bergy, exists):
    if exists:
        bergy.sql(create(columns="id BIGINT"))
    whole = gzip.compress(b"id\n1\n")
    drop(bergy, "1.csv.gz", whole[:-9])
    drop_ids(bergy, [2])
    ingest(bergy, "--rejects", "db.bad")
    assert "warning" not in ingest(bergy)
    [(where, cause, record)] = rejects(bergy)
    assert (ids(bergy), where, "cannot decompress" in cause, record) == ([2], "1.csv.gz", True, None)
    drop(bergy, "1.csv.gz", whole)
    ingest(bergy)
    assert ids(bergy) == [1, 2]


def test_only_bad_files_make_no_table(bergy):
    drop(bergy, "a.csv", b"id\n\xff\n")
    ingest(bergy, "--rejects", "db.bad")
    assert (len(bergy.sql("SHOW TABLES IN db")), len(rejects(bergy))) == (1, 1)


@pytest.mark.parametrize("keeps", [False, True], ids=["stop", "rejects"])
def test_a_file_that_outgrows_memory_and_fails_late_leaves_no_part_behind(bergy, keeps):
    bergy.sql(create(columns="id BIGINT, v STRING"))
    drop_ids(bergy, [0, 2])
    drop(bergy, "1.csv", "id,v\n" + f"1,{'x' * 100}\n" * 120_000 + "y,z\n")
    flags = ["--memory-limit", "64MB", "--commit-every", "1h", *(["--rejects", "db.bad"] if keeps else [])]
    assert "1.csv, line 120002" in ingest(bergy, *flags, status=0 if keeps else 1)
    counts = results(bergy, "SELECT id, count(*) FROM db.t GROUP BY 1 ORDER BY 1")[-1]
    assert counts == ([(0, 1), (1, 120_000), (2, 1)] if keeps else [(0, 1)])
