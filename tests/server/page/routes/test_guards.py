"""The token, --read-only, other sites, bad requests, and the page's own files."""

import re
from pathlib import Path

from server.page.stories import accident, ref

SOURCES = Path(__file__).resolve().parents[4] / "src/server/page"
ROUTES = re.findall(r'\{"(GET|POST)", "/api/([\w-]+)"', (SOURCES / "page.cc").read_text(encoding="utf-8"))
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def test_every_route_with_data_needs_the_token(bergy, serve):
    story, api = accident(bergy), serve(token="open-sesame")
    query = {"snapshot": story.good, "from": story.good, "to": story.bad}
    order = {"action": "tag", "snapshot": story.good, "tag": "good"}
    bodies = {"row-history": {"key": {"id": "1"}}, "preview": order}
    bodies["commit"] = order | {"effect": api.ask("preview", order)["effect"]}
    bergy.sql("CREATE VIEW shop.v AS SELECT 1 AS one")
    assert len(ROUTES) == 19
    for token, status in [(None, 401), ("open-sesam", 401), ("open-sesame", 200)]:
        api.server.token = token
        assert ref(bergy, "good") is None
        for _, route in ROUTES:
            api.ask(route, bodies.get(route), status, table="v" if route == "view" else "orders", **query)
    assert ref(bergy, "good") == story.good


def test_the_files_are_built_in_need_no_token_and_carry_the_policy(serve):
    server = serve(token="open-sesame").server
    server.token = None
    for file in (SOURCES / "assets").iterdir():
        response = server.call("GET", "/" if file.name == "index.html" else f"/page/{file.name}")
        assert (response.status, response.body) == (200, file.read_bytes())
        assert response.headers.get_content_type() == TYPES[file.suffix]
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
    assert server.call("GET", "/page/..%2Fpage.cc").status == server.call("GET", "/page/nothing.js").status == 404


def test_a_read_only_server_previews_and_does_not_commit(bergy, serve):
    story, api = accident(bergy), serve("--read-only")
    assert api.ask("server") == {
        "catalog": "lake",
        "read_only": True,
        "program": f"bergy --warehouse {bergy.warehouse}",
    }
    order = {"action": "revert", "snapshot": story.bad}
    preview = api.ask("preview", order)
    assert (preview["added"], preview["removed"]) == (4, 0)
    assert "read-only" in api.confirm(order, preview, 403)["message"]
    order = {"action": "undo", "operation": api.operation("DELETE")["id"]}
    assert "read-only" in api.confirm(order, api.ask("preview", order), 403)["message"]
    assert ref(bergy) == story.later


def test_another_site_cannot_commit(bergy, serve):
    story, api = accident(bergy), serve()
    order = {"action": "rollback", "snapshot": story.good}
    order["effect"] = api.ask("preview", order)["effect"]
    assert api.send("commit", order, {"Origin": "https://example.com"}).status == 403
    assert ref(bergy) == story.later


def test_bad_requests_are_told_what_is_wrong(bergy, serve):
    story, api = accident(bergy), serve()
    tag = {"action": "tag", "snapshot": story.good, "tag": "good"}
    for route, body, query, status, words in [
        ("history", None, {"table": "order"}, 404, "order"),
        ("rows", None, {}, 400, "snapshot"),
        ("rows", None, {"snapshot": "1 OR 1=1"}, 400, "64-bit integer"),
        ("rows", None, {"snapshot": "9223372036854775808"}, 400, "64-bit integer"),
        ("rows", None, {"snapshot": "7"}, 404, "no snapshot 7"),
        ("files", None, {"snapshot": story.good, "offset": "many"}, 400, "offset"),
        ("diff", None, {"to": story.bad, "key": "id); DROP TABLE shop.orders"}, 404, "column"),
        ("diff-by-partition", None, {"from": "(SELECT 1)", "to": story.bad}, 400, "64-bit integer"),
        ("preview", {"action": "sql", "snapshot": story.good}, {}, 400, "no action sql"),
        ("preview", tag | {"snapshot": int(story.good)}, {}, 400, "string"),
        ("preview", tag | {"tag": " "}, {}, 400, "needs a name"),
        ("preview", tag | {"tag": "main"}, {}, 400, "name of a branch"),
        ("preview", tag | {"retain_days": 2**62}, {}, 400, "1 to 100,000 days"),
        ("preview", {"action": "revert", "snapshot": story.bad, "branch": "mian"}, {}, 404, "mian"),
        ("preview", tag | {"retain_days": 0}, {}, 400, "1 to 100,000 days"),
        ("preview", tag | {"tag": story.bad}, {}, 400, "id of a snapshot"),
        ("preview", {"action": "undo"}, {}, 400, "needs its operation"),
        ("preview", {"action": "rewind", "time": 2**62}, {}, 400, "future"),
        ("preview", {"action": "publish-branch", "branch": "none"}, {}, 404, "none"),
        ("row-history", {"key": {"id": "one"}}, {}, 400, "cell of id"),
        ("row-history", {"key": {"di": "1"}}, {}, 404, "no column di"),
        ("commit", tag, {}, 400, "lacks the effect"),
    ]:
        assert words in api.ask(route, body, status, **query)["message"], (route, body, query)
    assert ref(bergy, "good") is None
