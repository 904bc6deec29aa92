"""UNIQUE: one task for each key, however often it is submitted."""
import pytest

from backlog import HOUR_MS, SCRIPTED, journal, run_through, states
from harness import until

either_kind = pytest.mark.parametrize("durable", [False, True])
SUBMIT = ("SUBMIT", "jobs", "x", "UNIQUE", "u")


def assert_taken(daemon, task_id):
    assert daemon(*SUBMIT) == daemon(*SUBMIT, "DURABLE") == task_id
    assert daemon.refusal("SUBMIT", "jobs", "y", "UNIQUE", "u").code == "CONFLICT"


@either_kind
def test_the_key_is_taken_while_the_task_waits_runs_and_is_kept(daemon, gate, durable):
    daemon.start({name: {"worker": gate.worker, "durable": False} for name in ("jobs", "other")})
    daemon("PAUSE", "jobs")
    task_id = daemon(*SUBMIT, *["DURABLE"] * durable)
    assert_taken(daemon, task_id)
    daemon("RESUME", "jobs")
    attempt = gate.next()
    assert_taken(daemon, task_id)
    caller = daemon.connect().send("CALL", *SUBMIT[1:])
    attempt.succeed("once")
    assert caller.read() == daemon("CALL", *SUBMIT[1:]) == b"once"
    assert_taken(daemon, task_id)
    assert daemon("SUBMIT", "other", *SUBMIT[2:]) != task_id
    daemon.kill()
    assert (daemon.start()(*SUBMIT) == task_id) == durable


@either_kind
def test_a_failed_task_is_queued_again_under_its_id(daemon, gate, durable):
    daemon.start({"jobs": {"worker": gate.worker, "durable": durable}})
    task_id = daemon(*SUBMIT)
    daemon.refusal("RESULT", gate.next().fail().id)
    assert daemon.refusal("SUBMIT", "jobs", "y", "UNIQUE", "u").code == "CONFLICT"
    assert states(daemon, [task_id]) == ["failed"]
    caller = daemon.connect().send("CALL", *SUBMIT[1:])
    attempt = gate.next().succeed()
    assert (attempt.id, attempt.number, caller.read()) == (task_id, 1, b"done")


@either_kind
@pytest.mark.parametrize("ending", ["CANCEL", "PURGE", "DEADLINE"])
def test_other_endings_free_the_key(daemon, gate, durable, ending):
    daemon.start({"jobs": {"worker": gate.worker, "durable": durable}})
    task_id = daemon(*SUBMIT, "DELAY", HOUR_MS, *["DEADLINE", 1] * (ending == "DEADLINE"))
    if ending != "DEADLINE":
        daemon(ending, task_id)
    daemon.refusal("RESULT", task_id)
    assert daemon("SUBMIT", "jobs", "y", "UNIQUE", "u") != task_id
    assert run_through(gate, 1) == ["y"]


def test_a_discarded_task_frees_the_key(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "durable": False, "core": 1, "queue": 0,
                           "reject": "discard"}})
    daemon("SUBMIT", "jobs", "running")
    first, second = daemon(*SUBMIT), daemon(*SUBMIT)
    assert first != second
    assert states(daemon, [first, second]) == ["discarded"] * 2


def test_racing_submits_of_either_kind_make_one_task(daemon):
    daemon.start({"jobs": {"worker": SCRIPTED, "durable": False}})
    callers = [daemon.connect() for _ in range(4)]
    for key in range(30):
        for n, caller in enumerate(callers):
            caller.send("SUBMIT", "jobs", "o 0 0", "UNIQUE", key, *["DURABLE"] * (key >> n & 1))
    ids = [[caller.read() for _ in range(30)] for caller in callers]
    assert ids == [ids[0]] * 4
    daemon("DRAIN", "jobs")
    assert sorted(int(line[1]) for line in journal(daemon)) == sorted(ids[0])


def test_the_key_outlasts_keep_bytes_but_not_keep(daemon):
    jobs = {"command": ["cat"], "keep_bytes": 1}
    daemon.start({"jobs": jobs})
    task_id = daemon(*SUBMIT)
    until(lambda: states(daemon, [task_id]) == [None])
    assert_taken(daemon, task_id)
    daemon.reload({"jobs": {**jobs, "keep": "1ms"}})
    until(lambda: daemon(*SUBMIT) != task_id)
