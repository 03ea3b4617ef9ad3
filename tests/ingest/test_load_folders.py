"""`bergy load` of folders and patterns, local and in a store, and of `key=value` folders as columns."""

import gzip
import resource
import subprocess

import pytest

from support.bucket import bucket, with_store


def save(bergy, files):
    for name, content in files.items():
        path = bergy.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def load(bergy, *args, status=0):
    return bergy.run("load", "db.t", *args, status=status).stderr


def cells(bergy):
    return [list(row.values()) for row in bergy.sql("FROM db.t ORDER BY ALL")]


def create(bergy, columns):
    bergy.sql(f"CREATE NAMESPACE db; CREATE TABLE db.t ({columns})")


def one_row(bergy, kind, number):
    if kind != "parquet":
        return f"id\n{number}\n" if kind == "csv" else f'{{"id": {number}}}\n'
    bergy.sql(f"COPY (SELECT {number}::BIGINT AS id) TO 'one.parquet'")
    return (bergy.folder / "one.parquet").read_bytes()


@pytest.mark.parametrize("exists", [False, True], ids=["new", "existing"])
@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
@pytest.mark.parametrize("given", ["in", "in/", "in/*/*/p.*", "in/**/p.*", "in/dt=*", "by the shell"])
def test_folders_are_columns(bergy, given, kind, exists):
    folders = ["dt=2026-12-01/city=a%2Fb%3D c+d", "dt=__HIVE_DEFAULT_PARTITION__/city=007", "dt=2026-12-02/city="]
    files = {f"in/{folder}/p.{kind}": one_row(bergy, kind, n) for n, folder in enumerate(folders)}
    save(bergy, files)
    if exists:
        create(bergy, "id INT, DT DATE, city STRING")
    load(bergy, *(files if given == "by the shell" else [given]))
    assert cells(bergy) == [[0, "2026-12-01", "a/b= c+d"], [1, None, "007"], [2, "2026-12-02", None]]
    assert bergy.value("SELECT DISTINCT typeof(dt) FROM db.t") == "DATE"


def test_a_folder_that_the_table_lacks_is_added_or_ignored(bergy):
    create(bergy, "id INT")
    save(bergy, {"env=prod/n=5/a.csv": "id\n1\n"})
    assert "--ignore-folder env" in load(bergy, "env=prod", status=1)
    load(bergy, "env=prod", "--ignore-folder", "env", "--evolve-schema")
    assert cells(bergy) == [[1, 5]]


def test_a_folder_and_its_file_must_agree(bergy):
    save(bergy, {"in/n=01/a.csv": "id,n\n1,1\n", "in/n=2/a.csv": "id,n\n2,2\n3,9\n"})
    assert "--ignore-folder n" in load(bergy, "in", status=1)
    load(bergy, "in/n=01")
    load(bergy, "in/n=2", "--ignore-folder", "n")
    assert cells(bergy) == [[1, 1], [2, 2], [3, 9]]


def test_a_folder_must_fit_its_column_and_its_null_is_no_default(bergy):
    bergy.sql("CREATE NAMESPACE db; CREATE TABLE db.t (id INT, n INT DEFAULT 7) TBLPROPERTIES ('format-version' = '3')")
    save(bergy, dict.fromkeys(["n=x/a.csv", "n=__HIVE_DEFAULT_PARTITION__/a.csv", "plain/a.csv"], "id\n1\n"))
    assert "cannot be read as int" in load(bergy, "n=x", status=1)
    load(bergy, "n=_*", "n=x/../plain")
    assert cells(bergy) == [[1, 7], [1, None]]


SPARK = {
    "out/_SUCCESS": '{"committer": "magic"}',
    "out/._SUCCESS.crc": b"crc\0",
    "out/_temporary/0/part-00009.csv": "9,unfinished\n",
    "out/part-00000.csv": "",
    "out/part-00001.csv": 'a,"say \\"hi\\", \\\\"\n',
    "out/part-00002.csv.gz": gzip.compress(b"b,C:\\dir\\\n"),
    "out/part-00003.csv.gz": gzip.compress(b""),
}


@pytest.mark.parametrize("by_shell", [False, True])
def test_the_folder_that_spark_writes(bergy, by_shell):
    save(bergy, SPARK)
    given = sorted(bergy.folder.glob("out/[!.]*")) if by_shell else ["out"]
    assert "--escape" in load(bergy, *given, status=1)
    assert "--no-header" in load(bergy, *given, "--escape", "\\", status=1)
    load(bergy, *given, "--escape", "\\", "--no-header")
    assert bergy.sql("FROM db.t ORDER BY 1") == [{"_c0": "a", "_c1": 'say "hi", \\'}, {"_c0": "b", "_c1": "C:\\dir\\"}]


def test_cells_without_a_header_pass_over_the_columns_of_the_folders(bergy):
    create(bergy, "id INT, n INT, s STRING")
    save(bergy, {"in/n=5/part-0": "1,a\n"})
    load(bergy, "in", "--no-header")
    assert cells(bergy) == [[1, 5, "a"]]


@pytest.mark.parametrize(
    ("extra", "given", "words"),
    [
        ("in/_delta_log/0.json", ["in"], "folder of a table"),
        ("in/_delta_log/0.json", ["in/*.csv"], "folder of a table"),
        ("in/_delta_log/0.json", ["in/_delta_log", "in/a.csv"], "folder of a table"),
        ("in/metadata/v1.metadata.json", ["in"], "folder of a table"),
        ("in/README.md", ["in"], "README.md may be no data"),
        ("in/b.csv", ["in/*.tsv"], "no file matches in/*.tsv"),
        ("none/_SUCCESS", ["none"], "has no files"),
    ],
)
def test_what_is_no_plain_data_is_refused(bergy, extra, given, words):
    save(bergy, {"in/a.csv": "id\n1\n", extra: "text\n"})
    assert words in load(bergy, *given, status=1)


@pytest.mark.parametrize(
    ("log", "folder"),
    [
        ("metadata/v1.metadata.json", "data"),
        ("metadata/v1.metadata.json", "data/dt=1/n=2"),
        ("_delta_log/0.json", "dt=1"),
        ("_delta_log/0.json", "ab"),
        ("_delta_log/0.json", "."),
        (".hoodie/hoodie.properties", "2026/01/31"),
    ],
)
def test_a_part_of_a_table_is_refused_but_for_one_named_file(bergy, log, folder):
    files = [f"x/{folder}/a.csv", f"x/{folder}/b.csv"]
    save(bergy, {f"x/{log}": "{}"} | dict.fromkeys(files, "id\n1\n"))
    (bergy.folder / "link").symlink_to(f"x/{folder}")
    for given in ([f"x/{folder}"], [f"x/{folder}/*.csv"], files, ["link"]):
        assert "table" in load(bergy, *given, status=1)
    load(bergy, files[0])
    assert len(cells(bergy)) == 1


def test_a_neighbour_makes_no_table_of_a_folder(bergy):
    save(bergy, {"data/a.csv": "id\n1\n", "schema/schema-1.json": "{}", "metadata/metadata/v1.metadata.json": "{}"})
    load(bergy, "data")
    assert cells(bergy) == [[1]]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (["in/day", "in/latest"], "loaded twice"),
        (["in/day/a.csv", "in/latest/a.csv"], "loaded twice"),
        (["in/day/a.csv", "link.csv"], "loaded twice"),
        (["in/day/a.csv", "in/day/a.csv"], "named twice"),
        (["both"], "compressed copy"),
        (["both/a.csv.gz", "both/a.csv"], "compressed copy"),
    ],
)
def test_two_names_for_the_same_rows_stop_the_load(bergy, given, words):
    save(bergy, {"in/day/a.csv": "id\n1\n", "both/a.csv": "id\n1\n", "both/a.csv.gz": gzip.compress(b"id\n1\n")})
    (bergy.folder / "in/latest").symlink_to("day")
    (bergy.folder / "link.csv").symlink_to("in/day/a.csv")
    assert words in load(bergy, *given, status=1)


def test_folders_that_the_path_leaves_unsaid_fill_in_the_columns_of_the_table(bergy):
    create(bergy, "id INT, dt DATE")
    day = "env=prod/dt=2026-12-01"
    save(bergy, {f"{day}/a.csv": "id\n1\n", f"{day}/b.csv": "id,dt\n2,2020-01-01\n"})
    (bergy.folder / "latest").symlink_to(day)
    load(bergy, "latest/a.csv")
    bergy.folder /= day
    load(bergy, ".")
    load(bergy, "a.csv")
    load(bergy, "a.csv", "--ignore-folder", "dt")
    bergy.run("load", "db.t", stdin="id\n3\n")
    assert cells(bergy) == [[1, "2026-12-01"]] * 3 + [[1, None], [2, "2020-01-01"], [3, None]]


@pytest.mark.parametrize("name", ["part-{}.csv", "b={}/a.csv", "part-0{}.csv"])
def test_the_highest_number_has_the_last_word_in_an_upsert(bergy, name):
    save(bergy, {"in/" + name.format(n): f"id,v\n1,{n}\n" for n in (0, 9, 10, 2)})
    load(bergy, "in", "--mode", "upsert", "--key", "id", "--ignore-folder", "b")
    assert cells(bergy) == [[1, 10]]


def test_empty_files_alone_overwrite_nothing(bergy):
    save(bergy, {"a.csv": "id\n1\n", "in/part-0.csv": ""})
    load(bergy, "a.csv")
    assert "empty" in load(bergy, "in", "--mode", "overwrite", status=1)
    assert cells(bergy) == [[1]]


def test_each_file_is_read_once_and_links_are_followed(bergy):
    save(bergy, {"in/a[1].csv": "id\n1\n", "in/_b.csv": "id\n9\n", "far/c.csv": "id\n2\n"})
    (bergy.folder / "in/near").symlink_to("../far")
    assert "in/_b.csv" in load(bergy, "in", "in/a[1].csv", "./in/*/*.csv")
    assert cells(bergy) == [[1], [2]]
    (bergy.folder / "in/latest").symlink_to("near")
    assert "loaded twice" in load(bergy, "in", status=1)


@pytest.mark.parametrize("given", ["s3://b/in", "s3://b/in/n=*/?.csv"])
def test_a_store_s_folder_may_have_more_files_than_can_be_open(bergy, given):
    files = {f"in/n={n}/p.csv": b"id\n%d\n" % n for n in range(150)} | {"in/_SUCCESS": b"", "in2/p.csv": b"id\n0\n"}
    with bucket(files) as store:
        command = [*with_store(bergy, store), "load", "db.t", given]
        subprocess.run(
            command, env=bergy.env, check=True, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (99, 99))
        )
    query = [command[0], "--format", "csv", "sql", "-c", "SELECT count(*) AS a, count_if(id = n) AS b FROM db.t"]
    assert subprocess.check_output(query, env=bergy.env) == b"a,b\n150,150\n"


@pytest.mark.parametrize("given", [["t/n=1/"], ["t/n=1/*.csv"], ["t/n=1/a.csv", "t/n=1/b.csv"]])
def test_a_part_of_a_table_in_a_store_is_refused(bergy, given):
    with bucket(dict.fromkeys(["t/_delta_log/0.json", "t/n=1/a.csv", "t/n=1/b.csv"], b"id\n1\n")) as store:
        command = [*with_store(bergy, store), "load", "db.t", *(f"s3://b/{path}" for path in given)]
        done = subprocess.run(command, env=bergy.env, capture_output=True, text=True, check=False)
    assert (done.returncode, "Delta Lake" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    "args",
    [
        ["db.t", "https://127.0.0.1:1/a.csv?X-Amz-Signature=hush"],
        ["db.t", "HTTP://me:hush@127.0.0.1:1/a.csv#hush"],
        ["db.t", "https://hush@127.0.0.1:1/a.csv"],
        ["db.t", "https://me:hush/hu?sh hush@127.0.0.1:1/a.csv"],
        ["db.t", "ftp://me:hush@127.0.0.1:1/a.csv?hush"],
        ["db.t", "file:///nowhere/a.csv?sig=hush"],
        ["db.t", "nowhere/a.csv?sig=hush"],
        ["db.t", "saved.csv?sig=hush"],
        ["db.t", "cell.csv"],
        ["db.t", "cell.csv", "--mode", "https://127.0.0.1:1/a.csv?sig=hush"],
        ["https://127.0.0.1:1/a.csv?sig=hush"],
    ],
)
def test_no_message_shows_the_query_or_the_password_of_a_url(bergy, args):
    create(bergy, "id INT")
    save(bergy, {"saved.csv?sig=hush": "id\nx\n", "cell.csv": "id\nhttps://me:hush@host/a?sig=hush\n"})
    done = bergy.run("load", *args, status=None)
    assert done.returncode != 0
    assert "hush" not in done.stdout + done.stderr
