"""Upper-cases its payload, but dies at the first attempt of one that begins with "crash"."""
import os
import signal

with open(3, "rb") as tasks, open(4, "wb") as replies:
    replies.write(b"READY\n")
    replies.flush()
    while header := tasks.readline():
        _, _, attempt, _, length = header.split()
        payload = tasks.read(int(length))
        if payload.startswith(b"crash") and attempt == b"1":
            os.kill(os.getpid(), signal.SIGKILL)
        replies.write(b"OK %d\n%s" % (len(payload), payload.upper()))
        replies.flush()
