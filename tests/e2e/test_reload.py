"""Changing the config file while the daemon runs."""
import os
import signal

import pytest

from harness import until

CAT = {"command": ["cat"]}


def sizes(daemon, name="jobs"):
    status = daemon.status(name)
    return status["core"], status["max"]


def write_in_place(daemon, text):
    daemon.config.write_text(text)


def replace(daemon, text):
    daemon.save_text(text)


def swap_symlink(daemon, text):
    (daemon.folder / "next.yaml").write_text(text)
    os.symlink("next.yaml", daemon.folder / "link")
    os.rename(daemon.folder / "link", daemon.config)


@pytest.mark.parametrize("save", [write_in_place, replace, swap_symlink])
def test_saving_the_file_puts_it_in_force(daemon, save):
    daemon.start({"jobs": {**CAT, "core": 2}})
    save(daemon, daemon.config.read_text().replace('"core": 2', '"core": 5'))
    daemon.await_status("jobs", core=5, max=5)
    assert daemon.status()["revision"] == 2


def test_sighup_reads_files_that_are_not_watched(daemon):
    secrets = daemon.folder / "secrets"
    secrets.write_text("WORD=first\n")
    daemon.start({"jobs": {"command": ["printenv", "WORD"], "env_file": "secrets"}})
    secrets.write_text("WORD=second\n")
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: daemon.status()["revision"] == 2)
    assert daemon("CALL", "jobs", "") == b"second\n"
    assert "second" not in daemon.log + daemon("HISTORY").decode()


def test_a_bad_file_changes_nothing_and_shows_until_it_is_mended(daemon):
    daemon.start({"jobs": {**CAT, "core": 2}})
    daemon.save({"jobs": {**CAT, "core": 3}, "new": {**CAT, "mxa": 1, "timeout": 5}})
    error = str(daemon.refusal("RELOAD"))
    assert "did you mean max" in error and "timeout" in error
    status = daemon.status()
    assert "mxa" in status["config_error"] and status["revision"] == 1
    assert [each["name"] for each in status["executors"]] == ["jobs"]
    assert sizes(daemon) == (2, 2) and daemon("CALL", "jobs", "x") == b"x"
    daemon.reload({"jobs": {**CAT, "core": 2}})
    assert daemon.status()["config_error"] is None


@pytest.mark.parametrize("key", ["socket", "database"])
def test_moving_the_socket_or_database_is_refused(daemon, key):
    daemon.start({"jobs": {**CAT, "core": 2}})
    daemon.save({"jobs": {**CAT, "core": 3}}, **{key: "elsewhere"})
    assert key in str(daemon.refusal("RELOAD"))
    assert sizes(daemon) == (2, 2) and not (daemon.folder / "elsewhere").exists()


def test_raising_core_starts_queued_tasks_and_lowering_it_interrupts_none(daemon, gate):
    jobs = {"command": gate.command, "cooldown": "0s"}
    daemon.start({"jobs": {**jobs, "core": 1}})
    ids = [daemon("SUBMIT", "jobs", n) for n in range(3)]
    daemon.reload({"jobs": {**jobs, "core": 3}})
    attempts = gate.take(3)
    daemon.reload({"jobs": {**jobs, "core": 1}})
    assert daemon.status("jobs")["active"] == 3
    for payload, attempt in attempts.items():
        attempt.succeed(payload)
    assert [daemon("RESULT", each) for each in ids] == [b"0", b"1", b"2"]
    daemon.await_status("jobs", threads=1, retried=0)


def test_a_removed_executor_finishes_what_is_only_in_memory(daemon, gate):
    daemon.start({"jobs": {"command": gate.command, "core": 1, "durable": False}})
    ids = [daemon("SUBMIT", "jobs", n) for n in range(2)]
    daemon.reload({"other": CAT})
    assert daemon.status("jobs")["state"] == "removed"
    assert daemon.refusal("SUBMIT", "jobs", "late").code == "NOTFOUND"
    for each in ids:
        gate.next().succeed()
        assert daemon("RESULT", each) == b"done"
    assert daemon.refusal("STATUS", "jobs").code == "NOTFOUND"


def test_a_reversal_is_held_and_the_last_word_wins(daemon):
    def ask(core, cooldown="1h"):
        daemon.reload({"jobs": {**CAT, "core": core, "cooldown": cooldown}})

    daemon.start({"jobs": {**CAT, "core": 2, "cooldown": "1h"}})
    ask(8)
    ask(3)
    ask(4)
    status = daemon.status("jobs")
    assert (status["core"], status["pending"]["core"], status["pending"]["max"]) == (8, 4, 4)
    assert 3_500_000 < status["pending"]["in_ms"] <= 3_600_000
    assert "cooldown" in status["pending"]["reason"]
    ask(4, cooldown="200ms")
    daemon.await_status("jobs", core=4, max=4, pending=None)


def test_max_step_moves_in_steps(daemon):
    daemon.start({"jobs": {**CAT, "core": 1, "max_step": 2, "cooldown": "1h"}})
    daemon.reload({"jobs": {**CAT, "core": 9, "max_step": 2, "cooldown": "1h"}})
    assert sizes(daemon) == (3, 3) and daemon.status("jobs")["pending"]["core"] == 9
    assert daemon("TUNE", "jobs", "cooldown", "20ms").startswith(("HELD", "OK"))
    daemon.await_status("jobs", core=9, pending=None)
    steps = [entry["changes"][0]["after"] for entry in daemon.main.json("HISTORY")
             if entry["source"] == "governor"]
    assert steps[:2] == ["9", "7"]
