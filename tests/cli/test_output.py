"""How results are printed: as a table, as JSON and as CSV."""

import csv
import io
import json
import subprocess
import unicodedata

import pytest


def printed(bergy, query, *options):
    return bergy.run(*options, "sql", "-c", query).stdout


def width(text):
    composed = unicodedata.normalize("NFC", text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in composed)


def test_table_has_numbers_on_the_right_and_text_on_the_left(bergy):
    query = "FROM (VALUES (1, 'north', 12.50), (1000, NULL, -3.00)) v(id, region, amount)"
    assert printed(bergy, query).splitlines() == [
        "  id | region | amount",
        "-----+--------+-------",
        "   1 | north  |  12.50",
        "1000 | NULL   |  -3.00",
        "(2 rows)",
    ]


def test_empty_result_keeps_its_header(bergy):
    query = "SELECT 'x' AS name WHERE false"
    assert printed(bergy, query) == "name\n----\n(0 rows)\n"
    assert printed(bergy, query, "--format", "csv") == "name\n"
    assert printed(bergy, query, "--format", "json") == "[]\n"


def test_table_is_aligned_with_japanese_and_korean(bergy):
    names = [
        "Oslo",
        "東京都",
        "서울특별시",
        "ｶﾀｶﾅ",
        "Ａ１",
        *(unicodedata.normalize("NFD", n) for n in ("부산", "Orléans")),
    ]
    values = ", ".join(f"('{name}', 1)" for name in names)
    header, _, *rows, _ = printed(bergy, f'FROM (VALUES {values}) v("都市", n)').splitlines()
    assert [width(line.split("|")[0]) for line in (header, *rows)] == [11] * (len(names) + 1)


def test_table_escapes_control_characters(bergy):
    query = "SELECT 'a' || chr(10) || chr(9) || chr(27) || '[2J' || chr(0) || chr(155) || chr(8238) AS \"x\ny\""
    header, _, row, _ = printed(bergy, query).splitlines()
    assert (header, row) == (r"x\ny", r"a\n\t\x1b[2J\x00\x9b\u202e")


JSON_SPELLINGS = {
    "9223372036854775807": "9223372036854775807",
    "9007199254740993": "9007199254740993",
    "1.50::DECIMAL(9, 2)": "1.50",
    "-0.01::DECIMAL(38, 10)": "-0.0100000000",
    "0.1::DOUBLE": "0.1",
    "0.1::FLOAT": "0.1",
    "'nan'::DOUBLE": '"NaN"',
    "'inf'::FLOAT": '"Infinity"',
    "'-inf'::DOUBLE": '"-Infinity"',
    "true": "true",
    "NULL": "null",
    "DATE '1969-12-31'": '"1969-12-31"',
    "TIME '01:02:03.000004'": '"01:02:03.000004"',
    "TIMESTAMP_NTZ '2026-04-02 09:14:03'": '"2026-04-02T09:14:03"',
    "TIMESTAMPTZ '2026-04-02 09:14:03+02'": '"2026-04-02T07:14:03+00:00"',
    "from_hex('00FFab')": '"00ffab"',
    "'F79C3E09-677C-4BBD-A479-3F349CB785E7'::UUID": '"f79c3e09-677c-4bbd-a479-3f349cb785e7"',
    "{'a': [1, NULL], 'b': MAP {1: 'x'}}": '{"a":[1,null],"b":{"1":"x"}}',
    "'\"東\\' || chr(10)": r'"\"東\\\n"',
}


def test_json_spells_each_type_as_promised_with_one_line_for_each_result(bergy):
    script = ";".join(f"SELECT {expression} AS v" for expression in JSON_SPELLINGS)
    lines = printed(bergy, script, "--format", "json").splitlines()
    assert lines == [f'[{{"v":{text}}}]' for text in JSON_SPELLINGS.values()]


def test_zoned_times_are_shown_in_the_sessions_zone(bergy):
    query = "SELECT TIMESTAMPTZ '2026-01-01 00:00:00Z'"
    bergy.env["TZ"] = "America/New_York"
    assert bergy.value(query) == "2025-12-31T19:00:00-05:00"
    assert bergy.value(f"SET TIME ZONE 'Asia/Kolkata'; {query}") == "2026-01-01T05:30:00+05:30"


def test_json_loses_no_column_to_a_namesake(bergy):
    [row] = bergy.sql("SELECT 1 AS a, 2 AS a, 3 AS a_1")
    assert list(row.values()) == [1, 2, 3]


def test_result_of_many_batches_is_one_document(bergy):
    query = "SELECT range AS n FROM range(70000)"
    assert [row["n"] for row in json.loads(printed(bergy, query, "--format", "json"))] == list(range(70000))
    assert printed(bergy, query, "--format", "csv").split() == ["n", *map(str, range(70000))]


def test_long_table_cuts_no_value_that_is_wider_than_the_first_ones(bergy):
    lines = printed(bergy, "SELECT range AS n, 'x' AS text FROM range(100001)").splitlines()
    assert lines[-1] == "(100,001 rows)"
    assert lines[-2].split() == ["100000", "|", "x"]


def test_csv_survives_a_csv_reader(bergy):
    texts = ["a,b", 'say "hi"', "two\nlines", " padded ", "東京", "=1+1"]
    query = "SELECT " + ", ".join(f"'{text}' AS \"c,{i}\"" for i, text in enumerate(texts))
    header, row = csv.reader(io.StringIO(printed(bergy, query, "--format", "csv")))
    assert (header, row) == ([f"c,{i}" for i in range(len(texts))], texts)


def test_csv_tells_null_from_the_empty_string(bergy):
    assert printed(bergy, "SELECT NULL AS a, '' AS b", "--format", "csv") == 'a,b\n,""\n'


def test_for_spreadsheet_keeps_formulas_as_text_and_numbers_as_numbers(bergy):
    query = """SELECT '=1+1' AS "=h", '+1' AS b, '-1' AS c, '@x' AS d, ' =1' AS e, -1 AS f, -1.5 AS g, 'a=b' AS h"""
    header, row = csv.reader(io.StringIO(printed(bergy, query, "--for-spreadsheet")))
    assert header[0] == "'=h"
    assert row == ["'=1+1", "'+1", "'-1", "'@x", "' =1", "-1", "-1.5", "a=b"]


def test_for_spreadsheet_contradicts_json(bergy):
    assert "--for-spreadsheet" in bergy.run("--format=json", "--for-spreadsheet", "sql", status=2).stderr


@pytest.mark.parametrize("output_format", ["table", "json", "csv"])
def test_notes_and_warnings_stay_out_of_standard_output(bergy, output_format):
    script = "CREATE NAMESPACE db; CREATE TABLE db.t AS SELECT 1 AS id; SET spark.sql.shuffle.partitions = 4"
    done = bergy.run("--format", output_format, "sql", "-c", script)
    assert done.stdout == ""
    assert "wrote 1 row\n" in done.stderr
    assert "warning: spark.sql.shuffle.partitions" in done.stderr


def test_rows_stream_and_a_reader_that_leaves_ends_the_query_quietly(bergy):
    command = bergy.command("--format", "csv", "sql", "-c", "SELECT range AS n FROM range(1000000000000)")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=bergy.env) as process:
        try:
            assert [process.stdout.readline() for _ in range(2)] == [b"n\n", b"0\n"]
            process.stdout.close()
            assert process.communicate(timeout=60)[1] == b""
        finally:
            process.kill()


def test_output_that_cannot_be_written_is_a_failure(bergy):
    with open("/dev/full", "w") as full:
        done = subprocess.run(bergy.command("sql", "-c", "SELECT 1"), stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert "No space left" in done.stderr
