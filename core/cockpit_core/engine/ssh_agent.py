"""Links through which agents find their client's SSH agent or, once it has gone, the operator's.

Each socket that a client names has a link of its own, so that no agent gets another client's keys.
"""

import asyncio
import hashlib
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cockpit_core.client.home import socket_path

_VARIABLE = "SSH_AUTH_SOCK"
_LIST_KEYS = b"\0\0\0\1\x0b"  # SSH_AGENTC_REQUEST_IDENTITIES, which signs nothing
_PATIENCE = 3.0  # seconds for an answer, which may have to cross a slow link
_LOOK_EVERY = 2.0


@contextmanager
def offered(home: Path, env: Mapping[str, str]) -> Iterator[None]:
    """While an operator is connected, their SSH agent stands in for any that has gone."""
    if os.path.isabs(offer := env.get(_VARIABLE, "")) and _listens(offer):
        for link in _links(home):
            if not _listens(link):
                _point(link, offer)
    standing_by = asyncio.create_task(_stand_by(home, env))
    try:
        yield
    finally:
        standing_by.cancel()


def through_link(home: Path, env: Mapping[str, str]) -> Mapping[str, str]:
    """An agent's environment. A client that has no SSH agent passes none on."""
    if not os.path.isabs(own := env.get(_VARIABLE, "")) or own in _links(home):
        return env
    # Beside the engine's socket and with no longer a name, so that it fits a socket address too.
    link = str(_folder(home) / f"ssh{hashlib.sha256(os.fsencode(own)).hexdigest()[:8]}")
    if not os.path.islink(link) or (_target(link) != own and _listens(own)):
        _point(link, own)
    return {**env, _VARIABLE: link} if os.path.islink(link) else env


def clear_links(home: Path) -> None:
    """Only while no agent runs. Each launch makes the link that it needs again."""
    for link in _links(home):
        with suppress(OSError):
            os.unlink(link)


async def _stand_by(home: Path, env: Mapping[str, str]) -> None:
    """A hello alone is not enough.

    After a link has died in silence, sshd listens on for hours, and only a request shows that
    nobody is behind it. And a cockpit in tmux says no new hello when the operator comes back.
    """
    weighed: set[tuple[str, str]] = set()
    while env.get(_VARIABLE):
        offer = await _from_tmux(env) or env[_VARIABLE]
        for link in _links(home) if os.path.isabs(offer) else ():
            # A request crosses the operator's link, so a target that has answered is left in peace.
            target = _target(link)
            if offer != target and ((offer, target) not in weighed or not os.path.exists(link)):
                weighed.add((offer, target))
                if not await _answers(link) and await _answers(offer) and _target(link) == target:
                    weighed.discard((offer, target))  # another link may lead there too
                    _point(link, offer)
        await asyncio.sleep(_LOOK_EVERY)


async def _from_tmux(env: Mapping[str, str]) -> str:
    """tmux takes the variable from each client that attaches, but its panes keep the old one."""
    if not env.get("TMUX"):
        return ""
    null = asyncio.subprocess.DEVNULL
    try:
        tmux = await asyncio.create_subprocess_exec(
            *("tmux", "show-environment", _VARIABLE),
            env=env,
            stdin=null,
            stdout=asyncio.subprocess.PIPE,
            stderr=null,
        )
    except (OSError, ValueError):
        return ""
    try:
        said, _ = await asyncio.wait_for(tmux.communicate(), _PATIENCE)
    except TimeoutError:
        return ""
    finally:
        if tmux.returncode is None:
            with suppress(ProcessLookupError):
                tmux.kill()
    return os.fsdecode(said).rstrip("\n").partition("=")[2]


def _folder(home: Path) -> Path:
    return Path(socket_path(str(home))).parent


def _links(home: Path) -> list[str]:
    return [str(link) for link in _folder(home).glob("ssh" + "[0-9a-f]" * 8)]


def _target(link: str) -> str:
    try:
        return os.readlink(link)
    except OSError:
        return ""


def _point(link: str, target: str) -> None:
    with suppress(OSError):
        fresh = Path(f"{link}.new")
        fresh.unlink(missing_ok=True)
        fresh.symlink_to(target)
        fresh.replace(link)


def _listens(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(path)
        except BlockingIOError:  # alive, with a full backlog
            return True
        except (OSError, ValueError):
            return False
    return True


async def _answers(path: str) -> bool:
    try:
        async with asyncio.timeout(_PATIENCE):
            reader, writer = await asyncio.open_unix_connection(path)
            with closing(writer):
                writer.write(_LIST_KEYS)
                return bool(await reader.read(65536))
    except (OSError, ValueError):
        return False
