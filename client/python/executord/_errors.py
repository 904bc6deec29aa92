"""An exception for each of the protocol's error codes."""
from concurrent.futures import CancelledError


class Error(Exception):
    """The base of them all. The text may quote a handler, so escape it for a terminal."""
    code = ""


class Refused(Error):
    """A refusal that has no code of its own, such as an option that the executor cannot take."""
    code = "ERR"


class Busy(Error):
    """There is no room. Nothing was accepted."""
    code = "BUSY"


class Shutdown(Error):
    """The daemon is stopping. Nothing was accepted."""
    code = "SHUTDOWN"


class NotFound(Error):
    """There is no such executor or task, or the task is no longer kept."""
    code = "NOTFOUND"


class Denied(Error):
    """This user may not do that."""
    code = "DENIED"


class TooBig(Error):
    """The payload or a key is past the daemon's limit."""
    code = "TOOBIG"


class Deadlock(Error):
    """No thread could run the task while its parent waits for it."""
    code = "DEADLOCK"


class Conflict(Error):
    """The unique key belongs to a task with another payload."""
    code = "CONFLICT"


class Timeout(Error, TimeoutError):
    """The wait ended first. The task is left as it is."""
    code = "TIMEOUT"


class Failed(Error):
    """The task failed for good. The text is its last attempt's error."""
    code = "FAILED"


class Discarded(Error):
    """A full executor dropped the task."""
    code = "DISCARDED"


class Expired(Error):
    """The task's deadline or queue_timeout passed."""
    code = "EXPIRED"


class Cancelled(Error, CancelledError):
    """The task was cancelled, by this program or another."""
    code = "CANCELLED"


class NoDaemon(Error):
    """The daemon cannot be reached. The request changed nothing."""
    code = "NO_DAEMON"


class OutcomeUnknown(Error):
    """No answer came, so the daemon may have acted. A submit with `unique` is safe to repeat."""
    code = "OUTCOME_UNKNOWN"


class Store(OutcomeUnknown):
    """The daemon's disk failed, and the task may have been stored."""
    code = "STORE"


_BY_CODE = {kind.code: kind for kind in (*Error.__subclasses__(), Store)}


def from_reply(line: str) -> Error:
    """redis-py drops the code ERR from a line, and leaves the others."""
    code, _, text = line.partition(" ")
    return _BY_CODE[code](text) if code in _BY_CODE else Refused(line)
