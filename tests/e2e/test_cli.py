"""executorctl against the real daemon."""
import json
import os
import pty
import re
import select
import signal
import subprocess
from contextlib import suppress

import pytest

from harness import BUILD, PATIENCE

CTL = BUILD / "executorctl"
UPPER = {"plugin": BUILD / "examples/plugin.so"}
ECHO = {"command": ["cat"]}
HOPELESS = {"command": ["sh", "-c", "cat >&2; exit 65"]}
HOSTILE = "\x1b[2J\x9b\x07text"


@pytest.fixture
def background(daemon):
    """Starts executorctl, on pipes unless told otherwise."""
    def start(*arguments, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen([CTL, "-s", daemon.socket, *map(str, arguments)],
                                        **{**pipes, "text": True, **options}))
        return started[-1]
    started = []
    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def terminal(background):
    """Runs executorctl on a terminal. Returns its exit status and what the terminal was sent."""
    def run(*arguments, typed="", **options):
        ours, theirs = pty.openpty()
        process = background(*arguments, env={**os.environ, "TERM": "xterm"},
                             **{"stdin": theirs, "stdout": theirs, "stderr": theirs, **options})
        os.close(theirs)
        os.write(ours, typed.encode())
        screen = b""
        with suppress(OSError):  # how a terminal ends
            while select.select([ours], [], [], PATIENCE)[0]:
                screen += os.read(ours, 65536)
        os.close(ours)
        return process.wait(PATIENCE), screen.decode().replace("\r\n", "\n")
    return run


def ending(process):
    output, complaints = process.communicate(timeout=PATIENCE)
    return process.returncode, output, complaints


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def fail_tasks(daemon, count):
    tasks = [daemon("SUBMIT", "bad", "why") for _ in range(count)]
    assert [daemon.refusal("RESULT", task).code for task in tasks] == ["FAILED"] * count
    return tasks


def test_every_command_has_help(daemon):
    commands = re.findall(r"^  ([a-z]+) ", daemon.ctl("--help").stdout, re.MULTILINE)
    assert {"submit", "status", "reload"} <= set(commands)
    for command in commands:
        assert daemon.ctl(command, "--help").stdout.startswith(f"usage: executorctl {command} ")


@pytest.mark.parametrize("line, complaint", [
    ("stauts", "did you mean status"), ("submit", "too few"), ("ping --wait", "--wait"),
    ("result seven", "seven"), ("submit a x --delay 5", "--delay"), ("limit db many", "many"),
    ("submit a x --lines", "no payload"), ("retry", "either ids"), ("purge --all", "--state"),
])
def test_a_wrong_command_line_gives_2(daemon, line, complaint):
    assert complaint in daemon.ctl(*line.split(), status=2).stderr


@pytest.mark.parametrize("line", ["ping", "status", "submit a x", "submit a --lines", "reload"])
def test_no_daemon_gives_69_and_the_path(daemon, line):
    assert str(daemon.socket) in daemon.ctl(*line.split(), status=69).stderr


def test_submit_call_and_result_pass_bytes_unchanged(daemon):
    daemon.start({"echo": ECHO})
    payload = bytes(range(256))
    assert daemon.ctl("call", "echo", input=payload, text=False).stdout == payload
    assert daemon.ctl("submit", "echo", "--wait", "--", "-x").stdout == "-x"
    tasks = [int(daemon.ctl("submit", "echo", word).stdout) for word in ("one", "two")]
    assert daemon.ctl("result", tasks[0]).stdout == "one"
    assert daemon.ctl("result", *tasks).stdout == "one\ntwo\n"
    assert daemon.ctl("ping").stdout == "PONG\n"


def test_options_reach_the_task_and_show_payload_and_cancel_act_on_it(daemon):
    daemon.start({"echo": {**ECHO, "durable": False, "order": "priority"}})
    task = int(daemon.ctl("submit", "echo", "x", "--durable", "--priority", "-3", "--delay", "1h",
                          "--deadline", "2h", "--unique", "u", "--key", "k").stdout)
    [shown] = records(daemon.ctl("show", task, "--json"))
    assert shown.items() >= {"durable": True, "priority": -3, "unique": "u", "key": "k"}.items()
    assert [round((shown[time] - shown["submitted_at"]) / 3_600_000, 1)
            for time in ("due_at", "deadline_at")] == [1, 2]
    assert re.search(r"^state +delayed$", daemon.ctl("task", task).stdout, re.MULTILINE)
    assert daemon.ctl("payload", task).stdout == "x"
    assert "TIMEOUT" in daemon.ctl("result", task, "--timeout", 0, status=1).stderr
    assert daemon.ctl("cancel", task, 2**52, status=1).stdout == f"cancelled task {task}\n"
    assert "CANCELLED" in daemon.ctl("result", task, status=1).stderr


@pytest.mark.parametrize("reject", ["abort", "discard"])
def test_a_full_executor_gives_75(daemon, reject):
    daemon.start({"full": {**ECHO, "durable": False, "queue": 0, "reject": reject}})
    daemon.ctl("pause", "full")
    for line in ("submit full x", "submit full x --wait", "call full x", "submit full --lines"):
        assert "full" in daemon.ctl(*line.split(), input="x\n", status=75).stderr
    assert "NOTFOUND" in daemon.ctl("submit", "other", "x", status=1).stderr


def test_wait_reports_each_failed_attempt_as_it_happens(daemon, gate, background):
    daemon.start({"jobs": {"worker": gate.worker, "core": 1,
                           "retry": {"attempts": 3, "backoff": "1ms"}}})
    waiter = background("submit", "jobs", "x", "--wait")
    for number in (1, 2):
        gate.next().retry(f"trouble {number}")
        assert re.search(f"attempt {number} failed.*trouble {number}$", waiter.stderr.readline())
    gate.next().retry("the last")
    status, output, complaints = ending(waiter)
    assert (status, output, complaints.count("the last")) == (1, "", 1)


def test_a_stopped_attempt_is_not_reported_as_a_failure(daemon):
    daemon.start({"nap": {"command": ["sleep", "600"]}})
    task = daemon("SUBMIT", "nap", "x")
    daemon.await_status("nap", active=1)
    daemon("CANCEL", task)
    daemon.await_status("nap", cancelled=1)
    [line] = daemon.ctl("result", task, status=1).stderr.splitlines()
    assert "CANCELLED" in line


def test_an_interrupt_cancels_a_call_but_not_a_wait(daemon, background):
    daemon.start({"echo": {**ECHO, "durable": False}})
    daemon("PAUSE", "echo")
    callers = [background("submit", "echo", "x", "--wait"), background("call", "echo", "x")]
    daemon.await_status("echo", queued=2)
    for caller in callers:
        caller.send_signal(signal.SIGINT)
        caller.wait(PATIENCE)
    daemon.await_status("echo", queued=1, cancelled=1)


def test_a_stop_during_a_wait_gives_69_and_names_the_task(daemon, background):
    daemon.start({"echo": ECHO})
    waiter = background("submit", "echo", "x", "--wait", "--delay", "1h")
    daemon.await_status("echo", delayed=1)
    [task] = daemon.main.json("TASKS")["tasks"]
    daemon.stop()
    status, _, complaints = ending(waiter)
    assert (status, f"task {task['id']}:" in complaints) == (69, True)


def test_lines_drops_line_endings_and_the_byte_order_mark(daemon):
    daemon.start({"upper": UPPER})
    lines = b"\xef\xbb\xbfone\r\n\r\nt\rwo\nlast"
    tasks = daemon.ctl("submit", "upper", "--lines", input=lines, text=False).stdout.split()
    assert [daemon("RESULT", task) for task in tasks] == [b"ONE", b"", b"T\rWO", b"LAST"]


@pytest.mark.parametrize("lines, fix", [
    ("\ufeffa\r\nb\r\n".encode("utf-16-le"), b"iconv"), ("\ufeffa\n".encode("utf-16-be"), b"iconv"),
    (b"a\rb\r", b"tr '\\r' '\\n'")])
def test_lines_refuses_input_that_it_would_cut_wrongly(daemon, lines, fix):
    daemon.start({"upper": UPPER})
    assert fix in daemon.ctl("submit", "upper", "--lines", input=lines, text=False, status=1).stderr
    assert daemon.status("upper")["submitted"] == 0


def test_lines_reports_a_bad_line_by_number_and_goes_on(daemon):
    daemon.start({"picky": {"command": ["sh", "-c", "grep good || exit 65"]}}, max_payload=1024)
    lines = f"good 1\n{'x' * 1025}\nbad\ngood 4\n"
    done = daemon.ctl("submit", "picky", "--lines", "--wait", input=lines, status=1)
    assert done.stdout == "good 1\ngood 4\n"
    assert re.search("line 2: TOOBIG.*line 3: .*FAILED", done.stderr, re.DOTALL)
    done = daemon.ctl("submit", "picky", "--lines", "--wait", "--json", input=lines, status=1)
    assert sorted((each["line"], each["code"], each.get("result")) for each in records(done)) == [
        (1, "OK", "good 1\n"), (2, "TOOBIG", None), (3, "FAILED", None), (4, "OK", "good 4\n")]


@pytest.mark.parametrize("limits, options", [
    ({}, []), ({"queue": 0}, []), ({"breaker": {"failures": 9}}, []), ({"uses": ["db"]}, []),
    ({"rate": "2000/s"}, []), ({}, ["--key", "k"]), ({}, ["--delay", "1ms"])])
def test_lines_with_wait_never_overflows_a_small_queue(daemon, limits, options):
    daemon.start({"upper": {**UPPER, "durable": False, "core": 4, "queue": 2, **limits}},
                 resources={"db": 1})
    lines = "".join(f"line {n}\n" for n in range(60))
    done = daemon.ctl("submit", "upper", "--lines", "--wait", *options, input=lines)
    assert done.stdout == lines.upper()


def test_lines_streams_and_says_how_far_it_got(daemon, background):
    daemon.start({"upper": UPPER})
    feeder = background("submit", "upper", "--lines", "--wait")
    print("one", file=feeder.stdin, flush=True)
    assert feeder.stdout.readline() == "ONE\n"
    daemon.stop()
    print("two", file=feeder.stdin, flush=True)
    status, _, complaints = ending(feeder)
    assert (status, "line 2: " in complaints, "stopped" in complaints) == (69, True, True)


def test_lines_shows_progress_on_a_terminal_unless_they_are_typed(daemon, terminal):
    daemon.start({"upper": UPPER})
    arguments = ("submit", "upper", "--lines", "--wait")
    assert terminal(*arguments, typed="one\ntwo\n\x04") == (0, "one\ntwo\nONE\nTWO\n")
    (daemon.folder / "lines").write_text("one\ntwo\n")
    with open(daemon.folder / "lines") as lines:
        status, screen = terminal(*arguments, stdin=lines)
    assert (status, "TWO\n" in screen, "2 submitted, 2 succeeded" in screen) == (0, True, True)


def test_text_stays_text_on_a_terminal(daemon, terminal):
    daemon.start({"echo": ECHO, "bad": HOPELESS})
    task = daemon("SUBMIT", "bad", HOSTILE, "KEY", HOSTILE)
    for arguments in (["result", task], ["show", task], ["show", task, "--json"], ["tasks"],
                      ["payload", task], ["call", "echo", HOSTILE], ["status", HOSTILE]):
        screen = terminal(*arguments)[1]
        assert "text" in screen and not set(screen) & set("\x1b\x9b\x07"), arguments
    assert HOSTILE not in daemon.log


def test_status_shows_what_needs_attention(daemon):
    daemon.start({"echo": {**ECHO, "uses": ["db"]}, "bad": HOPELESS}, resources={"db": 7})
    fail_tasks(daemon, 2)
    daemon.ctl("pause", "echo", "--for", "1h")
    shown = daemon.ctl("status").stdout
    for line in ("echo +paused ", "db +0 +7 +7 .*echo", "echo: resumes in ", "bad: failed .*: 2"):
        assert re.search(f"^{line}", shown, re.MULTILINE), shown
    assert re.search("^uses +db$", daemon.ctl("status", "echo").stdout, re.MULTILINE)
    [status] = records(daemon.ctl("status", "--json"))
    assert [each["name"] for each in status["executors"]] == ["bad", "echo"]


def test_tasks_pages(daemon):
    daemon.start({"echo": ECHO, "bad": HOPELESS})
    failed = fail_tasks(daemon, 3)
    daemon("CALL", "echo", "x")
    pages = records(daemon.ctl("tasks", "--state", "failed", "--limit", 2, "--all", "--json"))
    assert sorted(task["id"] for page in pages for task in page["tasks"]) == failed
    first = daemon.ctl("tasks", "bad", "--limit", 2)
    rest = daemon.ctl("tasks", "bad", "--after", re.search(r"--after (\S+),", first.stderr)[1])
    assert sorted(map(int, re.findall(r"^(\d+) ", first.stdout + rest.stdout, re.M))) == failed


def test_all_pages_make_one_table(daemon):
    daemon.start({"bad": HOPELESS})
    failed = fail_tasks(daemon, 3)
    heading, *rows = daemon.ctl("tasks", "--limit", 1, "--all").stdout.splitlines()
    assert heading.startswith("ID ")
    assert sorted(row.split()[0] for row in rows) == sorted(map(str, failed))
    assert {row.index("why") for row in rows} == {heading.index("ERROR")}


@pytest.mark.parametrize("verb, selection, done", [("retry", ["--all"], "queued"),
                                                   ("purge", ["--state", "failed"], "purged")])
def test_bulk_changes_ask_first(daemon, terminal, verb, selection, done):
    daemon.start({"bad": HOPELESS})
    task, *_ = fail_tasks(daemon, 3)
    daemon("PAUSE", "bad")
    assert daemon.ctl(verb, task).stdout == f"{done} task {task}\n"
    assert "--yes" in daemon.ctl(verb, *selection, input="y\n", status=2).stderr
    assert terminal(verb, *selection, typed="\n")[0] == 1
    assert daemon.status("bad")["failed_kept"] == 2
    status, screen = terminal(verb, *selection, "--executor", "bad", typed="y\n")
    assert (status, "executor bad? [y/N]" in screen) == (0, True)
    assert screen.endswith(f"{done} 2 tasks\n")
    assert daemon.ctl(verb, *selection, "--yes").stdout == f"{done} 0 tasks\n"


def test_pause_drain_resume_and_backup(daemon):
    daemon.start({"echo": ECHO})
    daemon.ctl("pause", "echo")
    task = daemon("SUBMIT", "echo", "x")
    assert "paused" in daemon.ctl("drain", "echo", "--timeout", "10ms", status=1).stderr
    daemon.ctl("resume", "echo")
    daemon.ctl("drain", "echo")
    assert daemon.status("echo")["succeeded"] == 1
    daemon.ctl("backup", "copy.db", cwd=daemon.folder)
    assert "copy.db" in daemon.ctl("backup", daemon.folder / "copy.db", status=1).stderr
    daemon.stop()
    daemon.start({"echo": ECHO}, database="copy.db")
    assert daemon("RESULT", task) == b"x"


def test_reload_prints_each_mistake_and_a_bad_file_still_names_the_socket(daemon):
    daemon.start({"echo": ECHO})
    assert daemon.ctl("reload").stdout == "OK\n"
    daemon.save({"echo": {**ECHO, "mxa": 1, "timeout": 5}})
    mistakes = daemon.ctl("reload", status=1).stderr
    assert len(re.findall(r"^executorctl: \S+yaml:\d+:\d+: ", mistakes, re.MULTILINE)) == 2
    shown = subprocess.check_output([CTL, "-c", daemon.config, "status"], text=True)
    assert "not in force" in shown and "mxa" in shown
