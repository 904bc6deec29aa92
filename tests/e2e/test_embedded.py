"""Services with embedded executors, against the real daemon."""
import os
import subprocess

import pytest

from harness import BUILD, PATIENCE, Refused, until

POOL = {"core": 2, "max": 2, "queue": 10, "cooldown": "0s"}


class Service:
    def __init__(self, daemon, arguments, label):
        self.process = subprocess.Popen(
            [BUILD / "examples" / "service", *arguments], stdout=subprocess.PIPE, text=True,
            env={**os.environ, "EXECUTORD_SOCKET": str(daemon.socket),
                 **({"EXECUTORD_INSTANCE": label} if label else {})})
        self.seen = []
        os.set_blocking(self.process.stdout.fileno(), False)

    def says(self, text):
        def found():
            self.seen.append(self.process.stdout.readline())
            return text in self.seen[-1]
        until(found)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0
        self.process.stdout.close()


@pytest.fixture
def service(daemon):
    started = []

    def start(*arguments, label=None):
        started.append(Service(daemon, arguments, label))
        return started[-1]
    yield start
    for each in started:
        each.stop()


def settings_of(reply):
    assert isinstance(reply, bytes), reply
    return dict(line.split("=") for line in reply.decode().splitlines())


def join(daemon, *words, name="search"):
    connection = daemon.connect()
    return connection, settings_of(connection("JOIN", name, *words))


def instances(daemon, name="search"):
    return {each["name"]: each for each in daemon.status(name)["instances"]}


def test_a_service_follows_the_file_and_tune_and_reports_its_figures(daemon, service):
    daemon.start({"search": POOL})
    first, second = service("search"), service("search")
    first.says("joined: core 2, max 2, threads 2")
    daemon.reload({"search": {**POOL, "core": 3, "max": 3}})
    first.says("core 3, max 3, threads 3")
    daemon("TUNE", "search", "max", 1)
    second.says("core 1, max 1, threads 1")
    until(lambda: [(each["threads"], each["succeeded"] > 0)
                   for each in instances(daemon).values()] == [(1, True)] * 2)
    status = daemon.await_status("search", threads=2)
    assert {each["pid"] for each in status["instances"]} == {first.process.pid, second.process.pid}
    assert status["succeeded"] == sum(each["succeeded"] for each in status["instances"]) > 0
    assert status["run_time"]["mean_ms"] >= 20
    assert str(first.process.pid) in daemon.ctl("status", "search").stdout
    first.process.kill()
    first.process.wait()
    first.stop = first.process.stdout.close
    assert daemon.await_status("search", threads=1)["succeeded"] >= status["succeeded"]
    assert daemon.refusal("SUBMIT", "search", "x").code == "ERR"


def test_a_service_runs_without_the_daemon_and_joins_by_itself(daemon, service):
    running = service("search", "cpu")
    running.says("on its own")
    daemon.start({"search": {**POOL, "core": 5, "max": 5}})
    running.says("joined: core 5")
    daemon.kill()
    running.says("on its own: core 5")
    daemon.start({"search": POOL})
    running.says("joined: core 2")


def test_a_name_that_the_config_lacks_takes_its_type_until_the_file_has_it(daemon, service):
    daemon.start({}, types={"lookup": POOL})
    running = service("search", "lookup")
    running.says("joined: core 2")
    assert daemon.status("search")["in_config"] is False
    assert "not in the config" in daemon.ctl("status").stdout
    daemon.reload({}, types={"lookup": {**POOL, "max": 4}})
    running.says("max 4")
    daemon("TUNE", "search", "core", 3)
    daemon.stop()
    running.says("on its own")
    daemon.start()
    running.says("joined: core 3, max 4")
    daemon.reload({"search": {**POOL, "core": 1}}, types={"lookup": POOL})
    running.says("core 1, max 2")
    assert daemon.status("search")["in_config"] is True
    daemon.reload({}, types={"lookup": {**POOL, "max": 7}})
    running.says("joined: core 2, max 7")


def test_opened_names_are_listed_in_order(daemon):
    daemon.start({"middle": POOL})
    for name in ("zebra", "apple"):
        join(daemon, "TYPE", "io", name=name)
    assert [each["name"] for each in daemon.status()["executors"]] == ["apple", "middle", "zebra"]


def test_a_name_that_is_opened_never_gets_its_types_handler(daemon):
    daemon.start({}, types={"shell": {"command": ["cat"], "core": 3}})
    assert join(daemon, "TYPE", "shell")[1]["core"] == "3"
    assert daemon.refusal("SUBMIT", "search", "x").code == "ERR"


@pytest.mark.parametrize("restart", [False, True])
def test_a_service_that_names_another_type_ends_no_override(daemon, restart):
    types = {"small": POOL, "large": {**POOL, "max": 50}}
    daemon.start({}, types=types)
    connection = join(daemon, "TYPE", "small")[0]
    daemon("TUNE", "search", "max", 6)
    connection.close()
    daemon.await_status("search", instances=[])
    if restart:
        daemon.stop()
        daemon.start()
    assert join(daemon, "TYPE", "large")[1]["max"] == "6"
    daemon.stop()
    daemon.start({}, types={**types, "large": {**POOL, "max": 40}})
    assert join(daemon, "TYPE", "large")[1]["max"] == "40"


def test_rollback_does_not_pretend_to_undo_the_tune_of_a_name_that_is_not_open(daemon):
    daemon.start({}, types={"lookup": POOL})
    join(daemon, "TYPE", "lookup")
    daemon("TUNE", "search", "max", 6)
    daemon.stop()
    daemon.start()
    assert daemon.refusal("ROLLBACK").code == "CONFLICT"
    join(daemon, "TYPE", "lookup")
    daemon("ROLLBACK")
    assert daemon.status("search")["max"] == 2


def test_sizes_follow_each_instances_own_cpus(daemon):
    daemon.start({"search": {"type": "io"}})
    for cpus in (1, 16):
        settings = join(daemon, "CPUS", cpus)[1]
        assert (settings["core"], settings["max"]) == (str(2 * cpus), str(4 * cpus))


def test_instances_share_a_hold_even_if_they_join_during_it(daemon):
    daemon.start({"search": {"core": 2}})
    join(daemon, "INSTANCE", "early")
    daemon("TUNE", "search", "core", 8)
    assert daemon("TUNE", "search", "core", 3).startswith("HELD")
    assert join(daemon, "INSTANCE", "late")[1]["core"] == "8"
    assert [(each["core"], each["pending"]["core"]) for each in instances(daemon).values()] == [
        (8, 3), (8, 3)]
    daemon("TUNE", "search", "cooldown", "50ms")
    until(lambda: [each["core"] for each in instances(daemon).values()] == [3, 3])


@pytest.mark.parametrize("words, code", [
    (["JOIN", "nobody"], "NOTFOUND"),
    (["JOIN", "nobody", "TYPE", "nothing"], "NOTFOUND"),
    (["JOIN", "hosted", "TYPE", "io"], "ERR"),
    (["JOIN", "no name", "TYPE", "io"], "ERR"),
    (["JOIN", "search", "INSTANCE", "a,b"], "ERR"),
    (["REPORT", ""], "NOTFOUND"),
])
def test_a_bad_join_registers_nothing(daemon, words, code):
    daemon.start({"search": POOL, "hosted": {"command": ["cat"]}})
    before = daemon.status()
    assert daemon.refusal(*words).code == code
    assert daemon.status() == before


def test_malformed_figures_are_refused(daemon):
    daemon.start({"search": POOL})
    connection = join(daemon)[0]
    with pytest.raises(Refused, match="malformed"):
        connection("REPORT", "threads many")


def test_a_canary_reaches_only_its_share_outlasts_a_restart_and_is_promoted(daemon, service):
    daemon.start({"search": POOL})
    services = {name: service("search", label=name) for name in ("w@1", "w@2", "w@3", "w@4")}
    for each in services.values():
        each.says("joined: core 2")  # until then it may run on the sizes of its type
    daemon.ctl("tune", "search", "core=4", "--canary", "25%")
    [chosen] = daemon.status("search")["canary"]["members"]
    services[chosen].says("core 4, max 4, threads 4")
    daemon.kill()
    daemon.start()

    def compared():
        canary = daemon.status("search")["canary"]
        return canary["canary"]["succeeded"] and canary["rest"]["threads"] == 6 and canary
    canary = until(compared)
    assert (canary["canary"]["instances"], canary["canary"]["threads"]) == (1, 4)
    assert "SINCE THE CANARY" in daemon.ctl("status", "search").stdout
    for name in services.keys() - {chosen}:
        assert "core 4" not in (services[name].process.stdout.buffer.read() or b"").decode()
    daemon.ctl("promote", "search")
    for name in services.keys() - {chosen}:
        services[name].says("core 4, max 4")
    status = daemon.status("search")
    assert (status["canary"], status["overrides"]) == (None, {"core": "4"})


def test_a_canary_widens_without_moving_and_rollback_withdraws_it(daemon):
    def cores():
        return [each["core"] for each in instances(daemon).values()]

    daemon.start({"search": {"core": 2}})
    for name in "abcd":
        join(daemon, "INSTANCE", name)
    assert "no instance 'e'" in str(daemon.refusal("TUNE", "search", "core", 5, "CANARY", "c,e"))
    for share in ("0%", "101%", "x%", "nan%"):
        assert "share" in str(daemon.refusal("TUNE", "search", "core", 5, "CANARY", share))
    daemon("TUNE", "search", "core", 5, "CANARY", "c")
    assert cores() == [2, 2, 5, 2]
    daemon("TUNE", "search", "CANARY", "30%")
    assert cores() == [5, 2, 5, 2]
    daemon("ROLLBACK")
    assert cores() == [2, 2, 2, 2] and daemon.status("search")["canary"] is None
    assert daemon.refusal("PROMOTE", "search").code == "CONFLICT"


@pytest.mark.parametrize("names, share, reached", [
    ("aaaa", "25%", None), ("aaab", "25%", "b"), ("abac", "50%", "aa"), ("aaaa", "100%", "aaaa")])
def test_a_share_holds_although_instances_share_a_name(daemon, names, share, reached):
    daemon.start({"search": POOL})
    for name in names:
        join(daemon, "INSTANCE", name)
    reply = daemon.main.send("TUNE", "search", "core", 5, "CANARY", share).read()
    assert reply == "OK" if reached else "EXECUTORD_INSTANCE" in str(reply)
    assert "".join(each["name"] for each in daemon.status("search")["instances"]
                   if each["core"] == 5) == (reached or "")


def test_diff_and_the_history_tell_that_the_file_ends_a_canary(daemon):
    daemon.start({"search": POOL})
    join(daemon, "INSTANCE", "a")
    daemon("TUNE", "search", "queue", 99, "CANARY", "a")
    text = daemon.config.read_text().replace('"queue": 10', '"queue": 20')
    expected = [{"executor": "search", **each} for each in (
        {"key": "queue", "before": "10", "after": "20"},
        {"key": "queue", "before": "99", "after": "20", "canary": True},
        {"key": "canary", "before": "a", "after": None})]
    assert daemon.main.json("DIFF", "next.yaml", text) == expected
    daemon.reload({"search": {**POOL, "queue": 20}})
    assert daemon.main.json("HISTORY")[0]["changes"] == expected


def test_forcing_or_withdrawing_a_canary_leaves_the_others_hold(daemon):
    def cores():
        return [each["core"] for each in instances(daemon).values()]

    daemon.start({"search": {"core": 2, "cooldown": "1h"}})
    for name in "ab":
        join(daemon, "INSTANCE", name)
    daemon("TUNE", "search", "core", 8)
    assert daemon("TUNE", "search", "core", 3).startswith("HELD")
    assert daemon("TUNE", "search", "core", 5, "CANARY", "a", "FORCE") == "OK"
    assert cores() == [5, 8]
    daemon("ROLLBACK")
    assert cores() == [3, 8]


def test_the_autoscaler_grows_a_saturated_instance(daemon, service):
    daemon.start({"search": {"core": 1, "max": 4, "queue": 50,
                             "autoscale": {"min": 1, "target_wait": "50ms"}}})
    service("search")
    until(lambda: any(each["core"] > 1 for each in instances(daemon).values()))


@pytest.mark.parametrize("command", ["pause", "drain"])
def test_what_cannot_reach_a_services_tasks_is_refused(daemon, command):
    daemon.start({"search": POOL})
    assert f"cannot {command} them" in daemon.ctl(command, "search", status=1).stderr
    assert daemon.status("search")["state"] == "running"
