"""`resources`, `uses`, `rate` and LIMIT."""
import random
import select
import time

import pytest

from harness import until


def resource(daemon, name="db"):
    return next(each for each in daemon.status()["resources"] if each["name"] == name)


def using(gate, *names, **settings):
    return {"worker": gate.worker, "core": 4, "uses": names, **settings}


def submit(daemon, name, count):
    return daemon.main.pipeline(("SUBMIT", name, f"{name}{n}") for n in range(count))


def take(gate, count):
    return [gate.next() for _ in range(count)]


def finish(daemon, attempt):
    attempt.succeed()
    assert daemon("RESULT", attempt.id) == b"done"


def active(daemon):
    daemon("PING")  # the turn of the loop that heard the last request may still start tasks
    return {each["name"]: each["active"] for each in daemon.status()["executors"]}


@pytest.mark.parametrize("durable", [True, False])
def test_executors_share_a_limit_and_waiting_tasks_hold_no_thread(daemon, gate, durable):
    daemon.start({name: using(gate, "db", durable=durable) for name in "ab"}, resources={"db": 2})
    submit(daemon, "a", 2)
    running = take(gate, 2)
    submit(daemon, "b", 3)
    assert active(daemon) == {"a": 2, "b": 0}
    assert (daemon.status("b")["threads"], daemon.status("b")["queued"]) == (0, 3)
    assert resource(daemon).items() >= {"in_use": 2, "executors": ["a", "b"]}.items()
    finish(daemon, running[0])
    assert gate.next().payload == "b0"
    assert active(daemon) == {"a": 1, "b": 1}


def test_a_reload_moves_the_limit_and_a_larger_pool_does_not(daemon, gate):
    def configure(limit, core):
        daemon.reload({"a": using(gate, "db", core=core, cooldown="0s")}, resources={"db": limit})
    daemon.start({"a": using(gate, "db", core=1)}, resources={"db": 2})
    submit(daemon, "a", 6)
    running = take(gate, 1)
    configure(limit=2, core=6)
    assert active(daemon) == {"a": 2}
    configure(limit=3, core=6)
    running += take(gate, 2)
    configure(limit=1, core=6)
    for left in (2, 1):
        finish(daemon, running.pop())
        assert active(daemon) == {"a": left}
    finish(daemon, running.pop())
    assert gate.next().payload == "a3"


def test_a_running_task_keeps_its_slot_when_its_executor_drops_the_resource(daemon, gate):
    def configure(*uses):
        daemon.reload({"a": using(gate, *uses), "b": using(gate, "db")}, resources=limits)
    limits = {"db": 1, "new": 1}
    daemon.start({})
    configure("db")
    submit(daemon, "a", 1)
    running = gate.next()
    submit(daemon, "b", 1)
    for uses in ([], ["db"], ["new"]):
        configure(*uses)
        assert active(daemon) == {"a": 1, "b": 0}
        assert [resource(daemon, name)["in_use"] for name in limits] == [1, uses == ["new"]]
    running.succeed()
    finish(daemon, gate.next())
    assert resource(daemon)["in_use"] == 0


def test_slow_tasks_do_not_come_to_hold_every_slot(daemon, gate):
    daemon.start({name: using(gate, "db") for name in ("slow", "quick")}, resources={"db": 4})
    daemon("LIMIT", "db", 0)
    submit(daemon, "slow", 8)
    submit(daemon, "quick", 8)
    daemon("LIMIT", "db", "RESET")
    quick = [each for each in take(gate, 4) if each.payload.startswith("quick")]
    for _ in range(5):
        assert active(daemon) == {"slow": 2, "quick": 2}
        finish(daemon, quick.pop(0))
        quick.append(gate.next())


def test_executors_take_turns_at_one_slot(daemon, gate):
    daemon.start({name: using(gate, "db", core=1) for name in "abc"}, resources={"db": 1})
    for name in "abc":
        submit(daemon, name, 3)
    order = ""
    for _ in range(9):
        attempt = gate.next()
        finish(daemon, attempt)  # An executor is in line again once the loop has heard of the end.
        order += attempt.payload[0]
    assert [set(order[at:at + 3]) for at in (0, 3, 6)] == [set("abc")] * 3, order


def test_a_task_that_needs_two_resources_is_not_starved_by_those_that_need_one(daemon, gate):
    daemon.start({"x": using(gate, "a"), "y": using(gate, "b"), "both": using(gate, "b", "a")},
                 resources={"a": 1, "b": 1})
    submit(daemon, "x", 5)
    submit(daemon, "y", 5)
    running = gate.take(2)
    submit(daemon, "both", 1)
    running["x0"].succeed()
    overtaker = gate.next()
    assert overtaker.payload == "x1"
    finish(daemon, running["y0"])
    assert active(daemon) == {"x": 1, "y": 0, "both": 0}
    overtaker.succeed()
    assert gate.next().succeed().payload == "both0"
    assert gate.take(2).keys() == {"x2", "y1"}


def test_a_paused_resource_does_not_hold_up_another(daemon, gate):
    daemon.start({"one": using(gate, "a"), "both": using(gate, "a", "b")},
                 resources={"a": 1, "b": 1})
    daemon("LIMIT", "b", 0)
    submit(daemon, "both", 1)
    submit(daemon, "one", 2)
    assert [gate.next().succeed().payload for _ in range(2)] == ["one0", "one1"]


def test_limit_pauses_and_narrows_every_user_and_outlasts_reload_and_restart(daemon, gate):
    daemon.start({name: using(gate, "db") for name in "ab"}, resources={"db": 3})
    daemon.ctl("limit", "db", 0)
    submit(daemon, "a", 2)
    submit(daemon, "b", 2)
    daemon("RELOAD")
    daemon.stop()
    daemon.start()
    assert [daemon.status(name)["state"] for name in "ab"] == ["paused", "paused"]
    assert active(daemon) == {"a": 0, "b": 0}
    daemon.ctl("limit", "db", 1, "--for", "1h")
    gate.next()
    assert resource(daemon).items() >= {"limit": 1, "configured": 3, "in_use": 1}.items()
    assert 0 < resource(daemon)["override_ms"] <= 3_600_000
    daemon.ctl("limit", "db", 1, "--for", "10ms")
    take(gate, 2)
    assert resource(daemon).items() >= {"limit": 3, "in_use": 3, "override_ms": None}.items()
    assert daemon.refusal("LIMIT", "other", 1).code == "NOTFOUND"


@pytest.mark.parametrize("seed", [1, 2])
def test_no_limit_is_passed_under_reloads_retries_and_crashes(daemon, gate, seed):
    """A handler counts as using its resources from its report to the gate until it is let go."""
    def configure():
        executors = {name: using(gate, *names, core=chance.randint(1, 3), cooldown="0s",
                                 durable=name < "c", retry={"backoff": "1ms"})
                     for name, names in uses.items()}
        daemon.reload(executors, resources=limits)

    def holders(name):
        return [each for each in running if name in uses[each.payload[0]]]

    def admit():
        running.append(gate.next())
        for name in uses[running[-1].payload[0]]:
            assert len(holders(name)) <= limits[name]

    def change_a_limit():
        """Paused and with every start reported, so that none straddles the change."""
        daemon.main.pipeline(("PAUSE", name) for name in uses)
        while len(running) != sum(active(daemon).values()):
            if select.select([gate.listener], [], [], 0.005)[0]:
                admit()
        limits[chance.choice("pq")] = chance.randint(1, 3)
        configure()
        daemon.main.pipeline(("RESUME", name) for name in uses)

    chance = random.Random(seed)
    uses = {"a": ["p"], "b": ["p", "q"], "c": ["q", "p"], "d": ["q"]}
    limits, running = {"p": 2, "q": 3}, []
    daemon.start({})
    configure()
    unfinished = {task for name in uses for task in submit(daemon, name, 30)}
    while unfinished:
        while not running or not gate.is_empty():
            admit()
        chance.choices([change_a_limit, configure, lambda: None], [1, 2, 12])[0]()
        attempt = running.pop(chance.randrange(len(running)))
        ending = chance.choices(["succeed", "retry", "close"], [16, 3, 1])[0]
        getattr(attempt, ending)()
        if ending == "succeed":
            unfinished.remove(attempt.id)
    until(lambda: [resource(daemon, name)["in_use"] for name in limits] == [0, 0])


def test_a_rate_holds_through_reloads_and_resizes(daemon):
    def configure(core):
        daemon.reload({"a": {"command": ["true"], "rate": "5/100ms", "core": core,
                             "cooldown": "0s"}})
    daemon.start({})
    configure(1)
    began = time.monotonic()
    for n, task in enumerate(submit(daemon, "a", 16)):
        configure(1 + n % 4)
        daemon("RESULT", task)
        started = daemon.status("a")["succeeded"]
        assert started <= 1 + (time.monotonic() - began + 0.001) / 0.020


@pytest.mark.parametrize("durable", [True, False])
def test_tasks_that_wait_for_the_rate_cause_no_growth_and_follow_a_reload(daemon, gate, durable):
    settings = {"worker": gate.worker, "core": 0, "max": 3, "grow_after": "0s", "durable": durable}
    daemon.start({"a": {**settings, "rate": "1/h"}})
    submit(daemon, "a", 3)
    gate.next()
    daemon.reload({"a": {**settings, "rate": "2/h"}})
    daemon("RESTART", "a")
    assert daemon.status("a").items() >= {"threads": 1, "active": 1, "queued": 2}.items()
    daemon.reload({"a": {**settings, "rate": "1000/s"}})
    assert gate.take(2).keys() == {"a1", "a2"}
