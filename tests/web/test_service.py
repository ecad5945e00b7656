"""The HTTP service: its answers, requests that are sent twice, and who may call."""

import json
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import psutil
import pytest
from kinds import AB, hill, told
from serving import TOKEN, served
from test_docs import blocks

import sondage as sd
from sondage.web import replies, watcher

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def campaign(tmp_path):
    return sd.Campaign(AB, sd.Maximize("y"), path=tmp_path)


@pytest.fixture
def client(campaign):
    with served(campaign.path) as client:
        yield client


def post(client, action, status=200, /, **body):
    response = client.post(f"/api/{action}", json=body)
    assert response.status_code == status, response.text
    return response.json() if status == 200 else response.json()["detail"]


def test_it_asks_what_python_would_and_answers_as_the_commands_do(client, sondage):
    twin = sd.Campaign(AB, sd.Maximize("y"))
    for i in range(10):
        (run,), same = post(client, "ask", request_id=i), twin.ask()
        assert dict(same).items() <= run.items()
        assert post(client, "tell", **run, **hill(run)) == {"run": i + 1, "status": "done"}
        twin.tell({**same, **hill(same)})
    replies.Suggestion(**run)
    post(client, "ask", n=4, request_id="batch")
    assert post(client, "fail", run=11, cause="conditions")["status"] == "failed"
    assert post(client, "cancel", run=12)["status"] == "cancelled"
    assert post(client, "tell", rows=[{"run": 13, "y": None}]) == [{"run": 13, "status": "failed"}]
    assert post(client, "exclude", run=1)["status"] == "excluded"
    assert post(client, "restore", run="1") == {"run": 1, "status": "done"}
    status = client.get("/api/status").json()
    assert status == sondage.json("status") == replies.Status(**status).model_dump()
    assert status.keys() == replies.Status.model_fields.keys()
    runs = json.loads(client.get("/api/runs").text, parse_constant=pytest.fail)
    assert [run["y"] for run in runs[9:]] == [hill(run)["y"], None, None, None, None]
    expected = sd.Campaign.open(".").predict(at := {"a": 0.2, "b": 0.7})
    assert post(client, "predict", settings=at) == {
        k: v.tolist() for k, v in vars(expected).items()
    }


@pytest.mark.parametrize(
    ("action", "body", "words"),
    [
        ("tell", {"run": 9, "y": 1}, ["9", "y=1"]),
        ("tell", {"run": 1, "y": "much"}, ["1", "y=much"]),
        ("tell", {"run": 1, "yy": 1}, ["1", "yy=1"]),
        ("fix", {"run": 1, "changes": {"a": 50}}, ["1", "a=50"]),
        ("fail", {"run": 1, "cause": "fate"}, ["1", "--cause", "fate"]),
        ("ask", {"n": 0, "request_id": "x"}, ["-n", "0"]),
    ],
)
def test_mistakes_get_the_command_lines_message(action, body, words, campaign, client, sondage):
    campaign.ask()
    assert post(client, action, 400, **body) == sondage(action, *words, status=2).err.strip()


def test_odd_bodies_are_refused_and_none_can_name_a_file(campaign, client, tmp_path):
    campaign.tell([{"a": 0, "b": 0, "y": 0}, {"a": 1, "b": 1, "y": 1}])
    (sheet := tmp_path / "sheet.csv").write_text("a,b,y\n0.5,0.5,1\n")
    path, huge, before = json.dumps(str(sheet)), "9" * 400, campaign.history()
    for action, body in [
        ("tell", path),
        ("tell", f'{{"request_id": 1, "rows": {path}}}'),
        ("tell", f'{{"request_id": 1, "rows": [{path}]}}'),
        ("predict", f'{{"settings": {path}}}'),
        ("ask", f'{{"request_id": 1, "among": {path}}}'),
        ("ask", f'{{"request_id": 1, "context": {path}}}'),
        ("ask", f'{{"request_id": 1, "to": {path}}}'),
        ("ask", '{"request_id": 1, "acquisition": "os:getcwd"}'),
        ("ask", f'{{"request_id": 1, "n": {huge}}}'),
        ("ask", '{"request_id": "\\ud800"}'),
        ("ask", '{"request_id": ""}'),
        ("ask", ""),
        ("ask", "{"),
        ("ask", "[" * 100_000),
        ("tell", '{"request_id": 1, "a": 0, "b": 0, "y": Infinity}'),
        ("tell", f'{{"request_id": 1, "a": {huge}, "b": 0, "y": 1}}'),
        ("tell", '{"request_id": 1, "a": [0], "b": 0, "y": 1}'),
        ("tell", '{"request_id": 1, "a": 0, "b": 0, "\\ud800": 1}'),
        ("tell", '{"run": 1, "rows": []}'),
        ("tell", '{"run": NaN, "a": 0, "b": 0, "y": 1}'),
        ("cancel", f'{{"run": {huge}}}'),
        ("cancel", '{"run": null}'),
        ("cancel", '{"run": true}'),
        ("fix", '{"run": 1, "changes": {"y": {"z": 1}}}'),
        ("predict", '{"settings": []}'),
        ("predict", f'{{"settings": {{"a": {huge}, "b": null}}}}'),
        ("predict", '{"settings": {"a": 0, "b": 0}, "result": "os:getcwd"}'),
    ]:
        response = client.post(f"/api/{action}", content=body, headers=JSON)
        assert response.status_code == 400, body[:80]
        assert isinstance(response.json()["detail"], str)
    assert campaign.history() == before


def test_null_is_a_failed_reading_of_any_result(tmp_path):
    campaign = sd.Campaign(
        AB, sd.Maximize("y"), results=dict.fromkeys("yw", sd.Result()), path=tmp_path
    )
    campaign.ask(2)
    with served(tmp_path) as client:
        assert post(client, "tell", run=1, w=None)["status"] == "open"
        assert "no result" in post(client, "tell", 400, run=1, w=None, status="open")
        post(client, "tell", rows=client.get("/api/runs").json())  # empty cells, and no failures
        assert post(client, "tell", run=2, y=None)["status"] == "failed"
    assert campaign.table()["status"] == ["open", "failed"]


def test_what_could_be_doubled_needs_an_id(client, campaign):
    outside = {"a": 0.1, "b": 0.2, "y": 3}
    for action, body in (("ask", {}), ("tell", outside), ("tell", {"rows": [outside]})):
        assert 'needs a "request_id"' in post(client, action, 400, **body)
    for _ in range(2):
        client.post("/api/tell", json=outside, headers={"Idempotency-Key": "k"})
    assert post(client, "tell", **dict(reversed(outside.items())), request_id="k")["run"] == 1
    assert "different request" in post(client, "tell", 409, **outside | {"y": 4}, request_id="k")
    assert "different request" in post(client, "ask", 409, request_id="k")
    assert campaign.table()["y"] == [3]


def test_resending_is_safe_after_a_restart_and_after_later_changes(campaign):
    requests = [
        ("ask", {"n": 3}),
        ("tell", {"run": 1, "y": 1}),
        ("tell", {"a": 0, "b": 0, "y": 5}),
        ("fix", {"run": 1, "changes": {"y": 2}}),
        ("fix", {"run": 1, "changes": {"y": 2}}),  # changes nothing, until it is sent late
        ("fail", {"run": 2}),
        ("fail", {"run": 2}),
        ("cancel", {"run": 3}),
    ]

    def send_all():
        with served(campaign.path) as client:
            return [
                post(client, action, **body, request_id=i)
                for i, (action, body) in enumerate(requests)
            ]

    first = send_all()
    campaign.fix(1, {"y": 3})
    campaign.tell({"run": 2, "y": 4})
    campaign.restore(3)
    before, again = campaign.history(), send_all()
    assert again[:5] == first[:5]
    assert campaign.history() == before
    assert "Run 1 was confirmed as it stood." in [event["text"] for event in before]
    assert campaign.table()["status"] == ["done", "done", "open", "done"]


def test_copies_that_arrive_together_count_once(campaign, client):
    """The log is held, so that all are under way at once, in two servers. Looking goes on."""
    campaign.ask()
    with served(campaign.path) as other, ThreadPoolExecutor(6) as pool:
        with closing(sqlite3.connect(campaign.path / "campaign.sqlite")) as db:
            db.execute("BEGIN IMMEDIATE")
            copies = [pool.submit(post, c, "ask", request_id="one") for c in [client, other] * 3]
            time.sleep(0.2)
            assert client.get("/api/status").json()["runs"] == 1
            assert not any(copy.done() for copy in copies)
        assert {copy.result()[0]["run"] for copy in copies} == {2}
    assert len(campaign.pending) == 2


def test_ids_work_in_python_too():
    campaign = told(AB, sd.Maximize("y"), hill, 3)
    rows = campaign.runs.drop(columns="run")
    assert campaign.tell(rows, request_id="a") == campaign.tell(rows, request_id="a")
    with pytest.raises(sd.SondageError, match="different request"):
        campaign.tell(rows.assign(y=rows["y"] + 1e-12), request_id="a")
    assert len(campaign.runs) == 6


def test_other_sites_and_large_bodies_are_refused(campaign, client):
    ask, port = '{"request_id": 1}', client.base_url.port
    for status, headers, body in [
        (403, {"Host": f"site.example:{port}"}, ask),
        (403, {"Host": "127.0.0.1.site.example"}, ask),
        (403, {"Host": "site.example", "Origin": "http://site.example"}, ask),
        (403, {"Origin": "http://site.example"}, ask),
        (403, {"Origin": f"http://127.0.0.1:{port + 1}"}, ask),
        (403, {"Origin": "null"}, ask),
        (403, {"Sec-Fetch-Site": "same-site"}, ask),
        (415, {"Content-Type": "text/plain"}, ask),
        (413, {}, ask + " " * 2**20),
        (413, {}, iter([ask.encode(), *[b" " * 2**16] * 16])),  # with no length declared
    ]:
        assert client.post("/api/ask", content=body, headers=JSON | headers).status_code == status
    assert not campaign.pending
    assert "frame-ancestors 'none'" in client.get("/").headers["content-security-policy"]
    assert client.get("/static/..%2Fapi.py").status_code == 404
    own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
    assert client.post("/api/ask", content=ask, headers=JSON | own).status_code == 200


def test_a_token_guards_all_that_holds_data(campaign):
    with served(campaign.path, TOKEN) as client:
        described = client.get("/openapi.json").json()
        assert described["paths"]["/api/ask"]["post"]["security"]
        assert '"type": [' not in json.dumps(described)  # the oldest FastAPI refuses such a list
        routes = [(method, path) for path, each in described["paths"].items() for method in each]
        assert len(routes) == 10
        for method, path in [*routes, ("get", "/news")]:
            for given in ("", "Bearer", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}"):
                assert (
                    client.request(method, path, headers={"Authorization": given}).status_code
                    == 401
                )
        headers = {"Authorization": f"Bearer {TOKEN}", "Host": "reactor.example"}
        assert client.get("/api/runs", headers=headers).json() == []


def test_it_does_not_start_unsafely(campaign, sondage, monkeypatch):
    monkeypatch.delenv("SONDAGE_TOKEN", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in sondage("serve", "--port", taken.getsockname()[1], status=2).err
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It listened."))
    for host in ("0.0.0.0", "::", "", "reactor.example"):
        assert "needs a token" in sondage("serve", "--host", host, status=2).err
    assert "at least 16" in sondage("serve", "--token", "short", status=2).err
    assert "no campaign.toml" in sondage("-C", "elsewhere", "serve", status=2).err


def test_the_page_is_drawn_only_after_a_change_and_a_rest(campaign, monkeypatch):
    monkeypatch.setattr(watcher, "REST", 1e6)
    painter = watcher.Painter(sd.Campaign.open(campaign.path))
    seen = json.loads(painter.news("", eager=False))["version"]
    assert painter.news(seen, eager=True) is None
    campaign.ask()
    assert painter.news(seen, eager=False) is None
    assert "Run 1" in json.loads(painter.news(seen, eager=True))["desk"]


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a signal.")
@pytest.mark.slow
def test_the_command_serves_the_manuals_example_and_ends_cleanly(tmp_path, monkeypatch, capsys):
    toml = Path(tmp_path, "campaign.toml")
    toml.write_text(text := blocks("docs/first-campaign.md", "toml")[0], encoding="utf-8")
    monkeypatch.setenv("no_proxy", "*")
    words = [sys.executable, "-m", "sondage", "-C", tmp_path, "serve", "--port", "0"]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            url = server.stdout.readline().split()[4].rstrip(",")
            assert url.startswith("http://127.0.0.1:")
            exec(blocks("docs/http.md", "python")[0].replace("http://127.0.0.1:8765", url), {})
            assert capsys.readouterr().out.count("'done'") == 3
            toml.write_text("[variables")
            assert "campaign.toml" in httpx.get(f"{url}/news", timeout=60).json()["detail"]
            toml.write_text(text, encoding="utf-8")
            assert "3 done" in httpx.get(f"{url}/news", timeout=60).json()["html"]
            assert max(child.nice() for child in psutil.Process(server.pid).children()) > 0
        finally:
            server.send_signal(signal.SIGINT)
        # The pipes close only once its helpers have ended too.
        assert server.communicate(timeout=20) == ("", "")
