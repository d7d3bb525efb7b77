"""The errors that users see. Each message gives the cause, and then the fix."""

import re


class HuodistError(Exception):
    """The base of every error that huodist raises on purpose."""


class InputError(HuodistError, ValueError):
    """A wrong call or bad input. The command line exits with 2."""


class MissingThreshold(InputError):
    """A search has no limit. `flags` are some that would do for a first try."""

    def __init__(self, message: str, *flags: str) -> None:
        super().__init__(message)
        self.flags = flags


class RunError(HuodistError, RuntimeError):
    """A run that was asked for correctly, and could not finish. The command line exits with 1."""


class TooManyPatterns(RunError):
    """The result is larger than `max_patterns`, or than memory."""


def lacks_memory(error: Exception) -> bool:
    """Whether the system refused memory. For a library or a thread's stack, only the error's words say so."""
    words = "Cannot allocate memory|failed to map segment|can't start new thread|Failed to launch worker thread"
    return isinstance(error, MemoryError) or bool(re.search(words, str(error)))
