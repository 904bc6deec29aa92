"""Futures, and the one thread that completes all of an Executor's.

Replies keep their order, so an endless wait for a slow task would hide the results behind it. The
thread therefore waits in short rounds, each for a bounded number of tasks.
"""
from __future__ import annotations

import concurrent.futures
import json
import os
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Iterable
from itertools import islice

from ._errors import (
    Busy, Cancelled, Conflict, Error, NoDaemon, NotFound, Shutdown, Store, Timeout)
from ._link import Link, Reply, Request, expect

BATCH = 1000  # requests that are sent before their replies are read
_ROUND_MS = 50
_AT_EACH_END = 50  # every round has the oldest and the newest tasks, which are likeliest to end,
_IN_TURN = 200  # and this many more
_RECONNECT_PAUSE = 0.1


class Future(concurrent.futures.Future[bytes]):
    """A task's result. `id` is the task's id, or 0 if its submit failed."""

    def __init__(self, watcher: Watcher, task_id: int, parent: int | None) -> None:
        super().__init__()
        self.id = task_id
        self._watcher = watcher
        self._parent = parent
        self._why_cancelled = f"task {task_id} was cancelled"

    def cancel(self, *, even_running: bool = False) -> bool:
        """Cancels the task in the daemon. False if it has ended, or is running."""
        self._watcher.cancel([self], even_running)
        return self.cancelled()

    def running(self) -> bool:
        """Asks the daemon."""
        return not self.done() and self._watcher.states([self]) == ["running"]

    def result(self, timeout: float | None = None) -> bytes:
        try:
            return super().result(timeout)
        except Error:
            raise
        except concurrent.futures.CancelledError:
            raise Cancelled(self._why_cancelled) from None
        except TimeoutError:
            raise Timeout(f"task {self.id} has not ended yet") from None

    def _wait_request(self, timeout_ms: int) -> Request:
        if self._parent:
            return "RESULT", self.id, timeout_ms, "PARENT", self._parent
        return "RESULT", self.id, timeout_ms

    def _complete(self, reply: Reply) -> None:
        if isinstance(reply, Cancelled):
            self._why_cancelled = str(reply) or self._why_cancelled
            super().cancel()
            self.set_running_or_notify_cancel()  # wakes wait() and as_completed()
        elif isinstance(reply, bytes):
            self.set_result(reply)
        else:
            self.set_exception(reply if isinstance(reply, Error) else Error(reply))


class Watcher:
    """Its thread runs while any future is pending. Whoever removes a future completes it."""

    def __init__(self, link: Link, reconnect_timeout: float | None) -> None:
        self._link = link
        self._reconnect_timeout = reconnect_timeout
        self._reset()
        _watchers.add(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._by_age: OrderedDict[Future, None] = OrderedDict()
        self._by_turn: OrderedDict[Future, None] = OrderedDict()  # the same futures
        self._thread: threading.Thread | None = None

    def _start_thread(self) -> None:
        thread = threading.Thread(target=self._run, name="executord", daemon=True)
        thread.start()
        self._thread = thread

    def watch(self, task_id: int, parent: int | None) -> Future:
        future = Future(self, task_id, parent)
        with self._lock:
            if not self._thread:
                self._start_thread()
            self._by_age[future] = self._by_turn[future] = None
        return future

    def pending(self) -> list[Future]:
        with self._lock:
            return list(self._by_age)

    def join(self) -> None:
        """Returns once every future is done, and the callbacks that the thread runs are too."""
        while thread := self._thread:
            thread.join()

    def states(self, futures: list[Future]) -> list[str | None]:
        replies = self._link.exchange([("TASK", future.id) for future in futures], read_only=True)
        return [None if isinstance(reply, NotFound) else json.loads(expect(bytes, reply))["state"]
                for reply in replies]

    def cancel(self, futures: Iterable[Future], even_running: bool = False) -> None:
        """Looks first, since CANCEL would also stop a running task or dismiss a failed one."""
        wanted = ("delayed", "queued", "running") if even_running else ("delayed", "queued")
        unfinished = (future for future in futures if not future.done())
        while batch := list(islice(unfinished, BATCH)):
            batch = [future for future, state in zip(batch, self.states(batch))
                     if state in wanted or state == "cancelled"]
            replies = list(self._link.exchange([("CANCEL", future.id) for future in batch]))
            for future, reply in zip(batch, replies):
                if not isinstance(reply, (Conflict, NotFound)):
                    expect(bytes, reply)
                    self._settle(future, Cancelled())
                    concurrent.futures.Future.cancel(future)  # the thread may be just about to

    def _settle(self, future: Future, reply: Reply) -> None:
        with self._lock:
            if future not in self._by_age:
                return
            del self._by_age[future], self._by_turn[future]
        future._complete(reply)

    def _next_round(self) -> list[Future]:
        with self._lock:
            in_turn = list(islice(self._by_turn, _IN_TURN))
            for future in in_turn:
                self._by_turn.move_to_end(future)
            if not in_turn:
                self._thread = None
            return list(dict.fromkeys([*islice(self._by_age, _AT_EACH_END), *in_turn,
                                       *islice(reversed(self._by_age), _AT_EACH_END)]))

    def _ask(self, futures: list[Future], timeout_ms: int) -> Error | None:
        """Returns what kept the daemon from answering for a task, if anything did."""
        obstacle = None
        requests = [future._wait_request(timeout_ms) for future in futures]
        for future, reply in zip(futures, self._link.exchange(requests, read_only=True)):
            if isinstance(reply, (NoDaemon, Shutdown, Busy, Store)):
                obstacle = reply
            elif not isinstance(reply, Timeout):
                self._settle(future, reply)
        return obstacle

    def _run(self) -> None:
        try:
            self._run_rounds()
        except BaseException:  # from a callback, such as sys.exit(): the other futures still count
            with self._lock:
                self._start_thread()
            raise

    def _run_rounds(self) -> None:
        heard_at, timeout_ms = time.monotonic(), _ROUND_MS
        while futures := self._next_round():
            obstacle = self._ask(futures, timeout_ms)
            if not isinstance(obstacle, NoDaemon):
                heard_at = time.monotonic()
            elif self._is_out_of_patience(heard_at):
                self._give_up(obstacle)
                heard_at = time.monotonic()
            if obstacle:
                time.sleep(_RECONNECT_PAUSE)
            catching_up = sum(future.done() for future in futures) > _IN_TURN / 2
            timeout_ms = 0 if catching_up else _ROUND_MS

    def _is_out_of_patience(self, heard_at: float) -> bool:
        limit = self._reconnect_timeout
        return limit is not None and time.monotonic() - heard_at >= limit

    def _give_up(self, obstacle: NoDaemon) -> None:
        for future in self.pending():
            self._settle(future, NoDaemon(f"gave up waiting for task {future.id}: {obstacle}"))


_watchers: weakref.WeakSet[Watcher] = weakref.WeakSet()


def _forget_parents_futures() -> None:
    for watcher in _watchers:
        watcher._reset()


os.register_at_fork(after_in_child=_forget_parents_futures)
