"""The manual's examples print what it shows, and its links lead somewhere.

A page's blocks run in order, in a folder of their own:

    console   each command after `$ ` runs in a shell, and must print the lines below it
    sql       runs as a script; if a `text` block comes right after it, it must print that
    csv       is saved, under the name that ends the sentence above it

Only ids, the clock's times, the user, the folder's path and the padding of tables may differ, and the size of a backup,
whose files hold that path. An output may leave out the lines that say how to undo it, but then all of them.
"""

import json
import os
import pwd
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}

LINES = r"(?:(?!```).*\n)*"
BLOCK = re.compile(
    rf"^```console\n(?P<console>{LINES})```"
    rf"|^```sql\n(?P<sql>{LINES})```(?:\n\n```text\n(?P<shown>{LINES})```)?"
    rf"|`(?P<file>[\w./=-]+)`:\n\n```csv\n(?P<csv>{LINES})```",
    re.M,
)
# A command goes on over lines inside double quotes, and after a backslash.
COMMAND = re.compile(r'^\$ ((?:"[^"]*"|\\\n|.)*)\n((?:(?!\$ ).*\n)*)', re.M)

SNAPSHOT_ID = re.compile(r"\b\d{13,19}\b")
OPERATION_ID = re.compile(r"(?<![\w.-])[0-9a-f]{12}(?![\w-])")
RUN_BRANCH = re.compile(r"\brun_\d{10}_[0-9a-f]{8}\b")
BACKUP_ID = re.compile(r"\b\d{13}-[0-9a-f]{8}\b")
ID = re.compile(f"{BACKUP_ID.pattern}|{SNAPSHOT_ID.pattern}|{OPERATION_ID.pattern}|{RUN_BRANCH.pattern}")
# The examples' own rows are dated 2025, and are compared.
CLOCK_TIME = re.compile(r"\b(?!2025)\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?")
HOW_TO_UNDO = re.compile(rf"^to undo, run  bergy (?:--\w+ \S+ )*undo {OPERATION_ID.pattern}\n", re.M)
SHOWN_FOLDER = "/home/ada"
SHOWN_USER = "etl@worker-3"
USER = f"{pwd.getpwuid(os.geteuid()).pw_name}@{socket.gethostname()}"
MAY_DIFFER = {
    HOW_TO_UNDO: "<how to undo>\n",
    BACKUP_ID: "<backup id>",
    r"(?<= files of )[\d.]+ kB": "<size>",
    SNAPSHOT_ID: "<snapshot id>",
    OPERATION_ID: "<operation id>",
    RUN_BRANCH: "<run>",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "<uuid>",
    r"by bergy \S+": "by bergy <version>",
    CLOCK_TIME: "<time>",
    r"(?m)^ +| +$": "",
    r" +\| *": " | ",
    r"(?m)^[-+]+$": "<rule>",
}

# test_reference.py runs the page of procedures.
WITH_EXAMPLES = [page for page, text in PAGES.items() if BLOCK.search(text) and page != "docs/procedures.md"]
# These pages start from the example table that docs/README.md describes, and must leave so many rows in it.
AFTER_THE_ACCIDENT = {
    "recovery": 9,
    "publishing": 7,
    "merging": 6,
    "changes": 5,
    "damage": 5,
    "maintenance": 5,
    "deleting": 5,
}


def comparable(output):
    for pattern, mask in MAY_DIFFER.items():
        output = re.sub(pattern, mask, output)
    return output


class Reader:
    """Follows a page. An id or a time in shown output stands from then on for the one that was printed in its place."""

    def __init__(self, bergy):
        self.folder = bergy.folder
        path = f"{Path(bergy.command()[0]).parent}{os.pathsep}{bergy.env['PATH']}"
        self.env = bergy.env | {"PATH": path, "BERGY_WAREHOUSE": "./warehouse"}
        self.ids = {}
        self.times = {}
        self.status = 0

    def follow(self, text):
        earlier_use = ""
        for block in BLOCK.finditer(text):
            if block["file"]:
                (self.folder / block["file"]).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / block["file"]).write_text(block["csv"], encoding="utf-8")
            elif block["sql"]:
                self.expect(f"bergy sql -c {shlex.quote(earlier_use + block['sql'])}", block["shown"])
                earlier_use += "".join(re.findall(r"^USE .*\n", block["sql"], re.M))
            else:
                assert block["console"].startswith("$ "), block["console"]
                for command, shown in COMMAND.findall(block["console"]):
                    self.expect(command, shown)

    def run(self, command):
        """What a terminal would show. `$?` is the status of the command before."""
        command = ID.sub(lambda match: self.ids[match[0]], command)
        command = CLOCK_TIME.sub(lambda match: self.times[match[0]], command)
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", f"(exit {self.status}); {command}"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            cwd=self.folder,
            env=self.env,
            timeout=120,
        )
        self.status = done.returncode
        return done.stdout.replace(str(self.folder), SHOWN_FOLDER).replace(USER, SHOWN_USER)

    def expect(self, command, shown):
        """The command must fail if the page shows an error, and else succeed."""
        printed = self.run(command)
        context = f"{command}\nended with status {self.status}, and printed\n{printed}"
        assert (self.status != 0) == bool(re.search(r"^error: ", shown or "", re.M)), context
        if shown is None:
            return
        if not HOW_TO_UNDO.search(shown):
            printed = HOW_TO_UNDO.sub("", printed)
        assert comparable(printed) == comparable(shown), context
        self.times.update(zip(CLOCK_TIME.findall(shown), CLOCK_TIME.findall(printed), strict=True))
        for old, new in zip(ID.findall(shown), ID.findall(printed), strict=True):
            assert self.ids.setdefault(old, new) == new, context
        assert len(set(self.ids.values())) == len(self.ids), context


def make_example_table(bergy):
    demo = (ROOT / "examples/recover.sql").read_text(encoding="utf-8")
    bergy.sql(demo[: demo.index(";", demo.index("DELETE FROM"))])


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_examples(bergy, page):
    rows = AFTER_THE_ACCIDENT.get(Path(page).stem)
    if rows:
        make_example_table(bergy)
    Reader(bergy).follow(PAGES[page])
    if rows:
        assert bergy.value("SELECT count(*) FROM shop.orders") == rows


def test_no_example_is_passed_over():
    assert {"README.md", "docs/tutorial.md", *(f"docs/{name}.md" for name in AFTER_THE_ACCIDENT)} <= {*WITH_EXAMPLES}
    for page in PAGES.keys() - {"docs/serve.md"}:
        unchecked = re.sub(r"```pycon\n.*?```", "", BLOCK.sub("", PAGES[page]), flags=re.S)
        assert not re.search(r"^(\$ |\(\d+ rows?\)$|error: |```csv)", unchecked, re.M), page


TRUE_PAGE = """```console
$ bergy sql -c "CREATE NAMESPACE db; CREATE TABLE db.t AS
    SELECT 12.50 AS amount, TIMESTAMP '2025-06-02 08:15' AS placed_at"
wrote 1 row
$ bergy sql --format csv -c "SELECT snapshot_id, snapshot_id AS again FROM db.t.snapshots"
snapshot_id,again
1111111111111111111,1111111111111111111
```

```sql
FROM db.t VERSION AS OF 1111111111111111111;
```

```text
amount | placed_at
-------+--------------------
 12.50 | 2025-06-02 08:15:00
(1 row)
```

```console
$ bergy sql -c "CREATE NAMESPACE a; CREATE NAMESPACE b"
to undo, run  bergy undo aaaaaaaaaaaa
to undo, run  bergy --warehouse elsewhere undo bbbbbbbbbbbb
$ bergy history --limit 2 --format csv | cut -d, -f1-3
operation_id,at,who
bbbbbbbbbbbb,2026-01-01T10:00:02.000+00:00,etl@worker-3
aaaaaaaaaaaa,2026-01-01T10:00:01.000+00:00,etl@worker-3
$ bergy undo aaaaaaaaaaaa >/dev/null 2>&1
$ bergy sql --format csv -c "SHOW NAMESPACES; SET as_of = '2026-01-01T10:00:02.000Z'; SHOW NAMESPACES" | xargs
namespace b db namespace a b db
```
"""


def test_a_true_page_passes(bergy):
    Reader(bergy).follow(TRUE_PAGE)


@pytest.mark.parametrize(
    ("true", "false"),
    [
        (" 12.50 |", " 12.51 |"),
        ("08:15:00", "08:16:00"),
        ("wrote 1 row\n", ""),
        ("(1 row)\n", "(1 row)\n(1 row)\n"),
        (",1111111111111111111", ",2222222222222222222"),
        ("```sql\n", "```sql\nFROM db.missing;\n```\n\n```sql\n"),
        ("wrote 1 row\n", "wrote 1 row\n$ false\n"),
        ("to undo, run  bergy undo aaaaaaaaaaaa\n", ""),
        ('FROM db.t.snapshots"\n', 'FROM db.t.snapshots"\nto undo, run  bergy undo cccccccccccc\n'),
        ("aaaaaaaaaaaa,", "cccccccccccc,"),
        ("$ bergy undo aaaaaaaaaaaa", "$ bergy undo bbbbbbbbbbbb"),
        ("etl@worker-3", "ada@worker-3"),
    ],
)
def test_a_false_page_is_noticed(bergy, true, false):
    with pytest.raises(AssertionError, match="ended with status"):
        Reader(bergy).follow(TRUE_PAGE.replace(true, false))


def test_a_backup_can_be_restored_by_hand(bergy):
    script = re.search(r"```python\n(.*?)```", PAGES["docs/backup.md"], re.S)[1]
    backup = bergy.folder / "backups"
    bergy.sql(f"""
        CREATE NAMESPACE db;
        CREATE TABLE db.t TBLPROPERTIES ('write.delete.mode' = 'merge-on-read') AS FROM (VALUES (1), (2), (4)) v(n);
        ALTER TABLE db.t CREATE TAG first;
        CALL system.backup_create('{backup}');
        DELETE FROM db.t WHERE n = 2;
        CALL system.backup_create('{backup}');
        CALL system.backup_prune('{backup}', retain_last => 1);
        INSERT INTO db.t VALUES (8);
        CALL system.backup_create('{backup}')""")
    shutil.rmtree(bergy.warehouse)
    name, metadata = subprocess.check_output([sys.executable, "-c", script, backup], text=True).split()
    bergy.sql(f"CREATE NAMESPACE db; CALL system.register_table('{name}', '{metadata}')")
    assert bergy.value("SELECT sum(n) FROM db.t") == 1 + 4 + 8
    assert bergy.value("SELECT sum(n) FROM db.t VERSION AS OF 'first'") == 1 + 2 + 4


def one_request(bergy, method, path, *options):
    """Gives what a new server prints at the start and for the request, and its reply."""
    command = bergy.command("serve", "--port", 0, *options)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=bergy.env
    ) as server:
        try:
            greeting, port = server.stdout.readline().rsplit(":", 1)
            with closing(HTTPConnection("127.0.0.1", int(port), timeout=30)) as client:
                client.request(method, path)
                reply = json.load(client.getresponse())
            return greeting, server.stdout.readline(), reply
        finally:
            server.terminate()


def test_what_the_server_prints(bergy):
    """A server does not end by itself, so its page has no `console` block."""
    page = PAGES["docs/serve.md"]
    bergy.sql("CREATE NAMESPACE shop")
    greeting, logged, _ = one_request(bergy, "GET", "/v1/namespaces/shop/tables/order")
    assert f"\n{greeting}:8181\n" in page
    assert "\n" + re.sub(r" \d+ms ", " 0ms ", comparable(logged)) in comparable(page)
    _, _, reply = one_request(bergy, "DELETE", "/v1/namespaces/shop", "--read-only")
    assert reply == json.loads(re.search(r"```json\n(.*?)```", page, re.S)[1])


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    path = ROOT / page
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", PAGES[page]):
        target = path.parent / file if file else path
        assert target.is_file(), file
        if not anchor:
            continue
        headings = [
            re.sub(r"[^\w -]", "", title).lower() for title in re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
        ]
        assert anchor in [heading.replace(" ", "-") for heading in headings], f"{file}#{anchor}"


def test_the_contents_list_every_page():
    listed = set(re.findall(r"\]\(([\w-]+\.md)\)", PAGES["docs/README.md"]))
    assert listed == {path.name for path in ROOT.glob("docs/*.md")} - {"README.md"}
