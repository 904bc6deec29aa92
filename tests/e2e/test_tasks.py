"""A task's ordinary way through the daemon."""
import time

import pytest

from harness import BUILD


def test_a_durable_task_runs_and_its_result_outlasts_a_restart(daemon):
    daemon.start({"upper": {"command": ["tr", "a-z", "A-Z"]}})
    task_id = daemon("SUBMIT", "upper", "hello")
    assert daemon("RESULT", task_id) == b"HELLO"
    daemon.stop()
    daemon.start()
    assert daemon("RESULT", task_id) == b"HELLO"
    assert daemon("SUBMIT", "upper", "again") != task_id


@pytest.mark.parametrize("kind", ["command", "worker"])
def test_a_task_shows_each_of_its_states(daemon, gate, kind):
    daemon.start({"jobs": {kind: getattr(gate, kind), "core": 1}})
    first, second = (daemon("SUBMIT", "jobs", payload) for payload in "ab")
    attempt = gate.next()
    assert (attempt.id, attempt.number, attempt.payload) == (first, 1, "a")
    assert [daemon.task(each)["state"] for each in (first, second)] == ["running", "queued"]
    attempt.succeed("yes")
    gate.next().fail("no")
    assert daemon("RESULT", first) == b"yes"
    assert "no" in str(daemon.refusal("RESULT", second))
    assert [daemon.task(each)["state"] for each in (first, second)] == ["succeeded", "failed"]


def test_one_threads_run_times_add_up_to_no_more_than_the_time_that_passed(daemon):
    daemon.start({"jobs": {"plugin": BUILD / "examples/plugin.so", "core": 1, "durable": False}})
    began = time.monotonic()
    assert set(daemon.main.pipeline([("CALL", "jobs", "x")] * 1000)) == {b"X"}
    passed_ms = (time.monotonic() - began) * 1000
    assert daemon.status("jobs")["run_time"]["mean_ms"] * 1000 <= passed_ms
