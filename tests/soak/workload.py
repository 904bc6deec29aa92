"""Rounds of tasks for every kind of handler, each disturbed while it is under way."""
import collections
import http.server
import random
import signal
import subprocess
import sys
import threading
import urllib.parse
import urllib.request
from pathlib import Path

from harness import BUILD, PATIENCE, Connection

# How many tasks each executor gets in a round, and the size of the largest.
MIX = {"command": (2, 2000), "worker": (20, 2000), "plugin": (40, 2000), "http": (4, 2000),
       "memory": (40, 64000)}


class Upper(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).upper()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Workload:
    def __init__(self, daemon):
        self.daemon = daemon
        self.random = random.Random(1)
        self.counts = collections.Counter()
        self.services = []
        self.endpoint = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Upper)
        threading.Thread(target=self.endpoint.serve_forever, daemon=True).start()

    def start(self):
        self.save_config()
        self.daemon.start()
        self.port = urllib.parse.urlsplit(self.daemon("CONSOLE").decode()).port
        self.resident = self.start_service("embedded")

    def close(self):
        for service in self.services:
            service.kill()
            service.wait()
        self.endpoint.shutdown()
        self.endpoint.server_close()

    def save_config(self):
        """Each version has other sizes and environments, and replaces an executor."""
        version = self.counts["reloads"]
        shared = {"core": 1 + version % 2, "max": 4, "keep_alive": "1s", "cooldown": "1s",
                  "keep": "5s", "retry": {"backoff": "5ms"}, "env": {"VERSION": version}}
        plugin = {**shared, "plugin": BUILD / "examples/plugin.so"}
        worker = [sys.executable, "-S", Path(__file__).with_name("crashing_worker.py")]
        self.daemon.save({
            "command": {**shared, "command": ["tr", "a-z", "A-Z"], "uses": ["shared"]},
            "worker": {**shared, "worker": worker, "max_tasks": 500},
            "plugin": plugin,
            "http": {**shared, "http": f"http://127.0.0.1:{self.endpoint.server_port}/",
                     "uses": ["shared"]},
            "memory": {**plugin, "durable": False},
            "stuck": {**shared, "command": ["sleep", "1000"]},
            "embedded": {"core": 1 + version % 2, "max": 4, "queue": 10, "cooldown": "1s"},
            f"passing-{version % 50}": {**plugin, "durable": False, "prestart": True},
        }, resources={"shared": 3}, listen="127.0.0.1:0")

    def start_service(self, name):
        self.services.append(subprocess.Popen(
            [BUILD / "examples/service", name], stdout=subprocess.DEVNULL,
            env={"EXECUTORD_SOCKET": self.daemon.socket}))
        return self.services[-1]

    def payload(self, name):
        crashes = name == "worker" and self.random.random() < 0.005
        self.counts["worker crashes"] += crashes
        filling = b"x" * self.random.randrange(MIX[name][1])
        return b"%s%d %s" % (b"crash" if crashes else b"task", self.random.getrandbits(60), filling)

    def run_round(self):
        tasks = [(name, self.payload(name)) for name in MIX for _ in range(MIX[name][0])]
        connection = Connection(self.daemon.socket)
        ids = connection.pipeline(("SUBMIT", *task) for task in tasks)
        self.random.choice([self.reload, self.resize, self.resize, self.replace_service,
                            self.cancel, self.vanish, self.look])()
        results = connection.pipeline(("RESULT", task_id) for task_id in ids)
        connection.close()
        for (name, payload), task_id, result in zip(tasks, ids, results):
            assert result == payload.upper(), (name, task_id)
            self.counts[name] += 1

    def reload(self):
        self.counts["reloads"] += 1
        self.save_config()
        assert self.daemon("RELOAD") == "OK"

    def resize(self):
        self.counts["resizes"] += 1
        core, most = sorted(self.random.randint(1, 4) for _ in range(2))
        force = self.random.choice([[], ["FORCE"]])
        name = self.random.choice([*MIX, "embedded"])
        self.daemon("TUNE", name, "core", core, "max", most, *force)

    def replace_service(self):
        self.counts["services"] += 1
        self.start_service(self.random.choice(["embedded", "not-in-the-config"]))
        if len(self.services) > 3:
            ending = self.random.choice([signal.SIGTERM, signal.SIGKILL])
            service = self.services.pop(1)
            service.send_signal(ending)
            assert service.wait(PATIENCE) in (0, -ending)

    def cancel(self):
        self.counts["cancels"] += 1
        task_id = self.daemon("SUBMIT", "stuck", "")
        assert self.daemon.refusal("RESULT", task_id, 10).code == "TIMEOUT"
        self.daemon("CANCEL", task_id)
        assert self.daemon.refusal("RESULT", task_id).code == "CANCELLED"

    def vanish(self):
        self.counts["vanished clients"] += 1
        connection = Connection(self.daemon.socket).send("CALL", "stuck", "", "DEADLINE", 50)
        connection.socket.sendall(b"*3\r\n$6\r\nSUBMIT\r\n$6\r\nmemory\r\n$900000\r\nhalf")
        connection.close()

    def look(self):
        for request in ["STATUS"], ["DOCTOR"], ["RUNNING"], ["TASKS"], ["SERIES", "worker"]:
            assert self.daemon.main.json(*request)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.port}/metrics", timeout=PATIENCE) as metrics:
            assert b'executor="worker"' in metrics.read()
