"""The shared store: beside a plain queue on the same server, and with one host and with three."""
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from bench.cluster import Cluster, program
from bench.report import ABSENT, TARGET_COLUMNS, against, cell, divide, figure, print_table, verdict
from bench.runner import US, Bench, Results
from bench.scratch import Failed, Figures, Scratch, expect, wait_until
from bench.servers import Executord
from bench.suites.finish import ONE_AT_A_TIME, PIPELINED, finish_all, handler

DATABASE = "postgres"
CLIENTS = 16
THREADS = 16
SLEEPS_A_SECOND = 100
PLAIN_TABLE = "CREATE TABLE jobs (id bigserial PRIMARY KEY, payload bytea)"
PLAIN_PUT = "INSERT INTO jobs (payload) SELECT repeat('x', 128)::bytea"
PLAIN_TAKE = ("DELETE FROM jobs WHERE id = (SELECT id FROM jobs ORDER BY id LIMIT 1"
              " FOR UPDATE SKIP LOCKED) RETURNING payload")


class Host(Executord):
    def __init__(self, scratch: Scratch, url: str, executor: Mapping[str, object],
                 number: int = 0) -> None:
        self.number = number
        super().__init__(scratch, {"jobs": executor}, database=url)
        if self.status("")["hosts"] is None:
            raise Failed("the daemon is not on PostgreSQL")

    def choose_address(self) -> str:
        return str(self.scratch.sockets / f"host{self.number}")


def new_database(cluster: Cluster) -> str:
    cluster.sql("SET client_min_messages = error; DROP SCHEMA IF EXISTS executord CASCADE;"
                "DROP TABLE IF EXISTS jobs")
    cluster.sql("CHECKPOINT")
    return cluster.url(DATABASE)


def pgbench(cluster: Cluster, scratch: Scratch, script: str, count: int) -> float:
    """Runs a script about that many times, and returns how many times a second."""
    path = scratch.folder / "script.sql"
    path.write_text(script)
    done = subprocess.run(
        [program("pgbench"), "--no-vacuum", "--protocol=prepared", f"--client={CLIENTS}",
         "--jobs=2", f"--transactions={max(count // CLIENTS, 1)}", f"--file={path}",
         cluster.url(DATABASE)], capture_output=True, text=True)
    if done.returncode or not (rate := re.search(r"^tps = ([\d.]+)", done.stdout, re.MULTILINE)):
        raise Failed(f"pgbench: {done.stderr}")
    return float(rate[1])


def plain(bench: Bench, cluster: Cluster, backlog: bool, scratch: Scratch) -> Figures:
    new_database(cluster)
    cluster.sql(PLAIN_TABLE, DATABASE)
    count = int(10000 * bench.seconds)
    if not backlog:
        return {"rate": pgbench(cluster, scratch, f"{PLAIN_PUT};\n{PLAIN_TAKE};\n", count)}
    cluster.sql(f"{PLAIN_PUT} FROM generate_series(1, {count + CLIENTS}); ANALYZE jobs", DATABASE)
    return {"rate": pgbench(cluster, scratch, f"{PLAIN_TAKE};\n", count)}


def flowing(bench: Bench, cluster: Cluster, options: Mapping[str, object],
            scratch: Scratch) -> Figures:
    host = Host(scratch, new_database(cluster), handler(scratch, "worker"))
    return finish_all(bench, host, options)


def work_off(hosts: list[Host], count: int) -> Figures:
    """Times a backlog from the end of a pause."""
    hosts[0].ask("PAUSE jobs")
    wait_until("the pause", lambda: all(host.status()["state"] == "paused" for host in hosts))
    count = int(hosts[0].load("submit", depth=256, count=count)["count"])
    start = time.monotonic()
    hosts[0].ask("RESUME jobs")
    hosts[0].ask("DRAIN jobs")
    rate = count / (time.monotonic() - start)
    wait_until("the counts", lambda: not any(host.unfinished() for host in hosts))
    done = [host.status()["succeeded"] for host in hosts]
    expect("tasks succeeded", sum(done), count)
    return {"rate": rate, "least": 100 * min(done) / count, "most": 100 * max(done) / count}


def backlog(bench: Bench, cluster: Cluster, scratch: Scratch) -> Figures:
    host = Host(scratch, new_database(cluster), handler(scratch, "worker"))
    return {"rate": work_off([host], int(30000 * bench.seconds))["rate"]}


def sleeps(bench: Bench, cluster: Cluster, count: int, scratch: Scratch) -> Figures:
    url = new_database(cluster)
    executor = {"plugin": scratch.programs / "handlers/sleeper.so", "core": THREADS}
    hosts = [Host(scratch, url, executor, number) for number in range(count)]
    return work_off(hosts, int(3 * bench.seconds * count * THREADS * SLEEPS_A_SECOND))


def row_against(title: str, ours: Results, theirs: Results) -> list[str]:
    return [title, cell(ours, US), cell(theirs, "pgbench"),
            *against(divide(figure(ours, US), figure(theirs, "pgbench")), 3)]


def compare_with_pgbench(bench: Bench, cluster: Cluster) -> None:
    flow = bench.compare("flow", {US: partial(flowing, bench, cluster, ONE_AT_A_TIME),
                                  "pgbench": partial(plain, bench, cluster, False)})
    piped = bench.compare("piped", {US: partial(flowing, bench, cluster, PIPELINED)})
    stored = bench.compare("backlog", {US: partial(backlog, bench, cluster),
                                       "pgbench": partial(plain, bench, cluster, True)})
    print_table("Tasks finished a second with PostgreSQL, by 8 workers",
                ["Work", US, "A row a transaction", *TARGET_COLUMNS],
                [row_against("16 producers", flow, flow),
                 row_against("4 × 256 in flight; against the row above", piped, flow),
                 row_against("A stored backlog", stored, stored)])


def compare_hosts(bench: Bench, cluster: Cluster) -> None:
    found = bench.alternate({"1-host": partial(sleeps, bench, cluster, 1),
                             "3-hosts": partial(sleeps, bench, cluster, 3)})
    least, most = figure(found, "3-hosts", "least"), figure(found, "3-hosts", "most")
    shares = ABSENT
    if least is not None and most is not None:
        shares = f"{least:.0f}–{most:.0f}%; " + verdict("25–42%", 25 <= least and most <= 42)
    ratio = divide(figure(found, "3-hosts"), figure(found, "1-host"))
    print_table(f"Sleeps of 10 ms finished a second, by hosts of {THREADS} threads",
                ["Hosts", US, *TARGET_COLUMNS, "Each host's share"],
                [["1", cell(found, "1-host"), *[ABSENT] * 4],
                 ["3", cell(found, "3-hosts"), *against(ratio, 2.7), shares]])


def run(bench: Bench) -> None:
    # Not under BUILD, which the server's user may be unable to reach.
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/var/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        cluster = Cluster(folder / "data", folder / "sockets")
        cluster.create()
        try:
            cluster.start()
            compare_with_pgbench(bench, cluster)
            compare_hosts(bench, cluster)
        finally:
            cluster.stop()
