import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "gate")

from fleet import cluster, fleet  # noqa: E402, F401
from gate import Gate  # noqa: E402
from harness import Daemon  # noqa: E402

# A shell ignores it in background jobs, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def folder():
    """Unlike tmp_path, short enough for a socket and open to other users."""
    path = Path(tempfile.mkdtemp(prefix="executord-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def gate(folder):
    gate = Gate(folder / "gate.sock")
    yield gate
    gate.close()


@pytest.fixture
def daemon(folder, gate):
    """Not started yet. It ends before the gate does."""
    daemon = Daemon(folder)
    yield daemon
    print(daemon.log[-20000:])
    daemon.finish()
