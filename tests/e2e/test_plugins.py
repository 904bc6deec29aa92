"""Plugins, which run inside the daemon and can take it down."""
import shutil
import signal

from harness import BUILD, until

UPPER = BUILD / "examples/plugin.so"
OBEDIENT = BUILD / "tests/unit/handlers/plugins/obedient.so"


def launch(daemon):
    daemon.launch(cwd=daemon.folder)  # where the obedient plugin keeps its files
    return daemon


def await_entry(daemon, task):
    until((daemon.folder / f"entered-{task}").exists)


def test_the_example(daemon):
    daemon.start({"upper": {"plugin": UPPER}})
    payloads = [b"hello", b"", b"a\0b", b"large" * 100_000]
    replies = daemon.main.pipeline(("CALL", "upper", payload) for payload in payloads)
    assert replies == [payload.upper() for payload in payloads]


def test_a_file_that_does_not_load_costs_nothing_and_restart_deploys_another(daemon):
    deployed = daemon.folder / "deployed.so"
    deployed.write_text("half a download")
    daemon.save({"a": {"plugin": deployed.name, "durable": False}})
    launch(daemon).await_ready()
    task = daemon("SUBMIT", "a", "hello")
    assert "deployed.so" in daemon.await_status("a", state="degraded")["reason"]
    shutil.copy(UPPER, deployed)
    daemon("RESTART", "a")
    assert daemon("RESULT", task) == b"HELLO"
    daemon("CALL", "a", "load it")  # a probe may have run the first task before the restart
    shutil.copy(OBEDIENT, deployed)
    assert daemon("CALL", "a", "hello") == b"HELLO"
    daemon("RESTART", "a")
    assert daemon("CALL", "a", "hello") == b"1 running"


def test_a_cancel_and_a_timeout_reach_a_plugin_that_asks(daemon):
    daemon.save({"a": {"plugin": OBEDIENT},
                 "hasty": {"plugin": OBEDIENT, "timeout": "10ms", "retry": "none"}})
    launch(daemon).await_ready()
    task = daemon("SUBMIT", "a", "wait")
    await_entry(daemon, task)
    daemon("CANCEL", task)
    assert daemon.refusal("RESULT", task).code == "CANCELLED"
    assert "timed out" in str(daemon.refusal("CALL", "hasty", "wait"))


def test_a_payload_that_always_crashes_fails_and_its_neighbours_finish(daemon):
    daemon.save({"a": {"plugin": OBEDIENT, "core": 3, "retry": {"attempts": 2, "backoff": "1ms"}}})
    launch(daemon).await_ready()
    neighbours = [daemon("SUBMIT", "a", "wait") for _ in range(2)]
    for task in neighbours:
        await_entry(daemon, task)
    daemon("PAUSE", "a")
    culprit = daemon("SUBMIT", "a", "crash")
    daemon.main.send("RESUME", "a")
    assert daemon.wait() == -signal.SIGKILL
    (daemon.folder / "go").touch()

    def has_failed():
        nonlocal crashes
        if daemon.process.poll() is not None:
            crashes += 1
            launch(daemon)
        try:
            daemon.main = daemon.connect()
            daemon("RESUME", "a")  # the crash may have come before the first was stored
            return daemon.refusal("RESULT", culprit)
        except (OSError, EOFError):
            return None
    crashes = 0
    assert "the daemon crashed" in str(until(has_failed))
    assert (crashes, daemon.task(culprit)["attempts"]) == (3, 2)
    # Each has run alone, but they run again, side by side, if a crash then lost their outcomes.
    assert {daemon("RESULT", task) for task in neighbours} <= {b"1 running", b"2 running"}
    assert [daemon.task(task)["attempts"] for task in neighbours] == [1, 1]
