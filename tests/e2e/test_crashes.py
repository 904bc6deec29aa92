"""kill -9 at random moments under load."""
import collections
import fcntl
import os
import random
import signal
import subprocess
import threading

import pytest

from backlog import SCRIPTED, journal, journal_size, states


class Ledger:
    """What the daemon has promised so far."""

    def __init__(self, daemon, chance):
        self.daemon = daemon
        self.chance = chance
        self.serial = 0
        self.ids = set()
        self.unfinished = collections.deque()
        self.unanswered = {}  # durable submits, to repeat
        self.finished_at = {}  # the journal's size when each was reported finished
        self.by_key = collections.defaultdict(list)

    def new_submit(self):
        self.serial += 1
        key = self.chance.randrange(6)
        plan, = self.chance.choices(["o", "ro", "s"], [30, 5, 1])
        payload = f"{plan} {self.chance.randrange(3)} {key} " + "x" * self.chance.choice([0, 3000])
        return ("SUBMIT", "jobs", payload, "UNIQUE", self.serial, *["KEY", key] * (key > 0))

    def take_id(self, reply):
        assert isinstance(reply, int) and reply not in self.ids, reply
        self.ids.add(reply)
        return reply

    def submit_unanswered(self):
        for request in self.unanswered:
            self.daemon.main.send(*request)
        for request in list(self.unanswered):
            self.unfinished.append(self.take_id(self.daemon.main.read()))
            del self.unanswered[request]
            if "KEY" in request:
                self.by_key[request[-1]].append(self.unfinished[-1])

    def await_oldest(self):
        task_id = self.unfinished[0]
        assert self.daemon("RESULT", task_id) == b"%d" % task_id
        self.finished_at[self.unfinished.popleft()] = journal_size(self.daemon)

    def work_until_killed(self):
        try:
            while True:
                self.submit_unanswered()
                self.take_id(self.daemon("SUBMIT", "transient", ""))
                while len(self.unfinished) > 20:
                    self.await_oldest()
                self.unanswered = dict.fromkeys(self.new_submit() for _ in range(8))
        except (EOFError, OSError):
            pass

    def check_journal(self):
        offset, starts = 0, []
        for words in journal(self.daemon):
            assert words[0] == "start", "two attempts of one task or key ran at once"
            starts.append(int(words[1]))
            assert offset < self.finished_at[starts[-1]], "it ran again after it had finished"
            offset += len(" ".join(words)) + 1
        assert set(starts) == set(self.finished_at)
        for ids in self.by_key.values():
            place = {task_id: n for n, task_id in enumerate(ids)}
            order = [place[task_id] for task_id in starts if task_id in place]
            assert order == sorted(order)


def assert_no_survivor(daemon, round_number):
    with open(daemon.folder / f"alive-{round_number}", "a") as alive:
        fcntl.flock(alive, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.parametrize("rounds", [5, pytest.param(200, marks=pytest.mark.torture)])
def test_kill_9_loses_nothing_and_repeats_nothing_finished(daemon, rounds):
    chance = random.Random(rounds)
    ledger = Ledger(daemon, random.Random(rounds))
    daemon.save({"jobs": {"worker": SCRIPTED, "core": 3, "queue": 4, "retry": {"backoff": "1ms"}},
                 "transient": {"command": ["true"], "durable": False, "reject": "discard"}})
    for number in range(rounds + 1):
        daemon.launch(env={**os.environ, "ROUND": str(number)})
        if number > 0 and chance.random() < 0.2:
            with pytest.raises(subprocess.TimeoutExpired):
                daemon.process.wait(chance.uniform(0, 0.02))
            daemon.kill()  # while it recovers
            daemon.launch(env={**os.environ, "ROUND": str(number)})
        daemon.await_ready()
        assert_no_survivor(daemon, number - 1)
        if number < rounds:
            threading.Timer(chance.uniform(0, 0.25), daemon.process.kill).start()
            ledger.work_until_killed()
            assert daemon.wait() == -signal.SIGKILL
            daemon.main.close()
    ledger.submit_unanswered()
    while ledger.unfinished:
        ledger.await_oldest()
    daemon.await_status("jobs", backlog=0, backlog_bytes=0, failed_kept=0)
    ledger.check_journal()
    ids = list(ledger.finished_at)
    assert states(daemon, ids) == ["succeeded"] * len(ids)
    print(f"{rounds} kills, {len(ids)} tasks, {len(journal(daemon))} attempts")
