"""What the config says of a session's project, and the terms that its work is held to."""

import os
from contextlib import suppress

from msgspec.structs import replace

from cockpit_core.agents import catalog
from cockpit_core.config.settings import Config, Project, Subagent
from cockpit_core.config.source import ConfigSource
from cockpit_core.engine.gate import Gate
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.tasks import Terms
from cockpit_core.workspace.checkouts import main_checkout, repository_of

ROUNDS = 3
CHECK_SECONDS = 900.0


class Projects:
    def __init__(self, config: ConfigSource) -> None:
        self._config = config

    def of(self, record: SessionRecord) -> Project:
        return self.at(original_directory(record))

    def at(self, directory: str) -> Project:
        """A project's table holds in all of its checkouts."""
        config = self._current()
        if (found := config.project(directory)).path or not config.projects:
            return found
        top = repository_of(directory)
        return config.project(_moved(directory, top, main_checkout(top))) if top else found

    def folder(self, record: SessionRecord) -> str:
        """The project's own folder within the session's worktree."""
        assert record.worktree
        top = record.worktree.repository
        path = os.path.realpath(self.of(record).path or top)
        inside = os.path.commonpath([path, top]) == top
        return _moved(path, top, record.worktree.path) if inside else record.worktree.path

    def terms(self, record: SessionRecord) -> Terms:
        """Those that it was given, then its subagent's, then its project's."""
        subagent = self._subagent(record)
        if record.reviewing:
            return replace(subagent.terms, check="", review=())
        shared = self.of(record).terms
        if subagent.approvals == "read-only":  # it could mend nothing
            shared = Terms()
        elif shared.review:
            shared = replace(shared, review=tuple(n for n in shared.review if n != subagent.name))
        return record.terms.over(subagent.terms.over(shared))

    def has_own_terms(self, record: SessionRecord) -> bool:
        """Whether a check or a reviewer was named for it or its subagent."""
        own = record.terms.over(self._subagent(record).terms)
        return bool(own.check or own.review)

    def check_place(self, record: SessionRecord) -> str:
        """A project's check runs in the project's folder, and any other in the session's."""
        if record.terms.check is not None or self._subagent(record).terms.check is not None:
            return record.cwd
        if record.worktree:
            return self.folder(record)
        top, path = repository_of(record.cwd), os.path.realpath(self.of(record).path)
        if top is None:
            return path
        main = main_checkout(top)
        home = top if os.path.commonpath([path, top]) == top else main
        return _moved(path, home, top) if os.path.commonpath([path, home]) == home else top

    def check_seconds(self, record: SessionRecord) -> float:
        own = self._subagent(record).check_timeout
        return own or self.of(record).check_timeout or CHECK_SECONDS

    def expect(self, gate: Gate) -> None:
        """Bring a session's check and reviewers up to date with the config."""
        record = gate.session.record
        terms = self.terms(record)
        if terms.check or terms.review or record.verdicts:
            with gate as session:
                session.rounds.expect(terms.check or "", terms.review or (), terms.rounds or ROUNDS)

    def _subagent(self, record: SessionRecord) -> Subagent:
        return self._current().subagents.get(record.subagent) or Subagent(name=record.subagent)

    def _current(self) -> Config:
        with suppress(CockpitError):  # then no session opens, and every command says why
            return self._config.current()
        return Config()


def original_directory(record: SessionRecord) -> str:
    worktree = record.worktree
    return _moved(record.cwd, worktree.path, worktree.repository) if worktree else record.cwd


def reports_cost(adapter: str) -> bool:
    return adapter not in catalog.ADAPTERS or catalog.ADAPTERS[adapter].reports_cost


def _moved(path: str, old_top: str, new_top: str) -> str:
    return os.path.normpath(os.path.join(new_top, os.path.relpath(os.path.realpath(path), old_top)))
