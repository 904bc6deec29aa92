"""executorctl load. Gates and rates decide each outcome, so none depends on the machine's speed."""
import json
import os
import pty
import signal
import subprocess

import pytest

from harness import BUILD, PATIENCE, until
from wire import UPPER

ONE_THREAD = {"core": 1, "max": 1}
BRIEFLY = ("--yes", "--step", "100ms")


@pytest.fixture
def start_load(daemon, gate):
    """Starts it on `jobs`, and lets its trial task succeed."""
    started = []

    def start(*arguments):
        started.append(subprocess.Popen(
            [BUILD / "executorctl", "-s", daemon.socket, "load", "jobs", "pay load", "--yes",
             *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        assert gate.next().succeed().payload == "pay load"
        return started[-1]
    yield start
    for process in started:
        process.kill()
        process.communicate()


def finish(process, status=0):
    output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == status, (output, errors)
    return output, errors


def assert_nothing_left(daemon):
    status = daemon.status("jobs")
    assert [status[n] for n in ("queued", "backlog", "delayed", "failed_kept")] == [0] * 4


def test_it_calibrates_and_accounts_for_every_arrival(daemon):
    daemon.start({"jobs": {**UPPER, "core": 8, "uses": ["db"], "rate": "200/s"}},
                 resources={"db": 3})
    found = json.loads(daemon.ctl("load", "jobs", *BRIEFLY, "--budget", "2s", "--json").stdout)
    assert found["threads"] == 3
    assert found["capacity"] == pytest.approx(min(200, 3000 / found["run_ms"]))
    assert [step["percent"] for step in found["steps"]] == [50, 80, 100, 120]
    for step in found["steps"]:
        assert step["rate"] == pytest.approx(found["capacity"] * step["percent"] / 100)
        assert step["arrivals"] == pytest.approx(step["rate"] / 10, abs=1)
        assert step["arrivals"] == step["completed"] + step["unfinished"] + step["unsent"]
        assert 0 <= step["wait"]["p50_ms"] <= step["wait"]["max_ms"]
    assert found["throughput"] == max(step["throughput"] for step in found["steps"])
    assert found["suggestion"] == {"backlog": int(found["throughput"] * 2) + 3}
    sent = sum(step["arrivals"] - step["unsent"] for step in found["steps"])
    assert 4 < daemon.status("jobs")["submitted"] - sent <= 24
    assert_nothing_left(daemon)


@pytest.mark.parametrize("reject", ["abort", "discard", "discard_oldest"])
def test_arrivals_go_on_while_the_executor_is_stuck(daemon, reject):
    # The trial task uses up the rate, so that no other starts.
    daemon.start({"jobs": {**UPPER, **ONE_THREAD, "durable": False, "queue": 2, "rate": "1/1h",
                           "reject": reject}})
    found = json.loads(daemon.ctl("load", "jobs", *BRIEFLY, "--capacity", 100, "--json").stdout)
    assert found["knee"] == 50
    for step, arrivals in zip(found["steps"], [5, 8, 10, 12], strict=True):
        assert (step["rejected"], step["unfinished"]) == (arrivals - 2, 2)
    assert_nothing_left(daemon)


def test_arrivals_that_a_blocked_submit_keeps_back_are_counted(daemon):
    daemon.start({"jobs": {**UPPER, **ONE_THREAD, "durable": False, "queue": 1, "rate": "1/1h",
                           "reject": "block", "block_timeout": "100ms"}})
    found = json.loads(daemon.ctl("load", "jobs", *BRIEFLY, "--capacity", 100, "--json").stdout)
    for step in found["steps"]:
        assert 0 < step["unsent"] == step["arrivals"] - step["rejected"] - step["unfinished"]


def test_it_names_the_knee(daemon):
    daemon.start({"jobs": {**UPPER, **ONE_THREAD, "durable": False, "queue": 1, "rate": "1/1h"}})
    # The steps have 1, 1, 1 and 2 arrivals.
    lines = daemon.ctl("load", "jobs", *BRIEFLY, "--capacity", 10).stdout.splitlines()
    assert lines[0] == "Capacity: 10.0 tasks/s, as given"
    assert [(row[0], row[1], row[-3]) for row in map(str.split, lines[3:7])] == [
        ("50%", "5.00", "0"), ("80%", "8.00", "0"), ("100%", "10.0", "0"), ("120%", "12.0", "1")]
    assert lines[8] == "The knee is at 120%: it kept up with 10.0 tasks/s, and not with 12.0."


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])
def test_an_interrupt_cancels_its_own_tasks_and_no_others(daemon, gate, start_load, number):
    daemon.start({"jobs": {"worker": gate.worker, **ONE_THREAD}})
    other = daemon("SUBMIT", "jobs", "other", "DELAY", 3600_000)
    load = start_load("--step", "1h", "--capacity", "200")
    gate.next().fail()
    gate.next().retry()
    running = gate.next()
    until(lambda: daemon.status("jobs")["backlog"] > 10)
    assert daemon.task(running.id)["deadline_at"]
    load.send_signal(number)
    assert "interrupted" in finish(load, 1)[1]
    assert daemon.task(running.id)["state"] == "cancelled"
    assert daemon("PURGE", other) == 1
    assert_nothing_left(daemon)


def test_it_says_what_it_could_not_cancel(daemon, gate, start_load):
    daemon.start({"jobs": {"worker": gate.worker, **ONE_THREAD}})
    load = start_load("--step", "1h", "--capacity", "200")
    gate.next()
    until(lambda: daemon.status("jobs")["backlog"] > 25)  # more than a batch, so it knows some ids
    daemon.kill()
    assert "will expire by themselves" in finish(load, 69)[1]


def test_failed_tasks_are_counted_and_cleared_away(daemon):
    once = "test -e tried && exit 65; touch tried"
    daemon.start({"jobs": {"command": ["sh", "-c", once], "core": 8}})
    found = json.loads(daemon.ctl("load", "jobs", *BRIEFLY, "--capacity", 20, "--json").stdout)
    failed = daemon.status("jobs")["failed"]
    assert sum(step["completed"] for step in found["steps"]) <= failed
    assert all(step["failed"] >= step["completed"] for step in found["steps"])
    assert_nothing_left(daemon)


def test_a_payload_that_fails_is_sent_once(daemon):
    daemon.start({"jobs": {"command": ["sh", "-c", r"printf 'no \033[2J' >&2; exit 65"]}})
    assert r"no \x1b[2J" in daemon.ctl("load", "jobs", "--yes", status=1).stderr
    assert daemon.status("jobs")["submitted"] == 1
    assert_nothing_left(daemon)


def test_refusals(daemon):
    daemon.start({"jobs": UPPER, "inside": {}, "still": UPPER, "held": {**UPPER, "uses": ["db"]}},
                 resources={"db": 1})
    daemon("PAUSE", "still")
    daemon("LIMIT", "db", 0)
    for arguments, status, words in [
        (["inside"], 1, "inside is embedded"), (["still"], 1, "still is paused"),
        (["held"], 1, "limited to 0"), (["nothing"], 1, "NOTFOUND"), (["jobs"], 2, "--yes"),
        (["jobs", "-y", "--capacity", 0], 2, "at least 1"), (["jobs", "--step", 5], 2, "unit"),
        (["jobs", "-y", "--budget", "25h"], 2, "at most 24h"),
    ]:
        assert words in daemon.ctl("load", *arguments, status=status).stderr
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    assert "real tasks on jobs" in daemon.ctl("load", "jobs", stdin=terminal, status=1).stderr
    assert sum(executor["submitted"] for executor in daemon.status()["executors"]) == 0
    os.write(keyboard, b"y\n")
    assert "120%" in daemon.ctl("load", "jobs", "--step", "1ms", stdin=terminal).stdout
    os.close(keyboard)
    os.close(terminal)
