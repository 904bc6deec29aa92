"""Starts each server in a scratch folder, and asks it how many tasks it holds."""
import json
import os
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BufferedRWPair
from pathlib import Path
from typing import Any

from bench.scratch import PATIENCE, Failed, Figures, Process, Scratch, figures_from, wait_until


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return str(free.getsockname()[1])


class Server(ABC):
    protocol: str

    def __init__(self, scratch: Scratch, durable: bool = True) -> None:
        self.scratch = scratch
        self.durable = durable
        self.address = self.choose_address()
        self.start()

    @abstractmethod
    def command(self) -> list[object]:
        ...

    @abstractmethod
    def unfinished(self) -> int:
        """The tasks that it has accepted and has not seen acknowledged."""

    def choose_address(self) -> str:
        return str(self.scratch.sockets / self.protocol)

    def start(self) -> None:
        before = time.monotonic()
        self.process = self.scratch.start(*self.command())
        wait_until(f"{self.protocol} to start", self.answers)
        self.start_seconds = time.monotonic() - before

    def answers(self) -> bool:
        if self.process.poll() is not None:
            raise Failed(f"{self.protocol} exited with status {self.process.returncode}")
        try:
            self.unfinished()
        except (FileNotFoundError, ConnectionError):
            return False
        return True

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    @contextmanager
    def asking(self, request: str) -> Iterator[BufferedRWPair]:
        """Sends a line on a new connection, and gives the stream of its reply."""
        on_port = self.address.isdigit()
        with socket.socket(socket.AF_INET if on_port else socket.AF_UNIX) as connection:
            connection.connect(("127.0.0.1", int(self.address)) if on_port else self.address)
            connection.settimeout(PATIENCE)
            connection.sendall(request.encode() + b"\r\n")
            with connection.makefile("rwb") as stream:
                if not stream.peek():
                    raise ConnectionResetError(f"{self.protocol} closed the connection")
                yield stream

    def load_command(self, role: str, **options: object) -> list[object]:
        command: list[object] = [self.scratch.programs / "load", self.protocol, self.address, role]
        for name, value in options.items():
            command += ["--" + name.replace("_", "-"), value]
        return command

    def start_load(self, role: str, **options: object) -> Process:
        return self.scratch.start_measuring(*self.load_command(role, **options))

    def load(self, role: str, **options: object) -> Figures:
        return figures_from(self.start_load(role, **options))

    def start_consumers(self, role: str, count: int) -> None:
        for _ in range(count):
            self.scratch.start(*self.load_command(role))


class RespServer(Server):
    def reply(self, request: str) -> str:
        """An error comes as its line, which starts with a minus."""
        with self.asking(request) as stream:
            line = stream.readline().decode().rstrip()
            if line[0] == "$":
                return stream.read(int(line[1:])).decode()
        return line.lstrip("+:")

    def ask(self, request: str) -> str:
        reply = self.reply(request)
        if reply.startswith("-LOADING"):
            raise ConnectionRefusedError(reply)
        if reply.startswith("-"):
            raise Failed(f"{request}: {reply}")
        return reply


class Executord(RespServer):
    protocol = "executord"

    def __init__(self, scratch: Scratch, executors: Mapping[str, object], **top: object) -> None:
        self.scratch = scratch
        self.config = scratch.folder / f"{Path(self.choose_address()).name}.yaml"
        self.top = top
        self.configure(executors)
        super().__init__(scratch)

    def configure(self, executors: Mapping[str, object]) -> None:
        config: dict[str, object] = {"database": "tasks.db", **self.top,
                                     "socket": self.choose_address(), "executors": executors}
        draft = self.scratch.folder / "draft"
        draft.write_text(json.dumps(config, default=str, indent=1))
        draft.rename(self.config)

    def command(self) -> list[object]:
        return [self.scratch.build / "executord", "-c", self.config]

    def start(self) -> None:
        super().start()
        (self.scratch.programs / "executord.pid").write_text(f"{self.process.pid}\n")

    def status(self, executor: str = "jobs") -> Any:
        return json.loads(self.ask(f"STATUS {executor}"))

    def unfinished(self) -> int:
        return int(self.status()["backlog"])

    def succeeded(self) -> int:
        """The tasks of all executors, once none is unfinished."""
        while True:
            executors = self.status("")["executors"]
            if not (busy := [each["name"] for each in executors if each["backlog"]]):
                return sum(each["succeeded"] for each in executors)
            self.ask(f"DRAIN {busy[0]}")

    def processes(self) -> list[Path]:
        """The folders in /proc of the daemon and its guard."""
        pid = self.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [Path(f"/proc/{each}") for each in (pid, *children)]

    def memory_mib(self, kind: str) -> float:
        lines = [line for process in self.processes()
                 for line in (process / "status").read_text().splitlines()]
        return sum(int(line.split()[1]) for line in lines if line.startswith(kind + ":")) / 1024

    def cpu_seconds(self) -> float:
        """From the processes' own clocks, which are exact and include threads that have ended."""
        # How clock_getcpuclockid(3) names a process's clock.
        return sum(time.clock_gettime(~int(process.name) << 3 | 2) for process in self.processes())


class Redis(RespServer):
    protocol = "redis"

    def command(self) -> list[object]:
        # Without snapshots and rewrites, which would only slow it.
        return ["redis-server", "--port", 0, "--unixsocket", self.address, "--save", "",
                "--appendonly", "yes" if self.durable else "no", "--appendfsync", "always",
                "--auto-aof-rewrite-percentage", 0]

    def unfinished(self) -> int:
        return int(self.ask("LLEN jobs")) + int(self.ask("LLEN taken"))


class Beanstalkd(Server):
    protocol = "beanstalkd"

    def command(self) -> list[object]:
        storage = ["-b", ".", "-f0"] if self.durable else []
        return ["beanstalkd", "-l", f"unix:{self.address}", *storage]

    def unfinished(self) -> int:
        with self.asking("stats-tube default") as stream:
            lines = stream.read(int(stream.readline().split()[1])).splitlines()
        return sum(int(line.split()[1]) for line in lines
                   if line.startswith((b"current-jobs-ready:", b"current-jobs-reserved:")))


class Gearmand(Server):
    protocol = "gearman"

    def choose_address(self) -> str:
        return free_port()

    def command(self) -> list[object]:
        storage = ["-q", "libsqlite3", "--libsqlite3-db", "jobs.db"] if self.durable else []
        # Debian puts it where only root's PATH looks.
        return ["/usr/sbin/gearmand", "--config-file", os.devnull, "-L", "127.0.0.1",
                "-p", self.address, "-l", "stderr", "-P", "gearmand.pid", "-b", 128, *storage]

    def unfinished(self) -> int:
        with self.asking("status") as stream:
            fields = stream.readline().split()
        return int(fields[1]) if fields[0] == b"jobs" else 0


QUEUES: dict[str, type[Server]] = {"redis": Redis, "beanstalkd": Beanstalkd, "gearmand": Gearmand}


def counting_plugin(scratch: Scratch, **settings: object) -> dict[str, object]:
    """An executor whose tasks only add to the tally."""
    return {"plugin": scratch.programs / "handlers/plugin.so", **settings}


def echoing_plugin(scratch: Scratch, **settings: object) -> dict[str, object]:
    """An executor whose results equal the load generator's payloads."""
    return {"plugin": scratch.build / "examples/plugin.so", **settings}


def paused_executord(scratch: Scratch, others: Mapping[str, object] | None = None,
                     listens: bool = False) -> Executord:
    """Its executor `jobs` only stores, like a peer without consumers, and has no limit in reach."""
    jobs = counting_plugin(scratch, backlog=1_000_000_000, backlog_bytes="1000GiB")
    top = {"listen": f"127.0.0.1:{free_port()}"} if listens else {}
    server = Executord(scratch, {"jobs": jobs, **(others or {})}, **top)
    server.ask("PAUSE jobs")
    return server
