"""What users other than the daemon's own may do."""
import os
import select
import shutil
import socket

import pytest

from harness import BUILD, PATIENCE, Connection, until
from wire import MIB, UPPER, announce, code, codes, last_replies

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become other users")

ALICE, BOB, CAROL, DAVE, ADMIN = range(61001, 61006)
MEMBERS, TEAM, OPERATORS, OUTSIDERS = range(62001, 62005)


class UserConnection(Connection):
    """Connected by a child that has become the user: that is when credentials are taken."""

    def __init__(self, daemon, uid, gid=MEMBERS, groups=()):
        self.socket = socket.socket(socket.AF_UNIX)
        self.reader = self.socket.makefile("rb")
        daemon.connections.append(self)
        if (child := os.fork()) == 0:
            error = 255
            try:
                os.setgroups(groups)
                os.setgid(gid)
                os.setuid(uid)
                error = self.socket.connect_ex(str(daemon.socket))
            finally:
                os._exit(error)
        if error := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            raise OSError(error, os.strerror(error))
        self.socket.settimeout(PATIENCE)


def start(daemon, executors, **top):
    daemon.start(executors, socket_group=MEMBERS, admins=[ADMIN, f"@{OPERATORS}"], **top)


def test_only_the_socket_group_can_connect_and_a_reload_changes_it(daemon):
    daemon.start({"upper": UPPER})
    with pytest.raises(PermissionError):
        UserConnection(daemon, ALICE)
    daemon.reload({"upper": UPPER}, socket_group=MEMBERS)
    assert UserConnection(daemon, ALICE)("PING") == "PONG"
    assert UserConnection(daemon, BOB, OUTSIDERS, [MEMBERS])("PING") == "PONG"
    with pytest.raises(PermissionError):
        UserConnection(daemon, BOB, OUTSIDERS)
    daemon.reload({"upper": UPPER})
    with pytest.raises(PermissionError):
        UserConnection(daemon, ALICE)


@pytest.mark.parametrize("durable", [True, False])
def test_a_task_is_for_its_owner_and_the_admins(daemon, durable):
    start(daemon, {"upper": {**UPPER, "durable": durable}})
    alice, bob, admin = (UserConnection(daemon, uid) for uid in (ALICE, BOB, ADMIN))
    ended = alice("SUBMIT", "upper", "secret", "UNIQUE", "k")
    waiting = alice("SUBMIT", "upper", "secret", "DELAY", 600000)
    assert alice("RESULT", ended) == b"SECRET"
    for each in ended, waiting:
        assert codes(bob, [("TASK", each), ("RESULT", each), ("AWAIT", each, 0), ("PAYLOAD", each),
                           ("CANCEL", each)]) == ["DENIED"] * 5
        assert admin.json("TASK", each)["owner"] == ALICE
    assert bob.refusal("CALL", "upper", "secret", "UNIQUE", "k").code == "DENIED"
    assert [len(each.json("TASKS")["tasks"]) for each in (alice, bob, admin)] == [2, 0, 2]
    assert (admin("PAYLOAD", waiting), alice("CANCEL", waiting)) == (b"secret", "OK")
    if durable:
        daemon.stop()
        daemon.start()
        assert [codes(UserConnection(daemon, uid), [("RESULT", ended)])
                for uid in (ALICE, BOB)] == [[b"SECRET"], ["DENIED"]]


def test_operations_are_for_admins(daemon):
    start(daemon, {"upper": UPPER}, resources={"db": 1})
    operations = [("RELOAD",), ("PAUSE", "upper"), ("RESUME", "upper"), ("LIMIT", "db", 0),
                  ("DRAIN", "upper"), ("RESTART", "upper"), ("RETRY", "ALL"),
                  ("PURGE", "ALL", "STATE", "failed"), ("BACKUP", daemon.folder / "copy.db")]
    alice = UserConnection(daemon, ALICE)
    assert set(codes(alice, operations)) == {"DENIED"}
    in_batch = alice.pipeline([("MULTI",), *operations, ("EXEC",)])[-1]
    assert {code(reply) for reply in in_batch} == {"DENIED"}
    operator = UserConnection(daemon, BOB, groups=[TEAM, OPERATORS])
    assert codes(operator, operations) == ["OK"] * 6 + [0, 0, "OK"]
    daemon.reload({"upper": UPPER}, socket_group=MEMBERS, admins=[ALICE])
    assert [codes(each, [("PAUSE", "upper")]) for each in (alice, operator)] == [["OK"], ["DENIED"]]


def test_allow_names_who_may_use_and_see_an_executor(daemon):
    start(daemon, {"open": UPPER, "closed": {**UPPER, "allow": [ALICE, f"@{TEAM}"]}})
    for user in (ALICE,), (BOB, TEAM, [MEMBERS]), (BOB, MEMBERS, [TEAM]), (ADMIN,):
        assert UserConnection(daemon, *user)("CALL", "closed", "a") == b"A"
    bob = UserConnection(daemon, BOB)
    assert codes(bob, [("SUBMIT", "closed", "a"), ("CALL", "closed", "a"), ("STATUS", "closed"),
                       ("CALL", "open", "a")]) == ["DENIED"] * 3 + [b"A"]
    assert [each["name"] for each in bob.json("STATUS")["executors"]] == ["open"]


def test_only_admins_see_what_is_wrong_with_the_config(daemon):
    start(daemon, {"upper": UPPER})
    daemon.save({"upper": {"hush": 1}})
    assert "hush" in str(daemon.refusal("RELOAD"))
    assert ["hush" in UserConnection(daemon, uid).json("STATUS")["config_error"]
            for uid in (ADMIN, ALICE)] == [True, False]


def test_the_user_of_an_unprivileged_daemon_is_an_admin(daemon):
    os.chown(daemon.folder, CAROL, MEMBERS)
    as_carol = {"executable": shutil.copy(BUILD / "executord", daemon.folder), "user": CAROL,
                "group": MEMBERS, "extra_groups": [], "cwd": daemon.folder}
    executors = {"whoami": {"command": ["id", "-u"]}}
    daemon.save(executors, socket_group=OUTSIDERS)
    daemon.config.chmod(0o644)
    daemon.launch(**as_carol)
    assert daemon.wait() == 1 and "the daemon's user must be in it" in daemon.log
    assert not daemon.socket.exists()
    daemon.save(executors)
    daemon.config.chmod(0o644)
    daemon.launch(**as_carol)
    daemon.await_ready()
    assert UserConnection(daemon, ALICE)("CALL", "whoami", "") == b"%d\n" % CAROL
    assert [codes(UserConnection(daemon, uid), [("RELOAD",)])
            for uid in (0, CAROL, ALICE)] == [["OK"], ["OK"], ["DENIED"]]


def is_admitted(connection):
    try:
        return codes(connection, [("PING",)]) == ["PONG"]
    except ConnectionError:
        return False


def test_one_user_cannot_take_all_connections(daemon):
    start(daemon, {"upper": UPPER}, max_connections_per_user=2)
    held = [UserConnection(daemon, uid) for uid in (ALICE, ALICE, ADMIN, ADMIN, ADMIN)]
    surplus = UserConnection(daemon, ALICE)
    assert "BUSY this user has too many connections" in str(surplus.read())
    assert last_replies(surplus) == []
    assert all(map(is_admitted, [*held, UserConnection(daemon, BOB)]))
    held[0].close()
    until(lambda: is_admitted(UserConnection(daemon, ALICE)))


def test_few_descriptors_are_shared_out_and_some_kept_for_admins(daemon):
    daemon.save({"upper": UPPER}, socket_group=MEMBERS, admins=[ADMIN])
    daemon.launch(prefix=["prlimit", "--nofile=64"])
    daemon.await_ready()
    assert [sum(is_admitted(UserConnection(daemon, uid)) for _ in range(tries))
            for uid, tries in [(ALICE, 17), (BOB, 16), (CAROL, 1), (ADMIN, 1)]] == [16, 15, 0, 1]


def test_one_user_cannot_take_all_room_for_requests(daemon):
    start(daemon, {"upper": UPPER}, max_payload="256MiB")

    def stall(uid, count):
        """How many of that many large requests are not refused."""
        clients = [announce(UserConnection(daemon, uid), 256 * MIB - 1000) for _ in range(count)]
        daemon("PING")
        refused = [each for each in clients if select.select([each.socket], [], [], 0)[0]]
        assert all(each.read().code == "BUSY" for each in refused)
        return count - len(refused)
    assert [stall(uid, 6) for uid in (ALICE, BOB, CAROL)] == [5, 5, 5]
    assert (stall(DAVE, 1), stall(ADMIN, 6), stall(0, 1)) == (0, 5, 0)
    assert UserConnection(daemon, DAVE)("CALL", "upper", "small") == b"SMALL"


def test_the_last_error_and_suggested_names_are_for_those_who_may_see_them(daemon):
    start(daemon, {"jobs": {"command": ["./secret"], "retry": {"attempts": 1}},
                   "payroll": {**UPPER, "allow": [ALICE]}})
    alice, bob, admin = (UserConnection(daemon, uid) for uid in (ALICE, BOB, ADMIN))
    alice.refusal("CALL", "jobs", "x")
    for user in alice, bob, admin:
        for request in "STATUS", "DOCTOR":
            assert b"last attempt failed" in user(request)
            assert (b"secret" in user(request)) == (user is not bob)
        assert ("did you mean payroll?" in str(user.refusal("STATUS", "payrol"))) == (
            user is not bob)
