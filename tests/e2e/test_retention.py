"""How long finished tasks stay readable."""
from backlog import SCRIPTED, states, submit_all
from harness import until


def test_keep_drops_finished_tasks_but_not_failed_ones(daemon):
    daemon.start({"jobs": {"worker": SCRIPTED, "keep": "20ms"}})
    ids = submit_all(daemon, "jobs", ["f 0 0", "o 0 0", "h 0 0"])
    daemon("CANCEL", ids[2])
    until(lambda: states(daemon, ids) == ["failed", None, None])
    assert daemon("PAYLOAD", ids[0]) == b"f 0 0"


def test_success_drops_the_payload_and_a_shorter_keep_applies_at_once(daemon):
    daemon.start({"jobs": {"command": ["cat"]}})
    task_id = daemon("SUBMIT", "jobs", "x")
    daemon("RESULT", task_id)
    assert daemon.refusal("PAYLOAD", task_id).code == "NOTFOUND"
    daemon.reload({"jobs": {"command": ["cat"], "keep": "1ms"}})
    until(lambda: states(daemon, [task_id]) == [None])


def test_keep_bytes_drops_the_oldest_of_its_own_executor(daemon):
    daemon.start({name: {"command": ["cat"], "core": 1, "keep_bytes": 35_000} for name in "ab"})
    ids = [task_id for name, count in [("a", 1), ("b", 6)]
           for task_id in submit_all(daemon, name, ["x" * 10_000] * count)]
    until(lambda: states(daemon, ids) == ["succeeded"] + [None] * 3 + ["succeeded"] * 3)


def test_a_waiter_gets_its_result_even_if_nothing_is_kept(daemon):
    daemon.start({"jobs": {"command": ["cat"], "keep_bytes": 1}})
    assert daemon.main.pipeline([("CALL", "jobs", "x")] * 20) == [b"x"] * 20


def test_results_that_are_not_durable_are_dropped_oldest_first(daemon):
    daemon.start({"jobs": {"command": ["head", "-c", "15M", "/dev/zero"], "core": 1,
                           "durable": False}})
    ids = submit_all(daemon, "jobs", [""] * 5)
    daemon("DRAIN", "jobs")
    assert states(daemon, ids) == [None] + ["succeeded"] * 4


def test_the_file_shrinks_once_a_backlog_is_gone(daemon):
    daemon.start({"jobs": {"command": ["true"]}})
    daemon("PAUSE", "jobs")
    submit_all(daemon, "jobs", ["x" * 2**20] * 12)
    until(lambda: daemon.database.stat().st_size > 7 * 2**20)
    assert daemon("PURGE", "ALL", "STATE", "queued") == 12
    until(lambda: daemon.database.stat().st_size < 5 * 2**20)
