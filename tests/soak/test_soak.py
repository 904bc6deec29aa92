"""Under a long mixed workload no task is lost, and nothing that a process holds keeps growing."""
import os
import re
import statistics
import time
from pathlib import Path

from harness import Daemon
from workload import MIX, Workload

SECONDS = float(os.environ.get("SOAK_SECONDS", 1200))
ROUND_SECONDS = 0.2
# How far a median may rise from the second quarter of the run to the last. The first quarter fills
# what is bounded: kept results, the history and the -wal file.
ALLOWED_RISE = {"daemon KiB": 4096, "daemon descriptors": 8, "daemon threads": 4,
                "supervisor KiB": 256, "supervisor descriptors": 4, "handler processes": 3,
                "service KiB": 256, "service descriptors": 0, "service threads": 3,
                "disk KiB": 4096}


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def held_by(name, pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return {f"{name} KiB": int(re.search(r"RssAnon:\s+(\d+)", status)[1]),
            f"{name} threads": int(re.search(r"Threads:\s+(\d+)", status)[1]),
            f"{name} descriptors": len(os.listdir(f"/proc/{pid}/fd"))}


def supervisor_of(pid):
    """The last of the copies of itself that the daemon forked."""
    program = os.readlink(f"/proc/{pid}/exe")
    copies = [child for child in children(pid) if os.readlink(f"/proc/{child}/exe") == program]
    return supervisor_of(copies[0]) if copies else pid


def sample(daemon, supervisor, service):
    files = daemon.folder.glob(daemon.database.name + "*")
    return {**held_by("daemon", daemon.process.pid), **held_by("supervisor", supervisor),
            **held_by("service", service.pid), "handler processes": len(children(supervisor)),
            "disk KiB": sum(file.stat().st_size for file in files) // 1024}


def run(daemon, workload):
    workload.start()
    supervisor = supervisor_of(daemon.process.pid)
    samples = []
    end = time.monotonic() + SECONDS
    while (began := time.monotonic()) < end:
        workload.run_round()
        samples.append(sample(daemon, supervisor, workload.resident))
        time.sleep(max(0, began + ROUND_SECONDS - time.monotonic()))
    for name in MIX:
        count = workload.counts[name]
        daemon.await_status(name, submitted=count, succeeded=count, queued=0, active=0, backlog=0)
    daemon.await_status("stuck", active=0, backlog=0)
    return samples


def medians_by_quarter(samples, figure):
    size = len(samples) // 4
    return [statistics.median_low(each[figure] for each in samples[quarter * size:][:size])
            for quarter in range(4)]


def test_soak(tmp_path):
    daemon = Daemon(tmp_path)
    workload = Workload(daemon)
    try:
        samples = run(daemon, workload)
    finally:
        workload.close()
        daemon.finish()

    medians = {figure: medians_by_quarter(samples, figure) for figure in ALLOWED_RISE}
    print("\n" + ", ".join(f"{name}: {count}" for name, count in sorted(workload.counts.items())))
    print("Medians of each quarter:")
    for figure, quarters in medians.items():
        print(f"{figure:24}" + "".join(f"{median:10}" for median in quarters))
    assert not {figure: quarters for figure, quarters in medians.items()
                if quarters[3] - quarters[1] > ALLOWED_RISE[figure]}
