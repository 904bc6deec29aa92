"""What the programs cost as processes: a whole `executorctl submit`, and a daemon at rest."""
import os
import shutil
import time
from functools import partial

from bench.report import (TARGET_COLUMNS, against, best_rate, cell, divide, figure, limit_row,
                          print_table)
from bench.runner import US, Bench
from bench.scratch import Figures, Scratch, expect, wait_until
from bench.servers import Executord, Redis, Server, counting_plugin, paused_executord

PAYLOAD = "x" * 128
# A multiple of the 2 s at which the daemon looks at its config.
IDLE_SECONDS = 2
SERVICES = 500


def submit_by_process(seconds: float, server: Server, *command: object,
                      stdin: object = os.devnull) -> Figures:
    figures = server.scratch.measure(server.scratch.programs / "probes/spawn", seconds, 1, stdin,
                                     *command)
    expect("tasks stored", server.unfinished(), figures["count"])
    return figures


def executorctl(bench: Bench, scratch: Scratch) -> Figures:
    server = paused_executord(scratch)
    return submit_by_process(bench.seconds / 2, server, scratch.build / "executorctl",
                             "-s", server.address, "submit", "jobs", PAYLOAD)


def redis_cli(bench: Bench, request: str, scratch: Scratch) -> Figures:
    server = Redis(scratch) if request == "LPUSH" else paused_executord(scratch)
    return submit_by_process(bench.seconds / 2, server, shutil.which("redis-cli"),
                             "-s", server.address, request, "jobs", PAYLOAD)


def cli(bench: Bench) -> None:
    trials = {US: partial(executorctl, bench), "redis LPUSH": partial(redis_cli, bench, "LPUSH"),
              "redis SUBMIT": partial(redis_cli, bench, "SUBMIT")}
    found = bench.compare("process", trials)
    print_table("Synced submits a second, each a whole process",
                ["Work", "`executorctl`", "`redis-cli` to Redis", "`redis-cli` to executord",
                 *TARGET_COLUMNS],
                [["One at a time", *(cell(found, name) for name in trials),
                  *against(divide(figure(found, US), best_rate(found)), 1)]])


def rest(used: bool, scratch: Scratch) -> Figures:
    names = ["jobs", *(f"jobs{index}" for index in range(99))]
    server = Executord(scratch, dict.fromkeys(names, counting_plugin(scratch)))
    if used:
        accepted = server.load("submit", executors=99, connections=16, count=1000)["count"]
        accepted += server.load("submit", count=10)["count"]
        for name in names:
            server.ask(f"DRAIN {name}")
        expect("tasks run", scratch.tally(), accepted)
    return cost_of_waiting(server)


def attached(scratch: Scratch) -> Figures:
    server = Executord(scratch, {"pool": {"core": 1, "max": 4, "autoscale": {"min": 1}},
                                 "jobs": counting_plugin(scratch)})
    scratch.start(scratch.programs / "probes/services", server.address, SERVICES)
    wait_until("the services to join", lambda: len(server.status("pool")["instances"]) == SERVICES)
    figures = cost_of_waiting(server)
    expect("services attached", len(server.status("pool")["instances"]), SERVICES)
    return figures


def cost_of_waiting(server: Executord) -> Figures:
    time.sleep(0.3)
    before = server.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    return {"cpu": (server.cpu_seconds() - before) / IDLE_SECONDS * 100,
            "memory": server.memory_mib("RssAnon")}


def idle(bench: Bench) -> None:
    rows = []
    for case, when in (("fresh", "just started"), ("used", "after each has run tasks")):
        found = bench.compare(case, {US: partial(rest, case == "used")})
        rows += [limit_row(f"CPU in %, {when}", found, "cpu", 0.1),
                 limit_row(f"Anonymous memory in MiB, {when}", found, "memory", 8)]
    found = bench.compare("services", {US: attached})
    rows.append(limit_row(f"CPU in %, with {SERVICES} services attached instead", found, "cpu", 5))
    print_table("An idle daemon with 100 executors", ["Cost", US, "Must"], rows)
