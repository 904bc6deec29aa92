"""A disk that is full or fails, and database files that cannot be trusted."""
import contextlib
import errno
import resource
import sqlite3
import subprocess
from pathlib import Path

import pytest

from backlog import run_through, states, submit_all
from harness import until


def limit_file_size(daemon, size):
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def await_recovery(daemon):
    until(lambda: daemon.status()["store_error"] is None)


def test_a_nearly_full_disk_refuses_only_new_durable_tasks(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "core": 1, "durable": False}})
    ids = submit_all(daemon, "jobs", "ab", "DURABLE")
    limit_file_size(daemon, 16 * 2**20)
    refusal = daemon.refusal("SUBMIT", "jobs", "refused", "DURABLE")
    assert refusal.code == "BUSY" and str(daemon.database) in str(refusal)
    assert "is full" in daemon.status()["store_error"]
    daemon("SUBMIT", "jobs", "c")
    assert run_through(gate, 3) == list("abc")
    assert [daemon("RESULT", task_id) for task_id in ids] == [b"done"] * 2
    limit_file_size(daemon, resource.RLIM_INFINITY)
    daemon("SUBMIT", "jobs", "d", "DURABLE")
    assert run_through(gate, 1) == ["d"]
    await_recovery(daemon)


def test_an_outcome_that_cannot_be_written_is_written_later(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "core": 1}})
    kept, unwritten, behind = submit_all(daemon, "jobs", "abc", "KEY", "k")
    daemon("RESULT", gate.next().succeed().id)
    attempt = gate.next()
    limit_file_size(daemon, 1)
    attempt.succeed("late")
    until(lambda: daemon.status()["store_error"])
    assert states(daemon, [kept, unwritten, behind]) == ["succeeded", "running", "queued"]
    assert daemon.refusal("SUBMIT", "jobs", "refused").code == "BUSY"
    assert daemon.refusal("CANCEL", unwritten).code == "STORE"
    limit_file_size(daemon, resource.RLIM_INFINITY)
    assert daemon("RESULT", unwritten) == b"late"
    assert gate.next().id == behind
    await_recovery(daemon)
    daemon.kill()
    assert daemon.start()("RESULT", unwritten) == b"late"


def test_a_disk_with_no_room_at_all_recovers_by_itself(daemon, gate):
    disk = daemon.folder / "disk"
    disk.mkdir()
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                     'mount -t tmpfs -o size=40m none "$0" && exec "$@"', disk]
    if subprocess.run([*on_small_disk, "true"]).returncode != 0:
        pytest.skip("this user may not mount a file system")
    daemon.save({"jobs": {"worker": gate.worker}}, database="disk/tasks.db")
    daemon.launch(prefix=on_small_disk)
    task_id = daemon.await_ready()("SUBMIT", "jobs", "x")
    attempt = gate.next()
    filler = Path(f"/proc/{daemon.process.pid}/root{disk}/filler")
    with pytest.raises(OSError) as full:
        filler.write_bytes(bytes(40 * 2**20))
    assert full.value.errno == errno.ENOSPC

    assert daemon.refusal("SUBMIT", "jobs", "refused").code == "BUSY"
    result = b"r" * 3 * 2**20
    attempt.succeed(result)
    until(lambda: "not stored yet" in daemon.log)
    assert states(daemon, [task_id]) == ["running"]
    filler.unlink()
    assert daemon("RESULT", task_id) == result


def run_sql(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)


def overwrite_a_page(path):
    with path.open("r+b") as file:
        file.seek(3 * 4096)
        file.write(b"\xff" * 4096)


def replace_with_another_programs(path):
    path.unlink()
    run_sql(path, "CREATE TABLE theirs (x)")


@pytest.mark.parametrize("spoil, reason", [
    (lambda path: run_sql(path, "PRAGMA user_version = 999"), "newer executord"),
    (overwrite_a_page, "damaged"),
    (lambda path: path.write_bytes(path.read_bytes()[:10_000]), "damaged"),
    (replace_with_another_programs, "not an executord database"),
    (lambda path: path.write_text("a shopping list\n" * 99), "not an executord database"),
], ids=["newer", "overwritten", "cut", "foreign", "text"])
def test_a_file_that_cannot_be_trusted_is_refused_untouched(daemon, spoil, reason):
    daemon.start({"jobs": {"command": ["cat"]}})("CALL", "jobs", "x")
    daemon.stop()
    spoil(daemon.database)
    before = daemon.database.read_bytes()
    daemon.launch()
    assert daemon.wait() == 1
    assert reason in daemon.log and str(daemon.database) in daemon.log.splitlines()[-1]
    assert daemon.database.read_bytes() == before


@pytest.mark.parametrize("damage", ["payload = NULL", "attempts = 'many'", "payload_size = 1e18"])
@pytest.mark.parametrize("options", [(), ("DELAY", 1)])
def test_an_unreadable_row_fails_alone(daemon, damage, options):
    daemon.start({"jobs": {"command": ["cat"]}})("PAUSE", "jobs")
    ids = submit_all(daemon, "jobs", "abc", *options)
    daemon.stop()
    run_sql(daemon.database, f"UPDATE tasks SET {damage} WHERE id = {ids[1]}")
    waiter = daemon.start().connect().send("RESULT", ids[1]).send("STATUS", "jobs")
    daemon("TASK", ids[1])
    daemon("RESUME", "jobs")
    assert [daemon("RESULT", task_id) for task_id in ids[::2]] == [b"a", b"c"]
    assert str(waiter.read()) == "FAILED its record in the database is unreadable"
    daemon("PURGE", ids[1])
    daemon.await_status("jobs", backlog=0, failed_kept=0, backlog_bytes=0)
