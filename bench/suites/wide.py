"""Each interface, option and large setting, against the plain case."""
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.report import cell, divide, figure, print_table, times
from bench.runner import Bench
from bench.scratch import Failed, Figures, Scratch, expect, figures_from, wait_until
from bench.servers import Executord, counting_plugin, echoing_plugin, paused_executord
from bench.suites.finish import PIPELINED, finish_all
from bench.suites.process import submit_by_process

SIZES = {"16 B": 16, "4 KiB": 4 << 10, "1 MiB": 1 << 20}
Interface = Callable[[Executord, float, int], Figures]


def payload_file(scratch: Scratch, size: int) -> Path:
    path = scratch.folder / "payload"
    path.write_bytes(b"x" * size)
    return path


def by_library(server: Executord, seconds: float, size: int) -> Figures:
    scratch = server.scratch
    figures = scratch.measure(scratch.programs / "probes/library", seconds, server.address, size)
    expect("tasks stored", server.unfinished(), figures["count"])
    return figures


def by_cli(server: Executord, seconds: float, size: int) -> Figures:
    return submit_by_process(seconds, server, server.scratch.build / "executorctl",
                             "-s", server.address, "submit", "jobs",
                             stdin=payload_file(server.scratch, size))


def by_stock_client(server: Executord, seconds: float, size: int) -> Figures:
    server.scratch.start("redis-cli", "-s", server.address, "-r", -1, "-x", "SUBMIT", "jobs",
                         stdin=payload_file(server.scratch, size), stdout=subprocess.DEVNULL)
    return count_backlog(server, seconds)


def by_http(server: Executord, seconds: float, size: int) -> Figures:
    """curl repeats its request on one connection, once for each number in the fragment."""
    headers = server.scratch.folder / "headers"
    headers.write_text(f"Authorization: Bearer {server.ask('TOKEN')}\n")
    server.scratch.start("curl", "-sS", "--noproxy", "*", "-H", f"@{headers}",
                         "--data-binary", f"@{payload_file(server.scratch, size)}",
                         f"http://{server.top['listen']}/api/executors/jobs/tasks#[1-100000000]",
                         stdout=subprocess.DEVNULL)
    return count_backlog(server, seconds)


def count_backlog(server: Executord, seconds: float) -> Figures:
    time.sleep(0.05)
    before, start = server.unfinished(), time.monotonic()
    time.sleep(seconds)
    if not (count := server.unfinished() - before):
        raise Failed("no task was stored")
    return {"rate": count / (time.monotonic() - start)}


INTERFACES: dict[str, tuple[str, Interface]] = {
    "library": ("The C library", by_library),
    "stock": ("A stock Redis client", by_stock_client),
    "curl": ("HTTP, with curl", by_http),
    "executorctl": ("`executorctl`, a process each", by_cli),
}


def submit_through(bench: Bench, interface: Interface, size: int, scratch: Scratch) -> Figures:
    return interface(paused_executord(scratch, listens=interface is by_http), bench.seconds, size)


def interfaces(bench: Bench) -> None:
    rows = []
    for case, (title, interface) in INTERFACES.items():
        found = bench.compare(case, {name: partial(submit_through, bench, interface, size)
                                     for name, size in SIZES.items()})
        rows.append([title, *(cell(found, name) for name in SIZES)])
    print_table("Synced submits a second, one at a time", ["Interface", *SIZES], rows)


# By case: a title, the executor's settings, and the load generator's options.
VARIANTS: dict[str, tuple[str, dict[str, object], dict[str, object]]] = {
    "plain": ("Plain", {}, {}),
    "unique": ("`UNIQUE`, random keys", {}, {"option": "UNIQUE"}),
    "key": ("`KEY`, 1,000 keys", {}, {"option": "KEY", "values": 1000}),
    "priority": ("`PRIORITY`, 10 levels", {"order": "priority"},
                 {"option": "PRIORITY", "values": 10}),
    "delay": ("`DELAY`, 1 to 10 ms", {}, {"option": "DELAY", "first": 1, "values": 10}),
    "executors": ("1,000 executors", {}, {"executors": 1000}),
    "connections": ("5,000 connections, one in flight each", {}, {"connections": 5000, "depth": 1}),
    "threads": ("512 threads", {"core": 512}, {}),
}


def finish_variant(bench: Bench, case: str, scratch: Scratch) -> Figures:
    _, settings, options = VARIANTS[case]
    others = [f"jobs{index}" for index in range(1000 if "executors" in options else 0)]
    server = Executord(scratch, dict.fromkeys(["jobs", *others],
                                              counting_plugin(scratch, **settings)))
    return finish_all(bench, server, {**PIPELINED, **options})


def variants(bench: Bench) -> None:
    found = bench.alternate({case: partial(finish_variant, bench, case) for case in VARIANTS})
    print_table("Durable tasks finished a second by a plugin, with 4 × 256 in flight",
                ["With", "A second", "Of plain"],
                [[title, cell(found, case),
                  times(divide(figure(found, case), figure(found, "plain")))]
                 for case, (title, _, _) in VARIANTS.items()])


UPKEEP = {"calm": "Nothing but its own checkpoints",
          "reloads": "Reloads that change 100 executors, 10 a second",
          "retention": "Retention, at `keep_bytes: 64KiB`",
          "checkpoints": "Checkpoints, from a writer of 1 MiB payloads"}


def reach_retention(server: Executord) -> None:
    oldest = server.ask("SUBMIT jobs first")
    server.load("call", connections=16, count=1000)
    wait_until("retention", lambda: server.reply(f"TASK {oldest}").startswith("-NOTFOUND"))


def call_during(bench: Bench, case: str, scratch: Scratch) -> Figures:
    def executors(queue: int) -> dict[str, object]:
        others = {f"other{index}": counting_plugin(scratch, queue=queue) for index in range(99)}
        keep = {"keep_bytes": "64KiB"} if case == "retention" else {}
        return {"jobs": echoing_plugin(scratch, queue=queue, **keep), **others}

    server = Executord(scratch, executors(1000))
    if case == "retention":
        reach_retention(server)
    server.load("call", connections=16, seconds=bench.warm_up)
    callers = server.start_load("call", connections=16, seconds=bench.seconds)
    if case == "checkpoints":
        server.load("submit", executor="other0", size=1 << 20, pause_ns=10_000_000,
                    seconds=bench.seconds)
    queue = 1000
    while case == "reloads" and callers.poll() is None:
        queue += 1
        server.configure(executors(queue))
        server.ask("RELOAD")
        time.sleep(0.1)
    return figures_from(callers)


def upkeep(bench: Bench) -> None:
    found = bench.alternate({case: partial(call_during, bench, case) for case in UPKEEP})
    rows = [[title, *(cell(found, case, name) for name in ("p50", "p99", "max", "rate"))]
            for case, title in UPKEEP.items()]
    print_table("Durable calls to a plugin in µs, with 16 callers",
                ["During", "p50", "p99", "Longest", "Calls a second"], rows)


def run(bench: Bench) -> None:
    brief = replace(bench, seconds=bench.seconds / 2)
    interfaces(brief)
    variants(brief)
    upkeep(bench)
