"""The daemon's side of systemd's protocols. test_install.py checks the units."""
import json
import os
import queue
import re
import signal
import socket
import stat
import subprocess
import threading
import time

import pytest

from harness import BUILD, PATIENCE, until


class Manager:
    """A notify socket. A thread reads it, since the daemon waits while it is full."""

    def __init__(self, path):
        self.path = str(path)
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(self.path)
        self.messages = queue.SimpleQueue()
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def read(self):
        while message := self.socket.recv(65536):
            self.messages.put(message)

    def close(self):
        """What was sent until now is in `messages` afterwards."""
        self.socket.sendto(b"", self.path)
        self.reader.join()

    def env(self, **variables):
        return {**os.environ, "NOTIFY_SOCKET": self.path, **variables}

    def next(self):
        message = self.messages.get(timeout=PATIENCE)
        assert len(message) <= 4096  # or systemd drops it
        return dict(line.split("=", 1) for line in message.decode().splitlines())

    def skip_to(self, key):
        """Without pauses, in which the watchdog's messages would pile up."""
        deadline = time.monotonic() + PATIENCE
        while key not in (message := self.next()):
            assert time.monotonic() < deadline, f"no {key}"
        return message


@pytest.fixture
def manager(daemon):
    manager = Manager(daemon.folder / "notify")
    with manager.socket:
        yield manager
        manager.close()


@pytest.fixture
def listener(daemon):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(daemon.socket))
        listener.listen()
        yield listener


def activate(daemon, listener):
    script = f'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&{listener.fileno()}'
    daemon.launch(["bash", "-c", script, "bash"], pass_fds=[listener.fileno()])


def test_readiness_and_reloads(daemon, manager):
    daemon.save({"a": {}})
    daemon.launch(env=manager.env())
    assert manager.next() == {"READY": "1", "STATUS": "Serving 1 executor"}
    assert daemon.connect()("PING") == "PONG"
    daemon.process.send_signal(signal.SIGHUP)
    assert manager.next().keys() == {"RELOADING", "MONOTONIC_USEC"}
    assert manager.next() == {"READY": "1", "STATUS": "Serving 1 executor"}

    daemon.save({"a": {f"é\x1b{n}\nSTOPPING=1": 1 for n in range(200)}})
    assert daemon.connect().refusal("RELOAD").code == "ERR"
    refused = manager.skip_to("READY")
    assert refused.keys() == {"READY", "STATUS"}
    assert re.match("Serving 1 executor; .* not in force: .*unknown key", refused["STATUS"])

    daemon.save({"a": {}, "b": {}})
    assert daemon.connect()("RELOAD") == "OK"
    until(lambda: manager.skip_to("READY")["STATUS"] == "Serving 2 executors")


def test_a_daemon_that_cannot_start_is_never_ready(daemon, manager):
    daemon.save({})
    daemon.database.mkdir()
    daemon.launch(env=manager.env())
    assert daemon.wait() == 1
    manager.close()
    assert manager.messages.empty()


def test_the_watchdog_is_fed_and_a_drain_keeps_extending_the_timeout(daemon, manager, gate):
    daemon.save({"a": {"command": gate.command}})
    daemon.launch(env=manager.env(WATCHDOG_USEC="90000"))
    manager.skip_to("READY")
    assert [manager.next(), manager.next()] == [{"WATCHDOG": "1"}] * 2
    daemon.await_ready()("SUBMIT", "a", "x")
    attempt = gate.next()
    daemon.process.terminate()
    assert manager.skip_to("STOPPING")["STATUS"] == "Waiting for the running tasks"
    beat = [{"WATCHDOG": "1"}, {"EXTEND_TIMEOUT_USEC": "30000000"}]
    assert [manager.next() for _ in range(4)] == beat * 2
    attempt.succeed()
    assert manager.skip_to("STOPPING")["STATUS"] == "Stopping"
    assert daemon.wait() == 0


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_restart_refuses_no_connection(daemon, listener, end):
    daemon.save({"echo": {"command": ["cat"]}})
    inode = daemon.socket.stat().st_ino
    early = daemon.connect().send("CALL", "echo", "before the start")
    activate(daemon, listener)
    assert early.read() == b"before the start"
    getattr(daemon, end)()
    waiting = [daemon.connect().send("CALL", "echo", n) for n in range(3)]
    activate(daemon, listener)
    assert [each.read() for each in waiting] == [b"0", b"1", b"2"]
    daemon.stop()
    assert daemon.socket.stat().st_ino == inode


def test_connections_that_wait_at_a_stop_go_to_the_next_daemon(daemon, listener):
    """More than the daemon accepts in the turns that its stop takes."""
    daemon.save({})
    listener.listen(500)
    activate(daemon, listener)
    daemon.await_ready().process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
    daemon.process.terminate()
    last = [daemon.connect() for _ in range(400)][-1].send("STATUS")
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.wait() == 0
    activate(daemon, listener)
    assert json.loads(last.read())["pid"] == daemon.process.pid


def socket_activate(daemon, *arguments):
    options = [f"--setenv={name}" for name in os.environ if name.endswith("SAN_OPTIONS")]
    daemon.launch(["systemd-socket-activate", *options, *arguments])
    until(lambda: daemon.log.count("Listening on") == sum("--listen" in a for a in arguments))


def test_an_activated_socket_is_closed_to_others_and_hidden_from_handlers(daemon, manager):
    daemon.save({"look": {"command": ["sh", "-c", "env; ls -l /proc/$$/fd"]}})
    socket_activate(daemon, f"--listen={daemon.socket}", f"--setenv=NOTIFY_SOCKET={manager.path}")
    daemon.socket.chmod(0o666)
    seen = daemon.connect()("CALL", "look", "")
    assert b"EXECUTOR_TASK_ID" in seen and not re.search(b"LISTEN_|NOTIFY_|socket:", seen)
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o660
    assert "READY" in manager.next()


@pytest.mark.parametrize("names, complaint", [
    (["other.sock"], r'passed the socket ".*/other.sock", but the config.s is .*/s.sock'),
    (["s.sock", "other.sock"], "must pass one listening Unix socket"),
])
def test_a_socket_unit_that_disagrees_with_the_config_is_refused(daemon, names, complaint):
    daemon.save({})
    socket_activate(daemon, *(f"--listen={daemon.folder / name}" for name in names))
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(daemon.folder / names[0]))
        assert daemon.wait() == 1
    assert re.search(complaint, daemon.log)
    assert all((daemon.folder / name).exists() for name in names)


def log_of(daemon, journal, *arguments):
    """Of a run in which a worker prints something hostile. `journal` poses as the journal."""
    (daemon.folder / "log").touch()
    file = (daemon.folder / journal).stat()
    script = r"printf '<0>\042\033\377é\n'; echo READY >&4; exec cat <&3"
    daemon.save({"a": {"worker": ["sh", "-c", script], "core": 1, "prestart": True}})
    daemon.launch(arguments=arguments,
                  env={**os.environ, "JOURNAL_STREAM": f"{file.st_dev}:{file.st_ino}"})
    until(lambda: "<0>" in daemon.log)
    daemon.stop()
    return daemon.log.splitlines()


HOSTILE = r'<0>"\x1b\xffé'


def test_the_journal_gets_priorities_instead_of_times(daemon):
    lines = log_of(daemon, "log")
    assert all(re.match(r"<[346]>\D", line) for line in lines) and lines[-1] == "<6>stopped"
    assert any(line.endswith(HOSTILE) for line in lines)


def test_json_elsewhere_than_the_journal_has_times(daemon):
    records = [json.loads(line) for line in log_of(daemon, ".", "--log-json")]
    assert all(re.fullmatch(r"[-\d]+T[:.\d]+Z", record.pop("time")) for record in records)
    assert records[-1] == {"level": "info", "message": "stopped"}
    assert any(record["message"].endswith(HOSTILE) for record in records)


def test_each_mistake_in_the_config_is_an_error_in_the_journal(daemon):
    daemon.save({"a": {"mxa": 1, "qeueu": 1}})
    with open(daemon.folder / "log", "w") as log:
        file = os.fstat(log.fileno())
        subprocess.run([BUILD / "executord", "-c", daemon.config, "--log-json"], stderr=log,
                       env={"JOURNAL_STREAM": f"{file.st_dev}:{file.st_ino}"}, timeout=PATIENCE)
    start = f'<3>{{"level":"error","message":"{daemon.config}:'
    assert [line.startswith(start) for line in daemon.log.splitlines()] == [True, True]
