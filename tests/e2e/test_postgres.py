"""Hosts that share a PostgreSQL database."""
import json
import os
import random
import re
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from fleet import Fleet, host_of, parent_of, program, running_cluster
from harness import BUILD, PATIENCE, Refused, until
from wire import UPPER, await_read

pytestmark = pytest.mark.xdist_group("postgres")  # so that one server serves them all
# With a lease this long, only a notification can bring news within a test's patience.
QUIET = {"lease": "10m"}


def jobs(gate, **keys):
    return {"jobs": {"command": gate.command, "core": 1, **keys}}


@pytest.mark.parametrize("name", ["test_operations", "test_model"])
def test_the_store_tests_pass(fleet, name):
    done = subprocess.run([BUILD / "tests/unit/store" / name], capture_output=True, text=True,
                          env={**os.environ, "TEST_POSTGRES_URL": fleet.url}, timeout=180)
    assert done.returncode == 0, done.stdout + done.stderr
    assert fleet.sql("SELECT reserved_ids > 1e12 FROM meta") == "t"  # they ran here


def test_hosts_claim_only_what_they_start_and_answer_for_each_other(fleet, gate):
    a, b, c = fleet.start(jobs(gate), jobs(gate), {}, **QUIET)
    assert sum("created the schema" in host.log for host in (a, b, c)) == 1
    ids = a.main.pipeline([("SUBMIT", "jobs", n) for n in range(3)])
    running = gate.take(2)
    assert set(running) == {"0", "1"}
    assert {host_of(fleet, attempt) for attempt in running.values()} == {a, b}
    assert [c.task(each)["state"] for each in ids] == ["running", "running", "queued"]
    c.await_status("jobs", backlog=3)
    listed = json.loads(c.ctl("tasks", "--json").stdout)["tasks"]
    assert {task["id"]: task["state"] for task in listed} == dict(
        zip(ids, ["running", "running", "queued"]))

    waiting = [c.connect().send("RESULT", each) for each in ids]
    assert c.refusal("PURGE", ids[0]).code == "CONFLICT"
    assert c("CANCEL", ids[2]) == "OK"
    assert c("CANCEL", ids[1]) == "OK"
    running["1"].await_death()
    running["0"].succeed("zero")
    assert waiting[0].read() == b"zero"
    assert [connection.read().code for connection in waiting[1:]] == ["CANCELLED"] * 2

    # The order accepted holds across hosts, whose ids lie in different blocks.
    assert a("PAUSE", "jobs") == "OK"
    ids = [host("SUBMIT", "jobs", n) for n, host in enumerate([b, a, b, a])]
    b.await_status("jobs", state="paused")
    assert len(set(ids)) == 4 and max(ids) < 2**53
    b.stop()
    assert gate.is_empty()
    assert a("RESUME", "jobs") == "OK"
    assert [gate.next().succeed().payload for _ in ids] == ["0", "1", "2", "3"]


def test_a_host_that_cannot_start_a_task_leaves_it_to_the_others(fleet, gate):
    a, = fleet.start(jobs(gate, core=4, rate="1/h"), **QUIET)
    a.main.pipeline([("SUBMIT", "jobs", n) for n in range(3)])
    assert gate.next().payload == "0"
    b, = fleet.start(jobs(gate, core=0, max=2, queue=0), **QUIET)
    assert {host_of(fleet, attempt) for attempt in gate.take(2).values()} == {b}

    fleet.sql("UPDATE format SET version = version + 1")
    old = fleet.add({})
    old.launch()
    assert old.wait() == 1 and "upgrade it" in old.log


def test_a_vacuum_of_the_empty_table_leads_to_no_full_scans(fleet):
    def work_off(count):
        a("PAUSE", "upper")
        a.main.pipeline([("SUBMIT", "upper", "x")] * count)
        assert a.main.pipeline([("RESUME", "upper"), ("DRAIN", "upper")]) == ["OK", "OK"]

    a, = fleet.start({"upper": {**UPPER, "core": 1, "queue": 10}}, **QUIET)
    work_off(100)
    fleet.cluster.sql("VACUUM ANALYZE executord.tasks")
    work_off(1000)
    a.stop()
    statistics = "FROM pg_stat_user_tables WHERE relid = 'tasks'::regclass"
    until(lambda: fleet.sql(f"SELECT n_tup_del {statistics}") == "1100")
    assert int(fleet.sql(f"SELECT seq_tup_read + idx_tup_fetch {statistics}")) < 10 * 1100


def test_a_task_that_starts_at_once_is_stored_with_its_claim(fleet, gate):
    a, = fleet.start(jobs(gate, core=2), **QUIET)
    fleet.sql("CREATE TRIGGER trap AFTER UPDATE ON tasks FOR EACH ROW"  # it fails if it fires
              " EXECUTE FUNCTION suppress_redundant_updates_trigger()")
    a.main.pipeline([("SUBMIT", "jobs", n) for n in range(5)])
    assert set(gate.take(2)) == {"0", "1"}
    assert fleet.sql("SELECT array_agg(host <> 0 ORDER BY arrival) FROM tasks") == "{t,t,f,f,f}"


@pytest.mark.parametrize("unheard", ["INSERT INTO notes VALUES ('pause:jobs', '0 0', 0, 0)",
                                     "UPDATE hosts SET expires = now()"])
def test_a_submit_is_not_claimed_in_a_pause_or_after_the_lease(fleet, gate, unheard):
    a, = fleet.start(jobs(gate), **QUIET)
    fleet.sql(unheard)
    a("SUBMIT", "jobs", "x")
    assert fleet.sql("SELECT host FROM tasks") == "0"


def test_many_producers_leave_exact_counts(fleet):
    def produce(connection):
        ids.extend([connection.send("SUBMIT", "upper", "x").read() for _ in range(100)])

    a, = fleet.start({"upper": UPPER}, **QUIET)
    ids = []
    producers = [threading.Thread(target=produce, args=[a.connect()]) for _ in range(12)]
    for producer in producers:
        producer.start()
    for producer in producers:
        producer.join()
    assert a.main.pipeline([("RESULT", task) for task in ids]) == [b"X"] * 1200
    assert a.status("upper")["succeeded"] == 1200
    assert fleet.sql("SELECT kind, sum(tasks), sum(bytes) FROM counts GROUP BY 1 ORDER BY 1"
                     ).split() == ["0|0|0", f"4|1200|{1200 * 401}"]


def test_a_task_that_ends_behind_its_key_has_ended_for_all(fleet, gate):
    a, b = fleet.start(jobs(gate), {}, **QUIET)
    a("SUBMIT", "jobs", "holder", "KEY", "k")
    holder = gate.next()
    cancelled = a("SUBMIT", "jobs", "cancelled", "KEY", "k")
    assert a("CANCEL", cancelled) == "OK"
    assert b.task(cancelled)["state"] == "cancelled"
    expired = a("SUBMIT", "jobs", "expired", "KEY", "k", "DEADLINE", 1)
    assert b.refusal("RESULT", expired).code == "EXPIRED"
    holder.succeed()
    assert a("DRAIN", "jobs") == "OK"
    a.await_status("jobs", backlog=0, backlog_bytes=0, behind_key=0)


def claimed_by_host_7(fleet, count):
    a, = fleet.start({"upper": UPPER}, **QUIET)
    a("PAUSE", "upper")
    ids = [a("SUBMIT", "upper", n) for n in range(count)]
    a.stop()
    fleet.sql("UPDATE tasks SET host = 7")
    return ids


@contextmanager
def open_batch(fleet, call):
    """Another session has made the call and has not committed."""
    with subprocess.Popen([program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", fleet.url], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        print(f"SET search_path = executord; BEGIN; SELECT count(*) FROM {call};",
              file=other.stdin, flush=True)
        assert other.stdout.readline()
        yield


def beside_open_batch(fleet, call, statements):
    with open_batch(fleet, call):
        return fleet.sql(f"SET lock_timeout = '10s'; {statements}").splitlines()


def test_news_that_shares_a_commit_with_an_outcome_is_not_missed(fleet, gate):
    a, = fleet.start(jobs(gate), **QUIET)
    first = a("SUBMIT", "jobs", "x")
    attempt = gate.next()
    with open_batch(fleet, "hosts, begin_batch(id, '{}')"):
        a.connect().send("TASK", 1)
        until(lambda: fleet.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1")
        fleet.sql("SELECT store(ARRAY[jsonb_populate_record(t, '{\"id\": 5, \"host\": 0}')])"
                  " FROM tasks t")
        await_read(a.connect().send("DRAIN", "jobs"))  # asks for news, as a notification would
        attempt.succeed()
        until(lambda: a.status("jobs")["run_time"])
    assert a("RESULT", first) == b"done"
    assert gate.next().id == 5


SUCCEED_ALL = ("succeed(7, 1, ARRAY(SELECT (id, 4, 7, 1, 1, 1, 0, '')::outcome"
               " FROM tasks ORDER BY id))")


def test_successes_never_wait_for_the_lock_of_their_queue(fleet):
    """They hold rows by then, which the lock's holder may want."""
    plain, cancelling, lost = claimed_by_host_7(fleet, 3)
    fleet.sql(f"UPDATE tasks SET cancelling = 1 WHERE id = {cancelling};"
              f"UPDATE tasks SET host = 8 WHERE id = {lost}")
    assert beside_open_batch(fleet, "begin_batch(0, '{upper}')",
                             f"SELECT item, word FROM {SUCCEED_ALL}") == ["2|cancelling", "3|lost"]
    assert fleet.sql(f"SELECT state FROM task_of({plain})") == "4"


@pytest.mark.parametrize("host, batch", [
    (7, SUCCEED_ALL), (0, "(SELECT FROM tasks FOR UPDATE) claiming")], ids=["succeed", "claim"])
def test_an_operator_never_waits_for_the_rows_of_another_host(fleet, host, batch):
    task, = claimed_by_host_7(fleet, 1)
    fleet.sql(f"UPDATE tasks SET host = {host}")
    calls = [f"settle(8, 1, ({task}, 7, 0, 0, 0, 1, 0, '')::outcome)",
             f"remove_all(8, 1, '{{{task}}}')", f"requeue({task}, 1)",
             f"mark_cancelling({task}, 1)"]
    statements = " UNION ALL ".join(f"SELECT word FROM {call}" for call in calls)
    assert beside_open_batch(fleet, batch, statements) == [
        "lost", "lost", "conflict", "not found"]


def test_a_purge_of_many_passes_keys_on_and_leaves_exact_counts(fleet, gate):
    a, b = fleet.start(jobs(gate), {}, **QUIET)
    running = a("SUBMIT", "jobs", "running")
    attempt = gate.next()
    options = [(), ("KEY", "k"), ()]
    ids = a.main.pipeline([("SUBMIT", "jobs", n, *options[n % 3]) for n in range(1200)])
    unique = a("SUBMIT", "jobs", "x", "UNIQUE", "u")
    replies = b.main.pipeline([("PURGE", task) for task in (ids[0], running, 5, ids[1], ids[2])])
    assert [getattr(reply, "code", reply) for reply in replies] == [1, "CONFLICT", "NOTFOUND", 1, 1]
    assert [b.task(task)["behind_key"] for task in (ids[4], ids[7])] == [False, True]
    assert "1198" in b.ctl("purge", "--state", "queued", "--yes").stdout.replace(",", "")
    assert fleet.sql("SELECT kind, sum(tasks), sum(bytes) FROM counts GROUP BY 1"
                     " HAVING sum(tasks) <> 0 OR sum(bytes) <> 0") == "0|1|7"
    assert a("SUBMIT", "jobs", "y", "UNIQUE", "u") != unique
    attempt.succeed()
    assert gate.next().payload == "y"


def test_a_cancel_that_a_dead_host_began_ends_without_a_free_thread(fleet, gate):
    deaf = ["sh", "-c", 'trap "" TERM; exec "$@"', "sh", *gate.worker]
    a, b = fleet.start({"jobs": {"worker": deaf, "core": 1, "kill_after": "1h"}}, {}, **QUIET)
    cancelled, heir = [a("SUBMIT", "jobs", n, "KEY", "k") for n in range(2)]
    gate.next()
    assert a("CANCEL", cancelled) == "OK"
    a.kill()
    # A batch of a's that is still open would put b off until its next renewal.
    until(lambda: fleet.sql("SELECT count(*) FROM pg_stat_activity"
                            " WHERE application_name = 'executord'") == "2")
    fleet.sql(f"UPDATE hosts SET expires = now() WHERE report->'pid' = '{a.process.pid}';"
              "NOTIFY executord")
    assert b.refusal("RESULT", cancelled).code == "CANCELLED"
    assert not b.task(heir)["behind_key"]


def test_keys_hold_across_hosts(fleet, gate):
    config = jobs(gate, core=2, retry={"attempts": 2, "backoff": "10ms"})
    a, b = fleet.start(config, config, **QUIET)
    key = os.urandom(1024)
    first = b("SUBMIT", "jobs", "first", "KEY", key, "UNIQUE", key)
    assert a("SUBMIT", "jobs", "first", "UNIQUE", key) == first
    assert a.refusal("SUBMIT", "jobs", "other", "UNIQUE", key).code == "CONFLICT"
    second = a("SUBMIT", "jobs", "second", "KEY", key)
    assert [gate.next().retry().number for _ in range(2)] == [1, 2]
    assert [host.refusal("RESULT", first).code for host in (a, b)] == ["FAILED"] * 2
    a.await_status("jobs", held_keys=1, behind_key=1)
    assert a("RETRY", first) == 1
    assert gate.next().succeed().id == first
    assert gate.next().succeed().id == second
    assert b("RESULT", second) == b"done"

    requests = [("SUBMIT", "jobs", "x", "DELAY", 3600000, "UNIQUE", n) for n in range(50)]
    for request in requests:
        a.main.send(*request)
    assert b.main.pipeline(requests[::-1])[::-1] == [a.main.read() for _ in requests]
    late = a("SUBMIT", "jobs", "x", "DELAY", 3600000, "DEADLINE", 20)
    assert b.refusal("RESULT", late).code == "EXPIRED"


def seconds_until_the_kill(supervisor):
    """By the only timer that it has."""
    descriptors = Path(f"/proc/{supervisor}/fdinfo").iterdir()
    (seconds, nanoseconds), = re.findall(r"it_value: \((\d+), (\d+)\)",
                                         "".join(map(Path.read_text, descriptors)))
    return int(seconds) + int(nanoseconds) / 1e9


def test_a_frozen_host_loses_its_handlers_and_then_its_tasks(fleet, gate):
    kinds = ["command", "worker"]
    config = {}
    for kind in kinds:
        config[kind] = {kind: getattr(gate, kind), "core": 1}
        config[f"quick-{kind}"] = {kind: getattr(gate, kind), "durable": False}
    a, = fleet.start(config, lease="4s")
    ids = {name: a("SUBMIT", name, name) for name in config}
    running = gate.take(4)
    supervisor = parent_of(running["command"].pid)
    b, = fleet.start(config, **QUIET)
    a.process.send_signal(signal.SIGSTOP)
    os.waitpid(a.process.pid, os.WUNTRACED)
    lease_end = float(fleet.sql("SELECT extract(epoch FROM min(expires)) FROM hosts"))
    lease_left = lease_end - time.time()
    assert seconds_until_the_kill(supervisor) <= max(lease_left - 0.5, 0)
    again = gate.take(2)
    for kind in kinds:
        running[kind].await_death()
        attempt = again[kind]
        assert (attempt.id, attempt.number, host_of(fleet, attempt)) == (ids[kind], 1, b)
        assert b.task(attempt.id)["started_at"] > 1000 * (lease_end - 0.2)

    a.process.send_signal(signal.SIGCONT)
    for kind in kinds:
        running[f"quick-{kind}"].succeed("untouched")
        assert a("RESULT", ids[f"quick-{kind}"]) == b"untouched"
        again[kind].succeed("from b")
        assert a("RESULT", ids[kind]) == b"from b"
        a("SUBMIT", kind, "one"), a("SUBMIT", kind, "two")
        assert {host_of(fleet, gate.next()) for _ in range(2)} == {a, b}


def test_an_outcome_that_comes_after_the_lease_is_fenced_off(fleet, gate):
    a, = fleet.start(jobs(gate), **QUIET)
    task = a("SUBMIT", "jobs", "x")
    late = gate.next()
    fleet.sql("UPDATE hosts SET expires = now()")  # a does not know yet
    b, = fleet.start(jobs(gate), **QUIET)
    again = gate.next()
    waiting = a.connect().send("RESULT", task)
    late.succeed("late")
    until(lambda: "came after this host's lease" in a.log)
    assert b.task(task)["state"] == "running"
    again.succeed("in time")
    assert waiting.read() == b("RESULT", task) == b"in time"


def test_all_else_goes_on_while_postgresql_is_away(fleet, gate):
    password = "hunter2-secret"
    fleet.create_role("app", f"PASSWORD '{password}'")
    fleet.sql("CREATE SCHEMA executord AUTHORIZATION app")
    url = fleet.cluster.url("postgres", f"app:{password}")
    config = {**jobs(gate), "upper": {**UPPER, "durable": False}}
    a, b = fleet.start(config, {"upper": config["upper"]}, database=url, **QUIET)
    task = a("SUBMIT", "jobs", "x")
    attempt = gate.next()
    fleet.cluster.stop()
    try:
        assert a("CALL", "upper", "abc") == b"ABC"
        refusals = [a.refusal("SUBMIT", "jobs", "y"), a.refusal("PAUSE", "upper")]
        assert [refusal.code for refusal in refusals] == ["STORE"] * 2
        assert "cannot use the database postgresql://" in str(refusals[0])
        attempt.succeed("kept")
        until(lambda: "is not stored yet" in a.log)
        shown = [refusals, a.status(), a("HISTORY"), a.ctl("status", "--fleet").stdout]
        assert shown[1]["store_error"]
        until(lambda: b.status()["store_error"])
    finally:
        fleet.cluster.start()
    until(lambda: not a.status()["store_error"] and not b.status()["store_error"])
    assert a("RESULT", task) == b("RESULT", task) == b"kept"
    b.await_status("upper", state="paused")
    assert gate.is_empty()

    a.save(config, database=url.replace(password, password + "2"), **QUIET)
    shown += [a.refusal("RELOAD"), fleet.sql("SELECT encode(value, 'escape') FROM notes")]
    for database, complaint in [
            (url.replace(password, password + "2"), "password authentication failed"),
            (f"{fleet.url}&password={password}%zz", "URL is not valid"),
            (url.replace(password, f"a@{password}"), "ambiguous"),
            (fleet.url.replace("?", f"&password={password}?"), "out of place"),
            (f"{fleet.url}?password={password}", "out of place"),
            (url.replace("postgresql:", "postgress:"), "begin a URL with")]:
        wrong = fleet.add({}, database=database)
        wrong.launch()
        assert wrong.wait() == 1 and complaint in wrong.log
        wrong.launch(arguments=["--print"])
        wrong.wait()
    assert password not in str([shown, [host.log for host in fleet.hosts]])


def complaint_of(fleet, url):
    host = fleet.add({}, database=url)
    host.launch()
    assert host.wait() == 1
    return host.log


def test_a_missing_right_is_named(fleet):
    fleet.create_role("guest", "PASSWORD 'x'")
    url = fleet.cluster.url("postgres", "guest:x")
    assert "the role guest lacks CREATE on the database postgres" in complaint_of(fleet, url)
    fleet.sql("CREATE SCHEMA executord; GRANT USAGE ON SCHEMA executord TO guest")
    assert "lacks CREATE on the schema executord" in complaint_of(fleet, url)
    fleet.start({})
    assert "lacks UPDATE on executord.unique_keys" in complaint_of(fleet, url)
    fleet.sql("REVOKE USAGE ON SCHEMA executord FROM guest")
    assert "lacks USAGE on the schema executord; connect as its owner postgres" in complaint_of(
        fleet, url)


def test_a_wrong_parameter_is_named_unless_it_may_be_part_of_the_password(fleet):
    for url, part in [
            (f"{fleet.url}&sslmod=require&password=hunter2", "parameter `sslmod`"),
            (fleet.cluster.url("postgres", "app:hunter2") + "&sslmod=1", "parameter `sslmod`"),
            (f"{fleet.url}&password=hunter2%zz", "parameter `password`"),
            (f"{fleet.url}&password=a&hunter2=b", "parameter number 3"),
            (f"{fleet.url}&hunter2&port=1", "parameter number 2"),
            (fleet.cluster.url("postgres", "app:hunter2%zz"), "user, password, host or database")]:
        complaint = complaint_of(fleet, url)
        assert f"the URL is not valid in its {part}" in complaint and "hunter2" not in complaint


def test_a_new_password_in_the_passfile_needs_no_restart(fleet):
    def set_password(password):
        passfile.write_text(f"*:*:*:rotating:{password}\n")
        fleet.sql(f"ALTER ROLE rotating PASSWORD '{password}'")

    passfile = fleet.folder / "passfile"
    passfile.touch(0o600)
    fleet.create_role("rotating")
    fleet.sql("CREATE SCHEMA executord AUTHORIZATION rotating")
    set_password("old")
    url = fleet.cluster.url("postgres", "rotating") + f"&passfile={passfile}"
    a, = fleet.start({"upper": UPPER}, database=url, **QUIET)
    set_password("new")
    sessions = "FROM pg_stat_activity WHERE usename = 'rotating'"
    assert fleet.sql(f"SELECT pg_terminate_backend(pid, 30000) {sessions}").split() == ["t", "t"]
    until(lambda: a.main.send("CALL", "upper", "abc").read() == b"ABC")
    until(lambda: fleet.sql(f"SELECT count(*) {sessions}") == "2")


def test_a_reload_of_the_server_leaves_commits_synchronous(fleet):
    def reload(change, setting):
        fleet.cluster.sql(f"ALTER SYSTEM {change}")
        fleet.sql("SELECT pg_reload_conf()")
        until(lambda: fleet.sql("SHOW synchronous_commit") == setting)

    a, = fleet.start({"upper": UPPER}, **QUIET)
    fleet.sql("ALTER TABLE tasks ADD CHECK (current_setting('synchronous_commit') = 'on')")
    fleet.callback(reload, "RESET synchronous_commit", "on")
    reload("SET synchronous_commit = off", "off")
    assert a("CALL", "upper", "abc") == b"ABC"


def test_a_host_follows_the_clock_of_the_database(fleet, gate):
    a, = fleet.start(jobs(gate, durable=False), **QUIET)
    a("PAUSE", "jobs")
    transient = a("SUBMIT", "jobs", "x", "DEADLINE", 600000)
    # As if the host had been suspended for an hour.
    fleet.sql("CREATE OR REPLACE FUNCTION now_ms() RETURNS bigint LANGUAGE sql"
              " RETURN (extract(epoch FROM clock_timestamp()) * 1000)::bigint + 3600000")
    a("TUNE", "jobs", "queue", 7)  # The new revision is reported with a renewal.
    until(lambda: "the database's clock has moved" in a.log)
    a("SUBMIT", "jobs", "x", "DURABLE", "DELAY", 600000)
    assert 540000 < int(fleet.sql("SELECT due - now_ms() FROM tasks")) < 601000
    a("RESUME", "jobs")
    assert gate.next().retry().id == transient
    assert a.refusal("RESULT", transient).code == "FAILED"  # and not past its deadline


def test_a_slow_answer_at_the_start_does_not_put_a_hosts_clock_ahead(fleet):
    fleet.start({})
    fleet.sql("CREATE OR REPLACE FUNCTION now_ms() RETURNS bigint LANGUAGE sql"
              " RETURN (SELECT extract(epoch FROM clock_timestamp()) * 1000 FROM pg_sleep(0.1))")
    a = fleet.add({"upper": UPPER}, **QUIET).start()
    a("SUBMIT", "upper", "x", "DELAY", 600000)
    answered_ms = 1000 * time.time()
    assert int(fleet.sql("SELECT submitted FROM tasks")) < answered_ms + 10


def test_a_host_announces_itself_again_when_it_has_reconnected(fleet):
    a, = fleet.start({"upper": UPPER}, **QUIET)
    fleet.start({}, **QUIET)  # whose lease has the newest session
    until(lambda: len(a.status()["hosts"]) == 2)
    fleet.sql("SELECT put_note('pause:upper', '0 0', 0)")  # as if its notification was lost
    fleet.sql("SELECT pg_terminate_backend(pid) FROM (SELECT pid FROM pg_stat_activity"
              " WHERE application_name = 'executord' ORDER BY backend_start DESC LIMIT 1) newest")
    a.await_status("upper", state="paused")


def test_drain_counts_what_the_host_has_not_heard_of(fleet):
    def verdict():
        """None if the database has taken longer than the second that it gets."""
        began = time.monotonic()
        reply = str(a.main.send("DRAIN", "upper", 0).read())
        return None if "has not said" in reply and time.monotonic() - began >= 1 else reply

    a, = fleet.start({"upper": UPPER}, **QUIET)
    assert until(verdict) == "OK"
    fleet.sql("SELECT tally('upper', 1, 1, 0, 0)")  # another host's submit, before its NOTIFY
    assert "still has 1 unfinished" in until(verdict)


def test_a_draining_host_waits_for_children_and_runs_them_if_need_be(fleet, gate):
    a, b = fleet.start({**jobs(gate), "upper": UPPER}, {"other": {"command": gate.command}},
                       **QUIET)
    task, elsewhere = a("SUBMIT", "jobs", "parent"), b("SUBMIT", "other", "child")
    running = gate.take(2)
    parent = running["parent"]
    waiting = await_read(a.connect().send("RESULT", elsewhere, "PARENT", task))
    assert a.task(elsewhere)["state"] == "running"
    a.begin_stop()
    running["child"].succeed("from b")
    assert waiting.read() == b"from b"
    unawaited = a("SUBMIT", "upper", "left")
    parent.spawn("redis-cli", "-s", a.socket, "CALL", "upper", "here")
    assert parent.outcome() == (0, "HERE\n", "")
    parent.succeed()
    assert a.wait() == 0
    assert [b.task(each)["state"] for each in (task, unawaited)] == ["succeeded", "queued"]


def test_a_task_in_memory_keeps_its_place_behind_the_key_of_another_host(fleet, gate):
    config = jobs(gate, core=2, durable=False)
    a, = fleet.start(config, **QUIET)
    b, = fleet.start(config, **QUIET)  # whose ids are larger
    b("PAUSE", "jobs")
    b("SUBMIT", "jobs", "first", "KEY", "k", "DURABLE")
    b.stop()
    a("SUBMIT", "jobs", "second", "KEY", "k", "DURABLE")
    a("SUBMIT", "jobs", "third", "KEY", "k")
    a("SUBMIT", "jobs", "fourth", "KEY", "k", "DURABLE")
    a("RESUME", "jobs")
    assert [gate.next().succeed().payload for _ in range(4)] == [
        "first", "second", "third", "fourth"]


def test_settings_reach_the_fleet_and_handlers_do_not(fleet, gate):
    def config(**keys):
        return {"jobs": {**UPPER, "core": 1, "max": 4, "cooldown": "1h", **keys}}

    def revisions(host):
        return [(entry["revision"], entry["source"]) for entry in host.main.json("HISTORY")
                if entry["revision"]]

    a, = fleet.start(config(queue=10), **QUIET)
    b, = fleet.start(config(queue=20), **QUIET)
    assert a("TUNE", "jobs", "max", 8) == "OK"
    b.await_status("jobs", max=8, queue=20, overrides={"max": "8"})
    assert b("ROLLBACK") == "OK"
    a.await_status("jobs", max=4, queue=10, overrides={})
    assert b.status("jobs")["queue"] == 20

    assert "overrides" in a.ctl("apply", a.config).stdout  # which changes nothing on a
    b.await_status("jobs", queue=10)
    assert a("ROLLBACK") == "OK"
    b.await_status("jobs", queue=20, overrides={})

    file = fleet.folder / "new.yaml"
    file.write_text(json.dumps({"executors": {"jobs": {
        "command": ["/bin/false"], "core": 2, "max": 6, "queue": 10}}}))
    assert "apply" in a.ctl("apply", file, "--force").stdout
    b.await_status("jobs", core=2, max=6, queue=10, handler="plugin")
    assert b("CALL", "jobs", "abc") == b"ABC"
    assert "/bin/false" not in fleet.sql("SELECT encode(value, 'escape') FROM notes")
    file.write_text(json.dumps({"executors": {"new": {"command": ["/bin/false"]}}}))
    assert "each host's own file" in a.ctl("apply", file, status=1).stderr

    # Made at the same moment, both keep a number of their own.
    a.main.send("TUNE", "jobs", "queue", 30)
    assert [b("TUNE", "jobs", "queue", 40), a.main.read()] == ["OK", "OK"]
    sources = ["file", "tune", "rollback", "apply", "rollback", "apply", "tune", "tune"]
    expected = list(enumerate(sources, 1))[::-1]
    until(lambda: revisions(a) == revisions(b) == expected)
    assert a.status("jobs")["queue"] == b.status("jobs")["queue"]
    until(lambda: [(host["pid"], host["revision"], host["this"]) for host in b.status()["hosts"]]
          == [(a.process.pid, 8, False), (b.process.pid, 8, True)])
    assert str(a.socket) in b.ctl("status", "--fleet").stdout

    b.stop()
    until(lambda: len(a.status()["hosts"]) == 1)
    b.save(config(queue=20, max=5), database=fleet.url, **QUIET)
    b.start()
    until(lambda: "max" not in a.status("jobs")["overrides"])
    assert b.status("jobs")["max"] == 5 and b.status("jobs")["core"] == 2


def fill_sqlite(daemon, gate, count):
    daemon.start({**jobs(gate), "upper": UPPER})
    ids = {"done": daemon("SUBMIT", "upper", "abc", "UNIQUE", "u")}
    daemon("RESULT", ids["done"])
    ids["failed"] = daemon("SUBMIT", "jobs", b"\0" * 5000, "KEY", "k")
    gate.next().fail()
    daemon.refusal("RESULT", ids["failed"])
    ids["behind"] = daemon("SUBMIT", "jobs", "behind", "KEY", "k")
    daemon("PAUSE", "upper")
    ids["queued"] = daemon.main.pipeline([("SUBMIT", "upper", f"n{n}") for n in range(count)])
    return ids


@pytest.mark.parametrize("empty", [True, False])
def test_migrate_can_be_interrupted_and_run_again(fleet, gate, daemon, empty):
    def migrate(status=0):
        return host.ctl("migrate", daemon.database, "-c", host.config, status=status)

    ids = fill_sqlite(daemon, gate, 1500)
    host, = fleet.start({**jobs(gate), "upper": UPPER}, **QUIET)
    if not empty:
        host("CALL", "upper", "earlier")
    assert migrate(status=1).stderr.endswith(f"executord (pid {daemon.process.pid}); stop it\n")
    daemon.stop()
    fleet.sql("ALTER TABLE tasks ADD CONSTRAINT trap CHECK (payload <> 'n1400')")
    migrate(status=1)
    assert 0 < int(fleet.sql("SELECT count(*) FROM tasks")) < 1500
    fleet.sql("ALTER TABLE tasks DROP CONSTRAINT trap")
    printed = migrate().stdout
    mapping = dict(map(int, line.split()) for line in printed.splitlines())
    assert len(mapping) == (0 if empty else 1503)

    def new(old):
        return old if empty else mapping[old]

    host.await_status("upper", backlog=1500, state="paused")
    assert host("SUBMIT", "upper", "abc", "UNIQUE", "u") == new(ids["done"])
    assert host("RESULT", new(ids["done"])) == b"ABC"
    host("RESUME", "upper")
    assert host("DRAIN", "upper") == "OK"
    assert host("RESULT", new(ids["queued"][1400])) == b"N1400"
    assert host("RETRY", new(ids["failed"])) == 1
    assert [gate.next().succeed().payload for _ in range(2)] == ["\0" * 5000, "behind"]
    again = migrate()
    assert again.stdout == printed and "0 of them from this run" in again.stderr
    assert host.status("upper")["succeeded"] == 1500 + (not empty)

    daemon.start().stop()
    refusal = migrate(status=1).stderr
    assert "has been used since" in refusal and "migrate a copy" in refusal


def test_a_file_that_was_used_again_is_migrated_as_a_purged_copy(fleet, daemon):
    def migrate_copy(name):
        copy = shutil.copy(daemon.database, daemon.folder / name)
        return host.ctl("migrate", copy, "-c", host.config).stderr

    host = fleet.add({})
    daemon.start({"upper": UPPER})("PAUSE", "upper")
    old = daemon("SUBMIT", "upper", "old")
    daemon.stop()
    host.ctl("migrate", daemon.database, "-c", host.config)
    assert "0 of them from this run" in migrate_copy("unused.db")
    daemon.start()("SUBMIT", "upper", "new")
    daemon("PURGE", old)
    daemon.stop()
    migrate_copy("used.db")
    assert fleet.sql("SELECT encode(payload, 'escape') FROM tasks ORDER BY id") == "old\nnew"


def test_migrate_leaves_out_the_advice_that_is_for_a_daemon(fleet, daemon):
    host = fleet.add({})
    daemon.save({})
    daemon.database.with_name("tasks.db-wal").write_text("x")
    for content, reason, advice in [
            ("", "restore a backup", ", or move it away to start empty"),
            ("x", "not an executord database", "; set `database` to another path")]:
        daemon.database.write_text(content)
        refusal = host.ctl("migrate", daemon.database, "-c", host.config, status=1).stderr
        assert refusal.endswith(f"{reason}\n")
        daemon.launch()
        assert daemon.wait() == 1 and reason + advice in daemon.log


def bundle_by_hand(database, payloads):
    """Joins the rows of those ids. The daemon does so only within one millisecond."""
    last = max(payloads)
    with closing(sqlite3.connect(database)) as file, file:
        file.execute("DELETE FROM tasks WHERE id >= ? AND id < ?", [min(payloads), last])
        file.execute("UPDATE tasks SET members = ?, payload = ?, payload_size = NULL WHERE id = ?",
                     [sum(1 << (last - task) for task in payloads),
                      b"".join(len(each).to_bytes(2, "big") + each for each in payloads.values()),
                      last])


def test_migrate_keeps_the_order_of_a_bundle_around_a_finished_task(fleet, daemon):
    daemon.start({"upper": UPPER})
    daemon("PAUSE", "upper")
    payloads = [b"n%d" % n for n in range(1007)]
    # The first page, of 1,000 tasks, ends in the bundle. An id below its last would be left out.
    ids = daemon.main.pipeline([("SUBMIT", "upper", each) for each in payloads[:999]])
    ids += [daemon("SUBMIT", "upper", each) for each in payloads[999:]]
    members = dict(zip(ids[999:], payloads[999:]))
    cancelled = ids[1003]
    assert daemon("CANCEL", cancelled) == "OK"
    del members[cancelled]
    daemon.stop()
    bundle_by_hand(daemon.database, members)

    host, = fleet.start({"upper": UPPER}, **QUIET)
    host("CALL", "upper", "earlier")
    printed = host.ctl("migrate", daemon.database, "-c", host.config).stdout
    mapping = dict(map(int, line.split()) for line in printed.splitlines())
    assert list(mapping) == ids
    assert host.task(mapping.pop(cancelled))["state"] == "cancelled"
    assert fleet.sql("SELECT id FROM tasks ORDER BY arrival").split() == [
        str(task) for task in mapping.values()]
    host("RESUME", "upper")
    assert [host("RESULT", mapping[task]) for task in members] == [
        each.upper() for each in members.values()]


def test_a_migrated_failure_is_retried_behind_a_live_task_of_its_key(fleet, gate, daemon):
    ids = fill_sqlite(daemon, gate, 1)
    daemon.stop()
    host, = fleet.start(jobs(gate, core=2), **QUIET)
    host("SUBMIT", "jobs", "live", "KEY", "k")
    live = gate.next()
    printed = host.ctl("migrate", daemon.database, "-c", host.config).stdout
    failed = dict(map(int, line.split()) for line in printed.splitlines())[ids["failed"]]
    assert host("RETRY", failed) == 1
    assert host.task(failed)["behind_key"]
    live.succeed()
    assert [gate.next().succeed().payload for _ in range(2)] == ["\0" * 5000, "behind"]


RECORDER = """
import os, sys, time
tasks, replies = os.fdopen(3, "rb"), os.fdopen(4, "wb", 0)
record = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
replies.write(b"READY\\n")
while header := tasks.readline().split():
    payload = tasks.read(int(header[4]))
    os.write(record, payload + b"\\n")
    time.sleep(0.002)
    replies.write(b"OK %d\\n%s" % (len(payload), payload))
"""


class Producer(threading.Thread):
    """Submits to one host, a third each plain, with UNIQUE and with a KEY."""

    def __init__(self, host):
        super().__init__()
        self.host = host
        self.acknowledged = {}
        self.stopping = False

    def request(self, serial):
        name = f"{self.host.folder.name}-{serial}"
        options = [(), ("UNIQUE", name), ("KEY", f"{self.host.folder.name}-{serial % 31}")]
        return ("SUBMIT", "jobs", name, *options[serial % 3])

    def run(self):
        serial, connection = 0, None
        while not self.stopping:
            requests = [self.request(serial + n) for n in range(10)]
            serial += 10
            try:
                connection = connection or self.host.connect()
                for request, reply in zip(requests, connection.pipeline(requests)):
                    if not isinstance(reply, Refused):
                        self.acknowledged[request[2]] = reply
            except (OSError, EOFError):
                connection = None
            time.sleep(0.03)


class Load:
    def __init__(self, fleet, lease):
        self.fleet = fleet
        self.record = fleet.folder / "record"
        self.record.touch()
        config = {"jobs": {"core": 3, "worker": [
            "/usr/bin/python3", "-ISc", RECORDER, self.record]}}
        self.hosts = fleet.start(config, config, config, lease=lease)
        self.producers = [Producer(host) for host in self.hosts]
        for producer in self.producers:
            producer.start()
        fleet.callback(self.stop)

    def stop(self):
        for producer in self.producers:
            producer.stopping = True
        for producer in self.producers:
            producer.join(PATIENCE)

    def go_on(self, tasks=40):
        """Until every host has accepted that many more, and has run some."""
        for producer in self.producers:
            goal = len(producer.acknowledged) + tasks
            until(lambda: len(producer.acknowledged) >= goal)
            until(lambda: producer.host.status("jobs")["succeeded"])

    def kill(self, host):
        host.kill()
        host.start()

    def freeze(self, host):
        host.process.send_signal(signal.SIGSTOP)
        until(lambda: self.fleet.sql("SELECT count(*) FROM hosts WHERE report->'pid' ="
                                     f" '{host.process.pid}'") == "0")
        host.process.send_signal(signal.SIGCONT)

    def crash_postgresql(self, _):
        self.fleet.cluster.stop()
        self.fleet.cluster.start()

    def runs(self):
        """Checks that nothing acknowledged is lost, and returns the payloads in the order run."""
        self.stop()
        until(lambda: self.fleet.sql("SELECT count(*) FROM tasks") == "0")
        acknowledged = {name: task for producer in self.producers
                        for name, task in producer.acknowledged.items()}
        results = self.hosts[0].main.pipeline([("RESULT", task) for task in acknowledged.values()])
        assert results == [name.encode() for name in acknowledged]
        for host in self.hosts:
            host.await_status("jobs", backlog=0, backlog_bytes=0)
        runs = self.record.read_text().split()
        assert set(acknowledged) <= set(runs)
        latest = {}
        for name in runs:
            host, serial = name.split("-")
            if int(serial) % 3 == 2:
                assert int(serial) >= latest.get((host, int(serial) % 31), 0)
                latest[host, int(serial) % 31] = int(serial)
        return runs


def test_without_faults_nothing_runs_twice(fleet):
    load = Load(fleet, lease="10m")
    load.go_on(150)
    assert set(Counter(load.runs()).values()) == {1}


def test_a_kill_a_freeze_and_a_restart_lose_nothing(fleet):
    load = Load(fleet, lease="2s")
    for fault, host in zip([load.kill, load.freeze, load.crash_postgresql], load.hosts):
        load.go_on()
        fault(host)
    load.go_on()
    load.runs()


@pytest.mark.torture
def test_many_faults_lose_nothing(folder):
    seed = int(os.environ.get("TEST_SEED", 1))
    print(f"TEST_SEED={seed}")
    chance = random.Random(seed)
    with running_cluster() as cluster, Fleet(cluster, folder) as fleet:
        load = Load(fleet, lease="2s")
        for _ in range(30):
            load.go_on(chance.randrange(10, 200))
            fault = chance.choice([load.kill, load.freeze, load.crash_postgresql])
            fault(chance.choice(load.hosts))
        load.go_on()
        load.runs()


@pytest.mark.torture
def test_a_silent_server_ends_the_lease_and_not_the_daemon(fleet, gate):
    a, = fleet.start({**jobs(gate), "upper": {**UPPER, "durable": False}}, lease="2s")
    task = a("SUBMIT", "jobs", "x")
    attempt = gate.next()
    sessions = fleet.sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'executord'")
    silenced = [fleet.cluster.process.pid, *map(int, sessions.split())]
    try:
        for pid in silenced:
            os.kill(pid, signal.SIGSTOP)
        submit = a.connect().send("SUBMIT", "jobs", "y", "UNIQUE", "y")
        attempt.await_death()
        assert a("CALL", "upper", "abc") == b"ABC"
        assert "has not answered" in str(submit.read())
    finally:
        for pid in silenced:
            os.kill(pid, signal.SIGCONT)
    again = gate.next().succeed()
    assert (again.id, again.number) == (task, 1)
    assert a("SUBMIT", "jobs", "y", "UNIQUE", "y") == gate.next().succeed().id


@pytest.mark.torture
def test_a_host_that_cannot_use_the_store_lets_its_lease_end(fleet, gate):
    a, = fleet.start({**jobs(gate), "upper": UPPER}, lease="2s")
    task = a("SUBMIT", "jobs", "x")
    attempt = gate.next()
    fleet.sql("UPDATE format SET version = version + 1")
    fleet.sql("SELECT pg_terminate_backend(pid)"
              " FROM pg_stat_activity WHERE application_name = 'executord'")
    assert "the database has not said" in str(a.refusal("DRAIN", "upper", 0))
    drain = a.connect().send("DRAIN", "upper")
    attempt.await_death()
    until(lambda: fleet.sql("SELECT count(*) FROM hosts WHERE expires > now()") == "0")
    fleet.sql("UPDATE format SET version = version - 1")
    again = gate.next().succeed()
    assert (again.id, again.number, drain.read()) == (task, 1, "OK")
