"""The breaker, and its probes."""
import pytest


def guarded(gate, probe="1h", **settings):
    return {"api": {"worker": gate.worker, "core": 1, "breaker": {"failures": 2, "probe": probe},
                    "retry": {"attempts": 1}, **settings}}


def submit(daemon, payloads):
    return [daemon("SUBMIT", "api", payload) for payload in payloads]


def fail_twice(daemon, gate):
    for task in submit(daemon, "12"):
        gate.next().retry("down")
        assert daemon.refusal("RESULT", task).code == "FAILED"


@pytest.mark.parametrize("durable", [True, False])
def test_probes_take_turns_and_cost_nothing_until_one_succeeds(daemon, gate, durable):
    daemon.start(guarded(gate, durable=durable))
    fail_twice(daemon, gate)
    tasks = submit(daemon, "abc")
    assert daemon.status("api").items() >= {"state": "breaker_open", "active": 0}.items()
    daemon.reload(guarded(gate, "5ms", durable=durable))
    probes = [gate.next().retry() for _ in range(6)]
    assert [(each.payload, each.number) for each in probes] == [(each, 1) for each in "abcabc"]
    for _ in tasks:
        gate.next().succeed()
    assert [daemon("RESULT", task) for task in tasks] == [b"done"] * 3
    assert [daemon.task(task)["attempts"] for task in tasks] == [1, 1, 1]
    assert daemon.status("api")["state"] == "running"


def test_a_queue_of_quick_failures_stops_at_the_threshold(daemon, gate):
    daemon.start(guarded(gate))
    tasks = submit(daemon, "abcd")
    gate.next().retry()
    daemon.refusal("RESULT", tasks[0])
    gate.next().retry()
    daemon.refusal("RESULT", tasks[1])
    assert daemon.status("api").items() >= {"active": 0, "failed": 2, "backlog": 2}.items()


def test_only_retryable_failures_in_a_row_count(daemon, gate):
    daemon.start(guarded(gate))
    for ending in ("retry", "succeed", "retry", "fail", "fail", "retry"):
        caller = daemon.connect().send("CALL", "api", "x")
        getattr(gate.next(), ending)()
        caller.read()
        assert daemon.status("api")["state"] == "running"


def test_timeouts_count(daemon, gate):
    daemon.start(guarded(gate, timeout="10ms"))
    submit(daemon, "abc")
    daemon.await_status("api", state="breaker_open", failed=2, backlog=1)


def test_a_probe_that_fails_for_good_ends_its_task_and_leaves_the_breaker_open(daemon, gate):
    daemon.start(guarded(gate, "5ms"))
    fail_twice(daemon, gate)
    [task] = submit(daemon, "a")
    gate.next().fail()
    assert daemon.refusal("RESULT", task).code == "FAILED"
    assert daemon.status("api")["state"] == "breaker_open"


def test_a_failed_probe_keeps_its_place_in_its_key_and_can_be_cancelled(daemon, gate):
    daemon.start(guarded(gate, "5ms"))
    fail_twice(daemon, gate)
    first, _ = (daemon("SUBMIT", "api", payload, "KEY", "k") for payload in "ab")
    assert [gate.next().retry().payload for _ in range(3)] == ["a"] * 3
    held = gate.next()
    daemon("PAUSE", "api")
    held.retry()
    daemon.await_status("api", active=0, queued=1)
    daemon("CANCEL", first)
    daemon.reload(guarded(gate, breaker="none"))
    daemon("RESUME", "api")
    assert gate.next().payload == "b"
    assert daemon.status("api")["state"] == "running"
