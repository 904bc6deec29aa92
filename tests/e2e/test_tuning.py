"""Overrides, the history and going back in it."""
import contextlib
import json
import os
import random
import resource
import sqlite3

import pytest

from harness import until
from reporter import Reporter

CAT = {"command": ["cat"], "cooldown": "0s"}


@pytest.fixture(params=["sqlite", pytest.param("fleet", marks=pytest.mark.xdist_group("postgres"))])
def store(request):
    """Top-level keys for either kind of database."""
    return {"database": request.getfixturevalue("fleet").url} if request.param == "fleet" else {}


def sizes(daemon, name="jobs"):
    status = daemon.status(name)
    return status["core"], status["max"]


def changes(entry):
    return [(each["executor"], each["key"], each["before"], each["after"])
            for each in entry["changes"]]


def history(daemon, *words):
    return daemon.main.json("HISTORY", *words)


def refuse_on_a_full_disk(daemon, *words):
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (1, unlimited))
    assert daemon.refusal(*words).code == "STORE"
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    until(lambda: daemon.status()["store_error"] is None)


def restart_with_note(daemon, name, value):
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.database)) as database, database:
        database.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))
    daemon.start()


def test_an_override_outlasts_restarts_and_other_edits_until_reset(daemon):
    daemon.start({"jobs": {**CAT, "core": 2, "max": 4}})
    assert daemon.ctl("tune", "jobs", "max=9", "timeout=1.5 s").stdout == "OK\n"
    daemon.kill()
    daemon.start()
    daemon.reload({"jobs": {**CAT, "core": 3, "max": 4}})
    assert sizes(daemon) == (3, 9)
    assert daemon.status("jobs")["overrides"].keys() == {"max", "timeout"}
    assert "jobs: tuned to max=9" in daemon.ctl("status").stdout
    daemon.ctl("reset", "jobs")
    daemon.stop()
    daemon.start()
    assert sizes(daemon) == (3, 4) and daemon.status("jobs")["overrides"] == {}


@pytest.mark.parametrize("while_stopped", [False, True])
def test_the_file_takes_back_a_key_that_it_changes(daemon, while_stopped):
    daemon.start({"jobs": {"type": "t"}}, types={"t": {**CAT, "core": 1, "max": 4}})
    daemon("TUNE", "jobs", "max", 9, "queue", 7)
    if while_stopped:
        daemon.stop()
    change = daemon.start if while_stopped else daemon.reload
    change({"jobs": {"type": "t"}}, types={"t": {**CAT, "core": 1, "max": 5}})
    assert sizes(daemon) == (1, 5) and daemon.status("jobs")["overrides"] == {"queue": "7"}
    assert changes(history(daemon)[0]) == [("jobs", "max", "9", "5")]


def test_removing_an_executor_ends_its_overrides(daemon):
    daemon.start({"jobs": {**CAT, "core": 1}})
    daemon("TUNE", "jobs", "core", 7)
    daemon.reload({"other": CAT})
    daemon.reload({"jobs": {**CAT, "core": 1}})
    assert sizes(daemon) == (1, 1)


def test_the_newer_of_core_and_max_wins(daemon):
    daemon.start({"jobs": {**CAT, "core": 4, "max": 8}})
    daemon("TUNE", "jobs", "max", 2)
    assert sizes(daemon) == (2, 2)
    assert changes(history(daemon)[0]) == [("jobs", "core", "4", "2"), ("jobs", "max", "8", "2")]
    daemon.reload({"jobs": {**CAT, "core": 6, "max": 8}})
    assert sizes(daemon) == (6, 6)
    daemon.stop()
    daemon.start()
    assert sizes(daemon) == (6, 6)
    daemon("TUNE", "jobs", "core", 20)
    assert sizes(daemon) == (20, 20)


@pytest.mark.parametrize("name, words, cause", [
    ("jobs", ["mxa", 3], "did you mean max"),
    ("jobs", ["queue", 5, "max", 0], "max"),
    ("jobs", ["core", 5, "max", 2], "above max"),
    ("jobs", ["timeout", 5], "unit"),
    ("jobs", ["queue", "unbounded"], "unbounded"),
    ("jobs", ["max"], "missing"),
    ("jobs", ["command", "sh"], "unknown setting"),
    ("jobs", ["reject", "block"], "durable"),
    ("jobs", ["core_timeout", "yes", "keep_alive", "0s"], "keep_alive"),
    ("jobs", ["max", 3, "CANARY", "50%"], "hosted"),
    ("inside", ["rate", "5/s"], "embedded"),
    ("inside", ["max", 3, "CANARY", "50%"], "no service"),
    ("nobody", ["max", 3], "NOTFOUND"),
])
def test_a_bad_tune_changes_nothing(daemon, name, words, cause):
    daemon.start({"jobs": CAT, "inside": {"type": "io"}})
    before = daemon.status()
    assert cause in str(daemon.refusal("TUNE", name, *words))
    assert daemon.status() == before


def test_a_thousand_alternating_requests_make_one_change_and_the_last_wins(daemon):
    daemon.start({"jobs": {"command": ["cat"], "core": 4}})
    replies = daemon.main.pipeline(("TUNE", "jobs", "core", (16, 2)[n % 2]) for n in range(1000))
    assert replies[0] == "OK" and replies[-1].startswith("HELD core 2, max 2")
    assert daemon.log.count("resized") == 1
    assert daemon.status("jobs")["pending"]["core"] == 2
    assert daemon.ctl("tune", "jobs", "--force").stdout == "OK\n"
    assert sizes(daemon) == (2, 2)
    assert daemon.refusal("ROLLBACK", 1).code == "NOTFOUND"


def test_the_history_says_who_changed_what_and_outlasts_a_restart(daemon):
    daemon.start({"jobs": {**CAT, "core": 2, "max": 4}, "old": CAT}, resources={"db": 2})
    daemon("TUNE", "jobs", "max", "4N")
    daemon.reload({"jobs": {**CAT, "core": 2, "max": 4, "command": ["tac"]}}, resources={"db": 3})
    daemon.reload({"jobs": {**CAT, "core": 2, "max": 4, "command": ["tac"]}}, resources={"db": 3})
    daemon.kill()
    daemon.start()
    edit, tune, first = history(daemon)
    assert [each["revision"] for each in (edit, tune, first)] == [3, 2, 1]
    assert (tune["source"], tune["user"], edit["source"]) == ("tune", os.getuid(), "file")
    assert changes(tune) == [("jobs", "max", "4", "4N")]
    assert changes(edit) == [(None, "resources.db", "2", "3"),
                             ("jobs", "command", '["cat"]', '["tac"]'),
                             ("old", "executor", None, "removed")]
    assert [each["revision"] for each in history(daemon, "EXECUTOR", "old")] == [3, 1]
    assert "4 -> 4N" in daemon.ctl("history", "jobs").stdout


def test_rollback_skips_the_hold_leaves_the_file_and_goes_further_back_each_time(daemon):
    daemon.start({"jobs": {"command": ["cat"], "core": 2}})
    daemon("TUNE", "jobs", "core", 4)
    daemon.reload({"jobs": {"command": ["cat"], "core": 8, "timeout": "1s"}})
    text = daemon.config.read_text()
    assert "8 -> 4" in daemon.ctl("rollback").stdout
    daemon.stop()
    daemon.start()
    status = daemon.status("jobs")
    assert (status["core"], status["settings"]["timeout"], status["rolled_back_to"]) == (4, None, 2)
    assert "Rolled back to revision 2" in daemon.ctl("status").stdout
    daemon("ROLLBACK")
    assert sizes(daemon) == (2, 2) and daemon.config.read_text() == text
    assert daemon.refusal("ROLLBACK").code == "CONFLICT"
    daemon.ctl("rollback", 3)
    assert sizes(daemon) == (8, 8) and daemon.status("jobs")["overrides"] == {}


def test_rollback_of_one_executor_leaves_the_others(daemon):
    daemon.start({name: {**CAT, "core": 1} for name in ("jobs", "other")})
    daemon("TUNE", "jobs", "core", 2)
    daemon("TUNE", "other", "core", 3)
    daemon.ctl("rollback", "jobs")
    assert (sizes(daemon), sizes(daemon, "other")) == ((1, 1), (3, 3))


def test_rollback_does_not_pretend_to_undo_a_handler(daemon):
    daemon.start({"jobs": {**CAT, "core": 1}})
    daemon("TUNE", "jobs", "core", 2)
    daemon.reload({"jobs": {**CAT, "core": 1, "command": ["tac"]}})
    assert "no pool setting" in str(daemon.refusal("ROLLBACK"))
    assert sizes(daemon) == (2, 2)


def test_rollback_reaches_back_to_before_an_executor_was_removed_and_added_again(daemon, store):
    daemon.start({"jobs": {**CAT, "core": 1}}, **store)
    daemon("TUNE", "jobs", "core", 2)
    daemon.reload({}, **store)
    assert "no pool setting" in str(daemon.refusal("ROLLBACK"))
    daemon.reload({"jobs": {**CAT, "core": 8}}, **store)
    added_with = 2 if store else 8  # A fleet's overrides outlast the removal.
    assert sizes(daemon) == (added_with, added_with)
    for revision, core in ((2, 2), (1, 1), (4, added_with)):
        daemon("ROLLBACK", revision)
        assert sizes(daemon) == (core, core)


def test_rollback_of_a_removed_executor_is_refused(daemon):
    daemon.start({"jobs": CAT})
    daemon("TUNE", "jobs", "core", 7)
    daemon("SUBMIT", "jobs", "later", "DELAY", 10**6)
    daemon.reload({})
    assert "not in this daemon's config" in str(daemon.refusal("ROLLBACK", "EXECUTOR", "jobs"))


@pytest.mark.parametrize("words, core", [(["TUNE", "jobs", "core", 3], 3), (["RESET", "jobs"], 1),
                                         (["ROLLBACK", 1], 1)])
def test_a_change_that_the_disk_refused_is_stored_when_it_is_repeated(daemon, words, core):
    daemon.start({"jobs": {**CAT, "core": 1}})
    daemon("TUNE", "jobs", "core", 2)
    refuse_on_a_full_disk(daemon, *words)
    assert daemon(*words) == "OK"
    daemon.kill()
    assert sizes(daemon.start()) == (core, core)


def test_rollback_does_not_cross_a_revision_that_the_disk_refused(daemon):
    daemon.start({"jobs": {**CAT, "core": 1}})
    daemon("SUBMIT", "jobs", "x", "DELAY", 10**7)  # once it is stored, so is revision 1
    refuse_on_a_full_disk(daemon, "TUNE", "jobs", "core", 2)
    daemon("TUNE", "jobs", "core", 3)
    daemon.stop()
    daemon.start()
    assert [each["revision"] for each in history(daemon)] == [3, 1]
    assert daemon.refusal("ROLLBACK", 1).code == "NOTFOUND"
    daemon("ROLLBACK")
    assert sizes(daemon) == (2, 2)


@pytest.mark.parametrize("damaged", [3, 4])
@pytest.mark.parametrize("value", [b"", b"\xff{", b"[]", b'{"revision": 3, "undo": 1}'])
def test_rollback_does_not_cross_a_damaged_revision(daemon, damaged, value):
    daemon.start({"jobs": {**CAT, "core": 1}})
    for core in (2, 3, 4):
        daemon("TUNE", "jobs", "core", core)
    restart_with_note(daemon, f"revision:{damaged}", value)
    assert f"revision {damaged} is damaged" in daemon.log
    assert daemon("TUNE", "jobs", "core", 4) == "OK"
    assert daemon.refusal("ROLLBACK", 1).code == "NOTFOUND" and sizes(daemon) == (4, 4)
    daemon("TUNE", "jobs", "core", 5)
    assert {each["revision"] for each in history(daemon)} == {1, 2, 3, 4, 5} - {damaged}
    daemon("ROLLBACK")
    assert sizes(daemon) == (4, 4)


def test_a_damaged_override_is_logged(daemon):
    daemon.start({"jobs": {**CAT, "core": 1}})
    daemon("TUNE", "jobs", "core", 2)
    restart_with_note(daemon, "tuning:jobs", b"{")
    assert sizes(daemon) == (1, 1) and "overrides of jobs are damaged" in daemon.log


@pytest.mark.parametrize("value", [b"{", b"[]", b'{"keys": {"executor": 1}}',
                                   b'{"executors": {"jobs": {"keys": {"executor": 1}}}}'])
def test_a_damaged_copy_of_the_last_config_costs_no_override(daemon, value):
    daemon.start({"jobs": {**CAT, "core": 1}})
    daemon("TUNE", "jobs", "core", 2)
    restart_with_note(daemon, "config", value)
    assert sizes(daemon) == (2, 2)


@pytest.mark.parametrize("seed", [1, 2])
def test_rollback_reproduces_any_revision(daemon, store, seed):
    choices = {"core": [0, 3, "2N"], "max": [1, 5, 9], "queue": [0, 50], "timeout": ["none", "2s"],
               "breaker.failures": [3, 9], "breaker": ["none"], "retry.attempts": [2, "forever"]}
    chance = random.Random(seed)
    daemon.start({"jobs": CAT}, **store)
    seen = {}
    for step in range(60):
        seen[daemon.status()["revision"]] = daemon.status("jobs")["settings"]
        key = chance.choice(list(choices))
        if step % 15 == 7:
            key = chance.choice(["core", "max", "queue"])
            daemon.reload({"jobs": {**CAT, key: chance.choice(choices[key])}}, **store)
        elif chance.random() < 0.35:
            revision = chance.choice(list(seen))
            daemon("ROLLBACK", revision)
            assert daemon.status("jobs")["settings"] == seen[revision]
        else:
            daemon("TUNE", "jobs", key, chance.choice(choices[key]))


def test_diff_shows_what_a_file_would_change_and_changes_nothing(daemon):
    daemon.start({"jobs": {**CAT, "core": 1, "max": 4, "env": {"TOKEN": "old-secret"}}})
    daemon("TUNE", "jobs", "max", 6)
    assert daemon.ctl("diff", daemon.config).stdout == "No change.\n"
    (daemon.folder / "drafts").mkdir()
    draft = daemon.folder / "drafts" / "next.yaml"
    text = daemon.config.read_text().replace('"max": 4', '"max": 8').replace("old-", "new-")
    draft.write_text(text, encoding="utf-16")
    shown = daemon.ctl("diff", draft, "--json").stdout
    assert changes({"changes": json.loads(shown)}) == [
        ("jobs", "max", "6", "8"), ("jobs", "secrets", "(hidden)", "(changed)")]
    assert sizes(daemon) == (1, 6)
    draft.write_text(text.replace("max", "mxa"))
    assert f"{draft}:" in daemon.ctl("diff", draft, status=1).stderr
    assert daemon.status()["config_error"] is None


def test_the_autoscaler_adds_threads_for_waiting_tasks(daemon):
    daemon.start({"jobs": {"command": ["sleep", "0.1"], "core": 1, "max": 8,
                           "autoscale": {"min": 1, "target_wait": "50ms"}}})
    daemon.main.pipeline(("SUBMIT", "jobs", n) for n in range(300))
    entry = until(lambda: [each for each in history(daemon) if each["source"] == "autoscale"])[-1]
    assert entry["changes"][0]["before"] == "1" and 1 < sizes(daemon)[0] <= 8
    daemon("PAUSE", "jobs")
    assert daemon("TUNE", "jobs", "core", 1, "max", 2) == "OK"
    assert "to core 1, max 2" in daemon.log  # The autoscaler may have gone on from there.
    assert sizes(daemon)[1] == 2


def test_a_webhooks_path_reaches_neither_the_history_nor_the_log(daemon):
    daemon.start({"hook": {"http": "http://one.invalid/hooks/first-secret"}})
    daemon.reload({"hook": {"http": "http://two.invalid/hooks/second-secret"}})
    shown = daemon("HISTORY").decode() + daemon.log
    assert "two.invalid" in shown and "-secret" not in shown


def test_withdrawing_a_canary_that_has_ended_undoes_nothing_else(daemon):
    daemon.start({"search": {"core": 1, "max": 2}})
    Reporter(daemon, "search", "web-1")
    Reporter(daemon, "search", "web-2")
    daemon("TUNE", "search", "QUEUE", 9)
    daemon("TUNE", "search", "queue", 5, "CANARY", "50%")
    daemon("ROLLBACK", "CANARY", "EXECUTOR", "search")
    assert "no canary" in str(daemon.refusal("ROLLBACK", "CANARY", "EXECUTOR", "search"))
    status = daemon.status("search")
    assert (status["canary"], status["overrides"]) == (None, {"queue": "9"})


def test_a_dry_run_shows_what_apply_then_changes(daemon, store):
    daemon.start({"jobs": {"command": ["cat"], "queue": 5, "timeout": "10s"}}, **store)
    pools = daemon.folder / "pools.yaml"
    pools.write_text("executors: {jobs: {queue: 6}}")
    predicted = daemon.main.json("APPLY", "pools.yaml", pools.read_text(), "DRYRUN")
    assert {each["key"] for each in predicted} == {"queue", "timeout"}
    assert "10s" in daemon.ctl("apply", pools, "--dry-run", "--force").stdout
    assert daemon.status("jobs")["overrides"] == {} and daemon.status()["revision"] == 1
    daemon.ctl("apply", pools)
    assert history(daemon)[0]["changes"] == predicted
    shown = [line.split() for line in daemon.ctl("status", "jobs").stdout.splitlines()]
    assert ["overrides.timeout", "(default)"] in shown


def test_the_history_of_a_mistyped_name_is_refused_but_not_a_removed_executors(daemon):
    daemon.start({"jobs": CAT, "gone": CAT})
    daemon.reload({"jobs": CAT})
    assert "did you mean" in str(daemon.refusal("HISTORY", "EXECUTOR", "jbos"))
    assert changes(history(daemon, "EXECUTOR", "gone")[0]) == [
        ("gone", "executor", None, "removed")]
