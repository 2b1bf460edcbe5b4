"""Copy text by every way that is open, since none tells whether it arrived; and paste an image."""

import asyncio
import base64
import re
import subprocess
import sys
from collections.abc import Mapping

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.images import Image

_SCREEN_PIECE = 700  # GNU screen drops a longer string


def takes_osc(env: Mapping[str, str]) -> bool:
    """The Linux console and hardware terminals would print these sequences, or hang on them."""
    return not env.get("TERM", "").startswith(("linux", "vt", "dumb"))


def osc52(text: str, env: Mapping[str, str]) -> str:
    """The sequence that sets the terminal's clipboard, or "" where there is none."""
    if not takes_osc(env):
        return ""
    sequence = f"\x1b]52;c;{base64.b64encode(text.encode(errors='replace')).decode()}\x07"
    if env.get("STY") and not env.get("TMUX"):
        starts = range(0, len(sequence), _SCREEN_PIECE)
        return "".join(f"\x1bP{sequence[at : at + _SCREEN_PIECE]}\x1b\\" for at in starts)
    return sequence


async def copy_by_programs(text: str, env: Mapping[str, str]) -> list[str]:
    """Returns the places that took it."""
    places = []
    # Default tmux ignores a program's OSC 52. With -w (3.2) it sends one of its own outwards.
    if env.get("TMUX") and (
        await _pipe(text, env, "tmux", "load-buffer", "-w", "-")
        or await _pipe(text, env, "tmux", "load-buffer", "-")
    ):
        places.append("tmux's buffer")
    if (program := _desktop_program(env)) and await _pipe(text, env, *program):
        places.append("the desktop's clipboard")
    return places


async def pasted_image(env: Mapping[str, str]) -> bytes:
    """A terminal passes on only text, so the desktop is asked."""
    readers = {
        "wl-copy": ("wl-paste", "--no-newline", "--type", "image"),
        "xclip": ("xclip", "-selection", "clipboard", "-out", "-target", "image/png"),
        "pbcopy": ("osascript", "-e", "the clipboard as «class PNGf»"),
    }
    otherwise = "Paste the path of an image file instead, or attach it on the web page."
    if not (desktop := _desktop_program(env)):
        message = f"No desktop's clipboard is in reach, as is usual over SSH. {otherwise}"
        raise CockpitError(Code.INVALID_STATE, message)
    command = readers[desktop[0]]
    try:
        done = await asyncio.to_thread(
            subprocess.run, command, env=env, input=b"", capture_output=True, timeout=4
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        why = "is not installed" if isinstance(error, OSError) else "did not answer"
        raise CockpitError(Code.INVALID_STATE, f"{command[0]} {why}. {otherwise}") from None
    as_hex = re.match("«data PNGf((?:[0-9A-F]{2})++)»".encode(), done.stdout)
    data = bytes.fromhex(as_hex[1].decode()) if as_hex else done.stdout
    if done.returncode or not Image("", data).media_type:  # xclip gives text under any target
        message = "The clipboard holds no image. For text, use your terminal's own paste key."
        raise CockpitError(Code.INVALID_STATE, message)
    return data


def _desktop_program(env: Mapping[str, str]) -> tuple[str, ...]:
    if env.get("WAYLAND_DISPLAY"):
        return ("wl-copy",)
    if env.get("DISPLAY"):
        return ("xclip", "-selection", "clipboard")
    return ("pbcopy",) if sys.platform == "darwin" and not env.get("SSH_TTY") else ()


async def _pipe(text: str, env: Mapping[str, str], *command: str) -> bool:
    null = asyncio.subprocess.DEVNULL
    try:
        process = await asyncio.create_subprocess_exec(
            *command, env=env, stdin=asyncio.subprocess.PIPE, stdout=null, stderr=null
        )
    except OSError:
        return False
    try:
        await asyncio.wait_for(process.communicate(text.encode(errors="replace")), 5)
    except TimeoutError:
        process.kill()
    return process.returncode == 0
