"""Runs each cmocka program as one test, so that unit and end-to-end tests share a runner."""
import os
import re
import subprocess
from pathlib import Path

import pytest

UNIT = Path(__file__).resolve().parent
TOP = UNIT.parent.parent
BUILD = Path(os.environ.get("EXECUTORD_BUILD", TOP / "build")).resolve()
PROGRAMS = sorted(f"{source.parent.name}/{source.stem}" for source in UNIT.glob("*/test_*.c*"))


def check(program, tmp_path, prefix=()):
    # A file, since a pipe would stay open for as long as any stray child lives.
    log = tmp_path / "output"
    with log.open("wb") as output:
        try:
            status = subprocess.call(
                [*prefix, BUILD / "tests/unit" / program], cwd=TOP, timeout=180,
                env={**os.environ, "EXECUTORD_BUILD": str(BUILD)},
                stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        except subprocess.TimeoutExpired as expired:
            status = f"none after {expired.timeout:.0f} s"
    text = log.read_text(errors="replace")
    if status != 0 or not re.search(r"^\[  PASSED  \] [1-9]", text, re.MULTILINE):
        pytest.fail(f"{program} did not pass (exit status: {status})\n{text}", pytrace=False)


@pytest.mark.parametrize("program", PROGRAMS)
def test_program(program, tmp_path):
    check(program, tmp_path)


def test_the_supervisor_in_a_container_whose_session_began_outside(tmp_path):
    # The shell is the container's first process, and adopts orphans.
    container = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child",
                 "sh", "-c", '"$0"; exit $?']
    if subprocess.run([*container, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not make a PID namespace")
    check("handlers/test_supervisor", tmp_path, container)
