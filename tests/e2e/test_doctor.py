"""Each finding, on a daemon that has been driven into that state."""
import json
import os
import shlex
import sys

from harness import BUILD, until
from reporter import SECOND, Reporter

# Its payload is how many seconds to sleep.
SLEEPER = [sys.executable, "-IS", "-c", """
import os, time
tasks = open(3, "rb")
os.write(4, b"READY\\n")
for header in tasks:
    time.sleep(float(tasks.read(int(header.split()[4]))))
    os.write(4, b"OK 0\\n")
"""]


def pool(**settings):
    return {"worker": SLEEPER, "core": 1, "durable": False, **settings}


def submit(daemon, name, count, *words):
    return daemon.main.pipeline([("SUBMIT", name, *words)] * count)


def findings(daemon, *name):
    return {each["kind"]: each for each in daemon.main.json("DOCTOR", *name)["findings"]}


def await_finding(daemon, name, kind, meanwhile=lambda: None):
    def found():
        meanwhile()
        return findings(daemon, name).get(kind)
    return until(found)


def follow_advice(daemon, finding, *more):
    program, *arguments = shlex.split(finding["command"])
    assert program == "executorctl"
    daemon.ctl(*arguments, *more)


def test_the_classic_incident_takes_one_command_to_find_and_one_to_mend(daemon):
    daemon.start({"jobs": {"command": ["sleep", "600"], "core": 2, "max": 5}})
    assert daemon.ctl("doctor").stdout == "No findings.\n"
    submit(daemon, "jobs", 30, "x")
    finding = await_finding(daemon, "jobs", "max_never_reached")
    assert finding["evidence"].startswith("28 waiting")
    assert "2 threads of a possible 5" in finding["evidence"]
    text = daemon.ctl("doctor", "jobs").stdout
    assert "executorctl tune jobs grow_after=100ms" in text and "jobs: 28 waiting." in text
    follow_advice(daemon, finding)
    daemon.await_status("jobs", threads=5)
    report = json.loads(daemon.ctl("doctor", "--json").stdout)
    assert "max_never_reached" not in [each["kind"] for each in report["findings"]]


def test_overload_a_burst_and_a_pool_that_keeps_up(daemon):
    daemon.start({"flooded": pool(queue=10**6), "burst": pool(), "healthy": pool(max=4)})
    submit(daemon, "burst", 900, 0.1)

    def traffic():
        submit(daemon, "flooded", 50, 0.1)
        daemon("CALL", "healthy", 0.01)
        assert findings(daemon, "healthy") == {}
    overload = await_finding(daemon, "flooded", "overload", traffic)
    assert overload["command"].startswith("executorctl tune flooded core=")
    assert "never clear" in daemon.ctl("doctor", "flooded").stdout
    assert await_finding(daemon, "burst", "burst")["severity"] == "info"
    estimate, = daemon.main.json("DOCTOR", "burst")["estimates"]
    assert estimate["arrivals_per_s"] == 0 and estimate["capacity_per_s"] <= 11
    assert abs(estimate["drain_ms"] * estimate["capacity_per_s"] / estimate["waiting"] - 1000) < 5


def test_a_slow_downstream_and_a_hung_task(daemon):
    daemon.start({"slow": pool(), "hung": pool(core=2)})
    daemon.main.pipeline([("CALL", name, 0) for name in ("slow", "hung") for _ in range(500)])
    hung = daemon("SUBMIT", "hung", 600)
    submit(daemon, "slow", 200, 0.2)
    assert "used to take" in await_finding(daemon, "slow", "slow_downstream")["evidence"]
    finding = await_finding(daemon, "hung", "hung_tasks")
    assert f"executorctl cancel {hung}" in finding["advice"]
    follow_advice(daemon, finding)
    assert daemon.status("hung")["settings"]["timeout"]
    daemon("CANCEL", hung)
    until(lambda: findings(daemon, "hung") == {})


def test_what_holds_tasks_back_is_named_rather_than_the_threads(daemon):
    causes = {"shared": "resource_exhausted", "paced": "rate_limited", "stopped": "paused",
              "broken": "handler_down", "tripped": "breaker_open"}
    daemon.start({"shared": pool(core=4, max=8, uses=["db"]), "paced": pool(rate="1/1h", core=2),
                  "stopped": pool(), "broken": pool(worker=["false"]),
                  "tripped": {"command": ["false"], "breaker": {"failures": 1, "probe": "1h"}}},
                 resources={"db": 1})
    daemon("PAUSE", "stopped")
    for name in causes:
        submit(daemon, name, 5, 600)
    for name, kind in causes.items():
        finding = await_finding(daemon, name, kind)
        assert set(findings(daemon, name)) <= {kind, "hung_tasks"}
        if finding["command"]:
            follow_advice(daemon, finding)
    daemon.await_status("shared", active=2)
    daemon.await_status("stopped", active=1)


def test_caller_runs_and_a_queue_longer_than_its_deadline(daemon):
    daemon.start({"paying": pool(queue=0, reject="caller_runs"), "late": pool(),
                  "stored": pool(durable=True)})
    for name in ("late", "stored"):
        daemon("CALL", name, 0.2)
    daemon("TUNE", "late", "queue_timeout", "1s")
    submit(daemon, "late", 100, 0.2)
    submit(daemon, "stored", 100, 0.2, "DEADLINE", 1000)
    finding = await_finding(daemon, "paying", "caller_runs",
                            lambda: submit(daemon, "paying", 2, 0.05))
    follow_advice(daemon, finding)
    for name, key in (("late", "queue"), ("stored", "backlog")):
        follow_advice(daemon, await_finding(daemon, name, "queue_too_long"))
        assert daemon.status(name)["settings"][key] < 20


def test_parents_that_wait_for_children(daemon, gate):
    daemon.start({"parents": {"worker": gate.worker, "core": 1},
                  "children": {"worker": gate.worker}})
    submit(daemon, "parents", 3, "x")
    gate.next().spawn(BUILD / "executorctl", "call", "children", "y")
    finding = await_finding(daemon, "parents", "parents_waiting")
    assert "wait for another task: 1 of 1" in finding["evidence"]
    assert "waiting for a task" in daemon.ctl("running", "parents").stdout


def test_far_more_threads_than_cpus_but_only_if_they_want_one(daemon):
    daemon.save({"spinning": {"command": ["nice", "sh", "-c", "while :; do :; done"],
                              "core": 8},
                 "sleeping": {"command": ["sleep", "600"], "core": 8}})
    daemon.launch(prefix=["taskset", "-c", str(min(os.sched_getaffinity(0)))])
    daemon.await_ready()
    submit(daemon, "sleeping", 8, "x")
    spinning = submit(daemon, "spinning", 8, "x")
    follow_advice(daemon, await_finding(daemon, "spinning", "too_many_threads"))
    assert daemon.status("spinning")["max"] == 2
    daemon.main.pipeline([("CANCEL", task_id) for task_id in spinning])
    daemon.await_status("sleeping", active=8)
    until(lambda: findings(daemon, "sleeping") == {})


def test_a_held_key_a_held_resize_a_refused_config_and_a_removed_executor(daemon, gate):
    executors = {"jobs": {"worker": gate.worker, "core": 2, "cooldown": "1h"}}
    daemon.start({**executors, "gone": {"command": ["cat"]}})
    daemon("SUBMIT", "gone", "x", "DELAY", 10**7)
    daemon.reload(executors)
    _, first, _ = submit(daemon, "jobs", 3, "x", "KEY", "k")
    gate.next().succeed()
    gate.next().fail()
    daemon.refusal("RESULT", first)
    daemon("TUNE", "jobs", "core", 4)
    assert daemon("TUNE", "jobs", "core", 1).startswith("HELD")
    daemon.save_text("\"\\e[2J\": 1")
    daemon.refusal("RELOAD")
    found = findings(daemon)
    assert {kind: each["executor"] for kind, each in found.items()} == {
        "key_held": "jobs", "resize_held": "jobs", "config_not_in_force": None, "removed": "gone"}
    assert "\x1b" not in daemon.ctl("doctor").stdout
    follow_advice(daemon, found["key_held"], "--yes")
    assert gate.next().id == first
    follow_advice(daemon, found["resize_held"])
    daemon.reload(executors)
    assert list(findings(daemon)) == ["removed"]


def test_instances_are_examined_one_by_one(daemon):
    daemon.start({"search": {"core": 2, "max": 8}})
    Reporter(daemon, "search", "well", threads=2, active=1)
    for name in ("ill-1", "ill-2"):
        Reporter(daemon, "search", name, threads=2, active=2, queued=40, oldest_wait_ns=9 * SECOND)
    report = daemon.main.json("DOCTOR")
    finding, = report["findings"]
    assert (finding["kind"], finding["instances"]) == ("max_never_reached", ["ill-1", "ill-2"])
    assert report["estimates"][0]["waiting"] == 80
    assert "in 2 instances" in daemon.ctl("doctor").stdout


def test_attempts_that_keep_failing_are_reported_until_one_succeeds(daemon):
    daemon.start({"jobs": {"command": ["./nope"], "retry": {"backoff": "1h"}}})
    task = daemon("SUBMIT", "jobs", "x")
    finding = await_finding(daemon, "jobs", "attempts_failing")
    assert f"The last attempt failed; task {task}: " in finding["evidence"]
    assert "nope" in finding["evidence"]
    assert f"jobs: the last attempt failed; task {task}: " in daemon.ctl("status").stdout
    daemon.reload({"jobs": {"command": ["grep", "good"], "retry": {"attempts": 1}}})
    daemon("CALL", "jobs", "good")
    for _ in range(3):
        assert findings(daemon) == {} and daemon.status("jobs")["reason"] is None
        daemon.refusal("CALL", "jobs", "bad")
    assert daemon.status("jobs")["reason"].startswith("the last 3 attempts failed")


def test_the_estimate_quotes_the_instance_that_it_comes_from(daemon):
    daemon.start({"search": {"core": 2}})
    Reporter(daemon, "search", "fast", threads=2, active=2, queued=10, runs_of_90_ms=50)
    Reporter(daemon, "search", "slow", threads=1, active=1, queued=90, runs_of_90_ms=50,
             oldest_wait_ns=9 * SECOND)
    assert ("search: 100 waiting, 90 of them in the slowest instance, slow. It can run 11.1 a "
            "second and 0.0 keep arriving, so they clear in about 8") in daemon.ctl("doctor").stdout


def test_one_thread_is_singular_and_a_limit_of_zero_is_to_be_lifted(daemon):
    daemon.start({"jobs": pool(uses=["db"])}, resources={"db": 1})
    daemon("LIMIT", "db", 0)
    submit(daemon, "jobs", 5, 0)
    finding = await_finding(daemon, "jobs", "resource_exhausted")
    assert finding["evidence"].endswith("0 of up to 1 thread busy.")
    assert finding["advice"].startswith("Lift the limit of 0 on db")
