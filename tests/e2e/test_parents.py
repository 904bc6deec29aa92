"""Tasks that wait for other tasks."""
import os
import signal
from pathlib import Path

import pytest

from harness import BUILD, until
from preload import preloading

CTL = BUILD / "executorctl"
PRODUCER = BUILD / "examples/producer"


def pool(gate, size=1, **settings):
    return {"worker": gate.worker, "core": size, **settings}


def run(daemon, gate, name, *options):
    daemon("SUBMIT", name, "parent", *options)
    return gate.next()


def connect(daemon):
    connection = daemon.connect()
    connection("PING")
    return connection


def catch_up(daemon):
    """Outlasts what other connections have sent, and the reads of the store that it caused."""
    for _ in range(2):
        daemon("TASKS", "LIMIT", 1)


def call(daemon, parent, name, *options):
    """Returns the connection, once the daemon knows of the wait."""
    task = daemon("SUBMIT", name, "child", "PARENT", parent.id, "AWAITED", *options)
    waiter = connect(daemon).send("RESULT", task, "PARENT", parent.id)
    catch_up(daemon)
    return waiter


def refusal(daemon, parent, name, *options):
    return daemon.refusal("CALL", name, "child", "PARENT", parent.id, *options).code


@pytest.mark.parametrize("kind", ["command", "worker"])
@pytest.mark.parametrize("program", [[CTL, "call"], [CTL, "submit", "--wait"], [PRODUCER]],
                         ids=["call", "wait", "library"])
def test_a_handler_that_waits_on_its_own_full_executor_is_refused(daemon, gate, kind, program):
    daemon.start({"a": {kind: getattr(gate, kind), "core": 1}})
    status, _, complaint = run(daemon, gate, "a").spawn(*program, "a", "child").outcome()
    assert (status, "DEADLOCK" in complaint) == (1, True), complaint


@pytest.mark.parametrize("program", [[CTL, "call"], [PRODUCER]], ids=["cli", "library"])
def test_the_parent_travels_in_the_environment_to_another_session(daemon, gate, program):
    daemon.start({"a": {"command": gate.command, "core": 1}})
    parent = run(daemon, gate, "a")
    assert "DEADLOCK" in parent.spawn("setsid", "-w", *program, "a", "child").outcome()[2]


def test_a_command_is_known_before_the_supervisor_has_reported_its_start(daemon, gate):
    daemon.save({"a": {"command": gate.command, "core": 1}})
    daemon.launch(env=preloading("halting_spawn", daemon.folder))
    parent = run(daemon.await_ready(), gate, "a")
    supervisor = os.getsid(parent.pid)
    until(lambda: "(stopped)" in Path(f"/proc/{supervisor}/status").read_text())
    parent.spawn("redis-cli", "-s", daemon.socket, "CALL", "a", "child", "DEADLINE", 0)
    _, reply, _ = parent.outcome()
    os.kill(supervisor, signal.SIGCONT)
    assert reply.startswith("DEADLOCK")


@pytest.mark.parametrize("durable", [True, False])
def test_only_the_wait_that_takes_the_last_thread_is_refused(daemon, gate, durable):
    daemon.start({"a": pool(gate, 2, durable=durable)})
    first, second = run(daemon, gate, "a"), run(daemon, gate, "a")
    waiter = call(daemon, first, "a")
    assert refusal(daemon, second, "a") == "DEADLOCK"
    assert daemon.status("a")["submitted"] == 3
    second.succeed()
    gate.next().succeed("from the child")
    assert waiter.read() == b"from the child"


@pytest.mark.parametrize("limits", [{}, {"durable": False}, {"uses": ["db"]}, {"rate": "1000/s"}])
def test_a_pool_grows_for_children_although_its_queue_has_room(daemon, gate, limits):
    daemon.start({"a": pool(gate, max=3, **limits)}, resources={"db": 9})
    call(daemon, run(daemon, gate, "a"), "a")
    call(daemon, gate.next(), "a")
    assert refusal(daemon, gate.next(), "a") == "DEADLOCK"


def test_a_cycle_through_two_executors(daemon, gate):
    daemon.start({"a": pool(gate), "b": pool(gate)})
    call(daemon, run(daemon, gate, "a"), "b")
    assert refusal(daemon, gate.next(), "a") == "DEADLOCK"


def test_running_tasks_that_wait_for_each_other_or_themselves(daemon, gate):
    daemon.start({"a": pool(gate, 3)})
    first, second = run(daemon, gate, "a"), run(daemon, gate, "a")
    assert daemon.refusal("RESULT", first.id, "PARENT", first.id).code == "DEADLOCK"
    waiter = connect(daemon).send("RESULT", second.id, "PARENT", first.id)
    waiter.send("RESULT", first.id, "PARENT", second.id)
    catch_up(daemon)
    second.succeed()
    assert waiter.read() == b"done"
    assert waiter.read().code == "DEADLOCK"


@pytest.mark.parametrize("durable", [True, False])
def test_a_child_with_its_parents_key(daemon, gate, durable):
    daemon.start({"a": pool(gate, 3, durable=durable)})
    parent = run(daemon, gate, "a", "KEY", "k")
    assert refusal(daemon, parent, "a", "KEY", "k") == "DEADLOCK"
    behind = daemon("SUBMIT", "a", "later", "KEY", "k")
    assert daemon.refusal("RESULT", behind, "PARENT", parent.id).code == "DEADLOCK"
    call(daemon, parent, "a", "KEY", "other")
    assert gate.next().payload == "child"


def test_a_child_that_needs_what_its_parent_holds(daemon, gate):
    daemon.start({name: pool(gate, 3, uses=["db"]) for name in "ab"}, resources={"db": 2})
    call(daemon, run(daemon, gate, "a"), "b")
    assert refusal(daemon, gate.next(), "a") == "DEADLOCK"


def test_a_full_executor_whose_parents_wait_for_others_will_have_room(daemon, gate):
    daemon.start({name: pool(gate) for name in "abc"})
    first = run(daemon, gate, "a")
    call(daemon, first, "b")
    independent = gate.next()
    waiter = call(daemon, run(daemon, gate, "c"), "a")
    independent.succeed()
    first.succeed()
    gate.next().succeed()
    assert waiter.read() == b"done"


@pytest.mark.parametrize("stop, go", [(["PAUSE", "b"], ["RESUME", "b"]),
                                      (["LIMIT", "db", 1], ["LIMIT", "db", "RESET"])])
def test_what_an_operator_holds_up_is_waited_for(daemon, gate, stop, go):
    daemon.start({name: pool(gate, uses=["db"]) for name in "ab"}, resources={"db": 2})
    parent = run(daemon, gate, "a")
    daemon(*stop)
    waiter = call(daemon, parent, "b")
    daemon(*go)
    gate.next().succeed()
    assert waiter.read() == b"done"


def test_a_child_that_overflows_is_not_refused(daemon, gate):
    daemon.start({"a": pool(gate, durable=False, queue=0, overflow_to="b"), "b": pool(gate)})
    call(daemon, run(daemon, gate, "a"), "a")
    assert daemon.task(gate.next().id)["executor"] == "b"


def test_a_child_that_is_not_waited_for_is_accepted_and_inherits_nothing(daemon, gate):
    daemon.start({"a": pool(gate, timeout="1h")})
    status, task, _ = run(daemon, gate, "a").spawn(CTL, "submit", "a", "child").outcome()
    assert (status, daemon.task(task.strip())["deadline_at"]) == (0, None)


def test_a_wait_is_refused_when_a_reload_makes_it_hopeless(daemon, gate):
    daemon.start({"a": pool(gate, 2)})
    parent, _ = run(daemon, gate, "a"), run(daemon, gate, "a")
    waiter = call(daemon, parent, "a")
    daemon.reload({"a": pool(gate, 1)})
    assert waiter.read().code == "DEADLOCK"


def test_a_wait_is_refused_when_a_raised_limit_ends(daemon, gate):
    daemon.start({"a": pool(gate, 2, uses=["db"])}, resources={"db": 1})
    daemon("LIMIT", "db", 2)
    parent, _ = run(daemon, gate, "a"), run(daemon, gate, "a")
    waiter = call(daemon, parent, "a")
    daemon("LIMIT", "db", "RESET")
    assert waiter.read().code == "DEADLOCK"


def test_a_child_inherits_the_budget_unless_its_own_is_shorter(daemon, gate):
    daemon.start({"a": pool(gate, timeout="1h"), "b": pool(gate, 2)})
    parent = run(daemon, gate, "a")
    parent.spawn(CTL, "call", "b", "child")
    assert 3_000_000 < gate.next().succeed().budget_ms <= parent.budget_ms + 1
    assert parent.outcome() == (0, "done", "")
    call(daemon, parent, "b", "DEADLINE", 600_000)
    assert 500_000 < gate.next().budget_ms <= 600_000


def test_the_time_that_a_worker_took_to_start_is_not_taken_from_the_child(daemon, gate):
    slow = ["sh", "-c", 'sleep 0.2; exec "$@"', "sh", *gate.worker]
    daemon.start({"a": {"worker": slow, "timeout": "1h"}, "b": pool(gate)})
    parent = run(daemon, gate, "a")
    child = daemon.task(daemon("SUBMIT", "b", "child", "PARENT", parent.id, "AWAITED"))
    assert child["deadline_at"] - daemon.task(parent.id)["started_at"] >= 3_600_190


def test_a_child_expires_with_its_parents_budget(daemon, gate):
    daemon.start({"a": {"command": [CTL, "submit", "b", "child", "--wait"], "timeout": "200ms",
                        "retry": {"attempts": "forever", "backoff": "1ms"}}, "b": pool(gate)})
    daemon("PAUSE", "b")
    daemon("SUBMIT", "a", "")
    until(lambda: daemon.status("b")["expired"])
