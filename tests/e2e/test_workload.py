"""A seeded mix of every request, with reloads, stops and crashes, and what must hold throughout."""
import collections
import random
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from backlog import ENDINGS, SCRIPTED, journal, journal_size, listed, states
from harness import Refused, until

NAMES = ["a", "b", "c"]  # each may overflow to the next
COUNTED = ["submitted", *ENDINGS]
POLICIES = ["abort", "caller_runs", "discard", "discard_oldest", "block"]


def random_executor(chance, overflow_to):
    most = chance.randint(1, 3)
    settings = {
        "worker": SCRIPTED, "core": chance.randint(0, most), "max": most, "cooldown": "0s",
        "queue": chance.choice([0, 1, 3, 20]), "order": chance.choice(["fifo", "lifo", "priority"]),
        "grow_after": chance.choice(["queue_full", "0s", "5ms"]), "timeout": "100ms",
        "backlog": chance.choice([15, 1000]), "durable": chance.random() < 0.4,
        "retry": {"attempts": chance.choice([1, 3, 3]), "backoff": "3ms"}}
    if not settings["durable"]:
        settings.update(reject=chance.choice(POLICIES), block_timeout="20ms",
                        queue_timeout=chance.choice(["none", "none", "15ms"]))
        if overflow_to and chance.random() < 0.5:
            settings["overflow_to"] = overflow_to
    return settings


def random_payload(chance, key):
    plan, = chance.choices(["o", "ro", "r", "f", "do", "ho"], [60, 15, 4, 6, 1, 1])
    return f"{plan} {chance.choice([0, 0, 1, 4])} {key} " + "x" * chance.choice([0, 0, 2000])


def ending_of(reply):
    return reply.code.lower() if isinstance(reply, Refused) else "succeeded"


class Workload:
    def __init__(self, daemon, seed, threads):
        self.daemon = daemon
        self.chance = random.Random(seed)
        self.threads = threads
        self.requests = {}  # by id, in the order accepted
        self.purged = set()
        self.endings = {}  # by id: those that nothing can undo
        self.ended_at = {}  # by id: the journal's size when that was first seen
        self.overdue = set()  # expired during an attempt, which may have yet to note its start
        self.fresh = []  # the ids that are new in this episode
        self.unsure = 0  # its submits that may have made a task that is not among those
        self.config = {}
        self.reconfigure()
        self.start()

    def start(self):
        self.daemon.start()
        self.submitter, self.waiter = self.daemon.connect(), self.daemon.connect()
        self.awaited, self.callers = [], []

    def reconfigure(self, everyone=False):
        names = [name for name in NAMES if everyone or self.chance.random() < 0.9]
        self.config = {name: random_executor(self.chance, overflow_to)
                       for name, overflow_to in zip(names, [*names[1:], None])}
        self.daemon.save(self.config)

    def ask(self, *words, may_get=()):
        reply = self.daemon.main.send(*words).read()
        assert not isinstance(reply, Refused) or reply.code in may_get, (words, reply)
        return reply

    def recent_id(self):
        return self.chance.choice(list(self.requests)[-20:] or [2**52])

    def note(self, task_id, state, reply=None):
        assert self.endings.get(task_id, state) == state, f"{task_id} changed after its end"
        if state == "expired" and task_id not in self.endings:
            if "while it ran" in str(reply or self.daemon.task(task_id)["error"]):
                self.overdue.add(task_id)
        if state in ENDINGS - {"failed"}:
            self.endings[task_id] = state
            self.ended_at.setdefault(task_id, journal_size(self.daemon))

    # The steps.

    def random_submit(self, name, keys):
        chance, settings = self.chance, self.config[name]
        unique = chance.randrange(12) if chance.random() < 0.2 else None
        # A UNIQUE key mostly comes with the same payload.
        recipe = chance if unique is None or chance.random() < 0.1 else random.Random(unique)
        key = recipe.choice(keys)
        options = {
            "KEY": key or None, "UNIQUE": unique, "DELAY": chance.choice([None] * 8 + [2, 25]),
            "DEADLINE": chance.choice([None] * 12 + [0, 4, 40]),
            "PRIORITY": chance.randint(-1, 1) if settings["order"] == "priority" else None}
        durable = chance.random() < 0.3
        words = [name, random_payload(recipe, key), *["DURABLE"] * durable]
        words += [word for pair in options.items() if pair[1] is not None for word in pair]
        return {"words": words, "name": name, "key": key, "unique": unique is not None,
                "durable": durable or settings["durable"]}

    def submit(self):
        if not self.config:
            return
        batch = [self.random_submit(self.chance.choice(list(self.config)), [0, 0, 0, 1, 2])
                 for _ in range(self.chance.randint(1, 8))]
        replies = self.threads.submit(
            self.submitter.pipeline, [["SUBMIT", *request["words"]] for request in batch])
        while not wait([replies], 0.05).done:  # caller_runs, behind a pause or a failed task
            self.unblock()
        for request, reply in zip(batch, replies.result()):
            if isinstance(reply, Refused):
                assert reply.code in ("BUSY", "CONFLICT")
                continue
            if reply in self.requests:
                assert request["unique"] and request["words"][1] == self.requests[reply]["words"][1]
                self.unsure += 1
            else:
                self.requests[reply] = request
                self.fresh.append(reply)
            self.waiter.send("RESULT", reply)
            self.awaited.append(reply)

    def call(self):
        for name in self.config:
            words = self.random_submit(name, [0])["words"]
            if "UNIQUE" not in words and "PRIORITY" not in words:  # a reload may overtake it
                self.callers.append(self.daemon.connect().send("CALL", *words))
                self.unsure += 1
                if self.chance.random() < 0.5:
                    self.callers.pop().close()

    def look(self):
        ids = list(self.requests)[-40:]
        for task_id, state in zip(ids, states(self.daemon, ids)):
            if state:
                self.note(task_id, state)

    def cancel(self):
        self.ask("CANCEL", self.recent_id(), may_get=("CONFLICT", "NOTFOUND"))

    def retry(self):
        self.ask("RETRY", self.chance.choice(["ALL", self.recent_id()]),
                 *["NOW"] * self.chance.randrange(2), may_get=("CONFLICT", "NOTFOUND"))

    def purge(self):
        task_id = self.recent_id()
        if self.ask("PURGE", task_id, may_get=("CONFLICT", "NOTFOUND")) == 1:
            self.purged.add(task_id)
            assert states(self.daemon, [task_id]) == [None]

    def pause(self):
        self.ask(*self.chance.choice([("PAUSE", name, *time) for name in NAMES
                                      for time in [(), ("FOR", 10)]]), may_get=("NOTFOUND",))

    def reload(self, everyone=False):
        self.reconfigure(everyone)
        self.ask("RELOAD")

    def rest(self):
        self.ask("DRAIN", self.chance.choice(NAMES), 15, may_get=("TIMEOUT", "NOTFOUND"))

    def compare_counts(self):
        for name in self.config:
            self.ask("PAUSE", name)
        for name in self.config:
            until(lambda: self.counts_match_tasks(name))
            self.ask("RESUME", name)

    def stop(self):
        self.daemon.stop()
        self.hear_waiters(may_get=("shutdown", "notfound"))
        self.start()

    def crash(self):
        self.daemon.kill()
        self.start()

    # The checks.

    def counts_match_tasks(self, name):
        status = self.daemon.status(name)
        tasks = listed(self.daemon, "EXECUTOR", name, "LIMIT", 1000, "STATE", "queued")
        for state in ("delayed", "running", "failed"):
            tasks += listed(self.daemon, "EXECUTOR", name, "LIMIT", 1000, "STATE", state)
        stored = [task for task in tasks if task["durable"]]
        failed = [task for task in stored if task["state"] == "failed"]
        return status.items() >= {
            "backlog": len(stored) - len(failed), "failed_kept": len(failed),
            "held_keys": sum(task["key"] is not None for task in failed),
            "backlog_bytes": sum(task["payload_size"] for task in stored),
            "delayed": sum(task["state"] == "delayed" for task in tasks),
            "active": sum(task["state"] == "running" for task in tasks)}.items()

    def unblock(self):
        for name in NAMES:
            self.ask("RESUME", name, may_get=("NOTFOUND",))
        for task in listed(self.daemon, "STATE", "failed", "LIMIT", 1000):
            if task["durable"] and task["key"]:
                self.ask("CANCEL", task["id"], may_get=("CONFLICT",))

    def hear_waiters(self, may_get):
        for task_id in self.awaited:
            ending = ending_of(reply := self.waiter.read())
            assert ending in ENDINGS or ending in may_get
            if ending in ENDINGS - {"failed"}:
                self.note(task_id, ending, reply)
        for caller in self.callers:
            ending = ending_of(caller.read())
            assert ending in ENDINGS or ending in ("busy", *may_get)
            caller.close()
        self.awaited, self.callers = [], []

    def come_to_rest(self):
        def is_drained():
            self.unblock()
            return all(self.ask("DRAIN", name, 20, may_get=("TIMEOUT",)) == "OK" for name in NAMES)
        self.reload(everyone=True)
        until(is_drained)
        self.hear_waiters(may_get=("notfound",))
        until(is_drained)
        totals = collections.Counter()
        for name in NAMES:
            status = self.daemon.await_status(name, active=0, queued=0, delayed=0, behind_key=0)
            totals.update({count: status[count] for count in COUNTED})
            assert self.counts_match_tasks(name)
        return totals

    def check_endings(self, ids):
        found = collections.Counter()
        for task_id, state in zip(ids, states(self.daemon, ids)):
            found[state] += 1
            if state:
                assert state in ENDINGS and task_id not in self.purged
                self.note(task_id, state)
            else:
                assert task_id in self.purged or not self.requests[task_id]["durable"]
        return found

    def check_journal(self):
        offset, latest = 0, {}
        place = {task_id: n for n, task_id in enumerate(self.requests)}
        for words in journal(self.daemon):
            assert words[0] == "start", "two attempts of one task or key ran at once"
            task_id = int(words[1])
            if offset >= self.ended_at.get(task_id, offset + 1):
                assert task_id in self.overdue, f"{task_id} ran after its end"
                self.overdue.remove(task_id)
            offset += len(" ".join(words)) + 1
            request = self.requests.get(task_id)
            # UNIQUE sends a failed task that is not durable to the back of its key.
            if request and request["key"] and (request["durable"] or not request["unique"]):
                key = request["name"], request["key"]
                assert place[task_id] >= latest.get(key, 0), f"{task_id} ran out of its key's order"
                latest[key] = place[task_id]

    def run_episode(self, with_restarts):
        steps = {self.submit: 30, self.look: 10, self.cancel: 10, self.rest: 8, self.retry: 6,
                 self.purge: 5, self.call: 3, self.pause: 3, self.reload: 3, self.unblock: 3,
                 self.compare_counts: 1, self.stop: with_restarts, self.crash: with_restarts}
        before = self.come_to_rest()
        self.fresh, self.unsure = [], 0
        for step in self.chance.choices(list(steps), steps.values(), k=100):
            step()
        counted = self.come_to_rest()
        counted.subtract(before)
        found = self.check_endings(self.fresh)
        if with_restarts:
            return
        assert len(self.fresh) <= counted["submitted"] <= len(self.fresh) + self.unsure
        assert sum(counted[ending] for ending in ENDINGS) >= counted["submitted"]
        assert all(counted[ending] >= found[ending] for ending in ENDINGS)
        assert counted["discarded"] <= found["discarded"] + found[None] + self.unsure


@pytest.mark.parametrize("seed, episodes", [
    (0, 3), *(pytest.param(seed, 20, marks=pytest.mark.torture) for seed in range(1, 9))])
def test_the_invariants_hold_under_a_random_workload(daemon, seed, episodes):
    with ThreadPoolExecutor(1) as threads:
        workload = Workload(daemon, seed, threads)
        for episode in range(episodes):
            workload.run_episode(with_restarts=episode % 2 == 0)
    print(workload.check_endings(list(workload.requests)))
    workload.check_journal()
    daemon.stop()
