"""Holds each attempt of a handler until the test decides how it ends."""
import marshal
import select
import socket
import sys
from pathlib import Path

from harness import PATIENCE


class Attempt:
    def __init__(self, line):
        line.settimeout(PATIENCE)
        self.line = line
        self.reader = line.makefile("rb")
        self.id, self.number, self.budget_ms, payload, self.pid = marshal.load(self.reader)
        self.payload = payload.decode(errors="surrogateescape")

    def end(self, verb, output):
        self.line.sendall(
            marshal.dumps((verb, output.encode() if isinstance(output, str) else output)))
        return self

    def succeed(self, result="done"):
        return self.end("OK", result)

    def retry(self, error="try again"):
        return self.end("RETRY", error)

    def fail(self, error="hopeless"):
        return self.end("FAIL", error)

    def spawn(self, *argv):
        """Has the handler start a program. outcome() gives its status, stdout and stderr."""
        self.line.sendall(marshal.dumps(("RUN", [str(word) for word in argv])))
        return self

    def outcome(self):
        return marshal.load(self.reader)

    def await_death(self):
        assert self.reader.read() == b""

    def close(self):
        self.reader.close()
        self.line.close()


class Gate:
    """`command` and `worker` are values for an executor's key of that name."""

    def __init__(self, path):
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen(512)
        self.listener.settimeout(PATIENCE)
        puppet = [sys.executable, "-IS", str(Path(__file__).with_name("puppet.py"))]
        self.command = [*puppet, "command", str(path)]
        self.worker = [*puppet, "worker", str(path)]
        self.attempts = []

    def next(self):
        self.attempts.append(Attempt(self.listener.accept()[0]))
        return self.attempts[-1]

    def take(self, count):
        """That many attempts, by payload."""
        return {attempt.payload: attempt for attempt in (self.next() for _ in range(count))}

    def is_empty(self):
        return not select.select([self.listener], [], [], 0)[0]

    def close(self):
        self.listener.close()
        for attempt in self.attempts:
            attempt.close()
