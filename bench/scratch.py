"""The folders and processes of one run, which all go when it ends."""
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

Figures = dict[str, float]
Process = subprocess.Popen[bytes]
PATIENCE = 300  # seconds


class Failed(Exception):
    """A run whose figures cannot be trusted."""


def expect(what: str, found: float, expected: float) -> None:
    if found != expected:
        raise Failed(f"{what}: {found:,.0f} instead of {expected:,.0f}")


def wait_until(what: str, condition: Callable[[], bool], pause: float = 0.002) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise Failed(f"waited {PATIENCE} s for {what}")
        time.sleep(pause)


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def figures_from(process: Process) -> Figures:
    """Waits for one of the benchmark's programs."""
    output, _ = process.communicate()
    if process.returncode:
        raise Failed(f"status {process.returncode} from {process.args!r}")
    figures: Figures = json.loads(output)
    return figures


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


class Scratch(ExitStack):
    def __init__(self, build: Path, root: Path) -> None:
        super().__init__()
        self.build = build
        self.programs = build / "bench"
        # So that the next run does not pay for deleting this one's files.
        self.callback(sync_folder, root)
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=root)))
        # Apart from the data, because a socket's path has at most 107 bytes.
        self.sockets = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        self.log = self.folder / "log"
        self.tally_file = os.memfd_create("tally")
        self.callback(os.close, self.tally_file)
        os.ftruncate(self.tally_file, 8)
        self.environment = {**os.environ,
                            "BENCH_TALLY": f"/proc/{os.getpid()}/fd/{self.tally_file}"}

    def tally(self) -> int:
        """How many tasks the handlers and consumers have run."""
        return int.from_bytes(os.pread(self.tally_file, 8, 0), sys.byteorder)

    def start(self, *command: object, stdin: Path = Path(os.devnull), stdout: int | None = None,
              stderr: int | None = None) -> Process:
        """Output that is sent nowhere else goes to the log."""
        with open(stdin, "rb") as source, open(self.log, "ab") as log:
            process = subprocess.Popen(
                [str(word) for word in command], env=self.environment, cwd=self.folder,
                stdin=source, stdout=stdout or log, stderr=stderr or log)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def start_measuring(self, *command: object) -> Process:
        return self.start(*command, stdout=subprocess.PIPE, stderr=sys.stderr.fileno())

    def measure(self, *command: object) -> Figures:
        return figures_from(self.start_measuring(*command))

    def log_tail(self) -> str:
        return self.log.read_text(errors="replace")[-1500:] if self.log.exists() else ""
