"""The Python package, against the daemon."""
import concurrent.futures as futures
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from datetime import timedelta

import pytest

from harness import PATIENCE, ROOT, Connection, encode, until
from wire import UPPER, descriptors

PACKAGE = ROOT / "client/python"
sys.path.insert(0, str(PACKAGE))

import executord  # noqa: E402
from executord import Task, _address  # noqa: E402

SUBMITTING, RETRYING, WORKER = re.findall(
    r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.M | re.S)
ONE_THREAD = {"core": 1, "max": 1}


@pytest.fixture
def connect(daemon):
    opened = []

    def connect(name="jobs", **options):
        opened.append(executord.Executor(name, **{"socket": daemon.socket, **options}))
        return opened[-1]
    yield connect
    for executor in opened:  # so that no thread of a failed test lingers
        executor._watcher._give_up(executord.NoDaemon())
        executor.shutdown()


@pytest.fixture
def jobs(daemon, gate, connect):
    daemon.start({"jobs": {"worker": gate.worker, "order": "priority", **ONE_THREAD}})
    return connect()


def python(*arguments, status=0, cwd=None, **environment):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=cwd,
                          timeout=4 * PATIENCE,
                          env={**os.environ, "PYTHONPATH": PACKAGE, **environment})
    assert done.returncode == status, (done.stdout, done.stderr)
    return done


def handler(kind, program):
    path = os.pathsep.join([str(PACKAGE), os.environ.get("PYTHONPATH", "")])
    return {kind: [sys.executable, "-c", program], "env": {"PYTHONPATH": path}}


def test_the_installed_package_runs_the_manuals_examples(daemon, folder):
    source, target = folder / "source", folder / "target"
    shutil.copytree(PACKAGE, source,
                    ignore=shutil.ignore_patterns("build", "*.egg-info", "__pycache__"))
    python("-m", "pip", "install", "--no-build-isolation", "--no-index", "--no-deps",
           "--no-cache-dir", "--target", target, source, PYTHONPATH="")
    shutil.rmtree(source)
    daemon.start({"upper": UPPER})
    assert (target / "executord/py.typed").exists()
    assert (target / f"executord-{daemon.status()['version']}.dist-info").exists()
    lines = python("-c", SUBMITTING + RETRYING, cwd=folder, PYTHONPATH=target,
                   EXECUTORD_SOCKET=daemon.socket).stdout.splitlines()
    assert lines[:2] == ["b'ORDER 17'", "[b'A', b'B', b'C']"]
    assert sorted(line.split()[1] for line in lines[2:4]) == ["b'X'", "b'Y'"]
    assert daemon("RESULT", lines[4]) == b"ORDER 18"


def test_every_option_reaches_the_daemon(daemon, gate, connect):
    daemon.start({"jobs": {"worker": gate.worker, "order": "priority", "durable": False}})
    task_id = connect().enqueue(b"\xff\r\n", durable=True, priority=-3, delay=3600.5,
                                deadline=timedelta(hours=2), unique="é", key=b"k")
    task = daemon.task(task_id)
    assert (task["durable"], task["priority"], task["unique"], task["key"]) == (True, -3, "é", "k")
    later = daemon.task(daemon("SUBMIT", "jobs", "later"))
    assert task["submitted_at"] <= task["due_at"] - 3600_500 <= later["submitted_at"] + 1
    assert task["deadline_at"] - task["submitted_at"] == pytest.approx(7200_000, abs=30_000)
    assert daemon("PAYLOAD", task_id) == b"\xff\r\n"


def test_bad_arguments_submit_nothing(daemon, jobs):
    for bad, error in [(17, TypeError), (Task("x", delay=-1), ValueError),
                       (Task("x", deadline=float("nan")), ValueError),
                       (Task("x", priority=1.5), TypeError), (Task("x", unique=17), TypeError)]:
        with pytest.raises(error):
            jobs.submit_many(["fine", bad])
    with pytest.raises(TypeError, match="delay must be a number of seconds"):
        jobs.submit("x", delay="5s")
    with pytest.raises(TypeError, match="several payloads"):
        jobs.map("text")
    for arguments in (print,), (print, "x"):
        with pytest.raises(TypeError, match="takes a payload of bytes or str, not a function"):
            jobs.submit(*arguments)
    assert jobs.status()["submitted"] == 0


def test_every_code_in_the_protocol_has_a_class():
    codes = re.findall(r"^\| `([A-Z]+)` \|", (ROOT / "docs/protocol.md").read_text().split(
        "## Errors")[1].split("\n## ")[0], re.M)
    assert "BUSY" in codes
    assert set(codes) <= {getattr(getattr(executord, name), "code", 0)
                          for name in executord.__all__}


def test_refusals_and_endings(daemon, gate, connect):
    small = {"worker": gate.worker, "durable": False, "queue": 0, **ONE_THREAD}
    daemon.start({"jobs": small, "lossy": {**small, "reject": "discard"}}, max_payload="1KiB")
    jobs, lossy = connect(), connect("lossy")
    running = jobs.submit("a", unique="a")
    attempt = gate.next()
    for error, task in [(executord.Busy, Task("b")), (executord.TooBig, Task("b" * 2000)),
                        (executord.Conflict, Task("b", unique="a")),
                        (executord.Refused, Task("b", priority=1))]:
        with pytest.raises(error):
            jobs.submit(**vars(task))
        [refused] = jobs.submit_many([task])
        assert (refused.id, type(refused.exception())) == (0, error)
    with pytest.raises(executord.NotFound, match="jbos"):
        connect("jbos").submit("a")
    with pytest.raises(executord.Timeout):
        running.result(0)
    attempt.fail("no\nway")
    with pytest.raises(executord.Failed, match="^no way$"):
        running.result(PATIENCE)
    with pytest.raises(executord.Expired):
        jobs.submit("a", durable=True, delay=60, deadline=0.001).result(PATIENCE)
    lossy.enqueue("a")
    with pytest.raises(executord.Discarded):
        lossy.submit("b").result(PATIENCE)


def test_thousands_complete_around_slow_tasks_with_one_thread(daemon, connect):
    daemon.start({"jobs": UPPER})
    jobs, threads, files = connect(), threading.active_count(), descriptors(daemon)
    slow = [Task("slow", delay=3600)] * 300
    everything = jobs.submit_many([*slow, *(f"n{n}" for n in range(2000)), *slow])
    quick = everything[300:-300]
    assert len(list(futures.as_completed(quick, PATIENCE))) == 2000
    assert [future.result() for future in quick] == [b"N%d" % n for n in range(2000)]
    assert threading.active_count() <= threads + 1
    assert descriptors(daemon) < files + 20
    jobs.shutdown(cancel_futures=True)
    assert not futures.wait(everything, 0).not_done
    assert sum(future.cancelled() for future in everything) == 600
    assert daemon.status("jobs")["backlog"] == 0
    with pytest.raises(RuntimeError, match="shutdown"):
        jobs.submit("late")


def test_cancel(daemon, gate, jobs):
    running = jobs.submit("a")
    attempt = gate.next()
    waiting, by_operator = jobs.submit_many(["b", "c"])
    assert running.running() and not waiting.running()
    assert not running.cancel()
    assert waiting.cancel() and waiting.cancel() and waiting.cancelled()
    assert daemon.task(waiting.id)["state"] == "cancelled"
    daemon("CANCEL", by_operator.id)
    assert not futures.wait([waiting, by_operator], PATIENCE).not_done
    with pytest.raises(executord.Cancelled):
        by_operator.result()
    assert running.cancel(even_running=True)
    attempt.await_death()


def test_map_keeps_a_window_and_cancels_what_it_leaves(daemon, gate, jobs):
    results = jobs.map(iter("abcdefg"), buffersize=3, timeout=PATIENCE)
    assert jobs.status()["submitted"] == 3
    gate.next().succeed("A")
    assert next(results) == b"A" and jobs.status()["submitted"] == 4
    gate.next().fail()
    last = gate.next()
    with pytest.raises(executord.Failed):
        next(results)
    last.succeed()
    daemon.await_status("jobs", submitted=4, succeeded=2, failed_kept=1, cancelled=1)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_with_waits_for_futures_and_callbacks_even_after_one_exits(gate, jobs):
    seen = []
    with jobs:
        first, second = jobs.submit_many(["a", "b"])
        first.add_done_callback(sys.exit)
        second.add_done_callback(lambda future: seen.append(future.result()))
        gate.next().succeed()
        gate.next().succeed("B")
    assert seen == [b"B"]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_waits_outlast_a_restart(daemon, connect, end):
    daemon.start({"jobs": {**UPPER, "durable": False}})
    daemon("PAUSE", "jobs")
    jobs, idle = connect(), connect()
    assert idle.status()["state"] == "paused"
    kept, lost = jobs.submit("a", durable=True), jobs.submit("b")
    impatient = connect(reconnect_timeout=0).future(kept.id)
    getattr(daemon, end)()
    with pytest.raises(executord.NoDaemon, match=f"task {kept.id}.*s.sock"):
        impatient.result(PATIENCE)
    with pytest.raises(executord.NoDaemon):
        jobs.submit("c")
    daemon.start()("RESUME", "jobs")
    assert kept.result(PATIENCE) == b"A"
    with pytest.raises((executord.NotFound, executord.Cancelled)):
        lost.result(PATIENCE)
    assert idle.submit("d").result(PATIENCE) == b"D"


def test_a_submit_whose_reply_is_lost_is_not_repeated(daemon, folder, connect):
    def relay_until_a_submit():
        with listener.accept()[0] as client:
            upstream = Connection(daemon.socket)
            while request := client.recv(4096):
                upstream.socket.sendall(request)
                reply = upstream.socket.recv(4096)
                if request == encode("SUBMIT", "jobs", "once"):
                    break
                client.sendall(reply)
            upstream.close()
    daemon.start({"jobs": UPPER})
    with socket.create_server(str(folder / "relay"), family=socket.AF_UNIX) as listener:
        threading.Thread(target=relay_until_a_submit, daemon=True).start()
        with pytest.raises(executord.OutcomeUnknown):
            connect(socket=folder / "relay").submit("once")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert daemon.status("jobs")["submitted"] == 1


def test_finding_the_socket(daemon, folder, monkeypatch):
    def tried(**environment):
        for name in "EXECUTORD_SOCKET", "XDG_RUNTIME_DIR", "XDG_STATE_HOME", "HOME":
            monkeypatch.setenv(name, str(environment.get(name, "")))
        with pytest.raises(executord.NoDaemon) as caught:
            executord.Executor("jobs").status()
        return re.findall(f"{folder}/(\\S+)", str(caught.value))
    monkeypatch.setattr(_address, "SYSTEM_SOCKET", f"{folder}/system")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert tried(HOME=folder) == ["system"]
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    own = "executord/executord.sock"
    assert tried(EXECUTORD_SOCKET=folder / "named", HOME=folder) == ["named"]
    assert tried(XDG_RUNTIME_DIR="relative", HOME=folder) == [f".local/state/{own}", "system"]
    assert tried(XDG_STATE_HOME=folder / "state", HOME=folder) == [f"state/{own}", "system"]
    assert tried(XDG_RUNTIME_DIR=folder, XDG_STATE_HOME=folder / "state") == [own, "system"]
    for unusable in "", "x" * 108:
        with pytest.raises(ValueError, match="107 bytes"):
            executord.Executor("jobs", socket=unusable)

    daemon.start({"jobs": UPPER})
    (folder / "system").symlink_to(daemon.socket)
    monkeypatch.chdir(folder)
    with executord.Executor("jobs") as found, executord.Executor("jobs", socket="s.sock") as near:
        monkeypatch.chdir("/")
        assert found.status()["name"] == near.status()["name"] == "jobs"


def test_a_forked_child_has_its_own_connection_and_thread(daemon):
    daemon.start({"jobs": UPPER})
    done = python("-c", """
import os, executord
jobs = executord.Executor("jobs")
slow = jobs.submit("slow", delay=3600)
if os.fork() == 0:
    with jobs:
        print(jobs.submit("child").result())
else:
    os.wait()
    print(jobs.submit("parent").result())
""", EXECUTORD_SOCKET=daemon.socket)
    assert done.stdout == "b'CHILD'\nb'PARENT'\n"


def test_the_manuals_worker_needs_no_redis(daemon, connect):
    program = "import sys; sys.modules['redis'] = None\n" + WORKER
    daemon.start({"jobs": {**handler("worker", program), **ONE_THREAD}})
    good, bad = connect().submit_many(["[1, 2]", "{"])
    assert good.result(PATIENCE) == b"3"
    with pytest.raises(executord.Failed, match="JSONDecodeError: Expecting"):
        bad.result(PATIENCE)
    assert daemon.task(bad.id)["attempts"] == 1
    until(lambda: f"adding up for Attempt(task_id={good.id}, number=1, budget=None)" in daemon.log)
    assert "`worker:`" in python("-c", WORKER, status=1).stderr


def test_how_a_workers_function_ends_its_task(daemon, connect):
    program = """
import os, executord
def run(payload):
    print("\\udcff")
    attempt = executord.current_attempt()
    return eval(payload)
def give_up():
    raise executord.PermanentError("no \\udcff")
executord.serve(run)
"""
    daemon.start({"jobs": {**handler("worker", program), **ONE_THREAD, "timeout": "1h",
                           "retry": {"attempts": 2, "backoff": "1ms"}}})
    jobs = connect()
    for payload, attempts, expected in [
        ("None", 1, b""), ("'é'", 1, "é".encode()), ("bytes(300000)", 1, bytes(300000)),
        ("str(1 // (attempt.number - 1))", 2, b"1"), ("str(3500 < attempt.budget <= 3600)", 1,
                                                      b"True"),
        ("str(os.get_inheritable(3) or os.get_inheritable(4))", 1, b"False"),
        ("1 / 0", 2, "ZeroDivisionError: division by zero"),
        ("give_up()", 1, "PermanentError: no \\udcff"), ("17", 1, "returned int"),
    ]:
        future = jobs.submit(payload)
        if isinstance(expected, bytes):
            assert future.result(PATIENCE) == expected
        else:
            assert expected in str(future.exception(PATIENCE))
        assert daemon.task(future.id)["attempts"] == attempts


@pytest.mark.parametrize("kind, start", [("command", "print(run(b''), end='')"),
                                         ("worker", "executord.serve(run)")])
def test_a_handler_names_its_task_as_the_parent(daemon, connect, kind, start):
    # The requests come from another process group, so only PARENT can tell the daemon.
    program = """
import os, executord
def run(payload):
    reader, writer = os.pipe()
    if os.fork() == 0:
        os.setsid()
        child = executord.Executor("children").enqueue("x", awaited=True)
        error = executord.Executor("jobs").submit("x", delay=3600).exception()
        os.write(writer, f"{child} {error.code}".encode())
        os._exit(0)
    os.close(writer)
    return os.read(reader, 100).decode()
""" + start
    daemon.start({"jobs": {**handler(kind, program), **ONE_THREAD, "timeout": "1h"},
                  "children": UPPER})
    child, code = connect().submit("x").result(PATIENCE).split()
    assert daemon.task(int(child))["deadline_at"] and code == b"DEADLOCK"
