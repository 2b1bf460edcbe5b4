"""Every way to a clipboard that is open, since none of them tells whether the text arrived."""

import asyncio
import base64
import sys
from collections.abc import Mapping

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
