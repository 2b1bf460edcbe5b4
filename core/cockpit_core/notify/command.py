"""Run `notify.command` once."""

import asyncio
import os
import signal
from collections.abc import Mapping
from contextlib import suppress

_SECONDS = 30.0


async def run_command(command: str, env: Mapping[str, str], cwd: str) -> str:
    """Returns what went wrong, or "". What the command leaves in the background is its own."""
    null = asyncio.subprocess.DEVNULL
    try:
        process = await asyncio.create_subprocess_shell(
            command, env=env, cwd=cwd, stdin=null, stdout=null, stderr=null, start_new_session=True
        )
    except (OSError, ValueError) as error:
        return f"notify.command could not start: {error}."
    try:
        code = await asyncio.wait_for(process.wait(), _SECONDS)
    except TimeoutError:
        return f"notify.command was ended after {_SECONDS:.0f} s. Have it return sooner."
    finally:
        if process.returncode is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
    return f"notify.command exited with {code}. Try it in a shell." if code else ""
