"""Whether a project is trusted: by the config, the operator's answer or the agent's record."""

import json
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from cockpit_core.agents.port import Brief
from cockpit_core.agents.trust.catalog import survey
from cockpit_core.agents.trust.survey import users_file
from cockpit_core.config.settings import Config, Subagent
from cockpit_core.config.text_files import write_atomically

_ANSWERS = "trust.json"
_writing = threading.Lock()


@dataclass(frozen=True)
class Standing:
    project: str = ""
    trusted: bool = False
    to_ask: str = ""  # the programs that are held back, if nobody has decided on them yet
    deny: tuple[str, ...] = ()  # the project's own rules, which the agent will not enforce
    asks: bool = False

    def restrict(self, subagent: Subagent) -> Subagent:
        """The subagent with the project's restrictions added to its own."""
        if self.asks and not subagent.must_ask:
            subagent = structs.replace(subagent, approvals="ask")
        if more := [rule for rule in self.deny if rule not in subagent.deny]:
            subagent = structs.replace(subagent, deny=(*subagent.deny, *more))
        return subagent

    def apply(self, brief: Brief) -> Brief:
        return replace(brief, trusted=self.trusted, subagent=self.restrict(brief.subagent))


def judge(brief: Brief, config: Config) -> Standing:
    """Reads the disk, so it belongs in a thread."""
    found = survey(brief.subagent.adapter, brief)
    place = found.place
    project = str(place.project)
    # A worktree is judged as its main checkout too, and a `false` on either one holds.
    paths = (place.directory, place.in_main_checkout(place.directory))
    written = [word for path in paths if (word := config.project(path).trust) is not None]
    answer = users_file(brief.home / _ANSWERS, json.loads).get(project)
    if all(written) and (written or answer is True or found.vendor_trusts()):
        return Standing(project, trusted=True)
    to_ask = "" if written or answer is False else found.summary()
    return Standing(project, False, to_ask, tuple(dict.fromkeys(found.deny)), found.asks)


def remember(home: Path, project: str, trusted: bool) -> None:
    with _writing:
        answers = users_file(home / _ANSWERS, json.loads) | {project: trusted}
        write_atomically(home / _ANSWERS, json.dumps(answers, indent=2) + "\n")
