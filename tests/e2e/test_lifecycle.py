"""The daemon's command line, and the files that it takes when it starts."""
import fcntl
import json
import os
import signal
import socket
import stat
import subprocess

import pytest

from harness import BUILD, PATIENCE, SANITIZER_REPORT, until
from wire import UPPER, proc


def run(*arguments, status):
    done = subprocess.run([BUILD / "executord", *arguments], capture_output=True, text=True,
                          timeout=PATIENCE)
    assert done.returncode == status and not SANITIZER_REPORT.search(done.stderr), done
    return done


def refusal_to_start(daemon, **top):
    config = daemon.folder / "second.yaml"
    config.write_text(json.dumps({"socket": "second.sock", "database": "second.db",
                                  "executors": {"cat": {"command": ["cat"]}}, **top}))
    return run("-c", config, status=1).stderr


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_help_version_and_wrong_usage(folder):
    assert "--check" in run("--help", status=0).stdout
    assert run("--version", status=0).stdout.startswith("executord ")
    assert "--help" in run("--chekc", status=2).stderr
    assert "--help" in run("-c", status=2).stderr
    assert "-c FILE" in run("a.yaml", status=2).stderr
    assert "absent.yaml" in run("-c", folder / "absent.yaml", status=1).stderr


def test_check_and_print_touch_nothing(daemon):
    daemon.save({"cat": {"command": ["cat"], "core": 3, "env": {"TOKEN": "hush"}}})
    before = set(daemon.folder.iterdir())
    assert "valid" in run("-c", daemon.config, "--check", status=0).stdout
    printed = run("--print", "-c", daemon.config, status=0).stdout
    assert json.loads(printed)["executors"]["cat"]["max"] == 3 and "hush" not in printed
    daemon.save_text("socket: s.sock\ndatabase: tasks.db\nexecutors:\n  cat:\n    cores: 1\n")
    for option in ["--check"], ["--print"], []:
        done = run("-c", daemon.config, *option, status=1)
        assert done.stderr.startswith(f"{daemon.config}:5:5: ") and done.stdout == ""
    assert set(daemon.folder.iterdir()) == before


@pytest.mark.parametrize("umask", [0, 0o077])
def test_modes_do_not_depend_on_the_umask(daemon, umask):
    daemon.save({"upper": UPPER})
    daemon.launch(umask=umask)
    daemon.await_ready()("BACKUP", daemon.folder / "copy.db")
    assert mode(daemon.socket) == 0o660
    assert {mode(path) for path in daemon.folder.glob("*.db*")} == {0o600}


def test_a_stop_removes_the_socket_and_a_start_replaces_a_stale_one(daemon):
    daemon.socket = daemon.folder / "run" / "deep" / "s.sock"
    daemon.start({"upper": UPPER}, socket="run/deep/s.sock", database="lib/deep/tasks.db")
    daemon.kill()
    assert daemon.socket.is_socket()
    daemon.start().stop()
    assert not daemon.socket.exists()
    assert daemon.log.count("created a new, empty database") == 1


def test_what_is_in_the_place_of_the_socket_or_database_is_left_alone(daemon):
    (daemon.folder / "notes").write_text("precious" * 100)
    (daemon.folder / "link").symlink_to("notes")
    for name in "notes", "link":
        assert f"{name} exists and is not a socket" in refusal_to_start(daemon, socket=name)
    assert "notes" in refusal_to_start(daemon, socket="notes/s.sock")
    assert "107" in refusal_to_start(daemon, socket="s" * 108)
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(daemon.folder / "other.sock"))
        other.listen()
        assert "another program listens" in refusal_to_start(daemon, socket="other.sock")
        assert (daemon.folder / "other.sock").is_socket()
    assert not (daemon.folder / "second.db").exists()
    assert "notes" in refusal_to_start(daemon, database="notes")
    assert not (daemon.folder / "second.sock").exists()
    assert (daemon.folder / "link").read_text() == "precious" * 100


def test_a_second_daemon_refuses_to_start_and_harms_nothing(daemon):
    daemon.start({"upper": UPPER})
    assert f"pid {daemon.process.pid}" in refusal_to_start(daemon, database="tasks.db")
    assert "another program listens" in refusal_to_start(daemon, socket="s.sock")
    assert daemon.connect()("CALL", "upper", "a") == b"A"


def test_a_sighup_during_the_start_does_not_end_the_daemon(daemon):
    daemon.save({"upper": UPPER})
    with open(daemon.folder / "tasks.db-lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1, 1)  # as a dead daemon's supervisor holds it
        daemon.launch()
        until(lambda: "waiting for the previous" in daemon.log)
        daemon.process.send_signal(signal.SIGHUP)
    assert daemon.await_ready()("CALL", "upper", "a") == b"A"


def test_closed_standard_streams_are_not_reused_for_other_files(daemon):
    daemon.save({"cat": {"command": ["cat"]}})
    daemon.launch(prefix=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])
    assert daemon.await_ready()("CALL", "cat", "a") == b"a"
    assert {os.readlink(proc(daemon) / "fd" / fd) for fd in "012"} == {"/dev/null"}
