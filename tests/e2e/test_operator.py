"""CANCEL, TASKS, RETRY, PURGE, PAUSE, DRAIN and BACKUP, and executors that come and go."""
import collections

import pytest

from backlog import HOUR_MS, SCRIPTED, journal, listed, run_through, states, submit_all
from harness import until

either_kind = pytest.mark.parametrize("durable", [False, True])
PAST_ONE_PAGE = 1100  # RETRY ALL and PURGE ALL take 1,000 tasks at a time


@either_kind
@pytest.mark.parametrize("request_name", ["CANCEL", "PURGE"])
def test_a_waiting_task_can_be_ended_wherever_it_is(daemon, gate, durable, request_name):
    daemon.start({"jobs": {"worker": gate.worker, "durable": durable, "core": 1,
                           "queue": 1 if durable else 9, "retry": {"backoff": "1h"}}})
    backing_off, _ = submit_all(daemon, "jobs", "ab")
    gate.next().retry()
    running = gate.next()
    ids = [backing_off, *submit_all(daemon, "jobs", "cde"),
           daemon("SUBMIT", "jobs", "f", "KEY", "k", "DELAY", HOUR_MS),
           daemon("SUBMIT", "jobs", "g", "KEY", "k")]
    waiter = daemon.connect()
    for task_id in ids:
        waiter.send("RESULT", task_id)
    waiter.send("SUBMIT", "jobs", "last")
    daemon.await_status("jobs", submitted=8)
    for task_id in reversed(ids):
        daemon(request_name, task_id)
    assert [waiter.read().code for _ in ids] == ["CANCELLED"] * 6
    assert states(daemon, ids) == ["cancelled" if request_name == "CANCEL" else None] * 6
    running.succeed()
    assert run_through(gate, 1) == ["last"]
    daemon.await_status("jobs", cancelled=6, backlog=0, delayed=0, behind_key=0, backlog_bytes=0)


@either_kind
def test_cancel_stops_an_attempt_but_changes_no_ending(daemon, gate, durable):
    daemon.start({"jobs": {"worker": gate.worker, "durable": durable, "core": 1}})
    cancelled, succeeded, failed = submit_all(daemon, "jobs", "abc")
    attempt = gate.next()
    assert daemon.refusal("PURGE", cancelled).code == "CONFLICT"
    assert daemon.main.pipeline([("CANCEL", cancelled)] * 2) == ["OK"] * 2
    attempt.await_death()
    gate.next().succeed()
    gate.next().fail()
    daemon("DRAIN", "jobs")
    replies = daemon.main.pipeline(("CANCEL", each) for each in (cancelled, succeeded, failed, 99))
    assert [getattr(reply, "code", reply) for reply in replies] == [
        "OK", "CONFLICT", "OK" if durable else "CONFLICT", "NOTFOUND"]
    assert states(daemon, [cancelled, succeeded, failed]) == [
        "cancelled", "succeeded", "cancelled" if durable else "failed"]


def test_a_cancel_outlasts_a_crash_while_the_attempt_is_being_stopped(daemon, gate):
    deaf = ["sh", "-c", 'trap "" TERM; exec "$@"', "sh", *gate.worker]
    daemon.start({"jobs": {"worker": deaf, "core": 1, "kill_after": "1h"}})
    cancelled, _ = submit_all(daemon, "jobs", "ab")
    gate.next()
    daemon("CANCEL", cancelled)
    daemon.kill()
    assert daemon.start().refusal("RESULT", cancelled).code == "CANCELLED"
    assert run_through(gate, 1) == ["b"]


def test_a_result_stays_whole_until_its_purge_is_stored(daemon):
    daemon.start({"jobs": {"worker": SCRIPTED}})
    ids = submit_all(daemon, "jobs", ["o 0 0"] * 30)
    daemon("DRAIN", "jobs")
    operator = daemon.connect()
    for task_id in ids:
        operator.send("PURGE", task_id)
        while isinstance(result := daemon.main.send("RESULT", task_id).read(), bytes):
            assert result == b"%d" % task_id
        assert (result.code, operator.read()) == ("NOTFOUND", 1)


@pytest.mark.parametrize("limit", [1, 3, 100])
def test_pages_show_every_task_once(daemon, gate, limit):
    daemon.start({name: {"worker": gate.worker, "core": 2, "durable": False} for name in "ab"})
    expected = {}
    for name, *kind in [("a",), ("a", "DURABLE"), ("b", "DURABLE")]:
        for ending, state in [("succeed", "succeeded"), ("fail", "failed")]:
            expected[daemon("SUBMIT", name, "x", *kind)] = state
            daemon("AWAIT", getattr(gate.next(), ending)().id, 0)
    for name, *kind in [("a",), ("a", "DURABLE")]:
        expected[daemon("SUBMIT", name, "x", "KEY", "d" if kind else "k", *kind)] = "running"
        gate.next()
    for kind in [(), ("DURABLE",)]:
        for options, state in [((), "queued"), (("KEY", "k"), "queued"),
                               (("DELAY", HOUR_MS), "delayed")]:
            expected.update(dict.fromkeys(submit_all(daemon, "a", "xy", *options, *kind), state))

    def found(*filters):
        return sorted((t["id"], t["state"]) for t in listed(daemon, "LIMIT", limit, *filters))
    assert found() == sorted(expected.items())
    assert len(found("EXECUTOR", "b")) == 2
    for state in set(expected.values()):
        assert found("STATE", state) == sorted(p for p in expected.items() if p[1] == state)
    assert daemon.refusal("TASKS", "AFTER", "nonsense").code == "ERR"


def test_retry_takes_only_what_has_failed_or_with_now_backs_off(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "core": 1, "durable": False,
                           "retry": {"backoff": "1h"}}})
    failed, backing_off = submit_all(daemon, "jobs", "ab", "DURABLE")
    forgotten = daemon("SUBMIT", "jobs", "c")
    delayed = daemon("SUBMIT", "jobs", "d", "DELAY", HOUR_MS)
    for ending in ("fail", "retry", "fail"):
        daemon("AWAIT", getattr(gate.next(), ending)().id, 0)
    for words in [(backing_off,), (forgotten,), (delayed, "NOW")]:
        assert daemon.refusal("RETRY", *words).code == "CONFLICT"
    for words, task_id, number in [((), failed, 1), (("NOW",), backing_off, 2)]:
        assert daemon("RETRY", "ALL", *words) == 1
        attempt = gate.next().succeed()
        assert (attempt.id, attempt.number) == (task_id, number)


def test_retry_all_takes_each_task_once_though_they_fail_again(daemon):
    daemon.start({"jobs": {"worker": SCRIPTED, "core": 1,
                           "retry": {"backoff": "1h", "max_backoff": "2h", "attempts": 9}}})
    count = 2 * PAST_ONE_PAGE
    ids = submit_all(daemon, "jobs", ["r 0 0"] * count)
    daemon.await_status("jobs", retried=count)
    daemon.reload({"jobs": {"worker": SCRIPTED, "core": 1,
                            "retry": {"backoff": "1h", "max_backoff": "2h", "attempts": 2}}})
    assert daemon("RETRY", "ALL", "NOW") == count
    daemon.await_status("jobs", failed_kept=count)
    starts = collections.Counter(int(line[1]) for line in journal(daemon))
    assert starts == dict.fromkeys(ids, 2)


def test_purge_all_leaves_nothing_behind_a_key_and_starts_nothing(daemon, gate):
    daemon.start({name: {"worker": gate.worker, "core": 1} for name in ("jobs", "other")})
    spared = [daemon("SUBMIT", name, "running") for name in ("jobs", "other")]
    gate.take(2)
    spared += [daemon("SUBMIT", "other", "x"), daemon("SUBMIT", "jobs", "x", "DELAY", HOUR_MS)]
    submit_all(daemon, "jobs", range(PAST_ONE_PAGE), "KEY", "k")
    assert daemon("PURGE", "ALL", "STATE", "queued", "EXECUTOR", "jobs") == PAST_ONE_PAGE
    assert sorted(task["id"] for task in listed(daemon)) == sorted(spared)


def test_a_pause_is_stored_and_lets_running_tasks_finish(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "core": 1}})
    daemon("SUBMIT", "jobs", "a")
    running = gate.next()
    daemon("PAUSE", "jobs")
    waiting = daemon("SUBMIT", "jobs", "b")
    daemon("RESULT", running.succeed().id)
    daemon.kill()
    assert "paused" in str(daemon.start().refusal("DRAIN", "jobs", 20))
    assert states(daemon, [waiting]) == ["queued"]
    daemon("PAUSE", "jobs", "FOR", 20)
    assert run_through(gate, 1) == ["b"]
    daemon("DRAIN", "jobs")
    daemon.stop()
    assert daemon.start().status("jobs")["state"] == "running"


def test_drain_waits_for_every_unfinished_task_but_not_for_failed_ones(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "durable": False}})
    delayed = [daemon("SUBMIT", "jobs", "x", "DELAY", HOUR_MS, *k) for k in [(), ("DURABLE",)]]
    daemon("SUBMIT", "jobs", "fails", "DURABLE")
    drainer = daemon.connect().send("DRAIN", "jobs")
    gate.next().fail()
    for task_id in delayed:
        assert daemon.refusal("DRAIN", "jobs", 1).code == "TIMEOUT"
        daemon("CANCEL", task_id)
    assert drainer.read() == "OK"


def test_a_backup_taken_while_tasks_run_can_be_restored(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "core": 1}})
    done, *_ = submit_all(daemon, "jobs", "abc")
    daemon("RESULT", gate.next().succeed().id)
    gate.next()
    copy = daemon.folder / "copy.db"
    assert daemon("BACKUP", copy) == "OK"
    assert copy.stat().st_mode & 0o777 == 0o600
    for path in (copy, daemon.database, daemon.folder / "missing" / "copy.db", "relative.db"):
        assert daemon.refusal("BACKUP", path).code == "ERR"
    daemon("SUBMIT", "jobs", "too late")
    daemon.kill()
    for suffix in ("-wal", "-shm"):
        (daemon.folder / f"tasks.db{suffix}").unlink()
    copy.replace(daemon.database)
    assert daemon.start()("RESULT", done) == b"done"
    assert run_through(gate, 2) == ["b", "c"]
    daemon("DRAIN", "jobs")


@pytest.mark.parametrize("restart", [False, True])
def test_stored_tasks_wait_for_an_executor_that_left_the_config(daemon, gate, restart):
    config = {"jobs": {"worker": gate.worker, "core": 1, "durable": False, "queue": 2}}
    daemon.start(config)
    submit_all(daemon, "jobs", "abcd", "DURABLE")
    running = gate.next()
    in_memory = daemon("SUBMIT", "jobs", "in memory")
    daemon.reload({})
    assert daemon.refusal("SUBMIT", "jobs", "x").code == "NOTFOUND"
    running.succeed()
    assert run_through(gate, 1) == ["in memory"]
    daemon("RESULT", in_memory)
    if restart:
        daemon.stop()
        daemon.start()
    daemon.await_status("jobs", state="removed", backlog=3, threads=0)
    daemon.reload(config)
    assert run_through(gate, 3) == list("bcd")
    daemon("DRAIN", "jobs")
    daemon.reload({})
    until(lambda: daemon.status()["executors"] == [])


def test_a_stop_stores_new_tasks_and_repeats_none_that_finished(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "core": 1}})
    daemon("SUBMIT", "jobs", "a")
    running = gate.next()
    caller = daemon.connect().send("CALL", "jobs", "b")
    daemon.await_status("jobs", submitted=2)
    daemon.begin_stop()
    assert caller.read().code == "SHUTDOWN"
    daemon("SUBMIT", "jobs", "c")
    running.succeed()
    assert daemon.wait() == 0
    daemon.start()
    assert run_through(gate, 2) == ["b", "c"]


def test_a_stop_does_not_wait_for_a_retry_that_a_pause_holds_up(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "durable": False, "retry": {"backoff": "1ms"}}},
                 shutdown_timeout="1h")
    caller = daemon.connect().send("CALL", "jobs", "x")
    attempt = gate.next()
    daemon("PAUSE", "jobs")
    daemon.begin_stop()
    attempt.retry()
    assert caller.read().code == "CANCELLED"
    assert daemon.wait() == 0
