"""The benchmark's driver and load generator still fit the daemon."""
import re
import subprocess
import sys

from harness import BUILD, PATIENCE, ROOT


def test_a_case_without_peers_prints_its_row():
    """The driver exits with 1 unless every accepted task ran exactly once."""
    bench = subprocess.run(
        [sys.executable, "-m", "bench", "--build", BUILD.resolve(), "--suites", "finish",
         "--cases", "worker", "--peers", "none", "--runs", "1", "--seconds", "0.05"],
        cwd=ROOT, capture_output=True, text=True, timeout=PATIENCE)
    assert bench.returncode == 0, bench.stderr
    assert re.search(r"^\| 16 producers, 8 workers \| [\d,.]+ \| – \|", bench.stdout, re.MULTILINE)
