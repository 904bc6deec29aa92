"""The figures in STATUS, METRICS, SERIES and RUNNING."""
import json
import os
import re
import resource
import subprocess
import time
from pathlib import Path

import pytest

from harness import ROOT, until
from reporter import SECOND, Reporter
from test_access import ALICE, BOB, MEMBERS, UserConnection

RULES = ROOT / "conf" / "prometheus-rules.yml"
DASHBOARD = ROOT / "conf" / "grafana-dashboard.json"


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, **options)
    assert done.returncode == 0, done.stdout.decode()


def metrics(daemon):
    lines = [line.rsplit(" ", 1) for line in daemon("METRICS").decode().splitlines()
             if not line.startswith("#")]
    values = {series: float(value) for series, value in lines}
    assert len(values) == len(lines), "a series appears twice"
    return values


def test_metrics_count_what_happened_and_pass_promtool(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "core": 1, "queue": 1, "durable": False},
                  "search": {"core": 3}})
    first = daemon("SUBMIT", "jobs", "a")
    attempt = gate.next()
    daemon("SUBMIT", "jobs", "b")
    assert daemon.refusal("SUBMIT", "jobs", "c").code == "BUSY"
    attempt.fail()
    assert daemon.refusal("RESULT", first).code == "FAILED"
    gate.next()
    for queued in (2, 5):
        Reporter(daemon, "search", 'a"\\b', queued=queued)
    promtool("check", "metrics", input=daemon("METRICS"))
    values = metrics(daemon)
    expected = {
        'executord_active_threads{executor="jobs"}': 1,
        'executord_submitted_total{executor="jobs"}': 2,
        'executord_finished_total{executor="jobs",state="failed"}': 1,
        'executord_rejected_total{executor="jobs",cause="capacity"}': 1,
        'executord_run_seconds_bucket{executor="jobs",le="+Inf"}': 1,
        'executord_run_seconds_bucket{executor="jobs",le="1e-05"}': 0,
        'executord_wait_seconds_count{executor="jobs"}': 1,
        'executord_queued_tasks{executor="search"}': 7,
        'executord_max_threads{executor="search"}': 6,
        r'executord_member_queued_tasks{executor="search",member="a\"\\b"}': 2,
        r'executord_member_queued_tasks{executor="search",member="a\"\\b 2"}': 5,
    }
    assert {series: values.get(series) for series in expected} == expected


def test_the_rules_and_the_dashboard_are_valid_and_name_real_metrics(daemon):
    daemon.start({"search": {}}, resources={"db": 1})
    Reporter(daemon, "search", "one")
    real = {series.split("{")[0] for series in metrics(daemon)}
    for path in (RULES, DASHBOARD):
        named = set(re.findall(r"executord_\w+", path.read_text()))
        assert len(named) > 10 and named <= real
    queries = [{"record": f"query{panel['id']}{target['refId']}",
                "expr": target["expr"].replace("$__rate_interval", "1m")}
               for panel in json.loads(DASHBOARD.read_text())["panels"]
               for target in panel["targets"]]
    as_rules = daemon.folder / "queries.yml"
    as_rules.write_text(json.dumps({"groups": [{"name": "dashboard", "rules": queries}]}))
    promtool("check", "rules", RULES, as_rules)


def test_rates_series_and_recent_times_follow_the_tasks(daemon):
    daemon.start({"jobs": {"command": ["cat"], "core": 2, "max": 3}})
    assert daemon.status("jobs")["recent_run_time"] is None
    began_ms = time.time() * 1000
    for _ in range(4):
        daemon("CALL", "jobs", "x")
    status = until(lambda: (seen := daemon.status("jobs"))["completion_rate"] and seen)
    assert 0 < status["completion_rate"] <= 0.8 and status["recent_wait"]
    series = until(lambda: sum((seen := daemon.main.json("SERIES", "jobs"))["completions"]) == 4
                   and seen)
    assert {len(column) for column in series.values()} == {300}
    assert (sum(series["arrivals"]), sum(series["rejections"]), series["max"][0]) == (4, 0, 3)
    assert series["at"][-1] - series["at"][0] == 299_000
    assert began_ms - 1000 < series["at"][-1] < time.time() * 1000 + 1000
    assert series["run_p95_ms"][0] is None and any(series["run_p95_ms"])
    status = daemon.status("jobs")
    assert status["recent_run_time"] == status["run_time"]


def test_what_a_service_did_before_it_joined_is_no_spike(daemon):
    daemon.start({"search": {}})
    service = Reporter(daemon, "search", "old", submitted=10**6)
    service.report(submitted=10**6 + 50)
    status = daemon.await_status("search", arrival_rate=10)
    assert status["instances"][0]["arrival_rate"] == 10
    assert sum(daemon.main.json("SERIES", "search")["arrivals"]) == 50


def test_a_full_disk_is_a_cause_of_its_own(daemon):
    daemon.start({"jobs": {"command": ["cat"]}})
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (2**24, resource.RLIM_INFINITY))
    assert daemon.refusal("SUBMIT", "jobs", "x").code == "BUSY"
    daemon.await_status("jobs", rejected=1, rejected_disk=1, rejected_capacity=0)
    values = metrics(daemon)
    assert values['executord_rejected_total{executor="jobs",cause="disk"}'] == 1
    assert values["executord_store_failing"] == 1
    assert daemon.main.json("DOCTOR")["findings"][0]["kind"] == "store_failing"


def test_the_oldest_wait_includes_tasks_that_are_only_on_disk(daemon, gate):
    orders = {"fifo": (), "lifo": (), "priority": ("PRIORITY", 5)}
    daemon.start({order: {"worker": gate.worker, "core": 1, "queue": 1, "order": order}
                  for order in orders})
    for order in orders:
        daemon("SUBMIT", order, "runs")
    running = [gate.next() for _ in orders]
    until(lambda: daemon.main.json("RUNNING")["running"][-1]["running_ms"] > 200)
    oldest = {order: daemon("SUBMIT", order, "oldest") for order in orders}
    until(lambda: daemon.status("priority")["oldest_wait_ms"] > 200)
    for order, options in orders.items():
        daemon.main.pipeline([("SUBMIT", order, "newer", *options)] * 3)

    def shows_age_of(order, task_id):
        submitted = daemon.task(task_id)["submitted_at"]
        return abs(daemon.status(order)["oldest_wait_ms"] + submitted - time.time() * 1000) < 100
    for order in orders:
        until(lambda: shows_age_of(order, oldest[order]))
        daemon("PAUSE", order)
    daemon.kill()
    daemon.start()
    for attempt in running:
        until(lambda: shows_age_of(daemon.task(attempt.id)["executor"], attempt.id))


def test_running_names_each_thread_and_its_process(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker}, "search": {}})
    assert daemon.ctl("running").stdout == "No task is running.\n"
    daemon("SUBMIT", "jobs", "x")
    attempt = gate.next()
    Reporter(daemon, "search", "web-1", active=1, busy=[(4242, 3600 * SECOND)])
    embedded, hosted = json.loads(daemon.ctl("running", "--json").stdout)["running"]
    assert {"executor": "search", "instance": "web-1", "task": None, "thread": 4242,
            "pid": os.getpid()}.items() <= embedded.items()
    assert embedded["running_ms"] >= 3_600_000
    assert (hosted["task"], hosted["attempt"], hosted["pid"]) == (attempt.id, 1, attempt.pid)
    assert Path(f"/proc/{daemon.process.pid}/task/{hosted['thread']}").exists()
    table = daemon.ctl("running", "jobs").stdout
    assert str(attempt.pid) in table and "search" not in table
    assert metrics(daemon)['executord_longest_run_seconds{executor="search"}'] >= 3600
    daemon.ctl("running", "nothing", status=1)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become other users")
def test_a_user_sees_only_the_executors_that_allow_them(daemon, gate):
    daemon.start({"private": {"worker": gate.worker, "allow": [ALICE]}}, socket_group=MEMBERS)
    daemon("SUBMIT", "private", "x")
    gate.next()
    daemon.save_text("private: [")
    daemon.refusal("RELOAD")
    alice, bob = UserConnection(daemon, ALICE), UserConnection(daemon, BOB)
    for request in ("METRICS", "DOCTOR", "RUNNING"):
        assert b"private" in alice(request) and b"private" not in bob(request)
    for request in ("SERIES", "DOCTOR", "RUNNING"):
        assert bob.refusal(request, "private").code == "DENIED"
    assert "an admin can see" in bob.json("DOCTOR")["findings"][0]["evidence"]


def test_an_embedded_task_has_run_as_long_as_was_reported_until_its_service_freezes(daemon):
    daemon.start({"search": {"core": 1}})
    Reporter(daemon, "search", "web", threads=1, active=1, busy=[(7, 20_000_000)])

    def counts_on():
        running_ms = daemon.main.json("RUNNING")["running"][0]["running_ms"]
        assert running_ms == 20 or running_ms >= 5020
        return running_ms > 20
    until(counts_on)


def test_fine_buckets_add_up_to_the_exported_ones(daemon):
    daemon.start({"search": {"core": 1}})
    Reporter(daemon, "search", "web", runs_of_90_ms=7)
    text = daemon("METRICS").decode()
    for bound, count in ("0.05", 0), ("0.1", 7), ("+Inf", 7):
        assert f'executord_run_seconds_bucket{{executor="search",le="{bound}"}} {count}\n' in text
    assert 88 < daemon.status("search")["run_time"]["p95_ms"] < 90
