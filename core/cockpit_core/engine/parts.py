"""The parts that commands and subscribers work with. Each is built from those above it."""

import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from cockpit_core.agents import catalog
from cockpit_core.agents.keeper_link import KeeperLink
from cockpit_core.config.source import ConfigSource
from cockpit_core.engine.allowances import Allowances
from cockpit_core.engine.bus import Bus
from cockpit_core.engine.changes import Changes
from cockpit_core.engine.clock import Counters
from cockpit_core.engine.continuing import Continuing
from cockpit_core.engine.environments import Environments
from cockpit_core.engine.history import History
from cockpit_core.engine.images import Images
from cockpit_core.engine.jobs import Jobs
from cockpit_core.engine.journal import KEEPER_COUNTER, Journal
from cockpit_core.engine.keeping import Keeping
from cockpit_core.engine.launches import AgentFactory, Launches
from cockpit_core.engine.mirrors import Mirrors
from cockpit_core.engine.peers import Callers
from cockpit_core.engine.projects import Projects
from cockpit_core.engine.receipts import Receipts
from cockpit_core.engine.registry import Registry
from cockpit_core.engine.resting import Resting
from cockpit_core.engine.rules import Rules
from cockpit_core.engine.rulings import Rulings
from cockpit_core.engine.runner import Services
from cockpit_core.engine.runners import Runners
from cockpit_core.engine.sandboxes import Sandboxes
from cockpit_core.engine.search_index.index import SearchIndex
from cockpit_core.engine.set_up import SetUp
from cockpit_core.engine.subagents import Subagents
from cockpit_core.engine.summaries import Summaries
from cockpit_core.engine.tasks import Tasks
from cockpit_core.engine.waits import Waits
from cockpit_core.engine.worktrees import Worktrees
from cockpit_core.model.errors import CockpitError
from cockpit_core.store import queries
from cockpit_core.store.database import Store
from cockpit_core.store.npm_folders import NpmFolders
from cockpit_core.workspace.workspace import Workspace


class Parts:
    """None of these knows of this object: each is handed exactly what it needs."""

    def __init__(self, home: Path, agent_factory: Callable[[], Awaitable[AgentFactory]]) -> None:
        self.home = home
        self.warning = ""  # of what happened before this engine, or to its keeper
        self.server_id = str(uuid.uuid4())
        self.bus = bus = Bus()
        self.tasks = tasks = Tasks()
        self.problem_sources: list[Callable[[], list[str]]] = []  # subscribers add theirs
        self.config = config = ConfigSource(home, catalog.ADAPTERS)
        self.store = store = Store(home)
        stored = store.look_up(queries.counters)
        self.counters = Counters(stored)
        self.search_index = SearchIndex(home, store, stored)
        self.keeper = keeper = KeeperLink(str(home), stored.get(KEEPER_COUNTER, 0))
        self.callers = Callers(keeper)
        self.mirrors = Mirrors()
        self.npm_folders = NpmFolders(home, store.look_up(queries.imports))
        self.registry = registry = Registry(bus, store, self.counters, self.npm_folders)
        self.journal = journal = Journal(bus, store, self.counters, config, keeper)
        self.launches = launches = Launches(journal, tasks, agent_factory)
        self.jobs = Jobs(bus, keeper, launches)
        self.receipts = Receipts(bus, keeper)
        self.rules = Rules(config)
        self.subagents = Subagents(config, self.rules)
        self.sandboxes = Sandboxes(home, self.subagents, registry, self.rules, self.jobs)
        self.workspace = workspace = Workspace(home)
        self.worktrees = Worktrees(home, tasks, store, registry, launches, workspace)
        self.changes = Changes(home, bus, tasks, store, workspace)
        self.images = Images(home, bus, tasks)
        self.projects = projects = Projects(config)
        self.set_up = SetUp(registry, projects, self.sandboxes, workspace)
        self.allowances = Allowances(bus, store, config, registry, projects)
        self.continuing = Continuing(store, registry)
        self.runners = runners = Runners(
            Services(
                bus=bus,
                tasks=tasks,
                config=config,
                journal=journal,
                keeper=keeper,
                registry=registry,
                launches=launches,
                subagents=self.subagents,
                sandboxes=self.sandboxes,
                worktrees=self.worktrees,
                set_up=self.set_up,
                changes=self.changes,
                continuing=self.continuing,
                images=self.images,
            )
        )
        self.rulings = Rulings(bus, runners, self.subagents, self.rules)
        self.history = History(store, runners)
        self.waits = Waits(bus, registry, runners, self.history)
        self.environments = Environments(bus, runners, self.subagents)
        self.resting = Resting(bus, keeper, registry, runners, self.environments)
        self.keeping = Keeping(bus, store, journal, keeper, runners, self.resting)
        self.summaries = Summaries(registry, self.callers, self.waits)

    def broken_config(self) -> str:
        """What every client is told while a fault in the config holds calls back; else ""."""
        problem = self.rules.unread()
        with suppress(CockpitError):
            in_use = {session.record.subagent for session in self.registry.open.values()}
            subagents = self.config.current().subagents.values()
            faults = (
                one.problem.message for one in subagents if one.problem and one.name in in_use
            )
            problem = problem or next(faults, "")
        return f"Nothing passes unasked until this is mended: {problem}" if problem else ""

    def problems(self) -> list[str]:
        """What is wrong with the disk or the config now."""
        try:
            config = self.config.current()
            broken = [each.problem.message for each in config.subagents.values() if each.problem]
            found = [*config.warnings, *dict.fromkeys(broken), self.config.problem]
        except CockpitError as error:
            found = [error.message]
        stored = self.store.problem or self.journal.problem
        ours = [stored, self.store.notice, self.rules.problem()]
        found = [*ours, self.warning, *found[::-1]]
        found += [problem for source in self.problem_sources for problem in source()]
        return [problem for problem in found if problem]
