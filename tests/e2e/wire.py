"""What the tests of the socket server share."""
import fcntl
import socket
import termios
from pathlib import Path

import pytest

from harness import BUILD, Refused, until

MIB = 1 << 20
UPPER = {"plugin": BUILD / "examples" / "plugin.so"}


def code(reply):
    """An error's code, or any other reply as it is."""
    return reply.code if isinstance(reply, Refused) else reply


def codes(connection, requests):
    return [code(reply) for reply in connection.pipeline(requests)]


def last_replies(connection):
    """All until the daemon closes the connection."""
    replies = []
    with pytest.raises((EOFError, ConnectionResetError)):
        while True:
            replies.append(code(connection.read()))
    return replies


def say_and_finish(connection, data):
    connection.socket.sendall(data)
    connection.socket.shutdown(socket.SHUT_WR)
    return last_replies(connection)


def await_read(connection):
    """Returns once the daemon has read all that was sent."""
    until(lambda: fcntl.ioctl(connection.socket, termios.TIOCOUTQ, bytes(4)) == bytes(4))
    return connection


def announce(connection, size):
    """Sends an ECHO up to where its text would begin."""
    connection.socket.sendall(b"*2\r\n$4\r\nECHO\r\n$%d\r\n" % size)
    return await_read(connection)


def proc(daemon):
    return Path(f"/proc/{daemon.process.pid}")


def descriptors(daemon):
    return len(list((proc(daemon) / "fd").iterdir()))
