"""Durable tasks finished a second: from the first submit until the server holds none."""
import os
import time
from collections.abc import Mapping
from functools import partial

from bench.report import (ABSENT, TARGET_COLUMNS, against, best_rate, cell, divide, figure,
                          print_table)
from bench.runner import US, Bench
from bench.scratch import Figures, Scratch, expect, wait_until
from bench.servers import QUEUES, Executord, Server, counting_plugin

CONSUMERS = 8
# Producers wait at this backlog, so that the rate is one that could go on for ever.
ONE_AT_A_TIME = {"connections": 16, "backlog": 5000}
PIPELINED = {"connections": 4, "depth": 256, "backlog": 20000}


def finish_all(bench: Bench, server: Server, options: Mapping[str, object]) -> Figures:
    scratch = server.scratch
    accepted = 0.0
    for seconds in (bench.warm_up, bench.seconds):
        figures = server.load("submit", seconds=seconds, **options)
        accepted += figures["count"]
        # The tally comes first because reading it costs the server nothing.
        wait_until("the tasks to run",
                   lambda: scratch.tally() >= accepted or server.process.poll() is not None)
        wait_until("the acknowledgements", lambda: server.unfinished() == 0)
        elapsed_ns = time.monotonic_ns() - figures["start_ns"]
    expect("tasks run", scratch.tally(), accepted)
    if isinstance(server, Executord):
        expect("tasks succeeded", server.succeeded(), accepted)
    return {"rate": figures["count"] * 1e9 / elapsed_ns}


def handler(scratch: Scratch, kind: str) -> dict[str, object]:
    program = scratch.programs / "handlers" / kind
    if kind == "plugin":
        return counting_plugin(scratch)
    if kind == "http":
        path = scratch.sockets / "http"
        scratch.start(program, path)
        wait_until("the HTTP server", path.exists)
        return {"http": "http://localhost/", "unix_socket": path, "core": CONSUMERS}
    return {kind: [program], "core": CONSUMERS}


def ours(bench: Bench, kind: str, options: Mapping[str, object], scratch: Scratch) -> Figures:
    return finish_all(bench, Executord(scratch, {"jobs": handler(scratch, kind)}), options)


def peer(bench: Bench, name: str, scratch: Scratch) -> Figures:
    server = QUEUES[name](scratch)
    server.start_consumers("consume", CONSUMERS)
    return finish_all(bench, server, ONE_AT_A_TIME)


def spawn(bench: Bench, scratch: Scratch) -> Figures:
    figures = scratch.measure(scratch.programs / "probes/spawn", bench.seconds, CONSUMERS,
                              os.devnull, scratch.programs / "handlers/command")
    expect("commands run", scratch.tally(), figures["count"])
    return figures


def run(bench: Bench) -> None:
    worker = bench.compare("worker", {US: partial(ours, bench, "worker", ONE_AT_A_TIME),
                                      **{name: partial(peer, bench, name) for name in QUEUES}})
    pipelined = bench.compare("pipelined", {US: partial(ours, bench, "plugin", PIPELINED)})
    print_table("Durable tasks finished a second", ["Work", US, *QUEUES, *TARGET_COLUMNS], [
        ["16 producers, 8 workers", *(cell(worker, name) for name in (US, *QUEUES)),
         *against(divide(figure(worker, US), best_rate(worker)), 2, 4)],
        ["4 × 256 in flight, a plugin; against the row above", cell(pipelined, US),
         *[ABSENT] * len(QUEUES),
         *against(divide(figure(pipelined, US), best_rate(worker)), 8, 15)]])

    command = bench.compare("command", {
        US: partial(ours, bench, "command", {**ONE_AT_A_TIME, "backlog": 100}),
        "posix_spawn": partial(spawn, bench)})
    rows = [["`command`", cell(command, US), cell(command, "posix_spawn"),
             *against(divide(figure(command, US), best_rate(command)), 0.8)]]
    for kind in ("worker", "plugin", "http"):
        found = worker if kind == "worker" else bench.compare(
            kind, {US: partial(ours, bench, kind, ONE_AT_A_TIME)})
        rows.append([f"`{kind}`", cell(found, US), *[ABSENT] * 4])
    print_table("Durable tasks finished a second by each handler, with 16 producers",
                ["Handler", US, "Bare `posix_spawn`", *TARGET_COLUMNS], rows)
