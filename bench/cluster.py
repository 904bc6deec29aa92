"""A PostgreSQL server of one's own, on a Unix socket only. The tests use it too."""
import os
import pwd
import signal
import subprocess
import time
from pathlib import Path

PATIENCE = 60  # seconds


def program(name: str) -> Path:
    """Debian keeps the server's programs out of PATH."""
    versions = Path("/usr/lib/postgresql").glob("*/bin/postgres")
    return max(versions, key=lambda path: float(path.parts[-3])).with_name(name)


class Cluster:
    """Root runs it as nobody, who must be able to reach both folders."""

    def __init__(self, data: Path, sockets: Path, *settings: str) -> None:
        self.data = data
        self.sockets = sockets
        self.settings = ["listen_addresses=", f"unix_socket_directories={sockets}", *settings]
        self.account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.process: subprocess.Popen[bytes] | None = None

    def spawn(self, *command: object) -> "subprocess.Popen[bytes]":
        account = self.account
        # Without the signal, a server would outlive a caller that is killed.
        prefix = ["setpriv", "--pdeathsig", "QUIT"]
        with open(self.sockets / "postgres.log", "ab") as log:
            return subprocess.Popen(
                [*prefix, *map(str, command)], stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                cwd="/", user=account.pw_uid if account else None,
                group=account.pw_gid if account else None, extra_groups=[] if account else None)

    def create(self) -> None:
        for folder in (self.data, self.sockets):
            folder.mkdir(exist_ok=True)
            if self.account:
                os.chown(folder, self.account.pw_uid, self.account.pw_gid)
        initdb = self.spawn(program("initdb"), "-D", self.data, "-U", "postgres", "--no-sync",
                            "--no-locale", "--encoding=UTF8")
        if initdb.wait():
            raise OSError(f"initdb failed: {self.log()}")
        (self.data / "pg_hba.conf").write_text(
            "local all postgres trust\nlocal all all scram-sha-256\n")

    def start(self) -> None:
        self.process = self.spawn(program("postgres"), "-D", self.data,
                                  *(f"--{setting}" for setting in self.settings))
        deadline = time.monotonic() + PATIENCE
        while subprocess.call([program("pg_isready"), "-qd", self.url("postgres")]):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise OSError(f"PostgreSQL did not start: {self.log()}")
            time.sleep(0.02)

    def stop(self) -> None:
        """As in a crash: without a checkpoint, and without waiting for clients."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(PATIENCE)

    def log(self) -> str:
        return (self.sockets / "postgres.log").read_text(errors="replace")[-4000:]

    def url(self, database: str, user: str = "postgres") -> str:
        return f"postgresql://{user}@/{database}?host={self.sockets}"

    def sql(self, text: str, database: str = "postgres") -> str:
        return subprocess.check_output(
            [program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", "-d", self.url(database), "-c",
             text], text=True, timeout=PATIENCE).strip()
