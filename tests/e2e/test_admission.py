"""Which tasks a hosted executor takes, and what becomes of the others."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from backlog import HOUR_MS, SCRIPTED, listed, run_through, states, submit_all
from harness import until


def in_memory(gate, **settings):
    return {"worker": gate.worker, "durable": False, "core": 1, "queue": 1, **settings}


def fill(daemon, gate, others=None, **settings):
    """Returns the attempt that has the only thread, and the id of the task that fills the queue."""
    daemon.start({"jobs": in_memory(gate, **settings), **(others or {})})
    _, queued = submit_all(daemon, "jobs", ["running", "queued"])
    return gate.next(), queued


def test_core_fills_first_then_the_queue_then_max(daemon, gate):
    daemon.start({"jobs": in_memory(gate, core=2, max=3, queue=2)})
    seen = []
    for payload in "abcde":
        daemon("SUBMIT", "jobs", payload)
        status = daemon.status("jobs")
        seen.append((status["threads"], status["queued"]))
    assert seen == [(1, 0), (2, 0), (2, 1), (2, 2), (3, 2)]
    running = gate.take(3)
    assert set(running) == set("abe")
    assert daemon.refusal("SUBMIT", "jobs", "f").code == "BUSY"
    running["a"].succeed()
    assert run_through(gate, 2) == ["c", "d"]
    daemon.await_status("jobs", submitted=5, rejected=1, succeeded=3)


def test_queue_bytes_bounds_the_queue_too(daemon, gate):
    fill(daemon, gate, queue=10, queue_bytes=10)
    assert daemon.refusal("SUBMIT", "jobs", "12345").code == "BUSY"
    daemon("SUBMIT", "jobs", "1234")


@pytest.mark.parametrize("policy, expected", [
    ("discard", ["queued", "discarded"]), ("discard_oldest", ["discarded", "queued"])])
def test_a_discarded_task_has_an_id_and_says_so(daemon, gate, policy, expected):
    _, queued = fill(daemon, gate, reject=policy)
    ids = [queued, daemon("SUBMIT", "jobs", "new")]
    assert states(daemon, ids) == expected
    assert daemon.refusal("RESULT", ids[expected.index("discarded")]).code == "DISCARDED"
    assert daemon.status("jobs")["discarded"] == 1


def test_discard_oldest_wakes_the_waiter_and_spares_durable_tasks(daemon, gate):
    daemon.start({"jobs": in_memory(gate, reject="discard_oldest")})
    submit_all(daemon, "jobs", ["running", "stored"], "DURABLE")
    running = gate.next()
    caller = daemon.connect().send("CALL", "jobs", "old")
    daemon.await_status("jobs", submitted=3)
    daemon("SUBMIT", "jobs", "new")
    assert caller.read().code == "DISCARDED"
    running.succeed()
    assert run_through(gate, 2) == ["stored", "new"]


def test_discard_oldest_with_nothing_to_evict_discards_the_newcomer(daemon, gate):
    daemon.start({"jobs": in_memory(gate, queue=0, reject="discard_oldest")})
    daemon("SUBMIT", "jobs", "running")
    assert daemon.refusal("CALL", "jobs", "new").code == "DISCARDED"


def test_caller_runs_takes_the_next_thread_and_holds_its_connection(daemon, gate):
    running, _ = fill(daemon, gate, reject="caller_runs")
    caller = daemon.connect().send("SUBMIT", "jobs", "urgent").send("SUBMIT", "jobs", "later")
    assert daemon.await_status("jobs", submitted=3)["threads"] == 1
    running.succeed()
    urgent = gate.next()
    assert (urgent.payload, daemon.status("jobs")["submitted"]) == ("urgent", 3)
    urgent.succeed()
    assert states(daemon, [caller.read()]) == ["succeeded"]
    assert sorted(run_through(gate, 2)) == ["later", "queued"]


def block(daemon, *request):
    """The daemon has the request in hand by the time it has answered the one sent with it."""
    caller = daemon.connect()
    caller.socket.sendall(b"PING\r\n" + " ".join(request).encode() + b"\r\n")
    assert caller.read() == "PONG"
    return caller


def test_blocked_submits_get_in_as_room_comes_in_their_order(daemon, gate):
    running, _ = fill(daemon, gate, reject="block", block_timeout="1h")
    callers = [block(daemon, "SUBMIT", "jobs", payload) for payload in "ab"]
    assert daemon.status("jobs")["submitted"] == 2
    running.succeed()
    assert run_through(gate, 3) == ["queued", "a", "b"]
    assert all(isinstance(caller.read(), int) for caller in callers)


def test_block_gives_up_at_its_timeout_or_the_deadline(daemon, gate):
    fill(daemon, gate, reject="block", block_timeout="10ms")
    assert daemon.refusal("SUBMIT", "jobs", "late").code == "BUSY"
    daemon.reload({"jobs": in_memory(gate, reject="block", block_timeout="1h")})
    assert daemon.refusal("SUBMIT", "jobs", "late", "DEADLINE", 10).code == "BUSY"


def test_a_blocked_call_goes_with_its_caller(daemon, gate):
    daemon.start({"jobs": in_memory(gate, queue=0, reject="block", block_timeout="1h")})
    daemon("SUBMIT", "jobs", "running")
    running = gate.next()
    block(daemon, "CALL", "jobs", "unwanted").close()
    block(daemon, "SUBMIT", "jobs", "wanted")
    running.succeed()
    assert gate.next().payload == "wanted"


@pytest.mark.parametrize("policy", ["abort", "caller_runs", "discard", "discard_oldest", "block"])
def test_once_stopping_every_policy_says_so(daemon, gate, policy):
    running, _ = fill(daemon, gate, reject=policy, block_timeout="1h")
    blocked = block(daemon, "SUBMIT", "jobs", "blocked") if policy == "block" else None
    daemon.begin_stop()
    assert daemon.refusal("SUBMIT", "jobs", "late").code == "SHUTDOWN"
    assert not blocked or blocked.read().code == "SHUTDOWN"
    running.succeed()
    assert run_through(gate, 1) == ["queued"]
    assert daemon.wait() == 0


@pytest.mark.parametrize("durable", [False, True])
def test_overflow_comes_before_the_policy(daemon, gate, durable):
    spill = {"worker": gate.worker, "core": 1, "durable": durable,
             **({"backlog": 1} if durable else {"queue": 0})}
    fill(daemon, gate, {"spill": spill}, overflow_to="spill", reject="discard")
    assert daemon.refusal("CALL", "jobs", "keyed", "KEY", "k").code == "DISCARDED"
    moved = daemon("SUBMIT", "jobs", "moved", "UNIQUE", "u")
    assert (daemon.task(moved)["executor"], daemon.task(moved)["durable"]) == ("spill", durable)
    assert daemon("SUBMIT", "jobs", "moved", "UNIQUE", "u") == moved
    assert daemon("SUBMIT", "jobs", "moved", "UNIQUE", "u", "DURABLE") == moved
    assert daemon.refusal("CALL", "jobs", "no room anywhere").code == "DISCARDED"
    assert run_through(gate, 1) == ["moved"]
    assert daemon.status("jobs")["overflowed"] == 1


@pytest.mark.parametrize("durable", [False, True])
@pytest.mark.parametrize("grow_after", ["0s", "20ms"])
def test_grow_after_grows_although_the_queue_has_room(daemon, gate, durable, grow_after):
    daemon.start({"jobs": in_memory(gate, durable=durable, max=3, queue=9, grow_after=grow_after)})
    submit_all(daemon, "jobs", "abcd")
    assert set(gate.take(3)) == set("abc")
    daemon.await_status("jobs", threads=3, queued=1)


def test_a_durable_pool_grows_once_more_than_queue_are_eligible(daemon, gate):
    daemon.start({"jobs": in_memory(gate, durable=True, max=2, queue=2)})
    submit_all(daemon, "jobs", "abc", "KEY", "k")
    submit_all(daemon, "jobs", "def", "DELAY", HOUR_MS)
    submit_all(daemon, "jobs", "gh")
    assert gate.next().payload == "a"
    assert daemon.await_status("jobs", queued=2)["threads"] == 1
    submit_all(daemon, "jobs", "ijklm")
    assert gate.next().payload == "g"
    assert daemon.await_status("jobs", backlog=13, rejected=0)["threads"] == 2


def test_as_many_callers_as_threads_are_never_busy(daemon):
    daemon.start({"jobs": {"worker": SCRIPTED, "durable": False, "core": 0, "max": 4, "queue": 0}})

    def call_often(connection):
        for _ in range(200):
            connection("CALL", "jobs", "o 0 0")
    with ThreadPoolExecutor(4) as callers:
        list(callers.map(call_often, [daemon.connect() for _ in range(4)]))
    daemon.await_status("jobs", succeeded=800, rejected=0)


def test_the_backlog_limit_is_exact_and_lifts_as_tasks_end(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "core": 1, "backlog": 3}})
    replies = daemon.main.pipeline(("SUBMIT", "jobs", n, "UNIQUE", n) for n in range(5))
    assert [reply.code for reply in replies[3:]] == ["BUSY"] * 2
    assert "backlog: 3" in str(replies[3])
    assert daemon("SUBMIT", "jobs", 2, "UNIQUE", 2) == replies[2]
    daemon.refusal("RESULT", gate.next().fail().id)
    daemon("SUBMIT", "jobs", "room")


def test_failed_tasks_count_toward_backlog_bytes(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "backlog_bytes": 10}})
    failed = daemon("SUBMIT", "jobs", "123456")
    gate.next().fail()
    daemon.refusal("RESULT", failed)
    assert "backlog_bytes" in str(daemon.refusal("SUBMIT", "jobs", "12345"))
    daemon("PURGE", failed)
    daemon("SUBMIT", "jobs", "1234567890")


def test_disconnecting_cancels_only_a_waiting_call_that_is_not_durable(daemon, gate):
    daemon.start({"jobs": in_memory(gate, queue=9)})
    caller = daemon.connect().send("CALL", "jobs", "started")
    started = gate.next()
    caller.send("CALL", "jobs", "waiting").send("SUBMIT", "jobs", "submitted")
    caller.send("CALL", "jobs", "stored", "DURABLE")
    daemon.await_status("jobs", submitted=4)
    caller.close()
    until(lambda: listed(daemon, "STATE", "cancelled"))
    assert daemon("RESULT", started.succeed().id) == b"done"
    assert run_through(gate, 2) == ["submitted", "stored"]
