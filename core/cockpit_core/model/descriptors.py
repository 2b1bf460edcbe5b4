"""Name the real cause when a process has run out of file descriptors.

The keeper imports this, so it uses the standard library alone.
"""

import errno
import os
import resource

_WORDS = os.strerror(errno.EMFILE)  # those for ENFILE begin the same


def shortage() -> str:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return (
        f"{_WORDS}: the engine is out of file descriptors (its limit is {limit:,}). Close some "
        "sessions, cockpits or MCP hosts. For more, run `cockpit engine stop` and start again "
        "under a higher `ulimit -n`."
    )


def none_is_free() -> bool:
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        return is_cause_of(error)
    return False


def is_cause_of(error: BaseException) -> bool:
    """Whatever lacked a descriptor would blame its own file or program."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, OSError) and cause.errno in (errno.EMFILE, errno.ENFILE):
            return True
        cause = cause.__cause__ or cause.__context__
    # After the first line come an agent's own last words, which may say the same of itself.
    return _WORDS in str(error).partition("\n")[0]
