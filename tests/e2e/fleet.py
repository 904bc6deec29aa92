"""Several daemons that share a PostgreSQL database."""
import signal
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from harness import ROOT, Daemon, until

sys.path.append(str(ROOT))

from bench.cluster import Cluster, program  # noqa: E402, F401


@contextmanager
def running_cluster(*settings):
    with tempfile.TemporaryDirectory(prefix="executord-pg-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        cluster = Cluster(folder / "data", folder / "sockets", *settings)
        cluster.create()
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


@pytest.fixture(scope="session")
def cluster():
    """What it commits outlasts its own crash without syncs, since the machine stays up."""
    with running_cluster("fsync=off", "shared_buffers=32MB") as cluster:
        yield cluster


class Fleet(ExitStack):
    def __init__(self, cluster, folder):
        super().__init__()
        self.cluster = cluster
        self.folder = folder
        self.url = cluster.url("postgres")
        self.hosts = []
        # Much quicker than a new database, whose hundreds of files have to be deleted again.
        # A session may outlive its daemon for a moment, and could deadlock with this.
        self.sql("SET client_min_messages = error;"
                 "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                 " WHERE application_name = 'executord';"
                 "DROP SCHEMA IF EXISTS executord CASCADE")

    def sql(self, text):
        return self.cluster.sql(f"SET search_path = executord; {text}")

    def create_role(self, name, options=""):
        self.sql(f"CREATE ROLE {name} LOGIN {options}")
        self.callback(self.sql, f"SET client_min_messages = error; DROP OWNED BY {name} CASCADE;"
                                f"DROP ROLE {name}")

    def add(self, executors, **top):
        """A host that is not started yet."""
        folder = self.folder / f"host{len(self.hosts)}"
        folder.mkdir()
        host = Daemon(folder)
        host.save(executors, **{"database": self.url, **top})
        self.hosts.append(host)
        self.callback(self.finish, host)
        return host

    def start(self, *configs, **top):
        """A host for each config, all at the same moment. Each may record a first revision."""
        hosts = [self.add(executors, **top) for executors in configs]
        for host in hosts:
            host.launch()
        for host in hosts:
            host.await_ready()
        for host in hosts:
            until(lambda: len(host.status()["hosts"]) >= len(hosts))
        return hosts

    @staticmethod
    def finish(host):
        print(host.log[-10000:])
        if host.process and host.process.poll() is None:
            host.process.send_signal(signal.SIGCONT)
        host.finish()


@pytest.fixture
def fleet(cluster, folder, gate):
    """It ends before the gate does."""
    with Fleet(cluster, folder) as fleet:
        yield fleet


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def host_of(fleet, attempt):
    daemon = parent_of(parent_of(attempt.pid))
    return next(host for host in fleet.hosts if host.process.pid == daemon)
