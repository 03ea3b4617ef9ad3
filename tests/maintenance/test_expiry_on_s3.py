"""On a remote store, an expiry reads ahead and deletes in several batches at once."""

import re
from urllib.parse import unquote

from support.bucket import bucket, with_store
from support.tables import EXPIRE, appends, ids

JOURNAL = "t/metadata/bergy-expiry.journal"


class Store:
    def __init__(self):
        self.files, self.batches, self.denies_deleting = {}, [], False
        self.mock = bucket(self.files)
        self.read, self.mock.answer = self.mock.answer, self.answer

    def answer(self, request):
        key = unquote(request.path).removeprefix("/b").lstrip("/")
        if request.method == "PUT":
            self.files[key] = request.body
            return 200, b"", {"ETag": '"e"'}
        if request.method in ("GET", "HEAD"):
            return self.read(request)
        if self.denies_deleting:
            return 403, b"<Error><Code>AccessDenied</Code></Error>"
        doomed = [key] if key else re.findall("<Key>(.*?)</Key>", request.body.decode())
        self.batches.append(doomed)
        for name in doomed:
            self.files.pop(name, None)
        return 200, b"<DeleteResult/>"


def test_the_next_expiry_finishes_the_journal_and_spares_live_files(bergy):
    store = Store()
    with store.mock:
        program = with_store(bergy, store.mock)
        bergy.command = lambda *args: [*program, *args]
        bergy.sql("""CREATE NAMESPACE db; CREATE TABLE db.t (id INT, v INT) PARTITIONED BY (id) LOCATION 's3://b/t';
            INSERT INTO db.t SELECT range, 0 FROM range(120); DELETE FROM db.t WHERE id > 0""")
        store.denies_deleting = True
        assert "could not be deleted" in bergy.fails(EXPIRE).stderr

        store.denies_deleting = False
        [live] = [name for name in store.files if "/id=0/" in name]
        store.files[JOURNAL] += f"s3://b/{live}\0".encode()
        bergy.sql(appends([1]) + "DELETE FROM db.t WHERE id = 1;" + EXPIRE)
        assert JOURNAL not in store.files
        assert [name for name in store.files if name.endswith(".parquet")] == [live]
        assert sum("/snap-" in name for name in store.files) == 1
        assert max(map(len, store.batches)) == 100
        assert ids(bergy) == [0]
