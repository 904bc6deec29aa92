"""The worker's side of the worker protocol."""
import io
import os
import stat
import sys
import traceback
from collections.abc import Callable
from typing import NamedTuple

Handler = Callable[[bytes], bytes | str | None]
ExceptionClasses = type[Exception] | tuple[type[Exception], ...]

_TASKS, _REPLIES = 3, 4


class PermanentError(Exception):
    """A worker's function raises this to fail its task for good."""


class Attempt(NamedTuple):
    task_id: int
    number: int  # from 1
    budget: float | None  # seconds from the attempt's start until its timeout or deadline


_current: Attempt | None = None


def current_attempt() -> Attempt | None:
    """What serve() is running, if anything. Every thread of the process sees the same."""
    return _current


def _encode_result(result: object) -> bytes:
    if isinstance(result, (bytes, bytearray, memoryview)):
        return bytes(result)
    if result is None or isinstance(result, str):
        return (result or "").encode(errors="backslashreplace")
    # Another attempt would repeat the work and end the same way.
    raise PermanentError(f"the function returned {type(result).__name__}, not bytes, str or None")


def _run(function: Handler, payload: bytes, fail_on: ExceptionClasses) -> tuple[bytes, bytes]:
    try:
        return b"OK", _encode_result(function(payload))
    except Exception as error:
        traceback.print_exc()
        text = "".join(traceback.format_exception_only(type(error), error)).strip()
        verdict = b"FAIL" if isinstance(error, (PermanentError, fail_on)) else b"RETRY"
        return verdict, _encode_result(text)


def _is_pipe(descriptor: int) -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    except OSError:
        return False


def _prepare_descriptors() -> None:
    for descriptor in _TASKS, _REPLIES:
        if not _is_pipe(descriptor):
            sys.exit(f"{sys.argv[0]} is a worker, which executord starts: "
                     "name it under an executor's `worker:` in the config")
        os.set_inheritable(descriptor, False)
    if isinstance(sys.stdout, io.TextIOWrapper):  # print() reaches the log at once, and never fails
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")


def serve(function: Handler, *, fail_on: ExceptionClasses = ()) -> None:
    """Calls `function` with each task's payload, until the daemon retires this worker.

    What it returns is the result. An exception costs the task an attempt; PermanentError and the
    classes in `fail_on` fail it for good.
    """
    global _current
    _prepare_descriptors()
    with open(_TASKS, "rb") as tasks, open(_REPLIES, "wb") as replies:
        replies.write(b"READY\n")
        replies.flush()
        while (header := tasks.readline()).endswith(b"\n"):
            task_id, number, budget_ms, size = map(int, header.split()[1:])
            payload = tasks.read(size)
            if len(payload) < size:
                break
            _current = Attempt(task_id, number, budget_ms / 1000 or None)
            verdict, output = _run(function, payload, fail_on)
            _current = None
            replies.writelines((b"%s %d\n" % (verdict, len(output)), output))
            replies.flush()
