"""Each allocation and thread of the library and the pool fails in turn: once, then for good."""
import subprocess

import pytest

from harness import BUILD


@pytest.mark.parametrize("scenario, least_runs",
                         [("requests", 20), ("opening", 60), ("embedded", 60), ("pool", 10)])
def test_running_out_of_memory_loses_nothing(daemon, scenario, least_runs):
    daemon.start({"upper": {"plugin": BUILD / "examples/plugin.so", "durable": False},
                  "embedded": {"core": 2, "max": 3, "queue": 2}})
    done = subprocess.run([BUILD / "tests/e2e/starved", daemon.socket.name, scenario],
                          cwd=daemon.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    runs, certain, uncertain = map(int, done.stdout.split())
    print(runs, "runs")
    assert runs >= least_runs
    assert certain <= daemon.status("upper")["submitted"] <= certain + uncertain
    daemon.await_status("embedded", instances=[])
