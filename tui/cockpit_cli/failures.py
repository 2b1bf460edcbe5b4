"""Exit codes, and how an exception becomes a message instead of a traceback."""

import os
import sys
import traceback
from contextlib import suppress
from enum import IntEnum

import click

from cockpit_cli import printing
from cockpit_core.client.dial import DialError
from cockpit_core.client.home import find_home, log_path
from cockpit_core.model.errors import CockpitError, Code, Failure


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    NEEDS_ANSWER = 3
    TIMED_OUT = 4
    INTERRUPTED = 130


def report(error: BaseException, ctx: click.Context) -> Exit:
    """Say what went wrong, also as JSON under `--json`, and choose the exit code."""
    if isinstance(error, KeyboardInterrupt):
        return Exit.INTERRUPTED
    if isinstance(error, BrokenPipeError):  # the reader has all that it wants, as with `| head`
        _discard_output()
        return Exit.DONE
    failure = _failure(error)
    complain(failure)
    try:
        if ctx.meta.get(printing.WANTS_JSON):
            printing.print_json({"error": failure})
        sys.stdout.flush()
    except OSError:
        _discard_output()
    return Exit.FAILED


def print_as_json(error: click.UsageError) -> None:
    """Click itself then tells it on stderr, and exits."""
    with suppress(OSError):
        printing.print_json({"error": Failure(Code.INVALID_OPTION, error.format_message())})


def complain(failure: Failure) -> None:
    printing.note(
        printing.Styled("Error: ", "error"),
        failure.message,
        printing.Styled(f" [{failure.code}]", "dim"),
    )


def _failure(error: BaseException) -> Failure:
    if isinstance(error, CockpitError):
        return error.failure
    if isinstance(error, DialError):
        return Failure(Code(error.code), str(error))
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return Failure(Code.INTERNAL_ERROR, f"{place}{error.strerror or error}.")
    message = f"This is a bug in the cockpit: {type(error).__name__}: {error}."
    log = log_path(find_home())
    try:
        with open(log, "a", encoding="utf-8", errors="replace") as file:
            traceback.print_exception(error, file=file)
    except OSError:
        return Failure(Code.INTERNAL_ERROR, message)
    return Failure(Code.INTERNAL_ERROR, f"{message} Please report it with the end of {log}.")


def _discard_output() -> None:
    """Python flushes again at exit, and would complain of the same failure."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
