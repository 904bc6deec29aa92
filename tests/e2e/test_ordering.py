"""The order in which tasks start: `order`, PRIORITY and KEY."""
import random

import pytest

from backlog import HOUR_MS, SCRIPTED, journal, run_through, states, submit_all
from harness import until

either_kind = pytest.mark.parametrize("durable", [False, True])


def started(daemon):
    return [int(line[1]) for line in journal(daemon)]


@pytest.mark.parametrize("order", ["fifo", "lifo", "priority"])
@pytest.mark.parametrize("mixed", [False, True])
def test_order_holds_across_memory_and_disk(daemon, order, mixed):
    daemon.start({"jobs": {"worker": SCRIPTED, "core": 1, "queue": 4, "order": order,
                           "durable": not mixed}})
    daemon("PAUSE", "jobs")
    chance = random.Random(1)
    in_memory = chance.sample(range(60), 4)
    priorities = [chance.choice([-2**31, 0, 7, 2**31 - 1]) for _ in range(60)]
    ids = daemon.main.pipeline(
        ["SUBMIT", "jobs", "o 0 0"] + ["DURABLE"] * (n not in in_memory)
        + ["PRIORITY", priorities[n]] * (order == "priority") for n in range(60))
    until(lambda: daemon.status("jobs")["queued"] <= 4 + 4 * mixed)
    daemon("RESUME", "jobs")
    daemon("DRAIN", "jobs")
    rank = {"fifo": lambda n: n, "lifo": lambda n: -n, "priority": lambda n: -priorities[n]}[order]
    assert started(daemon) == [ids[n] for n in sorted(range(60), key=rank)]


def test_the_last_tasks_on_disk_start_before_a_later_one_in_memory(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "core": 2, "durable": False}})
    daemon("PAUSE", "jobs")
    submit_all(daemon, "jobs", "ab", "DURABLE")
    daemon.stop()
    daemon.start()("SUBMIT", "jobs", "c")
    daemon("RESUME", "jobs")
    assert gate.take(2).keys() == {"a", "b"}


def test_a_newcomer_overtakes_a_backlog_on_disk_after_a_restart(daemon, gate):
    daemon.start({"jobs": {"worker": gate.worker, "core": 1, "queue": 2, "order": "priority"}})
    daemon("PAUSE", "jobs")
    submit_all(daemon, "jobs", "abcdef")
    daemon.stop()
    daemon.start()("RESUME", "jobs")
    running = gate.next()
    daemon("SUBMIT", "jobs", "low", "PRIORITY", -1)
    daemon("SUBMIT", "jobs", "high", "PRIORITY", 1)
    running.succeed()
    assert run_through(gate, 7) == ["high", *"bcdef", "low"]


def test_a_reload_reorders_the_whole_backlog(daemon, gate):
    jobs = {"worker": gate.worker, "core": 1, "queue": 2}
    daemon.start({"jobs": jobs})
    submit_all(daemon, "jobs", "abcdefg")
    assert daemon.refusal("SUBMIT", "jobs", "x", "PRIORITY", 1).code == "ERR"
    running = gate.next()
    daemon.reload({"jobs": {**jobs, "order": "lifo"}})
    running.succeed()
    assert run_through(gate, 6) == list("gfedcb")


def test_payloads_of_any_size_come_back_from_disk(daemon):
    daemon.start({"jobs": {"command": ["cat"], "queue_bytes": 100}})
    daemon("PAUSE", "jobs")
    payloads = [random.Random(size).randbytes(size) for size in (0, 1, 1024, 1025, 5 << 20, 0)]
    ids = submit_all(daemon, "jobs", payloads, "KEY", "k")
    daemon.stop()
    daemon.start()
    assert [daemon("PAYLOAD", task_id) for task_id in ids] == payloads
    daemon("RESUME", "jobs")
    assert [daemon("RESULT", task_id) for task_id in ids] == payloads


@pytest.mark.parametrize("kinds", ["ddd", "mmm", "dmd", "mdm"])
def test_a_key_outranks_priority_and_delay_and_holds_through_retries(daemon, gate, kinds):
    daemon.start({"jobs": {"worker": gate.worker, "core": 3, "order": "priority", "durable": False,
                           "retry": {"backoff": "1h"}}})
    options = [("DELAY", 20), ("PRIORITY", 1), ("PRIORITY", 2, "DELAY", 1)]
    ids = daemon.main.pipeline(
        ["SUBMIT", "jobs", n, "KEY", "k", *options[n]] + ["DURABLE"] * (kinds[n] == "d")
        for n in range(3))
    for task_id in ids:
        assert gate.next().retry().id == task_id
        daemon("AWAIT", task_id, 0)
        daemon("SUBMIT", "jobs", "other", "KEY", "other")
        assert run_through(gate, 1) == ["other"]
        daemon("RETRY", task_id, "NOW")
        assert gate.next().succeed().id == task_id


@pytest.mark.parametrize("remedy", ["RETRY", "CANCEL", "PURGE"])
def test_a_failed_task_holds_up_its_key_through_a_crash(daemon, gate, remedy):
    daemon.start({"jobs": {"worker": gate.worker}})
    ids = submit_all(daemon, "jobs", "abc", "KEY", "k")
    daemon.refusal("RESULT", gate.next().fail().id)
    daemon.kill()
    daemon.start()("SUBMIT", "jobs", "other")
    assert run_through(gate, 1) == ["other"]
    daemon.await_status("jobs", held_keys=1, behind_key=2, active=0)
    daemon(remedy, ids[0])
    expected = list("abc" if remedy == "RETRY" else "bc")
    assert run_through(gate, len(expected)) == expected
    daemon.await_status("jobs", held_keys=0, behind_key=0, backlog=0)


@either_kind
def test_a_cancelled_task_frees_its_key_only_if_it_was_first(daemon, gate, durable):
    daemon.start({"jobs": {"worker": gate.worker, "core": 2, "durable": durable}})
    first = daemon("SUBMIT", "jobs", "a", "KEY", "k", "DELAY", HOUR_MS)
    second, third = submit_all(daemon, "jobs", "bc", "KEY", "k", "DELAY", 1)
    assert states(daemon, [first, second, third]) == ["delayed", "queued", "queued"]
    daemon("CANCEL", second)
    assert daemon.task(third)["behind_key"]
    daemon("CANCEL", first)
    assert run_through(gate, 1) == ["c"]


def test_executors_do_not_share_keys(daemon, gate):
    daemon.start({name: {"worker": gate.worker} for name in "ab"})
    ids = [daemon("SUBMIT", name, name, "KEY", "k") for name in "ab"]
    gate.take(2)
    assert states(daemon, ids) == ["running"] * 2


@pytest.mark.parametrize("options", [(), ("DELAY", HOUR_MS)])
def test_a_stop_does_not_wait_for_a_task_behind_one_that_stays_on_disk(daemon, gate, options):
    daemon.start({"jobs": {"worker": gate.worker, "core": 1, "durable": False}},
                 shutdown_timeout="1h")
    daemon("SUBMIT", "jobs", "running")
    running = gate.next()
    daemon("SUBMIT", "jobs", "stored", "KEY", "k", "DURABLE", *options)
    caller = daemon.connect().send("CALL", "jobs", "behind it", "KEY", "k")
    daemon.await_status("jobs", behind_key=1)
    daemon.begin_stop()
    assert caller.read().code == "CANCELLED"
    running.succeed()
    assert daemon.wait() == 0
