"""An instance of an embedded executor that reports whatever figures a test gives it."""
from harness import until

FIELDS = ("threads active queued oldest_wait_ns waiting_on_own submitted succeeded failed "
          "cancelled rejected_capacity rejected_shutdown discarded expired caller_runs "
          "deadlocks").split()
SECOND = 10**9
BUCKETS, UP_TO_100_MS = 88, 40


class Reporter:
    def __init__(self, daemon, executor, name, **first):
        self.daemon, self.executor = daemon, executor
        self.connection = daemon.connect()
        self.connection("JOIN", executor, "INSTANCE", name, "CPUS", 1)
        self.index = len(daemon.status(executor)["instances"]) - 1
        self.report(**first)

    def report(self, busy=(), runs_of_90_ms=0, **figures):
        """`busy` has pairs of a thread id and a run time. Does not wait for the held reply."""
        lines = [f"{field} {figures.get(field, 0)}" for field in FIELDS]
        buckets = [runs_of_90_ms if index == UP_TO_100_MS else 0 for index in range(BUCKETS)]
        lines += ["queue_wait 0" + " 0" * BUCKETS,
                  " ".join(map(str, ["run_time", runs_of_90_ms * 90_000_000, *buckets]))]
        lines += [f"busy {thread} {run_ns}" for thread, run_ns in busy]
        self.connection.send("REPORT", "\n".join(lines) + "\n")
        expected = {field: figures.get(field, 0) for field in FIELDS if not field.endswith("_ns")}

        def arrived():
            seen = self.daemon.status(self.executor)["instances"][self.index]
            return seen["report_age_ms"] is not None and expected.items() <= seen.items()
        until(arrived)
