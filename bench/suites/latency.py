"""From submit to result, with one caller, one consumer and no persistence."""
from functools import partial

from bench.report import TARGET_COLUMNS, against, cell, divide, figure, peer_figures, print_table
from bench.runner import Bench, Trial
from bench.scratch import Figures, Scratch
from bench.servers import QUEUES, Executord, Server, echoing_plugin

TARGETS = {"worker": (1, 2), "plugin": (2, 4)}


def call(bench: Bench, server: Server) -> Figures:
    """The load generator compares every result with its payload."""
    server.load("call", seconds=bench.warm_up)
    return server.load("call", seconds=bench.seconds)


def ours(bench: Bench, kind: str, scratch: Scratch) -> Figures:
    handler = (echoing_plugin(scratch) if kind == "plugin"
               else {"worker": [scratch.build / "examples/worker"]})
    return call(bench, Executord(scratch, {"jobs": dict(handler, durable=False, core=1)}))


def peer(bench: Bench, name: str, scratch: Scratch) -> Figures:
    server = QUEUES[name](scratch, durable=False)
    server.start_consumers("respond", 1)
    return call(bench, server)


def run(bench: Bench) -> None:
    trials: dict[str, Trial] = {kind: partial(ours, bench, kind) for kind in TARGETS}
    found = bench.compare("call", trials | {name: partial(peer, bench, name) for name in QUEUES})
    peers = {name: found[name] for name in QUEUES if name in found}
    print_table(
        "Submit to result in µs, not durable", ["Handler", "executord", *QUEUES, *TARGET_COLUMNS],
        [[f"`{kind}`, {rank}", *(cell(found, name, rank) for name in (kind, *QUEUES)),
          *against(divide(min(peer_figures(peers, rank), default=None), figure(found, kind, rank)),
                   *TARGETS[kind])]
         for kind in TARGETS for rank in ("p50", "p99")])
