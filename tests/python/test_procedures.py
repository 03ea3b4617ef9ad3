"""Procedures as methods."""

import inspect
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import bergy
from bergy import _native


@pytest.mark.parametrize("procedure", _native.procedures(), ids=lambda procedure: procedure.name)
def test_every_procedure_is_a_method_that_passes_each_argument_on(lake, procedure, monkeypatch):
    monkeypatch.setattr(lake, "_call", lambda name, arguments, params=None: (name, arguments))
    method = getattr(lake, procedure.name)
    keywords = {name: name.rstrip("_") for name in inspect.signature(method).parameters if name != "params"}
    assert method(**keywords) == (
        procedure.name,
        {param.name: param.name for param in procedure.params if not param.is_idle},
    )


def test_rollback_says_how_to_undo_it(orders, caplog):
    caplog.set_level("INFO", "bergy")
    first = orders.current_snapshot
    orders.delete("true")
    second = orders.current_snapshot
    orders.rollback_to_snapshot(first, dry_run=True)
    assert orders.current_snapshot == second
    result = orders.rollback_to_snapshot(first, expected_snapshot_id=second)
    assert result.one() == {"previous_snapshot_id": second.id, "current_snapshot_id": first.id}
    assert "to undo" in result.notes[-1]
    assert result.notes[-1] in caplog.messages


def test_times_durations_lists_and_maps(lake, orders):
    first = orders.current_snapshot
    orders.append([{"id": 4, "region": "south"}])
    changes = orders.diff(first, to=datetime.now(UTC), identifier_columns=["id"]).to_arrow()
    assert changes.select(["id", "_change_type"]).to_pylist() == [{"id": 4, "_change_type": "INSERT"}]
    options = {"min-input-files": 2, "partial-progress.enabled": False}
    compacted = orders.rewrite_data_files(options=options, where="region = ?", params=["south"])
    assert compacted.one()["rewritten_data_files_count"] == 2
    orders.expire_snapshots(snapshot_ids=[first], grace_period=timedelta(hours=1))
    assert first not in orders.snapshots
    restored = lake.restore_snapshot("shop.orders", first.id, "back").value()
    orders.expire_snapshots(older_than=datetime.now(UTC), retain_last=1)
    assert {snapshot.id for snapshot in orders.snapshots} == {restored, orders.current_snapshot.id}


def test_a_procedure_that_makes_a_table(lake, orders):
    lake.register_table("shop.again", Path(orders.metadata_location))
    assert lake.table("shop.again").current_snapshot == orders.current_snapshot


def test_the_changelog_view(lake, orders):
    view = orders.create_changelog_view().value()
    assert lake.sql(f"SELECT count(*) FROM {view}").value() == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dry_run": None}, "dry_run is null"),
        ({"retain_last": 1.5}, "bad value for retain_last"),
        ({"retain_last": 2**70}, "no 64-bit integer"),
        ({"older_than": 1700000000}, "no unit"),
        ({"grace_period": 7}, "no unit"),
        ({"grace_period": timedelta(-1)}, "negative"),
        ({"snapshot_ids": [object()]}, "takes no object"),
    ],
)
def test_bad_arguments(orders, arguments, message):
    with pytest.raises(bergy.InvalidInput, match=message):
        orders.expire_snapshots(**arguments)


def test_a_procedure_that_finds_damage_raises_with_its_rows(orders):
    assert orders.check_table().to_dicts() == []
    lost = next(Path(orders.location).glob("data/*/*.parquet"))
    lost.unlink()
    with pytest.raises(bergy.CheckFailed) as caught:
        orders.check_table()
    assert caught.value.result.one()["path"] == str(lost)


def test_a_folder_is_loaded_once_by_the_statement_or_the_method(lake, tmp_path):
    folder = tmp_path / "it's in"
    folder.mkdir()
    for n in range(3):
        (folder / f"{n}.csv").write_text(f"id\n{n}\n\n")
    lake.sql("COPY INTO shop.t FROM ? WITH (settle => '0s')", [str(folder)])
    (folder / "3.csv").write_text("id\nn/a\n")
    lake.ingest(str(folder), "shop.t", once=True, settle="0s", null=["n/a"])
    assert lake.sql("SELECT list(id ORDER BY id) FROM shop.t").value() == [0, 1, 2, None]
