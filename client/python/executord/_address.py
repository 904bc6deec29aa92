"""Where the daemon is, by the rules of client/address.c."""
import os
import socket
import struct
from contextlib import ExitStack, suppress

from ._errors import NoDaemon, from_reply
from ._worker import current_attempt

SYSTEM_SOCKET = "/run/executord/executord.sock"
_LONGEST_PATH = 107
_USER_SOCKETS = {
    "XDG_RUNTIME_DIR": "executord/executord.sock",
    "XDG_STATE_HOME": "executord/executord.sock",
    "HOME": ".local/state/executord/executord.sock",
}


def _default_paths() -> list[str]:
    own = [f"{os.environ[variable]}/{rest}" for variable, rest in _USER_SOCKETS.items()
           if os.environ.get(variable, "").startswith("/") and os.geteuid() != 0]
    return list(dict.fromkeys([*own[:1], SYSTEM_SOCKET]))


def _anchored(path: str) -> str:
    """Absolute if that fits, so that reconnecting still works after chdir()."""
    if not 0 < len(os.fsencode(path)) <= _LONGEST_PATH:
        raise ValueError(f"a socket's path has 1 to {_LONGEST_PATH} bytes: {path!r}")
    absolute = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
    return absolute if len(os.fsencode(absolute)) <= _LONGEST_PATH else path


def _open(path: str, timeout: float | None) -> socket.socket:
    with ExitStack() as on_failure:
        line = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        # Only a blocking connect waits for room in a full listen backlog.
        line.settimeout(None)
        limit = divmod(round((timeout or 0) * 1e6), 10**6)
        line.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", *limit))
        line.connect(path)
        line.settimeout(timeout)
        _greet(line)
        on_failure.pop_all()
    return line


def _greet(line: socket.socket) -> None:
    """A daemon with too many connections says so and closes, maybe before anything is sent."""
    with suppress(BrokenPipeError):
        line.sendall(b"PING\r\n")
    with line.makefile("rb") as reader:
        answer = reader.readline(1024)
    if answer.startswith(b"-"):
        raise from_reply(answer[1:].decode(errors="replace").strip())
    if answer != b"+PONG\r\n":
        raise ConnectionResetError("no answer to PING")


class Address:
    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        if path is None:
            path = os.environ.get("EXECUTORD_SOCKET") or None
        self.paths = _default_paths() if path is None else [_anchored(os.fspath(path))]

    def connect(self, timeout: float | None) -> socket.socket:
        problems = []
        for path in self.paths:
            try:
                line = _open(path, timeout)
            except OSError as error:
                problems.append(f"{path} ({error.strerror or error})")
                if isinstance(error, (TimeoutError, BlockingIOError, ConnectionResetError)):
                    break  # a daemon is there: do not pass it over for another
            else:
                self.paths = [path]  # another daemon would give the same ids to other tasks
                return line
        raise NoDaemon("cannot reach executord at " + " or ".join(problems))

    def parent(self) -> int | None:
        """The task that this process is running, if this daemon gave it."""
        attempt = current_attempt()
        with suppress(KeyError, ValueError, OSError):
            task_id = attempt.task_id if attempt else int(os.environ["EXECUTOR_TASK_ID"])
            if task_id > 0 and os.path.samefile(os.environ["EXECUTORD_SOCKET"], self.paths[0]):
                return task_id
        return None
