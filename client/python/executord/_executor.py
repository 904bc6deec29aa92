"""One of the daemon's executors, in the style of concurrent.futures."""
from __future__ import annotations

import json
import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, Concatenate, ParamSpec, TypeVar

from ._address import Address
from ._errors import Error
from ._futures import BATCH, Future, Watcher
from ._link import Link, Reply, expect
from ._task import Payload, Task, submit_request

__all__ = ["Executor", "Future", "Task"]

P = ParamSpec("P")
R = TypeVar("R")


def _with_arguments_of(make_task: Callable[P, Task]) -> Callable[
        [Callable[[Executor, Task], R]], Callable[Concatenate[Executor, P], R]]:
    """Lets a method that needs a Task be called, and type-checked, with Task's arguments."""
    def decorate(method: Callable[[Executor, Task], R]) -> Callable[Concatenate[Executor, P], R]:
        def call(executor: Executor, /, *arguments: P.args, **options: P.kwargs) -> R:
            if arguments and callable(arguments[0]):
                raise TypeError(
                    f"{method.__name__}() takes a payload of bytes or str, not a function: the "
                    f"daemon passes the payload to the handler in the config of {executor.name!r}")
            return method(executor, make_task(*arguments, **options))
        call.__name__, call.__doc__ = method.__name__, method.__doc__
        return call
    return decorate


def _as_tasks(tasks: Iterable[Payload | Task]) -> Iterator[Task]:
    if isinstance(tasks, (str, bytes, bytearray, memoryview)):
        raise TypeError("expected several payloads; submit() takes a single one")
    return (task if isinstance(task, Task) else Task(task) for task in tasks)


class Executor:
    """Submits to the executor `name`. Threads may share it. It connects at its first request.

    `timeout` bounds the wait for a connection or a submit's answer. Futures wait for a daemon that
    has gone away for `reconnect_timeout`. Both are in seconds, and None means no limit.
    """

    def __init__(self, name: str, *, socket: str | os.PathLike[str] | None = None,
                 timeout: float | None = 30, reconnect_timeout: float | None = 300) -> None:
        if timeout is not None and not 1 <= timeout < math.inf:
            raise ValueError(f"timeout must be at least 1 second, or None, not {timeout!r}")
        self.name = name
        self._link = Link(Address(socket), timeout)
        self._watcher = Watcher(self._link, reconnect_timeout)
        self._shut_down = False

    @_with_arguments_of(Task)
    def submit(self, task: Task) -> Future:
        """submit(payload, **options), with the options of Task. Raises if the daemon refuses."""
        return self._watcher.watch(self._accept(task), self._parent_of(task))

    @_with_arguments_of(Task)
    def enqueue(self, task: Task) -> int:
        """Like submit(), for a task that this program will not wait for. Returns its id."""
        return self._accept(task)

    def submit_many(self, tasks: Iterable[Payload | Task]) -> list[Future]:
        """Submits in batches, which share their disk syncs. A refusal is its future's exception."""
        all_tasks = list(_as_tasks(tasks))
        return [self._future_of(task, reply)
                for task, reply in zip(all_tasks, self._send(all_tasks))]

    def map(self, tasks: Iterable[Payload | Task], *, timeout: float | None = None,
            buffersize: int | None = None) -> Iterator[bytes]:
        """The results, in order. Submits every task at once, or keeps `buffersize` outstanding.

        An exception, or closing the iterator, cancels the tasks that have not started.
        """
        if buffersize is not None and buffersize < 1:
            raise ValueError("buffersize must be at least 1, or None")
        end = None if timeout is None else time.monotonic() + timeout
        rest = (replace(task, awaited=True) for task in _as_tasks(tasks))
        return self._results(deque(self.submit_many(islice(rest, buffersize))), rest, end)

    def future(self, task_id: int) -> Future:
        """A future for a task that was submitted earlier, by any process."""
        self._check_open()
        return self._watcher.watch(int(task_id), self._link.address.parent())

    def status(self) -> dict[str, Any]:
        """The reply to STATUS."""
        [reply] = self._link.exchange([("STATUS", self.name)], read_only=True)
        return dict(json.loads(expect(bytes, reply)))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Refuses further submits. The daemon's executor, and others' tasks, are not affected."""
        self._shut_down = True
        if cancel_futures:
            self._watcher.cancel(reversed(self._watcher.pending()))
        if wait:
            self._watcher.join()
        self._link.close_idle()

    def __enter__(self) -> Executor:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # The tasks go on without this process, so Ctrl-C or sys.exit() need not wait for them.
        self.shutdown(wait=kind is None or issubclass(kind, Exception))

    def _check_open(self) -> None:
        if self._shut_down:
            raise RuntimeError("cannot schedule new futures after shutdown")

    def _parent_of(self, task: Task) -> int | None:
        return task.parent or self._link.address.parent()

    def _send(self, tasks: list[Task]) -> Iterator[Reply]:
        """Checks every task before it sends the first."""
        self._check_open()
        requests = [submit_request(self.name, task, self._parent_of(task)) for task in tasks]
        for start in range(0, len(requests), BATCH):
            yield from self._link.exchange(requests[start:start + BATCH])

    def _accept(self, task: Task) -> int:
        [reply] = self._send([task])
        return expect(int, reply)

    def _future_of(self, task: Task, reply: Reply) -> Future:
        try:
            return self._watcher.watch(expect(int, reply), self._parent_of(task))
        except Error as error:
            refused = Future(self._watcher, 0, None)
            refused.set_exception(error)
            return refused

    def _results(self, futures: deque[Future], rest: Iterator[Task],
                 end: float | None) -> Iterator[bytes]:
        try:
            while futures:
                result = futures[0].result(None if end is None else end - time.monotonic())
                futures.popleft()
                if more := list(islice(rest, 1)):
                    futures += self.submit_many(more)
                yield result
        finally:
            with suppress(Error):  # the reason for leaving matters more
                self._watcher.cancel(reversed(futures))
