#!/usr/bin/env python3
"""A worker that upper-cases its payload. Run it with `worker: [python3, upper.py]`."""


def handle(payload: bytes) -> tuple[bytes, bytes]:
    try:
        return b"OK", payload.decode().upper().encode()
    except UnicodeDecodeError as error:
        return b"FAIL", str(error).encode()  # b"RETRY" if another attempt might succeed


with open(3, "rb") as tasks, open(4, "wb") as replies:
    replies.write(b"READY\n")
    replies.flush()
    while header := tasks.readline():
        _, task_id, attempt, budget_ms, length = header.split()
        payload = tasks.read(int(length))
        if len(payload) < int(length):
            break
        verdict, output = handle(payload)
        replies.write(b"%s %d\n%s" % (verdict, len(output), output))
        replies.flush()
