"""Builds the last commit from a clone, and installs, upgrades and purges the packages for real.

Each command sees a /run of its own, and stand-ins for the programs that talk to systemd, so the
machine's service manager starts nothing. The tests run the unit's commands themselves.
"""
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ROOT
from installed import HELLO_SHA256, Service, check_library, clean_environment, do_main_job, run

PACKAGES = ["executord", "libexecutor0", "libexecutor-dev"]
CONFIG = Path("/etc/executord/executord.yaml")
STATE = Path("/var/lib/executord")
SLOW = 3600

STAND_IN = """#!/bin/sh
echo "$(basename "$0") $*" >>/run/calls
[ "$1" != list-units ] || [ "$2" != --state=active ] || echo executord.service loaded active running
"""


@pytest.fixture(scope="module")
def scratch():
    with tempfile.TemporaryDirectory(prefix="executord-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


def make_in_clone(scratch, *arguments):
    if not (scratch / "clone").exists():
        run("git", "clone", ROOT.as_uri(), scratch / "clone")
    run("make", f"-j{os.cpu_count()}", *arguments, cwd=scratch / "clone", env=clean_environment(),
        timeout=SLOW)


@pytest.fixture(scope="module")
def built(scratch):
    make_in_clone(scratch, "deb")
    return scratch / "clone/build/deb"


class Machine:
    def __init__(self, folder):
        self.calls = folder / "run/calls"
        (folder / "run/systemd/system").mkdir(parents=True)
        (folder / "bin").mkdir()
        for name in "systemctl", "deb-systemd-invoke":
            (folder / "bin" / name).write_text(STAND_IN)
            (folder / "bin" / name).chmod(0o755)
        self.env = clean_environment(PATH=f"{folder}/bin:/usr/sbin:/usr/bin:/sbin:/bin")
        self.prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /run && exec "$@"',
                       folder / "run"]

    def dpkg(self, *arguments):
        """Returns its stderr, and what it asked of systemd."""
        self.calls.write_text("")
        done = run(*self.prefix, "dpkg", *arguments, env=self.env, timeout=SLOW)
        return done.stderr, self.calls.read_text()

    def service(self, log):
        """With the folders and the user that systemd would provide."""
        run(*self.prefix, "install", "-d", "-o", "executord", "/run/executord", STATE)
        as_user = ["setpriv", "--reuid=executord", "--regid=executord", "--init-groups"]
        return Service(Path("/lib/systemd/system/executord.service").read_text(), log,
                       [*self.prefix, *as_user])


def succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


@pytest.fixture
def machine(scratch):
    assert os.geteuid() == 0, "installing packages needs root"
    traces = [STATE.exists(), CONFIG.parent.exists(), succeeds("getent", "passwd", "executord"),
              *(succeeds("dpkg-query", "--status", name) for name in PACKAGES)]
    assert not any(traces), "executord is or was installed here, and this test would remove it"
    machine = Machine(scratch)
    yield machine
    machine.dpkg("--purge", *PACKAGES)
    shutil.rmtree(STATE, ignore_errors=True)
    succeeds("userdel", "executord")


def test_lintian_finds_nothing(built):
    [changes] = built.glob("*.changes")
    assert run("lintian", "--fail-on", "error,warning", changes, timeout=SLOW).stdout == ""


def test_install_upgrade_and_remove(machine, built, scratch):
    debs = [next(built.glob(f"{name}_*.deb")) for name in PACKAGES]
    _, calls = machine.dpkg("--install", *debs)
    assert "invoke start executord.service executord.socket" in calls and "restart" not in calls
    assert not list(Path("/etc/systemd/user").rglob("executord*"))
    service = machine.service(scratch / "log")
    task = do_main_job(service)
    check_library(service, scratch)

    good = CONFIG.read_text()
    CONFIG.write_text(good + "mxa: 1\n")
    errors, calls = machine.dpkg("--install", debs[0])
    assert 'unknown key "mxa"' in errors and "still runs the old version" in errors
    assert "restart" not in calls and "stop" not in calls
    CONFIG.write_text(good)
    _, calls = machine.dpkg("--install", debs[0])
    assert [line for line in calls.splitlines() if "restart" in line or "stop" in line] \
        == ["deb-systemd-invoke try-restart executord.service"]

    _, calls = machine.dpkg("--remove", "executord")
    assert "invoke stop executord.service executord.socket" in calls
    assert "invoke stop executord@*.socket executord@*.service" in calls
    assert CONFIG.exists() and not Path("/usr/bin/executord").exists()
    machine.dpkg("--purge", "executord")
    assert not CONFIG.exists()
    machine.dpkg("--install", debs[0])
    with service:
        assert service.ctl("result", task).strip() == HELLO_SHA256


def test_install_from_a_clone(scratch):
    prefix = scratch / "local"
    make_in_clone(scratch, "install", f"PREFIX={prefix}", "LDCONFIG=:")
    shutil.rmtree(scratch / "clone")
    unit = (prefix / "lib/systemd/system/executord.service").read_text()
    do_main_job(Service(unit.replace("=/run/", f"={prefix}/").replace("=/var/", f"={prefix}/"),
                        scratch / "log"))
