"""executorctl top, on a pseudo-terminal whose screen pyte keeps."""
import fcntl
import os
import pty
import re
import select
import signal
import subprocess
import termios
from contextlib import suppress

import pyte
import pytest

from harness import BUILD, PATIENCE, until
from wire import UPPER

DOWN, UP, PAGE_DOWN, END = "\x1b[B", "\x1b[A", "\x1b[6~", "\x1b[4~"


class Terminal:
    def __init__(self, daemon, size, environment):
        self.keyboard, self.line = pty.openpty()
        self.modes = termios.tcgetattr(self.line)
        self.screen = pyte.Screen(1, 1)
        self.stream = pyte.ByteStream(self.screen)
        self.output = b""
        self.resize(*size)
        inherited = {k: v for k, v in os.environ.items() if k not in ("LINES", "COLUMNS")}
        self.process = subprocess.Popen(
            [BUILD / "executorctl", "-s", daemon.socket, "top"], start_new_session=True,
            stdin=self.line, stdout=self.line, stderr=self.line,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            env={**inherited, "TERM": "linux", "LC_ALL": "C.UTF-8", **environment})

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self.screen.reset()
        termios.tcsetwinsize(self.keyboard, (rows, columns))

    def press(self, keys):
        os.write(self.keyboard, keys.encode())

    def text(self):
        while select.select([self.keyboard], [], [], 0)[0]:
            self.output += (piece := os.read(self.keyboard, 65536))
            self.stream.feed(piece)
        return "\n".join(row.rstrip() for row in self.screen.display)

    def shows(self, pattern):
        with suppress(AssertionError):
            return until(lambda: re.search(pattern, self.text(), re.M))
        pytest.fail(f"{pattern!r} is not in\n{self.text()}")

    def assert_left_in_order(self):
        until(lambda: self.text() is not None and self.process.poll() is not None)
        assert self.process.returncode == 0, self.output
        self.text()
        assert termios.tcgetattr(self.line) == self.modes and not self.screen.cursor.hidden


@pytest.fixture
def top(daemon):
    opened = []

    def start(*size, **environment):
        opened.append(Terminal(daemon, size or (100, 30), environment))
        return opened[-1]
    yield start
    for terminal in opened:
        terminal.process.kill()
        terminal.process.wait()
        for descriptor in terminal.keyboard, terminal.line:
            os.close(descriptor)


def test_figures_and_charts_follow_the_daemon_through_a_restart(daemon, gate, top):
    daemon.start({"jobs": {"worker": gate.worker, "core": 1}})
    terminal, plain = top(), top(LC_ALL="C")
    terminal.shows(r"^>jobs +running +0/0 ")
    daemon.main.pipeline([("SUBMIT", "jobs", "x")] * 8)
    gate.next()
    terminal.shows(r"^>jobs +running +1/1 .* 7 +[▁-█]*█")
    terminal.shows(r"^ waiting +[▁-█]*█[▁-█]* peak [1-8]$")
    plain.shows(r"^ waiting +[-_.:=+*#]+ peak [1-8]$")
    assert plain.output.isascii()
    daemon.kill()
    terminal.shows(r"NO DAEMON.*\n Trying again: .*s\.sock")
    daemon.start()
    terminal.shows(f"pid {daemon.process.pid},.*\n NAME")
    terminal.press("q")
    plain.press("\x03")
    terminal.assert_left_in_order()
    plain.assert_left_in_order()


def test_scrolling_and_resizing(daemon, top):
    executors = {f"pool-{number:02}": UPPER for number in range(40)}
    daemon.start({**executors, "z" * 60 + "-end": UPPER})
    terminal = top(80, 24)
    terminal.shows(r"^ 1-12 of 41 ")
    terminal.press(DOWN + DOWN + UP + PAGE_DOWN)
    terminal.shows(r"^>pool-13 .*\n\n pool-13: plugin")
    daemon.reload({"a": UPPER, **executors, "z" * 60 + "-end": UPPER})
    terminal.shows(r"^>pool-13 [\s\S]* of 42 ")
    terminal.press(END)
    terminal.shows(r"^>z+~z+-end +running")
    terminal.resize(30, 7)
    terminal.shows(r"^ NAME +STATE +WAITING\n( pool-3\d +running +0\n){3}>z+~z*-end .*\n 39-42 of")
    for size in (3, 1), (12, 2), (300, 3):
        terminal.resize(*size)
        terminal.shows(">")
    terminal.resize(160, 60)
    terminal.shows(r"RUN95.*TREND\n a [\s\S]* fail/s [\s\S]* 1-42 of 42 ")
    daemon.reload({})
    terminal.shows("no executors")
    terminal.press(DOWN + END)
    terminal.process.send_signal(signal.SIGTERM)
    terminal.assert_left_in_order()


def test_errors_stay_text(daemon, top):
    noise = r"printf '\033]0;title\007 %%s 漢字 é \377'"
    daemon.start({"jobs": {"worker": ["sh", "-c", noise], "prestart": True, "core": 1}})
    daemon.await_status("jobs", state="degraded")
    terminal, plain = top(200, 20), top(200, 20, LC_ALL="C")
    terminal.shows(r"^ jobs: .*\]0;title.* %s 漢字 é")
    plain.shows(r"^ jobs: .*\]0;title.* %s \?+ \?+")
    terminal.shows("^ doctor jobs: ")
    assert terminal.screen.title == "" and plain.output.isascii()


def test_without_a_terminal_or_a_daemon(daemon, top):
    assert "s.sock" in daemon.ctl("top", status=69).stderr
    daemon.start({"jobs": UPPER})
    done = daemon.ctl("top")
    assert done.stdout == daemon.ctl("status").stdout and "needs a terminal" in done.stderr
    for name in "dumb", "no-such-terminal":
        terminal = top(TERM=name)
        terminal.shows(r"^jobs +running")
        assert terminal.process.wait(PATIENCE) == 0
