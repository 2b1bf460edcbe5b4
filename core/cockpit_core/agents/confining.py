"""Start an agent in its session's sandbox, or bring its state back out to start it without one."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from cockpit_core.agents.child import Command
from cockpit_core.agents.logins import Login
from cockpit_core.agents.port import Brief
from cockpit_core.agents.state import State, StateFolder
from cockpit_core.model.errors import Failure
from cockpit_core.model.sandbox import Confinement
from cockpit_core.policy.addresses import read_address
from cockpit_core.sandbox.box import Enclosure, Sandbox
from cockpit_core.sandbox.explanations import explain
from cockpit_core.sandbox.mounts import remove
from cockpit_core.sandbox.programs import paths_in
from cockpit_core.sandbox.view import Needs

_ENDPOINT = re.compile(r"""base_?url["']?\s*[:=]\s*["']?(https?://[^\s"']+)""", re.IGNORECASE)


@dataclass(frozen=True)
class Confined:
    command: Command
    enclosure: Enclosure | None = None
    confinement: Confinement | None = None
    logins: tuple[Login, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.enclosure.warnings if self.enclosure else ()

    def has_gaps(self) -> bool:
        assert self.confinement and self.enclosure
        return Sandbox(self.confinement, self.command.env).has_gaps(self.enclosure)

    def explained(self, failure: Failure) -> Failure:
        why = self.confinement and explain(failure.message, self.confinement, self.command.env)
        return Failure(failure.code, f"{failure.message}\n{why}") if why else failure


def confine(brief: Brief, state: State, command: Command, programs: tuple[str, ...]) -> Confined:
    confinement = brief.confinement
    if confinement is None or confinement.only_hides:
        _leave(brief, state)
        _copy_origin(brief, state)
        return enclosed(brief, command)
    private = _private_folders(brief, state)
    for folder, ours in private:
        folder.renew(ours, brief.origin.native_id if brief.origin else brief.native_id)
    _copy_origin(brief, state)
    env = {**command.env, **state.env}
    text = "\n".join(folder.text() for folder in state.folders)
    named = (path for path in paths_in(text, env.get("HOME", "")) if os.access(path, os.X_OK))
    # An argument may be the script itself, as it is for `node` or `python`.
    scripts = (word for word in command.argv[1:] if os.path.isabs(word))
    shown = [path for folder in state.folders for path in folder.shown()]
    kept = {
        name for name in env if re.fullmatch(state.variables, name) or re.search(_word(name), text)
    }
    brief.kits.mkdir(parents=True, exist_ok=True)
    brief.signals.mkdir(exist_ok=True)
    needs = Needs(
        programs=(*programs, command.argv[0], *scripts, *named),
        readable=tuple(map(str, (brief.kits, *shown, *state.readable))),
        writable=(str(brief.signals),),
        private={str(folder.path): str(ours) for folder, ours in private},
        files=state.files,
        variables=frozenset(kept),
        hosts=(*state.hosts, *_endpoints(text, env)),
        router=bool(brief.mcp_servers),
        lasts=True,
    )
    confined = enclosed(brief, replace(command, env=env), needs)
    return replace(confined, logins=tuple(logins(brief, state)))


def enclosed(brief: Brief, command: Command, needs: Needs | None = None) -> Confined:
    if brief.confinement is None:
        return Confined(command)
    sandbox = Sandbox(brief.confinement, command.env)
    enclosure = sandbox.enclose(needs or Needs(programs=command.argv[:1], scratch_home=True))
    argv = (*enclosure.words, *command.argv)
    return Confined(replace(command, argv=argv, name=command.program), enclosure, brief.confinement)


def logins(brief: Brief, state: State) -> list[Login]:
    folders = _private_folders(brief, state)
    return [login for folder, ours in folders if ours.exists() for login in folder.logins(ours)]


def _leave(brief: Brief, state: State) -> None:
    for login in logins(brief, state):
        login.sync()
    for folder, ours in _private_folders(brief, state):
        if ours.exists():
            folder.take_out(ours, brief.native_id)
            remove(ours)


def folders_in_use(brief: Brief, state: State) -> list[Path]:
    """Where the agent's folders really are, as seen from outside its sandbox."""
    if brief.confinement is None or brief.confinement.only_hides:
        return [folder.path for folder in state.folders]
    return [ours for _, ours in _private_folders(brief, state)]


def _copy_origin(brief: Brief, state: State) -> None:
    """The conversation that a fork is to copy may be in another session's sandbox."""
    if origin := brief.origin:
        sources = _private_folders(replace(brief, private=origin.private), state)
        for (folder, theirs), ours in zip(sources, folders_in_use(brief, state), strict=False):
            if theirs.exists():
                replace(folder, path=ours).take_out(theirs, origin.native_id)


def _private_folders(brief: Brief, state: State) -> list[tuple[StateFolder, Path]]:
    return [
        (folder, Path(brief.private, "state", f"{brief.subagent.adapter}-{number}"))
        for number, folder in enumerate(state.folders if brief.private else ())
    ]


def _endpoints(text: str, env: Mapping[str, str]) -> Iterator[str]:
    """The hosts that the user has pointed the agent at."""
    settings = "\n".join([text, *(f"{name}={value}" for name, value in env.items())])
    for url in dict.fromkeys(_ENDPOINT.findall(settings)):
        if address := read_address(url):
            host = f"[{address.host}]" if ":" in address.host else address.host
            yield f"{host}:{address.port}" if urlsplit(url).port else host


def _word(name: str) -> str:
    return rf"(?<!\w){re.escape(name)}(?!\w)"
