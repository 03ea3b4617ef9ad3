"""Write, audit, publish."""

import pytest

import bergy

POSITIVE = "SELECT min(amount) > 0 FROM candidate"
FEW = "SELECT count(*) <= $most FROM candidate;"


def ids(source):
    return sorted(key for (key,) in source.scan(columns="id").rows())


def stage(table, *checks, amount=5, meanwhile=lambda: None, **options):
    with table.write_audit_publish(*checks, **options) as staged:
        staged.append([{"id": 4, "amount": amount}])
        staged.delete("id = 1")
        assert (ids(staged), ids(table)) == ([2, 3, 4], [1, 2, 3])
        meanwhile()
    return staged


@pytest.mark.parametrize("checks", [(), (POSITIVE, FEW)])
def test_a_clean_exit_publishes(orders, checks):
    staged = stage(orders, *checks, params={"most": 3})
    assert ids(orders) == [2, 3, 4]
    assert staged.published == orders.current_snapshot
    assert list(orders.refs) == ["main"]


def test_a_check_that_fails_is_named_and_main_is_untouched(orders, caplog):
    before = orders.current_snapshot
    with pytest.raises(bergy.CheckFailed) as caught:
        stage(orders, POSITIVE, FEW, params={"most": 3}, amount=-1, branch="monday")
    assert POSITIVE in str(caught.value)
    assert FEW not in str(caught.value)
    assert orders.current_snapshot == before
    assert ids(orders.branch("monday")) == [2, 3, 4]
    assert "the branch monday of shop.orders is kept" in caplog.text


@pytest.mark.parametrize(
    "check",
    ["SELECT NULL::BOOLEAN", "SELECT true WHERE false", "SELECT count(*) FROM candidate", "SELECT true FROM candidate"],
)
def test_only_one_true_is_true(orders, check):
    with pytest.raises((bergy.CheckFailed, bergy.InvalidInput)):
        stage(orders, POSITIVE, check)
    assert ids(orders) == [1, 2, 3]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_exception_publishes_nothing(orders, error):
    def fail():
        raise error

    with pytest.raises(error):
        stage(orders, meanwhile=fail, keep_failed=False)
    assert (ids(orders), list(orders.refs)) == ([1, 2, 3], ["main"])


def test_the_checks_see_what_others_committed_meanwhile(rival, orders):
    def insert():
        rival.sql("INSERT INTO shop.orders VALUES (8, 'west', 1)")

    with pytest.raises(bergy.CheckFailed):
        stage(orders, FEW, params={"most": 3}, meanwhile=insert)
    assert orders.delete("id = 8") == 1
    stage(orders, FEW, params={"most": 4}, meanwhile=insert)
    assert ids(orders) == [2, 3, 4, 8]


def test_a_clash_with_main_is_a_conflict(rival, orders):
    with pytest.raises(bergy.Conflict, match="both sides changed"):
        stage(orders, meanwhile=lambda: rival.sql("UPDATE shop.orders SET amount = 11 WHERE id = 1"))
    assert ids(orders) == [1, 2, 3]


def test_the_first_write_of_a_table(lake):
    lake.sql("CREATE TABLE shop.new (id BIGINT)")
    table = lake.table("shop.new")
    with table.write_audit_publish("SELECT count(*) = 1 FROM candidate") as staged:
        staged.append([{"id": 1}])
        assert table.current_snapshot is None
    assert ids(table) == [1]


def test_a_branch_that_exists_is_neither_published_nor_dropped(orders):
    orders.create_branch("theirs").delete("true")
    with pytest.raises(bergy.AlreadyExists):
        stage(orders, branch="theirs", keep_failed=False)
    assert (ids(orders), ids(orders.branch("theirs"))) == ([1, 2, 3], [])


def test_what_was_rolled_back_meanwhile_is_not_brought_back(orders, rival):
    good = orders.current_snapshot
    orders.append([{"id": 666}])
    publishing = orders.write_audit_publish()
    publishing.__enter__().append([{"id": 4}])
    rival.table("shop.orders").rollback_to_snapshot(good)
    rival.table("shop.orders").append([{"id": 5}])
    with pytest.raises(bergy.Conflict, match="rolled back"):
        publishing.__exit__(None, None, None)
    assert ids(orders) == [1, 2, 3, 5]


def test_two_jobs_publish_to_a_table_that_was_empty(lake):
    lake.sql("CREATE TABLE shop.new (id BIGINT)")
    table = lake.table("shop.new")
    with table.write_audit_publish() as first:
        first.append([{"id": 1}])
        with table.write_audit_publish() as second:
            second.append([{"id": 2}])
    assert ids(table) == [1, 2]


def test_what_would_not_be_staged_on_a_branch_is_refused(lake):
    lake.sql("CREATE TABLE shop.new (id BIGINT) TBLPROPERTIES ('write.wap.enabled' = 'true')")
    table = lake.table("shop.new")
    with pytest.raises(bergy.InvalidInput, match="main"):
        table.write_audit_publish(branch="main").__enter__()
    lake.sql("SET spark.wap.id = 'job'")
    with pytest.raises(bergy.InvalidInput, match=r"spark\.wap\.id"):
        table.write_audit_publish().__enter__()
    assert table.refs == {}
