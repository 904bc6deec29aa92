"""Empty tasks through a pool in one process."""
from functools import partial

from bench.report import TARGET_COLUMNS, against, best_rate, cell, divide, figure, print_table
from bench.runner import US, Bench, Results, Trial
from bench.scratch import Figures, Scratch
from bench.servers import Executord

ROUND = 100_000  # as in pools/contender.h
JAVA_QUEUES = ["ArrayBlockingQueue", "LinkedBlockingQueue", "LinkedTransferQueue"]


def ours(arguments: tuple[float, int, int], scratch: Scratch) -> Figures:
    server = Executord(scratch, {"jobs": {"core": arguments[2], "queue": ROUND}})
    return scratch.measure(scratch.programs / "pools/executor", *arguments, server.address)


def glib(arguments: tuple[float, int, int], scratch: Scratch) -> Figures:
    return scratch.measure(scratch.programs / "pools/glib", *arguments, "-")


def java(arguments: tuple[float, int, int], queue: str, scratch: Scratch) -> Figures:
    # A heap of fixed size, with the collector for throughput.
    return scratch.measure("java", "-XX:+UseParallelGC", "-Xms256m", "-Xmx256m",
                           "-cp", scratch.programs / "pools", "Pools", *arguments, queue)


def compare(bench: Bench, case: str, producers: int, threads: int) -> Results:
    """Java's figure is that of its best queue for this case."""
    arguments = (bench.seconds / 2, producers, threads)
    javas: dict[str, Trial] = {f"java {queue}": partial(java, arguments, queue)
                               for queue in JAVA_QUEUES}
    found = bench.compare(
        case, {US: partial(ours, arguments), "glib": partial(glib, arguments), **javas})
    if queues := {name: found[name] for name in javas if name in found}:
        best = best_rate(queues)
        found["java"] = {"rate": best} if best else {}
    return found


def row(title: str, found: Results, must: float, goal: float) -> list[str]:
    return [title, *(cell(found, name) for name in (US, "java", "glib")),
            *against(divide(figure(found, US), figure(found, "java")), must, goal)]


def run(bench: Bench) -> None:
    rows = []
    for producers in (1, 4):
        for threads in (2, 8):
            found = compare(bench, f"{producers}on{threads}", producers, threads)
            rows.append(row(f"{producers} on {threads}", found, 1, 2)
                        + against(divide(figure(found, US), figure(found, "glib")), 3)[:2])
    columns = [US, "Java", "GLib", "To Java", *TARGET_COLUMNS[1:]]
    print_table("Embedded pool: empty tasks a second",
                ["Producers on threads", *columns, "To GLib", "Must"], rows)
    print_table("Embedded pool: submit and wait, a second", ["Callers on threads", *columns],
                [row("1 on 2", compare(bench, "round-trip", 0, 2), 2, 10)])
