"""What a stop does to tasks and to those who wait for them."""
import os
import signal

import pytest

from harness import BUILD, until
from wire import MIB, UPPER, announce, await_read, code, codes, last_replies, proc


@pytest.fixture(params=["command", "worker"])
def one_thread(request, gate):
    return {request.param: getattr(gate, request.param), "core": 1}


def waiter(daemon, *words):
    return await_read(daemon.connect().send(*words))


def test_a_stop_finishes_what_runs_or_is_only_in_memory_and_keeps_the_rest(daemon, gate,
                                                                           one_thread):
    daemon.start({"kept": one_thread, "loose": {**one_thread, "durable": False}})
    running, stored = (daemon("SUBMIT", "kept", payload) for payload in ("running", "stored"))
    calls = waiter(daemon, "CALL", "loose", "first").send("CALL", "loose", "queued")
    for_running, for_stored = (waiter(daemon, "RESULT", each) for each in (running, stored))
    attempts = gate.take(2)
    daemon.await_status("loose", queued=1)
    daemon.begin_stop()

    refusal = for_stored.read()
    assert refusal.code == "SHUTDOWN" and f"task {stored} " in str(refusal)
    newcomer = daemon.connect()
    assert codes(newcomer, [("SUBMIT", "loose", "x"), ("CALL", "loose", "x"), ("RELOAD",),
                            ("CALL", "kept", "called")]) == ["SHUTDOWN"] * 2 + ["ERR", "SHUTDOWN"]
    assert newcomer("SUBMIT", "loose", "late", "DURABLE") > 0
    attempts["running"].succeed("R")
    attempts["first"].succeed("F")
    assert gate.next().succeed("Q").payload == "queued"
    assert (last_replies(calls), last_replies(for_running)) == ([b"F", b"Q"], [b"R"])
    assert daemon.wait() == 0 and gate.is_empty()

    daemon.start()
    assert daemon("RESULT", running) == b"R"
    assert {gate.next().succeed().payload for _ in range(3)} == {"stored", "called", "late"}


def test_a_draining_task_may_still_submit_follow_ups(daemon, gate):
    daemon.start({"jobs": {"command": gate.command}, "upper": {**UPPER, "durable": False}})
    daemon("SUBMIT", "jobs", "x")
    parent = gate.next()
    daemon.begin_stop()
    parent.spawn("redis-cli", "-s", daemon.socket, "CALL", "upper", "child")
    assert parent.outcome() == (0, "CHILD\n", "")
    parent.succeed()
    assert daemon.wait() == 0


@pytest.mark.parametrize("by", ["second signal", "shutdown_timeout"])
def test_a_cut_off_attempt_is_not_counted_and_every_waiter_is_answered(daemon, gate, one_thread,
                                                                       by):
    daemon.start({"kept": one_thread, "loose": {**one_thread, "durable": False}},
                 shutdown_timeout="1h" if by == "second signal" else "20ms")
    task_id = daemon("SUBMIT", "kept", "kept")
    waiters = [waiter(daemon, *words) for words in [
        ("RESULT", task_id), ("AWAIT", task_id, 0), ("DRAIN", "kept"),
        ("CALL", "loose", "running"), ("CALL", "loose", "queued")]]
    attempts = gate.take(2)
    if by == "second signal":
        daemon.begin_stop()
    daemon.stop()
    assert [last_replies(each) for each in waiters] == [["SHUTDOWN"]] * 3 + [["CANCELLED"]] * 2
    for attempt in attempts.values():
        attempt.await_death()
    daemon.start()
    again = gate.next()
    assert (again.id, again.number) == (task_id, 1)


def test_a_stop_does_not_wait_for_what_cannot_start_in_time(daemon, gate):
    loose = {"worker": gate.worker, "durable": False, "core": 1}
    full = {**loose, "queue": 0, "reject": "block", "block_timeout": "1h"}
    daemon.start({"paused": loose, "idle": loose, "full": full}, shutdown_timeout="1h")
    daemon("PAUSE", "paused")
    daemon("SUBMIT", "full", "running")
    running = gate.next()
    waiters = [waiter(daemon, *words) for words in [
        ("CALL", "paused", "x"), ("CALL", "idle", "x", "DELAY", 7200000),
        ("SUBMIT", "full", "blocked")]]
    daemon.begin_stop()
    assert [code(each.read()) for each in waiters] == ["CANCELLED", "CANCELLED", "SHUTDOWN"]
    running.succeed()
    assert daemon.wait() == 0


def test_every_id_given_around_a_stop_is_kept_and_every_request_sent_is_answered(daemon):
    daemon.start({"upper": UPPER})
    daemon("PAUSE", "upper")
    busy, halfway = daemon.connect(), announce(daemon.connect(), MIB)
    busy.socket.sendall(b"SUBMIT upper x\nSTATUS upper\n" * 300)
    daemon.process.terminate()
    replies = last_replies(busy)
    assert len(replies) == 600 and last_replies(halfway) == ["SHUTDOWN"]
    accepted = [reply for reply in replies[::2] if reply != "SHUTDOWN"]
    assert daemon.wait() == 0
    kept = daemon.start().main.json("TASKS", "LIMIT", 1000)["tasks"]
    assert sorted(task["id"] for task in kept) == sorted(accepted)


def test_when_the_supervisor_dies_the_daemon_stops_and_leaves_no_handler(daemon, gate, one_thread):
    daemon.start({"jobs": one_thread})
    task_id = daemon("SUBMIT", "jobs", "x")
    attempt, waiting = gate.next(), waiter(daemon, "RESULT", task_id)
    children = proc(daemon) / "task" / str(daemon.process.pid) / "children"
    os.kill(int(children.read_text()), signal.SIGKILL)
    assert daemon.wait() == 1 and "supervises the handlers has died" in daemon.log
    assert last_replies(waiting) == ["SHUTDOWN"]
    attempt.await_death()
    daemon.start()
    again = gate.next()
    assert (again.id, again.number) == (task_id, 1)


@pytest.mark.torture
def test_a_client_that_does_not_read_cannot_hold_up_a_stop(daemon):
    daemon.start({"upper": UPPER}, shutdown_timeout="1h")
    waiter(daemon, "ECHO", b"x" * (4 * MIB))
    daemon.stop()
    assert "has not answered" not in daemon.log


@pytest.mark.torture
def test_a_stuck_plugin_cannot_hold_up_a_stop(daemon):
    stuck = {"plugin": BUILD / "tests/unit/handlers/plugins/obedient.so", "timeout": "1h"}
    daemon.save({"kept": stuck, "loose": {**stuck, "durable": False}}, shutdown_timeout="20ms")
    daemon.launch(cwd=daemon.folder)
    daemon.await_ready()
    ids = [daemon("SUBMIT", name, "overrun") for name in ("kept", "loose")]
    waiters = [waiter(daemon, "RESULT", each) for each in ids]
    until(lambda: all((daemon.folder / f"entered-{each}").exists() for each in ids))
    daemon.stop()
    assert [last_replies(each) for each in waiters] == [["SHUTDOWN"], ["CANCELLED"]]
    assert "a plugin or the disk has not answered" in daemon.log
    assert not daemon.socket.exists()
    daemon.start({"other": UPPER})
    assert daemon.task(ids[0])["state"] == "queued"
