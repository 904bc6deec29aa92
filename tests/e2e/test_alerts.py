"""Each alert fires, reaches the log and the executor that is named for it, and is resolved."""
import json

import pytest

from harness import until
from reporter import SECOND, Reporter

QUICK = {"deliver_to": "notify", "sustain": "0s", "resolve_after": "0s"}
NOTIFY = {"notify": {"command": ["sh", "-c", 'echo "$(cat)" >> alerts'], "core": 1}}


def delivered(daemon):
    path = daemon.folder / "alerts"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def await_alert(daemon, name, state):
    alert = until(lambda: next((each for each in delivered(daemon)
                                if (each["alert"], each["state"]) == (name, state)), None))
    assert f"alert {name} {state}: " in daemon.log
    return alert


def test_a_pool_in_trouble_fires_each_alert_once_and_resolves_it(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "core": 1, "queue": 1, "durable": False},
                  **NOTIFY},
                 alerts={**QUICK, "queue_use": "80%", "thread_use": "100%", "wait": "1ms",
                         "long_run": "1ms"})
    daemon("SUBMIT", "jobs", "runs")
    attempt = gate.next()
    waiting = daemon("SUBMIT", "jobs", "waits")
    daemon.refusal("SUBMIT", "jobs", "refused")
    lasting = ("queue_use", "thread_use", "wait", "long_run")
    for name in (*lasting, "rejections"):
        assert await_alert(daemon, name, "firing")["executor"] == "jobs"
    assert f"task {attempt.id} " in await_alert(daemon, "long_run", "firing")["message"]
    daemon("CANCEL", waiting)
    attempt.fail()
    for name in (*lasting, "rejections", "failed_tasks"):
        resolved = await_alert(daemon, name, "resolved")
        assert resolved["since"] < resolved["at"]
    assert len(delivered(daemon)) == 12


def test_by_default_overload_and_failures_are_logged_once(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "core": 1, "queue": 0, "durable": False}})
    daemon("SUBMIT", "jobs", "runs")
    attempt = gate.next()

    def seconds_with_rejections():
        daemon.main.pipeline([("SUBMIT", "jobs", "refused")] * 100)
        return sum(map(bool, daemon.main.json("SERIES", "jobs")["rejections"]))
    until(lambda: seconds_with_rejections() >= 2)
    attempt.fail()
    daemon.save_text("[")
    until(lambda: "alert failed_tasks firing: jobs" in daemon.log)
    until(lambda: "alert config_refused firing" in daemon.log)
    assert daemon.log.count("alert rejections firing: jobs") == 1
    assert daemon.log.count(" alert ") == 3 and len(daemon.log.splitlines()) < 15


def test_a_refused_config_and_a_change(daemon):
    alerts = {**QUICK, "config_changed": True}
    daemon.start({"search": {"core": 1}, **NOTIFY}, alerts=alerts)
    daemon.save({}, sokcet="x")
    refused = await_alert(daemon, "config_refused", "firing")
    assert refused["executor"] is None and "did you mean socket?" in refused["message"]
    daemon.reload({"search": {"core": 1, "queue": 7}, **NOTIFY}, alerts=alerts)
    await_alert(daemon, "config_refused", "resolved")
    assert "search queue: 1000 -> 7" in await_alert(daemon, "config_changed", "event")["message"]
    assert len(delivered(daemon)) == 3


def test_one_instance_in_trouble_is_enough(daemon):
    daemon.start({"search": {"core": 2, "queue": 10}, **NOTIFY},
                 alerts={**QUICK, "queue_use": "90%", "thread_use": "90%"})
    Reporter(daemon, "search", "well")
    Reporter(daemon, "search", "ill").report(
        threads=2, active=2, queued=9, rejected_capacity=3, busy=[(77, 3600 * SECOND)])
    assert "9, for a size of 10" in await_alert(daemon, "queue_use", "firing")["message"]
    assert "2, for a max of 2" in await_alert(daemon, "thread_use", "firing")["message"]
    assert "thread 77 " in await_alert(daemon, "long_run", "firing")["message"]
    assert await_alert(daemon, "rejections", "resolved")["message"].endswith(": 3")


def test_an_alert_about_the_recipient_is_only_logged(daemon):
    daemon.start({"notify": {"command": ["sh", "-c", "exit 65"]}}, alerts=QUICK)
    daemon("SUBMIT", "notify", "x")
    until(lambda: "alert failed_tasks resolved: notify" in daemon.log)
    daemon("DRAIN", "notify")
    assert daemon.status("notify")["submitted"] == 1


@pytest.mark.parametrize("alerts, mistake", [
    ({"deliver_to": "notfy"}, "did you mean notify?"),
    ({"deliver_to": "search"}, "has no handler"),
    ({"queue_use": 0.8}, "a whole percentage"),
    ({"thread_use": "101%"}, "a whole percentage"),
    ({"queue_use": ["80%"]}, "cannot take a list"),
    ({"wait": 5}, "unit"),
    ({"rejection": False}, "did you mean rejections?"),
])
def test_mistakes_are_named(daemon, alerts, mistake):
    daemon.save({"search": {}, **NOTIFY}, alerts=alerts)
    daemon.launch(arguments=["--check"])
    assert daemon.wait() == 1 and mistake in daemon.log
