"""Large backlogs. Each is filled once, through the socket."""
import os
import time
from collections.abc import Callable
from functools import partial

from bench.report import cell, limit_row, print_table
from bench.runner import US, Bench, medians
from bench.scratch import Failed, Figures, Scratch, expect, figures_from, wait_until
from bench.servers import Executord, echoing_plugin, paused_executord

FILL = {"connections": 4, "depth": 256}
# The executors whose callers must not notice the backlog, and whether each is durable.
BYSTANDERS = {"memory": False, "durable": True}


def restart_cold(server: Executord) -> Figures:
    """After SIGKILL, and with the database out of the page cache."""
    server.kill()
    for path in server.scratch.folder.glob("tasks.db*"):
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    server.start()
    return {"start": server.start_seconds}


def relative_costs(bench: Bench, full: Executord) -> Figures:
    with bench.scratch() as scratch:
        servers = (paused_executord(scratch), full)
        costs = {}
        for role, connections in (("status", 1), ("submit", 16)):
            rates = []
            for server in servers:
                server.load(role, connections=connections, seconds=bench.warm_up)
                rates.append(server.load(role, connections=connections, seconds=bench.seconds / 2))
            costs[role] = rates[0]["rate"] / rates[1]["rate"]
    return costs


def waiting(bench: Bench, count: int, scratch: Scratch) -> Figures:
    server = paused_executord(scratch)
    fill = server.load("submit", count=count, **FILL)["rate"]
    peak = server.memory_mib("VmHWM")
    starts = medians([restart_cold(server) for _ in range(bench.runs)])
    expect("tasks stored after SIGKILL", server.unfinished(), count)
    costs = medians([relative_costs(bench, server) for _ in range(bench.runs)])
    server.ask("RESUME jobs")
    time.sleep(bench.seconds)
    return {"fill": fill, **starts, **costs, "memory": max(peak, server.memory_mib("VmHWM"))}


def with_bystanders(scratch: Scratch) -> Executord:
    server = paused_executord(scratch, {name: echoing_plugin(scratch, durable=durable)
                                        for name, durable in BYSTANDERS.items()})
    for name in BYSTANDERS:
        server.load("call", executor=name, count=100)
    return server


def watch_bystanders(server: Executord, event: Callable[[], object]) -> Figures:
    """Calls each about once a millisecond, for as long as the event takes."""
    callers = {name: server.start_load("call", executor=name, pause_ns=1_000_000)
               for name in BYSTANDERS}
    time.sleep(0.1)
    ran, start = server.scratch.tally(), time.monotonic()
    event()
    figures = {"rate": (server.scratch.tally() - ran) / (time.monotonic() - start)}
    for name, caller in callers.items():
        caller.terminate()
        found = figures_from(caller)
        figures |= {f"{name} {rank}": found[rank] for rank in ("p99", "max")}
    return figures


def quiet(bench: Bench, _count: int, scratch: Scratch) -> Figures:
    return watch_bystanders(with_bystanders(scratch), lambda: time.sleep(3 * bench.seconds))


def due_together(bench: Bench, count: int, scratch: Scratch) -> Figures:
    """A trial fill tells how far ahead the common moment must be."""
    with bench.scratch() as other:
        rate = paused_executord(other).load("submit", count=count // 10 + 1, option="DELAY",
                                            first=3_600_000, values=1, **FILL)["rate"]
    server = with_bystanders(scratch)
    server.ask("RESUME jobs")
    due = time.monotonic() + 2 * count / rate + 1
    server.load("submit", count=count, option="DELAY", due_ns=int(due * 1e9), **FILL)
    spare = due - 0.2 - time.monotonic()
    if spare < 0:
        raise Failed("the fill took over twice as long as its first tenth predicted")
    expect("tasks delayed", server.status()["delayed"], count)
    time.sleep(spare)
    figures = watch_bystanders(server, lambda: server.ask("DRAIN jobs"))
    expect("tasks run", scratch.tally(), count)
    return figures


def behind_key(bench: Bench, count: int, scratch: Scratch) -> Figures:
    """Only the first few seconds, since each of these tasks waits for a sync."""
    server = with_bystanders(scratch)
    server.load("submit", count=count, option="KEY", values=1, **FILL)
    expect("tasks behind the key", server.status()["behind_key"], count - 1)

    def work() -> None:
        server.ask("RESUME jobs")
        wait_until("the first task", lambda: scratch.tally() > 0)
        time.sleep(3 * bench.seconds)

    return watch_bystanders(server, work)


def run(bench: Bench) -> None:
    million = max(1, round(1_000_000 * bench.scale))
    for case, count in (("1m", million), ("10m", 10 * million)):
        found = bench.compare(case, {US: partial(waiting, bench, count)}, runs=1)
        print_table(f"With {count:,} tasks waiting", ["Cost", US, "Must"], [
            limit_row("Seconds from start to first answer", found, "start", 1),
            limit_row("Peak resident memory in MiB", found, "memory", 64),
            limit_row("A submit, in times an empty daemon's", found, "submit", 1.3),
            limit_row("`STATUS`, in times an empty daemon's", found, "status", 1.3),
            ["Submits a second while filling", cell(found, US, "fill"), ""]])

    rows = []
    for case, title, trial in (("quiet", "Nothing", quiet),
                               ("due", f"{million:,} tasks fall due together", due_together),
                               ("one-key", f"{million:,} tasks behind one `KEY`", behind_key)):
        found = bench.compare(case, {US: partial(trial, bench, million)}, runs=1)
        rows.append([title, *(cell(found, US, f"{name} {rank}")
                              for name in BYSTANDERS for rank in ("p99", "max")), cell(found, US)])
    print_table("Calls to other executors in µs, from one run",
                ["Meanwhile", "Not durable, p99", "Longest", "Durable, p99", "Longest",
                 "Its own tasks a second"], rows)
