"""The GIL, Ctrl-C, threads and forks."""

import signal
from concurrent.futures import ThreadPoolExecutor, wait

import pyarrow as pa
import pytest

import bergy

ENDLESS = "SELECT count(*) FROM range(1e15::BIGINT) WHERE hash(range) = 0"
# Its first rows come at once, and the rest never.
STALLING = "SELECT range FROM range(1e15::BIGINT) WHERE range < 1000000 OR hash(range) = 0"


def test_other_threads_run_during_a_query_and_can_stop_it(lake):
    lake.interrupt()  # nothing runs, so nothing is stopped
    waiting = lake.sql("FROM range(500000)")
    with ThreadPoolExecutor() as pool:
        query = pool.submit(lake.sql, ENDLESS)
        while not wait([query], timeout=0.2).done:
            lake.interrupt()
    assert isinstance(query.exception(), bergy.Interrupted)
    assert lake.sql("SELECT 1").value() == 1
    assert waiting.to_arrow().num_rows == 500000


@pytest.mark.parametrize(
    "work",
    [
        f"lake.sql('INSERT INTO shop.orders (id) {ENDLESS}')",
        f"orders.append(lake.sql('SELECT range AS id FROM ({STALLING})'))",
        f"lake.sql('{STALLING}').to_arrow()",
        f"lake.sql('{STALLING}').to_polars()",
        f"lake.sql('{STALLING}').to_dicts()",
        f"orders.bisect('SELECT ({ENDLESS}) = 0')",
    ],
    ids=["insert", "append", "to_arrow", "to_polars", "to_dicts", "procedure"],
)
def test_ctrl_c_stops_the_work_and_the_connection_goes_on(python, orders, work):
    process = python(f"""
import bergy, polars, pyarrow, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits that it is ignored
lake = bergy.connect()
orders = lake.table("shop.orders")
orders.scan()
try:
    threading.Timer(1, print, ["working"], {{"flush": True}}).start()
    {work}
except KeyboardInterrupt:
    print(lake.sql("SELECT count(*) FROM shop.orders").value())
""")
    assert process.stdout.readline() == "working\n"
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=120)[0] == "3\n"


def test_any_signal_handler_can_stop_the_work(lake):
    """As Airflow's timeouts do."""

    def time_out(*_):
        raise TimeoutError

    earlier = signal.signal(signal.SIGALRM, time_out)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(TimeoutError):
            lake.sql(ENDLESS)
    finally:
        signal.signal(signal.SIGALRM, earlier)


def test_threads_share_a_connection(orders):
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda key: orders.append([{"id": key}]), range(10, 22))) == 12
    assert sorted(orders.scan(where="id > 3", columns="id").rows()) == [(key,) for key in range(10, 22)]


def test_a_generator_that_uses_the_busy_connection_is_refused(lake, orders):
    def batches():
        yield from lake.sql("SELECT 5::BIGINT AS id").to_arrow().to_batches()

    with pytest.raises(bergy.InvalidInput, match="a connection of its own"):
        orders.append(pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches()))


def test_a_result_that_reads_a_generator_can_be_abandoned(output_of):
    script = """
import bergy, itertools, pyarrow as pa
batch = pa.record_batch({"id": pa.arange(0, 10000)})
endless = lambda: pa.RecordBatchReader.from_batches(batch.schema, (batch for _ in itertools.count()))
lake = bergy.connect()
for _ in range(5):
    result = lake.sql("FROM ?", [endless()])
print(next(result.rows()))
left_at_exit = lake.sql("FROM ?", [endless()])
"""
    assert output_of(script) == "(0,)\n"


def test_a_forked_child_must_connect_again(output_of, orders):
    script = """
import bergy, os, sys, warnings
warnings.simplefilter("ignore", DeprecationWarning)
lake = bergy.connect()
lake.sql("FROM shop.orders")
if os.fork() == 0:
    try:
        lake.sql("SELECT 1")
    except bergy.Unsupported as error:
        print(error.hint, bergy.connect().sql("SELECT sum(id) FROM shop.orders").value())
    del lake
    sys.exit()
print(os.wait()[1], lake.sql("SELECT sum(id) FROM shop.orders").value())
"""
    assert output_of(script) == "connect again in the child 6\n0 6\n"


def test_the_process_ends_well_while_a_daemon_thread_is_at_work(output_of):
    script = """
import threading, bergy
lake, started = bergy.connect(), threading.Event()
def work():
    while True:
        lake.sql("SELECT 1")
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
print("done")
"""
    assert [output_of(script) for _ in range(3)] == ["done\n"] * 3
