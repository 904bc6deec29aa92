"""The HTTP handler, against a server in the test."""
import http.server
import json
import queue
import subprocess
import threading

import pytest

from harness import BUILD, PATIENCE


class Endpoint(http.server.BaseHTTPRequestHandler):
    """The body is the status to answer with. A refusal quotes the credentials, as some do."""
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        status = int(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.put((self.client_address, self.headers))
        body = b"fine" if status == 200 else f"not for {self.headers['Authorization']}".encode()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("Retry-After", 3600)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.requests = queue.Queue()
        server.next = lambda: server.requests.get(timeout=PATIENCE)
        server.url = f"http://127.0.0.1:{server.server_port}/tasks"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_tasks_share_a_connection_and_carry_their_headers(daemon, server):
    daemon.start({"hooks": {"http": server.url, "core": 1}})
    tasks = [daemon("SUBMIT", "hooks", 200) for _ in range(2)]
    assert [daemon("RESULT", task) for task in tasks] == [b"fine"] * 2
    peers, headers = zip(server.next(), server.next())
    assert peers[0] == peers[1]
    assert [int(each["Executor-Task-Id"]) for each in headers] == tasks
    assert headers[0]["Executor-Attempt"] == "1"
    assert 0 < int(headers[0]["Executor-Budget-Ms"]) <= 300_000


def test_a_status_decides_between_failure_and_a_retry_after_the_time_asked(daemon, server):
    daemon.start({"hooks": {"http": server.url, "retry": {"backoff": "1ms"}}})
    assert daemon.refusal("CALL", "hooks", 422).code == "FAILED"
    task = daemon.main.json("AWAIT", daemon("SUBMIT", "hooks", 503), 0)
    assert (task["state"], "503" in task["error"]) == ("delayed", True)
    assert task["due_at"] - task["submitted_at"] >= 3_600_000


def test_a_reload_picks_up_a_rotated_secret(daemon, server):
    token = daemon.folder / "token"
    daemon.start({})
    for secret in ("first-token", "second-token"):
        token.write_text(secret + "\n")
        daemon.reload({"hooks": {"http": server.url, "core": 1, "headers": {
            "Authorization": {"file": "token", "prefix": "Bearer "}}}})
        daemon("CALL", "hooks", 200)
        assert server.next()[1]["Authorization"] == f"Bearer {secret}"


def test_secrets_are_sent_and_never_shown(daemon, server):
    (daemon.folder / "hooks.env").write_text("TOKEN=hush-token\n")
    settings = {"env_file": "hooks.env", "env": {"KEY": "hush-key"}, "retry": "none",
                "breaker": {"failures": 1},
                "headers": {"Authorization": "Bearer ${TOKEN}", "X-Key": {"env": "KEY"}}}
    url = server.url.replace("//", "//user:hush-password@") + "?key=hush-query"
    daemon.start({"hooks": {**settings, "http": url},
                  "down": {**settings, "http": url, "unix_socket": "absent.sock"}})
    shown = [str(daemon.refusal("CALL", name, 401)) for name in ("hooks", "down")]
    assert "401" in shown[0] and "not for" in shown[0]
    headers = server.next()[1]
    assert (headers["Authorization"], headers["X-Key"]) == ("Bearer hush-token", "hush-key")

    shown.append(subprocess.check_output([BUILD / "executord", "-c", daemon.config, "--print"]))
    daemon.save({"hooks": {**settings, "http": url.replace("http", "ftp")}})
    shown += [daemon.refusal("RELOAD"), json.dumps(daemon.status()), daemon("TASKS"), daemon.log]
    assert [text for text in shown if "hush" in str(text)] == []
