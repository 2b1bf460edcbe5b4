"""Open a session's review, and do for it what needs another dialog or the terminal."""

import os
import shlex
import subprocess
import sys
from contextlib import suppress

from rich.text import Text

from cockpit_core.model import review
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.review import Scope
from cockpit_core.model.sessions import PORT_VARIABLE, SessionSummary
from cockpit_core.model.text import exact_line
from cockpit_core.views import review as view
from cockpit_core.views.figures import plural, short_path
from cockpit_core.views.names import full_name
from cockpit_tui.actions.base import Actions
from cockpit_tui.actions.hosts import run_there
from cockpit_tui.mirror import placed_name
from cockpit_tui.render.diffs import counts
from cockpit_tui.reviewing import Reviewing
from cockpit_tui.screens.fields import TextField
from cockpit_tui.screens.form import Form
from cockpit_tui.screens.picker import Picker, Row
from cockpit_tui.screens.review import KEYS, ReviewScreen

# How each takes a line. Nearly every other editor takes +LINE before the file.
_GOTO = ("code", "codium", "cursor", "windsurf")
_COLON = ("hx", "helix", "subl", "zed")


class Reviews(Actions):
    async def action_review(self, session: SessionSummary | None = None) -> None:
        session, link = session or self.session(), self.cockpit.link
        state, said = Reviewing(await link.call(review.GetReview(session.ref))), ""
        title = f"Review · {placed_name(session, 60)}"
        while wanted := await self.cockpit.ask(ReviewScreen(title, state, link, session.ref, said)):
            try:
                said = ""
                if wanted == "land" or (wanted == "send" and await self._send(session, state)):
                    break
                await self._serve(wanted, session, state)
            except CockpitError as error:
                said = error.message
        if not isinstance(state.sheet.scope, int):
            with suppress(CockpitError):  # and then more counts as new the next time
                await link.call(review.MarkLooked(session.ref, state.sheet.tree))
        if wanted == "land":
            await self.cockpit.perform("merge", session)
        elif wanted is None and state.comments:
            key = self.cockpit.keymap.key("review")
            self.cockpit.say(f"{view.unsent(state.comments)}: {key} and then S.")

    def action_shell(self) -> None:
        session = self.session()
        is_gone = session.cleared if session.host else not os.path.isdir(session.cwd)
        if is_gone or (session.task and session.task.worktree and not session.worktree):
            raise CockpitError(Code.INVALID_STATE, "It has no directory just now.")
        port = f"export {PORT_VARIABLE}={session.port}; " if session.port else ""
        place = session.on_host(session.cwd) if session.host else short_path(session.cwd)
        with self.cockpit.lend_terminal():
            hint = f"{exact_line(place)}: exit returns to the cockpit."
            print(hint, file=sys.__stdout__, flush=True)  # Textual keeps what goes to sys.stdout
            prompting = " -i" if session.host else ""  # its way in may bring no terminal
            self._run(session, session.cwd, f'{port}exec "${{SHELL:-/bin/sh}}"{prompting}')

    def _run(self, session: SessionSummary, folder: str, line: str) -> int:
        if session.host:
            return run_there(
                self.cockpit, session.host, f"cd -- {shlex.quote(folder)} && {{ {line}; }}"
            )
        return subprocess.call(line, shell=True, cwd=folder, env=self.cockpit.env)

    async def _serve(self, wanted: str, session: SessionSummary, state: Reviewing) -> None:
        scope: Scope | None = None
        if wanted == "find":
            await self._find(state)
        elif wanted == "help":
            lines = [
                Row[str](None, Text.assemble((f"{k:<7}", self.look.primary), (w, self.look.text)))
                for k, w in KEYS
            ]
            await self.cockpit.ask(Picker("Keys of the review", lines, verb="", classes="wide"))
        elif wanted == "scope":
            scope = await self._pick_scope(state)
        elif wanted == "edit":
            self._edit(session, state)
            scope = state.sheet.scope
        if scope is not None:
            state.take(await self.cockpit.link.call(review.GetReview(session.ref, scope)))

    async def _send(self, session: SessionSummary, state: Reviewing) -> bool:
        if not state.comments:
            raise CockpitError(Code.INVALID_STATE, "No comment waits to be sent. c writes one.")
        title = f"Send {plural(len(state.comments), 'comment')} to {full_name(session)}"
        note = TextField("Anything overall", lines=True, note="optional")
        if not (values := await self.cockpit.ask(Form(title, {"note": note}, verb="send"))):
            return False
        sent = await self.cockpit.link.call(review.SendComments(session.ref, values["note"]))
        when = ", to follow the running turn" if sent.queued else ""
        self.cockpit.say(f"Sent {plural(sent.comments, 'comment')}{when}.")
        return True

    async def _find(self, state: Reviewing) -> None:
        look = self.look
        rows = [
            Row(
                index,
                Text(exact_line(file.change.path), look.muted if file.viewed else look.text),
                Text.assemble(*counts(file.change.added, file.change.removed, look)),
            )
            for index, file in enumerate(state.files)
        ]
        picker = Picker("Files", rows, verb="go", filtered=True, start=state.index, classes="wide")
        if (index := await self.cockpit.ask(picker)) is not None:
            state.go_to_file(index)

    async def _pick_scope(self, state: Reviewing) -> Scope | None:
        sheet, look = state.sheet, self.look
        scopes: list[tuple[Scope, int | None]] = [("all", None), ("new", sheet.fresh)]
        rows = [
            Row(
                scope,
                Text(view.scope_name(scope).capitalize(), look.text),
                None if files is None else Text(plural(files, "file"), look.muted),
            )
            for scope, files in (*scopes, *reversed(sheet.turns))
        ]
        return await self.cockpit.ask(Picker("Show", rows, verb="show", start=sheet.scope))

    def _edit(self, session: SessionSummary, state: Reviewing) -> None:
        if (diff := state.diff) is None:
            return
        env, root = self.cockpit.env, state.sheet.root
        path, line = os.path.join(root, diff.change.path), diff.line_near(state.cursor)
        if diff.change.status == "deleted" if session.host else not os.path.isfile(path):
            raise CockpitError(Code.INVALID_STATE, "That file is not there to edit.")
        editor = env.get("VISUAL") or env.get("EDITOR") or "vi"
        name = os.path.basename(editor.partition(" ")[0])
        words = [f"{path}:{line}"] if name in (*_GOTO, *_COLON) else [f"+{line}", path]
        command = f"{editor} {'--goto ' if name in _GOTO else ''}{shlex.join(words)}"
        if session.host:  # with that host's own editor
            editor = f"The editor on {session.host}"
            command = f"${{VISUAL:-${{EDITOR:-vi}}}} {shlex.join([f'+{line}', path])}"
        with self.cockpit.lend_terminal():
            code = self._run(session, root, command)
        if code == 127:
            raise CockpitError(
                Code.INVALID_STATE, f"{editor} was not found. $EDITOR names the editor."
            )
