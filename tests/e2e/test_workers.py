"""A fleet of workers, as the pool sizes, replaces and restarts it."""
import os
import signal
import sys
from pathlib import Path

import pytest

from harness import BUILD, ROOT, until

EXAMPLES = ROOT / "examples/workers"


def has_died(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def alive(pids):
    return {pid for pid in pids if not has_died(pid)}


def occupy(daemon, gate, count):
    daemon.main.pipeline(("SUBMIT", "fleet", n) for n in range(count))
    return list(gate.take(count).values())


def finish(daemon, attempts):
    """Returns the workers that ran them."""
    for attempt in attempts:
        assert daemon("RESULT", attempt.succeed().id) == b"done"
    return {attempt.pid for attempt in attempts}


def unless_broken(gate):
    return ["sh", "-c", 'echo >>starts; if [ -e broken ]; then echo no such module; exit 3; fi; '
            'exec "$@"', "sh", *gate.worker]


@pytest.mark.parametrize("worker", [[sys.executable, EXAMPLES / "upper.py"],
                                    ["node", EXAMPLES / "upper.js"], ["sh", EXAMPLES / "upper.sh"],
                                    [BUILD / "examples/worker"]], ids=["py", "js", "sh", "c"])
def test_each_example(daemon, worker):
    daemon.start({"upper": {"worker": worker, "core": 1}})
    payloads = [b"hello", b"", b"a\r\nOK 1\n\0b\n", b"large" * 100_000]
    replies = daemon.main.pipeline(("CALL", "upper", payload) for payload in payloads)
    assert replies == [payload.upper() for payload in payloads]


def test_core_max_and_keep_alive_size_the_fleet_live(daemon, gate):
    def configure(**sizes):
        daemon.reload({"fleet": {"worker": gate.worker, "grow_after": "0s", "cooldown": "0s",
                                 **sizes}})
    daemon.start({})
    configure(core=1, max=3)
    workers = finish(daemon, occupy(daemon, gate, 3))
    assert len(workers) == 3
    assert finish(daemon, occupy(daemon, gate, 3)) == workers

    configure(core=1, max=2)
    until(lambda: len(alive(workers)) == 2)
    configure(core=1, max=2, keep_alive="10ms")
    until(lambda: len(alive(workers)) == 1)
    assert finish(daemon, occupy(daemon, gate, 1)) == alive(workers)
    configure(core=1, max=2, keep_alive="10ms", core_timeout=True)
    until(lambda: not alive(workers))
    assert daemon.status("fleet")["threads"] == 0


def test_shrinking_lets_busy_workers_finish(daemon, gate):
    daemon.start({"fleet": {"worker": gate.worker, "core": 3}})
    attempts = occupy(daemon, gate, 3)
    daemon.reload({"fleet": {"worker": gate.worker, "core": 1}})
    workers = finish(daemon, attempts)
    until(lambda: len(alive(workers)) == 1)


def test_a_crash_costs_one_attempt_of_one_task(daemon, gate):
    daemon.start({"fleet": {"worker": gate.worker, "core": 2, "retry": {"backoff": "1ms"}}})
    victim, neighbour = occupy(daemon, gate, 2)
    os.kill(victim.pid, signal.SIGKILL)
    again = gate.next()
    assert (again.id, again.number) == (victim.id, 2)
    assert "KILL" in daemon.task(victim.id)["error"].upper()
    finish(daemon, [again, neighbour])
    assert [daemon.task(each.id)["attempts"] for each in (victim, neighbour)] == [2, 1]


def test_the_death_of_an_idle_worker_costs_nothing(daemon, gate):
    daemon.start({"fleet": {"worker": gate.worker, "core": 1, "durable": False}})
    [worker] = finish(daemon, occupy(daemon, gate, 1))
    os.kill(worker, signal.SIGKILL)
    until(lambda: has_died(worker))
    [attempt] = occupy(daemon, gate, 1)
    assert attempt.number == 1
    assert finish(daemon, [attempt]) != {worker}


@pytest.mark.parametrize("durable", [True, False])
def test_a_worker_that_cannot_start_degrades_its_executor_and_costs_nothing(daemon, gate, durable):
    (daemon.folder / "broken").touch()
    daemon.start({"fleet": {"worker": unless_broken(gate), "core": 1, "durable": durable,
                            "retry": {"attempts": 1}}, "other": {"command": ["cat"]}})
    task = daemon("SUBMIT", "fleet", "x")
    assert "no such module" in daemon.await_status("fleet", state="degraded")["reason"]
    assert daemon("CALL", "other", "fine") == b"fine"
    assert daemon.status("other")["state"] == "running"
    assert (daemon.folder / "starts").read_text().count("\n") < 12  # it backs off

    (daemon.folder / "broken").unlink()
    attempt = gate.next()
    assert (attempt.id, attempt.number) == (task, 1)
    daemon("RELOAD")  # ends the backoff
    daemon.await_status("fleet", state="running", active=1)
    finish(daemon, [attempt])


def test_a_bad_deploy_and_its_repair_show_before_any_task_comes(daemon, gate):
    daemon.start({"fleet": {"worker": unless_broken(gate), "core": 2, "prestart": True}})
    until(lambda: (daemon.folder / "starts").exists()
          and (daemon.folder / "starts").read_text() == "\n\n")
    (daemon.folder / "broken").touch()
    daemon("RESTART", "fleet")
    daemon.await_status("fleet", state="degraded")
    (daemon.folder / "broken").unlink()
    daemon("RESTART", "fleet")
    daemon.await_status("fleet", state="running")


def test_a_deadline_that_passes_while_a_worker_starts_degrades_nothing(daemon):
    daemon.start({"fleet": {"worker": ["sleep", "600"], "durable": False}})
    assert daemon.refusal("CALL", "fleet", "x", "DEADLINE", 50).code == "EXPIRED"
    assert daemon.status("fleet")["state"] == "running"


def test_a_command_that_cannot_start_fails_its_task(daemon):
    daemon.start({"jobs": {"command": ["./missing"], "retry": {"attempts": 2, "backoff": "1ms"}}})
    task = daemon("SUBMIT", "jobs", "x")
    assert "missing" in str(daemon.refusal("RESULT", task))
    assert (daemon.task(task)["attempts"], daemon.status("jobs")["state"]) == (2, "running")


@pytest.mark.parametrize("cause", ["restart", "reload"])
def test_a_roll_replaces_every_worker_and_drops_no_task(daemon, gate, cause):
    settings = {"worker": gate.worker, "core": 2, "durable": False}
    daemon.start({"fleet": settings})
    idle, busy = occupy(daemon, gate, 2)
    finish(daemon, [idle])
    if cause == "restart":
        daemon.ctl("restart", "fleet")
    else:
        daemon.reload({"fleet": {**settings, "env": {"VERSION": "2"}}})
    until(lambda: alive([idle.pid, busy.pid]) == {busy.pid})
    later = daemon.main.pipeline(("SUBMIT", "fleet", n) for n in range(4))
    finish(daemon, [busy])
    assert not {gate.next().succeed().pid for _ in later} & {idle.pid, busy.pid}
    assert [daemon("RESULT", task) for task in later] == [b"done"] * 4
    until(lambda: not alive([busy.pid]))


def test_a_reload_that_leaves_the_handler_alone_keeps_the_workers(daemon, gate):
    daemon.start({"fleet": {"worker": gate.worker, "core": 1}})
    workers = finish(daemon, occupy(daemon, gate, 1))
    daemon.reload({"fleet": {"worker": gate.worker, "core": 1, "timeout": "1h", "queue": 5}})
    assert finish(daemon, occupy(daemon, gate, 1)) == workers


def test_restarts_and_recycling_under_load_lose_nothing(daemon):
    daemon.start({"fleet": {"worker": [BUILD / "examples/worker"], "core": 3, "max_tasks": 20,
                            "durable": False}})
    caller = daemon.connect()
    for n in range(300):
        caller.send("CALL", "fleet", f"task {n}")
    for n in range(300):
        assert caller.read() == b"TASK %d" % n
        if n % 50 == 0:
            daemon("RESTART", "fleet")
