"""The socket server, as seen by clients that write their own bytes."""
import re
import resource
import select
import socket
import time

import pytest

from harness import encode, until
from wire import (MIB, UPPER, announce, await_read, code, codes, descriptors, last_replies, proc,
                  say_and_finish)

MISTAKES = {
    "SUBMIT": "ERR the executor's name is missing; use SUBMIT name payload",
    "CALL upper": "ERR the payload is missing; use CALL name payload",
    "SUBMIT nowhere x": "NOTFOUND .*nowhere",
    "SUBMIT embedded x": "ERR embedded has no handler",
    "SUBMIT upper two words": "ERR unexpected 'words'",
    "SUBMIT upper x PRIORITY": "ERR PRIORITY is missing",
    "SUBMIT upper x PRIORITY 1": "ERR PRIORITY needs `order: priority`",
    "SUBMIT upper x PRIORITY 2147483648": "ERR PRIORITY must be a whole number",
    "SUBMIT upper x DELAY -1": "ERR DELAY takes whole milliseconds",
    "SUBMIT upper x DELAY 5s": "ERR DELAY takes whole milliseconds",
    "SUBMIT upper x DEADLINE 1800000000000": "ERR DEADLINE takes .* up to 10 years",
    "SUBMIT upper x UNIQUE ''": "ERR the UNIQUE key is empty",
    "SUBMIT upper x KEY " + "k" * 1025: "TOOBIG the KEY has 1025 bytes",
    "SUBMIT upper x KEY a DURABLE key b": "ERR KEY is given twice",
    "CALL upper x PARENT me": "ERR a task's id must be",
    "RESULT": "ERR a task's id is missing",
    "RESULT 1.5": "ERR a task's id must be",
    "RESULT 99999999999999999999": "ERR a task's id must be",
    "RESULT 7 -1": "ERR the timeout in milliseconds must be",
    "RESULT 7 1 1": "ERR unexpected '1'",
    "RESULT 7 9223372036854775807": "NOTFOUND task 7",
    "AWAIT 7": "ERR the count of attempts is missing",
    "AWAIT 7 4294967296": "ERR the count of attempts must be",
    "TASK 0": "NOTFOUND task 0",
    "TASK 9223372036854775807": "NOTFOUND",
    "TASK -1": "ERR a task's id must be",
    "PAYLOAD": "ERR a task's id is missing",
    "PAYLOAD 7": "NOTFOUND",
    "CANCEL 7 8": "ERR unexpected '8'",
    "CANCEL 7": "NOTFOUND",
    "TASKS upper": "ERR unexpected 'upper'",
    "TASKS LIMIT 0": "ERR LIMIT must be a whole number from 1 to 1000",
    "TASKS STATE done": "ERR 'done' is no state",
    "TASKS AFTER nonsense": "ERR AFTER takes",
    "TASKS AFTER ''": "ERR AFTER takes",
    "TASKS EXECUTOR nowhere": "NOTFOUND",
    "RETRY": "ERR a task's id is missing",
    "RETRY 7 EXECUTOR upper": "ERR unexpected 'EXECUTOR'",
    "RETRY ALL EXECUTOR": "ERR the executor's name is missing",
    "RETRY ALL EXECUTOR ''": "NOTFOUND",
    "PURGE 7": "NOTFOUND",
    "PURGE ALL": "ERR STATE is missing",
    "PURGE ALL STATE failed STATE queued": "ERR STATE is given twice",
    "PURGE ALL STATE failed EXECUTOR ''": "NOTFOUND",
    "STATUS ''": "NOTFOUND",
    "STATUS \"upper\\x00\"": "NOTFOUND",
    "STATUS \"a\\r\\n+OK\"": "NOTFOUND",
    "STATUS upper embedded": "ERR unexpected 'embedded'",
    "RELOAD now": "ERR unexpected 'now'",
    "PAUSE": "ERR the executor's name is missing",
    "PAUSE upper FOR ever": "ERR FOR takes whole milliseconds",
    "RESUME upper FOR 1": "ERR unexpected 'FOR'",
    "LIMIT db": "ERR the limit is missing",
    "LIMIT db -1": "ERR the limit must be",
    "LIMIT db 1": "NOTFOUND",
    "DRAIN upper soon": "ERR the timeout in milliseconds must be",
    "DRAIN nowhere": "NOTFOUND",
    "RESTART embedded": "ERR embedded has no handler",
    "BACKUP": "ERR the path is missing",
    "BACKUP copy.db": "ERR the path must be absolute",
    "BACKUP \"/a\\x00b\"": "ERR the path cannot contain a NUL",
    "SUMBIT upper x": "ERR unknown command 'SUMBIT'; did you mean SUBMIT",
    "''": "ERR unknown command ''",
    "ECHO": "ERR the text is missing",
    "PING a b": "ERR unexpected 'b'",
    "HELLO 4": "NOPROTO",
    "SELECT 1": "ERR there is only database 0",
    "AUTH secret": "ERR there are no passwords",
    "CONFIG SET a b": "ERR settings are in the config file",
    "CLIENT REPLY OFF": "ERR replies cannot be turned off",
    "EXEC": "ERR no MULTI came before",
    "DISCARD": "ERR no MULTI came before",
    "SUBMIT upper \"open": "ERR a quote must close",
    "PING" + " x" * 64: "ERR a request has at most 64 words",
}


def gated(gate, **settings):
    return {"worker": gate.worker, "core": 1, **settings}


def test_each_mistake_gets_one_error_that_names_it(daemon):
    daemon.start({"upper": UPPER, "embedded": {"type": "io"}})
    daemon.main.socket.sendall("".join(line + "\n" for line in MISTAKES).encode())
    replies = {line: str(daemon.main.read()) for line in MISTAKES}
    assert {line: got for line, got in replies.items() if not re.match(MISTAKES[line], got)} == {}
    assert daemon.status("upper")["submitted"] == 0


def test_any_case_blank_lines_and_any_bytes_are_accepted(daemon):
    daemon.start({"cat": {"command": ["cat"]}})
    every_byte = bytes(range(256))
    assert say_and_finish(daemon.connect(), b"".join([
        b"\r\n\npInG\n", b"call cat 'a b' Unique k durable\r\n", encode("CALL", "cat", ""),
        encode("CALL", "cat", every_byte), b"select 0\nquit\nPING\n",
    ])) == ["PONG", b"a b", b"", every_byte, "OK", "OK"]
    assert b"loading:0" in daemon("INFO")
    assert [daemon("CLIENT", word) for word in ("ID", "GETNAME", "LIST")] == [0, b"", b""]
    for version in (3, 2):
        fields = daemon("HELLO", version)
        assert dict(zip(fields[::2], fields[1::2]))[b"proto"] == version


def test_pipelined_calls_run_side_by_side_and_reply_in_order(daemon, gate):
    daemon.start({"kept": gated(gate, core=2), "loose": gated(gate, durable=False)})
    client = daemon.connect()
    client.send("CALL", "kept", "a").send("PING").send("CALL", "loose", "b")
    client.send("NONSENSE").send("CALL", "kept", "c")
    attempts = gate.take(3)
    attempts["c"].succeed("C")
    attempts["b"].fail("one\r\ntwo")
    daemon.await_status("kept", succeeded=1)
    daemon.await_status("loose", failed=1)
    assert not select.select([client.socket], [], [], 0)[0]
    attempts["a"].succeed("A")
    replies = [client.read() for _ in range(5)]
    assert [code(reply) for reply in replies] == [b"A", "PONG", "FAILED", "ERR", b"C"]
    assert re.search("one +two", str(replies[2]))


def test_pipelined_requests_take_effect_in_order(daemon):
    daemon.start({"upper": UPPER})
    first = daemon("SUBMIT", "upper", "x", "DELAY", 600000, "UNIQUE", "k")
    replies = daemon.main.pipeline([
        ("CANCEL", first), ("SUBMIT", "upper", "y", "UNIQUE", "k", "DELAY", 600000),
        ("STATUS", "upper"), ("PURGE", "ALL", "STATE", "delayed"), ("RESULT", first)])
    assert replies[0] == "OK" and replies[1] > 0 and replies[1] != first
    assert b'"backlog":1,' in replies[2]
    assert [code(reply) for reply in replies[3:]] == [1, "CANCELLED"]


def test_a_batch_runs_at_exec_and_each_request_has_its_own_reply(daemon):
    daemon.start({"upper": UPPER}, max_payload=100)
    client = daemon.connect()
    batch = [("CALL", "upper", "a"), ("NONSENSE",), ("CALL", "upper", "x" * MIB),
             ("PING", *"x" * 64), ("CALL", "upper", "-b")]
    assert codes(client, [("MULTI",), *batch, ("MULTI",)]) == ["OK", *["QUEUED"] * 5, "ERR"]
    assert daemon.status("upper")["submitted"] == 0
    replies, after = client.pipeline([("EXEC",), ("PING",)])
    assert [code(reply) for reply in replies] == [b"A", "ERR", "TOOBIG", "ERR", b"-B"]
    assert after == "PONG"
    assert client.pipeline([("MULTI",), ("EXEC",)]) == ["OK", []]


def test_a_batch_without_exec_never_runs(daemon):
    daemon.start({"upper": UPPER})
    for ending, replies in (b"DISCARD\nEXEC\n", ["OK", "ERR"]), (b"QUIT\n", ["OK"]), (b"", []), (
            b"*x\r\nEXEC\n", ["ERR"]):
        sent = b"MULTI\nSUBMIT upper x\n" + ending
        assert say_and_finish(daemon.connect(), sent) == ["OK", "QUEUED", *replies]
    assert daemon.status("upper")["submitted"] == 0


def test_broken_framing_ends_only_that_connection_after_its_earlier_replies(daemon):
    daemon.start({"upper": UPPER})
    for broken in (b"*1\r\n$2\r\nPING\r\n", b"*1\r\n+PING\r\n", b"*one\r\n", b"*1\r\n$-5\r\n"):
        client = daemon.connect()
        client.socket.sendall(b"CALL upper a\n" + broken + b"SUBMIT upper never\n")
        assert last_replies(client) == [b"A", "ERR"]
    assert daemon.status("upper")["submitted"] == 4


def test_an_oversized_request_is_skipped(daemon):
    daemon.start({"upper": UPPER}, max_payload=1000)
    disguised = b"SUBMIT upper hidden\r\n" * 50000
    assert say_and_finish(daemon.connect(), b"".join([
        encode("CALL", "upper", "a" * 1000), encode("CALL", "upper", "a" * 1001),
        encode("SUBMIT", "upper", disguised, "KEY", "k"), b"SUBMIT upper " + b"x" * MIB + b"\n",
        encode(*["PING"] * 1000), b"PING\n*1\r\n$999999999999\r\nx",
    ])) == [b"A" * 1000, "TOOBIG", "TOOBIG", "TOOBIG", "ERR", "PONG", "TOOBIG"]
    assert daemon.status("upper")["submitted"] == 1


def test_a_request_that_is_cut_short_is_refused_and_one_that_stalls_delays_nobody(daemon):
    daemon.start({"upper": UPPER})
    request = encode("CALL", "upper", "slowly")
    stalled = {cut: daemon.connect() for cut in range(1, len(request))}
    for cut, client in stalled.items():
        client.socket.sendall(request[:cut])
        assert say_and_finish(daemon.connect(), b"PING\n" + request[:cut]) == ["PONG", "ERR"]
    assert say_and_finish(daemon.connect(), b"SUBMIT upper no-newline") == ["ERR"]
    assert daemon.status("upper")["submitted"] == 0
    for cut, client in stalled.items():
        assert say_and_finish(client, request[cut:]) == [b"SLOWLY"]


def test_a_half_closed_connection_gets_its_replies(daemon, gate):
    daemon.start({"jobs": gated(gate, durable=False)})
    client = daemon.connect().send("CALL", "jobs", "a").send("CALL", "jobs", "b")
    client.socket.shutdown(socket.SHUT_WR)
    gate.next().succeed("A")
    gate.next().succeed("B")
    assert last_replies(client) == [b"A", b"B"]


@pytest.mark.parametrize("durable", [True, False])
def test_submits_run_although_their_sender_leaves_at_once(daemon, durable):
    daemon.start({"upper": {**UPPER, "durable": durable, "queue": 10000}})
    client = daemon.connect()
    client.socket.sendall(b"SUBMIT upper x\n" * 5000 + b"STATUS\nMULTI\nSUBMIT upper x\nEXEC\n")
    client.close()
    daemon.await_status("upper", succeeded=5001)


def test_leaving_cancels_only_a_call_that_is_not_durable_and_has_not_started(daemon, gate):
    daemon.start({"jobs": gated(gate, durable=False)})
    client = daemon.connect().send("CALL", "jobs", "started")
    started = gate.next()
    watched = daemon("SUBMIT", "jobs", "watched")
    client.send("CALL", "jobs", "unwanted").send("CALL", "jobs", "durable", "DURABLE")
    client.send("RESULT", watched).send("SUBMIT", "jobs", "submitted")
    daemon.await_status("jobs", submitted=5)
    client.close()
    daemon.await_status("jobs", cancelled=1)
    started.succeed()
    assert {gate.next().succeed().payload for _ in range(3)} == {"watched", "durable", "submitted"}
    daemon.await_status("jobs", succeeded=4, cancelled=1, queued=0)


def test_clients_that_vanish_while_they_wait_leave_nothing_behind(daemon):
    daemon.start({"upper": UPPER})
    task_id = daemon("SUBMIT", "upper", "x", "DELAY", 600000)
    assert daemon.task(task_id)["state"] == "delayed"
    before = descriptors(daemon)
    for wait in ("RESULT", task_id), ("RESULT", task_id, 600000), ("AWAIT", task_id, 0), (
            "DRAIN", "upper"), ("CALL", "upper", "x", "DELAY", 600000):
        daemon.connect().send(*wait).close()
        await_read(daemon.connect().send(*wait).send(*wait)).close()
    until(lambda: descriptors(daemon) <= before)
    assert daemon.task(task_id)["state"] == "delayed"


def send_until_blocked(daemon, client, request, most):
    """Returns how many bytes the daemon has taken, of this request over and over."""
    sent = 0
    while sent < most:
        if not select.select([], [client.socket], [], 0)[1]:
            for _ in range(200):  # each is a turn of the daemon's loop, in which it could read
                daemon("PING")
            if not select.select([], [client.socket], [], 0)[1]:
                break
        sent += client.socket.send(memoryview(request)[sent % len(request):])
        daemon("PING")
    return sent


def test_a_client_that_does_not_read_is_held_up_and_loses_nothing(daemon):
    daemon.start({"upper": UPPER})
    client, text = daemon.connect(), b"x" * MIB
    request = encode("ECHO", text)
    whole = send_until_blocked(daemon, client, request, 100 * MIB) // len(request)
    assert 64 <= whole <= 66
    assert all(client.read() == text for _ in range(whole))


def test_waits_count_for_the_replies_that_they_will_get(daemon):
    daemon.start({"upper": UPPER})
    task_id = daemon("SUBMIT", "upper", "x", "DELAY", 600000)
    daemon("PAUSE", "upper")
    requests = encode("AWAIT", task_id, 0) * 1000
    assert send_until_blocked(daemon, daemon.connect(), requests, 2 * MIB) < MIB


def peak_memory(daemon):
    return int(re.search(r"VmHWM:\s*(\d+)", (proc(daemon) / "status").read_text())[1]) * 1024


@pytest.mark.parametrize("durable", [True, False])
def test_large_results_wait_for_a_late_reader_without_filling_memory(daemon, gate, durable):
    daemon.start({"jobs": gated(gate, durable=durable)})
    task_id, result = daemon("SUBMIT", "jobs", "x"), b"r" * MIB
    late, deaf = daemon.connect(), daemon.connect()
    late.socket.sendall(encode("RESULT", task_id) * 70 + b"PING\n")
    deaf.socket.sendall(encode("RESULT", task_id) * 3000)
    await_read(late), await_read(deaf)
    gate.next().succeed(result)
    daemon.await_status("jobs", succeeded=1)
    assert all(late.read() == result for _ in range(70))
    assert late.read() == "PONG"
    assert peak_memory(daemon) < 1500 * MIB  # half of what was asked for; sanitizers need room


@pytest.mark.torture
def test_a_client_that_only_writes_is_closed_in_the_end(daemon):
    daemon.start({"upper": UPPER})
    client = daemon.connect()
    client.socket.settimeout(90)
    with pytest.raises(ConnectionError):
        for _ in range(100):
            client.send("ECHO", b"x" * MIB)
    assert "replies unread" in daemon.log


@pytest.mark.torture
def test_a_batch_past_its_limit_does_not_run(daemon):
    daemon.start({"upper": UPPER})
    client = daemon.connect().send("MULTI")
    for _ in range(17):
        client.send("SUBMIT", "upper", b"x" * (16 * MIB))
    assert say_and_finish(client, b"EXEC\nPING\n") == ["OK", *["QUEUED"] * 17, "TOOBIG", "PONG"]
    assert daemon.status("upper")["submitted"] == 0


def test_large_requests_and_batches_are_refused_while_their_user_has_no_room(daemon):
    daemon.start({"upper": UPPER})
    large = b"x" * MIB
    stalled = [announce(daemon.connect(), 16 * MIB - 1000) for _ in range(20)]
    assert "unfinished requests" in str(announce(daemon.connect(), MIB).read())
    batch = [("MULTI",), *[("SUBMIT", "upper", "x" * 1000)] * 100, ("EXEC",)]
    assert codes(daemon.main, batch) == ["OK", *["QUEUED"] * 100, "BUSY"]
    assert say_and_finish(daemon.connect(), b"".join([
        encode("SUBMIT", "upper", large, "KEY", "k"), b"SUBMIT upper %s\n" % large,
        encode("ECHO", large[:60000]), b"MULTI\nPING\nEXEC\n",
    ])) == ["BUSY", "BUSY", large[:60000], "OK", "QUEUED", ["PONG"]]
    assert daemon.status("upper")["submitted"] == 0

    stalled.pop().close()
    until(lambda: codes(daemon.main, [("ECHO", large)]) == [large])
    # Together these are more than there is room for, so each must give its room back.
    for ending in ["EXEC", "DISCARD", None] * 4:
        client = daemon.connect()
        if ending:
            assert code(client.pipeline([("MULTI",), ("NO", large * 4), (ending,)])[2]) != "BUSY"
        else:
            assert client.refusal("NO", large * 4).code == "ERR"


def test_connections_leave_descriptors_for_the_tasks(daemon):
    daemon.save({"cat": {"command": ["cat"]}})
    daemon.launch(prefix=["prlimit", "--nofile=200"])
    daemon.await_ready()
    admitted = [daemon.connect() for _ in range(149)]
    assert "limit on open files" in str(daemon.connect().read())
    assert admitted[-1]("CALL", "cat", "x") == b"x"


def await_rest(daemon):
    """Returns once the loop's thread has slept, and the others used no CPU, for a tenth second."""
    def usage():
        ticks = (proc(daemon) / "stat").read_text().rpartition(")")[2].split()[11:13]
        return ticks, re.findall("ctxt_switches.*", (proc(daemon) / "status").read_text())

    def rests():
        before = usage()
        time.sleep(0.1)
        return usage() == before
    until(rests)


def test_without_a_free_descriptor_new_clients_wait_and_old_ones_are_served(daemon):
    daemon.start({"upper": {**UPPER, "core": 4, "max": 4}})
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    assert daemon("CALL", "upper", "a") == b"A"
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    waiting = daemon.connect().send("PING")
    until(lambda: "cannot accept a connection" in daemon.log)
    # These start threads too.
    assert codes(daemon.main, [("CALL", "upper", "b")] * 20) == [b"B"] * 20
    assert "cannot run a task" not in daemon.log
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)
    assert waiting.read() == "PONG"


def test_an_idle_daemon_uses_no_cpu_whatever_its_clients_are_doing(daemon, gate):
    daemon.start({"upper": UPPER, "jobs": gated(gate, durable=False, queue=0, reject="block",
                                                block_timeout="1h")})
    assert codes(daemon.main, [("CALL", "upper", "x")] * 100) == [b"X"] * 100
    daemon.connect().send("CALL", "jobs", "half closed").socket.shutdown(socket.SHUT_WR)
    gate.next()
    gone = daemon.connect()
    gone.socket.sendall(b"SUBMIT jobs blocked\n" * 5000)
    gone.close()
    announce(daemon.connect(), MIB)
    daemon.connect().send("ECHO", b"unread" * MIB)
    await_rest(daemon)
