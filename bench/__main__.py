"""Measures executord beside its peers. Tables go to standard output, progress to standard error."""
import argparse
import os
import platform
import resource
import signal
import sys
import time
from pathlib import Path

from bench.runner import PEERS, Bench, note
from bench.scratch import output_of
from bench.suites import embedded, finish, latency, postgres, process, scale, submit, wide

SUITES = {"submit": submit.run, "finish": finish.run, "latency": latency.run,
          "embedded": embedded.run, "cli": process.cli, "idle": process.idle,
          "scale": scale.run, "wide": wide.run, "postgres": postgres.run}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--suites", nargs="+", choices=list(SUITES))
    parser.add_argument("--cases", nargs="+", default=[], help="names as in the progress lines")
    parser.add_argument("--peers", nargs="+", choices=[*PEERS, "none"], default=PEERS)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.8)
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_args()
    if min(arguments.runs, arguments.seconds, arguments.scale) <= 0:
        parser.error("--runs, --seconds and --scale must be above 0")
    return arguments


def describe(bench: Bench) -> str:
    file_system = output_of("findmnt", "-nfo", "FSTYPE", "-T", bench.scratch_root).strip()
    text = (f"{len(os.sched_getaffinity(0))} CPUs, Linux {platform.release()}, {file_system}, "
            f"load {os.getloadavg()[0]:.1f} at the start. Medians of {bench.runs} runs of "
            f"{bench.seconds:g} s. A ratio above 1 is in executord's favour.")
    if file_system in ("tmpfs", "ramfs"):
        text += "\n\n**BUILD is not on a disk, so the synced figures mean nothing.**"
    return text


def main() -> int:
    arguments = parse_arguments()
    bench = Bench(arguments.build.resolve(), arguments.runs, arguments.seconds, arguments.scale,
                  arguments.cases, arguments.peers)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    bench.scratch_root.mkdir(parents=True, exist_ok=True)
    print(describe(bench), flush=True)
    for name in arguments.suites or SUITES:
        start = time.monotonic()
        SUITES[name](bench)
        note(f"{name} took {time.monotonic() - start:.0f} s")
    if unknown := set(bench.cases) - set(bench.known_cases):
        bench.failures.append(f"there is no case {', '.join(sorted(unknown))}; these suites have "
                              + ", ".join(dict.fromkeys(bench.known_cases)))
    for failure in bench.failures:
        note(f"Failed: {failure}")
    return 1 if bench.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
