"""Starting sessions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from cockpit_core.client.home import SET_UP_MARK
from cockpit_core.config.text_files import read_text
from cockpit_core.model.commands import (
    AlwaysCopy,
    Bring,
    GetLacking,
    GetStatus,
    Open,
    Queue,
    Subagents,
)
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.hosts import LOCAL
from cockpit_core.model.results import SubagentInfo
from cockpit_core.model.sessions import Lacking, SessionSummary
from cockpit_core.model.text import one_line
from cockpit_core.views.figures import plural, short_path
from cockpit_core.views.task_lists import read_list
from cockpit_tui.actions.attaching import Attaching
from cockpit_tui.actions.base import Actions
from cockpit_tui.actions.hosts import ask_for_host
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.drafts import FIRST_PROMPT
from cockpit_tui.screens.choices import Alternative, ChoiceField, ManyField, SeveralField
from cockpit_tui.screens.fields import DirectoryField, TextField
from cockpit_tui.screens.form import Form
from cockpit_tui.screens.new_session import NewSession, opening_of


class Creating(Actions):
    def __init__(self, cockpit: Cockpit, attaching: Attaching) -> None:
        super().__init__(cockpit)
        self._attaching = attaching
        self.subagents: dict[str, SubagentInfo] = {}
        self._expected: list[str] = []  # subagents whose new sessions are to be selected
        self._last: Open | None = None
        self._refused: Open | None = None
        self._list = ""  # of tasks, until it is queued

    async def read_subagents(self) -> dict[str, SubagentInfo]:
        self.subagents = {each.name: each for each in await self.cockpit.link.call(Subagents())}
        return self.subagents

    async def invite(self) -> None:
        """Say in the empty conversation what to do first."""
        with suppress(CockpitError):  # a broken config is among the engine's problems
            await self.read_subagents()
        self.main.conversation.empty = self._first_words()
        self.main.update()

    def expects(self, session: SessionSummary) -> bool:
        if expected := session.subagent in self._expected and session.owner in ("", "operator"):
            self._expected.remove(session.subagent)
        return expected

    @contextmanager
    def expecting(self, subagent: str) -> Iterator[None]:
        """The session that is opened meanwhile is selected when it appears."""
        self._expected.append(subagent)
        try:
            yield
        except CockpitError:
            with suppress(ValueError):
                self._expected.remove(subagent)
            raise

    def directory(self, host: str | None = None) -> str:
        """Where the selected session works, else where the cockpit was started.

        A folder of another host has that host's name ahead of it, and only suits that host.
        """
        session = self.main.session
        if session and (host is None or session.host in ("", host)):
            return session.on_host(session.worktree.repository if session.worktree else session.cwd)
        return self.cockpit.link.cwd

    async def open(self, command: Open | Queue) -> None:
        name = (command.opening if isinstance(command, Queue) else command).subagent
        with self.expecting(name):
            if isinstance(command, Queue):
                await self.cockpit.link.call(command)
                self.cockpit.say(f"They race. {self.cockpit.keymap.key('compare')} compares them.")
                return
            opened = await self.cockpit.link.call(command)
        if opened.warnings:
            self.cockpit.say(" ".join(opened.warnings), "warning")

    async def action_create(self) -> None:
        cockpit = self.cockpit

        def look_up(subagent: str) -> None:
            cockpit.spawn(offer_settings(subagent))

        async def offer_settings(subagent: str) -> None:
            """Only a running agent can list its settings, so an earlier session's stand in."""
            alike = (s for s in cockpit.mirror.sessions.values() if s.subagent == subagent)
            earlier = [each for each in alike if (each.host or LOCAL) == (host or LOCAL)]
            for session in sorted(earlier, key=lambda each: -each.active_at)[:5]:
                with suppress(CockpitError):
                    detail = (await cockpit.link.call(GetStatus(session.ref))).detail
                    if detail.options:
                        form.offer(subagent, detail)
                        return

        if (host := await ask_for_host(cockpit)) is None:
            return
        subagents, fields = await self._who_and_where(host)
        form = NewSession(subagents, fields, cockpit.drafts, look_up, self._refused)
        values = await cockpit.ask(form)
        if form.exit_key:
            folder = fields[1].editor.text.strip()
            if host not in ("", LOCAL) and not folder.startswith(f"{host}:"):
                folder = f"{host}:{folder}"
            await cockpit.perform("adopt", folder, fields[0].value()[0])
        if not values:
            return
        opening, rivals = replace(opening_of(values), host=host), values["subagent"][1:]
        if "other" in values["worktree"]:
            branch = TextField("", note="local or remote")
            if not (
                named := await cockpit.ask(
                    Form("Start from branch", {"base": branch}, verb="create")
                )
            ):
                return
            opening = replace(opening, base=named["base"] or None)
        if ready := await self._with_ignored_files(opening):
            self._last, self._refused = ready, None
            cockpit.spawn(self._open_from_form(ready, rivals))

    async def action_queue(self) -> None:
        cockpit = self.cockpit
        if (host := await ask_for_host(cockpit, any_with_room=True)) is None:
            return
        _, (subagent, directory) = await self._who_and_where(host)
        note = "a line or a bullet each; paste a list, or name its file"
        tasks = TextField("Tasks", self._list, lines=True, note=note)
        fields = {"subagent": subagent, "cwd": directory, "tasks": tasks}
        values = await cockpit.ask(Form("Queue tasks, each in a worktree", fields, verb="queue"))
        self._list = tasks.editor.text
        if not values:
            return
        near = values["cwd"] if os.path.isdir(values["cwd"]) else cockpit.link.cwd
        file = Path(near, os.path.expanduser(values["tasks"]))
        found = read_list(read_text(file) if os.path.isfile(file) else values["tasks"])
        first, *rivals = values["subagent"]
        wanted = Open(first, values["cwd"], worktree=True, host=host)
        if opening := await self._with_ignored_files(wanted):
            made = await cockpit.link.call(Queue(opening, tuple(found.tasks), tuple(rivals)))
            self._list = ""
            digest = f"{cockpit.keymap.key('digest')} sums them up."
            left = f" Not taken for a task: {one_line(found.prose[0])}" if found.prose else ""
            cockpit.say(f"Queued {plural(len(made), 'task')}. {digest}{left}")

    async def action_bring(self) -> None:
        session, link = self.session(), self.cockpit.link
        project = self.directory()
        files = (await link.call(GetLacking(project))).files
        if not files or (files := await self._ask_to_bring(project, files) or ()):
            copied = await link.call(Bring(session.ref, files))
            self.cockpit.say(f"Copied {plural(len(copied), 'ignored file')} into its worktree.")

    async def _who_and_where(
        self, host: str
    ) -> tuple[dict[str, SubagentInfo], tuple[SeveralField, DirectoryField]]:
        link, far = self.cockpit.link, "" if host == LOCAL else host
        if far:
            subagents = {each.name: each for each in await link.call(Subagents(far))}
        else:
            subagents = await self.read_subagents()
        if not subagents:
            message = f"No subagent is set up. Add one to {link.home / 'config.toml'}."
            raise CockpitError(Code.SUBAGENT_NOT_FOUND, message)
        subagent = SeveralField(
            "Subagent", subagent_alternatives(subagents), note="tick several for a race"
        )
        like = self._last or self.main.session
        subagent.choose(like and like.subagent)
        where = DirectoryField("Directory", short_path(self.directory(far)), link.cwd, far)
        return subagents, (subagent, where)

    async def _with_ignored_files(self, opening: Open) -> Open | None:
        """None if the operator has gone back."""
        lacking = Lacking()
        if opening.worktree:
            with suppress(CockpitError):  # opening it says what is wrong
                lacking = await self.cockpit.link.call(GetLacking(opening.cwd, opening.host))
        files = (
            await self._ask_to_bring(opening.cwd, lacking.files, opening.host)
            if lacking.files
            else ()
        )
        return None if files is None else replace(opening, bring=files)

    async def _ask_to_bring(
        self, cwd: str, files: tuple[str, ...], host: str = ""
    ) -> tuple[str, ...] | None:
        ticked = ManyField("Files", [Alternative(each, each) for each in files], files, read=tuple)
        answers = [
            Alternative("once", "Copy them this time"),
            Alternative("always", "Copy them into every worktree", "saved in config.toml"),
            Alternative("no", "Not this time"),
            Alternative("never", "Never for this project"),
        ]
        fields = {"files": ticked, "answer": ChoiceField("Bring them?", answers)}
        title = "A worktree lacks these ignored files"
        if not (values := await self.cockpit.ask(Form(title, fields, verb="go on"))):
            return None
        wanted: tuple[str, ...] = values["files"] if values["answer"] in ("once", "always") else ()
        if values["answer"] in ("always", "never"):
            await self.cockpit.link.call(AlwaysCopy(cwd, wanted, host))
        return wanted

    async def _open_from_form(self, command: Open, rivals: tuple[str, ...]) -> None:
        cockpit = self.cockpit
        cockpit.drafts.write(FIRST_PROMPT, "")
        try:
            with cockpit.drafts.held(FIRST_PROMPT, text := command.text or ""):
                command = replace(command, images=await self._attaching.with_named(text, [], None))
                await self.open(Queue(command, (text,), rivals) if rivals else command)
        except CockpitError as error:
            cockpit.drafts.write(FIRST_PROMPT, command.text or "")
            self._refused = command
            kept = f" {cockpit.keymap.key('create')} has kept your prompt." if command.text else ""
            cockpit.say(error.message + kept, "error")

    def _first_words(self) -> str:
        start = f"Press {self.cockpit.keymap.key('create')} to start a session."
        if not any(each.installed for each in self.subagents.values()):
            start = "No coding agent is installed: `cockpit doctor` says how to get one."
        delegating = "To let a main agent delegate to subagents, run `cockpit setup`."
        if (self.cockpit.link.home / SET_UP_MARK).exists():
            delegating = "What your main agent delegates appears here too."
        return f"{start}\n\n{delegating}\n\nFor a tour that needs no account, run `cockpit demo`."


def subagent_alternatives(subagents: dict[str, SubagentInfo]) -> list[Alternative]:
    """A stock subagent that is not installed is offered only if there is nothing else."""
    own = [each for each in subagents.values() if each.installed or each.name != each.adapter]
    usable_first = sorted(
        own or subagents.values(), key=lambda each: bool(each.problem) or not each.installed
    )
    return [Alternative(each.name, each.name, _about(each)) for each in usable_first]


def _about(subagent: SubagentInfo) -> str:
    if subagent.problem:
        return subagent.problem.message
    if not subagent.installed:
        return "not installed"
    adapter = subagent.adapter if subagent.adapter != subagent.name else ""
    return " · ".join(filter(None, (adapter, subagent.description)))
