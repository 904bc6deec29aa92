"""Submit tasks to executord with Executor, and run them with serve()."""
from importlib import import_module
from typing import TYPE_CHECKING

from ._errors import (
    Busy, Cancelled, Conflict, Deadlock, Denied, Discarded, Error, Expired, Failed, NoDaemon,
    NotFound, OutcomeUnknown, Refused, Shutdown, Store, Timeout, TooBig)
from ._worker import Attempt, PermanentError, current_attempt, serve

__all__ = [
    "Attempt", "Busy", "Cancelled", "Conflict", "Deadlock", "Denied", "Discarded", "Error",
    "Executor", "Expired", "Failed", "Future", "NoDaemon", "NotFound", "OutcomeUnknown",
    "PermanentError", "Refused", "Shutdown", "Store", "Task", "Timeout", "TooBig",
    "current_attempt", "serve",
]

if TYPE_CHECKING:
    from ._executor import Executor, Future, Task
else:
    def __getattr__(name: str) -> object:
        """Loads the submitting side on first use, so that a worker needs no redis-py."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("._executor", __name__), name)
