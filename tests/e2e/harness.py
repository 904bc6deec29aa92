"""A real daemon in a folder of its own, and the means to talk to it."""
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EXECUTORD_BUILD", ROOT / "build"))
PATIENCE = 30  # seconds; only a failing test waits this long
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")


def until(condition):
    """Returns the condition's first true value. For state that has no event to wait on."""
    deadline = time.monotonic() + PATIENCE
    pause = 0.001
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


class Refused(Exception):
    """An error reply."""

    def __init__(self, line):
        super().__init__(line)
        self.code = line.split(" ", 1)[0]


def encode(*words):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


class Connection:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(PATIENCE)
        self.reader = self.socket.makefile("rb")

    def send(self, *words):
        self.socket.sendall(encode(*words))
        return self

    def read(self):
        """The next reply: str for a word, int, bytes, list, or a Refused, which is not raised."""
        line = self.reader.readline()
        if not line.endswith(b"\r\n"):
            raise EOFError("the daemon closed the connection")
        kind, rest = line[:1], line[1:-2].decode()
        if kind == b"$":
            return self.reader.read(int(rest) + 2)[:-2]
        if kind in b"*%":
            return [self.read() for _ in range(int(rest) * (2 if kind == b"%" else 1))]
        return {b"+": str, b":": int, b"-": Refused}[kind](rest)

    def __call__(self, *words):
        reply = self.send(*words).read()
        if isinstance(reply, Refused):
            raise reply
        return reply

    def refusal(self, *words):
        reply = self.send(*words).read()
        assert isinstance(reply, Refused), reply
        return reply

    def json(self, *words):
        return json.loads(self(*words))

    def pipeline(self, requests):
        requests = [encode(*words) for words in requests]
        self.socket.sendall(b"".join(requests))
        return [self.read() for _ in requests]

    def close(self):
        self.reader.close()
        self.socket.close()


class Daemon:
    """Calling it sends a request on its main connection."""

    def __init__(self, folder):
        self.folder = folder
        self.config = folder / "executord.yaml"
        self.socket = folder / "s.sock"
        self.database = folder / "tasks.db"
        self.process = None
        self.main = None
        self.connections = []

    def save(self, executors, **top):
        config = {"socket": "s.sock", "database": "tasks.db", "executors": executors, **top}
        self.save_text(json.dumps(config, default=str, indent=1))

    def save_text(self, text):
        draft = self.folder / "draft"
        draft.write_text(text)
        draft.rename(self.config)

    def reload(self, executors, **top):
        self.save(executors, **top)
        assert self("RELOAD") == "OK"

    def launch(self, prefix=(), arguments=(), **options):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                [*prefix, BUILD / "executord", "-c", self.config, *arguments],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)

    def start(self, executors=None, **top):
        """Without arguments, on the config that it last had."""
        if executors is not None:
            self.save(executors, **top)
        self.launch()
        return self.await_ready()

    def await_ready(self):
        def answers():
            assert self.process.poll() is None, self.log
            try:
                self.main = self.connect()
                return self("PING")
            except (OSError, EOFError):
                return None
        until(answers)
        return self

    def connect(self):
        self.connections.append(Connection(self.socket))
        return self.connections[-1]

    def __call__(self, *words):
        return self.main(*words)

    def refusal(self, *words):
        return self.main.refusal(*words)

    def task(self, task_id):
        return self.main.json("TASK", task_id)

    def status(self, *name):
        return self.main.json("STATUS", *name)

    def await_status(self, name, **expected):
        last = {}

        def matches():
            last.update(self.status(name))
            return expected.items() <= last.items()
        try:
            until(matches)
        except AssertionError:
            assert {key: last[key] for key in expected} == expected
        return last

    def ctl(self, *arguments, status=0, **options):
        """Runs executorctl and checks its exit status."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run(
            [BUILD / "executorctl", "-s", self.socket, *map(str, arguments)],
            **{"capture_output": True, "text": True, "timeout": PATIENCE, **options})
        assert done.returncode == status, (done.stdout, done.stderr)
        return done

    @property
    def log(self):
        path = self.folder / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    def begin_stop(self):
        self.process.terminate()
        until(lambda: self.status()["stopping"])

    def wait(self):
        return self.process.wait(PATIENCE)

    def stop(self):
        self.process.terminate()
        assert self.wait() == 0, self.log

    def kill(self):
        self.process.kill()
        self.wait()

    def finish(self):
        """Stops it at once but in order, so that every test also checks for leaks and crashes."""
        for connection in self.connections:
            connection.close()
        try:
            if self.process and self.process.poll() is None:
                self.process.send_signal(signal.SIGINT)
                self.stop()
        finally:
            if self.process:
                self.kill()
        assert not SANITIZER_REPORT.search(self.log), self.log
