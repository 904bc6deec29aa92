"""Retries, timeouts, deadlines and delays."""
import sys

import pytest

from backlog import HOUR_MS, SCRIPTED, journal, listed, run_through, states, submit_all
from harness import until
from preload import preloading

either_kind = pytest.mark.parametrize("durable", [False, True])


@either_kind
def test_attempts_are_numbered_and_the_last_error_stays(daemon, gate, durable):
    daemon.start({"jobs": {"worker": gate.worker, "durable": durable,
                           "retry": {"attempts": 3, "backoff": "1ms"}}})
    task_id = daemon("SUBMIT", "jobs", "x")
    assert [gate.next().retry(f"error\n{n}").number for n in range(3)] == [1, 2, 3]
    assert str(daemon.refusal("RESULT", task_id)) == "FAILED error 2"
    assert daemon.task(task_id)["attempts"] == 3
    daemon.await_status("jobs", retried=2, failed=1, failed_kept=int(durable), backlog=0)


@either_kind
def test_backoff_doubles_up_to_its_limit_and_holds_no_thread(daemon, gate, durable):
    daemon.start({"jobs": {"worker": gate.worker, "durable": durable, "retry": {
        "attempts": "forever", "backoff": "1h", "max_backoff": "6h"}}})
    task_id = daemon("SUBMIT", "jobs", "x")
    for failed, (least, most) in enumerate([(1, 1.25), (2, 2.5), (4, 5), (4.5, 6), (4.5, 6)]):
        gate.next().retry("not yet")
        task = daemon.main.json("AWAIT", task_id, failed)
        assert (task["state"], task["error"]) == ("delayed", "not yet")
        assert least <= (task["due_at"] - task["started_at"]) / HOUR_MS <= most + 0.01
        daemon.await_status("jobs", active=0, delayed=1)
        assert daemon("RETRY", task_id, "NOW") == 1
    gate.next().succeed()
    assert daemon("RESULT", task_id) == b"done"
    assert daemon.task(task_id)["error"] is None


def test_without_a_retry_key_only_durable_tasks_are_retried(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "durable": False}})
    for options, state in [((), "failed"), (("DURABLE",), "delayed")]:
        task_id = daemon("SUBMIT", "jobs", "x", *options)
        gate.next().retry()
        assert daemon.main.json("AWAIT", task_id, 0)["state"] == state


def test_a_backoff_outlasts_a_crash_and_an_attempt_cut_off_is_not_counted(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "retry": {"backoff": "1h"}}},
                 shutdown_timeout="10ms")
    task_id = daemon("SUBMIT", "jobs", "x")
    gate.next().retry()
    before = daemon.main.json("AWAIT", task_id, 0)
    daemon.kill()
    after = daemon.start().task(task_id)
    assert (after["state"], after["attempts"], after["error"]) == ("delayed", 1, "try again")
    assert abs(after["due_at"] - before["due_at"]) < 1000
    daemon("RETRY", task_id, "NOW")
    assert gate.next().number == 2
    daemon.stop()
    daemon.start()
    assert gate.next().number == 2


@either_kind
def test_a_timeout_ends_the_attempt_and_is_retried(daemon, durable):
    daemon.start({"jobs": {"command": ["sleep", "600"], "durable": durable, "timeout": "20ms",
                           "retry": {"attempts": 2, "backoff": "1ms"}}})
    assert daemon.refusal("CALL", "jobs", "").code == "FAILED"
    daemon.await_status("jobs", retried=1, failed=1, active=0)


def test_the_budget_is_the_nearer_of_timeout_and_deadline(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "timeout": "2h"}})
    for options, hours in [((), 2), (("DEADLINE", HOUR_MS), 1), (("DEADLINE", 3 * HOUR_MS), 2)]:
        daemon("SUBMIT", "jobs", "x", *options)
        assert hours - 0.01 < gate.next().succeed().budget_ms / HOUR_MS <= hours


def test_queue_timeout_ends_only_tasks_that_wait_for_a_start(daemon, gate):
    jobs = {"worker": gate.worker, "durable": False, "core": 1}
    daemon.start({"jobs": jobs})
    daemon("SUBMIT", "jobs", "running")
    running = gate.next()
    daemon.reload({"jobs": {**jobs, "queue_timeout": "10ms"}})
    spared = [daemon("SUBMIT", "jobs", "x", "DELAY", HOUR_MS),
              daemon("SUBMIT", "jobs", "x", "DURABLE")]
    assert "queue_timeout" in str(daemon.refusal("CALL", "jobs", "waits"))
    assert states(daemon, [running.id, *spared]) == ["running", "delayed", "queued"]


@either_kind
def test_a_deadline_finds_a_task_wherever_it_waits(daemon, gate, durable):
    daemon.start({"jobs": {"worker": gate.worker, "durable": durable, "core": 1,
                           "queue": 1 if durable else 9}})
    daemon("SUBMIT", "jobs", "running", "KEY", "k")
    running = gate.next()
    places = [(), (), (), ("KEY", "k"), ("DELAY", HOUR_MS)]
    replies = daemon.main.pipeline(("CALL", "jobs", "x", "DEADLINE", 20, *p) for p in places)
    assert [reply.code for reply in replies] == ["EXPIRED"] * 5
    daemon("SUBMIT", "jobs", "next", "KEY", "k")
    running.succeed()
    assert run_through(gate, 1) == ["next"]
    daemon.await_status("jobs", expired=5, backlog=0, delayed=0, behind_key=0)


@either_kind
@pytest.mark.parametrize("script", ["sleep 600", "exit 1"])
def test_a_deadline_ends_an_attempt_or_a_backoff(daemon, durable, script):
    daemon.start({"jobs": {"command": ["sh", "-c", script], "durable": durable,
                           "retry": {"backoff": "1h"}}})
    assert daemon.refusal("CALL", "jobs", "", "DEADLINE", 60).code == "EXPIRED"
    daemon.await_status("jobs", expired=1, active=0, delayed=0)


@either_kind
def test_callers_do_not_wait_for_an_attempt_that_outlasts_its_deadline(daemon, gate, durable):
    deaf = ["sh", "-c", 'trap "" TERM; exec "$@"', "sh", *gate.worker]
    daemon.start({"jobs": {"worker": deaf, "durable": durable, "core": 1, "kill_after": "1h"}})
    daemon("SUBMIT", "jobs", "starts the worker")
    run_through(gate, 1)
    deadline_ms = 100
    while True:  # until an attempt starts in time
        task_id = daemon("SUBMIT", "jobs", "late", "DEADLINE", deadline_ms, "KEY", "k")
        assert daemon.refusal("RESULT", task_id).code == "EXPIRED"
        if not gate.is_empty():
            break
        deadline_ms *= 2
    late = gate.next()
    following = daemon("SUBMIT", "jobs", "next", "KEY", "k")
    assert task_id in [task["id"] for task in listed(daemon, "STATE", "expired")]
    assert daemon.refusal("CANCEL", task_id).code == "CONFLICT"
    assert daemon.task(following)["behind_key"]
    late.succeed()
    assert run_through(gate, 1) == ["next"]
    assert states(daemon, [task_id]) == ["expired"]


@either_kind
def test_a_delayed_task_starts_no_sooner_and_holds_up_no_other(daemon, durable):
    daemon.start({"jobs": {"worker": SCRIPTED, "durable": durable, "core": 1}})
    far, near = (daemon("SUBMIT", "jobs", "o 0 0", "DELAY", ms) for ms in (HOUR_MS, 50))
    daemon("RESULT", near)
    task = daemon.task(near)
    assert task["started_at"] - task["submitted_at"] >= 50
    assert states(daemon, [far]) == ["delayed"]


def test_delays_and_deadlines_outlast_a_crash(daemon):
    daemon.start({"jobs": {"worker": SCRIPTED}})
    daemon("PAUSE", "jobs")
    due, late = (daemon("SUBMIT", "jobs", "o 0 0", option, 30) for option in ("DELAY", "DEADLINE"))
    daemon.kill()
    daemon.start()
    assert daemon.refusal("RESULT", late).code == "EXPIRED"
    daemon("RESUME", "jobs")
    daemon("RESULT", due)
    assert journal(daemon) == [["start", str(due), "1"]]


@either_kind
@pytest.mark.parametrize("rival", ["timeout", "cancel"])
def test_a_task_that_ends_just_as_it_is_stopped_has_one_state(daemon, durable, rival):
    daemon.start({"jobs": {"command": ["xargs", "sleep"], "durable": durable, "core": 4,
                           "retry": "none", "timeout": "6ms" if rival == "timeout" else "none"}})
    waiter, ids, told = daemon.connect(), [], []
    for n in range(40):
        ids.append(daemon("SUBMIT", "jobs", n % 8 / 1000))
        waiter.send("RESULT", ids[-1])
        if rival == "cancel" and n >= 4:
            told.append(daemon.main.send("CANCEL", ids[-5]).read())
    ends = [getattr(waiter.read(), "code", "succeeded").lower() for _ in ids]
    assert states(daemon, ids) == ends
    assert [reply == "OK" for reply in told] == [end == "cancelled" for end in ends[:len(told)]]
    counts = {end: ends.count(end) for end in ("succeeded", "failed", "cancelled")}
    assert sum(counts.values()) == len(ids)
    daemon.await_status("jobs", active=0, backlog=0, **counts)


@pytest.mark.parametrize("jump_s", [-10 * 86400, 10 * 86400])
def test_a_jump_of_the_wall_clock_moves_no_timer(daemon, jump_s):
    shift = daemon.folder / "shift"
    shift.write_bytes(bytes(8))
    environment = {**preloading("shifted_clock", daemon.folder), "CLOCK_SHIFT_FILE": shift}
    daemon.save({"jobs": {"worker": SCRIPTED, "retry": {"backoff": "20ms"}}})
    daemon.launch(env=environment)
    daemon.await_ready()
    kept = daemon("SUBMIT", "jobs", "o 0 0")
    daemon("RESULT", kept)
    far, = submit_all(daemon, "jobs", ["o 0 0"], "DELAY", HOUR_MS, "DEADLINE", 2 * HOUR_MS)
    soon, = submit_all(daemon, "jobs", ["ro 0 0"], "DELAY", 50)
    late, = submit_all(daemon, "jobs", ["h 0 0"], "DEADLINE", 80)
    due_at = daemon.task(far)["due_at"]
    with shift.open("r+b") as file:
        file.write(jump_s.to_bytes(8, sys.byteorder, signed=True))

    until(lambda: states(daemon, [soon, late]) == ["succeeded", "expired"])
    for _ in range(2):
        daemon("CALL", "jobs", "o 0 0", "DELAY", 5)
        assert states(daemon, [kept, far]) == ["succeeded", "delayed"]
        assert abs(daemon.task(far)["due_at"] - due_at - jump_s * 1000) < 1000
        daemon.stop()
        daemon.launch(env=environment)
        daemon.await_ready()
