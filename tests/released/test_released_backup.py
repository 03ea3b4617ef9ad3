"""A backup in version 1 of the format restores in this bergy.

backup-1.tar.xz is what `bergy backup create` made of the warehouse of 81d73fd. It is never made again.
"""

import json
import tarfile

from released.store import HERE
from released.test_released import read


def test_it_verifies_restores_and_takes_another_moment(bergy):
    with tarfile.open(HERE / "backup-1.tar.xz") as archive:
        archive.extractall(bergy.folder, filter="data")
    reads = json.loads((HERE / "81d73fd.json").read_text())["reads"]
    assert bergy.rows("backup", "verify", "backup") == []
    bergy.run("backup", "restore", "backup")
    assert read(bergy, reads) == reads
    assert bergy.rows("check", "--deep") == []
    bergy.run("backup", "create", "backup")
    assert (len(bergy.rows("backup", "list", "backup")), bergy.rows("backup", "verify", "backup")) == (2, [])
