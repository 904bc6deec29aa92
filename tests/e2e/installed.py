"""What a user does with an installed executord, however it got there."""
import os
import re
import shlex
import subprocess

import pytest

from harness import BUILD, PATIENCE, ROOT, until


def run(*command, status=0, timeout=PATIENCE, **options):
    done = subprocess.run([str(word) for word in command], stdin=subprocess.DEVNULL, text=True,
                          capture_output=True, timeout=timeout, **options)
    assert done.returncode == status, (command, done.stdout, done.stderr)
    return done


def skip_if_sanitized():
    if re.search(rb"__[at]san_init", (BUILD / "executord").read_bytes()):
        pytest.skip("a sanitizer adds nothing to this")


def clean_environment(**variables):
    """Without what the make that runs the tests exports."""
    return {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", **variables}


def doc_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


class Service:
    """Runs the commands of a unit's text with its variables, behind `prefix`."""

    def __init__(self, unit, log, prefix=()):
        self.unit, self.log, self.prefix = unit, log, prefix
        self.env = clean_environment(**dict(each.split("=") for each in self.values("Environment")))

    def values(self, key):
        return re.findall(rf"^{key}=(.*)$", self.unit, re.M)

    def command(self, key):
        return [*self.prefix, *shlex.split(self.values(key)[0])]

    def ctl(self, *arguments):
        program = self.values("ExecReload")[0].split()[0]
        return run(*self.prefix, program, *arguments, env=self.env, cwd="/").stdout

    def __enter__(self):
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(self.command("ExecStart"), env=self.env, cwd="/",
                                            stdin=subprocess.DEVNULL, stderr=log)
        try:
            until(lambda: "is ready" in self.log.read_text() or self.process.poll() is not None)
            assert self.process.poll() is None, self.log.read_text()
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0
        assert not re.search("warning|error", self.log.read_text()), self.log.read_text()


HELLO_SHA256 = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824  -"


def do_main_job(service):
    """On the default config: a task outlasts a restart, and then runs. Returns its id."""
    with service:
        service.ctl("pause", "checksums")
        task = service.ctl("submit", "checksums", "hello").strip()
        run(*service.command("ExecReload"), env=service.env, cwd="/")
    with service:
        service.ctl("resume", "checksums")
        assert service.ctl("result", task).strip() == HELLO_SHA256
    return task


def check_library(service, folder, **variables):
    """Builds the manual's program with pkg-config, against each library, and runs it."""
    env = {**service.env, **variables}
    source = doc_blocks(ROOT / "docs/library.md", "c")[0]
    (folder / "hello.c").write_text(source.replace('"upper"', '"checksums"'))
    run("sh", "-ec", """
        cc -Wall -Werror -c hello.c $(pkg-config --cflags libexecutor)
        cc hello.o $(pkg-config --libs libexecutor) -o shared
        cc hello.o -Wl,-Bstatic $(pkg-config --static --libs libexecutor) -Wl,-Bdynamic -o static
        """, env=env, cwd=folder)
    assert "[libexecutor.so.0]" in run("readelf", "-d", folder / "shared").stdout
    assert "libexecutor" not in run("readelf", "-d", folder / "static").stdout
    with service:
        for program in "shared", "static":
            assert run(*service.prefix, folder / program, env=env).stdout.strip() == HELLO_SHA256

    lib = run("pkg-config", "--variable=libdir", "libexecutor", env=env).stdout.strip()
    for arguments in ["-D", f"{lib}/libexecutor.so"], ["-g", f"{lib}/libexecutor.a"]:
        names = re.findall(r"^\w+ [^A] (\w+)", run("nm", "--defined-only", *arguments).stdout, re.M)
        assert "executor_submit" in names
        assert [name for name in names if not name.startswith("executor_")] == []
