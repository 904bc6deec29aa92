"""Shorthands for filling an executor and looking at its tasks."""
import json
import sys
from pathlib import Path

from harness import Refused

HOUR_MS = 3_600_000
SCRIPTED = [sys.executable, "-IS", str(Path(__file__).with_name("scripted.py"))]
ENDINGS = {"succeeded", "failed", "discarded", "expired", "cancelled"}


def submit_all(daemon, name, payloads, *options):
    ids = daemon.main.pipeline(("SUBMIT", name, payload, *options) for payload in payloads)
    assert not [reply for reply in ids if isinstance(reply, Refused)]
    return ids


def states(daemon, ids):
    """None for a task that is not known."""
    replies = daemon.main.pipeline(("TASK", task_id) for task_id in ids)
    assert all(reply.code == "NOTFOUND" for reply in replies if isinstance(reply, Refused))
    return [None if isinstance(reply, Refused) else json.loads(reply)["state"] for reply in replies]


def listed(daemon, *filters):
    page = daemon.main.json("TASKS", *filters)
    tasks = page["tasks"]
    while page["next"]:
        page = daemon.main.json("TASKS", *filters, "AFTER", page["next"])
        tasks += page["tasks"]
    return tasks


def run_through(gate, count):
    """Lets that many attempts succeed, and returns their payloads in the order they came."""
    return [gate.next().succeed().payload for _ in range(count)]


def journal(daemon):
    """What scripted.py has noted so far: a list of words for each line."""
    path = daemon.folder / "journal"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def journal_size(daemon):
    path = daemon.folder / "journal"
    return path.stat().st_size if path.exists() else 0
