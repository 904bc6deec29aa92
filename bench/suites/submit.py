"""Synced submits with no consumer, and the disk's own limit."""
from functools import partial

from bench.report import (TARGET_COLUMNS, against, best_rate, cell, divide, figure, print_table,
                          times)
from bench.runner import US, Bench
from bench.scratch import Figures, Scratch, expect
from bench.servers import QUEUES, paused_executord

CONTENDERS = [US, *QUEUES]
# Connections, requests in flight on each, and the ratio to reach.
SHAPES = [(1, 1, 1.2), (16, 1, 1.2), (64, 1, 1.2), (1, 256, 1.3), (4, 256, 1.3)]


def submit(bench: Bench, contender: str, shape: dict[str, int], scratch: Scratch) -> Figures:
    server = paused_executord(scratch) if contender == US else QUEUES[contender](scratch)
    warm_up = server.load("submit", seconds=bench.warm_up, **shape)
    figures = server.load("submit", seconds=bench.seconds, **shape)
    server.kill()
    server.start()
    expect("tasks stored after SIGKILL", server.unfinished(), warm_up["count"] + figures["count"])
    return {"rate": figures["rate"]}


def sync(bench: Bench, how: str, scratch: Scratch) -> Figures:
    return scratch.measure(scratch.programs / "probes/sync", bench.seconds / 2, "pages", how)


def run(bench: Bench) -> None:
    rows = []
    results = {}
    for connections, depth, must in SHAPES:
        shape = {"connections": connections, "depth": depth}
        found = results[connections, depth] = bench.compare(
            f"{connections}x{depth}",
            {name: partial(submit, bench, name, shape) for name in CONTENDERS})
        rows.append([f"{connections} × {depth}", *(cell(found, name) for name in CONTENDERS),
                     *against(divide(figure(found, US), best_rate(found)), must, 2)])
    print_table("Synced submits a second",
                ["Connections × in flight", *CONTENDERS, *TARGET_COLUMNS], rows)

    ways = ["overwriting", "appending"]
    disk = bench.compare("disk", {how: partial(sync, bench, how) for how in ways})
    print_table("The disk's limit", ["`fdatasync` of one page", "A second", "1 × 1 reaches"],
                [[how.capitalize(), cell(disk, how),
                  times(divide(figure(results[1, 1], US), figure(disk, how)))] for how in ways])
