"""What hosts with different files show and undo of each other's changes."""
import signal
import time

import pytest

from harness import until
from wire import UPPER

pytestmark = pytest.mark.xdist_group("postgres")


def config(**keys):
    return {"jobs": {**UPPER, "core": 1, "max": 4, **keys}}


def await_revision(hosts, revision):
    until(lambda: all(host.status()["revision"] == revision for host in hosts))


@pytest.mark.parametrize("asked", [0, 1])
def test_any_host_rolls_back_another_hosts_file(fleet, asked):
    hosts = [*fleet.start(config(queue=10, core=2)), *fleet.start(config(queue=10))]
    a, b = hosts
    assert a("TUNE", "jobs", "max", 8) == "OK"
    await_revision(hosts, 2)
    b.reload(config(queue=99), database=fleet.url)
    await_revision(hosts, 3)

    def assert_settings(**expected):
        a.await_status("jobs", core=2, queue=10, **expected)
        b.await_status("jobs", core=1, queue=10, **expected)

    assert hosts[asked]("ROLLBACK") == "OK"
    assert_settings(overrides={"max": "8", "queue": "10"})
    await_revision(hosts, 4)
    assert hosts[1 - asked]("ROLLBACK", 2) == "OK"
    assert_settings(overrides={"max": "8", "queue": "10"})
    assert hosts[asked]("ROLLBACK") == "OK"
    assert_settings(overrides={"queue": "10"}, max=4)
    assert a.ctl("history").stdout.split()[:2] == ["HOST", "REVISION"]


def test_a_file_that_changed_while_its_host_was_stopped_is_rolled_back(fleet):
    a, = fleet.start(config(queue=10))
    a.stop()
    a.start(config(queue=99), database=fleet.url)
    assert a("ROLLBACK") == "OK"
    assert a.status("jobs")["queue"] == 10


@pytest.mark.parametrize("meanwhile", ["nothing", "tune", "restart"])
def test_an_executor_that_returns_to_a_file_ends_no_override(fleet, meanwhile):
    hosts = a, b = [*fleet.start(config(queue=10)), *fleet.start(config(queue=10))]
    assert b("TUNE", "jobs", "queue", 20) == "OK"
    await_revision(hosts, 2)
    a.reload({}, database=fleet.url)
    await_revision(hosts, 3)
    if meanwhile == "tune":
        assert b("TUNE", "jobs", "max", 8) == "OK"
        await_revision(hosts, 4)
    elif meanwhile == "restart":
        a.stop()
        a.start()
    a.reload(config(queue=30), database=fleet.url)
    await_revision(hosts, a.status()["revision"])
    assert [host.status("jobs")["queue"] for host in hosts] == [20, 20]


def test_another_hosts_executor_is_not_said_to_have_left(fleet):
    a, b = fleet.start(config(), {**config(), "only": UPPER})
    b("PAUSE", "only")
    b("SUBMIT", "only", "x")
    until(lambda: b"only" in a("STATUS"))
    assert "run on hosts that have it" in a.status("only")["reason"]
    assert "not in this daemon's config" in str(a.refusal("SUBMIT", "only", "x"))


def test_the_doctor_names_postgresql_when_that_is_away(fleet):
    a, = fleet.start(config())
    fleet.cluster.stop()
    try:
        a.refusal("SUBMIT", "jobs", "x")
        assert b"Check PostgreSQL" in a("DOCTOR")
    finally:
        fleet.cluster.start()


@pytest.mark.parametrize("older, newer, state", [("RESUME", "PAUSE", "paused"),
                                                 ("PAUSE", "RESUME", "running")])
def test_the_latest_word_during_an_outage_wins(fleet, older, newer, state):
    a, b = fleet.start(config(), config())
    fleet.cluster.stop()
    try:
        assert a.refusal(older, "jobs").code == "STORE"
        clearly_later = time.time() + 0.05
        until(lambda: time.time() > clearly_later)
        assert b.refusal(newer, "jobs").code == "STORE"
        a.process.send_signal(signal.SIGSTOP)
    finally:
        fleet.cluster.start()
    until(lambda: not b.status()["store_error"])
    a.process.send_signal(signal.SIGCONT)
    until(lambda: not a.status()["store_error"])
    assert a("TUNE", "jobs", "queue", 7) == "OK"
    assert b.await_status("jobs", queue=7)["state"] == state
    a.await_status("jobs", state=state)


@pytest.mark.parametrize("age_ms, left", [(5000, "newer"), (-5000, "older")])
def test_a_note_yields_only_if_it_was_held_up(fleet, age_ms, left):
    fleet.start({})
    fleet.sql("SELECT put_note('probe', 'newer', 0, now_ms() + 3600000)")
    fleet.sql(f"SELECT put_note('probe', 'older', 0, now_ms() - ({age_ms}))")
    assert fleet.sql("SELECT encode(value, 'escape') FROM notes WHERE name = 'probe'") == left


def test_migrate_brings_what_the_fleet_has_ended_but_leaves_what_it_has_in_force(fleet, daemon):
    executors = {name: UPPER for name in ("ended", "ran-out", "kept")}
    host, = fleet.start(executors, resources={"db": 8})
    daemon.start(executors, resources={"db": 8})
    for words in [("PAUSE", "ended"), ("RESUME", "ended"), ("PAUSE", "ran-out", "FOR", 1),
                  ("LIMIT", "db", 2), ("LIMIT", "db", "RESET"), ("TUNE", "kept", "queue", 3),
                  ("TUNE", "ended", "queue", 3), ("RESET", "ended")]:
        assert host(*words) == "OK"
    daemon("LIMIT", "db", 0)
    for name in executors:
        daemon("PAUSE", name)
        daemon("TUNE", name, "queue", 5)
    daemon.stop()
    host.stop()
    host.ctl("migrate", daemon.database, "-c", host.config)
    status = host.start().status()
    assert {each["name"]: (each["state"], each["queue"]) for each in status["executors"]} == {
        "ended": ("paused", 5), "ran-out": ("paused", 5), "kept": ("paused", 3)}
    assert status["resources"][0]["limit"] == 0
