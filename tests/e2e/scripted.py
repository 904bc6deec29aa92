"""A worker that follows its payload, `PLAN PAUSE_MS KEY ...`, and notes each start in `journal`.

PLAN has a letter for each attempt, and the last one repeats: (o)k, (r)etry, (f)ail, (h)ang, (d)ie,
or (s) to leave a descendant in a session of its own and succeed. KEY is a number, 0 for none.
"""
import fcntl
import os
import time

journal = os.open("journal", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
# Descendants inherit this lock, so it lasts until the last of them has died.
alive = os.open("alive-" + os.environ.get("ROUND", ""), os.O_RDONLY | os.O_CREAT)
fcntl.flock(alive, fcntl.LOCK_SH)
task_locks = os.open("task-locks", os.O_WRONLY | os.O_CREAT)
key_locks = os.open("key-locks-" + os.environ["EXECUTOR_NAME"], os.O_WRONLY | os.O_CREAT)


def claim(locks, number, task_id):
    try:
        fcntl.lockf(locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, number)
    except OSError:
        os.write(journal, b"overlap %d\n" % task_id)


def leave_descendant():
    if os.fork() == 0:
        os.setsid()
        os.closerange(0, 5)
        time.sleep(600)
        os._exit(0)


def attempt(task_id, number, plan, pause_ms, key):
    claim(task_locks, task_id, task_id)
    if key:
        claim(key_locks, key, task_id)
    os.write(journal, b"start %d %d\n" % (task_id, number))
    step = plan[min(number, len(plan)) - 1]
    time.sleep(600 if step == "h" else pause_ms / 1000)
    if step == "d":
        os._exit(1)
    if step == "s":
        leave_descendant()
    for locks in (task_locks, key_locks):
        fcntl.lockf(locks, fcntl.LOCK_UN)
    return {"r": b"RETRY", "f": b"FAIL"}.get(step, b"OK")


tasks = open(3, "rb")
os.write(4, b"READY\n")
for header in tasks:
    task_id, number, _, size = map(int, header.split()[1:])
    payload = tasks.read(size)
    if len(payload) == size:
        plan, pause_ms, key = payload.decode().split()[:3]
        verb = attempt(task_id, number, plan, int(pause_ms), int(key))
        os.write(4, b"%s %d\n%d" % (verb, len(str(task_id)), task_id))
