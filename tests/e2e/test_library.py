"""libexecutor against the real daemon."""
import os
import subprocess

import pytest

from harness import BUILD, PATIENCE

UPPER = {"plugin": BUILD / "examples/plugin.so"}


def environment(daemon):
    return {**os.environ, "EXECUTORD_SOCKET": str(daemon.socket)}


class User:
    """library_user.c, running."""

    def __init__(self, process):
        self.process = process

    def begin(self, order):
        print(order, file=self.process.stdin, flush=True)
        return self

    def rows(self):
        return list(iter(lambda: self.process.stdout.readline().split(), []))

    def codes(self, order):
        return [code for _, code, _ in self.begin(order).rows()]


@pytest.fixture
def user(daemon):
    process = subprocess.Popen([BUILD / "tests/e2e/library_user", "jobs"], env=environment(daemon),
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    try:
        yield User(process)
        process.communicate(timeout=PATIENCE)
        assert process.returncode == 0
    finally:
        process.kill()


@pytest.mark.parametrize("order, count", [("threads", 100), ("fork", 50)])
def test_callers_that_share_a_client_each_get_their_own_result(daemon, user, order, count):
    daemon.start({"jobs": UPPER})
    assert user.codes("call") == ["OK"]
    rows = user.begin(order).rows()
    assert [row[1:] for row in rows] == [["OK", payload.upper()] for payload, *_ in rows]
    assert len(rows) == count == daemon.status("jobs")["submitted"] - 1


def test_a_batch_says_which_tasks_were_accepted(daemon, user):
    daemon.start({"jobs": {**UPPER, "backlog": 1500}})
    daemon("PAUSE", "jobs")
    rows = user.begin("batch").rows()
    assert [code for _, code, _ in rows] == ["OK"] * 1500 + ["BUSY"] * 500
    daemon("RESUME", "jobs")
    results = daemon.main.pipeline(("RESULT", task) for *_, task in rows[:1500])
    assert results == [payload.upper().encode() for payload, *_ in rows[:1500]]


def test_a_client_outlasts_the_daemon(daemon, user):
    assert user.codes("call") == ["NO_DAEMON"]
    daemon.start({"jobs": UPPER})
    assert user.codes("threads") == ["OK"] * 100
    daemon.kill()
    daemon.start()
    assert user.codes("threads") == ["OK"] * 100
    daemon.stop()
    assert user.codes("call") == ["NO_DAEMON"]


def test_a_call_that_a_crash_cuts_off_is_not_sent_again(daemon, gate, user):
    daemon.start({"jobs": {"worker": gate.worker}})
    user.begin("call")
    task = gate.next().id
    daemon.kill()
    daemon.start()
    assert user.rows()[0][1] == "OUTCOME_UNKNOWN"
    assert [each["id"] for each in daemon.main.json("TASKS")["tasks"]] == [task]


def test_the_example_producer(daemon):
    daemon.start({"upper": UPPER}, max_payload=1024)
    done = subprocess.run([BUILD / "examples/producer", "upper", "one", "x" * 1025, "two"],
                          env=environment(daemon), capture_output=True, text=True, timeout=PATIENCE)
    assert [line.split(": ")[1] for line in done.stdout.splitlines()] == ["ONE", "TWO"]
    assert (done.returncode, "TOOBIG" in done.stderr) == (1, True)
