"""Requests and replies. This uses redis-py's connections but not its client, which may resend."""
import os
import select
import socket
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

import redis

from ._address import Address
from ._errors import Error, NoDaemon, OutcomeUnknown, from_reply

Request = Sequence[bytes | str | int]
Reply = bytes | int | Error
T = TypeVar("T")


def expect(kind: type[T], reply: Reply) -> T:
    if isinstance(reply, kind):
        return reply
    raise reply if isinstance(reply, Error) else OutcomeUnknown(f"unexpected reply {reply!r}")


class _Connection(redis.UnixDomainSocketConnection):
    """Speaks over one socket, and so cannot reconnect behind its user's back."""

    def __init__(self, line: socket.socket) -> None:
        super().__init__(socket_timeout=line.gettimeout())
        self.line = line

    def _connect(self) -> socket.socket:
        return self.line

    def was_closed(self) -> bool:
        """For an idle connection, where there is nothing else to read."""
        poller = select.poll()
        poller.register(self.line, select.POLLIN)
        return bool(poller.poll(0))

    def read_reply(self) -> Reply:
        try:
            reply: Reply = self.read_response()
            return reply
        except redis.ResponseError as error:
            return from_reply(str(error))


class Link:
    """Any thread may use it. Each exchange borrows a connection, or opens one."""

    def __init__(self, address: Address, timeout: float | None) -> None:
        self.address = address
        self._timeout = timeout
        self._idle: deque[_Connection] = deque()

    def exchange(self, requests: Sequence[Request], *, read_only: bool = False) -> Iterator[Reply]:
        """Sends the requests once, and gives a reply or an Error for each as it arrives."""
        unanswered = len(requests)
        if not unanswered:
            return
        try:
            connection = self._borrow()
        except Error as error:
            yield from (type(error)(*error.args) for _ in requests)
            return
        try:
            # The stubs say str where redis-py takes bytes.
            connection.send_packed_command(connection.pack_commands(requests))  # type: ignore
            while unanswered > 1:
                yield connection.read_reply()
                unanswered -= 1
            last = connection.read_reply()
        except BaseException as error:
            connection.disconnect()
            if not isinstance(error, (redis.RedisError, OSError)):
                raise
            kind = NoDaemon if read_only else OutcomeUnknown
            text = f"no answer from executord at {self.address.paths[0]}: {error}"
            yield from (kind(text) for _ in range(unanswered))
        else:
            self._idle.append(connection)
            yield last

    def close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().disconnect()

    def _borrow(self) -> _Connection:
        with suppress(IndexError):
            while (idle := self._idle.pop()).pid != os.getpid() or idle.was_closed():
                idle.disconnect()
            return idle
        connection = _Connection(self.address.connect(self._timeout))
        try:
            connection.connect()
        except redis.RedisError as error:
            raise NoDaemon(f"lost executord at {self.address.paths[0]}: {error}") from error
        return connection
