"""`listen`, the JSON API, and who may use them."""
import json
import os
import re
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import BUILD, PATIENCE, ROOT, until
from web import ANY_PORT, Client

UPPER = {"plugin": BUILD / "examples/plugin.so", "core": 2}
MARKUP = '<img src=x onerror="alert(1)">\r\nSet-Cookie: a=b'


def start(daemon, executors=None, **top):
    daemon.start(executors or {"upper": UPPER}, listen=ANY_PORT, **top)
    return Client(daemon)


def open_ports(daemon):
    process = Path(f"/proc/{daemon.process.pid}")
    descriptors = subprocess.run(["ls", "-l", process / "fd"], capture_output=True, text=True)
    rows = [line.split() for table in process.glob("net/tcp*")
            for line in table.read_text().splitlines()[1:]]
    return [int(row[1].split(":")[1], 16) for row in rows
            if row[3] == "0A" and f"socket:[{row[9]}]" in descriptors.stdout]


def connect(daemon, api):
    line = socket.create_connection((api.address.hostname, api.address.port), PATIENCE)
    daemon.connections.append(line)
    return line


def head(api, request, *headers):
    lines = [f"{request} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {api.token}"]
    return "\r\n".join([*lines, *headers, "", ""]).encode()


def log_in(api, link):
    """Returns the session's cookie and its key."""
    link = urlsplit(link)
    page = api("GET", f"{link.path}?{link.query}", Authorization=None)
    assert page.status == 200
    assert "HttpOnly" in page.headers["Set-Cookie"]
    assert page.headers["Referrer-Policy"] == "no-referrer"
    key = re.search(r'data-key="(\w+)"', page.body.decode())[1]
    return page.headers["Set-Cookie"].split(";")[0], f"Bearer {key}"


def test_a_port_is_open_only_while_the_config_asks(daemon, gate):
    executors = {"held": {"worker": gate.worker}}
    daemon.start(executors)
    assert open_ports(daemon) == []
    assert "listen: 127.0.0.1:9470" in daemon.ctl("console", status=1).stderr
    assert not list(daemon.folder.glob("*token*"))

    daemon.reload(executors, listen=ANY_PORT)
    idle, waiter = Client(daemon), Client(daemon)
    assert open_ports(daemon) == [idle.address.port]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        daemon.save({**executors, "upper": UPPER}, listen=address)
        assert f"cannot listen on {address}: Address already in use" in str(
            daemon.refusal("RELOAD"))
    status = idle.ok("GET", "/api/executors")
    assert address in status["config_error"] and len(status["executors"]) == 1

    waiter.send("POST", "/api/executors/held/call", "x")
    attempt = gate.next()
    daemon.reload(executors, listen="127.0.0.2:0")
    moved = Client(daemon)
    assert moved.address.hostname == "127.0.0.2" and open_ports(daemon) == [moved.address.port]
    assert idle.connection.sock.recv(1) == b""
    attempt.succeed("late")
    response = waiter.read()
    assert (response.body, response.headers["Connection"]) == (b"late", "close")
    assert moved("GET", "/healthz").status == 200

    daemon.reload(executors)
    assert open_ports(daemon) == []
    assert moved.connection.sock.recv(1) == b""


def test_listen_is_checked_and_printed(daemon):
    def run(listen, option):
        daemon.save({}, listen=listen)
        return subprocess.run([BUILD / "executord", "-c", daemon.config, option],
                              capture_output=True, text=True, timeout=PATIENCE)
    for written, meant in {9470: "127.0.0.1:9470", "localhost:80": "127.0.0.1:80", "none": None,
                           "[0::1]:9470": "[::1]:9470"}.items():
        assert json.loads(run(written, "--print").stdout)["listen"] == meant
    for mistake in (":9470", "127.0.0.1", "127.0.0.1:65536", "::1:9470", "web.invalid:80"):
        done = run(mistake, "--check")
        assert done.returncode == 1 and "write 127.0.0.1:9470" in done.stderr


def test_a_taken_port_stops_the_start(daemon):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        daemon.save({}, listen=taken.getsockname()[1])
        daemon.launch()
        assert daemon.wait() == 1
    assert "Address already in use; change `listen`" in daemon.log


def test_only_metrics_and_health_need_no_token(daemon):
    api = start(daemon)
    assert api("GET", "/healthz", Authorization=None).outcome == (200, "OK")
    metrics = api("GET", "/metrics", Authorization=None)
    assert b'executor="upper"' in metrics.body
    assert metrics.headers["Content-Type"].startswith("text/plain; version=0.0.4")

    almost = api.token[:-1] + ("0" if api.token[-1] != "0" else "1")
    for wrong in (None, "Bearer", f"Bearer {almost}", f"Bearer {api.token}0", api.token):
        for request in (("GET", "/api/executors"), ("POST", "/api/executors/upper/tasks", "x"),
                        ("GET", "/"), ("GET", "/console/login.js"), ("GET", "/nothing"),
                        ("GET", f"/api/executors?token={api.token}")):
            response = api(*request, Authorization=wrong)
            assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert daemon.status("upper")["submitted"] == 0


def test_other_sites_are_refused(daemon):
    api = start(daemon)
    for path in ("/metrics", "/api/executors"):
        for host in ("site.invalid", "localhost.site.invalid:9470", "127.0.0.1.site.invalid"):
            assert api("GET", path, Host=host).outcome == (403, "DENIED")
        for origin in ("http://site.invalid", "null", "http://127.0.0.1:1"):
            assert api("GET", path, Origin=origin, Sec_Fetch_Site="same-site").status == 403
        for host in ("localhost:8000", "[::1]:8000", "127.0.0.1"):
            assert api("GET", path, Host=host, Origin=f"http://{host}").status == 200
        behind_proxy = api("GET", path, Origin="https://ops.invalid", Sec_Fetch_Site="same-origin")
        assert behind_proxy.status == 200


def test_the_token_is_private_and_lasts_until_it_is_rotated(daemon):
    first = start(daemon).token
    file = daemon.folder / "tasks.db-token"
    assert file.stat().st_mode & 0o777 == 0o600
    daemon.stop()
    api = Client(daemon.start())
    assert daemon.ctl("token").stdout == file.read_text() == f"{first}\n"

    cookie, key = log_in(api, daemon("CONSOLE").decode())
    second = daemon.ctl("token", "rotate").stdout.strip()
    assert file.read_text().strip() == second != first
    assert api("GET", "/api/executors", Authorization=f"Bearer {second}").status == 200
    for ended in (f"Bearer {first}", key):
        assert api("GET", "/api/executors", Authorization=ended).status == 401
    assert api("GET", "/", Authorization=None, Cookie=cookie).status == 401
    daemon.stop()
    assert not re.search(r"[0-9a-f]{64}", daemon.log)

    for mode, text, fault in ((0o644, second, "wider than 0600"), (0o600, "", "64 hexadecimal")):
        file.write_text(text)
        file.chmod(mode)
        daemon.launch()
        assert daemon.wait() == 1 and fault in daemon.log


def test_a_link_works_once_and_its_cookie_opens_only_files(daemon):
    api = start(daemon)
    link = daemon.ctl("console").stdout.strip()
    path = link[link.index("/login"):]
    assert api.token not in link
    assert api("HEAD", path, Authorization=None).status == 401
    cookie, key = log_in(api, link)
    assert api("GET", path, Authorization=None).status == 401

    page = api("GET", "/", Authorization=None, Cookie=cookie)
    policy = page.headers["Content-Security-Policy"]
    assert page.status == 200 and "default-src 'none'" in policy and "unsafe" not in policy
    assert api("GET", "/console/none.js", Authorization=None, Cookie=cookie).status == 404
    assert api("GET", "/api/executors", Authorization=key).status == 200
    assert api("GET", "/api/executors", Authorization=None, Cookie=cookie).status == 401
    for secret in (cookie, link):
        assert api("GET", "/api/doctor", Authorization=f"Bearer {secret[-64:]}").status == 401


@pytest.mark.skipif(os.geteuid() != 0, reason="acts as another user")
def test_a_session_has_the_name_and_the_rights_of_its_admin(daemon):
    user = 61001
    top = {"socket_group": user, "listen": ANY_PORT}
    api = Client(daemon.start({"upper": UPPER}, admins=[user], **top))
    with open(BUILD / "executorctl", "rb") as program:  # The user may not reach the build folder.
        as_user = {"user": user, "group": user, "extra_groups": [], "pass_fds": [program.fileno()],
                   "executable": f"/proc/self/fd/{program.fileno()}"}
        _, key = log_in(api, daemon.ctl("console", **as_user).stdout.strip())
        assert api("POST", "/api/executors/upper/tune", {"max": 5}, Authorization=key).status == 200
        assert api.ok("GET", "/api/history?limit=1")[0]["user"] == user

        daemon.reload({"upper": UPPER}, **top)
        assert api("GET", "/api/executors", Authorization=key).outcome == (403, "DENIED")
        for command in ("console", "token"):
            assert "DENIED" in daemon.ctl(command, status=1, **as_user).stderr


def test_submit_and_results(daemon):
    api = start(daemon, {"upper": {**UPPER, "order": "priority"}})
    payload = bytes(range(256)) * 1000
    accepted = api("POST", "/api/executors/upper/tasks", payload)
    assert accepted.status == 202
    kept_alive = api.connection.sock
    result = api("GET", f"/api/tasks/{accepted.json['id']}/result")
    assert result.body == payload.upper()
    assert result.headers["Content-Type"] == "application/octet-stream"
    assert result.headers["X-Content-Type-Options"] == "nosniff"

    for path in ("call", "tasks?wait", "tasks?wait=1m"):
        for body, expected in ((b"", b""), (iter([b"in ", b"chunks"]), b"IN CHUNKS")):
            done = api("POST", f"/api/executors/upper/{path}", body)
            assert (done.status, done.body) == (200, expected)
            assert daemon.task(done.headers["Executor-Task-Id"])["state"] == "succeeded"

    options = "priority=-3&delay=1h&deadline=2h&unique=a%20b%26c&key=DURABLE&durable&wait=false"
    later = api.submit("upper", "later", options)
    task = api.ok("GET", f"/api/tasks/{later}")
    assert task == daemon.task(later)
    assert (task["priority"], task["unique"], task["key"]) == (-3, "a b&c", "DURABLE")
    for time, hours in ("due_at", 1), ("deadline_at", 2):
        assert 0 <= task[time] - task["submitted_at"] - hours * 3_600_000 < PATIENCE * 1000
    assert api.submit("upper", "later", "unique=a+b%26c") == later
    assert api("POST", "/api/executors/upper/tasks?unique=a+b%26c", "x").status == 409
    assert api("GET", f"/api/tasks/{later}/payload").body == b"later"
    assert api("GET", f"/api/tasks/{later}/result?timeout=0").outcome == (202, "TIMEOUT")
    unfinished = api("POST", "/api/executors/upper/tasks?delay=1h&wait=1ms", "x")
    assert unfinished.outcome == (202, "TIMEOUT")
    assert daemon.task(unfinished.json["id"])["state"] == "delayed"
    assert api.ok("POST", f"/api/tasks/{later}/cancel") == {"code": "OK"}
    assert api("GET", f"/api/tasks/{later}/result").outcome == (410, "CANCELLED")
    assert api.connection.sock is kept_alive


def test_failed_tasks_are_listed_retried_and_purged(daemon, gate):
    api = start(daemon, {"held": {"worker": gate.worker, "core": 1}})
    ids = [api.submit("held") for _ in range(3)]
    for _ in ids:
        gate.next().fail(MARKUP)
    for task in ids:
        failed = api("GET", f"/api/tasks/{task}/result")
        assert failed.status == 422
        assert failed.json == {"code": "FAILED", "error": MARKUP, "id": task}
    page = api.ok("GET", "/api/tasks?state=failed&limit=2")
    rest = api.ok("GET", f"/api/executors/held/tasks?state=failed&after={page['next']}")
    assert sorted(task["id"] for task in page["tasks"] + rest["tasks"]) == sorted(ids)

    assert api("POST", "/api/tasks/ALL/retry").status == 404
    assert api.ok("DELETE", f"/api/tasks/{ids[0]}") == {"count": 1}
    assert api.ok("POST", f"/api/tasks/{ids[1]}/retry") == {"count": 1}
    attempt = gate.next()
    assert [busy["task"] for busy in api.ok("GET", "/api/running")["running"]] == [ids[1]]
    assert api("POST", "/api/executors/held/drain?timeout=1ms").outcome == (504, "TIMEOUT")
    assert api.ok("POST", "/api/executors/held/retry") == {"count": 1}
    attempt.succeed()
    gate.next().succeed()
    assert api("POST", "/api/executors/held/drain").outcome == (200, "OK")
    assert api.ok("DELETE", "/api/executors/held/tasks?state=succeeded") == {"count": 2}


def test_settings_and_operations(daemon):
    api = start(daemon, {"upper": {**UPPER, "max": 4, "uses": ["db"]}}, resources={"db": 3})
    upper = "/api/executors/upper"
    assert api("POST", f"{upper}/tune", {
        "max": 9, "timeout": "5s", "prestart": True, "retry": {"attempts": 3}, "rate": None,
    }).outcome == (200, "OK")
    settings = api.ok("GET", upper)["settings"]
    assert (settings["max"], settings["timeout"], settings["prestart"]) == (9, "5s", True)
    assert settings["retry"]["attempts"] == 3
    held = api("POST", f"{upper}/tune", {"max": 6})
    assert held.outcome == (202, "HELD") and held.json["detail"]
    assert api("POST", f"{upper}/tune?force").outcome == (200, "OK")
    assert daemon.status("upper")["max"] == 6
    assert api.ok("GET", f"{upper}/history") == daemon.main.json("HISTORY", "EXECUTOR", "upper")

    api.ok("POST", "/api/rollback?executor=upper")
    assert daemon.status("upper")["max"] == 9
    api.ok("POST", f"{upper}/reset?force=true")
    assert daemon.status("upper")["max"] == 4
    api.ok("POST", "/api/rollback?executor=upper&revision=2")
    assert daemon.status("upper")["max"] == 9
    api.ok("POST", f"{upper}/pause?for=1h")
    assert daemon.status("upper")["paused_ms"] > 3_000_000
    api.ok("POST", f"{upper}/resume")
    assert daemon.status("upper")["state"] == "running"
    api.ok("POST", "/api/resources/db/limit?for=1h&to=1")
    assert daemon.status()["resources"][0]["limit"] == 1
    api.ok("POST", "/api/resources/db/reset")
    assert daemon.status()["resources"][0]["limit"] == 3
    assert api.ok("POST", f"{upper}/restart") == api.ok("POST", "/api/reload") == {"code": "OK"}
    assert "canary" in api("POST", f"{upper}/promote").json["error"]
    assert api.ok("GET", f"{upper}/series").keys() == daemon.main.json("SERIES", "upper").keys()
    assert api.ok("GET", f"{upper}/running") == {"running": []}
    for path in ("/api/doctor", f"{upper}/doctor"):
        assert api.ok("GET", path)["estimates"][0]["executor"] == "upper"


def test_mistakes_name_their_cause(daemon):
    api = start(daemon)
    upper = "/api/executors/upper"
    for request, status, cause in (
        (("GET", "/api/executors/uper"), 404, "uper"),
        (("GET", "/api/tasks/999999"), 404, "999999"),
        (("GET", "/api/tasks/" + "9" * 30), 400, "a task's id"),
        (("GET", "/api/%ff<b>"), 404, "/api/\ufffd<b>"),
        (("POST", "/api/backup"), 404, "no path"),
        (("PUT", f"{upper}/tasks", "x"), 405, "POST, GET, DELETE"),
        (("POST", f"{upper}/tasks?dealy=5s", "x"), 400, "'dealy'; this request takes durable"),
        (("POST", f"{upper}/tasks?delay=5", "x"), 400, "a time with a unit"),
        (("POST", f"{upper}/tasks?delay=5s%00", "x"), 400, "a time with a unit"),
        (("POST", f"{upper}/tasks?wait=soon", "x"), 400, "a time with a unit"),
        (("POST", f"{upper}/tasks?key=a&key=b", "x"), 400, "key is given twice"),
        (("POST", f"{upper}/tasks?durable=maybe", "x"), 400, "true or false"),
        (("POST", "/api/rollback?revision=EXECUTOR"), 400, "a whole number"),
        (("POST", f"{upper}/pause", {"for": "1h"}), 400, "takes no body"),
        (("POST", f"{upper}/tune", "max=3"), 400, "JSON object"),
        (("POST", f"{upper}/tune", "[]"), 400, "JSON object"),
        (("POST", f"{upper}/tune", {"mxa": 3}), 400, "did you mean max"),
        (("POST", f"{upper}/tune", {"max": 3, "force": False}), 400, "put it in the query"),
        (("POST", f"{upper}/tune", {f"k{n}": 1 for n in range(40)}), 400, "at most 29 settings"),
    ):
        response = api(*request)
        assert response.status == status and cause in response.json["error"], response.body
    status = daemon.status()
    assert (status["revision"], status["executors"][0]["submitted"]) == (1, 0)


def test_a_large_body_is_refused_before_it_is_sent(daemon):
    api = start(daemon, max_payload="1KiB")
    submit = "/api/executors/upper/tasks"
    assert api("POST", submit, b"x" * 1024).status == 202
    for body in (b"x" * 1025, b"x" * 20_000_000, iter([b"x" * 1000] * 100)):
        assert api("POST", submit, body).outcome == (413, "TOOBIG")
    line = connect(daemon, api)
    line.sendall(head(api, f"POST {submit}", "Content-Length: 5000000000", "Expect: 100-continue"))
    assert line.recv(4096).startswith(b"HTTP/1.1 413")

    line = connect(daemon, api)
    line.sendall(head(api, f"POST {submit}", "Content-Length: 10") + b"cut", socket.MSG_MORE)
    line.shutdown(socket.SHUT_WR)
    assert line.recv(1) == b""
    assert api.ok("GET", "/api/executors/upper")["submitted"] == 1


def test_bodies_under_way_are_bounded_together(daemon):
    api = start(daemon)

    def announce():
        line = connect(daemon, api)
        line.sendall(head(api, "POST /api/executors/upper/tasks", f"Content-Length: {16 << 20}",
                          "Expect: 100-continue"))
        return int(line.recv(4096).split()[1])
    assert [announce() for _ in range(21)] == [100] * 20 + [429]
    assert api("POST", "/api/executors/upper/call", "small").body == b"SMALL"
    daemon.connections[-2].close()
    until(lambda: announce() == 100)


def test_concurrent_and_pipelined_submits_each_get_their_own_id(daemon):
    api = start(daemon)
    lines = [connect(daemon, api) for _ in range(20)]
    submit = "POST /api/executors/upper/tasks"
    for number, line in enumerate(lines):
        line.sendall(b"".join(
            head(api, submit, "Content-Length: 5", f"Connection: {end}") + b"a%02d-%d" % (number, n)
            for n, end in enumerate(["keep-alive"] * 4 + ["close"])))
    for number, line in enumerate(lines):
        with line.makefile() as responses:
            ids = re.findall(r'{"id":(\d+)}', responses.read())
        assert [daemon("RESULT", task) for task in ids] == [
            b"A%02d-%d" % (number, n) for n in range(5)]


def test_a_client_that_leaves_ends_its_call(daemon, gate):
    api = start(daemon, {"held": {"worker": gate.worker, "core": 1, "queue": 2, "durable": False}})
    api.submit("held")
    attempt = gate.next()
    leavers = [Client(daemon).send("POST", f"/api/executors/held/{path}", path)
               for path in ("call", "tasks?wait")]
    daemon.await_status("held", queued=2)
    busy = api("POST", "/api/executors/held/tasks", "x")
    assert busy.outcome == (429, "BUSY") and busy.headers["Retry-After"] == "1"
    for leaver in leavers:
        leaver.connection.close()
    daemon.await_status("held", queued=1, cancelled=1)
    attempt.succeed()
    assert gate.next().succeed().payload == "tasks?wait"


def test_a_stop_answers_every_waiter(daemon, gate):
    api = start(daemon, {"held": {"worker": gate.worker, "core": 1}})
    running = Client(daemon).send("POST", "/api/executors/held/call", "x")
    attempt = gate.next()
    stored = Client(daemon).send("POST", "/api/executors/held/tasks?wait&delay=1h", "x")
    draining = Client(daemon).send("POST", "/api/executors/held/drain")
    connect(daemon, api).sendall(b"GET /never-fini")
    daemon.await_status("held", delayed=1)
    daemon.begin_stop()
    assert api("GET", "/healthz").outcome == (503, "SHUTDOWN")
    attempt.succeed("in time")
    assert running.read().body == b"in time"
    refusal = stored.read()
    assert refusal.outcome == draining.read().outcome == (503, "SHUTDOWN")
    assert daemon.wait() == 0
    assert daemon.start().task(refusal.json["id"])["state"] == "delayed"


def test_connections_are_bounded_and_strangers_give_way(daemon):
    daemon.save({"upper": UPPER}, listen=ANY_PORT)
    daemon.launch(prefix=["prlimit", "--nofile=64"])
    api = Client(daemon.await_ready())
    strangers = [connect(daemon, api) for _ in range(8)]
    clients = [Client(daemon) for _ in range(8)]
    for client, stranger in zip(clients, strangers):
        client.ok("GET", "/api/executors")
        assert stranger.recv(1) == b""
    assert connect(daemon, api).recv(4096).startswith(b"HTTP/1.1 429")
    clients[0].connection.sock.shutdown(socket.SHUT_WR)
    assert clients[0].connection.sock.recv(1) == b""
    api.ok("GET", "/api/executors")


def test_an_open_connection_does_not_wake_the_daemon(daemon):
    api = start(daemon)
    api.ok("GET", "/api/executors")
    stat = Path(f"/proc/{daemon.process.pid}/schedstat")
    readings = []

    def has_slept():
        readings.append(stat.read_text())
        return len(readings) > 12 and len(set(readings[-12:])) == 1
    until(has_slept)


def test_the_curl_recipe_in_the_docs(daemon):
    api = start(daemon)
    section = (ROOT / "docs/http.md").read_text().split("## The API with curl")[1]
    script = section.split("```sh\n")[1].split("```")[0]
    environment = {"PATH": f"{BUILD}:{os.environ['PATH']}", "EXECUTORD_SOCKET": daemon.socket}
    done = subprocess.run(["bash", "-ec", script.replace("127.0.0.1:9470", api.address.netloc)],
                          env=environment, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    assert re.match(r'HELLO{"id":\d+}\n{"code":"OK"}\n{"name":"upper",.*"max":16,', done.stdout)


def test_it_listens_on_ipv6(daemon):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this host has no IPv6")
    api = Client(daemon.start({"upper": UPPER}, listen="[::1]:0"))
    assert api.address.hostname == "::1"
    assert daemon("RESULT", api.submit("upper", "abc")) == b"ABC"
