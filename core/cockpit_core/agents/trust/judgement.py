"""Whether a project is trusted: by the config, the operator's answer or the agent's record."""

import json
import threading
from dataclasses import replace
from pathlib import Path

from cockpit_core.agents.own_settings import users_file
from cockpit_core.agents.port import Brief
from cockpit_core.agents.trust.catalog import SURVEYS, survey
from cockpit_core.agents.trust.standing import Standing, Word
from cockpit_core.config.settings import Config
from cockpit_core.config.text_files import write_atomically

_ANSWERS = "trust.json"
_writing = threading.Lock()


def judge(brief: Brief, config: Config) -> Standing:
    """Reads the project's files, so it belongs in a thread."""
    if brief.subagent.adapter not in SURVEYS:
        return Standing()
    found = survey(brief.subagent.adapter, brief)
    place = found.place
    directories = (str(place.directory), str(place.in_main_checkout(place.directory)))
    standing = Standing(project=str(place.project), directories=directories)
    word = word_on(standing, config, brief.home)
    if word == "trusted" or (word != "forbidden" and found.vendor_trusts()):
        return replace(standing, word=word, trusted=True)
    to_ask = _all_programs(brief, found.programs) if found.programs and not word else ()
    deny = tuple(dict.fromkeys(found.deny))
    return replace(standing, word=word, to_ask=to_ask, deny=deny, asks=found.asks)


def _all_programs(brief: Brief, own: list[str]) -> tuple[str, ...]:
    """One answer holds for every agent, so the question names what the others would run too."""
    by_file: dict[str, str] = {}
    for entry in (*own, *(each for name in SURVEYS for each in survey(name, brief).programs)):
        by_file.setdefault(entry.partition(" (")[0], entry)
    return tuple(by_file.values())


def word_on(standing: Standing, config: Config, home: Path) -> Word | None:
    """What the config says, else what the operator has answered. Cheap enough for every turn."""
    if not standing.project:
        return None
    written = {config.project(path).trust for path in standing.directories} - {None}
    if written:
        return "trusted" if all(written) else "forbidden"
    answer = users_file(home / _ANSWERS, json.loads).get(standing.project)
    return "trusted" if answer is True else "declined" if answer is False else None


def remember(home: Path, project: str, trusted: bool) -> None:
    with _writing:
        answers = users_file(home / _ANSWERS, json.loads) | {project: trusted}
        write_atomically(home / _ANSWERS, json.dumps(answers, indent=2) + "\n")
