"""A task that is yet to be submitted."""
import math
import operator
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta

Payload = bytes | bytearray | memoryview | str


def _bytes_of(what: str, value: Payload) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")  # as in a file's name
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value)
    raise TypeError(f"{what} must be bytes or str, not {type(value).__name__}")


def _milliseconds(what: str, time: float | timedelta) -> int:
    seconds = time.total_seconds() if isinstance(time, timedelta) else time
    if isinstance(seconds, (str, bytes)):
        raise TypeError(f"{what} must be a number of seconds or a timedelta, not {time!r}")
    if not 0 <= seconds < math.inf:
        raise ValueError(f"{what} must be a finite time that is not negative, not {time!r}")
    return math.ceil(round(seconds * 1000, 6))


@dataclass(frozen=True)
class Task:
    """A payload with the options of SUBMIT. Text is sent as UTF-8, and times are in seconds."""
    payload: Payload
    _: KW_ONLY
    durable: bool = False
    priority: int | None = None
    delay: float | timedelta | None = None
    deadline: float | timedelta | None = None
    unique: bytes | str | None = None
    key: bytes | str | None = None
    parent: int | None = None
    awaited: bool = False


def submit_request(executor: str, task: Task, parent: int | None) -> list[bytes | str | int]:
    words: list[bytes | str | int] = ["SUBMIT", executor, _bytes_of("a payload", task.payload)]
    words += [name for name, on in (("DURABLE", task.durable), ("AWAITED", task.awaited)) if on]
    for name, number in ("priority", task.priority), ("parent", parent):
        if number is not None:
            words += name, int(operator.index(number))
    for name, time in ("delay", task.delay), ("deadline", task.deadline):
        if time is not None:
            words += name, _milliseconds(name, time)
    for name, key in ("unique", task.unique), ("key", task.key):
        if key is not None:
            words += name, _bytes_of(name, key)
    return words
