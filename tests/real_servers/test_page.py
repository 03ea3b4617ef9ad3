"""The page's routes and the tables' metrics, on remote catalogs over S3."""

from real_servers.lakes import SECRETS, kinds
from server.page.api import Api
from server.page.stories import accident
from server.running import Server
from support.inspection import ids


@kinds("postgres", "rest")
def test_a_loss_is_found_and_undone_while_another_writes(lake):
    story = accident(lake, f"{lake.db}.orders")
    with Server(lake, "--allow-root", lake.location("orders")) as server:
        api = Api(server)
        api.table["namespace"] = lake.db

        def alerts():
            return [table["alerts"] for table in api.ask("tables") if table["namespace"] == [lake.db]]

        [[alert]] = alerts()
        assert alert["snapshot"] == story.bad
        metrics = server.call("GET", "/metrics").body.decode()
        assert f'bergy_table_rows{{namespace="{lake.db}",table="orders"}} 7\n' in metrics
        assert [row[-1] for row in api.ask("row-history", {"key": {"id": "5"}})["rows"]] == ["INSERT", "DELETE"]

        order = {"action": "undo", "operation": api.operation(story.bad)["id"]}
        preview = api.ask("preview", order)
        assert [secret for secret in SECRETS if secret in f"{preview}{alert}{api.ask('server')}"] == []
        writer = lake.spark() if lake.kind == "rest" else lake  # these tests have no Spark on PostgreSQL
        writer.sql("INSERT INTO orders VALUES (11, 'west', 1)")
        api.confirm(order, preview)
        assert (ids(lake, "orders"), alerts()) == (list(range(12)), [[]])
