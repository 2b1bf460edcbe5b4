"""Writing to a session: typing, editing outside, and sending a prompt or a command."""

import asyncio
import shlex
import subprocess
import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from cockpit_core.model.commands import Open, Prompt
from cockpit_core.model.composing import NextMode, RunShell, TakeBack
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.images import Image
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import one_line
from cockpit_tui.actions.attaching import Attaching
from cockpit_tui.actions.base import Actions
from cockpit_tui.actions.completing import Completing
from cockpit_tui.actions.creating import Creating
from cockpit_tui.actions.recalling import Recalling
from cockpit_tui.attachments import TAG
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.drafts import draft_name
from cockpit_tui.panes.composer import as_prompt, command_in


class Writing(Actions):
    def __init__(self, cockpit: Cockpit, creating: Creating, attaching: Attaching) -> None:
        super().__init__(cockpit)
        self._creating, self._attaching = creating, attaching
        self._attachments = attaching.attachments
        self._completing = Completing(cockpit, creating)
        self._recalling = Recalling(cockpit, self._completing, attaching)
        self._in_order = asyncio.Lock()  # a prompt whose images are being read is not overtaken

    def action_write(self) -> None:
        self._recalling.stop()
        self.main.go_to(self.main.composer)

    def action_leave(self) -> None:
        self._recalling.stop()
        self.main.stop_writing()

    def action_newline(self) -> None:
        self.main.composer.type("\n")
        self._edited()

    async def edit(self, key: str) -> None:
        await self.main.composer.key(key)
        self._edited()

    def paste(self, text: str) -> None:
        """Wherever the focus is, a paste becomes part of the draft. It makes no command of it."""
        composer = self.main.composer
        self.main.go_to(composer)
        typed = self._attaching.as_typed(text)
        composer.type(as_prompt(typed) if min(composer.selection) == (0, 0) else typed)
        self._edited()
        self.main.footer.redraw()

    async def action_paste_image(self) -> None:
        self.main.composer.type(await self._attaching.from_clipboard())
        self._edited()

    def action_unfold(self) -> None:
        self.main.composer.rewrite(self._unfolded())
        self._edited()

    def action_clear(self) -> None:
        if text := self.main.composer.text:
            self._recalling.remember(text)
            self.main.composer.rewrite("")
            self._edited()
            self.cockpit.say(f"Cleared. {self.cockpit.keymap.key('older')} brings it back.")

    async def action_mode(self) -> None:
        """The next key waits, so that a prompt sent at once is taken in the new mode."""
        try:
            mode = await self.cockpit.link.call(NextMode(self.session().ref))
        except CockpitError as error:
            if error.code is not Code.SETTING_PINNED:
                raise
            way = f"Outside the composer, {self.cockpit.keymap.key('settings')} changes it anyway."
            self.cockpit.say(f"{error.message} {way}", "warning")
        else:
            self.cockpit.say(f"Mode: {one_line(mode)}.")

    def action_send(self) -> None:
        composer, session = self.main.composer, self.main.session
        text, draft = composer.text, composer.draft
        if not text.strip():
            return
        work = self._work_for(text, session)

        async def send() -> None:
            try:
                with self.cockpit.drafts.held(draft, text):
                    await work()
            except CockpitError:
                deleted = session and session.key not in self.cockpit.mirror.sessions
                if session and not deleted and not composer.text:
                    self.main.select(session.key)
                composer.give_back(composer.draft if deleted else draft, text)
                raise
            if TAG.search(text):
                self._attachments.sweep(text, self._recalling.tags)

        composer.put("")
        self._edited()
        self.main.show_conversation()
        self.main.conversation.action_bottom()
        self.cockpit.spawn(send())

    async def action_unqueue(self) -> None:
        session, draft = self.session(), draft_name(self.session())
        if taken := await self.cockpit.link.call(TakeBack(session.ref)):
            texts = [
                await self._attaching.as_draft(text, session.ref, some) for text, some in taken
            ]
            self.main.composer.give_back(draft, "\n".join(texts))
            self.action_write()
        else:
            self.cockpit.say("Nothing is queued.")

    def action_editor(self) -> None:
        composer, env = self.main.composer, self.cockpit.env
        editor = env.get("VISUAL") or env.get("EDITOR") or "vi"
        try:
            with tempfile.TemporaryDirectory(
                prefix="editing-", dir=self.cockpit.link.home
            ) as folder:
                path = Path(folder, "prompt.md")
                path.write_text(self._unfolded(), encoding="utf-8")
                with self.cockpit.lend_terminal():
                    code = subprocess.call(
                        f"{editor} {shlex.quote(str(path))}", shell=True, env=env
                    )
                text = path.read_text(encoding="utf-8", errors="replace")
        except OSError as error:
            self.cockpit.say(f"Cannot edit the draft outside: {error.strerror}.", "error")
            return
        if code:
            what = "was not found" if code == 127 else f"exited with {code}"
            message = f"{editor} {what}, so the draft is as it was. $EDITOR names the editor."
            self.cockpit.say(message, "error")
        else:
            composer.put(text.removesuffix("\n"))
            self._edited()

    def _unfolded(self) -> str:
        draft = self.main.composer.text
        text = self._attachments.unfolded(draft)
        return as_prompt(text) if command_in(draft) is None else text

    def _work_for(
        self, draft: str, session: SessionSummary | None
    ) -> Callable[[], Awaitable[None]]:
        text, images = self._attachments.prompt_of(draft)
        first = draft.split(maxsplit=1)[0]
        if (command := command_in(draft)) is not None:
            line, _ = self._attachments.prompt_of(command)
            shell = RunShell(self.session().ref, line, not draft.startswith("!!"))
            self._recalling.remember(text)
            return partial(self.cockpit.link.call, shell)
        if first.startswith("@") and first[1:] in self._creating.subagents:
            task = "".join(text.split(maxsplit=1)[1:]) or None
            opening = Open(first[1:], self._creating.directory(), text=task, wait=False)
            if not images:
                self._recalling.remember(text)
            return partial(self._open, opening, draft, images)
        if session:
            if not images and command_in(text) is None:  # the engine may not have it just yet
                self._recalling.remember(text)
            return partial(self._prompt, session, draft, text, images)
        names = ", ".join(f"@{name}" for name in self._creating.subagents)
        message = f"Begin with the subagent that should do it: {names or 'none is set up'}."
        raise CockpitError(Code.SESSION_NOT_FOUND, message)

    async def _open(self, opening: Open, draft: str, images: list[Image]) -> None:
        attached = await self._attaching.with_named(draft, images, None)
        await self._creating.open(replace(opening, images=attached))

    async def _prompt(
        self, session: SessionSummary, draft: str, text: str, images: list[Image]
    ) -> None:
        async with self._in_order:
            attached = await self._attaching.with_named(draft, images, session)
        result = await self.cockpit.link.call(
            Prompt(session.ref, text, wait=False, images=attached)
        )
        if result.queued:
            key = self.cockpit.keymap.key("unqueue")
            self.cockpit.say(
                f"Queued until the turn ends. Outside the composer, {key} takes it back."
            )
        elif result.sent is False:
            raise CockpitError(Code.INVALID_STATE, "That was not sent. It is back in the draft.")

    def _edited(self) -> None:
        self._recalling.stop()
        self.main.composer.keep()
        self._completing.offer()
