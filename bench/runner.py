"""Runs the contenders of a case in turn, each time from scratch, and takes medians."""
import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bench.scratch import Failed, Figures, Scratch

US = "executord"
PEERS = ["redis", "beanstalkd", "gearmand", "java", "glib"]

Trial = Callable[[Scratch], Figures]
Results = dict[str, Figures]  # by contender; one that failed has no figures


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def medians(runs: list[Figures]) -> Figures:
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


@dataclass
class Bench:
    build: Path
    runs: int
    seconds: float
    scale: float
    cases: list[str]
    peers: list[str]
    known_cases: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def scratch_root(self) -> Path:
        return self.build / "bench" / "scratch"

    @property
    def warm_up(self) -> float:
        return min(self.seconds, 1) / 5

    def scratch(self) -> Scratch:
        return Scratch(self.build, self.scratch_root)

    def selects(self, case: str) -> bool:
        self.known_cases.append(case)
        return not self.cases or case in self.cases

    def compare(self, case: str, trials: Mapping[str, Trial], runs: int = 0) -> Results:
        """One case, by contender. A peer's variants are named `peer variant`."""
        if not self.selects(case):
            return {}
        left_out = set(PEERS) - set(self.peers)
        chosen = {name: trial for name, trial in trials.items() if name.split()[0] not in left_out}
        return self.take_turns(f"{case} ", chosen, runs or self.runs)

    def alternate(self, cases: Mapping[str, Trial]) -> Results:
        """Cases that have no peer, and are compared with each other."""
        chosen = {case: trial for case, trial in cases.items() if self.selects(case)}
        return self.take_turns("", chosen, self.runs)

    def take_turns(self, prefix: str, trials: Mapping[str, Trial], runs: int) -> Results:
        names = list(trials)
        samples: dict[str, list[Figures]] = {name: [] for name in names}
        for _ in range(runs):
            for name in names:
                if all(samples[name]):
                    samples[name].append(self.attempt(prefix + name, trials[name]))
            names = names[1:] + names[:1]
        return {name: medians(found) if all(found) else {} for name, found in samples.items()}

    def attempt(self, title: str, trial: Trial) -> Figures:
        with self.scratch() as scratch:
            try:
                figures = trial(scratch)
            except (Failed, OSError) as error:
                self.failures.append(f"{title}: {error}")
                note(f"{title}: {error}\n{scratch.log_tail()}")
                return {}
        figures = {name: value for name, value in figures.items()
                   if name not in ("count", "start_ns")}
        note(f"{title}: " + ", ".join(f"{name} {value:,.2f}" for name, value in figures.items()))
        return figures
